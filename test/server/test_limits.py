"""Input at a limit of docs/limits.md works, and input just past it gets an error that names the limit."""

from dataclasses import dataclass

import psycopg
import pytest

from backend import fetch_scalar
from clients import ROOT

PAGE = (ROOT / "docs/limits.md").read_text()

LIMIT_EXCEEDED = "54000"
BAD_PARAMETER = "22023"
OUT_OF_RANGE = "22003"
WRONG_TYPE = "42804"


@dataclass(frozen=True)
class Limit:
    name: str
    max_value: int
    sqlstate: str
    statement: str
    """Takes the size to try as {n}."""
    is_fast_at_limit: bool = True


def build_wide_source(rows, features):
    """A source of distinct rows."""
    array = f"ARRAY(SELECT sin(id * j) FROM generate_series(1, {features}) j)"
    return f"$$SELECT id, {array} AS x FROM generate_series(1, {rows}) id$$"


def build_series_source(rows, columns):
    return f"$$SELECT id, {columns} FROM generate_series(1, {rows}) id$$"


def build_fit_sql(source, method):
    return f"SELECT k FROM cluster.info(cluster.fit_from({source}, cluster.{method}))"


def build_explain_sql(call, source="'sample'", options=""):
    model = f"cluster.fit_from({source}, cluster.kmeans(2))"
    return f"SELECT count(*) FROM {model} model, cluster.{call}({source}, model{options})"


def build_option_sql(name, max_value, call):
    return Limit(name, max_value, BAD_PARAMETER, f"SELECT cluster.{call}")


WITH_HIGHEST_NUMBER = """
    SELECT cluster.fit_from('sample', cluster.kmeans(2, previous => (
        cluster.fit_from('sample', cluster.kmeans(1))::jsonb || jsonb_build_object('highest_number', {n} - 1)
    )::cluster.model))
"""
TWO_CLUSTERS = build_series_source("{n}", "id % 2 * 100 + sin(id) AS a, id % 2 * 100 + cos(id) AS b")
CODES = "categorical => ARRAY['code']"

LIMITS = [
    Limit("features", 16_000, LIMIT_EXCEEDED, build_fit_sql(build_wide_source(3, "{n}"), "kmeans(2)")),
    Limit(
        "texts",
        1_000,
        WRONG_TYPE,
        build_fit_sql(build_series_source(3000, "'v' || id % {n} AS code"), "kmeans(2)"),
    ),
    Limit(
        "categories",
        1_000_000,
        LIMIT_EXCEEDED,
        build_fit_sql(build_series_source("{n}", "id AS code"), f"kmeans(1, {CODES})"),
        False,
    ),
    Limit("cluster number", 100_000_000, LIMIT_EXCEEDED, WITH_HIGHEST_NUMBER),
    Limit(
        "mahalanobis",
        400,
        LIMIT_EXCEEDED,
        build_fit_sql(build_wide_source(5, "{n}"), "kmeans(2, metric => 'mahalanobis')"),
    ),
    Limit("full covariance", 256, LIMIT_EXCEEDED, build_fit_sql(build_wide_source(5, "{n}"), "em(1)")),
    Limit(
        "tied covariance",
        256,
        LIMIT_EXCEEDED,
        build_fit_sql(build_wide_source(5, "{n}"), "em(1, 'tied')"),
        False,
    ),
    Limit(
        "gustafson_kessel",
        256,
        LIMIT_EXCEEDED,
        build_fit_sql(build_wide_source(5, "{n}"), "gustafson_kessel(1)"),
        False,
    ),
    Limit(
        "gath_geva", 256, LIMIT_EXCEEDED, build_fit_sql(build_wide_source(5, "{n}"), "gath_geva(1)"), False
    ),
    Limit("exact", 40, LIMIT_EXCEEDED, build_fit_sql(TWO_CLUSTERS, "kmeans(2, algorithm => 'exact')")),
    Limit(
        "discriminants", 400, LIMIT_EXCEEDED, build_explain_sql("discriminants", build_wide_source(5, "{n}"))
    ),
    Limit(
        "labels", 100_000, LIMIT_EXCEEDED, "SELECT cluster.quality(a, id) FROM points WHERE id <= {n}", False
    ),
    Limit("max_features", 10, BAD_PARAMETER, build_explain_sql("rules", options=", max_features => {n}")),
    build_option_sql("k", 100_000, "kmeans({n})"),
    build_option_sql("restarts", 10_000, "kmeans(restarts => {n})"),
    build_option_sql("max_iterations", 1_000_000, "kmeans(max_iterations => {n})"),
    build_option_sql("p", 16, "kmedoids(metric => 'minkowski', p => {n})"),
    build_option_sql("fuzziness", 50, "fcm(fuzziness => {n})"),
    build_option_sql(
        "max_leaves", 2_000, "plot_dendrogram('sample', cluster.agglomerative(2), max_leaves => {n})"
    ),
    build_option_sql("ks", 1_000, "choose_k('sample', cluster.kmeans(), array_fill(2, ARRAY[{n}]))"),
    build_option_sql("target", 54, "refresh('pg_temp.' || repeat('t', {n}), 'sample', cluster.kmeans(2))"),
]


