"""Learning the set on the models, and merging it with the evaluated rows."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominating, gained, non_dominated, volume
from pymoo_psl.core.exchange import Conditions, Reply
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.task import Task
from pymoo_psl.core.tuning import LATE_SHARE, NOTABLE_GAIN
from pymoo_psl.front.graph import Front
from pymoo_psl.model.spread import even_positions
from pymoo_psl.phases.ending import Complete
from pymoo_psl.phases.knowledge import estimated, is_accurate
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.state import Stage, State
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome
from pymoo_psl.surrogate import Surrogate

# A solver seeks out where a model errs, so it sees objectives, and the model of failure, this many
# standard errors worse than they are predicted.
OBJECTIVE_SDS = FAILURE_SDS = 1.0
# The same for constraints. An exact one's errors are so small that a wide berth costs little.
EXACT_CONSTRAINT_SDS, NOISY_CONSTRAINT_SDS = 6.0, 2.0
# What learning on the models may take. More gains nothing beside their errors.
MOST_ROWS, MOST_GENERATIONS = 30_000, 400
# Sets are compared on so many answers. A predicted one must win by this share of hypervolume.
SCORED_ANSWERS, WORTH_PREDICTING = 5000, 1e-4


def predicted_outcome(state: State, surrogate: Surrogate, repairs: bool) -> Outcome:
    """The set on the models. They cannot foresee what `repairs` would make of a row, so then they
    only link the evaluated ones."""
    data = estimated(state, surrogate)
    if not len(data.best):
        return Outcome(data, Front.of(data.best), 1.0, False)
    front, predicted, errors = _learned(surrogate.wary(), state.task, data.best, repairs)
    gain = _late_gain(state, data)
    return Outcome(
        *(data, front, gain),
        complete=is_accurate(surrogate, data) and gain < NOTABLE_GAIN,
        predicted=predicted,
        errors=errors,
        model_errors=surrogate.errors,
        rows=state.data.rows,
        noise=surrogate.noise if surrogate.noise.any() else None,
    )


def better_of(evaluated: Outcome, predicted: Outcome, surrogate: Surrogate) -> Outcome:
    """A coarse mesh of evaluated nodes gives way if accurate models say that theirs is better."""
    if not is_accurate(surrogate, evaluated.data):
        return evaluated
    old, new = (_volume(one.front, surrogate, evaluated.data) for one in (evaluated, predicted))
    return predicted if new > old * (1 + WORTH_PREDICTING) else evaluated


def _late_gain(state: State, data: Data) -> float:
    """The share of hypervolume by which the last rows beat those before."""
    earlier = [F for rows, F in state.history if rows <= (1 - LATE_SHARE) * state.rows]
    if not earlier:
        return 1.0
    old, new = data.scale(earlier[-1]), data.scale(data.best.F)
    return gained(old, new[dominating(new, old)])


def _learned(
    surrogate: Surrogate, task: Task, best: Points, only_link: bool
) -> tuple[Front, Mask, Floats]:
    """The front, which of its nodes are predicted, and their errors. It has all of the evaluated
    rows `best` that the models cannot be trusted to match."""
    domain, m = task.domain, task.domain.n_obj
    n_more = len(surrogate.models) - domain.n_out  # the model of failure is one more constraint
    inside = np.where(surrogate.noise[m:] > 0, NOISY_CONSTRAINT_SDS, EXACT_CONSTRAINT_SDS)
    sds = np.concatenate([[OBJECTIVE_SDS] * m, inside, [FAILURE_SDS] * n_more])
    widened = replace(domain, room=np.append(domain.room, [np.inf] * n_more))
    task = replace(task, domain=widened, starts=best.Z, batch_size=None, zooms=False)
    training = DefaultTraining(task, np.random.default_rng(0))
    if not only_link:
        _serve(training, surrogate, sds)

    best = Points(best.Z, np.pad(best.Y, [(0, 0), (0, n_more)], constant_values=-1), m)
    if surrogate.noise.any():  # their values are estimates too, and as doubtful
        best = replace(best, Y=np.column_stack([surrogate.cautious(best.Z, sds[:m]).Y, best.C]))
    training.state.data.add(best)
    training.queue, training.finished = [Complete(), Link()], False
    training.state.stage = Stage.DONE
    # Evaluated rows lie closer to the constraints, and their links were not sought out.
    _serve(training, surrogate, np.minimum(sds, NOISY_CONSTRAINT_SDS))
    outcome = training.outcome()
    front = outcome.front
    nodes, links = (front.nodes, front.links) if only_link else front.table(outcome.data.scale)

    predicted = ~among(nodes, best) | surrogate.noise.any()
    Y, errors = nodes.Y[:, : domain.n_out].copy(), np.zeros((len(nodes), domain.n_out))
    Y[predicted], errors[predicted] = surrogate.predict(nodes.Z[predicted])
    # Without their errors added, a few predictions overtake other nodes.
    kept = ~predicted
    kept[predicted] = ~dominating(Y[predicted, :m], Y[~predicted, :m])
    kept[kept] = non_dominated(Y[kept, :m])
    return Front.of(Points(nodes.Z, Y, m), links).only(kept), predicted[kept], errors[kept, :m]


def _serve(training: DefaultTraining, surrogate: Surrogate, sds: Floats) -> None:
    """Run a training to its end, with the models in the problem's place."""
    conditions = Conditions(0, np.zeros(len(sds)), n_discrete=int(training.space.discrete.sum()))
    last_row = training.state.rows + MOST_ROWS
    for generations in range(MOST_GENERATIONS, -1, -1):
        budget = Budget(last_row - training.state.rows, generations)
        if (request := training.ask(budget, conditions)) is None:
            return
        if request.calibrate:
            training.tell(Reply(np.empty((0, len(sds)))))
        else:
            training.tell(surrogate.cautious(request.Z, sds, request.gradients))


def _volume(front: Front, surrogate: Surrogate, data: Data) -> float:
    """The hypervolume that the models expect of a front's evenly spread answers."""
    mesh, F = front.mesh(data.scale), data.scale(front.nodes.F)
    Z = mesh.blended(front.nodes.Z, even_positions(mesh, F, SCORED_ANSWERS))
    answers = Points(Z, surrogate.predict(Z)[0], surrogate.n_obj)
    return volume(np.concatenate([F, data.scale(answers[answers.feasible].F)]))
