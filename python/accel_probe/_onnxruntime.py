"""onnxruntime_session."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _builds, _calls
from ._api import gather, variants_of
from ._errors import NoCandidateError
from ._options import FilePath, Options
from ._results import Choice

if TYPE_CHECKING:
    import onnxruntime
    from typing_extensions import Unpack

log = logging.getLogger(__package__)


def start(model: FilePath | bytes, choice: Choice, session_options: Any) -> Any:
    import onnxruntime

    settings = choice.settings
    provider = settings["providers"][0]
    if provider not in onnxruntime.get_available_providers():
        raise RuntimeError(f"this build has no {provider}")
    session_options = session_options or onnxruntime.SessionOptions()
    callers_threads = session_options.intra_op_num_threads
    session_options.intra_op_num_threads = callers_threads or settings.get(
        "intra_op_num_threads", 0
    )
    try:
        session = onnxruntime.InferenceSession(
            os.fspath(model) if isinstance(model, str | os.PathLike) else bytes(model),
            session_options,
            settings["providers"],
            settings["provider_options"],
        )
    finally:
        session_options.intra_op_num_threads = callers_threads
    # By itself it falls back to the CPU, where another variant may be the best.
    if provider not in session.get_providers():
        raise RuntimeError(f"{provider} did not start")
    session.accel_choice = choice
    return session


def onnxruntime_session(
    model: FilePath | bytes | Sequence[FilePath | bytes],
    session_options: onnxruntime.SessionOptions | None = None,
    **options: Unpack[Options],
) -> onnxruntime.InferenceSession:
    """A session on the fastest device that this build can use, of one file or the best of several
    variants. Its `accel_choice` says which. If a GPU does not start, the next candidate does."""
    variants = variants_of(model)
    sources, options = gather(variants, None, options | {"runtime": "onnxruntime"})
    if not options.get("precisions"):  # some providers would run an fp32 file in fp16
        options["precisions"] = [_calls.inspect(source, options).precision for source in sources]
    ranking = _calls.select(sources, _builds.confine(options, _builds.onnxruntime_build()))
    in_order = dict.fromkeys([ranking.choice, *ranking.candidates])
    runnable = [choice for choice in in_order if choice and not choice.conversion]
    if not runnable:
        raise NoCandidateError(
            "no_candidate", f"every candidate needs a converted file:\n{ranking}"
        )
    for choice in runnable[:-1]:
        try:
            return start(variants[choice.variant], choice, session_options)
        except Exception as error:  # ONNX Runtime's have no other common base
            if choice.api == "native":
                raise
            log.warning(
                "accel-probe passes over %s, %s: %s", choice.device, choice.precision, error
            )
    return start(variants[runnable[-1].variant], runnable[-1], session_options)
