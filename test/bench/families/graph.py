"""Leiden and spectral clustering."""

from collections.abc import Iterator

import numpy as np

import graph_peers
import peers
import tables
from datasets import Floats, Integers, generate_gaussians
from families.embeddings import read_images
from graph_peers import IGRAPH, SKLEARN
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Workload

NEIGHBOR_COUNT = 15
# EVoC is not packaged. It takes 3 CPU seconds on 20,000 of the images, on the machine of docs/performance.md.
FASHION_SECONDS = 1.5


def build_cluster_count_sql(method: str) -> str:
    return f"SELECT max(cluster) FROM cluster.assign('points', cluster.{method})"


def measure_within(bench: Bench, description: str, method: str, max_seconds: float) -> Line:
    result = bench.measure(build_cluster_count_sql(method), repeats=1 if max_seconds > 10 else None)
    check = Check(f"{result.rows[0][0]} clusters, under {max_seconds} s", result.seconds < max_seconds)
    return Line(description, result.seconds, result.peak_bytes, checks=[check])


def list_neighbor_edges(points: Floats) -> Integers:
    """Each pair of which one row is among the nearest neighbors of the other, once."""
    singles = points.astype(np.float32)
    norms = (singles**2).sum(axis=1)
    nearest = np.concatenate(
        [
            np.argpartition(norms - 2 * block @ singles.T, NEIGHBOR_COUNT)[:, : NEIGHBOR_COUNT + 1].copy()
            for block in np.array_split(singles, 40)
        ]
    )
    pairs = np.column_stack([np.arange(len(points)).repeat(NEIGHBOR_COUNT + 1), nearest.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def benchmark_leiden_fashion(bench: Bench) -> Iterator[Line]:
    points = read_images()[:20_000]
    tables.load_points(bench.connection, "points", points)
    yield measure_within(bench, "leiden, Fashion-MNIST, 20k rows", "leiden()", FASHION_SECONDS)

    edges = list_neighbor_edges(points)
    tables.load_points(bench.connection, "pairs", edges.astype(np.float64))
    tables.derive_table(bench.connection, "edges", "SELECT x1::integer, x2::integer FROM pairs")
    fit = "cluster.fit_from('edges', cluster.leiden(metric => 'precomputed'))"
    our_result = bench.measure(f"SELECT modularity FROM cluster.info({fit})")
    [(modularity,)] = our_result.rows
    others, check = [], Check(f"modularity {modularity:.5f}")
    if bench.with_peers:
        peer_result = peers.call(IGRAPH, graph_peers.run_igraph_leiden, edges)
        others = [Peer("igraph", peer_result.seconds, None)]
        check = Check(f"{check.text}, theirs {peer_result.result:.5f}", modularity >= peer_result.result)
    yield Line("leiden, the edges of that graph", our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_leiden_million(bench: Bench) -> Iterator[Line]:
    tables.load_points(bench.connection, "points", generate_gaussians(1_000_000, 128, 100))
    yield measure_within(bench, "leiden, 1M x 128", "leiden()", 60)


def benchmark_spectral(bench: Bench) -> Iterator[Line]:
    for row_count, dimensions, k in ((100_000, 2, 10), (10_000, 8, 10)):
        points = generate_gaussians(row_count, dimensions, k)
        bench.connection.execute("DROP TABLE IF EXISTS points")
        tables.load_points(bench.connection, "points", points)
        our_result = bench.measure(build_cluster_count_sql(f"spectral({k}, scale => 'none')"))
        others = []
        if bench.with_peers:
            peer_result = peers.call(SKLEARN, graph_peers.run_sklearn_spectral, points, k, 1)
            others = [Peer("scikit-learn", peer_result.seconds, 10)]
        description = f"spectral, {row_count // 1000}k x {dimensions}, k={k}"
        yield Line(description, our_result.seconds, our_result.peak_bytes, others)


def benchmark_thin_graph(bench: Bench) -> Iterator[Line]:
    tables.load_points(
        bench.connection, "points", np.random.default_rng(0).random((1_000_000, 2)) * [10_000, 1]
    )
    for method in ("spectral(4, scale => 'none')", "leiden(scale => 'none')"):
        description = f"{method.partition('(')[0]}, 1M rows on a strip"
        yield measure_within(bench, description, method, 20)
        yield measure_stop_latency(bench, description, build_cluster_count_sql(method))


WORKLOADS = [
    Workload("leiden-fashion", benchmark_leiden_fashion, [IGRAPH], ["dataset-fashion-mnist"]),
    Workload("leiden-million", benchmark_leiden_million),
    Workload("spectral", benchmark_spectral, [SKLEARN]),
    Workload("graph-thin", benchmark_thin_graph),
]
