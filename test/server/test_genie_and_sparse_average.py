"""Genie linkage, and average linkage on an incomplete table of pairs."""

import math

import psycopg
import pytest

from backend import fetch_scalar
from interrupts import INTERRUPT_SQLSTATES, stop_after

GENIE = "cluster.agglomerative({}, linkage => 'genie', scale => 'none')"
AVERAGE = "cluster.agglomerative({}, linkage => 'average', metric => 'precomputed')"
# Two groups of ten rows, and an outlier that is farther from the second than the groups are apart.
GROUPS = (
    "SELECT id, CASE WHEN id = 20 THEN 1000 ELSE id / 10 * 100 + id ^ 1.1 END::float8 AS x"
    " FROM generate_series(0, 20) AS id"
)
CHAIN = "VALUES (1, 2, 0.1), (2, 3, 0.2), (3, 4, 0.5), (5, 6, 0.3)"
# Each merge changes the distance from the center to every other key.
STAR = "SELECT 0, id, id::float8 FROM generate_series(1, {}) AS id"


def fetch_cluster_sizes(session, source, method):
    query = f"SELECT count(*) FROM cluster.assign(%s, {method}) GROUP BY cluster ORDER BY 1"
    return [size for (size,) in session.execute(query, [source])]


def fetch_heights(session, source, method):
    return fetch_scalar(
        session, f"SELECT array_agg(height ORDER BY step) FROM cluster.merges(%s, {method})", source
    )


def test_genie_does_not_spend_a_cluster_on_an_outlier(session):
    assert fetch_cluster_sizes(session, GROUPS, GENIE.format(2)) == [10, 11]
    assert fetch_cluster_sizes(session, GROUPS, GENIE.format("2, gini_threshold => 1")) == [1, 20]


def test_genie_with_threshold_1_has_the_heights_of_single_linkage(session):
    assert fetch_heights(session, "sample", GENIE.format("gini_threshold => 1")) == fetch_heights(
        session, "sample", "cluster.agglomerative(linkage => 'single', scale => 'none')"
    )


def test_genie_counts_a_weight_as_copies(session):
    weighted = "SELECT id, c, d, 1 + (c < 0.2)::int * 9 AS w FROM sample"
    copies = f"SELECT c, d FROM ({weighted}) AS weighted, generate_series(1, w)"
    model = f"cluster.fit_from(%s, {GENIE.format(5)}, weight => %s)"
    sizes = f"SELECT array_agg(size ORDER BY size) FROM cluster.clusters({model})"
    assert fetch_scalar(session, sizes, weighted, "w") == fetch_scalar(session, sizes, copies, None)
    # The weights change the partition itself.
    count = f"""
        SELECT count(DISTINCT (a.cluster, b.cluster))
        FROM cluster.assign(%s, {GENIE.format(5)}, weight => 'w') AS a
        JOIN cluster.assign(%s, {GENIE.format(5)}, exclude => '{{w}}') AS b USING (id)"""
    assert fetch_scalar(session, count, weighted, weighted) > 5


def test_genie_supports_cut_height_predict_and_dendrogram(session):
    model = f"cluster.fit_from(%s, {GENIE.format(3)})"
    height = fetch_scalar(session, f"SELECT height FROM cluster.info({model})", GROUPS)
    assert fetch_cluster_sizes(session, GROUPS, GENIE.format(f"height => {height!r}")) == [1, 10, 10]
    # The outlier's merge has the height of the next one, so no height gives two clusters.
    cut = f"SELECT k, height FROM cluster.info(cluster.cut({model}, 2))"
    assert session.execute(cut, [GROUPS]).fetchone() == (2, None)
    predictions = (
        "SELECT cluster.predict(m, 3::float8) <> cluster.predict(m, 900::float8) FROM cluster.cut({}, 2) AS m"
    )
    assert fetch_scalar(session, predictions.format(model), GROUPS) is True
    assert "cut into 2 clusters" in fetch_scalar(
        session, f"SELECT cluster.plot_dendrogram(%s, {GENIE.format(2)})", GROUPS
    )


