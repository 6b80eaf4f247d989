"""What pymoo, callbacks and the user read of a run."""

import copy
import time
from collections.abc import Callable
from typing import Any

from pymoo.core.algorithm import Algorithm
from pymoo.core.population import Population
from pymoo.core.result import Result

from pymoo_psl.algorithm import learned_set, results
from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.neural_runs import trained_network
from pymoo_psl.algorithm.termination import Limits
from pymoo_psl.pareto_set import ParetoSet

# The solutions in `res.X`.
RESULT_SIZE = 200


class Views(Algorithm):
    """Builds populations and the set when they are read, since that takes longer than a step."""

    driver: Driver
    termination: Any
    start_time: float

    def __init__(self, **kwargs: Any) -> None:
        self._views: dict[str, Any] = {}
        super().__init__(**kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Views":
        """Copies share the problem, which may hold a lock, a pool or an open file."""
        memo[id(self.problem)] = self.problem
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_views": {}}

    def _set_optimum(self) -> None:
        """`opt` is built when it is read."""

    def _view(self, name: str, build: Callable[[], Any]) -> Any:
        if self.problem is None:
            return None
        if name not in self._views:
            self._views[name] = build()
        return self._views[name]

    @property
    def pareto_set(self) -> ParetoSet | None:
        """The set so far; None while no solution is feasible."""
        return self._view("pareto_set", self._learned_set)

    def _learned_set(self) -> ParetoSet | None:
        limits = Limits.of(self.termination)
        return learned_set.pareto_set(self.driver, limits, self.n_iter or 1)

    def _optimum(self) -> Population | None:
        if not self.driver.training.finished and "pareto_set" not in self._views:
            return results.best_so_far(self.driver, RESULT_SIZE)
        if self.pareto_set is None:
            return results.best_so_far(self.driver, 1)
        if self.pareto_set.evidence is not None:  # its nodes may be predicted
            return results.best_so_far(self.driver, RESULT_SIZE)
        return self.pareto_set.table(RESULT_SIZE).to_population()

    def _population(self) -> Population | None:
        return self.off if self.has_next() else self.opt

    # pymoo assigns to all three. They follow from the driver instead, so that is dropped.
    opt = property(lambda self: self._view("opt", self._optimum), lambda self, value: None)
    pop = property(lambda self: self._view("pop", self._population), lambda self, value: None)
    off = property(
        lambda self: self._view("off", lambda: results.last_population(self.driver)),
        lambda self, value: None,
    )

    def result(self) -> Result:
        """The result so far, with `pareto_set`, `network` and the `gradient_route` it used."""
        self.start_time = self.start_time or time.time()
        if self.driver.waiting and not self.has_next():  # the rows that are out are given up
            self.termination.terminate()
            self.termination.update(self)
            self.finalize()
        if "pareto_set" not in self._views:
            self._views.pop("opt", None)
        pareto_set = self.pareto_set
        result = super().result()
        if pareto_set is None and not self.return_least_infeasible:  # `worst` is no part of CV
            result.opt = result.X = result.F = result.CV = result.G = result.H = None
        result.pareto_set, result.gradient_route = pareto_set, self.driver.evaluator.route
        result.network = trained_network(self.driver.training)
        result.F_error = results.errors_of(result.opt)
        return result
