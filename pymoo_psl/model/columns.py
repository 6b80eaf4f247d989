"""A problem's columns in its user's terms, and the way between those and raw rows.

Inside the package, a row of variables is an array of floats: a count is a whole number, a switch
0 or 1, and a choice the index of its option. Objectives are minimised there.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.model.expansion import Expansion

Key = int | str


@dataclass(frozen=True)
class Columns:
    objectives: list[str]
    variables: list[str]
    inequalities: list[str] = field(default_factory=list)
    equalities: list[str] = field(default_factory=list)
    #: The places of the objectives that are maximised.
    maximized: list[int] = field(default_factory=list)
    #: The places of the variables of each kind; the others are real.
    integers: list[int] = field(default_factory=list)
    binaries: list[int] = field(default_factory=list)
    options: dict[int, list[Any]] = field(default_factory=dict)
    #: For a problem that takes each row as a dict, the key of each variable.
    keys: list[Hashable] | None = None
    #: For a large model, what turns the variables, its mixing shares, into its parameters.
    expansion: Expansion | None = None

    @classmethod
    def of(
        cls,
        n_obj: int,
        n_var: int,
        n_ieq: int = 0,
        n_eq: int = 0,
        *,
        objectives: Sequence[str] | None = None,
        variables: Sequence[str] | None = None,
        constraints: Sequence[str] | None = None,
        maximize: Key | Iterable[Key] | None = None,
        integers: Iterable[int] = (),
        binaries: Iterable[int] = (),
        options: Mapping[int, Iterable[Any]] | None = None,
        keys: Sequence[Hashable] | None = None,
    ) -> "Columns":
        """Checked columns. Names default to f0, ..., to `keys` or x0, ..., and to G[0], ...."""
        if variables is None:
            variables = [f"x{i}" for i in range(n_var)] if keys is None else list(map(str, keys))
        if objectives is None:
            objectives = [f"f{i}" for i in range(n_obj)]
        if constraints is None:
            constraints = [f"G[{i}]" for i in range(n_ieq)] + [f"H[{i}]" for i in range(n_eq)]
        objectives = _checked(objectives, n_obj, "objective")
        variables = _checked(variables, n_var, "variable")
        constraints = _checked(constraints, n_ieq + n_eq, "constraint")
        counts = Counter(objectives + variables + constraints)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"The name {repeated[0]!r} is used twice. Give each objective, variable and "
                "constraint its own."
            )
        if not isinstance(maximize, Iterable) or isinstance(maximize, str):
            maximize = [] if maximize is None else [maximize]
        named = cls(objectives, variables)
        return cls(
            objectives,
            variables,
            constraints[:n_ieq],
            constraints[n_ieq:],
            sorted({named.objective(key, " in `maximize`") for key in maximize}),
            sorted(map(int, integers)),
            sorted(map(int, binaries)),
            {int(i): _catalogue(given, variables[i]) for i, given in (options or {}).items()},
            None if keys is None else list(keys),
        )

    # Names

    @property
    def constraints(self) -> list[str]:
        return self.inequalities + self.equalities

    @cached_property
    def places(self) -> dict[str, int]:
        """Each name's place among the objectives, variables and constraints, in that order."""
        names = self.objectives + self.variables + self.constraints
        return {name: place for place, name in enumerate(names)}

    def objective(self, key: Key, where: str = "") -> int:
        """The place of an objective that is given by name or number."""
        if isinstance(key, str) and key in self.objectives:
            return self.objectives.index(key)
        is_number = isinstance(key, Integral) and not isinstance(key, bool)
        if is_number and 0 <= int(key) < len(self.objectives):
            return int(key)
        raise ValueError(
            f"Unknown objective {key!r}{where}. Pass one of {listed(self.objectives)}, or a number "
            f"from 0 to {len(self.objectives) - 1}."
        )

    def locate(self, name: str) -> tuple[str, int]:
        """The array that holds a column, "F", "X", "G" or "H", and its place in that."""
        index = self.places[name]
        for part, names in zip(
            "FXG", (self.objectives, self.variables, self.inequalities), strict=True
        ):
            if index < len(names):
                return part, index
            index -= len(names)
        return "H", index

    def unknown(self, name: str, extras: list[str]) -> ValueError:
        """The error for a name that is none of the columns or of the extra outputs."""
        kinds = {
            "objectives": self.objectives,
            "variables": self.variables,
            "constraints": self.constraints,
            "extra outputs": extras,
        }
        known = "; ".join(f"the {kind} {listed(names)}" for kind, names in kinds.items() if names)
        return ValueError(f"Unknown name {name!r}. There are {known}.")

    # Kinds

    @cached_property
    def signs(self) -> Floats:
        """The factors between the user's objectives and minimised ones, either way."""
        return np.where(_mask(len(self.objectives), self.maximized), -1.0, 1.0)

    @cached_property
    def discrete(self) -> Mask:
        return _mask(len(self.variables), [*self.integers, *self.binaries, *self.options])

    @cached_property
    def unordered(self) -> Mask:
        """The choices whose options are not all numbers."""
        labelled = [i for i, options in self.options.items() if not _are_numbers(options)]
        return _mask(len(self.variables), labelled)

    @cached_property
    def _types(self) -> dict[int, type]:
        return dict.fromkeys(self.integers, int) | dict.fromkeys(self.binaries, bool)

    # From raw rows to the user's

    def values(self, raw: Floats, variable: int) -> np.ndarray:
        """One variable's `raw` values as floats, ints, bools or options."""
        if variable in self.options:
            return self._catalogues[variable].take(np.rint(raw).astype(int))
        return np.rint(raw).astype(self._types[variable]) if variable in self._types else raw

    @cached_property
    def _catalogues(self) -> dict[int, np.ndarray]:
        return {
            i: np.array(options)
            if _are_numbers(options) and len(set(map(type, options))) == 1
            else np.fromiter(options, dtype=object, count=len(options))
            for i, options in self.options.items()
        }

    def to_user(self, X: Floats) -> Any:
        """Raw rows (k, n_var), or one row, in the form that the problem takes."""
        if X.ndim == 1:
            return self.to_user(X[None])[0]
        if self.expansion is not None:
            return self.expansion.rows(X)
        if self.keys is not None:
            cells = [self.values(raw, i).tolist() for i, raw in enumerate(X.T)]
            rows = (dict(zip(self.keys, row, strict=True)) for row in zip(*cells, strict=True))
            return np.fromiter(rows, dtype=object, count=len(X))
        if len(self._types) == len(self.variables):
            return np.rint(X).astype(int if self.integers else bool)
        return X

    # From the user's rows to raw ones

    def codes(self, values: Iterable[Any], variable: int) -> Floats:
        """The raw values of one variable; NaN for what is no number, or none of its options.

        An option may also be given as its text, as a table holds it.
        """
        if variable not in self.options:
            return np.array([_number(value) for value in values], dtype=float)
        if self.unordered[variable]:
            places = self._labels[variable]
            return np.array([places.get(label(value), np.nan) for value in values], dtype=float)
        options = self._catalogues[variable].astype(float)
        numbers = np.array([_number(value) for value in values], dtype=float)
        nearest = np.searchsorted((options[1:] + options[:-1]) / 2, numbers)
        return np.where(np.isclose(numbers, options[nearest], rtol=1e-9, atol=0), nearest, np.nan)

    @cached_property
    def _labels(self) -> dict[int, dict[str, int]]:
        return {
            i: {label(option): place for place, option in enumerate(options)}
            for i, options in self.options.items()
        }

    def to_raw(self, rows: Any, argument: str = "X") -> Floats:
        """(k, n_var) raw rows, from arrays or dicts. Errors name the `argument`."""
        rows = [rows] if isinstance(rows, Mapping) else rows
        if not len(rows):
            return np.empty((0, len(self.variables)))
        if self.keys is None:
            X = np.atleast_2d(np.array(rows, dtype=float))
            if X.shape[1:] != (len(self.variables),) or not np.isfinite(X).all():
                raise ValueError(
                    f"`{argument}` has shape {X.shape} and {(~np.isfinite(X)).sum()} values that "
                    f"are not finite. Pass finite rows of shape (k, {len(self.variables)})."
                )
            return X
        X = np.empty((len(rows), len(self.keys)))
        for i, key in enumerate(self.keys):
            if not all(isinstance(row, Mapping) and key in row for row in rows):
                raise ValueError(
                    f"`{argument}` has a row without {key!r}. Pass dicts of {listed(self.keys)}."
                )
            X[:, i] = self.codes([row[key] for row in rows], i)
            if len(unknown := np.flatnonzero(~np.isfinite(X[:, i]))):
                wanted = f"one of {listed(self.options[i])}" if i in self.options else "a number"
                raise ValueError(
                    f"`{argument}` has {key!r} = {rows[unknown[0]][key]!r}. Pass {wanted}."
                )
        return X


