"""The options `reduction` and `dimensions`, and UMAP maps."""

import copy
import json

import numpy as np
import psycopg
import pytest

from backend import connect, fetch_scalar
from interrupts import stop_after
from targets import run_refresh

MODES = ("pca", "whiten", "umap")
TOPIC_COUNT = 5
METHODS = {
    "kmeans": "kmeans(5, ",
    "automatic_k": "kmeans(",
    "medians": "kmeans(5, metric => 'manhattan', ",
    "cosine": "kmeans(5, metric => 'cosine', ",
    "kmedoids": "kmedoids(5, ",
    "fcm": "fcm(5, ",
    "em": "em(5, ",
    "hdbscan": "hdbscan(30, ",
    "ward": "agglomerative(5, ",
    "spectral": "spectral(5, ",
    "auto": "auto(5, ",
}


def generate_topics(row_count, dimension_count=80, topic_count=TOPIC_COUNT, seed=0):
    """Separated Gaussian clusters. Row i has topic i % topic_count, whose center is the same for any seed."""
    centers = np.random.default_rng(0).normal(size=(topic_count, dimension_count))
    noise = np.random.default_rng(seed + 1).normal(size=(row_count, dimension_count))
    return centers[np.arange(row_count) % topic_count] + 0.5 * noise


def load_vectors(connection, table, vectors, first_id=0):
    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (id integer PRIMARY KEY, v float8[])")
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as stream:
        for index, vector in enumerate(vectors):
            stream.write_row([first_id + index, vector.tolist()])


def fetch_column(connection, query, *parameters):
    return np.array([row[0] for row in connection.execute(query, parameters or None)])


def fit_model(session, method, source="topics"):
    """Stores the model in the table `fitted`."""
    session.execute("DROP TABLE IF EXISTS pg_temp.fitted")
    session.execute(
        f"CREATE TEMP TABLE fitted AS SELECT cluster.fit_from('{source}', cluster.{method}) model"
    )


def fetch_predictions(session, table="topics"):
    return fetch_column(session, f"SELECT cluster.predict(model, v) FROM fitted, {table} ORDER BY id")


def is_same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def compute_principal_scores(vectors, count):
    centered = vectors - vectors.mean(axis=0)
    return centered @ np.linalg.svd(centered, full_matrices=False)[2][:count].T


TOPICS = generate_topics(400)


@pytest.fixture(scope="module", autouse=True)
def _topics():
    with connect() as connection:
        load_vectors(connection, "topics", TOPICS)
        load_vectors(connection, "new_topics", generate_topics(50, seed=1))
        yield
        connection.execute("DROP TABLE topics, new_topics")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_predict_equals_assign_and_labels_new_rows(session, method, mode):
    call = f"{method}reduction => '{mode}', dimensions => 4)"
    fit_model(session, call)
    labels = fetch_column(
        session, f"SELECT cluster FROM cluster.assign('topics', cluster.{call}) ORDER BY id"
    )
    assert is_same_partition(labels, np.arange(len(labels)) % TOPIC_COUNT)
    assert (fetch_predictions(session) == labels).all()
    new_labels = fetch_predictions(session, "new_topics")
    assert (new_labels == labels[: len(new_labels)]).all()
    info = session.execute("SELECT reduction, dimensions FROM fitted, cluster.info(model)").fetchone()
    assert info == (mode, 4)


@pytest.mark.parametrize("mode", ["pca", "whiten"])
@pytest.mark.parametrize("dimension_count", [80, 450], ids=["exact", "randomized"])
def test_distances_are_those_of_the_principal_scores(session, mode, dimension_count):
    vectors = generate_topics(100, dimension_count)
    load_vectors(session, "pg_temp.vectors", vectors)
    scores = compute_principal_scores(vectors, 3)
    scores /= scores.std(axis=0) if mode == "whiten" else 1
    method = f"cluster.kmeans(1, reduction => '{mode}', dimensions => 3)"
    distances = fetch_column(session, f"SELECT distance FROM cluster.assign('vectors', {method}) ORDER BY id")
    assert distances == pytest.approx(np.linalg.norm(scores, axis=1), rel=1e-6)


def test_default_dimensions(session):
    variances = np.linalg.svd(TOPICS - TOPICS.mean(axis=0), compute_uv=False) ** 2
    expected_count = int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1
    query = "SELECT dimensions FROM cluster.info(cluster.fit_from(%s, cluster.kmeans(2, reduction => %s)))"
    assert fetch_scalar(session, query, "topics", "pca") == expected_count
    assert fetch_scalar(session, query, "topics", "whiten") == 50
    assert fetch_scalar(session, query, "SELECT a, b, a + b AS total FROM sample", "whiten") == 2


