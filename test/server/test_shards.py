"""A coordinator and three real shards, through postgres_fdw and, where it is installed, Citus."""

import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from backend import connect, fetch_scalar, wait_until
from interrupts import BackgroundStatement
from shards import create_sharded_table, start_servers

COLUMNS = "id bigint, a float8, b numeric, day date, kind text"
ROWS = """
    SELECT id, id % 4 * 5 + sin(id) + sin(id * 1.7),
           round((id % 4 % 3 * 90 + 20 * cos(id * 0.3))::numeric, 2),
           date '2020-01-01' + (id % 4 * 200 + id % 97)::int, 'kind ' || (id % 4 + id % 11 / 10) % 3
    FROM generate_series({first}, {last}, {step}) id
"""
SHARD_ROWS = 60_000
METHODS = ["cluster.kmeans(4)", "cluster.fcm(4)", "cluster.em(4)"]


class CountingRelay:
    """Stands between the coordinator and a shard's socket, and counts the bytes in both directions."""

    def __init__(self, shard, directory):
        self.bytes = 0
        self.directory = directory
        self._target = str(shard.directory / ".s.PGSQL.5432")
        self._listener = socket.create_server(str(directory / ".s.PGSQL.5432"), family=socket.AF_UNIX)
        (directory / ".s.PGSQL.5432").chmod(0o777)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, _ = self._listener.accept()
            far = socket.socket(socket.AF_UNIX)
            far.connect(self._target)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                self.bytes += len(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def add_rows(shards, first, count):
    for number, shard in enumerate(shards):
        with shard.connect() as connection:
            rows = ROWS.format(first=first + number, last=first + 3 * count - 1, step=3)
            connection.execute(f"CREATE TABLE IF NOT EXISTS spread ({COLUMNS}); INSERT INTO spread {rows}")


@pytest.fixture(scope="module")
def cluster():
    with start_servers(3) as shards, tempfile.TemporaryDirectory(dir="/tmp") as top, connect() as coordinator:
        Path(top).chmod(0o755)
        relays = []
        for number, shard in enumerate(shards):
            Path(top, str(number)).mkdir(0o755)
            relays.append(CountingRelay(shard, Path(top, str(number))))
        add_rows(shards, 1, SHARD_ROWS)
        create_sharded_table(coordinator, "spread", COLUMNS, [relay.directory for relay in relays])
        coordinator.execute(f"CREATE TABLE gathered ({COLUMNS})")
        coordinator.execute("INSERT INTO gathered " + ROWS.format(first=1, last=3 * SHARD_ROWS, step=1))
        yield shards, relays
        coordinator.execute("DROP TABLE spread, gathered; DROP EXTENSION postgres_fdw CASCADE")


def fetch_fit_result(session, table, method):
    return session.execute(
        f"SELECT objective, rows, path FROM cluster.info(cluster.fit_from('{table}', {method}))"
    ).fetchone()


def capture_notices(session, statement):
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    session.execute(statement)
    return "\n".join(notices)


@pytest.mark.parametrize("method", METHODS)
def test_sharded_objective_matches_single_server(session, cluster, method):
    objective, rows, _ = fetch_fit_result(session, "gathered", method)
    assert fetch_fit_result(session, "spread", method) == (
        pytest.approx(objective, rel=1e-3),
        rows,
        "sharded",
    )


@pytest.mark.parametrize("excluded", ["{}", "{kind}"])
def test_shards_summarize_concurrently(session, cluster, excluded):
    session.execute(
        "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_level = notice;"
        "SET auto_explain.log_nested_statements = on; SET auto_explain.log_verbose = on"
    )
    plans = capture_notices(
        session, f"SELECT cluster.fit_from('spread', {METHODS[0]}, exclude => '{excluded}')"
    )
    assert plans.count("Remote SQL: SELECT cluster.sample(") == 3
    assert plans.count("Remote SQL: SELECT cluster.binary_step(") >= 3
    assert (
        plans.count("Async Foreign Scan")
        == plans.count("Remote SQL: SELECT cluster.")
        == plans.count("Remote SQL")
    )


@pytest.mark.parametrize("method", METHODS)
def test_model_is_independent_of_how_rows_are_split(session, cluster, method):
    fit = f"SELECT cluster.fit_from(%s, {method})::jsonb #- '{{fit,facts,path}}'"
    # Under this budget both fits draw samples of the same size.
    session.execute("SET cluster.max_memory = '8MB'")
    assert fetch_scalar(session, fit, "spread") == fetch_scalar(session, fit, "gathered")


def test_row_security_on_parent_is_not_bypassed(session, cluster):
    with session.transaction(force_rollback=True):
        session.execute(
            "CREATE ROLE shard_reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO shard_reader;"
            "ALTER TABLE spread ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON spread USING (id <= 100);"
            "SET ROLE shard_reader"
        )
        assert fetch_fit_result(session, "spread", METHODS[0])[1:] == (100, "memory")


def test_many_local_partitions_share_one_sample(session, cluster):
    with session.transaction(force_rollback=True):
        session.execute(
            f"CREATE TABLE mixed ({COLUMNS}) PARTITION BY RANGE (id);"
            "CREATE FOREIGN TABLE archive PARTITION OF mixed FOR VALUES FROM (0) TO (1000000) "
            "SERVER spread_0 OPTIONS (table_name 'spread')"
        )
        for first in range(1_000_000, 1_120_000, 6000):
            # A partition may have its columns in another order.
            session.execute(
                f"CREATE TABLE part_{first} (kind text, day date, b numeric, a float8, id bigint);"
                f"ALTER TABLE mixed ATTACH PARTITION part_{first} "
                f"FOR VALUES FROM ({first}) TO ({first + 6000})"
            )
        session.execute("INSERT INTO mixed " + ROWS.format(first=1_000_000, last=1_119_999, step=1))
        objective, rows, _ = fetch_fit_result(session, "SELECT * FROM mixed", METHODS[0])
        session.execute("SET LOCAL cluster.max_memory = '4MB'")
        assert fetch_fit_result(session, "mixed", METHODS[0]) == (
            pytest.approx(objective, rel=1e-3),
            rows,
            "sharded",
        )


@pytest.mark.parametrize("method", METHODS)
def test_refresh_fits_on_shards(session, cluster, method):
    def refresh(features):
        call = f"cluster.refresh('seg', 'spread', {method}, features => '{features}')"
        return session.execute(
            f"SELECT rows_moved, refitted, (cluster.info(model)).path FROM {call}"
        ).fetchone()

    with session.transaction(force_rollback=True):
        assert refresh("{a,b,day}") == (0, True, "sharded")
        assert refresh("{a,b,day}") == (0, False, "sharded")
        assert refresh("{b,day}") == (0, True, "sharded")
        # The clusters are id % 4.
        assert fetch_scalar(session, "SELECT count(DISTINCT (id % 4, cluster)) FROM seg") == 4
        assert fetch_scalar(session, "SELECT count(cluster) = (SELECT count(*) FROM spread) FROM seg")


def test_bytes_moved_do_not_grow_with_rows(session, cluster):
    shards, relays = cluster

    def count_transferred_bytes():
        before = sum(relay.bytes for relay in relays)
        rows = fetch_fit_result(session, "spread", METHODS[0])[1]
        return rows, sum(relay.bytes for relay in relays) - before

    rows, few = count_transferred_bytes()
    add_rows(shards, 3 * SHARD_ROWS + 1, 2 * SHARD_ROWS)
    assert count_transferred_bytes() == (3 * rows, pytest.approx(few, rel=0.01))


def test_shard_that_stops_raises_clean_error(session, observer, cluster):
    shards, _ = cluster
    with shards[1].connect() as blocker:
        blocker.execute("BEGIN; LOCK TABLE spread")
        running = BackgroundStatement(session, observer, f"SELECT cluster.fit_from('spread', {METHODS[0]})")
        wait_until(
            lambda: fetch_scalar(blocker, "SELECT count(*) FROM pg_locks WHERE NOT granted"),
            "the pass to reach the shard",
        )
        shards[1].stop_immediately()
        assert running.wait_for_sqlstate().startswith("08")
        blocker.close()
    assert fetch_fit_result(session, "gathered", METHODS[0])[2] == "memory"


def test_citus_workers_summarize_their_own_rows(observer):
    if not fetch_scalar(observer, "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'"):
        pytest.skip("Citus is not installed")
    settings = [
        "shared_preload_libraries=citus",
        "citus.enable_statistics_collection=off",
        "citus.node_conninfo=sslmode=disable",
    ]
    with start_servers(3, settings) as nodes, nodes[0].connect() as coordinator:
        for node in nodes:
            with node.connect() as connection:
                connection.execute("CREATE EXTENSION citus")
        coordinator.execute("SELECT citus_set_coordinator_host(%s, 5432)", [str(nodes[0].directory)])
        for worker in nodes[1:]:
            coordinator.execute("SELECT citus_add_node(%s, 5432)", [str(worker.directory)])
        coordinator.execute(
            f"SET citus.shard_count = 4; CREATE TABLE gathered ({COLUMNS}); CREATE TABLE spread ({COLUMNS})"
        )
        coordinator.execute("SELECT create_distributed_table('spread', 'id')")
        coordinator.execute("INSERT INTO gathered " + ROWS.format(first=1, last=4 * SHARD_ROWS, step=1))
        coordinator.execute("INSERT INTO spread SELECT * FROM gathered")

        for method in METHODS:
            objective, rows, _ = fetch_fit_result(coordinator, "gathered", method)
            assert fetch_fit_result(coordinator, "spread", method) == (
                pytest.approx(objective, rel=1e-3),
                rows,
                "sharded",
            )
        coordinator.execute("SET citus.log_remote_commands = on")
        commands = capture_notices(coordinator, f"SELECT cluster.fit_from('spread', {METHODS[0]})")
        assert commands.count("worker_partial_agg") >= 8
        with pytest.raises(psycopg.errors.DataException):
            coordinator.execute("SELECT cluster.merge(kind::bytea) FROM spread")
