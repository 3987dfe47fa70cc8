"""Evaluation and explanation work for every method, can be stopped, and respect the memory limit."""

import itertools
import time

import psycopg
import pytest

from backend import fetch_scalar
from interrupts import INTERRUPT_SQLSTATES, stop_after
from methods import METHODS

MODEL = "cluster.fit_from('sample', cluster.kmeans(5))"
STATEMENTS = {
    "quality": "SELECT cluster.quality((a, b, c, d), id % 5 + 1)::text FROM points WHERE id < 20000",
    "silhouette": "SELECT sum(s) FROM (SELECT cluster.silhouette((a, b), id % 5 + 1) OVER () s "
    "FROM points WHERE id < 20000) w",
    "agreement": "SELECT cluster.agreement(id, a)::text FROM points",
    "choose_k": "SELECT sum(silhouette) FROM cluster.choose_k('points', cluster.kmeans(), '{2,3,4}')",
    "project": f"SELECT sum(x) FROM cluster.project('points', {MODEL}, by => 'mds')",
    "report": f"SELECT cluster.report('points', {MODEL})",
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_interrupt_preserves_session_state(session, observer, name):
    start = time.perf_counter()
    result = fetch_scalar(session, STATEMENTS[name])
    seconds = time.perf_counter() - start
    for fraction, interrupt_kind in zip((0.2, 0.5, 0.8), itertools.cycle(("cancel", "timeout"))):
        assert (
            stop_after(session, observer, STATEMENTS[name], interrupt_kind, fraction * seconds).sqlstate
            == INTERRUPT_SQLSTATES[interrupt_kind]
        )
    assert fetch_scalar(session, STATEMENTS[name]) == result


@pytest.mark.parametrize("name", STATEMENTS)
def test_memory_limit_is_enforced(session, name):
    session.execute("SET cluster.max_memory = '1MB'")
    with pytest.raises(psycopg.errors.OutOfMemory):
        session.execute(STATEMENTS[name])


def test_report_does_not_depend_on_row_order_or_threads(session):
    def render_report(order, threads):
        session.execute(f"SET cluster.threads = {threads}")
        source = f"SELECT * FROM points WHERE id < 50000 ORDER BY {order}"
        profile = f"(SELECT array_agg(p)::text FROM cluster.profile('{source}', {MODEL}) p)"
        return fetch_scalar(session, f"SELECT cluster.report('{source}', {MODEL}) || {profile}")

    assert render_report("a", 1) == render_report("c", 2)


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_is_explained_by_its_own_clusters(session, method):
    columns = ", ".join(method.columns)
    session.execute(f"CREATE TEMP TABLE t AS SELECT id, {columns} FROM points WHERE id <= 1000")
    session.execute(f"CREATE TEMP TABLE m AS SELECT cluster.fit_from('t', {method.default_sql}) AS model")

    def rows(query):
        return session.execute(query).fetchall()

    sizes = rows("SELECT cluster, count(*) FROM m, cluster.assign('t', model) GROUP BY 1 ORDER BY 1")
    assert rows("SELECT cluster, rows FROM m, cluster.profile('t', model) WHERE rank = 1 ORDER BY 1") == sizes
    assert rows("SELECT cluster, rows FROM m, cluster.rules('t', model)") == [
        size for size in sizes if size[0] > 0
    ]
    assert rows("SELECT cluster, count(x) FROM m, cluster.project('t', model) GROUP BY 1 ORDER BY 1") == sizes
    by_row = fetch_scalar(session, "SELECT avg(silhouette) FROM m, cluster.silhouettes('t', model)")
    overall = fetch_scalar(
        session, "SELECT (cluster.quality(t, cluster.predict(model, t), model)).silhouette FROM m, t"
    )
    assert by_row == pytest.approx(overall)
    assert "nan" not in fetch_scalar(session, "SELECT cluster.report('t', model) FROM m").replace("inan", "")


def test_rules_of_many_clusters_select_reported_rows(session):
    session.execute(
        "CREATE TEMP TABLE t AS SELECT a, CASE WHEN id % 50 > 0 THEN c END AS c, id % 2 = 0 AS even "
        "FROM points WHERE id <= 4000;"
        "CREATE TEMP TABLE m AS "
        "SELECT cluster.fit_from('t', cluster.kmeans(300, missing => 'mean')) AS model;"
        "CREATE TEMP TABLE labeled AS SELECT t.*, cluster.predict(model, t) AS cluster FROM t, m"
    )
    rules = session.execute("SELECT r.* FROM m, cluster.rules('t', model) r").fetchall()
    assert len(rules) == 300
    for cluster, rule, precision, recall, rows, _ in rules:
        selected, hits = session.execute(
            f"SELECT count(*), count(*) FILTER (WHERE cluster = {cluster}) FROM labeled WHERE {rule}"
        ).fetchone()
        assert (precision, recall) == pytest.approx((hits / selected, hits / rows)), rule
    assert sum(precision + recall for _, _, precision, recall, *_ in rules) / 600 > 0.8
