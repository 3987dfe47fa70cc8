"""ALTER EXTENSION UPDATE keeps what users built on 0.1.0, and ends with the catalog of a fresh install."""

import psycopg
import pytest

from backend import fetch_scalar
from clients import ROOT, copy_database, run_psql

UPDATE = "ALTER EXTENSION pg_clustering UPDATE"
DUMP = (ROOT / "test/server/fixtures/release_0_1_0.sql").read_text()

# Each kind of object that stores a call, with positional, named and omitted arguments.
DEPENDENTS = """
    SELECT model FROM fixtures WHERE name = 'kmeans' \\gset
    CREATE TABLE models AS SELECT name, model::cluster.model FROM fixtures;
    CREATE VIEW assigned AS
        SELECT * FROM cluster.assign('public.shoppers', cluster.kmeans(3), features => '{x,y}');
    CREATE VIEW described AS
        SELECT name, i.*, f.* FROM models, cluster.info(model) i, unnest(i.features) WITH ORDINALITY f
        WHERE name = 'kmeans';
    CREATE VIEW selected AS SELECT name, (cluster.info(model)).k, model::jsonb -> 'fit' AS fit FROM models;
    CREATE MATERIALIZED VIEW materialized AS
        SELECT * FROM cluster.assign('public.visitors', cluster.kmeans(seed => 1, k => 2));
    CREATE TABLE scored (
        id int, x float8, y float8, method cluster.method DEFAULT cluster.kmeans(2, missing => 'skip'),
        segment int GENERATED ALWAYS AS (cluster.predict(:'model', ARRAY[x, y])) STORED);
    CREATE INDEX by_segment ON scored (cluster.predict(:'model', ARRAY[y, x]));
    INSERT INTO scored (id, x, y) SELECT id, x, y FROM shoppers;
    CREATE VIEW indexed AS SELECT id FROM scored WHERE cluster.predict(:'model', ARRAY[y, x]) = 1;
    CREATE FUNCTION count_assigned() RETURNS bigint
        RETURN (SELECT count(*) FROM cluster.assign('public.visitors', cluster.kmeans(3)));
"""
RELATIONS = [
    "models",
    "assigned",
    "described",
    "selected",
    "materialized",
    "scored",
    "indexed",
    "segments_named",
]

CATALOG = """
    WITH members AS (
        SELECT classid, objid FROM pg_depend
        WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_clustering'))
    SELECT pg_describe_object(classid, objid, 0),
           (SELECT description FROM pg_description WHERE (classoid, objoid) = (classid, objid)),
           ARRAY(SELECT DISTINCT pg_describe_object(refclassid, refobjid, refobjsubid) || deptype::text
                 FROM pg_depend d WHERE (d.classid, d.objid) = (m.classid, m.objid) ORDER BY 1),
           (SELECT jsonb_build_array(
                       to_jsonb(p) - '{oid,pronamespace,prorettype}'::text[]
                                   - '{proargtypes,proallargtypes,proargdefaults}'::text[],
                       pg_get_function_arguments(oid), pg_get_function_result(oid))
            FROM pg_proc p WHERE (tableoid, oid) = (classid, objid)),
           (SELECT to_jsonb(a) FROM pg_aggregate a WHERE classid = 'pg_proc'::regclass AND aggfnoid = objid),
           (SELECT to_jsonb(t) - '{oid,typnamespace,typrelid,typarray,typelem}'::text[]
                   || jsonb_build_object('columns', ARRAY(
                          SELECT format('%s %s', attname, atttypid::regtype)
                          FROM pg_attribute WHERE attrelid = typrelid ORDER BY attnum))
            FROM pg_type t WHERE (tableoid, oid) = (classid, objid)),
           (SELECT (castfunc::regprocedure, castcontext, castmethod)::text
            FROM pg_cast WHERE (tableoid, oid) = (classid, objid)),
           (SELECT (evtevent, evtfoid::regproc, evtenabled, evttags)::text
            FROM pg_event_trigger WHERE (tableoid, oid) = (classid, objid))
    FROM members m
    UNION ALL
    SELECT nspname, nspacl::text, initprivs::text[], NULL, NULL, NULL, NULL, NULL
    FROM pg_namespace n JOIN pg_init_privs ON objoid = n.oid WHERE nspname = 'cluster'
    ORDER BY 1
"""


