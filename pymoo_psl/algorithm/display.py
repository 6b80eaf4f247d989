"""The table of `verbose=True` and the bar of `progress=True`."""

import time
from typing import Any

import numpy as np
from pymoo.util.display.column import Column
from pymoo.util.display.output import Output
from tqdm import tqdm

from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import volume
from pymoo_psl.core.scale import Scale


class Hypervolume:
    """Of the best rows so far, in a box that the first feasible rows fix, so that it only grows."""

    def __init__(self) -> None:
        self.box: Scale | None = None
        self.value: float | None = None

    def update(self, data: Data) -> float | None:
        if len(data.best):
            if self.box is None:
                size = np.maximum(data.scale.range, data.spread[: data.best.n_obj])
                self.box = Scale(data.best.F.min(0), size)
            # The best rows are thinned, and beyond four objectives the volume is an estimate.
            self.value = max(self.value or 0.0, volume(self.box(data.best.F)))
        return self.value


class TimeLeft:
    """From the pace of the termination's progress. Rows from a journal say nothing about that."""

    def __init__(self) -> None:
        self.since: tuple[float, float] | None = None
        self.share, self.n_replayed = 0.0, 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"share": np.inf}  # so that a resumed run measures anew

    def update(self, algorithm: Any) -> str:
        now, share = time.time(), min(1.0, algorithm.termination.perc)
        n_replayed = algorithm.driver.records.n_replayed
        if n_replayed > self.n_replayed or (self.since is not None and share < self.share):
            self.since = now, share
        self.since = then, share_then = self.since or (algorithm.start_time, 0.0)
        self.share, self.n_replayed = share, n_replayed
        if share <= share_then:
            return "?"
        return str(tqdm.format_interval((now - then) * (1 - share) / (share - share_then)))


class PSLOutput(Output):
    """pymoo's own table would look for the problem's front, which may download it."""

    def __init__(self) -> None:
        super().__init__()
        self.phase, self.n_nds = Column("phase", width=10), Column("n_nds", width=7)
        self.cv_min, self.hv = Column("cv_min", width=13), Column("hypervolume", width=13)
        self.left = Column("time left", width=11)
        self.columns += [self.phase, self.n_nds, self.cv_min, self.hv, self.left]
        self.hypervolume, self.time_left = Hypervolume(), TimeLeft()

    def update(self, algorithm: Any) -> None:
        super().update(algorithm)
        data = algorithm.driver.training.standing()
        violation = np.maximum(data.closest.C, 0).sum(1)
        self.phase.set(algorithm.driver.activity)
        self.n_nds.set(len(data.best))
        self.cv_min.set(0.0 if len(data.best) else next(iter(violation), None))
        self.hv.set(self.hypervolume.update(data))
        self.left.set(self.time_left.update(algorithm))


class WithProgressBar:
    """A display with a bar. pymoo's own bar cannot be pickled."""

    def __init__(self, display: Any) -> None:
        self.display, self.hypervolume, self.time_left = display, Hypervolume(), TimeLeft()
        self.bar: tqdm | None = None
        self.shown_at = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"bar": None}

    def __call__(self, algorithm: Any) -> None:
        self.display(algorithm)
        if self.bar is None:
            self.bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}{postfix}")
        left, share = self.time_left.update(algorithm), min(1.0, algorithm.termination.perc)
        if share == 1 or time.time() - self.shown_at > self.bar.mininterval:
            value = self.hypervolume.update(algorithm.driver.training.standing())
            found = "nothing feasible" if value is None else f"hypervolume {value:.6g}"
            self.bar.n, self.shown_at = max(self.bar.n, int(100 * share)), time.time()
            self.bar.set_postfix_str(f"{left} left, {found}")

    def finalize(self) -> None:
        self.display.finalize()
        if self.bar is not None:
            self.bar.close()
        self.bar = None
