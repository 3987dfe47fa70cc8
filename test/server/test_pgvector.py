"""pgvector's values are clustered as the arrays that they equal."""

import psycopg
import pytest

from backend import fetch_scalar

# Halves hold quarters exactly. Row 7 has no value, and row 8 has the minimum and the maximum half.
ITEMS = """
    CREATE TEMP TABLE arrays AS
    SELECT id, CASE id WHEN 7 THEN NULL
                       WHEN 8 THEN ARRAY[2 ^ -24, -65504] || array_fill(0::float8, ARRAY[{length} - 2])
                       ELSE ARRAY(SELECT (id % 3 * j % 5 * 3 + id * j % 7 - 9) / 4::float8
                                  FROM generate_series(1, {length}) j) END::real[] AS x
    FROM generate_series(1, 60) id;
    CREATE TEMP TABLE vectors AS SELECT id, x::{kind} FROM arrays;
"""

READ = "SELECT i.objective, c.* FROM ({}) fitted(model), cluster.info(model) i, cluster.clusters(model) c"
STATEMENTS = [
    "SELECT * FROM cluster.assign('{table}', {method}) ORDER BY id",
    READ.format("SELECT cluster.fit_from('{table}', {method})"),
    READ.format("SELECT cluster.fit(x, {method}) FROM {table}"),
    "SELECT cluster.label(x, {method}) OVER () FROM {table} ORDER BY id",
    "SELECT cluster.assignment(x, {method}) OVER () FROM {table} ORDER BY id",
    "SELECT * FROM cluster.exemplars('{table}', cluster.fit_from('{table}', {method}))",
    "SELECT cluster.predict(model, t), cluster.distance(model, x)"
    " FROM cluster.fit_from('vectors', {method}) model, {table} t ORDER BY id",
]


# Short values have a short header, and long ones are stored out of line.
@pytest.mark.parametrize("length", [3, 1536])
@pytest.mark.parametrize("kind", ["vector", "halfvec"])
@pytest.mark.parametrize("method", ["kmeans(4", "fcm(3, metric => 'cosine'"])
def test_vector_results_equal_array_results(with_pgvector, method, kind, length):
    with_pgvector.execute(ITEMS.format(kind=kind, length=length))
    for statement in STATEMENTS:
        # A vector is not scaled by default, whereas a short array is.
        expected = statement.format(table="arrays", method=f"cluster.{method}, scale => 'none')")
        rows = with_pgvector.execute(
            statement.format(table="vectors", method=f"cluster.{method})")
        ).fetchall()
        assert len(set(map(str, rows))) >= 3
        assert rows == with_pgvector.execute(expected).fetchall(), statement


@pytest.mark.parametrize("kind", ["vector", "halfvec"])
def test_lengths_must_agree(with_pgvector, kind):
    with pytest.raises(psycopg.DataError, match=r"\b3\b.*\b2\b|\b2\b.*\b3\b"):
        with_pgvector.execute(
            f"SELECT cluster.fit(x::{kind}, cluster.kmeans(1)) FROM unnest(ARRAY['[1,2]', '[1,2,3]']) x"
        )


def test_sparse_vector_works_once_it_is_cast(with_pgvector):
    query = (
        "SELECT center FROM cluster.clusters((SELECT cluster.fit(%s::sparsevec::vector, cluster.kmeans(1))))"
    )
    assert fetch_scalar(with_pgvector, query, "{1:1,3:2}/4") == [1, 0, 2, 0]
