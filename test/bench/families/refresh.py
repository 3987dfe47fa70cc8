"""cluster.refresh, beside the two other ways to bring a table of cluster assignments up to date."""

import statistics
import time
from collections.abc import Iterator

import peers
import refresh_peers
import tables
from backend import Connection, connect
from datasets import generate_gaussians
from kmeans_peers import PACKAGES
from report import Check, Line, Peer
from stopping import measure_stop_latency
from workload import DATABASE, Bench, Workload

ROWS, DIMENSIONS, K = 1_000_000, 10, 8
METHOD = f"cluster.kmeans({K}, scale => 'none')"
REWRITE = f"""
    CREATE TABLE rewritten AS SELECT id, cluster FROM cluster.assign('points', {METHOD});
    ALTER TABLE rewritten ADD PRIMARY KEY (id)
"""


def build_refresh_sql(target: str = "segments", source: str = "points", options: str = "") -> str:
    return f"SELECT rows_moved FROM cluster.refresh('{target}', '{source}', {METHOD}{options})"


def wrap_in_rollback(statement: str) -> str:
    """One statement that does the work and undoes it, so that it can be measured again."""
    return f"SELECT rolled_back($run${statement}$run$)"


def load_points(connection: Connection) -> None:
    tables.load_points(connection, "points", generate_gaussians(ROWS, DIMENSIONS, K))
    connection.execute("""
        CREATE FUNCTION rolled_back(work text) RETURNS void LANGUAGE plpgsql
        AS 'BEGIN EXECUTE work; RAISE no_data_found; EXCEPTION WHEN no_data_found THEN END'
    """)


def change_rows(connection: Connection, run_index: int) -> None:
    """1% of the rows move next to some other row, and so mostly to another cluster."""
    changes = ", ".join(f"{column} = other.{column} + 0.01" for column in tables.list_columns(DIMENSIONS))
    connection.execute(f"""
        UPDATE points SET {changes} FROM points other
        WHERE points.id % 100 = {run_index}
          AND other.id = points.id + 50 - {run_index} AND other.id % 100 = 50
    """)
    connection.execute("VACUUM points")


def measure_seconds(connection: Connection, statement: str) -> float:
    start = time.perf_counter()
    connection.execute(statement)
    return time.perf_counter() - start


def benchmark_refresh(bench: Bench) -> Iterator[Line]:
    load_points(bench.connection)
    our_result, rewrites = [], []
    with connect(DATABASE) as connection:
        yield Line("refresh, first run, 1M x 10", measure_seconds(connection, build_refresh_sql()))
        for run_index in range(1 + bench.repeats):
            change_rows(bench.connection, run_index)
            our_result.append(measure_seconds(connection, build_refresh_sql()))
            rewrites.append(measure_seconds(connection, REWRITE))
            connection.execute("DROP TABLE rewritten")
        [(moved,)] = connection.execute("SELECT rows_moved FROM segments_runs ORDER BY run DESC LIMIT 1")
    unchanged = bench.measure(build_refresh_sql())

    change_rows(bench.connection, 1 + bench.repeats)
    peak = bench.measure(wrap_in_rollback(build_refresh_sql()), repeats=1).peak_bytes
    others = [Peer("CREATE TABLE AS, key", statistics.median(rewrites[1:]), 2)]
    # As for assign, the target is set against a Python driver. A pipe from psql is rarer, and quicker.
    for client, target in (("psycopg", 5), ("psql", None)) if bench.with_peers else ():
        peer_call = (refresh_peers.export_fit_and_load, DATABASE, DIMENSIONS, K, client, bench.repeats)
        others.append(Peer(f"{client}, scikit-learn, load", peers.call(PACKAGES, *peer_call), target))
    yield Line(
        "refresh, 1% changed", statistics.median(our_result[1:]), peak, others, [Check(f"{moved} rows moved")]
    )
    yield Line("refresh, nothing changed", unchanged.seconds, unchanged.peak_bytes)


def benchmark_history(bench: Bench) -> Iterator[Line]:
    """Two targets follow the same source. History may add 30% to a run in which 1% of the rows change."""
    load_points(bench.connection)
    statements = [build_refresh_sql("with_history", options=", history => true"), build_refresh_sql()]
    with connect(DATABASE) as connection:
        first_runs = [measure_seconds(connection, statement) for statement in statements]
        later_runs = []
        for run_index in range(1 + bench.repeats):
            change_rows(bench.connection, run_index)
            later_runs.append([measure_seconds(connection, statement) for statement in statements])
    yield Line(
        "refresh with history, first run", first_runs[0], None, [Peer("no history", first_runs[1], None)]
    )
    with_history, without_history = map(statistics.median, zip(*later_runs[1:], strict=True))
    yield Line(
        "refresh with history, 1% changed", with_history, None, [Peer("no history", without_history, 1 / 1.3)]
    )


def benchmark_other_inputs(bench: Bench) -> Iterator[Line]:
    """Keys and options that no target names, to show performance cliffs."""
    load_points(bench.connection)
    features = ", ".join(tables.list_columns(DIMENSIONS))
    inputs = {
        "refit => false": ("id", ", refit => false"),
        "text key": ("id::text", ""),
        "key of two columns": ("id / 1000 AS a, id % 1000 AS b", ", key => '{a,b}'"),
        "1,000 groups": ("id, id / 1000 AS g", ", group_by => '{g}'"),
    }
    for run_index, (name, (columns, options)) in enumerate(inputs.items()):
        target, source = f"segments{run_index}", f"SELECT {columns}, {features} FROM points"
        bench.connection.execute(build_refresh_sql(target, source, options.removeprefix(", refit => false")))
        change_rows(bench.connection, run_index)
        our_result = bench.measure(wrap_in_rollback(build_refresh_sql(target, source, options)))
        yield Line(f"refresh, {name}", our_result.seconds, our_result.peak_bytes)


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    load_points(bench.connection)
    yield measure_stop_latency(bench, "first refresh, 1M x 10", wrap_in_rollback(build_refresh_sql()))
    bench.connection.execute(build_refresh_sql())
    change_rows(bench.connection, 0)
    yield measure_stop_latency(bench, "later refresh, 1M x 10", wrap_in_rollback(build_refresh_sql()))


WORKLOADS = [
    Workload("refresh-incremental", benchmark_refresh, [PACKAGES]),
    Workload("refresh-history", benchmark_history),
    Workload("refresh-inputs", benchmark_other_inputs),
    Workload("refresh-stop", measure_cancellation),
]
