"""A large module's trade-offs as mixtures of one shared base and low-rank differences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.module_problem import MOST_COPIED, ModuleProblem
from pymoo_psl.evaluation.torch_problem import TorchProblem, tracing
from pymoo_psl.model.expansion import Expansion, mixed

# The rank of each objective's difference from the base, per tensor.
RANK = 8
# A step of the differences is this many times as long as one of the base. It changes a layer in
# only a few of its directions, so they would otherwise lag far behind.
GAIN = 8.0


class LowRankFamily(nn.Module):
    """Mixing shares (k, n_obj) -> parameters (k, n_var). `mixed` has the formula and shapes."""

    def __init__(self, tensors: Sequence[Sequence[Tensor]], gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain
        self.base, self.left, self.right = map(nn.ParameterList, zip(*tensors, strict=True))

    @classmethod
    def around(
        cls, start: Sequence[Tensor], n_obj: int, dtype: torch.dtype | None
    ) -> "LowRankFamily":
        """All mixtures start as the tensors `start`."""
        rng, tensors = np.random.default_rng(0), []
        for part in start:
            base = part.detach().flatten().to(dtype=dtype, copy=True)
            rows, columns, rank = _folded(part.shape, n_obj)
            size = 1 / math.sqrt(columns) if columns > rank else 1 / (GAIN * math.sqrt(rank))
            right = size * rng.choice([-1, 1], (n_obj, rank, columns))
            tensors.append((base, base.new_zeros(rows, n_obj, rank), base.new_tensor(right)))
        return cls(tensors, GAIN)

    @classmethod
    def of(cls, expansion: Expansion, n_obj: int) -> "LowRankFamily":
        """It shares the expansion's memory."""
        return cls([[*map(torch.from_numpy, parts)] for parts in expansion.tensors(n_obj)])

    def expansion(self) -> Expansion:
        """A copy in NumPy."""
        shapes = [
            (len(base), len(left), right.shape[2], right.shape[1])
            for base, left, right in zip(self.base, self.left, self.right, strict=True)
        ]
        base, left, right = (
            torch.cat([part.detach().flatten() for part in parts]).cpu().numpy()
            for parts in (self.base, self.left, self.right)
        )
        return Expansion(np.array(shapes), base, left, self.gain * right)

    def tensors(self, mix: Tensor) -> Iterator[Tensor]:
        """The flattened tensors of one mixture."""
        for base, left, right in zip(self.base, self.left, self.right, strict=True):
            yield mixed(base, left, right, self.gain * mix.to(base))

    def forward(self, mixes: Tensor) -> Tensor:
        return torch.stack([torch.cat([*self.tensors(mix)]) for mix in mixes])


class SharedProblem(TorchProblem):
    """Stands in for a `ModuleProblem`. Its variables are the mixing shares of `family`, which is
    what training changes, so nothing else has to hold rows of parameters."""

    family: LowRankFamily

    def __init__(self, whole: ModuleProblem, expansion: Expansion | None = None) -> None:
        m = whole.n_obj
        super().__init__(
            self._mixtures, m, m, 0, 1, noisy=True, dtype=whole.dtype, device=whole.device,
            n_ieq_constr=whole.n_ieq_constr, n_eq_constr=whole.n_eq_constr,
        )  # fmt: skip
        self.whole = whole
        self.variable_names = [f"mix{index}" for index in range(m)]
        for name in ("objective_names", "constraint_names", "maximize"):
            if hasattr(whole, name):
                setattr(self, name, getattr(whole, name))
        with tracing():
            if expansion is None:
                self.family = LowRankFamily.around(whole.trainable, m, whole.dtype)
            else:
                self.family = LowRankFamily.of(expansion, m).requires_grad_(False)

    @classmethod
    def of(cls, whole: object, expansion: Expansion, origin: str) -> "SharedProblem":
        """For a set that was saved at `origin`, once `whole` is known to fit it."""
        sizes = expansion.shapes[:, 0].tolist()
        if not isinstance(whole, ModuleProblem) or [p.numel() for p in whole.trainable] != sizes:
            raise ValueError(
                f"{origin} was learned on a module with {expansion.n_var:,} trainable parameters "
                f"in {len(sizes):,} tensors. Pass a ModuleProblem of such a module, or none."
            )
        return cls(whole, expansion)

    def _mixtures(self, mixes: Tensor) -> list[Tensor]:
        whole = self.whole
        if self.family.base[0].device != self.device:  # a result's stays on the host until needed
            with tracing():
                self.family.to(self.device)
        rows = whole.in_turn(mixes.unbind(), lambda mix: whole.outputs_at(self.family.tensors(mix)))
        return whole.by_kind(torch.stack(rows))

    def _pulled(self, leaf: Tensor, Y: Tensor, cotangent: Floats) -> Tensor:
        """Each row's weighted outputs, with their graph: the family's gradients are too large to
        hand over row by row."""
        with tracing():
            return (Y * Y.new_tensor(cotangent)).sum(1)


def _folded(shape: torch.Size, n_obj: int) -> tuple[int, int, int]:
    """A tensor as a matrix: its rows and columns, and the rank of its differences."""
    size = shape.numel()
    rows = shape[0] if shape else 1
    if size > MOST_COPIED and min(rows, size // rows) < 4 * n_obj * RANK:
        rows = math.isqrt(size)  # so thin a matrix would be no larger than its factors
    columns = math.ceil(size / rows)
    return rows, columns, min(RANK, rows, columns)
