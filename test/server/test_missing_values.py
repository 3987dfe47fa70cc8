"""Sentinel values are rejected, and the option `missing_values` is equivalent to replacing them with NULL."""

import json

import psycopg
import pytest

from backend import fetch_scalar
from column_queries import capture_error

# 18 to 77.
AGE = "18 + abs(hashint4(i)) % 60"
DAY = "date '2020-01-01' + abs(hashint4(i)) % 900"


def format_source(value, sentinel, row_count=300, condition="i % 50 = 7"):
    return (
        f"SELECT i AS id, CASE WHEN {condition} THEN {sentinel} ELSE {value} END AS v, "
        f"i % 3 * 4 + sin(i) AS spend FROM generate_series(1, {row_count}) i"
    )


def format_method(missing_values, options=""):
    return f"kmeans(3, missing_values => '{json.dumps(missing_values)}'{options})"


def fetch_clusters(session, source, method):
    query = f"SELECT array_agg(cluster ORDER BY id) FROM cluster.assign($s${source}$s$, {method})"
    return fetch_scalar(session, query)


@pytest.mark.parametrize(
    ("value", "sentinel", "expected"),
    [
        (AGE, "999", "999"),
        (AGE, "-1", "-1"),
        (f"({AGE})::float4", "999.9::float4", "999.9"),
        ("sin(i)", "-9999", "-9999"),
        ("sin(i)", "-9999.99", "-9999.99"),
        ("sin(i)::float4", "1e20::float4", "1e+20"),
        ("sin(i)::float4", "-3.4028235e38::float4", "-3.4028235e+38"),
        ("i % 5", "99", "99"),
        (AGE, "(ARRAY[-1, 998, 999])[1 + i % 3]", "-1, 998, 999"),
        (DAY, "'9999-12-31'", '"9999-12-31"'),
        (f"({DAY})::timestamptz", "'1900-01-01 00:00+02'", '"1900-01-01"'),
    ],
)
def test_sentinel_is_rejected_until_it_is_listed(session, value, sentinel, expected):
    source = format_source(value, sentinel)
    assert f"""missing_values => '{{"v": [{expected}]}}'""" in capture_error(session, source)
    listed = fetch_clusters(session, source, "cluster." + format_method({"v": json.loads(f"[{expected}]")}))
    assert listed == fetch_clusters(session, format_source(value, "NULL"), "cluster.kmeans(3)")
    assert None not in fetch_clusters(session, source, "cluster." + format_method({"v": []}))


@pytest.mark.parametrize(
    ("value", "other", "condition"),
    [
        ("abs(hashint4(i)) % 2000", "999", "i % 50 = 7"),
        ("abs(hashint4(i)) % 900", "999", "i % 50 = 7"),
        ("i % 2", "-1", "i % 3 = 0"),
        ("0", "999", "i % 2 = 0"),
        ("99 + i % 4 * 100", "999", "i % 5 = 0"),
        (AGE, "999", "i = 7"),
        (AGE, "950", "i % 50 = 7"),
    ],
)
def test_real_value_is_accepted(session, value, other, condition):
    source = format_source(value, other, condition=condition)
    assert None not in fetch_clusters(session, source, "cluster.kmeans(3)")


@pytest.mark.parametrize("row", ["(v, spend)", "ARRAY[v, spend]"])
def test_positional_features(session, row):
    rows = format_source(AGE, "999")
    with pytest.raises(psycopg.DataError, match='"f1" appears to use 999'):
        session.execute(f"SELECT cluster.fit({row}, cluster.kmeans(3)) FROM ({rows}) t")
    query = f"""
        SELECT bool_and((cluster.predict(m, {row}) IS NULL) = (v = 999)) FROM ({rows}) t,
            (SELECT cluster.fit({row}, cluster.{format_method({"f1": [999]})}) FROM ({rows}) t) f(m)"""
    assert fetch_scalar(session, query)


