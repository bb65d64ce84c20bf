"""What the installed build of a runtime can use."""

import importlib.util
import re
from dataclasses import dataclass
from typing import Any

from . import _calls
from ._errors import NoCandidateError
from ._options import Options, words

ONNXRUNTIME_APIS = {"CUDAExecutionProvider": "cuda", "MIGraphXExecutionProvider": "rocm"}
PACKAGES = {"pytorch": "torch", "onnxruntime": "onnxruntime"}


@dataclass(frozen=True)
class Build:
    apis: tuple[str, ...] = ("native",)
    lacks: tuple[int, ...] = ()  # the indices of the GPUs that it has no code for

    def can_use(self, api: str | None, index: int | None) -> bool:
        return api == "native" or (api in self.apis and index not in self.lacks)


def runs_on_nvidia(target: str, major: int, minor: int) -> bool:
    """Machine code runs within its generation, PTX on all later GPUs, and sm_90a on sm_90 alone."""
    parts = re.fullmatch(r"(sm|compute)_(\d+)(\d)([a-z]?)", target)
    if not parts:
        return True
    built = int(parts[2]), int(parts[3])
    if parts[4] == "a":
        return built == (major, minor)
    return built <= (major, minor) and (
        built[0] == major or (parts[1], parts[4]) == ("compute", "")
    )


def has_code_for(targets: list[str], gpu: Any, api: str) -> bool:
    """In doubt, it has."""
    if not targets:
        return True
    if api == "cuda":
        return any(runs_on_nvidia(target, gpu.major, gpu.minor) for target in targets)
    names = {target.split(":")[0] for target in targets}
    generic = any(not re.fullmatch(r"gfx[0-9a-f]+", name) for name in names)
    return generic or gpu.gcnArchName.split(":")[0] in names


def pytorch_build() -> Build:
    import torch

    if not torch.cuda.is_available():
        return Build()
    api, targets = "rocm" if torch.version.hip else "cuda", torch.cuda.get_arch_list()
    gpus = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    lacks = tuple(i for i, gpu in enumerate(gpus) if not has_code_for(targets, gpu, api))
    return Build(("native", api), lacks) if len(lacks) < len(gpus) else Build()


def onnxruntime_build() -> Build:
    import onnxruntime

    providers = onnxruntime.get_available_providers()
    return Build(("native", *(api for name, api in ONNXRUNTIME_APIS.items() if name in providers)))


def installed(runtime: str) -> Build | None:
    """None if it is not installed, or is not one that can be asked."""
    spec = importlib.util.find_spec(PACKAGES[runtime]) if runtime in PACKAGES else None
    if not spec or not spec.origin:  # a mere folder of that name has none
        return None
    return pytorch_build() if runtime == "pytorch" else onnxruntime_build()


def confine(options: Options, build: Build) -> Options:
    """Narrows the options to what the build can use."""
    asked = words(options.get("apis") or build.apis)
    apis = [api for api in asked if api in build.apis]
    if not apis:
        raise NoCandidateError(
            "no_candidate", f"this build of the runtime has {', '.join(build.apis)} only"
        )
    options = options | {"apis": apis}
    if not build.lacks:
        return options
    usable = [
        device
        for device in _calls.profile("list", options)
        if any(build.can_use(route.api, route.index) for route in device.routes)
    ]
    named = set(words(options.get("devices") or "cpu,gpu"))
    kept = [device.id for device in usable if named & {device.id, device.kind, device.id[:3]}]
    if not kept:
        raise NoCandidateError("no_candidate", "this build of PyTorch has no code for that GPU")
    return options | {"devices": kept}
