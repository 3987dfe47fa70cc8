"""The source arguments must_link and seed_labels, against Lloyd's algorithm and NumPy."""

import numpy as np
import pytest
from psycopg import errors

from backend import Connection, fetch_scalar
from clients import collect_notices

# Four segments of 60 rows. Most households span two segments, and rows 1 to 12 of three have a label.
PEOPLE = """
    SELECT setseed(0.3);
    CREATE TABLE people AS
    SELECT id, id % 2 * 10 + 3 * random() AS x, id / 2 % 2 * 10 + 3 * random() AS y,
           CASE WHEN id > 60 THEN 'household ' || floor(random() * 70) END AS household,
           CASE WHEN id <= 12 THEN (ARRAY['c', 'a', 'b'])[id % 4] END AS segment,
           0.5 + random() AS amount
    FROM generate_series(1, 240) id
"""
LINKED = "SELECT id, x, y, household FROM people"
LABELED = "SELECT id, x, y, segment FROM people"
KMEANS = "cluster.kmeans(4, scale => 'none')"
SPLIT_HOUSEHOLDS = """
    SELECT count(*) FROM (SELECT FROM people JOIN {} USING (id) WHERE household IS NOT NULL
                          GROUP BY household HAVING count(DISTINCT cluster) > 1) t
"""
SEGMENT_NAMES = """
    SELECT DISTINCT id % 4, name FROM seg JOIN seg_clusters USING (cluster) JOIN people USING (id) ORDER BY 1
"""


@pytest.fixture
def people(session):
    with session.transaction(force_rollback=True):
        session.execute(PEOPLE)
        yield session


def assign_clusters(session: Connection, source: str, method: str, arguments: str = "") -> list[int | None]:
    call = f"cluster.assign($${source}$$, {method}{arguments and ', '}{arguments})"
    query = f"SELECT cluster FROM {call} ORDER BY id"
    return [cluster for (cluster,) in session.execute(query)]


def fetch_array(session: Connection, query: str) -> np.ndarray:
    return np.array(session.execute(query).fetchall(), dtype=float)


def run_refresh(session: Connection, source: str, method: str, arguments: str = "") -> tuple[bool, str]:
    call = f"cluster.refresh('seg', $${source}$$, {method}{arguments and ', '}{arguments})"
    [(is_refitted, reason)] = session.execute(f"SELECT refitted, reason FROM {call}").fetchall()
    return is_refitted, reason


def test_linked_fit_is_fixed_point_of_constrained_lloyd(people):
    source, arguments = (
        "SELECT id, x, y, household, amount FROM people",
        "must_link => 'household', weight => 'amount'",
    )
    model = f"cluster.fit_from($${source}$$, {KMEANS}, {arguments})"
    centers = np.array([row[0] for row in people.execute(f"SELECT center FROM cluster.clusters({model})")])
    result = fetch_array(
        people,
        "SELECT x, y, amount, cluster - 1, distance, dense_rank()"
        " OVER (ORDER BY coalesce(household, id::text))"
        f" FROM people JOIN cluster.assign($${source}$$, {KMEANS}, {arguments}) USING (id) ORDER BY id",
    )
    points, weights, labels, groups = result[:, :2], result[:, 2], result[:, 3].astype(int), result[:, 5]
    squared_distances = ((points[:, None] - centers) ** 2).sum(axis=2)
    for group in set(groups):
        members = groups == group
        assert set(labels[members]) == {(weights[members] @ squared_distances[members]).argmin()}
    for label, center in enumerate(centers):
        assert center == pytest.approx(np.average(points[labels == label], 0, weights[labels == label]))
    costs = squared_distances[np.arange(len(points)), labels]
    assert result[:, 4] == pytest.approx(np.sqrt(costs))
    assert fetch_scalar(people, f"SELECT objective FROM cluster.info({model})") == pytest.approx(
        weights @ costs
    )
    assert assign_clusters(people, source, model, arguments) == list(labels + 1)


@pytest.mark.parametrize(
    "options",
    ["", "4, metric => 'cosine'", "4, metric => 'gower'", "3, reduction => 'pca'", "3, init => 'random'"],
)
def test_links_hold_in_any_row_order(people, options):
    results = []
    for order in ("id", "x", "household DESC"):
        source = f"SELECT id, x, y, household FROM people ORDER BY {order}"
        if "gower" in options:
            source = source.replace("x, y,", "nullif(round(x), 1) AS x, 'level ' || round(y / 4) AS y,", 1)
        method, arguments = f"cluster.kmeans({options})", "must_link => 'household'"
        call = f"cluster.assign($${source}$$, {method}, {arguments})"
        assert fetch_scalar(people, SPLIT_HOUSEHOLDS.format(call)) == 0
        results.append(assign_clusters(people, source, method, arguments))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("link", ["NULL::text", "id"])
