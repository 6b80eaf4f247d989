"""The nine problems of Zhang et al., "Hypervolume Maximization" (NeurIPS 2023)."""

import inspect
from typing import Any

import pymoo.problems
from pymoo.core.problem import Problem

from pymoo_psl.problems.benchmark import BenchmarkProblem
from pymoo_psl.problems.engineering import RE21, RE24, RE37
from pymoo_psl.problems.regulator import LQR2, LQR3
from pymoo_psl.problems.synthetic import VLMOP1, VLMOP2, ZDT1, ZDT2

__all__ = ["PROBLEMS", "BenchmarkProblem", "find_problem", "get_problem"]

PROBLEMS: dict[str, type[BenchmarkProblem]] = {
    "zdt1": ZDT1,
    "zdt2": ZDT2,
    "vlmop1": VLMOP1,
    "vlmop2": VLMOP2,
    "re21": RE21,
    "re24": RE24,
    "re37": RE37,
    "lqr2": LQR2,
    "lqr3": LQR3,
}


def get_problem(name: str, **options: Any) -> BenchmarkProblem:
    """The problem of that name, at the paper's size. ZDT and VLMOP take another `n_var`."""
    if not isinstance(name, str) or name.lower() not in PROBLEMS:
        raise ValueError(f"Unknown problem {name!r}. Choose from: {', '.join(PROBLEMS)}.")
    problem_class = PROBLEMS[name.lower()]
    known = list(inspect.signature(problem_class).parameters)
    for option in options:
        if option not in known:
            raise ValueError(
                f"Problem {name!r} has no option {option!r}. "
                f"It takes {', '.join(known) or 'no options'}."
            )
    return problem_class(**options)


def find_problem(name: str) -> Problem:
    """Our problem of that name, or else pymoo's."""
    if name.lower() in PROBLEMS:
        return get_problem(name)
    try:
        return pymoo.problems.get_problem(name)
    except Exception as error:  # pymoo raises a bare Exception for an unknown name
        raise ValueError(
            f"Cannot build the problem {name!r} (pymoo says: {error}). Name one of "
            f"{', '.join(PROBLEMS)}, or one that pymoo.problems.get_problem knows."
        ) from None
