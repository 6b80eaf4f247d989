"""The problem's variables, checked."""

import numpy as np
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Floats
from pymoo_psl.core.space import Space

MOST_OBJECTIVES = 32
MOST_VARIABLES = 1_000_000
MOST_CONSTRAINTS = 10_000
# Finding the corners alone takes this many derivatives at once: objectives x outputs x variables.
MOST_DERIVATIVES = 20_000_000


def space_of(problem: Problem, logarithms: bool) -> Space:
    check_kind(problem)
    xl, xu = _bound(problem, "xl", -np.inf), _bound(problem, "xu", np.inf)
    if (reversed_ := (xl > xu) | (xl == np.inf) | (xu == -np.inf)).any():
        i = int(reversed_.argmax())
        raise ValueError(
            f"The bounds of variable {i} are reversed: xl[{i}] = {xl[i]:g} and "
            f"xu[{i}] = {xu[i]:g}. Each lower bound must be at most its upper bound."
        )
    if not (xl < xu).any():
        raise ValueError("Every variable has xl == xu, so there is nothing to optimise.")
    return Space.of(xl, xu, logarithms=logarithms)


def _bound(problem: Problem, name: str, missing: float) -> Floats:
    given = getattr(problem, name)
    bound = np.full(problem.n_var, missing) if given is None else np.array(given, dtype=float)
    if bound.shape != (problem.n_var,) or np.isnan(bound).any():
        raise ValueError(
            f"`{name}` has shape {bound.shape} and {np.isnan(bound).sum()} NaN, but needs one "
            f"number for each of the {problem.n_var} variables. Use ±inf for a missing bound."
        )
    return bound


def check_kind(problem: Problem) -> None:
    """Refuse problems that this method cannot solve, and name one that can."""
    if problem.n_obj < 2:
        raise ValueError(
            f"The problem has {problem.n_obj} objective, but a Pareto set needs at least two. "
            "For one objective, use pymoo's CMAES or GA."
        )
    continuous = "PSLAlgorithm supports only continuous variables."
    if getattr(problem, "vars", None) is not None:
        raise ValueError(
            f"The problem has mixed variables (`vars`). {continuous} Use pymoo's MixedVariableGA "
            "with RankAndCrowding survival, or, if all are Real, declare n_var, xl and xu."
        )
    if isinstance(problem.vtype, type) and issubclass(
        problem.vtype, int | np.integer | np.bool_ | str
    ):
        kind = "binary" if issubclass(problem.vtype, bool | np.bool_) else "integer"
        raise ValueError(
            f"The problem has {kind} variables (vtype={problem.vtype.__name__}). {continuous} "
            f"Use pymoo's NSGA2 with {kind} sampling, crossover and mutation."
        )
    derivatives = problem.n_obj * (problem.n_obj + problem.n_constr) * problem.n_var
    for what, count, least, most in (
        ("objectives", problem.n_obj, 2, MOST_OBJECTIVES),
        ("variables", problem.n_var, 1, MOST_VARIABLES),
        ("constraints", problem.n_constr, 0, MOST_CONSTRAINTS),
        ("objectives x (objectives + constraints) x variables", derivatives, 0, MOST_DERIVATIVES),
    ):
        if not least <= count <= most:
            raise ValueError(
                f"The problem has {count:,} {what}, but the limit is {least} to {most:,}."
            )
