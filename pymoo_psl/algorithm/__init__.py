"""`PSLAlgorithm`: training, driven through pymoo's hooks."""

from pymoo_psl.algorithm.interface import PSLAlgorithm

__all__ = ["PSLAlgorithm"]
