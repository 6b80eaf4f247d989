"""What each row of a descent minimises."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.exchange import Domain
from pymoo_psl.scalarizations import Scalarization

# So far below the highest plane, another never counts.
ABSENT = -1e6


@dataclass(frozen=True, eq=False)
class Goals:
    """Row i minimises the scalarization along ``directions[i]``.

    If ``corners[i]`` marks any objectives, it minimises the largest of those instead: that finds
    the front's extent whatever the scalarization. It stays ``margins[i]`` inside the constraints.
    """

    scalarization: Scalarization
    directions: Floats
    corners: Mask
    margins: Floats

    def __getitem__(self, rows: Indices) -> "Goals":
        return Goals(
            self.scalarization, self.directions[rows], self.corners[rows], self.margins[rows]
        )

    @classmethod
    def alone(cls, scalarization: Scalarization, objectives: Indices, domain: Domain) -> "Goals":
        """Each of these objectives by itself."""
        corners = np.eye(domain.n_obj, dtype=bool)[objectives]
        margins = domain.margins(np.zeros((len(corners), len(domain.room))))
        return cls(scalarization, np.full(corners.shape, 1 / domain.n_obj), corners, margins)

    def level(self, rows: Indices, F: Floats) -> Floats:
        level = self.scalarization.level(F, self.directions[rows])
        corners = self.corners[rows]
        if not corners.any():
            return level
        return np.where(corners.any(1), np.where(corners, F, -np.inf).max(1), level)

    def planes(
        self, rows: Indices, F: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
        """The loss's level at `F`, its unit, and planes that model it, relative to both.

        In that unit, the loss rises by about one when every objective does.
        """
        heights, slopes = self._planes(rows, F, reach, gram)
        steepness = np.where(heights > -np.inf, np.abs(slopes).sum(2), 0)
        count = np.count_nonzero(steepness, axis=1)
        unit = count.clip(1) / (1 / np.where(steepness > 0, steepness, np.inf)).sum(1).clip(1e-30)
        level = heights.max(1)
        heights = np.fmax((heights - level[:, None]) / unit[:, None], ABSENT)
        return level, unit, (heights, slopes / unit[:, None, None])

    def _planes(
        self, rows: Indices, F: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        heights, slopes = self.scalarization.planes(F, self.directions[rows], reach, gram)
        if not self.corners.any():
            return heights, slopes
        n_obj = F.shape[1]
        if (missing := n_obj - heights.shape[1]) > 0:
            heights = np.pad(heights, [(0, 0), (0, missing)], constant_values=-np.inf)
            slopes = np.pad(slopes, [(0, 0), (0, missing), (0, 0)])
        corners = self.corners[rows]
        at = np.flatnonzero(corners.any(1))
        heights[at], slopes[at] = -np.inf, np.eye(heights.shape[1], n_obj)
        heights[at, :n_obj] = np.where(corners[at], F[at], -np.inf)
        return heights, slopes


def corner_masks(n_obj: int) -> Mask:
    """Each objective alone and, where that is something else, all objectives but one."""
    alone = np.eye(n_obj, dtype=bool)
    return alone if n_obj == 2 else np.vstack([alone, ~alone])
