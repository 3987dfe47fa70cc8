"""More temporary servers, to be the shards of the one that the PG* variables name."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from backend import Connection

WITH_SERVER = Path(__file__).parents[2] / "tools/with-server"


@dataclass(frozen=True)
class ShardServer:
    directory: Path
    """Where its socket is."""

    def connect(self) -> Connection:
        return psycopg.connect(
            host=str(self.directory), dbname="postgres", autocommit=True, prepare_threshold=None
        )

    def stop_immediately(self) -> None:
        os.kill(int((self.directory / "data/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)


@contextmanager
def start_servers(count: int, settings: Sequence[str] = ()) -> Iterator[list[ShardServer]]:
    """Each has the extension, and lives until its input is closed."""
    options = [word for setting in settings for word in ("-c", setting)]
    command = [str(WITH_SERVER), *options, "sh", "-c", 'echo "$PGHOST"; cat']
    with ExitStack() as stack:
        started = []
        for _ in range(count):
            process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            directory = process.stdout.readline().strip() if process.stdout else ""
            if not directory:
                raise RuntimeError("a shard did not start")
            started.append(ShardServer(Path(directory)))
        yield started


def create_sharded_table(
    coordinator: Connection, table: str, columns: str, directories: Sequence[Path]
) -> None:
    """Partitions by the hash of `id`. Each shard must have, or get, a table of the same name and columns."""
    coordinator.execute("CREATE EXTENSION IF NOT EXISTS postgres_fdw")
    coordinator.execute(f"CREATE TABLE {table} ({columns}) PARTITION BY HASH (id)")
    for number, directory in enumerate(directories):
        shard = f"{table}_{number}"
        coordinator.execute(
            f"""CREATE SERVER {shard} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                    host '{directory}', dbname 'postgres', extensions 'pg_clustering', async_capable 'true');
                CREATE USER MAPPING FOR PUBLIC SERVER {shard}
                    OPTIONS (user 'postgres', password_required 'false');
                CREATE FOREIGN TABLE {shard} PARTITION OF {table}
                    FOR VALUES WITH (MODULUS {len(directories)}, REMAINDER {number})
                    SERVER {shard} OPTIONS (table_name '{table}')"""
        )
