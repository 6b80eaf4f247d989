"""The table of `verbose=True` and the bar of `progress=True`."""

from typing import Any

import numpy as np
from pymoo.util.display.column import Column
from pymoo.util.display.output import Output
from tqdm import tqdm


class PSLOutput(Output):
    """pymoo's own table would look for the problem's front, which may download it."""

    def __init__(self) -> None:
        super().__init__()
        self.phase, self.n_nds = Column("phase", width=10), Column("n_nds", width=7)
        self.cv_min = Column("cv_min", width=13)
        self.columns += [self.phase, self.n_nds, self.cv_min]

    def update(self, algorithm: Any) -> None:
        super().update(algorithm)
        data = algorithm.driver.training.standing()
        violation = np.maximum(data.closest.C, 0).sum(1)
        self.phase.set(algorithm.driver.activity)
        self.n_nds.set(len(data.best))
        self.cv_min.set(0.0 if len(data.best) else next(iter(violation), None))


class ProgressBar:
    """Stands in for pymoo's bar, which cannot be pickled."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None

    def __getstate__(self) -> dict[str, None]:
        return {"bar": None}

    def set(self, share: float) -> None:
        if self.bar is None:
            self.bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}")
        self.bar.update(max(0, min(100, int(100 * share)) - self.bar.n))

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None
