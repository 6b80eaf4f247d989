"""Losses that turn objectives and a direction into one number."""

from collections.abc import Callable
from dataclasses import dataclass

from pymoo_psl.arrays import Array
from pymoo_psl.scalarizations._base import LEAST_WEIGHT, RayScalarization, Scalarization
from pymoo_psl.scalarizations._epo import EPO
from pymoo_psl.scalarizations._hypervolume import HV1, HV2
from pymoo_psl.scalarizations._linear import Linear
from pymoo_psl.scalarizations._tchebycheff import SmoothTchebycheff, Tchebycheff

__all__ = [
    "EPO",
    "HV1",
    "HV2",
    "LEAST_WEIGHT",
    "SCALARIZATIONS",
    "Linear",
    "Loss",
    "RayScalarization",
    "Scalarization",
    "SmoothTchebycheff",
    "Tchebycheff",
    "as_scalarization",
]

Loss = Callable[[Array, Array], Array]

SCALARIZATIONS: dict[str, Scalarization] = {
    "hv1": HV1(),
    "hv2": HV2(),
    "tche": Tchebycheff(),
    "stch": SmoothTchebycheff(),
    "ls": Linear(),
    "epo": EPO(),
}


@dataclass(frozen=True)
class Custom(Scalarization):
    """A user's function of torch tensors ``(F, weights) -> loss``."""

    loss: Loss

    def __call__(self, F: Array, weights: Array) -> Array:
        loss = self.loss(F, weights)
        if type(loss) is not type(F) or loss.shape != F.shape[:1]:
            raise ValueError(
                f"The scalarization returned {type(loss).__name__} of shape "
                f"{tuple(getattr(loss, 'shape', ()))} for {len(F)} rows. "
                f"Return a torch tensor with one loss per row: shape ({len(F)},)."
            )
        return loss


def as_scalarization(choice: str | Loss) -> Scalarization:
    """The scalarization that a name, an object or a plain function stands for."""
    if isinstance(choice, Scalarization):
        return choice
    if isinstance(choice, str) and choice.lower() in SCALARIZATIONS:
        return SCALARIZATIONS[choice.lower()]
    if callable(choice) and not isinstance(choice, type):
        return Custom(choice)
    raise ValueError(
        f"Unknown scalarization {choice!r}. Pass one of {', '.join(map(repr, SCALARIZATIONS))}, "
        "an object such as HV1(offset=0.3), or a function (F, weights) -> loss."
    )