def label(option: Any) -> str:
    """An option as text, the same in every run."""
    return str(getattr(option, "__name__", option))


def printed(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else label(value)


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(map(repr, names[:20]))
    return shown if len(names) <= 20 else f"{shown} and {len(names) - 20:,} more"


def _checked(names: Sequence[str], count: int, kind: str) -> list[str]:
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if len(given) != count or not all(isinstance(name, str) for name in given):
        raise ValueError(
            f"`{kind}_names` is {listed(given) or 'empty'}, but needs {count} strings, one per "
            f"{kind}."
        )
    return [str(name) for name in given]


def _catalogue(given: Iterable[Any] | None, variable: str) -> list[Any]:
    """The distinct options, in order if they are numbers."""
    options = [] if given is None else [o.item() if isinstance(o, np.generic) else o for o in given]
    if not options:
        raise ValueError(f"The variable {variable!r} has no options. Give it at least one.")
    if _are_numbers(options):
        return sorted(set(options))
    by_label: dict[str, Any] = {}
    for option in options:
        first = by_label.setdefault(label(option), option)
        if first is not option and not np.array_equal(first, option):
            raise ValueError(
                f"The variable {variable!r} has two options that read {label(option)!r}, which a "
                "table could not tell apart. Use names as options, and look the objects up."
            )
    if {"", "None"} <= by_label.keys():
        raise ValueError(
            f"The variable {variable!r} has both None and '' as options, which a table could not "
            "tell apart. Give one of them a name."
        )
    return list(by_label.values())


def _are_numbers(options: list[Any]) -> bool:
    return all(isinstance(option, Real) and np.isfinite(float(option)) for option in options)


def _number(value: Any) -> float:
    if isinstance(value, str):
        value = {"true": 1, "false": 0}.get(value.lower(), value)
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def _mask(size: int, places: list[int]) -> Mask:
    mask = np.zeros(size, dtype=bool)
    mask[places] = True
    return mask
