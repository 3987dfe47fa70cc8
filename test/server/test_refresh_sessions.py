"""cluster.refresh beside other sessions, under interrupts, as an ordinary role, and across a dump."""

import time

import pytest
from psycopg.errors import InsufficientPrivilege, SerializationFailure

from backend import fetch_scalar, wait_until
from clients import run_command, run_psql
from interrupts import BackgroundStatement, append_sleep

SOURCE = """
    CREATE EXTENSION pg_clustering;
    CREATE TABLE people AS SELECT id, id % 6 / 3 * 10 + id % 6 / 5 * 10 + id % 7 / 7.0::float8 AS x
    FROM generate_series(1, 6000) AS id;
"""
REFRESH = (
    "SELECT run, rows_moved, refitted "
    "FROM cluster.refresh('seg', 'people', cluster.kmeans(3), max_moved => 1)"
)
# 2,000 rows go from the largest cluster to the smallest.
MIGRATE = "UPDATE people SET x = x + 20 WHERE id % 6 < 2"
STATE = """
    SELECT (SELECT md5(string_agg(s::text, '' ORDER BY id)) FROM seg_named s),
           (SELECT array_agg(c::text ORDER BY cluster) FROM seg_clusters c),
           (SELECT array_agg(run ORDER BY run) FROM seg_runs)
"""


@pytest.fixture
def sessions(new_database, open_session):
    """Opens sessions on a database that has `people`."""
    database = new_database()
    open_session(database).execute(SOURCE)
    return lambda user=None: open_session(database, user)


def fetch_state(session):
    return session.execute(STATE).fetchone()


def start_blocked_statement(session, observer, statement):
    running = BackgroundStatement(session, observer, statement)
    wait_until(lambda: running.get_activity("wait_event_type") == "Lock", "the statement to wait for a lock")
    return running


def test_refresh_is_atomic_and_does_not_block_readers(sessions):
    writer, reader = sessions(), sessions()
    writer.execute(REFRESH)
    before = fetch_state(reader)
    writer.execute(MIGRATE)
    reader.execute("SET lock_timeout = '1ms'")
    with writer.transaction():
        assert writer.execute(REFRESH).fetchone() == (2, 2000, True)
        assert fetch_state(reader) == before
        assert fetch_scalar(reader, "SELECT sum(rows) FROM cluster.moves('seg')") == 6000
        after = fetch_state(writer)
    assert fetch_state(reader) == after
    assert all(old != new for old, new in zip(before, after, strict=True))


def test_reader_does_not_block_refresh(sessions):
    writer, reader = sessions(), sessions()
    writer.execute(f"{REFRESH}; {MIGRATE}; SET lock_timeout = '1ms'")
    with reader.transaction():
        fetch_state(reader)
        assert writer.execute(REFRESH).fetchone() == (2, 2000, True)


@pytest.mark.parametrize("earlier_runs", [0, 1])
@pytest.mark.parametrize("isolation", ["read committed", "repeatable read", "serializable"])
def test_concurrent_refreshes_are_serialized(sessions, observer, earlier_runs, isolation):
    first, second = sessions(), sessions()
    for _ in range(earlier_runs):
        first.execute(REFRESH)
    second.execute(f"SET default_transaction_isolation = '{isolation}'")
    with first.transaction():
        first.execute(f"{MIGRATE}; {REFRESH}")
        running = start_blocked_statement(second, observer, REFRESH)
    if isolation != "read committed":
        assert running.wait_for_sqlstate() == SerializationFailure.sqlstate
        second.execute(REFRESH)
    else:
        assert running.wait_for_sqlstate() is None
    # Had it read the source as it was before the wait, it would have moved the rows back.
    last = "SELECT run, rows_moved, refitted FROM seg_runs ORDER BY run DESC LIMIT 1"
    assert first.execute(last).fetchone() == (earlier_runs + 2, 0, False)


def test_first_run_takes_over_from_one_that_rolls_back(sessions, observer):
    first, second = sessions(), sessions()
    with first.transaction(force_rollback=True):
        first.execute(REFRESH)
        running = start_blocked_statement(second, observer, REFRESH)
    assert running.wait_for_sqlstate() is None
    assert fetch_state(first)[2] == [1]


