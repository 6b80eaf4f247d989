"""The learned set, its queries and its report."""

from pymoo_psl.pareto_set.core import ParetoSet
from pymoo_psl.pareto_set.report import FrontWarning, Report
from pymoo_psl.pareto_set.solutions import Solutions

__all__ = ["FrontWarning", "ParetoSet", "Report", "Solutions"]
