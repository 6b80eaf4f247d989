"""A population of a large model's solutions, which never holds all of their parameters."""

from typing import Any

import numpy as np
from pymoo.core.population import Population

from pymoo_psl.model.expansion import Expanded


class ExpandedPopulation(Population):
    """Each individual's `X` is `Expanded`, and so is that of all of them."""

    def get(self, *keys: str, **options: Any) -> Any:
        plain = self.view(Population)
        values = [
            self._rows() if key == "X" and len(self) else plain.get(key, **options) for key in keys
        ]
        return values[0] if len(keys) == 1 else tuple(values)

    def _rows(self) -> Expanded:
        return Expanded(self[0].X.expansion, np.array([one.X.mixes for one in self]))
