"""All that the models' phases share."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.points import Points
from pymoo_psl.phases.state import State
from pymoo_psl.surrogate import Surrogate
from pymoo_psl.surrogate.sites import Sites

# The fewest rows with values that models are fitted to.
FEWEST_ROWS = 3
# Models that miss by less than this share of the objectives' ranges leave little to gain.
ACCURATE = 1e-3
# Those that miss by more than this share are poor.
USABLE = 0.02
# An evaluated row counts as feasible this many standard errors inside a noisy constraint: 95%.
CONFIDENCE = 1.645


class Turn(Enum):
    """The models' turn to choose rows."""

    DUE = auto()
    ON = auto()
    OVER = auto()


@dataclass
class NoiseTest:
    found: bool = False
    #: The row under test, and how many rows have been asked for at it.
    row: Floats | None = None
    asked: int = 0
    #: How many tests have begun, and the count of rows at the last.
    count: int = 0
    last_row: int = 0


@dataclass
class Knowledge:
    surrogate: Surrogate
    #: The last choice's best candidates, and the rows that were asked for but have no values yet.
    shortlist: Floats
    pending: Floats
    #: Rows as they were asked for, with the values of the rows that a repair made of them.
    unrepaired: Points
    turn: Turn = Turn.DUE
    #: The count of rows at which the run began, or was extended.
    first_row: int = 0
    #: Whether no new row was left to choose.
    exhausted: bool = False
    test: NoiseTest = field(default_factory=NoiseTest)

    @classmethod
    def none(cls, domain: Domain) -> "Knowledge":
        surrogate = Surrogate(domain.n_obj, domain.space.unordered, np.zeros(domain.n_out))
        rows = Points.none(domain)
        return cls(surrogate, rows.Z, rows.Z, rows)

    def resume(self, rows: int) -> None:
        self.turn = Turn.DUE if self.turn is Turn.OVER else self.turn
        self.first_row, self.exhausted = rows, False

    @property
    def noisy(self) -> bool:
        return self.test.found or bool(self.surrogate.noise.any())

    @property
    def repairs(self) -> bool:
        return len(self.unrepaired) > 0

    @staticmethod
    def can_model(rows: Points) -> bool:
        return bool((~rows.failed).sum() >= FEWEST_ROWS)


def is_accurate(surrogate: Surrogate, data: Data, share: float = ACCURATE) -> bool:
    if not surrogate.models or len(data.best) < 2:
        return False
    return bool((surrogate.errors[: surrogate.n_obj] < share * data.scale.range).all())


def estimated(state: State, surrogate: Surrogate) -> Data:
    """The evaluated rows, with the models' estimates in the place of noisy values."""
    if not surrogate.noise.any():
        return state.data.updated()
    rows = state.data.rows
    points, errors = surrogate.estimates(Sites.of(rows.Z, rows.Y))
    allowed = state.domain.space.allows(points.Z) & ~points.failed
    doubtful = points.feasible & (points.C + CONFIDENCE * errors[:, points.n_obj :] > 0).any(1)
    data = Data(state.domain, state.task.ideal, state.task.nadir)
    data.add(points[allowed & ~doubtful])
    return data.updated()
