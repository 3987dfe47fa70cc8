"""The `quality` of a run agrees with the exact silhouette, however small the clusters are."""

import pytest

from backend import fetch_scalar

# Clusters on a grid. With 100 features, of which two vary, the base sample has 2,000 rows.
TABLE = """
    SELECT setseed(0.5);
    CREATE TABLE grid AS
    SELECT id, ARRAY[id % {cluster_count} % 40 * 3 + random(), id % {cluster_count} / 40 * 3 + random()]
               || array_fill(0::float8, '{{98}}') AS v
    FROM generate_series(1, 8000) id
"""
EXACT_SILHOUETTE = """
    SELECT (q).clusters, (q).silhouette, (q).silhouette_error
    FROM (SELECT cluster.quality(v[:2], cluster) FROM grid JOIN cells USING (id)) s(q)
"""


@pytest.mark.parametrize(
    ("cluster_count", "method"),
    [
        (2000, "hdbscan(3, 2, scale => 'none')"),
        (2000, "agglomerative(height => 1.5, linkage => 'single', scale => 'none')"),
        (1000, "agglomerative(1000, scale => 'none')"),
        (4, "kmeans(4, scale => 'none')"),
    ],
)
def test_quality_matches_exact_silhouette(session, cluster_count, method):
    with session.transaction(force_rollback=True):
        session.execute(TABLE.format(cluster_count=cluster_count))
        for change, arguments in (
            ("", f"cluster.{method}"),
            ("DELETE FROM grid WHERE id < 50", "refit => false"),
        ):
            session.execute(change)
            quality = fetch_scalar(
                session, f"SELECT quality FROM cluster.refresh('cells', 'grid', {arguments})"
            )
            clusters, silhouette, error = session.execute(EXACT_SILHOUETTE).fetchone()
            assert (clusters, error) == (cluster_count, 0)
            assert quality == pytest.approx(silhouette, abs=0.01)
