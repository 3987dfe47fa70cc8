"""cluster.refresh with metric 'precomputed'."""

import pytest
from psycopg.errors import DataException, InvalidParameterValue

from backend import fetch_scalar
from targets import fetch_rows, run_refresh

# Three segments of 24, 20 and 16 items.
ITEMS = """
    CREATE TABLE items AS
    SELECT id, width_bucket(id, '{25,45}'::int[]) * 100 + id / 100.0::float8 AS x
    FROM generate_series(1, 60) id
"""
PAIRS = "SELECT a.id AS a, b.id AS b, abs(a.x - b.x) AS distance FROM items a JOIN items b ON a.id < b.id"
KMEDOIDS = "cluster.kmedoids(3, metric => 'precomputed')"
DBSCAN = "cluster.dbscan(5, 3, metric => 'precomputed')"
METHODS = [
    KMEDOIDS,
    DBSCAN,
    "cluster.hdbscan(12, metric => 'precomputed')",
    "cluster.agglomerative(3, linkage => 'average', metric => 'precomputed')",
]
SEGMENTS = "SELECT DISTINCT floor(x / 100), cluster, name FROM seg_named JOIN items USING (id) ORDER BY 1"


@pytest.fixture
def items(session):
    with session.transaction(force_rollback=True):
        session.execute(ITEMS)
        yield session


@pytest.mark.parametrize("method", METHODS)
def test_clusters_keep_numbers_and_names(items, method):
    run = run_refresh(items, "history => true", PAIRS, method)
    assert (run.rows, run.refitted, run.quality > 0.99) == (60, True, True)
    items.execute("UPDATE seg_clusters SET name = 'n' || cluster")
    assert not run_refresh(items, "", f"{PAIRS} ORDER BY 3", method).refitted
    # The smallest segment becomes the largest.
    items.execute("UPDATE items SET x = x + 200 WHERE id <= 10; UPDATE items SET id = 61 WHERE id = 30")
    run = run_refresh(items, "", PAIRS, method)
    assert (run.rows_moved, run.rows_added, run.rows_removed) == (10, 1, 1)
    assert fetch_rows(items, SEGMENTS) == [(0, 1, "n1"), (1, 2, "n2"), (2, 3, "n3")]
    assert fetch_scalar(items, "SELECT sum(rows) FROM cluster.moves('seg', 1, 3)") == 12


def test_small_changes_keep_the_clusters_and_a_split_replaces_them(items):
    method = "cluster.agglomerative(4, linkage => 'complete', metric => 'precomputed')"
    items.execute("UPDATE items SET x = (hashint4(id) % 1000) / 10.0")
    run_refresh(items, "", PAIRS, method)
    for seed in range(5):
        items.execute(f"UPDATE items SET x = x + hashint4(id + {seed}) % 100 / 200.0")
        run = run_refresh(items, "", PAIRS, method)
        assert run.rows_moved <= 3
        assert not run.refitted
    items.execute("UPDATE items SET x = x + 1000 WHERE id IN (SELECT id FROM items ORDER BY x DESC LIMIT 5)")
    assert run_refresh(items, "max_moved => 1", PAIRS, method).refitted
    query = "SELECT count(*) FROM seg JOIN items USING (id) GROUP BY cluster HAVING max(x) > 500"
    assert fetch_scalar(items, query) == 5


def test_item_may_be_in_several_groups(items):
    source = f"""
        SELECT g, a::text, b::text, distance FROM ({PAIRS}) p, unnest('{{l,r}}'::text[]) g WHERE distance < 5
    """
    assert run_refresh(items, "group_by => '{g}'", source, DBSCAN).rows == 120
    run = run_refresh(items, "", f"{source} AND (g = 'l' OR a > 1)", DBSCAN)
    assert (run.rows_removed, run.rows_moved, run.quality) == (1, 0, None)
    assert fetch_rows(items, "SELECT g, refitted FROM seg_runs WHERE run = 2 ORDER BY g") == [
        ("l", False),
        ("r", True),
    ]


@pytest.mark.parametrize(
    ("change", "guard"),
    [
        ("DELETE FROM items WHERE id % 3 > 0", "max_loss"),
        ("UPDATE items SET x = x + 100 * sign(150 - x) WHERE id % 3 = 0", "max_moved"),
    ],
)
def test_guards_apply(items, change, guard):
    run_refresh(items, "", PAIRS, KMEDOIDS)
    items.execute(change)
    with pytest.raises(DataException, match=guard), items.transaction():
        run_refresh(items, "", PAIRS, KMEDOIDS)
    assert run_refresh(items, f"{guard} => 1", PAIRS, KMEDOIDS).run == 2


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("refit => false", KMEDOIDS),
        ("", "cluster.kmeans(3)"),
        ("key => 'a'", KMEDOIDS),
        ("weight => 'a'", KMEDOIDS),
    ],
)
def test_options_for_features_are_rejected(items, options, method):
    run_refresh(items, "", PAIRS, KMEDOIDS)
    with pytest.raises(InvalidParameterValue):
        run_refresh(items, options, PAIRS, method)
