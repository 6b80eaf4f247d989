"""Getting at each row of an elementwise problem, on the way to its runner and back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem

from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.rows import PYMOO_KEYS

# pymoo's function from one row to its `out`.
RowFunction = Callable[[Any], dict[str, Any]]
Wrap = Callable[[RowFunction], RowFunction]


def has_plain_rows(problem: Problem) -> bool:
    """Whether each row's `out` is the problem's last word on that row."""
    wraps = routes.overrides(problem, "do", "evaluate", "_evaluate_elementwise")
    return bool(problem.elementwise and not wraps)


class RowByRow:
    """`stand_in` evaluates like the problem, which is left as it is, and keeps each row's `out`.
    pymoo would stack those without the rows that lack a key."""

    def __init__(self, problem: Problem, wrap: Wrap | None) -> None:
        self.problem, self.wrap = problem, wrap
        self.outs: list[dict[str, Any]] = []

    def stand_in(self) -> Problem:
        twin = object.__new__(type(self.problem))
        own = {"elementwise_func": self._function, "elementwise_runner": self._run}
        twin.__dict__.update(self.problem.__dict__ | own)
        return twin

    def _function(self, twin: Problem, *arguments: Any) -> RowFunction:
        function = self.problem.elementwise_func(self.problem, *arguments)
        function = function if self.wrap is None else self.wrap(function)
        looped = isinstance(self.problem.elementwise_runner, LoopedElementwiseEvaluation)
        return partial(_with_own_arrays, function) if looped else _Impure(function)

    def _run(self, function: RowFunction, X: Any) -> list[dict[str, Any]]:
        outs = self.problem.elementwise_runner(function, X)
        self.outs = [completed(out, self.problem) for out in outs]
        if any("X" in out for out in self.outs):
            self.outs = [{"X": x} | out for x, out in zip(X, self.outs, strict=True)]
        if self.problem.callback is not None:
            return self.outs
        # pymoo would also fail on extra outputs whose lengths differ.
        return [{key: out[key] for key in out.keys() & PYMOO_KEYS} for out in self.outs]

    def by_key(self) -> dict[str, list[Any]]:
        keys = dict.fromkeys(key for out in self.outs for key in out)
        return {key: [out.get(key) for out in self.outs] for key in keys}


@dataclass(frozen=True)
class _Impure:
    """Dask would evaluate equal rows once, but a noisy problem's rows are repeated on purpose."""

    function: RowFunction

    def __call__(self, x: Any) -> dict[str, Any]:
        return _with_own_arrays(self.function, x)

    def __dask_tokenize__(self) -> str:
        return uuid4().hex


def _with_own_arrays(function: RowFunction, x: Any) -> dict[str, Any]:
    """A simulator may write every row's results into the same buffer."""
    out = function(x)
    return {key: v.copy() if isinstance(v, np.ndarray | list) else v for key, v in out.items()}


def completed(out: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """A row that was not simulated may leave F unset, or give one NaN or infinity for all of it."""
    for key, count in zip(routes.KEYS, routes.counts(problem), strict=True):
        if not count:
            continue
        value = np.nan if out.get(key) is None else out[key]
        if isinstance(value, float) and not np.isfinite(value):
            out[key] = np.full(count, value)
        elif count == 1:
            out[key] = np.ravel(value)
    return out
