"""A live nn.Module, described without its weights' values and without running it for real."""

import collections
import contextlib
import copy
import dataclasses
import functools
import inspect
import io
import json
import logging
import mmap
import os
import random
import sys
import types
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from ._calls import InMemory
from ._errors import InputError

log = logging.getLogger(__package__)

SAFETENSORS_TYPES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.bool: "BOOL",
}


def unwrap(module: Any) -> Any:
    """Of torch.compile and the parallel wrappers."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrap(module.module)
    return unwrap(module._orig_mod) if "_orig_mod" in module._modules else module


def holds_state(function: types.FunctionType) -> bool:
    held = (*inspect.getclosurevars(function).nonlocals.values(), *(function.__defaults__ or ()))
    owners = (getattr(value, "__self__", value) for value in held)
    return any(isinstance(owner, torch.nn.Module | torch.Tensor) for owner in owners)


class Hollower:
    """Copies modules and containers, with fake tensors in place of the real ones. The rest is
    shared, which deepcopy would not do: a module may refer to a trainer and all its data."""

    def __init__(self, train: bool) -> None:
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        self.mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
        self.train = train
        self.twins: dict[int, Any] = {}

    def __call__(self, value: Any) -> Any:
        if id(value) in self.twins:
            return self.twins[id(value)]
        if isinstance(value, torch.Tensor):  # a constant, which export takes only if it is real
            return torch.zeros((), dtype=value.dtype, device="cpu").expand(value.shape)
        if isinstance(value, torch.nn.Module):
            return self.module(unwrap(value))
        if isinstance(value, types.MethodType) and isinstance(value.__self__, torch.nn.Module):
            return types.MethodType(value.__func__, self(value.__self__))
        if isinstance(value, functools.partial):
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, types.FunctionType) and holds_state(value):
            raise TypeError(f"{value.__name__} would run the model itself, and not its copy")
        if isinstance(value, types.SimpleNamespace):
            return types.SimpleNamespace(**self(vars(value)))
        if isinstance(value, collections.deque):
            return collections.deque(map(self, value), value.maxlen)
        if isinstance(value, dict):
            twin = copy.copy(value)
            for key, item in value.items():
                twin[key] = self(item)
            return twin
        if type(value) in (list, tuple, set):
            return type(value)(map(self, value))
        return value

    def make_fake(self, tensors: Iterable[Any]) -> None:
        with self.mode:
            for real in tensors:
                fake = torch.empty(real.shape, dtype=real.dtype, device="cpu")
                if isinstance(real, torch.nn.Parameter):
                    fake = torch.nn.Parameter(fake, real.requires_grad)
                self.twins.setdefault(id(real), fake)

    def module(self, real: Any) -> Any:
        if isinstance(real, getattr(torch.jit, "ScriptModule", ())):
            raise TypeError("TorchScript keeps its state where it cannot be copied")
        loose = {name: it for name, it in vars(real).items() if isinstance(it, torch.Tensor)}
        self.make_fake([*real.parameters(False), *real.buffers(False), *loose.values()])
        twin = self.twins[id(real)] = object.__new__(type(real))
        # The application's hooks would be shown fake tensors.
        fresh = {name: it for name, it in vars(torch.nn.Module()).items() if "_hook" in name}
        state = vars(real) | fresh | {"training": self.train, "_compiled_call_impl": None}
        if not isinstance(state.get("forward"), types.MethodType | functools.partial | None):
            raise TypeError("its forward is wrapped, and would run the model itself")
        vars(twin).update({name: self(value) for name, value in state.items()})
        twin._buffers.update({name: vars(twin).pop(name) for name in loose})
        return twin


class TensorsOnly(torch.nn.Module):  # type: ignore[misc]
    """Export refuses results that it cannot take apart, such as a cache of keys and values."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, args: Any, kwargs: Any) -> list[Any]:
        return tensors_in(self.model(*args, **kwargs))


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


@contextlib.contextmanager
def leaving_no_trace() -> Iterator[None]:
    """forward() may draw from any generator, and a failed export prints its graph."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        yield


def exported(module: Any, example: Any, train: bool) -> bytes:
    """A .pt2 with empty weights."""
    args = example if type(example) is tuple else () if isinstance(example, Mapping) else (example,)
    kwargs = dict(example) if isinstance(example, Mapping) else {}
    archive = io.BytesIO()
    with leaving_no_trace():
        hollow = Hollower(train)
        hollow.make_fake(tensors_in(example))
        program = torch.export.export(
            TensorsOnly(hollow(module)), (hollow(args), hollow(kwargs)), strict=False
        )
        program._example_inputs = None
        torch.export.save(program, archive)
    return archive.getvalue()


def weight_shapes(module: Any) -> mmap.mmap:
    """A safetensors file whose data is a hole."""
    header, end = {}, 0
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError("no_weights", f"{name} is lazy, and has no shape yet")
        start, end = end, end + tensor.numel() * tensor.element_size()
        dtype = SAFETENSORS_TYPES.get(tensor.dtype, f"I{tensor.element_size() * 8}")
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with open(os.memfd_create("weights"), "r+b") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)
        return mmap.mmap(file.fileno(), 0)


def describe(module: Any, example: Any, train: bool) -> tuple[InMemory, int | None]:
    """Also the example's batch, if the description does not hold it."""
    module = unwrap(module)
    label = type(module).__name__
    if example is not None:
        try:
            return InMemory(exported(module, example, train), label), None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            log.info(
                "%s cannot be exported, so it is estimated from its weights (%s)", label, cause
            )
    batches = (tensor.shape[0] for tensor in tensors_in(example) if tensor.dim() > 1)
    return InMemory(weight_shapes(module), label), next(batches, None)
