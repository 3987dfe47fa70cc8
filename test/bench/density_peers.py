"""The other implementations of DBSCAN and HDBSCAN. Those in Python run through peers.call."""

import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import timing
from datasets import Floats, Integers
from timing import THREADS, Timed

SKLEARN = ("scikit-learn",)
FAST_HDBSCAN = ("fast_hdbscan", "scikit-learn<1.6")

R_DBSCAN = """
arguments <- commandArgs(TRUE)
n <- as.numeric(arguments[-1])
x <- matrix(readBin(arguments[1], "double", n[1] * n[2]), n[1], byrow = TRUE)
suppressMessages(library(dbscan))
seconds <- replicate(n[5], system.time(found <<- dbscan(x, n[3], n[4]))[3])
cat(max(found$cluster), sum(found$cluster == 0), seconds)
"""


def count_clusters_and_noise(labels: Integers) -> tuple[int, int]:
    """Noise is -1."""
    return int(labels.max()) + 1, int((labels < 0).sum())


def run_r_dbscan(points: Floats, eps: float, min_points: int, repeats: int) -> Timed[tuple[int, int]]:
    with tempfile.TemporaryDirectory() as directory:
        data, script = Path(directory, "points"), Path(directory, "dbscan.R")
        points.tofile(data)
        script.write_text(R_DBSCAN)
        numbers = map(str, (*points.shape, eps, min_points, min(repeats, 3)))
        clusters, noise, *seconds = subprocess.check_output(["Rscript", script, data, *numbers]).split()
    return Timed(statistics.median(map(float, seconds)), (int(clusters), int(float(noise))))


def run_sklearn_dbscan(points: Floats, eps: float, min_points: int, repeats: int) -> Timed[tuple[int, int]]:
    from sklearn.cluster import DBSCAN

    model = DBSCAN(eps, min_samples=min_points, n_jobs=THREADS)
    return timing.measure_median(lambda _: count_clusters_and_noise(model.fit(points).labels_), repeats)


def run_fast_hdbscan(points: Floats, min_cluster_size: int, repeats: int) -> Timed[Integers]:
    from fast_hdbscan import HDBSCAN

    # Its min_samples leaves out the row itself.
    model = HDBSCAN(min_cluster_size=min_cluster_size, min_samples=min_cluster_size - 1)
    model.fit(points[:5000])  # Compiles it.
    return timing.measure_median(lambda _: np.asarray(model.fit(points).labels_), repeats)