def test_genie_selects_k(session):
    source = "SELECT id, id % 3 * 10 + c AS x, d FROM sample"
    assert fetch_cluster_sizes(session, source, GENIE.format("NULL")) == [100, 100, 100]


def test_missing_pair_has_the_largest_listed_distance(session):
    expected = [0.1, 0.3, (0.2 + 0.5) / 2, 0.5, math.inf]
    assert fetch_heights(session, CHAIN, AVERAGE.format("NULL")) == pytest.approx(expected)


def test_missing_distance_replaces_the_default(session):
    # Keys 3 and 4 now merge before 3 joins 1 and 2, at (0.2 + 1) / 2.
    expected = [0.1, 0.3, 0.5, (0.2 + 3) / 4, math.inf]
    assert fetch_heights(session, CHAIN, AVERAGE.format("missing_distance => 1")) == pytest.approx(expected)
    assert fetch_cluster_sizes(session, CHAIN, AVERAGE.format("height => 0.6, missing_distance => 1")) == [
        2,
        2,
        2,
    ]


def test_sparse_average_equals_average_on_the_completed_table(session):
    pairs = (
        "SELECT p.id, q.id, least(abs(p.c - q.c), 0.1) FROM sample p JOIN sample q ON p.id < q.id"
        " WHERE q.id <= 150 {}"
    )
    method = AVERAGE.format("missing_distance => 0.1")
    assert fetch_heights(session, pairs.format("AND abs(p.c - q.c) < 0.1"), method) == pytest.approx(
        fetch_heights(session, pairs.format(""), method)
    )


def test_sparse_average_is_independent_of_row_order(session):
    pairs = (
        "SELECT id, id * 7 % 500 + step, step % 2"
        " FROM generate_series(501, 900) AS id, generate_series(1, 3) AS step ORDER BY {}"
    )
    query = (
        f"SELECT md5(array_agg(m ORDER BY step)::text) FROM cluster.merges(%s, {AVERAGE.format('NULL')}) AS m"
    )
    assert fetch_scalar(session, query, pairs.format("1, 2")) == fetch_scalar(
        session, query, pairs.format("2 DESC")
    )


def test_memory_of_sparse_average_follows_the_pair_count(session):
    session.execute("SET cluster.max_memory = '20MB'")
    method = AVERAGE.format("height => 1e9")
    assert fetch_cluster_sizes(session, STAR.format(50000), method) == [50001]
    with pytest.raises(psycopg.errors.OutOfMemory):
        fetch_cluster_sizes(session, STAR.format(150000), method)


@pytest.mark.parametrize(
    "statement",
    [
        f"cluster.assign('{STAR.format(300000)}', {AVERAGE.format(2)})",
        f"cluster.assign('points', {GENIE.format(2)})",
    ],
)
def test_merging_can_be_canceled(session, observer, statement):
    stopped = stop_after(session, observer, f"SELECT count(*) FROM {statement}", "cancel", 0.3)
    assert stopped.sqlstate == INTERRUPT_SQLSTATES["cancel"]
    assert stopped.seconds < 5


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (GENIE.format("gini_threshold => 1.5"), "gini_threshold"),
        ("cluster.agglomerative(gini_threshold => 0.5)", "requires linkage 'genie'"),
        ("cluster.agglomerative(neighbor_search => 'approximate')", "requires linkage 'single' or 'genie'"),
        (GENIE.format("neighbor_search => 'fast'"), "neighbor_search"),
        (GENIE.format("missing_distance => 1"), "requires linkage 'average'"),
        ("cluster.agglomerative(linkage => 'average', missing_distance => 1)", "missing_distance"),
        (AVERAGE.format("2, missing_distance => 0.4"), "has a distance of 0.5"),
    ],
)
def test_invalid_option_is_named(session, method, message):
    with pytest.raises(psycopg.errors.DataError, match=message):
        fetch_cluster_sizes(session, CHAIN, method)
