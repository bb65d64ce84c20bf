"""The answers, as plain values that can be pickled. They print as the command's do."""

from __future__ import annotations

import ctypes
import dataclasses
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _c, _files
from ._errors import UsageError

if TYPE_CHECKING:
    import torch

T = TypeVar("T")


def from_json(kind: type[T], source: dict[str, Any], **ready: object) -> T:
    names = kind.__annotations__.keys() - ready.keys()
    return kind(**{name: source[name] for name in names}, **ready)


@dataclass(frozen=True)
class Reason:
    """Only `code` is stable."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message


def reason_of(source: dict[str, Any]) -> Reason | None:
    return source["reason"] and from_json(Reason, source["reason"])


@dataclass(frozen=True, repr=False)
class Choice:
    """A way to run a model. The fields are struct accel_choice's; what is unknown is None."""

    device: str
    name: str
    api: str
    index: int | None
    platform_index: int | None
    precision: str
    threads: int | None
    cpus: str | None
    runtime: str
    settings: dict[str, Any] = field(hash=False)
    environment: dict[str, str] = field(hash=False)
    needs: str | None
    variant: int
    path: str | None
    conversion: str | None
    withheld: str | None
    basis: str | None
    complete: bool
    latency_ms: float | None
    latency_low_ms: float | None
    latency_high_ms: float | None
    startup_ms: float | None
    memory_bytes: int | None
    prompt_tokens_per_s: float | None
    generate_tokens_per_s: float | None
    gpu_layers: int | None
    loss_scaling: bool
    max_batch: int | None
    cpu_share: float
    fallback_operator: str | None
    break_even_runs: int | None
    host: str | None
    driver: str | None
    pci: str | None
    uuid: str | None
    warning_count: int
    code: str | None
    message: str

    def apply(self, model: torch.nn.Module, *, loss_scaling: bool = False) -> torch.nn.Module:
        """A module that runs `model` as chosen, and takes the same inputs as `model` does.

        Results come back on the inputs' device and in the model's own dtype. For inference it
        runs a converted copy, unless nothing has to change; for training, `model` itself is moved
        and runs under autocast. On the CPU, it sets PyTorch's number of threads. Pass
        `loss_scaling=True` if your loop has a GradScaler; without that, a choice that needs one
        trains in fp32.
        """
        if self.runtime != "pytorch":
            raise UsageError(
                "usage",
                f"apply() is for PyTorch, and this choice is for {self.runtime}. Use its settings "
                "in that runtime, or choose with runtime='pytorch'",
            )
        from ._apply import apply

        return apply(self, model, loss_scaling)

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        shown = ["device", "api", "index", "precision", "threads", "latency_ms"]
        return f"Choice({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def choice_from(struct: _c.Choice) -> Choice:
    values: dict[str, Any] = {}
    for member in dataclasses.fields(Choice):
        name, value = member.name, getattr(struct, member.name)
        if name.endswith("index"):
            value = value if value >= 0 else None
        elif str(member.type).endswith("| None") and not value:
            value = None
        elif name in ("api", "precision", "conversion", "basis"):
            value = _c.call(f"{name}_name", value)
        elif name == "path":
            value = os.fsdecode(value)
        elif member.type == "bool":
            value = bool(value)
        values[name] = _c.text(value) if isinstance(value, bytes) else value
    values["settings"] = json.loads(values["settings"] or "{}")
    values["environment"] = dict(line.split("=", 1) for line in values["environment"].splitlines())
    return Choice(**values)


def identity_of(choice: Choice) -> _c.Choice:
    """As much of the struct as tells which candidate it is."""
    struct = _c.Choice(size=ctypes.sizeof(_c.Choice))
    for name in ("device", "driver", "runtime"):
        setattr(struct, name, (getattr(choice, name) or "").encode())
    for name in ("api", "precision", "conversion"):
        setattr(struct, name, _c.number_of(name, getattr(choice, name) or "none"))
    struct.path = os.fsencode(choice.path or "")
    struct.threads, struct.gpu_layers = choice.threads or 0, choice.gpu_layers or 0
    return struct


def ranked_choice(name: str, *arguments: object) -> Choice | None:
    struct = _c.Choice(size=ctypes.sizeof(_c.Choice))
    return None if _c.call(f"ranking_{name}", *arguments, struct) else choice_from(struct)


def formatted(kind: str, handle: object, format: int, flags: int = 0) -> str:
    address = _c.call(f"{kind}_format", handle, format, flags)
    if not address:
        raise MemoryError
    try:
        return _c.text(ctypes.string_at(address))
    finally:
        _c.call("free", address)


