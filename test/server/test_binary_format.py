"""The binary form of models, and the datums that hold it."""

import json
import math
import random
import struct

import psycopg
import pytest

import binary_format
from backend import fetch_scalar
from binary_format import Encoded, decode_binary, encode_binary, encode_scalar, encode_sized, encode_value
from methods import METHODS

READ_BACK = """
    SELECT (SELECT count(*) FROM cluster.info(model)), (SELECT count(*) FROM cluster.clusters(model)),
           model::text::cluster.model IS NOT NULL, model::jsonb IS NOT NULL
    FROM received
"""


@pytest.fixture(autouse=True)
def create_table(session):
    session.execute("CREATE TEMP TABLE received (model cluster.model); SET client_min_messages = error")


def fit_binary(session, method, source="SELECT a, b FROM sample WHERE id <= 40"):
    return fetch_scalar(session, f"SELECT cluster.model_send(cluster.fit_from(%s, cluster.{method}))", source)


def receive_binary(session, data):
    """Returns the binary form of the value that the server stores for `data`."""
    session.execute("DELETE FROM received")
    with session.cursor().copy("COPY received FROM STDIN (FORMAT binary)") as copy:
        copy.write_row([data])
    return fetch_scalar(session, "SELECT cluster.model_send(model) FROM received")


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_form_gives_the_specified_bytes(session, method):
    fit = f"cluster.fit_from('sample', {method.default_sql}, features => %s::text[])"
    [(data, text, from_text, from_jsonb)] = session.execute(
        "SELECT cluster.model_send(m), m::text, cluster.model_send(m::text::cluster.model),"
        f" cluster.model_send(m::jsonb::cluster.model) FROM {fit} m",
        [list(method.columns)],
    )
    model = decode_binary(data)
    assert model["format"] == 2
    assert json.loads(json.dumps(model, default=binary_format.split_base64)) == json.loads(text)
    assert data == encode_binary(model) == from_text == from_jsonb == receive_binary(session, data)
    assert receive_binary(session, b"\x01" + text.encode()) == data


def generate_value(rng, depth):
    numbers = [0.5, 0.1, 1e300, 5e-324, -2.2250738585072014e-308, 1e15, 1e-5, 100000.0, rng.random(), None]
    others = [True, False, -128, 128, -(2**31), 2**31, 2**63 - 1, "", "é\n\x01\"\\'😀", "x" * 255, "x" * 256]
    count = rng.randrange(4)
    match rng.randrange(5 if depth > 0 else 2):
        case 0:
            return rng.choice(numbers)
        case 1:
            return rng.choice(others)
        case 2:
            return rng.choices(numbers, k=count)
        case 3:
            return [generate_value(rng, depth - 1) for _ in range(count)]
    keys = rng.sample(["", "a", "ab", "b", "é", "z" * 256], count)
    return {key: generate_value(rng, depth - 1) for key in keys}


def test_any_json_value_round_trips(session):
    model, rng = decode_binary(fit_binary(session, "kmeans(2)")), random.Random(1)
    model["fit"]["facts"]["extra"] = [generate_value(rng, 4) for _ in range(300)]
    assert receive_binary(session, encode_binary(model)) == encode_binary(model)
    assert json.loads(fetch_scalar(session, "SELECT model::text FROM received")) == model
    query = "SELECT cluster.model_send(%s::cluster.model)"
    assert fetch_scalar(session, query, json.dumps(model)) == encode_binary(model)


def nest_arrays(depth):
    return Encoded(b"".join(struct.pack("<BI", binary_format.ARRAY, 5 * i) for i in reversed(range(depth))))


def encode_members(*children):
    return encode_sized(binary_format.OBJECT, b"".join(map(encode_value, children)))


