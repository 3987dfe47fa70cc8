"""Every SQL function gives the same result on values of over 8 kB, however the server stores them.

A pointer into a freed tuple is detected reliably only by a server built with --enable-cassert, which
overwrites freed memory.
"""

from dataclasses import replace

import pytest

from backend import connect, fetch_scalar
from generator.bindings import make_bindings
from generator.calls import CALLS, FUNCTIONS_QUERY, GROUPINGS, WINDOWS, find_function_names

# Each value is over 8 kB and compressible. The planner inlines this view, so each use of one of its columns
# computes a new value that points into no tuple.
SOURCE = """
    CREATE EXTENSION pg_clustering;
    SET jit = off;
    CREATE FUNCTION make_text(number integer) RETURNS text RETURN number || repeat(' wide', 1700);
    CREATE FUNCTION make_numeric(number float8) RETURNS numeric
        RETURN round(number::numeric, 3) + ('0.0000' || repeat('1', 16379))::numeric;
    CREATE FUNCTION make_array(number integer) RETURNS float8[]
        RETURN ARRAY[number % 2 * 10 + sin(number), cos(number)]
               || array_fill(number % 3 + 0.125::float8, '{1100}');
    CREATE VIEW computed AS
    SELECT make_text(i) AS id, make_text(i % 3) AS label, make_text(i / 9) AS part,
           i % 2 + 1::float8 AS weight,
           make_numeric(i % 2 * 10 + sin(i)) AS amount, ARRAY[make_numeric(cos(i)), i % 5] AS amounts,
           make_text(i % 2) AS category, make_array(i) AS embedding
    FROM generate_series(0, 17) i;
"""

COPY_TO_TABLE = """
    CREATE TABLE {{name}} AS {{query}} WITH NO DATA;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT attname FROM pg_attribute
                    WHERE attrelid = '{{name}}'::regclass AND attlen = -1 LOOP
            EXECUTE format('ALTER TABLE {{name}} ALTER %I SET STORAGE {storage}', name);
        END LOOP;
    END $$;
    INSERT INTO {{name}} {{query}}
"""
# The statements that create a relation `{name}` with the rows of `{query}`.
STORAGES = {
    "detoasted": "CREATE VIEW {name} AS {query}",
    "inline": "CREATE VIEW {name} AS {query} OFFSET 0",
    "spilled": "SET work_mem = '64kB'; CREATE VIEW {name} AS WITH q AS MATERIALIZED ({query}) TABLE q",
    "compressed": COPY_TO_TABLE.format(storage="main"),
    "external": COPY_TO_TABLE.format(storage="external"),
    "external and spilled": "SET work_mem = '64kB';" + COPY_TO_TABLE.format(storage="external"),
}

# A call uses the first of these that it accepts.
METHODS = {
    "fcm": "2, max_iterations => 5",
    "em": "2, 'diagonal', max_iterations => 5",
    "dbscan": "2, 3, scale => 'standard'",
    "agglomerative": "2",
    "auto": "2",
    "kmeans": "2",
}

NAMED_ROW = make_bindings(["amount", "amounts", "category"], ["embedding"], "text", is_weighted=True)
BARE_ARRAY = replace(
    make_bindings(["embedding"], ["embedding"], "text", is_weighted=False), features="t.embedding"
)


def select_calls(bindings, method):
    """The calls that take features directly run with both bindings."""
    for call in CALLS:
        takes_array = "{array}" in call.template
        applies = "{features}" in call.template or takes_array == (bindings is BARE_ARRAY)
        if applies and method == next(name for name in METHODS if name in (call.methods or METHODS)):
            yield call


def fetch_results(connection, statement):
    cursor = connection.execute(statement)
    results = []
    while True:
        results += sorted(map(repr, cursor.fetchall())) if cursor.description else []
        if not cursor.nextset():
            return results


def format_arguments(connection, bindings, method):
    """A query for a method and its model. `start` or `previous` makes the method wide."""
    constructor = f"cluster.{method}({METHODS[method]}"
    fit = f"cluster.fit_from('computed', method, {bindings.columns})"
    option = (
        "start => ARRAY[make_array(0), make_array(1)]"
        if bindings is BARE_ARRAY
        else f"previous => (SELECT {fit} FROM {constructor}) method)"
    )
    texts = connection.execute(f"SELECT method, {fit} FROM {constructor}, {option}) method").fetchone()
    assert min(map(len, texts)) > 8192
    return "SELECT $t${}$t$::cluster.method AS method, $t${}$t$::cluster.model AS model".format(*texts)


def run_calls(connection, storage, bindings):
    """Maps each statement to its result."""
    results = {}
    for method in METHODS:
        if not (calls := list(select_calls(bindings, method))):
            continue
        arguments = format_arguments(connection, bindings, method)
        with connection.transaction(force_rollback=True):
            connection.execute(STORAGES[storage].format(name="source", query="TABLE computed"))
            connection.execute(STORAGES[storage].format(name="arguments", query=arguments))
            for call in calls:
                for option in call.options if call.options in (WINDOWS, GROUPINGS) else call.options[:1]:
                    statement = bindings.format_statement(call.template, option=option)
                    results[statement] = fetch_results(connection, statement)
    return results


@pytest.fixture(scope="module")
def connection():
    with connect() as administrator:
        administrator.execute("CREATE DATABASE wide_rows")
        with connect("wide_rows") as connection:
            connection.execute(SOURCE)
            yield connection
        administrator.execute("DROP DATABASE wide_rows WITH (FORCE)")


@pytest.fixture(scope="module", params=[NAMED_ROW, BARE_ARRAY], ids=["named row", "array"])
def bindings(request):
    return request.param


@pytest.fixture(scope="module")
def expected(connection, bindings):
    return run_calls(connection, "detoasted", bindings)


def test_every_function_has_call(connection):
    functions = {name for (name,) in connection.execute(FUNCTIONS_QUERY)}
    assert {"assign", "fit", "silhouette"} < functions
    assert functions - find_function_names([NAMED_ROW.array, *(call.template for call in CALLS)]) == set()


def test_values_are_wide(connection):
    sizes = "pg_column_size(id), pg_column_size(amount), pg_column_size(embedding)"
    assert fetch_scalar(connection, f"SELECT min(least({sizes})) FROM computed") > 8192


@pytest.mark.parametrize("storage", [storage for storage in STORAGES if storage != "detoasted"])
def test_storage_does_not_change_results(connection, bindings, expected, storage):
    actual = run_calls(connection, storage, bindings)
    assert [statement for statement in expected if actual[statement] != expected[statement]] == []
