"""Dense layers, with one forward pass for NumPy arrays and torch tensors."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from pymoo_psl.arrays import Array


def _softmax(values: Array, xp: ModuleType) -> Array:
    powers = xp.exp(values - xp.amax(values, 1)[:, None])
    return powers / powers.sum(1)[:, None]


ACTIVATIONS: dict[str, Callable[[Array, ModuleType], Array]] = {
    "linear": lambda values, xp: values,
    "relu": lambda values, xp: values.clip(0),
    "sigmoid": lambda values, xp: 0.5 + 0.5 * xp.tanh(0.5 * values),
    "softmax": _softmax,
}


class Layer(NamedTuple):
    weight: Array  # (n_in, n_out)
    bias: Array  # (n_out,)
    activation: str


def forward(layers: Sequence[Layer], values: Array, xp: ModuleType = np) -> Array:
    """Pass rows through the layers; `xp` is numpy or torch, to match the arrays."""
    for weight, bias, activation in layers:
        values = ACTIVATIONS[activation](values @ weight + bias, xp)
    return values
