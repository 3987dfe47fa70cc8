"""Helpers for the tests of cluster.refresh's targets."""

from typing import Any

from psycopg.rows import namedtuple_row

from backend import Connection

# Three segments of 100 rows at x = 0, 100 and 200, in two shops.
PEOPLE = """
    CREATE TABLE people AS
    SELECT id, id % 2 AS shop, (id % 3 * 100 + id % 7)::float8 AS x, (id % 5)::float8 AS y
    FROM generate_series(1, 300) id
"""
KMEANS = "cluster.kmeans(3, scale => 'none')"


def run_refresh(
    session: Connection, options: str = "", source: str = "SELECT id, x, y FROM people", method: str = KMEANS
) -> Any:
    """The row that a refresh of the target `seg` returns, with the model's features."""
    call = f"cluster.refresh('seg', %s::text, {method}{', ' if options else ''}{options})"
    query = f"SELECT r.*, (cluster.info(model)).features FROM {call} r"
    return session.cursor(row_factory=namedtuple_row).execute(query, [source]).fetchone()


def fetch_rows(session: Connection, query: str) -> list[Any]:
    return session.execute(query).fetchall()


def fetch_tables(session: Connection) -> dict[str, list[Any]]:
    """The physical rows of every relation whose name starts with `seg`."""
    names = fetch_rows(session, "SELECT relname FROM pg_class WHERE relname ~ '^seg' AND relkind = 'r'")
    return {name: fetch_rows(session, f"SELECT ctid, xmin, xmax, t::text FROM {name} t") for (name,) in names}
