"""Builds the wheel and the sdist for pip (PEP 517). The compiling is left to python.mk."""

import base64
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = re.findall(r'ACCEL_VERSION "(.*)"', (ROOT / "include/accel_probe.h").read_text())[0]
STEM = f"accel_probe-{VERSION}"
PACKAGES = "gcc libc6-dev make pkgconf opencl-c-headers libvulkan-dev glslang-tools clang"


def metadata() -> bytes:
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        "License: MIT",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Classifier: {classifier}" for classifier in PROJECT["classifiers"]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", ""]).encode() + (ROOT / str(PROJECT["readme"])).read_bytes()


def wheel_tag() -> str:
    """Only libc is left out of it, so it runs where that is no older than here."""
    system = sysconfig.get_platform().replace("-", "_")
    libc, version = platform.libc_ver()
    if libc == "glibc":
        system = system.replace("linux", "_".join(["manylinux", *version.split(".")[:2]]))
    return f"py3-none-{system}"


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def pack(native: Path, destination: Path) -> str:
    source, info = ROOT / "python", f"{STEM}.dist-info"
    modules = [*source.glob("accel_probe/*.py"), source / "accel_probe/py.typed"]
    modules.append(source / "_accel_probe_command.py")
    programs, runners = sorted(native.iterdir()), sorted(ROOT.glob("runners/python/*.py"))
    paths = {str(path.relative_to(source)): path for path in sorted(modules)}
    paths |= {f"accel_probe/_native/{path.name}": path for path in programs}
    paths |= {f"accel_probe/_native/runners/{path.name}": path for path in runners}
    paths[f"{info}/licenses/LICENSE"] = ROOT / "LICENSE"
    files = {name: path.read_bytes() for name, path in paths.items()}

    tag = wheel_tag()
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    files[f"{info}/entry_points.txt"] = f"[console_scripts]\n{scripts}".encode()
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: accel-probe\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(record_line(*file) for file in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    destination.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(destination / f"{STEM}-{tag}.whl", "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if paths.get(name) in programs else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{STEM}-{tag}.whl"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    advice = f"accel-probe is compiled as it is installed. On Debian: apt-get install {PACKAGES}"
    if sys.platform != "linux":
        sys.exit("accel-probe's Python package is for Linux only")
    if not shutil.which("make"):
        sys.exit(f"Missing: make.\n{advice}")
    with tempfile.TemporaryDirectory() as build:
        jobs = len(os.sched_getaffinity(0))
        settings = [f"BUILD={build}", "WITHOUT=hwloc libpci", "CFLAGS=-O2"]
        if subprocess.call(["make", "-s", f"-j{jobs}", *settings, "wheel-files"], cwd=ROOT):
            sys.exit(advice)
        return pack(Path(build, "python/native"), Path(wheel_directory))


def source_names() -> list[str]:
    if (ROOT / ".git").exists():
        return subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    unwanted = {"build", "dist", "__pycache__", "PKG-INFO"}
    paths = (path.relative_to(ROOT) for path in ROOT.rglob("*"))
    return sorted(str(path) for path in paths if unwanted.isdisjoint(path.parts))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    names = [name for name in source_names() if (ROOT / name).is_file()]
    os.makedirs(sdist_directory, exist_ok=True)
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for name in names:
            archive.add(ROOT / name, f"{STEM}/{name}")
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(metadata())
        archive.addfile(entry, io.BytesIO(metadata()))
    return f"{STEM}.tar.gz"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["wheel", native, folder]:
            print(Path(folder, pack(Path(native), Path(folder))))
        case ["sdist", folder]:
            print(Path(folder, build_sdist(folder)))
        case _:
            sys.exit("usage: build_backend.py wheel NATIVE_FOLDER FOLDER | sdist FOLDER")
