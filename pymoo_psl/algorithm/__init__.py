"""`PSLAlgorithm`: training, driven through pymoo's hooks."""

from pymoo_psl.algorithm.hooks import PSLAlgorithm

__all__ = ["PSLAlgorithm"]