def test_name_edited_during_run_is_kept(sessions, observer):
    writer, editor = sessions(), sessions()
    writer.execute(f"{REFRESH}; {MIGRATE}")
    with editor.transaction():
        editor.execute("UPDATE seg_clusters SET name = 'loyal' WHERE cluster = 3")
        running = start_blocked_statement(writer, observer, REFRESH)
    assert running.wait_for_sqlstate() is None
    assert writer.execute("SELECT name, size FROM seg_clusters WHERE cluster = 3").fetchone() == (
        "loyal",
        3000,
    )


@pytest.mark.parametrize("interrupt_kind", ["cancel", "terminate"])
def test_interrupt_preserves_last_run(sessions, observer, interrupt_kind):
    owner = sessions()
    owner.execute(f"{REFRESH}; {MIGRATE}; UPDATE people SET id = -id WHERE id <= 1000")
    before = fetch_state(owner)
    with owner.transaction(force_rollback=True):
        started = time.perf_counter()
        owner.execute(REFRESH)
        total_seconds = time.perf_counter() - started

    for delay in range(10):
        running = BackgroundStatement(sessions(), observer, append_sleep(REFRESH))
        time.sleep(total_seconds * delay / 8)
        assert running.stop(interrupt_kind).sqlstate in ("57014", "57P01")
        assert fetch_state(owner) == before
    # These catch it for certain between its writes.
    for table in ("seg_clusters", "seg_runs"):
        with owner.transaction():
            owner.execute(f"LOCK TABLE {table} IN SHARE MODE")
            start_blocked_statement(sessions(), observer, REFRESH).stop(interrupt_kind)
        assert fetch_state(owner) == before
    assert owner.execute(REFRESH).fetchone()[0] == 2


def test_ordinary_role_owns_its_tables_and_reads_with_its_rights(sessions):
    owner = sessions()
    owner.execute("""
        CREATE ROLE marketer LOGIN;
        CREATE SCHEMA marketer AUTHORIZATION marketer;
        ALTER TABLE people ENABLE ROW LEVEL SECURITY;
        CREATE POLICY first_sixty ON people USING (id <= 60);
        SELECT cluster.refresh('public.theirs', 'people', cluster.kmeans(3));
        GRANT SELECT ON theirs, theirs_clusters, theirs_runs TO marketer;
    """)
    marketer = sessions("marketer")
    with pytest.raises(InsufficientPrivilege, match="people"):
        marketer.execute(REFRESH)
    owner.execute("GRANT SELECT ON people TO marketer")
    marketer.execute(REFRESH)
    assert fetch_scalar(marketer, "SELECT count(*) FROM marketer.seg_named") == 60
    owners = "SELECT array_agg(DISTINCT relowner::regrole::text) FROM pg_class WHERE relname ~ '^seg'"
    assert fetch_scalar(owner, owners) == ["marketer"]
    for target in ("theirs", "public.mine"):
        with pytest.raises(InsufficientPrivilege):
            marketer.execute(REFRESH.replace("seg", target))


def test_refresh_continues_after_restore(sessions, new_database, open_session, tmp_path):
    original = sessions()
    grouped = (
        "SELECT run, rows_moved, refitted FROM cluster.refresh('local', "
        "'SELECT id::text, x, nullif(id % 5, 0) AS g FROM people', cluster.kmeans(3), group_by => '{g}', "
        "max_moved => 1)"
    )
    original.execute(f"{REFRESH}; {grouped}; UPDATE seg_clusters SET name = 'n' || cluster")
    original.execute(f"{MIGRATE}; {REFRESH}; {grouped}")
    dump, database = tmp_path / "dump", new_database()
    run_command("pg_dump", "--no-comments", f"--file={dump}", original.info.dbname)
    run_psql(database, dump.read_text())

    restored = open_session(database)
    for refresh in (REFRESH, grouped):
        assert restored.execute(refresh).fetchone() == (3, 0, False)
    restored.execute("UPDATE people SET x = x + 10 WHERE id = 3")
    for refresh in (REFRESH, grouped):
        assert restored.execute(refresh).fetchone() == (4, 1, False)
    clusters = restored.execute("SELECT cluster, name, size FROM seg_clusters ORDER BY 1").fetchall()
    assert clusters == [(1, "n1", 1000), (2, "n2", 1999), (3, "n3", 3001)]
