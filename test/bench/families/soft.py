"""The fuzzy methods and EM."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import peers
import soft_peers
import tables
from datasets import Floats, generate_gaussians
from functions import build_function_statement
from report import Check, Line, Peer
from soft_peers import DEBIAN, PACKAGES, Mixture, Task
from stopping import measure_stop_latency
from workload import Bench, Measurement, Workload

ROWS, DIMENSIONS, K, STEPS = 500_000, 10, 8, 20
STEP_SHAPE = (300_000, 13)
# The ratios of EM to Armadillo and to scikit-learn.
STEP_TARGETS = {"full": (10, 23), "diagonal": (8, 14)}
# With default stopping. The peers need minutes for more rows than these.
FCM_ROWS = {3: 100_000, 10: 100_000, 50: 60_000}
EM_ROWS = {3: ROWS, 10: ROWS, 50: 100_000}


def load_points(bench: Bench, rows: int = ROWS, dimensions: int = DIMENSIONS) -> Floats:
    points = generate_gaussians(rows, dimensions, K)
    tables.load_points(bench.connection, "points", points)
    return points


def format_shape(points: Floats) -> str:
    return f"{len(points) // 1000}k x {points.shape[1]}, k={K}"


def build_method_sql(name: str, *options: str) -> str:
    return f"cluster.{name}({', '.join([str(K), *options])}, scale => 'none')"


def choose_start(points: Floats) -> Floats:
    """Near rows, but on none, where scikit-fuzzy's start could not be computed."""
    return points[:K] + 0.01


def build_step_options(points: Floats, steps: int = STEPS) -> str:
    literal = str(choose_start(points).tolist()).replace("[", "{").replace("]", "}")
    return f"start => '{literal}', max_iterations => {steps}, tolerance => 0"


def measure_fit_from(bench: Bench, method_sql: str) -> Measurement:
    return bench.measure(f"SELECT cluster.fit_from('points', {method_sql}) IS NOT NULL")


def fetch_clusters(bench: Bench, method_sql: str) -> Mixture:
    model = f"cluster.fit_from('points', {method_sql})"
    query = f"SELECT prior, center, covariance FROM cluster.clusters({model}) ORDER BY cluster"
    return Mixture(*map(np.array, zip(*bench.connection.execute(query), strict=True)))


def compute_fuzzy_objective(points: Floats, centers: Floats) -> float:
    """Computed here, so that no implementation is scored by its self-reported objective."""
    return float((1 / (1 / soft_peers.compute_squared_distances(points, centers)).sum(axis=0)).sum())


def compute_mean_log_likelihood(points: Floats, mixture: Mixture) -> float:
    logs = []
    for prior, center, covariance in zip(mixture.priors, mixture.centers, mixture.covariances, strict=True):
        whitened = (points - center) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        logs.append(
            np.log(prior) - (np.linalg.slogdet(2 * np.pi * covariance)[1] + (whitened**2).sum(axis=1)) / 2
        )
    return float(np.logaddexp.reduce(logs).mean())


def check_same_centers(our_result: Floats, peer_result: Floats, library: str) -> Check:
    difference = float(np.abs(our_result - peer_result).max())
    return Check(f"centers within {difference:.0e} of {library}'s", difference < 1e-6)


def benchmark_fcm_steps(bench: Bench) -> Iterator[Line]:
    points = load_points(bench, *STEP_SHAPE)
    method_sql = build_method_sql("fcm", build_step_options(points))
    our_result = measure_fit_from(bench, method_sql)
    others, checks = [], []
    if bench.with_peers:
        task = Task(points, K, bench.repeats, choose_start(points), STEPS)
        fuzzy, e1071 = peers.call(PACKAGES, soft_peers.run_scikit_fuzzy, task), soft_peers.run_e1071(task)
        others = [Peer("scikit-fuzzy", fuzzy.seconds, 20), Peer("e1071", e1071.seconds, 20)]
        checks = [check_same_centers(fetch_clusters(bench, method_sql).centers, e1071.result, "e1071")]
    yield Line(
        f"{STEPS} FCM steps, {format_shape(points)}",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        checks,
    )


