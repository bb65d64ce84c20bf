"""The functions that correspond to the command's subcommands."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _c, _calls, _runtimes
from ._calls import InMemory, Source
from ._errors import UsageError
from ._options import FilePath, Options, struct_from, trains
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


def checkpoints(module: Any) -> bool:
    """Reads the switches of Transformers and timm. Checkpoints on only some blocks do not count."""
    names = "gradient_checkpointing", "grad_checkpointing"
    switches = [vars(part)[it] for part in module.modules() for it in names if it in vars(part)]
    return bool(switches) and all(switches)


def with_way_of_training(options: Options, module: Any, has_graph: bool) -> Options:
    """Adds what the module says about its training, and its graph does not show."""
    if options.get("lora") and hasattr(module, "peft_config"):
        raise UsageError("usage", "the module has its adapters already; pass train=True, not lora")
    if has_graph and trains(options) and checkpoints(module):
        return options | {"gradient_checkpointing": True}
    return options


def to_sources(models: Models, example: object, options: Options) -> tuple[list[Source], Options]:
    """Returns the models in the form that the library takes, and the options that then apply."""
    sources: list[Source] = []
    for model in variants_of(models):
        check_kind(model)
        if is_module(model):
            from ._tracing import describe

            source, batch = describe(model, example, trains(options))
            sources.append(source)
            options = options | {"batch": options.get("batch") or batch}
            options = with_way_of_training(options, model, isinstance(source.data, bytes))
        elif example is not None:
            raise UsageError("usage", "an example goes with an nn.Module; for a file, give shapes")
        else:
            sources.append(
                model if isinstance(model, str | os.PathLike) else InMemory(bytes(model))
            )
    return sources, options


def runtime_for(source: Source, options: Options) -> str:
    struct_from(options)  # This raises an error that names any bad option.
    return _runtimes.canonical_name(
        options.get("runtime") or _calls.inspect(source, options).runtime
    )


def to_sources_for_build(
    models: Models, example: object, options: Options
) -> tuple[list[Source], Options]:
    """Like to_sources(), but limits the options to what the installed runtime can use."""
    sources, options = to_sources(models, example, options)
    if options.get("profiles") is not None:
        return sources, options
    runtimes = sorted({runtime_for(source, options) for source in sources})
    for runtime in () if options.get("apis") else runtimes:
        if build := _runtimes.installed(runtime):
            options = _runtimes.restrict(options, build)
    return sources, _runtimes.with_version(options, runtimes[0]) if len(runtimes) == 1 else options


def choose(model: Models, example: object = None, **options: Unpack[Options]) -> Choice:
    """Returns the device and precision that run `model` fastest.

    The model is a path, a file's bytes, a name such as "@resnet50" or "hf://org/name", an nn.Module
    with its `example` input, or a list of variants. `Options` lists the keywords. Unless `apis` or
    `profiles` is given, this imports the model's runtime, if it is an installed PyTorch or ONNX
    Runtime, and offers only what that build can use.

    A module's trace is reused until one of these changes: `train`; the shapes or dtypes of the
    example or of the module's tensors; its submodules; its attributes, up to two objects deep as in
    `self.config.text.layers`; its classes' methods; or the globals and closures that a forward()
    names. An exception during tracing is remembered in the same way. A crash, stall or timeout is
    retried by the next call, and then after ever longer pauses.
    """
    return _calls.choose(*to_sources_for_build(model, example, options))


def select(model: Models, example: object = None, **options: Unpack[Options]) -> Ranking:
    """Like choose(), but returns every candidate, and the reasons for the rejections."""
    return _calls.select(*to_sources_for_build(model, example, options))


def inspect(model: Model, example: object = None, **options: Unpack[Options]) -> Workload:
    """Returns the model's layers, operation counts and memory needs."""
    sources, options = to_sources([model], example, options)
    return _calls.inspect(sources[0], options)


def devices(**options: Unpack[Options]) -> Profile:
    """Returns the machine's devices, without running any benchmark."""
    return _calls.profile("list", options)


def measure(**options: Unpack[Options]) -> Profile:
    """Returns the devices with their scores, running only the benchmarks that the cache lacks."""
    return _calls.profile("measure", options)


def bench(**options: Unpack[Options]) -> Profile:
    """Runs every benchmark again, for longer, and returns the new profile."""
    return _calls.profile("bench", options)


def doctor(**options: Unpack[Options]) -> Diagnosis:
    """Explains why a device cannot be used, and what to do. `runtime` and `devices` narrow it."""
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
    """Stores a measured latency or a failure of `choice`, which later answers then use.

    Pass the options that led to `choice`. The result counts only for this version of the runtime:
    that of the imported module, or else of the installed package, unless `runtime_version` names
    another. A failure excludes the candidate for 7 days, so do not record transient errors.
    """
    sources, options = to_sources([model], example, options)
    cause = failure.encode(errors="replace")[: _c.Run.failure.size - 1].decode(errors="ignore")
    run = _c.Run(ctypes.sizeof(_c.Run), latency_ms, startup_ms, cause.encode())
    _calls.record(sources[0], choice, run, _runtimes.with_version(options, choice.runtime))


def forget(model: Model, example: object = None, **options: Unpack[Options]) -> None:
    """Removes the timings and failures that record() or a race stored for `model`."""
    sources, options = to_sources([model], example, options)
    _calls.forget(sources[0], options)


def clear_results(**options: Unpack[Options]) -> None:
    """Removes the stored timings and failures of every model."""
    _calls.clear("results", options)


def clear_cache(**options: Unpack[Options]) -> None:
    """Removes the cached profiles and compiled kernels, but keeps recorded results."""
    _calls.clear("cache", options)
