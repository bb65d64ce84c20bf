"""What a status other than ACCEL_OK becomes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _c

if TYPE_CHECKING:
    from ._results import Ranking


class Error(Exception):
    """Any failure. Only `code` is stable; `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class UsageError(Error, ValueError):
    """A bad argument or option."""


class InputError(Error):
    """An unreadable model or profile."""


class NoCandidateError(Error):
    """Nothing satisfies the request. From select(), `ranking` has the rejections."""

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
    kind.__module__ = __package__  # as tracebacks show it
