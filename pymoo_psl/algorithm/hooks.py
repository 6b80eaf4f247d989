"""pymoo's hooks."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.algorithm import Algorithm
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.result import Result

from pymoo_psl.algorithm.display import ProgressBar, PSLOutput
from pymoo_psl.algorithm.driver import Driver, uninterrupted
from pymoo_psl.algorithm.settings import SETTING_NAMES, Settings, check_keywords
from pymoo_psl.algorithm.termination import Limits, UntilConverged
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.evaluation.routes import value_keys
from pymoo_psl.neural.paper_recipe import PaperRecipe
from pymoo_psl.neural.recipe import Recipe
from pymoo_psl.pareto_set import ParetoSet
from pymoo_psl.scalarizations import Loss
from pymoo_psl.scalarizations._base import check_positive

PYMOO_KEYWORDS = (
    *("termination", "seed", "verbose", "progress", "callback", "save_history"),
    *("return_least_infeasible", "archive", "evaluator", "output", "display"),
)
# The solutions in `res.X`.
RESULT_SIZE = 200


class PSLAlgorithm(Algorithm):
    """Learns a problem's whole Pareto set: ``minimize(problem, PSLAlgorithm()).pareto_set``.

    Args:
        scalarization: "hv1", "hv2", "tche", "stch", "ls", "epo", an object from
            `pymoo_psl.scalarizations`, or a function ``(F, weights) -> loss`` of torch tensors.
        sampling: Solutions to start from: a Population, an array or a pymoo Sampling.
        gradients: "auto", or one route: "problem", "torch", "autograd" or "differences".
        ideal, nadir: The front's best and worst values, to scale by instead of estimates.
        worst: The worst acceptable value of each objective, as a list or a dict. Only the part
            of the front within them is learned.
        device: Where a `TorchProblem` runs, such as "cuda".
        objective_names, variable_names: By default, the problem's attributes of these names.
        **kwargs: pymoo's own, such as `callback` or `seed`.
    """

    archive: Any
    start_time: float

    def __init__(
        self,
        scalarization: str | Loss = "hv1",
        *,
        sampling: Any = None,
        gradients: str = "auto",
        ideal: ArrayLike | None = None,
        nadir: ArrayLike | None = None,
        worst: Any = None,
        device: Any = None,
        objective_names: Sequence[str] | None = None,
        variable_names: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        check_keywords(kwargs, (*SETTING_NAMES, *PYMOO_KEYWORDS))
        self.settings = Settings(
            scalarization, sampling, gradients, ideal, nadir, worst, device,
            objective_names, variable_names,
        )  # fmt: skip
        self.recipe: Recipe | None = None
        self.progress = kwargs.pop("progress", False)
        self._views: dict[str, Any] = {}
        super().__init__(**{"output": PSLOutput()} | kwargs)

    @classmethod
    def paper(
        cls, scalarization: str | Loss = "hv1", *, rate: float | None = None, **kwargs: Any
    ) -> "PSLAlgorithm":
        """The settings of Zhang et al. (NeurIPS 2023): their network, SGD, batch and step count.

        They give no learning `rate`; by default it is chosen by the scalarization.
        """
        check_positive("rate", rate)
        algorithm = cls(scalarization, **kwargs)
        if algorithm.settings.sampling is not None:
            raise ValueError("The paper's network starts cold. Leave `sampling` out.")
        algorithm.recipe = PaperRecipe(rate)
        return algorithm

    def setup(self, problem: Problem, **kwargs: Any) -> "PSLAlgorithm":
        check_keywords(kwargs, (*SETTING_NAMES, *PYMOO_KEYWORDS))
        ours = {name: kwargs.pop(name) for name in SETTING_NAMES if name in kwargs}
        self.settings = replace(self.settings, **ours)
        self.progress = kwargs.pop("progress", self.progress)
        if kwargs.get("termination", self.termination) is None:
            kwargs["termination"] = UntilConverged()
        try:
            return super().setup(problem, **{"verbose": self.verbose} | kwargs)
        except Exception:
            self.problem = None  # or `minimize` would take it as set up, and skip the checks
            raise

    def _setup(self, problem: Problem, **kwargs: Any) -> None:
        self.driver = Driver(problem, self.settings, self.recipe, self.random_state)
        if problem.requires_kwargs:
            self.driver.evaluator.keywords = {"algorithm": self}
        Limits.of(self.termination).check(problem.n_obj, problem.n_var)
        self.is_initialized, self._busy_seconds, self._views = False, 0.0, {}
        if self.progress:
            self.display.progress = ProgressBar()

    def __deepcopy__(self, memo: dict[int, Any]) -> "PSLAlgorithm":
        """Copies share the problem, which may hold a lock, a pool or an open file."""
        memo[id(self.problem)] = self.problem
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_views": {}}

    # A generation

    def next(self) -> None:
        """One generation, without the Population that would cost more than the step itself."""
        if type(self.evaluator) is not Evaluator or self.evaluator.callback is not None:
            return super().next()
        if not self.is_initialized:
            self._initialize()
        if (request := self._plan()) is not None:
            self._learn(lambda: self.driver.evaluator.serve(request))
        self.is_initialized = True
        self._post_advance()
        if self.archive is not None:
            self.archive = self.archive.add(self.off)
        if self.termination.has_terminated():
            self.finalize()
        return None

    def _infill(self) -> Population | None:
        self.driver.evaluator.leave_to_caller()
        if (request := self._plan()) is None:
            return None
        return Population.new(X=self.driver.evaluator.rows(request))

    def _advance(self, infills: Population | None = None, **kwargs: Any) -> None:
        if (request := self.driver.request) is None:
            return
        values = {}
        for key in value_keys(self.problem):
            rows = [] if infills is None else infills.get(key, to_numpy=False)
            values[key] = [np.ravel(row) for row in rows]
        self._learn(lambda: self.driver.evaluator.told(request, values))

    _initialize_infill, _initialize_advance = _infill, _advance

    def _plan(self) -> Request | None:
        """The next batch; a finished run goes on if it has been given a new termination."""
        if not self.driver.started:
            self._counting(self.driver.start)
        self._planned_at, budget = time.time(), self._budget(self.n_iter - 1)
        if not self.driver.has_plan(budget):
            with uninterrupted():
                if self.driver.training.finished and not self.termination.has_terminated():
                    self.driver.training.resume()
                self.driver.plan(budget)
        return self.driver.request

    def _budget(self, generations: int) -> Budget:
        rows, seconds = self.driver.evaluator.n_eval, time.time() - self.start_time
        per_row = self._busy_seconds / max(rows, 1) + 1e-9
        return Limits.of(self.termination).left(rows, generations, seconds, per_row)

    def _counting(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        finally:
            self.evaluator.n_eval = self.driver.evaluator.n_eval

    def _learn(self, evaluate: Callable[[], Reply]) -> None:
        reply = self._counting(evaluate)
        with uninterrupted():
            self._views = {}
            self.driver.tell(reply)
            self._busy_seconds += time.time() - self._planned_at
            self._planned_at = time.time()
            # Plan now, so that the last batch is known to be the last.
            self.driver.plan(self._budget(self.n_iter))
            self._busy_seconds += time.time() - self._planned_at

    def _post_advance(self) -> None:
        finished = self.driver.training.finished
        self.termination.force_termination |= finished
        try:
            super()._post_advance()
        except BaseException:
            self.n_iter += 1  # the generation is done, whatever a callback raised
            raise

    def _set_optimum(self) -> None:
        """`opt` is built when it is read."""

    # What pymoo and callbacks read

    def _view(self, name: str, build: Callable[[], Any]) -> Any:
        if self.problem is None:
            return None
        if name not in self._views:
            self._views[name] = build()
        return self._views[name]

    @property
    def pareto_set(self) -> ParetoSet | None:
        """The set so far; None while no solution is feasible."""
        return self._view("pareto_set", lambda: self.driver.pareto_set())

    def _optimum(self) -> Population | None:
        if not self.driver.training.finished and "pareto_set" not in self._views:
            return self.driver.best_so_far(RESULT_SIZE)
        if self.pareto_set is None:
            return self.driver.best_so_far(1)
        return self.pareto_set.table(RESULT_SIZE).to_population()

    def _population(self) -> Population | None:
        return self.off if self.has_next() else self.opt

    # pymoo assigns to all three. They follow from the driver instead, so that is dropped.
    opt = property(lambda self: self._view("opt", self._optimum), lambda self, value: None)
    pop = property(lambda self: self._view("pop", self._population), lambda self, value: None)
    off = property(
        lambda self: self._view("off", lambda: self.driver.last_population()),
        lambda self, value: None,
    )

    def _finalize(self) -> None:
        self._views.pop("opt", None)
        self.driver.judge(self.pareto_set)

    def result(self) -> Result:
        """The result so far, with `pareto_set` and the `gradient_route` that was used."""
        self.start_time = self.start_time or time.time()
        if "pareto_set" not in self._views:
            self._views.pop("opt", None)
        pareto_set = self.pareto_set
        result = super().result()
        if pareto_set is None and not self.return_least_infeasible:  # `worst` is no part of CV
            result.opt = result.X = result.F = result.CV = result.G = result.H = None
        result.pareto_set, result.gradient_route = pareto_set, self.driver.evaluator.route
        return result
