"""The parameters that dbscan() and hdbscan() select from the data."""

import math
import random
from collections import Counter

import pytest

from backend import fetch_scalar

METHODS = ("cluster.dbscan()", "cluster.hdbscan()")


def generate_blobs(row_count, stddev, seed=1):
    """Rows (group, x, y) of three Gaussian clusters that are 15 standard deviations apart."""
    generator = random.Random(seed)
    centers = [(0, 0), (15, 15), (30, 0)]
    return [
        (i % 3, *(stddev * generator.gauss(mean, 1) for mean in centers[i % 3])) for i in range(row_count)
    ]


def load_rows(session, rows, weights=None):
    session.execute("DROP TABLE IF EXISTS pg_temp.t")
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, g int, x float8, y float8, w float8)")
    with session.cursor().copy("COPY t FROM STDIN") as copy:
        for index, row in enumerate(rows):
            copy.write_row((index, *row, weights[index] if weights else 1))


def fetch_labels(session, method, weight="1"):
    query = f"SELECT cluster.label(ARRAY[x, y], {method}, {weight}) OVER () FROM t ORDER BY id"
    return [label for (label,) in session.execute(query)]


def fetch_info(session, method, columns):
    query = f"SELECT {columns} FROM cluster.info(cluster.fit_from('t', {method}, features => '{{x,y}}'))"
    return session.execute(query).fetchone()


def assert_groups_are_clusters(rows, labels):
    pairs = {(row[0], label) for row, label in zip(rows, labels, strict=True) if label != 0}
    assert len(pairs) == len({group for group, _ in pairs}) == len({label for _, label in pairs})
    assert {group for group, _ in pairs} == {row[0] for row in rows}
    assert labels.count(0) < 0.15 * len(rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("step", [1, 0.1, 500])
@pytest.mark.parametrize("is_y_rounded", [True, False])
def test_rounding_does_not_split_clusters(session, method, step, is_y_rounded):
    rows = [
        (g, round(x) * step, (round(y) if is_y_rounded else y) * step) for g, x, y in generate_blobs(1500, 2)
    ]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, method))


def test_rating_neither_splits_nor_joins_clusters(session):
    generator = random.Random(1)
    rows = [(g, x, generator.randint(1, 4)) for g, x, _ in generate_blobs(1500, 1)]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.hdbscan()"))


def test_cyclic_hours_do_not_split_clusters(session):
    rows = [(g, round(x / 4 + g * 4.25 - 1) % 24, y) for g, x, y in generate_blobs(3000, 1)]
    load_rows(session, rows)
    method = """cluster.hdbscan(feature_types => '{"f1": {"type": "cyclic", "period": 24}}')"""
    assert_groups_are_clusters(rows, fetch_labels(session, method))


def test_explicit_values_may_be_below_the_resolution(session):
    rows = [(g, round(x), round(y)) for g, x, y in generate_blobs(1500, 2)]
    load_rows(session, rows)
    dense_cell_count = sum(count >= 5 for count in Counter(rows).values())
    assert fetch_info(session, "cluster.dbscan(0.5)", "k, chosen, min_points") == (dense_cell_count, None, 5)
    assert fetch_info(session, "cluster.hdbscan(5)", "k")[0] >= dense_cell_count


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_scale_of_the_weights_changes_no_cluster(session, method, seed):
    generator = random.Random(seed)
    rows = generate_blobs(600, 1, seed)
    load_rows(session, rows, [generator.randint(1, 20) for _ in rows])
    for weight in ("1", "w"):
        expected = fetch_labels(session, method, weight)
        for factor in (1 / 600, 1e-9, 7, 1e6):
            actual = fetch_labels(session, method, f"{weight} * {factor}::float8")
            # Clusters of equal weight may exchange their numbers.
            assert len(set(zip(actual, expected, strict=True))) == len(set(actual)) == len(set(expected))
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.hdbscan()", "w"))


@pytest.mark.parametrize("method", ["cluster.dbscan(1)", "cluster.hdbscan(5)"])
def test_explicit_sizes_are_weights(session, method):
    load_rows(session, generate_blobs(600, 1))
    assert set(fetch_labels(session, method, "1 / 600.0")) == {0}


