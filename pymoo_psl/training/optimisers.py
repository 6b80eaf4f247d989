"""Update rules for torch tensors. `torch.optim` spends a second on imports at its first use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from pymoo_psl.arrays import Array


@dataclass
class SGD:
    rate: float

    def step(self, parts: Sequence[Array], gradients: Sequence[Array], share_done: float) -> None:
        for part, gradient in zip(parts, gradients, strict=True):
            part.sub_(gradient, alpha=self.rate)


@dataclass
class Adam:
    """Kingma and Ba's rule, with a rate that falls along a cosine."""

    rate: float
    decays: tuple[float, float] = (0.8, 0.95)
    n_steps: int = 0
    moments: list[tuple[Array, Array]] = field(default_factory=list)

    def step(self, parts: Sequence[Array], gradients: Sequence[Array], share_done: float) -> None:
        self.moments = self.moments or [(0 * gradient, 0 * gradient) for gradient in gradients]
        self.n_steps += 1
        first, second = (1 - decay**self.n_steps for decay in self.decays)
        rate = self.rate * (0.505 + 0.495 * math.cos(math.pi * share_done))
        for part, gradient, (mean, square) in zip(parts, gradients, self.moments, strict=True):
            mean.lerp_(gradient, 1 - self.decays[0])
            square.lerp_(gradient.square(), 1 - self.decays[1])
            part.addcdiv_(mean, square.sqrt().add_(1e-12), value=-rate * math.sqrt(second) / first)
