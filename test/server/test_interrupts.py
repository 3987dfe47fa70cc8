"""Any statement can be stopped, and leaks nothing. The benchmark measures the latency."""

import itertools
import re
import time

import pytest

from backend import fetch_scalar, read_process_status, wait_until
from clients import collect_notices
from functions import FUNCTION_NAMES, build_function_statement
from interrupts import INTERRUPT_SQLSTATES, BackgroundStatement, append_sleep, stop_after
from method import COLUMNS
from methods import FIRST_METHOD, METHODS

# Far above the target, and far below the time that the long-running statements would take.
MAX_STOP_SECONDS = 5

LONG_RUNNING = [method for method in METHODS if method.long_running_sql]


def make_cases(methods):
    return [(FIRST_METHOD, function_name) for function_name in FUNCTION_NAMES] + [
        (method, "assign") for method in methods if method != FIRST_METHOD
    ]


def fetch_timed_result(session, statement):
    start = time.perf_counter()
    return fetch_scalar(session, statement), time.perf_counter() - start


def assert_stopped(stopped, interrupt_kind):
    assert stopped.sqlstate == INTERRUPT_SQLSTATES[interrupt_kind]
    assert stopped.seconds < MAX_STOP_SECONDS


@pytest.mark.parametrize(("method", "function_name"), make_cases(METHODS), ids=str)
def test_interrupt_at_any_point(open_session, observer, method, function_name):
    other_session = open_session()
    statement = method.statement(function_name, method.interrupt_table)
    result, seconds = fetch_timed_result(other_session, statement)
    for fraction, interrupt_kind in zip(
        (0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9), itertools.cycle(INTERRUPT_SQLSTATES)
    ):
        interrupted = open_session() if interrupt_kind == "terminate" else other_session
        assert_stopped(
            stop_after(interrupted, observer, statement, interrupt_kind, fraction * seconds), interrupt_kind
        )
    assert fetch_scalar(other_session, statement) == result


@pytest.mark.parametrize("interrupt_kind", ["cancel", "terminate"])
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_interrupt_in_each_phase_that_reports_progress(open_session, observer, method, interrupt_kind):
    def open_watched_session():
        session = open_session()
        session.execute("SET cluster.progress = 1")
        notices = collect_notices(session)
        return session, lambda: {re.sub(r"[\d.,]+", "", notice) for notice in notices}

    statement = method.statement("assign", method.interrupt_table)
    session, phases = open_watched_session()
    session.execute(statement)
    assert phases()
    for phase in phases():
        session, seen_phases = open_watched_session()
        running = BackgroundStatement(session, observer, append_sleep(statement))

        # A short phase may pass without a notice this time.
        def has_reached_phase(running=running, phase=phase, seen_phases=seen_phases):
            return (
                running.has_ended()
                or phase in seen_phases()
                or running.get_activity("wait_event") == "PgSleep"
            )

        wait_until(has_reached_phase, phase)
        assert_stopped(running.stop(interrupt_kind), interrupt_kind)


@pytest.mark.parametrize("interrupt_kind", INTERRUPT_SQLSTATES)
@pytest.mark.parametrize(("method", "function_name"), make_cases(LONG_RUNNING), ids=str)
def test_interrupt_long_running_search(session, observer, method, function_name, interrupt_kind):
    statement = build_function_statement(function_name, "points", method.columns, method.long_running_sql)
    assert_stopped(stop_after(session, observer, statement, interrupt_kind, 0.3), interrupt_kind)


@pytest.mark.parametrize("interrupt_kind", INTERRUPT_SQLSTATES)
@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_interrupt_while_source_waits(session, observer, function_name, interrupt_kind):
    session.execute(
        "CREATE TEMP VIEW stalling AS SELECT * FROM sample"
        " WHERE CASE WHEN id = 200 THEN pg_sleep(3600) IS NULL ELSE true END"
    )
    assert_stopped(
        stop_after(
            session, observer, FIRST_METHOD.statement(function_name, "stalling"), interrupt_kind, 0.03
        ),
        interrupt_kind,
    )


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_repeated_interrupts_leak_no_memory_or_threads(session, observer, function_name):
    pid = session.info.backend_pid
    statement = FIRST_METHOD.statement(function_name)
    _, seconds = fetch_timed_result(session, statement)

    def measure_min_size(rounds):
        sizes = []
        for fraction, interrupt_kind in itertools.product((0.3, 0.6) * rounds, ("cancel", "timeout")):
            assert_stopped(
                stop_after(session, observer, statement, interrupt_kind, fraction * seconds), interrupt_kind
            )
            sizes.append(read_process_status(pid, "RssAnon"))
        # The allocator keeps a varying amount of freed memory, but a leak raises the floor.
        return min(sizes[-4:])

    before = measure_min_size(1)
    after = measure_min_size(5)
    one_copy = fetch_scalar(session, "SELECT count(*) FROM points") * len(COLUMNS) * 8
    assert after - before < 3 * one_copy
    wait_until(lambda: read_process_status(pid, "Threads") == 1, "the worker threads to end")


@pytest.mark.parametrize("method", LONG_RUNNING, ids=str)
def test_search_does_not_block_drop_database(session, observer, new_database, method):
    dropped_database = new_database()
    running = BackgroundStatement(
        session,
        observer,
        build_function_statement("fit_from", "points", method.columns, method.long_running_sql),
    )
    time.sleep(0.3)
    # DROP DATABASE waits for every backend on the server to acknowledge it.
    observer.execute(f"SET statement_timeout = '{MAX_STOP_SECONDS}s'")
    observer.execute(f"DROP DATABASE {dropped_database}")
    assert not running.has_ended()
    assert_stopped(running.stop("cancel"), "cancel")
