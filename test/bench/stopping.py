"""Cancellation latency."""

from backend import connect
from interrupts import INTERRUPT_SQLSTATES, stop_after
from report import Check, Line
from workload import DATABASE, Bench

STOP_SECONDS = 0.1


def measure_stop_latency(
    bench: Bench, description: str, statement: str, total_seconds: float | None = None
) -> Line:
    """The maximum cancellation latency, over delays spread through `total_seconds` (default: measured)."""
    total_seconds = total_seconds or bench.measure(statement, repeats=1).seconds
    delays = len(INTERRUPT_SQLSTATES) * (bench.repeats + 2)
    latencies = []
    for delay, interrupt_kind in enumerate(list(INTERRUPT_SQLSTATES) * (delays // len(INTERRUPT_SQLSTATES))):
        fraction = (delay + 0.5) / delays
        with connect(DATABASE) as connection:
            stopped = stop_after(
                connection, bench.connection, statement, interrupt_kind, fraction * total_seconds
            )
        if stopped.sqlstate != INTERRUPT_SQLSTATES[interrupt_kind]:
            raise RuntimeError(f"{interrupt_kind} ended {description} with SQLSTATE {stopped.sqlstate}")
        latencies.append((stopped.seconds, interrupt_kind, fraction))
    seconds, interrupt_kind, fraction = max(latencies)
    text = f"worst of {delays}: {interrupt_kind} at {fraction:.0%}; under {STOP_SECONDS * 1000:.0f} ms"
    return Line(f"stop {description}", seconds, checks=[Check(text, seconds < STOP_SECONDS)])
