"""Copies of modules, inputs and outputs that have other tensors in them."""

import collections
import contextlib
import copy
import dataclasses
import functools
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch


def map_tensors(convert: Callable[[Any], Any], value: Any) -> Any:
    """Goes through lists, tuples, mappings and dataclasses. One in which nothing changes is
    returned itself, so a model can still fill a list or a dict that it is given."""
    if isinstance(value, torch.Tensor):
        return convert(value)
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):  # Its batch sizes stay on the CPU.
        data = convert(value.data)
        return value.to(data.device)._replace(data=data)
    if isinstance(value, list | tuple):
        old: Mapping[Any, Any] = dict(enumerate(value))
    elif isinstance(value, Mapping):
        old = value
    elif dataclasses.is_dataclass(type(value)):
        old = {it.name: getattr(value, it.name, None) for it in dataclasses.fields(value)}
    else:
        return value
    changed = {key: new for key, it in old.items() if (new := map_tensors(convert, it)) is not it}
    if not changed:
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))(list({**old, **changed}.values()))
    if isinstance(value, Mapping) and not isinstance(value, dict | collections.UserDict):
        return {**old, **changed}  # A shallow copy might share its storage.
    twin: Any = copy.copy(value)
    for key, new in changed.items():
        if isinstance(twin, list | dict | collections.UserDict):
            twin[key] = new
        else:
            object.__setattr__(twin, key, new)  # It may be frozen.
    return twin


def tensors_in(value: Any) -> list[Any]:
    found = []

    def note(tensor: Any) -> Any:
        found.append(tensor)
        return tensor

    map_tensors(note, value)
    return found


def is_scripted(module: Any) -> bool:
    return isinstance(module, getattr(torch.jit, "ScriptModule", ()))


class Applied(torch.nn.Module):  # type: ignore[misc]
    """The base of the wrapper that Choice.apply returns."""


def unwrap(module: Any) -> Any:
    """Of torch.compile, the parallel wrappers and Choice.apply."""
    parallel = torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel
    if isinstance(module, parallel | Applied):
        return unwrap(module.module)
    return unwrap(module._orig_mod) if "_orig_mod" in module._modules else module


class ModuleCopier:
    """Copies a module's tree and containers, and converts each tensor once, so ties hold. Other
    objects are shared, which deepcopy would not do: a module may refer to a lock, or to a trainer
    and all its data."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self.convert = convert
        self.twins: dict[int, Any] = {}
        self.modules: list[Any] = []  # the copies

    def __call__(self, value: Any) -> Any:
        if id(value) not in self.twins:
            self.twins[id(value)] = value  # This ends a cycle.
            self.twins[id(value)] = self.copy_of(value)
        return self.twins[id(value)]

    def copy_of(self, value: Any) -> Any:
        if type(value) in weakref.ProxyTypes:  # Children refer to their parent in this way.
            with contextlib.suppress(ReferenceError):
                if isinstance(value, torch.nn.Module):
                    return weakref.proxy(self(value.modules.__self__))
            return value
        if isinstance(value, torch.Tensor):
            return self.convert(value)
        if isinstance(value, torch.nn.Module):
            return self.module(value) if unwrap(value) is value else self(unwrap(value))
        if isinstance(value, dict):
            twin = copy.copy(value)
            for key, item in value.items():
                twin[key] = self(item)
            return twin
        if type(value) in (list, tuple, set):
            return type(value)(map(self, value))
        if isinstance(value, collections.deque):
            return collections.deque(map(self, value), value.maxlen)
        return self.rebound(value)

    def module(self, real: Any) -> Any:
        if is_scripted(real):
            twin = copy.deepcopy(real)._apply(self.convert)  # Its state is not in Python.
        else:
            twin = self.twins[id(real)] = object.__new__(type(real))
            vars(twin).update({name: self(value) for name, value in vars(real).items()})
            vars(twin).pop("_compiled_call_impl", None)
        self.modules.append(twin)
        return twin

    def part(self, value: Any) -> Any:
        """What a closure or a helper object holds. Its containers stay shared, because a hook
        may collect results in one."""
        is_part = isinstance(value, torch.nn.Module | torch.nn.Parameter)
        return self(value) if is_part or is_function(value) else value

    def rebound(self, value: Any) -> Any:
        """A function or an object that would lead back to the real module leads to the copy."""
        if isinstance(value, types.MethodType) and isinstance(value.__self__, torch.nn.Module):
            return types.MethodType(value.__func__, self(value.__self__))
        if isinstance(value, functools.partial):
            keywords = {name: self.part(it) for name, it in value.keywords.items()}
            return functools.partial(self(value.func), *map(self.part, value.args), **keywords)
        if isinstance(value, types.FunctionType):
            cells = tuple(map(self.cell, value.__closure__ or ()))
            defaults = tuple(map(self.part, value.__defaults__ or ()))
            twin = types.FunctionType(value.__code__, value.__globals__, None, defaults, cells)
            twin.__kwdefaults__ = value.__kwdefaults__
            old = (*(value.__closure__ or ()), *(value.__defaults__ or ()))
            same = all(a is b for a, b in zip(old, cells + defaults, strict=True))
            return value if same else functools.update_wrapper(twin, value)
        state = {} if isinstance(value, type | types.ModuleType) else getattr(value, "__dict__", {})
        held = {name: it for name, it in state.items() if isinstance(it, torch.nn.Module)}
        if held:
            value = copy.copy(value)
            vars(value).update({name: self(it) for name, it in held.items()})
        return value

    def cell(self, cell: types.CellType) -> types.CellType:
        with contextlib.suppress(ValueError):  # It may be empty.
            if (new := self.part(cell.cell_contents)) is not cell.cell_contents:
                return types.CellType(new)
        return cell


def is_function(value: object) -> bool:
    return isinstance(value, types.FunctionType | types.MethodType | functools.partial)
