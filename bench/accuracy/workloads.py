"""Saves the workloads that the recorded timings name, so that the fitter needs no model file.

workloads.py FOLDER DATA reads the exported models in FOLDER, and writes DATA/workloads.txt.xz."""

import json
import lzma
import sys
from pathlib import Path

import probe

DEFAULTS = {"groups": 1, "repeats": 1}


def saved(folder: Path, name: str, sizes: dict[str, int]) -> probe.Json:
    """It leaves out what no cost depends on, and what a reader assumes."""
    options = [word for name, size in sizes.items() for word in (f"--{name}", size)]
    model = name if name.startswith("@") else folder / name
    workload = probe.ask("inspect", model, *(options if name.endswith(".gguf") else []))
    workload["layers"] = [
        {
            key: value
            for key, value in layer.items()
            if key not in ("name", "macs") and value != DEFAULTS.get(key, 0)
        }
        for layer in workload["layers"]
    ]
    return workload | {"name": name, "assumptions": [], "warnings": []}


def main(folder: Path, data: Path) -> None:
    workloads: dict[str, probe.Json] = {}
    for recording in sorted(data.glob("*.jsonl.xz")):
        with lzma.open(recording) as file:
            for case in map(json.loads, file):
                owners = [case, *case.get("runs", [])]
                names = {each[key] for each in owners for key in ("source", "file") if key in each}
                for name in names - workloads.keys():
                    sizes = case.get("options", {})
                    workloads[name] = case.get("config") or saved(folder, name, sizes)
    with lzma.open(data / "workloads.txt.xz", "wt", preset=7) as file:
        for name, workload in sorted(workloads.items()):
            print(name, json.dumps(workload, separators=(",", ":")), file=file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
