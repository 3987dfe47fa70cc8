"""PostGIS's geometry and geography as features, against the real extension."""

from collections.abc import Iterator

import pytest
from psycopg import errors

from backend import Connection, connect, fetch_scalar

# Row 7 is NULL and row 8 is empty. PostGIS is outside the search path in one test.
PLACES = """
    CREATE SCHEMA gis;
    CREATE EXTENSION postgis SCHEMA gis;
    SET LOCAL search_path = public, gis;
    SELECT setseed(0.4);
    CREATE TABLE coordinates AS
    SELECT id, CASE WHEN id NOT IN (7, 8) THEN point(10 + id % 3 * 2 + random(), 60 + random())
        END AS location
    FROM generate_series(1, 90) id;
    CREATE TABLE geometries AS
    SELECT id, CASE id WHEN 8 THEN 'POINT EMPTY' ELSE ST_SetSRID(location::geometry, 4326) END AS location
    FROM coordinates;
    CREATE TABLE geographies AS SELECT id, location::geography FROM geometries;
    CREATE TABLE projected AS
    SELECT id, ST_Transform(location, 3857)::geometry(Point, 3857) AS location FROM geometries WHERE id <> 8;
"""
STATEMENTS = [
    "SELECT * FROM cluster.assign('{table}', cluster.kmeans(3{metric})) ORDER BY id",
    "SELECT * FROM cluster.assign('{table}', cluster.dbscan(20000, 3{metric})) ORDER BY id",
    "SELECT * FROM cluster.assign('{table}', cluster.agglomerative(3{metric})) ORDER BY id",
    "SELECT * FROM cluster.assign('{table}', cluster.auto(3{metric})) ORDER BY id",
    "SELECT * FROM cluster.assign('SELECT *, id % 2 AS g"
    " FROM {table}', cluster.kmeans(2{metric}), group_by => '{{g}}') ORDER BY id",
    "SELECT cluster.assignment(location, cluster.hdbscan(5{metric})) OVER () FROM {table} ORDER BY id",
    "SELECT cluster.predict(m, t), cluster.distance(m, location), (cluster.info(m)).metric FROM {table} t,"
    " (SELECT cluster.fit_from('{table}', cluster.kmeans(3{metric}))::text::cluster.model"
    " AS m OFFSET 0) f ORDER BY id",
    "SELECT * FROM cluster.clusters((SELECT cluster.fit(location,"
    " cluster.kmedoids(3{metric})) FROM {table}))",
    "SELECT * FROM cluster.choose_k('{table}', cluster.kmeans(NULL{metric}), ks => '{{2,3}}')",
    "SELECT * FROM cluster.k_distances('{table}', cluster.dbscan(NULL{metric}))",
    "SELECT height FROM cluster.merges('{table}', cluster.agglomerative(NULL{metric}))",
    "SELECT cluster.quality(location, id % 3 + 1, cluster.kmeans(3{metric})) FROM {table}",
    "SELECT cluster.distance_between(a.location, b.location{metric})"
    " FROM {table} a, {table} b WHERE b.id = 1 ORDER BY a.id",
    "SELECT * FROM cluster.profile('{table}', cluster.fit_from('{table}', cluster.kmeans(3{metric})))",
    "SELECT r.quality, r.reason FROM generate_series(1, 2) i,"
    " cluster.refresh('{table}_seg' || left('', i), '{table}', cluster.kmeans(3{metric})) r",
]
SHAPES = [
    "POINT Z (1 2 3)",
    "POINT ZM (1 2 3 4)",
    "MULTIPOINT (0 0, 2 4)",
    "LINESTRING M (0 0 1, 0 3 1, 1 3 1)",
    "POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (1 1, 4 1, 4 4, 1 1))",
    "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), ((5 5, 8 5, 8 8, 5 5)))",
]


@pytest.fixture(scope="module")
def postgis_connection() -> Iterator[Connection]:
    with connect() as connection, connection.transaction(force_rollback=True):
        if not fetch_scalar(
            connection, "SELECT count(*) FROM pg_available_extensions WHERE name = 'postgis'"
        ):
            pytest.skip("PostGIS is not installed for this server")
        connection.execute(PLACES)
        yield connection


@pytest.fixture
def places(postgis_connection):
    with postgis_connection.transaction(force_rollback=True):
        yield postgis_connection


@pytest.mark.parametrize("statement", STATEMENTS, ids=range(len(STATEMENTS)))
def test_geographic_types_default_to_haversine(places, statement):
    expected = places.execute(
        statement.format(table="coordinates", metric=", metric => 'haversine'")
    ).fetchall()
    for table in ("geometries", "geographies"):
        assert places.execute(statement.format(table=table, metric="")).fetchall() == expected


@pytest.mark.parametrize("statement", STATEMENTS, ids=range(len(STATEMENTS)))
def test_explicit_euclidean_metric_is_planar(places, statement):
    expected = places.execute(statement.format(table="coordinates", metric="")).fetchall()
    assert (
        places.execute(statement.format(table="geometries", metric=", metric => 'euclidean'")).fetchall()
        == expected
    )


def test_distances_equal_those_of_postgis(places):
    for table, expected in (
        ("geographies", "ST_Distance(a.location, b.location, false)"),
        ("projected", "ST_Distance(a.location, b.location)"),
    ):
        error = f"max(abs(cluster.distance_between(a.location, b.location) - {expected}))"
        assert fetch_scalar(places, f"SELECT {error} FROM {table} a, {table} b") < 0.01


