"""The user's settings, checked against the problem."""

import difflib
import os
from collections.abc import Collection, Iterable, Sequence, Sized
from dataclasses import dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.core.sampling import Sampling
from pymoo.operators.sampling.rnd import PermutationRandomSampling

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.variables import FOR_PERMUTATIONS, columns_of
from pymoo_psl.model.columns import Columns
from pymoo_psl.scalarizations import Scalarization, as_scalarization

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
    maximize: Any = None
    constraint_names: Sequence[str] | None = None
    repair: Repair | None = None
    evaluated: Any = None
    journal: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        as_scalarization(self.scalarization)
        if isinstance(self.sampling, Sized) and len(self.sampling) > MOST_STARTS:
            raise ValueError(
                f"`sampling` has {len(self.sampling):,} rows, past the limit of {MOST_STARTS:,}."
            )
        if isinstance(self.sampling, PermutationRandomSampling):
            raise ValueError(f"`sampling` draws permutations. {FOR_PERMUTATIONS}")
        if self.repair is not None and not isinstance(self.repair, Repair):
            raise ValueError(
                f"`repair` is {self.repair!r}. Pass an instance of pymoo's Repair, whose "
                "`_do(problem, X, **kwargs)` returns the repaired rows."
            )
        if self.journal is not None and not isinstance(self.journal, str | os.PathLike):
            raise ValueError(f"`journal` is {self.journal!r}. Pass the path of a CSV file.")
        files = [f for f in (self.journal, self.evaluated) if isinstance(f, str | os.PathLike)]
        if len({Path(file).expanduser().resolve() for file in files}) < len(files):
            raise ValueError(
                f"`evaluated` and `journal` both name {self.journal}, so each row would count "
                "twice. Pass it as `journal` alone, which a run goes on from."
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

    def check_for_networks(self, columns: Columns) -> None:
        """A network learns from fresh gradients by real variables, and from nothing else."""
        given = [
            f"`{k}`" for k in ("evaluated", "journal", "repair") if getattr(self, k) is not None
        ]
        if given := given + ["discrete variables"] * bool(columns.discrete.any()):
            raise ValueError(
                f"A neural network, as `neural`, `paper` and noisy torch problems train it, cannot "
                f"use {given[0]}. Leave that out, or use PSLAlgorithm() on a plain pymoo problem."
            )

    def given(self, key: str, problem: Problem) -> Any:
        """A setting that defaults to the problem's attribute of its name."""
        if (setting := getattr(self, key)) is not None:
            return setting
        own = getattr(problem, key, None)  # a flag or a method is the problem's own business
        return None if isinstance(own, bool) or callable(own) else own

    def columns(self, problem: Problem) -> Columns:
        return columns_of(
            problem,
            objectives=self.given("objective_names", problem),
            variables=self.given("variable_names", problem),
            constraints=self.given("constraint_names", problem),
            maximize=self.given("maximize", problem),
        )

    # Settings in the problem's signs become those of minimised objectives.

    def loss(self, columns: Columns) -> Scalarization:
        loss: Any = as_scalarization(self.scalarization)
        loss.check(len(columns.objectives))
        if columns.maximized and getattr(loss, "reference", None) is not None:
            return replace(loss, reference=tuple(columns.signs * loss.reference))
        return loss

    def scales(self, columns: Columns) -> tuple[Floats | None, Floats | None]:
        ideal, nadir = (
            _point(getattr(self, key), key, columns.signs) for key in ("ideal", "nadir")
        )
        if ideal is not None and nadir is not None and (nadir <= ideal).any():
            raise ValueError(
                f"The ideal point {self.ideal} is on the wrong side of the nadir point "
                f"{self.nadir}. Each ideal value must be better than its nadir value."
            )
        return ideal, nadir

    def limits(self, columns: Columns) -> Floats:
        """The worst acceptable value of each objective; infinite where any will do."""
        n_obj = len(columns.objectives)
        given = {} if self.worst is None else self.worst
        if isinstance(given, dict):
            by_index = {columns.objective(key): value for key, value in given.items()}
            given = [by_index.get(index) for index in range(n_obj)]
        pairs = zip(np.ravel(given), np.resize(columns.signs, np.size(given)), strict=True)
        limits = np.array([np.inf if v is None else sign * float(v) for v, sign in pairs])
        if limits.shape != (n_obj,) or not (limits > -np.inf).all():
            raise ValueError(
                f"`worst` is {self.worst!r}, but the problem has {n_obj} objectives. Pass one "
                "number for each (None for no limit), or a dict such as {0: 10.0}."
            )
        return limits

    def starts(self, problem: Problem, columns: Columns, rng: np.random.Generator) -> Floats:
        """The raw rows of `sampling`, or else a model's own parameters."""
        sampling = self.sampling
        if sampling is None:
            sampling = getattr(problem, "initial", None) if routes.is_torch(problem) else None
        if sampling is None:
            return np.empty((0, problem.n_var))
        if isinstance(sampling, Sampling):
            sampling = sampling.do(problem, SAMPLED_STARTS, random_state=rng)
        X = sampling.get("X") if isinstance(sampling, Population) else sampling
        return columns.to_raw(X, "sampling")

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


def _point(values: ArrayLike | None, name: str, signs: Floats) -> Floats | None:
    if values is None:
        return None
    point, n_obj = np.array(values, dtype=float), len(signs)
    if point.shape != (n_obj,) or not np.isfinite(point).all():
        raise ValueError(
            f"The {name} point is {point.tolist()}, but the problem has {n_obj} objectives. "
            f"Pass {n_obj} finite values."
        )
    return signs * point
