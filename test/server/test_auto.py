"""cluster.auto and cluster.choose_method, on seeded data whose clusters are known by construction."""

import math
import random

import psycopg
import pytest

from backend import fetch_scalar
from clients import collect_notices
from interrupts import INTERRUPT_SQLSTATES, stop_after
from test_choose_k import NO_CLUSTERS, TRIANGLE, generate_blobs, generate_continuum, load_rows
from test_choose_k import generate_independent as generate_independent_columns

CENTER_METHODS = ("kmeans", "em")


# In each generator, row i belongs to cluster i modulo the number of clusters.
def generate_rings(row_count=600, seed=0):
    generator = random.Random(seed)
    polar = [(generator.gauss(1 + i % 2, 0.06), generator.uniform(0, math.tau)) for i in range(row_count)]
    return [[radius * math.cos(angle), radius * math.sin(angle)] for radius, angle in polar]


def generate_spirals():
    angles = [(2 + 6 * (i // 3) / 130, math.tau * (i % 3) / 3) for i in range(390)]
    return [[angle * math.cos(angle + phase), angle * math.sin(angle + phase)] for angle, phase in angles]


def generate_cross():
    generator = random.Random(0)
    return [[generator.gauss(0, 3), generator.gauss(0, 0.5)][:: 1 if i % 2 else -1] for i in range(600)]


def generate_lattice():
    return generate_blobs([(7 * x, 7 * y) for x in range(6) for y in range(5)], 40)


def generate_topics(topic_count=6, cluster_size=80, spread=0.7):
    generator = random.Random(1)
    centers = [[generator.gauss(0, spread) for _ in range(70)] for _ in range(topic_count)]
    return generate_blobs(centers, cluster_size)


def compute_agreement(session, method, cluster_count):
    query = f"""SELECT (cluster.agreement(mod(id, {cluster_count}), cluster)).adjusted_rand
                FROM cluster.assign('t', cluster.{method})"""
    return fetch_scalar(session, query)


def fetch_info(session, columns, method="auto()"):
    query = f"SELECT {columns} FROM cluster.info(cluster.fit_from('t', cluster.{method}))"
    return session.execute(query).fetchone()


def fetch_labels(session, method, source="t"):
    query = f"SELECT array_agg(cluster ORDER BY id) FROM cluster.assign(%s, {method})"
    return fetch_scalar(session, query, source)


def fetch_best(session, columns, arguments=""):
    return session.execute(
        f"SELECT {columns} FROM cluster.choose_method('t'{arguments}) WHERE best"
    ).fetchall()


def run_refresh(session, method="auto()"):
    query = f"""SELECT r.refitted, r.rows_moved, i.method, i.k
                FROM cluster.refresh('pg_temp.segments', 't', cluster.{method}, max_moved => 1) r,
                     cluster.info(r.model) i"""
    return session.execute(query).fetchone()


@pytest.mark.parametrize(
    ("generate_rows", "cluster_count", "has_centers"),
    [
        (lambda: generate_blobs(TRIANGLE, 100), 3, True),
        (generate_rings, 2, False),
        (generate_spirals, 3, False),
        (generate_lattice, 30, True),
        (generate_topics, 6, True),
    ],
    ids=["blobs", "rings", "spirals", "lattice", "topics"],
)
@pytest.mark.parametrize("has_k", [True, False])
def test_finds_clusters(session, generate_rows, cluster_count, has_centers, has_k):
    load_rows(session, generate_rows())
    method = f"auto({cluster_count if has_k else ''})"
    assert compute_agreement(session, method, cluster_count) > 0.97
    name, k = fetch_info(session, "method, k", method)
    assert (name in CENTER_METHODS, k) == (has_centers, cluster_count)


@pytest.mark.parametrize("method", ["auto(2)", "auto()"])
def test_selects_mixture_for_crossing_gaussians(session, method):
    load_rows(session, generate_cross())
    assert fetch_info(session, "method, k", method) == ("em", 2)


@pytest.mark.parametrize(
    "kinds",
    [
        ("uniform", "uniform"),
        ("normal", "normal", "normal"),
        ("skewed", "uniform", "normal"),
        ("rounded", "count", "flag", "category"),
        ("uniform",),
        ("normal",) * 40,
    ],
    ids=lambda kinds: "-".join(kinds[:4]),
)
def test_reports_data_without_clusters(session, kinds):
    load_rows(session, generate_independent_columns(kinds, 600))
    notices = collect_notices(session)
    assert fetch_info(session, "k") == (1,)
    assert sum(NO_CLUSTERS in notice for notice in notices) == 1
    assert fetch_best(session, "k, verdict") == [(1, NO_CLUSTERS)]


def test_segments_uniform_data_by_centers(session):
    load_rows(session, generate_independent_columns(("uniform", "uniform"), 1200))
    assert fetch_labels(session, "cluster.auto(3)") == fetch_labels(session, "cluster.kmeans(3)")


def test_segments_table_of_counts_by_centers(session):
    load_rows(session, generate_continuum(800))
    assert fetch_labels(session, "cluster.auto()") == fetch_labels(session, "cluster.kmeans()")
    assert fetch_labels(session, "cluster.auto(4)") == fetch_labels(session, "cluster.kmeans(4)")
    [(reason,)] = fetch_best(session, "reason")
    assert 'discrete feature such as "x0"' in reason


def test_choose_method_lists_reproducible_candidates(session):
    load_rows(session, generate_rings())
    query = """SELECT method, best, score, cut,
                      (SELECT (cluster.agreement(mod(id, 2), cluster)).adjusted_rand
                       FROM cluster.assign('t', options))
               FROM cluster.choose_method('t', 2)"""
    rows = session.execute(query).fetchall()
    assert {row[0] for row in rows} == {"kmeans", "em", "agglomerative", "spectral"}
    assert [row[1] for row in rows] == [True] + [False] * (len(rows) - 1)
    assert rows[0][0] == fetch_info(session, "method", "auto(2)")[0]
    assert [row[3] for row in rows] == sorted(row[3] for row in rows)
    # Two separated clusters of equal size have the entropy log(2).
    assert all((score == pytest.approx(math.log(2), abs=0.1)) == (rand == 1) for _, _, score, _, rand in rows)


def test_model_of_a_sample_labels_all_rows(session):
    load_rows(session, generate_rings(9000))
    assert fetch_info(session, "rows, approximate", "auto(2)") == (9000, True)
    assert compute_agreement(session, "auto(2)", 2) == 1
    query = "SELECT array_agg(size) FROM cluster.clusters(cluster.fit_from('t', cluster.auto(2)))"
    assert fetch_scalar(session, query) == [4500, 4500]


def test_stored_model_predicts_new_rows(session):
    load_rows(session, generate_rings())
    model = fetch_scalar(session, "SELECT cluster.fit_from('t', cluster.auto())::text")
    load_rows(session, generate_rings(seed=1))
    query = """SELECT (cluster.agreement(mod(id, 2), cluster.predict(model, (x0, x1)))).adjusted_rand
               FROM t, CAST(%s AS cluster.model) model"""
    assert fetch_scalar(session, query, model) == 1


def test_model_must_name_the_selected_method(session):
    load_rows(session, generate_blobs(TRIANGLE, 5))
    model = "cluster.fit_from('t', cluster.auto(3))::jsonb"
    with pytest.raises(psycopg.Error, match="must not be 'auto'"):
        session.execute(f"""SELECT ({model} || '{{"method": {{"method": "auto"}}}}')::cluster.model""")


def test_each_group_selects_its_method(session):
    load_rows(
        session,
        [[*row, "rings"] for row in generate_rings()]
        + [[*row, "blobs"] for row in generate_blobs(TRIANGLE, 60)],
    )
    query = (
        """SELECT x2, (cluster.info(cluster.fit((x0, x1), cluster.auto()))).k FROM t GROUP BY 1 ORDER BY 1"""
    )
    assert session.execute(query).fetchall() == [("blobs", 3), ("rings", 2)]
    query = """SELECT array_agg(a.cluster ORDER BY id) = array_agg(w.cluster ORDER BY id)
               FROM cluster.assign('t', cluster.auto(), group_by => '{x2}') a
               JOIN (SELECT id, cluster.label((x0, x1), cluster.auto()) OVER (PARTITION BY x2) AS cluster
                     FROM t) w USING (id)"""
    assert fetch_scalar(session, query)


@pytest.mark.parametrize("generate_rows", [generate_rings, generate_topics])
def test_result_is_independent_of_row_order_and_threads(session, generate_rows):
    load_rows(session, generate_rows())
    query = "SELECT array_agg(r::text) FROM cluster.choose_method(%s) r"
    session.execute("SET cluster.threads = 1")
    expected = fetch_scalar(session, query, "t"), fetch_labels(session, "cluster.auto()")
    session.execute("SET cluster.threads = 3")
    source = "SELECT * FROM t ORDER BY x1"
    assert (fetch_scalar(session, query, source), fetch_labels(session, "cluster.auto()", source)) == expected


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "gower"])
def test_selected_method_keeps_the_options(session, metric):
    load_rows(session, generate_rings())
    method = f"auto(metric => '{metric}', missing => 'error')"
    assert fetch_info(session, "metric, options::jsonb->>'missing', k", method) == (metric, "error", 2)


@pytest.mark.parametrize(
    ("rows", "method", "expected_k"),
    [
        ([[1, 2]], "auto()", 1),
        ([[1, 2]] * 100, "auto()", 1),
        ([[1, 2], [3, 4]], "auto(5)", 2),
        (generate_rings(100), "auto(1)", 1),
        (generate_rings(100), "auto(60)", 60),
    ],
)
def test_degenerate_input(session, rows, method, expected_k):
    load_rows(session, rows)
    assert fetch_info(session, "k", method) == (expected_k,)
    assert fetch_best(session, "method", f", method => cluster.{method}") == [("kmeans",)]


def test_refresh_keeps_the_selected_method(session):
    load_rows(session, generate_rings())
    _, _, name, _ = run_refresh(session)
    assert name not in CENTER_METHODS
    load_rows(session, generate_rings(630))
    assert run_refresh(session)[1:] == (0, name, 2)
    # A new selection would be k-means.
    load_rows(session, generate_blobs([(-1.5, 0), (1.5, 9)], 315))
    assert run_refresh(session)[2] == name
    assert run_refresh(session, "auto(2)")[2] in CENTER_METHODS


def test_refresh_adds_a_new_cluster(session):
    rows = generate_blobs(TRIANGLE, 100)
    load_rows(session, rows)
    assert run_refresh(session)[3] == 3
    load_rows(session, rows + generate_blobs([(10, -8)], 60))
    assert run_refresh(session)[1::2] == (0, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("choose_method('t', method => cluster.kmeans())", "requires cluster.auto"),
        ("choose_method('t', 0)", '"k"'),
        ("choose_k('t', cluster.auto())", "cluster.choose_method"),
        ("assign('t', cluster.auto(metric => 'precomputed'))", "metric 'precomputed'"),
    ],
)
def test_invalid_call(session, call, message):
    load_rows(session, generate_rings(30))
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        session.execute(f"SELECT * FROM cluster.{call}")


@pytest.mark.parametrize("generate_rows", [generate_lattice, generate_topics])
def test_selection_stops_on_cancel_and_at_the_memory_limit(session, observer, generate_rows):
    load_rows(session, generate_rows())
    statement = (
        "SELECT count(*) FROM generate_series(1, 1000) i, cluster.choose_method('t' || repeat(' ', i % 2))"
    )
    for delay in (0.02, 0.05, 0.15):
        assert (
            stop_after(session, observer, statement, "cancel", delay).sqlstate
            == INTERRUPT_SQLSTATES["cancel"]
        )
    session.execute("SET cluster.max_memory = '1MB'")
    with pytest.raises(psycopg.errors.OutOfMemory, match=r"cluster\.max_memory"):
        session.execute(statement)
