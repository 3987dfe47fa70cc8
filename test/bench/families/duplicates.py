"""The search for duplicates: among Fashion-MNIST's images, among bit strings, and from a table of pairs."""

from collections.abc import Iterator

import duplicate_peers
import peers
import tables
from duplicate_peers import SCIPY
from families.embeddings import read_images
from report import Check, Line, Peer
from workload import DATABASE, Bench, Workload

IMAGE_COUNT = 42_000
HASH_COUNT = 200_000
COSINE_EPS = 0.005
PAIRS = """
    SELECT abs(hashint8(2 * i) % 1500000)::bigint AS a, abs(hashint8(2 * i + 1) % 1500000)::bigint AS b
    FROM generate_series(1, 1000000::bigint) i
"""


def benchmark_images(bench: Bench) -> Iterator[Line]:
    points = read_images()[:IMAGE_COUNT]
    tables.load_points(bench.connection, "images", points)
    tables.derive_table(bench.connection, "points", "SELECT id, x::real[] FROM images")
    method = f"cluster.dbscan({COSINE_EPS}, 1, 'cosine')"
    our_result = bench.measure(f"SELECT max(cluster) FROM cluster.assign('points', {method})")
    others = []
    if bench.with_peers:
        peer_result = peers.call(
            SCIPY, duplicate_peers.count_similar_pairs, points, COSINE_EPS, bench.repeats
        )
        others = [Peer("NumPy product", peer_result.seconds, 2)]
    check = Check("at most 2x the float32 data", our_result.peak_bytes <= 2 * 4 * points.size)
    yield Line("duplicates, 42k x 784", our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_pairs(bench: Bench) -> Iterator[Line]:
    tables.derive_table(bench.connection, "pairs", PAIRS)
    tables.derive_table(
        bench.connection, "text_pairs", "SELECT 'user-' || a AS a, 'user-' || b AS b FROM pairs"
    )
    for table, key_type in (("pairs", "bigint"), ("text_pairs", "text")):
        our_result = bench.measure(
            f"SELECT max(cluster) FROM cluster.assign('{table}', "
            f"cluster.connected_components(metric => 'precomputed'), key_type => NULL::{key_type})"
        )
        others, checks = [], [Check("under 150 MB", our_result.peak_bytes < 150 * 2**20)]
        if bench.with_peers and key_type == "bigint":
            peer_result = peers.call(
                SCIPY, duplicate_peers.count_exported_components, DATABASE, table, bench.repeats
            )
            others = [Peer("SciPy with export", peer_result.seconds, 3)]
            checks.append(
                Check(f"{peer_result.result} components", our_result.rows == [(peer_result.result,)])
            )
        yield Line(
            f"components, 1M pairs, {key_type}", our_result.seconds, our_result.peak_bytes, others, checks
        )


def benchmark_bits(bench: Bench) -> Iterator[Line]:
    # Every tenth row differs from its predecessor in one bit.
    tables.derive_table(
        bench.connection,
        "hashes",
        "SELECT id, (hashint8extended(id - (id % 10 = 0)::int, 0) # (id % 10 = 0)::int)::bit(64) AS code"
        f" FROM generate_series(1, {HASH_COUNT}::bigint) id",
    )
    our_result = bench.measure(
        "SELECT max(cluster) FROM cluster.assign('hashes', cluster.connected_components(3, 'manhattan'))"
    )
    check = Check("all duplicates", our_result.rows == [(HASH_COUNT * 9 // 10,)])
    yield Line("duplicates, 200k x 64 bits", our_result.seconds, our_result.peak_bytes, [], [check])


WORKLOADS = [
    Workload("duplicates-bits", benchmark_bits, []),
    Workload("duplicates-fashion", benchmark_images, [SCIPY], ["dataset-fashion-mnist"]),
    Workload("components-pairs", benchmark_pairs, [SCIPY]),
]
