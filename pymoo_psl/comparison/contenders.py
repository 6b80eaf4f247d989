"""From what the caller passes (names, objects, or a dict of either) to labelled contenders."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.core.algorithm import Algorithm
from pymoo.core.mixed import (
    MixedVariableDuplicateElimination,
    MixedVariableGA,
    MixedVariableMating,
    MixedVariableSampling,
)
from pymoo.core.problem import Problem
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding
from pymoo.util.ref_dirs import get_reference_directions

from pymoo_psl.algorithm import PSLAlgorithm
from pymoo_psl.arrays import Floats
from pymoo_psl.comparison.contest import Contest
from pymoo_psl.problems import find_problem

# Gives a fresh algorithm, and the problem in the form that it takes.
Factory = Callable[[Contest], tuple[Algorithm, Problem]]

_SCALARIZATIONS = ("hv1", "hv2", "tche", "ls", "epo")


@cache
def _directions(n_obj: int, n: int) -> Floats:
    if n_obj == 2:
        return np.linspace([0.0, 1.0], [1.0, 0.0], n)
    # A lattice allows only certain counts, and would leave MOEA/D with fewer solutions.
    return get_reference_directions("energy", n_obj, n, seed=1)


def _mixed_operators() -> dict[str, Any]:
    duplicates = MixedVariableDuplicateElimination()
    mating = MixedVariableMating(eliminate_duplicates=duplicates)
    return {
        "sampling": MixedVariableSampling(),
        "mating": mating,
        "eliminate_duplicates": duplicates,
    }


def _nsga2(contest: Contest) -> tuple[Algorithm, Problem]:
    if hasattr(problem := contest.declared(), "vars"):
        return MixedVariableGA(contest.population, survival=RankAndCrowding()), problem
    return NSGA2(contest.population), problem


def _sms_emoa(contest: Contest) -> tuple[Algorithm, Problem]:
    operators = _mixed_operators() if hasattr(problem := contest.declared(), "vars") else {}
    return SMSEMOA(contest.population, **operators), problem


def _moead(contest: Contest) -> tuple[Algorithm, Problem]:
    if hasattr(problem := contest.declared(), "vars"):
        raise ValueError("pymoo's MOEA/D takes real variables only")
    return MOEAD(_directions(problem.n_obj, contest.population)), problem


def _copy(algorithm: Algorithm, contest: Contest) -> tuple[Algorithm, Problem]:
    algorithm = copy.deepcopy(algorithm)
    if not isinstance(algorithm, PSLAlgorithm):
        return algorithm, contest.minimised()
    maximized, own = contest.goals.maximized, algorithm.settings
    if own.maximize is not None and own.columns(contest.problem).maximized != maximized:
        raise ValueError("only this algorithm would maximise. Pass `maximize` to `compare` instead")
    algorithm.settings = replace(own, maximize=maximized)
    return algorithm, contest.problem


ALGORITHMS: dict[str, Factory] = {
    "nsga2": _nsga2,
    "sms-emoa": _sms_emoa,
    "moead": _moead,
    "psl": partial(_copy, PSLAlgorithm()),
    **{f"psl-{name}": partial(_copy, PSLAlgorithm(name)) for name in _SCALARIZATIONS},
    **{f"paper-{name}": partial(_copy, PSLAlgorithm.paper(name)) for name in _SCALARIZATIONS},
}


def labelled_problems(problems: Any) -> dict[str, Problem]:
    return {label: _problem(entry) for label, entry in _labelled(problems, "problems").items()}


def labelled_algorithms(algorithms: Any) -> dict[str, Factory]:
    return {label: _factory(entry) for label, entry in _labelled(algorithms, "algorithms").items()}


def _labelled(entries: Any, argument: str) -> dict[str, Any]:
    if isinstance(entries, Mapping):
        pairs = [(str(label), entry) for label, entry in entries.items()]
    else:
        several = isinstance(entries, Iterable) and not isinstance(entries, str)
        pairs = [
            (entry if isinstance(entry, str) else type(entry).__name__, entry)
            for entry in (entries if several else [entries])
        ]
    if not pairs:
        raise ValueError(f"`{argument}` is empty. Pass at least one name or object.")
    labelled: dict[str, Any] = {}
    for name, entry in pairs:
        label, count = name, 1
        while label in labelled:
            count += 1
            label = f"{name} ({count})"
        labelled[label] = entry
    return labelled


def _problem(entry: Any) -> Problem:
    problem = find_problem(entry) if isinstance(entry, str) else entry
    if not isinstance(problem, Problem):
        raise ValueError(f"{entry!r} is not a problem. Pass a name, or a pymoo Problem instance.")
    if problem.n_obj < 2:
        raise ValueError(
            f"Problem {problem.name()} has one objective. Pass problems with two or more."
        )
    return problem


def _factory(entry: Any) -> Factory:
    if isinstance(entry, str) and entry.lower() in ALGORITHMS:
        return ALGORITHMS[entry.lower()]
    if not isinstance(entry, Algorithm):
        raise ValueError(
            f"Unknown algorithm {entry!r}. Pass a pymoo Algorithm instance, "
            f"or one of: {', '.join(ALGORITHMS)}."
        )
    if entry.problem is not None:
        raise ValueError(
            f"This {type(entry).__name__} is already set up for a problem, so it would ignore the "
            "comparison's problems and budget. Pass a new instance."
        )
    if isinstance(entry, PSLAlgorithm) and entry.settings.journal is not None:
        raise ValueError("Each run would go on from the others' `journal`. Leave that out.")
    return partial(_copy, entry)
