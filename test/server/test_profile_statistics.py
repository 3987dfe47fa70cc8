"""Every printed center names its statistic, and profiles describe what the metric compares."""

import math
import re
import statistics
from xml.etree import ElementTree

import pytest

from backend import fetch_scalar

SPENDING = """
    SELECT setseed(0.1);
    CREATE TEMP TABLE spending AS
    SELECT id, exp(6 * random()) AS spend, random() AS x,
           CASE WHEN id % 5 = 0 THEN exp(8 * random()) ELSE 0 END AS refunds
    FROM generate_series(1, 2000) id
"""
# The rising rows are larger than the falling ones in every month.
SERIES = """
    CREATE TEMP TABLE series AS
    SELECT id, ARRAY(SELECT CASE id % 2 WHEN 0 THEN 300 * (10 + m) ELSE 100 * (23 - m) END * (1 + id / 100.0)
                            + sin(id * m) FROM generate_series(1, 12) m)::float8[] AS s
    FROM generate_series(1, 100) id
"""


def store_model(session, source, method):
    session.execute(
        f"CREATE TEMP TABLE fitted AS SELECT cluster.fit_from(%s, cluster.{method}) AS model", [source]
    )


def parse_summary(summary):
    """The effect, the statistic, and the values of the cluster and of all rows."""
    effect, statistic, value, overall = re.fullmatch(
        r"(\w+): (mean|median) (\S+).* \(all rows: (\S+)\)", summary
    ).groups()
    return effect, statistic, float(value.replace(",", "")), float(overall.replace(",", ""))


def fetch_plot_texts(session, source):
    svg = fetch_scalar(session, "SELECT cluster.plot_profile(%s::text, model) FROM fitted", source)
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    ("feature", "transform", "expected_statistic"),
    [("spend", "auto", "median"), ("spend", "none", "mean"), ("refunds", "auto", "mean")],
)
def test_summary_names_its_statistic(session, feature, transform, expected_statistic):
    session.execute(SPENDING)
    source = f"SELECT {feature}, x FROM spending"
    store_model(session, source, f"kmeans(4, transform => '{transform}')")
    rows = session.execute(
        f"SELECT cluster.predict(model, s), {feature} FROM fitted, ({source}) s"
    ).fetchall()
    compute_statistic = getattr(statistics, expected_statistic)
    report = fetch_scalar(session, "SELECT cluster.report(%s::text, model) FROM fitted", source)
    profile = "SELECT cluster, summary FROM fitted, cluster.profile(%s::text, model) WHERE feature = %s"
    for cluster, summary in session.execute(profile, [source, feature]):
        effect, *actual = parse_summary(summary)
        assert actual == [
            expected_statistic,
            pytest.approx(compute_statistic(x for c, x in rows if c == cluster), rel=0.006),
            pytest.approx(compute_statistic(x for _, x in rows), rel=0.006),
        ]
        assert effect == "typical" or summary in report
    texts = fetch_plot_texts(session, source)
    assert texts[0].startswith("Each cluster's mean")
    assert (f"{feature} (median)" in texts) == (expected_statistic == "median")


def standardize_row(row):
    mean, stddev = statistics.fmean(row), statistics.pstdev(row)
    return [(x - mean) / stddev for x in row]


def scale_to_unit_length(row):
    return [x / math.hypot(*row) for x in row]


