"""UMAP, and HDBSCAN on its embedding, on Fashion-MNIST. Our times are those of whole SQL calls."""

import math
from collections.abc import Iterator

import peers
import reduction_peers
import tables
from families.embeddings import read_images
from families.neighbors import build_assign_statement
from reduction_peers import PACKAGES
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Workload

ROW_COUNT = 20_000
UMAP_DIMENSIONS = 4


def benchmark_umap(bench: Bench) -> Iterator[Line]:
    points = read_images()[:ROW_COUNT]
    tables.load_points(bench.connection, "points", points)
    statement = build_assign_statement("cluster.kmeans(10, reduction => 'umap')")
    our_result = bench.measure(statement)
    others = []
    if bench.with_peers:
        peer_result = peers.call(PACKAGES, reduction_peers.run_umap_learn, points, UMAP_DIMENSIONS, 1)
        others = [Peer("umap-learn, embedding only", peer_result.seconds, 5)]
    yield Line("UMAP and k-means, 20k x 784", our_result.seconds, our_result.peak_bytes, others)
    yield measure_stop_latency(bench, "UMAP and k-means, 20k x 784", statement)


def benchmark_hdbscan_growth(bench: Bench) -> Iterator[Line]:
    points = read_images()
    tables.load_points(bench.connection, "points", points[:ROW_COUNT])
    statement = build_assign_statement("cluster.hdbscan()")
    small = bench.measure(statement)
    yield Line("hdbscan(), 20k x 784", small.seconds, small.peak_bytes)
    bench.connection.execute("DROP TABLE points")
    tables.load_points(bench.connection, "points", points)
    large = bench.measure(statement)
    growth = large.seconds / small.seconds
    expected_growth = len(points) * math.log(len(points)) / (ROW_COUNT * math.log(ROW_COUNT))
    check = Check(
        f"{growth:.1f}x the time; n log n is {expected_growth:.1f}x", growth <= 1.1 * expected_growth
    )
    yield Line("hdbscan(), 70k x 784", large.seconds, large.peak_bytes, [], [check])


WORKLOADS = [
    Workload("reduction-umap", benchmark_umap, [PACKAGES], ["dataset-fashion-mnist"]),
    Workload("reduction-hdbscan", benchmark_hdbscan_growth, [], ["dataset-fashion-mnist"]),
]
