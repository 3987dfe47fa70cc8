"""A model stored under a budget is usable under it, and no plan or cursor retains excess memory."""

import re
import time

import psycopg
import pytest

from backend import fetch_scalar, read_process_status
from methods import METHODS

MEGABYTE = 1 << 20
PAIRS = "SELECT id, id / 2 * 10 + id % 2 * 0.1 AS a FROM generate_series(1, {}) AS id"


def set_budget(session, kilobytes):
    session.execute(f"SET cluster.threads = 1; SET cluster.max_memory = {kilobytes}")


def find_minimum_budget(session, statement):
    """Sets the lowest budget, to 3%, under which the statement runs. Its effects are rolled back."""
    rejected, sufficient = 1023, 64 * 1024
    while sufficient - rejected > sufficient // 32:
        middle = round((rejected * sufficient) ** 0.5)
        set_budget(session, middle)
        try:
            with session.transaction(force_rollback=True):
                session.execute(statement)
            sufficient = middle
        except psycopg.errors.OutOfMemory:
            rejected = middle
    set_budget(session, sufficient)


def read_model_in_every_way(session, features):
    text = fetch_scalar(session, "SELECT model::text FROM stored")
    for expression in ["model::text::cluster.model", "model::json::cluster.model"]:
        assert fetch_scalar(session, f"SELECT ({expression})::text FROM stored") == text
    with session.cursor().copy("COPY stored TO STDOUT (FORMAT binary)") as copy:
        dump = b"".join(copy)
    with session.cursor().copy("COPY stored FROM STDIN (FORMAT binary)") as copy:
        copy.write(dump)
    assert fetch_scalar(session, "SELECT count(DISTINCT model::text) FROM stored") == 1
    session.execute("SELECT cluster.info(model) FROM stored")
    session.execute(f"SELECT cluster.predict(model, {features}) FROM stored")
    session.execute("SELECT count(*) FROM stored, cluster.clusters(model)")


FITS = [
    pytest.param(PAIRS.format(10000), ("a",), "cluster.dbscan(1, 2)", id="small clusters"),
    *(
        pytest.param(
            f"SELECT id, {', '.join(method.columns)} FROM points WHERE id <= 8000",
            method.columns,
            method.default_sql,
            id=method.name,
        )
        for method in {method.default_sql.split("(")[0]: method for method in reversed(METHODS)}.values()
    ),
]


@pytest.mark.parametrize(("source", "columns", "method"), FITS)
def test_model_is_read_under_budget_of_its_fit(session, source, columns, method):
    session.execute(f"CREATE TEMP TABLE source AS {source}")
    fit = f"cluster.fit(ROW({', '.join(columns)}), {method})"
    create = f"CREATE TEMP TABLE stored AS SELECT {fit} AS model FROM source"
    find_minimum_budget(session, create)
    session.execute(create)
    read_model_in_every_way(session, f"ROW({', '.join('1.0' for _ in columns)})")


@pytest.mark.parametrize("group_by", ["", ", group_by => '{shard}'"], ids=["ungrouped", "grouped"])
@pytest.mark.parametrize(("source", "columns", "method"), FITS)
def test_refresh_repeats_under_budget_of_its_first_run(session, source, columns, method, group_by):
    session.execute(f"CREATE TEMP TABLE source AS SELECT *, id / 2 % 3 AS shard FROM ({source}) s")
    refresh = f"""SELECT refitted FROM cluster.refresh('pg_temp.segments', 'source', {method},
                  features => '{{{",".join(columns)}}}'{group_by})"""
    find_minimum_budget(session, refresh)
    assert fetch_scalar(session, refresh)
    fetch_scalar(session, refresh)
    session.execute(f"UPDATE source SET {columns[0]} = {columns[0]} + 0.01 WHERE id = 2")
    fetch_scalar(session, refresh)
    # The newest models, refitted or not, can still predict.
    features = f"ROW({', '.join('1.0' for _ in columns)})"
    session.execute(f"RESET ALL; SELECT cluster.predict(model, {features}) FROM segments_runs WHERE run = 3")


def test_many_small_clusters_in_32_megabytes(session):
    session.execute(f"SET cluster.max_memory = '32MB'; CREATE TEMP TABLE pairs AS {PAIRS.format(40000)}")
    session.execute(
        "CREATE TEMP TABLE stored AS SELECT cluster.fit_from('pairs', cluster.dbscan(1, 2)) AS model"
    )
    read_model_in_every_way(session, "10.0")
    refresh = (
        "cluster.refresh('pg_temp.segments', 'SELECT * FROM pairs WHERE id <= 24000', cluster.dbscan(1, 2))"
    )
    assert [fetch_scalar(session, f"SELECT run FROM {refresh}") for _ in range(2)] == [1, 2]


def test_tree_of_60000_rows_is_refreshed_in_32_megabytes(session):
    session.execute(
        "SET cluster.max_memory = '32MB'; CREATE TEMP TABLE source AS SELECT * FROM points LIMIT 60000"
    )
    refresh = "SELECT run FROM cluster.refresh('pg_temp.segments', 'source', cluster.agglomerative(5))"
    assert fetch_scalar(session, refresh) == 1
    session.execute("UPDATE source SET a = 0 WHERE id = 1")
    assert fetch_scalar(session, refresh) == 2


