"""Gower's distance over the features that both rows have, against its definition in SQL."""

import json

import psycopg
import pytest

from backend import fetch_scalar

WEIGHTS = {"a": 1, "b": 2, "c": 0.5, "constant": 1, "kind": 3}
GOWER = f"metric => 'gower', feature_weights => '{json.dumps(WEIGHTS)}'"
PRECOMPUTED = "metric => 'precomputed'"


def create_rows(session, row_count, missing_fraction, a_missing_fraction=None):
    """Table `t`, and `pairs` with its distances. If `a` is always present, distances have no ties."""

    def format_nullable(value, fraction=missing_fraction):
        return f"CASE WHEN random() >= {fraction} THEN {value} END"

    a_fraction = missing_fraction if a_missing_fraction is None else a_missing_fraction
    session.execute(f"""
        SELECT setseed(0.5);
        CREATE TEMP TABLE t AS SELECT * FROM (
            SELECT id, {format_nullable("id % 3 + random()", a_fraction)} AS a,
                   {format_nullable("id % 3 * 50 + 70 * random()")} AS b, {format_nullable("random()")} AS c,
                   {format_nullable("7.5::float8")} AS constant, NULL::float8 AS absent,
                   {format_nullable("'k' || (id % 3 + (random() < 0.1)::int)")} AS kind
            FROM generate_series(1, {row_count}) id) r
        WHERE num_nonnulls(a, b, c, constant, kind) > 0;
        CREATE TEMP TABLE pairs AS
        SELECT p.id AS first, q.id AS second, {format_distance("p", "q")} AS distance
        FROM t p JOIN t q ON p.id < q.id""")


def format_distance(p, q):
    terms = {f: f"abs({p}.{f} - {q}.{f}) / (SELECT max({f}) - min({f}) FROM t)" for f in "abc"}
    terms |= {f: f"({p}.{f} <> {q}.{f})::int" for f in ("constant", "kind")}
    total = " + ".join(f"coalesce({WEIGHTS[f]} * {term}, 0)" for f, term in terms.items())
    shared = " + ".join(f"{WEIGHTS[f]} * (num_nulls({p}.{f}, {q}.{f}) = 0)::int" for f in terms)
    return f"coalesce(({total}) / nullif({shared}, 0), 1)::float8"


def fetch_column(session, query):
    return [value for (value,) in session.execute(query)]


def assert_same_partition(actual, expected):
    assert len(set(zip(actual, expected, strict=True))) == len(set(actual)) == len(set(expected))
    assert len(set(expected)) > 1


@pytest.mark.parametrize(("missing_fraction", "a_missing_fraction"), [(0, 0), (0.02, 0.02), (0.4, 0.4)])
def test_neighbor_searches_equal_precomputed(session, missing_fraction, a_missing_fraction):
    create_rows(session, 600, missing_fraction, a_missing_fraction)
    for query in (
        "SELECT distance FROM cluster.k_distances('{}', cluster.dbscan(min_points => 5, {})) ORDER BY rank",
        "SELECT distance FROM cluster.k_distances('{}', cluster.dbscan(min_points => 90, {})) ORDER BY rank",
        "SELECT height FROM cluster.merges('{}', cluster.agglomerative(linkage => 'single', {})) ORDER BY 1",
        "SELECT coalesce(distance, -1) FROM cluster.assign('{}', cluster.dbscan(0.02, 6, {})) ORDER BY id",
        "SELECT is_core::int FROM cluster.assign('{}', cluster.dbscan(0.02, 6, {})) ORDER BY id",
    ):
        expected = fetch_column(session, query.format("pairs", PRECOMPUTED))
        assert fetch_column(session, query.format("t", GOWER)) == pytest.approx(expected, abs=1e-12), query


def test_methods_equal_precomputed(session):
    create_rows(session, 450, 0.25, 0)
    query = "SELECT cluster FROM cluster.assign('{}', cluster.{}, {})) ORDER BY id"
    for method in (
        "kmedoids(3",
        "hdbscan(10, 2",
        "divisive(6",
        *(f"agglomerative(9, linkage => '{name}'" for name in ("average", "weighted", "flexible")),
    ):
        expected = fetch_column(session, query.format("pairs", method, PRECOMPUTED))
        assert_same_partition(fetch_column(session, query.format("t", method, GOWER)), expected)


def test_average_linkage_without_a_distance_matrix(session):
    create_rows(session, 450, 0.25, 0)
    query = "SELECT height FROM cluster.merges('{}', cluster.agglomerative({})) ORDER BY step"
    expected = fetch_column(session, query.format("pairs", f"linkage => 'average', {PRECOMPUTED}"))
    session.execute("SET cluster.max_memory = '4MB'")
    assert fetch_column(session, query.format("t", GOWER)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "method", ["kmedoids(3", "kmeans(3", "dbscan(0.02", "hdbscan(10", "agglomerative(20", "divisive(20"]
)
def test_stored_model_predicts_its_rows(session, method):
    create_rows(session, 200, 0.4)
    method = f"cluster.{method}, {GOWER})"
    query = "SELECT cluster, is_core, round(distance::numeric, 9) FROM cluster.assign('t', {}) ORDER BY id"
    expected = session.execute(query.format(method)).fetchall()
    assert None not in [row[0] for row in expected]
    model = f"cluster.fit_from('t', {method})::text::cluster.model"
    assert session.execute(query.format(model)).fetchall() == expected


