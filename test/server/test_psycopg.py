"""A driver can send and fetch everything, in text and in binary, with and without preparing."""

import json
from dataclasses import dataclass

import pytest
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types.composite import CompositeInfo, register_composite

from backend import fetch_scalar
from binary_format import decode_binary, split_base64

METHOD = "cluster.fcm(2, scale => 'none')"

# Each row lies on a center, so every result is known.
PAIRS = """
    CREATE TEMP TABLE pairs (id, "größe", b) AS
    VALUES (1, 0::float8, 1::float8), (2, 0, 1), (3, 8, 5), (4, NULL, 5)
"""
ASSIGNED = [(1, 0, [1, 0], None), (1, 0, [1, 0], None), (2, 0, [0, 1], None), (None, None, None, None)]


@dataclass
class Model:
    text: str


@dataclass
class Method:
    text: str


def register_adapters(session, kind, form):
    """Has the session exchange values of this class as the extension's type of the same name."""
    type_oid = fetch_scalar(session, "SELECT %s::regtype::oid", f"cluster.{kind.__name__}")
    version = b"\x01" if form == Format.BINARY else b""

    class KindDumper(Dumper):
        format = form
        oid = type_oid

        def dump(self, obj):
            return version + obj.text.encode()

    class KindLoader(Loader):
        format = form

        def load(self, data):
            if form == Format.BINARY:
                return kind(json.dumps(decode_binary(bytes(data)), default=split_base64))
            return kind(bytes(data).decode())

    session.adapters.register_dumper(kind, KindDumper)
    session.adapters.register_loader(type_oid, KindLoader)


@pytest.fixture(params=[False, True], ids=["unprepared", "prepared"])
def prepare(request, session):
    session.prepare_threshold = 0 if request.param else None
    return request.param


@pytest.fixture(params=Format, ids=lambda form: form.name.lower())
def run_query(request, session, prepare):
    """Runs a query with its parameters and results in one format."""
    form = request.param
    session.execute(PAIRS)
    register_adapters(session, Model, form)
    register_adapters(session, Method, form)
    register_composite(CompositeInfo.fetch(session, "cluster.assignment_result"), session)

    def run(query, *parameters):
        query = query.replace("%s", "%b" if form == Format.BINARY else "%t")
        return session.execute(query, parameters, binary=form == Format.BINARY).fetchall()

    return run


@pytest.fixture
def method(run_query):
    [(method,)] = run_query(f"SELECT {METHOD}")
    return method


@pytest.fixture
def model(run_query, method):
    [(model,)] = run_query("SELECT cluster.fit_from(%s, %s, features => %s)", "pairs", method, ["größe", "b"])
    return model


def test_values_round_trip(run_query, method, model):
    assert json.loads(model.text)["method"] == json.loads(method.text)
    assert run_query("SELECT %s, %s", method, model) == [(method, model)]


@pytest.mark.parametrize("argument", ["method", "model"])
def test_assignments(run_query, request, argument):
    argument = request.getfixturevalue(argument)
    assigned = run_query("SELECT * FROM cluster.assign('pairs', %s) ORDER BY id", argument)
    assert assigned == [(key, *row) for key, row in enumerate(ASSIGNED, 1)]
    windowed = run_query(
        'SELECT cluster.assignment(("größe", b), %s) OVER (ORDER BY id) FROM pairs', argument
    )
    assert [tuple(row) for (row,) in windowed] == ASSIGNED


def test_reading_model(run_query, method, model):
    [info] = run_query("SELECT * FROM cluster.info(%s)", model)
    assert info[:4] == ("fcm", 2, 3, 1)
    assert info[8:10] == (["größe", "b"], method)
    assert [row[:4] for row in run_query("SELECT * FROM cluster.clusters(%s)", model)] == [
        (1, None, 2, [0, 1]),
        (2, None, 1, [8, 5]),
    ]
    assert [row[:5] for row in run_query("SELECT * FROM cluster.centers(%s) WHERE cluster = 2", model)] == [
        (2, "größe", 8, 0, "8"),
        (2, "b", 5, 0, "5"),
    ]


@pytest.mark.parametrize("plans", ["force_generic_plan", "force_custom_plan"])
def test_one_statement_serves_changing_parameters(run_query, session, prepare, plans):
    session.execute(f"SET plan_cache_mode = {plans}")
    for far in (10.0, 20.0, 30.0):
        [(model,)] = run_query(
            "SELECT cluster.fit(x, cluster.kmeans(%s, scale => %s)) FROM unnest(%s) x",
            2,
            "none",
            [0.0, 0.0, far],
        )
        assert run_query(
            "SELECT cluster.predict(%s, %s), cluster.distance(%s, %s)", *[model, [31.0]] * 2
        ) == [(2, 31 - far)]
    count = "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'SELECT cluster.predict%'"
    assert fetch_scalar(session, count) == int(prepare)


def test_untyped_string_is_accepted_as_model(session):
    session.execute(PAIRS)
    text = fetch_scalar(session, f"SELECT cluster.fit_from('pairs', {METHOD})")
    assert fetch_scalar(session, "SELECT cluster.predict(%s, p) FROM pairs p WHERE id = 3", text) == 2
