"""k-means, through every function."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import kmeans_peers
import peers
import tables
from backend import fetch_scalar
from datasets import Floats, Integers, generate_gaussians
from functions import FUNCTION_NAMES, build_function_statement
from kmeans_peers import PACKAGES, sum_squares_to_centers
from report import Check, Line, Peer, format_duration
from stopping import measure_stop_latency
from workload import DATABASE, Bench, Measurement, Workload

MILLION = 1_000_000


def build_method_sql(k: int, options: str = "") -> str:
    return f"cluster.kmeans({k}, scale => 'none'{options and ', '}{options})"


def format_shape(points: Floats, k: int) -> str:
    rows, dimensions = points.shape
    count = f"{rows // MILLION}M" if rows >= MILLION else f"{rows // 1000}k" if rows >= 1000 else rows
    return f"{count} x {dimensions}, k={k}"


def load_points(bench: Bench, rows: int, dimensions: int, k: int, table: str = "points") -> Floats:
    points = generate_gaussians(rows, dimensions, k)
    tables.load_points(bench.connection, table, points)
    return points


def measure_fit_from(
    bench: Bench, method_sql: str, table: str = "points", repeats: int | None = None
) -> Measurement:
    """Only the time matters here: the model stays on the server, as it would."""
    return bench.measure(f"SELECT cluster.fit_from('{table}', {method_sql}) IS NOT NULL", repeats=repeats)


def fetch_centers(bench: Bench, method_sql: str) -> Floats:
    query = f"SELECT center FROM cluster.clusters(cluster.fit_from('points', {method_sql})) ORDER BY cluster"
    return np.array([center for (center,) in bench.connection.execute(query)])


def fetch_labels(bench: Bench, query: str) -> Integers:
    """`query` gives each id and its cluster."""
    return np.array(
        fetch_scalar(bench.connection, f"SELECT array_agg(n ORDER BY id) FROM ({query}) AS q(id, n)")
    )


def sum_squares_within(points: Floats, labels: Integers) -> float:
    return sum(float(points[labels == n].var(axis=0).sum() * (labels == n).sum()) for n in np.unique(labels))


class Quality:
    """Sums of squares against scikit-learn's best of ten."""

    def __init__(self, bench: Bench, points: Floats, k: int) -> None:
        self._best = bench.get_reference_metric(PACKAGES, kmeans_peers.fit_best_of_ten, points, k)

    def compute_excess(self, squares: float) -> str:
        return f"{squares:.6g}" if self._best is None else f"{squares / self._best - 1:+.2%}"

    def check(self, squares: float) -> Check:
        if self._best is None:
            return Check(f"sum of squares {squares:.8g}")
        return Check(f"{squares / self._best - 1:+.3%} on best of 10", squares <= 1.001 * self._best)


def benchmark_defaults(
    bench: Bench, rows: int, dimensions: int, k: int, target: float, libraries: Sequence[str]
) -> Iterator[Line]:
    yield compare_defaults(bench, load_points(bench, rows, dimensions, k), k, target, libraries)


def compare_defaults(bench: Bench, points: Floats, k: int, target: float, libraries: Sequence[str]) -> Line:
    """The table `points` must hold `points`."""
    our_result = measure_fit_from(bench, build_method_sql(k))
    quality = Quality(bench, points, k)
    others = []
    for library in libraries if bench.with_peers else ():
        peer_result = peers.call(PACKAGES, kmeans_peers.fit_with_defaults, library, points, k, bench.repeats)
        excess = quality.compute_excess(sum_squares_to_centers(points, peer_result.result))
        others.append(Peer(library, peer_result.seconds, target, excess))
    check = quality.check(sum_squares_to_centers(points, fetch_centers(bench, build_method_sql(k))))
    return Line(
        f"k-means, {format_shape(points, k)}", our_result.seconds, our_result.peak_bytes, others, [check]
    )


