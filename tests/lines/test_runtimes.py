"""The lines and recipes in the real runtimes, but for those that need PyTorch."""

import copy
import json
import os
import shutil
import struct
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from printed import (
    HERE,
    assert_close,
    candidate,
    candidates,
    code_of,
    conversion_of,
    inspect,
    interpret,
    run,
)

WEBGPU = "WebGpuExecutionProvider"


@pytest.fixture
def ort():
    return pytest.importorskip("onnxruntime")


@pytest.fixture
def on_lavapipe(layer, lavapipe):
    """Runs code that sets `y`, in a process of its own: Vulkan's loader is set up only once."""

    def start(*lines):
        np.save("x.npy", layer.x)
        code = ["import numpy as np; x = np.load('x.npy')", *lines, "np.save('y.npy', y)"]
        command = [sys.executable, "-c", "\n".join(code)]
        subprocess.run(command, env=os.environ | lavapipe, check=True, timeout=120)
        return np.load("y.npy")

    return start


@pytest.mark.parametrize("form", ["fp32", "fp16", "int8_static", "int8_dynamic"])
def test_onnxruntime_on_the_cpu(ort, onnx_file, layer, form):
    one = candidate(onnx_file, "onnxruntime", "native", form)
    original = Path(onnx_file).read_bytes()
    session = run(code_of(one), samples=[{"x": layer.x}])["session"]
    assert_close(session.run(None, {"x": layer.x})[0], layer.y, form)
    assert session.get_session_options().intra_op_num_threads == one["threads"]
    assert Path(onnx_file).read_bytes() == original
    if form != "fp32":
        made = inspect(f"net.{form}.onnx")
        assert made["precision"] == one["precision"]
        assert any(it["dynamic_quantization"] for it in made["layers"]) == form.endswith("dynamic")


@pytest.mark.parametrize("form", ["fp16", "int8_static", "int8_dynamic"])
def test_the_recipes_for_a_model_above_2_gib(ort, onnx_file, layer, form):
    """They are asked for with a stored workload that claims the size, and run on the small file."""
    Path("large.json").write_text(json.dumps(inspect(onnx_file) | {"weight_bytes": 3e9}))
    one = candidate("large.json", "onnxruntime", "native", form)
    assert "external_data" in one["recipe"]
    session = run(code_of(one), samples=[{"x": layer.x}])["session"]
    assert_close(session.run(None, {"x": layer.x})[0], layer.y, form)


@pytest.mark.parametrize(("form", "share"), [("fp16", 0.7), ("int8_dynamic", 0.5)])
def test_conversions_reach_into_subgraphs(ort, branching_file, layer, form, share):
    pytest.importorskip("onnx_ir")
    workload = inspect(branching_file)
    session = run(code_of(candidate(branching_file, "onnxruntime", "native", form)))["session"]
    for branch in True, False:
        assert_close(session.run(["y"], {"x": layer.x, "c": np.array(branch)})[0], layer.y, form)
    assert inspect(f"net.{form}.onnx")["weight_bytes"] < share * workload["weight_bytes"]


def test_static_int8_is_not_offered_for_work_in_subgraphs(branching_file, layer):
    assert inspect(branching_file)["subgraph_macs"] == layer.weights.size
    found = candidates(branching_file, "--precision", "int8")
    assert {conversion_of(one) for one in found} == {"int8_dynamic"}


@pytest.mark.parametrize(
    "name", ["it's.onnx", "-é.onnx", 'a"b.onnx', "a\\n.onnx", "a\nb.onnx", "$index.onnx"]
)
def test_any_file_name_stays_a_name(ort, onnx_file, layer, name):
    shutil.move(onnx_file, name)
    one = candidate(name, "onnxruntime", "native", "int8_dynamic")
    session = run(code_of(one), model_path=name)["session"]
    assert_close(session.run(None, {"x": layer.x})[0], layer.y, "int8")


