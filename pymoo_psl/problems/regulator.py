"""Multi-objective linear quadratic regulators."""

import math
from types import ModuleType

import numpy as np
from pymoo.util.ref_dirs import get_reference_directions

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.problems.benchmark import BenchmarkProblem

_DISCOUNT = 0.9
_START_STATE = 10.0
_COST_UNIT = 100.0


class _Regulator(BenchmarkProblem):
    """One feedback gain per axis of the system ``state += action``, with unit noise on the action.

    Each objective is a discounted cost. It charges ``q * state**2 + (1 - q) * action**2`` per axis,
    where q is 0.9 on its own axis and 0.1 on the others.
    """

    def __init__(self, n_axes: int) -> None:
        super().__init__(n_var=n_axes, n_obj=n_axes, xl=-1, xu=0, vtype=float)
        self.state_price = 0.1 + 0.8 * np.eye(n_axes)
        self.objective_names = [f"cost {axis + 1}" for axis in range(n_axes)]
        self.variable_names = [f"gain {axis + 1}" for axis in range(n_axes)]

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        action_price = 1 - self.state_price
        horizon = 1 / (1 - _DISCOUNT)
        squared_states = (_START_STATE**2 + _DISCOUNT * horizon) / (1 - _DISCOUNT * (1 + X) ** 2)
        squared_actions = X**2 * squared_states + horizon
        return (squared_states @ self.state_price + squared_actions @ action_price) / _COST_UNIT

    def optimal_solutions(self, n: int) -> Floats:
        """The front is convex, and a weighted sum is a regulator that Riccati's equation solves."""
        partitions = n - 1 if self.n_obj == 2 else round(math.sqrt(2 * n) - 1.5)
        weights = get_reference_directions("das-dennis", self.n_obj, n_partitions=partitions)
        q = weights @ self.state_price
        r = 1 - q
        discounted_value = (
            _DISCOUNT - r + np.sqrt((_DISCOUNT - r) ** 2 + 4 * _DISCOUNT * q * r)
        ) / 2
        return -discounted_value / (r + discounted_value)


class LQR2(_Regulator):
    """The regulator with two axes and two objectives."""

    def __init__(self) -> None:
        super().__init__(2)


class LQR3(_Regulator):
    """The regulator with three axes and three objectives."""

    def __init__(self) -> None:
        super().__init__(3)
