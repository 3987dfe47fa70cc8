"""Another implementation of the neighbor graph. It runs in PACKAGES, through peers.call."""

import numpy as np

import timing
from datasets import Floats
from timing import THREADS, Timed

PACKAGES = ("pynndescent",)


def build_pynndescent_graph(points: Floats, neighbor_count: int, repeats: int) -> Timed[None]:
    from pynndescent import NNDescent

    singles = points.astype(np.float32)

    def build_graph(row_count: int) -> None:
        # Its count includes the point itself.
        NNDescent(singles[:row_count], n_neighbors=neighbor_count + 1, n_jobs=THREADS, random_state=0)

    # The first call compiles the library.
    build_graph(5000)
    return timing.measure_median(lambda _: build_graph(len(singles)), repeats)
