"""The arguments describe, totals and label of cluster.profile, cluster.rules and cluster.report."""

import psycopg
import pytest

from backend import fetch_scalar

ACCOUNTS = """
    SELECT setseed(0.19);
    CREATE TEMP TABLE accounts AS
    SELECT id, CASE WHEN id % 50 > 0 THEN 10 * (id % 3) + floor(4 * random()) END AS x,
           (ARRAY['basic', 'Basic ', 'plus', NULL])[1 + floor(4 * random())] AS plan,
           CASE WHEN random() < 0.1 + 0.3 * (id % 3) THEN 'Yes' ELSE 'No' END AS churn,
           CASE WHEN id % 7 > 0 THEN round((100 * random() - 10)::numeric, 2) END AS revenue,
           CASE WHEN id % 40 > 0 THEN (ARRAY['it''s', 'big', 'big', 'big', 'mid', 'mid'])[1 + id % 6]
           END AS tier,
           id % 3 - 1 AS code, id % 4 / 3.0 AS w
    FROM generate_series(1, 600) id;
    CREATE TEMP TABLE fitted AS
    SELECT cluster.rename(model, 2, 'Second') AS model
    FROM cluster.fit_from('accounts', cluster.kmeans(3), features => '{x}') model;
    CREATE TEMP VIEW scored AS SELECT a.*, cluster.predict(model, a) AS cluster FROM fitted, accounts a;
"""
OUTCOMES = "describe => '{churn,plan}', totals => '{revenue,x}'"
BY_TIER = "label => 'tier', features => '{x,plan,revenue}'"


@pytest.fixture(autouse=True)
def create_accounts(session):
    session.execute(ACCOUNTS)


def fetch_rows(session, query):
    return session.execute(query).fetchall()


def assert_rows_match(session, actual_query, expected_query):
    expected = fetch_rows(session, expected_query)
    assert expected
    assert fetch_rows(session, actual_query) == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(("option", "weight"), [("", "1"), (", weight => 'w'", "w")])
def test_outcomes_equal_sql_aggregates(session, option, weight):
    profile = f"fitted, cluster.profile('accounts', model, {OUTCOMES}{option})"
    groups = f"scored WHERE cluster IS NOT NULL AND {weight} > 0 GROUP BY 1 ORDER BY 1"
    assert_rows_match(
        session,
        f"SELECT cluster, category, share FROM {profile} WHERE feature = 'churn' ORDER BY 1",
        f"SELECT cluster, 'Yes', sum({weight} * (churn = 'Yes')::int)::float8 / sum({weight}) FROM {groups}",
    )
    for column in ("revenue", "x"):
        assert_rows_match(
            session,
            f"SELECT cluster, total, total_share, mean FROM {profile} WHERE feature = '{column}' ORDER BY 1",
            f"""SELECT cluster, sum({column})::float8, (sum({column}) / sum(sum({column})) OVER ())::float8,
                       (sum({weight} * {column}) / sum({weight}) FILTER (WHERE {column} IS NOT NULL))::float8
                FROM {groups}""",
        )


def test_outcomes_are_ranked_after_the_features(session):
    query = f"""SELECT rank, is_feature, cluster_name
                FROM fitted, cluster.profile('accounts', model, {OUTCOMES}) WHERE cluster = 2"""
    assert fetch_rows(session, query) == [(rank, rank == 1, "Second") for rank in (1, 2, 3, 4)]


def test_rules_and_plots_have_the_cluster_names(session):
    names = "SELECT array_agg(cluster_name ORDER BY cluster) FROM fitted, cluster.rules('accounts', model)"
    assert fetch_scalar(session, names) == [None, "Second", None]
    for function in ("plot", "plot_profile", "report"):
        assert "2: Second" in fetch_scalar(
            session, f"SELECT cluster.{function}('accounts', model) FROM fitted"
        )


def test_share_of_a_zero_total_is_null(session):
    source = "SELECT x, 0 AS zero, NULL::integer AS unknown FROM accounts"
    query = f"""SELECT DISTINCT total, total_share
                FROM fitted, cluster.profile('{source}', model, totals => '{{zero,unknown}}')
                WHERE NOT is_feature"""
    assert fetch_rows(session, query) == [(0, None)]


def test_missing_values_of_the_model_apply_to_totals(session):
    source = "SELECT unnest(ARRAY[1, 2, 999]) AS x"
    method = """cluster.kmeans(1, missing => 'mean', missing_values => '{"x": [999]}')"""
    model = f"cluster.fit_from('{source}', {method})"
    query = f"SELECT total FROM cluster.profile('{source}', {model}, totals => '{{x}}')"
    assert fetch_scalar(session, query) == 3


