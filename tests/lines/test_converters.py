"""The recipes between ONNX and TFLite, which need TensorFlow."""

from pathlib import Path

import pytest
from printed import assert_close, code_of, exported, inspect, interpret, run


def test_onnx_to_tflite(onnx_file, layer):
    pytest.importorskip("onnx2tf")
    original = Path(onnx_file).read_bytes()
    interpreter = run(code_of(exported(onnx_file, "litert")))["interpreter"]
    assert_close(interpret(interpreter, layer.x), layer.y, "fp32")
    assert inspect("model.tflite")["macs"] == layer.weights.size
    assert Path(onnx_file).read_bytes() == original


def test_tflite_to_onnx(tflite_file, layer):
    pytest.importorskip("tf2onnx")
    session = run(code_of(exported(tflite_file, "onnxruntime")))["session"]
    assert_close(session.run(None, {"x": layer.x})[0], layer.y, "fp32")
    assert inspect("model.onnx")["macs"] == layer.weights.size
