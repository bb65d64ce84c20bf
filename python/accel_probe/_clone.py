"""Clones modules and nested inputs or outputs, replacing the tensors in them."""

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
MAX_NESTING = 64  # Anything nested deeper is data, and following it would overflow the stack.


def refill(clone: Any, items: Any) -> None:
    """Replaces a container's items through its built-in base, because a subclass may be frozen."""
    bases = collections.OrderedDict, dict, list, set, collections.deque
    base: Any = next(it for it in bases if isinstance(clone, it))
    base.clear(clone)
    if isinstance(clone, dict):
        for key, item in items:
            base.__setitem__(clone, key, item)
    else:
        (set.update if base is set else base.extend)(clone, items)


def map_tensors(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts the tensors inside lists, tuples, mappings and dataclasses. A container in which
    nothing changes is returned itself, so a model can still fill a list or dict that it is
    given."""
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
    clone: Any = copy.copy(value)
    for key, new in changed.items():
        if isinstance(clone, list | dict | collections.UserDict):
            try:
                clone[key] = new
            except TypeError:  # It is frozen.
                base: Any = dict if isinstance(clone, dict) else list
                base.__setitem__(clone, key, new)
        else:
            object.__setattr__(clone, key, new)  # It may be frozen.
    return clone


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
    """Strips the wrappers of torch.compile, (Distributed)DataParallel and Choice.apply."""
    parallel = torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel
    if isinstance(module, parallel | Applied):
        return unwrap(module.module)
    return unwrap(module._orig_mod) if "_orig_mod" in module._modules else module


def referents(value: Any) -> list[Any]:
    """Returns the objects that a module, container, function or helper refers to. A helper is any
    object that holds a module. Other objects are not entered."""
    if type(value) in (*weakref.ProxyTypes, weakref.ref):  # A child may refer to its parent.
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


def owned_objects(model: Any) -> list[Any]:
    """Returns the model's modules and everything that they own. A container or object that only a
    function or helper holds belongs to the caller, who may collect a hook's results in it."""
    found, waiting = {}, [model]
    followed = torch.nn.Module, torch.nn.Parameter, weakref.ref, *weakref.ProxyTypes, *FUNCTIONS
    while waiting:
        value = waiting.pop()
        if id(value) not in found:
            found[id(value)] = value
            owns = is_a(value, (torch.nn.Module, *CONTAINERS))
            waiting += [it for it in referents(value) if owns or is_a(it, followed)]
    return [*found.values()]


class ModuleCloner:
    """Clones a module's parts, converting each tensor once so that tied weights stay tied. Every
    reference to a part becomes a reference to its clone. Unlike deepcopy, it shares all other
    objects, because a module may refer to a lock, or to a trainer and all its data."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self.convert = convert
        self.clones: dict[int, Any] = {}
        self.owned: set[int] = set()
        self.modules: list[Any] = []  # These are the clones.

    def __call__(self, model: Any) -> Any:
        parts = owned_objects(model)
        self.owned = {id(it) for it in parts}
        # All clones exist before any is filled, so cycles and order do not matter.
        empty_clones = [(it, clone) for it in parts if (clone := self.empty_clone(it)) is not None]
        self.clones = {id(real): clone for real, clone in empty_clones}
        for real, clone in empty_clones:
            if isinstance(real, dict):
                refill(clone, [(self.clone(key), self.clone(it)) for key, it in dict.items(real)])
            elif isinstance(real, CONTAINERS):
                refill(clone, [*map(self.clone, real)])
            elif not isinstance(real, torch.Tensor) and not is_scripted(real):
                vars(clone).update({name: self.clone(it) for name, it in vars(real).items()})
                vars(clone).pop("_compiled_call_impl", None)
        return self.clone(model)

    def empty_clone(self, real: Any) -> Any:
        """Returns a part's clone if that can be created before its contents, and otherwise None."""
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
        with contextlib.suppress(Exception):  # An object that cannot be copied is shared.
            if isinstance(real, CONTAINERS) or referents(real):
                return None if (clone := copy.copy(real)) is real else clone
        return None

    def clone(self, value: Any, depth: int = 0) -> Any:
        if id(value) in self.clones or depth > MAX_NESTING:
            return self.clones.get(id(value), value)
        if id(value) not in self.owned:
            return value
        self.clones[id(value)] = value  # This ends a cycle.
        if is_a(value, torch.nn.Module):
            self.clones[id(value)] = self.clone(unwrap(value))
        else:
            old = referents(value)
            new = [self.clone(it, depth + 1) for it in old]
            if any(map(operator.is_not, old, new)):
                self.clones[id(value)] = rebuilt(value, new)
        return self.clones[id(value)]


def rebuilt(value: Any, held: list[Any]) -> Any:
    """Returns a copy of `value` that refers to `held` instead of referents(value)."""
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
        clone = types.FunctionType(value.__code__, value.__globals__, None, defaults, cells)
        clone.__kwdefaults__ = {it: next(rest) for it in value.__kwdefaults__ or ()}
        return functools.update_wrapper(clone, value)
    return value
