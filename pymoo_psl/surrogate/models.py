"""The models of all outputs, and of where evaluations fail."""

from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.exchange import Reply
from pymoo_psl.core.points import Points
from pymoo_psl.surrogate.fitting import Evidence
from pymoo_psl.surrogate.output import OutputModel
from pymoo_psl.surrogate.selection import Focus
from pymoo_psl.surrogate.sites import Sites, is_among, local_noise
from pymoo_psl.surrogate.warp import Warp

# The most rows in a model, in a thorough one, and that its settings are fitted to: time is cubic.
MOST_ROWS, MOST_THOROUGH_ROWS, MOST_FITTED_ROWS = 300, 400, 200
# Settings are improved, and also sought afresh, when the rows have grown by these factors.
REFIT_GROWTH, RESTART_GROWTH = 1.12, 1.6
REFIT_STEPS, RESTART_STEPS = 10, 30
# A row teaches a model nothing if it is predicted to this share of the output's range over the
# front. A constraint may also miss by this share of its distance from zero.
FORESEEN, FORESEEN_SLACK = 1e-4, 0.02
# A warp's least width, in the output's ranges over the front. A noisy output's warp is straight
# there, since it would shift the mean.
NARROWEST_WARP, NOISY_WARP = 0.05, 10
# Rows per pass, which keeps the temporaries in the processor's cache.
CHUNK_ROWS = 256
# A wary model's error is at least this share of its usual miss.
WARINESS = 0.7


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Predicts the outputs ``Y`` of unit variables ``Z``; of noisy outputs, the mean.

    If any rows have failed, there is one more model than outputs: of a constraint that they break.
    """

    n_obj: int
    unordered: Mask
    #: Each output's standard deviation between repeats of a row, near the front.
    noise: Floats
    models: tuple[OutputModel, ...] = ()
    #: The rows that there were when the settings were last improved, and last sought afresh.
    refitted: int = 0
    restarted: int = 0

    @classmethod
    def fit(cls, Z: Floats, Y: Floats, n_obj: int, unordered: Mask | None = None) -> "Surrogate":
        """NaN marks what is not known, and repeated rows that differ mark noise. Of many rows,
        those near the front count most."""
        unordered = np.zeros(Z.shape[1], dtype=bool) if unordered is None else unordered
        return cls(n_obj, unordered, np.zeros(Y.shape[1])).updated(Z, Y, thorough=True)

    @property
    def n_out(self) -> int:
        return len(self.noise)

    def updated(self, Z: Floats, Y: Floats, thorough: bool = False) -> "Surrogate":
        """The models of all these rows, from the settings of the present ones."""
        if (failed := np.isnan(Y).all(1)).any():
            Y = np.column_stack([Y, np.where(failed, 1.0, -1.0)])
        sites = Sites.of(Z, Y)
        noise = sites.noise[: self.n_out]
        old = replace(self, noise=noise)
        if ((noise > 0) != (self.noise > 0)).any():
            old = Surrogate(self.n_obj, self.unordered, noise)
        restart = len(Z) >= RESTART_GROWTH * old.restarted
        refit = thorough or restart or len(Z) >= REFIT_GROWTH * old.refitted
        most = MOST_THOROUGH_ROWS if thorough else MOST_ROWS
        focus = Focus(sites, old.estimates(sites)[0], self.unordered)
        models = []
        for output, model in zip_longest(range(Y.shape[1]), old.models[: Y.shape[1]]):
            rows = None if thorough else old._telling_rows(focus, output)
            if model is not None and rows is not None and len(rows) == len(model.Z):
                models.append(model)
                continue
            rows = focus.rows(output, most, MOST_FITTED_ROWS) if rows is None else rows
            evidence = old._evidence(focus, rows, output)
            starts = [] if model is None else [model.settings]
            starts += evidence.fresh_starts() if restart or model is None else []
            if refit or model is None:
                steps = RESTART_STEPS if len(starts) > 1 or thorough else REFIT_STEPS
                starts = [evidence.for_fitting(MOST_FITTED_ROWS).best_settings(starts, steps)]
            models.append(OutputModel.of(evidence, starts[0], focus.near(rows)))
        counts = len(Z) if refit else old.refitted, len(Z) if restart else old.restarted
        noise = focus.noise[: self.n_out]
        return Surrogate(self.n_obj, self.unordered, noise, tuple(models), *counts)

    def _telling_rows(self, focus: Focus, output: int) -> Indices | None:
        """The sites that an exact output's model has or fails to foresee, if those are few. A
        simple output so keeps a small, quick model however many rows there are."""
        if output >= min(len(self.models), self.n_out) or self.noise[output]:
            return None
        model, Z, y = self.models[output], focus.sites.Z, focus.sites.Y[:, output]
        if not 1 < len(model.Z) < MOST_FITTED_ROWS:
            return None
        median, error = model.predict(Z)
        slack = FORESEEN_SLACK * np.abs(y) * (output >= self.n_obj)
        surprising = np.abs(median - y) + error > FORESEEN * focus.range(output) + slack
        rows = np.flatnonzero(surprising | is_among(Z, model.Z))
        return rows if len(model.Z) <= len(rows) < MOST_FITTED_ROWS else None

    def _evidence(self, focus: Focus, rows: Indices, output: int) -> Evidence:
        sites, size = focus.sites, focus.range(output)
        noise = self.noise[output] if output < self.n_out else 0
        Z, counts = sites.Z[rows], sites.counts[rows, output]
        y = np.nan_to_num(sites.Y[rows, output])
        # What matters is an objective's low values, and a constraint's near zero.
        centre = y.min() - NARROWEST_WARP * size if output < self.n_obj else 0.0
        narrowest = np.inf if output == self.n_out else NARROWEST_WARP * size
        exact = Evidence(Z, y, self.unordered, centre, narrowest, np.ones(len(y)), 0 * y, 0 * y)
        if not noise:
            return exact
        warp, relative = Warp(centre, NOISY_WARP * (size + noise)), exact.variances
        scatter = sites.scatter[rows, output] / warp.stretch(warp(y)) ** 2
        if output < len(self.models):
            misses = warp(y) - warp(self.models[output].bound(Z, 0))
            relative = local_noise(Z, scatter + counts * misses**2, counts, self.unordered)
        noisy = {
            "variances": relative / counts,
            "repeats": counts - 1,
            "scatter": scatter / relative,
        }
        return replace(exact, narrowest=warp.width, noisy=True, **noisy)

    @property
    def errors(self) -> Floats:
        """Per output, the root mean square error on rows near the front, each left out in turn."""
        return np.array([model.error for model in self.models[: self.n_out]])

    def wary(self) -> "Surrogate":
        """With no exact constraint taken as surer than it usually is on the rows left out. At a
        kink, a process is surest where it is wrong."""
        models = [
            replace(model, floor=model.floor + (WARINESS * model.usual_miss) ** 2)
            if self.n_obj <= output < self.n_out and not self.noise[output]
            else model
            for output, model in enumerate(self.models)
        ]
        return replace(self, models=tuple(models))

    def estimates(self, sites: Sites) -> tuple[Points, Floats]:
        """The sites' values, which are the models' if noisy, and their standard errors."""
        Y = sites.Y[:, : self.n_out].copy()
        errors = np.zeros_like(Y)
        for output in np.flatnonzero(self.noise[: len(self.models)]):
            known = ~np.isnan(Y[:, output])
            Y[known, output], errors[known, output] = self.models[output].predict(sites.Z[known])
        return Points(sites.Z, Y, self.n_obj), errors

    def predict(self, Z: Floats) -> tuple[Floats, Floats]:
        """The outputs and their standard errors."""
        return self.predict_towards(Z, np.ones(self.n_out))

    def predict_towards(self, Z: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """The first ``len(sds)`` models' medians. Warps skew the errors: these fit the values that
        are so many of them above."""
        median, error = np.empty((2, len(Z), len(sds)))
        for rows in _chunks(len(Z)):
            for output, count in enumerate(sds):
                values = self.models[output].predict(Z[rows], count)
                median[rows, output], error[rows, output] = values
        return median, error

    def cautious(self, Z: Floats, sds: Floats, gradients: bool = False) -> Reply:
        """The first ``len(sds)`` models' values, each so many standard errors above its median."""
        Y = np.empty((len(Z), len(sds)))
        J = np.empty((*Y.shape, Z.shape[1])) if gradients else None
        for rows in _chunks(len(Z)):
            for output, count in enumerate(sds):
                model = self.models[output]
                if J is None:
                    Y[rows, output] = model.bound(Z[rows], count)
                else:
                    Y[rows, output], J[rows, output] = model.bound_with_gradient(Z[rows], count)
        return Reply(Y, J)


def _chunks(k: int) -> list[slice]:
    return [slice(start, start + CHUNK_ROWS) for start in range(0, k, CHUNK_ROWS)]