@pytest.mark.parametrize("method", METHODS)
def test_repeating_every_row_changes_no_cluster(session, method):
    rows = generate_blobs(300, 1)
    load_rows(session, rows)
    expected = fetch_labels(session, method)
    load_rows(session, rows * 10)
    assert fetch_labels(session, method) == expected * 10


@pytest.mark.parametrize("method", METHODS)
def test_frequent_row_does_not_split_its_cluster(session, method):
    rows = generate_blobs(300, 1) + [(0, 0.5, 0.5)] * 3000 + [(0, -0.5, 0)] * 100
    load_rows(session, rows)
    labels = fetch_labels(session, method)
    assert_groups_are_clusters(rows, labels)
    assert labels[:300].count(0) < 45


@pytest.mark.parametrize("method", METHODS)
def test_few_distinct_rows_are_clusters_if_repeated(session, method):
    distinct_rows = [(0, 0, 0), (1, 10, 3), (2, 4, 17)]
    load_rows(session, distinct_rows * 50)
    assert_groups_are_clusters(distinct_rows * 50, fetch_labels(session, method))
    load_rows(session, distinct_rows)
    assert fetch_labels(session, method) == [0, 0, 0]


@pytest.mark.parametrize("method", METHODS)
def test_tails_do_not_form_clusters(session, method):
    rows = generate_blobs(6000, 1)
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, method))


@pytest.mark.parametrize("row_count", [400, 5000])
@pytest.mark.parametrize(("group_count", "is_uniform"), [(2, True), (2, False), (40, True)])
def test_random_gaps_do_not_split_clusters_of_one_feature(session, row_count, group_count, is_uniform):
    generator = random.Random(1)
    draw_value = generator.random if is_uniform else generator.gauss
    rows = [(i % group_count, i % group_count * 15 + draw_value(), 0) for i in range(row_count)]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.dbscan()"))


def test_hdbscan_does_not_split_clusters_of_one_feature(session):
    generator = random.Random(1)
    rows = [(i % 2, i % 2 * 15 + generator.gauss(), 0) for i in range(20_000)]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.hdbscan()"))


def test_dbscan_does_not_split_collinear_clusters(session):
    generator = random.Random(1)
    rows = [(i % 2, x, 2 * x) for i in range(2000) for x in [i % 2 * 15 + generator.random()]]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.dbscan()"))


def test_small_isolated_clusters_are_found(session):
    generator = random.Random(1)
    rows = [(g, generator.gauss(g % 12, 0.02), generator.gauss(g // 12, 0.02)) for g in list(range(144)) * 8]
    load_rows(session, rows)
    assert_groups_are_clusters(rows, fetch_labels(session, "cluster.hdbscan()"))


def test_reported_values_reproduce_the_fit(session):
    load_rows(session, generate_blobs(900, 1))
    chosen, size, min_points = fetch_info(session, METHODS[1], "chosen, min_cluster_size, min_points")
    assert (chosen, size, min_points) == ("min_cluster_size", math.floor(0.75 * math.sqrt(900) + 0.5), 5)
    assert fetch_labels(session, f"cluster.hdbscan({size:.0f}, 5)") == fetch_labels(session, METHODS[1])
    chosen, eps = fetch_info(session, METHODS[0], "chosen, eps")
    assert chosen == "eps"
    assert fetch_labels(session, f"cluster.dbscan({eps!r})") == fetch_labels(session, METHODS[0])


def test_k_distances_mark_the_default_eps(session):
    load_rows(session, [(g, round(x), round(y)) for g, x, y in generate_blobs(1500, 2)])
    core_count = fetch_scalar(
        session,
        f"SELECT count(*) FROM cluster.assign('t', {METHODS[0]}, features => '{{x,y}}') WHERE is_core",
    )
    query = "SELECT rank FROM cluster.k_distances('t', features => '{x,y}') WHERE is_knee"
    assert fetch_scalar(session, query) == core_count