def capture_error(session, statement):
    with pytest.raises(psycopg.Error) as caught:
        session.execute(statement)
    return caught.value.sqlstate, str(caught.value)


@pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.name)
def test_count_limit(session, limit):
    assert f" {limit.max_value:,} " in PAGE
    if limit.is_fast_at_limit:
        assert session.execute(limit.statement.format(n=limit.max_value)).rowcount > 0
    sqlstate, message = capture_error(session, limit.statement.format(n=limit.max_value + 1))
    assert sqlstate == limit.sqlstate
    assert str(limit.max_value) in message


@pytest.mark.parametrize("method", ["kmeans", "fcm", "em"])
def test_center_value_count_limit(session, method):
    source = build_series_source(4001, "id AS code")
    sqlstate, message = capture_error(session, build_fit_sql(source, f"{method}(4000, {CODES})"))
    assert sqlstate == LIMIT_EXCEEDED
    assert "16000000" in message


def fit_pair(high, options="", weight=1):
    method = f"cluster.kmeans(2{options})"
    return (
        f"SELECT (cluster.info(cluster.fit(x, {method}, {weight}))).k FROM unnest(ARRAY[0, {high}::float8]) x"
    )


@pytest.mark.parametrize(
    ("within", "past", "sqlstate", "words"),
    [
        (fit_pair(1, weight="1e50"), fit_pair(1, weight="1.1e50"), BAD_PARAMETER, "0 to 1e+50"),
        (fit_pair("9e299"), fit_pair("1.1e300"), OUT_OF_RANGE, "1e300"),
        (fit_pair("1.1e-290"), fit_pair("9e-291"), OUT_OF_RANGE, "1e-290"),
        (
            fit_pair("1e99", ", scale => 'none'"),
            fit_pair("1e100", ", scale => 'none'"),
            OUT_OF_RANGE,
            "1e100",
        ),
    ],
    ids=["weight", "wide range", "narrow range", "unscaled"],
)
def test_magnitude_limit(session, within, past, sqlstate, words):
    assert fetch_scalar(session, within) == 2
    found, message = capture_error(session, past)
    assert found == sqlstate
    assert words in message


def test_model_text_limit(session):
    sqlstate, message = capture_error(
        session, "SELECT repeat(repeat(' ', 1024), 800 * 1024 + 1)::cluster.model"
    )
    assert sqlstate == LIMIT_EXCEEDED
    assert "800 MB" in message


@pytest.mark.parametrize(
    "call",
    [
        "fit_from({source}, cluster.hdbscan(1000, metric => 'minkowski', p => 1.5))",
        "refresh('pg_temp.t', {source}, cluster.agglomerative(2, linkage => 'average'))",
    ],
    ids=["fit_from", "refresh"],
)
def test_too_many_rows_to_store_are_rejected_before_fit(session, call):
    # Either fit would take minutes.
    session.execute("SET cluster.max_memory = '2GB'; SET statement_timeout = '60s'")
    source = build_series_source(80_000, "array_fill(id / 3.0::float8, ARRAY[1000]) AS x")
    sqlstate, message = capture_error(session, f"SELECT FROM cluster.{call.format(source=source)}")
    assert sqlstate == LIMIT_EXCEEDED
    assert "80000 rows of 1000 features" in message
    assert "800 MB" in message
