"""Learning the set on the models, and merging it with the evaluated rows."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominated_by, dominating, non_dominated, volume
from pymoo_psl.core.exchange import Conditions, Reply
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.task import Task
from pymoo_psl.core.tuning import CLEAR_LEAD, LEAST_SOLUTIONS, NOTABLE_GAIN
from pymoo_psl.front.graph import Front
from pymoo_psl.model.spread import even_positions, even_rows, float_keys
from pymoo_psl.phases.ending import Complete
from pymoo_psl.phases.knowledge import USABLE, estimated, is_accurate
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.state import Stage, State
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome
from pymoo_psl.surrogate import Surrogate
from pymoo_psl.surrogate.hull import failure_risk
from pymoo_psl.surrogate.sites import is_among

# A solver seeks out where a model errs, so it sees outputs this many standard errors worse than
# they are predicted: objectives, and exact constraints, whose wide berth costs little.
OBJECTIVE_SDS, SOUGHT_SDS = 1.0, 6.0
# This is enough on a front that has stopped moving, and is dense with evaluated rows.
SETTLED_SDS = 3.0
# The same for noisy constraints, and for links between evaluated rows, which nothing sought out.
CONSTRAINT_SDS = 2.0
# No model knows just where failures begin, so only evaluated rows may lie near that edge. The model
# of failure runs from -1 to 1. It bulges between failed rows, so their geometry must agree.
SURE_SUCCESS, MOST_RISK = -0.3, 0.02
# Models that miss by this share of a range cannot vouch even for a link between evaluated rows.
USELESS = 0.1
# What learning on the models may take. More gains nothing beside their errors.
MOST_ROWS, MOST_GENERATIONS, MOST_STARTS = 20_000, 200, 300
# Sets are compared on so many answers. A predicted one must win by this share of hypervolume.
SCORED_ANSWERS, WORTH_PREDICTING = 5000, 1e-5


def predicted_outcome(state: State, surrogate: Surrogate, repairs: bool) -> Outcome:
    """The set on the models. They cannot foresee what `repairs` would make of a row, so then they
    only link the evaluated ones."""
    data = estimated(state, surrogate)
    if not len(data.best):
        return Outcome(data, Front.of(data.best), 1.0, False)
    gain, wary = state.late_gain(data.best.F, data.scale), surrogate.wary()
    task, best = _as_modelled(state.task, data, wary)
    front, noisy = Front.of(best), surrogate.noise.any()
    if noisy or len(best) < 2 or is_accurate(surrogate, data, USELESS):
        settled = gain < NOTABLE_GAIN and len(best) >= LEAST_SOLUTIONS
        sds = SETTLED_SDS if settled else SOUGHT_SDS
        front = Front.of(best[:0]) if repairs else _optimised(task, wary, sds)
        front = front.only(failure_risk(front.nodes.Z, state.data.rows) < MOST_RISK)
        if not (noisy or is_accurate(surrogate, data, USABLE)):
            front = _modest(front, data, surrogate)
        front = _merged(task, wary, front, best)
    nodes, links = (front.nodes, front.links) if repairs else front.table(data.scale)
    predicted = ~among(nodes, best) | noisy
    if not noisy:
        nodes, predicted = _with_known_values(nodes, predicted, state.data.rows)
    front, predicted, errors = _with_estimates(nodes, links, predicted, surrogate)
    # Models that are accurate say nothing of where a repair leads, or of where failures begin.
    foreseeable = not (repairs or state.data.rows.failed.any())
    return Outcome(
        *(data, front, gain),
        complete=foreseeable and is_accurate(surrogate, data) and gain < NOTABLE_GAIN,
        predicted=predicted,
        errors=errors,
        model_errors=surrogate.errors,
        rows=state.data.rows,
        noise=surrogate.noise if noisy else None,
    )


def may_refine(surrogate: Surrogate, evaluated: Outcome) -> bool:
    """Whether models of the opening were good enough to be worth fitting to all rows."""
    return is_accurate(surrogate, evaluated.data, USABLE)


def better_of(evaluated: Outcome, predicted: Outcome, surrogate: Surrogate) -> Outcome:
    """A coarse mesh of evaluated nodes gives way if good models say that theirs is better. They
    are partial to it, so the lead must be of the size of their errors."""
    if not may_refine(surrogate, evaluated):
        return evaluated
    old, new = (_volume(one.front, surrogate, evaluated.data) for one in (evaluated, predicted))
    doubt = (surrogate.errors[: surrogate.n_obj] / evaluated.data.scale.range).mean()
    return predicted if new > old * (1 + WORTH_PREDICTING + doubt / 2) else evaluated


def _modest(front: Front, data: Data, surrogate: Surrogate) -> Front:
    """Poor models may only fill the gaps between evaluated rows: a node must not clearly beat one,
    nor lose to one if it is off by the models' usual error."""
    F, rivals = data.scale(front.nodes.F), data.scale(data.best.F)
    errors = surrogate.errors[: F.shape[1]] / data.scale.range
    return front.only(~(dominating(F + CLEAR_LEAD, rivals) | dominated_by(F + errors, rivals)))


