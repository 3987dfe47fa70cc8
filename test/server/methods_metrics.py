"""k-medoids, and k-means with other centers."""

from method import Method

METHODS = [
    Method("kmedoids", "cluster.kmedoids(3, metric => 'gower')", "cluster.kmedoids(200, restarts => 1000)"),
    Method("medians", "cluster.kmeans(3, metric => 'manhattan')", None),
    Method("whitened", "cluster.kmeans(3, metric => 'mahalanobis', algorithm => 'hartigan')", None),
]
