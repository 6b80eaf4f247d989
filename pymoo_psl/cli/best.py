"""`pymoo-psl best`: one solution of a saved set, within limits."""

import argparse
import math
import re
from typing import Any

from pymoo_psl.cli.objects import problem_named, repair_named

LIMIT = re.compile(r"\s*(.+?)\s*(<=|>=|=)\s*(.+?)\s*")


def best(options: argparse.Namespace) -> None:
    from pymoo_psl import ParetoSet

    problem = options.problem and problem_named(options.problem)
    pareto_set = ParetoSet.load(options.set, problem, repair_named(options.repair))
    limits = _limits(options.limits, pareto_set.columns)
    solution = pareto_set.best(options.objective, limits, max_eval=options.max_eval)
    print(solution.to_csv() if options.csv else f"{solution}\n", end="")


def _limits(texts: list[str], columns: Any) -> dict[Any, Any]:
    limits: dict[str, Any] = {}
    for text in texts:
        if (match := LIMIT.fullmatch(text)) is None:
            raise ValueError(
                f"{text!r} is no limit. Write it in quotes, as 'mass<=5', 'lift>=1.2' or "
                "'material=steel,brass'."
            )
        name, relation, value = match.groups()
        place = columns.variables.index(name) if name in columns.variables else None
        if relation == "=" and place is not None and columns.discrete[place]:
            given: Any = _allowed(value, place, columns)
        else:
            number = _number(value, text)
            given = {"<=": (None, number), ">=": (number, None), "=": (number, number)}[relation]
        limits[name] = _both(limits[name], given, name) if name in limits else given
    return limits


def _allowed(text: str, variable: int, columns: Any) -> set[str]:
    is_one = math.isfinite(columns.codes([text], variable)[0])  # an option may hold a comma
    return {text} if is_one else {cell.strip() for cell in text.split(",")}


def _number(value: str, text: str) -> float:
    from pymoo_psl.evaluation.tables.numbers import Notation

    try:
        return Notation().number(value)
    except ValueError as error:
        raise ValueError(f"In the limit {text!r}, {value!r} {error}.") from None


def _both(first: Any, second: Any, name: str) -> tuple[float, float]:
    """A least and a largest value."""
    if isinstance(first, tuple) and isinstance(second, tuple):
        for lower, upper in ((first, second), (second, first)):
            if lower[1] is None and upper[0] is None:
                return lower[0], upper[1]
    raise ValueError(f"{name!r} is limited twice. Give one list, or one limit from each side.")
