"""The approximate neighbor graph. It has no SQL function, so these time whole fits that build it."""

from collections.abc import Iterator

import neighbor_peers
import peers
import tables
from datasets import generate_gaussians
from families.embeddings import read_images
from neighbor_peers import PACKAGES
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Workload

SINGLE_LINKAGE = "cluster.agglomerative(10, linkage => 'single', scale => 'none')"


def build_assign_statement(method: str) -> str:
    return f"SELECT max(cluster) FROM cluster.assign('points', {method})"


def benchmark_fashion_graph(bench: Bench) -> Iterator[Line]:
    """Our time includes reading the table and building the spanning tree."""
    points = read_images()
    tables.load_points(bench.connection, "points", points)
    our_result = bench.measure(build_assign_statement(SINGLE_LINKAGE))
    others = []
    if bench.with_peers:
        peer_result = peers.call(PACKAGES, neighbor_peers.build_pynndescent_graph, points, 15, bench.repeats)
        others = [Peer("PyNNDescent, graph only", peer_result.seconds, 2)]
    yield Line("single linkage, Fashion-MNIST", our_result.seconds, our_result.peak_bytes, others)


def benchmark_hdbscan(bench: Bench) -> Iterator[Line]:
    tables.load_points(bench.connection, "points", generate_gaussians(1_000_000, 20, 10))
    statement = build_assign_statement("cluster.hdbscan()")
    our_result = bench.measure(statement, repeats=1)
    check = Check("under 20 s", our_result.seconds < 20)
    yield Line("hdbscan, 1M x 20", our_result.seconds, our_result.peak_bytes, [], [check])
    yield measure_stop_latency(bench, "hdbscan, 1M x 20", statement, our_result.seconds)


WORKLOADS = [
    Workload("neighbors-fashion", benchmark_fashion_graph, [PACKAGES], ["dataset-fashion-mnist"]),
    Workload("neighbors-hdbscan", benchmark_hdbscan),
]
