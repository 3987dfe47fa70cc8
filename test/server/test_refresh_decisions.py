"""When cluster.refresh keeps its model, replaces it, or stops."""

import json

import pytest
from psycopg.errors import DataException

from backend import fetch_scalar
from clients import collect_notices
from targets import fetch_rows, fetch_tables, run_refresh

pytestmark = pytest.mark.usefixtures("_temporary_schema")

METHODS = {
    "kmeans": "cluster.kmeans(3)",
    "automatic_k": "cluster.kmeans()",
    "em": "cluster.em(3)",
    "ward": "cluster.agglomerative(3)",
    "hdbscan": "cluster.hdbscan()",
    "dbscan": "cluster.dbscan(0.3, scale => 'standard')",
}
VARIABLE_COUNT_METHODS = {
    "kmeans": "cluster.kmeans()",
    "kmedoids": "cluster.kmedoids()",
    "em": "cluster.em()",
    "ward": "cluster.agglomerative()",
    "hdbscan": "cluster.hdbscan()",
    "dbscan": METHODS["dbscan"],
}
SOURCE = "SELECT id, x, y FROM people"


def parametrize_methods(methods):
    return pytest.mark.parametrize("method", methods.values(), ids=methods)


@pytest.fixture
def _temporary_schema(session):
    session.execute("""
        SET search_path = pg_temp;
        SELECT setseed(0.1);
        CREATE FUNCTION pg_temp.draw_noise() RETURNS float8 LANGUAGE sql VOLATILE
        RETURN 2 * (random() + random() + random() - 1.5);
        CREATE TABLE people (id serial PRIMARY KEY, segment text, x float8, y float8)
    """)


def add_segment(session, segment, x, y, row_count=300):
    """Rows with a standard deviation of 1 in both features."""
    session.execute(
        "INSERT INTO people (segment, x, y) SELECT %s, %s + pg_temp.draw_noise(), %s + pg_temp.draw_noise() "
        "FROM generate_series(1, %s)",
        [segment, x, y, row_count],
    )


def create_target(session, method):
    for segment, x, y, row_count in (("a", 20, 20, 320), ("b", 35, 20, 300), ("c", 20, 35, 280)):
        add_segment(session, segment, x, y, row_count)
    run_refresh(session, method=method)
    session.execute("UPDATE seg_clusters SET name = 'name ' || cluster")
    identities = fetch_identities(session)
    assert len(set(identities.values())) == 3
    return identities


def fetch_identities(session):
    """For each segment of which 90% of the rows are in one cluster, that cluster's number and name."""
    query = """
        SELECT segment, cluster, name FROM people p JOIN seg_named USING (id) WHERE cluster > 0
        GROUP BY 1, 2, 3 HAVING count(*) >= 0.9 * (SELECT count(*) FROM people WHERE segment = p.segment)
    """
    return {segment: (number, name) for segment, number, name in fetch_rows(session, query)}


@parametrize_methods(METHODS)
def test_small_change_and_extreme_row_keep_model(session, method):
    identities = create_target(session, method)
    session.execute("UPDATE people SET x = x + pg_temp.draw_noise() / 10 WHERE id % 20 = 0")
    add_segment(session, "a", 1e9, 20, row_count=1)
    row = run_refresh(session, method=method)
    assert not row.refitted
    assert row.reason.startswith("kept the model: a new fit")
    assert row.rows_moved <= 2
    assert fetch_identities(session) == identities


def test_extreme_row_is_left_out_of_new_fit(session):
    identities = create_target(session, METHODS["kmeans"])
    session.execute("UPDATE people SET x = x + 0.7")
    add_segment(session, "a", 1e9, 20, row_count=1)
    row = run_refresh(session, method=METHODS["kmeans"])
    assert (row.refitted, row.rows_moved, row.rows_skipped) == (True, 0, 0)
    assert "1 extreme row" in row.reason
    assert fetch_identities(session) == identities
    assert fetch_scalar(session, "SELECT sum(size) FROM seg_clusters") == 901
    assert (
        fetch_scalar(session, "SELECT count(DISTINCT model::jsonb #> '{features,0,factor}') FROM seg_runs")
        == 1
    )


