"""Limits on objectives and variables, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.pareto_set.names import Key, Names

Limit = float | tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class Limits:
    """Bounds on each column of the objectives followed by the variables."""

    low: Floats
    high: Floats
    names: Names

    @classmethod
    def of(cls, limits: Mapping[Key, Limit], names: Names) -> "Limits":
        if not isinstance(limits, Mapping):
            raise ValueError(f"`limits` is {limits!r}. Pass a dict, such as {{0: 10.0}}.")
        n_obj = len(names.objectives)
        bounds = np.tile([[-np.inf], [np.inf]], n_obj + len(names.variables))
        for key, limit in limits.items():
            column = names.column(key)
            try:
                low, high = limit if isinstance(limit, tuple | list) else (None, limit)
                pair = (
                    float(-np.inf if low is None else low),
                    float(np.inf if high is None else high),
                )
            except (TypeError, ValueError):
                pair = np.nan, np.nan
            attainable = pair[0] <= pair[1] and pair[0] < np.inf and pair[1] > -np.inf
            if not attainable or (column < n_obj and pair[0] > -np.inf):
                raise ValueError(
                    f"The limit on {key!r} is {limit!r}. Pass the largest acceptable value, or "
                    "for a variable also a pair (least, largest)."
                )
            bounds[:, column] = max(bounds[0, column], pair[0]), min(bounds[1, column], pair[1])
        return cls(bounds[0], bounds[1], names)

    @property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high))

    def excess(self, values: Floats) -> Floats:
        """By how much rows of the limited `columns` break each limit."""
        return np.maximum(
            np.maximum(values - self.high[self.columns], self.low[self.columns] - values), 0
        )

    def unmet(self, values: Floats) -> ValueError:
        """The error for when no row of `values` meets the limits, with what can be attained."""
        names, kept = self.names.objectives + self.names.variables, self.excess(values) == 0
        asked, ranges = [], []
        for index, column in enumerate(self.columns):
            low, high, name = float(self.low[column]), float(self.high[column]), names[column]
            asked.append(
                f"{low:g} <= " * (low > -np.inf) + name + f" <= {high:g}" * (high < np.inf)
            )
            others = np.delete(kept, index, axis=1).all(1)
            together = len(self.columns) > 1 and others.any()
            attained = values[others if together else slice(None), index]
            ranges.append(
                f"{name} from {attained.min():.6g} to {attained.max():.6g}"
                + " within the other limits" * bool(together)
            )
        return ValueError(
            f"No solution meets {' and '.join(asked)}. The front attains {'; '.join(ranges)}."
        )
