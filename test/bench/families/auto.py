"""cluster.auto, against the slowest of its candidates."""

from collections.abc import Iterator

import tables
from datasets import generate_gaussians
from report import Check, Line
from stopping import measure_stop_latency
from workload import Bench, Workload

MAX_TIME_RATIO = 5
CLUSTER_COUNT = 8


def build_assign_sql(method: str) -> str:
    return f"SELECT max(cluster) FROM cluster.assign('points', cluster.{method})"


def measure_auto(bench: Bench, row_count: int, dimensions: int, candidates: tuple[str, ...]) -> Line:
    tables.load_points(bench.connection, "points", generate_gaussians(row_count, dimensions, CLUSTER_COUNT))
    result = bench.measure(build_assign_sql("auto()"))
    seconds, slowest = max(
        (bench.measure(build_assign_sql(name), repeats=1).seconds, name) for name in candidates
    )
    ratio = result.seconds / seconds
    check = Check(
        f"{result.rows[0][0]} clusters, {ratio:.1f} times the time of {slowest}", ratio <= MAX_TIME_RATIO
    )
    return Line(f"auto, {row_count:,} x {dimensions}", result.seconds, result.peak_bytes, checks=[check])


def benchmark_auto(bench: Bench) -> Iterator[Line]:
    yield measure_auto(bench, 20_000, 128, ("kmeans()", "leiden()"))
    yield measure_auto(bench, 5000, 2, ("kmeans()", "em()", "spectral()", "hdbscan()"))
    # The other candidates are slower still at this size.
    yield measure_auto(bench, 1_000_000, 10, ("kmeans()", "em()"))
    yield measure_stop_latency(bench, "auto", build_assign_sql("auto()"))


WORKLOADS = [Workload("auto", benchmark_auto)]