@parametrize_methods(VARIABLE_COUNT_METHODS)
def test_new_segment_and_split_get_new_numbers(session, method):
    identities = create_target(session, method)
    add_segment(session, "d", 35, 35, row_count=40)
    assert "1 new segment" in run_refresh(session, method=method).reason
    assert fetch_identities(session) == {**identities, "d": (4, None)}

    session.execute("UPDATE people SET segment = 'e', y = y - 12 WHERE segment = 'b' AND id % 3 = 0")
    run_refresh(session, method=method)
    assert fetch_identities(session) == {**identities, "d": (4, None), "e": (5, None)}


@parametrize_methods(VARIABLE_COUNT_METHODS)
def test_retired_cluster_returns_after_its_runs_are_pruned(session, method):
    identities = create_target(session, method)
    session.execute("DELETE FROM people WHERE segment = 'c'")
    run_refresh(session, "keep_runs => 1", method=method)
    assert fetch_rows(session, "SELECT cluster, name FROM seg_clusters WHERE retired") == [identities["c"]]
    add_segment(session, "d", 38, 38, row_count=100)
    run_refresh(session, method=method)
    add_segment(session, "c", 20, 35)
    run_refresh(session, method=method)
    assert fetch_identities(session) == {**identities, "d": (4, None)}


@parametrize_methods(METHODS)
def test_model_follows_gradual_drift(session, method):
    """Every row ends up outside the first model's range, and segment a where b was."""
    identities = create_target(session, method)
    for _ in range(28):
        session.execute("UPDATE people SET x = x + 0.6")
        run_refresh(session, method=method)
    assert fetch_identities(session) == identities


def test_slow_drift_never_stops_frozen_model(session):
    session.execute("INSERT INTO people (x, y) SELECT random(), i % 2 * 100 FROM generate_series(1, 400) i")
    method = "cluster.kmeans(2, scale => 'none')"
    run_refresh(session, method=method)
    for _ in range(20):
        session.execute("UPDATE people SET x = x + 0.1")
        run_refresh(session, "refit => false", method=method)
    session.execute("UPDATE people SET x = x * 10")
    with pytest.raises(DataException, match='feature "x"'):
        run_refresh(session, "refit => false", method=method)


@pytest.mark.parametrize("options", ["refit => true", "refit => false"])
@pytest.mark.parametrize("expression", ["0::float8", "100 * y", "y / 100", "55 - y"])
def test_guard_stops_faulty_load_and_names_feature(session, expression, options):
    create_target(session, METHODS["kmeans"])
    tables = fetch_tables(session)
    with pytest.raises(DataException, match='feature "y"'):
        run_refresh(session, options, f"SELECT id, x, {expression} AS y FROM people", METHODS["kmeans"])
    assert fetch_tables(session) == tables


def test_guard_does_not_apply_to_changed_method_or_features(session):
    create_target(session, METHODS["kmeans"])
    assert "method" in run_refresh(session, method="cluster.kmeans(1)").reason
    assert run_refresh(session, method=METHODS["kmeans"]).rows_moved > 450
    assert run_refresh(session, "features => '{x}'", method=METHODS["kmeans"]).rows_moved > 225


@pytest.mark.parametrize(
    "columns", ["0::float8 AS x, 0::float8 AS y", "x, 0::float8 AS y", "x, 100 * y AS y"]
)
def test_numbers_return_after_accepted_fault(session, columns):
    identities = create_target(session, METHODS["kmeans"])
    assert run_refresh(
        session, "max_moved => 1", f"SELECT id, {columns} FROM people", METHODS["kmeans"]
    ).refitted
    run_refresh(session, method=METHODS["kmeans"])
    assert fetch_identities(session) == identities


