"""One problem of a comparison, and how it is put to pymoo's own algorithms."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Integer, Real

from pymoo_psl.algorithm.settings import Settings
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.variables import columns_of, space_of
from pymoo_psl.model.columns import Columns

# A population shrinks until the budget lasts for so many generations.
LEAST_GENERATIONS = 5


@dataclass(frozen=True, eq=False)
class Contest:
    problem: Problem
    #: The objectives' names and signs. The variables are left out, since they may be any objects.
    goals: Columns
    #: The most solutions that are scored, and the population of a named algorithm.
    n_points: int
    population: int

    @classmethod
    def of(cls, problem: Problem, maximize: Any, n_points: int, budget: float) -> "Contest":
        settings = Settings(maximize=maximize)
        names, maximize = (settings.given(key, problem) for key in ("objective_names", "maximize"))
        goals = Columns.of(problem.n_obj, 0, objectives=names, maximize=maximize)
        population = ceil(min(n_points, max(budget / LEAST_GENERATIONS, problem.n_obj + 2)))
        return cls(problem, goals, n_points, population)

    @property
    def is_short(self) -> bool:
        """Whether populations are too small to hold as many solutions as are scored."""
        return self.population < self.n_points

    def minimised(self) -> Problem:
        return Restated(self.problem, self.goals) if self.goals.maximized else self.problem

    def declared(self) -> Problem:
        """Minimised, and with `vars` if it has whole numbers, which pymoo ignores in a `vtype`."""
        if hasattr(self.problem, "vars") or not (kinds := columns_of(self.problem)).discrete.any():
            return self.minimised()
        return Restated(self.problem, self.goals, kinds)


class Restated(Problem):
    """With minimised objectives, and with `vars` in the place of an array of the given `kinds`."""

    def __init__(self, problem: Problem, goals: Columns, kinds: Columns | None = None) -> None:
        self.inner, self.goals, self.kinds = problem, goals, kinds
        if kinds is None:
            variables = {"xl": problem.xl, "xu": problem.xu, "vtype": problem.vtype}
            variables["vars"] = getattr(problem, "vars", None)
        else:
            variables = {"vars": _declared(problem, kinds)}
        super().__init__(-1, *routes.counts(problem), requires_kwargs=True, **variables)
        self.n_var = problem.n_var

    def _evaluate(self, X: Any, out: dict[str, Any], **kwargs: Any) -> None:
        if self.kinds is not None:
            X = self.kinds.to_user(np.array([[x[i] for i in range(self.n_var)] for x in X], float))
        values = routes.from_values(self.inner, X, **kwargs)
        out.update({key: values[key] for key in routes.KEYS}, F=values["F"] * self.goals.signs)


def _declared(problem: Problem, kinds: Columns) -> dict[int, Any]:
    space = space_of(problem, kinds, logarithms=False)
    variables = {
        i: Real(bounds=ends) for i, ends in enumerate(zip(space.xl, space.xu, strict=True))
    }
    variables |= {i: Integer(bounds=(int(space.xl[i]), int(space.xu[i]))) for i in kinds.integers}
    return variables | {i: Binary() for i in kinds.binaries}
