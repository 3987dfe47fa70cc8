"""The methods that build a spanning tree from the approximate neighbor graph."""

import json

import psycopg
import pytest

from backend import fetch_scalar
from interrupts import INTERRUPT_SQLSTATES, stop_after

# Four clusters, 5 apart in each of four coordinates. Keys above 1,500 are new rows.
VECTORS = """
    SELECT setseed(0.3);
    CREATE TEMP TABLE all_vectors AS
    SELECT id, id % 4 AS truth,
           ARRAY(SELECT random() + 5 * (j % 4 = id % 4)::int FROM generate_series(1, 16) AS j) AS x
    FROM generate_series(1, 1800) AS id;
    CREATE TEMP VIEW vectors AS SELECT id, x FROM all_vectors WHERE id <= 1500;
"""
RANDOM_VECTORS = (
    "SELECT id, ARRAY(SELECT hashint8(id * 1000 + j) FROM generate_series(1, {dimensions}) AS j) AS x"
    " FROM generate_series(1, {rows}) AS id"
)
METHODS = [
    "cluster.agglomerative(4, linkage => 'single', neighbor_search => {})",
    "cluster.agglomerative(4, linkage => 'genie', metric => 'manhattan', neighbor_search => {})",
    "cluster.hdbscan(100, neighbor_search => {})",
]
APPROXIMATE_METHODS = [method.format("'approximate'") for method in METHODS]


@pytest.fixture
def session(session):
    session.execute(VECTORS)
    return session


@pytest.mark.parametrize("method", APPROXIMATE_METHODS)
def test_stored_model_labels_training_rows_and_new_rows(session, method):
    model = f"cluster.fit_from('vectors', {method})::text::cluster.model"
    session.execute(f"CREATE TEMP TABLE stored AS SELECT {model} AS model")
    assert fetch_scalar(session, "SELECT approximate FROM stored, cluster.info(model)") is True
    agreement = (
        "SELECT (cluster.agreement(truth, cluster.predict(model, x))).adjusted_rand FROM all_vectors, stored"
    )
    assert fetch_scalar(session, agreement) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("search", ["NULL", "'auto'", "'exact'"])
def test_small_input_is_searched_exactly(session, method, search):
    query = f"SELECT approximate FROM cluster.info(cluster.fit_from('vectors', {method.format(search)}))"
    assert fetch_scalar(session, query) is False


def test_large_wide_input_is_approximate_unless_exact_search_is_forced(session):
    session.execute(
        "CREATE TEMP TABLE wide AS SELECT id, array_fill(sqrt(id)::real, '{420}') AS x"
        " FROM generate_series(1, 5000) AS id"
    )
    query = f"SELECT approximate FROM cluster.info(cluster.fit_from('wide', {METHODS[0]}))"
    assert fetch_scalar(session, query.format("NULL")) is True
    assert fetch_scalar(session, query.format("'exact'")) is False


@pytest.mark.parametrize("method", APPROXIMATE_METHODS)
def test_model_is_independent_of_row_order_and_thread_count(session, method):
    source = RANDOM_VECTORS.format(rows=1500, dimensions=16)
    models = set()
    for thread_count, order in [(1, "id"), (4, "id DESC")]:
        session.execute(f"SET cluster.threads = {thread_count}")
        query = f"SELECT md5(cluster.fit_from(%s, {method})::text)"
        models.add(fetch_scalar(session, query, f"{source} ORDER BY {order}"))
    assert len(models) == 1


def test_fast_scan_is_independent_of_row_order_and_thread_count(session):
    """Uniform rows in this many dimensions would probe most cells, which selects the fast scan."""
    session.execute(f"CREATE TEMP TABLE noise AS {RANDOM_VECTORS.format(rows=40000, dimensions=44)}")
    query = (
        "SELECT md5(string_agg(cluster::text, ',' ORDER BY id))"
        " FROM cluster.assign(%s, cluster.agglomerative(9, linkage => 'genie'), key => 'id')"
    )
    digests = set()
    for thread_count, order in [(1, "id"), (4, "id DESC")]:
        session.execute(f"SET cluster.threads = {thread_count}")
        digests.add(fetch_scalar(session, query, f"SELECT * FROM noise ORDER BY {order}"))
    assert len(digests) == 1


def test_cut_keeps_the_approximate_statistic(session):
    model = f"cluster.fit_from('vectors', {APPROXIMATE_METHODS[1]})::text::cluster.model"
    query = f"SELECT k, approximate FROM cluster.info(cluster.cut({model}, 7))"
    assert session.execute(query).fetchone() == (7, True)


def test_corrupt_approximate_flag_is_rejected(session):
    model = json.loads(
        fetch_scalar(session, f"SELECT cluster.fit_from('vectors', {APPROXIMATE_METHODS[0]})::text")
    )
    model["state"]["points"]["approximate"] = "yes"
    with pytest.raises(psycopg.errors.DataError, match="approximate"):
        fetch_scalar(session, "SELECT k FROM cluster.info(%s::cluster.model)", json.dumps(model))


@pytest.mark.parametrize("method", APPROXIMATE_METHODS[1:])
def test_refresh_labels_new_rows(session, method):
    session.execute("CREATE TEMP TABLE growing AS TABLE vectors")
    refresh = f"SELECT cluster.refresh('pg_temp.segments', 'growing', {method}, key => 'id')"
    session.execute(refresh)
    session.execute("INSERT INTO growing SELECT id, x FROM all_vectors WHERE id > 1500")
    session.execute(refresh)
    query = "SELECT count(*), count(DISTINCT (truth, cluster)) FROM segments JOIN all_vectors USING (id)"
    assert session.execute(query).fetchone() == (1800, 4)


def test_search_can_be_canceled(session, observer):
    source = RANDOM_VECTORS.format(rows=20000, dimensions=16)
    session.execute(f"CREATE TEMP TABLE noise AS {source}")
    # A fractional power makes the distances slow.
    method = APPROXIMATE_METHODS[1].replace("'manhattan'", "'minkowski', p => 1.5")
    stopped = stop_after(session, observer, f"SELECT cluster.fit_from('noise', {method})", "cancel", 0.3)
    assert stopped.sqlstate == INTERRUPT_SQLSTATES["cancel"]
    assert stopped.seconds < 5


def test_search_respects_the_memory_budget(session):
    source = RANDOM_VECTORS.format(rows=6000, dimensions=12)
    query = f"SELECT count(*) FROM cluster.assign(%s, {APPROXIMATE_METHODS[0]})"
    session.execute("SET cluster.max_memory = '3MB'")
    with pytest.raises(psycopg.errors.OutOfMemory, match="needs about"):
        fetch_scalar(session, query, source)
    session.execute("SET cluster.max_memory = '8MB'")
    assert fetch_scalar(session, query, source) == 6000
