"""Update rules for torch tensors. `torch.optim` spends a second on imports at its first use.

Nothing changes in place, so a run may enter and leave torch's inference mode at any step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from pymoo_psl.arrays import Array

# How much of its mean gradient and of its mean square Adam keeps at each step.
MEAN_DECAY, SQUARE_DECAY = 0.8, 0.95
# The share of the run over which Adam's rate rises, since its first steps ignore all curvature.
WARM_UP = 0.03
# Only guards 0 / 0: Adam must also move variables whose gradients are tiny.
LEAST_ROOT = 1e-20


@dataclass(frozen=True)
class SGD:
    rate: float

    def step(
        self, parts: Sequence[Array], gradients: Sequence[Array], share_done: float
    ) -> list[Array]:
        pairs = zip(parts, gradients, strict=True)
        return [part.sub(gradient, alpha=self.rate) for part, gradient in pairs]


@dataclass
class Adam:
    """Kingma and Ba's rule, with rates that rise briefly and then fall along a cosine."""

    #: The peak rate of each part.
    rates: Sequence[float]
    n_steps: int = 0
    moments: list[tuple[Array, Array]] = field(default_factory=list)

    def step(
        self, parts: Sequence[Array], gradients: Sequence[Array], share_done: float
    ) -> list[Array]:
        moments = self.moments or [(0 * gradient, 0 * gradient) for gradient in gradients]
        self.moments = [
            (mean.lerp(gradient, 1 - MEAN_DECAY), square.lerp(gradient.square(), 1 - SQUARE_DECAY))
            for gradient, (mean, square) in zip(gradients, moments, strict=True)
        ]
        self.n_steps += 1
        pace = min(1, share_done / WARM_UP) * math.cos(math.pi / 2 * share_done) ** 2
        pace *= math.sqrt(1 - SQUARE_DECAY**self.n_steps) / (1 - MEAN_DECAY**self.n_steps)
        return [
            part.addcdiv(mean, square.sqrt() + LEAST_ROOT, value=-pace * rate)
            for part, rate, (mean, square) in zip(parts, self.rates, self.moments, strict=True)
        ]
