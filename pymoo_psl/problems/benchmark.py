"""What the benchmark problems share: values, gradients and a front from one formula."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np
import pymoo.gradient.toolbox as toolbox
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.problems.jacobian import jacobian


class BenchmarkProblem(Problem, ABC):
    """A box-bounded problem that gives `F` and `dF`, can be traced, and computes its front.

    `pareto_front` and `pareto_set` take `n_pareto_points`: 1,000 by default for two objectives, and
    about 5,000 for three. As everywhere in pymoo, the first answer is kept unless you pass
    ``use_cache=False``.
    """

    @abstractmethod
    def objectives(self, X: Array, xp: ModuleType) -> Array:
        """`F` (k, n_obj) in the array library `xp`. It must accept complex `X`."""

    @abstractmethod
    def optimal_solutions(self, n: int) -> Floats:
        """About `n` Pareto optimal rows of `X` that cover the front."""

    def _evaluate(self, X: Array, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        out["F"] = self.objectives(X, toolbox)
        if "dF" in out:
            out["dF"] = jacobian(self.objectives, np.asarray(X, dtype=float), self.n_obj)

    def _calc_pareto_set(self, n_pareto_points: int | None = None) -> Floats:
        if n_pareto_points is None:
            n_pareto_points = 1000 if self.n_obj == 2 else 5000
        return self.optimal_solutions(checked_count("n_pareto_points", n_pareto_points, self.n_obj))

    def _calc_pareto_front(self, n_pareto_points: int | None = None) -> Floats:
        return self.objectives(self._calc_pareto_set(n_pareto_points), np)


class CurveProblem(BenchmarkProblem):
    """A problem with two objectives, whose Pareto set is a known curve."""

    @abstractmethod
    def curve(self, t: Floats) -> Floats:
        """The Pareto set, from the best first objective at ``t = 0`` to the best second at 1."""

    def optimal_solutions(self, n: int) -> Floats:
        """Rows at equal distances along the scaled front."""
        t = np.linspace(0, 1, n)
        for _ in range(8):
            F = self.objectives(self.curve(t), np)
            steps = np.linalg.norm(np.diff(F, axis=0) / np.ptp(F, axis=0), axis=1)
            distance = np.concatenate([[0], steps.cumsum()])
            t = np.interp(np.linspace(0, distance[-1], n), distance, t)
        return self.curve(t)


def checked_count(name: str, count: int, least: int) -> int:
    if not isinstance(count, int | np.integer) or count < least:
        raise ValueError(f"`{name}` is {count!r}. Pass a whole number of at least {least}.")
    return int(count)
