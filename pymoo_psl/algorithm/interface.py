"""`PSLAlgorithm`: what a user passes, and setting a run up with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.constraints.adaptive import AdaptiveConstraintHandling
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair

from pymoo_psl.algorithm.display import PSLOutput, WithProgressBar
from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.hooks import Hooks
from pymoo_psl.algorithm.settings import SETTING_NAMES, Settings, check_keywords
from pymoo_psl.algorithm.termination import Limits, UntilConverged
from pymoo_psl.evaluation.tables.journal import Journal
from pymoo_psl.evaluation.tables.journal_note import seed_for
from pymoo_psl.neural.settings import NeuralSettings, OptimizerFactory
from pymoo_psl.scalarizations import Loss

PYMOO_KEYWORDS = (
    *("termination", "seed", "verbose", "progress", "callback", "save_history"),
    *("return_least_infeasible", "archive", "evaluator", "output", "display"),
)


class PSLAlgorithm(Hooks):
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

    display: Any
    seed: Any
    random_state: Any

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
        n_known = len(self.driver.known or ())
        Limits.of(self.termination).check(problem.n_obj, problem.n_var, modelled, n_known)
        if self.archive is not None and self.driver.columns.maximized:
            raise ValueError(
                "pymoo's `archive` takes every objective as minimised, so it cannot be used with "
                "`maximize`. Leave it out: `journal=` keeps every row."
            )
        if journal is not None:  # last, so that a refused run leaves no file
            self.driver.records.journal = Journal(
                journal, self.driver.evaluator.simulator, self.seed
            )
        self.is_initialized, self._views, self._open_generations = False, {}, 0
        if self.progress:
            self.display = WithProgressBar(self.display)
