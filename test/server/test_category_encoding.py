"""Spellings, missing values and the default weights of categories, sparse counts and rounding noise."""

import math
import sys
import unicodedata

import psycopg
import pytest

from backend import fetch_scalar
from encoding_queries import compute_adjusted_rand, fit_model, get_factors, prepare_session

SPELLINGS = """
    CREATE TEMP TABLE t AS
    SELECT id, id % 2 AS g, (ARRAY['Male', 'Female', 'male', 'female', ' Male', 'Female '])[1 + id % 6] AS sex
    FROM generate_series(1, 602) id
"""
COUPONS = """
    CREATE TEMP TABLE t AS
    SELECT id, 0 AS g, CASE id % 5 WHEN 0 THEN 'promo' WHEN 1 THEN '' WHEN 2 THEN E' \\t' END AS coupon,
           CASE WHEN id > 10 THEN id % 97 END AS spend
    FROM generate_series(1, 1010) id
"""


@pytest.fixture(autouse=True)
def _prepare(session):
    prepare_session(session)


def test_spellings_form_one_category(session):
    session.execute(SPELLINGS)
    assert compute_adjusted_rand(session, "kmeans(2)") == 1
    model = fit_model(session, "kmeans(2)")
    centers = session.execute("SELECT display, share FROM cluster.centers(%s) ORDER BY 1", [model]).fetchall()
    assert centers == [("Female", 1), ("male", 1)]
    assert fetch_scalar(session, "SELECT cluster.distance(%s, E'\\tFEMALE\u00a0'::text)", model) == 0
    assert fetch_scalar(session, "SELECT cluster.distance(%s, 'fe male'::text)", model) > 0


def test_exact_text_keeps_spellings_apart(session):
    session.execute(SPELLINGS)
    model = fit_model(session, """kmeans(6, feature_types => '{"sex": "exact_text"}')""")
    assert fetch_scalar(session, "SELECT k FROM cluster.info(%s)", model) == 6
    assert fetch_scalar(session, "SELECT cluster.distance(%s, 'MALE'::text)", model) > 0


def test_folding_matches_python_casefold(session):
    characters = [
        chr(code) for code in range(1, sys.maxunicode) if unicodedata.category(chr(code))[0] in "LZ"
    ]
    # The extension's table is that of Unicode 15.1. Unicode 3.2 is available in every Python version.
    cased = [c for c in characters if c.casefold() != c and unicodedata.ucd_3_2_0.category(c) != "Cn"]
    spaces = [c for c in characters if c.isspace()]
    count_equal = (
        "SELECT count(*) FILTER (WHERE cluster.distance_between(a, b) = 0)"
        " FROM unnest(%s::text[], %s::text[]) pairs(a, b)"
    )
    assert fetch_scalar(session, count_equal, cased, [c.casefold() for c in cased]) == len(cased)
    assert fetch_scalar(session, count_equal, [f"{c}é{c}" for c in spaces], ["É"] * len(spaces)) == len(
        spaces
    )
    assert fetch_scalar(session, count_equal, ["e", "a b", "Straße", "À"], ["é", "ab", "STRASE", "á"]) == 0


def test_previous_model_matches_new_spellings(session):
    session.execute(SPELLINGS + "; DELETE FROM t WHERE g = 0 AND id < 100")
    session.execute("CREATE TEMP TABLE old AS SELECT cluster.fit_from('t', cluster.kmeans(2), '{sex}') m")
    # The other category becomes the larger one, which would otherwise be cluster 1.
    session.execute("DELETE FROM t WHERE g = 1 AND id < 300; UPDATE t SET sex = upper(sex)")
    method = "cluster.kmeans(2, previous => (SELECT m FROM old))"
    clusters = session.execute(
        f"""SELECT DISTINCT g, cluster
            FROM cluster.assign('t', {method}, features => '{{sex}}') JOIN t USING (id) ORDER BY 1"""
    ).fetchall()
    assert clusters == [(0, 2), (1, 1)]


