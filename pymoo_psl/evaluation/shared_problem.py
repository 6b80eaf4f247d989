"""A large module's trade-offs as mixtures of one shared base and low-rank differences."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.module_problem import MOST_COPIED, ModuleProblem
from pymoo_psl.evaluation.torch_problem import TorchProblem, tracing
from pymoo_psl.model.expansion import Expansion, Terms

# The rank of each objective's difference from the base, per tensor.
RANK = 16
# Steps are this many times as long as the base's: those of the differences, which change a layer
# in only a few of its directions, and those of the shares, which have to move by about one.
DIFFERENCE_GAIN, SHARE_GAIN = 2.0, 32.0


class Family(nn.Module):
    """Mixing shares (k, n_obj) -> parameters (k, n_var). `Terms` has the formula and shapes."""

    def __init__(self, tensors: Iterable[Terms]) -> None:
        super().__init__()
        start, *others = zip(*tensors, strict=True)
        self.start = nn.ParameterList(start).requires_grad_(False)
        self.moved, self.shares, self.left, self.right = map(nn.ParameterList, others)

    @classmethod
    def of(cls, expansion: Expansion) -> "Family":
        """A frozen one, which shares the expansion's memory."""
        family = cls(
            Terms._make(torch.from_numpy(part) for part in terms) for terms in expansion.tensors()
        )
        return family.requires_grad_(False)

    def terms(self) -> Iterator[Terms]:
        return map(Terms, self.start, self.moved, self.shares, self.left, self.right)

    def tensors(self, mix: Tensor) -> Iterator[Tensor]:
        """The flattened tensors of one mixture."""
        for terms in self.terms():
            start, moved = terms.start, terms.moved
            share, left, right = terms.at(mix.to(start))
            if len(start) == len(left) * right.shape[1]:
                # Temporaries would add half as much again to a run's peak memory.
                start, moved = start.view(len(left), -1), moved.view(len(left), -1)
                yield start.addcmul(moved, share).addmm_(left, right).flatten()
            else:
                yield start.addcmul(moved, share) + (left @ right).flatten()[: len(start)]

    def forward(self, mixes: Tensor) -> Tensor:
        return torch.stack([torch.cat([*self.tensors(mix)]) for mix in mixes])


class TrainableFamily(Family):
    """All mixtures begin as the tensors `start`, which are not copied. Its parameters are scaled
    so that one rate suits them all."""

    def __init__(self, start: Sequence[Tensor], n_obj: int, dtype: torch.dtype | None) -> None:
        rng, tensors = np.random.default_rng(0), []
        for part in start:
            flat = part.detach().flatten().to(dtype=dtype)
            rows, columns, rank = _folded(part.shape, n_obj)
            size = columns**-0.5 if columns > rank else rank**-0.5 / DIFFERENCE_GAIN
            right = flat.new_tensor(size * rng.choice([-1, 1], (n_obj, rank, columns)))
            shapes = flat.shape, (n_obj,), (rows, n_obj, rank)
            moved, shares, left = (flat.new_zeros(shape) for shape in shapes)
            tensors.append(Terms(flat, moved, shares, left, right))
        super().__init__(tensors)
        #: The last `expansion`. Whoever changes the parameters resets it.
        self.copied: Expansion | None = None

    def terms(self) -> Iterator[Terms]:
        """What the shares have in common multiplies the way moved, so that no solution is too far
        for the rate."""
        for terms in super().terms():
            shares = SHARE_GAIN * terms.shares
            common = shares.mean()
            # It only speeds up. Unlike `abs`, this has a slope at zero.
            shares = torch.where(common < 0, -common, common).exp() * (1 + shares - common)
            yield terms._replace(shares=shares, left=DIFFERENCE_GAIN * terms.left)

    @torch.no_grad()
    def expansion(self) -> Expansion:
        """A copy in NumPy."""
        if self.copied is None:
            tensors = list(self.terms())
            shapes = [(len(t.start), len(t.left), *t.right.shape[:0:-1]) for t in tensors]
            joined = (
                np.concatenate([part.detach().cpu().numpy().ravel() for part in parts])
                for parts in zip(*tensors, strict=True)
            )
            self.copied = Expansion(np.array(shapes), Terms._make(joined))
        return self.copied


class SharedProblem(TorchProblem):
    """Stands in for a `ModuleProblem`. Its variables are the mixing shares of `family`, which is
    what training changes, so nothing else has to hold rows of parameters."""

    family: Family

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
                self.family = TrainableFamily(whole.trainable, m, whole.dtype)
            else:
                self.family = Family.of(expansion)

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
        if self.family.start[0].device != self.device:  # a result's stays on the host until needed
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