class Report:
    """`json` has all that the command's --json has."""

    _kind: str  # as the C functions spell it
    _inputs = _files.Inputs()

    def __init__(self, handle: object) -> None:
        self._text = formatted(self._kind, handle, _c.FORMAT_TEXT)
        self._json = formatted(self._kind, handle, _c.FORMAT_JSON)

    @cached_property
    def json(self) -> dict[str, Any]:
        return dict(json.loads(self._json))

    @property
    def warnings(self) -> list[Reason]:
        return [from_json(Reason, warning) for warning in self.json["warnings"]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON. A failure leaves the old file as it was, and a file that may have been
        read for this report is refused."""
        if role := self._inputs.role_of(Path(path)):
            raise UsageError("usage", f"save() would overwrite {path}, {role}; name another file")
        _files.write(Path(path), self._json.encode())

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


@dataclass(frozen=True)
class Route:
    """One way to reach a device."""

    api: str
    index: int | None
    state: str
    reason: Reason | None
    driver: str | None
    software: bool
    peaks: dict[str, float | None] = field(hash=False, repr=False)


@dataclass(frozen=True)
class Device:
    id: str
    kind: str
    name: str | None
    vendor: str | None
    arch: str | None
    memory_bytes: int | None
    threads: int | None
    routes: tuple[Route, ...]

    def __str__(self) -> str:
        return f"{self.id} ({self.name or self.kind})"


class Profile(Report, Sequence[Device]):
    """What a machine has and how fast it is: a sequence of its devices."""

    _kind = "profile"

    def __init__(self, handle: object) -> None:
        super().__init__(handle)
        self.html = formatted(self._kind, handle, _c.FORMAT_HTML)

    @cached_property
    def _devices(self) -> list[Device]:
        def routes(device: dict[str, Any]) -> Iterator[Route]:
            return (from_json(Route, route, reason=reason_of(route)) for route in device["routes"])

        return [from_json(Device, one, routes=tuple(routes(one))) for one in self.json["devices"]]

    def __len__(self) -> int:
        return len(self._devices)

    @overload
    def __getitem__(self, index: int) -> Device: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Device]: ...
    def __getitem__(self, index: int | slice) -> Device | Sequence[Device]:
        return self._devices[index]


class Workload(Report):
    """What a model asks for."""

    _kind = "workload"

    def __init__(self, handle: object) -> None:
        super().__init__(handle)
        self.format: str = self.json["format"]
        self.runtime: str = self.json["runtime"]
        self.precision: str = self.json["precision"]
        self.parameters: int = self.json["parameters"]
        self.weight_bytes: int = self.json["weight_bytes"]
        self.macs: int = self.json["macs"]
        self.estimated: bool = self.json["estimated"]


@dataclass(frozen=True)
class Rejection:
    """A candidate that is out."""

    variant: int
    runtime: str
    device: str
    api: str | None
    index: int | None
    precision: str | None
    reason: Reason


class Ranking(Report):
    """Every candidate, fastest first. `offer` is a faster one than the choice that is withheld. Of
    a fleet, `hosts` has each machine's choice, best first."""

    _kind = "ranking"

    def __init__(self, handle: object) -> None:
        def listed(count: str, at: str) -> list[Choice]:
            positions = range(_c.call(f"ranking_{count}", handle))
            return [choice for i in positions if (choice := ranked_choice(at, handle, i))]

        super().__init__(handle)
        self.choice = ranked_choice("choice", handle)
        self.if_converted = ranked_choice("if_converted", handle)
        self.other_runtime = ranked_choice("other_runtime", handle)
        self.candidates = listed("count", "at")
        offer = self.json["offer"]
        self.offer = self.candidates[self.json["ranking"].index(offer)] if offer else None
        self.hosts = listed("host_count", "host_at")
        self.rejected = [
            from_json(Rejection, x, reason=reason_of(x)) for x in self.json["rejected"]
        ]
        self.rejected_hosts = {x["host"]: reason_of(x) for x in self.json["rejected_hosts"]}
        self.explanation = formatted(self._kind, handle, _c.FORMAT_TEXT, _c.TEXT_EXPLAIN)
        self.html = formatted(self._kind, handle, _c.FORMAT_HTML)


class Diagnosis(Report):
    """Whether each device, API and runtime works, and what to do if not."""

    _kind = "diagnosis"

    @property
    def summary(self) -> str:
        return str(self.json["summary"])
