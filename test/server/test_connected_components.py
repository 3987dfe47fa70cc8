"""cluster.connected_components, and the argument `nodes`."""

import math
import random
import uuid

import pytest
from psycopg import errors

from backend import fetch_scalar
from targets import fetch_rows, run_refresh

ON_PAIRS = "cluster.connected_components(metric => 'precomputed')"
TABLES = """
    CREATE TABLE people (id int PRIMARY KEY, name text);
    INSERT INTO people SELECT id, 'p' || id FROM generate_series(1, 7) id;
    CREATE TABLE pairs (a, b, distance) AS VALUES (1, 2, 0.1), (3, 2, 0.5), (4, 5, 0.2), (5, 4, 0.2);
"""


@pytest.fixture
def tables(session):
    with session.transaction(force_rollback=True):
        session.execute(TABLES)
        yield session


def find_components(keys, pairs):
    components = {key: frozenset([key]) for key in keys}
    for a, b in pairs:
        merged = components[a] | components[b]
        components |= dict.fromkeys(merged, merged)
    return set(components.values())


def fetch_clusters(session, arguments):
    """The keys of each cluster, by cluster number. The numbers must be 1 to k, by descending size."""
    rows = fetch_rows(
        session, f"SELECT cluster, array_agg(id) FROM cluster.assign({arguments}) GROUP BY 1 ORDER BY 1"
    )
    assert [number for number, _ in rows] == list(range(1, len(rows) + 1))
    sizes = [len(keys) for _, keys in rows]
    assert sizes == sorted(sizes, reverse=True)
    return [frozenset(keys) for _, keys in rows]


@pytest.mark.parametrize(
    ("column_type", "key_type", "make_key"),
    [
        ("int", "bigint", lambda n: n - 100),
        ("bigint", "bigint", lambda n: n << 50),
        ("text", "text", lambda n: f"é{n}" * (n % 50)),
        ("uuid", "uuid", lambda n: uuid.UUID(int=n * 0x0123456789ABCDEF0123456789ABCD)),
        ("numeric", "text", str),
    ],
)
def test_pairs_match_reference(session, column_type, key_type, make_key):
    generator = random.Random(1)
    keys = [make_key(n) for n in range(250)]
    pairs = [generator.choices(keys, k=2) for _ in range(130)]
    session.execute(f"CREATE TEMP TABLE edges (a {column_type}, b {column_type})")
    session.execute(f"CREATE TEMP TABLE vertices (key {column_type})")
    session.cursor().executemany("INSERT INTO edges VALUES (%s, %s)", pairs)
    session.cursor().executemany("INSERT INTO vertices VALUES (%s)", [[key] for key in keys])
    arguments = f"{ON_PAIRS}, key_type => NULL::{key_type}"
    assert set(fetch_clusters(session, f"'edges', {arguments}")) == find_components(
        set().union(*pairs), pairs
    )
    clusters = fetch_clusters(session, f"'edges', {arguments}, nodes => 'vertices'")
    assert set(clusters) == find_components(keys, pairs)
    # Neither the order of the pairs nor the type of the keys changes a number.
    as_text = fetch_clusters(
        session,
        f"'SELECT b::text, a::text FROM edges ORDER BY 1', {ON_PAIRS}, key_type => NULL::text,"
        " nodes => 'SELECT key::text FROM vertices'",
    )
    assert as_text == [set(map(str, cluster)) for cluster in clusters]


@pytest.mark.parametrize("group_by", ["NULL", "'{g}'"])
def test_pairs_without_distances_match_pairs_with_distances(session, group_by):
    """Only pairs with distances are stored in a matrix."""
    generator = random.Random(3)
    session.execute("CREATE TEMP TABLE edges (g int, a int, b int)")
    session.cursor().executemany(
        "INSERT INTO edges VALUES (%s, %s, %s)",
        [(generator.randrange(3), *generator.choices(range(900), k=2)) for _ in range(500)],
    )
    columns = "a, b" if group_by == "NULL" else "g, a, b"
    actual, expected = (
        fetch_rows(session, f"SELECT * FROM cluster.assign('{source}', {ON_PAIRS}, group_by => {group_by})")
        for source in (f"SELECT {columns} FROM edges", f"SELECT {columns}, 1.0 AS distance FROM edges")
    )
    assert actual == expected


@pytest.mark.parametrize(
    "key",
    [
        "i",
        "-i",
        "i * 37 % 3001 - 1500",
        "CASE WHEN i % 700 = 0 THEN i + 4096 * 4096 ELSE i END",
        "CASE i WHEN 900 THEN 9223372036854775807 WHEN 1800 THEN -9223372036854775808 ELSE i END",
    ],
)
def test_integer_keys_match_text_keys(session, key):
    """A short range of integers is indexed directly, until a key is outside it."""
    session.execute(f"""
        CREATE TEMP TABLE edges AS
        SELECT ({key})::bigint AS a, i / 3 AS b FROM generate_series(1, 3000::bigint) i""")
    actual, expected = (
        fetch_clusters(session, f"'{source}', {ON_PAIRS}, key_type => NULL::text")
        for source in ("edges", "SELECT a::text, b::text FROM edges")
    )
    assert actual == expected


def test_eps_selects_pairs(tables):
    arguments = "'pairs', cluster.connected_components({}, 'precomputed')"
    assert set(fetch_clusters(tables, arguments.format(0.2))) == find_components(
        range(1, 6), [(1, 2), (4, 5)]
    )
    assert fetch_clusters(tables, arguments.format("NULL")) == [{1, 2, 3}, {4, 5}]


