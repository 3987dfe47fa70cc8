"""The default searches that save work on tables of some thousands of rows still reach a good optimum."""

import pytest

from backend import fetch_scalar

# Eight clusters of unequal size in 12 dimensions. The last has 20 rows, far from the others.
BLOBS = """
    SELECT setseed(0.6);
    CREATE TEMP TABLE blobs AS
    SELECT id, label, ARRAY(SELECT CASE WHEN j = label THEN 6 + 60 * (label / 8) ELSE 0 END
                                   + random() + random() + random() FROM generate_series(1, 12) j) AS x
    FROM generate_series(1, 9000) id,
         LATERAL (SELECT CASE WHEN id <= 20 THEN 8 ELSE floor(sqrt(1 + id % 63))::int END) labels(label)
"""


@pytest.mark.parametrize("method", ["kmeans(8", "em(8, 'diagonal'"])
def test_small_samples_find_every_cluster(session, method):
    session.execute(BLOBS)
    for seed in range(4):
        method_sql = f"cluster.{method}, seed => {seed}, scale => 'none')"
        call = f"cluster.assign('blobs', {method_sql}, features => '{{x}}')"
        query = f"SELECT (cluster.agreement(cluster, label)).adjusted_rand FROM {call} JOIN blobs USING (id)"
        assert fetch_scalar(session, query) == pytest.approx(1), seed


@pytest.mark.parametrize("method", ["kmeans(8)", "em(8, 'diagonal')"])
def test_parallel_searches_do_not_depend_on_threads(session, method):
    session.execute(BLOBS)
    query = f"SELECT cluster.fit(x[1:3] || x[9:12] || x[1:5], cluster.{method})::text FROM blobs"
    expected = fetch_scalar(session, query)
    session.execute("SET cluster.threads = 1")
    assert fetch_scalar(session, query) == expected


def test_pruned_search_finds_every_cluster_on_any_thread_count(session):
    session.execute(
        "SELECT setseed(0.4); CREATE TEMP TABLE wide_blobs AS SELECT id, label,"
        " ARRAY(SELECT 6 * (j = label)::int + random() + random() + random()"
        " FROM generate_series(1, 16) j) AS x"
        " FROM generate_series(1, 5000) id, LATERAL (SELECT floor(sqrt(1 + id % 80))::int) labels(label)"
    )
    for seed in range(3):
        method = f"cluster.em(8, seed => {seed})"
        call = f"cluster.assign('wide_blobs', {method}, features => '{{x}}')"
        query = f"SELECT (cluster.agreement(cluster, label)).adjusted_rand FROM {call}"
        assert fetch_scalar(session, f"{query} JOIN wide_blobs USING (id)") == pytest.approx(1), seed
    query = "SELECT cluster.fit(x, cluster.em(8))::text FROM wide_blobs"
    expected = fetch_scalar(session, query)
    session.execute("SET cluster.threads = 1")
    assert fetch_scalar(session, query) == expected


def test_em_converges_at_the_rounding_error_of_collinear_features(session):
    session.execute(
        "SELECT setseed(0.2); CREATE TEMP TABLE totals AS SELECT a, b, a + b AS total, c FROM"
        " (SELECT exp(16 * random()), exp(16 * random()), random() FROM generate_series(1, 2000)) s(a, b, c)"
    )
    model = "cluster.fit_from('totals', cluster.em(3, tolerance => %s))"
    query = f"SELECT converged, objective FROM cluster.info({model})"
    converged, objective = session.execute(query, [1e-300]).fetchone()
    assert converged
    # Tolerance 0 runs all 1,000 iterations.
    assert session.execute(query, [0.0]).fetchone() == (False, pytest.approx(objective, abs=0.05))
