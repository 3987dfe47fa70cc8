"""pg_cron runs the jobs of docs/monitoring.md."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from backend import connect, fetch_scalar, wait_until
from clients import ROOT, run_psql

TOOLS = ROOT / "tools"
SETTINGS = ("shared_preload_libraries=pg_cron", "cron.use_background_workers=on", "cron.database_name=shop")


@pytest.fixture
def _server_with_cron(monkeypatch):
    """A second temporary server, to which the PG* variables point during the test."""
    subprocess.run([TOOLS / "install-packages", "postgresql-@PG@-cron"], check=False)
    libraries = subprocess.check_output([os.environ["PG_CONFIG"], "--pkglibdir"], text=True).strip()
    if not Path(libraries, "pg_cron.so").exists():
        pytest.skip("pg_cron is not installed for this server, and Debian has no package for it")
    options = [word for setting in SETTINGS for word in ("-c", setting)]
    command = [TOOLS / "with-server", *options, "sh", "-c", 'echo "$PGHOST"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        host = server.stdout.readline().strip()
        assert host, "the server did not start"
        monkeypatch.setenv("PGHOST", host)
        yield


@pytest.mark.usefixtures("_server_with_cron")
def test_documented_job_runs_as_ordinary_role():
    [job] = re.findall(
        r"^```pgsql\n(.*?)^```$", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL | re.MULTILINE
    )
    # A schedule cannot fire sooner than the next minute. But pg_cron retries until its database
    # lets it in, and then runs the jobs marked @reboot at once. So the database is set up under the one
    # other name that pg_cron allows.
    draft = "contrib_regression"
    run_psql("postgres", f"CREATE DATABASE {draft}; CREATE ROLE marketer LOGIN")
    run_psql("postgres", "CREATE DATABASE shop ALLOW_CONNECTIONS false")
    run_psql(draft, (ROOT / "test/demo/customers.sql").read_text())
    run_psql(
        draft,
        f"""
        CREATE EXTENSION pg_clustering;
        CREATE EXTENSION pg_cron;
        GRANT SELECT ON customers TO marketer;
        GRANT CREATE ON SCHEMA public TO marketer;
        GRANT USAGE ON SCHEMA cron TO marketer;
        SET SESSION AUTHORIZATION marketer;
        -- The last run saw no low spenders.
        SELECT FROM cluster.refresh(
            'segments', 'SELECT id, recency, frequency, greatest(spend, 90) AS spend FROM customers',
            cluster.kmeans(5, transform => 'auto'));
        {job}
        RESET SESSION AUTHORIZATION;
        UPDATE cron.job SET schedule = '@reboot';
        """,
    )
    run_psql("postgres", f"DROP DATABASE shop; ALTER DATABASE {draft} RENAME TO shop")

    with connect("shop", "marketer") as marketer:
        ended = "SELECT status, return_message FROM cron.job_run_details WHERE end_time IS NOT NULL"
        wait_until(lambda: len(marketer.execute(ended).fetchall()) == 2, "both jobs to end")
        for status, message in marketer.execute(ended):
            assert status == "succeeded", message
        assert fetch_scalar(marketer, "SELECT count(*) FROM segments_drift") == 3
        assert fetch_scalar(marketer, "SELECT max(run) FROM segments_runs") == 2
        assert marketer.execute("SELECT count(*), max(cluster) FROM segments_named").fetchone() == (20_000, 5)
        assert (
            fetch_scalar(marketer, "SELECT tableowner FROM pg_tables WHERE tablename = 'segments'")
            == "marketer"
        )
