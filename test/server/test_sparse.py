"""Sparse features: text[], tsvector, jsonb and sparsevec. NumPy gives the expected values."""

import json
from collections import Counter

import numpy as np
import psycopg
import pytest
from numpy.typing import NDArray

from backend import Connection, fetch_scalar

TOPIC_COUNT = 4
ROW_COUNT = 240
# Each topic has 12 terms. The first terms need quoting in SQL, in a tsquery or in JSON.
TERMS = ["it's", "back\\slash", 'a "b"', "größe", *(f"term{i}" for i in range(4, 60))]
COLUMN_TYPES = {"tags": "text[]", "words": "tsvector", "amounts": "jsonb"}


def generate_counts(row_count: int = ROW_COUNT, seed: int = 0) -> NDArray[np.float64]:
    random = np.random.default_rng(seed)
    rates = np.full((row_count, len(TERMS)), 0.03)
    rates[:, 48:] = 0.3
    for row in range(row_count):
        rates[row, row % TOPIC_COUNT : 48 : TOPIC_COUNT] = 1.2
    return random.poisson(rates).astype(float)


def insert_rows(connection: Connection, counts: NDArray[np.float64], first_id: int = 0) -> None:
    with connection.cursor().copy("COPY items FROM STDIN") as copy:
        for row_id, row in enumerate(counts, first_id):
            entries = {term: int(count) for term, count in zip(TERMS, row, strict=True) if count}
            lexemes = [
                "'{}':{}".format(
                    term.replace("\\", "\\\\").replace("'", "''"), ",".join(map(str, range(1, count + 1)))
                )
                for term, count in entries.items()
            ]
            copy.write_row(
                (row_id, list(Counter(entries).elements()), " ".join(lexemes), json.dumps(entries))
            )


@pytest.fixture
def items(session: Connection) -> Connection:
    session.execute("CREATE TEMP TABLE items (id bigint, tags text[], words tsvector, amounts jsonb)")
    insert_rows(session, generate_counts())
    return session


def format_source(column: str, condition: str = "true") -> str:
    return f"'SELECT id, {column} FROM items WHERE {condition}'"


def fit_model(connection: Connection, column: str, method: str) -> str:
    return str(fetch_scalar(connection, f"SELECT cluster.fit_from({format_source(column)}, {method})::text"))


def fetch_array(connection: Connection, query: str, *parameters: object) -> NDArray[np.float64]:
    return np.array(connection.execute(query, parameters or None).fetchall(), dtype=float)


def fetch_assignments(connection: Connection, source: str, method: str) -> NDArray[np.float64]:
    return fetch_array(
        connection, f"SELECT cluster, distance FROM cluster.assign({source}, {method}) ORDER BY id"
    )


def normalize_rows(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def compute_points(column: str) -> NDArray[np.float64]:
    counts = generate_counts()
    if column == "words":
        idf = 1 + np.log(ROW_COUNT / (counts > 0).sum(axis=0))
        return normalize_rows((counts > 0) * (1 + np.log(np.maximum(counts, 1))) * idf)
    return normalize_rows(counts if column == "amounts" else 1.0 * (counts > 0))


def compute_means(points: NDArray[np.float64], labels: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])


def compute_purity(labels: NDArray[np.float64]) -> float:
    topics = np.arange(len(labels)) % TOPIC_COUNT
    return sum(int(np.bincount(topics[labels == n]).max()) for n in np.unique(labels)) / len(labels)


@pytest.mark.parametrize("column", COLUMN_TYPES)
def test_kmeans_assigns_nearest_center_by_cosine(items, column):
    labels, distances = fetch_assignments(items, format_source(column), "cluster.kmeans(4)").T
    points = compute_points(column)
    expected = 1 - points @ normalize_rows(compute_means(points, labels)).T
    assert compute_purity(labels) == 1
    assert np.array_equal(labels, expected.argmin(axis=1) + 1)
    assert distances == pytest.approx(expected.min(axis=1), abs=1e-6)