def test_dbscan_equals_postgis(places):
    rows = places.execute("""
        SELECT cluster, ST_ClusterDBSCAN(location, 20000, 2) OVER ()
        FROM cluster.assign('projected', cluster.dbscan(20000, 2)) JOIN projected USING (id) WHERE id <> 7
    """).fetchall()
    assert len(set(rows)) == len({row[0] for row in rows}) == len({row[1] for row in rows}) > 3


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "expression", ["%(shape)s::geometry", "postgis_addbbox(%(shape)s::geometry)", "%(shape)s::geography"]
)
def test_shape_is_its_centroid(places, shape, expression):
    [(numbers, x, y)] = places.execute(
        f"SELECT cluster.numbers({expression}), ST_X(c), ST_Y(c)"
        f" FROM CAST(ST_Centroid({expression}) AS geometry) c",
        {"shape": shape},
    )
    assert numbers == [x, y]


@pytest.mark.parametrize("shape", ["POINT EMPTY", "POLYGON EMPTY", "GEOMETRYCOLLECTION (POINT EMPTY)"])
def test_empty_shape_is_null(places, shape):
    assert fetch_scalar(places, "SELECT cluster.fit(%s::geometry, cluster.kmeans(1))", shape) is None


@pytest.mark.parametrize("table", ["geometries", "geographies", "projected"])
def test_rules_select_their_rows(places, table):
    places.execute("SET LOCAL search_path = public")
    model = f"cluster.fit_from('{table}', cluster.kmeans(3))"
    rules = places.execute(
        f"SELECT rule, round(rows * recall / precision) FROM cluster.rules('{table}', {model})"
    ).fetchall()
    assert len(rules) == 3
    for rule, row_count in rules:
        assert fetch_scalar(places, f"SELECT count(*) FROM {table} WHERE {rule}") == row_count


def test_streamed_fit_checks_srid(places):
    source = "SELECT ST_Point(a, b, CASE id WHEN {} THEN 3857 ELSE 4326 END) AS location FROM points"
    query = (
        "SELECT path, metric FROM cluster.info(cluster.fit_from($${}$$, cluster.kmeans(2,"
        " max_iterations => 1)))"
    )
    places.execute("SET LOCAL cluster.max_memory = '6MB'")
    assert places.execute(query.format(source.format(0))).fetchall() == [("streamed", "haversine")]
    with pytest.raises(errors.DataException, match="mixed SRIDs 3857 and 4326"):
        places.execute(query.format(source.format(200000)))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            "cluster.assign('TABLE geometries UNION ALL TABLE projected', cluster.kmeans(2))",
            'mixed SRIDs 3857 and 4326 in "location"',
        ),
        (
            "projected t, cluster.predict(cluster.fit_from('geometries', cluster.kmeans(2)), t)",
            'found SRID 3857 in "location", expected 4326',
        ),
        (
            "cluster.predict((SELECT cluster.fit((50, 10), cluster.kmeans(1, 'haversine')))"
            ", ST_Point(10, 50))",
            "fitted on a latitude and then a longitude",
        ),
        (
            "cluster.assign('geometries', cluster.agglomerative(2, linkage => 'ward'))",
            "with metric 'haversine'",
        ),
        (
            "cluster.assign('SELECT *, now() AS at FROM geometries', cluster.kmeans(2))",
            "converts it to meters",
        ),
        (
            "cluster.assign('SELECT *, now() AS at FROM projected', cluster.kmeans(2))",
            "converts it to map units",
        ),
        ("cluster.assign('SELECT *, location AS other FROM geometries', cluster.kmeans(2))", "one position"),
    ],
)
def test_invalid_input_is_error(places, statement, message):
    with pytest.raises(errors.Error, match=message):
        places.execute(f"SELECT * FROM {statement}")


@pytest.mark.parametrize("table", ["geographies", "projected"])
def test_time_is_weighted_in_map_units(places, table):
    source = f"SELECT id, location, timestamp '2025-01-01' + id % 2 * interval '1 day' AS at FROM {table}"
    query = (
        "SELECT count(DISTINCT (cluster, id % 2))"
        " FROM cluster.assign($${}$$, cluster.kmeans(2, feature_weights => '{}'))"
        " WHERE cluster IS NOT NULL"
    )
    assert fetch_scalar(places, query.format(source, '{"at": 100}')) == 2
    assert fetch_scalar(places, query.format(source, '{"at": 0.01}')) == 4


@pytest.mark.parametrize("table", ["geometries", "geographies", "projected"])
def test_to_sql_equals_predict(places, table):
    places.execute(f"""
        CREATE VIEW events AS SELECT id, id % 7 AS hour, location FROM {table};
        CREATE TABLE models AS
        SELECT cluster.fit_from('events', cluster.kmeans(5, feature_weights => '{{"hour": 20000}}')) AS m
    """)
    expression = fetch_scalar(places, "SELECT cluster.to_sql(m) FROM models")
    query = f"SELECT count(*) FROM models, events t WHERE {expression} IS DISTINCT FROM cluster.predict(m, t)"
    assert fetch_scalar(places, query) == 0
    assert (
        fetch_scalar(
            places, "SELECT count(*) FROM models, events t, cluster.contributions(m, t) WHERE id = 1"
        )
        == 3
    )
    assert places.execute(
        "SELECT * FROM cluster.profile('SELECT *, id % 2 AS g FROM events', label => 'g')"
    ).fetchall()
