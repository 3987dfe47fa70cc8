"""What an earlier release stored still opens and gives the same. fixtures/generate makes the dumps."""

import json
import re

import pytest

from backend import connect, fetch_scalar
from binary_format import make_text_datum
from clients import ROOT, run_psql

DUMPS = sorted(ROOT.glob("test/server/fixtures/release_*.sql"))

CONSTRUCTORS = "SELECT proname FROM pg_proc WHERE prosrc = 'pgc_make_method'"
# A datum is the value as 0.1.0 wrote it to a table, where pg_upgrade leaves it unchanged.
FORMS = ["text", "binary", "datum"]
TARGETS = ["segments", "by_shop"]


@pytest.fixture(scope="module")
def restored():
    """A connection to the database of each dump."""
    with connect() as connection:
        for dump in DUMPS:
            connection.execute(f'CREATE DATABASE "{dump.stem}"')
            run_psql(dump.stem, dump.read_text())
        sessions = {dump: connect(dump.stem) for dump in DUMPS}
        yield sessions
        for dump, session in sessions.items():
            session.close()
            connection.execute(f'DROP DATABASE "{dump.stem}" WITH (FORCE)')


@pytest.fixture(params=DUMPS, ids=lambda dump: dump.stem)
def stored(request, restored):
    session = restored[request.param]
    with session.transaction(force_rollback=True):
        yield session


def assert_preserved(stored_value, current_value, path):
    """A later release may add members and convert the format, and another CPU may round differently."""
    if isinstance(stored_value, dict):
        for key in stored_value.keys() - {"format"}:
            assert key in current_value, f"{path}.{key}"
            assert_preserved(stored_value[key], current_value[key], f"{path}.{key}")
    elif isinstance(stored_value, list):
        assert len(current_value) == len(stored_value), path
        for index, item in enumerate(stored_value):
            assert_preserved(item, current_value[index], f"{path}[{index}]")
    else:
        assert current_value == (
            pytest.approx(stored_value, rel=1e-9, abs=1e-9)
            if isinstance(stored_value, float)
            else stored_value
        ), path


def create_datum_cast(session, kind):
    session.execute(f"CREATE CAST (bytea AS cluster.{kind}) WITHOUT FUNCTION")


def send_stored_values(session, kind, form):
    """Sends each stored method or model to the server anew, into the table `received`."""
    rows = session.execute(f"SELECT name, {kind} FROM fixtures WHERE {kind} IS NOT NULL").fetchall()
    session.execute(f"CREATE TEMP TABLE received (name text, opened cluster.{kind})")
    if form == "datum":
        create_datum_cast(session, kind)
        insert = f"INSERT INTO received VALUES (%s, %b::cluster.{kind})"
        session.cursor().executemany(insert, [(name, make_text_datum(text)) for name, text in rows])
    else:
        with session.cursor().copy(f"COPY received FROM STDIN (FORMAT {form})") as copy:
            for name, text in rows:
                copy.write_row([name, b"\x01" + text.encode() if form == "binary" else text])
    assert fetch_scalar(session, "SELECT count(*) FROM received") == len(rows) > 0


@pytest.mark.parametrize("form", FORMS)
def test_stored_models_return_recorded_results(stored, form):
    send_stored_values(stored, "model", form)
    query = "SELECT name, answers, answers(opened, probe) FROM fixtures JOIN received USING (name)"
    for name, stored_value, current_value in stored.execute(query):
        assert {"info", "clusters"} <= stored_value.keys()
        if name not in ("precomputed", "description_only"):
            assert {1, 2} <= set(stored_value["predict"]), name
        assert_preserved(stored_value, current_value, name)


@pytest.mark.parametrize("form", FORMS)
def test_methods_keep_their_options(stored, form):
    send_stored_values(stored, "method", form)
    query = "SELECT name, method, opened::jsonb FROM fixtures JOIN received USING (name)"
    for name, stored_value, current_value in stored.execute(query):
        assert_preserved(json.loads(stored_value), current_value, name)


