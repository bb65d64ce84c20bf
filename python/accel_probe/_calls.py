"""Calls the C library with Python values, raises its errors, and lets Ctrl-C cancel it."""

import contextlib
import ctypes
import functools
import mmap
import os
import queue
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import _c
from ._errors import NoCandidateError, check
from ._files import Inputs
from ._options import FilePath, Options, encode, listed_profiles, profile_paths, struct_from
from ._results import (
    Choice,
    Diagnosis,
    Profile,
    Ranking,
    Report,
    Workload,
    choice_from,
    identity_of,
)

T = TypeVar("T")
R = TypeVar("R", bound=Report)


@dataclass(frozen=True)
class InMemory:
    data: bytes | mmap.mmap
    label: str = "(in memory)"


Source = FilePath | InMemory


def model_array(sources: Sequence[Source]) -> "ctypes.Array[_c.Model]":
    """The result points into `sources`, which must outlive it."""
    models = (_c.Model * len(sources))()
    for model, source in zip(models, sources, strict=True):
        if isinstance(source, InMemory):
            data = source.data
            start: Any = data if isinstance(data, bytes) else (ctypes.c_char * 0).from_buffer(data)
            model.data, model.bytes = ctypes.cast(start, ctypes.c_void_p).value, len(data)
        model.path = encode(source.label if isinstance(source, InMemory) else source)
    return models


def run_cancellable(work: Callable[[_c.Options], T], options: Options) -> T:
    """Runs `work` on another thread. An exception cannot pass through C, so this thread is kept
    in Python, where Ctrl-C or an error of the progress function can cancel the call."""
    struct, report = struct_from(options), options.get("progress")
    events: queue.SimpleQueue[tuple[float, str] | None] = queue.SimpleQueue()
    outcome: Future[T] = Future()
    cancelled = threading.Event()

    def relay(_context: object, fraction: float, activity: bytes | None) -> bool:
        events.put((fraction, _c.text(activity or b"")))
        return cancelled.is_set()

    def run() -> None:
        try:
            outcome.set_result(work(struct))
        except BaseException as error:
            outcome.set_exception(error)
        events.put(None)

    struct.progress = _c.Progress(relay)
    with contextlib.ExitStack() as stack:
        if (profiles := options.get("profiles")) is not None:
            scratch = functools.cache(lambda: stack.enter_context(tempfile.TemporaryDirectory()))
            struct.profile_paths = _c.strings(profile_paths(profiles, scratch))
        thread = threading.Thread(target=run, name="accel-probe")
        try:
            thread.start()
            while event := events.get():
                if report:
                    report(*event)
        finally:
            cancelled.set()
            if thread.ident:
                thread.join()
    return outcome.result()


def inputs_of(sources: Sequence[Source], options: Options) -> Inputs:
    def on_disk(items: Iterable[object]) -> tuple[Path, ...]:
        paths = (it for it in items if isinstance(it, str | os.PathLike) and os.path.exists(it))
        return tuple(Path(os.fsdecode(path)).absolute() for path in paths)

    return Inputs(on_disk(sources), on_disk(listed_profiles(options.get("profiles") or ())))


def call_for_report(
    kind: type[R],
    name: str,
    sources: Sequence[Source],
    options: Options,
    *first: object,
    then: Sequence[object] = (),
) -> R:
    """Calls a function whose arguments are `first`, the options, `then`, a handle and an error."""
    if (profiles := options.get("profiles")) is not None:  # Path.glob() can be read only once.
        options = options | {"profiles": listed_profiles(profiles)}

    def read(handle: object) -> R:
        report = kind(handle)
        report._inputs = inputs_of(sources, options)
        return report

    def work(struct: _c.Options) -> R:
        handle, error = ctypes.c_void_p(), _c.Error()
        try:
            check(_c.call(name, *first, struct, *then, handle, error), error)
            return read(handle)
        except NoCandidateError as failure:
            ranking = read(handle) if handle else None
            failure.ranking = ranking if isinstance(ranking, Ranking) else None
            raise
        finally:
            _c.call(f"{kind._kind}_free", handle)

    return run_cancellable(work, options)


def profile(depth: str, options: Options) -> Profile:
    return call_for_report(Profile, depth, (), options)


def diagnose(options: Options) -> Diagnosis:
    return call_for_report(Diagnosis, "diagnose", (), options, None)


def inspect(source: Source, options: Options) -> Workload:
    return call_for_report(Workload, "inspect", [source], options, model_array([source]))


def select(sources: Sequence[Source], options: Options) -> Ranking:
    return call_for_report(Ranking, "select", sources, options, model_array(sources), len(sources))


def race(sources: Sequence[Source], options: Options) -> Ranking:
    models = model_array(sources), len(sources)
    return call_for_report(Ranking, "race", sources, options, *models, then=(None, None))


def choose(sources: Sequence[Source], options: Options) -> Choice:
    def work(struct: _c.Options) -> Choice:
        choice = _c.Choice(size=ctypes.sizeof(_c.Choice))
        check(_c.call("choose_among", model_array(sources), len(sources), struct, choice), choice)
        return choice_from(choice)

    return run_cancellable(work, options)


def call_for_effect(
    name: str, options: Options, first: Sequence[object], last: Sequence[object]
) -> None:
    """Calls a function whose arguments are `first`, the options, `last` and an error."""
    error = _c.Error()
    run_cancellable(
        lambda struct: check(_c.call(name, *first, struct, *last, error), error), options
    )


def record(source: Source, choice: Choice, run: _c.Run, options: Options) -> None:
    call_for_effect("record", options, [model_array([source])], [identity_of(choice), run])


def forget(source: Source, options: Options) -> None:
    call_for_effect("results_forget", options, [model_array([source])], ())


def clear(what: str, options: Options) -> None:
    call_for_effect(f"{what}_clear", options, (), ())
