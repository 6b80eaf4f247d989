"""One timed run of one algorithm, with snapshots of its progress."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import moocore
import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.termination.max_time import TimeBasedTermination

from pymoo_psl.arrays import Floats, Mask

# Snapshots are this factor apart in evaluations, so that even a long run needs few.
_SNAPSHOT_SPACING = 1.2


@dataclass(frozen=True, eq=False)
class Run:
    """What one algorithm found on one problem with one seed, in raw units.

    `F` holds the scored solutions. `snapshots` maps evaluations to the algorithm's best solutions
    at that time, and ends with `F`. A failed run has an `error` and no solutions.
    """

    problem: str
    algorithm: str
    seed: int
    F: Floats = field(repr=False)
    snapshots: dict[int, Floats] = field(default_factory=dict, repr=False)
    n_eval: int = 0
    seconds: float = math.nan
    error: str | None = None


def run_once(
    labels: tuple[str, str],
    problem: Problem,
    build: Callable[[int, int], Algorithm],
    termination: Any,
    seed: int,
    n_points: int,
) -> Run:
    """Run a fresh algorithm. Whatever goes wrong becomes the run's `error`."""
    try:
        algorithm = build(problem.n_obj, n_points)
        recorder = _Recorder(algorithm.callback, n_points)
        start = time.perf_counter()
        result = minimize(
            problem, algorithm, termination, copy_algorithm=False, seed=seed, callback=recorder
        )
        seconds = time.perf_counter() - start - recorder.seconds
        n_eval = int(algorithm.evaluator.n_eval)
        if getattr(result, "pareto_set", None) is None:
            F = _optimum(algorithm, n_points)
        else:
            sample = result.pareto_set.sample(n_points)
            F = _scored(sample.F, sample.feasible, n_points)
    except Exception as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split())}"
    else:
        if len(F):
            return Run(*labels, seed, F, recorder.snapshots | {n_eval: F}, n_eval, seconds)
        reason = "no feasible solution"
    return Run(*labels, seed, np.empty((0, problem.n_obj)), error=reason)


class _Recorder:
    """A callback that takes snapshots off the clock, after calling the algorithm's own."""

    def __init__(self, own_callback: Callable[[Algorithm], Any], n_points: int) -> None:
        self.own_callback, self.n_points = own_callback, n_points
        self.snapshots: dict[int, Floats] = {}
        self.seconds = 0.0

    def __call__(self, algorithm: Algorithm) -> None:
        self.own_callback(algorithm)
        n_eval = int(algorithm.evaluator.n_eval)
        if n_eval <= _SNAPSHOT_SPACING * max(self.snapshots, default=0):
            return
        start = time.perf_counter()
        self.snapshots[n_eval] = _optimum(algorithm, self.n_points)
        spent = time.perf_counter() - start
        self.seconds += spent
        if isinstance(algorithm.termination, TimeBasedTermination):
            algorithm.termination.max_time += spent


def _optimum(algorithm: Algorithm, n_points: int) -> Floats:
    best = algorithm.opt
    if best is None or not len(best):
        return np.empty((0, algorithm.problem.n_obj))
    return _scored(best.get("F"), best.get("FEAS").ravel(), n_points)


def _scored(F: Floats, feasible: Mask, n_points: int) -> Floats:
    """At most `n_points` of the distinct, feasible, finite and non-dominated rows."""
    F = np.asarray(F, dtype=float)
    F = F[feasible & np.isfinite(F).all(axis=1)]
    if len(F):
        F = moocore.filter_dominated(F)
    return F if len(F) <= n_points else _thinned(F, n_points)


def _thinned(F: Floats, n: int) -> Floats:
    """The best row of each objective, then always the row farthest from those already kept."""
    extent = np.ptp(F, axis=0)
    scaled = F / np.where(extent > 0, extent, 1)
    extremes = np.unique(F.argmin(axis=0))
    distance = np.full(len(F), np.inf)
    kept = []
    for count in range(n):
        kept.append(extremes[count] if count < len(extremes) else distance.argmax())
        distance = np.minimum(distance, ((scaled - scaled[kept[-1]]) ** 2).sum(axis=1))
    return F[np.sort(kept)]