@pytest.mark.parametrize("level_count", [3, 410], ids=["exact", "randomized"])
def test_categories_are_one_hot_encoded(session, level_count):
    indices = np.arange(1450)
    levels = np.where(indices < 1000, indices % 3 // 2, indices % level_count)
    values = np.random.default_rng(0).normal(size=len(indices)) + levels % 2
    session.execute(
        "CREATE TEMP TABLE mixed AS SELECT * FROM unnest(%s::int[], %s::float8[], %s::int[]) t(id, x, kind)",
        [indices.tolist(), values.tolist(), levels.tolist()],
    )
    scores = compute_principal_scores(np.column_stack([values, np.eye(level_count)[levels]]), 2)
    method = (
        "cluster.kmeans(1, scale => 'none', categorical => '{kind}', reduction => 'pca', dimensions => 2)"
    )
    distances = fetch_column(session, f"SELECT distance FROM cluster.assign('mixed', {method}) ORDER BY id")
    assert distances == pytest.approx(np.linalg.norm(scores, axis=1), rel=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_centers_are_in_the_units_of_the_data(session, mode):
    query = "SELECT center FROM fitted, cluster.clusters(model) ORDER BY cluster"
    fit_model(session, f"em(5, reduction => '{mode}', dimensions => 4)")
    labels = fetch_predictions(session)
    means = [TOPICS[labels == label].mean(axis=0) for label in range(1, 6)]
    assert fetch_column(session, query) == pytest.approx(np.array(means))
    fit_model(session, f"kmedoids(5, reduction => '{mode}', dimensions => 4)")
    for medoid in fetch_column(session, query):
        assert np.abs(TOPICS - medoid).max(axis=1).min() < 1e-9


@pytest.mark.parametrize("mode", MODES)
def test_cut_equals_a_fit(session, mode):
    query = "SELECT center FROM fitted, cluster.clusters(model) ORDER BY cluster"
    fit_model(session, f"agglomerative(3, reduction => '{mode}')")
    expected_centers, expected_labels = fetch_column(session, query), fetch_predictions(session)
    fit_model(session, f"agglomerative(5, reduction => '{mode}')")
    session.execute("UPDATE fitted SET model = cluster.cut(model, 3)")
    assert fetch_column(session, query) == pytest.approx(expected_centers, abs=1e-5)
    assert (fetch_predictions(session) == expected_labels).all()


@pytest.mark.parametrize("mode", MODES)
def test_start_and_previous_determine_the_numbers(session, mode):
    options = f"reduction => '{mode}', dimensions => 4"
    start = json.dumps(TOPICS[[3, 1, 4, 0, 2]].tolist()).translate(str.maketrans("[]", "{}"))
    fit_model(session, f"kmeans(start => '{start}', {options})")
    assert fetch_predictions(session)[:5].tolist() == [4, 2, 5, 1, 3]
    method = f"cluster.kmeans(5, previous => model, {options})"
    source = "SELECT * FROM topics WHERE id > 70"
    session.execute(f"UPDATE fitted SET model = cluster.fit_from('{source}', {method})")
    assert fetch_predictions(session)[:5].tolist() == [4, 2, 5, 1, 3]


@pytest.mark.parametrize("mode", MODES)
def test_each_group_has_its_own_reduction(session, mode):
    method = f"cluster.kmeans(5, reduction => '{mode}')"
    grouped = "'SELECT id, id < 399 AS shop, v FROM topics'"
    subset = "'SELECT * FROM topics WHERE id < 399'"
    distances = fetch_column(
        session,
        f"SELECT distance FROM cluster.assign({grouped}, {method}, group_by => '{{shop}}') ORDER BY id",
    )
    expected = fetch_column(
        session,
        f"SELECT distance FROM cluster.assign({subset}, {method}) ORDER BY id",
    )
    assert distances.tolist() == [*expected, 0]


@pytest.mark.parametrize("mode", MODES)
def test_model_is_independent_of_row_order_and_threads(session, mode):
    load_vectors(session, "pg_temp.vectors", generate_topics(1200, 40))
    query = f"SELECT md5(cluster.fit_from(%s, cluster.kmeans(5, reduction => '{mode}'))::text)"
    session.execute("SET cluster.threads = 1")
    expected = fetch_scalar(session, query, "SELECT * FROM vectors")
    session.execute("SET cluster.threads = 3")
    assert fetch_scalar(session, query, "SELECT * FROM vectors ORDER BY id DESC") == expected


def test_umap_position_is_independent_of_the_batch(session):
    fit_model(session, "fcm(5, reduction => 'umap')")
    single = fetch_column(session, "SELECT cluster.distance(model, v) FROM fitted, new_topics ORDER BY id")
    batch = fetch_column(
        session, "SELECT distance FROM fitted, cluster.assign('new_topics', model) ORDER BY id"
    )
    assert single.tolist() == batch.tolist()


@pytest.mark.parametrize("method", ["kmeans(5, ", "em(5, covariance => 'diagonal', "])
def test_fit_in_passes(session, method):
    session.execute("""
        CREATE TEMP TABLE long_table AS
        SELECT id, id % 5 * 10 + hashint4(id) / 2e9::float8 AS a,
               id % 5 * 20 + hashint4(-id) / 2e9::float8 AS b,
               hashint4(3 * id) / 2e9::float8 AS c, hashint4(5 * id) / 2e9::float8 AS d
        FROM generate_series(1, 80000) id;
        SET cluster.max_memory = '3MB'
    """)
    fit_model(session, f"{method}scale => 'none', reduction => 'pca', dimensions => 2)", "long_table")
    assert fetch_scalar(session, "SELECT path FROM fitted, cluster.info(model)") == "streamed"
    centers = fetch_column(session, "SELECT center FROM fitted, cluster.clusters(model) ORDER BY center")
    means = "SELECT ARRAY[avg(a), avg(b), avg(c), avg(d)] FROM long_table GROUP BY id % 5 ORDER BY 1"
    assert centers == pytest.approx(fetch_column(session, means), abs=1e-9)


def test_umap_stays_within_the_budget_and_can_be_canceled(session, observer):
    method = "cluster.kmeans(5, reduction => 'umap', dimensions => 50)"
    statement = f"SELECT count(*) FROM cluster.assign('points', {method})"
    for delay in (0.1, 0.7):
        stopped = stop_after(session, observer, statement, "cancel", delay)
        assert (stopped.sqlstate, stopped.seconds < 2) == ("57014", True)
    session.execute("SET cluster.max_memory = '40MB'")
    with pytest.raises(psycopg.errors.OutOfMemory, match="max_memory"):
        session.execute(statement)


def test_hdbscan_reduces_only_wide_data_without_a_size(session):
    query = "SELECT reduction FROM cluster.info(cluster.fit_from(%s, cluster.{}))"
    assert fetch_scalar(session, query.format("hdbscan()"), "topics") == "umap"
    for method in ("hdbscan(10)", "hdbscan(reduction => 'none')", "kmeans()"):
        assert fetch_scalar(session, query.format(method), "topics") is None
    assert fetch_scalar(session, query.format("hdbscan()"), "SELECT id, v[1:16] FROM topics") is None


@pytest.mark.parametrize("topic_count", [1, 2, 40])
def test_hdbscan_finds_the_number_of_topics(session, topic_count):
    load_vectors(session, "pg_temp.vectors", generate_topics(1000, topic_count=topic_count))
    labels = fetch_column(
        session, "SELECT cluster FROM cluster.assign('vectors', cluster.hdbscan()) ORDER BY id"
    )
    assert is_same_partition(labels, np.arange(len(labels)) % topic_count)
    assert labels.any() == (topic_count > 1)


def test_hdbscan_labels_distant_rows_as_noise(session):
    outliers = 4 * np.random.default_rng(5).normal(size=(20, TOPICS.shape[1]))
    load_vectors(session, "pg_temp.vectors", np.vstack([TOPICS, outliers[:10]]))
    load_vectors(session, "pg_temp.outliers", outliers)
    fit_model(session, "hdbscan()", "vectors")
    labels = fetch_column(
        session, "SELECT cluster FROM cluster.assign('vectors', cluster.hdbscan()) ORDER BY id"
    )
    assert is_same_partition(labels[:-10], np.arange(len(TOPICS)) % TOPIC_COUNT)
    assert (labels == 0).tolist() == [False] * len(TOPICS) + [True] * 10
    assert not fetch_predictions(session, "outliers").any()
    scores = "SELECT min(cluster.strength(model, v)), min(cluster.outlier_score(model, v)) FROM fitted, {}"
    assert session.execute(scores.format("outliers")).fetchone() == (0, 1)
    strength, outlier_score = session.execute(scores.format("new_topics")).fetchone()
    assert (strength > 0, outlier_score < 0.5) == (True, True)
    method = "cluster.hdbscan(assign_noise => true)"
    noise_count = f"SELECT count(*) FROM cluster.assign('vectors', {method}) WHERE cluster = 0"
    assert fetch_scalar(session, noise_count) == 0
    assert fetch_predictions(session, "new_topics").all()
    single = fetch_column(session, "SELECT cluster.distance(model, v) FROM fitted, new_topics ORDER BY id")
    batch = fetch_column(
        session, "SELECT distance FROM fitted, cluster.assign('new_topics', model) ORDER BY id"
    )
    assert batch.tolist() == single.tolist()
    assert fetch_scalar(session, "SELECT noise FROM fitted, cluster.info(model)") == 10


@pytest.mark.parametrize(
    "method", ["hdbscan()", "kmeans(reduction => 'pca', dimensions => 6)", "em(reduction => 'umap')"]
)
def test_refresh_keeps_the_model_until_a_topic_appears(session, method):
    session.execute("SET search_path = pg_temp")
    vectors = generate_topics(600, topic_count=6)
    topics = np.arange(len(vectors)) % 6
    load_vectors(session, "vectors", vectors)
    runs = [
        run_refresh(session, source=f"SELECT * FROM vectors WHERE {condition}", method=f"cluster.{method}")
        for condition in ("id % 6 < 5 AND id < 540", "id % 6 < 5", "true")
    ]
    assert [(run.refitted, run.rows_moved) for run in runs] == [(True, 0), (False, 0), (True, 0)]
    assert is_same_partition(fetch_column(session, "SELECT cluster FROM seg ORDER BY id"), topics)


def test_analysis_functions_use_the_unreduced_features(session):
    queries = (
        "SELECT silhouette FROM fitted, cluster.silhouettes('topics', model) ORDER BY id",
        "SELECT mean FROM fitted, cluster.profile('topics', model) ORDER BY cluster, feature",
        "SELECT psi FROM fitted, cluster.drift('new_topics', model) ORDER BY feature",
    )
    fit_model(session, "kmeans(5)")
    expected = [fetch_column(session, query).tolist() for query in queries]
    fit_model(session, "kmeans(5, reduction => 'umap')")
    assert [fetch_column(session, query).tolist() for query in queries] == expected


def test_umap_map_preserves_neighbors(session):
    # Two principal components cannot separate this many topics.
    topic_count = 40
    load_vectors(session, "pg_temp.vectors", generate_topics(800, topic_count=topic_count))
    fit_model(session, "kmeans(2)", "vectors")

    def compute_accuracy(projection):
        query = "SELECT ARRAY[x, y] FROM fitted, cluster.project('vectors', model, by => %s) ORDER BY id"
        positions = fetch_column(session, query, projection)
        nearest = np.linalg.norm(positions[:, None] - positions, axis=2).argsort(axis=1)[:, 1]
        return np.mean((nearest - np.arange(len(nearest))) % topic_count == 0)

    assert compute_accuracy("pca") < 0.8 < 0.99 < compute_accuracy("umap")
    assert "UMAP dimension 1" in fetch_scalar(
        session, "SELECT cluster.plot('vectors', model, 'umap') FROM fitted"
    )
    assert "UMAP dimension 1" in fetch_scalar(session, "SELECT cluster.report('vectors', model) FROM fitted")
    narrow_report = "SELECT cluster.report('sample', cluster.fit_from('sample', cluster.kmeans(3)))"
    assert "UMAP" not in fetch_scalar(session, narrow_report)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("kmeans(reduction => 'tsne')", '"reduction"'),
        ("kmeans(dimensions => 3)", '"dimensions" requires "reduction"'),
        ("hdbscan(5, dimensions => 3)", '"dimensions" requires "reduction"'),
        ("kmeans(reduction => 'pca', dimensions => 0)", '"dimensions"'),
        ("kmeans(reduction => 'umap', dimensions => 101)", "at most 100"),
        ("kmedoids(reduction => 'pca', metric => 'gower')", "with metric 'gower'"),
        ("kmedoids(reduction => 'umap', metric => 'precomputed')", "with metric 'precomputed'"),
        ("em(reduction => 'pca', missing => 'marginalize')", "'marginalize'"),
        ("""em(reduction => 'pca', distributions => '{"a": "poisson"}')""", '"distributions"'),
    ],
)
def test_invalid_options(session, method, message):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        session.execute(f"SELECT cluster.{method}")


def list_paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    return [path, *(nested for key, child in children for nested in list_paths(child, (*path, key)))]


@pytest.mark.parametrize("mode", ["whiten", "umap"])
def test_corrupt_reduction_is_rejected_or_usable(session, mode):
    source = "SELECT id, v[1:3] AS v FROM topics WHERE id < 20"
    fit_model(session, f"agglomerative(2, reduction => '{mode}', dimensions => 2)", source)
    model = fetch_scalar(session, "SELECT model::jsonb FROM fitted")
    query = "SELECT cluster.predict(cluster.cut(%s::text::cluster.model, 3), ARRAY[1, 2, 3])"
    assert fetch_scalar(session, query, json.dumps(model)) > 0
    accepted = set()
    for path in list_paths(model["state"], ("state",)):
        for value in (None, [], "x", 0, -1, 3, 1e308) if "reduced_state" not in path else ():
            corrupt = parent = copy.deepcopy(model)
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] = value
            try:
                session.execute(query, [json.dumps(corrupt)])
                accepted.add(path[2:])
            except psycopg.DataError:
                continue
    assert accepted == ({("mean", 0, 0), ("directions", 0, 0), ("factors", 0)} if mode == "whiten" else set())
