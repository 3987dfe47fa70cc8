"""The selection options, assign_noise and scores of cluster.hdbscan."""

import json
import math
import random

import pytest
from psycopg.errors import InvalidParameterValue, ObjectNotInPrerequisiteState

from backend import fetch_scalar
from hdbscan_reference import ReferenceHdbscan

MIN_SIZE = 6
NESTED_CENTERS = [(0, 0), (3, 0), (12, 0), (12, 3), (15, 2), (6, 25)]
OPTIONS = [
    {},
    {"selection": "leaf"},
    {"allow_single_cluster": True},
    {"selection_epsilon": 1.5},
    {"selection_epsilon": 50},
    {"selection_epsilon": 50, "allow_single_cluster": True},
    {"selection": "leaf", "selection_epsilon": 0.7},
    {"max_cluster_size": 20},
    {"max_cluster_size": 40, "allow_single_cluster": True},
]


def load_points(session, centers, row_count=130, seed=1):
    generator = random.Random(seed)
    points = [
        tuple(generator.gauss(mean, 0.6) for mean in centers[i % len(centers)]) for i in range(row_count)
    ]
    points += [(generator.uniform(-10, 25), generator.uniform(-10, 30)) for _ in range(10)]
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, x float8, y float8)")
    with session.cursor().copy("COPY t FROM STDIN") as copy:
        for index, point in enumerate(points):
            copy.write_row((index, *point))
    return points


def format_method(options):
    arguments = "".join(f", {name} => '{value}'" for name, value in options.items())
    return f"cluster.hdbscan({MIN_SIZE}, 1, scale => 'none'{arguments})"


def fetch_scores(session, method):
    """The label, prediction, strength and outlier score of each row, from a model that was read from text."""
    query = f"""
        SELECT a.cluster, cluster.predict(m, t), cluster.strength(m, t), cluster.outlier_score(m, t)
        FROM cluster.assign('t', {method}) a JOIN t USING (id),
             CAST(cluster.fit_from('t', {method})::text AS cluster.model) m ORDER BY id"""
    return list(zip(*session.execute(query), strict=True))


def group_rows(labels):
    return {frozenset(i for i, other in enumerate(labels) if other == label) for label in set(labels) - {0}}


@pytest.mark.parametrize("centers", [NESTED_CENTERS, [(0, 0)]], ids=["nested", "single"])
def test_options_match_reference(session, centers):
    reference = ReferenceHdbscan(load_points(session, centers), MIN_SIZE)
    partitions = set()
    for options in OPTIONS:
        labels, predictions, strengths, outlier_scores = fetch_scores(session, format_method(options))
        clusters = {
            node: reference.list_members(node, options.get("selection_epsilon", 0))
            for node in reference.select_clusters(**options)
        }
        assert group_rows(labels) == set(map(frozenset, clusters.values())), options
        assert predictions == labels
        expected = {
            i: min(1, node.death / reference.get_exit(i))
            for node, members in clusters.items()
            for i in members
        }
        assert strengths == pytest.approx([expected.get(i, 0) for i in range(len(labels))])
        assert outlier_scores == pytest.approx([reference.compute_glosh(i) for i in range(len(labels))])
        partitions.add(frozenset(group_rows(labels)))
    assert len(partitions) >= 3


def test_noise_joins_nearest_cluster(session):
    points = load_points(session, NESTED_CENTERS)
    original, _, original_strengths, _ = fetch_scores(session, format_method({}))
    method = format_method({"assign_noise": True})
    labels, predictions, strengths, _ = fetch_scores(session, method)
    clustered = [i for i, label in enumerate(original) if label != 0]
    expected = [original[min(clustered, key=lambda i: math.dist(point, points[i]))] for point in points]
    assert 0 in original
    assert group_rows(labels) == group_rows(expected)
    assert (predictions, strengths) == (labels, original_strengths)
    distant = "SELECT cluster.predict(cluster.fit_from('t', {}), ARRAY[6, 1000])"
    assert fetch_scalar(session, distant.format(method)) > 0
    assert fetch_scalar(session, distant.format(format_method({}))) == 0


def test_noise_follows_pairs(session):
    pairs = "VALUES (1, 2, 1), (2, 3, 1), (4, 5, 1), (5, 6, 1), (3, 4, 5),"
    pairs += " (7, 1, 9), (7, 6, 8), (8, 7, 9), (9, 9, 0)"
    query = """
        SELECT array_agg(cluster ORDER BY id)
        FROM cluster.assign(%s, cluster.hdbscan(3, 1, 'precomputed', assign_noise => %s))"""
    assert group_rows(fetch_scalar(session, query, pairs, False)) == {
        frozenset({0, 1, 2}),
        frozenset({3, 4, 5}),
    }
    assert group_rows(fetch_scalar(session, query, pairs, True)) == {
        frozenset({0, 1, 2}),
        frozenset(range(3, 8)),
    }


def test_single_cluster_with_selected_size_has_most_rows(session):
    load_points(session, [(0, 0)], 1000)
    labels, predictions, _, _ = fetch_scores(session, "cluster.hdbscan(allow_single_cluster => true)")
    assert labels[:1000].count(1) > 850
    assert labels[1000:].count(0) >= 9
    assert predictions == labels


def test_duplicates_do_not_make_every_row_an_outlier(session):
    load_points(session, NESTED_CENTERS)
    session.execute("INSERT INTO t SELECT 1000 + i, 6, 25 FROM generate_series(1, 10) i")
    labels, _, strengths, outlier_scores = fetch_scores(session, format_method({}))
    assert [strength > 0 for strength in strengths] == [label > 0 for label in labels]
    assert all(score < 1 for score in outlier_scores)


@pytest.mark.parametrize(
    "argument",
    ["selection => 'best'", "selection_epsilon => -1", "selection_epsilon => 'NaN'", "max_cluster_size => 9"],
)
def test_invalid_option_is_named(session, argument):
    with pytest.raises(InvalidParameterValue, match=argument.split()[0]):
        session.execute(f"SELECT cluster.hdbscan(10, {argument})")


def test_model_without_scores_asks_for_refit(session):
    load_points(session, NESTED_CENTERS)
    model = json.loads(fetch_scalar(session, f"SELECT cluster.fit_from('t', {format_method({})})::text"))
    del model["state"]["scores"]
    query = "SELECT cluster.{}(%s::cluster.model, ARRAY[6, 25])"
    assert fetch_scalar(session, query.format("predict"), json.dumps(model)) > 0
    for function in ("strength", "outlier_score"):
        with pytest.raises(ObjectNotInPrerequisiteState, match="Refit"):
            fetch_scalar(session, query.format(function), json.dumps(model))
