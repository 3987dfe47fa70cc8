"""Moves arrays into and out of tables with binary COPY."""

import struct
import subprocess
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from backend import Connection, connect
from datasets import Floats

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
FLOAT4_OID = 700
FLOAT8_OID = 701
MAX_COLUMNS = 32
BYTES_PER_WRITE = 1 << 20


def list_columns(dimensions: int) -> list[str]:
    """The feature columns of a loaded table: one per dimension, or a single array."""
    return ["x"] if dimensions > MAX_COLUMNS else [f"x{i + 1}" for i in range(dimensions)]


def _make_blank_rows(count: int, dimensions: int) -> NDArray[np.void]:
    """Rows in COPY's format, complete but for the id and the values."""
    array = b""
    if dimensions > MAX_COLUMNS:
        array = struct.pack(">6i", 20 + 12 * dimensions, 1, 0, FLOAT8_OID, dimensions, 1)
    before_id = struct.pack(">hi", 1 + len(list_columns(dimensions)), 8)
    row = before_id + bytes(8) + array + (struct.pack(">i", 8) + bytes(8)) * dimensions
    return np.frombuffer(bytearray(row * count), _make_layout(dimensions))


def _make_layout(dimensions: int) -> np.dtype[np.void]:
    array_header = 24 if dimensions > MAX_COLUMNS else 0
    feature = [("length", ">i4"), ("value", ">f8")]
    return np.dtype(
        [("head", "V6"), ("id", ">i8"), ("array", "u1", array_header), ("features", feature, (dimensions,))]
    )


def vacuum_and_prewarm(connection: Connection, table: str) -> None:
    """Leaves the table as a long-standing one would be: frozen, analyzed and in shared buffers."""
    connection.execute(f"VACUUM (FREEZE, ANALYZE) {table}")
    connection.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
    connection.execute("SELECT pg_prewarm(%s)", [table])


def load_points(connection: Connection, table: str, points: Floats) -> None:
    """Creates a table of the points, whose `id` is the index of the row."""
    rows, dimensions = points.shape
    kind = "float8[]" if dimensions > MAX_COLUMNS else "float8"
    definitions = ", ".join(f"{name} {kind}" for name in list_columns(dimensions))
    step = BYTES_PER_WRITE // _make_layout(dimensions).itemsize
    with connection.transaction():
        connection.execute(f"CREATE TABLE {table} (id bigint NOT NULL, {definitions})")
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)") as copy:
            copy.write(HEADER)
            for first in range(0, rows, step):
                block = _make_blank_rows(min(step, rows - first), dimensions)
                block["id"] = np.arange(first, first + len(block))
                block["features"]["value"] = points[first : first + step]
                copy.write(block.tobytes())
            copy.write(TRAILER)
    vacuum_and_prewarm(connection, table)


def load_real_arrays(connection: Connection, table: str, blocks: Iterable[NDArray[np.float32]]) -> None:
    """Creates a table whose only column is an uncompressed real[], with a row for each row of `blocks`."""
    with connection.transaction():
        connection.execute(
            f"CREATE TABLE {table} (x real[]); ALTER TABLE {table} ALTER x SET STORAGE EXTERNAL"
        )
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)") as copy:
            copy.write(HEADER)
            for block in blocks:
                row_count, dimensions = block.shape
                element = [("length", ">i4"), ("value", ">f4")]
                rows = np.empty(row_count, [("head", "V26"), ("elements", element, (dimensions,))])
                rows["head"] = struct.pack(">h6i", 1, 20 + 8 * dimensions, 1, 0, FLOAT4_OID, dimensions, 1)
                rows["elements"]["length"] = 4
                rows["elements"]["value"] = block
                copy.write(rows.tobytes())
            copy.write(TRAILER)
    connection.execute(f"ANALYZE {table}")


def derive_table(connection: Connection, table: str, query: str) -> None:
    """Creates a table from a query."""
    connection.execute(f"CREATE TABLE {table} AS {query}")
    vacuum_and_prewarm(connection, table)


def _export_with_psycopg(database: str, statement: str) -> bytes | bytearray:
    data = bytearray()
    with connect(database) as connection, connection.cursor().copy(statement) as copy:
        for row in copy:
            data += row
    return data


def _export_with_psql(database: str, statement: str) -> bytes | bytearray:
    return subprocess.check_output(["psql", "--no-psqlrc", "--command", statement, database])


def export_points(database: str, table: str, dimensions: int, client: str) -> Floats:
    """The points of a loaded table, read by "psycopg" or by "psql"."""
    read = {"psycopg": _export_with_psycopg, "psql": _export_with_psql}[client]
    data = read(database, f"COPY {table} TO STDOUT (FORMAT binary)")
    rows = np.frombuffer(memoryview(data)[len(HEADER) : -len(TRAILER)], _make_layout(dimensions))
    return np.ascontiguousarray(rows["features"]["value"], dtype=np.float64)
