"""The SQL that dbt issues for the model and the test of docs/monitoring.md."""

import re

import psycopg
import pytest

from clients import ROOT, run_psql

MODEL, DRIFT_TEST = re.findall(
    r"^```jinja\n(.*?)^```$", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL | re.MULTILINE
)


def render_template(template, database):
    """Expands the expressions that the page uses, as dbt does for the target schema `analytics`."""
    template = re.sub(r"\{\{ (this|ref\('\w+'\))\.schema }}", "analytics", template)
    template = re.sub(r"\{\{ ref\('(\w+)'\) }}", rf'"{database}"."analytics"."\1"', template)
    return re.sub(r"\{\{ config\(.*?\) }}", "", template, flags=re.DOTALL)


def build_table(session, name, query, pre_hook=""):
    """The statements of dbt's table materialization."""
    with session.transaction():
        session.execute(f"""
            {pre_hook};
            CREATE TABLE analytics.{name}__dbt_tmp AS ({query});
            ALTER TABLE IF EXISTS analytics.{name} RENAME TO {name}__dbt_backup;
            ALTER TABLE analytics.{name}__dbt_tmp RENAME TO {name}
        """)
    session.execute(f"DROP TABLE IF EXISTS analytics.{name}__dbt_backup CASCADE")


def test_documented_model_keeps_names_and_alerts_on_drift(new_database, open_session):
    database = new_database()
    run_psql(database, "CREATE EXTENSION pg_clustering; CREATE SCHEMA analytics")
    run_psql(database, (ROOT / "test/demo/customers.sql").read_text())
    session = open_session(database)
    [pre_hook] = re.findall(r'pre_hook="(.*?)"', MODEL, re.DOTALL)

    def run_build(spend):
        """Returns the features that the drift test reports."""
        build_table(
            session, "customers", f"SELECT id, recency, frequency, {spend} AS spend FROM public.customers"
        )
        build_table(session, "customer_segments", *(render_template(t, database) for t in (MODEL, pre_hook)))
        return [feature for feature, _ in session.execute(render_template(DRIFT_TEST, database))]

    assert run_build("spend") == []
    session.execute("UPDATE analytics.segments_clusters SET name = 'name ' || cluster")
    assert run_build("spend * 1.01") == []
    names = "SELECT count(*), count(DISTINCT name) FROM analytics.customer_segments"
    assert session.execute(names).fetchone() == (20_000, 5)
    with pytest.raises(psycopg.errors.DataException, match="spend"):
        run_build("0")
    assert run_build("greatest(spend, 90)") == ["spend"]
