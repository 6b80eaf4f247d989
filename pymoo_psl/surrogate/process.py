"""A Gaussian process with a constant mean, conditioned on rows.

========  =======  ===========================================
Z         (k, n)   rows of unit variables
t         (k,)     their values
nuggets   (k,)     each value's noise, as a variance over `scale` squared
========  =======  ===========================================

After Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), chapters 2 and 5.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from pymoo_psl.arrays import Floats
from pymoo_psl.surrogate.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Process:
    kernel: Kernel
    Z: Floats
    #: The inverse of the covariance's lower Cholesky factor.
    whitener: Floats
    #: The mean and the size of the signal that are most likely.
    level: float
    scale: float
    #: The inverse covariance times ``t - level``.
    weights: Floats

    @classmethod
    def of(
        cls, kernel: Kernel, Z: Floats, t: Floats, nuggets: Floats, K: Floats | None = None
    ) -> "Process":
        """`K`, if given, is ``kernel(Z, Z)``, and is overwritten."""
        K = kernel(Z, Z) if K is None else K
        diagonal, jitter = np.einsum("ii->i", K), 1e-11 * kernel.variance
        diagonal += nuggets
        while (factored := lapack.dpotrf(K.T, lower=1))[1]:
            diagonal += (jitter := 10 * jitter)
        whitener = lapack.dtrtri(factored[0], lower=1, overwrite_c=1)[0]
        ones, white = whitener.sum(1), whitener @ (t - t.mean())
        shift = ones @ white / (ones @ ones)
        white -= shift * ones
        scale = np.sqrt(white @ white / len(t))
        return cls(kernel, Z, whitener, t.mean() + shift, scale, white @ whitener)

    def _whitened(self, K: Floats) -> Floats:
        return blas.dtrmm(1.0, self.whitener, K.T, lower=1, overwrite_b=1).T

    def _deviation(self, white: Floats, floor: float) -> Floats:
        left = self.kernel.variance - np.einsum("ij,ij->i", white, white)
        return np.sqrt(self.scale**2 * np.abs(left) + floor + 1e-200)

    def predict(self, Z: Floats, floor: float = 0) -> tuple[Floats, Floats]:
        """The signal's mean, and its standard deviation with the variance `floor` added."""
        K = self.kernel(Z, self.Z)
        return self.level + K @ self.weights, self._deviation(self._whitened(K), floor)

    def with_gradient(self, Z: Floats, floor: float, sds: float) -> tuple[Floats, Floats]:
        """The mean plus `sds` standard deviations, and its gradient."""
        K, _, slopes, _ = self.kernel.parts(Z, self.Z, slopes=True)
        value, pulls = self.level + K @ self.weights, self.weights
        if sds:
            white = self._whitened(K)
            deviation = self._deviation(white, floor)
            value += sds * deviation
            solved = blas.dtrmm(1.0, self.whitener, white.T, lower=1, trans_a=1, overwrite_b=1).T
            pulls = pulls - solved * (sds * self.scale**2 / deviation)[:, None]
        slopes *= pulls
        return value, self.kernel.by_rows(Z, self.Z, slopes)

    def covariance(self, Z: Floats) -> Floats:
        """Of the signal at `Z`, over `scale` squared."""
        white = self._whitened(self.kernel(Z, self.Z))
        return self.kernel(Z, Z) - white @ white.T

    def left_out(self) -> tuple[Floats, Floats]:
        """By how much each value exceeds what the others predict, and the deviation expected."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.weights / precision, self.scale / np.sqrt(precision)
