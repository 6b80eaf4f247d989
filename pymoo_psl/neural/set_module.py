"""A learned set as a torch module."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.shared_problem import Family
from pymoo_psl.model.expansion import Expansion
from pymoo_psl.model.weights import checked_weights

Predict = Callable[[Floats], Floats]
# Far shorter than a link, along which a set is smooth, and far longer than rounding.
STEP = 1e-7


class SetModule(nn.Module):
    """Weights (..., n_obj) -> solutions (..., n_var), on the weights' device and in their dtype.

    The set's own `predict` finds each solution and its slopes, so the two cannot disagree.
    """

    def __init__(self, predict: Predict, n_obj: int, expansion: Expansion | None) -> None:
        super().__init__()
        self.predict, self.n_obj = predict, n_obj
        self.family = Family.of(expansion) if expansion else None

    def forward(self, weights: Tensor) -> Tensor:
        weights = torch.as_tensor(weights)
        weights = weights if weights.is_floating_point() else weights.to(torch.get_default_dtype())
        X = _Lookup.apply(weights.detach(), self._solutions)
        if weights.requires_grad and torch.is_grad_enabled():
            ratios = weights / weights.max(-1, keepdim=True).values
            slopes = _Lookup.apply(weights.detach(), self._slopes)
            X = X + ((ratios - ratios.detach())[..., None] * slopes).sum(-2)
        if self.family is None:
            return X
        parameters: Tensor = self.family(X.reshape(-1, self.n_obj))
        return parameters.reshape(*X.shape[:-1], -1).to(X)

    def _solutions(self, weights: Floats) -> Floats:
        return self.predict(checked_weights(weights, self.n_obj))

    def _slopes(self, weights: Floats) -> Floats:
        """By each weight's ratio to the largest; (k, n_obj, n_var). A set jumps at the holes of
        its front, so each is the gentler of the slopes to the two sides."""
        ratios = weights / weights.max(1, keepdims=True)
        X, slopes = self.predict(ratios), []
        for step in STEP * np.eye(self.n_obj):
            up = self.predict(ratios + step) - X
            down = X - self.predict((ratios - step).clip(0))
            gentler = np.abs(down).sum(1) < np.abs(up).sum(1)
            slopes.append(np.where((gentler & (ratios >= step).all(1))[:, None], down, up))
        return np.stack(slopes, axis=1) / STEP


class _Lookup(torch.autograd.Function):
    """Calls a function of NumPy rows, also inside `torch.func`'s transforms."""

    @staticmethod
    def forward(weights: Tensor, function: Predict) -> Tensor:
        rows = torch.atleast_2d(weights).flatten(0, -2).cpu().double().numpy()
        values = function(rows)
        return weights.new_tensor(values).reshape(*weights.shape[:-1], *values.shape[1:])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """The weights come detached, so there is no backward pass to prepare."""

    @staticmethod
    def vmap(info: Any, dims: Any, weights: Tensor, function: Predict) -> tuple[Tensor, int]:
        return _Lookup.apply(weights.movedim(dims[0], 0), function), 0
