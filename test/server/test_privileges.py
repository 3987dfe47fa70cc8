"""An ordinary role can use everything, and reaches through a source only what it could select."""

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from backend import connect, fetch_scalar
from functions import FUNCTION_NAMES
from methods import FIRST_METHOD, METHODS

SOURCE_CALLS = {
    "assign": "SELECT count(*) FROM cluster.assign(%s::text, cluster.kmeans(2){})",
    "fit_from": "SELECT rows FROM cluster.info(cluster.fit_from(%s::text, cluster.kmeans(2){}))",
}


@pytest.fixture(scope="module", autouse=True)
def _role():
    with connect() as owner:
        owner.execute("""
            CREATE ROLE analyst LOGIN;
            CREATE SCHEMA analyst AUTHORIZATION analyst;
            GRANT SELECT ON sample TO analyst;

            CREATE TABLE forbidden AS SELECT * FROM sample;

            CREATE TABLE some_columns AS SELECT * FROM sample;
            GRANT SELECT (id, a, b) ON some_columns TO analyst;

            CREATE TABLE some_rows AS SELECT * FROM sample;
            ALTER TABLE some_rows ENABLE ROW LEVEL SECURITY;
            CREATE POLICY first_forty ON some_rows USING (id <= 40);
            GRANT SELECT ON some_rows TO analyst;

            CREATE TABLE writable AS SELECT * FROM sample;
            GRANT ALL ON writable TO analyst;
        """)


@pytest.fixture
def analyst(open_session):
    return open_session(user="analyst")


@pytest.fixture(params=SOURCE_CALLS)
def rows_read(request):
    return lambda session, source, options="": fetch_scalar(
        session, SOURCE_CALLS[request.param].format(options), source
    )


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_results_equal_superuser_results(analyst, session, method):
    for function_name in FUNCTION_NAMES:
        assert fetch_scalar(analyst, method.statement(function_name, "sample")) == fetch_scalar(
            session, method.statement(function_name, "sample")
        )


def test_storing_and_reading_model(analyst):
    analyst.execute(
        f"CREATE TABLE kept AS SELECT cluster.fit_from('sample', {FIRST_METHOD.default_sql}) AS model"
    )
    k = fetch_scalar(analyst, "SELECT k FROM kept, cluster.info(model)")
    assert fetch_scalar(analyst, "SELECT count(*) FROM kept, cluster.clusters(model)") == k
    assert fetch_scalar(analyst, "SELECT count(DISTINCT cluster) FROM kept, cluster.centers(model)") == k
    assert fetch_scalar(analyst, "SELECT count(DISTINCT cluster.predict(model, s)) FROM kept, sample s") == k
    assert fetch_scalar(analyst, "SELECT min(cluster.distance(model, s)) FROM kept, sample s") >= 0


def test_no_function_runs_with_its_owners_rights(session):
    query = "SELECT bool_or(prosecdef) FROM pg_proc WHERE pronamespace = 'cluster'::regnamespace"
    assert fetch_scalar(session, query) is False


@pytest.mark.parametrize("source", ["forbidden", "SELECT * FROM forbidden"])
def test_table_privileges(analyst, rows_read, source):
    with pytest.raises(InsufficientPrivilege):
        rows_read(analyst, source)


@pytest.mark.parametrize("options", [", features => '{a,b}'", ", exclude => '{c,d}'"])
def test_column_grants_suffice(analyst, rows_read, options):
    assert rows_read(analyst, "some_columns", options) == 300


@pytest.mark.parametrize("options", ["", ", features => '{a,c}'", ", features => '{a}', weight => 'c'"])
def test_other_columns_are_rejected(analyst, rows_read, options):
    with pytest.raises(InsufficientPrivilege):
        rows_read(analyst, "some_columns", options)


@pytest.mark.parametrize("source", ["some_rows", "SELECT * FROM some_rows"])
def test_row_security_follows_current_role(session, rows_read, source):
    assert rows_read(session, source) == 300
    session.execute("SET ROLE analyst")
    assert rows_read(session, source) == 40


def test_hidden_rows_do_not_affect_model(analyst, session):
    fit = f"SELECT cluster.fit_from(%s::text, {FIRST_METHOD.default_sql})::text"
    assert fetch_scalar(analyst, fit, "some_rows") == fetch_scalar(
        session, fit, "SELECT * FROM sample WHERE id <= 40"
    )


@pytest.mark.parametrize(
    "source",
    [
        "SELECT * FROM writable; SELECT * FROM writable",
        "SELECT * FROM writable; DELETE FROM writable",
        "writable; DELETE FROM writable",
        "SELECT * FROM writable) AS s; DELETE FROM writable; SELECT * FROM (SELECT * FROM writable",
        "DELETE FROM writable RETURNING *",
        "INSERT INTO writable SELECT * FROM writable RETURNING *",
        "WITH gone AS (DELETE FROM writable RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM writable",
        "EXPLAIN ANALYZE DELETE FROM writable",
        "TRUNCATE writable",
    ],
)
def test_source_is_one_select(analyst, rows_read, source):
    with pytest.raises(psycopg.Error) as rejected:
        rows_read(analyst, source)
    assert rejected.value.sqlstate[:2] in ("0A", "22", "25", "42")
    assert rows_read(analyst, "writable") == 300


@pytest.mark.parametrize("setting", ["cluster.max_memory", "cluster.max_server_memory"])
def test_only_superuser_sets_memory_limits(analyst, open_session, setting):
    analyst.execute(FIRST_METHOD.statement("fit", "sample"))
    default = fetch_scalar(analyst, f"SHOW {setting}")
    with pytest.raises(InsufficientPrivilege):
        analyst.execute(f"SET {setting} = '1TB'")

    # Before the library is loaded, the server takes any value for a name that it does not know.
    early = open_session(user="analyst")
    early.execute(f"SET {setting} = '1TB'")
    early.execute(FIRST_METHOD.statement("fit", "sample"))
    assert fetch_scalar(early, f"SHOW {setting}") == default


def test_anyone_sets_threads_and_progress(analyst):
    expected = fetch_scalar(analyst, FIRST_METHOD.statement("label", "sample"))
    analyst.execute("SET cluster.threads = 1; SET cluster.progress = 0")
    assert fetch_scalar(analyst, FIRST_METHOD.statement("label", "sample")) == expected