def test_respelled_category_stops_but_additional_one_does_not(session):
    method = "cluster.kmeans(5)"
    session.execute("INSERT INTO people (segment) SELECT 'tier ' || i % 5 FROM generate_series(1, 500) i")
    run_refresh(session, source="SELECT id, segment FROM people", method=method)
    # An unseen category is equally far from all centers, so one of the five already has its cluster.
    stopped_count = 0
    for tier in range(2):
        source = f"SELECT id, replace(segment, 'tier {tier}', 'level') AS segment FROM people"
        stopped_count += run_refresh(session, "dry_run => true", source, method).would_stop
    assert stopped_count >= 1
    session.execute("UPDATE people SET segment = 'level' WHERE id <= 50")
    assert not run_refresh(session, "dry_run => true", "SELECT id, segment FROM people", method).would_stop


def test_better_fit_beyond_max_moved_is_deferred_without_error(session):
    """The rows spread along y until a split in y is far better than the one in x."""
    method = "cluster.kmeans(2, scale => 'none')"
    for x, y in ((0, 0), (0, 9), (10, 0), (10, 9)):
        add_segment(session, str(y), x, y, row_count=200)
    run_refresh(session, method=method)
    notices = collect_notices(session)
    for _ in range(20):
        session.execute("UPDATE people SET y = y + 0.3 WHERE segment = '9'")
        session.execute("UPDATE people SET y = y - 0.3 WHERE segment = '0'")
        row = run_refresh(session, method=method)
        assert row.rows_moved <= 200
    assert "exceeds max_moved" in row.reason
    assert any("max_moved" in notice for notice in notices)
    assert run_refresh(session, "max_moved => 0.6", method=method).refitted
    assert len(set(fetch_identities(session).values())) == 2


def test_one_row_does_not_change_automatic_transform(session):
    method = "cluster.kmeans(4, transform => 'auto')"
    transform = "SELECT ({})::jsonb #>> '{{features,1,transform}}'"
    session.execute("""
        INSERT INTO people (x, y) SELECT 100 * random(), 1000 * (i / 4000.0) ^ 2.78
        FROM generate_series(1, 4000) i
    """)
    fresh_transform = transform.format(f"cluster.fit_from('{SOURCE}', {method})")
    run_refresh(session, method=method)
    assert fetch_scalar(session, fresh_transform) is None
    session.execute("INSERT INTO people (x, y) VALUES (50, 4000); UPDATE people SET x = x + 15")
    assert fetch_scalar(session, fresh_transform) == "log"
    assert run_refresh(session, "max_moved => 0.4", method=method).refitted
    assert fetch_scalar(session, transform.format("SELECT model FROM seg_runs WHERE run = 2")) is None


def test_ward_does_not_churn_on_continuum(session):
    method = "cluster.agglomerative(6)"
    session.execute("""
        INSERT INTO people (x, y) SELECT exp(random() * 3 + i % 3), exp(random() * 2 + i % 2)
        FROM generate_series(1, 3000) i
    """)
    run_refresh(session, method=method)
    session.execute("UPDATE people SET x = x * (0.9 + random() * 0.2) WHERE random() < 0.05")
    assert run_refresh(session, method=method).rows_moved < 30


def test_empty_soft_clusters_keep_numbers(session):
    session.execute("""
        CREATE TABLE grid AS
        SELECT hashint4(i) % 5 AS a, hashint4(-i) % 4 AS b, abs(hashint4(i * 7)) % 3 AS c
        FROM generate_series(1, 300) i
    """)
    query = """
        SELECT status, old_size
        FROM cluster.fit_from('grid', cluster.pcm(5)) m,
             cluster.compare(m, cluster.fit_from('grid', cluster.pcm(5, previous => m)))
    """
    statuses, sizes = zip(*fetch_rows(session, query), strict=True)
    assert 0 in sizes
    assert statuses == ("kept",) * 5


