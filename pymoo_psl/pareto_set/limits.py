"""Limits on objectives, variables, constraints and extra outputs."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from numbers import Real
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.model.columns import Columns, Key, listed
from pymoo_psl.pareto_set.table import Table, flat_extras

# An estimate meets a limit if it does so by this many standard errors: over 95% confidence.
CONFIDENCE_SDS = 2.0
# The parts of a table, and with that the kinds of limit.
OBJECTIVE, VARIABLE, INEQUALITY, EQUALITY, EXTRA = "F", "X", "G", "H", "extra"


@dataclass(frozen=True, eq=False)
class Limit:
    """On one column of a `Table`, in its terms: raw variables and minimised objectives."""

    name: str
    part: str
    index: int
    low: float
    high: float
    #: As the user would write it.
    text: str
    #: For a discrete variable, the only values that it may take.
    allowed: Floats | None = None

    def values(self, table: Table) -> Floats:
        if self.part == EXTRA:
            return flat_extras(table.extras).get(self.name, np.full(len(table), np.nan))
        return getattr(table, self.part)[:, self.index]

    def doubt(self, table: Table) -> Floats | int:
        return CONFIDENCE_SDS * table.F_error[:, self.index] if self.part == OBJECTIVE else 0

    def excess(self, table: Table) -> Floats:
        """By how much each row may break the limit; infinite where its value is not known."""
        values, doubt = self.values(table), self.doubt(table)
        excess = np.maximum(np.maximum(values - self.high, self.low - values) + doubt, 0)
        if self.allowed is not None:
            excess += ~np.isin(values, self.allowed)
        return np.where(np.isnan(excess), np.inf, excess)

    @property
    def follows_front(self) -> bool:
        """Whether the best solution within it is on the front, as under a worst objective."""
        return self.part == OBJECTIVE and self.low == -np.inf


@dataclass(frozen=True, eq=False)
class Limits:
    each: tuple[Limit, ...] = ()

    @classmethod
    def of(
        cls, limits: Mapping[Key, Any], columns: Columns, extras: Mapping[str, np.ndarray]
    ) -> "Limits":
        if not isinstance(limits, Mapping):
            raise ValueError(f"`limits` is {limits!r}. Pass a dict, such as {{0: 10.0}}.")
        extras = flat_extras(extras)
        each = (_limit(key, given, columns, extras) for key, given in limits.items())
        return cls(tuple(limit for limit in each if limit is not None))

    @classmethod
    def up_to(cls, worst: Floats, columns: Columns) -> "Limits":
        """A run's region of interest."""
        signed, limited = columns.signs * worst, np.flatnonzero(np.isfinite(worst)).tolist()
        return cls.of({i: signed[i] for i in limited}, columns, {})

    def __add__(self, other: "Limits") -> "Limits":
        return Limits(self.each + other.each)

    def on(self, *parts: str) -> "Limits":
        return Limits(tuple(limit for limit in self.each if limit.part in parts))

    @property
    def along_front(self) -> "Limits":
        return Limits(tuple(limit for limit in self.each if limit.follows_front))

    def excess(self, table: Table) -> Floats:
        """Each row's sum over the limits, in units of their columns' ranges."""
        total = np.zeros(len(table))
        for limit in self.each if len(table) else ():
            total += limit.excess(table) / (np.ptp(np.nan_to_num(limit.values(table))) or 1)
        return total

    def met(self, table: Table) -> Table:
        """The feasible rows within the limits."""
        return table[table.feasible & (self.excess(table) == 0)]

    def worst(self, n_obj: int) -> Floats:
        """Each objective's worst acceptable value."""
        worst = np.full(n_obj, np.inf)
        for limit in self.on(OBJECTIVE).each:
            worst[limit.index] = min(worst[limit.index], limit.high)
        return worst

    def box(self, xl: Floats, xu: Floats) -> tuple[Floats, Floats]:
        """The bounds, tightened by the limits on variables."""
        xl, xu = xl.copy(), xu.copy()
        for limit in self.on(VARIABLE).each:
            i = limit.index
            xl[i], xu[i] = max(xl[i], limit.low), min(xu[i], limit.high)
        return xl, xu

    @property
    def listed(self) -> dict[int, Floats]:
        """The only values that some variables may take."""
        return {limit.index: limit.allowed for limit in self.each if limit.allowed is not None}

    def with_allowed(self, X: Floats, rng: np.random.Generator) -> Floats:
        """`X`, with a random allowed value in the place of each that is not."""
        for i, allowed in self.listed.items():
            X, wrong = X.copy(), ~np.isin(X[:, i], allowed)
            X[wrong, i] = rng.choice(allowed, np.count_nonzero(wrong))
        return X

    def check_bounds(self, xl: Floats, xu: Floats, columns: Columns) -> None:
        """Raise if a variable cannot take any value within its limit."""
        for limit in self.on(VARIABLE).each:
            i = limit.index
            if max(xl[i], limit.low) > min(xu[i], limit.high):
                ends = columns.values(np.array([xl[i], xu[i]]), i).tolist()
                values = "whole numbers " * (i in columns.integers) + "from {:g} to {:g}"
                values = (
                    listed(columns.options[i]) if i in columns.options else values.format(*ends)
                )
                raise ValueError(f"No solution meets {limit.text}: its values are {values}.")

    def unmet(self, table: Table, columns: Columns) -> str:
        """That no row of `table` meets the limits, and what its rows attain."""
        kept, ranges = np.column_stack([limit.excess(table) == 0 for limit in self.each]), []
        for index, limit in enumerate(self.each):
            others = np.delete(kept, index, axis=1).all(1)
            together = len(self.each) > 1 and bool(others.any())
            assured = limit.values(table) + limit.doubt(table) * (1 if limit.high < np.inf else -1)
            values = assured[others if together else slice(None)]
            if len(values := values[~np.isnan(values)]):
                ranges.append(
                    _attained(limit, values, columns) + " within the other limits" * together
                )
        asked = " and ".join(limit.text for limit in self.each)
        doubt = " with 95% confidence" * bool(table.F_error.any())
        attained = f" The front attains {'; '.join(ranges)}." * bool(ranges)
        return f"A solution must meet {asked}{doubt}, but none was found.{attained}"


