"""Connections to the temporary server, and what the kernel knows about their backends."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]

# The timeout for operations that are expected to be fast.
TIMEOUT_SECONDS = 20.0


def connect(database: str | None = None, user: str | None = None) -> Connection:
    """Connects where the PG* variables point."""
    return psycopg.connect(dbname=database, user=user, autocommit=True, prepare_threshold=None)


def fetch_scalar(connection: Connection, query: str, *parameters: object) -> Any:
    """The one value that a query returns."""
    [(result,)] = connection.execute(query, parameters or None).fetchall()
    return result


def read_process_status(pid: int, field: str) -> int:
    """A number from the process's status file. Sizes are in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    [words] = [line.split() for line in lines if line.startswith(f"{field}:")]
    return int(words[1]) * (1024 if words[-1] == "kB" else 1)


def wait_until(condition: Callable[[], object], description: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {TIMEOUT_SECONDS:.0f} s for {description}")
        time.sleep(0.001)


def wait_for_exit(pid: int) -> None:
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), f"backend {pid} to exit")
