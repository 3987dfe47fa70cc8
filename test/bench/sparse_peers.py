"""scikit-learn on sparse matrices. Each function runs in PACKAGES, through peers.call."""

import timing
from datasets import Integers
from timing import Timed

PACKAGES = ("scikit-learn",)


def fit_tfidf_kmeans(
    counts: Integers, terms: Integers, offsets: Integers, k: int, repeats: int
) -> Timed[Integers]:
    """The first three arguments are a CSR matrix. Only k-means is timed, on the matrix that we cluster."""
    from scipy.sparse import csr_matrix
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfTransformer

    matrix = TfidfTransformer(sublinear_tf=True, smooth_idf=False).fit_transform(
        csr_matrix((counts, terms, offsets))
    )
    return timing.measure_median(lambda seed: KMeans(k, random_state=seed).fit(matrix).labels_, repeats)