def benchmark_em_steps(bench: Bench, covariance: str) -> Iterator[Line]:
    points = load_points(bench, *STEP_SHAPE)
    method_sql = build_method_sql("em", f"'{covariance}'", build_step_options(points))
    our_result = measure_fit_from(bench, method_sql)
    others, checks = [], []
    if bench.with_peers:
        task = Task(points, K, bench.repeats, choose_start(points), STEPS)
        sklearn = peers.call(PACKAGES, soft_peers.run_scikit_learn, task, covariance)
        others = [
            Peer(
                "Armadillo", soft_peers.run_armadillo(task, covariance).seconds, STEP_TARGETS[covariance][0]
            ),
            Peer("scikit-learn", sklearn.seconds, STEP_TARGETS[covariance][1]),
        ]
        checks = [
            check_same_centers(
                fetch_clusters(bench, method_sql).centers, sklearn.result.centers, "scikit-learn"
            )
        ]
    yield Line(
        f"{STEPS} EM steps, {covariance}, {format_shape(points)}",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        checks,
    )


def benchmark_fcm_variants(bench: Bench) -> Iterator[Line]:
    points = load_points(bench)

    def measure_one_step(name: str, *options: str) -> float:
        some, none = (
            measure_fit_from(bench, build_method_sql(name, *options, build_step_options(points, steps)))
            for steps in (STEPS, 0)
        )
        return (some.seconds - none.seconds) / STEPS

    fcm, em = (Peer(f"our {name}", measure_one_step(name), 1 / 1.5) for name in ("fcm", "em"))
    yield Line(f"one PCM step, {format_shape(points)}", measure_one_step("pcm", "eta => '{10}'"), peers=[fcm])
    yield Line(
        f"one Gustafson-Kessel step, {format_shape(points)}", measure_one_step("gustafson_kessel"), peers=[em]
    )
    yield Line(f"one Gath-Geva step, {format_shape(points)}", measure_one_step("gath_geva"), peers=[em])


def benchmark_fcm_defaults(bench: Bench, dimensions: int) -> Iterator[Line]:
    points = load_points(bench, FCM_ROWS[dimensions], dimensions)
    our_result = measure_fit_from(bench, build_method_sql("fcm"))
    objective = compute_fuzzy_objective(points, fetch_clusters(bench, build_method_sql("fcm")).centers)
    others, check = [], Check(f"J {objective:.9g}")
    if bench.with_peers:
        task = Task(points, K, bench.repeats)
        runs = {
            "scikit-fuzzy": peers.call(PACKAGES, soft_peers.run_scikit_fuzzy, task),
            "e1071": soft_peers.run_e1071(task),
        }
        excess = {
            name: compute_fuzzy_objective(points, run.result) / objective - 1 for name, run in runs.items()
        }
        others = [Peer(name, run.seconds, 5, f"{excess[name]:+.1e}") for name, run in runs.items()]
        check = Check("J no higher than theirs, to 1e-6", min(excess.values()) > -1e-6)
    yield Line(f"FCM, {format_shape(points)}", our_result.seconds, our_result.peak_bytes, others, [check])


def benchmark_em_defaults(bench: Bench, covariance: str, dimensions: int) -> Iterator[Line]:
    points = load_points(bench, EM_ROWS[dimensions], dimensions)
    method_sql = build_method_sql("em", f"'{covariance}'")
    our_result = measure_fit_from(bench, method_sql)
    likelihood = compute_mean_log_likelihood(points, fetch_clusters(bench, method_sql))
    others, check = [], Check(f"log-likelihood {likelihood:.7f} a row")
    if bench.with_peers:
        task = Task(points, K, bench.repeats)
        runs = {
            "scikit-learn": peers.call(PACKAGES, soft_peers.run_scikit_learn, task, covariance),
            "Armadillo": soft_peers.run_armadillo(task, covariance),
        }
        gains = {
            name: compute_mean_log_likelihood(points, run.result) - likelihood for name, run in runs.items()
        }
        # Armadillo has no default stopping criterion: it runs the five specified iterations.
        targets = {"scikit-learn": 5, "Armadillo": None}
        others = [
            Peer(name, run.seconds, targets[name], f"{gains[name]:+.1e} a row") for name, run in runs.items()
        ]
        check = Check("likelihood no lower than theirs, to 1e-6", max(gains.values()) < 1e-6)
    yield Line(
        f"EM, {covariance}, {format_shape(points)}",
        our_result.seconds,
        our_result.peak_bytes,
        others,
        [check],
    )


