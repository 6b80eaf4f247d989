"""What users may choose about stochastic training. This imports no torch until one is given."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from pymoo_psl.scalarizations._base import check_positive

if TYPE_CHECKING:
    import torch

OptimizerFactory = Callable[[Any], "torch.optim.Optimizer"]
MOST_BATCH = 100_000


@dataclass(frozen=True, eq=False)
class NeuralSettings:
    """The arguments of `PSLAlgorithm.neural`. A recipe supplies those that are None."""

    network: "torch.nn.Module | None" = None
    optimizer: OptimizerFactory | None = None
    rate: float | None = None
    batch: int | None = None
    #: Whether that recipe is the hypervolume paper's, instead of the one that suits the problem.
    paper: bool = False

    def __post_init__(self) -> None:
        check_positive("rate", self.rate)
        batch = self.batch
        whole = isinstance(batch, Integral) and not isinstance(batch, bool)
        if batch is not None and not (whole and 2 <= batch <= MOST_BATCH):
            raise ValueError(
                f"`batch` is {batch!r}, but must be a whole number from 2 to {MOST_BATCH:,}."
            )
        if self.network is not None:
            _check_network(self.network)
        if self.optimizer is not None and not callable(self.optimizer):
            raise optimizer_error(self.optimizer)


def _check_network(network: Any) -> None:
    import torch

    if not isinstance(network, torch.nn.Module):
        raise ValueError(
            f"`network` is {network!r}. Pass an instance of torch.nn.Module that maps directions "
            "to unit variables."
        )
    if not any(part.requires_grad for part in network.parameters()):
        raise ValueError("`network` has no parameter with requires_grad=True to train.")


def check_optimizer(optimizer: Any) -> None:
    """Refuse what the user's function returned, unless it steps from one gradient."""
    import torch

    if not isinstance(optimizer, torch.optim.Optimizer):
        raise optimizer_error(optimizer)
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    if closure is not None and closure.default is closure.empty:
        raise ValueError(
            f"`optimizer` is {type(optimizer).__name__}, which evaluates the loss again within a "
            "step. Pass one that needs only a gradient, such as torch.optim.Adam."
        )


def optimizer_error(given: Any) -> ValueError:
    shown = repr(given) if isinstance(given, str) else f"an instance of {type(given).__name__}"
    return ValueError(
        f"`optimizer` gives {shown}, but must build an optimiser for the parameters of a copy of "
        "the network. Pass a class such as torch.optim.AdamW, or a function such as "
        "functools.partial(torch.optim.SGD, lr=0.1, momentum=0.9)."
    )