def test_text_labels_are_names_in_order_of_size(session):
    assert_rows_match(
        session,
        f"""SELECT cluster, cluster_name, rows, mean, median FROM cluster.profile('accounts', {BY_TIER})
            WHERE feature = 'revenue' ORDER BY 1""",
        """SELECT row_number() OVER (ORDER BY count(*) DESC), tier, count(revenue), avg(revenue)::float8,
                  percentile_cont(0.5) WITHIN GROUP (ORDER BY revenue)
           FROM accounts WHERE tier IS NOT NULL GROUP BY tier ORDER BY 1""",
    )


@pytest.mark.parametrize("cast", ["smallint", "bigint", "text"])
def test_integer_labels_are_cluster_numbers(session, cast):
    source = f"SELECT x, code::{cast} FROM accounts"
    query = f"SELECT cluster, cluster_name, rows FROM cluster.rules('{source}', label => 'code')"
    assert fetch_rows(session, query) == [(-1, None, 200), (0, None, 200), (1, None, 200)]


def test_outcomes_are_not_features_of_a_labeling(session):
    query = """SELECT DISTINCT feature, is_feature FROM cluster.profile(
                   'SELECT id, x, churn, revenue, tier FROM accounts', label => 'tier', describe => '{churn}',
                   totals => '{revenue}') ORDER BY 1"""
    assert fetch_rows(session, query) == [("churn", False), ("revenue", False), ("x", True)]


def test_rules_of_a_labeling_select_the_reported_rows(session):
    rules = fetch_rows(
        session,
        f"SELECT cluster_name, rule, precision, recall, rows FROM cluster.rules('accounts', {BY_TIER})",
    )
    assert len(rules) == 3
    for name, rule, precision, recall, row_count in rules:
        tiers = [
            tier
            for (tier,) in fetch_rows(session, f"SELECT tier FROM accounts WHERE tier IS NOT NULL AND {rule}")
        ]
        assert (precision, recall) == pytest.approx(
            (tiers.count(name) / len(tiers), tiers.count(name) / row_count)
        )


@pytest.mark.parametrize("clusters", ["model", BY_TIER])
def test_results_are_independent_of_row_order(session, clusters):
    def fetch_results(order):
        arguments = f"'SELECT * FROM accounts ORDER BY {order}', {clusters}, weight => 'w', {OUTCOMES}"
        return fetch_rows(
            session,
            f"SELECT p::text, r FROM fitted, cluster.report({arguments}) r, cluster.profile({arguments}) p",
        )

    assert fetch_results("id") == fetch_results("revenue DESC")


@pytest.mark.parametrize("clusters", ["model", BY_TIER])
@pytest.mark.parametrize(
    "source", ["SELECT * FROM accounts LIMIT 0", "SELECT * FROM accounts WHERE id = 200"]
)
def test_source_without_usable_rows(session, clusters, source):
    arguments = f"'{source}', {clusters}, {OUTCOMES}"
    assert fetch_rows(session, f"SELECT p FROM fitted, cluster.profile({arguments}) p") == []
    assert "0 rows in 0 segments" in fetch_scalar(session, f"SELECT cluster.report({arguments}) FROM fitted")


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        ("profile('accounts')", '"model" must not be NULL'),
        ("rules('accounts', model, label => 'tier')", 'both "model" and "label"'),
        ("report('accounts', label => 'tier', text => 'plan')", 'cannot use "text" with "label"'),
        (
            "profile('accounts', model, describe => '{absent}')",
            '"absent" specified in "describe" does not exist',
        ),
        (
            "profile('accounts', model, totals => '{churn}')",
            '"churn" specified in "totals" must have a numeric',
        ),
        (
            "report('SELECT x, now() AS t FROM accounts', model, totals => '{t}')",
            "not timestamp with time zone",
        ),
        (
            "profile('SELECT x, ARRAY[x] AS a FROM accounts', model, describe => '{a}')",
            '"a" specified in "describe"',
        ),
        (
            "profile('SELECT x, revenue::text FROM accounts', model, describe => '{revenue}')",
            "numeric strings",
        ),
        (
            "rules('SELECT i % 9 AS x, i FROM generate_series(0, 100000) i', label => 'i')",
            "100001 distinct values",
        ),
    ],
)
def test_invalid_arguments_are_rejected(session, call, expected_message):
    with pytest.raises(psycopg.Error, match=expected_message):
        session.execute(f"SELECT cluster.{call} FROM fitted")
