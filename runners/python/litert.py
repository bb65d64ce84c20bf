"""LiteRT, through its Python API, since its C API still changes."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from runner import Json, Missing, Outputs, cast, path_of, sample_of


def providers(_request: Json) -> Json:
    has_gpu = importlib.util.find_spec("ai_edge_litert.compiled_model")
    return {"version": ai_edge_litert.__version__, "apis": "native,vulkan" if has_gpu else "native"}


def stored_input(request: Json, port: Json, values: Any, detail: Json) -> Any:
    """A quantized input gets the same real numbers as another variant's float one. The user's
    may be quantized already."""
    scale, zero = detail["quantization"]
    if not scale or np.dtype(detail["dtype"]).kind == "f":
        return cast(values, detail["dtype"])
    limits = np.iinfo(detail["dtype"])
    if "array" in port and is_quantized(request, port, detail["dtype"]):
        return cast(values, detail["dtype"])
    if "array" not in port and not port["normal"]:
        values = (values - port["low"]) / (port["high"] - port["low"] or 1)
    return cast((values / scale + zero + 0.5).clip(limits.min, limits.max), detail["dtype"])


def is_quantized(request: Json, port: Json, dtype: Any) -> bool:
    stored = np.load(path_of(request, "input_path"), allow_pickle=False)
    return bool(
        (stored if isinstance(stored, np.ndarray) else stored[port["array"]]).dtype == dtype
    )


def real_output(values: Any, detail: Json) -> Any:
    scale, zero = detail["quantization"]
    return (values.astype(np.float32) - zero) * scale if scale else values


class OnCpu:
    def __init__(self, request: Json) -> None:
        self.interpreter = Interpreter(
            path_of(request, "model"), num_threads=request.get("threads")
        )
        self.input_details = self.interpreter.get_input_details()
        for detail, port in zip(self.input_details, request["inputs"], strict=True):
            if list(detail["shape"]) != port["shape"]:
                self.interpreter.resize_tensor_input(detail["index"], port["shape"])
        self.output_details = self.interpreter.get_output_details()
        self.outputs: list[Any] = []
        self.feed(request)
        self.start(request)

    def feed(self, request: Json) -> None:
        given = zip(request["inputs"], sample_of(request), self.input_details, strict=True)
        self.inputs = {each[-1]["index"]: stored_input(request, *each) for each in given}

    def start(self, request: Json) -> None:
        if request["settings"].keys() != {"num_threads"}:
            raise Missing("LiteRT's Python API lacks this setting; race it with a command")
        self.interpreter.allocate_tensors()

    def run(self) -> None:
        for index, values in self.inputs.items():
            self.interpreter.set_tensor(index, values)
        self.interpreter.invoke()
        self.outputs = [self.interpreter.get_tensor(each["index"]) for each in self.output_details]

    def warm_up(self) -> Outputs:
        self.run()
        pairs = zip(self.outputs, self.output_details, strict=True)
        return [(detail["name"], real_output(values, detail)) for values, detail in pairs]

    def facts(self) -> Json:
        return {}


@contextlib.contextmanager
def captured_log() -> Iterator[list[str]]:
    """Afterwards the list holds what LiteRT's native code wrote to standard error."""
    log: list[str] = []
    with tempfile.TemporaryFile() as file, os.fdopen(os.dup(2)) as stderr:
        os.dup2(file.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(stderr.fileno(), 2)
        file.seek(0)
        log.append(file.read().decode(errors="replace"))


def share_on_cpu(log: str) -> float:
    """Only the log says how the graph was split. Without a GPU, it says nothing."""
    split = re.search(r"(\d+) operations will run on the GPU, and the remaining (\d+)", log)
    if not split or split[1] == "0":
        raise RuntimeError("100% of the graph fell back to the CPU")
    return int(split[2]) / (int(split[1]) + int(split[2]))


class OnGpu(OnCpu):
    """The interpreter only describes the tensors here. A compiled model orders them as its
    signature does."""

    def start(self, request: Json) -> None:
        from ai_edge_litert.compiled_model import CompiledModel
        from ai_edge_litert.options import HardwareAccelerator, Options

        options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU)
        options.gpu_options.enforce_f32 = request["settings"]["precision"] == "fp32"
        with captured_log() as log:
            self.compiled = CompiledModel.from_file(path_of(request, "model"), options=options)
        self.cpu_share = 0.0 if self.compiled.is_fully_accelerated() else share_on_cpu(log[0])
        key = self.compiled.get_signature_by_index(0)["key"]
        self.sources, self.results = (
            [each["index"] for each in details.values()]
            for details in (
                self.compiled.get_input_tensor_details(key),
                self.compiled.get_output_tensor_details(key),
            )
        )
        self.buffers = self.compiled.create_input_buffers(0), self.compiled.create_output_buffers(0)

    def run(self) -> None:
        for index, buffer in zip(self.sources, self.buffers[0], strict=True):
            buffer.write(self.inputs[index])
        self.compiled.run_by_index(0, *self.buffers)
        results = dict(zip(self.results, self.buffers[1], strict=True))
        self.outputs = [
            results[each["index"]].read(int(np.prod(each["shape"])), each["dtype"])
            for each in self.output_details
        ]

    def facts(self) -> Json:
        return {"cpu_share": self.cpu_share}


def load(request: Json) -> OnCpu:
    if "graph" in request:
        importlib.import_module("tflite_stack").write(request)
    return (OnGpu if "accelerator" in request["settings"] else OnCpu)(request)
