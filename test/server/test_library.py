"""The shared library loads on a stock server, whatever C++ runtime the compiler has."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from backend import fetch_scalar

pytestmark = pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="needs the compiler's runtime")


@pytest.fixture
def mapped_files(session):
    assert (
        fetch_scalar(
            session, "SELECT count(DISTINCT cluster) FROM cluster.assign('points', cluster.kmeans(4))"
        )
        == 4
    )
    maps = Path(f"/proc/{session.info.backend_pid}/maps").read_text()
    return {Path(name) for name in re.findall(r" (/\S+)$", maps, re.MULTILINE)}


@pytest.fixture
def library(mapped_files):
    [path] = [path for path in mapped_files if path.name == "pg_clustering.so"]
    return path


def test_library_runs_on_runtime_of_distribution(mapped_files):
    if not any(path.match("*/usr/lib/postgresql/*/bin/postgres") for path in mapped_files):
        pytest.skip("the server is not the distribution's")
    runtime = [path for path in mapped_files if path.name.startswith(("libstdc++", "libgcc_s"))]
    listing = subprocess.check_output(["dpkg-query", "-L", "libstdc++6", "libgcc-s1"], text=True)
    packaged = {Path(name).resolve() for name in listing.splitlines() if not Path(name).is_symlink()}
    assert len(runtime) == 2
    assert set(runtime) <= packaged


def test_library_needs_no_shared_cpp_library(library):
    dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    assert "libgcc_s" in dynamic
    assert "libstdc++" not in dynamic


def test_library_exports_only_what_server_calls(library, session):
    listing = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", "--just-symbols", library], text=True
    )
    query = "SELECT array_agg(DISTINCT prosrc) FROM pg_proc WHERE probin = '$libdir/pg_clustering'"
    functions = set(fetch_scalar(session, query))
    expected = functions | {f"pg_finfo_{name}" for name in functions} | {"Pg_magic_func", "_PG_init"}
    assert set(listing.split()) == expected
