"""Copies of modules, inputs and outputs that have other tensors in them."""

import collections
import contextlib
import copy
import dataclasses
import functools
import operator
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch

CONTAINERS = dict, list, tuple, set, collections.deque
METHODS = types.MethodType, types.BuiltinMethodType, types.MethodWrapperType
FUNCTIONS = types.FunctionType, functools.partial, types.CellType, *METHODS
DEEPEST = 64  # What is nested deeper is data, and following it would overflow the stack.


def refill(twin: Any, items: Any) -> None:
    """Through the built-in base, because a subclass may be frozen."""
    bases = collections.OrderedDict, dict, list, set, collections.deque
    base: Any = next(it for it in bases if isinstance(twin, it))
    base.clear(twin)
    if isinstance(twin, dict):
        for key, item in items:
            base.__setitem__(twin, key, item)
    else:
        (set.update if base is set else base.extend)(twin, items)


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
            try:
                twin[key] = new
            except TypeError:  # It is frozen.
                base: Any = dict if isinstance(twin, dict) else list
                base.__setitem__(twin, key, new)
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


def held_by(value: Any) -> list[Any]:
    """What a module, a container, a function or a helper refers to. A helper is an object that
    holds a module. Nothing else is entered."""
    if type(value) in (*weakref.ProxyTypes, weakref.ref):  # Children refer to a parent so.
        with contextlib.suppress(ReferenceError):
            target = value() if type(value) is weakref.ref else value
            if isinstance(target, torch.nn.Module):
                return [target.modules.__self__]
        return []
    if isinstance(value, CONTAINERS):
        return [*value, *dict.values(value)] if isinstance(value, dict) else [*value]
    if isinstance(value, METHODS):
        return [value.__self__, getattr(value, "__func__", None)]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, types.FunctionType):
        keywords = (value.__kwdefaults__ or {}).values()
        return [*(value.__closure__ or ()), *(value.__defaults__ or ()), *keywords]
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # It may be empty.
            return [value.cell_contents]
    if isinstance(value, type | types.ModuleType | torch.Tensor) or not type(value).__dictoffset__:
        return []
    held = [] if is_scripted(value) else [*getattr(value, "__dict__", {}).values()]
    return held if any(is_a(it, torch.nn.Module) for it in (value, *held)) else []


def is_a(value: Any, kinds: Any) -> bool:
    """Unlike isinstance, it does not look through a proxy."""
    return issubclass(type(value), kinds)


def parts_of(model: Any) -> list[Any]:
    """Its modules and all that they own. A container or an object that only a function or a helper
    holds is the caller's, who may collect a hook's results in it."""
    found, waiting = {}, [model]
    followed = torch.nn.Module, torch.nn.Parameter, weakref.ref, *weakref.ProxyTypes, *FUNCTIONS
    while waiting:
        value = waiting.pop()
        if id(value) not in found:
            found[id(value)] = value
            owns = is_a(value, (torch.nn.Module, *CONTAINERS))
            waiting += [it for it in held_by(value) if owns or is_a(it, followed)]
    return [*found.values()]


class ModuleCopier:
    """Copies a module's parts, and converts each tensor once, so ties hold. Whatever led to a part
    leads to its twin. Other objects are shared, which deepcopy would not do: a module may refer to
    a lock, or to a trainer and all its data."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self.convert = convert
        self.twins: dict[int, Any] = {}
        self.owned: set[int] = set()
        self.modules: list[Any] = []  # the copies

    def __call__(self, model: Any) -> Any:
        parts = parts_of(model)
        self.owned = {id(it) for it in parts}
        # All twins exist before any is filled, so neither a cycle nor the order matters.
        shells = [(it, twin) for it in parts if (twin := self.shell(it)) is not None]
        self.twins = {id(real): twin for real, twin in shells}
        for real, twin in shells:
            if isinstance(real, dict):
                refill(twin, [(self.twin(key), self.twin(it)) for key, it in dict.items(real)])
            elif isinstance(real, CONTAINERS):
                refill(twin, [*map(self.twin, real)])
            elif not isinstance(real, torch.Tensor) and not is_scripted(real):
                vars(twin).update({name: self.twin(it) for name, it in vars(real).items()})
                vars(twin).pop("_compiled_call_impl", None)
        return self.twin(model)

    def shell(self, real: Any) -> Any:
        """The twin of a part that can be made before its contents."""
        if is_a(real, torch.Tensor):
            return self.convert(real)
        if is_a(real, torch.nn.Module):
            if unwrap(real) is not real:
                return None
            if is_scripted(real):  # Its state is not in Python.
                self.modules.append(copy.deepcopy(real)._apply(self.convert))
            else:
                self.modules.append(object.__new__(type(real)))
            return self.modules[-1]
        if is_a(real, (tuple, weakref.ref, *weakref.ProxyTypes, *FUNCTIONS)):
            return None
        with contextlib.suppress(Exception):  # What refuses to be copied is shared.
            if isinstance(real, CONTAINERS) or held_by(real):
                return None if (twin := copy.copy(real)) is real else twin
        return None

    def twin(self, value: Any, depth: int = 0) -> Any:
        if id(value) in self.twins or depth > DEEPEST:
            return self.twins.get(id(value), value)
        if id(value) not in self.owned:
            return value
        self.twins[id(value)] = value  # This ends a cycle.
        if is_a(value, torch.nn.Module):
            self.twins[id(value)] = self.twin(unwrap(value))
        else:
            old = held_by(value)
            new = [self.twin(it, depth + 1) for it in old]
            if any(map(operator.is_not, old, new)):
                self.twins[id(value)] = rebuilt(value, new)
        return self.twins[id(value)]


def rebuilt(value: Any, held: list[Any]) -> Any:
    """Like `value`, with `held` in place of held_by(value)."""
    if is_a(value, (weakref.ref, *weakref.ProxyTypes)):
        return (weakref.ref if type(value) is weakref.ref else weakref.proxy)(*held)
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))(held)
    if isinstance(value, types.CellType):
        return types.CellType(*held)
    if isinstance(value, METHODS):
        return types.MethodType(held[1], held[0]) if held[1] else getattr(held[0], value.__name__)
    rest = iter(held)
    if isinstance(value, functools.partial):
        function, *args = (next(rest) for _ in (value.func, *value.args))
        return functools.partial(function, *args, **{it: next(rest) for it in value.keywords})
    if isinstance(value, types.FunctionType):
        cells = tuple(next(rest) for _ in value.__closure__ or ())
        defaults = tuple(next(rest) for _ in value.__defaults__ or ())
        twin = types.FunctionType(value.__code__, value.__globals__, None, defaults, cells)
        twin.__kwdefaults__ = {it: next(rest) for it in value.__kwdefaults__ or ()}
        return functools.update_wrapper(twin, value)
    return value