def test_null_and_unique_values_link_nothing(people, link):
    source = f"SELECT id, x, y, {link} AS link FROM people"
    expected = assign_clusters(people, "SELECT id, x, y FROM people", KMEANS)
    assert assign_clusters(people, source, KMEANS, "must_link => 'link'") == expected


def test_skipped_zero_weight_and_duplicate_rows(session):
    source = """
        SELECT * FROM (VALUES (1, 0, 'a', 5), (2, 10, 'a', 1), (3, 10, NULL, 4), (4, NULL, 'a', 1),
            (5, 10, 'a', 0),
                              (6, 6, 'b', 0), (7, 0, 'b', 0), (8, 0, NULL, 1)) t(id, x, link, w)"""
    clusters = assign_clusters(session, source, "cluster.kmeans(2)", "must_link => 'link', weight => 'w'")
    assert clusters == [1, 1, 2, None, 1, 1, 1, 1]


@pytest.mark.parametrize("max_memory", ["1GB", "4MB"])
def test_groups_are_independent(session, max_memory):
    source = """
        SELECT id, id % 300 AS shop, hashint4(id)::float8 AS x, id % 7 AS link,
               CASE WHEN id <= 600 THEN (id <= 300)::text END AS segment
        FROM generate_series(1, 45000) id"""
    arguments = "must_link => 'link', seed_labels => 'segment'"
    expected = assign_clusters(
        session,
        f"SELECT id, x, link, segment FROM ({source}) t WHERE shop = 1",
        "cluster.kmeans()",
        arguments,
    )
    session.execute(f"SET cluster.max_memory = '{max_memory}'")
    assert (
        assign_clusters(session, source, "cluster.kmeans()", arguments + ", group_by => '{shop}'")[::300]
        == expected
    )


def test_seeded_fit_equals_lloyd_from_label_means(people):
    data = fetch_array(
        people, "SELECT x, y, coalesce(ascii(segment) - ascii('a'), -1) FROM people ORDER BY id"
    )
    points = data[:, :2]
    labels = data[:, 2]
    for _ in range(50):
        centers = np.array([points[labels == label].mean(axis=0) for label in range(3)])
        labels = ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
    method = "cluster.kmeans(scale => 'none', algorithm => 'lloyd')"
    assert assign_clusters(people, LABELED, method, "seed_labels => 'segment'") == list(labels + 1)


@pytest.mark.parametrize(
    "method", ["kmeans(4)", "kmeans(4, reduction => 'pca')", "kmedoids(4)", "fcm(4)", "em(4)"]
)
def test_labels_name_and_order_clusters(people, method):
    arguments = "seed_labels => 'segment'"
    model = f"cluster.fit_from($${LABELED}$$, cluster.{method}, {arguments})::text::cluster.model"
    assert fetch_scalar(
        people, f"SELECT array_agg(name ORDER BY cluster) FROM cluster.clusters({model})"
    ) == ["a", "b", "c", None]
    assert assign_clusters(people, LABELED, f"cluster.{method}", arguments) == [3, 1, 2, 4] * 60


def test_numeric_labels_are_in_numeric_order(session):
    source = "SELECT * FROM (VALUES (1, 0, 10), (2, 5, 9), (3, 1, NULL), (4, NULL, 3)) t(id, x, segment)"
    notices = collect_notices(session)
    assert assign_clusters(session, source, "cluster.kmeans()", "seed_labels => 'segment'") == [2, 1, 2, None]
    assert "seed label '3' starts no cluster" in notices


def test_labeled_rows_move_unless_linked(people):
    people.execute("UPDATE people SET segment = 'a' WHERE id = 13")
    notices = collect_notices(people)
    arguments = "seed_labels => 'segment'"
    assert assign_clusters(people, LABELED, KMEANS, arguments)[12] == 3
    assert notices == ["1 of 10 labeled rows is outside the cluster of their label"]
    assert assign_clusters(people, LABELED, KMEANS, arguments + ", must_link => 'segment'")[12] == 1


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("cluster.kmeans(2)", "seed_labels => 'segment'", 'has 3 distinct labels, but "k" is 2'),
        ("cluster.dbscan(1)", "seed_labels => 'segment'", '"seed_labels" with cluster.dbscan'),
        ("cluster.em(2)", "must_link => 'segment'", '"must_link" with cluster.em'),
        ("cluster.kmeans(start => '{{0,0}}')", "seed_labels => 'segment'", 'with "start"'),
        ("cluster.kmedoids(2, 'precomputed')", "must_link => 'segment'", "with metric 'precomputed'"),
        ("(SELECT cluster.fit((1, 2), cluster.kmeans(1)))", "seed_labels => 'segment'", "with a model"),
        ("cluster.kmeans(2)", "must_link => 'missing'", 'specified in "must_link" does not exist'),
    ],
)
def test_unsupported_combination_is_error(people, method, arguments, message):
    with pytest.raises(errors.Error, match=message):
        assign_clusters(people, LABELED, method, arguments)


