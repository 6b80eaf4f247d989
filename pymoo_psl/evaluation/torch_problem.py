"""A pymoo problem whose objectives are written in torch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Pullback
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.routes import KEYS, Values, by_key


class TorchProblem(Problem):
    """Minimise ``f``, which maps a tensor (k, n_var) to objectives (k, n_obj), row by row.

    With constraints, declare ``n_ieq_constr`` or ``n_eq_constr`` and return a dict with pymoo's
    keys ``"F"``, ``"G"`` and ``"H"``, or a tuple in that order. Any pymoo algorithm can solve it;
    `PSLAlgorithm` also uses its gradients.

    Args:
        noisy: Whether `f` answers differently each time, as with mini-batches. By default, two
            evaluations find out.
        dtype: What `f` is given. By default float64, or float32 if `f` refuses that.
        device: Where `f` runs, unless `PSLAlgorithm` is given a device.
    """

    def __init__(
        self,
        f: Callable[[torch.Tensor], Any],
        n_var: int,
        n_obj: int,
        xl: Any = None,
        xu: Any = None,
        *,
        noisy: bool | None = None,
        dtype: torch.dtype | None = None,
        device: str | torch.device = "cpu",
        **kwargs: Any,
    ) -> None:
        super().__init__(n_var=n_var, n_obj=n_obj, xl=xl, xu=xu, **kwargs)
        self.f, self.noisy, self.dtype, self.device = f, noisy, dtype, torch.device(device)

    @contextmanager
    def running(self, device: str | None, seed: int) -> Iterator[None]:
        """Evaluate on `device`, with mini-batches drawn from `seed` and not the global state."""
        own, chosen = self.device, torch.device(device or self.device)
        generators = [torch.default_generator]
        if chosen.type == "cuda":
            index = torch.empty(0, device=chosen).device.index  # this also starts CUDA
            generators.append(torch.cuda.default_generators[index])
        states = [generator.get_state() for generator in generators]
        try:
            self.device = chosen
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            self.device = own
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)

    def _evaluate(self, x: Floats, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        if any(key.startswith("d") for key in out):
            values = self.values_and_jacobians(x)
        else:
            with torch.no_grad():
                values = by_key(self, _to_numpy(self._outputs(torch.tensor(x))))
        out.update({key: values[key] for key in out if key in values})

    def values_and_jacobians(self, X: Floats) -> Values:
        Y, pull = self._traced(lambda: torch.tensor(X), lambda X: X)
        J = [_to_numpy(pull(np.tile(unit, (len(X), 1)))) for unit in np.eye(Y.shape[1])]
        return by_key(self, Y, np.stack(J, axis=1))

    def values_and_pullback(self, Z: torch.Tensor, space: Space) -> tuple[Values, Pullback]:
        """For unit variables that are on the device already, and stay there."""
        Y, pull = self._traced(Z.clone, space.to_raw_tensor)
        return by_key(self, Y), pull

    def _traced(
        self, rows: Callable[[], torch.Tensor], to_raw: Callable[[torch.Tensor], torch.Tensor]
    ) -> tuple[Floats, Pullback]:
        with torch.inference_mode(False), torch.enable_grad():
            leaf = rows().requires_grad_()
            Y = self._outputs(to_raw(leaf))

        def pull(cotangent: Floats) -> torch.Tensor:
            if not Y.requires_grad:
                return torch.zeros_like(leaf)
            # As a scalar, since `grad_outputs` makes torch import sympy, which takes longer than
            # a run and changes the warning filters.
            with torch.inference_mode(False), torch.enable_grad():
                total = (Y * torch.as_tensor(cotangent).to(Y)).sum()
                return torch.autograd.grad(total, leaf, retain_graph=True, materialize_grads=True)[
                    0
                ]

        return _to_numpy(Y), pull

    def _outputs(self, X: torch.Tensor) -> torch.Tensor:
        """F, G and H side by side."""
        if self.dtype is None:
            try:
                answer, self.dtype = self.f(X.to(self.device, torch.float64)), torch.float64
            except RuntimeError as error:
                if "double" not in str(error).lower():
                    raise
                answer, self.dtype = self.f(X.to(self.device, torch.float32)), torch.float32
        else:
            answer = self.f(X.to(self.device, self.dtype))
        counts = dict(zip(KEYS, (self.n_obj, self.n_ieq_constr, self.n_eq_constr), strict=True))
        keys = [key for key, count in counts.items() if count]
        if not isinstance(answer, Mapping | tuple | list):
            answer = [answer]
        if len(answer) != len(keys):
            raise ValueError(
                f"`f` returned {len(answer)} parts, but the problem declares {', '.join(keys)}. "
                "Declare constraints with n_ieq_constr and n_eq_constr, and return each of them."
            )
        parts = answer if isinstance(answer, Mapping) else dict(zip(keys, answer, strict=True))
        return torch.cat([_columns(parts.get(key), key, len(X), counts[key]) for key in keys], 1)


def _columns(values: Any, key: str, k: int, count: int) -> torch.Tensor:
    shapes = [(k, count), (k,)] if count == 1 else [(k, count)]
    if isinstance(values, torch.Tensor) and values.shape in shapes:
        return values.reshape(k, count)
    raise ValueError(
        f"`f` returned {key} as {type(values).__name__} of shape "
        f"{tuple(getattr(values, 'shape', ()))}, but it must be a tensor of shape ({k}, {count})."
    )


def _to_numpy(values: torch.Tensor) -> Floats:
    return values.detach().cpu().double().numpy()
