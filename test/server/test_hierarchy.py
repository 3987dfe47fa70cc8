"""What the hierarchical methods need of a server beyond the tests that every method gets."""

import base64
import json
import random

import psycopg
import pytest

from backend import fetch_scalar
from interrupts import INTERRUPT_SQLSTATES, stop_after

ROWS = "SELECT id, a, b, c, d FROM points WHERE id <= {}"
PAIRS = "SELECT p.id, q.id, abs(p.c - q.c) FROM points p JOIN points q ON p.id < q.id"


@pytest.mark.parametrize(
    "statement",
    [
        "cluster.assign('points', cluster.divisive(3))",
        "cluster.assign('points', cluster.agglomerative(3, linkage => 'complete', metric => 'hamming'))",
        "cluster.fit_from('points', cluster.agglomerative(3, cophenetic => true), features => '{a}')",
        f"cluster.merges('{PAIRS}', cluster.agglomerative(linkage => 'single', metric => 'precomputed'))",
    ],
)
def test_quadratic_work_can_be_stopped(session, observer, statement):
    stopped = stop_after(session, observer, f"SELECT count(*) FROM {statement}", "cancel", 0.3)
    assert stopped.sqlstate == INTERRUPT_SQLSTATES["cancel"]
    assert stopped.seconds < 5


def test_only_flexible_linkage_needs_matrix(session):
    session.execute("SET cluster.max_memory = '8MB'")
    count = "SELECT count(*) FROM cluster.merges(%s, cluster.agglomerative(linkage => %s))"
    for linkage in ("single", "complete", "average", "weighted", "centroid", "median", "ward"):
        assert fetch_scalar(session, count, ROWS.format(4000), linkage) == 3999
    assert (
        fetch_scalar(
            session, "SELECT count(*) FROM cluster.merges(%s, cluster.divisive())", ROWS.format(4000)
        )
        == 3999
    )
    with pytest.raises(psycopg.errors.OutOfMemory, match=r"(?s)needs about \d+ MB.*'ward', 'single'"):
        fetch_scalar(session, count, ROWS.format(4000), "flexible")


@pytest.mark.parametrize("method", ["agglomerative(3)", "divisive(3, strategy => 'bisecting')"])
def test_cutting_model_whose_packed_numbers_are_corrupt(session, method):
    source = "SELECT id, a, (id % 4)::int AS kind, 1 + c AS w FROM sample WHERE id <= 12"
    method = method.replace("(3", "(3, categorical => '{kind}'")
    valid = fetch_scalar(
        session, f"SELECT cluster.fit_from(%s, cluster.{method}, weight => 'w')::text", source
    )
    rng = random.Random(4)
    rejected = 0
    for _ in range(150):
        model = json.loads(valid)
        state = model["state"]
        packed = rng.choice(
            [state["merges"], state["weights"]["bytes"], state["points"]["coordinates"]["bytes"]]
        )
        data = bytearray(base64.b64decode(packed[0]))
        data[rng.randrange(len(data))] = rng.choice([0, 1, 13, 0x7F, 0xFF])
        packed[0] = base64.b64encode(data).decode()
        try:
            assert (
                fetch_scalar(
                    session,
                    "SELECT k FROM cluster.info(cluster.cut(%s::cluster.model, 9))",
                    json.dumps(model),
                )
                <= 9
            )
        except psycopg.errors.DataError:
            rejected += 1
    assert 0 < rejected < 150


@pytest.mark.parametrize(
    ("metric", "linkage"),
    [
        ("'euclidean'", "ward"),
        ("'mahalanobis'", "ward"),
        ("'minkowski', p => 2", "ward"),
        ("'minkowski', p => 3", "average"),
        ("'cosine'", "average"),
        ("'manhattan'", "average"),
        ("'gower'", "average"),
    ],
)
def test_default_linkage_suits_the_metric(session, metric, linkage):
    query = f"SELECT cluster.fit_from('sample', cluster.agglomerative(3, metric => {metric}{{}}))::text"
    assert fetch_scalar(session, query.format("")) == fetch_scalar(
        session, query.format(f", linkage => '{linkage}'")
    )
