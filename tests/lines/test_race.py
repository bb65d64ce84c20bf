"""Races without a command, in the real runtimes that need no PyTorch."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from printed import COMMAND, CONDA, inspect


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _in_this_environment(_in_a_fresh_folder, cache, monkeypatch):
    """The tests share one profile, and no results."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("ACCEL_PROBE_CACHE", os.fspath(cache))
    for path in cache.glob("results-*/*"):
        path.unlink()


def answer(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments, "--json"], capture_output=True, timeout=600)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr
    return json.loads(done.stdout)


def race(*arguments, status=0):
    return answer("race", *arguments, "--api", "native", status=status)


def entrant(ranking, **fields):
    entrants = ranking["race"]["entrants"]
    found = [one for one in entrants if fields.items() <= one.items()]
    assert found, entrants
    return found[0]


def onnx_of(name, graph, **weights):
    onnx = pytest.importorskip("onnx")
    parser = pytest.importorskip("onnx.parser")
    pytest.importorskip("onnxruntime")
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> net {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, name)
    return name


@pytest.fixture
def race_on_lavapipe(lavapipe):
    def start(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in lavapipe.items():
                patch.setenv(name, value)
            return answer("race", *arguments, "--api", "native,vulkan", "--allow-software")

    return start


def test_onnxruntime_is_raced_and_remembered(onnx_file):
    version = pytest.importorskip("onnxruntime").__version__
    ranking = race(onnx_file)
    assert entrant(ranking, reference=True)["latency_ms"] > 0
    assert answer("select", onnx_file, "--api", "native")["choice"] == ranking["choice"]
    assert ranking["choice"]["basis"] == "measured"
    (stored,) = Path(os.environ["ACCEL_PROBE_CACHE"]).glob("results-*/*.json")
    assert f'"{version}"' in stored.read_text()


def test_onnxruntime_on_webgpu(onnx_file, race_on_lavapipe):
    pytest.importorskip("onnxruntime_ep_webgpu")
    on_gpu = entrant(race_on_lavapipe(onnx_file), api="vulkan")
    assert (on_gpu["reason"], on_gpu["cpu_share"]) == (None, 0)
    assert on_gpu["output_error"] < 1e-4


def test_what_webgpu_lacks_is_reported_as_on_the_cpu(layer, race_on_lavapipe):
    pytest.importorskip("onnxruntime_ep_webgpu")
    graph = "(float[1, 64] x) => (float[1, 64] y) { a = MatMul(x, w)  y = Hardmax(a) }"
    ranking = race_on_lavapipe(onnx_of("mixed.onnx", graph, w=layer.weights))
    assert entrant(ranking, api="vulkan")["cpu_share"] == 0.5


def test_a_model_that_overflows_in_fp16_is_rejected(layer):
    graph = "(float[1, 64] x) => (float[1, 64] y) { a = MatMul(x, w)  y = MatMul(a, w) }"
    whole = onnx_of("whole.onnx", graph, w=layer.weights * 300)
    half = onnx_of(
        "half.onnx", graph.replace("float", "float16"), w=(layer.weights * 300).astype(np.float16)
    )
    ranking = race(half, whole)
    reason = entrant(ranking, variant=0)["reason"]
    assert reason["code"] == "wrong_outputs"
    assert "not all finite" in reason["message"]
    assert answer("select", half, whole, "--api", "native")["choice"]["variant"] == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda file, x: np.save(file, x),
        lambda file, x: np.save(file, np.asfortranarray(x.astype(">f8"))),
        lambda file, x: np.savez(file, x=x.astype(np.float16)),
        lambda file, x: np.savez_compressed(file, x.astype(np.int64)),
    ],
)
def test_numpys_files_reach_the_model_in_order(save):
    """The second model agrees with the first only on these very values."""
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    ports = "(float[2, 3] x) => (float[2, 3] y)"
    same = onnx_of("same.onnx", f"{ports} {{ y = Mul(x, w) }}", w=np.ones_like(x))
    known = onnx_of("known.onnx", f"{ports} {{ z = Sub(x, x)  y = Add(z, w) }}", w=x)
    with open("inputs", "wb") as file:
        save(file, x)
    models = same, known, "--threads", "1"
    assert entrant(race(*models, "--input", "inputs"), reference=False)["output_error"] == 0
    assert entrant(race(*models), reference=False)["reason"]["code"] == "wrong_outputs"


