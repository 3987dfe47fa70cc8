"""Cyclic and ordinal features, and a transform for all features."""

import json
import math

import psycopg
import pytest

from backend import fetch_scalar
from encoding_queries import compute_adjusted_rand, fit_model, get_factors, prepare_session

HOURS = """
    CREATE TEMP TABLE t AS
    SELECT id, id % 2 AS g, ((id % 2 * 12 + pg_temp.draw_normal() + 24)::numeric % 24)::float8 AS hour
    FROM generate_series(1, 400) id
"""
CYCLIC = """feature_types => '{"hour": {"type": "cyclic", "period": 24}}'"""
LEVELS = ["never", "rarely", "monthly", "weekly", "often", "daily"]
ANSWERS = f"""
    CREATE TYPE pg_temp.answer AS ENUM ({", ".join(map(repr, LEVELS[1:]))});
    ALTER TYPE pg_temp.answer ADD VALUE 'never' BEFORE 'rarely';
"""
USES = """
    CREATE TEMP TABLE t AS
    SELECT id, id % 2 AS g, (enum_range(NULL::pg_temp.answer))[1 + id % 2 * 4 + (id % 8 < 2)::int] AS uses
    FROM generate_series(1, 400) id
"""
ORDINAL = """feature_types => '{"uses": "ordinal"}'"""


@pytest.fixture(autouse=True)
def _prepare(session):
    prepare_session(session)


def create_answers(session):
    session.execute(ANSWERS)
    session.execute(USES)


def compute_circular_statistics(hours):
    """Returns the circular mean, and the standard deviation of the hours within half a period of it."""
    angles = [hour * math.tau / 24 for hour in hours]
    mean = math.atan2(sum(map(math.sin, angles)), sum(map(math.cos, angles))) * 24 / math.tau % 24
    deviations = [math.remainder(hour - mean, 24) for hour in hours]
    variance = sum(d * d for d in deviations) / len(hours) - (sum(deviations) / len(hours)) ** 2
    return mean, math.sqrt(variance)


@pytest.mark.parametrize(
    "method",
    ["kmeans(2, {})", "kmeans({})", "kmedoids(2, 'gower', {})", "kmedoids(2, 'manhattan', {})", "fcm(2, {})",
     "pcm(2, {})", "gustafson_kessel(2, {})", "gath_geva(2, {})", "em(2, {})", "dbscan(2, {})",
     "hdbscan(50, {})", "agglomerative(2, {})", "divisive(2, {})",
     "kmeans(2, start => '{{{{23}},{{11}}}}', {})"],
)  # fmt: skip
def test_cluster_spans_end_of_period(session, method):
    session.execute(HOURS)
    method = method.format(CYCLIC)
    assert compute_adjusted_rand(session, method) == 1
    model = fit_model(session, method)
    agreement = "SELECT (cluster.agreement(g, cluster.predict(%s, t))).adjusted_rand FROM t"
    assert fetch_scalar(session, agreement, model) == 1


def test_hours_are_linear_by_default(session):
    session.execute(HOURS)
    assert compute_adjusted_rand(session, "kmeans(2)") < 0.5


def test_centers_and_profile_are_circular(session):
    session.execute(HOURS)
    model = fit_model(session, f"kmeans(2, {CYCLIC})")
    rows = session.execute(
        """SELECT c.value, c.stddev, p.mean, p.stddev, p.median,
                  ARRAY(SELECT hour FROM t WHERE cluster.predict(%(m)s, t) = cluster)
           FROM cluster.centers(%(m)s) c JOIN cluster.profile('t', %(m)s) p USING (cluster)""",
        {"m": model},
    ).fetchall()
    assert len(rows) == 2
    for *statistics, median, hours in rows:
        mean, stddev = compute_circular_statistics(hours)
        assert statistics == pytest.approx([mean, stddev] * 2)
        assert abs(math.remainder(median - mean, 24)) < 0.3


def test_missing_hour_is_imputed_with_circular_mean(session):
    session.execute(
        "CREATE TEMP TABLE t AS SELECT * FROM (VALUES (1, 0, 22), (2, 0, 0), (3, 0, NULL)) v(id, g, hour)"
    )
    model = fit_model(session, f"kmeans(3, missing => 'mean', {CYCLIC})")
    assert fetch_scalar(
        session, "SELECT array_agg(value ORDER BY value) FROM cluster.centers(%s)", model
    ) == [0, 22, 23]


