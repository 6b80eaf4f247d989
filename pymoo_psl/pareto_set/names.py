"""Names of objectives and variables, and finding one by name or number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

Key = int | str


@dataclass(frozen=True)
class Names:
    objectives: list[str]
    variables: list[str]

    @classmethod
    def of(
        cls,
        n_obj: int,
        n_var: int,
        objectives: Sequence[str] | None = None,
        variables: Sequence[str] | None = None,
    ) -> "Names":
        """Checked names; by default f0, f1, ... and x0, x1, ..., numbered like the columns."""
        names = cls(
            _checked(objectives, n_obj, "objective", "f"),
            _checked(variables, n_var, "variable", "x"),
        )
        counts = Counter(names.objectives + names.variables)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"The name {repeated[0]!r} is used twice. Give each objective and variable its own."
            )
        return names

    def objective(self, key: Key) -> int:
        if isinstance(key, str) and key in self.objectives:
            return self.objectives.index(key)
        if isinstance(key, Integral) and 0 <= key < len(self.objectives):
            return int(key)
        raise ValueError(
            f"Unknown objective {key!r}. Pass one of {_listed(self.objectives)}, or a number from "
            f"0 to {len(self.objectives) - 1}."
        )

    def column(self, key: Key) -> int:
        """The place of `key` among the objectives followed by the variables."""
        if isinstance(key, str) and key not in self.objectives:
            if key not in self.variables:
                raise ValueError(
                    f"Unknown name {key!r}. The objectives are {_listed(self.objectives)} and the "
                    f"variables are {_listed(self.variables)}."
                )
            return len(self.objectives) + self.variables.index(key)
        return self.objective(key)


def _checked(names: Sequence[str] | None, count: int, kind: str, prefix: str) -> list[str]:
    if names is None:
        return [f"{prefix}{index}" for index in range(count)]
    given = [names] if isinstance(names, str) else list(names)
    if len(given) != count or not all(isinstance(name, str) for name in given):
        raise ValueError(
            f"`{kind}_names` is {_listed(given)}, but needs {count} strings, one per {kind}."
        )
    return [str(name) for name in given]


def _listed(names: Sequence[object]) -> str:
    shown = ", ".join(map(repr, names[:20]))
    return shown if len(names) <= 20 else f"{shown} and {len(names) - 20:,} more"