def test_detoasted_models_do_not_accumulate(session):
    session.execute("""
        CREATE TEMP TABLE stored AS SELECT cluster.fit((a, b, c, d), cluster.hdbscan(500, 5)) AS model
        FROM points WHERE id <= 60000
    """)
    model_bytes = fetch_scalar(session, "SELECT pg_column_size(model) FROM stored")
    before = read_process_status(session.info.backend_pid, "VmHWM")
    session.execute("SELECT (cluster.info(model)).*, (cluster.info(model)).* FROM stored")
    assert read_process_status(session.info.backend_pid, "VmHWM") - before < 8 * model_bytes


AGGREGATES = [
    "cluster.fit((a, b), cluster.kmeans(2))",
    "cluster.fit((a, chr(97 + id::integer % 3)), cluster.kmeans(2, seed => id % {groups}), c)",
    "cluster.quality((a, b), id / {groups} % 2, cluster.kmeans(2))",
    "cluster.agreement(id / {groups} % 300, id / {groups} % 299)",
]


@pytest.mark.parametrize("groups", [40, 2000])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_hash_aggregation_equals_sorting(session, aggregate, groups):
    rows = 40000 if groups < 100 else 3 * groups
    query = f"""SELECT id % {groups}, md5({aggregate.format(groups=groups)}::text)
                FROM points WHERE id <= {rows} GROUP BY 1"""
    session.execute("SET cluster.max_memory = '1MB'; SET enable_hashagg = off")
    expected = sorted(session.execute(query))
    session.execute("SET enable_hashagg = on; SET enable_sort = off")
    assert "HashAggregate" in str(session.execute(f"EXPLAIN {query}").fetchall())
    assert sorted(session.execute(query)) == expected


def test_rescan_of_hash_aggregation_returns_spilled_results(session):
    session.execute("SET cluster.max_memory = '2MB'; SET enable_sort = off; SET enable_material = off")
    digests = session.execute("""
        SELECT (SELECT sum(hashtext(model::text)) + 0 * scan
                FROM (SELECT cluster.fit((a, b), cluster.kmeans(2)) AS model FROM points GROUP BY id % 40) s
                WHERE scan > 0)
        FROM generate_series(1, 2) AS scan
    """).fetchall()
    assert digests[0] == digests[1]


def get_reserved_bytes(observer):
    """The memory usage of the other sessions, from the error of a fit that exceeds the server's limit."""
    observer.execute("SET cluster.max_server_memory = '1MB'")
    with pytest.raises(psycopg.errors.OutOfMemory) as error:
        observer.execute("SELECT cluster.fit((a, b), cluster.kmeans(2)) FROM points")
    number, unit = re.search(r"other sessions hold (\d+) (kB|MB)", str(error.value)).groups()
    return int(number) * (1024 if unit == "kB" else MEGABYTE)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT cluster.fit((a, b), cluster.kmeans(2)) FROM points",
        "SELECT cluster.quality((a, b), id) FROM (SELECT 1 AS id, a, b FROM points LIMIT 20000) s",
        "SELECT cluster.agreement(id % 300, id % 299) FROM points",
        "SELECT cluster.predict(model, (a, b)) FROM sample, stored",
        "SELECT cluster.label((a, b), model) OVER () FROM sample, stored",
        "SELECT cluster.silhouette((a, b), id % 2, model) OVER () FROM sample, stored",
        "SELECT * FROM cluster.assign('points', cluster.kmeans(2))",
    ],
)
def test_idle_cursor_retains_only_its_result(session, observer, query):
    session.execute("""
        CREATE TEMP TABLE stored AS SELECT cluster.fit((a, b), cluster.dbscan(0.1, 2)) AS model
        FROM points WHERE id <= 20000
    """)
    session.execute(f"BEGIN; DECLARE idle CURSOR FOR {query}; FETCH 1 FROM idle")
    assert get_reserved_bytes(observer) < 64 * 1024
    assert read_process_status(session.info.backend_pid, "Threads") == 1
    session.execute("FETCH 1 FROM idle; FETCH ALL FROM idle")
    assert get_reserved_bytes(observer) < 64 * 1024


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_jsonb_casts_equal_conversion_through_text(session, method):
    session.execute(f"""
        CREATE TEMP TABLE stored AS
        SELECT cluster.rename(cluster.fit(ROW({", ".join(method.columns)}), {method.default_sql}),
                              1, 'é"\\' || chr(10)) AS model
        FROM sample
    """)
    assert fetch_scalar(
        session,
        """SELECT record_image_eq(ROW(model::jsonb), ROW(model::text::jsonb))
                  AND model::jsonb::cluster.model::text = model::text::jsonb::text::cluster.model::text
           FROM stored""",
    )


@pytest.mark.parametrize("expression", ["model::jsonb", "document::cluster.model"])
def test_jsonb_casts_are_cancellable_and_budgeted(session, expression):
    session.execute("""
        CREATE TEMP TABLE stored AS SELECT model, model::jsonb AS document FROM (
            SELECT cluster.fit(array(SELECT random() + i % 2 FROM generate_series(1, 1000)),
                               cluster.kmeans(200, init => 'random', max_iterations => 1)) AS model
            FROM generate_series(1, 400) AS i) s
    """)
    query = f"SELECT ({expression}) IS NULL FROM stored"
    started = time.monotonic()
    session.execute(query)
    duration = time.monotonic() - started
    session.execute(f"SET statement_timeout = {max(1, round(100 * duration))}")
    started = time.monotonic()
    with pytest.raises(psycopg.errors.QueryCanceled):
        session.execute(query)
    assert time.monotonic() - started < duration / 10 + 0.25
    session.execute("RESET statement_timeout; SET cluster.max_memory = '16MB'")
    with pytest.raises(psycopg.errors.OutOfMemory):
        session.execute(query)
