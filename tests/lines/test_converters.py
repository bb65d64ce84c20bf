"""The recipes between ONNX and TFLite, which need TensorFlow."""

from pathlib import Path

import pytest
from printed import assert_close, code_of, exported, inspect, interpret, run


def test_onnx_to_tflite(onnx_file, layer):
    pytest.importorskip("onnx2tf")
    original = Path(onnx_file).read_bytes()
    interpreter = run(code_of(exported(onnx_file, "litert")))["interpreter"]
    assert_close(interpret(interpreter, layer.x), layer.y, "fp32")
    assert inspect("net.exported.tflite")["macs"] == layer.weights.size
    assert Path(onnx_file).read_bytes() == original


def test_onnx_to_tflite_with_a_signature_for_static_int8(onnx_file, layer):
    """This environment has no quantizer, so only the steps before it run."""
    pytest.importorskip("onnx2tf")
    recipe = exported(onnx_file, "litert", "int8_static")["recipe"]
    run(recipe.partition("from ai_edge_")[0])
    assert inspect("net.exported.tflite")["lacks_signature"] == ("SignatureDefT" in recipe)


def test_tflite_to_onnx(tflite_file, layer):
    pytest.importorskip("tf2onnx")
    session = run(code_of(exported(tflite_file, "onnxruntime")))["session"]
    assert_close(session.run(None, {"x": layer.x})[0], layer.y, "fp32")
    assert inspect("net.exported.onnx")["macs"] == layer.weights.size
