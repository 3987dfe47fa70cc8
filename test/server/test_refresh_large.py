"""cluster.refresh on a source whose features do not fit in cluster.max_memory."""

import pytest
from psycopg.errors import DataException, OutOfMemory, UniqueViolation

from backend import fetch_scalar
from clients import collect_notices

# 60,000 rows of 30 features are 14 MB. The three kinds have 3/6, 2/6 and 1/6 of the rows.
WIDE = """
    CREATE TEMP TABLE wide AS
    SELECT id, id % 6 / 3 + id % 6 / 5 AS kind, array_fill(id % 1009 / 1009::float8, '{30}') AS noise
    FROM generate_series(1, 60000) AS id;
    SET cluster.max_memory = '12MB'
"""
METHOD = "cluster.kmeans(3, scale => 'none')"


def run_refresh(session, options="", rest=""):
    source = f"SELECT id, 100 * kind AS x, noise FROM wide {rest}"
    call = f"cluster.refresh('pg_temp.seg', '{source}', {METHOD}{options})"
    return session.execute(f"SELECT rows, rows_moved, refitted, quality > 0.9 FROM {call}").fetchone()


def test_fits_in_passes_and_labels_in_batches(session):
    session.execute(WIDE)
    notices = collect_notices(session)
    assert run_refresh(session) == (60_000, 0, True, True)
    assert fetch_scalar(session, "SELECT (cluster.info(model)).path FROM seg_runs") == "streamed"
    assert run_refresh(session) == (60_000, 0, False, True)

    session.execute("UPDATE wide SET kind = 2 WHERE id % 6 < 2")
    assert run_refresh(session, ", max_moved => 1") == (60_000, 20_000, True, True)
    session.execute("UPDATE wide SET kind = 1 WHERE id = 2")
    assert run_refresh(session, ", refit => false") == (60_000, 1, False, True)
    assert (
        fetch_scalar(session, "SELECT count(*) FROM seg JOIN wide USING (id) WHERE cluster = kind + 1")
        == 60_000
    )
    assert fetch_scalar(session, "SELECT array_agg(size ORDER BY cluster) FROM seg_clusters") == [
        9999,
        20_001,
        30_000,
    ]
    assert not [notice for notice in notices if "leak" in notice]

    with pytest.raises(DataException, match="25000 usable rows"):
        run_refresh(session, rest="WHERE id <= 25000")
    with pytest.raises(UniqueViolation):
        run_refresh(session, rest="UNION ALL SELECT id, 0, noise FROM wide WHERE id = 1")
    session.execute("SET cluster.max_memory = '1MB'")
    with pytest.raises(OutOfMemory, match="holds every key"):
        run_refresh(session)


@pytest.mark.parametrize("method", ["fcm(3", "gustafson_kessel(3", "em(3, covariance => 'spherical'"])
def test_soft_methods_keep_their_numbers(session, method):
    session.execute(WIDE)
    source = "SELECT id, 100 * kind + noise[1] AS x, noise[1:25] FROM wide"
    call = f"cluster.refresh('pg_temp.seg', '{source}', cluster.{method}, scale => 'none'), max_moved => 1)"
    statement = f"SELECT rows_moved, refitted, (cluster.info(model)).path FROM {call}"
    assert session.execute(statement).fetchone() == (0, True, "streamed")
    assert session.execute(statement).fetchone() == (0, False, "streamed")
    session.execute("UPDATE wide SET kind = 2 WHERE id % 6 < 2")
    assert session.execute(statement).fetchone() == (20_000, True, "streamed")
    assert (
        fetch_scalar(session, "SELECT count(*) FROM seg JOIN wide USING (id) WHERE cluster = kind + 1")
        == 60_000
    )


def test_source_without_usable_row(session):
    session.execute(WIDE + "; UPDATE wide SET kind = NULL")
    with pytest.raises(DataException, match="0 usable rows"):
        run_refresh(session)
    assert run_refresh(session, ", max_loss => 1") == (60_000, 0, False, None)
    assert fetch_scalar(session, "SELECT count(*) FROM seg WHERE cluster IS NULL") == 60_000
