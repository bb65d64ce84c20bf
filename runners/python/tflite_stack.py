"""Writes a request's graph as a TFLite file, in the form that LiteRT's converters give it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from runner import Json, path_of

# Each has its operator's name in TFLite, and that of its options.
OPERATORS = {
    "Conv": ("CONV_2D", "Conv2DOptions"),
    "DepthwiseConv": ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"),
    "Linear": ("FULLY_CONNECTED", "FullyConnectedOptions"),
    "MatMul": ("BATCH_MATMUL", "BatchMatMulOptions"),
    "MaxPool": ("MAX_POOL_2D", "Pool2DOptions"),
    "AveragePool": ("AVERAGE_POOL_2D", "Pool2DOptions"),
    "Add": ("ADD", "AddOptions"),
    "Mul": ("MUL", "MulOptions"),
    "Softmax": ("SOFTMAX", "SoftmaxOptions"),
    "HardSwish": ("HARD_SWISH", "HardSwishOptions"),
    "Sigmoid": ("LOGISTIC", None),
}
# TFLite demands this range of a quantized softmax or sigmoid, and it serves the others too.
SCALE, ZERO_POINT = 1 / 256, -128


def channels_last(shape: list[int]) -> list[int]:
    return [shape[0], *shape[2:], shape[1]] if len(shape) == 4 else shape


class Writer:
    def __init__(self, conversion: str) -> None:
        self.is_static, self.is_quantized = conversion == "int8_static", "int8" in conversion
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.random = np.random.default_rng(0)

    def add_tensor(self, shape: Any, dtype: str, scales: Any = (), zero: int = 0) -> Any:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = str(len(self.graph.tensors)), list(shape)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if dtype != "float32":
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, [zero] * len(scales)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def add_result(self, shape: list[int]) -> int:
        dtype = "int8" if self.is_static else "float32"
        return int(self.add_tensor(channels_last(shape), dtype, [SCALE], ZERO_POINT))

    def add_constant(self, values: Any, scale: float, axis: int) -> int:
        index = self.add_tensor(values.shape, values.dtype.name, [scale] * values.shape[axis])
        tensor, buffer = self.graph.tensors[index], schema.BufferT()
        if tensor.quantization:
            tensor.quantization.quantizedDimension = axis
        tensor.buffer, buffer.data = len(self.model.buffers), values.reshape(-1).view(np.uint8)
        self.model.buffers.append(buffer)
        return int(index)

    def add_weights(self, shape: list[int], axis: int) -> list[int]:
        """Also adds a bias. The weights keep the results about as large as the inputs."""
        scale = math.sqrt(6 * shape[axis] / math.prod(shape)) / 127
        steps = self.random.integers(-127, 128, shape, np.int8)
        weights = steps if self.is_quantized else steps * np.float32(scale)
        bias = np.zeros(shape[axis], np.int32 if self.is_static else np.float32)
        return [self.add_constant(weights, scale, axis), self.add_constant(bias, scale * SCALE, 0)]

    def operands(self, step: Json, results: list[int]) -> tuple[str, list[int]]:
        """Returns a key of OPERATORS, and the inputs after the first."""
        inputs, size = self.graph.tensors[results[-1]].shape[-1], step["size"]
        outputs = channels_last(step["shape"])[-1]
        if step["other"]:
            return step["op"], [results[-step["other"]]]
        if step["op"] == "MatMul":
            return "Linear", self.add_weights([outputs, inputs], 0)
        if step["op"] != "Conv":
            return step["op"], []
        if step["groups"] == inputs:
            return "DepthwiseConv", self.add_weights([1, size, size, outputs], 3)
        return "Conv", self.add_weights([outputs, size, size, inputs // step["groups"]], 0)

    def add_step(self, step: Json, results: list[int]) -> int:
        key, operands = self.operands(step, results)
        name, options = OPERATORS[key]
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, result = [results[-1], *operands], self.add_result(step["shape"])
        operator.outputs = [result]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")()
            # Each kind of options writes only those that it has.
            vars(operator.builtinOptions).update(
                strideH=step["stride"],
                strideW=step["stride"],
                filterHeight=step["size"],
                filterWidth=step["size"],
                depthMultiplier=1,
                beta=1.0,
                keepNumDims=True,
                adjY=step["transposes_other"],
                asymmetricQuantizeInputs=not self.is_static,
                fusedActivationFunction=schema.ActivationFunctionType.RELU * step["relu"],
            )
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return result


def write(request: Json) -> None:
    """Also gives the request's input the layout that the file has."""
    graph, (port,) = request["graph"], request["inputs"]
    writer = Writer(graph["conversion"])
    results = [writer.add_result(port["shape"])]
    port["shape"] = channels_last(port["shape"])
    for step in graph["steps"] * graph["repeats"]:
        results.append(writer.add_step(step, results))
    writer.graph.inputs, writer.graph.outputs = results[:1], results[-1:]
    builder = flatbuffers.Builder()
    builder.Finish(writer.model.Pack(builder), b"TFL3")
    path = Path(path_of(request, "model"))
    path.unlink(missing_ok=True)  # The stack before this one may still be mapped.
    path.write_bytes(builder.Output())