@pytest.mark.parametrize("padding_bytes", [0, 300_000], ids=["inline", "toasted"])
def test_datum_of_0_1_0_equals_its_converted_copy(restored, padding_bytes):
    session = restored[DUMPS[0]]
    with session.transaction(force_rollback=True):
        [(method, model)] = session.execute("SELECT method, model FROM fixtures WHERE name = 'kmeans'")
        # The result of the hash function of 0.1.0.
        assert make_text_datum(model).startswith((0x9F1C0DFC54F97BDA).to_bytes(8, "little"))
        model += " " * padding_bytes
        for kind in ("method", "model"):
            create_datum_cast(session, kind)
        session.execute(
            "CREATE TEMP TABLE old AS SELECT %b::cluster.method AS method, %b::cluster.model AS model",
            [make_text_datum(method), make_text_datum(model)],
        )
        assert session.execute("SELECT model::text, model::json::text, model::jsonb FROM old").fetchone() == (
            model,
            model,
            json.loads(model),
        )
        checks = """
            SELECT (cluster.info(model)).k = 3,
                   cluster.model_send(model) = cluster.model_send(model::text::cluster.model),
                   (SELECT cluster.fit((x, y),
                                       CASE WHEN id > 9 THEN method ELSE method::text::cluster.method END)
                    FROM shoppers) IS NOT NULL,
                   cluster.update(model, (SELECT cluster.step(ARRAY[x, y], model::text::cluster.model)
                                          FROM shoppers)) IS NOT NULL
            FROM old
        """
        assert session.execute(checks).fetchone() == (True,) * 4


def test_every_constructor_has_fixture(restored, session):
    query = "SELECT method::jsonb ->> 'method' FROM fixtures WHERE method IS NOT NULL"
    covered = {name for stored in restored.values() for (name,) in stored.execute(query)}
    assert covered == {name for (name,) in session.execute(CONSTRUCTORS)}


def restore_text_datums(session, table):
    """Replaces each model in `table` by the datum that 0.1.0 had for it."""
    rows = DUMPS[0].read_text().split(f"COPY public.{table} ")[1].split("\n\\.")[0]
    texts = re.findall(r'\{"clusters":[^\t\n]*', rows)
    update = f"UPDATE {table} SET model = %b::cluster.model WHERE model::text = %s::cluster.model::text"
    session.cursor().executemany(update, [(make_text_datum(text), text) for text in texts])
    assert fetch_scalar(session, f"SELECT bool_and(model::jsonb -> 'format' = '1') FROM {table}")


@pytest.mark.parametrize("has_text_datums", [False, True])
@pytest.mark.parametrize("refit", [True, False])
def test_refresh_preserves_numbers_and_names(stored, refit, has_text_datums):
    if has_text_datums:
        if stored.info.dbname != DUMPS[0].stem:
            pytest.skip("only 0.1.0 wrote such datums")
        create_datum_cast(stored, "model")
        for target in TARGETS:
            restore_text_datums(stored, f"{target}_runs")

    def fetch_assignments(target):
        return dict(stored.execute(f"SELECT id, (cluster, name)::text FROM {target}_named").fetchall())

    before = {target: fetch_assignments(target) for target in TARGETS}
    # A fresh fit would number the largest cluster 1.
    assert fetch_scalar(stored, "SELECT cluster FROM segments_clusters ORDER BY size DESC LIMIT 1") != 1
    # Shopper 2 comes to be like shopper 30, who uses the same shop.
    stored.execute("UPDATE shoppers SET (x, y) = (SELECT x, y FROM shoppers WHERE id = 30) WHERE id = 2")
    stored.execute("CALL refresh_targets(%s)", [refit])
    for target, stored_value in before.items():
        assert stored_value[2] != stored_value[30]
        assert fetch_assignments(target) == stored_value | {2: stored_value[30]}
        assert fetch_scalar(stored, f"SELECT sum(rows_moved) FROM {target}_runs WHERE run = 3") == 1
