"""A long real[] is stored as floats. The oracle is the same data as float8[], which is stored as doubles."""

import pytest

from backend import fetch_scalar

# Has duplicates, a constant element, an offset element, NULL rows (the first among them), NULL and NaN
# elements, zero vectors of both signs, and rows of weight 0.
CREATE_VECTORS = """
    CREATE TEMP TABLE floats AS
    SELECT id, id % 2 AS part, id % 11 AS weight, CASE WHEN id % 701 <> 1 THEN ARRAY(
        SELECT CASE WHEN id % 997 = 0 THEN (id % 2 - 0.5)::real * 0::real
                    WHEN j = 5 AND id % 499 = 0 THEN NULL
                    WHEN j = 6 AND id % 503 = 0 THEN 'NaN'
                    WHEN j = 7 THEN 0
                    ELSE ((hashint4(id % 150 * 1000 + j) % 100
                           + hashint4(id % 2900 * -1000 - j) % 60) / 7.0)::real
               END
        FROM generate_series(1, 67) j) END AS embedding
    FROM generate_series(1, {row_count}) id;
    CREATE TEMP TABLE doubles AS SELECT id, part, weight, embedding::float8[] FROM floats;
"""
ASSIGN = "SELECT id, cluster, distance FROM cluster.assign('{table}', {method}, features => '{{embedding}}'"
QUERIES = [
    ASSIGN + ")",
    ASSIGN + ", weight => 'weight')",
    ASSIGN + ", group_by => '{{part}}')",
    "SELECT id, cluster.label(embedding, {method}) OVER () FROM {table}",
    """SELECT c.cluster, size, center::text
       FROM (SELECT cluster.fit(embedding, {method}) AS model FROM {table}) m, cluster.clusters(model) c""",
]


@pytest.mark.parametrize(
    ("method", "row_count", "query_count"),
    [
        ("cluster.kmeans(300)", 3000, 5),
        ("cluster.kmeans(300, metric => 'cosine')", 3000, 1),
        ("cluster.kmeans(300, scale => 'standard')", 3000, 1),
        ("cluster.kmeans(4, missing => 'mean', scale => 'robust')", 600, 1),
        ("cluster.kmeans()", 600, 1),
        ("cluster.dbscan(0.3, 2, metric => 'cosine')", 600, 5),
        ("cluster.agglomerative(5, metric => 'correlation', linkage => 'average')", 600, 1),
    ],
)
def test_results_equal_those_of_doubles(session, method, row_count, query_count):
    session.execute(CREATE_VECTORS.format(row_count=row_count))
    for query in QUERIES[:query_count]:
        floats, doubles = (
            session.execute(query.format(table=table, method=method) + " ORDER BY 1").fetchall()
            for table in ("floats", "doubles")
        )
        assert len({row[1] for row in floats}) > 2
        assert floats == doubles


@pytest.mark.parametrize(("k", "row_count"), [("3", 10_000), ("1", 10_000), ("", 40_000)])
def test_a_fit_needs_less_memory_than_the_doubles(session, k, row_count):
    # The doubles alone would take 8 kB per row.
    session.execute(f"""
        CREATE TEMP TABLE floats AS
        SELECT id, array_fill(0::real, '{{1020}}')
                   || ARRAY[id % 3, id % 7, id % 11, id % 13]::real[] || (id * 1e-4)::real AS embedding
        FROM generate_series(1, {row_count}) id
        UNION ALL SELECT 0, array_fill(0.01::real, '{{1025}}');
        SET cluster.max_memory = '{7 * row_count}kB'
    """)
    query = f"SELECT path FROM cluster.info(cluster.fit_from('floats', cluster.kmeans({k})))"
    assert fetch_scalar(session, query) == "memory"
