"""scikit-learn's silhouettes. Each function runs in kmeans_peers.PACKAGES, through peers.call."""

import timing
from datasets import Floats, Integers
from timing import Timed


def compute_exact_silhouette(points: Floats, labels: Integers, repeats: int) -> Timed[float]:
    from sklearn.metrics import silhouette_score

    return timing.measure_median(lambda _: float(silhouette_score(points, labels)), repeats)


def find_best_k(points: Floats, ks: list[int], sample: int, repeats: int) -> Timed[int]:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    def score(k: int, seed: int) -> float:
        labels = KMeans(k, random_state=seed).fit_predict(points)
        return float(silhouette_score(points, labels, sample_size=sample, random_state=seed))

    return timing.measure_median(lambda seed: max(ks, key=lambda k: score(k, seed)), repeats)
