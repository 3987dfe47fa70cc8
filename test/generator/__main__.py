"""Runs consecutive seeds for --seconds. Start it with `make generate ARGS='--seconds 600 --seed 1'`."""

import argparse
import itertools
import sys
import time
from pathlib import Path

from backend import connect
from generator.runner import Runner


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="generate", description=__doc__)
    parser.add_argument("--seed", type=int, default=int(time.time()), help="the first seed")
    parser.add_argument("--seconds", type=float, default=60, help="the duration; 0 runs one seed")
    parser.add_argument(
        "--output-directory", type=Path, default=Path("build/generator"), help="for the scripts of findings"
    )
    parser.add_argument("--errors", action="store_true", help="list the most frequent input errors")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + arguments.seconds
    finding_count = 0
    with connect() as connection:
        runner = Runner(connection)
        for seed in itertools.count(arguments.seed):
            for index, finding in enumerate(runner.run_seed(seed)):
                path = arguments.output_directory / f"{seed}_{index}.sql"
                path.write_text(str(finding))
                print(f"seed {seed}: {finding.message}\n  make psql ARGS='-f {path}'", flush=True)
                finding_count += 1
            if connection.broken or time.monotonic() >= deadline:
                break
    statistics = runner.session.statistics
    for message, count in statistics.errors.most_common(40 if arguments.errors else 0):
        print(f"{count:6} {message}")
    print(
        f"seeds {arguments.seed} to {seed}: {statistics.success_count} statements succeeded,"
        f" {statistics.errors.total()} were rejected, {finding_count} findings"
    )
    return 1 if finding_count else 0


sys.exit(main())
