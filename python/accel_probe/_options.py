"""Keyword arguments, and the struct that they become."""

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
    """Those of struct accel_options. None, like 0, is the default."""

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

    profiles: SavedProfile | Sequence[SavedProfile] | None
    cache_dir: FilePath | None
    worker_path: FilePath | None
    budget_ms: int | None
    cache_mode: Literal["use", "refresh", "only", "off"] | None
    progress: Callable[[float, str], object] | None


# What the library's messages call each option, as pairs of its name and ours.
KEYWORDS = {name: name for name in Options.__annotations__}
KEYWORDS |= {"profile_paths": "profiles", "cache_mode=refresh": 'cache_mode="refresh"'}
OPTION_NAMES = _c.strings(
    [name.encode() for member, ours in KEYWORDS.items() for name in (f"options.{member}", ours)]
)


def encode(text: FilePath) -> bytes:
    raw = os.fsencode(text)
    if b"\0" in raw:
        raise UsageError("usage", f"{text!r} holds a NUL character")
    return raw


def word_of(value: Any) -> str:
    """A dtype of PyTorch or NumPy, or a torch.device, is taken by its name."""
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
    if not (listed := words(value)):  # to the library, that would allow everything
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
        meant = _c.call("suggest", encode(name), _c.strings([encode(word) for word in known]))
        hint = f"; did you mean {_c.text(meant)!r}?" if meant else ""
        raise TypeError(f"unknown option {name!r}{hint}")


def struct_from(options: Mapping[str, Any]) -> _c.Options:
    """Without `profiles` and `progress`, which need more than memory."""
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
