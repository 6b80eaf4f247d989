"""Quasi-Newton descent of many solutions at once, each on its own goal.

The method is sequential quadratic programming. Its steps follow the kinks of the loss, the
constraints and the bounds, and that is where most Pareto sets lie.
"""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points, Tangents
from pymoo_psl.core.tuning import (
    CLEARANCE,
    DOUBT,
    FIRST_STEP,
    LEAST_COSINE,
    LEAST_CURVATURE,
    MOST_REACH,
    PRECISION,
    RESTORING_STEPS,
)
from pymoo_psl.solvers.base import Job, Solver
from pymoo_psl.solvers.sqp.curvature import curvature_for
from pymoo_psl.solvers.sqp.step import Step, dot, solve


@dataclass(frozen=True, eq=False)
class _Trial:
    """The points that the moving rows try next: `share` of the way along rows `at` of `step`."""

    Z: Floats
    step: Step
    at: Indices
    share: Floats
    level: Floats
    unit: Floats


class SQP(Solver):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        starts, (k, n_var), n_out = job.starts, job.starts.shape, job.domain.n_out
        self.goals, self.domain, self.scale = job.goals, job.domain, job.scale
        self.steps_left = job.steps + RESTORING_STEPS
        self.here, self.beside = Tangents.at(starts, n_out), Tangents.at(starts, n_out)
        self.radius = np.full(k, 2 * FIRST_STEP)
        self.reach = np.full(k, MOST_REACH)  # how far the last step moved the objectives
        self.curvature = curvature_for(k, n_var)
        self.trusted = np.zeros(k, dtype=bool)
        self.multipliers = np.empty((k, 0))
        #: The rows that have a point to step from, and those whose objectives there are guesses.
        self.alive, self.unsimulated = np.zeros((2, k), dtype=bool)
        self.clearance = CLEARANCE
        self.trial: _Trial | None = None

    def wind_up(self) -> None:
        """Take at most one more step, which needs no new gradients, and then restore."""
        self.steps_left = min(self.steps_left, RESTORING_STEPS + 1)

    def ask(self) -> Request | None:
        if not len(self.moving):
            return None
        if self.trial is None:
            return Request(self.here.Z.copy(), True, self.job.basis)
        return Request(self.trial.Z, self.steps_left > RESTORING_STEPS + 1, self.job.basis)

    def tell(self, reply: Reply) -> None:
        m, rows = self.domain.n_obj, self.moving
        Z = self.here.Z if self.trial is None else self.trial.Z
        Z = Z if reply.Z is None else reply.Z
        V, J = reply.Y.copy(), reply.jacobian
        V[:, :m] = self.scale.tilted(V[:, :m])
        V[:, m:] += self.goals.margins[rows]
        simulated, evaluated = ~np.isnan(V[:, 0]), ~np.isnan(V[:, -1])
        if self.trial is not None:
            # Objectives are extrapolated only just past a constraint that the step was to follow.
            followed = (self.trial.step.prices[self.trial.at, m:] > 0).any(1)
            evaluated &= simulated | followed | self._restoring
        if len(at := np.flatnonzero(evaluated & ~simulated)):
            here, self.clearance = self.here[rows[at]], PRECISION  # room for probes
            V[at, :m] = here.V[:, :m] + np.einsum("kmn,kn->km", here.J[:, :m], Z[at] - here.Z)
        V[~evaluated] = 0
        level = np.where(evaluated, self.goals.level(rows, V[:, :m]), np.inf)
        if J is None:
            J = self.here.J[rows]
        else:
            self.n_steps[rows] += 1
            J[:, :m] = (self.scale.tilt.T / self.scale.range) @ J[:, :m]
            if (unknown := ~np.isfinite(J)).any():
                J = np.where(unknown, self.here.J[rows], J)
            J[:, :, self.domain.space.discrete] = 0
        if self.trial is None:
            self.here, accepted = Tangents(Z.copy(), V, J), evaluated
        else:
            self.steps_left -= 1
            new, has_gradients = Tangents(Z, V, J), reply.jacobian is not None
            accepted = self._judge(self.trial, new, level, has_gradients)
        # An accepted point is nearer the front, even if a slight miss of its aim raises its level.
        rank = level + self._lacks_margin(rows, V)
        self.remember(Points(Z, reply.Y, m), rank, self.job.slack * accepted)
        self.unsimulated[rows[accepted]] = ~simulated[accepted]
        if self.trial is None:
            self.moving, self.alive = rows[evaluated], evaluated
        if self.steps_left > RESTORING_STEPS and len(self.moving):
            self._propose()
            if len(self.moving):
                return
            self.steps_left = RESTORING_STEPS
        rows = np.flatnonzero(self.alive)
        self.moving = rows[self._lacks_margin(rows, self.here.V[rows]) & (self.steps_left > 0)]
        if len(self.moving):
            self._propose()

    @property
    def _restoring(self) -> Mask:
        return self.unsimulated[self.moving] | (self.steps_left <= RESTORING_STEPS)

    def _lacks_margin(self, rows: Indices, V: Floats) -> Mask:
        return np.asarray((V[:, self.domain.n_obj :] > 0.5 * self.goals.margins[rows]).any(1))

    def _judge(self, trial: _Trial, new: Tangents, level: Floats, has_gradients: bool) -> Mask:
        """Accept the trial points that gained, and learn from all of them."""
        m, rows, at, step = self.domain.n_obj, self.moving, trial.at, trial.step
        here, prices = self.here[rows], step.prices[at]
        violation = np.maximum(new.V[:, m:], 0) - np.maximum(here.V[:, m:], 0)
        fall = (trial.level - level) / trial.unit - dot(step.penalties[at], violation)
        change, length = new.V - here.V, np.abs(new.Z - here.Z).max(1)
        # A good step along a curved kink or constraint can raise the merit (the Maratos effect);
        # the Lagrangian is not misled.
        excused = (dot(prices, change) < 0) & (fall > -2 * trial.share * step.promise[at])
        accepted = (fall > 0) | excused
        if (restoring := self._restoring).any():
            accepted[restoring] = ((dot(step.penalties[at], violation) < 0) & (level < np.inf))[
                restoring
            ]
            fall[restoring] = accepted[restoring]
        radius = np.where(fall > 0, np.maximum(self.radius[rows], 3 * length), length)
        self.radius[rows] = np.where(accepted, radius, 0.25 * length)
        self.reach[rows] = np.clip(np.abs(change[:, :m]).max(1), PRECISION, MOST_REACH)
        if has_gradients:
            s, y = new.Z - here.Z, np.einsum("ko,kon->kn", prices, new.J - here.J)
            assumed = trial.share**2 * step.curvature[at] * (level < np.inf)
            replaced = level < np.inf
            if (at_kink := step.at_kink[at]).any():
                # Keep one tangent from each side of the kink, and measure curvature within a side.
                beside = self.beside[rows]
                y_beside = np.einsum("ko,kon->kn", prices, new.J - beside.J)
                crossed = at_kink & (dot(y_beside, y_beside) < dot(y, y))
                replaced &= crossed | ~at_kink
                within = np.where(crossed[:, None], new.Z - beside.Z, s)
                assumed *= dot(within, within) / dot(s, s).clip(1e-300)
                s, y = within, np.where(crossed[:, None], y_beside, y)
            self.trusted[rows] = (step.promise[at] < self.job.slack) & (dot(s, y) > 0.5 * assumed)
            self._learn(rows, s, np.where(step.held[at], 0, y), assumed)
            self.beside[rows[replaced & accepted]] = here[replaced & accepted]
            self.beside[rows[replaced & ~accepted]] = new[replaced & ~accepted]
        self.here[rows[accepted]] = new[accepted]
        return accepted

    def _learn(self, rows: Indices, s: Floats, y: Floats, assumed: Floats) -> None:
        useful = (assumed > 1e-30) & (dot(s, s) > 1e-100) & (np.abs(y).max(1) < 1e50)
        if not useful.all():
            rows, s, y, assumed = rows[useful], s[useful], y[useful], assumed[useful]
        seen = dot(s, y)
        credited = np.maximum(seen, LEAST_CURVATURE * assumed)
        credited = np.maximum(credited, LEAST_COSINE * np.sqrt(dot(s, s) * dot(y, y)))
        y += s * ((credited - seen) / dot(s, s))[:, None]
        # BFGS soon corrects steps that are too long, but not those that are too short.
        self.curvature.update(rows, s, y, np.maximum(assumed / credited, 1))

    def _propose(self) -> None:
        """Solve each moving row's model for its next step, and retire the rows that are done."""
        m, rows, domain = self.domain.n_obj, self.moving, self.domain
        here = self.here[rows]
        level, unit, planes = self.goals.planes(
            rows, here.V[:, :m], self.reach[rows], lambda: self._gram(here)
        )
        if self.trial is None:
            self._first_guess(here, *planes)
        step = solve(
            here,
            self.beside[rows],
            planes,
            domain,
            lambda at, *arguments: self.curvature.reduced(rows[at], *arguments),
            self.multipliers[rows],
            self._restoring,
            self.clearance,
        )
        self.multipliers[rows] = step.multipliers

        length, longest = np.abs(step.d).max(1), self.radius[rows]
        if (clip := self.goals.scalarization.clip) is not None:
            longest = np.minimum(longest, clip * length / np.sqrt(dot(step.d, step.d)).clip(1e-300))
        share = np.minimum(longest / length.clip(1e-300), 1)
        share[self._restoring & (length < 1e-3)] = 1
        tolerance = self.job.tolerance[rows] * np.where(self.trusted[rows], 1, DOUBT)
        settled = (step.gain < tolerance) & (step.promise < self.job.slack)
        settled &= ~self._lacks_margin(rows, here.V)
        settled |= ~(share * length > np.finfo(float).eps)
        self.settled[rows[settled & np.isfinite(length)]] = True

        at = np.flatnonzero(~settled)
        Z, d, share = here.Z[at], step.d[at], share[at]
        d = d * share[:, None]
        Z = np.where(d == domain.upper - Z, domain.upper, Z + d)  # rounding must not miss a bound
        Z = np.minimum(np.maximum(Z, domain.lower), domain.upper)
        self.moving, self.trial = rows[at], _Trial(Z, step, at, share, level[at], unit[at])

    def _first_guess(self, here: Tangents, heights: Floats, slopes: Floats) -> None:
        """Share the multipliers among the highest planes, and size the step by their slope."""
        shares = (highest := heights > -MOST_REACH) / highest.sum(1, keepdims=True)
        self.multipliers = np.zeros(
            (len(self.radius), 2 * heights.shape[1] + len(self.domain.room))
        )
        self.multipliers[self.moving, : heights.shape[1]] = shares
        steepest = dot(shares, np.abs(slopes @ self._unblocked(here)).max(2))
        self.curvature.reset(self.moving, FIRST_STEP / steepest.clip(PRECISION))

    def _unblocked(self, here: Tangents) -> Floats:
        """The objectives' gradients, without the parts that push against a bound."""
        J, Z = here.J[:, : self.domain.n_obj], here.Z[:, None]
        at_lower, at_upper = self.domain.lower + CLEARANCE > Z, self.domain.upper - CLEARANCE < Z
        return np.where((at_lower & (J > 0)) | (at_upper & (J < 0)), 0, J)

    def _gram(self, here: Tangents) -> Floats:
        J = self._unblocked(here)
        return J @ J.transpose(0, 2, 1)