@pytest.mark.parametrize(
    ("api", "form", "provider"),
    [
        ("cuda", "fp32", "CUDA"),
        ("cuda", "fp16", "CUDA"),
        ("cuda", "int8", "Tensorrt"),
        ("rocm", "fp16", "MIGraphX"),
        ("rocm", "int8", "MIGraphX"),
    ],
)
def test_onnxruntimes_gpu_lines_as_far_as_the_cpu_wheel_goes(
    ort, onnx_file, layer, monkeypatch, api, form, provider
):
    """That wheel knows the providers' names, and falls back to the CPU."""
    preloads = []
    monkeypatch.setattr(ort, "preload_dlls", lambda real=ort.preload_dlls: preloads.append(real()))
    monkeypatch.setitem(sys.modules, "tensorrt_libs", types.ModuleType("tensorrt_libs"))
    one = candidate(onnx_file, "onnxruntime", api, form)
    names = run(code_of(one), samples=[{"x": layer.x}])
    name, options = names["providers"][0]
    assert name == f"{provider}ExecutionProvider"
    assert name in ort.get_all_providers()
    assert options == one["settings"]["provider_options"][0]
    assert len(preloads) == (api == "cuda")
    assert_close(names["session"].run(None, {"x": layer.x})[0], layer.y, form)


@pytest.mark.parametrize(("api", "is_offered"), [("cuda", True), ("native", False)])
def test_tensorrt_is_offered_only_its_own_kind_of_int8(ort, onnx_file, layer, api, is_offered):
    run(candidate(onnx_file, "onnxruntime", api, "int8_static")["recipe"], samples=[{"x": layer.x}])
    found = candidates("net.int8_static.onnx", "--api", "native,cuda", "--precision", "int8")
    assert any(one["api"] == "cuda" and not one["conversion"] for one in found) == is_offered


@pytest.mark.parametrize("form", ["fp32", "fp16"])
def test_onnxruntime_on_webgpu(ort, onnx_file, layer, on_lavapipe, form):
    pytest.importorskip("onnxruntime_ep_webgpu")
    y = on_lavapipe(
        code_of(candidate(onnx_file, "onnxruntime", "vulkan", form)),
        f"assert session.get_providers()[0] == {WEBGPU!r}",
        "session.disable_fallback(); y = session.run(None, {'x': x})[0]",
    )
    assert_close(y, layer.y, form)


def test_the_race_example_on_webgpu(ort, onnx_file, on_lavapipe):
    pytest.importorskip("onnxruntime_ep_webgpu")
    settings = candidate(onnx_file, "onnxruntime", "vulkan", "fp32")["settings"]
    example = os.fspath(HERE / "../../examples/race_onnxruntime.py")
    on_lavapipe(
        f"import runpy; example = runpy.run_path({example!r})",
        f"session = example['open_session']({onnx_file!r}, {settings!r})",
        f"assert session.get_providers()[0] == {WEBGPU!r}; y = session.run(None, {{'x': x}})[0]",
    )


@pytest.mark.parametrize("form", ["fp32", "int8_static", "int8_dynamic"])
def test_litert_on_the_cpu(tflite_file, layer, form):
    if form != "fp32":
        pytest.importorskip("ai_edge_quantizer")
    one = candidate(tflite_file, "litert", "native", form)
    interpreter = run(code_of(one), samples=[{"x": layer.x}])["interpreter"]
    assert_close(interpret(interpreter, layer.x), layer.y, form)
    if form != "fp32":
        made = inspect(f"net.{form}.tflite")
        assert made["precision"] == "int8"
        assert any(it["dynamic_quantization"] for it in made["layers"]) == form.endswith("dynamic")


@pytest.mark.parametrize("keys", [[], ["first", "second"]])
def test_litert_calibrates_without_a_signature_and_with_several(tflite_file, layer, keys):
    pytest.importorskip("ai_edge_quantizer")
    files = pytest.importorskip("ai_edge_litert.tools.flatbuffer_utils")
    net = files.read_model_with_mutable_tensors(tflite_file)
    net.signatureDefs = [copy.copy(net.signatureDefs[0]) for _ in keys]
    for signature, key in zip(net.signatureDefs, keys, strict=True):
        signature.signatureKey = key
    files.write_model(net, "other.tflite")
    samples = [{"x": layer.x}]
    code = code_of(candidate("other.tflite", "litert", "native", "int8_static"))
    interpreter = run(code, samples=dict.fromkeys(keys, samples) or samples)["interpreter"]
    assert_close(interpret(interpreter, layer.x), layer.y, "int8")
    assert inspect("other.int8_static.tflite")["precision"] == "int8"


