"""Evaluating, choosing and explaining clusters."""

from collections.abc import Iterator

import numpy as np

import evaluation_peers
import peers
import tables
from backend import fetch_scalar
from datasets import Floats, generate_gaussians
from kmeans_peers import PACKAGES
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Workload

ROW = f"({', '.join(tables.list_columns(10))})"
KS = list(range(2, 13))
METHOD = "cluster.kmeans(scale => 'none')"
CHOOSE_K = f"SELECT k, verdict FROM cluster.choose_k('points', {METHOD}, ARRAY{KS}) WHERE best"
QUALITY = f"SELECT (cluster.quality({ROW}, label)).silhouette FROM labeled"


def prepare_tables(bench: Bench, rows: int) -> Floats:
    """Makes the tables points, model and labeled."""
    points = generate_gaussians(rows, 10, 8)
    tables.load_points(bench.connection, "points", points)
    fit = "cluster.fit_from('points', cluster.kmeans(8, scale => 'none'))"
    tables.derive_table(bench.connection, "model", f"SELECT {fit} AS model")
    labeled_sql = "SELECT p.*, cluster.predict(model, p) AS label FROM points p, model"
    tables.derive_table(bench.connection, "labeled", labeled_sql)
    return points


def build_call_sql(function: str, source: str = "points") -> str:
    return f"SELECT count(*) FROM model, cluster.{function}('{source}', model)"


def benchmark_silhouette(bench: Bench) -> Iterator[Line]:
    points = prepare_tables(bench, 50_000)
    our_result = bench.measure(QUALITY)
    others, checks = [], []
    if bench.with_peers:
        labels = np.array(fetch_scalar(bench.connection, "SELECT array_agg(label ORDER BY id) FROM labeled"))
        peer_result = peers.call(
            PACKAGES, evaluation_peers.compute_exact_silhouette, points, labels, bench.repeats
        )
        others = [Peer("scikit-learn", peer_result.seconds, 10)]
        difference = abs(our_result.rows[0][0] - peer_result.result)
        checks = [Check(f"within {difference:.0e} of scikit-learn's", difference < 1e-9)]
    yield Line("exact silhouette, 50k x 10", our_result.seconds, our_result.peak_bytes, others, checks)


def benchmark_choose_k(bench: Bench) -> Iterator[Line]:
    points = generate_gaussians(1_000_000, 10, 8)
    tables.load_points(bench.connection, "points", points)
    our_result = bench.measure(CHOOSE_K)
    others = []
    if bench.with_peers:
        # As large a sample as ours.
        peer_result = peers.call(PACKAGES, evaluation_peers.find_best_k, points, KS, 4096, bench.repeats)
        others = [Peer("scikit-learn loop", peer_result.seconds, 5, f"k={peer_result.result}")]
    check = Check("k={}, {}".format(*our_result.rows[0]))
    yield Line("choose_k 2..12, 1M x 10", our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_drift(bench: Bench) -> Iterator[Line]:
    for row_count, dims in ((1_000_000, 10), (20_000, 384)):
        tables.load_points(bench.connection, "points", generate_gaussians(row_count, dims, 8))
        tables.derive_table(
            bench.connection, "model", "SELECT cluster.fit_from('points', cluster.kmeans(8)) AS model"
        )
        assign = bench.measure(build_call_sql("assign"))
        our_result = bench.measure(build_call_sql("drift"))
        ratio = our_result.seconds / assign.seconds
        check = Check(f"{ratio:.2f}x assign with the model; at most 1x", ratio <= 1)
        yield Line(
            f"drift, {row_count:,} x {dims}", our_result.seconds, our_result.peak_bytes, checks=[check]
        )
        bench.connection.execute("DROP TABLE points, model")


def benchmark_explain(bench: Bench) -> Iterator[Line]:
    prepare_tables(bench, 1_000_000)
    assign = bench.measure(build_call_sql("assign"))
    yield Line("assign with a model, 1M x 10, k=8", assign.seconds, assign.peak_bytes)
    for function in ("profile", "rules", "report", "plot", "discriminants", "project"):
        our_result = bench.measure(build_call_sql(function))
        ratio = our_result.seconds / assign.seconds
        has_target = function in ("profile", "rules", "report")
        check = Check(
            f"{ratio:.2f}x assign" + "; at most 3x" * has_target, ratio <= 3 if has_target else None
        )
        yield Line(function, our_result.seconds, our_result.peak_bytes, checks=[check])
    our_result = bench.measure(QUALITY)
    yield Line("quality", our_result.seconds, our_result.peak_bytes)


def benchmark_untuned_shapes(bench: Bench) -> Iterator[Line]:
    """Shapes of data that no target names, to show performance cliffs."""
    prepare_tables(bench, 200_000)
    inputs = {
        "skewed": "SELECT id, exp(3 * x1) AS a, exp(x2) AS b, exp(x3) AS c FROM points",
        "repeated rows": "SELECT id, round(x1 / 3) AS a, round(x2 / 3) AS b FROM points",
        "categories": "SELECT id, x1, x2, 'c' || round(x3) AS a, 'c' || id % 50 AS b FROM points",
    }
    for name, query in inputs.items():
        tables.derive_table(bench.connection, "input", query)
        for k in (8, 200):
            bench.connection.execute(
                f"UPDATE model SET model = cluster.fit_from('input', cluster.kmeans({k}))"
            )
            our_result = bench.measure(build_call_sql("report", "input"))
            yield Line(f"report, {name}, k={k}", our_result.seconds, our_result.peak_bytes)
        bench.connection.execute("DROP TABLE input")


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    prepare_tables(bench, 1_000_000)
    yield measure_stop_latency(bench, "report", build_call_sql("report"))
    yield measure_stop_latency(bench, "quality", QUALITY)
    yield measure_stop_latency(bench, "choose_k", CHOOSE_K)


WORKLOADS = [
    Workload("evaluation-silhouette", benchmark_silhouette, conda=[PACKAGES]),
    Workload("evaluation-choose-k", benchmark_choose_k, conda=[PACKAGES]),
    Workload("evaluation-explain", benchmark_explain),
    Workload("evaluation-drift", benchmark_drift),
    Workload("evaluation-untuned", benchmark_untuned_shapes),
    Workload("evaluation-stop", measure_cancellation),
]