def benchmark_lloyd_steps(bench: Bench) -> Iterator[Line]:
    k, steps = 256, 20
    points = load_points(bench, 200_000, 128, k)
    start = points[:k]
    literal = str(start.tolist()).replace("[", "{").replace("]", "}")
    method_sql = build_method_sql(
        k, f"start => '{literal}', max_iterations => {steps}, tolerance => 0, algorithm => 'lloyd'"
    )
    our_result = measure_fit_from(bench, method_sql)
    others, checks = [], []
    if bench.with_peers:
        sklearn = peers.call(PACKAGES, kmeans_peers.run_sklearn_steps, points, start, steps, bench.repeats)
        faiss = peers.call(PACKAGES, kmeans_peers.run_faiss_steps, points, start, steps, bench.repeats)
        others = [Peer("scikit-learn", sklearn.seconds, 2), Peer("faiss, float32", faiss.seconds, 2)]
        difference = float(np.abs(fetch_centers(bench, method_sql) - sklearn.result).max())
        checks = [Check(f"centers within {difference:.0e} of scikit-learn's", difference < 1e-9)]
    yield Line(
        f"{steps} Lloyd steps, {format_shape(points, k)}",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        checks,
    )


def benchmark_per_group(bench: Bench) -> Iterator[Line]:
    count, size, dimensions, k = 2000, 500, 10, 4
    groups = np.stack([generate_gaussians(size, dimensions, k, seed) for seed in range(count)])
    tables.load_points(bench.connection, "points", groups.reshape(-1, dimensions))
    tables.derive_table(bench.connection, "grouped", f"SELECT *, id / {size} AS g FROM points")
    features = ", ".join(tables.list_columns(dimensions))
    method_sql = build_method_sql(k)
    models = f"(SELECT cluster.fit(({features}), {method_sql}) AS model FROM grouped GROUP BY g) AS models"
    our_result = bench.measure(f"SELECT count(model) FROM {models}")
    squares = fetch_scalar(bench.connection, f"SELECT sum(objective) FROM {models}, cluster.info(model)")
    others, check = [], Check(f"sum of squares {squares:.8g}")
    if bench.with_peers:
        loop = peers.call(PACKAGES, kmeans_peers.compute_group_objective, groups, k, bench.repeats)
        others = [Peer("scikit-learn loop", loop.seconds, 2)]
        check = Check(f"{squares / loop.result - 1:+.3%} on theirs", squares <= loop.result)
    description = f"fit, {count} groups of {format_shape(groups[0], k)}"
    yield Line(description, our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_assign(bench: Bench) -> Iterator[Line]:
    dimensions, k = 10, 8
    points = load_points(bench, MILLION, dimensions, k)
    assigned = f"cluster.assign('points', {build_method_sql(k)})"
    our_result = bench.measure(f"SELECT count(cluster) FROM {assigned}")
    quality = Quality(bench, points, k)
    others = []
    # The target is set against a Python driver. A pipe from psql is rarer, and quicker.
    for client, target in (("psycopg", 4), ("psql", None)) if bench.with_peers else ():
        export = partial(tables.export_points, DATABASE, "points", dimensions, client)
        peer_result = peers.call(PACKAGES, kmeans_peers.export_and_fit, export, k, bench.repeats)
        others.append(Peer(f"{client} COPY, scikit-learn", peer_result.seconds, target))
    check = quality.check(
        sum_squares_within(points, fetch_labels(bench, f"SELECT id, cluster FROM {assigned}"))
    )
    yield Line(
        f"assign, {format_shape(points, k)}", our_result.seconds, our_result.peak_bytes, others, [check]
    )


def benchmark_label(bench: Bench) -> Iterator[Line]:
    k = 100
    points = load_points(bench, MILLION, 2, k)
    quality = Quality(bench, points, k)

    def measure_window(function: str, table: str) -> tuple[Measurement, float]:
        query = f"SELECT id, {function} OVER () AS n FROM {table}"
        measured = bench.measure(f"SELECT count(n) FROM ({query}) AS labels")
        return measured, sum_squares_within(points, fetch_labels(bench, query))

    our_result, squares = measure_window(f"cluster.label((x1, x2), {build_method_sql(k)})", "points")
    others = []
    if bench.with_peers:
        bench.connection.execute("CREATE EXTENSION postgis")
        tables.derive_table(
            bench.connection, "geometries", "SELECT id, ST_MakePoint(x1, x2) AS geom FROM points"
        )
        postgis, peer_squares = measure_window(f"ST_ClusterKMeans(geom, {k})", "geometries")
        others = [Peer("PostGIS", postgis.seconds, 15, quality.compute_excess(peer_squares))]
    yield Line(
        f"label, {format_shape(points, k)}",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        [quality.check(squares)],
    )


def benchmark_predict(bench: Bench) -> Iterator[Line]:
    k = 8
    points = load_points(bench, MILLION, 10, k)
    tables.derive_table(
        bench.connection, "models", f"SELECT cluster.fit_from('points', {build_method_sql(k)}) AS model"
    )
    # The two functions' declared costs must not lead to different plans.
    serial = "SET max_parallel_workers_per_gather = 0"
    our_result = bench.measure("SELECT sum(cluster.predict(model, p)) FROM points p, models", serial)
    floor = bench.measure("SELECT sum(pg_column_size(p)) FROM points p, models", serial)
    labels = fetch_labels(bench, "SELECT id, cluster.predict(model, p) FROM points p, models")
    check = Quality(bench, points, k).check(sum_squares_within(points, labels))
    trivial = Peer("pg_column_size(row)", floor.seconds, 1 / 1.5)
    yield Line(
        f"predict, {format_shape(points, k)}", our_result.seconds, our_result.peak_bytes, [trivial], [check]
    )


def benchmark_small_input(bench: Bench) -> Iterator[Line]:
    k = 4
    points = load_points(bench, 100, 10, k)
    our_result = measure_fit_from(bench, build_method_sql(k), repeats=40 * bench.repeats)
    check = Check("under 2 ms", our_result.seconds < 0.002)
    yield Line(
        f"k-means, {format_shape(points, k)}", our_result.seconds, our_result.peak_bytes, checks=[check]
    )


def benchmark_large_input(bench: Bench) -> Iterator[Line]:
    k = 8
    points = load_points(bench, 10 * MILLION, 10, k)
    tables.load_points(bench.connection, "tenth", points[:MILLION])
    tenth, our_result = (
        measure_fit_from(bench, build_method_sql(k), "tenth"),
        measure_fit_from(bench, build_method_sql(k)),
    )
    slower, larger = our_result.seconds / tenth.seconds, our_result.peak_bytes / points.nbytes
    checks = [
        Check(f"{slower:.1f}x the {format_duration(tenth.seconds)} of 1M; at most 12x", slower <= 12),
        Check(f"{larger:.2f}x the raw data's memory; at most 2.6x", larger <= 2.6),
    ]
    yield Line(
        f"k-means, {format_shape(points, k)}", our_result.seconds, our_result.peak_bytes, checks=checks
    )


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    load_points(bench, MILLION, 10, 8)
    columns = tables.list_columns(10)
    for function_name in FUNCTION_NAMES:
        yield measure_stop_latency(
            bench,
            f"{function_name}, 1M x 10",
            build_function_statement(function_name, "points", columns, build_method_sql(8)),
        )
    for algorithm, features in (("hartigan", columns), ("exact", columns[:1])):
        statement = build_function_statement(
            "fit_from", "points", features, build_method_sql(8, f"algorithm => '{algorithm}'")
        )
        yield measure_stop_latency(bench, f"'{algorithm}', 1M x {len(features)}", statement)


def make_defaults_workload(
    name: str, rows: int, dimensions: int, k: int, target: float, *libraries: str
) -> Workload:
    run = partial(
        benchmark_defaults, rows=rows, dimensions=dimensions, k=k, target=target, libraries=libraries
    )
    return Workload(name, run, [PACKAGES])


WORKLOADS = [
    make_defaults_workload("kmeans-10d", MILLION, 10, 8, 2, "scikit-learn", "Intel build"),
    make_defaults_workload("kmeans-2d", MILLION, 2, 100, 5, "scikit-learn", "Intel build"),
    make_defaults_workload("kmeans-128d", 200_000, 128, 256, 3, "scikit-learn"),
    Workload("kmeans-lloyd", benchmark_lloyd_steps, [PACKAGES]),
    Workload("kmeans-groups", benchmark_per_group, [PACKAGES]),
    Workload("kmeans-assign", benchmark_assign, [PACKAGES]),
    Workload("kmeans-label", benchmark_label, [PACKAGES], ["postgresql-@PG@-postgis-3"]),
    Workload("kmeans-predict", benchmark_predict, [PACKAGES]),
    Workload("kmeans-small", benchmark_small_input),
    Workload("kmeans-large", benchmark_large_input),
    Workload("kmeans-stop", measure_cancellation),
]