def test_months_are_reported_in_their_own_range(session):
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, 0 AS g, (ARRAY[11, 12, 1])[id] AS month FROM generate_series(1, 3) id"""
    )
    model = fit_model(
        session, """kmeans(1, feature_types => '{"month": {"type": "cyclic", "period": 12}}')"""
    )
    assert fetch_scalar(session, "SELECT value FROM cluster.centers(%s)", model) == 12


@pytest.mark.parametrize(("column_type", "zone"), [("time", ""), ("timetz", "+00")])
def test_time_is_cyclic(session, column_type, zone):
    session.execute(
        f"""CREATE TEMP TABLE t AS SELECT id, id / 4 AS g, (start || '{zone}')::{column_type} AS start
            FROM unnest(ARRAY['23:00', '00:00', '01:00', '11:00', '12:00', '13:00'])
            WITH ORDINALITY v(start, id)"""
    )
    model = fit_model(session, "kmeans(2)")
    displays = fetch_scalar(
        session, "SELECT array_agg(display ORDER BY value) FROM cluster.centers(%s)", model
    )
    assert displays == ["00:00:00", "12:00:00"]
    assert compute_adjusted_rand(session, """kmeans(2, feature_types => '{"start": "numeric"}')""") < 1


def test_distance_between_times_is_chord(session):
    chord = 86400 / math.pi * math.sin(math.pi * 2 / 24)
    distance = "SELECT cluster.distance_between(timetz '01:00+02', timetz '01:00+00')"
    assert fetch_scalar(session, distance) == pytest.approx(chord)


def test_ordinal_enum_follows_sort_order(session):
    create_answers(session)
    assert compute_adjusted_rand(session, f"kmeans(2, {ORDINAL})") == 1
    assert compute_adjusted_rand(session, f"kmedoids(2, 'gower', {ORDINAL})") == 1
    assert compute_adjusted_rand(session, "kmedoids(2, 'gower')") < 1
    model = fit_model(session, f"kmeans(2, {ORDINAL})")
    centers = session.execute("SELECT value, display FROM cluster.centers(%s) ORDER BY 1", [model]).fetchall()
    assert centers == [(1.25, "never"), (5.25, "often")]
    summaries = fetch_scalar(
        session, "SELECT array_agg(summary ORDER BY mean) FROM cluster.profile('t', %s)", model
    )
    assert "never" in summaries[0]
    assert "often" in summaries[1]
    for plot in ("plot", "plot_profile", "report"):
        assert "often" in fetch_scalar(session, f"SELECT cluster.{plot}('t', %s)", model)


def test_ordinal_model_matches_labels(session):
    create_answers(session)
    model = fit_model(session, f"kmeans(1, scale => 'none', {ORDINAL})")
    distance = "SELECT cluster.distance(%s, %s::text)"
    assert fetch_scalar(session, distance, model, " WEEKLY") == 4 - 3.25
    assert fetch_scalar(session, distance, model, "") is None
    with pytest.raises(psycopg.DataError, match=r"'hourly' of .* is not one of its ordinal levels"):
        fetch_scalar(session, distance, model, "hourly")


def test_previous_model_follows_ordinal_labels(session):
    create_answers(session)
    old_model = fit_model(session, f"kmeans(2, {ORDINAL})")
    types = json.dumps({"uses": {"type": "ordinal", "levels": LEVELS[::-1]}})
    changed_count = """
        SELECT count(*) FILTER (WHERE cluster <> cluster.predict(%(m)s, t)) FROM t JOIN
        cluster.assign('t', cluster.kmeans(2, feature_types => %(types)s, previous => %(m)s),
                       exclude => '{g}') USING (id)"""
    assert session.execute(changed_count, {"m": old_model, "types": types}).fetchone() == (0,)


@pytest.mark.parametrize("change", ["ADD VALUE 'unknown' BEFORE 'never'", "RENAME VALUE 'never' TO 'none'"])
def test_refresh_follows_changed_enum(session, change):
    create_answers(session)
    session.execute("ALTER TABLE t ADD PRIMARY KEY (id), DROP g")
    refresh = f"SELECT cluster.refresh('ranked_segments', 't', cluster.kmeans(4, {ORDINAL}))"
    clusters = "SELECT array_agg(cluster ORDER BY id) FROM ranked_segments"
    predictions = """SELECT array_agg(cluster.predict(model, t) ORDER BY id)
                     FROM t, (SELECT model FROM ranked_segments_runs ORDER BY run DESC LIMIT 1) latest"""
    session.execute(refresh)
    try:
        expected = fetch_scalar(session, clusters)
        session.execute(f"ALTER TYPE pg_temp.answer {change}")
        session.execute(refresh)
        assert fetch_scalar(session, predictions) == fetch_scalar(session, clusters)
        if change.startswith("ADD"):
            assert fetch_scalar(session, clusters) == expected
    finally:
        session.execute("DROP TABLE ranked_segments, ranked_segments_clusters, ranked_segments_runs CASCADE")


@pytest.mark.parametrize(
    ("types", "options", "message"),
    [
        ({"x": "circular"}, "", '"feature_types" of "x" must be'),
        ({"x": {"type": "cyclic", "period": 0}}, "", '"period" in "feature_types" of "x" must be'),
        ({"x": {"type": "ordinal", "period": 2}}, "", '"feature_types" of "x" must be'),
        ({"label": {"type": "ordinal", "levels": ["a", "a"]}}, "", "distinct values"),
        ({"absent": "numeric"}, "", 'feature "absent" specified in "feature_types" does not exist'),
        ({"x": "cyclic"}, "", "type 'cyclic' for feature \"x\""),
        ({"at": {"type": "cyclic", "period": 24}}, "", "type 'cyclic' for feature \"at\""),
        ({"x": "exact_text"}, "", "type 'exact_text' for feature \"x\""),
        ({"label": "numeric"}, "", "type 'numeric' for feature \"label\""),
        ({"label": "ordinal"}, "", "type 'ordinal' for feature \"label\""),
        ({"x": "numeric"}, ", categorical => '{x}'", "type 'numeric' for feature \"x\""),
        (
            {"x": {"type": "ordinal", "levels": [0, 1]}},
            "",
            "value '2' of \"x\" is not one of its ordinal levels",
        ),
        ({}, ", metric => 'cosine'", '"at" is cyclic'),
        ({}, """, transform => '{"at": "log"}'""", '"at", which is cyclic'),
    ],
)
def test_invalid_feature_type_is_rejected(session, types, options, message):
    session.execute(
        """CREATE TEMP TABLE t AS SELECT id, 0 AS g, time '01:00' + id * interval '1 h' AS at, id % 3 AS x,
                                         chr(97 + id % 2) AS label FROM generate_series(1, 9) id"""
    )
    with pytest.raises(psycopg.Error, match=message) as error:
        fit_model(session, f"kmeans(2, feature_types => '{json.dumps(types)}'{options})")
    assert not isinstance(error.value, psycopg.InternalError)


@pytest.mark.parametrize("transform", ["log", "sqrt", "rank"])
def test_one_transform_applies_to_all_quantities(session, transform):
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, 0 AS g, exp(5 * random()) AS a, 100 * random() AS b, id % 3 = 0 AS flag,
                  'c' || id % 3 AS kind, date '2020-01-01' + id % 50 AS day,
                  time '00:00' + id * interval '1 h' AS at
           FROM generate_series(1, 200) id"""
    )
    factors = get_factors(session, f"kmeans(3, transform => '{transform}')")
    assert factors == get_factors(
        session, f"kmeans(3, transform => '{json.dumps(dict.fromkeys('ab', transform))}')"
    )
    assert factors != get_factors(session, "kmeans(3)")


