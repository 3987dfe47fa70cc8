"""k-means on real wide data: Fashion-MNIST (Zalando Research), 70,000 images of 784 pixels."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kmeans_peers
import peers
import tables
from datasets import Floats
from families.kmeans import (
    build_method_sql,
    fetch_centers,
    format_shape,
    measure_fit_from,
)
from kmeans_peers import PACKAGES, sum_squares_to_centers
from report import Check, Line, Peer
from workload import Bench, Workload

DIRECTORY = Path("/usr/share/datasets/fashion-mnist")
HEADER_BYTES = 16
PIXEL_COUNT = 784
FLOAT32_BYTES = 4
MAX_MEMORY_RATIO = 1.5

# For each k, a peer and the ratio to it that equals twice the speed of SuperKMeans, which is not packaged.
TARGETS = {10: ("scikit-learn", 6.0), 100: ("faiss", 1.3), 1000: ("faiss", 12.0)}


def read_images() -> Floats:
    parts = [
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=HEADER_BYTES)
        for path in sorted(DIRECTORY.glob("*-images-*.gz"))
    ]
    return np.concatenate(parts).reshape(-1, PIXEL_COUNT) / 255.0


def benchmark_fashion(bench: Bench) -> Iterator[Line]:
    points = read_images()
    tables.load_points(bench.connection, "images", points)
    # Uncompressed single precision, as pgvector stores a vector.
    bench.connection.execute("CREATE TABLE points (id bigint, x real[])")
    bench.connection.execute("ALTER TABLE points ALTER x SET STORAGE EXTERNAL")
    bench.connection.execute("INSERT INTO points TABLE images; DROP TABLE images")
    tables.vacuum_and_prewarm(bench.connection, "points")
    for k, (library, target) in TARGETS.items():
        our_result = measure_fit_from(bench, build_method_sql(k))
        memory_ratio = our_result.peak_bytes / (points.size * FLOAT32_BYTES)
        others, checks = [], [Check(f"{memory_ratio:.2f}x the data", memory_ratio <= MAX_MEMORY_RATIO)]
        if bench.with_peers:
            peer_result = peers.call(PACKAGES, kmeans_peers.fit_float32, library, points, k, bench.repeats)
            others = [Peer(library, peer_result.seconds, target)]
            # The peers' environment has a much faster BLAS.
            our_squares, peer_squares = (
                peers.call(PACKAGES, sum_squares_to_centers, points, centers)
                for centers in (fetch_centers(bench, build_method_sql(k)), peer_result.result)
            )
            excess = our_squares / peer_squares - 1
            checks.append(
                Check(f"{excess:+.2%} on theirs", excess <= (0.005 if library == "scikit-learn" else 0))
            )
        description = f"Fashion-MNIST, {format_shape(points, k)}"
        yield Line(description, our_result.seconds, our_result.peak_bytes, others, checks)


WORKLOADS = [Workload("kmeans-fashion", benchmark_fashion, [PACKAGES], ["dataset-fashion-mnist"])]
