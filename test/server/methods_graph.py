"""Leiden and spectral clustering."""

from method import Method

# Fractional powers are slow, and each row needs thousands of them.
SLOW_OPTIONS = "neighbors => 100, metric => 'minkowski', p => 1.5"

METHODS = [
    Method("leiden", "cluster.leiden()", f"cluster.leiden({SLOW_OPTIONS})", ("a", "b"), "fewer_points"),
    Method("spectral", "cluster.spectral(5)", None, ("a", "b"), "fewer_points"),
]
