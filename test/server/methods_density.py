"""DBSCAN and HDBSCAN."""

from method import Method

# Fractional powers are slow, and each row needs thousands of them.
SLOW_OPTIONS = "min_points => 5000, metric => 'minkowski', p => 1.5"

METHODS = [
    Method(
        "dbscan",
        "cluster.dbscan(scale => 'standard')",
        f"cluster.dbscan(scale => 'standard', {SLOW_OPTIONS})",
    ),
    Method("hdbscan", "cluster.hdbscan()", f"cluster.hdbscan({SLOW_OPTIONS})", columns=("a", "b")),
    Method("connected_components", "cluster.connected_components(0.3, scale => 'standard')", None),
]
