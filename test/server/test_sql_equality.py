"""Categories and labels are equal when SQL says so. GROUP BY is the oracle."""

import json

import pytest

from backend import fetch_scalar

SETUP = """
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS citext;
    CREATE COLLATION pg_temp.nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
"""
SPELLINGS = "(ARRAY['de', 'DE', 'fr', 'Fr', 'it', 'de'])[id % 6 + 1]"

# Each has three distinct values.
CATEGORIES = {
    "bigint": "644325524701193970 + id % 3",
    "bigint around 2^53": "9007199254740991 + id % 3",
    "numeric": "(ARRAY[1.0, 1.00, 1.00000000000000000001, 1.000000000000000000010, -1 / 3.0, 1])[id % 6 + 1]",
    "money": "(90000000000000000 + id % 3 / 100.0)::money",
    "timestamp": "timestamp '9999-12-31 23:59:59' + id % 3 * interval '1 microsecond'",
    "interval": "('{1 year, 360 days, 365 days 6 hours, 1 day, 24 hours, 1 day}'::interval[])[id % 6 + 1]",
    "collation": f"{SPELLINGS} COLLATE pg_temp.nocase",
    "char": f"{SPELLINGS}::char(4) COLLATE pg_temp.nocase",
    "citext": f"{SPELLINGS}::citext",
}
METHOD = "cluster.kmeans(3, categorical => '{x}')"
ROW = "(SELECT r FROM (SELECT x) r)"


@pytest.fixture(autouse=True)
def _types(session):
    session.execute(SETUP)


def create_items(session, expression, row_count=60):
    session.execute(
        f"CREATE TEMP TABLE items AS SELECT id, {expression} AS x FROM generate_series(1, {row_count}) id"
    )


def assert_one_cluster_per_value(session, query):
    counts = f"SELECT count(DISTINCT x), count(DISTINCT c), count(DISTINCT (x, c)) FROM ({query}) q(x, c)"
    assert session.execute(counts).fetchone() == (3, 3, 3), query


@pytest.mark.parametrize("name", CATEGORIES)
def test_every_function_finds_distinct_values(session, name):
    create_items(session, CATEGORIES[name])
    session.execute(f"SELECT cluster.refresh('pg_temp.target', 'items', {METHOD})")
    for query in [
        f"SELECT x, cluster FROM items JOIN cluster.assign('items', {METHOD}) USING (id)",
        f"SELECT x, cluster.label({ROW}, {METHOD}) OVER () FROM items",
        "SELECT x, cluster.label(x, cluster.kmedoids(3, 'hamming')) OVER () FROM items",
        "SELECT x, cluster.label((1, x), cluster.kmeans(3, categorical => '{f2}')) OVER () FROM items",
        f"""SELECT x, cluster.label({ROW}, cluster.em(3, distributions => '{{"x": "categorical"}}')) OVER ()
            FROM items""",
        f"SELECT x, cluster.predict(m, x) FROM items, cluster.fit_from('items', {METHOD}) m",
        f"SELECT x, cluster.predict((SELECT cluster.fit({ROW}, {METHOD}) FROM items), items) FROM items",
        "SELECT x, cluster FROM items JOIN target USING (id)",
    ]:
        assert_one_cluster_per_value(session, query)
    assert fetch_scalar(
        session,
        """SELECT bool_and((cluster.distance_between(a.x, b.x, 'hamming') = 0) = (a.x = b.x))
           FROM items a, items b WHERE a.id <= 6 AND b.id <= 6""",
    )


@pytest.mark.parametrize("name", CATEGORIES)
def test_model_is_independent_of_row_order(session, name):
    create_items(session, CATEGORIES[name])
    fit = f"SELECT cluster.fit({ROW}, {METHOD} ORDER BY id {{}})::text FROM items".replace("{x}", "{{x}}")
    assert fetch_scalar(session, fit.format("ASC")) == fetch_scalar(session, fit.format("DESC"))


@pytest.mark.parametrize("name", ["bigint", "interval", "collation", "citext"])
def test_streamed_fit_finds_distinct_values(session, name):
    create_items(session, CATEGORIES[name], 90_000)
    session.execute("SET cluster.max_memory = '2MB'")
    session.execute(f"CREATE TEMP TABLE models AS SELECT cluster.fit_from('items', {METHOD}) AS m")
    assert fetch_scalar(session, "SELECT path FROM models, cluster.info(m)") == "streamed"
    assert_one_cluster_per_value(session, "SELECT x, cluster.predict(m, x) FROM items, models WHERE id <= 6")
    assert fetch_scalar(
        session, "SELECT array_agg(size ORDER BY size) FROM models, cluster.clusters(m)"
    ) == fetch_scalar(
        session, "SELECT array_agg(n ORDER BY n) FROM (SELECT count(*) FROM items GROUP BY x) s(n)"
    )


