"""Ward's linkage. test_hierarchy.py has the methods that are too slow for the large table."""

from method import Method

METHODS = [
    Method(
        "ward",
        "cluster.agglomerative(8)",
        "cluster.agglomerative(8, linkage => 'average')",
        columns=("a", "b"),
    ),
]
