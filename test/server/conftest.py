"""Fixtures. The server is the temporary one that `make pytest` starts."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from backend import Connection, connect, fetch_scalar

# `points` is large enough for a function to be interrupted; `sample` is for tests that need no such thing.
TABLES = """
    SELECT setseed(0.1);
    CREATE TABLE points AS
    SELECT id::bigint, id % 5 + random() AS a, id % 3 + random() AS b, random() AS c, random() AS d
    FROM generate_series(1, 200000) AS id;
    CREATE TABLE sample AS SELECT * FROM points WHERE id <= 300;
    CREATE TABLE fewer_points AS SELECT * FROM points WHERE id <= 10000;
    ANALYZE points, sample, fewer_points;
"""

_database_numbers = itertools.count()


def pytest_sessionstart() -> None:
    # These tests create roles and end sessions, which no real server should be exposed to.
    if "PG_CLUSTERING_SERVER_LOG" not in os.environ:
        pytest.exit("run these tests with `make pytest`", returncode=2)


@functools.cache
def claim_file(name: str) -> bool:
    """Whether this process runs a test file. Under `tools/test-server`, the first process to ask does."""
    directory = os.environ.get("PG_CLUSTERING_TEST_CLAIMS")
    try:
        if directory is not None:
            Path(directory, name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    return None if claim_file(item.path.name) else True


@pytest.fixture(scope="session", autouse=True)
def _tables() -> None:
    with connect() as connection:
        connection.execute(TABLES)


@pytest.fixture(autouse=True)
def _server_stays_up() -> Iterator[None]:
    with Path(os.environ["PG_CLUSTERING_SERVER_LOG"]).open(errors="replace") as log:
        log.seek(0, os.SEEK_END)
        yield
        crashes = [line for line in log if "terminating any other active server processes" in line]
    assert not crashes


@pytest.fixture
def observer() -> Iterator[Connection]:
    """A superuser's connection from which to watch and signal the others."""
    with connect() as connection:
        yield connection


@pytest.fixture
def open_session(observer: Connection) -> Iterator[Callable[..., Connection]]:
    """Opens connections, as `connect` does, that end with the test even if they are still running."""
    opened: list[tuple[Connection, int]] = []

    def open_connection(database: str | None = None, user: str | None = None) -> Connection:
        connection = connect(database, user)
        opened.append((connection, connection.info.backend_pid))
        return connection

    yield open_connection
    for connection, pid in opened:
        observer.execute("SELECT pg_terminate_backend(%s)", [pid])
        connection.close()


@pytest.fixture
def session(open_session: Callable[..., Connection]) -> Connection:
    return open_session()


@pytest.fixture
def with_pgvector(session: Connection) -> Iterator[Connection]:
    if not fetch_scalar(session, "SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("pgvector is not installed for this server")
    with session.transaction(force_rollback=True):
        session.execute("CREATE EXTENSION vector")
        if fetch_scalar(session, "SELECT to_regtype('halfvec') IS NULL"):
            pytest.skip("this pgvector is too old to have halfvec")
        yield session


@pytest.fixture
def new_database(observer: Connection) -> Iterator[Callable[[], str]]:
    """Creates empty databases, without the extension, that end with the test."""
    names: list[str] = []

    def create() -> str:
        names.append(f"scratch_{next(_database_numbers)}")
        observer.execute(f"CREATE DATABASE {names[-1]}")
        return names[-1]

    yield create
    for name in names:
        observer.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
