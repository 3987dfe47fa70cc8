"""k-means, by each of its algorithms."""

from method import Method

METHODS = [
    Method("kmeans", "cluster.kmeans(8)", "cluster.kmeans(500, restarts => 1000, tolerance => 0)"),
    Method(
        "hartigan",
        "cluster.kmeans(4, algorithm => 'hartigan')",
        "cluster.kmeans(500, algorithm => 'hartigan', restarts => 1000)",
    ),
    Method("exact", "cluster.kmeans(8, algorithm => 'exact')", None, columns=("a",)),
]