# At k = 40, the sums of rare terms come from an inverted index.
@pytest.mark.parametrize("k", [4, 40])
def test_unscaled_kmeans_is_a_hartigan_optimum(session, k):
    random = np.random.default_rng(1)
    points = random.integers(-3, 9, (200, 500)) * (random.random((200, 500)) < 0.01)
    points[:, 0] = random.integers(1, 5, 200)
    rows = [json.dumps({str(term): int(row[term]) for term in row.nonzero()[0]}) for row in points]
    labels, distances = fetch_array(
        session,
        f"SELECT (a).cluster, (a).distance FROM (SELECT n, cluster.assignment(x, cluster.kmeans({k}, "
        "scale => 'none')) OVER () AS a FROM unnest(%s::jsonb[]) WITH ORDINALITY AS t(x, n)) q ORDER BY n",
        rows,
    ).T
    own = labels.astype(int) - 1
    sizes = np.bincount(own)
    squares = ((points[:, None] - compute_means(points, labels)) ** 2).sum(axis=2)
    assert len(sizes) == k
    assert distances**2 == pytest.approx(squares[np.arange(200), own], abs=1e-3)
    removal_gains = distances**2 * sizes[own] / np.maximum(sizes[own] - 1, 1)
    insertion_costs = np.where(np.arange(k) == own[:, None], np.inf, squares * sizes / (sizes + 1))
    assert (insertion_costs.min(axis=1) >= removal_gains - 1e-2).all()


METHODS = [
    "kmeans(4)",
    "kmeans()",
    "kmeans(4, metric => 'cosine')",
    "kmeans(4, reduction => 'pca', dimensions => 5)",
    "leiden()",
    "spectral(4)",
    "hdbscan(10, reduction => 'none')",
    "hdbscan()",
    "em(4, reduction => 'pca', dimensions => 3)",
    "agglomerative(4)",
    "auto()",
]


@pytest.mark.parametrize("method", METHODS)
def test_all_functions_agree(items, method):
    method = f"cluster.{method}"
    expected = fetch_assignments(items, format_source("words"), method)
    assert compute_purity(expected[:, 0]) > 0.9
    assert len(np.unique(expected[:, 0])) <= 6
    model = fit_model(items, "words", method)
    for query in [
        "SELECT cluster.predict(%s::cluster.model, words) FROM items ORDER BY id",
        f"SELECT cluster FROM cluster.assign({format_source('words')}, %s::cluster.model) ORDER BY id",
    ]:
        assert np.array_equal(fetch_array(items, query, model)[:, 0], expected[:, 0])
    query = "SELECT cardinality(cluster.distances(%s::cluster.model, words)) FROM items LIMIT 1"
    assert fetch_scalar(items, query, model) == expected[:, 0].max()
    items.execute("SET cluster.threads = 1")
    for query in [
        f"SELECT cluster.label(words, {method}) OVER (ORDER BY md5(id::text)) FROM items ORDER BY id",
        f"SELECT cluster.predict((SELECT cluster.fit(words, {method} ORDER BY id DESC) FROM items), words) "
        "FROM items ORDER BY id",
    ]:
        assert np.array_equal(fetch_array(items, query)[:, 0], expected[:, 0])


def test_components_equal_dense_pca(items):
    method = "cluster.kmeans(1, scale => 'none', reduction => 'pca', dimensions => 3)"
    centered = generate_counts() - generate_counts().mean(axis=0)
    scores = centered @ np.linalg.svd(centered, full_matrices=False)[2][:3].T
    distances = fetch_assignments(items, format_source("amounts"), method)[:, 1]
    assert distances == pytest.approx(np.linalg.norm(scores, axis=1), rel=1e-2)