INVALID_VALUES = {
    "unknown type": (Encoded(b"\x0f\0\0\0\0"), "unknown type"),
    "size beyond the container": (Encoded(b"\x0d\xff\xff\xff\xff"), "truncated"),
    "partial scalar": (encode_sized(binary_format.ARRAY, b"\x07\0\0"), "truncated"),
    "partial size": (encode_sized(binary_format.ARRAY, b"\x09\0\0"), "truncated"),
    "partial item": (encode_sized(binary_format.FLOAT64_ARRAY, bytes(12)), "not a multiple"),
    "key without value": (encode_members("a"), "missing"),
    "integer key": (encode_members(1, 1), "key has the wrong type"),
    "descending keys": (encode_members("b", 1, "a", 1), "ascending"),
    "duplicate keys": (encode_members("a", 1, "a", 1), "ascending"),
    "NaN": (encode_scalar(binary_format.FLOAT64, math.nan), "canonical"),
    "infinity": (encode_scalar(binary_format.FLOAT32, math.inf), "canonical"),
    "infinite item": (encode_sized(binary_format.FLOAT32_ARRAY, struct.pack("<f", math.inf)), "canonical"),
    "NaN with payload": (encode_sized(binary_format.FLOAT32_ARRAY, b"\xff" * 4), "canonical"),
    "negative zero": (encode_scalar(binary_format.FLOAT32, -0.0), "canonical"),
    "wide integer": (encode_scalar(binary_format.INT64, 1), "canonical"),
    "wide items": (encode_sized(binary_format.FLOAT64_ARRAY, struct.pack("<d", 0.5)), "canonical"),
    "untyped numbers": (encode_sized(binary_format.ARRAY, encode_value(0.5)), "canonical"),
    "zero byte": ("a\0", "zero byte"),
    "overlong UTF-8": (encode_sized(binary_format.SHORT_STRING, b"\xe0\x80\xaf"), "UTF-8"),
    "surrogate": (encode_sized(binary_format.SHORT_STRING, b"\xed\xa0\x80"), "UTF-8"),
    "partial character": (encode_sized(binary_format.SHORT_STRING, b"\xe2\x82"), "UTF-8"),
    "17 levels": (nest_arrays(14), "nested too deeply"),
    "deeper than the stack": (nest_arrays(200_000), "nested too deeply"),
}


def test_invalid_encodings_are_rejected(session):
    # Loading a model does not read this member, which is inside three objects.
    model = decode_binary(fit_binary(session, "kmeans(2)"))
    model["fit"]["facts"]["extra"] = nest_arrays(13)
    assert receive_binary(session, encode_binary(model)) == encode_binary(model)
    with pytest.raises(psycopg.errors.InvalidBinaryRepresentation, match="bytes after the value"):
        receive_binary(session, encode_binary(model) + b"\0")
    for model["fit"]["facts"]["extra"], message in INVALID_VALUES.values():
        with pytest.raises(psycopg.errors.InvalidBinaryRepresentation, match=message):
            receive_binary(session, encode_binary(model))


def mutate_bytes(data, rng):
    index = rng.randrange(len(data))
    match rng.randrange(8):
        case 0:
            return data[:index]
        case 1:
            return data[:index] + data[index + 1 :]
    replacement = rng.choice([data[index] ^ 1 << rng.randrange(8), rng.randrange(16), 0x7F, 0xFF])
    return data[:index] + bytes([replacement]) + data[index + 1 :]


@pytest.mark.parametrize(
    "method", ["kmeans(2)", "em(2)", "hdbscan(4, metric => 'cosine')", "agglomerative(2)"]
)
def test_mutated_bytes_give_clean_error_or_usable_model(session, method):
    session.execute("CREATE TEMP TABLE vectors AS SELECT ARRAY[a, b]::real[] AS x FROM sample WHERE id <= 20")
    valid, rng, sqlstates = fit_binary(session, method, "vectors"), random.Random(1), []
    for _ in range(300):
        data = mutate_bytes(valid, rng)
        try:
            stored = receive_binary(session, data)
        except psycopg.Error as error:
            sqlstates.append(error.sqlstate)
            continue
        assert receive_binary(session, stored) == stored, data
        session.execute(READ_BACK)
        try:
            session.execute(
                "SELECT cluster.predict(model, x), cluster.distance(model, x) FROM received, vectors"
            )
        except psycopg.Error as error:
            sqlstates.append(error.sqlstate)
    assert 100 < len(sqlstates) < 290
    # No SQLSTATE is a lost connection; XX is an internal error; 53 means a corrupt length was allocated.
    assert not {(sqlstate or "XX")[:2] for sqlstate in sqlstates} & {"XX", "53"}


def test_binary_step_validates_its_model(session):
    data = fit_binary(session, "kmeans(2)", "SELECT ARRAY[a, b] AS x FROM sample")
    query = "SELECT cluster.binary_step(ARRAY[a, b], %s, 1) FROM sample"
    receive_binary(session, data)
    expected = fetch_scalar(session, "SELECT cluster.step(ARRAY[a, b], model, 1) FROM sample, received")
    assert fetch_scalar(session, query, data) == expected
    for invalid in (b"", data[:-1], data.replace(b"x[1]", b"x[\xff]")):
        with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
            session.execute(query, [invalid])


