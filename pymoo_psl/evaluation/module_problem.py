"""A torch module's parameters as the variables of a problem."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.torch_problem import TorchProblem

# The most models that run side by side, which bounds the memory of their activations.
MOST_MODELS = 16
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
    mini-batch and the same dropout. Neither the module nor its gradients change.
    """

    def __init__(
        self, module: nn.Module, losses: Callable[[Any], Any], n_obj: int, **kwargs: Any
    ) -> None:
        with torch.inference_mode(False):
            self.scored = _Scored(copy.deepcopy(module), losses)
        named = self.scored.named_parameters()
        trainable = {name: parameter for name, parameter in named if parameter.requires_grad}
        if not trainable:
            raise ValueError("The module has no parameter with requires_grad=True to train.")
        self.shapes = {name: parameter.shape for name, parameter in trainable.items()}
        buffers = dict(self.scored.named_buffers())
        self._buffer_names = list(buffers)
        self._places = _places(self.scored, [*trainable.values(), *buffers.values()])
        start = torch.cat([parameter.detach().flatten() for parameter in trainable.values()])
        #: Where training starts, unless `PSLAlgorithm` is given `sampling`.
        self.initial: Floats = start.cpu().double().numpy()
        #: False once `torch.vmap` has refused the losses; models then run one after another.
        self.vectorised = True
        self._held_as = start.device, start.dtype
        defaults: dict[str, Any] = {"noisy": True, "dtype": start.dtype, "device": start.device}
        super().__init__(self._batched, len(start), n_obj, **defaults | kwargs)

    def module(self, x: ArrayLike) -> nn.Module:
        """A new module with the parameters `x`, such as ``pareto_set.predict(weights)``.

        Batch normalisation in training mode gets new statistics from a few calls of `losses`.
        """
        x = np.asarray(x, dtype=float)
        if x.shape != (self.n_var,):
            raise ValueError(
                f"`x` has shape {x.shape}, but the module has {self.n_var} trainable parameters. "
                "Pass one solution, such as pareto_set.predict([0.5, 0.5])."
            )
        with torch.inference_mode(False), torch.no_grad():
            model = copy.deepcopy(self.scored.model)
            for name, values in self._parameters(torch.tensor(x)).items():
                model.get_parameter(name.removeprefix("model.")).copy_(values)
            self._renew_statistics(model)
        return model

    def _renew_statistics(self, model: nn.Module) -> None:
        kind = nn.modules.batchnorm._NormBase
        norms = [part for part in model.modules() if isinstance(part, kind) and part.training]
        momenta = {norm: norm.momentum for norm in norms if norm.track_running_stats}
        with self.running(str(self._held_as[0]), seed=0):
            for count in range(1, STATISTICS_BATCHES + 1 if momenta else 0):
                for norm in momenta:
                    norm.momentum = 1 / count  # a plain mean, which forgets the old values
                self.scored.losses(model)
        for norm, momentum in momenta.items():
            norm.momentum = momentum

    def _parameters(self, X: Tensor) -> dict[str, Tensor]:
        """One row, or a batch of them, in the shapes of the parameters."""
        parts = X.split([shape.numel() for shape in self.shapes.values()], dim=-1)
        pairs = zip(self.shapes.items(), parts, strict=True)
        return {name: part.reshape(X.shape[:-1] + shape) for (name, shape), part in pairs}

    def _batched(self, X: Tensor) -> Any:
        if self._held_as != (X.device, X.dtype):
            with torch.inference_mode(False):
                self.scored.model.to(X.device, X.dtype)
            self._held_as = X.device, X.dtype
        if self.vectorised:
            with suppress(RuntimeError):  # a fault of the losses themselves comes up again below
                return self._in_parts(X, MOST_MODELS, self._side_by_side)
        answer = self._in_parts(X, 1, self._alone)
        self.vectorised = False
        return answer

    def _in_parts(self, X: Tensor, size: int, run: Callable[[Tensor], Any]) -> Any:
        if len(X) <= size:
            return run(X)
        # Seeding each part alike gives them all the same mini-batch.
        answers, seed = [], int(torch.randint(2**62, (), device="cpu"))
        for part in X.split(size):
            with self.running(None, seed):
                answers.append(run(part))
        return _joined(answers, torch.cat)

    def _state(self, X: Tensor) -> list[Tensor]:
        """The parameters, and buffers for each row, since batch normalisation writes to them."""
        buffers = map(self.scored.get_buffer, self._buffer_names)
        copies = [values.expand(X.shape[:-1] + values.shape).clone() for values in buffers]
        return [*self._parameters(X).values(), *copies]

    def _losses(self, *state: Tensor) -> Any:
        named = {name: state[index] for name, index in self._places.items()}
        return torch.func.functional_call(self.scored, named, (), tie_weights=False)

    def _side_by_side(self, X: Tensor) -> Any:
        return torch.func.vmap(self._losses, randomness="same")(*self._state(X))

    def _alone(self, X: Tensor) -> Any:
        return _joined([self._losses(*self._state(X[0]))], torch.stack)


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


def _joined(answers: list[Any], join: Callable[[list[Tensor]], Tensor]) -> Any:
    """Join tensors, or the matching tensors of dicts or tuples."""
    first = answers[0]
    if isinstance(first, Tensor):
        return join(answers)
    if isinstance(first, Mapping):
        return {key: _joined([answer[key] for answer in answers], join) for key in first}
    if isinstance(first, tuple | list):
        return [_joined(list(parts), join) for parts in zip(*answers, strict=True)]
    raise ValueError(
        f"`losses` returned {type(first).__name__}, but must return tensors that keep their "
        "gradients, such as torch.stack([first_loss, second_loss])."
    )
