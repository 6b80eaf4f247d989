"""What a run has found so far: as populations, and as warnings."""

import warnings

import numpy as np
from pymoo.core.population import Population

from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.learned_set import table_of
from pymoo_psl.algorithm.neural_runs import expanded
from pymoo_psl.arrays import Floats
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.answers import as_numpy
from pymoo_psl.evaluation.failures import HUGE
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import even_rows
from pymoo_psl.pareto_set import FrontWarning, ParetoSet
from pymoo_psl.pareto_set.report import warnings_about
from pymoo_psl.pareto_set.solutions import population_of

# How far, as a share of its range, an objective may pass a given ideal value, which may be rounded.
IDEAL_TOLERANCE = 0.01


def _population(driver: Driver, space: Space, Z: Floats, Y: Floats) -> Population:
    table = table_of(driver, space, Points(Z, Y, driver.problem.n_obj))
    return population_of(table, expanded(driver.problem, driver.columns)[1])


def last_population(driver: Driver) -> Population:
    """The last generation without its failed rows. Unless it was split off, it has no probes."""
    if driver.last is None:
        return Population.empty()
    space, Z, Y = driver.last
    evaluated = ~np.isnan(Y[:, 0])
    return _population(driver, space, as_numpy(Z)[evaluated], Y[evaluated])


def best_so_far(driver: Driver, n: int) -> Population | None:
    """Up to `n` evenly spread, non-dominated solutions, or else the least infeasible one."""
    training = driver.training
    data = training.standing()
    best = data.best[even_rows(data.scale(data.best.F), n)] or data.closest
    if len(best):
        population = _population(driver, training.space, best.Z, best.Y)
        errors = training.standard_errors(best.Z)
        return population if errors is None else population.set("F_error", errors)
    if driver.last is None:
        return None
    # Training has no row yet, but callbacks and terminations count on an optimum.
    space, Z, Y = driver.last
    last = Points(as_numpy(Z), np.nan_to_num(Y, nan=np.inf), driver.problem.n_obj)
    if len(feasible := last[last.feasible & np.isfinite(last.F[:, 0])]):
        best = feasible[non_dominated(feasible.F)]
    else:
        best = last[np.maximum(last.C, 0).sum(1).argmin(keepdims=True)]
    with np.errstate(invalid="ignore"):
        population = _population(driver, space, best.Z, best.Y)
    return population if np.isfinite(best.Y).all() else population.set("CV", [np.full(1, HUGE)])


def errors_of(population: Population | None) -> Floats | None:
    """The standard errors of a population's objectives: zero unless they are estimates."""
    if population is None:
        return None
    return np.array([one.data.get("F_error", 0 * one.F) for one in population])


def judge(driver: Driver, found: ParetoSet | None) -> None:
    """At the end of a run, warn about its front. To raise would lose what it has paid for."""
    evaluator = driver.evaluator
    if found is not None:
        messages = warnings_about(found.run, len(found.network.F))
        messages += _wrong_sides(driver, found.network)
    elif evaluator.n_failed < evaluator.n_eval or driver.training.standing().scaled:
        messages = [_why_infeasible(driver)]
    else:
        messages = [
            f"All {evaluator.n_eval:,} evaluations failed, so res.X is None: each had NaN, "
            "infinity or a marker such as 1e12 in F, G or H. Check that `_evaluate` sets every "
            "output, for rows between xl and xu."
        ]
    for message in messages:
        warnings.warn(message, FrontWarning, stacklevel=2)


def _wrong_sides(driver: Driver, network: Network) -> list[str]:
    best, ideal, nadir = network.ideal, driver.task.ideal, driver.task.nadir
    signs, messages = driver.columns.signs, []
    wrong = f"is on the wrong side of the front, whose best values are {(signs * best).tolist()}"
    try:
        driver.task.scalarization.check(len(best), best)
    except ValueError as error:
        messages.append(str(error))
    if ideal is not None and (best < ideal - IDEAL_TOLERANCE * network.scale).any():
        messages.append(
            f"The ideal point {(signs * ideal).tolist()} {wrong}. "
            "Pass values no worse than those, or leave `ideal` out."
        )
    if nadir is not None and (nadir < best - IDEAL_TOLERANCE * network.scale).any():
        messages.append(
            f"The nadir point {(signs * nadir).tolist()} {wrong}. "
            "Pass the front's worst values, or leave `nadir` out."
        )
    return messages


def _why_infeasible(driver: Driver) -> str:
    data, columns = driver.training.standing(), driver.columns
    limited = np.flatnonzero(np.isfinite(driver.evaluator.limits))
    names = [*columns.constraints, *columns.equalities, *(f"worst[{i}]" for i in limited)]
    opening = "No feasible solution was found, so res.X is None."
    if not len(data.closest):
        return f"{opening} No row within the bounds had values for all objectives."
    never_met = data.least_violation > 0
    violations = data.least_violation if never_met.any() else data.closest.C[0]
    listed = ", ".join(
        f"{names[i]} (least violation {violations[i]:.4g})"
        for i in np.flatnonzero(violations > 0)[:10]
    )
    cause = "Never met" if never_met.any() else "Not met together with the other constraints"
    return (
        f"{opening} {cause}: {listed}. Check these, or pass return_least_infeasible=True to see "
        "the closest solution."
    )
