"""Other implementations of Leiden and spectral clustering. They run through peers.call."""

import numpy as np

import timing
from datasets import Floats, Integers
from timing import THREADS, Timed

SKLEARN = ("scikit-learn",)
IGRAPH = ("python-igraph",)


def run_sklearn_spectral(points: Floats, k: int, repeats: int) -> Timed[Integers]:
    from sklearn.cluster import SpectralClustering

    model = SpectralClustering(k, affinity="nearest_neighbors", n_jobs=THREADS, random_state=0)
    return timing.measure_median(lambda _: np.asarray(model.fit_predict(points)), repeats)


def run_igraph_leiden(edges: Integers) -> Timed[float]:
    """The modularity after iterating until the partition is stable."""
    import igraph

    graph = igraph.Graph(edges=edges)
    return timing.measure_once(lambda _: graph.community_leiden("modularity", n_iterations=-1).modularity, 0)
