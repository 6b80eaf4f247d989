"""What is left to spend."""

from dataclasses import dataclass
from math import inf

from pymoo_psl.core.exchange import Request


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


def cost(request: Request, probes: int) -> int:
    """The rows that `request` takes, at `probes` rows per variable and gradient."""
    k, n_var = request.Z.shape
    if not (request.gradients and probes):
        return k
    return k * (1 + probes * n_var if request.basis is None else 2 + len(request.basis))
