"""The other ways to find duplicates. They run through peers.call."""

import subprocess

import numpy as np

import tables
import timing
from datasets import Floats
from timing import Timed

SCIPY = ("scipy",)
ROWS_PER_PRODUCT = 2048


def count_exported_components(database: str, table: str, repeats: int) -> Timed[int]:
    """Includes the binary export of the table, which has two bigint columns."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    layout = np.dtype([("count", "V2"), ("keys", [("length", "V4"), ("value", ">i8")], (2,))])
    command = ["psql", "--no-psqlrc", "--command", f"COPY {table} TO STDOUT (FORMAT binary)", database]

    def count_components(_: int) -> int:
        data = subprocess.check_output(command)[len(tables.HEADER) : -len(tables.TRAILER)]
        keys, indices = np.unique(
            np.frombuffer(data, layout)["keys"]["value"].astype(np.int64), return_inverse=True
        )
        a, b = indices.reshape(-1, 2).T
        graph = coo_array((np.ones(len(a)), (a, b)), shape=(len(keys), len(keys)))
        return int(connected_components(graph, directed=False)[0])

    return timing.measure_median(count_components, repeats)


def count_similar_pairs(points: Floats, max_cosine_distance: float, repeats: int) -> Timed[int]:
    """By a float32 matrix product."""
    vectors = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)

    def count_pairs(_: int) -> int:
        blocks = (
            vectors[first : first + ROWS_PER_PRODUCT] for first in range(0, len(vectors), ROWS_PER_PRODUCT)
        )
        return sum(int(np.count_nonzero(block @ vectors.T >= 1 - max_cosine_distance)) for block in blocks)

    return timing.measure_median(count_pairs, repeats)
