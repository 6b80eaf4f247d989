"""A pymoo problem whose objectives are written in torch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from pymoo.core.problem import Problem
from torch import Tensor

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
        device: Where `f` runs. ``PSLAlgorithm(device=...)`` moves the problem, and it stays there.
    """

    #: What training changes in place of the variables, if this stands in for a large module.
    family: torch.nn.Module | None = None

    def __init__(
        self,
        f: Callable[[Tensor], Any],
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
        #: Whether `f` has failed without gradients, as it does if it calls `autograd.grad` itself.
        self._differentiates = False

    def prepared(self, device: str | None, in_the_way: list[str]) -> "TorchProblem":
        """The problem that a run works on. It stays on `device`, where the data of `f` lies, so
        that queries and every later evaluation run there too."""
        self.device = torch.device(device or self.device)
        return self

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """Evaluate with mini-batches drawn from `seed`, and not from the global state."""
        generators = [torch.default_generator, *_generators_of(self.device)]
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)

    def _evaluate(self, x: Floats, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        wants_slopes = any(key in out for key in ("dF", "dG", "dH"))
        values = self.values_and_jacobians(x) if wants_slopes else by_key(self, self._values(x))
        out.update({key: values[key] for key in out if key in values})

    def _values(self, X: Floats) -> Floats:
        """Without a graph, unless `f` cannot do without."""
        if not self._differentiates:
            with suppress(RuntimeError), torch.no_grad():  # a fault of `f` comes up again below
                return _to_numpy(self._outputs(torch.tensor(X)))
        Y = self._traced(lambda: torch.tensor(X), torch.clone)[1]
        self._differentiates = True
        return _to_numpy(Y)

    def values_and_jacobians(self, X: Floats) -> Values:
        leaf, Y = self._traced(lambda: torch.tensor(X), torch.clone)
        units = np.eye(Y.shape[1])[:, None]
        J = np.stack([_to_numpy(self._pulled(leaf, Y, unit)) for unit in units], axis=1)
        return by_key(self, _to_numpy(Y), J)

    def values_and_pullback(self, Z: Tensor, space: Space) -> tuple[Values, Pullback]:
        """For unit variables that are on the device already, and stay there."""
        leaf, Y = self._traced(Z.clone, space.to_raw_tensor, needs_gradient=True)
        return by_key(self, _to_numpy(Y)), partial(self._pulled, leaf, Y)

    def _traced(
        self,
        rows: Callable[[], Tensor],
        to_raw: Callable[[Tensor], Tensor],
        needs_gradient: bool = False,
    ) -> tuple[Tensor, Tensor]:
        with tracing():
            leaf = rows().requires_grad_()
            return leaf, self._outputs(to_raw(leaf), needs_gradient)

    def _pulled(self, leaf: Tensor, Y: Tensor, cotangent: Floats) -> Tensor:
        if not Y.requires_grad:
            return torch.zeros_like(leaf)
        # As a scalar, since `grad_outputs` makes torch import sympy, which takes longer than a
        # run and changes the warning filters.
        with tracing():
            total = (Y * Y.new_tensor(cotangent)).sum()
            return torch.autograd.grad(total, leaf, retain_graph=True, materialize_grads=True)[0]

    def _outputs(self, X: Tensor, needs_gradient: bool = False) -> Tensor:
        """F, G and H side by side."""
        parts = self._checked(self._answer(X), "f", (len(X),), needs_gradient)
        return torch.cat(parts, 1)

    def _answer(self, X: Tensor) -> Any:
        if self.dtype is not None:
            return self.f(X.to(self.device, self.dtype))
        # Layers refuse float64 in many ways, and some devices have none.
        try:
            answer, self.dtype = self.f(X.to(self.device, torch.float64)), torch.float64
        except (RuntimeError, TypeError, ValueError, AssertionError):
            answer, self.dtype = self.f(X.to(self.device, torch.float32)), torch.float32
        return answer

    def _checked(
        self, answer: Any, function: str, rows: tuple[int, ...], needs_gradient: bool
    ) -> list[Tensor]:
        """Those of F, G and H that the problem declares, each of shape (*rows, its count)."""
        counts = dict(zip(KEYS, (self.n_obj, self.n_ieq_constr, self.n_eq_constr), strict=True))
        keys = [key for key, count in counts.items() if count]
        if not isinstance(answer, Mapping | tuple | list):
            answer = [answer]
        if len(answer) != len(keys):
            raise ValueError(
                f"`{function}` returned {len(answer)} parts, but the problem declares "
                f"{', '.join(keys)}. Join the objectives with torch.stack into one tensor of shape "
                f"{(*rows, self.n_obj)}. Declare constraints with n_ieq_constr and n_eq_constr, "
                "and return each of them."
            )
        parts = answer if isinstance(answer, Mapping) else dict(zip(keys, answer, strict=True))
        shaped = []
        for key in keys:
            values, shape = parts.get(key), (*rows, counts[key])
            allowed = [shape, rows] if counts[key] == 1 else [shape]
            returned = (
                f"`{function}` returned {key} as {type(values).__name__} of shape "
                f"{tuple(getattr(values, 'shape', ()))}"
            )
            if not isinstance(values, Tensor) or values.shape not in allowed:
                raise ValueError(f"{returned}, but it must be a tensor of shape {shape}.")
            if needs_gradient and key == "F" and (lacking := _without_gradient(values)):
                raise ValueError(
                    f"{returned} with no gradient in {lacking}, but it must be a tensor of shape "
                    f"{shape} that keeps its gradients. Avoid detach, item, argmax and "
                    "torch.tensor on the way, and join losses with torch.stack."
                )
            shaped.append(values.reshape(shape))
        return shaped


@contextmanager
def tracing() -> Iterator[None]:
    """Record gradients, whichever mode the caller is in."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _without_gradient(F: Tensor) -> str:
    """Names the objectives that are cut off from the graph. A gradient of zero is no fault."""
    if not F.requires_grad:
        return "any objective"
    if F.grad_fn is None or not F.grad_fn.name().startswith(("Stack", "Cat")):
        return ""
    parts = F.grad_fn.next_functions
    return ", ".join(f"part {index}" for index, (node, _) in enumerate(parts) if node is None)


def _generators_of(device: torch.device) -> list[torch.Generator]:
    """Where an accelerator draws its random numbers."""
    if device.type == "mps":
        return [torch.mps._get_default_mps_generator()]
    if device.type not in ("cuda", "xpu"):
        return []
    index = torch.empty(0, device=device).device.index  # this also starts the device
    return [getattr(torch, device.type).default_generators[index]]


def _to_numpy(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()
