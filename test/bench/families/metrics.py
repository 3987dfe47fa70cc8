"""k-medoids, and k-means under other metrics."""

from collections.abc import Iterator

import numpy as np

import kmeans_peers
import metric_peers
import peers
import tables
from datasets import Floats, generate_gaussians
from functions import build_function_statement
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Measurement, Workload


def fetch_centers(bench: Bench, method: str) -> tuple[Measurement, Floats]:
    fit = f"cluster.fit_from('points', {method})"
    rows = bench.connection.execute(f"SELECT center FROM cluster.clusters({fit})")
    return bench.measure(f"SELECT {fit} IS NOT NULL"), np.array([center for (center,) in rows])


def check_no_worse(our_result: float, peer_result: float) -> Check:
    return Check(
        f"total distance {our_result / peer_result - 1:+.3%} on theirs",
        our_result <= peer_result * (1 + 1e-9),
    )


def benchmark_medoids(bench: Bench) -> Iterator[Line]:
    for rows, k in ((5000, 8), (20_000, 8), (20_000, 50)):
        points = generate_gaussians(rows, 10, k)
        tables.load_points(bench.connection, "points", points)
        our_result, found = fetch_centers(bench, f"cluster.kmedoids({k}, scale => 'none')")
        others, checks = [], []
        if bench.with_peers:
            peer_result = peers.call(
                metric_peers.MEDOID_PACKAGES, metric_peers.fit_fasterpam_medoids, points, k, bench.repeats
            )
            totals = [
                np.linalg.norm(points[:, None] - chosen, axis=2).min(axis=1).sum()
                for chosen in (found, peer_result.result)
            ]
            others, checks = (
                [Peer("kmedoids, with its matrix", peer_result.seconds, 2)],
                [check_no_worse(*totals)],
            )
        yield Line(
            f"k-medoids, {rows // 1000}k x 10, k={k}",
            our_result.seconds,
            our_result.peak_bytes,
            others,
            checks,
        )
        bench.connection.execute("DROP TABLE points")


def benchmark_cosine(bench: Bench) -> Iterator[Line]:
    k = 100
    points = generate_gaussians(100_000, 768, k).astype(np.float32).astype(np.float64)
    tables.load_points(bench.connection, "doubles", points)
    # As pgvector keeps embeddings: single precision, out of line and not compressed.
    bench.connection.execute(
        "CREATE TABLE points (id bigint, x real[]); ALTER TABLE points ALTER x SET STORAGE external"
    )
    bench.connection.execute("INSERT INTO points SELECT * FROM doubles; DROP TABLE doubles")
    bench.connection.execute("VACUUM (FREEZE, ANALYZE) points")
    our_result, found = fetch_centers(bench, f"cluster.kmeans({k}, metric => 'cosine')")
    others, checks = [], []
    if bench.with_peers:
        peer_result = peers.call(
            kmeans_peers.PACKAGES, metric_peers.fit_faiss_spherical_centers, points, k, bench.repeats
        )
        units = points / np.linalg.norm(points, axis=1, keepdims=True)
        totals = [(1 - (units @ chosen.T).max(axis=1)).sum() for chosen in (found, peer_result.result)]
        others, checks = [Peer("faiss, float32", peer_result.seconds, 2)], [check_no_worse(*totals)]
    yield Line(
        f"cosine k-means, 100k x 768, k={k}", our_result.seconds, our_result.peak_bytes, others, checks
    )


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    tables.load_points(bench.connection, "points", generate_gaussians(300_000, 10, 8))
    for name, method in (("k-medoids", "kmedoids(8)"), ("Manhattan", "kmeans(8, metric => 'manhattan')")):
        yield measure_stop_latency(
            bench,
            f"{name}, 300k x 10",
            build_function_statement("fit_from", "points", tables.list_columns(10), f"cluster.{method}"),
        )


WORKLOADS = [
    Workload("metrics-medoids", benchmark_medoids, [metric_peers.MEDOID_PACKAGES]),
    Workload("metrics-cosine", benchmark_cosine, [kmeans_peers.PACKAGES]),
    Workload("metrics-stop", measure_cancellation),
]
