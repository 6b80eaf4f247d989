"""Exact gradient routes, and the check that each must pass before it is trusted.

A route maps raw rows X to the problem's values and Jacobians, in a dict with pymoo's keys.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pymoo.gradient
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.tracing import is_written_for_tracing
from pymoo_psl.model.columns import Columns

Values = dict[str, Floats]
KEYS = ("F", "G", "H")
# With fewer variables than this, difference probes are quicker than tracing.
LEAST_TRACED_VARIABLES = 10
# No one step suits every problem, so a slope is confirmed if any of these agrees with it.
CHECK_STEPS = (1e-2, 1e-4, 1e-6, 1e-8)
CHECK_TOLERANCE = 2e-3


def counts(problem: Problem) -> tuple[int, int, int]:
    return problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr


def value_keys(problem: Problem) -> list[str]:
    return [key for key, count in zip(KEYS, counts(problem), strict=True) if count]


def overrides(problem: Problem, *methods: str) -> bool:
    return any(
        getattr(getattr(problem, name), "__func__", None) is not getattr(Problem, name)
        for name in methods
    )


def from_values(problem: Problem, X: Floats, **kwargs: Any) -> Values:
    """No gradients. pymoo's wrappers count on being asked for all of F, G and H."""
    out = problem.evaluate(X, return_values_of=list(KEYS), return_as_dictionary=True, **kwargs)
    out.pop("dF", None)
    return out


def from_problem(problem: Problem, X: Floats, **kwargs: Any) -> Values:
    """The problem's own dF, dG and dH. pymoo fills those that it leaves unset with infinity."""
    wanted = [*KEYS, *(f"d{key}" for key in value_keys(problem))]
    return problem.evaluate(X, return_values_of=wanted, return_as_dictionary=True, **kwargs)


def from_torch(problem: Problem, X: Floats, **kwargs: Any) -> Values:
    return problem.values_and_jacobians(X)


def from_tracing(problem: Problem, X: Floats, **kwargs: Any) -> Values:
    """Trace `problem.do` with autograd; pymoo's own wrapper would copy the problem."""
    import autograd
    import autograd.numpy as anp
    from autograd.tracer import getval

    keys, out = value_keys(problem), {}

    def outputs(X: Floats) -> Floats:
        out.update(problem.do(X, keys, **kwargs))
        return anp.concatenate([out[key] for key in keys], axis=1)

    backend = pymoo.gradient.active_backend
    pymoo.gradient.activate("autograd")
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "Output seems independent of input")
            pull, Y = autograd.make_vjp(outputs)(X)
            Y = np.asarray(Y, dtype=float)
            J = np.stack([pull(np.tile(unit, (len(X), 1))) for unit in np.eye(Y.shape[1])], axis=1)
    finally:
        pymoo.gradient.activate(backend)
    values = {key: np.array(getval(value)) for key, value in out.items()} | by_key(problem, Y, J)
    if problem.callback is not None:  # `evaluate` would have called it
        problem.callback(X, {key: values[key] for key in keys})
    return values


def by_key(problem: Problem, Y: Floats, J: Floats | None = None) -> Values:
    """Split side-by-side F, G and H, and their Jacobians, into pymoo's keys."""
    cuts = np.cumsum([problem.n_obj, problem.n_ieq_constr])
    values = dict(zip(KEYS, np.split(Y, cuts, axis=1), strict=True))
    if J is not None:
        values |= dict(zip(("dF", "dG", "dH"), np.split(J, cuts, axis=1), strict=True))
    return values


ROUTES: dict[str, Callable[..., Values]] = {
    "torch": from_torch,
    "problem": from_problem,
    "autograd": from_tracing,
}
# The torch route, for rows that are on the device already.
ON_TENSORS = "tensors"
CHOICES = ("auto", *ROUTES, "differences")


def is_torch(problem: Problem) -> bool:
    return hasattr(problem, "values_and_jacobians")


def candidates(problem: Problem, choice: str, columns: Columns) -> list[str]:
    """The exact routes to try, in a fixed order."""
    if choice == "torch" and not is_torch(problem):
        raise ValueError("gradients='torch' needs a TorchProblem. Use gradients='auto'.")
    mixed = columns.keys is not None or columns.discrete.any()
    if choice in ROUTES and mixed:
        raise ValueError(
            f"gradients={choice!r} needs an array of real variables. Use gradients='auto'."
        )
    if choice != "auto" or mixed:
        return [choice] if choice in ROUTES else []
    if is_torch(problem):
        return ["torch"]
    if overrides(problem, "do"):  # a wrapper, which would pass on the inner problem's gradients
        return []
    pooled = not isinstance(problem.elementwise_runner, LoopedElementwiseEvaluation)
    traceable = problem.n_var >= LEAST_TRACED_VARIABLES and not pooled
    return ["problem", "autograd"] if traceable and is_written_for_tracing(problem) else ["problem"]


def check_rows(Z: Floats, directions: Floats) -> Floats:
    """Both sides of each row along its direction, at every step."""
    distances = np.outer(CHECK_STEPS, [1, -1]).ravel()
    return (Z + distances[:, None, None] * directions).reshape(-1, Z.shape[1])


def agrees(J: Floats, directions: Floats, Y: Floats, noise: Floats) -> bool:
    """Whether the Jacobians `J` predict the values `Y` of `check_rows`."""
    sides = Y.reshape(len(CHECK_STEPS), 2, len(J), -1)
    steps = np.reshape(CHECK_STEPS, (-1, 1, 1))
    measured = (sides[:, 0] - sides[:, 1]) / (2 * steps)
    parts = J * directions[:, None]
    size = np.linalg.norm(parts, axis=2)
    allowed = CHECK_TOLERANCE * size + np.minimum(4 * noise / steps, 0.2 * size)
    # On the finest steps a rounded output stands still, which must not vouch for a zero slope.
    stalled = (measured == 0) & (measured[1] != 0)
    confirmed = ((np.abs(measured - parts.sum(2)) <= allowed) & ~stalled).any(0)
    judged = np.isfinite(measured[1:3]).all(0) & np.isfinite(size)
    return bool(judged.any() and confirmed[judged].all())
