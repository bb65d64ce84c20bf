"""The library's calls, with Python's values, errors and Ctrl-C."""

import contextlib
import ctypes
import functools
import mmap
import queue
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _c
from ._errors import NoCandidateError, check
from ._options import FilePath, Options, encode, profile_paths, struct_from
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
    """It points into `sources`."""
    models = (_c.Model * len(sources))()
    for model, source in zip(models, sources, strict=True):
        if isinstance(source, InMemory):
            data = source.data
            start: Any = data if isinstance(data, bytes) else (ctypes.c_char * 0).from_buffer(data)
            model.data, model.bytes = ctypes.cast(start, ctypes.c_void_p).value, len(data)
        model.path = encode(source.label if isinstance(source, InMemory) else source)
    return models


def perform(work: Callable[[_c.Options], T], options: Options) -> T:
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


def fetch(kind: type[R], name: str, *arguments: object) -> R:
    """For the functions that end with a handle and an error."""
    handle, error = ctypes.c_void_p(), _c.Error()
    try:
        check(_c.call(name, *arguments, handle, error), error)
        return kind(handle)
    except NoCandidateError as failure:
        failure.ranking = Ranking(handle) if handle and kind is Ranking else None
        raise
    finally:
        _c.call(f"{kind._kind}_free", handle)


def profile(depth: str, options: Options) -> Profile:
    return perform(lambda struct: fetch(Profile, depth, struct), options)


def diagnose(options: Options) -> Diagnosis:
    return perform(lambda struct: fetch(Diagnosis, "diagnose", None, struct), options)


def inspect(source: Source, options: Options) -> Workload:
    return perform(
        lambda struct: fetch(Workload, "inspect", model_array([source]), struct), options
    )


def select(sources: Sequence[Source], options: Options) -> Ranking:
    return perform(
        lambda struct: fetch(Ranking, "select", model_array(sources), len(sources), struct), options
    )


def choose(sources: Sequence[Source], options: Options) -> Choice:
    def work(struct: _c.Options) -> Choice:
        choice = _c.Choice(size=ctypes.sizeof(_c.Choice))
        check(_c.call("choose_among", model_array(sources), len(sources), struct, choice), choice)
        return choice_from(choice)

    return perform(work, options)


def record(source: Source, choice: Choice, run: _c.Run, options: Options) -> None:
    def work(struct: _c.Options) -> None:
        error, ran = _c.Error(), identity_of(choice)
        check(_c.call("record", model_array([source]), struct, ran, run, error), error)

    perform(work, options)
