"""Times every form of every model in every runtime, each beside a fresh profile.

measure.py FOLDER CONDITION [RUNTIME or MODEL...] adds to FOLDER/CONDITION/."""

import gc
import json
import os
import sys
from functools import cache
from pathlib import Path

from conditions import CONDITIONS

os.environ.update(CONDITIONS[sys.argv[2]].variables)  # before the runtimes load

import language
from models import MODELS, Model
from runtimes import STARTERS
from timing import race, warm_up

import probe


@cache
def first_profile() -> probe.Json:
    """It says which forms there are, and their settings."""
    return probe.cold_start("@resnet50", "--api", "native")[1]


def measure(folder: Path, model: Model, runtime: str, options: list[str]) -> probe.Json:
    start, given, runnable = STARTERS[runtime]
    file = folder / f"{model.name}.fp32.{given}"
    arguments = [file, "--runtime", runtime, *options]
    case: probe.Json = {"files": [file.name], "ms": {}, "skipped": {}}
    runs = {}
    for candidate in probe.replay(first_profile(), *arguments, *probe.EVERY_PRECISION)["ranking"]:
        form = probe.form_of(candidate)
        path = folder / f"{model.name}.{runnable.format(form=form)}"
        if candidate["conversion"] and runtime == "ncnn":
            continue  # its wheel has no quantizer
        try:
            runs[form] = start(model, path, form, candidate["settings"])
        except Exception as error:
            case["skipped"][form] = repr(error)[:200]
    first = warm_up(runs)
    case["profile"] = probe.cold_start(*arguments)[1]
    return case | {"ms": race(runs, first)}


def main(folder: Path, name: str, wanted: set[str]) -> None:
    condition = CONDITIONS[name]
    if condition.needs_flag not in Path("/proc/cpuinfo").read_text():
        return
    options, wanted = [*condition.options, "--api", "native"], wanted or set(condition.runtimes)
    (folder / name).mkdir(exist_ok=True)
    pairs: list[tuple[Model | language.LanguageModel, str]] = [
        (model, runtime)
        for model in MODELS
        for runtime in STARTERS
        if runtime != "ncnn" or model.suits_ncnn
    ]
    pairs += [(model, "llama.cpp") for model in language.MODELS]
    for model, runtime in pairs:
        if wanted and not wanted & {model.name, runtime}:
            continue
        if isinstance(model, Model):
            case = measure(folder, model, runtime, options)
        else:
            case = language.measure(folder, model, options)
        case |= {"model": model.name, "runtime": runtime, "held_out": model.held_out}
        case["options"] = options + case.get("options", [])
        (folder / name / f"{model.name}.{runtime}.json").write_text(json.dumps(case))
        print(name, model.name, runtime, file=sys.stderr)
        gc.collect()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], set(sys.argv[3:]))
