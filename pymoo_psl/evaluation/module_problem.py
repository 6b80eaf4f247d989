"""A torch module's parameters as the variables of a problem."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.torch_problem import TorchProblem


class ModuleProblem(TorchProblem):
    """Minimise several losses of `module` over its trainable parameters.

    ``losses(model)`` calls `model` as it would the module, and returns the `n_obj` losses as a
    tensor (with constraints, a dict as for `TorchProblem`). It runs once for a whole batch of
    parameter vectors, so they all see the mini-batch that it draws. The module itself is copied,
    and neither it nor its gradients change.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        losses: Callable[[Callable[..., Any]], Any],
        n_obj: int,
        **kwargs: Any,
    ) -> None:
        self.template, self.losses = copy.deepcopy(module), losses
        trainable = {name: p for name, p in self.template.named_parameters() if p.requires_grad}
        if not trainable:
            raise ValueError("The module has no parameter with requires_grad=True to train.")
        self.shapes = {name: parameter.shape for name, parameter in trainable.items()}
        start = torch.cat([parameter.detach().flatten() for parameter in trainable.values()])
        #: Where training starts, unless `PSLAlgorithm` is given `sampling`.
        self.initial: Floats = start.cpu().double().numpy()
        settings = {"noisy": True, "dtype": start.dtype, "device": start.device} | kwargs
        super().__init__(self._batched, len(start), n_obj, **settings)

    def _parameters(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        parts = x.split([shape.numel() for shape in self.shapes.values()])
        return {n: part.view(s) for (n, s), part in zip(self.shapes.items(), parts, strict=True)}

    def _batched(self, X: torch.Tensor) -> Any:
        def of_one(x: torch.Tensor, buffers: dict[str, torch.Tensor]) -> Any:
            state = self._parameters(x) | buffers
            return self.losses(
                lambda *args, **kwargs: torch.func.functional_call(template, state, args, kwargs)
            )

        template = self.template.to(X.device)
        # Each row gets its own buffers, since batch normalisation writes to them.
        buffers = {name: b.expand(len(X), *b.shape).clone() for name, b in template.named_buffers()}
        return torch.func.vmap(of_one, randomness="same")(X, buffers)

    def module(self, x: ArrayLike) -> torch.nn.Module:
        """A new module with the parameters `x`, such as ``pareto_set.predict(weights)``."""
        x = np.asarray(x, dtype=float)
        if x.shape != (self.n_var,):
            raise ValueError(
                f"`x` has shape {x.shape}, but the module has {self.n_var} trainable parameters. "
                "Pass one solution, such as pareto_set.predict([0.5, 0.5])."
            )
        module = copy.deepcopy(self.template)
        with torch.no_grad():
            for name, values in self._parameters(torch.tensor(x)).items():
                module.get_parameter(name).copy_(values)
        return module
