"""cluster.drift against a plain implementation, and the notice about unseen categories."""

import bisect
import collections
import json
import math
import random
import statistics

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from backend import connect, fetch_scalar
from clients import collect_notices

TABLES = """
    SELECT setseed(0.3);
    CREATE TABLE shoppers AS
    SELECT id, 1000 * random() AS spend, exp(3 * (random() + random() + random())) AS revenue,
           random() - random() AS balance, CASE WHEN id % 5 = 0 THEN 1 + 50 * random() ELSE 0 END AS refunds,
           (id % 40 = 0)::int AS flag, (ARRAY['north', 'north', 'south', 'west'])[id % 4 + 1] AS region
    FROM generate_series(1, 2000) id;
    CREATE TABLE shopper_model AS SELECT cluster.fit_from('shoppers', cluster.kmeans(3)) AS model;
    CREATE TABLE visits AS
    SELECT id, CASE WHEN id % 2 = 0 THEN 0 ELSE exp(5 * random()) END AS amount,
           CASE WHEN id % 2 = 0 THEN 0 WHEN id % 10 > 1 THEN random() END AS score, random() AS w
    FROM generate_series(1, 60000) id
"""
FEATURES = ("spend", "revenue", "balance", "refunds", "flag", "region")


@pytest.fixture(scope="module", autouse=True)
def _drift_tables():
    with connect() as connection:
        connection.execute(TABLES)
        yield
        connection.execute("DROP TABLE shoppers, shopper_model, visits")


def build_source(**expressions):
    """The table `shoppers`, with some columns replaced."""
    columns = ", ".join(f"{expressions.get(name, name)} AS {name}" for name in FEATURES)
    return f"SELECT id, {columns} FROM shoppers"


def fit_model(session, source, method="kmeans(3)", arguments=""):
    return fetch_scalar(session, f"SELECT cluster.fit_from(%s, cluster.{method}{arguments})", source)


def fetch_drift(session, source, model=None, arguments=""):
    """The rows of cluster.drift by feature."""
    model = model or fetch_scalar(session, "SELECT model FROM shopper_model")
    cursor = session.cursor(row_factory=namedtuple_row)
    cursor.execute(f"SELECT * FROM cluster.drift(%s::text, %s{arguments})", [source, model])
    return {row.feature: row for row in cursor}


def fetch_column(session, source, name):
    return [value for [value] in session.execute(f"SELECT {name} FROM ({source}) s")]


def compute_psi(expected_bins, actual_bins):
    """Each argument has the bin of each row."""
    expected, actual = collections.Counter(expected_bins), collections.Counter(actual_bins)
    shares = [
        (max(expected[key] / len(expected_bins), 1e-4), max(actual[key] / len(actual_bins), 1e-4))
        for key in expected | actual
    ]
    return sum((new - old) * math.log(new / old) for old, new in shares)


def compute_decile_psi(training, current):
    edges = statistics.quantiles(training, n=10)
    return compute_psi(*([bisect.bisect_left(edges, x) for x in values] for values in (training, current)))


def test_training_rows_have_no_drift(session):
    rows = fetch_drift(session, "shoppers")
    assert tuple(rows) == FEATURES
    for row in rows.values():
        assert row[1:] == (0, None if row.feature == "region" else 0, 0, 0, 0, None)