@pytest.mark.parametrize("column", COLUMN_TYPES)
def test_centers_name_terms(items, column):
    labels = fetch_assignments(items, format_source(column), "cluster.kmeans(4)")[:, 0]
    means = compute_means(generate_counts() if column == "amounts" else 1.0 * (generate_counts() > 0), labels)
    model = fit_model(items, column, "cluster.kmeans(4)")
    rows = items.execute("SELECT cluster, feature, value FROM cluster.centers(%s)", [model])
    assert {(cluster, term): value for cluster, term, value in rows} == pytest.approx(
        {(c + 1, term): means[c, t] for c in range(4) for t, term in enumerate(TERMS)}
    )
    profile = items.execute(f"SELECT feature FROM cluster.profile({format_source(column)}, %s)", [model])
    assert {term for (term,) in profile} == set(TERMS)


def test_drift_compares_term_frequencies(items):
    model = fit_model(items, "tags", "cluster.kmeans(4)")
    is_present = generate_counts() > 0
    rows = items.execute(
        f"SELECT feature, mean_shift FROM cluster.drift({format_source('tags', 'id < 50')}, %s)", [model]
    )
    shifts = (is_present[:50].mean(axis=0) - is_present.mean(axis=0)) / is_present.std(axis=0)
    assert dict(rows.fetchall()) == pytest.approx(dict(zip(TERMS, shifts, strict=True)), abs=0.01)


def check_rules(connection: Connection, table: str, column: str, model: str) -> None:
    source = f"'SELECT id, {column} FROM {table}'"
    rules = connection.execute(
        f'SELECT cluster, rule, "precision", recall FROM cluster.rules({source}, %s)', [model]
    )
    for cluster, rule, precision, recall in rules.fetchall():
        is_selected, is_member = fetch_array(
            connection,
            f"SELECT ({rule.replace('%', '%%')}) IS TRUE, "
            f"cluster.predict(%s::cluster.model, {column}) IS NOT DISTINCT FROM {cluster} FROM {table}",
            model,
        ).T
        assert precision == pytest.approx(is_selected @ is_member / is_selected.sum())
        assert recall == pytest.approx(is_selected @ is_member / is_member.sum())
        assert precision > 0.6


@pytest.mark.parametrize("column", COLUMN_TYPES)
def test_rules_run_on_the_source_column(items, column):
    items.execute("TRUNCATE items")
    # Only the terms that need quoting.
    counts = generate_counts() * (np.arange(len(TERMS)) < 4)
    insert_rows(items, counts)
    items.execute("INSERT INTO items VALUES (-1, NULL, NULL, NULL)")
    check_rules(items, "items", column, fit_model(items, column, "cluster.kmeans(4)"))


def test_unseen_terms_only_lengthen_a_row(items):
    model = fit_model(items, "tags", "cluster.kmeans(4)")
    query = "SELECT cluster.predict(%s::cluster.model, x), cluster.distance(%s, x) FROM CAST(%s AS text[]) x"
    [(cluster, distance)] = fetch_array(items, query, model, model, "{term4}")
    assert fetch_array(items, query, model, model, "{a,b,NULL,term4,c,a}")[0] == pytest.approx(
        [cluster, 1 - (1 - distance) / 2]
    )
    for value in ["{a,b}", "{}", None]:
        assert np.isnan(fetch_array(items, query, model, model, value)).all()


def test_weights_equal_duplicates_and_groups_equal_separate_fits(items):
    method = "cluster.kmeans(4)"
    weighted = fetch_assignments(items, format_source("words, id % 3 AS w"), f"{method}, weight => 'w'")
    repeated = "'SELECT id, words FROM items, generate_series(1, id % 3)'"
    assert np.array_equal(
        np.repeat(weighted, np.arange(ROW_COUNT) % 3, axis=0), fetch_assignments(items, repeated, method)
    )
    assert compute_purity(weighted[:, 0]) == 1
    grouped = fetch_assignments(
        items, format_source("words, id < 100 AS g"), f"{method}, group_by => '{{g}}'"
    )
    assert np.array_equal(grouped[:100], fetch_assignments(items, format_source("words", "id < 100"), method))


