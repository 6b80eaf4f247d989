"""pymoo's hooks."""

import copy
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.constraints.adaptive import AdaptiveConstraintHandling
from pymoo.core.algorithm import Algorithm
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.core.result import Result
from pymoo.core.termination import NoTermination

from pymoo_psl.algorithm import learned_set, results
from pymoo_psl.algorithm.display import PSLOutput, WithProgressBar
from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.interrupts import uninterrupted
from pymoo_psl.algorithm.neural_runs import trained_network
from pymoo_psl.algorithm.settings import SETTING_NAMES, Settings, check_keywords
from pymoo_psl.algorithm.termination import Limits, UntilConverged, without_tolerances
from pymoo_psl.core.budget import Budget
from pymoo_psl.evaluation.tables.journal import Journal, seed_for
from pymoo_psl.neural.settings import NeuralSettings, OptimizerFactory
from pymoo_psl.pareto_set import ParetoSet
from pymoo_psl.scalarizations import Loss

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
        objective_names, variable_names, constraint_names: By default, the problem's attributes of
            these names. Constraints are G and then H.
        maximize: The names or numbers of the objectives to maximise; by default the problem's
            attribute of this name.
        repair: A pymoo Repair, applied to every row that is evaluated or returned.
        batch_size: The most rows in a generation, difference probes included.
        costly: Whether to spend computer time on models, to save evaluations. By default the
            budget decides.
        evaluated: Rows whose values are known, outside the budget: a CSV file's path, a DataFrame,
            a Population or Solutions.
        journal: A CSV file that gets every evaluation as it finishes. A rerun goes on from it.
        **kwargs: pymoo's own, such as `callback` or `seed`.
    """

    archive: Any
    termination: Any
    display: Any
    seed: Any
    random_state: Any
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
        batch_size: int | None = None,
        costly: bool | None = None,
        maximize: Any = None,
        constraint_names: Sequence[str] | None = None,
        repair: Repair | None = None,
        evaluated: Any = None,
        journal: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        check_keywords(kwargs, (*SETTING_NAMES, *PYMOO_KEYWORDS))
        self.settings = Settings(
            scalarization, sampling, gradients, ideal, nadir, worst, device,
            objective_names, variable_names, batch_size, costly, maximize, constraint_names,
            repair, evaluated, journal,
        )  # fmt: skip
        self.recipe: NeuralSettings | None = None
        self.progress = kwargs.pop("progress", False)
        self._views: dict[str, Any] = {}
        super().__init__(**{"output": PSLOutput()} | kwargs)

    @classmethod
    def neural(
        cls,
        scalarization: str | Loss = "hv1",
        *,
        network: Any = None,
        optimizer: OptimizerFactory | None = None,
        rate: float | None = None,
        batch: int | None = None,
        **kwargs: Any,
    ) -> "PSLAlgorithm":
        """Train a neural network by stochastic gradients. The trained one is ``res.network``.

        Args:
            network: A torch module from directions (k, n_obj), whose rows sum to one, to unit
                variables (k, n_var), where 0 is `xl` and 1 is `xu`. A copy of it is trained.
            optimizer: Builds a torch optimiser from parameters, as ``torch.optim.AdamW`` does.
            rate: The peak learning rate. It rises briefly, and then falls along a cosine.
            batch: The directions in one step.
            **kwargs: Those of `PSLAlgorithm`.
        """
        algorithm = cls(scalarization, **kwargs)
        algorithm.recipe = NeuralSettings(network, optimizer, rate, batch)
        return algorithm

    @classmethod
    def paper(cls, scalarization: str | Loss = "hv1", **kwargs: Any) -> "PSLAlgorithm":
        """`neural`, with the defaults of Zhang et al. (NeurIPS 2023): their network, which takes a
        direction's n_obj - 1 polar angles, their SGD, batch and step count."""
        algorithm = cls.neural(scalarization, **kwargs)
        assert algorithm.recipe is not None
        algorithm.recipe = replace(algorithm.recipe, paper=True)
        return algorithm

    def setup(self, problem: Problem, **kwargs: Any) -> "PSLAlgorithm":
        check_keywords(kwargs, (*SETTING_NAMES, *PYMOO_KEYWORDS))
        if isinstance(self, AdaptiveConstraintHandling):
            raise ValueError(
                f"{type(self).__name__} relaxes constraints for a population's ranking, which "
                "PSLAlgorithm does not use: it descends to the constraints themselves. Pass "
                "PSLAlgorithm() without the wrapper."
            )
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
        if (journal := self.settings.journal) is not None and self.seed is None:
            self.seed = seed_for(journal)
            self.random_state = np.random.default_rng(self.seed)
        self.driver = Driver(problem, self.settings, self.recipe, self.random_state)
        if problem.requires_kwargs:
            self.driver.evaluator.keywords = {"algorithm": self}
        modelled = self.recipe is None and self.settings.costly is not False
        Limits.of(self.termination).check(problem.n_obj, problem.n_var, modelled)
        if self.archive is not None and self.driver.columns.maximized:
            raise ValueError(
                "pymoo's `archive` takes every objective as minimised, so it cannot be used with "
                "`maximize`. Leave it out: `journal=` keeps every row."
            )
        if journal is not None:  # last, so that a refused run leaves no file
            self.driver.records.journal = Journal(
                journal, self.driver.evaluator.simulator, self.seed
            )
        self.is_initialized, self._views = False, {}
        #: The generations that `ask` has begun and `tell` has not ended.
        self._open_generations = 0
        if self.progress:
            self.display = WithProgressBar(self.display)

    def __deepcopy__(self, memo: dict[int, Any]) -> "PSLAlgorithm":
        """Copies share the problem, which may hold a lock, a pool or an open file."""
        memo[id(self.problem)] = self.problem
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_views": {}}

    # A generation

    def _initialize(self) -> None:
        super()._initialize()
        self.is_initialized = True

    def has_next(self) -> bool:
        """False also once the caller of `ask` has been given all that the budget allows."""
        if self.problem is not None and not self.driver.evaluator.simulator.can_run:
            self._replay()
        if not super().has_next():
            return False
        return not (self.driver.caller.held and self.driver.waiting and self._spent)

    def next(self) -> None:
        """One generation, without the Population that would cost more than the step itself."""
        if type(self.evaluator) is not Evaluator or self.evaluator.callback is not None:
            return super().next()
        if not self._replayed():
            self._plan()
            with self._working():
                self.driver.evaluate()
            self._end_generation()
        return None

    def _replayed(self) -> bool:
        """Whether the journal had the next generation."""
        if not self.is_initialized:
            self._initialize()
        if not self.driver.records.replaying:
            return False
        self._plan()
        with self._working(), uninterrupted():
            replayed = self.driver.replay()
        if replayed:
            self._end_generation()
        return replayed

    def _replay(self) -> None:
        """Go through the journal before a caller is asked for anything."""
        if self.driver.records.replaying:
            self.driver.leave_to_caller()
            while not self.termination.has_terminated() and self._replayed():
                pass
            self._plan()
            if self.driver.training.finished and not self.termination.has_terminated():
                self._end_generation()

    def _end_generation(self) -> None:
        with self._working(), uninterrupted():  # plan now, so that the last batch is known as such
            self.driver.plan(self._budget(under_way=1))
        self._post_advance()
        if self.archive is not None:
            self.archive = self.archive.add(self.off)
        if self.termination.has_terminated():
            self.finalize()

    def _infill(self) -> Population:
        self.driver.leave_to_caller()
        self._replay()
        self._plan()
        with self._working(), uninterrupted():
            infills = self.driver.ask(self._budget())
            self._open_generations += bool(len(infills))
        return infills

    _initialize_infill = _infill

    def _advance(self, infills: Population | None = None, **kwargs: Any) -> bool:
        """Whether a generation is over: its rows are back, or a later one has begun."""
        driver = self.driver
        with self._working(), uninterrupted():
            driver.tell(Population.empty() if infills is None else infills)
            driver.plan(self._budget())
            over = self._open_generations > driver.caller.holds_the_latest()
            over |= driver.training.finished and not self.termination.has_terminated()
            self._open_generations = max(0, self._open_generations - over)
        return over

    def _plan(self) -> None:
        """A finished run goes on if it has been given a new termination, or has none."""
        driver, self.termination = self.driver, without_tolerances(self.termination)
        with self._working():
            if not driver.started:
                driver.start()
            with uninterrupted():
                if driver.training.finished and not self.termination.has_terminated():
                    driver.training.resume()
                driver.plan(self._budget())

    def _budget(self, under_way: int = 0) -> Budget:
        generations = self.n_iter - 1 + self._open_generations + under_way
        rows, seconds = self.driver.n_spent, time.time() - self.start_time
        limits, size = Limits.of(self.termination), self.settings.batch_size
        return limits.left(rows, generations, seconds, size, self.driver.records.n_replayed)

    @property
    def _spent(self) -> bool:
        return not self._budget().affords(1)

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.evaluator.n_eval, self._views = self.driver.evaluator.n_eval, {}

    def _post_advance(self) -> None:
        endless = isinstance(self.termination, NoTermination)
        self.termination.force_termination |= self.driver.training.finished and not endless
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

    def _finalize(self) -> None:
        self._wrap_up()
        self._views.pop("opt", None)
        results.judge(self.driver, self.pareto_set)

    def _wrap_up(self) -> None:
        if self.driver.batch is not None:
            with self._working(), uninterrupted():
                self.driver.wrap_up(self._budget())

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
