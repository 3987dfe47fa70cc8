"""How a source is named: as a regclass, in a materialized view, and beside a CTE of the calling statement."""

import pytest
from psycopg.errors import FeatureNotSupported, SyntaxError, UndefinedTable

from backend import fetch_scalar
from clients import copy_database

SETUP = """
    CREATE EXTENSION pg_clustering;
    CREATE TABLE orders AS SELECT id, id % 50 AS customer, id % 13 AS amount FROM generate_series(1, 500) id;
    CREATE MATERIALIZED VIEW rfm AS
        SELECT customer AS id, count(*) AS n, sum(amount) AS spend FROM orders GROUP BY 1;
    CREATE VIEW over_rfm AS SELECT * FROM rfm;
    CREATE VIEW assigned AS SELECT * FROM cluster.assign('orders', cluster.kmeans(3));
    CREATE FUNCTION with_own_path() RETURNS SETOF bigint LANGUAGE plpgsql SET search_path = public
        AS $$ BEGIN RETURN QUERY SELECT id FROM cluster.assign('orders', cluster.kmeans(3)); END $$;
"""


@pytest.fixture
def shop(new_database, open_session):
    session = open_session(new_database())
    session.execute(SETUP)
    return session


def build_assign_sql(source):
    return f"SELECT * FROM cluster.assign({source}, cluster.kmeans(3))"


def test_every_source_function_takes_regclass_and_is_checked_by_planner(session):
    functions = session.execute("""
        SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid), prosrc, prosupport <> 0
        FROM pg_proc WHERE pronamespace = 'cluster'::regnamespace AND 'source' = ANY (proargnames)
    """).fetchall()
    as_text = {function for function in functions if "source text" in function[1]}
    assert {"assign", "refresh", "report"} <= {function[0] for function in as_text}
    assert all(function[-1] for function in as_text)
    assert set(functions) - as_text == {
        (name, arguments.replace("source text", "source regclass"), *rest)
        for name, arguments, *rest in as_text
    }


def test_regclass_source_equals_named_source(shop):
    odd_name = '"A b"."x.""y"'
    shop.execute(f'CREATE SCHEMA "A b"; CREATE TABLE {odd_name} AS TABLE orders; ANALYZE')
    expected = shop.execute(build_assign_sql("'orders'")).fetchall()
    for source in ("'orders'::regclass", f"'{odd_name}'::regclass", "'orders'::varchar"):
        assert shop.execute(build_assign_sql(source)).fetchall() == expected
    assert (
        fetch_scalar(shop, "SELECT rows FROM cluster.refresh('seg', 'orders'::regclass, cluster.kmeans(3))")
        == 500
    )
    [plan] = fetch_scalar(shop, "EXPLAIN (FORMAT JSON) " + build_assign_sql("'orders'::regclass"))
    assert plan["Plan"]["Plan Rows"] == 500
    with pytest.raises(UndefinedTable, match="OID 1 "):
        shop.execute(build_assign_sql("1::regclass"))


def test_view_follows_its_regclass_source(shop):
    shop.execute("CREATE VIEW v AS " + build_assign_sql("'rfm'::regclass"))
    shop.execute("ALTER MATERIALIZED VIEW rfm RENAME TO renamed; CREATE TABLE rfm AS TABLE orders")
    assert fetch_scalar(shop, "SELECT count(*) FROM v") == 50


def test_accepted_materialized_views_restore(shop, new_database, open_session):
    queries = [
        build_assign_sql("'rfm'::regclass"),
        build_assign_sql("'over_rfm'::regclass"),
        build_assign_sql("'public.orders'"),
        build_assign_sql("'SELECT id, amount FROM public.orders'"),
        build_assign_sql("(SELECT 'public.orders')"),
        build_assign_sql("'public.rfm'") + " JOIN rfm USING (id)",
        "SELECT cluster.fit_from('rfm'::regclass, cluster.kmeans(3))",
        "SELECT * FROM with_own_path()",
    ]
    # These names sort before "rfm", so only a dependency can populate them after it.
    for index, query in enumerate(queries):
        shop.execute(f"CREATE MATERIALIZED VIEW a{index} AS {query}")
        shop.execute(f"CREATE MATERIALIZED VIEW b{index} AS {query} WITH NO DATA")
    restored = open_session(copy_database(shop.info.dbname, new_database()))
    for index in range(len(queries)):
        rows = shop.execute(f"TABLE a{index}").fetchall()
        assert rows
        assert restored.execute(f"TABLE a{index}").fetchall() == rows


