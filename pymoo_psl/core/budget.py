"""What is left to spend."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Budget:
    rows: float = inf
    generations: float = inf
    #: Whether training may end as soon as more of it would not help.
    may_stop: bool = True
    #: Whether `rows` is only an estimate from the time that is left.
    timed: bool = False

    def affords(self, rows: float, generations: float = 1) -> bool:
        return rows <= self.rows and generations <= self.generations
