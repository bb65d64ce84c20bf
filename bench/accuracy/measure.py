"""Times every variant of every model in every runtime, beside a fresh profile of the CPU.

measure.py FOLDER FILE [RUNTIME or MODEL...] adds to FILE, in the format of tools/fit/README.md."""

import datetime
import gc
import json
import os
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import language
from models import MODELS, Model
from runtimes import STARTERS, with_threads
from timing import Run, race, seconds_for

import probe

PACKAGES = ("onnxruntime", "torch", "ai-edge-litert", "ncnn")
THREADS = sorted({1, len(os.sched_getaffinity(0))})
# A variant that takes this long has lost anyway, and is timed only on all the threads.
SLOW_SECONDS = 0.6


def fresh_profile() -> probe.Json:
    return probe.cold_start("@resnet50", "--api", "native", *probe.EVERY_PRECISION)[1]


first_profile = cache(fresh_profile)


def variants(folder: Path, model: Model, runtime: str) -> dict[str, probe.Json]:
    """The settings for those that we offer, and for any other exported file."""
    suffix = STARTERS[runtime][1]
    question = [folder / f"{model.name}.fp32.{suffix}", "--runtime", runtime]
    ranking = probe.replay(first_profile(), *question, *probe.EVERY_PRECISION)["ranking"]
    offered = {probe.form_of(each): each["settings"] for each in ranking}
    if runtime == "ncnn":  # Its wheel has no quantizer.
        return {"fp32": offered["fp32"]}
    files = sorted(folder.glob(f"{model.name}.*.{suffix}"))
    return {path.name.split(".")[1]: offered["fp32"] for path in files} | offered


def measure(folder: Path, model: Model, runtime: str) -> probe.Json:
    start, suffix, runnable = STARTERS[runtime]
    runs: dict[str, Run] = {}
    first, skipped = {}, {}
    for variant, settings in variants(folder, model, runtime).items():
        path = folder / f"{model.name}.{runnable.format(form=variant)}"
        try:
            for threads in reversed(THREADS):
                key = f"{variant} {threads}"
                run = start(model, path, variant, with_threads(settings, threads))
                first[key], runs[key] = seconds_for(run), run
                if first[key] > SLOW_SECONDS:
                    break
        except Exception as error:
            skipped[variant] = repr(error)[:100]
    timings = []
    for key, ms in race(runs, first).items():
        variant, count = key.split()
        timings.append({"variant": variant, "threads": int(count), "ms": float(f"{ms:.4g}")})
        if variant != "fp32" and (folder / (file := f"{model.name}.{variant}.{suffix}")).exists():
            timings[-1]["file"] = file
    return {"file": f"{model.name}.fp32.{suffix}", "runs": timings, "skipped": skipped}


def main(folder: Path, target: Path, wanted: set[str]) -> None:
    with target.open("a", buffering=1) as file:
        if not file.tell():
            versions = {package: version(package) for package in PACKAGES}
            machine = first_profile()["devices"][0]["name"]
            head = {"machine": machine, "date": str(datetime.date.today()), "versions": versions}
            print(json.dumps(head), file=file)
        models: list[Model | language.LanguageModel] = [*MODELS, *language.MODELS]
        for model in models:
            runtimes = [
                each for each in model.runtimes if not wanted or wanted & {model.name, each}
            ]
            profile = runtimes and fresh_profile()
            for runtime in runtimes:
                if isinstance(model, Model):
                    case = measure(folder, model, runtime)
                else:
                    case = language.measure(folder, model, THREADS)
                case |= {"model": model.name, "held_out": model.held_out, "runtime": runtime}
                print(json.dumps(case | {"profile": profile}), file=file)
                print(model.name, runtime, file=sys.stderr)
                gc.collect()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), set(sys.argv[3:]))