@pytest.fixture
def old(new_database, open_session):
    """A database that has the script of 0.1.0, and values and refresh targets that its library stored."""
    database = new_database()
    run_psql(database, DUMP.replace("WITH SCHEMA cluster;", "WITH SCHEMA cluster VERSION '0.1.0';"))
    run_psql(database, DEPENDENTS)
    session = open_session(database)
    assert (
        fetch_scalar(session, "SELECT extversion FROM pg_extension WHERE extname = 'pg_clustering'")
        == "0.1.0"
    )
    return session


def read_relations(session):
    session.execute("SET enable_seqscan = off; REFRESH MATERIALIZED VIEW materialized")
    assert "by_segment" in str(session.execute("EXPLAIN TABLE indexed").fetchall())
    assert fetch_scalar(session, "SELECT count_assigned()") == 36
    contents = {
        name: fetch_scalar(session, f"SELECT array_agg(r::text ORDER BY r::text) FROM {name} r")
        for name in RELATIONS
    }
    assert all(contents.values())
    return contents


def check_dependents(session, expected, copy):
    assert read_relations(session) == expected
    session.execute("DELETE FROM scored; INSERT INTO scored (id, x, y) SELECT id, x, y FROM shoppers")
    assert read_relations(session) == expected
    restored = read_relations(copy())
    # Input may respell a model.
    assert restored | {"models": None} == expected | {"models": None}


@pytest.fixture
def copy(old, new_database, open_session):
    return lambda: open_session(copy_database(old.info.dbname, new_database()))


def test_upgrade_keeps_stored_values_and_dependent_objects(old, copy):
    expected = read_relations(old)
    old.execute(UPDATE)
    check_dependents(old, expected, copy)
    # The fixtures hold what the library of 0.1.0 predicted.
    differing = """
        SELECT array_agg(name) FROM fixtures
        WHERE answers -> 'predict' IS DISTINCT FROM answers(model::cluster.model, probe) -> 'predict'
    """
    assert fetch_scalar(old, differing) is None

    old.execute("CALL refresh_targets(true)")
    assert fetch_scalar(old, "SELECT array_agg(run ORDER BY run) FROM segments_runs") == [1, 2, 3]
    assert read_relations(old)["segments_named"] == expected["segments_named"]
    assert fetch_scalar(old, "SELECT reloptions FROM pg_class WHERE relname = 'by_shop_named'") == [
        "security_invoker=true"
    ]


def test_upgrade_rejects_a_view_whose_dump_would_not_restore(old):
    old.execute(
        "CREATE VIEW numbered AS SELECT i.ordinality FROM models, cluster.info(model) WITH ORDINALITY i"
    )
    with pytest.raises(psycopg.errors.DependentObjectsStillExist, match=r"not restore: public\.numbered\."):
        old.execute(UPDATE)


def test_scheduled_refresh_runs_before_extension_update(old):
    old.execute("CALL refresh_targets(true)")
    old.execute(UPDATE)
    old.execute("CALL refresh_targets(true)")
    assert fetch_scalar(old, "SELECT array_agg(run ORDER BY run) FROM segments_runs") == [1, 2, 3, 4]


def test_upgraded_catalog_equals_fresh_one(old, session):
    fresh = session.execute(CATALOG).fetchall()
    assert old.execute(CATALOG).fetchall() != fresh
    old.execute(UPDATE)
    assert old.execute(CATALOG).fetchall() == fresh


def test_signature_can_be_extended_with_dependent_objects(old, open_session):
    expected = read_relations(old)
    old.execute((ROOT / "sql/extension/upgrade/extend_signature.sql").read_text())
    old.execute("""
        CALL pg_temp.extend_signature('cluster.kmeans'::regproc, 'added jsonb DEFAULT NULL');
        CALL pg_temp.extend_signature('cluster.predict'::regproc, 'added integer DEFAULT 1');
        CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT added float8');
        CALL pg_temp.extend_signature('cluster.clusters'::regproc, new_columns => 'added float8');
    """)
    session = open_session(old.info.dbname)
    assert read_relations(session) == expected
    session.execute("DELETE FROM scored; INSERT INTO scored (id, x, y) SELECT id, x, y FROM shoppers")
    assert read_relations(session) == expected
    assert fetch_scalar(session, "SELECT cluster.kmeans(2, added => NULL)::text = cluster.kmeans(2)::text")
    query = (
        "SELECT count(*), count(i.added), count(c.added) "
        "FROM models, cluster.info(model) i, cluster.clusters(model) c"
    )
    assert session.execute(f"{query} WHERE models.name = 'kmeans'").fetchone() == (3, 0, 0)
