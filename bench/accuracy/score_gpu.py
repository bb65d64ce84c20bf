"""Judges today's predictions against the timings of measure_gpu.py.

score_gpu.py FOLDER TIMINGS [-v], where FOLDER has the exported models."""

import json
import lzma
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from tables import GOOD_PICK, print_head, print_row, share

import probe


@dataclass(frozen=True)
class Case:
    title: str
    kind: str
    held_out: bool
    measured: dict[str, float]
    candidates: dict[str, probe.Json]
    pick: str

    def regret(self, form: str) -> float:
        return self.measured[form] / min(self.measured.values())


def form_of(candidate: probe.Json) -> str:
    """The CPU was timed only in fp32, which stands for any choice of it."""
    precision = str(candidate["precision"])
    return precision if candidate["api"] != "native" else "cpu" if precision == "fp32" else ""


def replay(folder: Path, profile: probe.Json, stored: probe.Json) -> Case:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump(stored.get("config"), config)
        config.flush()
        model = config.name if "config" in stored else folder / f"{stored['model']}.fp32.pt2"
        answer = probe.replay(profile, model, *stored["options"], "--runtime", "pytorch")
    timed = [
        each for each in [answer["choice"], *answer["ranking"]] if form_of(each) in stored["ms"]
    ]
    on_cpu = answer["choice"]["api"] == "native"
    is_training = "--train" in stored["options"]
    return Case(
        title=f"{stored['model']} {stored['options'][1]}",
        kind="Generation" if "config" in stored else "Training" if is_training else "Inference",
        held_out=stored["held_out"],
        measured=stored["ms"],
        candidates={form_of(each): each for each in timed},
        pick="cpu" if on_cpu and "cpu" in stored["ms"] else form_of(timed[0]),
    )


def print_scores(title: str, cases: list[Case]) -> None:
    pairs = [
        (each, case.measured[form])
        for case in cases
        for form, each in case.candidates.items()
        if form != "cpu"
    ]
    ranges = [(*each["latency_range_ms"], ms) for each, ms in pairs]
    choices = [case for case in cases if len(case.measured) > 1]
    picks = [[case.regret(form or case.pick) for case in choices] for form in ("", "fp32")]
    print_row(
        title,
        len(pairs),
        f"{median(abs(each['latency_ms'] / ms - 1) for each, ms in pairs):.0%}",
        share(low <= ms <= high for low, high, ms in ranges),
        *(
            f"{share(it <= GOOD_PICK for it in each)}, {mean(each) - 1:+.1%}" if each else ""
            for each in picks
        ),
    )


def main(folder: Path, timings: Path, is_verbose: bool) -> None:
    with lzma.open(timings) if timings.suffix == ".xz" else timings.open("rb") as file:
        first, *rest = map(json.loads, file)
    cases = [replay(folder, first["profile"], stored) for stored in rest]
    for case in cases if is_verbose else []:
        times = (
            f"{k} {v['latency_ms']:.2f}/{case.measured[k]:.2f}" for k, v in case.candidates.items()
        )
        print(case.kind[0], case.title, *sorted(times), f"{case.regret(case.pick):.2f}", sep="\t")
    print_head("Work", "Timings", "Median error", "In the range", "Our pick", "CUDA in fp32")
    for kind in ("Inference", "Training", "Generation"):
        for held_out in (True, False):
            if own := [case for case in cases if (case.kind, case.held_out) == (kind, held_out)]:
                print_scores(f"{kind}, {'held out' if held_out else 'fitted'}", own)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "-v" in sys.argv)
