"""What a target remembers, its guards, dry runs, and the names of retired clusters."""

import pytest
from psycopg.errors import DataException, InvalidParameterValue, ReadOnlySqlTransaction, UndefinedColumn

from backend import fetch_scalar
from clients import collect_notices, copy_database
from targets import PEOPLE, fetch_rows, fetch_tables, run_refresh

ALL_COLUMNS = "SELECT id, x, y, shop FROM people"
RUN_COUNT = "SELECT count(DISTINCT run) FROM seg_runs"
NAMES = "SELECT cluster, name, retired FROM seg_clusters ORDER BY 1"
# 40% of the rows go to the next segment.
MOVED = "SELECT id, CASE WHEN id <= 120 THEN mod(x::int + 100, 300) ELSE x END AS x, y FROM people"


@pytest.fixture
def people(session):
    with session.transaction(force_rollback=True):
        session.execute(PEOPLE)
        yield session


def capture_error(session, error_type, *arguments, **keywords):
    with pytest.raises(error_type) as error, session.transaction():
        run_refresh(session, *arguments, **keywords)
    return error.value.diag


def test_added_column_is_not_feature(people):
    run_refresh(people)
    notices = collect_notices(people)
    source = (
        "SELECT id, x, y, timestamptz '2025-01-01' + hashint4(id) * interval '1 ms' AS loaded_at FROM people"
    )
    for _ in range(2):
        run = run_refresh(people, source=source)
        assert (run.rows_moved, run.features) == (0, ["x", "y"])
    assert notices == ['new column "loaded_at" is not a feature of "seg"']
    assert run_refresh(people, "features => '{x,loaded_at}'", source).features == ["x", "loaded_at"]
    assert run_refresh(people, source=source).features == ["x", "loaded_at"]


@pytest.mark.parametrize("options", ["", "refit => false"])
def test_missing_feature_error_has_working_hint(people, options):
    run_refresh(people)
    error = capture_error(people, UndefinedColumn, options, "SELECT id, x FROM people")
    assert error.message_primary == 'feature "y" of "seg" does not exist in the source'
    assert "features => '{x}'" in error.message_hint
    assert run_refresh(people, "features => '{x}'", "SELECT id, x FROM people").features == ["x"]


def test_exclude_changes_features(people):
    assert run_refresh(people, "exclude => '{shop}'", ALL_COLUMNS).features == ["x", "y"]
    assert run_refresh(people, source=ALL_COLUMNS).features == ["x", "y"]
    assert run_refresh(people, "exclude => '{y}'", ALL_COLUMNS).features == ["x", "shop"]
    assert run_refresh(people, "exclude => '{y,shop}'", "SELECT id, x FROM people").features == ["x"]
    capture_error(people, UndefinedColumn, "exclude => '{misspelled}'", ALL_COLUMNS)


@pytest.mark.parametrize(
    "group", ["shop", "name", "group_number", "reason", "retired", "settings", '"a,""b"']
)
def test_key_weight_and_groups_are_remembered(people, group):
    source = f'SELECT id / 10 AS a, mod(id, 10) AS "B b", shop AS {group}, 2 AS w, x FROM people'
    group_literal = "'a,\"b'" if group.startswith('"') else f"'{group}'"
    run_refresh(
        people, f"key => ARRAY['a', 'B b'], weight => 'w', group_by => ARRAY[{group_literal}]", source
    )
    run = run_refresh(people, source=source)
    assert (run.rows, run.rows_added, run.rows_moved, run.refitted) == (300, 0, 0, False)
    sizes = "SELECT count(*), sum(size) FROM seg_clusters"
    assert fetch_rows(people, sizes) == [(6, 600)]
    assert (
        "weight => ''"
        in capture_error(people, UndefinedColumn, source=source.replace("2 AS w,", "")).message_hint
    )
    run_refresh(people, "weight => ''", source)
    run_refresh(people, source=source.replace("2 AS w,", ""))
    assert fetch_rows(people, sizes) == [(6, 300)]


def test_keep_runs_is_remembered(people):
    for _ in range(33):
        run_refresh(people, "keep_runs => 365")
    run_refresh(people, "refit => false")
    assert fetch_scalar(people, RUN_COUNT) == 34
    run_refresh(people, "keep_runs => 2")
    run_refresh(people)
    assert fetch_rows(people, "SELECT run FROM seg_runs ORDER BY 1") == [(35,), (36,)]


def test_new_target_retains_30_runs(people):
    for _ in range(32):
        run_refresh(people)
    assert fetch_scalar(people, RUN_COUNT) == 30


def test_settings_survive_pruning_and_restore(new_database, open_session):
    database = new_database()
    original = open_session(database)
    original.execute(f"CREATE EXTENSION pg_clustering; {PEOPLE}")
    run_refresh(original, "features => '{x}', keep_runs => 1, max_loss => 0.1, history => true")
    run_refresh(original)
    restored = open_session(copy_database(database, new_database()))
    capture_error(restored, DataException, source="SELECT * FROM people WHERE id > 60")
    assert run_refresh(restored, source="SELECT * FROM people WHERE id > 3").features == ["x"]
    assert fetch_scalar(restored, RUN_COUNT) == 1
    assert fetch_scalar(restored, "SELECT count(valid_to) FROM seg_history") == 3


