"""A rule, run as a WHERE clause, selects the rows that its precision, recall and rows state."""

import json
import random

import pytest

SETUP = """
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS citext;
    CREATE COLLATION pg_temp.nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TYPE pg_temp.grade AS ENUM ('a', 'b', 'c''s', 'd', 'e');
    CREATE DOMAIN pg_temp.grade_domain AS pg_temp.grade;
    CREATE DOMAIN pg_temp.amount AS numeric;
"""
LETTER = "(ARRAY['a', 'b', 'c''s', 'd', 'e'])[{n} + 1]"
MIXED_CASE = f"CASE WHEN random() < 0.5 THEN upper({LETTER}) ELSE {LETTER} END"
NON_FINITE = "('{{NaN, Infinity, -Infinity}}'::float8[])[id % 3 + 1]"
INFINITE = "('{{infinity, -infinity}}'::text[])[id % 2 + 1]"

# {n} is an integer from 0 to 4.
NUMBERS = {
    "thirds": "{n} / 3.0",
    "numeric near integers": "{n} + id % 2 * 1e-20",
    "numeric domain": f"(CASE WHEN random() < 0.1 THEN {NON_FINITE} ELSE {{n}} END)::pg_temp.amount",
    "float": f"CASE WHEN random() < 0.1 THEN {NON_FINITE} ELSE {{n}} * 0.1::float8 END",
    "real": "({n} * 0.1 + 0.1)::real",
    "bigint": "644325524701193970 + {n} * 100 + id % 2",
    "money": "({n} * 1.01)::money",
    "boolean": "{n} > 2",
    "date": f"CASE WHEN random() < 0.1 THEN {INFINITE}::date ELSE date '2020-02-28' + {{n}} END",
    "date BC": "date '0044-03-15 BC' + {n}",
    "timestamp": "timestamp '9999-12-31 23:59:50' + {n} * interval '1 s' + id % 2 * interval '1 us'",
    "timestamptz": f"""CASE WHEN random() < 0.1 THEN {INFINITE}::timestamptz
                       ELSE timestamptz '2020-03-29 00:00+00' + {{n}} * interval '30 min 0.1 s' END""",
    "interval": "('{{1 year, 360 days, 365 days 6 hours, 1 day 0.1 s, -0.000001 s}}'::interval[])[{n} + 1]",
    "time": "time '22:00' + {n} * interval '1 h 0.5 s'",
    "timetz": "timetz '03:00+05' + {n} * interval '1 h'",
    "0-based array": "('[0:1]={{' || {n} || ',' || id % 2 || '}}')::int[]",
    "matrix": "('[-1:0][2:3]={{{{0,0}},{{' || {n} || ',1}}}}')::numeric[]",
    "mixed bounds": "array_fill({n}, ARRAY[1], ARRAY[id % 3]) || 7",
    "array with NULL": f"ARRAY[{{n}}, CASE id % 7 WHEN 0 THEN NULL WHEN 1 THEN {NON_FINITE} ELSE id % 2 END]",
    "point": f"point(CASE WHEN random() < 0.1 THEN {NON_FINITE} ELSE 1 END, {{n}})",
}
TEXTS = {
    "char": f"{LETTER}::char(5)",
    "spellings": f"repeat(' ', id % 2) || CASE WHEN {{n}} > 0 THEN {MIXED_CASE} ELSE '' END",
    "collation": f"{MIXED_CASE} COLLATE pg_temp.nocase",
    "citext": f"({MIXED_CASE})::citext",
    "enum": f"{LETTER}::pg_temp.grade",
    "enum domain": f"{LETTER}::pg_temp.grade_domain",
}
COLUMNS = NUMBERS | TEXTS


