"""Another implementation of UMAP. It runs in PACKAGES, through peers.call."""

import numpy as np
from numpy.typing import NDArray

import timing
from datasets import Floats
from timing import THREADS, Timed

PACKAGES = ("umap-learn",)


def run_umap_learn(points: Floats, dimension_count: int, repeats: int) -> Timed[None]:
    from umap import UMAP

    def embed_points(rows: NDArray[np.float32]) -> None:
        UMAP(n_components=dimension_count, n_jobs=THREADS).fit(rows)

    singles = points.astype(np.float32)
    # The first call compiles the library, including its approximate search.
    embed_points(singles[:5000])
    return timing.measure_median(lambda _: embed_points(singles), repeats)
