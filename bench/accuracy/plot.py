"""Predicted against measured times, a panel a runtime."""

import io
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    runtime: str
    held_out: bool
    measured_ms: float
    predicted_ms: float


def as_svg(points: list[Point], runtimes: list[str]) -> str:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 9})
    figure = Figure(figsize=(7.5, 7.5), layout="constrained")
    for panel, runtime in zip(figure.subplots(2, 2).flat, runtimes, strict=True):
        own = [point for point in points if point.runtime == runtime]
        if not own:
            panel.remove()
            continue
        ends = [min(p.measured_ms for p in own) / 2, max(p.measured_ms for p in own) * 2]
        panel.fill_between(ends, [x / 1.4 for x in ends], [x * 1.4 for x in ends], color="#e8e8e8")
        for held_out, label, colour in [
            (False, "fitted", "#8fa8c8"),
            (True, "held out", "#c8401e"),
        ]:
            shown = [(p.measured_ms, p.predicted_ms) for p in own if p.held_out == held_out]
            panel.loglog(*zip(*shown, strict=True), ".", color=colour, label=label, markersize=5)
        panel.set(
            title=runtime, xlabel="measured, ms", ylabel="predicted, ms", xlim=ends, ylim=ends
        )
        panel.minorticks_off()
        panel.legend(loc="upper left", frameon=False)
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
