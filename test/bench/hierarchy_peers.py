"""Other implementations of hierarchical clustering. The Python ones run in PACKAGES, through peers.call."""

import subprocess
import tempfile

import numpy as np

import timing
from datasets import Floats
from timing import Timed

PACKAGES = ("fastcluster", "scipy")
R_PACKAGES = ("r-cran-cluster",)

# fastcluster needs no matrix for these.
FROM_VECTORS = ("single", "ward", "centroid", "median")


def compute_fastcluster_heights(points: Floats, linkage: str, repeats: int) -> Timed[Floats]:
    import fastcluster

    build = fastcluster.linkage_vector if linkage in FROM_VECTORS else fastcluster.linkage
    return timing.measure_median(lambda _: build(points, linkage)[:, 2], repeats)


def compute_r_heights(points: Floats, call: str, repeats: int) -> Timed[Floats]:
    """`call` builds a tree from the matrix `x`. R times itself, so that its startup does not count."""
    script = f"""
        values <- readBin(commandArgs(TRUE)[1], "double", {points.size})
        x <- matrix(values, ncol = {points.shape[1]}, byrow = TRUE)
        seconds <- c()
        for (i in 1:{min(repeats, 3)}) seconds[i] <- system.time(tree <- {call})[["elapsed"]]
        cat(format(c(median(seconds), sort(tree$height)), digits = 17))
    """
    with tempfile.NamedTemporaryFile() as file:
        points.tofile(file.name)
        numbers = subprocess.check_output(["Rscript", "-e", script, file.name], text=True).split()
    return Timed(float(numbers[0]), np.array(numbers[1:], dtype=np.float64))
