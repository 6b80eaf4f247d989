"""The objectives' scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.model.weights import positions_of

# Every objective counts this much of the others. Nobody gives up a whole range of one objective
# for less of another, and without it weakly dominated outliers would stretch the scale.
TILT = 3e-4
# With four objectives or more, such outliers are the rule and the nodes too sparse to miss them.
MANY_OBJECTIVES_TILT = 1e-2
# A heavy tail, as of a total violation, hides real gains in a tiny share of the range. The tilt
# then goes by the objective's spread over the box, down to this share of its range.
LEAST_BULK = 1e-5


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
            self.focus * np.eye(n_obj) + (TILT if n_obj <= 3 else MANY_OBJECTIVES_TILT) * self.bulk
        )

    def tilted(self, F: Floats) -> Floats:
        return self(F) @ self.tilt

    def positions(self, F: Floats) -> Floats:
        return positions_of(self(F))
