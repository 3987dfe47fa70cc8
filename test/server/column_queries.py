"""Queries for the tests of column classification."""

import psycopg
import pytest

from backend import Connection


def capture_error(
    session: Connection,
    source: str,
    method: str = "kmeans(2)",
    function: str = "fit_from",
    arguments: str = "",
) -> str:
    """The message, detail and hint."""
    with pytest.raises(psycopg.Error) as raised:
        session.execute(f"SELECT * FROM cluster.{function}(%s, cluster.{method}{arguments})", [source])
    error = raised.value.diag
    return f"{error.message_primary}\n{error.message_detail}\n{error.message_hint}"
