"""One timed run of one algorithm, with snapshots of its progress."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import moocore
import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.population import Population
from pymoo.optimize import minimize
from pymoo.termination.max_time import TimeBasedTermination

from pymoo_psl.algorithm import PSLAlgorithm
from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.comparison.contenders import Factory
from pymoo_psl.comparison.contest import Contest
from pymoo_psl.pareto_set.table import MODEL

# Snapshots are this factor apart in evaluations, so that even a long run needs few.
_SNAPSHOT_SPACING = 1.2


@dataclass(frozen=True, eq=False)
class Run:
    """What one algorithm found on one problem with one seed, in raw units.

    `F` holds the scored solutions, in the problem's own signs. `snapshots` maps evaluations to the
    best rows that the algorithm had evaluated by then. They end with `F`, unless that is from a
    `learned` set. A failed run has an `error` and no solutions.
    """

    problem: str
    algorithm: str
    seed: int
    F: Floats = field(repr=False)
    snapshots: dict[int, Floats] = field(default_factory=dict, repr=False)
    n_eval: int = 0
    seconds: float = math.nan
    error: str | None = None
    learned: bool = False


def run_once(
    labels: tuple[str, str], contest: Contest, build: Factory, termination: Any, seed: int
) -> Run:
    """Run a fresh algorithm. Whatever goes wrong becomes the run's `error`."""
    signs, n_points = contest.goals.signs, contest.n_points
    try:
        algorithm, problem = build(contest)
        recorder = _Recorder(algorithm, contest)
        start = time.perf_counter()
        result = minimize(
            problem, algorithm, termination, copy_algorithm=False, seed=seed, callback=recorder
        )
        seconds = time.perf_counter() - start - recorder.seconds
        n_eval = int(algorithm.evaluator.n_eval)
        F = recorder.snapshots[n_eval] = recorder.best(algorithm)
        if learned := getattr(result, "pareto_set", None) is not None:
            sample = result.pareto_set.sample(n_points, max_eval=n_points)
            counts = sample.feasible & (
                (sample.sources != MODEL) | bool(result.pareto_set.run.noise)
            )
            F = signs * _scored(signs * sample.F, counts, n_points)
    except Exception as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split())}"
    else:
        if len(F):
            return Run(*labels, seed, F, recorder.snapshots, n_eval, seconds, learned=learned)
        reason = "no feasible solution"
    return Run(*labels, seed, np.empty((0, len(signs))), error=reason)


class _Recorder:
    """A callback that takes snapshots off the clock, after calling the algorithm's own."""

    def __init__(self, algorithm: Algorithm, contest: Contest) -> None:
        self.own_callback, self.contest = algorithm.callback, contest
        self.is_ours = isinstance(algorithm, PSLAlgorithm)
        #: In a short run, the minimised objectives of every feasible row that is not dominated.
        self.kept = np.empty((0, contest.problem.n_obj))
        self.keeps = contest.is_short and not self.is_ours
        self.snapshots: dict[int, Floats] = {}
        self.seconds = 0.0

    def __call__(self, algorithm: Algorithm) -> None:
        self.own_callback(algorithm)
        start, n_eval = time.perf_counter(), int(algorithm.evaluator.n_eval)
        if self.keeps:
            self.kept = self._front([algorithm.off, algorithm.pop], math.inf)
        if n_eval > _SNAPSHOT_SPACING * max(self.snapshots, default=0):
            self.snapshots[n_eval] = self.best(algorithm)
        spent = time.perf_counter() - start
        self.seconds += spent
        if isinstance(algorithm.termination, TimeBasedTermination):
            algorithm.termination.max_time += spent

    def best(self, algorithm: Algorithm) -> Floats:
        return self.contest.goals.signs * self._front([algorithm.opt], self.contest.n_points)

    def _front(self, populations: list[Any], n_points: float) -> Floats:
        """Minimised. Only our own algorithm sees the problem's signs."""
        signs = self.contest.goals.signs if self.is_ours else 1
        given = [rows for rows in populations if isinstance(rows, Population) and len(rows)]
        feasible = (signs * rows.get("F")[rows.get("FEAS").ravel()] for rows in given)
        return _scored(np.vstack([self.kept, *feasible]), True, n_points)


def _scored(F: Floats, feasible: Mask | bool, n_points: float) -> Floats:
    """At most `n_points` of the distinct, feasible, finite and non-dominated rows."""
    F = np.asarray(F, dtype=float)
    F = F[feasible & np.isfinite(F).all(axis=1)]
    if len(F):
        F = moocore.filter_dominated(F)
    return F if len(F) <= n_points else _thinned(F, int(n_points))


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
