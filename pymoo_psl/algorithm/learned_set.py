"""From a run's outcome to its `ParetoSet`."""

from dataclasses import replace
from functools import partial

import numpy as np

from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.neural_runs import expanded
from pymoo_psl.algorithm.termination import Limits
from pymoo_psl.arrays import Floats
from pymoo_psl.core.dominance import learning_curve
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.outputs import unstacked
from pymoo_psl.model.layers import Layer
from pymoo_psl.model.network import Network
from pymoo_psl.pareto_set import ParetoSet
from pymoo_psl.pareto_set.report import Run
from pymoo_psl.pareto_set.structure import active_tolerance
from pymoo_psl.pareto_set.table import MODEL, TABLE, Table
from pymoo_psl.plans.training import Outcome


def table_of(driver: Driver, space: Space, points: Points) -> Table:
    """Rows as they were evaluated, with their extra outputs. Some may lie outside the bounds."""
    X, extras = driver.memory.restored(space.to_raw(points.Z), space)
    if (outside := (space.lower - 1e-9 > points.Z) | (space.upper + 1e-9 < points.Z)).any():
        endless = space.widened(np.full(space.n_var, np.inf), 0)
        beyond = replace(space, xl=space.xl - endless, xu=space.xu + endless).to_raw(points.Z)
        X = np.where(space.widened(outside, False), beyond, X)
    return Table.of(X, _split(driver, points.Y), TABLE, extras=extras)


def _split(driver: Driver, Y: Floats) -> tuple[Floats, Floats, Floats]:
    problem = driver.problem
    return unstacked(Y, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr)


def pareto_set(driver: Driver, limits: Limits, n_gen: int) -> ParetoSet | None:
    """The set so far, or None while no solution is feasible."""
    outcome, evaluator = driver.training.outcome(), driver.evaluator
    if not len(outcome.front.nodes):
        return None
    network, nodes = _network(driver, outcome)
    steps = [*driver.training.state.history, (evaluator.n_eval, network.F)]
    repair, simulator = driver.settings.repair, evaluator.simulator
    problem, columns = expanded(driver.problem, driver.columns)
    found = ParetoSet(
        network=network,
        nodes=nodes,
        finds=replace(nodes[:0], X=np.empty((0, len(network.xl)))),
        evidence=None if outcome.rows is None else table_of(driver, evaluator.space, outcome.rows),
        columns=columns,
        G_tolerance=_tolerance(driver, outcome, network),
        worst=evaluator.limits,
        difference_step=evaluator.differences.step,
        run=_run(driver, outcome, limits, n_gen),
        curve=partial(learning_curve, steps, network.ideal, network.scale),
        problem=problem if simulator.can_run else None,
        keywords=evaluator.keywords,
        journal=driver.records.journal_for_queries,
        repair=repair,
        repaired=None if repair is None else simulator.repaired,
    )
    found.keep(found.region.met(found.exact_rows).front())
    return found


def _network(driver: Driver, outcome: Outcome) -> tuple[Network, Table]:
    front, space, layers = outcome.front, driver.evaluator.space, outcome.layers
    is_table = outcome.errors is not None
    points, links = (front.nodes, front.links) if is_table else front.table(outcome.data.scale)
    if layers:
        weight, bias, activation = layers[-1]
        layers = (*layers[:-1], Layer(space.widened(weight, 0), space.widened(bias, 0), activation))
        codes, nodes = points.Z, Table.of(points.Z[:, :0], _split(driver, points.Y), TABLE)
    else:
        nodes = table_of(driver, space, points)
        codes = nodes.X
    nodes = replace(nodes, X=np.empty((len(nodes), 0)), F=nodes.F.copy())
    if outcome.errors_at is not None:
        nodes = replace(nodes, F_error=outcome.errors_at(nodes.F))
    if outcome.errors is not None:
        estimated = outcome.errors.any(1) if outcome.predicted is None else outcome.predicted
        nodes = replace(nodes, F_error=outcome.errors, sources=np.where(estimated, MODEL, TABLE))
    origin, width = space.widened(space.origin, space.xl), space.widened(space.width, 0)
    return Network(nodes.F, links, codes, layers, origin, width, space.xl, space.xu), nodes


def _tolerance(driver: Driver, outcome: Outcome, network: Network) -> Floats:
    problem, data = driver.problem, outcome.data
    if not problem.n_ieq_constr:
        return np.empty(0)
    columns = slice(problem.n_obj, problem.n_obj + problem.n_ieq_constr)
    tolerance = active_tolerance(data.rows.Y[:, columns], data.spread[columns], network)
    # Predicted nodes keep clear of a constraint by a multiple of its model's error.
    return tolerance + (0 if outcome.model_errors is None else 2 * outcome.model_errors[columns])


def _run(driver: Driver, outcome: Outcome, limits: Limits, n_gen: int) -> Run:
    evaluator, columns, repair = driver.evaluator, driver.columns, driver.settings.repair
    names, modelled = columns.objectives + columns.constraints, outcome.errors is not None
    model_errors, noise = (
        {} if sizes is None else dict(zip(names, sizes.tolist(), strict=False))
        for sizes in (outcome.model_errors, outcome.noise)
    )
    # A limit on time or generations, or a costly problem, makes the rows that were spent a budget.
    limited = modelled or not limits.open_ended
    budget = limits.rows if limits.rows < np.inf else evaluator.n_eval if limited else None
    exhausted = outcome.noise is None and driver.training.state.data.exhausted
    return Run(
        scalarization=type(driver.task.scalarization).__name__,
        gradient_route=evaluator.route,
        rejected_routes=list(evaluator.rejected),
        repair=None if repair is None else type(repair).__name__,
        neural=evaluator.resamples or driver.recipe is not None,
        mini_batches=outcome.mini_batches,
        n_eval=evaluator.n_eval,
        n_failed=evaluator.n_failed,
        n_gen=n_gen,
        budget=None if budget is None else int(budget),
        feasible_share=None if modelled else outcome.front.feasible_share,
        recent_gain=0.0 if exhausted else float(outcome.recent_gain),
        more_budget_helps=not (outcome.complete or exhausted),
        model_errors=model_errors,
        noise={name: size for name, size in noise.items() if size},
    )