def test_signature_of_retired_cluster_contains_no_row(session):
    create_target(session, "cluster.kmedoids(3)")
    add_segment(session, "single", 500, 500, row_count=1)
    run_refresh(session, method="cluster.kmedoids(4, scale => 'none')")
    row = run_refresh(session, source=f"{SOURCE} WHERE segment < 'c'", method="cluster.kmedoids(2)")
    (retired,) = json.loads(row.model)["retired"]
    assert retired["center"] == pytest.approx([20, 35], abs=0.6)
    assert (
        fetch_scalar(session, "SELECT count(*) FROM people WHERE x = %s OR y = %s", *retired["center"]) == 0
    )


@pytest.mark.parametrize("baseline", ["", "[", "[]", '{"rows": -1}'])
def test_invalid_baseline_is_ignored(session, baseline):
    identities = create_target(session, METHODS["automatic_k"])
    session.execute("UPDATE seg_runs SET baseline = %s", [baseline])
    add_segment(session, "d", 35, 35, row_count=40)
    run_refresh(session, method=METHODS["automatic_k"])
    assert fetch_identities(session) == {**identities, "d": (4, None)}


@pytest.mark.parametrize(
    ("former", "current"),
    [("kmeans(3, missing => 'skip')", "kmeans(3)"), ("hdbscan(5, missing => 'skip')", "hdbscan()")],
)
@pytest.mark.parametrize("is_migrated", [True, False])
def test_only_migrated_target_keeps_former_defaults(session, former, current, is_migrated):
    """Version 0.1.0 stored these options as its defaults, and no baseline."""
    source = "SELECT id, x, y, CASE WHEN id % 10 > 0 THEN 'known' END AS kind FROM people"
    for segment, x in (("a", 20), ("b", 35), ("c", 50)):
        add_segment(session, segment, x, 20)
    assert run_refresh(session, source=source, method=f"cluster.{former}").rows_skipped == 90
    if is_migrated:
        session.execute("UPDATE seg_runs SET baseline = NULL")
    for _ in range(2):
        session.execute("UPDATE people SET x = x + 0.01")
        row = run_refresh(session, source=source, method=f"cluster.{current}")
        assert row.rows_skipped == (90 if is_migrated else 0)
    assert not row.refitted


def test_segment_is_found_in_rows_that_were_all_noise(session):
    add_segment(session, "background", 20, 20, row_count=1000)
    method = "cluster.hdbscan(60)"
    run_refresh(session, method=method)
    assert fetch_identities(session) == {}
    add_segment(session, "new", 35, 35, row_count=100)
    assert run_refresh(session, method=method).rows_moved == 0
    assert fetch_identities(session) == {"new": (1, None)}


def test_streamed_source_has_same_decisions(session):
    method = "cluster.kmeans(scale => 'none')"
    source = "SELECT id, x, y, array_fill(0::float8, '{40}') AS padding FROM people"
    options = "features => '{x,y,padding}'"
    for segment, x in (("a", 20), ("b", 35), ("c", 50)):
        add_segment(session, segment, x, 20, row_count=12_000)
    session.execute("SET cluster.max_memory = '12MB'")
    run_refresh(session, options, source, method)
    identities = fetch_identities(session)

    add_segment(session, "a", 1e9, 20, row_count=1)
    assert not run_refresh(session, options, source, method).refitted
    add_segment(session, "d", 35, 40, row_count=1000)
    assert run_refresh(session, options, source, method).rows_moved <= 1
    assert fetch_identities(session) == {**identities, "d": (4, None)}
    assert fetch_rows(session, "SELECT DISTINCT (cluster.info(model)).path FROM seg_runs") == [("streamed",)]
    session.execute("UPDATE people SET y = 0")
    with pytest.raises(DataException, match='feature "y"'):
        run_refresh(session, options, source, method)
