"""Models that are read from the real hub, against the same models once they are downloaded."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import onnxruntime
import pytest

PROGRAM = (Path(os.environ.get("BUILD", "build")) / "bin/accel-probe").absolute()
PROFILE = Path("tests/data/zen5.json").absolute()
MINILM = "Xenova/all-MiniLM-L6-v2"


def probe(cache, *arguments, **variables):
    environment = {**os.environ, "ACCEL_PROBE_CACHE": str(cache), **variables}
    return json.loads(subprocess.check_output([PROGRAM, *arguments, "--json"], env=environment))


@pytest.mark.parametrize(
    ("repository", "file", "most_fetched"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors", 50_000),
        ("openai/whisper-tiny", "model.safetensors", 50_000),
        ("timm/resnet18.a1_in1k", "model.safetensors", 50_000),
        (MINILM, "onnx/model.onnx", 1_200_000),
        (MINILM, "onnx/model_quantized.onnx", 1_200_000),
    ],
)
def test_headers_give_the_answer_of_the_download(tmp_path, repository, file, most_fetched):
    remote = probe(tmp_path, "inspect", f"hf://{repository}/{file}")
    fetched = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert 0 < fetched < most_fetched
    # Without a worker, no request can be made.
    again = probe(tmp_path, "inspect", f"hf://{repository}/{file}", ACCEL_PROBE_WORKER=os.devnull)
    assert again == remote

    folder = huggingface_hub.snapshot_download(repository, allow_patterns=[file, "*.json"])
    local = probe(tmp_path, "inspect", f"{repository}/{file}")
    assert local["name"] == f"{folder}/{file}"
    assert local | {"name": ""} == remote | {"name": ""}


def test_the_printed_lines_download_and_open_the_choice(tmp_path, monkeypatch):
    ranking = probe(tmp_path, "select", f"https://huggingface.co/{MINILM}", "--profile", PROFILE)
    assert len({candidate["model"] for candidate in ranking["ranking"]}) > 1
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(ranking["choice"]["download"])
    subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
    assert len(list((tmp_path / MINILM).rglob("*.onnx"))) == 1
    variables = {}
    exec(ranking["choice"]["snippet"], variables)
    assert isinstance(variables["session"], onnxruntime.InferenceSession)