def test_features_match_reference_for_any_weight(session):
    generator = random.Random(2)
    points = [(generator.random(), generator.random()) for _ in range(150)]
    points += points[:5]
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, x float8, y float8, w float8 DEFAULT 0.001)")
    session.cursor().executemany(
        "INSERT INTO t VALUES (%s, %s, %s)", [(i, *point) for i, point in enumerate(points)]
    )
    for eps in (0.07, None):
        method = f"cluster.connected_components({eps or ''})"
        pairs = [
            (i, j)
            for i, a in enumerate(points)
            for j, b in enumerate(points[:i])
            if math.dist(a, b) <= (eps or 0)
        ]
        clusters = fetch_clusters(session, f"'t', {method}, weight => 'w'")
        assert set(clusters) == find_components(range(len(points)), pairs)
        model = f"cluster.fit_from('t', {method}, weight => 'w')::text::cluster.model"
        assert fetch_clusters(session, f"'t', {model}") == clusters
        assert fetch_scalar(session, f"SELECT cluster.predict({model}, ARRAY[5, 5])") == 0


def test_many_clusters_have_the_numbers_of_the_model(session):
    session.execute("""
        CREATE TEMP TABLE t AS
        SELECT id, ARRAY(SELECT sin(id % 1100 * j)::real FROM generate_series(1, 240) j) AS v
        FROM generate_series(1, 1200) id""")
    method = "cluster.connected_components(0.01)"
    clusters = fetch_clusters(session, f"'t', {method}")
    assert len(clusters) == 1100
    assert fetch_clusters(session, f"'t', cluster.fit_from('t', {method})") == clusters


def test_nodes_of_groups(tables):
    query = f"""
        SELECT array_agg(id ORDER BY id), max(cluster) FROM cluster.assign(
            'SELECT a, b, a > 3 AS g FROM pairs', {ON_PAIRS}, group_by => '{{g}}',
            nodes => 'SELECT id, id > 2 AS g FROM people')"""
    # Key 3 is in both groups, and the second has the clusters (4, 5), 3, 6 and 7.
    assert fetch_rows(tables, query) == [([1, 2, 3, 3, 4, 5, 6, 7], 4)]


@pytest.mark.parametrize(
    ("query", "without_nodes", "with_nodes"),
    [
        ("SELECT k FROM cluster.info(cluster.fit_from('pairs', " + ON_PAIRS + "{}))", 2, 4),
        (
            "SELECT count(*) FROM cluster.assign('pairs', cluster.dbscan(1, 2, 'precomputed'){})"
            " WHERE cluster = 0",
            0,
            2,
        ),
        ("SELECT count(*) FROM cluster.k_distances('pairs', " + ON_PAIRS + "{}) WHERE distance > 1", 0, 2),
        (
            "SELECT count(*) FROM cluster.merges('pairs',"
            " cluster.agglomerative(linkage => 'single', metric => 'precomputed'){})",
            4,
            6,
        ),
    ],
)
def test_nodes_add_items(tables, query, without_nodes, with_nodes):
    assert fetch_scalar(tables, query.format("")) == without_nodes
    assert fetch_scalar(tables, query.format(", nodes => 'people'")) == with_nodes


def test_refresh_keeps_numbers(tables):
    def refresh():
        return run_refresh(tables, "nodes => 'people'", "SELECT a, b FROM pairs", ON_PAIRS)

    assert refresh().rows == 7
    before = dict(fetch_rows(tables, "SELECT id, cluster FROM seg"))
    assert not refresh().refitted
    tables.execute("INSERT INTO people VALUES (8); INSERT INTO pairs VALUES (6, 4)")
    run = refresh()
    assert (run.rows_moved, run.rows_added) == (1, 1)
    assert dict(fetch_rows(tables, "SELECT id, cluster FROM seg")) == before | {6: before[4], 8: 5}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (f"'pairs', {ON_PAIRS}, nodes => 'pairs'", errors.InvalidParameterValue, "key column"),
        (
            f"'pairs', {ON_PAIRS}, nodes => 'SELECT name FROM people'",
            errors.DatatypeMismatch,
            '"name" of "nodes"',
        ),
        (f"'pairs', {ON_PAIRS}, nodes => 'SELECT NULL::int'", errors.NullValueNotAllowed, '"nodes"'),
        (
            f"'SELECT a, b, 1 AS g FROM pairs', {ON_PAIRS}, group_by => '{{g}}', nodes => 'people'",
            errors.UndefinedColumn,
            '"g"',
        ),
        ("'points', cluster.kmeans(2), nodes => 'people'", errors.InvalidParameterValue, "'precomputed'"),
        (
            "'SELECT a, b FROM pairs', cluster.connected_components(1, 'precomputed')",
            errors.InvalidParameterValue,
            "no distance",
        ),
        (
            "'SELECT a, b FROM pairs', cluster.dbscan(1, 2, 'precomputed')",
            errors.InvalidParameterValue,
            "3 source",
        ),
        (
            f"'SELECT id, a, b FROM people, pairs', {ON_PAIRS}",
            errors.InvalidParameterValue,
            "a pair or an item",
        ),
    ],
)
def test_invalid_arguments(tables, arguments, error, message):
    with pytest.raises(error, match=message):
        tables.execute(f"SELECT * FROM cluster.assign({arguments})")
