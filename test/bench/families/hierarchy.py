"""Agglomerative and divisive clustering."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import hierarchy_peers
import peers
import tables
from backend import fetch_scalar
from datasets import Floats, generate_gaussians
from hierarchy_peers import PACKAGES, R_PACKAGES
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Measurement, Workload

MILLION = 1_000_000
K = 8


def build_method_sql(kind: str) -> str:
    if kind in ("diana", "bisecting"):
        return f"cluster.divisive({K}, strategy => '{kind}', scale => 'none')"
    return f"cluster.agglomerative({K}, linkage => '{kind}', scale => 'none')"


def build_fit_statement(kind: str, table: str = "points") -> str:
    return f"SELECT cluster.fit_from('{table}', {build_method_sql(kind)}) IS NOT NULL"


def load_points(bench: Bench, rows: int, dimensions: int, table: str = "points") -> Floats:
    points = generate_gaussians(rows, dimensions, K)
    tables.load_points(bench.connection, table, points)
    return points


def make_report_line(
    kind: str, points: Floats, our_result: Measurement, others: list[Peer], checks: list[Check]
) -> Line:
    rows, dimensions = points.shape
    count = f"{rows // MILLION}M" if rows >= MILLION else f"{rows // 1000}k"
    return Line(f"{kind}, {count} x {dimensions}", our_result.seconds, our_result.peak_bytes, others, checks)


def check_same_heights(bench: Bench, kind: str, peer_result: Floats) -> Check:
    query = f"SELECT array_agg(height ORDER BY step) FROM cluster.merges('points', {build_method_sql(kind)})"
    difference = float(np.abs(np.array(fetch_scalar(bench.connection, query)) / peer_result - 1).max())
    return Check(f"all heights within {difference:.0e} of theirs", difference < 1e-9)


def benchmark_against_fastcluster(
    bench: Bench, linkage: str, rows: int, dimensions: int, target: float
) -> Iterator[Line]:
    points = load_points(bench, rows, dimensions)
    our_result = bench.measure(build_fit_statement(linkage))
    others, checks = [], []
    if bench.with_peers:
        nearest = "average" if linkage == "flexible" else linkage
        peer_result = peers.call(
            PACKAGES, hierarchy_peers.compute_fastcluster_heights, points, nearest, bench.repeats
        )
        others = [Peer(f"fastcluster, {nearest}", peer_result.seconds, target)]
        checks = [check_same_heights(bench, linkage, peer_result.result)] if nearest == linkage else []
    yield make_report_line(linkage, points, our_result, others, checks)


def benchmark_single_linkage(bench: Bench) -> Iterator[Line]:
    """quitefastmst, the fastest peer, is not packaged. It took 0.62 s on the machine that set this target."""
    points = load_points(bench, 200_000, 5)
    our_result = bench.measure(build_fit_statement("single"))
    yield make_report_line(
        "single", points, our_result, [], [Check("under 0.31 s", our_result.seconds < 0.31)]
    )


def benchmark_diana(bench: Bench) -> Iterator[Line]:
    points = load_points(bench, 2000, 10)
    our_result = bench.measure(build_fit_statement("diana"))
    others, checks = [], []
    if bench.with_peers:
        peer_result = hierarchy_peers.compute_r_heights(points, "cluster::diana(x)", bench.repeats)
        others, checks = (
            [Peer("R cluster", peer_result.seconds, 20)],
            [check_same_heights(bench, "diana", peer_result.result)],
        )
    yield make_report_line("diana", points, our_result, others, checks)


def benchmark_genie(bench: Bench) -> Iterator[Line]:
    for table, rows, dimensions in [("points", 100_000, 2), ("wide", 30_000, 50)]:
        points = load_points(bench, rows, dimensions, table)
        our_result = bench.measure(build_fit_statement("genie", table))
        others, checks = [], []
        if bench.with_peers:
            call = "genieclust::gclust(x, cast_float32 = FALSE)"
            peer_result = hierarchy_peers.compute_r_heights(points, call, bench.repeats)
            others = [Peer("R genieclust", peer_result.seconds, 2)]
            checks = [check_same_heights(bench, "genie", peer_result.result)] if table == "points" else []
        yield make_report_line("genie", points, our_result, others, checks)


def benchmark_million_rows(bench: Bench) -> Iterator[Line]:
    points = load_points(bench, MILLION, 2)
    # Increasing spacing makes a tree that is one chain, or close to one.
    tables.derive_table(bench.connection, "chain", "SELECT id, id::float8 ^ 2 AS x FROM points")
    for linkage in ("ward", "single", "centroid"):
        our_result = bench.measure(build_fit_statement(linkage))
        is_met = our_result.seconds < 10 and our_result.peak_bytes < 500 << 20
        yield make_report_line(linkage, points, our_result, [], [Check("under 10 s and 500 MB", is_met)])
    for linkage in ("ward", "single"):
        our_result = bench.measure(
            f"SELECT count(*) FROM cluster.merges('chain', {build_method_sql(linkage)})"
        )
        yield Line(f"merges, {linkage}, chain of 1M", our_result.seconds, our_result.peak_bytes)


def benchmark_bisecting(bench: Bench) -> Iterator[Line]:
    points = load_points(bench, MILLION, 10)
    yield make_report_line("bisecting", points, bench.measure(build_fit_statement("bisecting")), [], [])


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    load_points(bench, MILLION, 2, "many")
    load_points(bench, 20_000, 10, "few")
    for kind in ("ward", "centroid", "single", "bisecting"):
        yield measure_stop_latency(bench, f"{kind}, 1M x 2", build_fit_statement(kind, "many"))
    for kind in ("average", "flexible", "diana"):
        yield measure_stop_latency(bench, f"{kind}, 20k x 10", build_fit_statement(kind, "few"))
    yield measure_stop_latency(
        bench, "merges, 1M x 2", f"SELECT count(*) FROM cluster.merges('many', {build_method_sql('ward')})"
    )


def make_fastcluster_workload(name: str, linkage: str, rows: int, dimensions: int, target: float) -> Workload:
    run = partial(
        benchmark_against_fastcluster, linkage=linkage, rows=rows, dimensions=dimensions, target=target
    )
    return Workload(f"hierarchy-{name}", run, [PACKAGES])


WORKLOADS = [
    Workload("hierarchy-single", benchmark_single_linkage),
    make_fastcluster_workload("ward-10d", "ward", 100_000, 10, 10),
    make_fastcluster_workload("ward-20d", "ward", 50_000, 20, 2),
    *(
        make_fastcluster_workload(f"{name}-200d", name, 10_000, 200, 2)
        for name in ("single", "ward", "average")
    ),
    make_fastcluster_workload("single-20d", "single", 50_000, 20, 2),
    make_fastcluster_workload("ward-2d", "ward", 100_000, 2, 100),
    *(make_fastcluster_workload(name, name, 20_000, 10, 4) for name in ("average", "complete")),
    *(
        make_fastcluster_workload(name, name, 20_000, 10, 3)
        for name in ("weighted", "centroid", "median", "flexible")
    ),
    Workload("hierarchy-diana", benchmark_diana, debian=R_PACKAGES),
    Workload("hierarchy-genie", benchmark_genie, debian=["r-cran-genieclust"]),
    Workload("hierarchy-million", benchmark_million_rows),
    Workload("hierarchy-bisecting", benchmark_bisecting),
    Workload("hierarchy-stop", measure_cancellation),
]
