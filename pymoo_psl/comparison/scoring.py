"""One normalisation per problem, and the indicators measured in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import moocore
import numpy as np

from pymoo_psl import indicators
from pymoo_psl.arrays import Floats
from pymoo_psl.comparison.contest import Contest
from pymoo_psl.problems import BenchmarkProblem

REF_POINT = 1.1
# The time of an exact hypervolume grows exponentially with the objectives.
_EXACT_UP_TO = 5
_N_DIRECTIONS = 20_000


@dataclass(frozen=True, eq=False)
class Reference:
    """The front against which every run on one problem is scaled and scored, in raw units."""

    front: Floats = field(repr=False)
    is_true_front: bool
    objective_names: list[str]
    #: -1 for each objective that is maximised, and else 1.
    signs: Floats

    @classmethod
    def of(cls, contest: Contest, found: Sequence[Floats]) -> "Reference":
        """A benchmark's own front, or else the best of all that was `found`.

        No other problem is asked for its front, since many of pymoo's download theirs.
        """
        problem, names, signs = contest.problem, contest.goals.objectives, contest.goals.signs
        if isinstance(problem, BenchmarkProblem) and not contest.goals.maximized:
            # The cache may hold a coarse front that the caller asked for earlier.
            return cls(problem.pareto_front(use_cache=False, set_cache=False), True, names, signs)
        return cls(signs * moocore.filter_dominated(signs * np.vstack(found)), False, names, signs)

    def scaled(self, F: Floats) -> Floats:
        """`F` with the front's ideal point at 0 and its nadir point at 1."""
        ideal, extent = (self.signs * self.front).min(axis=0), np.ptp(self.front, axis=0)
        return (self.signs * F - ideal) / np.where(extent > 0, extent, 1)

    def hypervolume(self, F: Floats) -> float:
        """The scaled hypervolume, which is 0 for a set that is empty or far from the front."""
        scaled = self.scaled(F)
        if not (scaled < REF_POINT).all(axis=1).any():
            return 0.0
        ref_point = np.full(F.shape[1], REF_POINT)
        if F.shape[1] <= _EXACT_UP_TO:
            return indicators.hypervolume(scaled, ref_point)
        return indicators.polar_hypervolume(scaled, ref_point, _N_DIRECTIONS)[0]

    def scores(self, F: Floats) -> dict[str, float]:
        scaled = self.scaled(F)
        return {
            "hv": self.hypervolume(F),
            "igd_plus": indicators.igd_plus(scaled, self.scaled(self.front)),
            "range": indicators.angular_range(scaled),
            "sparsity": indicators.sparsity(scaled),
        }
