"""A target that 0.1.0 created migrates at its next run."""

import pytest
from psycopg.errors import ObjectNotInPrerequisiteState

from backend import connect, fetch_scalar, wait_until
from clients import ROOT, run_psql
from interrupts import BackgroundStatement
from targets import fetch_rows

TARGETS = {"segments": "cluster.agglomerative(3)", "by_shop": "cluster.kmeans(3)"}
MARKERS = "SELECT conname FROM pg_constraint WHERE contype = 'c' AND conrelid = '{}_runs'::regclass"
COLUMNS = """
    SELECT attname, atttypid::regtype::text, attnotnull FROM pg_attribute
    WHERE attrelid = '{}'::regclass AND attnum > 0 ORDER BY attnum
"""


@pytest.fixture(scope="module")
def template():
    with connect() as connection:
        connection.execute("CREATE DATABASE targets_0_1_0")
        run_psql("targets_0_1_0", (ROOT / "test/server/fixtures/release_0_1_0.sql").read_text())
        yield "targets_0_1_0"
        connection.execute("DROP DATABASE targets_0_1_0 WITH (FORCE)")


@pytest.fixture
def old(template, open_session):
    session = open_session(template)
    with session.transaction(force_rollback=True):
        yield session


def build_refresh_sql(target, options=""):
    call = f"cluster.refresh('{target}', 'visitors', {TARGETS[target]}{options})"
    return f"SELECT run, rows, rows_moved FROM {call}"


@pytest.mark.parametrize("target", TARGETS)
def test_migration_keeps_rows_names_runs_and_views(old, target):
    for suffix in ["", "_named", "_clusters", "_runs"]:
        old.execute(f"CREATE VIEW user_view{suffix} AS SELECT * FROM {target}{suffix}")
    queries = [
        *(f"SELECT v::text FROM user_view{suffix} v ORDER BY 1" for suffix in ["", "_named", "_clusters"]),
        "SELECT to_jsonb(v) - 'model', cluster.info(model)::text FROM user_view_runs v "
        "WHERE run <= 2 ORDER BY 1",
        f"SELECT * FROM cluster.moves('{target}', 1, 2)",
    ]
    expected = [fetch_rows(old, query) for query in queries]
    assert all(expected)

    assert fetch_rows(old, build_refresh_sql(target, ", dry_run => true")) == [(3, 36, 0)]
    assert fetch_rows(old, MARKERS.format(target)) == [("pg_clustering_runs_v1",)]
    # The call omits the exclude and group_by of the earlier runs.
    assert fetch_rows(old, build_refresh_sql(target, ", history => true")) == [(3, 36, 0)]
    assert fetch_rows(old, MARKERS.format(target)) == [("pg_clustering_runs_v2",)]
    assert [fetch_rows(old, query) for query in queries] == expected
    assert fetch_scalar(old, f"SELECT settings -> 'features' FROM {target}_runs WHERE run = 3 LIMIT 1") == [
        "x",
        "y",
    ]

    group_by = "'{shop}'" if target == "by_shop" else "NULL"
    old.execute(
        f"SELECT FROM cluster.refresh('fresh', 'visitors', cluster.kmeans(3), group_by => {group_by})"
    )
    for suffix in ["_clusters", "_runs"]:
        assert fetch_rows(old, COLUMNS.format(target + suffix)) == fetch_rows(
            old, COLUMNS.format("fresh" + suffix)
        )


def test_unknown_keep_runs_deletes_no_run(old):
    old.execute("UPDATE segments_runs SET run = 400 WHERE run = 2")
    runs = "SELECT array_agg(run ORDER BY run) FROM segments_runs"
    for _ in range(2):
        old.execute(build_refresh_sql("segments"))
    assert fetch_scalar(old, runs) == [1, 400, 401, 402]
    old.execute(build_refresh_sql("segments", ", keep_runs => 30"))
    assert fetch_scalar(old, runs) == [400, 401, 402, 403]


def test_identifier_stays_feature(old):
    old.execute("""
        ALTER VIEW visitors RENAME y TO store_id;
        UPDATE by_shop_runs SET model = replace(model::text, '"y"', '"store_id"')::cluster.model
    """)
    assert fetch_rows(old, build_refresh_sql("by_shop")) == [(3, 36, 0)]
    features = "SELECT DISTINCT (cluster.info(model)).features FROM by_shop_runs WHERE run = 3"
    assert fetch_scalar(old, features) == ["x", "store_id"]


def test_role_with_column_privileges_migrates_target(old):
    columns = ", ".join(name for name, *_ in fetch_rows(old, COLUMNS.format("by_shop_runs")))
    old.execute(f"""
        CREATE ROLE migrating_job;
        GRANT ALL ON visitors, by_shop, by_shop_clusters TO migrating_job;
        GRANT DELETE, SELECT ({columns}), INSERT ({columns}) ON by_shop_runs TO migrating_job;
        SET LOCAL ROLE migrating_job
    """)
    assert [fetch_rows(old, build_refresh_sql("by_shop")) for _ in range(2)] == [[(3, 36, 0)], [(4, 36, 0)]]


def test_users_column_with_new_name_is_reported(old):
    old.execute("ALTER TABLE segments_clusters ADD retired date")
    with pytest.raises(ObjectNotInPrerequisiteState, match='has a column "retired"'):
        old.execute(build_refresh_sql("segments"))


def test_waiting_refresh_does_not_deadlock_with_migration(old, template, open_session, observer):
    old.execute("LOCK by_shop IN SHARE ROW EXCLUSIVE MODE")
    waiting = BackgroundStatement(open_session(template), observer, build_refresh_sql("by_shop"))
    wait_until(lambda: waiting.get_activity("wait_event_type") == "Lock", "the second refresh to wait")
    assert fetch_rows(old, build_refresh_sql("by_shop")) == [(3, 36, 0)]
    assert waiting.get_activity("wait_event_type") == "Lock"
    observer.execute(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE datname = %s AND wait_event_type = 'Lock'",
        [template],
    )
    assert waiting.wait_for_sqlstate() == "57014"
