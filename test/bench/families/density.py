"""DBSCAN and HDBSCAN. Each eps makes about four rows in five core rows, unless stated otherwise."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import density_peers
import peers
import tables
from datasets import Floats, generate_gaussians
from density_peers import FAST_HDBSCAN, SKLEARN
from functions import FUNCTION_NAMES, build_function_statement
from report import Check, Line, Peer, format_duration
from stopping import measure_stop_latency
from timing import Timed
from workload import Bench, Measurement, Workload

MILLION = 1_000_000
MIN_POINTS = 10
PLANE_EPS = 0.08
EARTH_RADIUS = 6_371_008.8


def build_dbscan_sql(eps: float, options: str = "scale => 'none'") -> str:
    return f"cluster.dbscan({eps}, {MIN_POINTS}, {options})"


def load_plane(bench: Bench) -> Floats:
    points = generate_gaussians(MILLION, 2, 100)
    tables.load_points(bench.connection, "points", points)
    return points


def measure_fit_from(bench: Bench, method_sql: str, table: str = "points") -> Measurement:
    """The model is built in full, with its rows, but stays on the server."""
    return bench.measure(f"SELECT cluster.fit_from('{table}', {method_sql}) IS NOT NULL")


def count_clusters_and_noise(bench: Bench, method_sql: str, table: str = "points") -> tuple[int, int]:
    query = (
        "SELECT max(cluster), count(*) FILTER (WHERE cluster = 0) "
        f"FROM cluster.assign('{table}', {method_sql})"
    )
    [(clusters, noise)] = bench.connection.execute(query)
    return clusters, noise


def check_agreement(our_result: tuple[int, int], peer_result: list[tuple[int, int]]) -> Check:
    text = f"{our_result[0]} clusters, {our_result[1]} noise"
    return (
        Check(f"{text}, as theirs", all(found == our_result for found in peer_result))
        if peer_result
        else Check(text)
    )


def benchmark_dbscan_against_libraries(
    bench: Bench, name: str, shape: tuple[int, int, int], eps: float, targets: dict[str, float | None]
) -> Iterator[Line]:
    points = generate_gaussians(*shape)
    tables.load_points(bench.connection, "points", points)
    our_result = measure_fit_from(bench, build_dbscan_sql(eps))
    runs: dict[str, Callable[..., Timed[tuple[int, int]]]] = {
        "R dbscan": density_peers.run_r_dbscan,
        "scikit-learn": partial(peers.call, SKLEARN, density_peers.run_sklearn_dbscan),
    }
    others, found = [], []
    for library, target in targets.items() if bench.with_peers else ():
        peer_result = runs[library](points, eps, MIN_POINTS, bench.repeats)
        others.append(Peer(library, peer_result.seconds, target))
        found.append(peer_result.result)
    check = check_agreement(count_clusters_and_noise(bench, build_dbscan_sql(eps)), found)
    yield Line(f"DBSCAN, {name}", our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_label(bench: Bench) -> Iterator[Line]:
    load_plane(bench)

    def measure_window(function: str, table: str) -> Measurement:
        labels = f"(SELECT {function} AS n FROM {table}) AS labels"
        return bench.measure(f"SELECT max(n), count(*) FILTER (WHERE n = 0) FROM {labels}")

    our_result = measure_window(f"cluster.label((x1, x2), {build_dbscan_sql(PLANE_EPS)}) OVER ()", "points")
    others, found = [], []
    if bench.with_peers:
        bench.connection.execute("CREATE EXTENSION postgis")
        tables.derive_table(
            bench.connection, "geometries", "SELECT id, ST_MakePoint(x1, x2) AS geom FROM points"
        )
        postgis = measure_window(
            f"coalesce(ST_ClusterDBSCAN(geom, {PLANE_EPS}, {MIN_POINTS}) OVER () + 1, 0)", "geometries"
        )
        others, found = [Peer("PostGIS", postgis.seconds, 12)], postgis.rows
    yield Line(
        "label, DBSCAN, 1M x 2",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        [check_agreement(our_result.rows[0], found)],
    )


def benchmark_dense(bench: Bench) -> Iterator[Line]:
    points = load_plane(bench)
    sparse = measure_fit_from(bench, build_dbscan_sql(PLANE_EPS))
    for eps in (1, 1000):
        neighbors = np.mean([(np.linalg.norm(points - point, axis=1) <= eps).sum() for point in points[:20]])
        our_result = measure_fit_from(bench, build_dbscan_sql(eps))
        checks = [
            Check(
                f"at most the sparse {format_duration(sparse.seconds)}", our_result.seconds <= sparse.seconds
            ),
            Check("under 400 MB", our_result.peak_bytes < 400 * 2**20),
        ]
        yield Line(
            f"DBSCAN, 1M x 2, {neighbors:.0f} near each",
            our_result.seconds,
            our_result.peak_bytes,
            checks=checks,
        )
    our_result = measure_fit_from(bench, f"cluster.dbscan(min_points => {MIN_POINTS})")
    yield Line("DBSCAN, 1M x 2, choosing eps", our_result.seconds, our_result.peak_bytes)


def benchmark_hdbscan(
    bench: Bench, rows: int, dimensions: int, sizes: tuple[int, ...], target: float
) -> Iterator[Line]:
    points = generate_gaussians(rows, dimensions, 8)
    tables.load_points(bench.connection, "points", points)
    for size in sizes:
        method_sql = f"cluster.hdbscan({size}, scale => 'none')"
        our_result = measure_fit_from(bench, method_sql)
        others = []
        if bench.with_peers:
            peer_result = peers.call(
                FAST_HDBSCAN, density_peers.run_fast_hdbscan, points, size, bench.repeats
            )
            clusters, noise = density_peers.count_clusters_and_noise(peer_result.result)
            others = [Peer("fast_hdbscan", peer_result.seconds, target, f"{clusters}, {noise}")]
        check = check_agreement(count_clusters_and_noise(bench, method_sql), [])
        yield Line(
            f"HDBSCAN({size}), {rows // 1000}k x {dimensions}",
            our_result.seconds,
            our_result.peak_bytes,
            others,
            [check],
        )


def benchmark_haversine(bench: Bench) -> Iterator[Line]:
    """Against the same locations as points in space."""
    degrees = generate_gaussians(500_000, 2, 100)
    latitude, longitude = np.radians(degrees).T
    across = np.cos(latitude)
    tables.load_points(bench.connection, "locations", degrees)
    space = np.column_stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])
    tables.load_points(bench.connection, "points", EARTH_RADIUS * space)
    for name, method in (
        ("DBSCAN", partial(build_dbscan_sql, 12_000)),
        ("HDBSCAN", "cluster.hdbscan(10, {})".format),
    ):
        our_result = measure_fit_from(bench, method("metric => 'haversine'"), "locations")
        straight = Peer("3-D Euclidean", measure_fit_from(bench, method("scale => 'none'")).seconds, 0.5)
        check = check_agreement(
            count_clusters_and_noise(bench, method("metric => 'haversine'"), "locations"), []
        )
        yield Line(f"{name}, haversine, 500k", our_result.seconds, our_result.peak_bytes, [straight], [check])


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    load_plane(bench)
    tables.load_points(bench.connection, "wide", generate_gaussians(20_000, 128, 8))
    for function_name in FUNCTION_NAMES:
        statement = build_function_statement(
            function_name, "points", tables.list_columns(2), build_dbscan_sql(PLANE_EPS)
        )
        yield measure_stop_latency(bench, f"{function_name}, DBSCAN, 1M x 2", statement)
    for table, dimensions, shape in (("points", 2, "1M x 2"), ("wide", 128, "20k x 128")):
        statement = build_function_statement(
            "fit_from", table, tables.list_columns(dimensions), "cluster.hdbscan()"
        )
        yield measure_stop_latency(bench, f"HDBSCAN, {shape}", statement)


def make_dbscan_workload(
    name: str, description: str, shape: tuple[int, int, int], eps: float, targets: dict[str, float | None]
) -> Workload:
    run = partial(benchmark_dbscan_against_libraries, name=description, shape=shape, eps=eps, targets=targets)
    return Workload(name, run, [SKLEARN], ["r-cran-dbscan"])


WORKLOADS = [
    make_dbscan_workload(
        "dbscan-2d", "1M x 2", (MILLION, 2, 100), PLANE_EPS, {"R dbscan": 8.5, "scikit-learn": None}
    ),
    make_dbscan_workload(
        "dbscan-5d", "200k x 5", (200_000, 5, 8), 0.64, {"R dbscan": 4, "scikit-learn": None}
    ),
    make_dbscan_workload("dbscan-20d", "100k x 20", (100_000, 20, 8), 4, {"scikit-learn": 2}),
    make_dbscan_workload("dbscan-128d", "50k x 128", (50_000, 128, 8), 14.5, {"scikit-learn": 3}),
    Workload("dbscan-label", benchmark_label, debian=["postgresql-@PG@-postgis-3"]),
    Workload("dbscan-dense", benchmark_dense),
    Workload(
        "hdbscan-5d",
        partial(benchmark_hdbscan, rows=200_000, dimensions=5, sizes=(5, 15), target=10),
        [FAST_HDBSCAN],
    ),
    Workload(
        "hdbscan-20d",
        partial(benchmark_hdbscan, rows=30_000, dimensions=20, sizes=(5,), target=2),
        [FAST_HDBSCAN],
    ),
    Workload("density-haversine", benchmark_haversine),
    Workload("density-stop", measure_cancellation),
]
