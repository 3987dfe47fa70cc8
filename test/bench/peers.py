"""Calls a function of this benchmark in a conda environment, where the peer's packages are.

Run as a program, this file is the other end of that call.
"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from timing import THREADS

Result = TypeVar("Result")

# What the benchmark's own modules import.
BASE_PACKAGES = ("numpy", "psycopg")
PYTHON = "python=3.12"


class _Pickler(pickle.Pickler):
    """NumPy's pickles do not load in an older NumPy, but its own file format does."""

    def persistent_id(self, item: object) -> bytes | None:
        if not isinstance(item, np.ndarray | np.generic):
            return None
        saved = io.BytesIO()
        np.save(saved, item)
        return saved.getvalue()


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, saved: bytes) -> Any:
        return np.load(io.BytesIO(saved))[()]


def _write(path: Path, item: object) -> None:
    with path.open("wb") as file:
        _Pickler(file, protocol=4).dump(item)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file).load()


def ensure_environment(packages: Sequence[str]) -> Path:
    """Installs the packages, the first time."""
    python = [] if any(package.startswith("python=") for package in packages) else [PYTHON]
    command = [f"{os.environ['TOOLS']}/conda-environment", *python, *BASE_PACKAGES, *packages]
    return Path(subprocess.check_output(command, text=True).strip())


def call(packages: Sequence[str], function: Callable[..., Result], *arguments: object) -> Result:
    """`function(*arguments)` in a process of its own, so no peer inherits another's thread pools."""
    programs = ensure_environment(packages) / "bin"
    # OPENBLAS_CORETYPE and its like would hold a peer to slower kernels.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("OPENBLAS_")}
    variables |= {"OMP_NUM_THREADS": str(THREADS), "PATH": f"{programs}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as directory:
        message = Path(directory) / "message"
        _write(message, (function, arguments))
        subprocess.run([programs / "python", __file__, message], env=variables, check=True)
        result: Result = _read(message)
    return result


def _handle_call(message: Path) -> None:
    function, arguments = _read(message)
    _write(message, function(*arguments))


if __name__ == "__main__":
    _handle_call(Path(sys.argv[1]))
