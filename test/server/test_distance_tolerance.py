"""A distance within rounding error of `eps` or `height` is within it."""

import pytest

from backend import fetch_scalar

COLUMNS = [
    ("numeric", 0),
    ("float8", -50),
    ("float8", 1_700_000_000),
    ("float4", 0),
    ("float4", 5000),
]
# Each method with the distance between rows whose `x` differs by 0.1.
METHODS = [
    ("dbscan({}, min_points => 2)", 0.1),
    ("dbscan({}, min_points => 2, metric => 'manhattan')", 0.1),
    ("dbscan({}, min_points => 2, metric => 'chebyshev')", 0.1),
    ("dbscan({}, min_points => 2, metric => 'minkowski', p => 2.5)", 0.1),
    ("dbscan({}, min_points => 2, metric => 'mahalanobis', covariance => '{{{{4}}}}')", 0.05),
    ("dbscan({}, min_points => 2, metric => 'gower')", 0.02),
    ("dbscan({}, min_points => 2, scale => 'range')", 0.02),
    ("agglomerative(height => {}, linkage => 'single', scale => 'none')", 0.1),
]


def create_steps(session, column_type, offset):
    session.execute(
        f"CREATE TEMP TABLE t AS SELECT id, ({offset} + id / 10.0)::{column_type} AS x"
        " FROM generate_series(0, 50) id"
    )


def fetch_clusters(session, source, method):
    query = f"SELECT cluster FROM cluster.assign(%s, cluster.{method}) ORDER BY id"
    return [cluster for (cluster,) in session.execute(query, [source])]


@pytest.mark.parametrize(("column_type", "offset"), COLUMNS)
def test_decimal_steps_are_connected(session, column_type, offset):
    create_steps(session, column_type, offset)
    for method, distance in METHODS:
        assert fetch_clusters(session, "t", method.format(distance)) == [1] * 51, method
        separated = fetch_clusters(session, "t", method.format(0.98 * distance))
        assert sorted(separated) == ([0] * 51 if "dbscan" in method else list(range(1, 52))), method


@pytest.mark.parametrize(("column_type", "offset"), COLUMNS)
@pytest.mark.parametrize("method", ["divisive(2", "agglomerative(2, linkage => 'complete'"])
def test_cut_of_a_stored_model(session, column_type, offset, method):
    create_steps(session, column_type, offset)
    query = f"""
        SELECT (cluster.info(cluster.cut(model::text::cluster.model, height => %s))).k
        FROM (SELECT cluster.fit(x, cluster.{method}, scale => 'none')) AS model
              FROM t WHERE id < 50 GROUP BY id / 2) pairs"""
    assert {k for (k,) in session.execute(query, [0.1])} == {1}
    assert {k for (k,) in session.execute(query, [0.098])} == {2}


@pytest.mark.parametrize(("column_type", "offset"), COLUMNS)
def test_predict_at_distance_eps(session, column_type, offset):
    create_steps(session, column_type, offset)
    query = """
        SELECT count(*) FROM t, (SELECT cluster.fit(x, cluster.dbscan(%s, 1))::text::cluster.model AS model
                                 FROM t WHERE id %% 3 = 1) fitted
        WHERE cluster.predict(model, x) > 0"""
    assert fetch_scalar(session, query, 0.1) == 51
    assert fetch_scalar(session, query, 0.098) == 17


def test_high_dimensional_float4_arrays(session):
    source = "SELECT id, array_fill((100 + id / 10.0)::float4, '{25}') AS v FROM generate_series(1, 3000) id"
    assert set(fetch_clusters(session, source, "dbscan(0.5, 2)")) == {1}
    assert set(fetch_clusters(session, source, "dbscan(0.499, 2)")) == {0}


@pytest.mark.parametrize(
    ("values", "metric", "eps"),
    [
        ("ARRAY[10 + id / 100.0, 20]", "haversine", "radians(0.01) * 6371008.8"),
        ("ARRAY[cosd(60 * id), sind(60 * id)]", "cosine", "0.5"),
    ],
)
def test_metrics_on_the_sphere(session, values, metric, eps):
    source = f"SELECT id, {values} AS v FROM generate_series(1, 60) id"
    method = f"agglomerative(height => {{}} * {eps}, linkage => 'single', metric => '{metric}')"
    assert max(fetch_clusters(session, source, method.format(1))) == 1
    assert max(fetch_clusters(session, source, method.format(0.999999))) >= 6


@pytest.mark.parametrize("distance", ["0.1::float4", "(id + 1) / 10.0::float8 - id / 10.0::float8"])
def test_precomputed_distances(session, distance):
    source = f"SELECT id AS a, id + 1 AS b, {distance} AS d FROM generate_series(0, 30) id"
    assert set(fetch_clusters(session, source, "dbscan(0.1, 2, metric => 'precomputed')")) == {1}
    assert set(fetch_clusters(session, source, "dbscan(0.099999, 2, metric => 'precomputed')")) == {0}


def test_large_integers_are_exact(session):
    source = "SELECT id, 4e15::bigint + id AS x, 4e15::bigint + id AS y FROM generate_series(1, 30) id"
    query = "SELECT max(cluster) FROM cluster.assign(%s, cluster.dbscan(%s, 2), features => '{x,y}')"
    assert fetch_scalar(session, query, source, 1.41) == 0
    assert fetch_scalar(session, query, source, 1.42) == 1


def test_outlier_does_not_increase_the_tolerance(session):
    create_steps(session, "float4", 0)
    session.execute("INSERT INTO t VALUES (51, 1e9)")
    assert set(fetch_clusters(session, "t", "dbscan(0.0999, 2)")) == {0}


def test_model_without_a_radius_compares_exactly(session):
    query = """
        SELECT cluster.predict(model, 0.8),
               cluster.predict((model::jsonb #- '{state,radius}')::cluster.model, 0.8)
        FROM (SELECT cluster.fit(x, cluster.dbscan(0.1, 1)) AS model FROM (VALUES (-5), (0.7)) v(x)) fitted"""
    tolerant, exact = session.execute(query).fetchone()
    assert tolerant > 0
    assert exact == 0
