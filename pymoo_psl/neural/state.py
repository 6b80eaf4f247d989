"""All that changes in stochastic training and outlasts a phase."""

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.core.data import Data
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.evaluation.answers import as_numpy
from pymoo_psl.model.layers import Layer, forward
from pymoo_psl.neural.learner import Learner
from pymoo_psl.neural.recipes import Recipe
from pymoo_psl.neural.running_scale import RunningScale
from pymoo_psl.phases.state import State

RECENT_STEPS = 20


class NeuralState(State):
    #: Made after the survey, which tells it where to start.
    learner: Learner

    def __init__(self, recipe: Recipe, rng: np.random.Generator) -> None:
        super().__init__(task := recipe.task, rng)
        self.recipe = recipe
        #: The user's scale or the survey's. Without either, the batches give one.
        self.scale: Scale | None = None
        if task.ideal is not None and task.nadir is not None:
            self.scale = Scale(task.ideal, task.nadir - task.ideal)
        self.running_scale = RunningScale(task.ideal, task.nadir)
        #: The survey's best rows.
        self.surveyed = Points.none(task.domain)

        self.n_steps, self.planned_steps, self.share_done = 0, recipe.steps, 0.0
        #: The mean objectives of each step's batch.
        self.curve: list[Floats] = []
        #: The unit variables and outputs of the last batch or table in which any row evaluated.
        self.latest: tuple[Array, Floats] | None = None
        #: The standard errors of those outputs, if they are means.
        self.latest_errors: Floats | None = None
        #: How often the table and its links are evaluated.
        self.repeats = 1
        #: The trained network in NumPy, if it has that form.
        self.layers: tuple[Layer, ...] = ()
        #: The table and its links. With `layers`, their variables are the network's inputs.
        self.table: State | None = None

    def solutions(self, rows: Floats) -> Floats:
        """The unit variables for rows of the table: exactly what the finished set predicts."""
        return self.domain.space.snap(forward(self.layers, rows).astype(float))

    def errors_at(self, F: Floats) -> Floats:
        """The standard errors of objectives from mini-batches: those of the nearest latest row, or
        for a single batch, how much the last steps' means jumped."""
        m = F.shape[1]
        if self.latest is None or self.latest_errors is None:
            jumps = np.diff(np.reshape(self.curve[-RECENT_STEPS:], (-1, m)), axis=0)
            return np.tile(np.sqrt((jumps**2).sum(0) / max(2 * len(jumps), 1)), (len(F), 1))
        known = ~np.isnan(self.latest[1][:, 0])
        means, errors = self.latest[1][known, :m], self.latest_errors[known, :m]
        size = np.where(np.ptp(means, axis=0) > 0, np.ptp(means, axis=0), 1)
        return errors[KDTree(means / size).query(F / size)[1]]

    def latest_data(self) -> Data:
        data = Data(self.domain, self.task.ideal, self.task.nadir)
        if self.latest is not None:
            Z, Y = self.latest
            data.add(Points(as_numpy(Z), Y, self.domain.n_obj))
        return data