@pytest.mark.parametrize("method", ["kmedoids(3", "kmeans(3", "agglomerative(3"])
def test_distance_to_the_center(session, method):
    create_rows(session, 200, 0.3)
    session.execute(
        f"CREATE TEMP TABLE m AS SELECT cluster.fit_from('t', cluster.{method}, {GOWER})) AS model"
    )
    values = ", ".join(
        f"max(value) FILTER (WHERE feature = '{f}') AS {f}" for f in ("a", "b", "c", "constant")
    )
    # `centers` reports the mode of a category, which need not be the medoid's level.
    errors = fetch_column(
        session,
        f"""
        SELECT abs(assigned.distance - {format_distance("t", "center")})
        FROM m, cluster.assign('t', model) assigned JOIN t USING (id)
        JOIN (SELECT cluster, {values}, max(display) FILTER (WHERE feature = 'kind') AS kind
              FROM m, cluster.centers(model) GROUP BY 1) center USING (cluster)
        WHERE t.kind IS NULL OR '{method}' NOT LIKE 'kmedoids%'""",
    )
    assert max(errors) < 1e-9


def test_silhouettes(session):
    create_rows(session, 150, 0.3)
    session.execute(f"""
        CREATE TEMP TABLE m AS SELECT cluster.fit_from('t', cluster.kmedoids(3, {GOWER})) AS model;
        CREATE TEMP TABLE labels AS SELECT id, cluster FROM m, cluster.assign('t', model)""")
    expected = fetch_column(
        session,
        """
        SELECT (b - a) / greatest(a, b)
        FROM (SELECT id, min(mean) FILTER (WHERE is_own) AS a, min(mean) FILTER (WHERE NOT is_own) AS b
              FROM (SELECT p.id, p.cluster = q.cluster AS is_own, avg(distance) AS mean
                    FROM (TABLE pairs UNION ALL SELECT second, first, distance FROM pairs) d
                    JOIN labels p ON p.id = first JOIN labels q ON q.id = second
                    GROUP BY p.id, p.cluster, q.cluster) means GROUP BY id) sides
        ORDER BY id""",
    )
    query = "SELECT silhouette FROM m, cluster.silhouettes('t', model) ORDER BY id"
    assert fetch_column(session, query) == pytest.approx(expected)
    rows = "m, t JOIN labels USING (id), LATERAL (SELECT a, b, c, constant, absent, kind) f"
    for method in ("model", f"cluster.kmedoids({GOWER})"):
        query = f"SELECT cluster.silhouette(f, cluster, {method}) OVER () FROM {rows} ORDER BY id"
        assert fetch_column(session, query) == pytest.approx(expected)
        mean = fetch_scalar(session, f"SELECT (cluster.quality(f, cluster, {method})).silhouette FROM {rows}")
        assert mean == pytest.approx(sum(expected) / len(expected))


def test_model_of_complete_rows_predicts_incomplete_ones(session):
    query = """
        SELECT cluster.predict(model, ARRAY[NULL, 9.0]) = cluster.predict(model, ARRAY[4, 10.0]),
               cluster.distance(model, ARRAY[NULL, 9.0]), cluster.predict(model, ARRAY[NULL, NULL]::float8[])
        FROM (SELECT cluster.fit(ARRAY[x, y], cluster.{}) AS model FROM (VALUES (0, 0), (4, 10)) v(x, y)) m"""
    for method in ("kmedoids(2", "kmeans(2", "agglomerative(2", "dbscan(0.2, 1"):
        row = session.execute(query.format(f"{method}, metric => 'gower')")).fetchone()
        assert row == (True, pytest.approx(0.1), None)
    row = session.execute(query.format("kmedoids(2, metric => 'gower', missing => 'skip')")).fetchone()
    assert row == (None, None, None)


def test_disjoint_and_empty_rows(session):
    source = "SELECT * FROM (VALUES (1, 0, NULL), (2, 1, NULL), (3, NULL, 0), (4, NULL, NULL)) v(id, x, y)"
    method = "cluster.agglomerative(1, linkage => 'single', metric => 'gower')"
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    query = f"SELECT cluster FROM cluster.assign('{source}', {method}) ORDER BY id"
    assert fetch_column(session, query) == [1, 1, 1, None]
    assert any(text.startswith("skipped 1 row") for text in notices)
    assert fetch_column(session, f"SELECT height FROM cluster.merges('{source}', {method})") == [1, 1]


@pytest.mark.parametrize("method", ["kmedoids(2, ", "kmeans(2, ", "kmedoids("])
def test_groups_are_recovered(session, method):
    columns = ", ".join(
        f"CASE WHEN random() > 0.2 THEN id % 2 * 10 + 4 * random() END AS {f}" for f in "abcd"
    )
    session.execute(f"""
        SELECT setseed(0.1);
        CREATE TEMP TABLE t AS SELECT id, {columns}, CASE WHEN random() > 0.2 THEN 'c' || id % 2 END AS e
        FROM generate_series(1, 400) id""")
    query = f"""
        SELECT count(cluster), (cluster.agreement(id % 2, cluster)).adjusted_rand
        FROM cluster.assign('t', cluster.{method}metric => 'gower'))"""
    labeled_count, adjusted_rand = session.execute(query).fetchone()
    assert labeled_count == 400
    assert adjusted_rand >= 0.98


@pytest.mark.parametrize("weight", ["0", "-1", "1e300", '"a"'])
def test_invalid_stored_weight_is_rejected(session, weight):
    query = """
        SELECT jsonb_set(cluster.fit_from('sample', cluster.kmedoids(2, metric => 'gower'))::jsonb,
                         '{features,0,weight}', %s::jsonb)::cluster.model"""
    with pytest.raises(psycopg.Error, match="weight"):
        session.execute(query, [weight])