def test_refresh_keeps_clusters_if_spellings_change(session):
    session.execute(SPELLINGS + "; ALTER TABLE t ADD PRIMARY KEY (id), DROP g; BEGIN")
    refresh = "SELECT cluster.refresh('coded_segments', 't', cluster.kmeans(2))"
    clusters = "SELECT array_agg(cluster ORDER BY id) FROM coded_segments WHERE id > 0"
    session.execute(refresh)
    expected = fetch_scalar(session, clusters)
    session.execute("UPDATE t SET sex = upper(sex); INSERT INTO t VALUES (0, 'mAle')")
    session.execute(refresh)
    assert fetch_scalar(session, clusters) == expected


def test_null_and_blank_are_one_category(session):
    session.execute(COUPONS)
    model = fit_model(session, "kmeans(1)")
    assert session.execute("SELECT rows, skipped FROM cluster.info(%s)", [model]).fetchone() == (1000, 10)
    shares = fetch_scalar(
        session, "SELECT shares FROM cluster.profile('t', %s) WHERE feature = 'coupon'", model
    )
    assert shares == {"promo": 0.2, "(missing)": 0.8}
    center = session.execute(
        "SELECT display, share FROM cluster.centers(%s) WHERE feature = 'coupon'", [model]
    )
    assert center.fetchone() == ("(missing)", 0.8)
    predictions = "SELECT cluster.predict(%(m)s, (NULL, 1)), cluster.predict(%(m)s, ('promo', NULL))"
    assert session.execute(predictions, {"m": model}).fetchone() == (1, None)


def test_profile_shares_count_rows_with_imputed_category(session):
    session.execute(COUPONS + "; UPDATE t SET coupon = nullif(trim(coupon, E' \\t'), '')")
    model = fit_model(session, "kmeans(1, missing => 'mean')")
    shares = "SELECT share, overall_share FROM cluster.profile('t', %s) WHERE feature = 'coupon'"
    assert session.execute(shares, [model]).fetchone() == (0.2, 0.2)


def test_skip_drops_null_categories(session):
    session.execute(COUPONS)
    model = fit_model(session, "kmeans(2, missing => 'skip')")
    assert fetch_scalar(session, "SELECT rows FROM cluster.info(%s)", model) == 600
    assert fetch_scalar(session, "SELECT cluster.predict(%s, (NULL, 1))", model) is None


@pytest.mark.parametrize("column_type", ["integer", "bigint", "float8", "text"])
def test_null_is_level_of_declared_category(session, column_type):
    session.execute(
        f"""CREATE TEMP TABLE t AS
            SELECT id, id % 3 AS g, nullif(id % 3, 0)::{column_type} AS code FROM generate_series(1, 90) id"""
    )
    model = fit_model(session, "kmeans(3, categorical => '{code}')")
    distinct_count = "SELECT count(DISTINCT cluster.predict(%s, t)) FROM t"
    assert fetch_scalar(session, distinct_count, model) == 3


