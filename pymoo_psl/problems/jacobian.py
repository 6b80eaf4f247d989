"""Exact Jacobians of a formula that is written against an array library."""

from collections.abc import Callable
from types import ModuleType

import autograd
import autograd.numpy
import numpy as np

from pymoo_psl.arrays import Array, Floats

Formula = Callable[[Array, ModuleType], Array]

# The complex step's work grows with the square of the variables; autograd has a large fixed cost.
_COMPLEX_STEP_UP_TO = 16
_STEP = 1e-20


def jacobian(formula: Formula, X: Floats, n_obj: int) -> Floats:
    """The derivatives (k, n_obj, n_var) of ``formula(X, xp)``, whose rows are independent.

    An infinite slope, such as a square root's at zero, comes out huge or not finite.
    """
    k, n_var = X.shape
    if n_var <= _COMPLEX_STEP_UP_TO:
        stepped = (X[:, None] + 1j * _STEP * np.eye(n_var)).reshape(-1, n_var)
        return formula(stepped, np).imag.reshape(k, n_var, n_obj).transpose(0, 2, 1) / _STEP

    pull_back, _ = autograd.make_vjp(formula)(X, autograd.numpy)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.stack([pull_back(np.tile(unit, (k, 1))) for unit in np.eye(n_obj)], axis=1)
