"""Clusters keep their numbers and names over many runs, whatever the method."""

import pytest
from psycopg.errors import ObjectNotInPrerequisiteState

from backend import fetch_scalar
from methods import METHODS

# Each kind of customer is a separate cluster. `spend` is on another scale than `visits`.
CUSTOMERS = """
    SELECT setseed(0.3);
    CREATE FUNCTION pg_temp.around(float8) RETURNS float8 LANGUAGE sql VOLATILE
    RETURN $1 + random() + random() + random() - 1.5;
    CREATE TEMP TABLE customers (id integer PRIMARY KEY, kind integer, visits float8, spend float8);
    INSERT INTO customers SELECT id, width_bucket(id, '{1,801,1401,1801}'::integer[])
    FROM generate_series(1, 2000) AS id;
"""
POSITION_SQL = """
    UPDATE customers SET visits = pg_temp.around(kind % 2 * 6 + {run_index} / 20.0),
                         spend = 2 * pg_temp.around(kind / 3 * 6)
    WHERE visits IS NULL
"""
# 2% of the rows: 20 go from the first kind to the last and 10 from the second to the third, 5 leave, 5 come.
CHANGE_ROWS_SQL = """
    UPDATE customers SET kind = 5 - kind, visits = NULL
    WHERE id - 20 * {run_index} BETWEEN -19 AND 0 OR id - 10 * {run_index} BETWEEN 791 AND 800;
    DELETE FROM customers WHERE id - 5 * {run_index} BETWEEN 1201 AND 1205;
    INSERT INTO customers SELECT 2000 + 5 * {run_index} + i, 2 FROM generate_series(1, 5) AS i;
"""
IDENTITIES = """
    SELECT kind, mode() WITHIN GROUP (ORDER BY cluster), mode() WITHIN GROUP (ORDER BY name)
    FROM customers JOIN seg_named USING (id) GROUP BY kind ORDER BY kind
"""
BY_SIZE = "SELECT array_agg(name ORDER BY size DESC) FROM seg_clusters WHERE name IS NOT NULL"
VERSIONS = "SELECT array_agg((ctid, xmin)::text ORDER BY id) FROM seg"

REFRESH_METHODS = {
    "kmeans": "cluster.kmeans(4)",
    "em": "cluster.em(4)",
    "dbscan": "cluster.dbscan(0.7)",
    "ward": "cluster.agglomerative(4)",
}


def run_refresh(session, method):
    call = f"cluster.refresh('pg_temp.seg', 'customers', {method}, exclude => '{{kind}}')"
    return fetch_scalar(session, f"SELECT refitted FROM {call}")


@pytest.fixture
def customers(session):
    session.execute(f"{CUSTOMERS}; {POSITION_SQL.format(run_index=0)}")
    return session


def name_clusters(session):
    session.execute("UPDATE seg_clusters SET name = 'kind ' || cluster WHERE cluster <= 4")
    return [(kind, kind, f"kind {kind}") for kind in range(1, 5)]


@pytest.mark.parametrize("method", REFRESH_METHODS.values(), ids=REFRESH_METHODS)
def test_thirty_consecutive_refreshes(customers, method):
    run_refresh(customers, method)
    identities = name_clusters(customers)
    for run_index in range(1, 31):
        customers.execute(f"{CHANGE_ROWS_SQL}; {POSITION_SQL}".format(run_index=run_index))
        run_refresh(customers, method)
        assert customers.execute(IDENTITIES).fetchall() == identities, f"run {run_index}"
    assert fetch_scalar(customers, BY_SIZE) == ["kind 4", "kind 3", "kind 2", "kind 1"]

    versions = fetch_scalar(customers, VERSIONS)
    assert not run_refresh(customers, method)
    assert fetch_scalar(customers, VERSIONS) == versions


def test_changed_method_keeps_numbers(customers):
    run_refresh(customers, REFRESH_METHODS["kmeans"])
    identities = name_clusters(customers)
    customers.execute("UPDATE customers SET kind = 5 - kind, visits = NULL WHERE id <= 500")
    customers.execute(POSITION_SQL.format(run_index=0))
    others = ["cluster.hdbscan(50)", "cluster.kmedoids(4)", "cluster.fcm(4)", "cluster.kmeans()"]
    for method in (*others, *REFRESH_METHODS.values()):
        assert run_refresh(customers, method)
        assert customers.execute(IDENTITIES).fetchall() == identities, method


def test_noise_stays_in_view_and_rows_only_in_newest_model(customers):
    run_refresh(customers, REFRESH_METHODS["dbscan"])
    customers.execute("INSERT INTO customers VALUES (0, 0, 100, 100)")
    run_refresh(customers, REFRESH_METHODS["dbscan"])
    assert customers.execute("SELECT cluster, name FROM seg_named WHERE id = 0").fetchall() == [(0, None)]

    old, new = fetch_scalar(customers, "SELECT array_agg(length(model::text) ORDER BY run) FROM seg_runs")
    assert old < 3000 < 20_000 < new
    predict = "SELECT cluster.predict(model, (6, 0)) FROM seg_runs WHERE run = %s"
    assert fetch_scalar(customers, predict, 2) == 1
    with pytest.raises(ObjectNotInPrerequisiteState):
        customers.execute(predict, [1])
    compare = "SELECT array_agg(status) FROM seg_runs a, seg_runs b, cluster.compare(a.model, b.model)"
    assert fetch_scalar(customers, f"{compare} WHERE a.run < b.run") == ["kept"] * 4


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_refreshes(session, method):
    def refresh_sample(condition, options=""):
        source = f"SELECT id, {', '.join(method.columns)} FROM sample WHERE {condition}"
        call = f"cluster.refresh('pg_temp.seg', '{source}', {method.default_sql}{options})"
        return session.execute(f"SELECT rows_added, rows_moved, refitted FROM {call}").fetchone()

    assert refresh_sample("id > 3") == (297, 0, True)
    assert refresh_sample("id > 3") == (0, 0, False)
    assert refresh_sample("id > 1", ", refit => false")[::2] == (2, False)
    assert refresh_sample("true")[0] == 1
    unlisted = (
        "SELECT count(*) FROM seg WHERE cluster > 0 AND cluster NOT IN (SELECT cluster FROM seg_clusters)"
    )
    assert fetch_scalar(session, unlisted) == 0