def test_refresh_rejects_category_that_became_null(session):
    session.execute(SPELLINGS + "; ALTER TABLE t ADD PRIMARY KEY (id); BEGIN")
    refresh = "SELECT cluster.refresh('coded_segments', 't', cluster.kmeans(2))"
    session.execute(refresh)
    session.execute("UPDATE t SET sex = NULL WHERE id > 10")
    with pytest.raises(psycopg.errors.DataException, match='"sex" has 10 non-missing values'):
        session.execute(refresh)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("'euclidean'", math.sqrt(2)), ("'manhattan'", 2), ("'chebyshev'", 1), ("'minkowski', p => 4", 2**0.25),
     ("'gower'", 1), ("'hamming'", 1)],
)  # fmt: skip
def test_category_weighs_as_one_hot(session, metric, expected):
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, 0 AS g, 'p' || id % 3 AS plan, 's' || id % 2 AS sex FROM generate_series(1, 60) id"""
    )
    factors = get_factors(session, f"kmedoids(2, metric => {metric})")
    assert factors == pytest.approx({"plan": expected, "sex": 1})


@pytest.mark.parametrize(
    ("columns", "cluster_count", "min_score"),
    [
        ("'plan' || id % 3 AS plan, 'ch' || id % 3 AS channel, random() a, random() b, random() c", 3, 1),
        ("id % 3 * 10 + 2 * random() AS x, random() < 0.5 AS a, random() < 0.5 AS b", 3, 0.95),
        ("'z' || floor(random() * 6) AS region, id % 2 * 4 + pg_temp.draw_normal() AS spend", 2, 0.85),
    ],
)
def test_informative_features_outweigh_unrelated_ones(session, columns, cluster_count, min_score):
    session.execute(
        f"""CREATE TEMP TABLE t AS
            SELECT id, id % {cluster_count} AS g, {columns} FROM generate_series(1, 3000) id"""
    )
    assert compute_adjusted_rand(session, f"kmeans({cluster_count})") >= min_score


def test_rare_counts_do_not_form_clusters(session):
    frequent = "(random() < CASE WHEN id % 4 = {} THEN 0.5 ELSE 0.1 END)::int * (1 + (random() < 0.3)::int)"
    rare = "(random() < 0.005)::int * (1 + (random() < 0.1)::int)"
    columns = ", ".join(f"{frequent.format(i % 4) if i < 20 else rare} AS p{i}" for i in range(170))
    session.execute(
        f"CREATE TEMP TABLE t AS SELECT id, id % 4 AS g, {columns} FROM generate_series(1, 4000) id"
    )
    assert compute_adjusted_rand(session, "kmeans(4)") >= 0.45


def test_only_sparse_counts_get_variance_of_flag(session):
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, 0 AS g, (id % 10 = 0)::int * (1 + id % 7) AS sparse, id % 2 * (1 + id % 7) AS dense,
                  (id % 10 = 0)::int * (1 + id % 7 / 2.0) AS amount FROM generate_series(1, 700) id"""
    )
    stddevs = session.execute(
        "SELECT stddev_pop(sparse)::float8, stddev_pop(dense)::float8, stddev_pop(amount)::float8 FROM t"
    ).fetchone()
    for options, sparse_variance in [
        ("", 0.1 * 0.9),
        (", scale => 'standard'", 1),
        (""", feature_types => '{"sparse": "numeric"}'""", 1),
    ]:
        factors = get_factors(session, f"kmeans(2{options})").values()
        variances = [(factor * stddev) ** 2 for factor, stddev in zip(factors, stddevs, strict=True)]
        assert variances == pytest.approx([sparse_variance, 1, 1])


@pytest.mark.parametrize(
    ("expression", "is_constant"),
    [
        ("a / (a + b + c) + b / (a + b + c) + c / (a + b + c)", True),
        ("(a + b + 1e6 / 3) - a - b", True),
        ("(a + b + c) - a - b - c", True),
        ("a::real / (a + b)::real + b::real / (a + b)::real", True),
        ("(a::real / (a + b)::real + b::real / (a + b)::real)::float8", True),
        ("CASE WHEN a < 0.5 THEN 0.1::float8 + 0.2 ELSE 0.3 END", True),
        ("1.7e15::float8 + id % 5", False),
        ("1700000000000000000 + id % 5 * 1024", False),
        ("1.7e9::float8 + a / 100", False),
        ("(52.52 + a / 1000)::real", False),
        ("(1e7 + id % 3)::real", False),
        ("(a - 0.5) * 1e-15", False),
    ],
)
@pytest.mark.parametrize("method", ["kmeans(2)", "em(2)"])
def test_rounding_noise_is_constant(session, expression, is_constant, method):
    session.execute(
        f"""CREATE TEMP TABLE t AS SELECT id, id % 2 AS g, id % 2 * 9 + random() AS x, {expression} AS total
            FROM (SELECT id, random() a, random() b, random() c FROM generate_series(1, 600) id) terms"""
    )
    assert fetch_scalar(session, "SELECT min(total) < max(total) FROM t")
    assert (get_factors(session, method)["total"] == 0) == is_constant
