"""What is left to spend."""

from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Budget:
    rows: float = inf
    generations: float = inf
    #: Whether training may end as soon as more of it would not help.
    may_stop: bool = True
    #: Whether `rows` is only an estimate from the time that is left.
    timed: bool = False
    seconds: float = inf

    def within(self, other: "Budget") -> "Budget":
        rows, generations = min(self.rows, other.rows), min(self.generations, other.generations)
        return replace(self, rows=rows, generations=generations)

    def affords(self, rows: float, generations: float = 1) -> bool:
        return rows <= self.rows and generations <= self.generations
