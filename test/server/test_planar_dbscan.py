"""DBSCAN on many rows in two dimensions, where the search runs on a grid.

The oracle is the k-d tree search, which a third, constant feature selects without changing any distance.
"""

import pytest

from backend import fetch_scalar

ROW_COUNT = 6000
SHAPES = {
    "skewed": "random() ^ 2 * 60 - 30, random() ^ 2 * 60",
    # Duplicates, distances of exactly eps, and border rows with several nearest core rows.
    "lattice": "floor(random() * 110), floor(random() * 110)",
    # Cells with hundreds of rows, between which there is no link.
    "separate_lines": "t + id % 2 * 0.71, t - id % 2 * 0.71",
    # Two dense cells that only one pair of rows links.
    "single_link": "id % 2 * 1.7 + CASE id WHEN 2 THEN 0.6 WHEN 1 THEN -0.2 ELSE t / 100 END, t / 100",
    # The bounding box has too many cells for a grid.
    "outlier": "CASE id WHEN 1 THEN 1e9 ELSE random() * 60 END, random() * 60",
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("method", "weight"),
    [
        ("dbscan(1, 4, scale => 'none')", "1"),
        ("dbscan(1, 4, scale => 'none')", "(1 + id % 7) / 5.0"),
        ("connected_components(1, scale => 'none')", "1"),
    ],
)
def test_grid_matches_kd_tree(session, shape, method, weight):
    session.execute("SELECT setseed(0.5)")
    session.execute(f"""
        CREATE TEMP TABLE t (id, x, y, z, w) AS
        SELECT id, {SHAPES[shape]}, 0::float8, ({weight})::float8
        FROM (SELECT id, random() * 3 AS t FROM generate_series(1, {ROW_COUNT}) id) ids""")
    for table, columns in (("actual", "x, y"), ("expected", "x, y, z")):
        session.execute(f"""
            CREATE TEMP TABLE {table} AS
            SELECT id, x, y, cluster, distance, is_core,
                   min(id) FILTER (WHERE is_core) OVER (PARTITION BY cluster) AS first_core
            FROM cluster.assign('SELECT id, w, {columns} FROM t', cluster.{method}, weight => 'w')
            JOIN t USING (id)""")
    # The third feature changes the order of the points, and so the choice between equidistant core rows.
    mismatch_count = fetch_scalar(
        session,
        """
        SELECT count(*) FROM actual a FULL JOIN expected e USING (id)
        WHERE (a.distance, a.is_core, a.cluster = 0) IS DISTINCT FROM (e.distance, e.is_core, e.cluster = 0)
           OR CASE WHEN a.first_core IS DISTINCT FROM e.first_core THEN a.is_core OR NOT EXISTS (
                  SELECT FROM expected core
                  WHERE core.is_core AND core.first_core = a.first_core
                    AND point(core.x, core.y) <-> point(a.x, a.y) = a.distance) END""",
    )
    assert mismatch_count == 0
    # A prediction breaks ties as the fit must.
    model = f"cluster.fit_from('SELECT id, w, x, y FROM t', cluster.{method}, weight => 'w')"
    predicted = f"SELECT id, cluster FROM cluster.assign('SELECT id, x, y FROM t', {model})"
    assert not session.execute(f"{predicted} EXCEPT SELECT id, cluster FROM actual").fetchall()
