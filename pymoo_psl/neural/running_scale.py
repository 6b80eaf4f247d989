"""The objectives' scale from the training batches alone, for when none is known."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.scale import Scale

# The share of the estimate that each batch replaces.
RENEWAL = 0.1
# The scale reaches this share of the range beyond the batches on both sides. Directions then fan
# out wider than the front and pull its ends apart; without it, a front of any length would do.
PADDING = 0.25
# The most by which one scaled objective may be steeper than another. A loss that can be fitted
# exactly loses its range faster than its gradient, and would otherwise drown out the rest.
MOST_IMBALANCE = 3.0


@dataclass
class RunningScale:
    """Follows how far the batches reach below and above their own mean.

    That mean holds the noise which the rows of one mini-batch share, and any constant added to a
    loss, so neither affects the scaled values. `ideal` and `nadir` are the user's.
    """

    ideal: Floats | None
    nadir: Floats | None
    #: Fading sums of the batches' reach, and of the share of the front that their weights span.
    reach: Floats | float = 0.0
    span: float = 0.0

    def after(self, F: Floats, weights: Floats, steepness: Floats) -> Scale:
        """The scale for the batch `F`, whose objectives' gradients have the norms `steepness`."""
        centre = F.mean(0)
        self.reach = (1 - RENEWAL) * self.reach + np.array([F.min(0), F.max(0)]) - centre
        self.span = (1 - RENEWAL) * self.span + min(np.ptp(weights, axis=0).mean(), 1)
        # A small batch sees only part of the front. Taken for all of it, the front would shrink.
        below, above = self.reach / (self.span or 1)
        padding = PADDING * (above - below)
        low = centre + below - padding if self.ideal is None else self.ideal
        high = centre + above + padding if self.nadir is None else self.nadir
        # How far the variables must move to cross each range.
        distances = (high - low) / np.where(steepness > 0, steepness, np.inf)
        least = steepness * (distances.max() / MOST_IMBALANCE if distances.max() > 0 else 1.0)
        size = np.maximum(high - low, least)
        size = np.where(size > 0, size, 1.0)
        return Scale((low + high - size) / 2 if self.ideal is None else low, size)
