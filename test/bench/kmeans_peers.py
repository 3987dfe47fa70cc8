"""The other implementations of k-means. Each function runs in PACKAGES, through peers.call."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

import timing
from datasets import Floats
from timing import Timed

PACKAGES = ("scikit-learn", "scikit-learn-intelex", "faiss-cpu")

MODULES = {"scikit-learn": "sklearn.cluster", "Intel build": "sklearnex.cluster"}


def _make_kmeans(library: str = "scikit-learn") -> Any:
    return importlib.import_module(MODULES[library]).KMeans


def sum_squares_to_centers(points: Floats, centers: Floats) -> float:
    """So that no implementation is scored by its self-reported objective."""
    total = 0.0
    for block in np.array_split(points, len(points) // 10_000 + 1):
        nearest = ((centers**2).sum(axis=1) - 2 * block @ centers.T).argmin(axis=1)
        total += float(((block - centers[nearest]) ** 2).sum())
    return total


def fit_with_defaults(library: str, points: Floats, k: int, repeats: int) -> Timed[Floats]:
    kmeans = _make_kmeans(library)
    return timing.measure_median(
        lambda seed: kmeans(k, random_state=seed).fit(points).cluster_centers_, repeats
    )


def fit_float32(library: str, points: Floats, k: int, repeats: int) -> Timed[Floats]:
    """With defaults, in single precision. `library` may also be "faiss"."""
    float32_points = points.astype(np.float32)
    if library != "faiss":
        return fit_with_defaults(library, float32_points, k, repeats)  # type: ignore[arg-type]
    import faiss

    def fit(seed: int) -> Floats:
        model = faiss.Kmeans(points.shape[1], k, seed=seed)
        model.train(float32_points)
        return np.asarray(model.centroids, dtype=np.float64)

    return timing.measure_median(fit, repeats)


def fit_best_of_ten(points: Floats, k: int) -> float:
    return float(_make_kmeans()(k, n_init=10, random_state=0).fit(points).inertia_)


def run_sklearn_steps(points: Floats, start: Floats, steps: int, repeats: int) -> Timed[Floats]:
    model = _make_kmeans()(len(start), init=start, n_init=1, max_iter=steps, tol=0, algorithm="lloyd")
    return timing.measure_median(lambda _: model.fit(points).cluster_centers_, repeats)


def run_faiss_steps(points: Floats, start: Floats, steps: int, repeats: int) -> Timed[Floats]:
    import faiss

    float32_points = points.astype(np.float32)

    def fit(_: int) -> Floats:
        # By default, faiss would train on a sample.
        model = faiss.Kmeans(points.shape[1], len(start), niter=steps, max_points_per_centroid=len(points))
        model.train(float32_points, init_centroids=start.astype(np.float32))
        return np.asarray(model.centroids, dtype=np.float64)

    return timing.measure_median(fit, repeats)


def compute_group_objective(groups: Floats, k: int, repeats: int) -> Timed[float]:
    kmeans = _make_kmeans()
    return timing.measure_median(
        lambda seed: sum(float(kmeans(k, random_state=seed).fit(group).inertia_) for group in groups), repeats
    )


def export_and_fit(export: Callable[[], Floats], k: int, repeats: int) -> Timed[Floats]:
    kmeans = _make_kmeans()
    return timing.measure_median(
        lambda seed: kmeans(k, random_state=seed).fit(export()).cluster_centers_, repeats
    )