COLOR = "(ARRAY['red', 'blue'])[1 + i % 2]"
ORDINAL = """, feature_types => '{"v": {"type": "ordinal", "levels": %s}}'"""
# The value, its replacement, the same with NULL, `missing_values`, and other options.
EQUIVALENT_INPUTS = [
    (AGE, "999", "NULL", {"v": [999]}, ""),
    (AGE, "999", "NULL", {"v": ["999"]}, ", missing => 'mean'"),
    ("i % 3", "9", "NULL", {"v": [9]}, ", categorical => '{v}'"),
    ("(i % 3)::bigint", "9", "NULL", {"v": [9]}, ", categorical => '{v}'"),
    (COLOR, "' Unknown'", "NULL", {"v": ["unknown"]}, ""),
    (COLOR, "'-1'", "NULL", {"v": [-1]}, ", missing => 'skip'"),
    (COLOR, "'RED'", "NULL", {"v": ["RED"]}, """, feature_types => '{"v": "exact_text"}'"""),
    (COLOR, "'?'", "NULL", {"v": ["?"]}, ORDINAL % '["red", "blue"]'),
    ("10 + i % 2", "2", "NULL", {"v": [2]}, ORDINAL % "[10, 11]"),
    ("ARRAY[i % 4, 5 + i % 7]", "ARRAY[-1, 5]", "ARRAY[NULL::int, 5]", {"v": [-1]}, ", missing => 'mean'"),
    ("ARRAY[i % 4, 5 + i % 7]", "ARRAY[0, 0]", "ARRAY[0, NULL]", {"v[2]": [0]}, ""),
]


@pytest.mark.parametrize("path", ["memory", "streamed"])
@pytest.mark.parametrize(("value", "sentinel", "null", "missing_values", "options"), EQUIVALENT_INPUTS)
def test_listed_value_is_null(session, path, value, sentinel, null, missing_values, options):
    session.execute("SET cluster.max_memory = '2MB'")
    row_count = 300 if path == "memory" else 35_000
    results = []
    for replacement, method in (
        (sentinel, format_method(missing_values, options)),
        (null, f"kmeans(3{options})"),
    ):
        query = f"""
            SELECT path, rows, m::jsonb -> 'clusters', m::jsonb -> 'features',
                   ARRAY(SELECT cluster FROM cluster.assign(%s, m::text::cluster.model) ORDER BY id)
            FROM cluster.fit_from(%s, cluster.{method}) m, cluster.info(m)"""
        sources = [format_source(value, replacement, count) for count in (100, row_count)]
        results.append(session.execute(query, sources).fetchone())
    assert results[0] == results[1]
    assert results[0][0] == path


def test_streamed_fit_finds_a_rare_sentinel(session):
    session.execute("SET cluster.max_memory = '2MB'")
    assert '{"v": [999]}' in capture_error(session, format_source(AGE, "999", 35_000, "i % 5000 = 7"))


@pytest.mark.parametrize(
    ("missing_values", "expected"),
    [({"age": [1]}, '"age" specified in "missing_values"'), ({"v": ["NA"]}, "has the text 'NA'")],
)
def test_invalid_option_is_rejected(session, missing_values, expected):
    assert expected in capture_error(session, format_source(AGE, "30"), format_method(missing_values))


@pytest.mark.parametrize(
    ("value", "sentinel", "listed"),
    [
        ("20 + i % 2 * 40 + i % 7", "999", 999),
        ("(20 + i % 2 * 40 + i % 7)::float4", "999.9::float4", 999.9),
        (
            "timestamp '2020-01-01' + (i % 2 * 40 + i % 7) * interval '1 day'",
            "'9999-12-31 08:00'",
            "9999-12-31",
        ),
    ],
)
def test_rules_select_no_row_with_a_listed_value(session, value, sentinel, listed):
    source = f"SELECT v FROM ({format_source(value, sentinel)}) s"
    method = f"cluster.kmeans(2, missing_values => '{json.dumps({'v': [listed]})}')"
    model = f"cluster.fit_from($s${source}$s$, {method})"
    rules = session.execute(f"SELECT rule FROM {model} m, cluster.rules($s${source}$s$, m)").fetchall()
    counts = [fetch_scalar(session, f"SELECT count(*) FROM ({source}) s WHERE {rule}") for (rule,) in rules]
    # The 6 rows with the listed value all have an odd `i`.
    assert sorted(counts) == [144, 150]


def test_manual_passes_apply_the_option(session):
    method = "cluster." + format_method({"f1": [999]})
    results = []
    for sentinel in ("999", "NULL"):
        query = f"""
            WITH t AS (SELECT ARRAY[v, spend]::float8[] AS f FROM ({format_source(AGE, sentinel)}) s),
            m AS MATERIALIZED (SELECT cluster.first_model(cluster.overview(f, {method}), {method}) FROM t)
            SELECT cluster.update(first_model, (SELECT cluster.step(f, first_model) FROM t))::text
            FROM m"""
        results.append(fetch_scalar(session, query))
    assert results[0] == results[1]