def test_parallel_rows_share_a_cluster(session):
    values = """ARRAY['{"a": 1}', '{"a": 2}', '{"b": 1, "c": null}', 'null', '{"a": 0}']::jsonb[]"""
    rows = session.execute(f"SELECT cluster.label(x, cluster.kmeans(3)) OVER () FROM unnest({values}) x")
    assert [label for (label,) in rows] == [1, 1, 2, None, None]


@pytest.mark.parametrize("method", ["kmeans(4,", "leiden(", "em(4, reduction => 'pca', dimensions => 3,"])
def test_previous_preserves_cluster_numbers(items, method):
    model = fit_model(items, "tags", f"cluster.{method} previous => NULL)")
    source = format_source("tags", "mod(id, 4) > 0 OR id < 120")
    query = f"SELECT cluster FROM cluster.assign({source}, {{}}) ORDER BY id"
    assert np.array_equal(
        fetch_array(items, query.format(f"cluster.{method} previous => %s)"), model),
        fetch_array(items, query.format("%s::cluster.model"), model),
    )


@pytest.mark.parametrize("method", ["kmeans(4)", "leiden()", "fcm(4, reduction => 'pca', dimensions => 3)"])
def test_refresh_replaces_only_a_clearly_worse_model(session, method):
    def refresh(options: str = "") -> bool:
        arguments = f"'segments', 'items', cluster.{method}, features => '{{tags}}'{options}"
        query = f"SELECT refitted FROM cluster.refresh({arguments})"
        return bool(fetch_scalar(session, query))

    session.execute("BEGIN")
    session.execute("CREATE TABLE items (id bigint, tags text[], words tsvector, amounts jsonb)")
    counts = generate_counts()
    insert_rows(session, counts)
    session.execute("CREATE TEMP TABLE later_items AS SELECT * FROM items WHERE id % 4 = 3")
    session.execute("DELETE FROM items WHERE id % 4 = 3")
    assert refresh()
    assert not refresh()
    session.execute("DELETE FROM items WHERE id < 8")
    assert not refresh()
    session.execute("INSERT INTO items SELECT * FROM later_items WHERE id >= 8")
    assert refresh(", max_moved => 1")
    assert compute_purity(fetch_array(session, "SELECT cluster FROM segments ORDER BY id")[:, 0]) > 0.98
    assert not refresh(", refit => false")
    session.execute(
        "UPDATE items SET tags = (SELECT tags FROM items i WHERE i.id = items.id + 1) WHERE id < 200"
    )
    with pytest.raises(psycopg.errors.DataException, match="would change cluster"):
        refresh(", max_moved => 0.25")
    session.execute("ROLLBACK")


