"""k-means under size constraints and max_radius."""

from collections.abc import Iterator
from functools import partial

from psycopg.errors import QueryCanceled

import tables
from backend import fetch_scalar
from families.kmeans import MILLION, build_method_sql, format_shape, load_points, measure_fit_from
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import Bench, Workload

POSTGIS_TIMEOUT_SECONDS = 40


def benchmark_sizes(bench: Bench) -> Iterator[Line]:
    k = 8
    points = load_points(bench, MILLION, 10, k)
    unconstrained = Peer("unconstrained", measure_fit_from(bench, build_method_sql(k)).seconds, 1 / 4)
    for option, limit in ((f"max_size => {MILLION // k}", MILLION // k), ("max_share => 0.14", 140_000)):
        method_sql = build_method_sql(k, option)
        result = measure_fit_from(bench, method_sql)
        largest = fetch_scalar(
            bench.connection,
            f"SELECT max(size) FROM cluster.clusters(cluster.fit_from('points', {method_sql}))",
        )
        check = Check(f"largest cluster {largest:.0f}", largest <= limit)
        description = f"{option.split()[0]}, {format_shape(points, k)}"
        yield Line(description, result.seconds, result.peak_bytes, [unconstrained], [check])
    statement = f"SELECT cluster.fit_from('points', {build_method_sql(k, 'max_share => 0.125')})"
    yield measure_stop_latency(bench, "max_share, 1M x 10", statement)


def benchmark_radius(bench: Bench, row_count: int) -> Iterator[Line]:
    points = load_points(bench, row_count, 2, 100)
    radius = float(points.std()) / 20

    def build_statement(function: str, table: str) -> str:
        return f"SELECT count(DISTINCT n) FROM (SELECT {function} OVER () AS n FROM {table}) AS labels"

    result = bench.measure(
        build_statement(f"cluster.label((x1, x2), cluster.kmeans(1, max_radius => {radius}))", "points")
    )
    cluster_count = result.rows[0][0]
    others, check = [], Check(f"{cluster_count} clusters")
    if bench.with_peers:
        bench.connection.execute("CREATE EXTENSION postgis")
        tables.derive_table(bench.connection, "geometries", "SELECT ST_MakePoint(x1, x2) AS geom FROM points")
        try:
            postgis = bench.measure(
                build_statement(f"ST_ClusterKMeans(geom, 1, {radius})", "geometries"),
                f"SET statement_timeout = '{POSTGIS_TIMEOUT_SECONDS}s'",
            )
            others = [Peer("PostGIS", postgis.seconds, 10)]
            peer_count = postgis.rows[0][0]
            check = Check(f"{cluster_count} clusters, theirs {peer_count}", cluster_count <= peer_count)
        except QueryCanceled:
            others = [Peer("PostGIS, at its timeout", POSTGIS_TIMEOUT_SECONDS, 10)]
    yield Line(f"max_radius, {row_count // 1000}k x 2", result.seconds, result.peak_bytes, others, [check])


POSTGIS = ["postgresql-@PG@-postgis-3"]
WORKLOADS = [
    Workload("constraints-sizes", benchmark_sizes),
    Workload("constraints-radius-15k", partial(benchmark_radius, row_count=15_000), debian=POSTGIS),
    Workload("constraints-radius-310k", partial(benchmark_radius, row_count=310_000), debian=POSTGIS),
]