def test_covariances_are_triangular(session):
    receive_binary(
        session, data := fit_binary(session, "em(1, scale => 'none')", "SELECT a, b, c FROM sample")
    )
    pairs = [f"covar_pop({x}, {y})" for x in "abc" for y in "abc"]
    expected = fetch_scalar(session, f"SELECT ARRAY[{', '.join(pairs)}] FROM sample")
    [triangle] = decode_binary(data)["state"]["covariances"]
    assert triangle == pytest.approx([expected[index] for index in (0, 3, 4, 6, 7, 8)])
    reported = fetch_scalar(session, "SELECT covariance FROM received, cluster.clusters(model)")
    assert reported == [pytest.approx(expected[start : start + 3]) for start in (0, 3, 6)]


# The expression of an element, its SQL type, the method's options, and the stored type.
STORED_ROW_CASES = [
    ("(id * j) % 251", "float8", "scale => 'none'", "uint8"),
    ("(id * j) % 1009 - 500", "float8", "scale => 'none'", "int16"),
    ("(id * j) % 1009 / 4.0", "float8", "scale => 'none'", "float16"),
    ("id * j * 100003", "float8", "scale => 'none'", "int32"),
    ("sin(id * j)", "real", "scale => 'none'", "float32"),
    ("sin(id * j)", "real", "metric => 'cosine'", "float32"),
    ("sin(id * j)", "real", "scale => 'standard'", "float32"),
    ("(id * j) % 251", "real", "scale => 'standard', metric => 'cosine'", "uint8"),
    ("10 ^ -((id * j) % 101 / 4.0)", "real", "scale => 'standard'", "float32"),
    ("sin(id * j)", "float8", "scale => 'none'", "float64"),
]


@pytest.mark.parametrize(("element", "sql_type", "options", "stored_type"), STORED_ROW_CASES)
def test_stored_rows_have_narrowest_exact_type(session, element, sql_type, options, stored_type):
    session.execute(f"""
        CREATE TEMP TABLE vectors AS
        SELECT ARRAY(SELECT {element} FROM generate_series(1, 70) j)::{sql_type}[] AS x
        FROM generate_series(1, 100) id
    """)
    method = f"agglomerative(3, linkage => 'single', {options})"
    data = fit_binary(session, method, "vectors")
    assert decode_binary(data)["state"]["points"]["coordinates"]["type"] == stored_type
    assert receive_binary(session, data) == data
    cut = decode_binary(
        fetch_scalar(session, "SELECT cluster.model_send(cluster.cut(model, 2)) FROM received")
    )
    assert cut["state"]["points"]["coordinates"] == decode_binary(data)["state"]["points"]["coordinates"]
    # In a cluster of its own, a row is at distance 0 only if it is stored exactly.
    session.execute(
        "UPDATE received SET model = cluster.cut(model, (SELECT count(DISTINCT x)::integer FROM vectors))"
    )
    max_distance = fetch_scalar(session, "SELECT max(cluster.distance(model, x)) FROM received, vectors")
    assert max_distance < (1e-30 if "cosine" in options else 5e-324)


def test_reports_do_not_fetch_stored_rows(session):
    session.execute("""
        INSERT INTO received
        SELECT cluster.fit((a, b, c, d), cluster.divisive(3, strategy => 'bisecting'))
        FROM points WHERE id <= 60000
    """)
    assert fetch_scalar(session, "SELECT pg_column_size(model) FROM received") > 2 << 20
    query = """
        SELECT (SELECT i::text FROM cluster.info(m) i), ARRAY(SELECT c::text FROM cluster.clusters(m) c),
               ARRAY(SELECT c::text FROM cluster.centers(m) c)
        FROM (SELECT {} FROM received OFFSET 0) models(m)
    """
    expected = session.execute(query.format("model::text::cluster.model")).fetchall()
    session.execute("SET cluster.max_memory = '1MB'")
    assert session.execute(query.format("model")).fetchall() == expected
    with pytest.raises(psycopg.errors.OutOfMemory):
        session.execute("SELECT cluster.predict(model, (1, 1, 1, 1)) FROM received")
