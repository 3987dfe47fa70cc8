"""Tables that exceed the memory budget, and tables on shards."""

from collections.abc import Iterator

import tables
from datasets import generate_embeddings, generate_gaussians
from report import Check, Line, Peer
from shards import create_sharded_table, start_servers
from workload import Bench, Measurement, Workload

METHODS = ("kmeans", "fcm", "em")
BUDGET_MB = 64


def measure_fit(bench: Bench, table: str, method: str, setup: str = "", k: int = 8) -> Measurement:
    query = f"SELECT objective, passes FROM cluster.info(cluster.fit_from('{table}', cluster.{method}({k})))"
    return bench.measure(query, f"SET cluster.progress = 0; {setup}", repeats=1)


def check_objective(our_result: Measurement, in_memory: Measurement, tolerance: float = 1e-3) -> Check:
    difference = our_result.rows[0][0] / in_memory.rows[0][0] - 1
    return Check(f"objective {difference:+.4%} from in memory", abs(difference) <= tolerance)


def benchmark_streamed(bench: Bench) -> Iterator[Line]:
    tables.load_points(bench.connection, "points", generate_gaussians(20_000_000, 10, 8))
    for method in METHODS:
        in_memory = measure_fit(bench, "points", method)
        our_result = measure_fit(bench, "points", method, f"SET cluster.max_memory = '{BUDGET_MB}MB'")
        passes = our_result.rows[0][1]
        checks = [
            check_objective(our_result, in_memory),
            Check("at most 32 MB over the budget", our_result.peak_bytes <= (BUDGET_MB + 32) << 20),
            Check(
                f"{passes} passes, after a start in memory", passes + 1 <= 6 if method == "kmeans" else None
            ),
        ]
        yield Line(
            f"{method}, 20M x 10 in {BUDGET_MB} MB",
            our_result.seconds,
            our_result.peak_bytes,
            [Peer("ours in memory", in_memory.seconds)],
            checks,
        )


def benchmark_large_k(bench: Bench) -> Iterator[Line]:
    tables.load_real_arrays(bench.connection, "points", generate_embeddings(1_000_000, 768))
    in_memory, our_result = (
        measure_fit(bench, "points", "kmeans", f"SET cluster.max_memory = '{gigabytes}GB'", k=4000)
        for gigabytes in (5, 1)
    )
    checks = [
        check_objective(our_result, in_memory, 5e-3),
        Check("at most 32 MB over the budget", our_result.peak_bytes <= (1024 + 32) << 20),
        Check(f"{our_result.rows[0][1]} passes"),
        Check(f"{in_memory.peak_bytes >> 20} MB in memory", in_memory.rows[0][1] is None),
    ]
    yield Line(
        "kmeans, 1M x 768, k=4,000 in 1 GB",
        our_result.seconds,
        our_result.peak_bytes,
        [Peer("ours in memory", in_memory.seconds)],
        checks,
    )


def benchmark_sharded(bench: Bench) -> Iterator[Line]:
    points = generate_gaussians(3_000_000, 10, 8)
    tables.load_points(bench.connection, "gathered", points)
    with start_servers(3, ["shared_buffers=256MB"]) as shards:
        for number, shard in enumerate(shards):
            with shard.connect() as connection:
                tables.load_points(connection, "points", points[number::3])
        columns = ", ".join(["id bigint", *(f"{name} float8" for name in tables.list_columns(10))])
        create_sharded_table(bench.connection, "points", columns, [shard.directory for shard in shards])
        for method in METHODS:
            in_memory, our_result = (
                measure_fit(bench, "gathered", method),
                measure_fit(bench, "points", method),
            )
            checks = [check_objective(our_result, in_memory), Check(f"{our_result.rows[0][1]} passes")]
            yield Line(
                f"{method}, 3M x 10 on 3 shards",
                our_result.seconds,
                our_result.peak_bytes,
                [Peer("ours in memory", in_memory.seconds)],
                checks,
            )


WORKLOADS = [
    Workload("passes-streamed", benchmark_streamed),
    Workload("passes-large-k", benchmark_large_k, debian=["libopenblas0-pthread"]),
    Workload("passes-sharded", benchmark_sharded),
]