def test_centers_display_all_digits(session):
    create_items(session, CATEGORIES["bigint"])
    query = f"SELECT display FROM cluster.centers(cluster.fit_from('items', {METHOD})) ORDER BY 1"
    assert session.execute(query).fetchall() == [(str(644325524701193970 + i),) for i in range(3)]


def test_refresh_keeps_numbers_when_spelling_changes(session):
    create_items(session, CATEGORIES["citext"])
    refresh = f"SELECT cluster.refresh('pg_temp.target', 'items', {METHOD})"
    session.execute(refresh)
    expected = session.execute("SELECT id, cluster FROM target ORDER BY id").fetchall()
    session.execute("UPDATE items SET x = upper(x) WHERE id > 6")
    session.execute(refresh)
    assert session.execute("SELECT id, cluster FROM target ORDER BY id").fetchall() == expected


def test_array_element_is_exact_category(session):
    create_items(session, "ARRAY[7, 644325524701193970 + id % 3]")
    method = "cluster.kmeans(3, categorical => '{x[2]}')"
    assert_one_cluster_per_value(
        session, f"SELECT x, cluster.predict(m, x) FROM items, cluster.fit_from('items', {method}) m"
    )


@pytest.mark.parametrize(
    ("name", "cast"), [("collation", "::text COLLATE pg_temp.nocase"), ("citext", "::citext")]
)
def test_predict_matches_other_spellings(session, name, cast):
    create_items(session, CATEGORIES[name])
    session.execute(f"CREATE TEMP TABLE models AS SELECT cluster.fit_from('items', {METHOD}) AS m")
    displays = "SELECT array_agg(display ORDER BY lower(display)) FROM models, cluster.centers(m)"
    assert fetch_scalar(session, displays) == ["de", "Fr", "it"]
    distances = f"""SELECT ARRAY[cluster.distance(m, 'dE'{cast}), cluster.distance(m, 'DE'::text),
                                 sign(cluster.distance(m, 'dé'::text)), sign(cluster.distance(m, 'es'{cast}))]
                    FROM models"""
    assert fetch_scalar(session, distances) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("expression", "new_value", "expected"),
    [
        ("(ARRAY['de', 'fr', 'it'])[id % 3 + 1]", "'DE'::text COLLATE pg_temp.nocase", [False, True]),
        ("(id % 3)::numeric", "1.00000000000000000001", [True, False]),
    ],
)
def test_model_of_0_1_0_keeps_its_equality(session, expression, new_value, expected):
    create_items(session, expression)
    model = json.loads(fetch_scalar(session, f"SELECT cluster.fit_from('items', {METHOD})::text"))
    current = json.dumps(model)
    del model["features"][0]["sql_equality"]
    model["features"][0].pop("folded", None)
    is_level = f"SELECT cluster.distance(%s::cluster.model, {new_value}) = 0"
    assert [fetch_scalar(session, is_level, text) for text in (json.dumps(model), current)] == expected


LABELS = CATEGORIES | {
    "float": "('{0, -0, NaN, -NaN, 1, 1}'::float8[])[id % 6 + 1]::text::float4 + 1",
    "numeric array": "ARRAY[(ARRAY[1.0, 1.00, -1, -1.0, 2, 2])[id % 6 + 1]]",
    "citext array": f"ARRAY[{SPELLINGS}::citext]",
    "jsonb": "(ARRAY['1.0', '1.00', '2', '2.0', '[]', '[]'])[id % 6 + 1]::jsonb",
}


@pytest.mark.parametrize("name", LABELS)
def test_labels_are_grouped_as_in_sql(session, name):
    create_items(session, LABELS[name])
    session.execute(
        "CREATE TEMP VIEW ranked AS SELECT sin(id) AS y, x, dense_rank() OVER (ORDER BY x) AS r FROM items"
    )
    agreement = "SELECT clusters_a, adjusted_rand FROM (SELECT (cluster.agreement({}, r)).* FROM ranked) a"
    assert session.execute(agreement.format("x")).fetchone() == (3, 1)
    assert session.execute(agreement.format("(x, 1)")).fetchone() == (3, 1)
    for query in [
        "SELECT (cluster.quality(y, {})).silhouette FROM ranked",
        "SELECT sum(s) FROM (SELECT cluster.silhouette(y, {}) OVER () FROM ranked) w(s)",
        "SELECT eigenvalue FROM cluster.discriminants('ranked', label => '{}', features => '{{y}}')",
    ]:
        assert fetch_scalar(session, query.format("x")) == pytest.approx(
            fetch_scalar(session, query.format("r"))
        )


def test_each_label_has_its_own_collation(session):
    create_items(session, CATEGORIES["collation"])
    session.execute("ALTER TABLE items ADD x_text text; UPDATE items SET x_text = x")
    query = "SELECT clusters_a, clusters_b FROM (SELECT (cluster.agreement(x, x_text)).* FROM items) a"
    assert session.execute(query).fetchone() == (3, 5)
