"""cluster.progress."""

import re
import time

import pytest

from backend import fetch_scalar, wait_until
from clients import collect_notices
from functions import FUNCTION_NAMES, build_function_statement
from interrupts import BackgroundStatement
from methods import FIRST_METHOD, METHODS


def parse_percentages(notices):
    return [float(fraction) for notice in notices for fraction in re.findall(r"([\d.]+) ?%", notice)]


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_notices_report_progress_without_changing_result(session, function_name):
    notices = collect_notices(session)
    session.execute("SET cluster.progress = 0")
    quiet_result = fetch_scalar(session, FIRST_METHOD.statement(function_name))
    assert notices == []

    session.execute("SET cluster.progress = 1")
    assert fetch_scalar(session, FIRST_METHOD.statement(function_name)) == quiet_result
    assert parse_percentages(notices)
    assert max(parse_percentages(notices)) <= 100


def test_short_statement_is_silent_by_default(session):
    notices = collect_notices(session)
    session.execute(FIRST_METHOD.statement("assign", "sample"))
    assert fetch_scalar(session, "SHOW cluster.progress") == "10s"
    assert notices == []


@pytest.mark.parametrize("method", [method for method in METHODS if method.long_running_sql], ids=str)
def test_long_search_respects_progress_interval(session, observer, method):
    interval = 0.1
    notices = collect_notices(session)
    session.execute(f"SET cluster.progress = '{interval}s'")
    start = time.perf_counter()
    running = BackgroundStatement(
        session,
        observer,
        build_function_statement("fit_from", "points", method.columns, method.long_running_sql),
    )
    wait_until(lambda: running.has_ended() or len(notices) >= 6, "six notices")
    assert not running.has_ended()
    assert len(notices) <= (time.perf_counter() - start) / interval + 1
