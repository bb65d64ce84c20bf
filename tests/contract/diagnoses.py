"""Doctor's answers for made-up machines, which together reach the rows of its tables."""

import json
import re
import subprocess
import tempfile

from conftest import BUILD

# A PCI id from each generation that gets advice of its own.
NVIDIA = [f"10de:{chip}" for chip in ("102d", "1b80", "1eb8", "2484", "2901", "2b85")]
AMD = [
    f"1002:{chip}"
    for chip in ("6780", "67df", "66af", "7388", "74a1", "731f", "73bf", "73df", "744c", "7550")
]
INTEL = [f"8086:{chip}" for chip in ("5917", "9a49", "56a0", "0bd5", "7d55", "e20b", "b080")]
CHIPS = [
    *({"pci_id": chip} for chip in NVIDIA + AMD + INTEL),
    {"arch": "sm_87"},
    {"name": "Adreno 750"},
    {"pci_id": "1002:6780", "kernel_driver": "radeon"},
]


def apis_of(chip):
    """Those that can reach it on Linux. A profile with NNAPI would be taken for a phone's."""
    vendors = {"cuda": r"10de:|sm_", "rocm": r"1002:|gfx|AMD"}
    return [*(api for api in vendors if re.search(vendors[api], str(chip))), "vulkan", "opencl"]


def gpu(chip, apis=(), **route):
    return {**chip, "routes": [{"api": api, **route} for api in apis]}


def doctor(host, gpus, *options, arch="x86_64", **more):
    cpu = {"id": "cpu0", "kind": "cpu", "arch": arch, "routes": [{"api": "native"}]}
    devices = [cpu, *({"id": f"gpu{n}", "kind": "dgpu", **each} for n, each in enumerate(gpus))]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as profile:
        json.dump({"schema": 1, "host": host, "devices": devices, **more}, profile)
        profile.flush()
        command = [BUILD / "bin/accel-probe", "doctor", "--profile", profile.name, *options]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def diagnosis(host, gpus, **more):
    return json.loads(doctor(host, gpus, "--json", **more))


def findings(answer):
    for device in answer["devices"]:
        for finding in device["apis"] + device["runtimes"]:
            yield finding
            yield from finding.get("other_apis") or []


def without_drivers():
    """Each chip with no driver, and each of NVIDIA's with only the CUDA part of its driver."""
    return [*map(gpu, CHIPS), *(gpu({"pci_id": chip}, ["cuda"]) for chip in NVIDIA)]