@pytest.mark.parametrize("data", ["DATA", "NO DATA"])
@pytest.mark.parametrize(
    "query",
    [
        build_assign_sql("'orders'"),
        build_assign_sql("'SELECT id, amount FROM orders'"),
        build_assign_sql("'public.rfm'"),
        build_assign_sql("'public.' || 'over_rfm'"),
        build_assign_sql("'SELECT * FROM public.rfm WHERE n > 0'"),
        "SELECT cluster.fit_from(method => cluster.kmeans(3), source => 'public.rfm')",
        "SELECT * FROM assigned",
    ],
)
def test_materialized_view_that_would_not_restore_is_rejected(shop, query, data):
    # From version 17 the server itself populates the view without a search_path.
    with pytest.raises((FeatureNotSupported, UndefinedTable)) as error:
        shop.execute(f"CREATE MATERIALIZED VIEW segments AS {query} WITH {data}")
    assert "::regclass" in error.value.diag.message_hint
    assert shop.execute(query).fetchall()


@pytest.mark.parametrize(
    "source",
    ["(SELECT 'public.rfm')", "'assigned'::regclass", "'pg_temp.scratch'"],
    ids=["computed", "nested", "temporary"],
)
def test_sources_are_checked_as_they_run(shop, source):
    shop.execute("CREATE TEMP TABLE scratch AS TABLE orders")
    with pytest.raises((FeatureNotSupported, UndefinedTable), match=r"materialized view"):
        shop.execute(
            "CREATE MATERIALIZED VIEW segments AS "
            f"SELECT cluster.fit_from({source}, cluster.kmeans(1), '{{id}}')"
        )


FEW = "orders AS (SELECT * FROM orders WHERE id <= 100)"


@pytest.mark.parametrize(
    "statement",
    [
        f"WITH {FEW} " + build_assign_sql("'orders'"),
        f"WITH {FEW} " + build_assign_sql("'ORDERS'") + " JOIN orders USING (id)",
        f"WITH {FEW} " + build_assign_sql("'SELECT id, amount FROM orders'"),
        f"WITH {FEW} " + build_assign_sql("'WITH orders AS (TABLE orders) TABLE orders'"),
        f"WITH {FEW} " + build_assign_sql("format('TABLE %I', 'orders')"),
        f"WITH {FEW}, later AS (" + build_assign_sql("'orders'") + ") TABLE later",
        f"WITH {FEW}, later AS MATERIALIZED (" + build_assign_sql("'orders'") + ") TABLE later",
        f"WITH {FEW} SELECT * FROM (" + build_assign_sql("'orders'") + " OFFSET 0) s",
        f"WITH {FEW} SELECT * FROM (SELECT m FROM cluster.fit_from('orders', cluster.kmeans(3)) m) s",
        f"WITH {FEW} SELECT (SELECT cluster.fit_from('orders', cluster.kmeans(3)))",
        f"WITH {FEW} SELECT * FROM cluster.refresh('seg', 'orders', cluster.kmeans(3))",
        f"CREATE VIEW v AS WITH {FEW} " + build_assign_sql("'orders'") + "; TABLE v",
        f"PREPARE p(text) AS WITH {FEW} " + build_assign_sql("$1") + "; EXECUTE p('orders')",
        "WITH few AS (TABLE orders) " + build_assign_sql("'few'"),
    ],
)
def test_source_that_names_cte_is_rejected(shop, statement):
    with pytest.raises(FeatureNotSupported, match="a CTE of the calling statement") as error:
        shop.execute(statement)
    assert "OVER ()" in error.value.diag.message_hint


@pytest.mark.parametrize(
    "statement",
    [
        f"WITH {FEW} " + build_assign_sql("'public.orders'"),
        f"WITH {FEW} " + build_assign_sql("'orders'::regclass"),
        f"WITH {FEW} " + build_assign_sql("'WITH orders AS (TABLE public.orders) TABLE orders'"),
        f"WITH {FEW} TABLE assigned",
        "WITH orders AS (" + build_assign_sql("'orders'") + ") TABLE orders",
        "WITH earlier AS (" + build_assign_sql("'orders'") + f"), {FEW} TABLE earlier",
        "CREATE VIEW v AS WITH orders AS (" + build_assign_sql("'orders'") + ") TABLE orders; TABLE v",
        "PREPARE p(text) AS WITH orders AS ("
        + build_assign_sql("$1")
        + ") TABLE orders; EXECUTE p('orders')",
    ],
)
def test_cte_out_of_scope_does_not_matter(shop, statement):
    cursor = shop.execute(statement)
    cursor.nextset()
    assert len(cursor.fetchall()) == 500


def test_syntax_error_beside_cte_points_into_source(shop):
    with pytest.raises(SyntaxError) as error:
        shop.execute(f"WITH {FEW} " + build_assign_sql("'SELECT * FROM FROM'"))
    assert (error.value.diag.internal_query, error.value.diag.internal_position) == (
        "SELECT * FROM FROM",
        "15",
    )
