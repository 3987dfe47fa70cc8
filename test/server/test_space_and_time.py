"""Metric 'haversine' with further features, against distances that SQL computes from the formula."""

import pytest
from psycopg import errors

from backend import Connection, fetch_scalar

# Three sites 2 km apart across the antimeridian, each with events on two days.
EVENTS = """
    SELECT setseed(0.2);
    CREATE TABLE events AS
    SELECT id, 60 + random() / 100 AS lat,
           timestamptz '2025-03-01 00:00Z' + (id % 2 * 24 + random() * 5) * interval '1 hour' AS at,
           mod((359.96 + id % 3 * 0.036 + random() / 100)::numeric, 360)::float8 - 180 AS lon
    FROM generate_series(1, 240) id;
    CREATE VIEW pairs AS
    SELECT a.id AS a, b.id AS b, sqrt(
        (2 * 6371008.8) ^ 2 * (sind((a.lat - b.lat) / 2) ^ 2 + cosd(a.lat) * cosd(b.lat) * sind((a.lon -
            b.lon) / 2) ^ 2)
        + (extract(epoch FROM a.at - b.at) * 500 / 7200) ^ 2) AS distance
    FROM events a JOIN events b ON a.id < b.id
"""
OPTIONS = "metric => 'haversine', feature_weights => jsonb_build_object('at', 500 / 7200.0)"


@pytest.fixture
def events(session):
    with session.transaction(force_rollback=True):
        session.execute(EVENTS)
        yield session


def fetch_partition(session: Connection, source: str, method: str) -> set[tuple[int, ...]]:
    call = f"cluster.assign($${source}$$, cluster.{method})"
    return {
        tuple(ids)
        for (ids,) in session.execute(f"SELECT array_agg(id ORDER BY id) FROM {call} GROUP BY cluster")
    }


@pytest.mark.parametrize(
    "method", ["dbscan(250, 4", "connected_components(200", "agglomerative(height => 700"]
)
@pytest.mark.parametrize("columns", ["lat, at, lon", "at, lon, lat", "point(lon, lat), at"])
def test_results_equal_those_of_precomputed_distances(events, method, columns):
    linkage = ", linkage => 'average'" if "height" in method else ""
    expected = fetch_partition(events, "pairs", f"{method}, metric => 'precomputed'{linkage})")
    assert len(expected) > 6
    assert fetch_partition(events, f"SELECT id, {columns} FROM events", f"{method}, {OPTIONS})") == expected


@pytest.mark.parametrize("method", ["kmeans(6", "kmedoids(6", "fcm(6", "hdbscan(10", "dbscan(600", "auto(6"])
def test_model_finds_sites_and_days(events, method):
    model = f"cluster.fit_from('events', cluster.{method}, {OPTIONS}))::text::cluster.model"
    [(cluster_count, pair_count)] = events.execute(
        "SELECT count(DISTINCT c), count(DISTINCT (c, id % 6))"
        f" FROM (SELECT {model} AS m OFFSET 0) t, events e, cluster.predict(m, e) c"
    )
    assert cluster_count == pair_count == 6


def test_centers_are_in_input_units(events):
    source = "SELECT * FROM events WHERE id % 6 = 0"
    method = f"cluster.kmeans(1, {OPTIONS})"
    [(center, stddev)] = events.execute(
        "SELECT array_agg(value), array_agg(stddev)"
        f" FROM cluster.centers(cluster.fit_from($${source}$$, {method}))"
    )
    [expected] = events.execute(
        "SELECT avg(lat), avg(extract(epoch FROM at))::float8, avg(lon), stddev_pop(lat),"
        f" stddev_pop(extract(epoch FROM at))::float8, stddev_pop(lon) FROM ({source}) t"
    )
    assert center + stddev == pytest.approx(expected, abs=1e-5)


def test_distance_at_eps_is_within_it(session):
    source = """SELECT id, 52.5 AS lat, 13.4 AS lon, timestamp '2025-01-01' + id * interval '2 hours' AS at
                FROM generate_series(1, 50) id"""
    assert len(fetch_partition(session, source, f"connected_components(500, {OPTIONS})")) == 1


def test_analysis_functions_accept_model(events):
    events.execute(
        f"CREATE TABLE models AS SELECT cluster.fit_from('events', cluster.kmeans(6, {OPTIONS})) AS m"
    )
    for function in ("profile", "rules", "report", "plot", "project", "drift", "exemplars"):
        assert events.execute(f"SELECT cluster.{function}('events', m) FROM models").fetchall()
    for _ in range(2):
        events.execute("UPDATE events SET lat = lat + 1e-5")
        run = f"cluster.refresh('seg', 'events', cluster.kmeans(6, {OPTIONS}))"
        assert fetch_scalar(events, f"SELECT rows_moved FROM {run}") == 0


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("{}", 'feature "at" requires a weight that converts it to meters'),
        ('{"lat": 1}', 'cannot use "feature_weights" for "lat"'),
    ],
)
def test_exchange_rate_is_required(events, weights, message):
    with pytest.raises(errors.InvalidParameterValue, match=message):
        fetch_partition(
            events, "events", f"dbscan(500, metric => 'haversine', feature_weights => '{weights}')"
        )
