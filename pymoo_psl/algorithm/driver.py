"""One run: a training and the evaluator that serves it."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from pymoo_psl.algorithm.settings import Settings
from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import learning_curve
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.task import Task
from pymoo_psl.evaluation.evaluator import Evaluator, as_numpy
from pymoo_psl.evaluation.outputs import constraint_names, unstacked
from pymoo_psl.evaluation.variables import check_kind
from pymoo_psl.model.layers import Layer
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import even_rows
from pymoo_psl.neural.model_recipe import ModelRecipe
from pymoo_psl.neural.recipe import Recipe
from pymoo_psl.pareto_set import FrontWarning, ParetoSet
from pymoo_psl.pareto_set.report import Run, warnings_about
from pymoo_psl.pareto_set.solutions import evaluated_population
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Training
from pymoo_psl.scalarizations import as_scalarization

# How far, as a share of its range, an objective may pass a given ideal value, which may be rounded.
IDEAL_TOLERANCE = 0.01


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the state is whole again."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


class Driver:
    def __init__(
        self, problem: Problem, settings: Settings, recipe: Recipe | None, rng: np.random.Generator
    ) -> None:
        check_kind(problem)
        self.problem, self.recipe, self.rng = problem, recipe, rng
        self.names, self.device = settings.names(problem), settings.torch_device(problem)
        limits, seed = settings.limits(self.names), int(rng.integers(2**63))
        self.evaluator = Evaluator(problem, settings.gradients, limits, self.device, seed)
        scalarization = as_scalarization(settings.scalarization)
        scalarization.check(problem.n_obj)
        starts = self.evaluator.space.to_unit(settings.starts(problem, rng))
        ideal, nadir = settings.scales(problem.n_obj)
        self.task = Task(
            self.evaluator.domain, scalarization, starts, ideal, nadir, zooms=recipe is None
        )
        self.training: Training = DefaultTraining(self.task, rng)
        self.started = False
        self.request: Request | None = None
        self.activity = ""
        #: The last batch without its probes: unit variables and outputs.
        self.batch: tuple[Floats, Floats] | None = None

    def start(self) -> None:
        """Choose the kind of training, which may take two evaluations."""
        recipe = self.recipe
        if self.evaluator.is_noisy() and recipe is None:
            recipe = ModelRecipe()
        if recipe is not None:
            from pymoo_psl.neural.stochastic import StochasticTraining

            device = self.device or str(getattr(self.problem, "device", "cpu"))
            self.training = StochasticTraining(self.task, self.rng, recipe, device)
        self.started = True

    def has_plan(self, budget: Budget) -> bool:
        """Whether a batch is waiting that the budget still affords."""
        price = self.evaluator.conditions.price
        return self.request is not None and price(self.request) <= budget.rows

    def plan(self, budget: Budget) -> None:
        self.request = self.training.ask(budget, self.evaluator.conditions)
        self.evaluator.space = self.training.space

    def tell(self, reply: Reply) -> None:
        assert self.request is not None
        if len(reply.Y):
            self.batch = self.request.Z, reply.Y
        self.activity, self.request = self.training.activity, None
        self.training.tell(reply)

    def population(self, Z: Floats, Y: Floats) -> Population:
        problem = self.problem
        outputs = unstacked(Y, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr)
        return evaluated_population(self.evaluator.space.to_raw(as_numpy(Z)), *outputs)

    def last_population(self) -> Population:
        """The last batch, without probes and failed rows."""
        if self.batch is None:
            return Population.empty()
        Z, Y = self.batch
        evaluated = ~np.isnan(Y[:, 0])
        return self.population(as_numpy(Z)[evaluated], Y[evaluated])

    def standing(self) -> tuple[int, float | None]:
        """How many non-dominated solutions there are so far, and the least violation."""
        data = self.training.standing()
        violation = np.maximum(data.closest.C, 0).sum(1)
        return len(data.best), 0.0 if len(data.best) else next(iter(violation), None)

    def best_so_far(self, n: int) -> Population | None:
        """Up to `n` evenly spread, non-dominated solutions, or else the least infeasible one."""
        data = self.training.standing()
        best = data.best[even_rows(data.scale(data.best.F), n)] or data.closest
        return self.population(self.training.solutions(best.Z), best.Y) if len(best) else None

    def pareto_set(self) -> ParetoSet | None:
        """The set so far, or None while no solution is feasible."""
        outcome, evaluator, problem = self.training.outcome(), self.evaluator, self.problem
        front, space = outcome.front, evaluator.space
        if not len(front.nodes):
            return None
        run = Run(
            scalarization=type(self.task.scalarization).__name__,
            gradient_route=evaluator.route,
            rejected_routes=list(evaluator.rejected),
            n_eval=evaluator.n_eval,
            n_failed=evaluator.n_failed,
            feasible_share=front.feasible_share,
            recent_gain=float(outcome.recent_gain),
            more_budget_helps=not outcome.complete,
        )
        nodes, links = front.table(outcome.data.scale)
        F, G, H = unstacked(nodes.Y, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr)
        origin, width = space.widened(space.origin, space.xl), space.widened(space.width, 0)
        layers, codes = outcome.layers, nodes.Z
        if layers:
            weight, bias, activation = layers[-1]
            layers = (
                *layers[:-1],
                Layer(space.widened(weight, 0), space.widened(bias, 0), activation),
            )
        else:
            codes = space.to_raw(codes)
        network = Network(F.copy(), links, codes, layers, origin, width, space.xl, space.xu)
        steps = [*self.training.state.history, (evaluator.n_eval, F)]
        return ParetoSet(
            network,
            G,
            H,
            outcome.data.spread[problem.n_obj :][: problem.n_ieq_constr],
            evaluator.limits,
            evaluator.differences.step,
            self.names,
            run,
            partial(learning_curve, steps, network.ideal, network.scale),
            problem if evaluator.calls_problem else None,
            evaluator.keywords,
        )

    def judge(self, pareto_set: ParetoSet | None) -> None:
        """At the end of a run: raise if its settings were wrong, and warn about its front."""
        evaluator = self.evaluator
        if not self.training.standing().scaled:
            raise ValueError(
                f"All {evaluator.n_eval:,} evaluations failed: each had NaN, infinity or a marker "
                "such as 1e12 in F, G or H. Check that `_evaluate` sets every output, for rows "
                "between xl and xu."
            )
        if pareto_set is None:
            messages = [self._why_infeasible()]
        else:
            self._check_sides(pareto_set.network)
            messages = warnings_about(pareto_set.run, len(pareto_set.network.F))
        for message in messages:
            warnings.warn(message, FrontWarning, stacklevel=2)

    def _check_sides(self, network: Network) -> None:
        best, ideal, nadir = network.ideal, self.task.ideal, self.task.nadir
        self.task.scalarization.check(len(best), best)
        wrong = "is on the wrong side of the front, whose best values are"
        if ideal is not None and (best < ideal - IDEAL_TOLERANCE * network.scale).any():
            raise ValueError(
                f"The ideal point {ideal.tolist()} {wrong} {best.tolist()}. "
                "Pass values no larger than those, or leave `ideal` out."
            )
        if nadir is not None and (nadir < best - IDEAL_TOLERANCE * network.scale).any():
            raise ValueError(
                f"The nadir point {nadir.tolist()} {wrong} {best.tolist()}. "
                "Pass the front's worst values, or leave `nadir` out."
            )

    def _why_infeasible(self) -> str:
        data, problem = self.training.standing(), self.problem
        names = constraint_names(problem.n_ieq_constr, problem.n_eq_constr, self.evaluator.limits)
        never_met = data.least_violation > 0
        violations = data.least_violation if never_met.any() else data.closest.C[0]
        listed = ", ".join(
            f"{names[i]} (least violation {violations[i]:.4g})"
            for i in np.flatnonzero(violations > 0)[:10]
        )
        cause = "Never met" if never_met.any() else "Not met together with the other constraints"
        return (
            f"No feasible solution was found, so res.X is None. {cause}: {listed}. Check these, "
            "or pass return_least_infeasible=True to see the closest solution."
        )
