"""Runs 16 pgbench clients on mixed methods, during cancels, terminations and failing allocations."""

import argparse
import contextlib
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psycopg

from backend import Connection, connect, read_process_status
from functions import FUNCTION_NAMES, build_function_statement

HERE = Path(__file__).parent

# The steady clients are only canceled, so they live long enough to show a leak.
CLIENTS = [f"steady {number}" for number in range(10)] + [f"doomed {number}" for number in range(6)]

METHODS = {
    "points": [
        "auto(3)",
        "kmeans(8)",
        "fcm(4)",
        "pcm(3)",
        "gustafson_kessel(3)",
        "gath_geva(3)",
        "em(4)",
        "dbscan(0.05)",
        "hdbscan(20)",
        "hdbscan(20, assign_noise => true)",
        "connected_components(0.5, scale => 'standard')",
        "ling(0.5, scale => 'standard')",
        "overlapping(0.5, scale => 'standard')",
        "q_factor()",
        "leiden()",
        "spectral(4)",
        "agglomerative(5)",
        "agglomerative(5, linkage => 'single')",
        "divisive(5, strategy => 'bisecting')",
    ],
    "few": ["kmedoids(4, metric => 'gower')", "agglomerative(4, linkage => 'average')", "divisive(3)"],
}

NUMERIC_ONLY_METHODS = ("gustafson_kessel", "gath_geva")

EXPECTED_ERRORS = re.compile(
    r"due to user request|due to administrator command|out of memory|cannot allocate memory"
    r"|could not (map|load library|resize shared)|failed to (re)?allocate",
    re.IGNORECASE,
)
MAX_GROWTH_KB = 2048


def build_statements() -> Iterator[str]:
    for table, calls in METHODS.items():
        for call in calls:
            method = f"cluster.{call}"
            columns = ["a", "b"] if call.startswith(NUMERIC_ONLY_METHODS) else ["a", "b", "c"]
            features = f"features => '{{{', '.join(columns)}}}'"
            yield from (
                build_function_statement(function_name, table, columns, method)
                for function_name in FUNCTION_NAMES
            )
            yield build_function_statement("assign", table, columns, method, group="g")
            model = f"(SELECT cluster.fit_from('few', {method}, {features})::text::cluster.model)"
            yield f"SELECT count(cluster.predict({model}, p)) FROM points p"
            yield f"SELECT length(cluster.report('few', {model}))"
            yield f"SELECT rows FROM cluster.refresh('TARGET', 'few', {method}, {features})"
    yield "SELECT count(*) FROM cluster.choose_k('few', cluster.kmeans())"
    yield "SELECT cluster.quality((a, b), g % 5 + 1) FROM few"


