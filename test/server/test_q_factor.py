"""cluster.q_factor, against R's result for USArrests and a computation on the full correlation matrix."""

from pathlib import Path

import numpy as np
import pytest
from psycopg import errors

from backend import fetch_scalar
from targets import fetch_rows

CLASSIC_DATA = Path(__file__).parents[2] / "sql/fixtures/classic_data.sql"


def load_points(session, points):
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, x float8[])")
    session.cursor().executemany("INSERT INTO t VALUES (%s, %s)", list(enumerate(points.tolist())))


def compute_rotated_loadings(points, k):
    """Varimax by singular value decompositions, whereas the extension rotates pairs of factors."""
    values, vectors = np.linalg.eigh(np.corrcoef((points - points.mean(0)) / points.std(0)))
    loadings = vectors[:, -k:] * np.sqrt(values[-k:])
    normalized = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    rotation = np.eye(k)
    for _ in range(1000):
        rotated = normalized @ rotation
        left, _, right = np.linalg.svd(normalized.T @ (rotated**3 - rotated * (rotated**2).mean(0)))
        rotation = left @ right
    return loadings @ rotation


def test_usarrests(session):
    text = CLASSIC_DATA.read_text()
    start = text.index("CREATE TEMP TABLE usarrests")
    session.execute(text[start : text.index(");\n", text.index("Wyoming")) + 1])
    model = "cluster.fit_from('usarrests', cluster.q_factor(2))"
    eigenvalues = fetch_scalar(session, f"SELECT eigenvalues FROM cluster.info({model})")
    assert eigenvalues == pytest.approx([29.078400, 11.761172], abs=1e-6)
    assert fetch_scalar(session, f"SELECT array_agg(size) FROM cluster.clusters({model})") == [29, 21]
    # A row's communality is its squared loading on its own factor, divided by its membership there.
    query = """SELECT sum(communality * memberships[1]), sum(communality * memberships[2])
               FROM cluster.assign('usarrests', cluster.q_factor(2), key_type => NULL::text),
                    LATERAL (SELECT (1 - distance ^ 2) / memberships[cluster]) s(communality)"""
    assert fetch_rows(session, query) == [pytest.approx((22.75784, 18.08173), abs=1e-5)]


@pytest.mark.parametrize("k", [1, 3, 5])
def test_matches_reference(session, k):
    generator = np.random.default_rng(k)
    uncorrelated = 3 * np.linalg.qr(np.c_[np.ones(12), generator.normal(size=(12, k))])[0].T[1:]
    profiles = uncorrelated[np.arange(120) % k] * generator.choice([-1, 1], (120, 1))
    points = profiles + 0.4 * generator.normal(size=(120, 12))
    points = np.vstack([points, points[:30]])
    load_points(session, points)
    query = f"SELECT cluster, memberships FROM cluster.assign('t', cluster.q_factor({k})) ORDER BY id"
    labels, memberships = map(np.array, zip(*fetch_rows(session, query), strict=True))
    squares = compute_rotated_loadings(points, k) ** 2
    expected = squares / squares.sum(1, keepdims=True)
    order = (memberships.T @ expected).argmax(1)
    assert memberships == pytest.approx(expected[:, order], abs=1e-4)
    assert list(labels) == list(memberships.argmax(1) + 1)
    query = "SELECT k, chosen FROM cluster.info(cluster.fit_from('t', cluster.q_factor()))"
    assert fetch_rows(session, query) == [(k, "k")]


def test_row_without_profile_is_noise(session):
    load_points(session, np.array([[1.0, 0, 0], [0, 1, 0], [2, 0, 0], [0, 3, 0], [5, 5, 5]]))
    query = """SELECT cluster, memberships FROM cluster.assign('t', cluster.q_factor(2, scale => 'none'))
               WHERE id = 4"""
    assert fetch_rows(session, query) == [(0, [0, 0])]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("i % 3 AS a, i % 4 AS b", "2 factors in 2 features"),
        ("i % 3 AS a, i % 4 AS b, chr(65 + i % 3) AS c", 'feature "c"'),
    ],
)
def test_invalid_features(session, columns, message):
    source = f"$$SELECT {columns} FROM generate_series(1, 30) i$$"
    with pytest.raises(errors.InvalidParameterValue, match=message):
        session.execute(f"SELECT cluster.fit_from({source}, cluster.q_factor(2))")


def test_constant_features_give_one_cluster(session):
    load_points(session, np.ones((5, 3)))
    assert fetch_rows(session, "SELECT DISTINCT cluster FROM cluster.assign('t', cluster.q_factor(2))") == [
        (1,)
    ]
