"""Monothetic division, Q-factor analysis and the criteria of Friedman and Rubin, beside our k-means."""

from collections.abc import Iterator

import tables
from datasets import generate_gaussians
from report import Line, Peer
from workload import Bench, Measurement, Workload

# The maximum time of each method, as a multiple of that of k-means.
MAX_TIME_RATIOS = {
    "divisive(8, strategy => 'monothetic')": 3,
    "q_factor(8)": 3,
    "kmeans(8, criterion => 'det_w')": 10,
    "kmeans(8, criterion => 'trace_b_w_inv')": 10,
}


def benchmark_classical(bench: Bench) -> Iterator[Line]:
    tables.load_points(bench.connection, "points", generate_gaussians(1_000_000, 10, 8))

    def measure_assign(method: str) -> Measurement:
        return bench.measure(f"SELECT count(*) FROM cluster.assign('points', cluster.{method})")

    kmeans = measure_assign("kmeans(8)")
    for method, max_ratio in MAX_TIME_RATIOS.items():
        result = measure_assign(method)
        peer = Peer("our k-means", kmeans.seconds, 1 / max_ratio)
        yield Line(f"{method}, 1M x 10", result.seconds, result.peak_bytes, [peer])


WORKLOADS = [Workload("classical", benchmark_classical)]