@pytest.mark.parametrize("form", ["fp32", "fp16"])
def test_litert_on_webgpu(tflite_file, layer, on_lavapipe, form):
    y = on_lavapipe(
        code_of(candidate(tflite_file, "litert", "vulkan", form)),
        "inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)",
        "inputs[0].write(x); compiled.run_by_index(0, inputs, outputs)",
        "y = outputs[0].read(x.size, np.float32)",
    )
    assert_close(y, layer.y[0], form)
    assert np.array_equal(y, y.astype(np.float16)) == (form == "fp16")


@pytest.fixture
def ncnn_files(layer):
    pytest.importorskip("ncnn")
    Path("model.ncnn.param").write_text(
        "7767517\n2 2\nInput in0 0 1 in0\n"
        f"InnerProduct fc 1 1 in0 out0 0={layer.bias.size} 1=1 2={layer.weights.size} 9=1\n"
    )
    stored = struct.pack("I", 0) + layer.weights.T.tobytes() + layer.bias.tobytes()
    Path("model.ncnn.bin").write_bytes(stored)


EXTRACT = (
    "e = net.create_extractor(); e.input('in0', ncnn.Mat(x[0]).clone())\n"
    "y = e.extract('out0')[1].numpy().copy(); del e"
)


@pytest.mark.parametrize("form", ["fp32", "fp16"])
def test_ncnn_on_the_cpu(ncnn_files, layer, form):
    names = run(
        candidate("@resnet50", "ncnn", "native", form)["snippet"] + "\n" + EXTRACT, x=layer.x
    )
    assert_close(names["y"], layer.y[0], form)


@pytest.mark.parametrize("form", ["fp32", "fp16"])
def test_ncnn_on_vulkan(ncnn_files, layer, on_lavapipe, form):
    snippet = candidate("@resnet50", "ncnn", "vulkan", form)["snippet"]
    y = on_lavapipe(snippet, "assert net.opt.use_vulkan_compute", EXTRACT, "net.clear()")
    assert_close(y, layer.y[0], form)


def shell(line):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "errors": "replace"}
    return subprocess.run(line, shell=True, timeout=120, **options)


ONE_TOKEN = " -p t -n 1 --single-turn"


def test_llama_cpp_on_the_cpu(gguf_file):
    done = shell(candidates(gguf_file, "--api", "native")[0]["snippet"] + ONE_TOKEN)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("weights", ["fp32", "q8_0", "q4_k_m"])
def test_llama_cpp_in_other_weights(gguf_file, weights):
    (one,) = candidates(gguf_file, "--api", "native", "--weights", weights)
    done = shell(f"set -e\n{code_of(one)}{ONE_TOKEN}")
    assert done.returncode == 0, done.stderr
    assert inspect(f"a model.{weights}.gguf")["weight_format"] == weights


def test_llama_cpp_on_vulkan(gguf_file, lavapipe, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", lavapipe["VK_ICD_FILENAMES"])
    if "Vulkan0" not in shell("GGML_VK_VISIBLE_DEVICES=0 llama-cli --list-devices").stdout:
        pytest.skip("this build of llama.cpp lacks Vulkan")
    done = shell(candidates(gguf_file, "--api", "vulkan")[0]["snippet"] + ONE_TOKEN)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("api", ["cuda", "rocm", "opencl"])
def test_llama_cpps_other_lines_lack_only_the_device(gguf_file, api):
    one = candidates(gguf_file, "--api", api)[0]
    line, device = one["snippet"] + ONE_TOKEN, one["settings"]["args"][1]
    assert f"invalid device: {device}" in shell(line).stderr
    done = shell(line.replace(f"--device {device}", "--split-mode layer"))
    assert done.returncode == 0, done.stderr


def test_llama_cpps_server_takes_the_options(gguf_file):
    """With --version last, it reads them all and opens no port."""
    line = candidates(gguf_file, "--api", "native", "--batch", "2")[0]["snippet"]
    assert line.startswith("llama-server")
    assert shell(f"{line} --version").returncode == 0
    assert shell(f"{line} --no-such-option --version").returncode != 0
