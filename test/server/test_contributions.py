"""cluster.distances and cluster.contributions."""

import json
import math

import pytest
from psycopg import sql
from psycopg.rows import namedtuple_row

from backend import connect, fetch_scalar
from scoring_tables import CREATE_TABLE, FORMULA_MODELS, MIXED, NUMBERS, fit_model

OTHER_MODELS = [
    ("dbscan(1.5)", ["x", "y"]),
    ("hdbscan(8)", ["x", "y"]),
    ("agglomerative(3)", MIXED),
    ("leiden()", NUMBERS),
    ("ling(1.5)", ["x", "y"]),
    ("q_factor(2)", [*NUMBERS, "visits"]),
    ("kmeans(3, reduction => 'umap')", NUMBERS),
]


@pytest.fixture(scope="module")
def database():
    with connect() as admin:
        admin.execute("CREATE DATABASE contributions")
        with connect("contributions") as connection:
            connection.execute(
                f"CREATE EXTENSION pg_clustering; {CREATE_TABLE}; CREATE TABLE m (model cluster.model)"
            )
            connection.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'; SET jit = off")
            yield connection
        admin.execute("DROP DATABASE contributions WITH (FORCE)")


def store_model(connection, model):
    connection.execute("TRUNCATE m")
    connection.execute("INSERT INTO m VALUES (%s)", [model])


def explain_rows(connection, condition):
    query = f"SELECT t.id, c.* FROM m, t, cluster.contributions(model, t) c WHERE {condition}"
    return connection.cursor(row_factory=namedtuple_row).execute(query).fetchall()


def predict_with_value(connection, row_id, feature, value):
    """Assigns the text `value`, so that it is cast to the type of the column."""
    column, bracket, subscript = feature.partition("[")
    statement = sql.SQL(
        "UPDATE t SET {} = {} FROM m WHERE id = {} RETURNING cluster.predict(model, t)"
    ).format(sql.Identifier(column) + sql.SQL(bracket + subscript), value, row_id)
    with connection.transaction(force_rollback=True):
        return connection.execute(statement).fetchone()[0]


@pytest.mark.parametrize(("method", "features"), FORMULA_MODELS + OTHER_MODELS)
def test_switch_value_changes_the_cluster(database, method, features):
    store_model(database, fit_model(database, method, features))
    switches = [row for row in explain_rows(database, "id % 41 = 0") if row.switch_value is not None]
    assert switches or method == "kmeans(1)"
    for row in switches:
        actual = predict_with_value(database, row.id, row.feature, row.switch_value)
        assert actual == row.switch_cluster != row.cluster, row


@pytest.mark.parametrize("method", ["kmeans(5)", "kmedoids(5, metric => 'manhattan')", "em(4)", "pcm(3)"])
def test_switch_value_is_the_nearest_integer(database, method):
    store_model(database, fit_model(database, method, ["x", "y", "visits"]))
    nearest_changes = database.execute(
        """SELECT id, min(abs(v.visits - t.visits))
                      FILTER (WHERE cluster.predict(model, v) <> cluster.predict(model, t))
           FROM m, t, LATERAL (SELECT x, y, generate_series(-300, 300) AS visits) v
           WHERE id % 8 = 0 GROUP BY id"""
    )
    changes = {
        row.id: abs(int(row.switch_value) - int(row.value)) if row.switch_value else math.inf
        for row in explain_rows(database, "id % 8 = 0 AND feature = 'visits'")
    }
    for row_id, expected in nearest_changes:
        assert changes[row_id] == expected if expected else changes[row_id] > 250


def test_small_example_has_exact_values(session):
    query = """
        SELECT c.* FROM cluster.fit_from(
            $$SELECT * FROM (VALUES (0.0, 0, 'a'), (0, 0, 'a'), (10, 2, 'b')) v(x, n, word)$$,
            cluster.kmeans(2, scale => 'none')) model,
            (SELECT 4.5::numeric(4, 1) AS x, 1 AS n, 'A' AS word) r, cluster.contributions(model, r) c"""
    assert session.execute(query).fetchall() == [
        ("x", "4.5", 1, 2, pytest.approx(5.5**2 - 4.5**2), "5.1", 2),
        ("n", "1", 1, 2, 0, "4", 2),
        ("word", "A", 1, 2, pytest.approx(1), None, None),
    ]