def test_memory_follows_the_nonzero_count(session):
    session.execute("SET cluster.max_memory = '64MB'")
    source = (
        "SELECT id, ARRAY['topic' || id % 100, 'group' || id % 100, id::text, (-id)::text] AS tags "
        "FROM generate_series(1, 50000) id"
    )
    query = "SELECT count(DISTINCT (cluster, id %% 100)) FROM cluster.assign(%s::text, cluster.kmeans(100))"
    assert fetch_scalar(session, query, source) == 100
    session.execute("SET cluster.max_memory = '2MB'")
    with pytest.raises(psycopg.errors.OutOfMemory):
        session.execute(query, [source])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("cluster.fit((tags, id), cluster.kmeans(2))", "cannot be clustered with other features"),
        ("cluster.fit(tags, cluster.em(2, reduction => 'none'))", "cannot use cluster.em with a sparse"),
        ("cluster.fit(tags, cluster.kmeans(2, metric => 'gower'))", "cannot use metric 'gower'"),
        ("cluster.fit(tags, cluster.kmeans(2, missing => 'mean'))", "cannot use missing => 'mean'"),
        ("cluster.fit(tags, cluster.kmeans(start => '{{1}}'))", 'cannot use "start"'),
        ("cluster.fit(tags, cluster.divisive(2, strategy => 'monothetic'))", "'monothetic' with a sparse"),
        ("cluster.fit(to_jsonb(tags), cluster.kmeans(2))", "must contain objects of numbers"),
        ("""cluster.fit(amounts || '{"a": "1"}', cluster.kmeans(2))""", "must contain objects of numbers"),
        ("""cluster.fit(amounts || '{"a": 1e40}', cluster.kmeans(2))""", "out of range"),
        ("cluster.predict(cluster.fit(tags, cluster.kmeans(2)), 1)", r"one feature of type text\[\]"),
        ("cluster.predict(cluster.fit(id, cluster.kmeans(2)), ''::tsvector)", "not fitted on a sparse"),
        ("cluster.cut(cluster.fit(tags, cluster.agglomerative(2)), 3)", "cannot cut"),
        ("cluster.fit(tags, cluster.kmeans(2, min_size => 5))", "cannot constrain"),
        ("cluster.to_sql(cluster.fit(tags, cluster.em(2)))", "cannot generate SQL"),
        (
            "cluster.contributions(cluster.fit(tags, cluster.kmeans(2)), '{a}'::text[])",
            "cannot compute contrib",
        ),
        ("cluster.distance_between(tags, tags)", "cannot use this function with a sparse"),
    ],
)
def test_unsupported_input_is_an_error(items, expression, message):
    with pytest.raises(psycopg.Error, match=message):
        items.execute(f"SELECT {expression} FROM items")


@pytest.mark.parametrize("method", ["kmeans(4)", "leiden()", "kmeans(4, reduction => 'pca')"])
def test_corrupt_models_are_rejected(items, method):
    saved = fit_model(items, "words", f"cluster.{method}")
    sparse = json.loads(saved)["sparse"]
    projection = sparse["projection"]
    for change in [
        {"terms": sparse["terms"][1:]},
        {"terms": sparse["terms"][:1] * len(TERMS)},
        {"idf": [-1] * len(TERMS)},
        {"reported_count": len(TERMS) - 1},
        {"kind": "centers" if sparse["kind"] == "neighbors" else "neighbors"},
        {"projection": {**projection, "constants": projection["constants"][1:]}},
        {"projection": {**projection, "lengths": sparse["reported"]}},
    ]:
        with pytest.raises(psycopg.errors.InvalidTextRepresentation):
            items.execute(
                "SELECT %s::cluster.model", [json.dumps({**json.loads(saved), "sparse": sparse | change})]
            )


def test_sparsevec_terms_are_indices(with_pgvector):
    counts = generate_counts()
    with_pgvector.execute("CREATE TEMP TABLE vectors (id bigint, x sparsevec)")
    with with_pgvector.cursor().copy("COPY vectors FROM STDIN") as copy:
        for row_id, row in enumerate(counts):
            entries = ",".join(f"{term * 10**7 + 1}:{row[term] / 10}" for term in row.nonzero()[0])
            copy.write_row((row_id, f"{{{entries}}}/1000000000"))
    labels, distances = fetch_assignments(with_pgvector, "'vectors'", "cluster.kmeans(4)").T
    points = compute_points("amounts")
    assert compute_purity(labels) == 1
    assert distances == pytest.approx(
        1 - (points @ normalize_rows(compute_means(points, labels)).T).max(axis=1), abs=1e-6
    )
    model = fetch_scalar(with_pgvector, "SELECT cluster.fit_from('vectors', cluster.kmeans(4))::text")
    assert fetch_scalar(with_pgvector, "SELECT feature FROM cluster.centers(%s) LIMIT 1", model) == "x[1]"
    check_rules(with_pgvector, "vectors", "x", model)
