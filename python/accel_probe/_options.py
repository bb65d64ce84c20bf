"""Converts keyword arguments to struct accel_options."""

import ctypes
import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union

from . import _c
from ._errors import UsageError
from ._results import Profile

if TYPE_CHECKING:
    import torch

FilePath = str | os.PathLike[str]
Word = Union[str, "torch.dtype", "torch.device"]
Words = Word | Sequence[Word]
SavedProfile = FilePath | Profile | dict[str, Any]


class Options(TypedDict, total=False):
    """The keyword arguments, named as in struct accel_options. None or 0 means the default.

    These accept more than they do in C:

    - `precisions`, `apis`, `devices` and `calibrate` take a list or a comma-separated string.
      Other tools' names work too, such as "half", torch.float16, numpy.float16, "cuda:0" or a
      torch.device.
    - `runtime` takes the command's aliases, such as "ort", and `context` also takes "32k".
    - `shapes` and `dims` take a dict, such as {"image": (1, 3, 224, 224)}. For a model with one
      input, `shapes` may be a tuple.
    - `profiles` takes a file, a folder, a Profile, its JSON as a dict, or a list of these.
    - `progress` is called on your thread with a fraction and an activity. An exception in it
      cancels the call.
    """

    runtime: str | None
    runtime_version: str | None
    precisions: Words | None
    apis: Words | None
    devices: Words | None
    max_memory_bytes: int | None
    max_latency_ms: float | None
    threads: int | None
    convert: bool
    allow_software: bool
    allow_environment: bool
    prefer_gpu: bool

    batch: int | None
    shapes: str | Sequence[int] | Mapping[str, Sequence[int]] | None
    dims: str | Mapping[str, int] | None
    runs: int | None
    prompt: int | None
    generate: int | None
    context: int | str | None
    train: bool
    weights: str | None
    lora: int | None
    gradient_checkpointing: bool

    profiles: SavedProfile | Sequence[SavedProfile] | None
    cache_dir: FilePath | None
    worker_path: FilePath | None
    budget_ms: int | None
    cache_mode: Literal["use", "refresh", "only", "off"] | None
    progress: Callable[[float, str], object] | None

    top: int | None
    rounds: int | None
    input_path: FilePath | None
    keep_dir: FilePath | None
    runtime_path: FilePath | None
    python: FilePath | None
    max_error: float | None
    timeout_ms: float | None

    calibrate: Words | None


# These make the library's messages name our keywords instead of the struct's members.
KEYWORDS = {name: name for name in Options.__annotations__}
KEYWORDS |= {"profile_paths": "profiles", "cache_mode=refresh": 'cache_mode="refresh"'}
OPTION_NAMES = _c.strings(
    [name.encode() for member, ours in KEYWORDS.items() for name in (f"options.{member}", ours)]
)


def trains(options: Mapping[str, Any]) -> bool:
    return any(map(options.get, ("train", "lora", "gradient_checkpointing")))


def encode(text: FilePath) -> bytes:
    raw = os.fsencode(text)
    if b"\0" in raw:
        raise UsageError("usage", f"{text!r} holds a NUL character")
    return raw


def word_of(value: Any) -> str:
    """Returns the name of a PyTorch or NumPy dtype, or of a torch.device."""
    kind = value if isinstance(value, type) else type(value)
    if isinstance(value, str):
        return value.strip()
    if kind.__module__.partition(".")[0] not in ("torch", "numpy"):
        raise TypeError(f"a name is a str, a dtype or a torch.device, not {kind.__name__}")
    return kind.__name__ if kind is value else str(value).removeprefix("torch.")


def words(value: Any) -> list[str]:
    if isinstance(value, str):
        value = value.split(",")
    return [word_of(item) for item in (value if isinstance(value, Iterable) else [value])]


def sizes_text(sizes: Any) -> str:
    return "x".join(map(str, sizes if isinstance(sizes, Iterable) else [sizes]))


def as_text(name: str, value: Any) -> bytes:
    if isinstance(value, str | os.PathLike):
        return encode(value)
    if name in ("shapes", "dims") and isinstance(value, Mapping):
        return encode(",".join(f"{key}={sizes_text(sizes)}" for key, sizes in value.items()))
    if name == "shapes" and not any(isinstance(size, str) for size in value):
        return encode(sizes_text(map(operator.index, value)))
    if not (listed := words(value)):  # To the library, an empty list would allow everything.
        raise ValueError("it is empty")
    return encode(",".join(listed))


def as_count(value: Any, kind: Any) -> int:
    count = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if kind(count).value != count:
        raise ValueError("it is negative or too large")
    return count


def convert(name: str, value: Any, kind: Any) -> object:
    if name == "context" and isinstance(value, str):
        value = float(value[:-1]) * 1024 if value[-1:] in ("k", "K") else int(value)
    if name == "cache_mode":
        if value not in _c.CACHE_MODES:
            raise ValueError(f"it is none of {', '.join(_c.CACHE_MODES)}")
        return _c.CACHE_MODES.index(value)
    if kind is ctypes.c_char_p:
        return as_text(name, value)
    return float(value) if kind is ctypes.c_double else as_count(value, kind)


def check_names(options: Mapping[str, Any]) -> None:
    known = Options.__annotations__
    for name in options.keys() - known.keys():
        suggestion = _c.call("suggest", encode(name), _c.strings([encode(word) for word in known]))
        hint = f"; did you mean {_c.text(suggestion)!r}?" if suggestion else ""
        raise TypeError(f"unknown option {name!r}{hint}")


def struct_from(options: Mapping[str, Any]) -> _c.Options:
    """Fills in all but `profiles` and `progress`, which need temporary files and a thread."""
    check_names(options)
    struct = _c.Options(size=ctypes.sizeof(_c.Options), option_names=OPTION_NAMES)
    for name, kind, *_ in _c.Options._fields_:
        if name != "progress" and (value := options.get(name)) is not None:
            try:
                setattr(struct, name, convert(name, value, kind))
            except (TypeError, ValueError) as error:
                raise UsageError("usage", f"bad option {name}={value!r}: {error}") from None
    return struct


def listed_profiles(profiles: Any) -> list[Any]:
    is_one = isinstance(profiles, str | os.PathLike | Profile | dict)
    return [profiles] if is_one else list(profiles)


def profile_paths(profiles: Any, scratch: Callable[[], str]) -> list[bytes]:
    """The library reads profiles from files, so those in memory go to a scratch folder."""
    paths = []
    for position, profile in enumerate(listed_profiles(profiles)):
        if isinstance(profile, Profile | dict):
            content = profile.json if isinstance(profile, Profile) else profile
            profile = Path(scratch(), f"profile{position}.json")
            profile.write_text(json.dumps(content))
        paths.append(encode(profile))
    if not paths:
        raise UsageError("usage", "the list of profiles is empty")
    return paths
