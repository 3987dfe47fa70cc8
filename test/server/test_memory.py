"""cluster.max_memory and cluster.max_server_memory."""

import re
from dataclasses import replace

import psycopg
import pytest

from backend import connect, fetch_scalar, wait_until
from functions import FUNCTION_NAMES
from interrupts import INTERRUPT_SQLSTATES, BackgroundStatement
from methods import FIRST_METHOD, METHODS

# This cannot fall back on passes over the source, as the default algorithm would.
IN_MEMORY = replace(FIRST_METHOD, default_sql="cluster.kmeans(4, algorithm => 'hartigan')")
STATEMENT = IN_MEMORY.statement("fit_from")
MEGABYTE = 1024


def capture_error(session, statement):
    """The complete text of the error, or None if the statement ran."""
    try:
        session.execute(statement)
    except psycopg.errors.OutOfMemory as error:
        return str(error)
    return None


def assert_sql_error(session, statement, setting):
    message = capture_error(session, statement)
    assert message is not None
    assert setting in message
    assert re.search(r"\d ?(bytes|kB|MB|GB)", message)


def set_server_memory_limit(session, kilobytes):
    # With one thread the peak is the same on every run.
    session.execute(f"SET cluster.threads = 1; SET cluster.max_server_memory = {kilobytes}")


@pytest.fixture(scope="module")
def minimum_memory_limit():
    """A server-wide limit under which WORK runs alone, with 1 to 2 MB to spare."""
    rejected, sufficient = MEGABYTE, 256 * MEGABYTE
    with connect() as session:
        while sufficient - rejected > MEGABYTE:
            middle = (rejected + sufficient) // 2
            set_server_memory_limit(session, middle)
            rejected, sufficient = (
                (middle, sufficient) if capture_error(session, STATEMENT) else (rejected, middle)
            )
    return sufficient + MEGABYTE


@pytest.mark.parametrize("setting", ["cluster.max_memory", "cluster.max_server_memory"])
@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_memory_limit_raises_error(session, function_name, setting):
    session.execute(f"SET {setting} = '2MB'")
    assert_sql_error(session, IN_MEMORY.statement(function_name), setting)
    assert fetch_scalar(session, FIRST_METHOD.statement(function_name, "sample")) > 0
    session.execute(f"RESET {setting}")
    assert fetch_scalar(session, IN_MEMORY.statement(function_name)) > 0


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_respects_memory_limit(session, method):
    session.execute("SET cluster.max_memory = '1MB'")
    assert_sql_error(session, method.statement("label"), "cluster.max_memory")
    # A source may fall back to a streamed fit.
    if capture_error(session, method.statement("assign")) is None:
        fit = f"cluster.fit_from('SELECT {', '.join(method.columns)} FROM points', {method.default_sql})"
        assert fetch_scalar(session, f"SELECT path FROM cluster.info({fit})") == "streamed"


def test_limit_covers_all_statement_memory(session, minimum_memory_limit):
    session.execute(f"SET cluster.threads = 1; SET cluster.max_memory = {minimum_memory_limit}")
    assert capture_error(session, STATEMENT) is None
    # The seeds differ so that the planner cannot merge the aggregates.
    fits = ", ".join(f"cluster.fit((a, b, c, d), cluster.kmeans(2, seed => {seed}))" for seed in range(20))
    assert_sql_error(session, f"SELECT {fits} FROM points", "cluster.max_memory")


@pytest.mark.parametrize("ending", ["finish", "cancel", "terminate"])
def test_another_session_holds_memory_until_it_ends(open_session, observer, minimum_memory_limit, ending):
    holder, session = open_session(), open_session()
    holder.execute(
        "SET max_parallel_workers_per_gather = 0;"
        "CREATE TEMP VIEW paused AS SELECT * FROM points"
        " WHERE CASE WHEN id = 199999 THEN pg_advisory_xact_lock(1) IS NULL ELSE true END"
    )
    observer.execute("SELECT pg_advisory_lock(1)")
    running = BackgroundStatement(holder, observer, FIRST_METHOD.statement("fit", "paused"))
    wait_until(lambda: running.get_activity("wait_event") == "advisory", "the aggregate to pause")

    set_server_memory_limit(session, minimum_memory_limit)
    assert_sql_error(session, STATEMENT, "cluster.max_server_memory")

    if ending == "finish":
        observer.execute("SELECT pg_advisory_unlock(1)")
        assert running.wait_for_sqlstate() is None
    else:
        assert running.stop(ending).sqlstate == INTERRUPT_SQLSTATES[ending]
    assert capture_error(session, STATEMENT) is None


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_memory_is_released_after_errors(open_session, minimum_memory_limit, function_name):
    failing, session = open_session(), open_session()
    failing.execute("CREATE TEMP VIEW broken AS SELECT * FROM points WHERE 1 / (199999 - id) < 2")
    with failing.transaction():
        # The transaction goes on, so the end of the subtransaction has to free the memory.
        with pytest.raises(psycopg.errors.DivisionByZero), failing.transaction():
            failing.execute(FIRST_METHOD.statement(function_name, "broken"))
        failing.execute("SET LOCAL cluster.max_memory = '5MB'")
        with pytest.raises(psycopg.errors.OutOfMemory), failing.transaction():
            failing.execute(IN_MEMORY.statement(function_name))

        set_server_memory_limit(session, minimum_memory_limit)
        assert capture_error(session, STATEMENT) is None


def test_partially_read_window_releases_memory(session, minimum_memory_limit):
    with session.transaction():
        for _ in range(4):
            session.execute(
                "DECLARE labels CURSOR FOR "
                f"SELECT cluster.label((a, b), {FIRST_METHOD.default_sql}) OVER () FROM points;"
                "FETCH 1 FROM labels; CLOSE labels"
            )
        set_server_memory_limit(session, minimum_memory_limit)
        assert capture_error(session, STATEMENT) is None
