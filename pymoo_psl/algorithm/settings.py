"""The user's settings, checked against the problem."""

import difflib
from collections.abc import Collection, Iterable, Sequence, Sized
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.sampling import Sampling

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation import routes
from pymoo_psl.pareto_set.names import Names
from pymoo_psl.scalarizations import as_scalarization

MOST_STARTS = 1_000_000
SAMPLED_STARTS = 100


class UnknownKeywordError(TypeError, ValueError):
    """A misspelt keyword: a TypeError as in Python, and a ValueError like other bad input."""


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """pymoo would drop an unknown keyword, or store it, without a word."""
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean `{nearest[0]}`?" if nearest else f"It takes {', '.join(known)}."
            raise UnknownKeywordError(f"PSLAlgorithm has no keyword `{name}`. {hint}")


@dataclass(frozen=True, eq=False)
class Settings:
    scalarization: Any = "hv1"
    sampling: Any = None
    gradients: str = "auto"
    ideal: ArrayLike | None = None
    nadir: ArrayLike | None = None
    worst: Any = None
    device: Any = None
    objective_names: Sequence[str] | None = None
    variable_names: Sequence[str] | None = None
    batch_size: int | None = None
    costly: bool | None = None

    def __post_init__(self) -> None:
        as_scalarization(self.scalarization)
        if isinstance(self.sampling, Sized) and len(self.sampling) > MOST_STARTS:
            raise ValueError(
                f"`sampling` has {len(self.sampling):,} rows, past the limit of {MOST_STARTS:,}."
            )
        size = self.batch_size
        if size is not None and (
            isinstance(size, bool) or not isinstance(size, Integral) or size < 1
        ):
            raise ValueError(f"`batch_size` is {size!r}, but must be a whole number of at least 1.")
        if self.costly is not None and not isinstance(self.costly, bool | np.bool_):
            raise ValueError(
                f"`costly` is {self.costly!r}. Pass True, False, or None to let the budget decide."
            )
        if self.gradients not in routes.CHOICES:
            raise ValueError(
                f"Unknown gradient route {self.gradients!r}. "
                f"Pass one of {', '.join(map(repr, routes.CHOICES))}."
            )

    def names(self, problem: Problem) -> Names:
        objectives, variables = (
            getattr(problem, key, None) if getattr(self, key) is None else getattr(self, key)
            for key in ("objective_names", "variable_names")
        )
        return Names.of(problem.n_obj, problem.n_var, objectives, variables)

    def scales(self, n_obj: int) -> tuple[Floats | None, Floats | None]:
        ideal, nadir = (_point(getattr(self, name), name, n_obj) for name in ("ideal", "nadir"))
        if ideal is not None and nadir is not None and (nadir <= ideal).any():
            raise ValueError(
                f"The ideal point {ideal.tolist()} is on the wrong side of the nadir point "
                f"{nadir.tolist()}. Each ideal value must be below its nadir value."
            )
        return ideal, nadir

    def limits(self, names: Names) -> Floats:
        """The worst acceptable value of each objective; infinite where any will do."""
        n_obj = len(names.objectives)
        given = {} if self.worst is None else self.worst
        if isinstance(given, dict):
            by_index = {names.objective(key): value for key, value in given.items()}
            given = [by_index.get(index) for index in range(n_obj)]
        limits = np.array([np.inf if v is None else v for v in np.ravel(given)], dtype=float)
        if limits.shape != (n_obj,) or not (limits > -np.inf).all():
            raise ValueError(
                f"`worst` is {self.worst!r}, but the problem has {n_obj} objectives. Pass one "
                "number for each (None for no limit), or a dict such as {0: 10.0}."
            )
        return limits

    def starts(self, problem: Problem, rng: np.random.Generator) -> Floats:
        """The rows of `sampling`, or else a model's own parameters."""
        sampling = self.sampling
        if sampling is None:
            sampling = getattr(problem, "initial", None) if routes.is_torch(problem) else None
        if sampling is None:
            return np.empty((0, problem.n_var))
        if isinstance(sampling, Sampling):
            sampling = sampling.do(problem, SAMPLED_STARTS, random_state=rng)
        X = sampling.get("X") if isinstance(sampling, Population) else sampling
        X = np.atleast_2d(np.asarray(X, dtype=float))
        if X.shape[1:] != (problem.n_var,) or not np.isfinite(X).all():
            raise ValueError(
                f"`sampling` has shape {X.shape} and {(~np.isfinite(X)).sum()} values that are not "
                f"finite. Pass a Population or finite rows of shape (k, {problem.n_var})."
            )
        return X

    def torch_device(self, problem: Problem) -> str | None:
        if self.device is None:
            return None
        import torch

        try:
            device = torch.empty(0, device=self.device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(
                f"device={self.device!r} is not available ({cause}). Use device='cpu'."
            ) from error
        if device.type != "cpu" and not routes.is_torch(problem):
            raise ValueError(
                f"device={self.device!r} needs a TorchProblem, since this problem computes in "
                "NumPy. Leave `device` out."
            )
        return str(device)


SETTING_NAMES = tuple(field.name for field in fields(Settings))


def _point(values: ArrayLike | None, name: str, n_obj: int) -> Floats | None:
    if values is None:
        return None
    point = np.array(values, dtype=float)
    if point.shape != (n_obj,) or not np.isfinite(point).all():
        raise ValueError(
            f"The {name} point is {point.tolist()}, but the problem has {n_obj} objectives. "
            f"Pass {n_obj} finite values."
        )
    return point
