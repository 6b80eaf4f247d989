"""Run several algorithms on several problems, under one budget and one normalisation."""

from pymoo_psl.comparison.contenders import ALGORITHMS
from pymoo_psl.comparison.results import Comparison
from pymoo_psl.comparison.running import Run
from pymoo_psl.comparison.study import compare

__all__ = ["ALGORITHMS", "Comparison", "Run", "compare"]