def test_every_part_of_the_callers_samples_is_checked():
    ports = "(float[1, 4] x) => (float[1, 4] y)"
    plain = onnx_of("plain.onnx", f"{ports} {{ y = Abs(x) }}")
    signed = onnx_of("signed.onnx", f"{ports} {{ y = Identity(x) }}")
    np.save("x.npy", np.linspace(1, -1, 400, dtype=np.float32).reshape(100, 1, 4))
    ranking = race(plain, signed, "--input", "x.npy", "--threads", "1")
    assert entrant(ranking, reference=False)["reason"]["code"] == "wrong_outputs"


def test_inputs_and_outputs_are_matched_by_name():
    body = "{ p = Sub(a, b)  q = Div(a, b) }"
    one, other = (
        onnx_of(f"{i}.onnx", f"(float[4] {i}, float[4] {j}) => (float[4] {k}, float[4] {m}) {body}")
        for i, j, k, m in ("abpq", "baqp")
    )
    assert entrant(race(one, other, "--threads", "1"), reference=False)["output_error"] == 0


def test_an_interrupted_conversion_leaves_nothing(onnx_file):
    pytest.importorskip("onnx_ir")
    command = [COMMAND, "race", onnx_file, "--api", "native", "--convert", "--keep", "kept"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(Path("kept").glob("*.onnx")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert list(Path("kept").iterdir()) == []


def test_a_pickle_is_no_input(onnx_file):
    np.save("objects.npy", np.array([{"a": 1}], object))
    error = race(onnx_file, "--input", "objects.npy", status=3)["error"]
    assert "not of plain numbers" in error["message"]


@pytest.mark.parametrize("kind", ["onnx_file", "tflite_file"])
def test_converted_models_are_raced_and_only_a_winner_is_kept(request, kind, layer):
    pytest.importorskip("onnx_ir" if kind == "onnx_file" else "ai_edge_quantizer")
    path = request.getfixturevalue(kind)
    original = Path(path).read_bytes()
    np.save("samples.npy", np.stack([layer.x, layer.x / 2]))
    options = path, "--convert", "--keep", "kept", "--input", "samples.npy"
    ranking = race(*options)
    assert 0 < entrant(ranking, precision="int8", reason=None)["output_error"] < 0.1
    kept = ranking["race"]["kept"]
    assert list(map(str, Path("kept").iterdir())) == ([kept] if kept else [])

    ranking = race(*options, "--precision", "int8")
    assert ranking["choice"]["model"] == ranking["race"]["kept"]
    assert inspect(ranking["race"]["kept"])["precision"] == "int8"
    assert Path(path).read_bytes() == original


def test_litert_on_the_cpu_and_on_webgpu(tflite_file, race_on_lavapipe):
    ranking = race_on_lavapipe(tflite_file)
    assert entrant(ranking, api="native", reference=True)["reason"] is None
    assert entrant(ranking, api="vulkan", precision="fp32")["output_error"] < 1e-4


def test_a_missing_runtime_gets_its_line(tflite_file):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    error = race(tflite_file, "--python", "bare/bin/python", status=1)["error"]
    assert error["code"] == "runtime_missing"
    assert "pip install ai-edge-litert" in error["message"]


def test_llama_cpp(gguf_file):
    ranking = race(gguf_file, "--prompt", "8", "--generate", "4", "--runtime-path", CONDA)
    assert ranking["choice"]["basis"] == "measured"
    assert entrant(ranking, reason=None)["peak_bytes"] > 0