def assert_rules_select_reported_rows(session, method):
    session.execute(f"CREATE TEMP TABLE models AS SELECT cluster.fit_from('items', {method}) AS m")
    rules = session.execute("SELECT r.* FROM models, cluster.rules('items', m) r").fetchall()
    assert len(rules) > 1
    for number, rule, precision, recall, row_count, _ in rules:
        selected_count, assigned_count, hit_count = session.execute(
            f"""SELECT count(*), count(c), count(*) FILTER (WHERE c = {number})
                FROM (SELECT cluster.predict(m, items) FROM items, models WHERE {rule}) s(c)"""
        ).fetchone()
        assert hit_count == pytest.approx(recall * row_count), rule
        assert hit_count == pytest.approx(precision * selected_count), rule
        assert assigned_count == selected_count, rule
    session.execute("DROP TABLE models")


def create_items(session, names, null_fraction):
    expressions = [
        f"CASE WHEN random() >= {null_fraction} THEN {COLUMNS[name].format(n=f'n{index}')} END AS x{index}"
        for index, name in enumerate(names)
    ]
    session.execute(
        f"""CREATE TEMP TABLE items AS SELECT id, {", ".join(expressions)}
            FROM (SELECT id, id % 5 AS n0, (random() * 4)::int AS n1, (random() * 4)::int AS n2
                  FROM generate_series(1, 150) id) numbers"""
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_one_feature(session, name):
    session.execute(SETUP + "SELECT setseed(0)")
    create_items(session, [name], 0.05)
    for missing in ("auto", "mean"):
        for categorical in ("NULL", "'{x0}'"):
            for k in (2, 4):
                method = f"cluster.kmeans({k}, missing => '{missing}', categorical => {categorical})"
                assert_rules_select_reported_rows(session, method)


@pytest.mark.parametrize("seed", range(30))
def test_random_features(session, seed):
    generator = random.Random(seed)
    session.execute(SETUP + f"SELECT setseed({seed / 100})")
    session.execute(f"SET TimeZone = '{generator.choice(['UTC', 'Asia/Kathmandu'])}'")
    session.execute(f"SET IntervalStyle = '{generator.choice(['postgres', 'sql_standard'])}'")
    create_items(session, generator.sample(sorted(COLUMNS), 3), generator.choice([0, 0.1]))
    categorical = ",".join(generator.sample(["x0", "x1", "x2"], generator.randint(1, 2)))
    options = f"missing => '{generator.choice(['auto', 'skip', 'mean'])}', categorical => '{{{categorical}}}'"
    assert_rules_select_reported_rows(session, f"cluster.kmeans({generator.randint(2, 6)}, {options})")


@pytest.mark.parametrize(
    ("name", "feature_type"),
    [
        ("spellings", "exact_text"),
        ("spellings", {"type": "ordinal", "levels": ["e", "b", "d", "c's"]}),
        ("citext", {"type": "ordinal", "levels": ["e", "b", "d", "c's", "a"]}),
        ("enum domain", "ordinal"),
        ("real", {"type": "ordinal", "levels": [0.5, 0.1, 0.3, 0.2, 0.4]}),
        ("float", {"type": "cyclic", "period": 0.45}),
        ("date", {"type": "cyclic", "period": 4.5}),
    ],
)
def test_feature_type(session, name, feature_type):
    session.execute(SETUP + "SELECT setseed(0)")
    create_items(session, [name, "thirds"], 0.05)
    types = json.dumps({"x0": feature_type})
    for k in (2, 3, 5):
        assert_rules_select_reported_rows(session, f"cluster.kmeans({k}, feature_types => $${types}$$)")


def test_range_wraps_around_period(session):
    session.execute(
        """CREATE TEMP TABLE items AS
           SELECT id, time '22:00' + (id % 2 * 12 + id % 5) * interval '1 h' AS at
           FROM generate_series(1, 50) id"""
    )
    rules = "cluster.rules('items', cluster.fit_from('items', cluster.kmeans(2)))"
    assert session.execute(f"SELECT precision, recall FROM {rules}").fetchall() == [(1, 1), (1, 1)]
    assert_rules_select_reported_rows(session, "cluster.kmeans(2)")


def test_citext_outside_search_path(session):
    session.execute(SETUP)
    create_items(session, ["citext"], 0)
    session.execute("SET search_path = pg_catalog")
    assert_rules_select_reported_rows(session, "cluster.kmeans(3)")
