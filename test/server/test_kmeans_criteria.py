"""kmeans(criterion => ...), against the best known results for iris and the criteria's definitions."""

from pathlib import Path

import numpy as np
import pytest
from psycopg import errors

from backend import fetch_scalar
from targets import fetch_rows

CLASSIC_DATA = Path(__file__).parents[2] / "sql/fixtures/classic_data.sql"
CRITERIA = ("det_w", "trace_b_w_inv")


def load_points(session, points):
    session.execute("DROP TABLE IF EXISTS pg_temp.t")
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, x float8[])")
    with session.cursor().copy("COPY t FROM STDIN") as copy:
        for row in enumerate(points.tolist()):
            copy.write_row(row)


def fetch_labels(session, method):
    return np.array(fetch_rows(session, f"SELECT cluster FROM cluster.assign('t', {method}) ORDER BY id"))[
        :, 0
    ]


def compute_objective(points, labels, criterion):
    def compute_scatter(rows):
        return (rows - rows.mean(0)).T @ (rows - rows.mean(0))

    within = sum(compute_scatter(points[labels == label]) for label in set(labels))
    if criterion == "det_w":
        return np.linalg.det(within)
    return np.trace((compute_scatter(points) - within) @ np.linalg.inv(within))


def generate_stripes(row_count, seed):
    """Three parallel, elongated clusters, which ordinary k-means cuts across."""
    generator = np.random.default_rng(seed)
    truth = np.arange(row_count) % 3
    along = 20 * generator.normal(size=row_count)
    return np.c_[along, along + 12 * truth, np.zeros(row_count)] + generator.normal(
        size=(row_count, 3)
    ), truth


@pytest.mark.parametrize(
    ("criterion", "objective", "sizes"),
    [("det_w", 20777.989, [51, 50, 49]), ("trace_b_w_inv", 34.101309, [53, 50, 47])],
)
def test_iris(session, criterion, objective, sizes):
    text = CLASSIC_DATA.read_text()
    session.execute(text[text.index("CREATE TEMP TABLE iris") : text.index("CREATE TEMP TABLE faithful")])
    for options in ("scale => 'none'", *(f"seed => {seed}" for seed in range(10))):
        method = f"cluster.kmeans(3, criterion => '{criterion}', {options})"
        model = f"cluster.fit_from('iris', {method}, exclude => '{{species}}')"
        assert fetch_scalar(session, f"SELECT array_agg(size) FROM cluster.clusters({model})") == sizes
        if "none" in options:
            assert fetch_scalar(session, f"SELECT objective FROM cluster.info({model})") == pytest.approx(
                objective, rel=1e-7
            )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(3))
def test_no_transfer_improves_the_result(session, criterion, seed):
    points = np.random.default_rng(seed).exponential(size=(60, 3))
    load_points(session, points)
    method = f"cluster.kmeans(4, criterion => '{criterion}', scale => 'none')"
    labels = fetch_labels(session, method)
    objective = compute_objective(points, labels, criterion)
    query = f"SELECT objective FROM cluster.info(cluster.fit_from('t', {method}))"
    assert fetch_scalar(session, query) == pytest.approx(objective, rel=1e-7)
    sign = 1 if criterion == "det_w" else -1
    for row, label in np.ndindex(60, 4):
        moved = np.where(np.arange(60) == row, label + 1, labels)
        assert sign * (compute_objective(points, moved, criterion) / objective - 1) > -1e-6


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("row_count", [150, 51_000])
def test_finds_stripes_under_any_linear_map(session, criterion, row_count):
    points, truth = generate_stripes(row_count, 1)
    method = f"cluster.kmeans(3, criterion => '{criterion}')"
    # The last map adds a linearly dependent feature.
    maps = [np.eye(3), np.random.default_rng(2).normal(size=(3, 3)), np.c_[np.eye(3), [1, 1, 0]]]
    for matrix in maps if row_count < 1000 else maps[:1]:
        load_points(session, points @ matrix)
        labels = fetch_labels(session, method)
        counts = np.unique(labels * 3 + truth, return_counts=True)[1]
        assert np.sort(counts)[-3:].sum() >= 0.999 * row_count
    session.execute(
        f"CREATE TEMP TABLE m AS SELECT cluster.fit_from('t', {method})::text::cluster.model AS model"
    )
    expression = fetch_scalar(session, "SELECT cluster.to_sql(model) FROM m")
    query = f"SELECT cluster.predict(model, x), {expression} FROM t, m WHERE id < 150 ORDER BY id"
    assert fetch_rows(session, query) == [(label, label) for label in labels[:150]]


def test_default_criterion_is_not_stored(session):
    query = "SELECT cluster.kmeans(2, criterion => 'trace_w')::text"
    assert "criterion" not in fetch_scalar(session, query)


@pytest.mark.parametrize("option", ["metric => 'cosine'", "init => 'random'", "max_size => 5"])
def test_rejects_other_options(session, option):
    with pytest.raises(errors.InvalidParameterValue, match="criterion 'det_w'"):
        session.execute(f"SELECT cluster.kmeans(2, criterion => 'det_w', {option})")
