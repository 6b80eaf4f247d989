"""The steps of stochastic training: sample directions, predict, evaluate, scalarize, update."""

import numpy as np
from scipy.special import expit

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.neural.state import NeuralState
from pymoo_psl.neural.table import TABLE_SHARE, table_rows
from pymoo_psl.phases.base import Phase

# A tight budget shrinks the batch, down to this size, before it leaves fewer steps than this.
LEAST_BATCH, LEAST_STEPS = 4, 100
# The objectives' steepness takes a backward pass each, so it is measured only this often. At
# first it changes quickly, and is measured whenever the steps have doubled.
STEEPNESS_INTERVAL = 20
# A violated constraint pulls this many times as hard as the objectives can.
PENALTY = 2.0
# The width of that penalty in unit variables, at the start and at the end. An inequality's sets in
# `MARGIN` widths early, so that rows settle on the feasible side.
PENALTY_WIDTHS, MARGIN = (1e-2, 5e-4), 3.0


class Train(Phase):
    activity = "train"

    def __init__(self) -> None:
        self.batch = 0
        self.inputs: Floats = np.empty((0, 0))
        #: The usual norm of each objective's gradient.
        self.steepness: Floats = np.empty(0)
        self.steepness_due = 0

    def ask(self, state: NeuralState, budget: Budget) -> Request | None:  # type: ignore[override]
        if (left := self._steps_left(state, budget)) < 1:
            return None
        state.share_done = (state.n_steps + 0.5) / (state.n_steps + left)
        self.inputs = state.recipe.sample(self.batch, state.rng)
        if state.share_done < state.recipe.corner_share:
            self.inputs = np.resize(np.eye(m := state.domain.n_obj), (self.batch, m))
        return Request(state.learner.solutions(self.inputs), gradients=True, repeat=True)

    def _steps_left(self, state: NeuralState, budget: Budget) -> float:
        """Fit the batch and the table's repeats to the budget, and count the steps in between."""
        if not self.batch:
            steps = min(budget.generations, state.recipe.steps if budget.may_stop else np.inf)
            state.repeats = int(max(1, state.recipe.repeats(steps)))
        kept_back = min(TABLE_SHARE * (state.rows + budget.rows), table_rows(state))
        price = state.conditions.gradient_price(state.domain.n_var)
        gradients = min(budget.rows - kept_back, 1e18) // price
        if not self.batch or budget.timed:  # the first estimates of a row's time are too high
            chosen = state.recipe.settings.batch
            fitting = min(chosen or max(gradients // LEAST_STEPS, LEAST_BATCH), gradients)
            most = chosen or min(state.recipe.batch, state.domain.most_rows)
            self.batch = int(np.clip(fitting, max(self.batch, 1), most))
        ending = (1 + state.recipe.link_passes) * state.repeats
        left = min(gradients // self.batch, budget.generations - ending)
        return min(left, state.planned_steps - state.n_steps) if budget.may_stop else left

    def tell(self, state: NeuralState, request: Request, reply: Reply) -> None:  # type: ignore[override]
        state.n_steps += 1
        m = state.domain.n_obj
        F, C = reply.Y[:, :m], reply.Y[:, m:]
        evaluated = ~np.isnan(F[:, 0])
        factors, pull = np.zeros_like(reply.Y), np.ones(len(F))
        if evaluated.any():
            state.latest, state.latest_errors = (reply.rows(request), reply.Y), None
            state.curve.append(F[evaluated].mean(0))
            if not state.history or state.rows > 1.05 * state.history[-1][0]:
                state.history.append((state.rows, F[evaluated & (C <= 0).all(1)]))
            factors[:, :m] = self._objective_factors(state, reply, evaluated)
            pull = np.abs(factors[:, :m]) @ self.steepness
            factors[~evaluated] = 0
        if C.shape[1]:
            factors[:, m:] = PENALTY * pull[:, None] * _penalty_factors(state, reply)
        if factors.any():
            state.learner.descend(self.inputs, reply, factors, state.share_done, state.recipe.clip)

    def _objective_factors(self, state: NeuralState, reply: Reply, evaluated: np.ndarray) -> Floats:
        """The derivative of the batch's loss by each row's objectives."""
        objectives = list(range(state.domain.n_obj))
        F = reply.Y[:, objectives]
        if state.n_steps >= self.steepness_due:
            self.steepness_due = state.n_steps + min(state.n_steps, STEEPNESS_INTERVAL)
            self.steepness = _lengths(state, reply, objectives)[evaluated].mean(0)
        batch = F[evaluated], self.inputs[evaluated], self.steepness
        scale = state.scale or state.running_scale.after(*batch)
        slopes = state.recipe.slopes(
            state.task.scalarization.in_units(scale.ideal, scale.range),
            np.where(evaluated[:, None], scale(F), 0),
            self.inputs,
            lambda: state.learner.gram(reply, objectives) / np.outer(scale.range, scale.range),
        )
        if state.share_done < state.recipe.corner_share:
            slopes = self.inputs
        factors = slopes / scale.range / len(F)
        if state.scale is None:
            # The ranges grow from zero, which must not make the first gradients dwarf all others.
            factors /= (self.steepness / scale.range).mean() or 1.0
        return factors


def _lengths(state: NeuralState, reply: Reply, outputs: list[int]) -> Floats:
    """The norm of each row's gradient of each of `outputs`, which are taken one at a time."""
    return np.sqrt(np.hstack([state.learner.gram(reply, [output])[:, 0] for output in outputs]))


def _penalty_factors(state: NeuralState, reply: Reply) -> Floats:
    """The derivative of a softplus of each constraint's distance ``g / |grad g|``."""
    domain = state.domain
    C = reply.Y[:, domain.n_obj :]
    lengths = _lengths(state, reply, list(range(domain.n_obj, domain.n_out)))
    lengths = np.where(lengths > 0, lengths, np.inf)
    width = np.interp(state.share_done, (0, 1), PENALTY_WIDTHS)
    return np.nan_to_num(expit(C / lengths / width + MARGIN * np.isinf(domain.room)) / lengths)
