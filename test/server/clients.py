"""PostgreSQL's client programs, and the notices that a connection receives."""

import subprocess
from pathlib import Path

from backend import Connection

ROOT = Path(__file__).parents[2]


def run_command(*command: str | Path, script: str = "", directory: Path | None = None) -> None:
    completed = subprocess.run(
        command, input=script, cwd=directory, capture_output=True, text=True, timeout=120
    )
    assert completed.returncode == 0, f"{command[0]} failed:\n{completed.stderr}"


def run_psql(database: str, script: str, directory: Path | None = None) -> None:
    options = ("--no-psqlrc", "--quiet", "--echo-errors", "--set=ON_ERROR_STOP=1")
    run_command("psql", *options, "--file=-", database, script=script, directory=directory)


def collect_notices(connection: Connection) -> list[str]:
    """A list that grows as notices arrive."""
    notices: list[str] = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary or ""))
    return notices


def copy_database(source: str, destination: str) -> str:
    """Restores a dump of `source` into the empty database `destination`, and returns that name."""
    run_command(
        "bash",
        "-o",
        "pipefail",
        "-c",
        'pg_dump -Fc "$0" | pg_restore --exit-on-error -d "$1"',
        source,
        destination,
    )
    return destination
