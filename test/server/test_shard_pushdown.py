"""The path is 'sharded' only if the aggregates run on the foreign server, which here is this one."""

import pytest

from backend import connect, fetch_scalar
from test_streamed_fit import LOG_PLANS

SETUP = """
    CREATE EXTENSION pg_clustering; CREATE EXTENSION postgres_fdw;
    CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '{host}', port '{port}', dbname 'pushdown', extensions 'pg_clustering');
    CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
    CREATE TYPE color AS ENUM ('red', 'blue');
    CREATE DOMAIN amount AS float8;
"""


@pytest.fixture(scope="module", autouse=True)
def _database():
    with connect() as admin:
        admin.execute("CREATE DATABASE pushdown")
        with connect("pushdown") as connection:
            connection.execute(SETUP.format(host=admin.info.host, port=admin.info.port))
        yield
        admin.execute("DROP DATABASE pushdown WITH (FORCE)")


@pytest.fixture
def coordinator(open_session):
    connection = open_session("pushdown")
    yield connection
    connection.execute("DROP TABLE IF EXISTS stored; DROP FOREIGN TABLE IF EXISTS shard CASCADE")


def create_shard(coordinator, columns, values, extensions="pg_clustering"):
    coordinator.execute(
        f"CREATE TABLE stored ({columns}); INSERT INTO stored SELECT {values} FROM generate_series(1, 500) i;"
        f"CREATE FOREIGN TABLE shard ({columns}) SERVER loopback OPTIONS (table_name 'stored');"
        f"ALTER SERVER loopback OPTIONS (SET extensions '{extensions}')"
    )


def fit_shard(coordinator):
    """Returns the path and the notices, and checks the path against the SQL that was sent."""
    notices = []
    coordinator.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    coordinator.execute(LOG_PLANS)
    path = fetch_scalar(
        coordinator, "SELECT path FROM cluster.info(cluster.fit_from('shard', cluster.kmeans(2)))"
    )
    text = "\n".join(notices)
    for aggregate in ("sample", "binary_step"):
        assert (f"Remote SQL: SELECT cluster.{aggregate}(" in text) == (path == "sharded")
    assert ("are fetched" in text) == (path != "sharded")
    assert "centers" not in text
    return path, text


@pytest.mark.parametrize(
    ("extension", "column", "values"),
    [("vector", "x vector(2)", "ARRAY[i % 3, i % 5]"), ("citext", "x citext", "'kind ' || i % 3")],
)
def test_type_of_extension_ships_only_if_listed(coordinator, extension, column, values):
    if not fetch_scalar(
        coordinator, "SELECT count(*) FROM pg_available_extensions WHERE name = %s", extension
    ):
        pytest.skip(f"{extension} is not installed")
    coordinator.execute(f"CREATE EXTENSION {extension}")
    create_shard(coordinator, column, values)
    path, notices = fit_shard(coordinator)
    assert path == "memory"
    assert f'option "extensions" lacks "{extension}"' in notices
    coordinator.execute(f"ALTER SERVER loopback OPTIONS (SET extensions ' {extension} , \"pg_clustering\"')")
    assert fit_shard(coordinator)[0] == "sharded"


def test_similar_extension_name_does_not_count(coordinator):
    create_shard(coordinator, "x float8", "i", extensions="pg_clustering_tools")
    path, notices = fit_shard(coordinator)
    assert path == "memory"
    assert 'option "extensions" lacks "pg_clustering"' in notices


@pytest.mark.parametrize(
    ("columns", "values", "reason"),
    [
        ("x color", "(enum_range(NULL::color))[1 + i % 2]", 'column "x" of type color'),
        ("x amount", "i", 'column "x" of type amount'),
    ],
)
def test_notice_names_what_does_not_ship(coordinator, columns, values, reason):
    create_shard(coordinator, columns, values)
    path, notices = fit_shard(coordinator)
    assert path == "memory"
    assert reason in notices


def test_table_with_inheritance_child_is_fetched(coordinator):
    create_shard(coordinator, "x float8", "i")
    coordinator.execute("CREATE TABLE child () INHERITS (shard)")
    path, notices = fit_shard(coordinator)
    assert path == "memory"
    assert "the planner does not ship" in notices


def test_built_in_types_ship(coordinator):
    create_shard(
        coordinator,
        'a numeric, b int[], c point, d char(4) COLLATE "POSIX", e varchar COLLATE "C", f boolean',
        "i, ARRAY[i, i % 7], point(i, 1), 'd' || i % 2, 'e' || i % 3, i % 2 = 0",
    )
    assert fit_shard(coordinator)[0] == "sharded"
