"""A fit in passes whose model takes much of the memory budget, and batch prediction for its centers."""

import re

import psycopg
import pytest

from backend import connect, fetch_scalar

ROW_COUNT = 12_000
K = 100
# A continuum: each row is a nonlinear function of three uniform variables. The table has 4.6 MB of floats.
TABLES = f"""
    CREATE TABLE manifold WITH (parallel_workers = 2) AS
    SELECT id, ARRAY(SELECT (sin(a * (j % 5) + b * (j % 3) + j) + cos(c * (j % 7) / 2 - j))::real
                     FROM generate_series(1, 96) j) AS embedding
    FROM (SELECT id, hashint4(id) / 2e9::float8 a, hashint4(-id) / 2e9::float8 b,
                 hashint4(id + 1000000) / 2e9::float8 c
          FROM generate_series(1, {ROW_COUNT}) id OFFSET 0) latent;
    ANALYZE manifold
"""
FIT = "SELECT m::text, path, objective FROM cluster.fit_from(%s, cluster.{}) m, cluster.info(m)"


@pytest.fixture(scope="module", autouse=True)
def _manifold():
    with connect() as connection:
        connection.execute(TABLES)
        yield
        connection.execute("DROP TABLE manifold")


def fit_model(session, budget, method=f"kmeans({K})", source="manifold"):
    """Returns the model as text, its path and its objective."""
    session.execute(f"SET cluster.max_memory = '{budget}'")
    return session.execute(FIT.format(method), [source]).fetchone()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_small_sample_reaches_objective_of_fit_in_memory(session, metric):
    method = f"kmeans({K}, metric => '{metric}')"
    _, path, expected = fit_model(session, "1GB", method)
    assert path == "memory"
    _, path, actual = fit_model(session, "5500kB", method)
    assert path == "streamed"
    assert actual < 1.02 * expected


def test_model_is_independent_of_row_order_and_threads(session):
    session.execute("SET cluster.threads = 1")
    expected = fit_model(session, "5500kB")
    session.execute("SET cluster.threads = 3; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    assert fit_model(session, "5500kB", source="TABLE manifold ORDER BY md5(id::text)") == expected


def test_sizes_objective_and_batch_labels_equal_those_of_single_predictions(session):
    model, _, objective = fit_model(session, "5500kB")
    session.execute("RESET cluster.max_memory")
    session.execute("CREATE TEMP TABLE stored AS SELECT %s::cluster.model AS model", [model])
    session.execute(
        "CREATE TEMP TABLE labeled AS SELECT a.cluster, cluster.predict(model, m) AS expected, a.distance"
        " FROM stored, cluster.assign('manifold', model) a JOIN manifold m USING (id)"
    )
    assert fetch_scalar(session, "SELECT count(*) FROM labeled WHERE cluster = expected") == ROW_COUNT
    assert fetch_scalar(session, "SELECT sum(distance ^ 2) FROM labeled") == pytest.approx(objective)
    sizes = session.execute("SELECT cluster, size FROM stored, cluster.clusters(model) ORDER BY 1").fetchall()
    assert sizes == session.execute("SELECT expected, count(*) FROM labeled GROUP BY 1 ORDER BY 1").fetchall()


def test_refusal_states_a_budget_that_suffices(session):
    method = "kmeans(200)"
    with pytest.raises(psycopg.errors.OutOfMemory) as error:
        fit_model(session, "2MB", method)
    assert error.value.diag.message_hint.startswith('Decrease "k"')
    (budget,) = re.findall(r"several passes needs about (\d+ MB)", error.value.diag.message_detail)
    assert fit_model(session, budget, method)[1] == "streamed"


def test_sample_is_reduced_if_the_method_needs_doubles(session):
    assert fit_model(session, "9MB", "fcm(30, max_iterations => 1)")[1] == "streamed"
