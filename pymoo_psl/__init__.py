"""Learn the whole Pareto set of a pymoo problem."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pymoo_psl.algorithm import PSLAlgorithm
    from pymoo_psl.comparison import compare
    from pymoo_psl.evaluation.module_problem import ModuleProblem
    from pymoo_psl.evaluation.torch_problem import TorchProblem
    from pymoo_psl.explorer import explore
    from pymoo_psl.pareto_set import FrontWarning, ParetoSet, Solutions
    from pymoo_psl.problems import get_problem

__all__ = [
    "FrontWarning",
    "ModuleProblem",
    "PSLAlgorithm",
    "ParetoSet",
    "Solutions",
    "TorchProblem",
    "compare",
    "explore",
    "get_problem",
]

# Each name is imported on first use, so that nobody pays for torch or a plotting library unasked.
_HOMES = {
    "FrontWarning": "pareto_set",
    "ModuleProblem": "evaluation.module_problem",
    "PSLAlgorithm": "algorithm",
    "ParetoSet": "pareto_set",
    "Solutions": "pareto_set",
    "TorchProblem": "evaluation.torch_problem",
    "compare": "comparison",
    "explore": "explorer",
    "get_problem": "problems",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
