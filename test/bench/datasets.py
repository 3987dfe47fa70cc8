"""Data from a seed."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def compute_separation(dimensions: int) -> float:
    """The median distance from a center to the nearest other, in typical standard deviations.

    Centers drawn from a fixed box would drift apart as dimensions are added. These stay within half of a
    cluster's radius, which grows as the square root of the dimension, or three deviations if that is more.
    """
    return max(3.0, math.sqrt(dimensions) / 2)


def generate_gaussians(rows: int, dimensions: int, clusters: int, seed: int = 0) -> Floats:
    """Overlapping Gaussian clusters of unequal size, spread and orientation, in random order."""
    random = np.random.default_rng([seed, dimensions, clusters])
    centers = random.uniform(-1, 1, (clusters, dimensions))
    nearest = [np.sort(np.linalg.norm(centers - center, axis=1))[1] for center in centers]
    centers *= compute_separation(dimensions) / np.median(nearest)
    fractions = random.lognormal(0, 0.5, clusters)
    sizes = random.multinomial(rows, fractions / fractions.sum())

    points = np.empty((rows, dimensions))
    cluster_indices = np.split(random.permutation(rows), np.cumsum(sizes)[:-1])
    for center, indices in zip(centers, cluster_indices, strict=True):
        spread = random.uniform(0.8, 1.2) * random.uniform(0.5, 1.5, dimensions)
        rotation, _ = np.linalg.qr(random.standard_normal((dimensions, dimensions)))
        points[indices] = center + (random.standard_normal((len(indices), dimensions)) * spread) @ rotation
    return points


def generate_embeddings(rows: int, dimensions: int, seed: int = 0) -> Iterator[NDArray[np.float32]]:
    """Blocks of unit vectors that resemble text embeddings: a continuum with structure at several scales.

    A row mixes two topics of unequal frequency with a subtopic and a continuous part, in a latent space with
    a decaying spectrum. A random nonlinear map takes that to the output, which has noise in every dimension.
    """
    latent_dimensions, block_size = 96, 1000
    random = np.random.default_rng([seed, dimensions])

    def draw_normal(*shape: int) -> NDArray[np.float32]:
        return random.standard_normal(shape, np.float32)

    topic_count = max(8, rows // 2000)
    topics = draw_normal(topic_count, latent_dimensions)
    subtopics = draw_normal(16 * topic_count, latent_dimensions)
    frequencies = 1 / np.arange(10, topic_count + 10)
    spectrum = np.arange(1, latent_dimensions + 1, dtype=np.float32) ** -0.3
    projection = spectrum[:, None] * draw_normal(latent_dimensions, dimensions) / np.linalg.norm(spectrum)
    for first in range(0, rows, block_size):
        count = min(block_size, rows - first)
        main, other = random.choice(topic_count, (2, count), p=frequencies / frequencies.sum())
        mixture = random.beta(1, 4, (count, 1)).astype(np.float32)
        latent = (1 - mixture) * topics[main] + mixture * topics[other]
        latent += 0.4 * subtopics[16 * main + random.integers(16, size=count)]
        latent += 0.6 * draw_normal(count, latent_dimensions)
        block = np.tanh(latent @ projection) + random.random((count, dimensions), np.float32) - 0.5
        yield block / np.linalg.norm(block, axis=1, keepdims=True)