def benchmark_em_wide(bench: Bench) -> Iterator[Line]:
    """Full covariances of many features, with fewer rows than those and with more."""
    method_sql = build_method_sql("em")
    for rows in (100, 10_000):
        baseline = generate_gaussians(rows, 200, K)
        for kind, points in {
            "Gaussian": baseline,
            "skewed": np.exp(baseline),
            "repeated": np.round(baseline / 3),
        }.items():
            bench.connection.execute("DROP TABLE IF EXISTS points")
            tables.load_points(bench.connection, "points", points)
            our_result = measure_fit_from(bench, method_sql)
            others = []
            if bench.with_peers:
                peer_result = peers.call(
                    PACKAGES, soft_peers.run_scikit_learn, Task(points, K, bench.repeats), "full"
                )
                gain = compute_mean_log_likelihood(points, peer_result.result) - compute_mean_log_likelihood(
                    points, fetch_clusters(bench, method_sql)
                )
                others = [Peer("scikit-learn", peer_result.seconds, 2, f"{gain:+.1e} a row")]
            yield Line(f"EM, full, {rows} x 200, {kind}", our_result.seconds, our_result.peak_bytes, others)


def benchmark_em_groups(bench: Bench) -> Iterator[Line]:
    """What storing a model for each small group adds to fitting it."""
    rows, dimensions, group_rows, max_ratio = 1_000_000, 20, 50, 1.5
    load_points(bench, rows, dimensions)
    bench.connection.execute(f"CREATE TABLE grouped AS SELECT *, id % {rows // group_rows} AS g FROM points")
    bench.connection.execute("VACUUM ANALYZE grouped")
    columns = tables.list_columns(dimensions)
    assigned, fitted = (
        bench.measure(build_function_statement(name, "grouped", columns, "cluster.em(6)", "g"))
        for name in ("assign", "fit")
    )
    yield Line(
        f"EM, full, fit per group of {group_rows}, 1M x {dimensions}",
        fitted.seconds,
        fitted.peak_bytes,
        [Peer("our assign", assigned.seconds, 1 / max_ratio)],
    )


def measure_cancellation(bench: Bench) -> Iterator[Line]:
    load_points(bench)
    for name in ("fcm", "pcm", "gustafson_kessel", "gath_geva", "em"):
        statement = build_function_statement(
            "assign",
            "points",
            tables.list_columns(DIMENSIONS),
            build_method_sql(name, "max_iterations => 20"),
        )
        yield measure_stop_latency(bench, f"{name}, 500k x 10", statement)


WORKLOADS = [
    Workload("fcm-steps", benchmark_fcm_steps, [PACKAGES], DEBIAN),
    Workload("em-full-steps", partial(benchmark_em_steps, covariance="full"), [PACKAGES], DEBIAN),
    Workload("em-diagonal-steps", partial(benchmark_em_steps, covariance="diagonal"), [PACKAGES], DEBIAN),
    Workload("soft-relatives", benchmark_fcm_variants),
    *(
        Workload(f"fcm-{size}d", partial(benchmark_fcm_defaults, dimensions=size), [PACKAGES], DEBIAN)
        for size in FCM_ROWS
    ),
    *(
        Workload(
            f"em-{covariance}-{size}d",
            partial(benchmark_em_defaults, covariance=covariance, dimensions=size),
            [PACKAGES],
            DEBIAN,
        )
        for covariance in ("full", "diagonal")
        for size in EM_ROWS
    ),
    Workload("em-wide", benchmark_em_wide, [PACKAGES]),
    Workload("em-groups", benchmark_em_groups),
    Workload("soft-stop", measure_cancellation),
]
