"""How everything is timed, ours and the peers' alike."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Result = TypeVar("Result")

THREADS = 2

# A run longer than this needs no warm-up, and is timed only three times.
LONG_SECONDS = 3.0


@dataclass(frozen=True)
class Timed(Generic[Result]):
    seconds: float
    result: Result


def measure_once(function: Callable[[int], Result], run: int) -> Timed[Result]:
    start = time.perf_counter()
    result = function(run)
    return Timed(time.perf_counter() - start, result)


def measure_median(function: Callable[[int], Result], repeats: int) -> Timed[Result]:
    """The median time and the last result. `function` gets the run's number, to use as its seed."""
    first = measure_once(function, 0)
    if first.seconds < LONG_SECONDS:
        runs = [measure_once(function, run + 1) for run in range(repeats)]
    else:
        runs = [first, *(measure_once(function, run) for run in range(1, min(repeats, 3)))]
    return Timed(statistics.median(run.seconds for run in runs), runs[-1].result)
