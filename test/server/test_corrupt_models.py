"""Corrupt text or bytes give a clean error or a model that works."""

import json
import random

import psycopg
import pytest

from backend import fetch_scalar
from methods import METHODS

EDGE_VALUES = [
    None,
    True,
    "",
    "x",
    [],
    {},
    [[]],
    [None],
    0,
    -1,
    1,
    0.5,
    1e308,
    -1e308,
    5e-324,
    2**31,
    2**63,
    2**64,
]

READ_BACK = """
    SELECT (SELECT count(*) FROM cluster.info(model)), (SELECT count(*) FROM cluster.clusters(model)),
           (SELECT count(*) FROM cluster.centers(model)), model::text::cluster.model::text = model::text
    FROM received
"""
USES = [
    "SELECT cluster.predict(model, s), cluster.distance(model, s) FROM received, sample s WHERE id <= 20",
    "SELECT count(*) FROM received, cluster.assign('sample', model)",
]


@pytest.fixture(params=METHODS, ids=str)
def model_text(request, session):
    session.execute("CREATE TEMP TABLE received (model cluster.model)")
    method = request.param
    query = f"SELECT cluster.fit_from('sample', {method.default_sql}, features => %s::text[])::text"
    return fetch_scalar(session, query, list(method.columns))


def assert_clean(error, corrupt):
    # No SQLSTATE is a lost connection; XX is an internal error; 53 means a corrupt length was allocated.
    assert error.sqlstate is not None, corrupt
    assert error.sqlstate[:2] not in ("XX", "53"), (corrupt, str(error))


def is_accepted(session, corrupt):
    """Sends text, or bytes as the binary form, and uses every accepted value."""
    copy_format = "binary" if isinstance(corrupt, bytes) else "text"
    session.execute("DELETE FROM received")
    try:
        with session.cursor().copy(f"COPY received FROM STDIN (FORMAT {copy_format})") as copy:
            copy.write_row([corrupt])
    except psycopg.Error as error:
        assert_clean(error, corrupt)
        return False

    [(infos, clusters, centers, round_trips)] = session.execute(READ_BACK)
    assert (infos, round_trips) == (1, True), corrupt
    assert centers >= clusters, corrupt
    for use in USES:
        try:
            session.execute(use)
        except psycopg.Error as error:
            # A model whose feature was renamed is valid, and does not fit these rows.
            assert_clean(error, corrupt)
    return True


def generate_variants(node, rng):
    """The JSON value, once for each way of corrupting each of its parts."""
    yield from rng.sample(EDGE_VALUES, 6)
    if isinstance(node, dict):
        for key, child in node.items():
            yield {other: kept for other, kept in node.items() if other != key}
            yield from ({**node, key: variant} for variant in generate_variants(child, rng))
    elif isinstance(node, list) and node:
        yield from (node[1:], node + node[-1:], node[::-1])
        at = rng.randrange(len(node))
        yield from ([*node[:at], variant, *node[at + 1 :]] for variant in generate_variants(node[at], rng))


def splice_bytes(data, rng, alphabet):
    start = rng.randrange(len(data))
    inserted = bytes(rng.choices(alphabet, k=rng.choice((0, 1, 1, 3))))
    return data[:start] + inserted + data[start + rng.choice((0, 1, 1, 8, len(data))) :]


def test_wrong_values_in_well_formed_json(session, model_text):
    assert is_accepted(session, model_text)
    corrupt = generate_variants(json.loads(model_text), random.Random(1))
    outcomes = [is_accepted(session, json.dumps(variant)) for variant in corrupt]
    assert not all(outcomes)


