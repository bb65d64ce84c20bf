"""One small layer, y = relu(x @ weights + bias), in each format."""

import os
import types
from pathlib import Path

import numpy as np
import pytest
from printed import CONDA, HERE

WIDTH = 64


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACCEL_PROBE_CACHE", os.fspath(tmp_path / "cache"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", os.fspath(tmp_path / "inductor"))


@pytest.fixture
def layer():
    random = np.random.default_rng(0)
    weights, bias = (random.standard_normal(size, np.float32) for size in [(WIDTH, WIDTH), WIDTH])
    x = random.random((1, WIDTH), np.float32)
    return types.SimpleNamespace(weights=weights, bias=bias, x=x, y=(x @ weights + bias).clip(0))


@pytest.fixture
def onnx_file(layer):
    onnx = pytest.importorskip("onnx")
    parser = pytest.importorskip("onnx.parser")
    model = parser.parse_model(
        f"""<ir_version: 9, opset_import: ["": 18]>
        net (float[1, {WIDTH}] x) => (float[1, {WIDTH}] y) {{ a = Gemm(x, w, b)  y = Relu(a) }}"""
    )
    for name, values in ("w", layer.weights), ("b", layer.bias):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    Path("my models").mkdir(exist_ok=True)
    onnx.save(model, "my models/net.onnx")
    return "my models/net.onnx"


@pytest.fixture
def branching_file(layer):
    """Both branches use the main graph's weights and names, and Max, which stays in fp32."""
    onnx = pytest.importorskip("onnx")
    parser = pytest.importorskip("onnx.parser")
    row = f"float[1, {WIDTH}]"
    branch = f"""() => ({row} y) <float zero = {{0}}>
        {{ p = MatMul(x, w)  a = Add(p, b)  m = Max(a, zero)  y = Max(m, zero) }}"""
    model = parser.parse_model(
        f"""<ir_version: 9, opset_import: ["": 18]> net ({row} x, bool c) => ({row} y)
        {{ y = If<then_branch = one {branch}, else_branch = other {branch}>(c) }}"""
    )
    for name, values in ("w", layer.weights), ("b", layer.bias):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, "net.onnx")
    return "net.onnx"


def filled(table, **fields):
    vars(table).update(fields)
    return table


@pytest.fixture
def tflite_file(layer):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    flatbuffers = pytest.importorskip("flatbuffers")
    shapes = {"x": [1, WIDTH], "w": [WIDTH, WIDTH], "b": [WIDTH], "y": [1, WIDTH]}
    stored = [None, None, layer.weights.T, layer.bias, None]
    code = schema.BuiltinOperator.FULLY_CONNECTED
    operator = filled(
        schema.OperatorT(),
        inputs=[0, 1, 2],
        outputs=[3],
        builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
        builtinOptions=filled(
            schema.FullyConnectedOptionsT(),
            fusedActivationFunction=schema.ActivationFunctionType.RELU,
        ),
    )
    tensors = [
        filled(schema.TensorT(), name=name, shape=shape, buffer=i + 1)
        for i, (name, shape) in enumerate(shapes.items())
    ]
    graph = filled(
        schema.SubGraphT(), tensors=tensors, operators=[operator], inputs=[0], outputs=[3]
    )
    signature = filled(
        schema.SignatureDefT(),
        signatureKey="main",
        inputs=[filled(schema.TensorMapT(), name="x", tensorIndex=0)],
        outputs=[filled(schema.TensorMapT(), name="y", tensorIndex=3)],
    )
    model = filled(
        schema.ModelT(),
        version=3,
        operatorCodes=[
            filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code)
        ],
        subgraphs=[graph],
        signatureDefs=[signature],
        buffers=[
            filled(schema.BufferT(), data=None if values is None else list(values.tobytes()))
            for values in stored
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path("net.tflite").write_bytes(builder.Output())
    return "net.tflite"


@pytest.fixture
def lavapipe():
    """The variables that make it the only Vulkan device."""
    drivers = list(CONDA.glob("share/vulkan/icd.d/lvp_icd*.json"))
    if not drivers:
        pytest.skip("no lavapipe from conda-forge")
    return {
        "VK_ICD_FILENAMES": os.fspath(drivers[0]),
        "LD_LIBRARY_PATH": os.fspath(CONDA / "lib"),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }


@pytest.fixture
def gguf_file(monkeypatch):
    pytest.importorskip("gguf")
    if not (CONDA / "bin/llama-cli").exists():
        pytest.skip("no llama.cpp from conda-forge")
    monkeypatch.syspath_prepend(HERE.parent / "real")
    monkeypatch.setenv("PATH", f"{CONDA}/bin", prepend=os.pathsep)
    import gguf_zoo

    gguf_zoo.write_gguf("a model.gguf", (256, 256, 2, 2, 2, 300, 0, True))
    return "a model.gguf"
