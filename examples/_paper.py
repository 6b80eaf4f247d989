"""What the examples on the hypervolume paper share: their options, runs and scores."""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pymoo.optimize import minimize

from pymoo_psl import ParetoSet, PSLAlgorithm, get_problem, indicators

METHODS = ("epo", "ls", "tche", "hv1", "hv2")
REFERENCE = 3.5
# The authors score 60 directions for two objectives, and 80 by 80 for three.
SCORED_PER_ANGLE = {2: 60, 3: 80}
QUICK_BUDGET = ("n_gen", 60)


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("output"))
    parser.add_argument("--quick", action="store_true", help="a few short runs, as a smoke test")
    return parser


def started(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The options, with the output folder made and torch on one thread."""
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    return options


@dataclass(frozen=True)
class Case:
    """A problem in the paper's units, where the RE problems' fronts run from 0 to 1."""

    problem: Any
    front: np.ndarray
    origin: np.ndarray | float
    unit: np.ndarray | float

    @classmethod
    def named(cls, name: str) -> "Case":
        problem = get_problem(name)
        front = problem.pareto_front()
        scaled = name.startswith("re")
        origin, unit = (front.min(0), np.ptp(front, axis=0)) if scaled else (0.0, 1.0)
        return cls(problem, (front - origin) / unit, origin, unit)

    def objectives(self, X: np.ndarray) -> np.ndarray:
        return (self.problem.evaluate(X) - self.origin) / self.unit

    def learn(self, algorithm: PSLAlgorithm, seed: int, quick: bool) -> tuple[ParetoSet, float]:
        """The learned set, and the processor time that it took."""
        start = time.process_time()
        result = minimize(self.problem, algorithm, QUICK_BUDGET if quick else None, seed=seed)
        return result.pareto_set, time.process_time() - start

    def at_even_angles(self, learned: ParetoSet, per_angle: int | None = None) -> np.ndarray:
        """The objectives for a grid of the network's own inputs. `predict` would even them out."""
        m = self.problem.n_obj
        axis = np.linspace(0, np.pi / 2, per_angle or SCORED_PER_ANGLE[m])
        angles = np.stack(np.meshgrid(*[axis] * (m - 1)), axis=-1).reshape(-1, m - 1)
        return self.objectives(learned.network.decode(angles))

    def at_even_weights(self, learned: ParetoSet) -> np.ndarray:
        m = self.problem.n_obj
        weights = learned.even_weights(SCORED_PER_ANGLE[m] ** (m - 1))
        return self.objectives(learned.predict(weights))


def hypervolume(F: np.ndarray) -> float:
    inside = (F < REFERENCE).all(1).any()
    return indicators.hypervolume(F, [REFERENCE] * F.shape[1]) if inside else 0.0


def scores(F: np.ndarray) -> tuple[float, float, float]:
    """Hypervolume, Range, and Sparsity in the paper's units of 1e-3 or, for three, 1e-7."""
    unit = 1e-3 if F.shape[1] == 2 else 1e-7
    return hypervolume(F), indicators.angular_range(F), indicators.sparsity(F) / unit


def draw_front(axes: Any, case: Case, F: np.ndarray, title: str) -> None:
    """The rows of `F` over the true front."""
    if F.shape[1] == 2:
        axes.plot(*case.front.T, color="0.6", linewidth=1)
    else:
        axes.plot(*case.front[::8].T, ".", color="0.75", markersize=1.5)
        axes.view_init(elev=25, azim=45)
        axes.locator_params(nbins=2)
    axes.plot(*F.T, ".", color="C3", markersize=6 if F.shape[1] == 2 else 3)
    axes.set_title(title)