@pytest.mark.parametrize("function", ["assign(", "refresh('large_seg', "])
def test_source_over_budget_is_not_streamed(session, function):
    session.execute("SET cluster.max_memory = '8MB'")
    with pytest.raises(errors.OutOfMemory) as error:
        session.execute(f"SELECT FROM cluster.{function}'points', cluster.kmeans(3), must_link => 'd')")
    assert "all rows must fit in memory" in error.value.diag.message_detail


@pytest.mark.parametrize("arguments", ["", "refit => false"])
def test_kept_model_honors_remembered_links(people, arguments):
    run_refresh(people, LINKED, KMEANS, "must_link => 'household'")
    people.execute("UPDATE people SET household = 'new' WHERE id IN (1, 2)")
    assert not run_refresh(people, LINKED, KMEANS, arguments)[0]
    assert fetch_scalar(people, SPLIT_HOUSEHOLDS.format("seg")) == 0
    assert run_refresh(people, LINKED, KMEANS, "must_link => ''")[0]
    assert fetch_scalar(people, "SELECT count(DISTINCT (id % 4, cluster)) FROM seg") == 4


def test_replaced_model_honors_links(people):
    run_refresh(people, LINKED, KMEANS, "must_link => 'household'")
    people.execute(
        "INSERT INTO people SELECT id + 1000, x + 40, y, 'far ' || id % 9 FROM people WHERE id <= 40"
    )
    assert run_refresh(people, LINKED, KMEANS, "max_moved => 1")[0]
    assert fetch_scalar(people, SPLIT_HOUSEHOLDS.format("seg")) == 0


def test_refresh_follows_labels_and_keeps_renames(people):
    method = "cluster.kmeans()"
    source = LABELED + " WHERE id % 4 > 0 OR (SELECT segment IS NOT NULL FROM people WHERE id = 4)"
    run_refresh(people, source, method, "seed_labels => 'segment'")
    people.execute("UPDATE seg_clusters SET name = 'renamed' WHERE name = 'c'")
    people.execute("UPDATE people SET x = x + 0.01, segment = nullif(segment, 'b')")
    assert not run_refresh(people, source, method)[0]
    assert people.execute(SEGMENT_NAMES).fetchall() == [(1, "renamed"), (2, "a"), (3, "b")]

    people.execute("UPDATE people SET segment = CASE id WHEN 3 THEN 'b' ELSE 'd' END WHERE id IN (3, 4)")
    assert run_refresh(people, source, method) == (True, "replaced the model: the seed labels have changed")
    assert people.execute(SEGMENT_NAMES).fetchall() == [(0, "d"), (1, "renamed"), (2, "a"), (3, "b")]

    people.execute("UPDATE people SET segment = translate(segment, 'ab', 'ba')")
    assert run_refresh(people, source, method)[0]
    assert people.execute(SEGMENT_NAMES).fetchall() == [(0, "d"), (1, "renamed"), (2, "b"), (3, "a")]


def test_size_constraints_count_whole_groups(people):
    source, arguments = (
        "SELECT id, x, y, household, segment FROM people",
        "must_link => 'household', seed_labels => 'segment'",
    )
    method = "cluster.kmeans(4, min_size => 55, max_size => 65)"
    assert (
        fetch_scalar(people, SPLIT_HOUSEHOLDS.format(f"cluster.assign($${source}$$, {method}, {arguments})"))
        == 0
    )
    clusters = assign_clusters(people, source, method, arguments)
    assert all(55 <= clusters.count(cluster) <= 65 for cluster in range(1, 5))
    with pytest.raises(errors.FeatureNotSupported, match="max_radius"):
        assign_clusters(people, source, "cluster.kmeans(max_radius => 5)", arguments)


def test_sparse_feature_is_error(people):
    with pytest.raises(errors.FeatureNotSupported, match='"must_link" with sparse feature "tags"'):
        assign_clusters(
            people,
            "SELECT id, ARRAY[segment] AS tags, household FROM people",
            "cluster.kmeans(2)",
            "must_link => 'household'",
        )
