"""The administrator's limits hold however the library is loaded, and a parallel plan shares one budget."""

import psycopg
import pytest

from backend import connect, fetch_scalar, wait_until

LIMITS = ["cluster.max_memory", "cluster.max_server_memory"]
LOAD_LIBRARY = "SELECT cluster.kmeans(2)"
PARALLEL_PLAN = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off
"""


@pytest.fixture
def database(observer, new_database):
    """A database with a stored model, and a function that loads the library only where it runs."""
    name = new_database()
    observer.execute("CREATE ROLE limited LOGIN")
    with connect(name) as session:
        session.execute("""
            CREATE EXTENSION pg_clustering;
            CREATE TABLE numbers AS SELECT generate_series(1, 20000) AS id;
            CREATE TABLE models AS SELECT cluster.fit(id, cluster.kmeans(2)) AS model FROM numbers;
            CREATE FUNCTION load_and_show(name text, id integer) RETURNS text PARALLEL SAFE LANGUAGE plpgsql
                AS 'BEGIN PERFORM cluster.kmeans(2); RETURN current_setting(name); END';
            GRANT SELECT ON numbers, models TO PUBLIC; ANALYZE
        """)
    yield name
    observer.execute("DROP ROLE limited")


@pytest.fixture(params=["DATABASE {}", "ROLE limited", "ROLE limited IN DATABASE {}", "SYSTEM"])
def configured_database(request, observer, database):
    """Both limits are 3 MB for the role `limited`."""
    scope = request.param.format(database)

    def alter_limits(action, is_applied):
        for name in LIMITS:
            observer.execute(f"ALTER {scope} {action.format(name)}")
        observer.execute("SELECT pg_reload_conf()")
        if scope == "SYSTEM":
            wait_until(
                lambda: (fetch_scalar(observer, f"SHOW {LIMITS[1]}") == "3MB") == is_applied, "the reload"
            )

    observer.execute(LOAD_LIBRARY)
    alter_limits("SET {} = '3MB'", is_applied=True)
    yield database
    alter_limits("RESET {}", is_applied=False)


def get_limits(session):
    return [fetch_scalar(session, f"SHOW {name}") for name in LIMITS]


def test_limits_hold_when_leader_loads_in_parallel_plan(configured_database):
    with connect(configured_database, "limited") as session:
        session.execute(PARALLEL_PLAN)
        session.execute("SET cluster.threads = 1")
        query = "SELECT model, (SELECT count(*) FROM numbers) FROM models"
        assert "Gather" in str(session.execute(f"EXPLAIN {query}").fetchall())
        session.execute(query)
        assert get_limits(session) == ["3MB", "3MB"]
        assert fetch_scalar(session, "SHOW cluster.threads") == "1"


@pytest.mark.parametrize("command", ["SET {} = '1GB'", "SET {} = 'invalid'", "RESET {}"])
def test_placeholder_does_not_change_limits(configured_database, command):
    with connect(configured_database, "limited") as session:
        session.execute(PARALLEL_PLAN)
        for name in LIMITS:
            session.execute(command.format(name))
        for name in LIMITS:
            assert (
                fetch_scalar(session, f"SELECT max(load_and_show('{name}', id)) FROM numbers WHERE id < 9")
                == "3MB"
            )
        assert fetch_scalar(session, "SELECT count(*) FROM pg_settings WHERE name LIKE 'cluster.%'") == 0
        session.execute(LOAD_LIBRARY)
        assert get_limits(session) == ["3MB", "3MB"]


def test_connection_options_do_not_change_limits(configured_database):
    options = " ".join(f"-c {name}=1GB" for name in LIMITS)
    with psycopg.connect(
        dbname=configured_database, user="limited", options=options, autocommit=True
    ) as session:
        session.execute(LOAD_LIBRARY)
        assert get_limits(session) == ["3MB", "3MB"]
        session.execute("RESET ALL")
        assert get_limits(session) == ["3MB", "3MB"]


def test_unrelated_setting_with_prefix_is_kept(session):
    session.execute("SET cluster.region = 'eu'")
    session.execute(LOAD_LIBRARY)
    assert fetch_scalar(session, "SHOW cluster.region") == "eu"
    session.execute("SET cluster.zone = 'b'")


def test_workers_share_budget_with_their_leader(database):
    with connect(database) as session:
        session.execute(PARALLEL_PLAN)
        session.execute("""
            CREATE TABLE large AS SELECT cluster.fit((id, -id, id % 7), cluster.agglomerative(2)) AS model
            FROM generate_series(1, 30000) AS id
        """)
        session.execute("SET cluster.max_memory = '8MB'")
        in_worker = "SELECT count(cluster.predict(model, (1, 2, 3))) FROM large"
        assert "Gather" in str(session.execute(f"EXPLAIN {in_worker}").fetchall())
        assert fetch_scalar(session, in_worker) == 1
        # The cursor's remaining result takes 4 bytes for each row: 6 of the 8 MB.
        session.execute("SET cluster.max_memory = '256MB'; BEGIN")
        session.execute("""
            DECLARE labels CURSOR FOR
            SELECT cluster.label(id % 2, cluster.kmeans(2)) OVER () FROM generate_series(1, 1200000) AS id;
            FETCH 1 FROM labels; SET cluster.max_memory = '8MB'
        """)
        with pytest.raises(psycopg.errors.OutOfMemory, match=r"(?s)max_memory.*parallel worker"):
            session.execute(in_worker)