@pytest.mark.parametrize("seed", range(8))
def test_numeric_measures_match_definition(session, seed):
    generator = random.Random(seed)
    name = generator.choice(["spend", "revenue", "balance"])
    shift = generator.uniform(-0.3, 0.3) * {"spend": 1000, "revenue": 50, "balance": 1}[name]
    source = build_source(**{name: f"{name} * {generator.uniform(0.7, 1.5)} + {shift}"})
    training, current = fetch_column(session, "TABLE shoppers", name), fetch_column(session, source, name)
    lowest, highest = min(training), max(training)
    rows = fetch_drift(session, source)
    # An edge can be anywhere between two adjacent training values.
    assert rows[name].psi == pytest.approx(compute_decile_psi(training, current), rel=0.05, abs=0.002)
    mean_difference = statistics.fmean(current) - statistics.fmean(training)
    assert rows[name].mean_shift == pytest.approx(mean_difference / statistics.pstdev(training))
    # The stored range is rounded outward.
    margin = (highest - lowest) / 32
    min_count = sum(not lowest - margin <= x <= highest + margin for x in current)
    max_count = sum(not lowest <= x <= highest for x in current)
    assert min_count / len(current) <= rows[name].unseen_share <= max_count / len(current)
    assert [row.feature for row in rows.values() if row.psi > 0] == [name]


@pytest.mark.parametrize(
    ("name", "expression", "unseen_share"),
    [
        ("region", "CASE WHEN mod(id, 8) = 0 THEN 'east' WHEN id < 900 THEN 'west' ELSE region END", 0.125),
        ("flag", "(mod(id, 4) = 0)::int", 0),
        ("flag", "1 - flag", 0),
    ],
)
def test_discrete_psi_matches_definition(session, name, expression, unseen_share):
    source = build_source(**{name: expression})
    expected = compute_psi(fetch_column(session, "TABLE shoppers", name), fetch_column(session, source, name))
    row = fetch_drift(session, source)[name]
    assert (row.psi, row.unseen_share) == (pytest.approx(expected, rel=1e-4), unseen_share)


@pytest.mark.parametrize(
    ("name", "expression", "summary"),
    [
        ("spend", "0", "has become constant at 0"),
        ("region", "'west'", 'has become constant at "west"'),
        ("spend", "NULL::float8", "is missing in every row"),
        (
            "spend",
            "CASE WHEN id > 500 THEN spend END",
            "is missing in 25% of the rows, against 0% in training",
        ),
        ("spend", "spend * 100", "has 99.2% of its values outside the training range of "),
        ("spend", "spend / 100", "has changed scale: 100% of its nonzero values are much smaller"),
        ("balance", "balance / 100", "has changed scale: 100% of its nonzero values are much smaller"),
        ("refunds", "refunds * 100", "has changed scale: 100% of its nonzero values are much larger"),
        ("region", "left(region, 4)", 'has 75% of its values in unseen categories, such as "nort"'),
        ("region", "replace(region, 'west', 'w')", 'has 25% of its values in unseen categories, such as "w"'),
        ("spend", "spend + 190", "has a mean that is 0.6"),
        ("region", "replace(region, 'south', 'west')", 'is "south" in 0% of the rows, against 25%'),
    ],
)
def test_summary_describes_only_changed_feature(session, name, expression, summary):
    rows = fetch_drift(session, build_source(**{name: expression}))
    assert rows[name].summary.startswith(summary)
    assert [row.feature for row in rows.values() if row.summary] == [name]


def test_ordinary_change_has_no_summary(session):
    source = build_source(spend="spend * 1.03", revenue="revenue * 1.1") + " WHERE mod(id, 7) > 2"
    assert [row.summary for row in fetch_drift(session, source).values()] == [None] * len(FEATURES)


def test_rare_flag_is_not_constant_in_few_rows(session):
    assert (
        fetch_drift(session, "SELECT * FROM shoppers WHERE id < 40")["flag"].summary
        != "has become constant at 0"
    )
    assert (
        fetch_drift(session, "SELECT * FROM shoppers WHERE flag = 0")["flag"].summary
        == "has become constant at 0"
    )


def test_empty_source_has_null_measures(session):
    for row in fetch_drift(session, "SELECT * FROM shoppers LIMIT 0").values():
        assert row[1:] == (None, None, None, None, 0, None)


