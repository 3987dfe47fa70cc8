"""Default fits on tables of some thousands of skewed rows, where fixed costs count."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import kmeans_peers
import peers
import soft_peers
import tables
from datasets import Floats, generate_gaussians
from families import kmeans, soft
from report import Line, Peer
from workload import Bench, Workload


def load_skewed_points(bench: Bench, rows: int, dimensions: int) -> Floats:
    """Standardized amounts with heavy tails. A third are mostly 0, and the first is the sum of two others."""
    gaussians = generate_gaussians(rows, dimensions, 8)
    points = np.exp(gaussians / 2)
    points[:, 2::3] *= gaussians[:, 2::3] > np.quantile(gaussians[:, 2::3], 0.6, axis=0)
    points[:, 0] = points[:, 1] + points[:, 2]
    standardized: Floats = (points - points.mean(axis=0)) / points.std(axis=0)
    tables.load_points(bench.connection, "points", standardized)
    return standardized


def benchmark_kmeans(bench: Bench, rows: int, dimensions: int, k: int) -> Iterator[Line]:
    points = load_skewed_points(bench, rows, dimensions)
    yield kmeans.compare_defaults(bench, points, k, 2, ["scikit-learn"])


def benchmark_em(bench: Bench, covariance: str) -> Iterator[Line]:
    """Likelihoods are not compared: on repeated values they depend mostly on the variance floor."""
    points = load_skewed_points(bench, 9000, 17)
    our_result = soft.measure_fit_from(bench, soft.build_method_sql("em", f"'{covariance}'"))
    others = []
    if bench.with_peers:
        task = soft_peers.Task(points, soft.K, bench.repeats)
        peer_result = peers.call(soft_peers.PACKAGES, soft_peers.run_scikit_learn, task, covariance)
        others = [Peer("scikit-learn", peer_result.seconds, 4)]
    description = f"EM, {covariance}, skewed, {soft.format_shape(points)}"
    yield Line(description, our_result.seconds, our_result.peak_bytes, others)


WORKLOADS = [
    Workload(
        "small-kmeans-17d", partial(benchmark_kmeans, rows=9000, dimensions=17, k=8), [kmeans_peers.PACKAGES]
    ),
    Workload(
        "small-kmeans-6d", partial(benchmark_kmeans, rows=32_000, dimensions=6, k=6), [kmeans_peers.PACKAGES]
    ),
    *(
        Workload(
            f"small-em-{covariance}", partial(benchmark_em, covariance=covariance), [soft_peers.PACKAGES]
        )
        for covariance in ("full", "diagonal")
    ),
]