@pytest.mark.parametrize(
    ("metric", "normalize", "phrase", "first_month_effect"),
    [
        ("correlation", standardize_row, " in standardized rows", "low"),
        ("cosine", scale_to_unit_length, " in rows of unit length", "low"),
        ("euclidean", list, "", "high"),
    ],
)
def test_profile_describes_what_metric_compares(session, metric, normalize, phrase, first_month_effect):
    session.execute(SERIES)
    store_model(session, "series", f"kmeans(2, metric => '{metric}')")
    rows = session.execute("SELECT cluster.predict(model, t), s FROM fitted, series t ORDER BY id").fetchall()
    rising_cluster = rows[-1][0]
    summary, difference, mean = session.execute(
        "SELECT summary, difference, mean FROM fitted, cluster.profile('series', model)"
        " WHERE cluster = %s AND feature = 's[1]'",
        [rising_cluster],
    ).fetchone()
    overall = [normalize(row)[0] for _, row in rows]
    expected = statistics.fmean(normalize(row)[0] for cluster, row in rows if cluster == rising_cluster)
    assert parse_summary(summary)[:3] == (first_month_effect, "mean", pytest.approx(expected, rel=0.005))
    assert f"{phrase} (all rows" in summary
    assert difference == pytest.approx((expected - statistics.fmean(overall)) / statistics.pstdev(overall))
    assert mean == pytest.approx(
        statistics.fmean(row[0] for cluster, row in rows if cluster == rising_cluster)
    )
    assert fetch_plot_texts(session, "series")[0] == f"Each cluster's mean{phrase}"


def test_rows_of_one_shape_have_no_difference(session):
    session.execute(SERIES)
    store_model(session, "series", "kmeans(2, metric => 'correlation')")
    source = "SELECT ARRAY(SELECT id / 7.0 * m + id FROM generate_series(1, 12) m)::float8[] AS s FROM series"
    query = "SELECT max(abs(difference)) FROM fitted, cluster.profile(%s::text, model)"
    assert fetch_scalar(session, query, source) == 0


@pytest.mark.parametrize(("center", "statistic"), [(179, "circular mean"), (100, "high: mean")])
def test_longitude_is_circular_only_across_antimeridian(session, center, statistic):
    source = f"""SELECT mod(id, 2) * 40 + mod(id, 3) AS latitude,
                        mod(mod(id, 2) * {center} + mod(id, 9) - 4 + 180, 360) - 180 AS longitude
                 FROM generate_series(1, 180) id"""
    store_model(session, source, "kmeans(2, metric => 'haversine')")
    query = """SELECT summary FROM fitted, cluster.profile(%s::text, model) WHERE feature = 'longitude'
               ORDER BY abs(mean) DESC LIMIT 1"""
    assert fetch_scalar(session, query, source).startswith(f"{statistic} {center} ")


@pytest.mark.parametrize(
    ("method", "expected_statistic", "aggregate"),
    [
        ("kmeans(1)", "mean", "avg(spend)"),
        ("agglomerative(1)", "mean", "avg(spend)"),
        ("fcm(1)", "weighted mean", "avg(spend)"),
        ("kmeans(1, metric => 'manhattan')", "median", "percentile_cont(0.5) WITHIN GROUP (ORDER BY spend)"),
        ("kmedoids(1)", "medoid", "percentile_cont(0.5) WITHIN GROUP (ORDER BY spend)"),
        ("kmeans(1, transform => 'sqrt')", "mean after sqrt", "avg(sqrt(spend)) ^ 2"),
    ],
)
def test_centers_names_its_statistic(session, method, expected_statistic, aggregate):
    session.execute(SPENDING)
    source = "SELECT spend FROM spending WHERE id <= 101"
    store_model(session, source, method)
    actual = session.execute("SELECT statistic, value FROM fitted, cluster.centers(model)").fetchone()
    assert actual == (
        expected_statistic,
        pytest.approx(fetch_scalar(session, f"SELECT {aggregate} FROM ({source}) s")),
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("metric => 'cosine'", ["normalized mean"] * 2),
        ("metric => 'correlation'", ["centered normalized mean"] * 2),
        ("metric => 'haversine'", ["spherical mean"] * 2),
        ("categorical => '{b}'", ["mean", "mode"]),
        ("""feature_types => '{"b": {"type": "cyclic", "period": 5}}'""", ["mean", "circular mean"]),
    ],
)
def test_centers_names_metric_and_feature_type(session, options, expected):
    store_model(
        session,
        "SELECT 9 + sin(id) AS a, mod(id, 3) AS b FROM generate_series(1, 30) id",
        f"kmeans(1, {options})",
    )
    assert (
        fetch_scalar(session, "SELECT array_agg(statistic) FROM fitted, cluster.centers(model)") == expected
    )
