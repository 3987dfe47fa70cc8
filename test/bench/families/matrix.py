"""Every method through every function, on data that no target names, to show performance cliffs."""

from collections.abc import Iterator
from functools import partial

import psycopg

import tables
import timing
from backend import Connection
from datasets import generate_gaussians
from functions import FUNCTION_NAMES, build_function_statement
from report import Check, Line, format_duration
from workload import Bench, Workload

METHODS = {
    "kmeans": "kmeans(6)",
    "det_w": "kmeans(6, criterion => 'det_w')",
    "kmedoids": "kmedoids(6)",
    "fcm": "fcm(6)",
    "pcm": "pcm(6)",
    "gustafson_kessel": "gustafson_kessel(6)",
    "gath_geva": "gath_geva(6)",
    "em": "em(6)",
    "dbscan": "dbscan(scale => 'standard')",
    "hdbscan": "hdbscan()",
    "ling": "ling(0.1, scale => 'standard')",
    "overlapping": "overlapping(0.1, scale => 'standard')",
    "q_factor": "q_factor()",
    "leiden": "leiden()",
    "spectral": "spectral(6)",
    "single": "agglomerative(6, linkage => 'single')",
    "ward": "agglomerative(6)",
    "average": "agglomerative(6, linkage => 'average')",
    "diana": "divisive(6)",
    "monothetic": "divisive(6, strategy => 'monothetic')",
    "bisecting": "divisive(6, strategy => 'bisecting')",
}

# For each kind of data, the expressions that its columns take in turn.
KINDS = {
    "float8": ["{}"],
    "numeric": ["(100 * {})::integer * 0.01"],
    "mixed": ["{}", "'level ' || round({} / 2)", "(10 * {})::integer", "{} > 0"],
    "skewed": ["exp({})"],
    "repeated": ["round({} / 3)"],
    "groups": ["{}"],
}
REJECTION_ERRORS = (
    psycopg.errors.OutOfMemory,
    psycopg.errors.ProgramLimitExceeded,
    psycopg.errors.DatatypeMismatch,
)
GROUP_ROWS = 50
TIMEOUT_SECONDS = 20


def make_input(connection: Connection, kind: str, rows: int, names: list[str]) -> None:
    is_array = len(tables.list_columns(len(names))) == 1
    values = [f"x[{i + 1}]" for i in range(len(names))] if is_array else names
    forms = KINDS[kind]
    columns = ", ".join(
        f"{forms[i % len(forms)].format(values[i])} AS {name}" for i, name in enumerate(names)
    )
    connection.execute("DROP TABLE IF EXISTS input")
    tables.derive_table(
        connection, "input", f"SELECT id, id % {rows // GROUP_ROWS} AS g, {columns} FROM points"
    )


def measure_seconds(bench: Bench, statement: str) -> float | str:
    """Seconds, or why there are none."""

    def run_statement(_: int) -> object:
        return bench.connection.execute(statement)

    try:
        first = timing.measure_once(run_statement, 0).seconds
        # Only a short time needs repeating to show a performance cliff.
        return first if first > 0.05 else timing.measure_median(run_statement, min(bench.repeats, 3)).seconds
    except psycopg.errors.QueryCanceled:
        return f"over {TIMEOUT_SECONDS} s"
    except REJECTION_ERRORS as rejection:
        return f"rejected: {rejection.diag.message_primary}"


def make_report_line(description: str, results: dict[str, float | str]) -> Line:
    texts = (
        f"{function_name} {result if isinstance(result, str) else format_duration(result)}"
        for function_name, result in results.items()
    )
    slowest = max(
        (result for result in results.values() if not isinstance(result, str)), default=float("nan")
    )
    return Line(description, slowest, checks=[Check(", ".join(texts))])


def benchmark_matrix(bench: Bench, rows: int, features: int) -> Iterator[Line]:
    names = [f"x{i + 1}" for i in range(features)]
    tables.load_points(bench.connection, "points", generate_gaussians(rows, features, 6))
    is_skipped: set[str] = set()
    for kind in KINDS:
        bench.connection.execute("RESET statement_timeout; SET client_min_messages = error")
        make_input(bench.connection, kind, rows, names)
        bench.connection.execute(f"SET statement_timeout = '{TIMEOUT_SECONDS}s'")
        group = "g" if kind == "groups" else ""
        function_names = [
            function_name for function_name in FUNCTION_NAMES if not (group and function_name == "fit_from")
        ]
        for method, call in METHODS.items():
            if method in is_skipped and not group:
                continue
            results: dict[str, float | str] = {}
            for function_name in function_names:
                results[function_name] = measure_seconds(
                    bench, build_function_statement(function_name, "input", names, f"cluster.{call}", group)
                )
                # No other function is much quicker than the first, or takes what it rejects.
                if isinstance(results[function_names[0]], str):
                    is_skipped |= {method} if kind == "float8" else set()
                    break
            yield make_report_line(f"{method}, {rows} x {features}, {kind}", results)


WORKLOADS = [
    Workload(f"matrix-{name}x{features}", partial(benchmark_matrix, rows=rows, features=features))
    for name, rows in {"100": 100, "10k": 10_000, "1m": 1_000_000}.items()
    for features in (2, 20, 200)
]
