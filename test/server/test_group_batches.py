"""A grouped source that exceeds cluster.max_memory gives the same result as in memory."""

import pytest
from psycopg.errors import DataException, DatatypeMismatch, InvalidParameterValue, OutOfMemory

from backend import fetch_scalar
from clients import collect_notices
from targets import fetch_rows, run_refresh

# 6,000 rows of 32 features are 1.5 MB. The 30 groups are interleaved, one is NULL, and group 1 has no array.
WIDE = """
    CREATE TABLE wide AS
    SELECT id, nullif(id % 30, 0) AS shop, id / 30 % 3 * 50 + id % 11 / 11.0::float8 AS x,
           (ARRAY['a', 'b', 'c'])[1 + id / 30 % 3] AS kind, 1 + id % 7 AS w,
           CASE WHEN id % 30 <> 1 THEN array_fill(id % 1009 / 1009::float8, '{30}') END AS noise
    FROM generate_series(1, 6000) AS id;
    SET LOCAL work_mem = '256kB'
"""
SMALL_BUDGET = "SET LOCAL cluster.max_memory = '1600kB'"
COLUMNS = "features => '{x,kind,noise}', group_by => '{shop}', weight => 'w'"
METHODS = [
    "cluster.kmeans(3, scale => 'none')",
    "cluster.agglomerative(3, scale => 'none', missing => 'mean')",
]
STATE = [
    "SELECT id, shop, cluster, previous_cluster, name FROM seg_named ORDER BY id",
    "SELECT shop, cluster, name, size, retired FROM seg_clusters ORDER BY 1, 2",
    "SELECT to_jsonb(r) - '{started_at,duration,model}'::text[], md5(model::text) "
    "FROM seg_runs r ORDER BY run, shop",
]


@pytest.fixture
def wide(session):
    with session.transaction(force_rollback=True):
        session.execute(WIDE)
        yield session


@pytest.mark.parametrize("method", [*METHODS, "cluster.fcm(3)"])
def test_assign_equals_result_in_memory(wide, method):
    query = f"SELECT * FROM cluster.assign('wide', {method}, {COLUMNS}) ORDER BY id"
    notices = collect_notices(wide)
    expected = fetch_rows(wide, query), notices.copy()
    notices.clear()
    wide.execute(SMALL_BUDGET)
    assert (fetch_rows(wide, query), notices) == expected


def refresh_four_times(session, method):
    run_refresh(session, COLUMNS, "wide", method)
    session.execute("UPDATE seg_clusters SET name = concat(shop, '/', cluster)")
    session.execute(
        "UPDATE wide SET x = 100, kind = 'c' WHERE id < 20; UPDATE wide SET shop = 99 WHERE shop = 7"
    )
    run_refresh(session, "", "SELECT * FROM wide WHERE shop IS DISTINCT FROM 5", method)
    run_refresh(session, "refit => false", "wide", method)
    run_refresh(session, "", "wide", method)
    return [fetch_rows(session, query) for query in STATE]


@pytest.mark.parametrize("method", METHODS)
def test_refresh_equals_result_in_memory(wide, method):
    with wide.transaction(force_rollback=True):
        expected = refresh_four_times(wide, method)
    wide.execute(SMALL_BUDGET)
    notices = collect_notices(wide)
    assert refresh_four_times(wide, method) == expected
    assert not [notice for notice in notices if "leak" in notice]
    with pytest.raises(DataException, match="usable rows"):
        run_refresh(wide, "max_loss => 0.01", "SELECT * FROM wide WHERE id > 500", method)


def test_columns_are_checked_over_all_groups(wide):
    wide.execute(SMALL_BUDGET)
    call = "cluster.assign('SELECT id, shop, noise, {} AS t FROM wide', "
    call += "cluster.kmeans(2), group_by => '{{shop}}')"
    # In each group, the first is distinct in 150 of 200 rows.
    assert fetch_scalar(wide, "SELECT count(*) FROM " + call.format("md5(mod(id / 30, 150)::text)")) == 6000
    with pytest.raises(InvalidParameterValue, match="enumerate the rows"), wide.transaction():
        wide.execute(f"SELECT FROM {call.format('id + 5')}")
    with pytest.raises(DatatypeMismatch, match="distinct values"):
        wide.execute(f"SELECT FROM {call.format('md5(id::text)')}")


def test_one_group_must_fit_in_memory(wide):
    wide.execute(SMALL_BUDGET)
    with pytest.raises(OutOfMemory, match="rows of one group"):
        run_refresh(wide, "group_by => '{g}'", "SELECT id, 1 AS g, x, noise FROM wide")


def test_groups_that_exceed_budget_together_run_in_sequence(wide):
    # Flexible linkage takes a distance matrix of 25 MB for each group.
    source = "SELECT id, id % 4 AS g, id * id % 1009 AS x, sin(id) AS y FROM generate_series(1, 10000) id"
    method = "cluster.agglomerative(3, linkage => 'flexible')"
    query = f"SELECT * FROM cluster.assign('{source}', {method}, group_by => '{{g}}') ORDER BY id"
    expected = fetch_rows(wide, query)
    wide.execute("SET LOCAL cluster.threads = 4; SET LOCAL cluster.max_memory = '30MB'")
    assert fetch_rows(wide, query) == expected
