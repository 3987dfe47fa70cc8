"""Sends the fuzz corpus through the SQL input functions, which the fuzzer bypasses, and uses each value."""

import contextlib
import os
from pathlib import Path

import psycopg
import pytest

import binary_format
from clients import ROOT

SEED_CORPUS = ROOT / "test/fuzz/corpus"
CORPUS = ROOT / os.environ.get("FUZZ_CORPUS", SEED_CORPUS)

ROWS = "SELECT id, id * 7 % 6 AS a, 20 + id % 7 AS b, ''v'' || id % 3 AS c FROM generate_series(1, 12) id"
QUERIES = {
    "method": [
        "SELECT value::text, value::jsonb FROM received",
        f"SELECT cluster.fit_from('{ROWS}', value, features => '{{a, b}}')::text FROM received",
    ],
    "model": [
        "SELECT value::text, value::jsonb, cluster.info(value) FROM received",
        "SELECT cluster.clusters(value), cluster.centers(value) FROM received",
        "SELECT cluster.predict(value, r) FROM received, (VALUES (2, 22, 'v1'), (0, NULL, 'x')) r(a, b, c)",
        f"SELECT count(*) FROM received, cluster.assign('{ROWS}', value)",
        f"SELECT cluster.report('{ROWS}', value) FROM received",
    ],
}


@contextlib.contextmanager
def allow_user_errors(path: Path):
    try:
        yield
    except psycopg.Error as error:
        assert (error.sqlstate or "XX")[:2] != "XX", (path, str(error))  # noqa: PT017


def create_table(session, kind):
    session.execute(f"CREATE TEMP TABLE received (value cluster.{kind}); SET cluster.max_memory = '64MB'")


def copy_file(session, path: Path, copy_format):
    data = path.read_bytes()
    text = data.replace(b"\0", b"").decode(errors="replace")
    is_encoded = data.startswith(binary_format.VERSION)
    with session.cursor().copy(f"COPY received FROM STDIN (FORMAT {copy_format})") as copy:
        copy.write_row([text if copy_format == "text" else data if is_encoded else b"\x01" + data])


@pytest.mark.parametrize(
    ("path", "copy_format"),
    [
        pytest.param(path, copy_format, id=f"{path.parent.name}-{path.name}-{copy_format}")
        for path in sorted(SEED_CORPUS.glob("*/*"))
        for copy_format in (["binary"] if path.suffix == ".bin" else ["text", "binary"])
    ],
)
def test_seed_is_accepted_and_usable(session, path, copy_format):
    kind = path.parent.name
    create_table(session, kind)
    copy_file(session, path, copy_format)
    for query in QUERIES[kind]:
        rows = session.execute(query).fetchall()
        assert rows, query
        assert rows[0][0] is not None, query


@pytest.mark.skipif(CORPUS == SEED_CORPUS, reason="FUZZ_CORPUS does not name a generated corpus")
@pytest.mark.parametrize("copy_format", ["text", "binary"])
@pytest.mark.parametrize("kind", QUERIES)
def test_generated_input_raises_no_internal_error(session, kind, copy_format):
    create_table(session, kind)
    paths = sorted((CORPUS / kind).iterdir())
    assert paths
    for path in paths:
        session.execute("RESET statement_timeout")
        session.execute("DELETE FROM received")
        with allow_user_errors(path):
            copy_file(session, path, copy_format)
        # A mutated option can make the run time arbitrarily long.
        session.execute("SET statement_timeout = '200ms'")
        for query in QUERIES[kind]:
            with allow_user_errors(path):
                session.execute(query)
