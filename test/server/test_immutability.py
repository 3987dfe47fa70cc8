"""The result of an IMMUTABLE call depends on its arguments alone."""

import psycopg
import pytest

from backend import fetch_scalar

ITEMS = """
    SET client_min_messages = warning;
    CREATE TYPE pg_temp.tier AS ENUM ('basic', 'gold');
    CREATE DOMAIN pg_temp.price AS money;
    CREATE TEMP TABLE items AS
    SELECT id, (ARRAY['basic', 'gold'])[id % 2 + 1]::pg_temp.tier AS tier, id::pg_temp.price AS price,
           ARRAY[id::money] AS prices, (ARRAY['a', 'b'])[id % 2 + 1] AS letter,
           now() + id * interval '1 h' AS at
    FROM generate_series(1, 20) id;
"""


def build_calls(session, features):
    model = fetch_scalar(session, f"SELECT quote_literal(cluster.fit({features}, cluster.em(2))) FROM items")
    names = ["predict", "distance", "memberships", "log_density"]
    calls = [f"cluster.{name}({model}, {features})" for name in names]
    return [*calls, f"cluster.distance_between({features}, {features})"]


def build_definitions(call):
    return [
        f"CREATE INDEX ON items (({call}))",
        f"ALTER TABLE items ADD result boolean GENERATED ALWAYS AS ({call} IS NULL) STORED",
    ]


@pytest.mark.parametrize("features", ["tier", "price", "prices", "(id, tier)", "(price, letter)"])
def test_enum_and_money_are_rejected_in_stored_expressions(session, features):
    session.execute(ITEMS)
    for call in build_calls(session, features):
        assert fetch_scalar(session, f"SELECT count({call}) FROM items") == 20
        for statement in build_definitions(call):
            with pytest.raises(psycopg.errors.InvalidObjectDefinition, match=r"(?i)immutable"):
                session.execute(statement)


@pytest.mark.parametrize(
    "features",
    [
        "id",
        "letter",
        "(id, at, letter)",
        "ARRAY[id, 1]",
        "CASE tier WHEN 'gold' THEN 'gold' ELSE 'basic' END",
    ],
)
def test_other_types_are_accepted_in_stored_expressions(session, features):
    session.execute(ITEMS)
    for call in build_calls(session, features):
        for statement in build_definitions(call):
            session.execute(statement)
        session.execute("ALTER TABLE items DROP result")


MODEL = """(SELECT cluster.fit(ARRAY[i, i % 2, i % 3], cluster.kmeans(2, missing => 'mean'))
            FROM generate_series(1, 9) i)"""
CALLS = {
    "cluster.numbers(a)": [("NULL", "NULL"), ("'{1,2}'", "NULL"), ("NULL", "NULL"), ("'{1,2,3}'", "NULL")],
    "cluster.numbers(a, b[1])": [("NULL", "'{2}'"), ("NULL", "'{3}'"), ("'{1}'", "'{1}'"), ("NULL", "NULL")],
    "cluster.distance_between(a, b)": [("'{1,2}'", "'{2,3}'"), ("'{1,2,3}'", "'{2,3,5}'")],
    "cluster.distance(m, (a, 1))": [("NULL", "NULL"), ("'{1,2}'", "NULL"), ("NULL", "NULL")],
    "cluster.distance(m, (a, b))": [("'{1,2}'", "'{3}'"), ("'{1}'", "'{2,3}'"), ("NULL", "'{2,3}'")],
}


@pytest.mark.parametrize("call", CALLS)
def test_result_is_independent_of_earlier_calls(session, call):
    session.execute(
        f"""CREATE FUNCTION pg_temp.evaluate(m cluster.model, a int[], b int[]) RETURNS text LANGUAGE plpgsql
            AS $$BEGIN RETURN {call}; END$$"""
    )
    rows = [f"({a}::int[], {b}::int[])" for a, b in CALLS[call]]

    def evaluate(expression, listed_rows):
        query = (
            f"SELECT ({expression})::text FROM {MODEL} models(m), (VALUES {', '.join(listed_rows)}) v(a, b)"
        )
        return session.execute(query).fetchall()

    expected = [evaluate(call, [row])[0] for row in rows]
    assert evaluate(call, rows) == expected
    assert evaluate("pg_temp.evaluate(m, a, b)", rows) == expected
