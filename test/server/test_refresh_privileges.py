"""The tables and the view of a refresh target show a role no more than the source and their policies do."""

import pytest
from psycopg.errors import InsufficientPrivilege

from backend import connect, fetch_scalar
from clients import collect_notices

SETUP = """
    CREATE EXTENSION pg_clustering;
    GRANT CREATE ON SCHEMA public TO target_owner;
    SET ROLE target_owner;
    CREATE TABLE customers AS SELECT id, id % 2 AS shop, id % 7 AS a FROM generate_series(1, 100) id;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO tenant;
"""
ROW_HOLDING = ["dbscan(0.1, 2)", "hdbscan()", "agglomerative(2)", "divisive(2)", "kmedoids(2)"]
READ_MODEL = "SELECT count(model) FROM seg_runs"


@pytest.fixture(scope="module", autouse=True)
def _roles():
    with connect() as superuser:
        superuser.execute("CREATE ROLE target_owner; CREATE ROLE tenant LOGIN; CREATE ROLE job LOGIN")


@pytest.fixture
def owner(new_database, open_session):
    session = open_session(new_database())
    session.execute(SETUP)
    return session


@pytest.fixture
def tenant(owner, open_session):
    return open_session(owner.info.dbname, "tenant")


def run_refresh(session, method, source="customers", options=""):
    query = f"SELECT run FROM cluster.refresh('seg', %s::text, cluster.{method}{options})"
    return fetch_scalar(session, query, source)


def downgrade_view(owner):
    """Makes the view what 0.1.0 created."""
    owner.execute("ALTER VIEW seg_named RESET (security_invoker)")


@pytest.mark.parametrize("is_from_0_1_0", [False, True])
def test_view_of_names_follows_row_security(owner, tenant, is_from_0_1_0):
    run_refresh(owner, "kmeans(2)", options=", group_by => '{shop}'")
    owner.execute("ALTER TABLE seg ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON seg USING (shop = 0)")
    if is_from_0_1_0:
        downgrade_view(owner)
        assert fetch_scalar(tenant, "SELECT count(*) FROM seg_named") == 100
        run_refresh(owner, "kmeans(2)", options=", group_by => '{shop}'")
    assert (
        fetch_scalar(tenant, "SELECT count(*) FROM seg_named")
        == fetch_scalar(tenant, "SELECT count(*) FROM seg")
        == 50
    )


def test_reader_of_upgraded_view_keeps_its_columns_and_gains_no_other(owner, tenant):
    run_refresh(owner, "kmeans(2)")
    downgrade_view(owner)
    owner.execute("REVOKE ALL ON seg, seg_clusters FROM tenant; ALTER TABLE seg ADD note text")
    expected = tenant.execute("SELECT * FROM seg_named ORDER BY id").fetchall()
    run_refresh(owner, "kmeans(2)")
    assert tenant.execute("SELECT * FROM seg_named ORDER BY id").fetchall() == expected
    with pytest.raises(InsufficientPrivilege):
        tenant.execute("SELECT note FROM seg")


def test_explicit_choice_of_owners_rights_stays(owner):
    run_refresh(owner, "kmeans(2)")
    owner.execute("ALTER VIEW seg_named SET (security_invoker = false)")
    run_refresh(owner, "kmeans(2)")
    assert fetch_scalar(owner, "SELECT reloptions FROM pg_class WHERE relname = 'seg_named'") == [
        "security_invoker=false"
    ]


@pytest.mark.parametrize("method", ROW_HOLDING)
def test_default_privileges_do_not_expose_source_rows(owner, tenant, method):
    notices = collect_notices(owner)
    run_refresh(owner, method)
    assert 'revoked table-wide access to "seg_runs" from tenant' in notices
    with pytest.raises(InsufficientPrivilege):
        tenant.execute(READ_MODEL)
    assert (
        fetch_scalar(tenant, "SELECT rows FROM seg_runs")
        == fetch_scalar(tenant, "SELECT count(*) FROM seg_named")
        == 100
    )
    assert fetch_scalar(tenant, "SELECT sum(rows) FROM cluster.moves('seg')") == 100
    assert fetch_scalar(owner, "SELECT count(cluster.predict(model, c)) FROM seg_runs, customers c") == 100


@pytest.mark.parametrize(
    ("source", "setup", "can_read_model"),
    [
        ("customers", "", True),
        ("SELECT id, a FROM customers", "", True),
        ("customers", "ALTER TABLE customers ENABLE ROW LEVEL SECURITY", False),
        (
            "customers",
            "REVOKE SELECT ON customers FROM tenant; GRANT SELECT (id) ON customers TO tenant",
            False,
        ),
        (
            "SELECT id, secret(id) FROM customers",
            "CREATE FUNCTION secret(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1 % 3; END'",
            False,
        ),
    ],
)
def test_only_role_that_can_read_source_keeps_model(owner, tenant, source, setup, can_read_model):
    owner.execute(f"GRANT SELECT ON customers TO tenant; {setup}")
    run_refresh(owner, "hdbscan()", source)
    assert (
        fetch_scalar(tenant, "SELECT has_column_privilege('seg_runs', 'model', 'SELECT')") is can_read_model
    )


def test_model_without_rows_stays_readable(owner, tenant):
    run_refresh(owner, "kmeans(2)")
    assert fetch_scalar(tenant, READ_MODEL) == 1


def test_grant_on_column_stays_and_one_on_table_does_not(owner, tenant):
    run_refresh(owner, "hdbscan()")
    owner.execute(
        "GRANT SELECT (model) ON seg_runs TO tenant; GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC"
    )
    owner.execute("REVOKE ALL ON customers FROM PUBLIC; GRANT SELECT ON seg_runs TO tenant")
    run_refresh(owner, "hdbscan()")
    assert fetch_scalar(tenant, READ_MODEL) == 2
    assert not fetch_scalar(owner, "SELECT has_column_privilege('job', 'seg_runs', 'model', 'SELECT')")
    assert not fetch_scalar(owner, "SELECT has_table_privilege('job', 'seg_runs', 'TRIGGER')")


def test_run_by_another_role_repairs_target(owner, tenant, open_session):
    run_refresh(owner, "hdbscan()")
    downgrade_view(owner)
    owner.execute("GRANT ALL ON seg, seg_clusters, seg_runs TO PUBLIC; GRANT SELECT ON customers TO job")
    job = open_session(owner.info.dbname, "job")
    assert [run_refresh(job, "hdbscan()") for _ in range(2)] == [2, 3]
    assert fetch_scalar(job, "SELECT current_user::text") == "job"
    assert fetch_scalar(owner, "SELECT reloptions FROM pg_class WHERE relname = 'seg_named'") == [
        "security_invoker=true"
    ]
    with pytest.raises(InsufficientPrivilege):
        tenant.execute(READ_MODEL)