@pytest.mark.parametrize(
    ("method", "features", "power"),
    [
        ("kmeans(4)", [*MIXED, "clock"], 2),
        ("fcm(3)", MIXED, 2),
        ("kmeans(4, metric => 'mahalanobis')", NUMBERS, 2),
        ("kmeans(4, reduction => 'pca', dimensions => 2)", NUMBERS, 2),
        ("kmedoids(4, metric => 'gower')", ["x", "income", "tier"], 1),
        ("kmedoids(3, metric => 'jaccard')", ["flag", "flag2", "flag3"], 1),
        ("kmedoids(4, metric => 'minkowski', p => 3)", MIXED, 3),
        ("dbscan(1.5)", ["x", "y"], 2),
    ],
)
def test_contributions_sum_to_the_margin(database, method, features, power):
    store_model(database, fit_model(database, method, features))
    rows = database.execute(
        """SELECT cluster.distances(model, t), c.* FROM m, t, LATERAL (
               SELECT cluster, runner_up, sum(contribution) FROM cluster.contributions(model, t)
               GROUP BY 1, 2) c
           WHERE id % 16 = 0"""
    )
    for distances, cluster, runner_up, total in rows:
        own_distance = distances.pop(cluster - 1) if cluster > 0 else 0
        if runner_up is not None:
            assert total == pytest.approx(min(distances) ** power - own_distance**power, abs=1e-9)


def test_mixture_contributions_are_log_likelihood_ratios(database):
    method = """em(2, covariance => 'diagonal', distributions => '{"visits": "poisson"}')"""
    store_model(database, fit_model(database, method, ["x", "visits", "tier"]))
    rows = database.execute(
        """SELECT cluster.memberships(model, t), c.* FROM m, t, LATERAL (
               SELECT cluster, sum(contribution) FROM cluster.contributions(model, t) GROUP BY 1) c
           WHERE id % 16 = 0"""
    )
    priors = fetch_scalar(
        database, "SELECT array_agg(prior ORDER BY cluster) FROM m, cluster.clusters(model)"
    )
    for memberships, cluster, total in rows:
        own, other = cluster - 1, 2 - cluster
        log_ratio = math.log(memberships[own] / memberships[other]) - math.log(priors[own] / priors[other])
        assert total == pytest.approx(2 * log_ratio, abs=1e-6)


def test_runner_up_includes_prices(database):
    model = json.loads(fit_model(database, "kmeans(3)", NUMBERS))
    model["state"]["prices"] = [0, 0, 1000]
    store_model(database, json.dumps(model))
    rows = explain_rows(database, "id % 8 = 0")
    assert len({row.cluster for row in rows} | {row.runner_up for row in rows}) == 2


def test_distances_are_indexed_by_cluster_number(database):
    store_model(database, fit_model(database, "kmeans(4, scale => 'none')", ["x", "y"]))
    centers = fetch_scalar(
        database, "SELECT array_agg(center ORDER BY cluster) FROM m, cluster.clusters(model)"
    )
    actual = fetch_scalar(database, "SELECT cluster.distances(model, (1, 2)) FROM m")
    assert actual == pytest.approx([math.dist(center, (1, 2)) for center in centers])


def test_density_distances_are_to_the_nearest_core_row(session):
    query = """SELECT cluster.distances(cluster.fit(x, cluster.dbscan(1, min_points => 3)), 5)
               FROM unnest('{0,1,2,3,10,11,12}'::integer[]) x"""
    assert fetch_scalar(session, query) == [3, 6]


def test_skipped_row_has_null_results(database):
    store_model(database, fit_model(database, "kmeans(3)", ["x", "y"]))
    assert fetch_scalar(database, "SELECT cluster.distances(model, (1, NULL)) FROM m") is None
    rows = database.execute("SELECT c.* FROM m, cluster.contributions(model, (1, NULL)) c").fetchall()
    assert rows == [("x", "1", *[None] * 5), ("y", *[None] * 6)]


def test_single_value_keeps_its_decimals(database):
    query = """SELECT switch_value FROM cluster.contributions(
                   (SELECT cluster.fit(x, cluster.kmeans(2)) FROM unnest('{0,0,1}'::integer[]) x),
                   0::numeric(3, 1))"""
    assert fetch_scalar(database, query) == "0.6"