def test_wrong_values_in_feature_types(session):
    types = {"a": {"type": "cyclic", "period": 5}, "b": {"type": "ordinal", "levels": ["x", "y", "z"]}}
    session.execute(
        """CREATE TEMP TABLE received (model cluster.model);
           CREATE TEMP TABLE sample AS
           SELECT id, a, chr(120 + id::int % 3) AS b, (ARRAY['p', 'P ', 'q'])[id % 4] AS c, NULL::text AS d
           FROM public.sample WHERE id <= 40"""
    )
    query = "SELECT cluster.fit_from('sample', cluster.kmeans(2, feature_types => %s))::jsonb"
    model = fetch_scalar(session, query, json.dumps(types))
    assert is_accepted(session, json.dumps(model))
    corrupt = generate_variants(model["features"], random.Random(4))
    outcomes = [is_accepted(session, json.dumps(model | {"features": variant})) for variant in corrupt]
    assert not all(outcomes)


def test_corrupt_text(session, model_text):
    rng = random.Random(2)
    corrupt = (splice_bytes(model_text.encode(), rng, b'0123456789-.e,:"[]{}\\ u') for _ in range(200))
    outcomes = [is_accepted(session, text.decode()) for text in corrupt]
    assert not all(outcomes)


def test_corrupt_bytes(session, model_text):
    valid = b"\x01" + model_text.encode()
    assert is_accepted(session, valid)
    rng = random.Random(3)
    outcomes = [is_accepted(session, splice_bytes(valid, rng, range(256))) for _ in range(200)]
    assert not all(outcomes)


def test_invalid_bytes_are_rejected(session, model_text):
    text = model_text.encode()
    for corrupt in (b"", b"\x01", text, b"\x00" + text, b"\x02" + text, b"\x01" + text + b"\0x"):
        assert not is_accepted(session, corrupt), corrupt
    for name in (b'"\xff"', b'"\\u0000"', b'"\\ud800"'):
        assert not is_accepted(session, b"\x01" + text.replace(b'"a"', name)), name


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_nesting_deeper_than_stack(session, model_text, opening, closing):
    nested = opening * 200_000 + "1" + closing * 200_000
    assert not is_accepted(session, nested)
    assert not is_accepted(session, model_text.replace('"a"', nested))


@pytest.mark.parametrize("method", ["cluster.kmeans(3)", "cluster.fcm(3)", "cluster.em(2)"])
def test_corrupt_summaries(session, method):
    session.execute(
        f"SET client_min_messages = error;"
        f"CREATE TEMP TABLE seed AS SELECT overview, cluster.first_model(overview, {method}) AS model"
        f" FROM (SELECT cluster.overview(ARRAY[a, b], {method}, 1, 20, ARRAY['text']) AS overview"
        " FROM sample) s"
    )
    uses = {
        "SELECT overview FROM seed": f"cluster.first_model(cluster.merge(bytes), {method})",
        "SELECT cluster.step(ARRAY[a, b], model) FROM sample, seed": (
            "cluster.update((SELECT model FROM seed), cluster.merge(bytes))"
        ),
    }
    rng, rejected = random.Random(1), 0
    for query, use in uses.items():
        valid = fetch_scalar(session, query)
        for _ in range(150):
            corrupt = bytearray(valid[: rng.choice([len(valid)] * 9 + [rng.randrange(len(valid))])])
            for index in rng.sample(range(7, len(corrupt), 8), min(2, len(corrupt) // 8)):
                corrupt[index - rng.choice([0, 0, 1, 7])] = rng.choice([0, 0x7F, 0xFF, rng.randrange(256)])
            try:
                session.execute(
                    f"SELECT {use}::text::cluster.model FROM (VALUES (%s), (%s)) v(bytes)", [corrupt, valid]
                )
            except psycopg.Error as error:
                assert_clean(error, corrupt)
                rejected += 1
    assert 0 < rejected < 300


def test_stored_rows_whose_distances_overflow(session):
    method = "cluster.divisive(2, metric => 'manhattan')"
    model = json.loads(fetch_scalar(session, f"SELECT cluster.fit((a, b), {method})::text FROM sample"))
    model["divisor"] = 1e-320
    # The next cut must then split the rows anew.
    model["state"]["unsplit_steps"] = model["state"]["steps_made"]
    with pytest.raises(
        psycopg.errors.NumericValueOutOfRange, match="sum of distances between rows is out of range"
    ):
        session.execute("SELECT cluster.cut(%s::cluster.model, k => 5)", [json.dumps(model)])
