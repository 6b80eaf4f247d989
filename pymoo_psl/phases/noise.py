"""Finding out whether a row gives the same values each time."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Request
from pymoo_psl.core.points import Points
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State

# A step that no smooth output notices, in box widths.
NUDGE = 1e-7
# Noise counts from this share of an objective's range, or of a constraint's spread.
NOTABLE_NOISE = 3e-4


def notable_noise(state: State) -> Floats:
    """Per output, the least noise that counts."""
    data = state.data
    return NOTABLE_NOISE * np.concatenate([data.scale.range, data.spread[state.domain.n_obj :]])


@dataclass
class NoiseTest:
    """Evaluates a row right next to a known one. Only if the two differ is that row repeated, so an
    exact problem hardly ever pays twice."""

    found: bool = False
    #: The row under test, and how many rows have been asked for at it.
    row: Floats | None = None
    asked: int = 0

    def start(self, state: State, row: Floats) -> Floats:
        """The row to evaluate, (1, n_var)."""
        space, nudged = state.domain.space, row.copy()
        self.row, self.asked = row, 1
        if not space.discrete.all():
            room = np.where(space.discrete, -1, np.minimum(row - space.lower, space.upper - row))
            at = room.argmax()
            nudged[at] += NUDGE if row[at] + NUDGE <= space.upper[at] else -NUDGE
        return nudged[None]

    def follow_up(self, state: State, rows: Points) -> Floats:
        """Judge what has come back. Returns the row to repeat, or no rows."""
        if self.row is None:
            return rows.Z[:0]
        row, distance = self.row, np.abs(rows.Z - self.row).max(1)
        if (distance < 2 * NUDGE).sum() > self.asked:
            self.found = self._differ(state, rows.Y[distance < 1e-12])
            suspect = self.asked == 1 and self._differ(state, rows.Y[distance < 2 * NUDGE])
            self.row, self.asked = row if suspect and not self.found else None, 2
            if self.row is not None:
                return row[None]
        return rows.Z[:0]

    @staticmethod
    def _differ(state: State, Y: Floats) -> bool:
        return len(Y) > 1 and bool(
            (np.fmax.reduce(Y) - np.fmin.reduce(Y) > notable_noise(state)).any()
        )


class CheckNoise(Phase):
    """Runs the test near the middle of the front."""

    activity = "calibrate"

    def __init__(self, test: NoiseTest) -> None:
        self.test, self.begun = test, False

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.begun:
            Z = self.test.follow_up(state, state.data.rows)
        else:
            Z, self.begun = self.test.start(state, state.central.Z[0]), True
        return Request(Z, repeat=True) if len(Z) and budget.affords(1) else None
