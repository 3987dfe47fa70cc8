"""Bit strings as features, and the searches by population count against distances from SQL's bit_count."""

import pytest
from psycopg import errors

from backend import Connection, fetch_scalar

# Each row is one of 25 prototypes with up to 6 bits flipped.
CODES = """
    SELECT setseed(0.5);
    CREATE TABLE prototypes AS
    SELECT p, (SELECT string_agg((random() < 0.4)::int::text, '')
        FROM generate_series(1, {length} + 0 * p))::varbit AS code
    FROM generate_series(0, 24) p;
    CREATE TABLE codes AS
    SELECT row_number() OVER (ORDER BY code) AS id, code, 0.5 + floor(random() * 3) / 2 AS amount
    FROM (SELECT DISTINCT code # (SELECT bit_or(B'1'::bit({length}) >> floor(random() * {length})::int)
                                  FROM generate_series(1, 1 + i % 6)) AS code
          FROM generate_series(1, {row_count}) i JOIN prototypes ON p = i % 25) t;
    CREATE VIEW arrays AS SELECT id, string_to_array(code::text, NULL)::boolean[] AS code FROM codes;
"""
DISTANCES = {
    "manhattan": "bit_count(a.code # b.code)",
    "euclidean": "sqrt(bit_count(a.code # b.code))",
    "hamming": "bit_count(a.code # b.code)::float8 / length(a.code)",
    "jaccard": "bit_count(a.code # b.code)::float8 / bit_count(a.code | b.code)",
}


@pytest.fixture
def transaction(session):
    with session.transaction(force_rollback=True):
        yield session


def fetch_partition(session: Connection, call: str) -> set[tuple[int, ...]]:
    return {
        tuple(ids)
        for (ids,) in session.execute(f"SELECT array_agg(id ORDER BY id) FROM {call} GROUP BY cluster")
    }


# Many rows with a small radius use the substring index, and the others compare all pairs.
@pytest.mark.parametrize(
    ("metric", "length", "row_count", "eps"),
    [
        ("manhattan", 64, 300, 5),
        ("hamming", 130, 300, 0.04),
        ("jaccard", 100, 300, 0.12),
        ("euclidean", 500, 300, 2.3),
        ("manhattan", 200, 4000, 3),
        ("jaccard", 500, 3000, 0.02),
    ],
)
def test_dbscan_satisfies_definition(transaction, metric, length, row_count, eps):
    transaction.execute(CODES.format(length=length, row_count=row_count))
    # Rows of different prototypes are far apart, so only the others are compared.
    transaction.execute(f"""
        CREATE TABLE result AS
        SELECT id, code, amount, cluster, distance, is_core,
               (SELECT p FROM prototypes t ORDER BY bit_count(t.code # codes.code) LIMIT 1) AS p
        FROM cluster.assign('codes', cluster.dbscan({eps}, 3, '{metric}'), weight => 'amount')
            JOIN codes USING (id);
        CREATE TABLE pairs AS
        SELECT a.id, b.id AS other, b.amount, b.is_core, b.cluster, {DISTANCES[metric]} AS distance
        FROM result a JOIN result b USING (p) WHERE {DISTANCES[metric]} <= {eps};
    """)
    rows = transaction.execute("""
        SELECT r.is_core, r.distance, r.cluster, sum(p.amount) >= 3, min(p.distance) FILTER (WHERE p.is_core),
               array_agg(DISTINCT p.cluster) FILTER (WHERE p.is_core)
        FROM result r JOIN pairs p USING (id) GROUP BY id, 1, 2, 3
    """).fetchall()
    for is_core, distance, cluster, expected_is_core, expected_distance, core_clusters in rows:
        assert (is_core, distance) == (expected_is_core, expected_distance)
        assert core_clusters == [cluster] if is_core else cluster in (core_clusters or [0])
    assert {(row[0], row[2] > 0) for row in rows} == {(True, True), (False, True), (False, False)}
    assert fetch_scalar(
        transaction, "SELECT count(DISTINCT (cluster, p)) = max(cluster) FROM result WHERE cluster > 0"
    )


@pytest.mark.parametrize("metric", DISTANCES)
def test_graph_finds_prototypes(transaction, metric):
    transaction.execute(CODES.format(length=100, row_count=700))
    expected = fetch_partition(
        transaction,
        "(SELECT id, (SELECT p FROM prototypes t"
        " ORDER BY bit_count(t.code # codes.code) LIMIT 1) AS cluster FROM codes) t",
    )
    method = f"cluster.leiden(10, metric => '{metric}')"
    assert (
        fetch_partition(transaction, f"cluster.assign('codes', {method}, features => '{{code}}')") == expected
    )


@pytest.mark.parametrize("length", [11, 70])
@pytest.mark.parametrize(
    "method",
    [
        "kmeans(5)",
        "kmeans(5, 'manhattan')",
        "kmedoids(5, 'jaccard')",
        "hdbscan(3, metric => 'manhattan')",
        "dbscan(0.1, 2, 'jaccard')",
        "agglomerative(5)",
        "em(3)",
    ],
)
def test_results_equal_those_of_boolean_arrays(transaction, method, length):
    transaction.execute(CODES.format(length=length, row_count=120))
    for statement in (
        "SELECT * FROM cluster.assign('{table}', cluster.{method}, features => '{{code}}') ORDER BY id",
        "SELECT cluster.predict(model, code), cluster.distance(model, code) FROM {table} t,"
        " (SELECT cluster.fit(code, cluster.{method})::text::cluster.model AS model"
        " FROM {table}) m ORDER BY id",
    ):
        expected = transaction.execute(statement.format(table="arrays", method=method)).fetchall()
        assert transaction.execute(statement.format(table="codes", method=method)).fetchall() == expected


def test_rules_select_their_rows(transaction):
    transaction.execute(CODES.format(length=20, row_count=200))
    model = "cluster.fit_from('codes', cluster.kmeans(3, 'hamming'), features => '{code}')"
    rules = transaction.execute(
        f"SELECT rule, round(rows * recall / precision) FROM cluster.rules('codes', {model})"
    ).fetchall()
    assert rules
    for rule, row_count in rules:
        assert fetch_scalar(transaction, f"SELECT count(*) FROM codes WHERE {rule}") == row_count


@pytest.mark.parametrize(("metric", "expected"), [("manhattan", 2), ("hamming", 0.4), ("jaccard", 0.5)])
def test_distance_between(session, metric, expected):
    assert (
        fetch_scalar(session, f"SELECT cluster.distance_between(B'11010', B'10011', '{metric}')") == expected
    )


def test_lengths_must_agree(session):
    with pytest.raises(errors.DataError, match="3 elements, expected 2"):
        session.execute("SELECT cluster.fit(x, cluster.kmeans(1)) FROM unnest('{10,101}'::varbit[]) x")


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
def test_to_sql_and_contributions_read_bits(transaction, metric):
    transaction.execute(CODES.format(length=12, row_count=100))
    model = f"cluster.fit_from('codes', cluster.kmeans(3, '{metric}'), features => '{{code}}')"
    transaction.execute(f"CREATE TABLE models AS SELECT {model} AS m")
    expression = fetch_scalar(transaction, "SELECT cluster.to_sql(m) FROM models")
    query = f"SELECT count(*) FROM models, codes t WHERE {expression} IS DISTINCT FROM cluster.predict(m, t)"
    assert fetch_scalar(transaction, query) == 0
    assert (
        fetch_scalar(
            transaction, "SELECT count(*) FROM models, codes t, cluster.contributions(m, t) WHERE id = 1"
        )
        == 12
    )
