"""Whether a problem is written for autograd. Any other gets plain arrays only."""

import sys
from types import CodeType, FunctionType
from typing import Any

from pymoo.core.problem import Problem

TRACING_MODULES = ("pymoo.gradient.toolbox", "autograd.numpy")


def is_written_for_tracing(problem: Problem) -> bool:
    """Whether `_evaluate` uses pymoo's gradient toolbox or autograd.numpy: itself, or through
    functions and methods from its own module. Code that only calls such a problem does not count,
    since it may well log its rows."""
    first = type(problem)._evaluate
    waiting, seen = [first] if isinstance(first, FunctionType) else [], {first}
    while waiting:
        function = waiting.pop()
        names = _names(function.__code__)
        if any(module in names for module in TRACING_MODULES):  # imported inside the function
            return True
        used = [function.__globals__.get(name) for name in names]
        used += [getattr(type(problem), name, None) for name in names]
        used += [_contents(cell) for cell in function.__closure__ or ()]
        if any(map(_traces, used)):
            return True
        helpers = {f for f in used if isinstance(f, FunctionType) and f not in seen}
        seen |= helpers
        waiting += [helper for helper in helpers if helper.__module__ == first.__module__]
    return False


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _traces(value: object) -> bool:
    if isinstance(value, FunctionType):
        return hasattr(value, "_is_autograd_primitive")
    return value is not None and any(value is sys.modules.get(name) for name in TRACING_MODULES)
