"""The exceptions for each status other than ACCEL_OK."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _c

if TYPE_CHECKING:
    from ._results import Ranking


class Error(Exception):
    """The base class of all failures. Only `code` is stable; `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class UsageError(Error, ValueError):
    """An argument or option is wrong."""


class InputError(Error):
    """A model or profile cannot be read."""


class NoCandidateError(Error):
    """No candidate meets the request. After select(), `ranking` has the rejections."""

    ranking: Ranking | None = None


KINDS = {
    _c.ERROR_NO_CANDIDATE: NoCandidateError,
    _c.ERROR_USAGE: UsageError,
    _c.ERROR_INPUT: InputError,
}


def check(status: int, report: _c.Error | _c.Choice) -> None:
    if status != _c.OK:
        raise KINDS.get(status, Error)(_c.text(report.code), _c.text(report.message))


for kind in Error, *KINDS.values():
    kind.__module__ = __package__  # Tracebacks then show the public name.
