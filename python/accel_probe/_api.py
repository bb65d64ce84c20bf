"""The command's verbs."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _c, _calls, _runtimes
from ._calls import InMemory, Source
from ._errors import UsageError
from ._options import FilePath, Options, struct_from
from ._results import Choice, Diagnosis, Profile, Ranking, Workload

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

Model: TypeAlias = "FilePath | bytes | bytearray | memoryview | torch.nn.Module"
Models: TypeAlias = "Model | Sequence[Model]"


def is_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def check_kind(model: object) -> None:
    is_file = isinstance(model, str | os.PathLike | bytes | bytearray | memoryview)
    if not is_file and not is_module(model):
        raise TypeError(f"a model is a path, bytes or an nn.Module, not {type(model).__name__}")


def variants_of(models: Models) -> list[Any]:
    variants = list(models) if isinstance(models, list | tuple) else [models]
    if not variants:
        raise UsageError("usage", "the list of models is empty")
    return variants


def gather(models: Models, example: object, options: Options) -> tuple[list[Source], Options]:
    """The models as the library takes them, and the options that then apply."""
    sources: list[Source] = []
    for model in variants_of(models):
        check_kind(model)
        if is_module(model):
            from ._tracing import describe

            source, batch = describe(model, example, bool(options.get("train")))
            sources.append(source)
            options = options | {"batch": options.get("batch") or batch}
        elif example is not None:
            raise UsageError("usage", "an example goes with an nn.Module; for a file, give shapes")
        else:
            sources.append(
                model if isinstance(model, str | os.PathLike) else InMemory(bytes(model))
            )
    return sources, options


def runtime_for(source: Source, options: Options) -> str:
    struct_from(options)  # This names a bad value.
    return _runtimes.meant(options.get("runtime") or _calls.inspect(source, options).runtime)


def for_this_build(
    models: Models, example: object, options: Options
) -> tuple[list[Source], Options]:
    sources, options = gather(models, example, options)
    if options.get("profiles") is not None:
        return sources, options
    runtimes = sorted({runtime_for(source, options) for source in sources})
    for runtime in () if options.get("apis") else runtimes:
        if build := _runtimes.installed(runtime):
            options = _runtimes.confine(options, build)
    return sources, _runtimes.with_version(options, runtimes[0]) if len(runtimes) == 1 else options


def choose(model: Models, example: object = None, **options: Unpack[Options]) -> Choice:
    """The device and precision that run `model` fastest.

    It is a path, a file's bytes, "@resnet50", an nn.Module with its `example` input, or a list of
    variants. Unless `apis` or `profiles` is given, only what the installed PyTorch or ONNX Runtime
    can use is offered.
    """
    return _calls.choose(*for_this_build(model, example, options))


def select(model: Models, example: object = None, **options: Unpack[Options]) -> Ranking:
    """As choose(), with every candidate and the reasons."""
    return _calls.select(*for_this_build(model, example, options))


def inspect(model: Model, example: object = None, **options: Unpack[Options]) -> Workload:
    """What `model` asks for, layer by layer."""
    sources, options = gather([model], example, options)
    return _calls.inspect(sources[0], options)


def devices(**options: Unpack[Options]) -> Profile:
    """The machine's devices. Nothing is timed."""
    return _calls.profile("list", options)


def measure(**options: Unpack[Options]) -> Profile:
    """The devices with their speeds, measuring only what the cache lacks."""
    return _calls.profile("measure", options)


def bench(**options: Unpack[Options]) -> Profile:
    """Measures everything again, at length."""
    return _calls.profile("bench", options)


def doctor(**options: Unpack[Options]) -> Diagnosis:
    """Why a device cannot be used, and what to do. `runtime` and `devices` narrow it."""
    return _calls.diagnose(options)


def record(
    model: Model,
    choice: Choice,
    *,
    example: object = None,
    latency_ms: float = 0,
    startup_ms: float = 0,
    failure: str = "",
    **options: Unpack[Options],
) -> None:
    """Stores a real timing or failure for later answers. Pass the options that led to `choice`."""
    sources, options = gather([model], example, options)
    cause = failure.encode(errors="replace")[: _c.Run.failure.size - 1].decode(errors="ignore")
    run = _c.Run(ctypes.sizeof(_c.Run), latency_ms, startup_ms, cause.encode())
    _calls.record(sources[0], choice, run, _runtimes.with_version(options, choice.runtime))


def forget(model: Model, example: object = None, **options: Unpack[Options]) -> None:
    """Removes the timings and failures that record() or a race stored for `model`."""
    sources, options = gather([model], example, options)
    _calls.forget(sources[0], options)


def clear_results(**options: Unpack[Options]) -> None:
    """As forget(), for every model."""
    _calls.clear("results", options)


def clear_cache(**options: Unpack[Options]) -> None:
    """Removes the cached profiles and compiled kernels. The results of runs stay."""
    _calls.clear("cache", options)
