"""cluster.refresh after an accepted fault, and when the type of a feature changes."""

import pytest
from psycopg.errors import DataException

from backend import fetch_scalar
from clients import collect_notices
from targets import fetch_rows, fetch_tables, run_refresh

pytestmark = pytest.mark.usefixtures("_continuum")

KMEANS = "cluster.kmeans(5)"
SOURCE = "SELECT id, shop, x, {} AS y, z FROM people"
GOOD_SOURCE = SOURCE.format("y")
ZEROED_SOURCE = SOURCE.format("0::float8")
FEATURES = "features => '{x,y,z}'"


@pytest.fixture
def _continuum(session):
    """Without separated clusters, a fit depends on its start, and the clusters of different fits overlap."""
    session.execute("""
        SET search_path = pg_temp;
        SELECT setseed(0.3);
        CREATE TABLE people AS
        SELECT id, id % 2 AS shop, random() AS x, 1 + random() AS y, random() AS z
        FROM generate_series(1, 800) id
    """)


def fetch_assignments(session):
    return fetch_rows(session, "SELECT id, cluster, name FROM seg_named ORDER BY id")


def create_target(session, method=KMEANS, options=FEATURES, source=GOOD_SOURCE):
    run_refresh(session, options, source, method)
    session.execute("UPDATE seg_clusters SET name = 'name ' || cluster")
    return fetch_assignments(session)


@pytest.mark.parametrize("expressions", [["0::float8"], ["100 * y"], ["0::float8", "0::float8", "100 * y"]])
@pytest.mark.parametrize(
    "method", [KMEANS, "cluster.kmeans()", "cluster.em(4)", "cluster.agglomerative(5)", "cluster.kmedoids(5)"]
)
def test_reverted_fault_restores_assignments(session, method, expressions):
    expected = create_target(session, method)
    for expression in expressions:
        run_refresh(session, "max_moved => 1", SOURCE.format(expression), method)
    row = run_refresh(session, "", GOOD_SOURCE, method)
    assert fetch_assignments(session) == expected
    assert row.refitted
    assert "the model of run 1" in row.reason


def test_reverted_fault_restores_each_group(session):
    expected = create_target(session, options="group_by => '{shop}'")
    run_refresh(session, "max_moved => 1", SOURCE.format("y * shop"), KMEANS)
    run_refresh(session, "", ZEROED_SOURCE, KMEANS)
    run_refresh(session, "", GOOD_SOURCE, KMEANS)
    assert fetch_assignments(session) == expected


def test_reverted_fault_restores_streamed_model(session):
    session.execute("""
        INSERT INTO people SELECT id, 0, random(), 1 + random(), random() FROM generate_series(801, 30000) id;
        SET cluster.max_memory = '12MB'
    """)
    source = "SELECT id, x, {} AS y, z, array_fill(0::float8, '{{40}}') AS padding FROM people"
    expected = create_target(session, options="features => '{x,y,z,padding}'", source=source.format("y"))
    run_refresh(session, "max_moved => 1", source.format("0::float8"), KMEANS)
    run_refresh(session, "", source.format("y"), KMEANS)
    assert fetch_rows(session, "SELECT DISTINCT (cluster.info(model)).path FROM seg_runs") == [("streamed",)]
    assert fetch_assignments(session) == expected


def test_restored_model_has_current_names_and_maximum_number(session):
    create_target(session)
    run_refresh(session, "", SOURCE.format("y + 1e-9"), KMEANS)
    run_refresh(session, "max_moved => 1", ZEROED_SOURCE, KMEANS)
    session.execute("""
        UPDATE seg_clusters SET name = CASE cluster WHEN 1 THEN 'renamed' END;
        UPDATE seg_runs SET model = (model::jsonb || '{"highest_number": 40}')::cluster.model WHERE run = 3
    """)
    model = run_refresh(session, "", GOOD_SOURCE, KMEANS).model
    names = "SELECT array_agg(name ORDER BY cluster) FROM cluster.clusters(%s::cluster.model)"
    assert fetch_scalar(session, names, model) == ["renamed", None, None, None, None]
    assert fetch_scalar(session, "SELECT %s::jsonb -> 'highest_number'", model) == 40


def test_guard_applies_to_reverted_fault(session):
    create_target(session)
    run_refresh(session, "max_moved => 1", ZEROED_SOURCE, KMEANS)
    with pytest.raises(DataException, match="would change cluster"):
        run_refresh(session, "max_moved => 0.1", GOOD_SOURCE, KMEANS)


def test_reverted_fault_is_refitted_if_run_is_pruned(session):
    create_target(session)
    run_refresh(session, "max_moved => 1, keep_runs => 1", ZEROED_SOURCE, KMEANS)
    assert run_refresh(session, "", GOOD_SOURCE, KMEANS).reason.startswith("replaced the model")


@pytest.mark.parametrize(
    ("before", "after"),
    [("y", "'tier ' || id % 3"), ("'tier ' || id % 3", "y"), ("ARRAY[y]", "ARRAY[y, y / 9]")],
)
def test_guard_stops_changed_type(session, before, after):
    create_target(session, source=SOURCE.format(before))
    tables = fetch_tables(session)
    with pytest.raises(DataException, match='feature "y"'):
        run_refresh(session, FEATURES, SOURCE.format(after), KMEANS)
    assert fetch_tables(session) == tables
    assert 'feature "y"' in run_refresh(session, "max_moved => 1", SOURCE.format(after), KMEANS).reason


def test_guard_ignores_equivalent_type_and_changed_features(session):
    create_target(session)
    assert run_refresh(session, "", SOURCE.format("y::numeric"), KMEANS).rows_moved == 0
    assert run_refresh(session, "features => '{x,y}'", SOURCE.format("'tier ' || id % 3"), KMEANS).refitted


def test_truncated_fit_sends_no_convergence_notice(session):
    create_target(session)
    session.execute("""
        INSERT INTO people SELECT id, 0, 9 + random() / 9, 1 + random() / 9, random() / 9
        FROM generate_series(801, 840) id
    """)
    notices = collect_notices(session)
    model = run_refresh(session, "", GOOD_SOURCE, KMEANS).model
    assert fetch_scalar(session, "SELECT %s::jsonb #> '{fit,converged}'", model) is False
    assert not any("converge" in notice for notice in notices)


def test_guard_applies_if_last_model_has_no_state(session):
    """A run that is short of memory loads the last model without its training rows."""
    method = "cluster.agglomerative(5)"
    create_target(session, method)
    session.execute("""UPDATE seg_runs SET model = (model::jsonb || '{"state": null}')::cluster.model""")
    with pytest.raises(DataException, match="would change cluster"):
        run_refresh(session, "", ZEROED_SOURCE, method)
    assert run_refresh(session, "", SOURCE.format("y + 1e-9"), method).rows_moved == 0
