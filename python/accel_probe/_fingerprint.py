"""Hashes a module and its example, to tell whether an earlier trace is still valid."""

import collections
import contextlib
import enum
import functools
import hashlib
import inspect
import logging
import numbers
import types
import weakref
from typing import Any

import torch

from ._clone import MAX_NESTING, tensors_in

Scalar = numbers.Number | str | bytes | enum.Enum | slice | range | torch.dtype | None
COLLECTIONS = dict, list, tuple, set, frozenset, collections.deque

# These do not affect the graph: tracing sets the mode, runs no hooks, and ignores torch.compile.
IGNORED = {*vars(torch.nn.Module()), "_is_torch_compile", "_compiled_call_impl"}
MAX_COMPARED_ITEMS = 256  # A longer collection is data, and only its length is compared.


class Summarizer:
    """Reduces an object to plain values. `depth` is how many more objects that are neither modules
    nor collections, such as a config, may be entered."""

    def __init__(self) -> None:
        self.seen: dict[tuple[int, int], tuple[int, object]] = {}
        self.nesting = 0

    def __call__(self, value: Any, depth: int) -> object:
        if type(value) in weakref.ProxyTypes:
            return "proxy"
        if isinstance(value, Scalar):
            return value
        if self.nesting > MAX_NESTING:
            return "deep"
        is_part = isinstance(value, torch.nn.Module | torch.Tensor)
        key = id(value), 0 if is_part else depth
        if key in self.seen and not isinstance(value, tuple):
            return "again", self.seen[key][0]
        self.seen[key] = len(self.seen), value  # It is held, so that its id is not used again.
        self.nesting += 1
        content = self.content(value, depth)
        self.nesting -= 1
        return type(value).__qualname__, content

    def content(self, value: Any, depth: int) -> object:
        if isinstance(value, torch.Tensor):
            is_trainable = isinstance(value, torch.nn.Parameter) and value.requires_grad
            is_shapeless = torch.nn.parameter.is_lazy(value) or value.is_nested
            return is_shapeless or (value.shape, value.dtype, is_trainable)
        if isinstance(value, torch.nn.Module):
            state = {name: it for name, it in vars(value).items() if name not in IGNORED}
            state.update([*value._parameters.items(), *value._buffers.items()])
            state.update(value._modules.items())
            return self(type(value), 2), [(name, self(it, 2)) for name, it in state.items()]
        if isinstance(value, COLLECTIONS):
            if len(value) > MAX_COMPARED_ITEMS:
                return len(value)
            items = value.items() if isinstance(value, dict) else value
            return [self(it, depth) for it in list(items)]
        if isinstance(value, type):
            return self.of_class(value, depth)
        if isinstance(value, types.FunctionType):
            return self.of_function(value, depth)
        if isinstance(value, types.MethodType):
            return self(value.__func__, depth)
        if isinstance(value, functools.partial):
            return self((value.func, value.args, value.keywords), depth)
        if isinstance(value, types.BuiltinFunctionType | types.ModuleType | logging.Logger):
            return getattr(value, "__name__", None)
        if hasattr(type(value), "__array_interface__"):
            shape = getattr(value, "shape", None)
            return repr(value) if shape == () else shape
        return depth and self.of_object(value, depth - 1)

    def of_object(self, value: Any, depth: int) -> object:
        slots = [
            getattr(value, name, None)
            for name, member in vars(type(value)).items()
            if isinstance(member, types.MemberDescriptorType)
        ]
        return self((getattr(value, "__dict__", None), slots), depth)

    def of_class(self, kind: Any, depth: int) -> object:
        """A notebook's autoreload and a monkey patch change a class in place."""
        if not issubclass(kind, torch.nn.Module):
            return kind.__module__, kind.__qualname__
        members = [
            (name, self(it, 0))
            for base in kind.__mro__
            if base is not torch.nn.Module  # The first use of torch.compile patches it.
            for name, it in vars(base).items()
            if isinstance(it, Scalar | types.FunctionType)
        ]
        return members, self(inspect.unwrap(kind.forward), depth)

    def of_function(self, function: types.FunctionType, depth: int) -> object:
        code, captured = function.__code__, []
        if not depth:
            return hash(code)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It may be empty.
                captured.append(cell.cell_contents)
        named = [function.__globals__.get(name) for name in code.co_names]
        defaults = function.__defaults__, function.__kwdefaults__
        return hash(code), self((captured, named, defaults), depth - 1)


def fingerprint(module: Any, example: Any, train: bool) -> bytes:
    """Hashes what decides the graph: the module tree, its code and attributes, and the tensors'
    shapes, dtypes and ties. The tensors' values and devices are left out."""
    summarize = Summarizer()
    whole = summarize(module, 0), summarize(example, 3), summarize(tensors_in(example), 0)
    return hashlib.sha256(repr((whole, train, torch.get_default_dtype())).encode()).digest()
