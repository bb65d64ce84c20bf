"""Memory and placement against llama.cpp's own planner, and Transformers' device_map.

llama.cpp gets its GPUs by seeing one software Vulkan device several times."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import gguf_zoo
import pytest
import torch
import transformers
from test_real_models import probe
from transformers.integrations.accelerate import infer_auto_device_map

MIB = 2**20
# What we count for a GPU's own context, which llama.cpp's report leaves out.
BASE_MIB = 300
FIT_MARGIN_MIB = 1024

# See gguf_zoo. The vocabularies are small, since lavapipe takes no tensor of over 128 MiB.
SHAPES = {
    "1b": (2048, 8192, 16, 32, 8, 49152, 0, True),
    "3b": (3072, 8192, 28, 24, 8, 32000, 0, False),
    "8b": (4096, 14336, 32, 32, 8, 24000, 0, False),
    "experts": (2048, 1024, 16, 16, 4, 50304, 48, False),
}


def profile(folder, api, free_mib):
    peaks = {"fp32_gflops": 20000, "fp16_gflops": 40000, "bf16_gflops": 40000, "int8_gops": 80000}
    cpu = {"id": "cpu0", "kind": "cpu", "threads": 8, "memory_bytes": 2**38}
    cpu["routes"] = [{"api": "native", "peaks": {"fp32_gflops": 500, "memory_gbytes_per_s": 50}}]
    gpus = [
        {"id": f"gpu{i}", "kind": "dgpu", "memory_bytes": 2**37, "available_bytes": free * MIB}
        | {"routes": [{"api": api, "index": i, "peaks": peaks | {"memory_gbytes_per_s": 500}}]}
        for i, free in enumerate(free_mib)
    ]
    path = folder / "profile.json"
    path.write_text(json.dumps({"schema": 1, "devices": [cpu, *gpus]}))
    return path


def fit_params(gpus, *arguments):
    if "LLAMA_CPP" not in os.environ:
        pytest.skip("LLAMA_CPP names no folder of llama.cpp's programs")
    command = [Path(os.environ["LLAMA_CPP"]) / "llama-fit-params", *map(str, arguments)]
    environment = os.environ | {"GGML_VK_VISIBLE_DEVICES": ",".join("0" * gpus)}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


@functools.cache
def free_mib():
    found = re.search(r"Vulkan0: .* (\d+) MiB free", fit_params(1, "--list-devices"))
    return int(found[1]) if found else pytest.skip("llama.cpp has no Vulkan device")


def memory_mib(path, choice):
    """What llama.cpp would allocate on each GPU, with the layers where the choice has them."""
    split = [str(share["layers"]) for share in choice["gpus"] or [{"layers": 1}]]
    arguments = [*choice["settings"]["args"], "-ngl", choice["gpu_layers"], "-ts", ",".join(split)]
    report = fit_params(len(split), "-m", path, *arguments, "--fit-print", "on")
    rows = re.findall(r"^Vulkan\d+ (\d+) (\d+) (\d+)", report, re.MULTILINE)
    return [sum(map(int, row)) for row in rows]


def our_choice(name, context, room_mib, folder):
    path = gguf_zoo.write_header(folder / "model.gguf", SHAPES[name])
    machine = profile(folder, "vulkan", [room + BASE_MIB + FIT_MARGIN_MIB for room in room_mib])
    options = ["--context", str(context), "--profile", machine, "--api", "vulkan"]
    return path, probe("select", path, *options)["choice"]


@pytest.mark.parametrize("context", [2048, 16384])
@pytest.mark.parametrize(
    ("name", "room_mib"),
    [
        ("1b", [8000]),
        ("8b", [20000]),
        ("8b", [5000]),
        ("8b", [7000, 7000]),
        ("8b", [9000, 3000, 3000]),
        ("3b", [1000, 1500]),
        ("experts", [9000]),
        ("experts", [2500]),
        ("experts", [1800, 1800]),
    ],
)
def test_each_gpu_holds_what_llama_cpp_would_put_there(name, room_mib, context, tmp_path):
    free_mib()
    path, choice = our_choice(name, context, room_mib, tmp_path)
    ours = [share["memory_bytes"] / MIB - BASE_MIB for share in choice["gpus"] or [choice]]
    assert ours == pytest.approx(memory_mib(path, choice), rel=0.1)


@pytest.mark.parametrize("context", [2048, 8192])
@pytest.mark.parametrize("name", ["1b", "3b", "8b", "experts"])
@pytest.mark.parametrize("room_mib", [[950], [950, 950], [700, 950, 850]])
def test_as_much_stays_on_the_gpus_as_llama_cpp_would_keep(name, room_mib, context, tmp_path):
    path, choice = our_choice(name, context, room_mib, tmp_path)
    # The software device is smaller than a card, so its margin stands for what is not to be used.
    gained = BASE_MIB + FIT_MARGIN_MIB - 256 if "--fit-target" in choice["settings"]["args"] else 0
    margins = ",".join(str(free_mib() - room - gained) for room in room_mib)
    fitted = fit_params(len(room_mib), "-m", path, "-c", context, "--fit-target", margins)
    layers = int(re.search(r"-ngl (-?\d+)", fitted)[1])
    blocks = SHAPES[name][2]
    on_cpu = len(re.findall(r"blk\\\.\d+\\\.[^,]*=CPU", fitted))
    for share, needed in zip(choice["gpus"] or [choice], memory_mib(path, choice), strict=True):
        assert needed <= (room_mib[share["index"]] + gained) * 1.02
    # It sometimes leaves whole blocks to the CPU where their experts alone would do.
    if not (on_cpu and layers <= blocks):
        all_layers = layers if layers >= 0 else blocks + 1
        assert choice["gpu_layers"] == pytest.approx(all_layers, rel=0.1, abs=1)
        assert choice["cpu_moe_blocks"] == pytest.approx(on_cpu, rel=0.1, abs=1)


@pytest.mark.parametrize(
    ("kind", "free_gib"),
    [("llama", [10, 10]), ("llama", [6, 12, 8]), ("mixtral", [40, 24, 40]), ("gemma", [12, 12])],
)
def test_transformers_divides_the_blocks_as_we_say(kind, free_gib, tmp_path):
    config = transformers.AutoConfig.for_model(kind, dtype="bfloat16")
    config.save_pretrained(tmp_path)
    machine = profile(tmp_path, "cuda", [gib * 1024 for gib in free_gib])
    choice = probe("select", tmp_path / "config.json", "--context", "1024", "--profile", machine)[
        "choice"
    ]
    limits = {int(i): int(size[:-3]) * MIB for i, size in choice["settings"]["max_memory"].items()}
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transformers.integrations.accelerate, "get_max_memory", lambda given: given)
        places = infer_auto_device_map(model, limits, model._no_split_modules)
    assert set(places.values()) == set(limits)
    for share in choice["gpus"]:
        blocks = sum(
            place == share["index"] for name, place in places.items() if ".layers." in name
        )
        assert blocks == share["layers"] - (share is choice["gpus"][-1])
