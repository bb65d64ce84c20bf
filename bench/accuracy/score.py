"""Judges today's predictions against the stored timings, which it replays: tables and a plot.

score.py FOLDER PUBLISHED PLOT"""

import json
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import plot
import published
from conditions import CONDITIONS
from tables import GOOD_PICK, print_head, print_row, share

import probe

RUNTIMES = ["onnxruntime", "pytorch", "litert", "llama.cpp", "ncnn"]
# llama.cpp has no fp32 file here, and its plain int8 is q8_0.
RULES = {"Always fp32": ["fp32", "fp16"], "Always static int8": ["int8_static", "q8_0", "fp32"]}


@dataclass(frozen=True)
class Case:
    runtime: str
    held_out: bool
    pick: str
    measured: dict[str, float]
    candidates: dict[str, probe.Json]

    def regret(self, forms: list[str]) -> float:
        """The time of the first of them that ran, over the fastest."""
        ms = next(self.measured[form] for form in forms if form in self.measured)
        return ms / min(self.measured.values())


def replay(folder: Path, stored: probe.Json) -> Case:
    """A form that its converter refuses is not an option, so the pick is among the others."""
    files = [folder / name for name in stored["files"]]
    question = [*files, "--runtime", stored["runtime"], *stored["options"]]

    def form_of(candidate: probe.Json) -> str:
        return candidate["model"].split(".")[-2] if len(files) > 1 else probe.form_of(candidate)

    asked = probe.replay(stored["profile"], *question, "--convert")
    every = probe.replay(stored["profile"], *question, *probe.EVERY_PRECISION)["ranking"]
    preferred = map(form_of, [asked["choice"], *asked["ranking"]])
    pick = next(form for form in preferred if form in stored["ms"])
    candidates = {form_of(each): each for each in every if form_of(each) in stored["ms"]}
    return Case(stored["runtime"], stored["held_out"], pick, stored["ms"], candidates)


def print_picks(title: str, cases: list[Case]) -> None:
    cases = [case for case in cases if len(case.measured) > 1]
    cells = []
    for forms in [None, *RULES.values()]:
        regrets = [case.regret(forms or [case.pick]) for case in cases]
        cells.append(f"{share(each <= GOOD_PICK for each in regrets)}, {mean(regrets) - 1:+.1%}")
    print_row(title, len(cases), *cells)


def print_errors(title: str, cases: list[Case]) -> None:
    pairs = [
        (each, case.measured[form]) for case in cases for form, each in case.candidates.items()
    ]
    ranges = [(*each["latency_range_ms"], ms) for each, ms in pairs]
    print_row(
        title,
        len(pairs),
        f"{median(abs(each['latency_ms'] / ms - 1) for each, ms in pairs):.0%}",
        share(low <= ms <= high for low, high, ms in ranges),
        f"{median(high / low for low, high, _ in ranges):.2f}x",
    )


def factor(predicted: float, measured: float) -> float:
    return math.exp(abs(math.log(predicted / measured)))


def print_published(title: str, cases: list[published.Case]) -> None:
    generating = [case for case in cases if case.row["input"] == "tg512"]
    groups = published.choices(cases)

    def wrong(picks: Iterable[published.Case]) -> int:
        best = (min(case.measured_ms for case in group) for group in groups)
        return sum(pick.measured_ms > GOOD_PICK * ms for pick, ms in zip(picks, best, strict=True))

    print_row(
        title,
        len(cases),
        f"{median(factor(case.predicted_ms, case.measured_ms) for case in cases):.2f}x",
        f"{median(factor(case.roofline_ms, case.measured_ms) for case in cases):.2f}x",
        f"{median(abs(case.measured_ms / case.predicted_ms - 1) for case in generating):.0%}",
        len(groups),
        wrong(min(group, key=lambda case: case.predicted_ms) for group in groups),
        wrong(map(published.by_the_rule, groups)),
    )


def main(folder: Path, data: Path, picture: Path) -> None:
    groups: dict[str, list[Case]] = {}
    for name in CONDITIONS:
        stored = [json.loads(path.read_text()) for path in sorted((folder / name).glob("*.json"))]
        for case in stored:
            for form, why in case["skipped"].items():
                print(f"Skipped: {name}, {case['model']}, {case['runtime']}, {form}: {why:.70}")
        cases = [replay(folder, case) for case in stored if case["ms"]]
        if not cases:
            print(f"Skipped: {name}")
            continue
        groups[f"Held out, {name}"] = [case for case in cases if case.held_out]
        groups[f"Fitted, {name}"] = [case for case in cases if not case.held_out]

    print_head("Models", "Cases", "Our pick", *RULES)
    for title, cases in sorted(groups.items(), key=lambda item: not item[1][0].held_out):
        print_picks(title, cases)
    for title, cases in groups.items():
        print_head(title, "Timings", "Median error", "In the range", "Its width")
        for runtime in RUNTIMES:
            if own := [case for case in cases if case.runtime == runtime]:
                print_errors(runtime, own)
        print_errors("All", cases)
    points = [
        plot.Point(case.runtime, case.held_out, case.measured[form], each["latency_ms"])
        for cases in groups.values()
        for case in cases
        for form, each in case.candidates.items()
    ]
    picture.write_text(plot.as_svg(points, RUNTIMES[:4]))

    if not data.exists():
        print(f"\nSkipped: the published figures, since {data} is absent")
        return
    every = published.cases(data, folder)
    errors = ["Median error", "A plain roofline's", "llama.cpp generation"]
    print_head("Machines", "Timings", *errors, "Choices", "Our wrong picks", "The rule's")
    print_published("Held out", [case for case in every if case.held_out])
    print_published("Fitted", [case for case in every if not case.held_out])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
