"""The model of one output: warps, a process, and errors that match the rows left out."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.surrogate.fitting import Evidence, Parts
from pymoo_psl.surrogate.process import Process

# A process takes its settings as certain. Fitted to noisy values they are not, and its errors were
# measured to be this many times too small.
NOISY_DOUBT = 1.3


@dataclass(frozen=True, eq=False)
class OutputModel:
    #: The rows that it has learned from.
    Z: Floats
    settings: Floats
    parts: Parts
    process: Process
    #: The variance of the warped output that the process leaves unexplained, though it is no noise.
    floor: float
    #: By how much the rows left out show the process's deviations to be too small.
    doubt: float
    #: The root mean square of their errors, without their noise, in the output's units.
    error: float
    #: Their median error, as a warped value.
    usual_miss: float

    @classmethod
    def of(cls, evidence: Evidence, settings: Floats, near: Mask) -> "OutputModel":
        """Errors are measured on the rows `near` the front."""
        parts = evidence.parts(settings)
        process = evidence.process(parts)
        misses, expected = (values[near] for values in process.left_out())
        doubt, t = max(1.0, _rms(misses / (expected + 1e-300))), parts.warp(evidence.y[near])
        noise = process.scale**2 * parts.nugget
        if evidence.noisy:
            doubt *= NOISY_DOUBT
            misses = doubt * np.sqrt(np.abs(expected**2 - noise * evidence.variances[near]))
        low, high = evidence.y.min(), evidence.y.max()  # beyond all values, a warp may explode
        error = _rms(
            evidence.y[near] - parts.warp.inverse(t - misses).clip(2 * low - high, 2 * high - low)
        )
        floor = 0 if evidence.noisy else noise
        return cls(
            evidence.Z, settings, parts, process, floor, doubt, error, np.median(np.abs(misses))
        )

    @property
    def unexplained(self) -> float:
        """The `floor` as a deviation near the warp's centre, in the output's units."""
        return self.floor**0.5 * self.parts.warp.width

    def predict(self, Z: Floats, sds: float = 1) -> tuple[Floats, Floats]:
        """The median, and the standard error that fits the value `sds` of them above it."""
        t, deviation = self.process.predict(self.parts.bends(Z), self.floor)
        median, bound = self.parts.warp.inverse(np.stack([t, t + sds * self.doubt * deviation]))
        return median, (bound - median) / sds

    def bound(self, Z: Floats, sds: float) -> Floats:
        """The value that is `sds` standard errors above the median."""
        t, deviation = self.process.predict(self.parts.bends(Z), self.floor)
        return self.parts.warp.inverse(t + sds * self.doubt * deviation)

    def bound_with_gradient(self, Z: Floats, sds: float) -> tuple[Floats, Floats]:
        bends, warp = self.parts.bends, self.parts.warp
        t, gradient = self.process.with_gradient(bends(Z), self.floor, sds * self.doubt)
        return warp.inverse(t), gradient * bends.slopes(Z) * warp.stretch(t)[:, None]

    def covariance(self, Z: Floats) -> Floats:
        """Among the warped signal's values at the rows, in the units of the nugget."""
        return self.process.covariance(self.parts.bends(Z))


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
