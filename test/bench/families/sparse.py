"""k-means on a tsvector column."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import peers
import sparse_peers
import tables
from datasets import Integers
from report import Check, Line, Peer
from workload import Bench, Workload


def generate_documents(
    row_count: int, term_count: int, word_count: int, topic_count: int
) -> tuple[Integers, tuple[Integers, Integers, Integers]]:
    """The topic of each document, and the term counts as the three arrays of a CSR matrix.

    Words follow Zipf's law. A quarter come from the document's topic, which ranks the terms differently.
    """
    random = np.random.default_rng(0)
    topics = random.integers(topic_count, size=row_count)
    frequencies = 1 / np.arange(10, term_count + 10)
    words = random.choice(term_count, (row_count, word_count), p=frequencies / frequencies.sum())
    is_topical = random.random(words.shape) < 0.25
    words = (words + is_topical * 997 * (topics[:, None] + 1)) % term_count
    keys, counts = np.unique(words + term_count * np.arange(row_count)[:, None], return_counts=True)
    offsets = np.searchsorted(keys, term_count * np.arange(row_count + 1))
    return topics, (counts, np.unique(keys % term_count, return_inverse=True)[1], offsets)


def load_documents(bench: Bench, counts: Integers, terms: Integers, offsets: Integers) -> None:
    positions = [",".join(map(str, range(1, count + 1))) for count in range(counts.max() + 1)]
    bench.connection.execute("CREATE TABLE documents (id bigint, words tsvector)")
    with bench.connection.cursor().copy("COPY documents FROM STDIN") as copy:
        for row in range(len(offsets) - 1):
            entries = slice(offsets[row], offsets[row + 1])
            pairs = zip(terms[entries].tolist(), counts[entries].tolist(), strict=True)
            copy.write_row((row, " ".join(f"w{term}:{positions[count]}" for term, count in pairs)))
    tables.vacuum_and_prewarm(bench.connection, "documents")


def compute_purity(topics: Integers, labels: Integers) -> float:
    return sum(int(np.bincount(topics[labels == label]).max()) for label in np.unique(labels)) / len(topics)


def benchmark_documents(
    bench: Bench, row_count: int, term_count: int, word_count: int, k: int
) -> Iterator[Line]:
    topics, matrix = generate_documents(row_count, term_count, word_count, k)
    load_documents(bench, *matrix)
    assignments = f"cluster.assign('documents', cluster.kmeans({k}))"
    our_result = bench.measure(f"SELECT count(cluster) FROM {assignments}")
    rows = bench.connection.execute(f"SELECT cluster FROM {assignments} ORDER BY id").fetchall()
    purity = compute_purity(topics, np.array(rows)[:, 0])
    others, check = [], Check(f"purity {purity:.3f}")
    if bench.with_peers:
        peer_result = peers.call(
            sparse_peers.PACKAGES, sparse_peers.fit_tfidf_kmeans, *matrix, k, bench.repeats
        )
        peer_purity = compute_purity(topics, peer_result.result)
        others = [Peer("scikit-learn", peer_result.seconds, 2, f"purity {peer_purity:.3f}")]
        check = Check(check.text, purity >= peer_purity - 0.01)
    description = f"sparse k-means, {row_count:,} tsvectors, {len(matrix[0]) / 1e6:.1f}M nonzeros, k={k}"
    yield Line(description, our_result.seconds, our_result.peak_bytes, others, [check])


WORKLOADS = [
    Workload(
        "sparse-small",
        partial(benchmark_documents, row_count=2000, term_count=30_000, word_count=150, k=5),
        [sparse_peers.PACKAGES],
    ),
    Workload(
        "sparse-large",
        partial(benchmark_documents, row_count=100_000, term_count=1_000_000, word_count=80, k=20),
        [sparse_peers.PACKAGES],
    ),
]
