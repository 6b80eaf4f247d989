"""Dense layers on a torch device, and their backward pass.

The pass is written out because an autograd graph could not be pickled between ask and tell.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pymoo_psl.arrays import Array
from pymoo_psl.model.layers import Layer, forward

# From the gradient by an activation's output, and that output, to the gradient by its input.
BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "linear": lambda gradient, output: gradient,
    "relu": lambda gradient, output: gradient * output.sign(),
    "sigmoid": lambda gradient, output: gradient * output * (1 - output),
}


def on_device(values: Array, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


@dataclass(frozen=True, eq=False)
class Dense:
    """Layers of tensors, of which the first `n_frozen` are not trained."""

    layers: tuple[Layer, ...]
    n_frozen: int

    @classmethod
    def of(cls, layers: Sequence[Layer], n_frozen: int, device: torch.device) -> "Dense":
        return cls(_converted(layers, lambda part: on_device(part, device)), n_frozen)

    @cached_property
    def in_numpy(self) -> tuple[Layer, ...]:
        return _converted(self.layers, lambda part: part.cpu().numpy())

    @property
    def parts(self) -> list[Tensor]:
        """Each trained layer's weight and bias."""
        return [part for layer in self.layers[self.n_frozen :] for part in layer[:2]]

    def with_parts(self, parts: Sequence[Tensor]) -> "Dense":
        activations = [layer.activation for layer in self.layers[self.n_frozen :]]
        trained = map(Layer, parts[::2], parts[1::2], activations)
        return replace(self, layers=(*self.layers[: self.n_frozen], *trained))

    def trace(self, codes: Tensor) -> list[Tensor]:
        """The codes, then each layer's output."""
        trace = [codes]
        for layer in self.layers:
            trace.append(forward([layer], trace[-1], torch))
        return trace

    def gradients(self, trace: Sequence[Tensor], gradient: Tensor) -> list[Tensor]:
        """By `parts`, summed over the rows, from the `gradient` by the last output."""
        gradients: list[Tensor] = []
        for index in reversed(range(self.n_frozen, len(self.layers))):
            weight, _, activation = self.layers[index]
            gradient = BACKWARD[activation](gradient, trace[index + 1])
            gradients[:0] = trace[index].T @ gradient, gradient.sum(0)
            if index > self.n_frozen:
                gradient = gradient @ weight.T
        return gradients


def _converted(layers: Sequence[Layer], convert: Callable[[Array], Array]) -> tuple[Layer, ...]:
    return tuple(Layer(convert(weight), convert(bias), name) for weight, bias, name in layers)