def _attained(limit: Limit, values: Floats, columns: Columns) -> str:
    if limit.part == VARIABLE and columns.unordered[limit.index]:
        return f"{limit.name} = {listed(columns.values(np.unique(values), limit.index).tolist())}"
    if limit.part == VARIABLE:
        values = columns.values(values, limit.index).astype(float)
    elif limit.part == OBJECTIVE:
        values = values * columns.signs[limit.index]
    return f"{limit.name} from {_inwards(values.min(), values.max())}"


def _inwards(low: float, high: float) -> str:
    """The range in six digits or more, rounded so that either end can be attained as a limit."""
    for digits in range(6, 18):
        least, most = (
            Context(digits, rounding).create_decimal(repr(float(value)))
            for value, rounding in ((low, ROUND_CEILING), (high, ROUND_FLOOR))
        )
        if least <= most:
            break
    return " to ".join(f"{float(end):.{digits}g}" for end in (least, most))


def _limit(
    key: Key, given: Any, columns: Columns, extras: Mapping[str, np.ndarray]
) -> Limit | None:
    name, part, index = _place(key, columns, extras)
    if given is None:
        return None
    discrete = part == VARIABLE and bool(columns.discrete[index])
    if discrete and (values := _listed_values(given, index, columns)) is not None:
        return _among(name, index, values, columns)
    maximized = part == OBJECTIVE and index in columns.maximized
    low, high = _pair(key, given, maximized)
    text = f"{low:.12g} <= " * (low > -np.inf) + name + f" <= {high:.12g}" * (high < np.inf)
    if high == np.inf:
        text = f"{name} >= {low:.12g}"
    if maximized:
        low, high = -high, -low
    elif discrete and index in columns.options:
        options = columns.options[index]
        low, high = bisect_left(options, low), bisect_right(options, high) - 1
    elif discrete:
        low, high = np.ceil(low), np.floor(high)
    return Limit(name, part, index, float(low), float(high), text)


def _place(key: Key, columns: Columns, extras: Mapping[str, np.ndarray]) -> tuple[str, str, int]:
    if not isinstance(key, str):
        index = columns.objective(key)
        return columns.objectives[index], OBJECTIVE, index
    if key in columns.places:
        return key, *columns.locate(key)
    if key not in extras:
        raise columns.unknown(key, list(extras))
    if extras[key].dtype == object:
        raise ValueError(f"The extra output {key!r} is not a number, so it cannot be limited.")
    return key, EXTRA, 0


def _pair(key: Key, given: Any, maximized: bool) -> tuple[float, float]:
    single = (given, None) if maximized else (None, given)
    try:
        low, high = given if isinstance(given, tuple | list) or np.ndim(given) else single
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not (low <= high and low < np.inf and high > -np.inf):
        raise ValueError(
            f"The limit on {key!r} is {given!r}. Pass the {'least' if maximized else 'largest'} "
            "acceptable value, or a pair (least, largest) with None for an open end."
        )
    return low, high


def _listed_values(given: Any, variable: int, columns: Columns) -> list[Any] | None:
    """The values that a limit on a discrete variable names, or None if it gives a range."""
    several = isinstance(given, Collection) and not isinstance(given, str)
    if columns.unordered[variable]:
        is_option = not np.isnan(columns.codes([given], variable)[0])
        return list(given) if several and not is_option else [given]
    if not several:
        is_switch = variable in columns.binaries or isinstance(given, bool | np.bool_)
        return [given] if is_switch or not isinstance(given, Real) else None
    is_count = variable in columns.integers and not isinstance(given, set | frozenset | range)
    is_pair = len(given) == 2 and (isinstance(given, tuple) or is_count or None in list(given))
    return None if is_pair else list(given)


def _among(name: str, variable: int, values: list[Any], columns: Columns) -> Limit:
    codes = columns.codes(values, variable)
    if len(wrong := np.flatnonzero(codes != np.rint(codes))) or not values:
        known = columns.options.get(variable, [False, True] * (variable in columns.binaries))
        fault = f"has the unknown option {values[wrong[0]]!r}" if values else "allows nothing"
        raise ValueError(
            f"The limit on {name!r} {fault}. "
            f"Pass a list of {f'any of {listed(known)}' if known else 'whole numbers'}."
        )
    text = f"{name} = {' or '.join(map(repr, values))}"
    return Limit(name, VARIABLE, variable, codes.min(), codes.max(), text, np.unique(codes))
