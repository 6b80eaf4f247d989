"""The weights' answers among two objectives."""

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.mesh import Mesh


class Chain:
    """The nodes of a `mesh`, whose scaled objectives are `F`, in their order along the front."""

    def __init__(self, mesh: Mesh, F: Floats) -> None:
        order = np.lexsort(F.T[::-1])
        # A link's middle may have been beaten since it was checked.
        order = order[np.diff(np.minimum.accumulate(F[order, 1]), prepend=np.inf) < 0]
        # Each node, and the next. The last one follows itself.
        self.ends = np.stack([order, np.append(order[1:], order[-1])])
        here, there = F[self.ends]
        self.starts = here[:, 0] - here[:, 1]
        self.lengths = np.maximum(there[:, 0] - there[:, 1] - self.starts, 1e-300)
        self.linked = (mesh.linked[order] == self.ends[1, :, None]).any(1)
        #: Across a hole, where both ends fall equally short of what is asked.
        self.turns = there[:, 0] - here[:, 1]

    def blends(self, ratios: Floats) -> tuple[Indices, Floats]:
        """For each column of the weights' `ratios`, two nodes and their shares."""
        asked = ratios[1] - ratios[0]
        step = self.starts[1:].searchsorted(asked, side="right")
        along = ((asked - self.starts.take(step)) / self.lengths.take(step)).clip(0, 1)
        along = np.where(self.linked.take(step), along, asked > self.turns.take(step))
        return self.ends.take(step, axis=1), np.stack([1 - along, along])
