"""Times several ways to run a model against each other."""

import statistics
import time
from collections.abc import Callable

Run = Callable[[], object]

ROUNDS = 4
ROUND_SECONDS = 0.025
ONCE_IS_ENOUGH_SECONDS = 1.0
ENOUGH_ROUNDS_SECONDS = 0.4
SETTLE_SECONDS = 0.015  # the threads of the form before spin for a while


def seconds_for(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def one_round(run: Run) -> float:
    time.sleep(SETTLE_SECONDS)
    times = [seconds_for(run)]
    while sum(times) < ROUND_SECONDS:
        times.append(seconds_for(run))
    return statistics.median(times)


def warm_up(runs: dict[str, Run]) -> dict[str, float]:
    first = {form: seconds_for(run) for form, run in runs.items()}
    time.sleep(SETTLE_SECONDS)
    return first


def race(runs: dict[str, Run], first: dict[str, float], count: int = ROUNDS) -> dict[str, float]:
    """Milliseconds, in the best round. The forms take turns, since the machine drifts."""
    rounds: dict[str, list[float]] = {form: [] for form in runs}
    quick = [form for form in runs if first[form] < ONCE_IS_ENOUGH_SECONDS]
    for form in quick * count:
        if sum(rounds[form]) < ENOUGH_ROUNDS_SECONDS:
            rounds[form].append(one_round(runs[form]))
    return {form: 1000 * min(rounds[form] or [first[form]]) for form in runs}
