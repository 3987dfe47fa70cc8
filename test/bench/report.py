"""What a workload reports, and the table that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True)
class Peer:
    name: str
    seconds: float
    target: float | None = None
    """How many times faster we mean to be."""
    quality: str = ""


@dataclass(frozen=True)
class Check:
    """A target other than a ratio to a peer. `is_met` is None for a metric that has no target."""

    text: str
    is_met: bool | None = None


@dataclass(frozen=True)
class Line:
    description: str
    seconds: float
    peak_bytes: int | None = None
    peers: Sequence[Peer] = ()
    checks: Sequence[Check] = ()


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


class Table:
    """Prints each line as it arrives, and counts the targets."""

    LAYOUT = "{:<36} {:>9} {:>7}  {:<27} {:>8} {:>7}  {:<12} {}"

    def __init__(self) -> None:
        self.is_met = 0
        self.missed = 0
        self._print("work", "ours", "peak", "peer", "theirs", "ratio", "target", "quality, other targets")

    def add(self, line: Line) -> None:
        peak = "" if line.peak_bytes is None else f"{line.peak_bytes / 2**20:.0f} MB"
        our_cells = [(line.description, format_duration(line.seconds), peak)]
        peers = [self._compare(line, peer) for peer in line.peers]
        checks = [f"{check.text} {self._format_verdict(check.is_met)}" for check in line.checks]
        for left, middle, right in zip_longest(our_cells, peers, checks):
            self._print(*(left or [""] * 3), *(middle or [""] * 4), right or "")

    def _compare(self, line: Line, peer: Peer) -> tuple[str, str, str, str]:
        ratio = peer.seconds / line.seconds
        target = (
            "" if peer.target is None else f"{peer.target:.2g}x {self._format_verdict(ratio >= peer.target)}"
        )
        name = f"{peer.name} ({peer.quality})" if peer.quality else peer.name
        return name, format_duration(peer.seconds), f"{ratio:.2f}x", target

    def _format_verdict(self, is_met: bool | None) -> str:
        if is_met is None:
            return ""
        self.is_met += bool(is_met)
        self.missed += not is_met
        return "ok" if is_met else "MISSED"

    def _print(self, *cells: str) -> None:
        print(self.LAYOUT.format(*cells).rstrip(), flush=True)
