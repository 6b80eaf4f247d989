"""The objectives' scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.tuning import LADDERS, MANY_OBJECTIVES_TILT, TILT
from pymoo_psl.model.weights import positions_of


def is_many(n_obj: int) -> bool:
    """With so many objectives, nodes are too sparse to lie on a lattice or to bridge gaps, and
    hardly any row is dominated."""
    return n_obj > 3


def is_sparse(n_obj: int) -> bool:
    """With yet more, only solving tells that a row is on the front, and most links fail."""
    return n_obj >= max(LADDERS)


@dataclass(frozen=True, eq=False)
class Scale:
    ideal: Floats
    range: Floats
    #: Each objective's usual size, as a share of its range: below one where it has a heavy tail.
    bulk: Floats | float = 1.0
    #: How many times each objective counts against the tilt, to look closely at its end.
    focus: Floats | float = 1.0

    def __call__(self, F: Floats) -> Floats:
        return (F - self.ideal) / self.range

    @cached_property
    def tilt(self) -> Floats:
        n_obj = len(self.ideal)
        return (
            self.focus * np.eye(n_obj)
            + (MANY_OBJECTIVES_TILT if is_many(n_obj) else TILT) * self.bulk
        )

    def tilted(self, F: Floats) -> Floats:
        return self(F) @ self.tilt

    def positions(self, F: Floats) -> Floats:
        return positions_of(self(F))
