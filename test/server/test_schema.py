"""CREATE EXTENSION exposes nothing that was in a schema named "cluster"."""

import pytest
from psycopg.errors import DuplicateSchema

from backend import connect, fetch_scalar
from clients import copy_database

CREATE = "CREATE EXTENSION pg_clustering"


@pytest.fixture(scope="module", autouse=True)
def _roles():
    with connect() as owner:
        owner.execute("CREATE ROLE schema_writer; CREATE ROLE schema_other")


@pytest.fixture
def empty(new_database, open_session):
    return open_session(new_database())


def has_privilege(session, role, privilege):
    return fetch_scalar(session, "SELECT has_schema_privilege(%s, 'cluster', %s)", role, privilege)


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("CREATE TABLE cluster.nodes (name text)", "table cluster.nodes|table nodes"),
        ("CREATE FUNCTION cluster.f() RETURNS int LANGUAGE sql SECURITY DEFINER RETURN 1", "function"),
        ("CREATE TYPE cluster.state AS ENUM ()", "type"),
        ("GRANT USAGE ON SCHEMA cluster TO schema_writer", "USAGE to schema_writer"),
        ("GRANT CREATE ON SCHEMA cluster TO PUBLIC", "CREATE to PUBLIC"),
    ],
)
def test_schema_in_use_is_rejected(empty, setup, cause):
    empty.execute(f"CREATE SCHEMA cluster; {setup}")
    with pytest.raises(DuplicateSchema, match=cause):
        empty.execute(CREATE)
    assert not has_privilege(empty, "schema_other", "USAGE")


@pytest.mark.parametrize(
    "setup",
    [
        "CREATE SCHEMA cluster",
        "CREATE SCHEMA cluster AUTHORIZATION schema_writer",
        f"{CREATE}; DROP EXTENSION pg_clustering",
        "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO schema_writer",
    ],
)
def test_empty_schema_is_accepted(empty, setup):
    empty.execute(f"{setup}; {CREATE}; SET ROLE schema_other")
    assert fetch_scalar(empty, "SELECT cluster.kmeans(2)::jsonb ->> 'k'") == "2"


@pytest.mark.parametrize(
    "script",
    [
        f"{CREATE}; GRANT CREATE ON SCHEMA cluster TO schema_writer",
        f"""CREATE SCHEMA cluster; GRANT CREATE ON SCHEMA cluster TO schema_writer;
            {CREATE} VERSION '0.1.0'; ALTER EXTENSION pg_clustering UPDATE""",
    ],
    ids=["fresh", "upgraded"],
)
def test_dump_keeps_objects_and_grants_of_schema(empty, new_database, open_session, script):
    empty.execute(f"{script}; CREATE TABLE cluster.nodes AS SELECT 7 AS id")
    restored = open_session(copy_database(empty.info.dbname, new_database()))
    assert has_privilege(restored, "schema_writer", "CREATE")
    assert not has_privilege(restored, "schema_other", "CREATE")
    assert fetch_scalar(restored, "SELECT id FROM cluster.nodes") == 7
