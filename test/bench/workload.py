"""What a workload is, and its measurement helpers."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peers
import timing
from backend import Connection, connect, read_process_status
from datasets import Floats
from report import Line

DATABASE = "bench"


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    rows: list[tuple[Any, ...]]


@dataclass(frozen=True)
class Bench:
    connection: Connection
    """To an empty database that has the extension."""
    repeats: int
    with_peers: bool

    def measure(self, statement: str, setup: str = "", repeats: int | None = None) -> Measurement:
        """Times a statement in a new backend, so that the peak memory is its own."""
        with connect(DATABASE) as connection:
            connection.execute(setup)
            timed = timing.measure_median(
                lambda _: connection.execute(statement).fetchall(), repeats or self.repeats
            )
            # Shared buffers and libraries stay mapped once touched, so they were there at the peak too.
            pid = connection.info.backend_pid
            shared = read_process_status(pid, "RssShmem") + read_process_status(pid, "RssFile")
            return Measurement(timed.seconds, read_process_status(pid, "VmHWM") - shared, timed.result)

    def get_reference_metric(
        self, packages: Sequence[str], function: Callable[..., float], points: Floats, *arguments: object
    ) -> float | None:
        """A peer's quality metric, never a time, kept on disk. None if that would take a skipped peer."""
        key = hashlib.sha256(repr((packages, function.__qualname__, points.shape, arguments)).encode())
        key.update(points[:1000].round(6).tobytes())
        path = Path(os.environ["PG_CLUSTERING_CACHE"], "references", key.hexdigest()[:16])
        if path.exists():
            return float(path.read_text())
        if not self.with_peers:
            return None
        metric = float(peers.call(packages, function, points, *arguments))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(repr(metric))
        return metric


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[[Bench], Iterator[Line]]
    conda: Sequence[Sequence[str]] = ()
    """For each environment that its peers use, the conda-forge packages."""
    debian: Sequence[str] = ()
    """Its peers' Debian packages. @PG@ stands for the server's major version."""
