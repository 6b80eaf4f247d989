"""The problem's variables, checked."""

from collections.abc import Iterable
from operator import length_hint
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real

from pymoo_psl.arrays import Floats
from pymoo_psl.core.space import Space
from pymoo_psl.model.columns import Columns

MOST_OBJECTIVES = 32
MOST_VARIABLES = 1_000_000
MOST_CONSTRAINTS = 10_000
MOST_DISCRETE_VARIABLES, MOST_OPTIONS = 10_000, 1_000_000
# Finding the corners alone takes this many derivatives at once: objectives x outputs x variables.
MOST_DERIVATIVES = 20_000_000

FOR_PERMUTATIONS = (
    "PSLAlgorithm does not search permutations. Use pymoo's NSGA2 with PermutationRandomSampling, "
    "OrderCrossover and InversionMutation."
)
FOR_OBJECTS = (
    "PSLAlgorithm takes Real, Integer, Binary and Choice variables. For permutations and other "
    "objects, use pymoo's NSGA2 with your own sampling, crossover and mutation."
)
# pymoo's problems whose integers stand for an order.
PERMUTATION_MODULES = ("traveling_salesman", "flowshop_scheduling")
KIND_NAMES = {"real": float, "continuous": float, "integer": int, "binary": bool, "boolean": bool}


def columns_of(problem: Problem, **names: Any) -> Columns:
    """The kinds that the problem declares. `names` are further arguments of `Columns.of`."""
    check_sizes(problem)
    if any(base.__module__.endswith(PERMUTATION_MODULES) for base in type(problem).__mro__):
        raise ValueError(f"A {problem.name()}'s variables are a permutation. {FOR_PERMUTATIONS}")
    declared = getattr(problem, "vars", None)
    if declared is None:
        kinds = _kinds_of_vtype(problem)
    else:
        kinds = [_kind_of_variable(key, variable) for key, variable in declared.items()]
        options = enumerate(declared.values())
        names |= {"options": {i: v.options for i, v in options if isinstance(v, Choice)}}
        sizes = map(length_hint, names["options"].values())
        _check_count("options in its catalogues", sum(sizes), 0, MOST_OPTIONS)
    n_discrete = len(kinds) - kinds.count(float)
    _check_count("discrete variables", n_discrete, 0, MOST_DISCRETE_VARIABLES)
    return Columns.of(
        *(problem.n_obj, problem.n_var, problem.n_ieq_constr, problem.n_eq_constr),
        integers=[i for i, kind in enumerate(kinds) if kind is int],
        binaries=[i for i, kind in enumerate(kinds) if kind is bool],
        keys=None if declared is None else list(declared),
        **names,
    )


def _kind_of_variable(key: object, variable: object) -> type:
    if not isinstance(variable, Real | Integer | Binary | Choice):
        raise ValueError(f"The variable {key!r} is a {type(variable).__name__}. {FOR_OBJECTS}")
    return variable.vtype


def _kinds_of_vtype(problem: Problem) -> list[type]:
    """One for all variables, or one for each. `type_var` is pymoo's earlier word for `vtype`."""
    vtype = problem.data.get("type_var") if problem.vtype is None else problem.vtype
    if isinstance(vtype, str | type) or not isinstance(vtype, Iterable):
        return [] if (kind := _kind(vtype)) is float else [kind] * problem.n_var
    if len(kinds := list(map(_kind, vtype))) != problem.n_var:
        raise ValueError(
            f"`vtype` has {len(kinds)} entries, but the problem has {problem.n_var} variables. "
            "Pass one type, or one for each variable."
        )
    return kinds


def _kind(vtype: Any) -> type:
    spelt = KIND_NAMES.get(vtype.lower(), vtype) if isinstance(vtype, str) else vtype
    spelt = getattr(spelt, "vtype", spelt)  # pymoo's Integer and the like
    if isinstance(spelt, type):
        for abstract, kind in ((np.integer, int), (np.floating, float)):
            spelt = kind if issubclass(spelt, abstract) else spelt
    try:
        return {"f": float, "i": int, "u": int, "b": bool}[np.dtype(spelt).kind]
    except (KeyError, TypeError):
        raise ValueError(f"The problem has vtype={vtype!r}. {FOR_OBJECTS}") from None


def space_of(problem: Problem, columns: Columns, logarithms: bool) -> Space:
    xl, xu = _bounds(problem, 0, -np.inf), _bounds(problem, 1, np.inf)
    if (reversed_ := (xl > xu) | (xl == np.inf) | (xu == -np.inf)).any():
        i = int(reversed_.argmax())
        raise ValueError(
            f"The bounds of variable {_named(columns, i)} are reversed: from {xl[i]:g} to "
            f"{xu[i]:g}. Each lower bound must be at most its upper bound."
        )
    switches, whole = columns.binaries, columns.discrete
    xl[switches], xu[switches] = np.maximum(xl[switches], 0), np.minimum(xu[switches], 1)
    for i, options in columns.options.items():
        xl[i], xu[i] = 0, len(options) - 1
    xl[whole], xu[whole] = np.ceil(xl[whole]), np.floor(xu[whole])
    if (xl > xu).any():
        name = _named(columns, int((xl > xu).argmax()))
        raise ValueError(f"The bounds of variable {name} hold no allowed value. Widen them.")
    if not (xl < xu).any():
        raise ValueError("Every variable has only one value, so there is nothing to optimise.")
    return Space.of(xl, xu, whole, columns.unordered, logarithms)


def _named(columns: Columns, i: int) -> str:
    return str(i) if columns.keys is None else repr(columns.keys[i])


def _bounds(problem: Problem, side: int, missing: float) -> Floats:
    name = ("xl", "xu")[side]
    given = getattr(problem, name)
    if (declared := getattr(problem, "vars", None)) is not None:
        ends = [getattr(variable, "bounds", (None, None))[side] for variable in declared.values()]
        given = [missing if end is None else end for end in ends]
    bound = np.full(problem.n_var, missing) if given is None else np.array(given, dtype=float)
    if bound.shape != (problem.n_var,) or np.isnan(bound).any():
        raise ValueError(
            f"`{name}` has shape {bound.shape} and {np.isnan(bound).sum()} NaN, but needs one "
            f"number for each of the {problem.n_var} variables. Use ±inf for a missing bound."
        )
    return bound


def check_sizes(problem: Problem) -> None:
    if problem.n_obj < 2:
        raise ValueError(
            f"The problem has {problem.n_obj} objective, but a Pareto set needs at least two. "
            "For one objective, use pymoo's CMAES or GA."
        )
    derivatives = problem.n_obj * (problem.n_obj + problem.n_constr) * problem.n_var
    _check_count("objectives", problem.n_obj, 2, MOST_OBJECTIVES)
    _check_count("variables", problem.n_var, 1, MOST_VARIABLES)
    _check_count("constraints", problem.n_constr, 0, MOST_CONSTRAINTS)
    product = "objectives x (objectives + constraints) x variables"
    _check_count(product, derivatives, 0, MOST_DERIVATIVES)


def _check_count(what: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise ValueError(f"The problem has {count:,} {what}, but the limit is {least} to {most:,}.")
