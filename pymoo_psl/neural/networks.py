"""The built-in networks. Each can hand its `layers` to a set, which then needs no torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.model.layers import Layer

MODULES = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "linear": nn.Identity}
# How fast a `Blend`'s steps grow beyond its reach, and where that ends, well short of overflow.
E_FOLDS_PER_REACH, MOST_E_FOLDS = 8, 40


class Perceptron(nn.Module):
    """Dense layers, whose output is measured from `origin` in units of `size`."""

    origin: Tensor
    size: Tensor

    def __init__(
        self, layers: Sequence[Layer], origin: Floats | float = 0.0, size: Floats | float = 1.0
    ) -> None:
        super().__init__()
        self.activations = [layer.activation for layer in layers]
        self.body = nn.Sequential()
        for weight, bias, activation in layers:
            with torch.random.fork_rng([]):  # its own start would draw from the global generator
                linear = nn.Linear(len(weight), len(bias))
            linear.weight.data, linear.bias.data = _tensor(weight.T), _tensor(bias)
            self.body.extend(nn.Sequential(linear, MODULES[activation]()))
        self.register_buffer("origin", _tensor(origin))
        self.register_buffer("size", _tensor(size))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.origin.addcmul(self.body(inputs), self.size)

    def layers(self) -> tuple[Layer, ...]:
        linears = [part for part in self.body if isinstance(part, nn.Linear)]
        *hidden, (weight, bias, activation) = (
            Layer(_array(linear.weight).T, _array(linear.bias), activation)
            for linear, activation in zip(linears, self.activations, strict=True)
        )
        origin, size = _array(self.origin), _array(self.size)
        return *hidden, Layer(weight * size, bias * size + origin, activation)


class Blend(nn.Module):
    """Blends a few whole solutions by normalised Gaussian features of the weights.

    All of them start at `start`, and move by their own parameters plus `pace` times those that
    they share. Once a variable has gone `reach` in one direction, its steps grow with the distance
    covered, so that no solution is too far for the rate.
    """

    slopes: Tensor
    offsets: Tensor
    start: Tensor

    def __init__(self, n_obj: int, start: Floats, pace: float, reach: float | None) -> None:
        super().__init__()
        corners, middle = np.eye(n_obj), np.full((1, n_obj), 1 / n_obj)
        groups = corners, middle, (corners + middle) / 2, (1 - corners) / (n_obj - 1)
        centres = np.unique(np.vstack(groups), axis=0)
        variance = ((corners[0] - middle) ** 2).sum() / 16  # a width of half the centres' spacing
        # Normalised Gaussian features are the softmax of a linear layer.
        self.register_buffer("slopes", _tensor(centres.T / variance))
        self.register_buffer("offsets", _tensor(-0.5 * (centres**2).sum(1) / variance))
        self.register_buffer("start", _tensor(start))
        self.own = nn.Parameter(self.start.new_zeros(len(centres), len(start)))
        self.shared = nn.Parameter(self.start.new_zeros(len(start)))
        self.pace, self.reach = pace, reach

    def moves(self) -> Tensor:
        moves = self.own.add(self.shared, alpha=self.pace)
        if self.reach is None:
            return moves
        unit = self.reach / E_FOLDS_PER_REACH
        beyond = ((moves.abs() - self.reach) / unit).clamp(0, MOST_E_FOLDS)
        return moves + moves.sign() * unit * (beyond.expm1() - beyond)

    def forward(self, weights: Tensor) -> Tensor:
        features = self.offsets.addmm(weights, self.slopes).softmax(1)
        return self.start.addmm(features, self.moves())

    def layers(self) -> tuple[Layer, ...]:
        return (
            Layer(_array(self.slopes), _array(self.offsets), "softmax"),
            Layer(_array(self.moves()), _array(self.start), "linear"),
        )


def random_layers(
    widths: Sequence[int], last_activation: str, inputs: Floats, rng: np.random.Generator
) -> list[Layer]:
    """ReLU layers that start as torch's do, but with He's gain, so that the input reaches the end.

    Each first unit bends at one of the `inputs`. Otherwise all directions share nearly the same
    features, and the majority drags the rest along.
    """
    layers: list[Layer] = []
    for n_in, n_out in zip(widths[:-1], widths[1:], strict=True):  # noqa: RUF007
        weight, bias = (rng.uniform(-1, 1, shape) / n_in**0.5 for shape in ((n_in, n_out), n_out))
        hidden = len(layers) < len(widths) - 2
        weight *= np.sqrt(6) if hidden else 1
        bias = bias if layers else -(weight * inputs.T).sum(0)
        layers.append(Layer(weight, bias, "relu" if hidden else last_activation))
    return layers


def _tensor(values: Floats | float) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).contiguous()


def _array(values: Tensor) -> Floats:
    return values.detach().cpu().numpy().copy()
