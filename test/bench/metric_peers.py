"""Other implementations of k-medoids and of cosine k-means. Each function runs through peers.call."""

import numpy as np

import timing
from datasets import Floats
from timing import THREADS, Timed

MEDOID_PACKAGES = ("python=3.13", "kmedoids", "scikit-learn")


def fit_fasterpam_medoids(points: Floats, k: int, repeats: int) -> Timed[Floats]:
    import kmedoids
    from sklearn.metrics import euclidean_distances

    def fit(seed: int) -> Floats:
        result = kmedoids.fasterpam(euclidean_distances(points), k, random_state=seed, n_cpu=THREADS)
        return np.asarray(points[result.medoids])

    return timing.measure_median(fit, repeats)


def fit_faiss_spherical_centers(points: Floats, k: int, repeats: int) -> Timed[Floats]:
    import faiss

    float32_points = points.astype(np.float32)
    faiss.normalize_L2(float32_points)

    def fit(seed: int) -> Floats:
        model = faiss.Kmeans(
            points.shape[1], k, spherical=True, seed=seed, max_points_per_centroid=len(points)
        )
        model.train(float32_points)
        return np.asarray(model.centroids, dtype=np.float64)

    return timing.measure_median(fit, repeats)
