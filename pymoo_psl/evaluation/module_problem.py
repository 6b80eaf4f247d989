"""A torch module's parameters as the variables of a problem."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.torch_problem import TorchProblem, tracing
from pymoo_psl.evaluation.variables import MOST_VARIABLES
from pymoo_psl.model.expansion import Expanded

# The most models that run side by side, which bounds the memory of their activations.
MOST_MODELS = 16
# With more trainable parameters, a full copy of them for each trade-off costs too much.
MOST_COPIED = 100_000
# The mini-batches from which a returned module's batch normalisation takes its statistics.
STATISTICS_BATCHES = 20


class _Scored(nn.Module):
    """Makes the losses a forward pass, so that swapped parameters hold for all of their work."""

    def __init__(self, model: nn.Module, losses: Callable[[Any], Any]) -> None:
        super().__init__()
        self.model, self.losses = model, losses

    def forward(self) -> Any:
        return self.losses(self.model)


class ModuleProblem(TorchProblem):
    """Minimise several losses of `module` over its trainable parameters.

    ``losses(model)`` gets a copy of the module, and returns the `n_obj` losses as one tensor (with
    constraints, a dict or tuple as for `TorchProblem`). All the models of a batch see the same
    mini-batch and the same dropout. Neither the module nor its gradients change, and its frozen
    parameters are shared with it, not copied.
    """

    def __init__(
        self, module: nn.Module, losses: Callable[[Any], Any], n_obj: int, **kwargs: Any
    ) -> None:
        self.scored = _Scored(_copied(module), losses)
        if kwargs.get("dtype") is not None:
            with tracing():
                self.scored.model.to(kwargs["dtype"])
        trainable = _trainable(self.scored)
        if not trainable:
            raise ValueError("The module has no parameter with requires_grad=True to train.")
        self._places = _places(self.scored, [*trainable, *self.scored.buffers()])
        #: False once `torch.vmap` has refused the losses; models then run one after another.
        self.vectorised = True
        self._held_on = trainable[0].device
        n_var = sum(part.numel() for part in trainable)
        double = any(part.dtype == torch.float64 for part in trainable)
        kwargs["dtype"] = torch.float64 if double else torch.float32
        defaults: dict[str, Any] = {"noisy": True, "device": self._held_on}
        super().__init__(self._batched, n_var, n_obj, **defaults | kwargs)

    @property
    def trainable(self) -> list[Tensor]:
        """The module's trainable tensors as they were given, on the problem's device."""
        if self._held_on != self.device:
            with tracing():
                self.scored.model.to(self.device)
            self._held_on = self.device
        return _trainable(self.scored)

    @property
    def initial(self) -> Floats:
        """Where training starts, unless `PSLAlgorithm` is given `sampling`."""
        return (
            torch.cat([part.detach().cpu().flatten() for part in self.trainable]).double().numpy()
        )

    def evaluate(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(np.asarray(X) if isinstance(X, Expanded) else X, *args, **kwargs)

    def module(self, x: ArrayLike) -> nn.Module:
        """A new module with the parameters `x`, such as ``pareto_set.predict(weights)``.

        Batch normalisation in training mode gets new statistics from a few calls of `losses`.
        """
        x = np.asarray(x.detach().cpu() if isinstance(x, Tensor) else x)
        if x.shape != (self.n_var,):
            raise ValueError(
                f"`x` has shape {x.shape}, but the module has {self.n_var} trainable parameters. "
                "Pass one solution, such as pareto_set.predict([0.5, 0.5])."
            )
        sizes = [part.numel() for part in self.trainable]
        model = _copied(self.scored.model)
        with tracing():
            for part, values in zip(_trainable(model), np.split(x, np.cumsum(sizes)), strict=False):
                part.detach().copy_(torch.tensor(values).reshape(part.shape))
            self._renew_statistics(model)
        return model

    def _renew_statistics(self, model: nn.Module) -> None:
        kind = nn.modules.batchnorm._NormBase
        norms = [part for part in model.modules() if isinstance(part, kind) and part.training]
        momenta = {norm: norm.momentum for norm in norms if norm.track_running_stats}
        with self.running(seed=0):
            for count in range(1, STATISTICS_BATCHES + 1 if momenta else 0):
                for norm in momenta:
                    norm.momentum = 1 / count  # a plain mean, which forgets the old values
                self.scored.losses(model)
        for norm, momentum in momenta.items():
            norm.momentum = momentum

    def prepared(self, device: str | None, in_the_way: list[str]) -> TorchProblem:
        """Also check the losses on one mini-batch. For a large module a problem of mixing shares
        stands in, unless settings are `in_the_way` that need rows of all its parameters."""
        super().prepared(device, in_the_way)
        with tracing(), self.running(seed=0):
            parameters = [part.detach().requires_grad_() for part in self.trainable]
            total = self.outputs_at(parameters, needs_gradient=True).sum()
            if all(g is None for g in torch.autograd.grad(total, parameters, allow_unused=True)):
                raise ValueError(
                    f"`losses` returned a tensor of shape ({self.n_obj},) with no gradient by the "
                    f"({self.n_var},) trainable parameters. Compute it from the model that "
                    "`losses` is given, not from the original module."
                )
        in_the_way = in_the_way + [key for key in ("xl", "xu") if getattr(self, key) is not None]
        if in_the_way and self.n_var > MOST_VARIABLES:
            raise ValueError(
                f"The module has {self.n_var:,} trainable parameters, but `{in_the_way[0]}` works "
                f"with at most {MOST_VARIABLES:,}. Leave it out, or freeze more of the module."
            )
        if in_the_way or self.n_var <= MOST_COPIED:
            return self
        from pymoo_psl.evaluation.shared_problem import SharedProblem

        return SharedProblem(self)

    def outputs_at(self, parameters: Iterable[Tensor], needs_gradient: bool = False) -> Tensor:
        """F, G and H of one model, side by side, from the values of each trainable tensor."""
        return self._losses(*self._state(parameters, ()), needs_gradient=needs_gradient)

    def in_turn(self, parts: Sequence[Tensor], run: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """`run` on each part, with the same mini-batch for all."""
        answers, seed = [], int(torch.randint(2**62, (), device="cpu"))
        for part in parts:
            with self.running(seed):
                answers.append(run(part))
        return answers

    def by_kind(self, Y: Tensor) -> list[Tensor]:
        counts = self.n_obj, self.n_ieq_constr, self.n_eq_constr
        return list(Y.split([count for count in counts if count], dim=1))

    def _batched(self, X: Tensor) -> list[Tensor]:
        if self.vectorised and self.n_var <= MOST_COPIED:
            with suppress(Exception):  # a fault of the losses themselves comes up again below
                parts = X.split(MOST_MODELS)
                return self.by_kind(torch.cat(self.in_turn(parts, self._side_by_side)))
        Y = torch.stack(self.in_turn(X.unbind(), lambda x: self.outputs_at(self._split(x))))
        self.vectorised = False
        return self.by_kind(Y)

    def _side_by_side(self, X: Tensor) -> Tensor:
        state = self._state(self._split(X), (len(X),))
        return torch.func.vmap(self._losses, randomness="same")(*state)

    def _split(self, X: Tensor) -> tuple[Tensor, ...]:
        return X.split([part.numel() for part in self.trainable], dim=-1)

    def _state(self, parameters: Iterable[Tensor], rows: tuple[int, ...]) -> list[Tensor]:
        """The parameters, and buffers for each row, since batch normalisation writes to them."""
        pairs = zip(parameters, self.trainable, strict=True)
        return [
            *(values.reshape(rows + part.shape).to(part.dtype) for values, part in pairs),
            *(values.expand(rows + values.shape).clone() for values in self.scored.buffers()),
        ]

    def _losses(self, *state: Tensor, needs_gradient: bool = False) -> Tensor:
        named = {name: state[index] for name, index in self._places.items()}
        answer = torch.func.functional_call(self.scored, named, (), tie_weights=False)
        return torch.cat(self._checked(answer, "losses", (), needs_gradient))


def _trainable(module: nn.Module) -> list[Tensor]:
    return [part for part in module.parameters() if part.requires_grad and part.numel()]


def _copied(module: nn.Module) -> nn.Module:
    """A copy whose frozen parameters are new views of the same memory."""
    with tracing():
        views = {
            id(part): nn.Parameter(part.detach(), requires_grad=False)
            for part in module.parameters()
            if not part.requires_grad
        }
        return copy.deepcopy(module, views)


def _places(module: nn.Module, state: list[Tensor]) -> dict[str, int]:
    """Each attribute that holds a tensor of `state`, with its index; tied weights have several.

    `functional_call` could find the ties itself, but would search anew at every step.
    """
    indices = {id(tensor): index for index, tensor in enumerate(state)}
    return {
        name: indices[id(tensor)]
        for prefix, part in module.named_modules()
        for named in (part.named_parameters, part.named_buffers)
        for name, tensor in named(prefix, recurse=False, remove_duplicate=False)
        if id(tensor) in indices
    }
