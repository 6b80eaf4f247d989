"""Exact Pareto optimal search: Mahapatra and Rajan, "Multi-Task Learning with User Preferences:
Gradient Descent with Controlled Ascent in Pareto Optimization" (ICML 2020)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.scalarizations._tchebycheff import Tchebycheff
from pymoo_psl.scalarizations.epo_programme import epo_coefficients


@dataclass(frozen=True)
class EPO(Tchebycheff):
    """Descend on ``sum_i a_i * f_i``, with ``a`` from a linear programme over the gradients.

    The programme steers towards the point where all ``w_i * f_i`` are equal, which is
    Tchebycheff's minimum; that loss therefore judges the progress.
    """

    def gradient(self, F: Floats, weights: Floats, gram: Callable[[], Floats]) -> Floats:
        return epo_coefficients(F.clip(0), weights, gram())

    def planes(
        self, F: Floats, weights: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        # The programme gives a direction but no length. Tchebycheff's planes end the step where
        # it would start to make the largest term worse.
        heights, slopes = super().planes(F, weights, reach, gram)
        direction = self.gradient(F, weights, gram) * weights.max(1, keepdims=True)
        return (
            np.column_stack([heights.max(1), heights]),
            np.concatenate([direction[:, None], slopes], axis=1),
        )