def test_streamed_fit_encodes_like_memory_fit(session):
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, id % 3 AS g, time '23:00' + (id % 3 * 8 + 2 * random()) * interval '1 h' AS at,
                  (ARRAY['low', 'Mid', 'high', 'LOW ', 'mid', 'high'])[1 + id % 6] AS grade,
                  (ARRAY[NULL, 'a', 'b', ' ', 'A', 'b '])[1 + id % 6] AS kind, nullif(id % 3, 1) AS code,
                  nullif(id % 3, 2)::bigint AS cell
           FROM generate_series(1, 60000) id"""
    )
    types = {
        "grade": {"type": "ordinal", "levels": ["low", "mid", "high"]},
        "code": "categorical",
        "cell": "categorical",
    }
    method = f"kmeans(3, feature_types => '{json.dumps(types)}')"
    centers = """SELECT array_agg(ARRAY[feature, lower(display), share::text]
                                  ORDER BY feature, lower(display))
                 FROM cluster.centers(%s)"""
    expected = fetch_scalar(session, centers, fit_model(session, method))
    session.execute("SET cluster.max_memory = '3MB'")
    model = fit_model(session, method)
    assert session.execute("SELECT path, skipped FROM cluster.info(%s)", [model]).fetchone() == (
        "streamed",
        0,
    )
    assert fetch_scalar(session, centers, model) == expected