def start_client(name: str) -> subprocess.Popen[bytes]:
    """pgbench does not replace a client that has lost its connection, so each has a pgbench of its own."""
    return subprocess.Popen(
        ["pgbench", "--no-vacuum", "--time=86400", f"--file={HERE / 'client.pgbench'}"],
        env={**os.environ, "PGAPPNAME": name, "PGOPTIONS": "-c client_min_messages=error"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def limit_process_memory(pid: int, rng: random.Random) -> None:
    """From now on allocations fail slightly above the backend's current size."""
    with contextlib.suppress(OSError, ValueError):  # It may have ended.
        limit = read_process_status(pid, "VmData") + rng.choice([0, 1 << 16, 1 << 20, 9 << 20, 20 << 20])
        # Only the owner may do this without a capability that containers often lack.
        owner = Path(f"/proc/{pid}").stat()
        change_user = ["setpriv", f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}", "--clear-groups"]
        command = ["prlimit", f"--pid={pid}", f"--data={limit}:"]
        subprocess.run([*change_user, *command] if os.geteuid() == 0 else command, stderr=subprocess.DEVNULL)


def inject_faults(admin: Connection, rng: random.Random, fault_counts: Counter[str]) -> None:
    interrupt_kind = rng.choices(["cancel", "terminate", "starve"], [6, 1, 2])[0]
    busy = admin.execute(
        "SELECT pid FROM pg_stat_activity WHERE application_name ~ %s AND backend_type = 'client backend'"
        " AND state = 'active' AND clock_timestamp() - query_start > '50 ms'",
        ["^steady|^doomed" if interrupt_kind == "cancel" else "^doomed"],
    ).fetchall()
    if not busy:
        return
    [pid] = rng.choice(busy)
    fault_counts[interrupt_kind] += 1
    if interrupt_kind == "starve":
        limit_process_memory(pid, rng)
    else:
        admin.execute(f"SELECT pg_{interrupt_kind}_backend({pid})")


def run_soak(admin: Connection, seconds: float, rng: random.Random) -> Counter[str]:
    clients = {name: start_client(name) for name in CLIENTS}
    fault_counts: Counter[str] = Counter()
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            time.sleep(rng.uniform(0, 0.3))
            inject_faults(admin, rng, fault_counts)
            clients |= {
                name: start_client(name) for name, client in clients.items() if client.poll() is not None
            }
    finally:
        for client in clients.values():
            client.kill()
            client.wait()
    admin.execute(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = ANY(%s)",
        [CLIENTS],
    )
    return fault_counts


def find_failures(admin: Connection) -> Iterator[str]:
    log = Path(os.environ["PG_CLUSTERING_SERVER_LOG"]).read_text(errors="replace")
    errors = Counter(re.findall(r"(?:ERROR|FATAL|PANIC):  (.*)", log))
    del errors["connection to client lost"]
    yield from (
        f"{count} times: {error}" for error, count in errors.items() if not EXPECTED_ERRORS.search(error)
    )

    outcomes: dict[str, int] = dict(
        admin.execute("SELECT outcome, count(*) FROM attempts GROUP BY 1").fetchall()
    )
    print("statements:", outcomes)
    yield from (
        f"no statement ended as {o!r}"
        for o in ("done", "canceled", "over budget", "no memory")
        if o not in outcomes
    )

    # The first quarter fills the caches.
    long_lived = admin.execute(
        "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY private_kb) FILTER (WHERE quarter = 2) AS early,"
        "       percentile_disc(0.5) WITHIN GROUP (ORDER BY private_kb) FILTER (WHERE quarter = 4) AS late"
        " FROM (SELECT *, ntile(4) OVER (ORDER BY at) AS quarter FROM attempts) a"
        " WHERE client ~ '^steady' GROUP BY pid HAVING min(quarter) = 1 AND max(quarter) = 4"
    ).fetchall()
    if not long_lived:
        yield "no backend lasted through the run"
        return
    early, late = (sum(sizes) // len(long_lived) for sizes in zip(*long_lived, strict=True))
    print(
        f"mean of {len(long_lived)} lasting backends: {early} kB in the second quarter, {late} kB in the last"
    )
    if late > early + MAX_GROWTH_KB:
        yield "memory grew"

    # The memory limit error reports the other sessions' usage, and they have all ended.
    admin.execute("SET cluster.max_server_memory = '1MB'")
    try:
        admin.execute("SELECT cluster.fit((a, b), cluster.kmeans(2)) FROM points")
        yield "the server's budget rejected no reservation"
    except psycopg.errors.OutOfMemory as rejection:
        if "other sessions hold 0 kB" not in str(rejection):
            yield f"memory is still reserved: {rejection}"


def main() -> None:
    parser = argparse.ArgumentParser("make soak ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # A restart of the server would break this connection, and so fail the run.
    with connect() as admin:
        admin.execute((HERE / "setup.sql").read_text())
        admin.execute("INSERT INTO statements SELECT unnest(%s::text[])", [list(build_statements())])
        print("disturbances:", dict(run_soak(admin, options.seconds, random.Random(options.seed))))
        found = list(find_failures(admin))
    print("\n".join(found) or "No restart, no unexpected error and no growth.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