def _as_modelled(task: Task, data: Data, surrogate: Surrogate) -> tuple[Task, Points]:
    """The task and the best rows, with the model of failure as one more constraint."""
    domain, m, best = task.domain, task.domain.n_obj, data.best
    n_more = len(surrogate.models) - domain.n_out
    domain = replace(domain, room=np.append(domain.room, [np.inf] * n_more))
    Y = np.pad(best.Y, [(0, 0), (0, n_more)], constant_values=-1)
    if surrogate.noise.any():  # their values are estimates too, and as doubtful
        Y[:, :m] = surrogate.cautious(best.Z, np.full(m, OBJECTIVE_SDS)).Y
    starts = best.Z[even_rows(data.scale(best.F), MOST_STARTS)]
    task = replace(task, domain=domain, starts=starts, batch_size=None, zooms=False)
    return task, Points(best.Z, Y, m)


def _optimised(task: Task, surrogate: Surrogate, sds: float) -> Front:
    training = DefaultTraining(task, np.random.default_rng(0))
    front = _served(training, surrogate, sds)
    return front.only(front.nodes.Y[:, surrogate.n_out :].max(1, initial=-1) < SURE_SUCCESS)


def _merged(task: Task, surrogate: Surrogate, front: Front, best: Points) -> Front:
    """With those of the evaluated rows `best` that the front does not match, linked in."""
    training = DefaultTraining(task, np.random.default_rng(0))
    state = training.state
    state.data.add(front.nodes.joined(best))
    state.front, state.stage = front, Stage.DONE
    training.queue = [Complete(), Link()]
    return _served(training, surrogate, CONSTRAINT_SDS)


def _served(training: DefaultTraining, surrogate: Surrogate, exact_sds: float) -> Front:
    """Run a training to its end, with the models in the problem's place."""
    m, n_more = surrogate.n_obj, len(surrogate.models) - surrogate.n_out
    inside = np.where(surrogate.noise[m:] > 0, CONSTRAINT_SDS, exact_sds)
    # The model of failure is a step, and so in doubt even among rows that all had values.
    sds = np.concatenate(
        [[OBJECTIVE_SDS] * m, inside, [min(exact_sds - 1, CONSTRAINT_SDS)] * n_more]
    )
    conditions = Conditions(0, np.zeros(len(sds)), n_discrete=int(training.space.discrete.sum()))
    for generations in range(MOST_GENERATIONS, -1, -1):
        request = training.ask(Budget(MOST_ROWS - training.state.rows, generations), conditions)
        if request is None:
            break
        if request.calibrate:
            training.tell(Reply(np.empty((0, len(sds)))))
        else:
            training.tell(surrogate.cautious(request.Z, sds, request.gradients))
    return training.outcome().front


def _with_known_values(nodes: Points, predicted: Mask, rows: Points) -> tuple[Points, Mask]:
    """The models may arrive at a row that was evaluated, as in a corner or a discrete space."""
    rows, Y = rows[is_among(rows.Z, nodes.Z)], nodes.Y[:, : rows.Y.shape[1]].copy()
    node, row = np.nonzero(float_keys(nodes.Z)[:, None] == float_keys(rows.Z))
    Y[node], predicted = rows.Y[row], predicted & ~is_among(nodes.Z, rows.Z)
    return Points(nodes.Z, Y, nodes.n_obj), predicted


def _with_estimates(
    nodes: Points, links: Indices, predicted: Mask, surrogate: Surrogate
) -> tuple[Front, Mask, Floats]:
    """The front with plain predictions for cautious ones, which nodes those are, and the errors."""
    m, Y = nodes.n_obj, nodes.Y[:, : surrogate.n_out].copy()
    errors = np.zeros_like(Y)
    Y[predicted], errors[predicted] = surrogate.predict(nodes.Z[predicted])
    # Without their errors added, a few predictions overtake other nodes.
    kept = ~predicted & nodes.feasible & nodes.evaluated
    kept[predicted] = ~dominating(Y[predicted, :m], Y[kept, :m])
    kept[kept] = non_dominated(Y[kept, :m])
    return Front.of(Points(nodes.Z, Y, m), links).only(kept), predicted[kept], errors[kept, :m]


def _volume(front: Front, surrogate: Surrogate, data: Data) -> float:
    """The hypervolume that the models trust a front's evenly spread answers to reach."""
    mesh, m = front.mesh(data.scale), surrogate.n_obj
    positions = even_positions(mesh, data.scale(front.nodes.F), SCORED_ANSWERS)
    Z, sds = mesh.blended(front.nodes.Z, positions), np.full(surrogate.n_out, OBJECTIVE_SDS)
    answers = Points(Z, surrogate.cautious(Z, sds * (np.arange(len(sds)) < m)).Y, m)
    return volume(data.scale(answers[answers.feasible].F))