@pytest.mark.parametrize("max_memory", ["1GB", "2MB"])
def test_sampled_summary_of_repeated_and_skipped_rows(session, max_memory):
    session.execute(f"SET cluster.max_memory = '{max_memory}'")
    model = fit_model(session, "visits", arguments=", exclude => '{w}'")
    path = fetch_scalar(session, "SELECT path FROM cluster.info(%s)", model)
    assert path == ("streamed" if max_memory == "2MB" else "memory")
    rows = fetch_drift(session, "visits", model)
    for row in rows.values():
        assert row.psi < 0.01
        assert (row.mean_shift, row.unseen_share) == (pytest.approx(0, abs=1e-9), 0)
    assert (rows["score"].missing_share, rows["score"].training_missing_share) == (0.1, 0.1)
    assert fetch_drift(session, "SELECT 3 * amount AS amount, score FROM visits", model)["amount"].psi > 0.1


def test_result_is_independent_of_row_order_and_batches(session):
    model = fit_model(session, "SELECT amount, score FROM visits WHERE id < 500")
    expected = fetch_drift(session, "visits", model, ", weight => 'w'")
    session.execute("SET cluster.max_memory = '1MB'")
    assert fetch_drift(session, "SELECT * FROM visits ORDER BY w", model, ", weight => 'w'") == expected


def test_weight_equals_repeated_rows(session):
    weighted = "SELECT *, (spend / 400)::int AS w FROM shoppers"
    repeated = f"SELECT s.* FROM ({weighted}) s, generate_series(1, w)"
    actual = fetch_drift(session, weighted, arguments=", weight => 'w'")
    for name, expected in fetch_drift(session, repeated).items():
        assert actual[name][1:4] == pytest.approx(expected[1:4])
    assert actual["spend"].psi > 0.25


@pytest.mark.parametrize(
    "method",
    [
        "fcm(2)",
        "hdbscan(50)",
        "kmedoids(3, metric => 'gower')",
        "kmeans(2, transform => 'auto', scale => 'robust')",
    ],
)
def test_measures_do_not_depend_on_method(session, method):
    source = build_source(revenue="2 * revenue")
    assert fetch_drift(session, source, fit_model(session, "shoppers", method)) == fetch_drift(
        session, source
    )


def test_cut_model_keeps_summary(session):
    model = fit_model(session, "shoppers", "agglomerative(2)")
    cut_model = fetch_scalar(session, "SELECT cluster.cut(%s, k => 4)", model)
    assert json.loads(cut_model)["training"] == json.loads(model)["training"]


@pytest.mark.parametrize("scale", ["standard", "range"])
def test_model_without_summary_derives_what_it_can(session, scale):
    model = json.loads(fit_model(session, "shoppers", f"kmeans(3, scale => '{scale}')"))
    del model["training"]
    source = build_source(spend="spend + 150", region="replace(region, 'west', 'east')", flag="0")
    expected, actual = fetch_drift(session, source), fetch_drift(session, source, json.dumps(model))
    assert {row.psi for row in actual.values()} == {None}
    assert actual["spend"].mean_shift == pytest.approx(expected["spend"].mean_shift)
    assert (actual["spend"].unseen_share, actual["region"].unseen_share) == (None, 0.25)
    assert actual["flag"].summary == "has become constant at 0"


def test_summary_of_wide_model_is_small(session):
    source = (
        "SELECT ARRAY(SELECT sin(id * j)::real FROM generate_series(1, 300) j) AS v FROM shoppers LIMIT 300"
    )
    model = fit_model(session, source)
    assert len(json.dumps(json.loads(model)["training"], separators=(",", ":"))) < 300 * 150
    assert {row.psi for row in fetch_drift(session, source, model).values()} == {0}
    missing = fetch_drift(session, "SELECT NULL::real[] AS v FROM shoppers LIMIT 20", model)
    assert {(row.missing_share, row.psi) for row in missing.values()} == {(1, None)}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("min", "[]"),
        ("stddev,0", "-1"),
        ("missing,0", "2"),
        ("bins,0,1", "-1e9"),
        ("bins,0", json.dumps(list(range(300)))),
        ("bins,5,2", "3"),
        ("bins,5,0", "0.5"),
        ("shares,0", "[1]"),
        ("shares,0,0", "null"),
    ],
)
def test_invalid_summary_is_rejected(session, path, value):
    with pytest.raises(psycopg.errors.InvalidTextRepresentation):
        session.execute(
            "SELECT jsonb_set(model::jsonb, %s, %s)::text::cluster.model FROM shopper_model",
            [f"{{training,{path}}}", value],
        )


