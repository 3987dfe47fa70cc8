"""A model is the same after every export and import."""

import pytest

from backend import fetch_scalar
from clients import run_command, run_psql
from methods import METHODS

NAME = "Umsatz € \"2024\" \\ 'netto'"
QUOTED_NAME = '"' + NAME.replace('"', '""') + '"'

BEHAVIOR = """
    SELECT name, model::text, id, cluster.predict(model, t), cluster.distance(model, t)
    FROM models, awkward t ORDER BY name, id
"""


@pytest.fixture
def original(new_database, open_session):
    """A database with a model of each method, fitted on values that print badly."""
    session = open_session(new_database())
    session.execute(f"""
        CREATE EXTENSION pg_clustering;
        CREATE TABLE awkward AS
        SELECT id, sin(id) / 3 AS {QUOTED_NAME}, 1e15 + id % 7 AS b, cos(id) * 1e-100 AS c, exp(id % 9) AS d
        FROM generate_series(1, 200) AS id;
        CREATE TABLE models (name text, model cluster.model)
    """)
    for method in METHODS:
        fit = f"cluster.fit_from('awkward', {method.default_sql}, features => %s::text[])"
        session.execute(f"INSERT INTO models SELECT %s, {fit}", [method.name, [NAME, *method.columns[1:]]])
    return session


@pytest.mark.parametrize("dump_format", ["plain", "custom"])
def test_dump_and_restore(original, new_database, open_session, tmp_path, dump_format):
    dump, restored = tmp_path / "dump", new_database()
    run_command("pg_dump", f"--format={dump_format}", f"--file={dump}", original.info.dbname)
    if dump_format == "plain":
        run_psql(restored, dump.read_text())
    else:
        run_command("pg_restore", "--exit-on-error", f"--dbname={restored}", dump)

    expected = original.execute(BEHAVIOR).fetchall()
    assert len(expected) == 200 * len(METHODS)
    assert open_session(restored).execute(BEHAVIOR).fetchall() == expected


@pytest.mark.parametrize("copy_format", ["binary", "text", "csv"])
def test_copy_out_and_in(original, copy_format):
    expected = original.execute(BEHAVIOR).fetchall()
    # The digits of a model must not depend on session settings.
    original.execute("SET extra_float_digits = -10")
    with original.cursor().copy(f"COPY models TO STDOUT (FORMAT {copy_format})") as copy:
        data = b"".join(copy)
    original.execute("TRUNCATE models; RESET extra_float_digits")
    with original.cursor().copy(f"COPY models FROM STDIN (FORMAT {copy_format})") as copy:
        copy.write(data)
    assert original.execute(BEHAVIOR).fetchall() == expected


def test_jsonb_round_trip_preserves_model(original):
    changed = "SELECT count(*) FROM models WHERE model::jsonb::text::cluster.model::text <> model::text"
    assert fetch_scalar(original, changed) == 0
