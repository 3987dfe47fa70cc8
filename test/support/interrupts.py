"""Starts a statement, and stops it in one of the three ways that PostgreSQL has."""

import select
import time
from dataclasses import dataclass

from psycopg.pq import DiagnosticField

from backend import TIMEOUT_SECONDS, Connection, fetch_scalar, wait_for_exit, wait_until

# Each interrupt kind, and the SQLSTATE that the client should see.
INTERRUPT_SQLSTATES = {"cancel": "57014", "timeout": "57014", "terminate": "57P01"}


@dataclass(frozen=True)
class CancellationResult:
    sqlstate: str | None
    seconds: float
    """From the request to the client's seeing the error."""


class BackgroundStatement:
    """A statement in progress. `observer` is another connection, a superuser's."""

    def __init__(self, connection: Connection, observer: Connection, statement: str) -> None:
        self.pid = connection.info.backend_pid
        self._client = connection.pgconn
        self._observer = observer
        self._client.send_query(statement.encode())
        wait_until(lambda: self._client.flush() == 0, "the statement to be sent")
        # A cancel that overtook the statement would be ignored.
        wait_until(
            lambda: self.get_activity("state") == "active" or self.has_ended(), "the statement to start"
        )

    def get_activity(self, column: str) -> object:
        return fetch_scalar(self._observer, f"SELECT {column} FROM pg_stat_activity WHERE pid = %s", self.pid)

    def has_ended(self) -> bool:
        """Also delivers the notices that have arrived."""
        if self._client.is_busy():
            self._client.consume_input()
        return not self._client.is_busy()

    def wait_for_sqlstate(self) -> str | None:
        """Waits for the end, and returns the SQLSTATE if it is an error."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.has_ended():
            if time.monotonic() > deadline:
                raise TimeoutError(f"backend {self.pid} is still running after {TIMEOUT_SECONDS:.0f} s")
            select.select([self._client.socket], [], [], 0.1)
        results = list(iter(self._client.get_result, None))
        sqlstate = results[0].error_field(DiagnosticField.SQLSTATE)
        return sqlstate.decode() if sqlstate else None

    def stop(self, interrupt_kind: str) -> CancellationResult:
        """`interrupt_kind` is "cancel" or "terminate"."""
        requested = time.perf_counter()
        self._observer.execute(f"SELECT pg_{interrupt_kind}_backend({self.pid})")
        stopped = CancellationResult(self.wait_for_sqlstate(), time.perf_counter() - requested)
        if interrupt_kind == "terminate":
            wait_for_exit(self.pid)
        return stopped


def append_sleep(statement: str) -> str:
    """One statement that runs `statement` and then sleeps, so that no interrupt can come too late."""
    return f"DO $do$ BEGIN EXECUTE $work${statement}$work$; PERFORM pg_sleep(3600); END $do$"


def stop_after(
    connection: Connection, observer: Connection, statement: str, interrupt_kind: str, delay: float
) -> CancellationResult:
    """Runs the statement and stops it after `delay` seconds."""
    if interrupt_kind != "timeout":
        running = BackgroundStatement(connection, observer, append_sleep(statement))
        time.sleep(delay)
        return running.stop(interrupt_kind)

    with connection.transaction(force_rollback=True):
        milliseconds = max(round(delay * 1000), 1)
        connection.execute(f"SET LOCAL statement_timeout = {milliseconds}")
        deadline = time.perf_counter() + milliseconds / 1000
        sqlstate = BackgroundStatement(connection, observer, append_sleep(statement)).wait_for_sqlstate()
        return CancellationResult(sqlstate, time.perf_counter() - deadline)
