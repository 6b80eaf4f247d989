"""What training needs from a scalarization."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Array, Floats

# Directions and weights are kept this far from zero, since most losses divide by them.
LEAST_WEIGHT = 1e-3


class Scalarization(ABC):
    """A loss per row, for scaled objectives ``F`` (k, m) and a direction for each row (k, m).

    Objectives are minimised, and scaled so that the front runs from 0 to 1 in each.
    """

    #: The longest gradient that a training step follows; None for no limit.
    clip: float | None = None
    #: Whether directions are drawn evenly from the unit sphere, rather than from the simplex.
    on_sphere = False

    @abstractmethod
    def __call__(self, F: Array, weights: Array) -> Array:
        """The loss (k,), on torch tensors."""

    def in_units(self, ideal: Floats, scale: Floats) -> "Scalarization":
        """This scalarization, with settings in the user's units scaled like the objectives."""
        return self

    def directions(self, weights: Floats) -> Floats:
        """The directions for weights on the simplex, where more weight favours an objective."""
        return weights

    def check(self, n_obj: int, best: Floats | None = None) -> None:  # noqa: B027
        """Raise a ValueError if a setting does not suit a front with these `best` values."""

    def level(self, F: Floats, weights: Floats) -> Floats:
        """Any measure (k,) that orders a direction's solutions as the loss does."""
        import torch

        with torch.no_grad():
            return self(torch.from_numpy(F), torch.from_numpy(weights)).double().numpy()

    def gradient(self, F: Floats, weights: Floats, gram: Callable[[], Floats]) -> Floats:
        """The loss's derivative by `F`; `gram` gives the products of the objectives' gradients."""
        import torch

        with torch.inference_mode(False), torch.enable_grad():
            leaf = torch.tensor(F, requires_grad=True)
            loss = self(leaf, torch.tensor(weights)).sum()
            return torch.autograd.grad(loss, leaf)[0].numpy()

    def planes(
        self, F: Floats, weights: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        """Planes whose maximum models `level` within `reach` (k,) of `F`.

        Returns their heights at `F` (k, p) and their slopes (k, p, m). A loss may have kinks, so
        these are its tangents at `F` and at `F` made worse in each objective in turn.
        """
        k, n_obj = F.shape
        shifts = reach[:, None, None] * np.eye(n_obj + 1, n_obj, -1)
        points = (F[:, None] + shifts).reshape(-1, n_obj)
        repeated = np.repeat(weights, n_obj + 1, axis=0)
        slopes = self.gradient(points, repeated, gram).reshape(k, -1, n_obj)
        heights = self.level(points, repeated).reshape(k, -1) - (slopes * shifts).sum(2)
        # Where the loss is not convex, a tangent passes above it; mirror that one below.
        return heights[:, :1] - np.abs(heights - heights[:, :1]), slopes


class RayScalarization(Scalarization):
    """A loss that grows with ``max_i slope_i * (f_i - origin_i)``.

    Its minimum lies where a ray from the origin meets the front, so it can be aimed at any point
    of any front, convex or not.
    """

    @abstractmethod
    def aim(self, F: Floats) -> Floats:
        """The directions whose rays pass through `F`."""

    @abstractmethod
    def slopes(self, weights: Array) -> Array:
        """The factor of each objective's term."""

    def terms(self, F: Array, weights: Array) -> Array:
        return self.slopes(weights) * F

    def level(self, F: Floats, weights: Floats) -> Floats:
        return self.terms(F, weights).max(-1)

    def planes(
        self, F: Floats, weights: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        return self.terms(F, weights), self.slopes(weights)[:, :, None] * np.eye(F.shape[1])


def on_unit_sphere(directions: Floats) -> Floats:
    directions = np.maximum(directions, LEAST_WEIGHT)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < np.inf:
        raise ValueError(f"`{name}` is {value!r}, but must be a finite number above zero.")
