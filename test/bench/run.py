"""Times pg_clustering and its peers on the same data and the same two CPUs."""

import argparse
import fnmatch
import importlib
import os
import pkgutil
import subprocess
import sys
from typing import NoReturn

import families
import peers
from backend import connect, fetch_scalar
from report import Table
from timing import THREADS
from workload import DATABASE, Bench, Workload

SERVER_SETTINGS = (
    f"cluster.threads={THREADS}",
    f"max_parallel_workers_per_gather={THREADS - 1}",
    "shared_buffers=2GB",
    # Loading writes no log, and nothing runs behind a measurement.
    "wal_level=minimal",
    "max_wal_senders=0",
    "autovacuum=off",
)


def discover() -> list[Workload]:
    modules = pkgutil.iter_modules(families.__path__, "families.")
    return [workload for module in modules for workload in importlib.import_module(module.name).WORKLOADS]


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    workloads = discover()
    names = [workload.name for workload in workloads]
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__, epilog=" ".join(names))
    parser.add_argument("workloads", nargs="*", default=["*"], help="names from below, or shell patterns")
    parser.add_argument("--quick", action="store_true", help="one timed run instead of five")
    parser.add_argument("--no-peers", action="store_true", help="time only ourselves")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a server setting")
    parser.add_argument("--server-is-up", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen: set[str] = set()
    for pattern in options.workloads:
        matches = fnmatch.filter(names, pattern)
        if not matches:
            parser.error(f"no workload matches {pattern}; there are: {' '.join(names)}")
        chosen.update(matches)
    return options, [workload for workload in workloads if workload.name in chosen]


def install_peers(workloads: list[Workload]) -> None:
    debian = sorted({package for workload in workloads for package in workload.debian})
    subprocess.run([f"{os.environ['TOOLS']}/install-packages", *debian], check=True)
    for packages in {tuple(packages) for workload in workloads for packages in workload.conda}:
        peers.ensure_environment(packages)


def restart_with_server(settings: list[str]) -> NoReturn:
    # Inherited by the server and the peers, some of which ignore OMP_NUM_THREADS.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    with_server = f"{os.environ['TOOLS']}/with-server"
    options = [word for setting in (*SERVER_SETTINGS, *settings) for word in ("-c", setting)]
    os.execv(with_server, [with_server, *options, sys.executable, *sys.argv, "--server-is-up"])


def run_workloads(workloads: list[Workload], repeats: int, with_peers: bool) -> None:
    with connect() as admin:
        version = fetch_scalar(admin, "SHOW server_version")
        print(f"PostgreSQL {version}, {THREADS} threads, median of {repeats}\n")
        table = Table()
        for workload in workloads:
            admin.execute(f"CREATE DATABASE {DATABASE}")
            with connect(DATABASE) as connection:
                connection.execute("CREATE EXTENSION pg_clustering")
                for line in workload.run(Bench(connection, repeats, with_peers)):
                    table.add(line)
            admin.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")
    print(f"\n{table.is_met} targets met, {table.missed} missed")


def main() -> None:
    options, workloads = parse_arguments()
    if options.server_is_up:
        run_workloads(workloads, repeats=1 if options.quick else 5, with_peers=not options.no_peers)
        return
    # The server sees only the extensions that were installed before it started.
    if not options.no_peers:
        install_peers(workloads)
    restart_with_server(options.set)


if __name__ == "__main__":
    main()
