"""The whole map from weights to solutions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.chain import Chain
from pymoo_psl.model.layers import Layer, forward
from pymoo_psl.model.mesh import CHUNK_ROWS, ROUNDING, Mesh
from pymoo_psl.model.skeleton import Skeleton
from pymoo_psl.model.triangles import Triangles
from pymoo_psl.model.weights import positions_of, ratios_of, weights_for

# Numbers per pass, for solutions of many variables.
CHUNK_NUMBERS = 2**21


def has_range(low: Floats, high: Floats) -> np.ndarray:
    """Whether each objective varies by more than rounding explains."""
    return high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high))


def extremes_of(F: Floats, scaled: Floats) -> Indices:
    """The row that is best in each objective; among equals, the best in the others."""
    return np.where(F.min(0) == F, scaled.sum(1)[:, None], np.inf).argmin(0)


@dataclass(frozen=True, eq=False)
class Network:
    """Weights -> local features -> a linear layer of `codes` -> `layers` -> the box.

    Each feature belongs to an evaluated point of the front, with objectives `F`. Without `layers`,
    its code is the solution itself. With them, the code is the direction that they were trained
    to turn into that solution, measured from `origin` in units of `width`. Either way, weights
    mean the same.
    """

    F: Floats
    links: Indices
    codes: Floats
    layers: tuple[Layer, ...]
    origin: Floats
    width: Floats
    xl: Floats
    xu: Floats

    @cached_property
    def ideal(self) -> Floats:
        return self.F.min(0)

    @cached_property
    def nadir(self) -> Floats:
        return self.F.max(0)

    @cached_property
    def scale(self) -> Floats:
        """Each objective's range over the front; for a constant one, its size."""
        size = np.where(self.nadir == 0, 1.0, np.abs(self.nadir))
        return np.where(has_range(self.ideal, self.nadir), self.nadir - self.ideal, size)

    def scaled(self, F: Floats) -> Floats:
        return (F - self.ideal) / self.scale

    @cached_property
    def mesh(self) -> Mesh:
        return Mesh(positions_of(self.scaled(self.F)), self.links)

    @cached_property
    def extremes(self) -> Indices:
        return extremes_of(self.F, self.scaled(self.F))

    @cached_property
    def surface(self) -> Chain | Triangles | Skeleton:
        """What weights choose from. Beyond three objectives, only links are known to be blends."""
        F = self.scaled(self.F)
        if F.shape[1] > 3:
            return Skeleton(F, np.arange(len(F)), self.links)
        return Triangles(self.mesh, F) if F.shape[1] == 3 else Chain(self.mesh, F)

    def features(self, weights: Floats) -> csr_array:
        """The (k, n_nodes) blend that answers each row of `weights`."""
        nodes, shares = self.surface.blends(ratios_of(weights))
        shares *= shares > ROUNDING
        shares, starts = shares / shares.sum(0), np.arange(0, nodes.size + 1, len(nodes))
        return csr_array((shares.T.ravel(), nodes.T.ravel(), starts), (len(weights), len(self.F)))

    def weights_at(self, positions: Floats) -> Floats:
        """The weights that ask for the points of the front at these positions."""
        if self.F.shape[1] > 2:
            positions = self.mesh.blended(self.scaled(self.F), positions)
        return weights_for(positions)

    def decode(self, codes: Floats) -> Floats:
        """The solutions that `codes` stand for."""
        X = self.origin + self.width * forward(self.layers, codes) if self.layers else codes
        return np.minimum(np.maximum(X, self.xl), self.xu)

    def predict(self, weights: Floats, blends: bool = True) -> Floats:
        """Solutions (k, n_var) for checked weights (k, n_obj); without `blends`, only nodes."""
        X = np.empty((len(weights), len(self.xl)))
        # Beyond a curve, weights may find many pieces equally good, and each takes memory.
        width = max(len(self.xl), len(self.F) * (self.F.shape[1] > 2))
        chunk = max(1, min(CHUNK_ROWS, CHUNK_NUMBERS // width))
        for start in range(0, len(weights), chunk):
            features = self.features(weights[start : start + chunk])
            codes = features @ self.codes if blends else self.codes[features.argmax(1).ravel()]
            X[start : start + chunk] = self.decode(codes)
        return X
