"""The other implementations of fuzzy c-means and EM. The Python ones run in PACKAGES, through peers.call.

Each takes a start and a number of steps, or with no start uses its own defaults.
"""

import os
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import timing
from datasets import Floats
from timing import THREADS, Timed

PACKAGES = ("scikit-learn", "scikit-fuzzy")
DEBIAN = ("r-cran-e1071", "libarmadillo-dev")
PROGRAMS = Path(__file__).parent / "programs"


@dataclass(frozen=True)
class Task:
    points: Floats
    k: int
    repeats: int
    start: Floats | None = None
    steps: int = 0


@dataclass(frozen=True)
class Mixture:
    priors: Floats
    centers: Floats
    covariances: Floats


def compute_squared_distances(points: Floats, centers: Floats) -> Floats:
    return np.stack([((points - center) ** 2).sum(axis=1) for center in centers])


def run_scikit_fuzzy(task: Task) -> Timed[Floats]:
    from skfuzzy import cmeans

    if task.start is None:
        # It has no defaults; these are those of its documentation's example.
        return timing.measure_median(
            lambda seed: cmeans(task.points.T, task.k, 2, 0.005, 1000, seed=seed)[0], task.repeats
        )
    similarity = 1 / compute_squared_distances(task.points, task.start)
    first = similarity / similarity.sum(axis=0)
    # It takes one step fewer than its limit.
    return timing.measure_median(
        lambda _: cmeans(task.points.T, task.k, 2, 0, task.steps + 1, init=first)[0], task.repeats
    )


def run_scikit_learn(task: Task, covariance: str) -> Timed[Mixture]:
    from sklearn.mixture import GaussianMixture

    warnings.filterwarnings("ignore", message=".*converge")
    options: dict[str, object] = {"covariance_type": covariance[:4]}
    if task.start is not None:
        first = make_initial_mixture(task.points, task.start, covariance)
        precisions = np.linalg.inv(first.covariances)
        options |= {
            "weights_init": first.priors,
            "means_init": first.centers,
            "precisions_init": precisions if covariance == "full" else np.einsum("cii->ci", precisions),
            "init_params": "random_from_data",
            "max_iter": task.steps,
            "tol": 0,
            "reg_covar": 0,
        }

    def fit(seed: int) -> Mixture:
        model = GaussianMixture(task.k, random_state=seed, **options).fit(task.points)
        matrices = [each if each.ndim == 2 else np.diag(each) for each in model.covariances_]
        return Mixture(model.weights_, model.means_, np.array(matrices))

    return timing.measure_median(fit, task.repeats)


def make_initial_mixture(points: Floats, start: Floats, covariance: str) -> Mixture:
    """What cluster.em derives from `start`."""
    labels = compute_squared_distances(points, start).argmin(axis=0)
    differences = [points[labels == c] - center for c, center in enumerate(start)]
    matrices = np.array([difference.T @ difference / len(difference) for difference in differences])
    if covariance == "diagonal":
        matrices *= np.eye(points.shape[1])
    return Mixture(np.bincount(labels) / len(points), start, matrices)


def _run(command: list[str], task: Task, start: Floats | None) -> Timed[Floats]:
    """The program reads doubles from a file, and writes there its seconds and then its result."""
    variables = {name: text for name, text in os.environ.items() if not name.startswith("OPENBLAS_")}
    variables["OMP_NUM_THREADS"] = str(THREADS)
    runs: list[Timed[Floats]] = []
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input"), Path(directory, "output")
        np.concatenate([task.points.ravel(), [] if start is None else start.ravel()]).tofile(input_path)
        while len(runs) < (
            min(task.repeats, 3) if runs and runs[0].seconds > timing.LONG_SECONDS else task.repeats
        ):
            numbers = (*task.points.shape, task.k, task.steps, len(runs))
            subprocess.run([*command, input_path, output_path, *map(str, numbers)], env=variables, check=True)
            result = np.fromfile(output_path)
            runs.append(Timed(float(result[0]), result[1:]))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def run_e1071(task: Task) -> Timed[Floats]:
    run = _run(["Rscript", str(PROGRAMS / "cmeans.R")], task, task.start)
    return Timed(run.seconds, run.result.reshape(task.k, -1))


def build_armadillo_program() -> Path:
    source = PROGRAMS / "gmm.cc"
    program = Path(os.environ["PG_CLUSTERING_CACHE"], "armadillo_gmm")
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        flags = ["-O3", "-march=native", "-fopenmp", "-DARMA_NO_DEBUG"]
        subprocess.run(["g++", *flags, source, "-larmadillo", "-o", program], check=True)
    return program


def run_armadillo(task: Task, covariance: str) -> Timed[Mixture]:
    start = None
    if task.start is not None:
        first = make_initial_mixture(task.points, task.start, covariance)
        start = np.concatenate([first.priors, first.centers.ravel(), first.covariances.ravel()])
    run = _run([str(build_armadillo_program()), covariance], task, start)
    k, dimensions = task.k, task.points.shape[1]
    priors, centers, matrices = np.split(run.result, [k, k + k * dimensions])
    return Timed(run.seconds, Mixture(priors, centers.reshape(k, -1), matrices.reshape(k, dimensions, -1)))