@pytest.mark.parametrize("order", ["id", "id DESC"])
def test_assign_reports_unseen_categories_once(session, order):
    notices = collect_notices(session)
    # Several batches.
    session.execute("SET cluster.max_memory = '1MB'")
    statement = "SELECT count(cluster) FROM shopper_model, cluster.assign(%s::text, model)"
    assert fetch_scalar(session, statement, "shoppers") == 2000
    assert notices == []
    source = build_source(region="CASE WHEN id = 7 THEN 'central' WHEN id > 1990 THEN 'east' ELSE region END")
    assert fetch_scalar(session, statement, f"{source} ORDER BY {order}") == 2000
    assert notices == [
        'found categories that the model was not fitted on in "region" (11 rows, such as "central")'
    ]


def test_label_reports_unseen_numeric_category(session):
    model = fit_model(session, "SELECT spend, flag FROM shoppers", "kmeans(2, categorical => '{flag}')")
    notices = collect_notices(session)
    session.execute(
        "SELECT cluster.label(s, %s::cluster.model) OVER ()"
        " FROM (SELECT spend, 3 * flag AS flag FROM shoppers) s",
        [model],
    )
    assert notices == ['found categories that the model was not fitted on in "flag" (50 rows, such as "3")']


def test_null_category_counts_as_missing(session):
    with_nulls = build_source(region="CASE WHEN mod(id, 5) > 0 THEN region END")
    row = fetch_drift(session, with_nulls)["region"]
    assert row[1:6] == (0, None, 0, 0.2, 0)
    model = fit_model(session, with_nulls)
    assert fetch_drift(session, with_nulls, model)["region"][1:] == (0, None, 0, 0.2, 0.2, None)
    assert (
        fetch_drift(session, build_source(region="''"), model)["region"].summary == "is missing in every row"
    )


def test_other_spelling_is_not_unseen(session):
    assert fetch_drift(session, build_source(region="upper(region) || ' '"))["region"].psi == 0


def test_cyclic_and_ordinal_features(session):
    source = "SELECT mod(id, 24) / {} AS hour, region FROM shoppers"
    feature_types = {
        "hour": {"type": "cyclic", "period": 24},
        "region": {"type": "ordinal", "levels": ["north", "south", "west"]},
    }
    model = fit_model(session, source.format(1), f"kmeans(2, feature_types => '{json.dumps(feature_types)}')")
    rows = fetch_drift(session, source.format(1), model)
    assert (rows["hour"][1:4], rows["region"][1:4]) == ((0, None, 0), (0, 0, 0))
    assert fetch_drift(session, source.format(2), model)["hour"].psi > 1


def test_unit_change_of_widely_spread_feature(session):
    source = "SELECT exp(id / 150.0)::float8 * {} AS amount FROM shoppers"
    model = fit_model(session, source.format(1))
    summary = fetch_drift(session, source.format(0.01), model)["amount"].summary
    assert summary == "has changed scale: its mean is 0.01 times that in training"
    with_outlier = source.format("CASE id WHEN 1 THEN 1e12 ELSE 1 END")
    assert fetch_drift(session, with_outlier, model)["amount"].summary.startswith("has a mean that is")


def test_model_does_not_disclose_an_extreme_value(session):
    source = "SELECT id, least(id * id * 2.67, 666667)::float8 AS x FROM generate_series(1, 500) id"
    model = session.execute("SELECT cluster.fit_from(%s, cluster.kmeans(2))::text", [source]).fetchone()[0]
    assert '"max"' in model
    assert "666667" not in model
