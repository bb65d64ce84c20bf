"""Keyword arguments, and the struct that they become."""

import ctypes
import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _c
from ._errors import UsageError
from ._results import Profile

FilePath = str | os.PathLike[str]
Words = str | Sequence[str]
SavedProfile = FilePath | Profile | dict[str, Any]


class Options(TypedDict, total=False):
    """Those of struct accel_options. None, like 0, is the default."""

    runtime: str | None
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
    shapes: str | Mapping[str, Sequence[int]] | None
    dims: str | Mapping[str, int] | None
    runs: int | None
    prompt: int | None
    generate: int | None
    context: int | None
    train: bool
    weights: str | None

    profiles: SavedProfile | Sequence[SavedProfile] | None
    cache_dir: FilePath | None
    worker_path: FilePath | None
    budget_ms: int | None
    cache_mode: Literal["use", "refresh", "only", "off"] | None
    progress: Callable[[float, str], object] | None


def encode(text: FilePath) -> bytes:
    raw = os.fsencode(text)
    if b"\0" in raw:
        raise UsageError("usage", f"{text!r} holds a NUL character")
    return raw


def words(value: Iterable[str]) -> list[str]:
    return [word.strip() for word in (value.split(",") if isinstance(value, str) else value)]


def as_text(value: Any) -> bytes:
    if isinstance(value, str | os.PathLike):
        return encode(value)
    if isinstance(value, Mapping):
        axes = (sizes if isinstance(sizes, Iterable) else [sizes] for sizes in value.values())
        pairs = zip(value, axes, strict=True)
        return encode(",".join(f"{name}={'x'.join(map(str, sizes))}" for name, sizes in pairs))
    if not value:  # to the library, that would allow everything
        raise ValueError("it is empty")
    return encode(",".join(value))


def as_count(value: Any, kind: Any) -> int:
    count = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if kind(count).value != count:
        raise ValueError("it is negative or too large")
    return count


def convert(name: str, value: Any, kind: Any) -> object:
    if name == "cache_mode":
        if value not in _c.CACHE_MODES:
            raise ValueError(f"it is none of {', '.join(_c.CACHE_MODES)}")
        return _c.CACHE_MODES.index(value)
    if kind is ctypes.c_char_p:
        return as_text(value)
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
    struct = _c.Options(size=ctypes.sizeof(_c.Options))
    for name, kind, *_ in _c.Options._fields_:
        if name != "progress" and (value := options.get(name)) is not None:
            try:
                setattr(struct, name, convert(name, value, kind))
            except (TypeError, ValueError) as error:
                raise UsageError("usage", f"bad option {name}={value!r}: {error}") from None
    return struct


def profile_paths(profiles: Any, scratch: Callable[[], str]) -> list[bytes]:
    """The library reads profiles from files, so those in memory go to a scratch folder."""
    if isinstance(profiles, str | os.PathLike | Profile | dict):
        profiles = [profiles]
    paths = []
    for position, profile in enumerate(profiles):
        if isinstance(profile, Profile | dict):
            content = profile.json if isinstance(profile, Profile) else profile
            profile = Path(scratch(), f"profile{position}.json")
            profile.write_text(json.dumps(content))
        paths.append(encode(profile))
    if not paths:
        raise UsageError("usage", "the list of profiles is empty")
    return paths