@pytest.mark.parametrize("options", ["", "refit => false"])
def test_max_moved_stops_run_and_is_remembered(people, options):
    run_refresh(people, "max_moved => 0.3")
    before = fetch_tables(people)
    error = capture_error(people, DataException, options, MOVED)
    assert "120 of 300 rows" in error.message_primary
    assert "max_moved => 1" in error.message_hint
    assert "max_moved => 0.3" in error.message_hint
    assert fetch_tables(people) == before

    assert run_refresh(people, "max_moved => 1", MOVED).rows_moved == 120
    notices = collect_notices(people)
    assert run_refresh(people, options).rows_moved == 120
    assert notices == ['guard "max_moved" of "seg" is off']
    run_refresh(people, "max_moved => 0.3")
    capture_error(people, DataException, options, MOVED)
    assert run_refresh(people, "max_moved => 0.5", MOVED).rows_moved == 120


@pytest.mark.parametrize("value", ["-0.1", "1.1", "'NaN'"])
def test_max_moved_must_be_fraction(people, value):
    capture_error(people, InvalidParameterValue, f"max_moved => {value}")


@pytest.mark.parametrize("options", ["", "group_by => '{shop}', history => true"])
def test_dry_run_predicts_run_and_writes_nothing(people, options):
    source = ALL_COLUMNS
    for change in ["SELECT", "UPDATE people SET x = 200 WHERE id <= 9; DELETE FROM people WHERE id > 295"]:
        people.execute(change)
        before = fetch_tables(people)
        with people.transaction(force_rollback=True):
            people.execute("SET LOCAL transaction_read_only = on")
            dry_run = run_refresh(people, f"{options}{', ' if options else ''}dry_run => true", source)
            capture_error(people, ReadOnlySqlTransaction, options, source)
        assert fetch_tables(people) == before
        run = run_refresh(people, options, source)
        assert dry_run._replace(started_at=0, duration=0) == run._replace(started_at=0, duration=0)
    assert (run.run, run.rows_moved, run.rows_removed, run.would_stop) == (2, 6, 5, False)


def test_dry_run_reports_guards_and_remembers_nothing(people):
    run_refresh(people)
    run = run_refresh(people, "dry_run => true", MOVED)
    assert (run.rows_moved, run.would_stop) == (120, True)
    assert "120 of 300 rows" in run.reason
    run = run_refresh(people, "dry_run => true", "SELECT id, x, y FROM people WHERE id <= 90")
    assert (run.rows_removed, run.would_stop) == (210, True)
    assert "90 usable rows" in run.reason
    assert not run_refresh(people, "dry_run => true, max_moved => 1", MOVED).would_stop
    capture_error(people, DataException, source=MOVED)


def test_only_named_cluster_stays_after_retirement(people):
    run_refresh(people)
    kept = fetch_scalar(people, "SELECT cluster FROM seg WHERE id = 3")
    named = fetch_scalar(people, "SELECT cluster FROM seg WHERE id = 1")
    people.execute("UPDATE seg_clusters SET name = 'middle' WHERE cluster = %s", [named])
    run_refresh(
        people,
        "max_loss => 1",
        "SELECT id, x, y FROM people WHERE x < 50",
        "cluster.kmeans(1, scale => 'none')",
    )
    assert fetch_rows(people, NAMES) == sorted([(kept, None, False), (named, "middle", True)])
    assert fetch_scalar(people, "SELECT size FROM seg_clusters WHERE retired") == 0

    people.execute("UPDATE seg_clusters SET name = 'renamed' WHERE retired")
    run_refresh(people)
    assert fetch_rows(people, "SELECT cluster, name FROM seg_named WHERE id = 1") == [(named, "renamed")]
    assert fetch_rows(people, "SELECT retired, size FROM seg_clusters") == [(False, 100)] * 3


def test_group_keeps_names_until_its_runs_are_deleted(people):
    run_refresh(people, "group_by => '{shop}', keep_runs => 1, max_loss => 1", ALL_COLUMNS)
    people.execute("UPDATE seg_clusters SET name = shop || '/' || cluster")
    named_rows = "SELECT id, cluster, name FROM seg_named ORDER BY id"
    expected = fetch_rows(people, named_rows)
    for _ in range(2):
        run_refresh(people, source=f"{ALL_COLUMNS} WHERE shop = 0")
    assert fetch_rows(people, "SELECT shop, count(name) FROM seg_clusters WHERE retired GROUP BY 1") == [
        (1, 3)
    ]
    run_refresh(people, source=ALL_COLUMNS)
    assert fetch_rows(people, named_rows) == expected
    assert not fetch_scalar(people, "SELECT bool_or(retired) FROM seg_clusters")

    people.execute("DELETE FROM seg_runs WHERE shop = 1")
    run_refresh(people, source=ALL_COLUMNS)
    assert fetch_rows(people, "SELECT count(*), count(name) FROM seg_named") == [(300, 150)]


@pytest.mark.parametrize("columns", ["0 AS r, 0 AS s", "r, CASE id WHEN 1 THEN 1e9 ELSE s END AS s"])
def test_forced_bad_load_loses_no_name(people, columns):
    people.execute(
        "CREATE TABLE c AS SELECT id, id % 3 * 100 + id % 17 AS r, id % 2 * 900 + id % 101 AS s "
        "FROM generate_series(1, 1000) id"
    )
    method = "cluster.kmeans(6)"
    run_refresh(people, "max_moved => 1", "c", method)
    people.execute("UPDATE seg_clusters SET name = 'n' || cluster")
    named_rows = "SELECT id, cluster, name FROM seg_named ORDER BY id"
    expected = fetch_rows(people, named_rows)
    run_refresh(people, "", f"SELECT id, {columns} FROM c", method)
    assert fetch_scalar(people, "SELECT count(name) FROM seg_clusters") == 6
    run_refresh(people, "", "c", method)
    assert fetch_rows(people, named_rows) == expected
