"""How alike two rows' values are: a smooth part, and a rough part on a finer scale."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Kernel:
    """``exp(-d / 2) + rough * (1 + s + s**2 / 3) * exp(-s)``, with ``s = fineness * sqrt(5 d)``.

    That is a Gaussian plus a Matérn 5/2 kernel. ``d`` is the squared distance in `lengths`, to
    which an `unordered` variable adds one squared width if its values differ.
    """

    lengths: Floats
    rough: float
    fineness: float
    unordered: Mask

    @property
    def variance(self) -> float:
        return 1 + self.rough

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return self.parts(A, B)[0]

    def parts(self, A: Floats, B: Floats, slopes: bool = False) -> tuple[Floats, ...]:
        """The kernel; with `slopes` also its rough part, and the derivatives of both by -d / 2."""
        d = squared_distances(A, B, self.lengths, self.unordered)
        s = np.sqrt(d)
        s *= -(5**0.5) * self.fineness
        decay = np.exp(np.maximum(s, -60, out=s))  # tinier numbers would slow the algebra down
        decay *= self.rough
        d *= -0.5
        smooth = np.exp(np.maximum(d, -60, out=d), out=d)
        rough = s * s
        rough *= 1 / 3
        linear = np.subtract(1, s, out=s)
        rough += linear
        rough *= decay
        if not slopes:
            return (np.add(smooth, rough, out=smooth),)
        linear *= decay
        linear *= 5 / 3 * self.fineness**2
        return smooth + rough, rough, np.add(smooth, linear, out=smooth), linear

    def by_rows(self, A: Floats, B: Floats, pulls: Floats) -> Floats:
        """The gradient by each row of `A` of a sum whose derivatives by -d / 2 are `pulls`."""
        return (pulls @ B - pulls.sum(1)[:, None] * A) * (~self.unordered / self.lengths**2)

    def by_lengths(self, Z: Floats, pulls: Floats) -> Floats:
        """The same by the logarithm of each length, for symmetric `pulls` among the rows `Z`."""
        centred = Z - Z.mean(0)
        sums = -2 * (self.by_rows(centred, centred, pulls) * centred).sum(0)
        for i in np.flatnonzero(self.unordered):
            sums[i] = np.vdot(pulls, Z[:, i, None] != Z[:, i]) / self.lengths[i] ** 2
        return sums


def squared_distances(A: Floats, B: Floats, lengths: Floats | float, unordered: Mask) -> Floats:
    """(len(A), len(B)), in units of `lengths`."""
    factors = np.ones(len(unordered)) / lengths
    centre, ordered = B[len(B) // 2], factors * ~unordered
    a, b = np.ones((len(A), len(factors) + 2)), np.ones((len(B), len(factors) + 2))
    a[:, 2:], b[:, 2:] = (A - centre) * ordered, (B - centre) * ordered
    a[:, 0], b[:, 1] = (np.einsum("ij,ij->i", x[:, 2:], x[:, 2:]) for x in (a, b))
    b[:, 2:] *= -2
    d = a @ b.T
    for i in np.flatnonzero(unordered):
        d += (np.abs(A[:, i, None] - B[:, i]) > 1e-9) * factors[i] ** 2
    return np.abs(d, out=d)
