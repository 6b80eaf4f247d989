"""Learning the set on the models, and merging it with the evaluated rows."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominating, non_dominated, volume
from pymoo_psl.core.exchange import Conditions, Reply
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import Front
from pymoo_psl.model.spread import even_positions
from pymoo_psl.phases.ending import Complete
from pymoo_psl.phases.link import Link
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.surrogate import Surrogate

# The standard errors that are added to predicted objectives, and to the model of failure.
OBJECTIVE_SDS = FAILURE_SDS = 1.0
# The same for constraints. A solver seeks out where a model errs, and an exact one's errors are so
# small that a wide berth costs little.
EXACT_CONSTRAINT_SDS, NOISY_CONSTRAINT_SDS = 6.0, 2.0
# The most rows that are predicted.
MOST_ROWS, MOST_GENERATIONS = 30_000, 400
# Sets are compared on so many answers.
SCORED_ANSWERS = 5000


def learned_on(surrogate: Surrogate, task: Task, best: Points) -> tuple[Front, Mask, Floats]:
    """The front, which of its nodes are predicted, and their errors. It has all of the evaluated
    rows `best` that the models cannot be trusted to match."""
    domain, m = task.domain, task.domain.n_obj
    extra = len(surrogate.models) - domain.n_out
    inside = np.where(surrogate.noise[m:] > 0, NOISY_CONSTRAINT_SDS, EXACT_CONSTRAINT_SDS)
    sds = np.concatenate([[OBJECTIVE_SDS] * m, inside, [FAILURE_SDS] * extra])
    widened = replace(domain, room=np.append(domain.room, [np.inf] * extra))
    task = replace(task, domain=widened, starts=best.Z, batch_size=None, zooms=False)
    training = DefaultTraining(task, np.random.default_rng(0))
    _serve(training, surrogate, sds)
    best = best[:0] if surrogate.noise.any() else best
    best = Points(best.Z, np.pad(best.Y, [(0, 0), (0, extra)], constant_values=-1), m)
    training.state.data.add(best)
    training.queue, training.finished = [Complete(), Link()], False
    # Evaluated rows lie closer to the constraints, and their links were not sought out.
    _serve(training, surrogate, np.minimum(sds, NOISY_CONSTRAINT_SDS))
    outcome = training.outcome()
    nodes, links = outcome.front.table(outcome.data.scale)
    predicted = ~among(nodes, best)
    Y, errors = nodes.Y[:, : domain.n_out].copy(), np.zeros((len(nodes), domain.n_out))
    Y[predicted], errors[predicted] = surrogate.predict(nodes.Z[predicted])
    # Without their errors added, a few predictions overtake other nodes.
    kept = ~predicted
    kept[predicted] = ~dominating(Y[predicted, :m], Y[~predicted, :m])
    kept[kept] = non_dominated(Y[kept, :m])
    front = Front.of(Points(nodes.Z, Y, m), links)
    return front.only(kept), predicted[kept], errors[kept, :m]


def predicted_volume(front: Front, surrogate: Surrogate, data: Data) -> float:
    """The hypervolume that the models expect of a front's evenly spread answers."""
    mesh, F = front.mesh(data.scale), data.scale(front.nodes.F)
    Z = mesh.blended(front.nodes.Z, even_positions(mesh, F, SCORED_ANSWERS))
    answers = Points(Z, surrogate.predict(Z)[0], surrogate.n_obj)
    return volume(np.concatenate([F, data.scale(answers[answers.feasible].F)]))


def _serve(training: DefaultTraining, surrogate: Surrogate, sds: Floats) -> None:
    conditions = Conditions(0, np.zeros(len(sds)), n_discrete=int(training.space.discrete.sum()))
    left = MOST_GENERATIONS
    while request := training.ask(
        Budget(MOST_ROWS - training.state.rows, (left := left - 1)), conditions
    ):
        if request.calibrate:
            training.tell(Reply(np.empty((0, len(sds)))))
        else:
            training.tell(surrogate.cautious(request.Z, sds, request.gradients))
