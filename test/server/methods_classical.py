"""Overlapping clusters, Ling's clusters, Q-factor analysis, monothetic division and det W."""

from method import Method

METHODS = [
    # A larger height would connect too many rows, and a smaller one give too many memberships.
    Method("overlapping", "cluster.overlapping(0.5, 0, scale => 'standard')", None, ("a", "b")),
    Method("ling", "cluster.ling(0.3, 1, scale => 'standard')", None, ("a", "b")),
    Method("q_factor", "cluster.q_factor(2)", None),
    Method("monothetic", "cluster.divisive(5, strategy => 'monothetic')", None),
    Method("det_w", "cluster.kmeans(4, criterion => 'det_w')", None),
]
