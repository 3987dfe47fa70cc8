"""cluster.strength and cluster.outlier_score."""

import json
import math
import statistics

import pytest
from psycopg.errors import ObjectNotInPrerequisiteState

from backend import fetch_scalar

# Two clusters around (0, 0) and (20, 0).
BLOBS = """
    SELECT setseed(0.3);
    CREATE TEMP TABLE t AS
    SELECT id, id % 2 * 20 + r * cos(angle) AS x, r * sin(angle) AS y
    FROM (SELECT id, sqrt(-2 * ln(random())) AS r, 2 * pi() * random() AS angle
          FROM generate_series(1, 202) id) s
"""
METHODS = [
    "kmeans(2,",
    "kmedoids(2,",
    "fcm(2,",
    "pcm(2,",
    "gustafson_kessel(2,",
    "gath_geva(2,",
    "em(2,",
    "dbscan(1,",
    "hdbscan(20,",
    "connected_components(5,",
    "agglomerative(2,",
    "agglomerative(2, linkage => 'genie',",
    "divisive(2,",
    "spectral(2,",
    "leiden(resolution => 0.1,",
]


@pytest.fixture
def blobs(session):
    session.execute(BLOBS)
    return session


def fit_model(session, method):
    return fetch_scalar(session, f"SELECT cluster.fit_from('t', cluster.{method} scale => 'none'))::text")


def fetch_scores(session, function, model, points):
    query = f"""
        SELECT array_agg(cluster.{function}(%s::cluster.model, ARRAY[x, y]) ORDER BY n)
        FROM unnest(%s::float8[], %s::float8[]) WITH ORDINALITY p(x, y, n)"""
    return fetch_scalar(
        session, query, model, *([*map(float, values)] for values in zip(*points, strict=True))
    )


def fetch_points(session):
    return session.execute("SELECT x, y FROM t ORDER BY id").fetchall()


@pytest.mark.parametrize("method", METHODS)
def test_scores_order_rows(blobs, method):
    model, points = fit_model(blobs, method), fetch_points(blobs)
    strengths = fetch_scores(blobs, "strength", model, points)
    scores = fetch_scores(blobs, "outlier_score", model, points)
    assert all(0 <= value <= 1 for value in strengths + scores)
    assert statistics.median(scores) < 0.5
    center, near, far = fetch_scores(blobs, "outlier_score", model, [(0, 0), (0, 6), (0, 60)])
    assert center < 0.5 < near < far <= 1
    center, between = fetch_scores(blobs, "strength", model, [(0, 0), (10, 0)])
    assert center > 0.7
    assert between <= center
    query = """
        SELECT cluster.strength(m, p), cluster.outlier_score(m, p)
        FROM CAST(%s AS cluster.model) m, CAST(%s AS float8[]) p"""
    assert blobs.execute(query, [model, "{0,NULL}"]).fetchone() == (None, None)


def test_center_scores_match_definition(blobs):
    model, points = fit_model(blobs, "kmeans(2,"), fetch_points(blobs)
    members = points[1::2]
    own, other = ([*map(statistics.fmean, zip(*rows, strict=True))] for rows in (members, points[::2]))
    median = statistics.median(math.dist(point, own) for point in members)
    query = (3, 4)
    ratio = math.dist(query, own) / median
    assert fetch_scores(blobs, "strength", model, [query]) == pytest.approx(
        [1 - math.dist(query, own) / math.dist(query, other)]
    )
    assert fetch_scores(blobs, "outlier_score", model, [query]) == pytest.approx([ratio**2 / (ratio**2 + 4)])


def test_neighbor_scores_match_definition(blobs):
    model, points = fit_model(blobs, "agglomerative(2,"), fetch_points(blobs)

    def find_neighbors(query):
        return sorted(
            (point for point in points if point != query), key=lambda point: math.dist(point, query)
        )[:15]

    def compute_mean_distance(query):
        return statistics.fmean(math.dist(query, point) for point in find_neighbors(query))

    for query in (points[0], (10, 0)):
        ratio = compute_mean_distance(query) / statistics.fmean(
            map(compute_mean_distance, find_neighbors(query))
        )
        assert fetch_scores(blobs, "outlier_score", model, [query]) == pytest.approx(
            [ratio**2 / (ratio**2 + 4)]
        )
    is_left = [x < 10 for x, _ in find_neighbors((10, 0))]
    assert 0 < is_left.count(True) < 15
    assert fetch_scores(blobs, "strength", model, [(10, 0)]) == pytest.approx(
        [is_left.count(is_left[0]) / 15]
    )


def test_dbscan_scores_match_definition(session):
    session.execute("CREATE TEMP TABLE t (id, x, y) AS VALUES (1, 0, 0), (2, 0, 1), (3, 0, -1)")
    model, queries = fit_model(session, "dbscan(2, 3,"), [(0, 0), (1, 0), (2, 0), (6, 0)]
    assert fetch_scores(session, "strength", model, queries) == pytest.approx([1, 0.75, 0.5, 0])
    assert fetch_scores(session, "outlier_score", model, queries) == pytest.approx([0, 0.2, 0.5, 0.9])


@pytest.mark.parametrize("method", ["kmeans(3,", "kmedoids(3,", "em(3,", "agglomerative(3,"])
def test_outlier_in_its_own_cluster_has_high_score(blobs, method):
    blobs.execute("INSERT INTO t VALUES (0, 0, 1000)")
    model = fit_model(blobs, method)
    assert fetch_scalar(
        blobs, "SELECT min(size) FROM cluster.clusters(%s::cluster.model)", model
    ) == pytest.approx(1)
    assert fetch_scores(blobs, "outlier_score", model, [(0, 1000)])[0] > 0.99


def test_em_score_follows_covariance(blobs):
    blobs.execute("UPDATE t SET y = 10 * y")
    along, across = fetch_scores(blobs, "outlier_score", fit_model(blobs, "em(2,"), [(0, 10), (-5, 0)])
    assert along < 0.3
    assert across > 0.7


def test_model_without_baselines_asks_for_refit(blobs):
    model = json.loads(fit_model(blobs, "kmeans(2,"))
    for cluster in model["clusters"]:
        del cluster["outlier_baseline"]
    assert fetch_scores(blobs, "strength", json.dumps(model), [(0, 0)])[0] > 0.9
    with pytest.raises(ObjectNotInPrerequisiteState, match="Refit"):
        fetch_scores(blobs, "outlier_score", json.dumps(model), [(0, 0)])
