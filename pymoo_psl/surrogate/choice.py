"""Choosing the rows to evaluate next."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import log_ndtr

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.tuning import OTHER_SCALE
from pymoo_psl.model.spread import row_keys
from pymoo_psl.surrogate.candidates import descended, restored, varied
from pymoo_psl.surrogate.fitting import FLOOR_ROWS
from pymoo_psl.surrogate.gain import Region
from pymoo_psl.surrogate.kernel import squared_distances
from pymoo_psl.surrogate.models import Surrogate
from pymoo_psl.surrogate.sites import unseen

# Candidates at first: variations of good rows, and random rows. Then rounds of so many more.
VARIED, RANDOM, ROUNDS, PER_ROUND = 250, 50, 4, 80
# The candidates that a round varies, and that are kept for the next choice, besides the batch's.
PARENTS, KEPT = 8, 40
# A choice looks this share of the ranges beyond the front, without its ends that gain less than
# this share of what they cost.
MARGIN, LEAST_TRADE = 0.1, 0.01
# A daring one looks beyond it by as much as random rows spread, and at least by between these
# powers of ten. Errors then count this many times.
FAR_POWERS, DARING = (-0.5, 1), 2.0
# There an output may also stray from its model, per box width from the nearest known row: an
# objective by up to so many ranges, and a broken constraint by that many times its value. A model
# that is sure and wrong would otherwise never learn of it.
MOST_DISTRUST, CONSTRAINT_DISTRUST = 1.0, 5
# Under noise, errors are inflated up to this many times the noise. Rows beside the front then get
# chosen too, and only those show in which direction it is wrong.
NOISY_DARING = 2.0
# While no row is feasible, the aim is this share of the least violation. The chance of having none
# at all would be largest where the models know least.
KEPT_VIOLATION = 0.8
# Gains lie in the objectives' lower tails, about this many standard errors out.
HOPE = 2
# Per number of objectives, and for more: the most rows of the front that a choice allows for.
MOST_FRONT_ROWS = {2: 1000, 3: 300, 4: 150, 0: 100}
# The most picks that allow for each other, and the most candidates for them.
MOST_PICKS, MOST_SHORTLISTED = 128, 800


@dataclass(frozen=True, eq=False)
class Candidates:
    """Rows with their predicted, scaled objectives, and their chance of being feasible."""

    Z: Floats
    F: Floats
    error: Floats
    chance: Floats
    gain: Floats

    def __getitem__(self, rows: Indices | Mask) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def joined(self, other: "Candidates") -> "Candidates":
        parts = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Candidates(*map(np.concatenate, parts))

    def best(self, count: int, niches: int) -> Indices:
        """The best rows; over so many `niches` of the front, every one's best comes first."""
        order = np.argsort(-self.gain * self.chance, kind="stable")
        if niches > 1:
            side = np.ceil(niches ** (1 / (self.F.shape[1] - 1)))
            F = self.F[order].clip(-1, 2)
            cells = row_keys(np.floor((F[:, 1:] - F[:, :1]) * side / 2).astype(np.int64))
            by_cell = np.argsort(cells, kind="stable")
            places = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
            order = order[by_cell[np.lexsort((by_cell, places))]]
        return order[:count]


@dataclass(frozen=True, eq=False)
class Chooser:
    """Maximises the hypervolume that a row is expected to gain in `region`, if it is feasible."""

    surrogate: Surrogate
    domain: Domain
    scale: Scale
    region: Region
    #: Errors count so many times, which favours the unknown.
    daring: Floats
    #: How far outputs may stray from the models, as in `MOST_DISTRUST`.
    distrust: float
    #: Rows that must not be chosen.
    taken: Floats
    #: Until a row is feasible, only the chance of that counts.
    has_front: bool
    #: Until then too, by how much a row may break each constraint and still count.
    allowance: Floats

    @classmethod
    def of(
        cls,
        surrogate: Surrogate,
        data: Data,
        rows: Points,
        taken: Floats,
        daring: bool,
        rng: np.random.Generator,
    ) -> "Chooser":
        """For gains over ``data.best``, among the known `rows`."""
        m, has_front = rows.n_obj, len(data.best) > 0
        scale, region = _open_region(data, rows, daring, rng)
        factors, distrust = np.full(m, DARING if daring else 1.0), 0.0
        if surrogate.noise.any():
            noise = surrogate.noise[:m] / (surrogate.errors[:m] + 1e-300)
            factors += rng.random() * NOISY_DARING * noise
        elif daring:
            distrust = MOST_DISTRUST * rng.random() ** 2
        allowance = np.zeros(len(surrogate.models) - m)
        if not has_front and len(data.closest):
            allowance[: len(data.domain.room)] = KEPT_VIOLATION * data.closest.C[0].clip(0)
        return cls(
            surrogate, data.domain, scale, region, factors, distrust, taken, has_front, allowance
        )

    def rated(self, Z: Floats) -> Candidates:
        m = self.domain.n_obj
        sds = np.where(np.arange(len(self.surrogate.models)) < m, -HOPE, 1)
        mean, error = self.surrogate.predict_towards(Z, sds)
        F, spread = self.scale(mean[:, :m]), self.daring * error[:, :m] / self.scale.range
        C, doubt = mean[:, m:] - self.allowance, error[:, m:] + 1e-300
        if self.distrust and len(Z):
            known = self.taken[:: 1 + len(self.taken) // MOST_FRONT_ROWS[2]]
            squares = squared_distances(Z, known, 1, self.surrogate.unordered).min(1, keepdims=True)
            stray = self.distrust * np.sqrt(squares)
            spread, doubt = (
                np.hypot(spread, stray),
                np.hypot(doubt, CONSTRAINT_DISTRUST * stray * C.clip(0)),
            )
        chance = np.exp(log_ndtr(-C.clip(-1e6 * doubt, 1e6 * doubt) / doubt).sum(1).clip(-500))
        gain = self.gain(self.region, F, spread)
        return Candidates(Z, F, spread, chance, gain)

    def gain(self, region: Region, F: Floats, error: Floats) -> Floats:
        return region.expected_gain(F, error) if self.has_front else np.ones(len(F))

    def search(self, good: Floats, kept: Floats, k: int, rng: np.random.Generator) -> Candidates:
        """A shortlist for a batch of `k`, from `good` rows and those `kept` from the last one."""
        space, surrogate, domain = self.domain.space, self.surrogate, self.domain
        good = space.snap(good)
        starts = good[rng.integers(len(good), size=PER_ROUND // 2)]
        parts = [
            kept,
            varied(good, VARIED + 2 * k, space, rng),
            space.sample(RANDOM, rng, good),
            descended(starts, surrogate, space, rng),
        ]
        pool = self.rated(unseen(np.concatenate(parts), self.taken))
        for _ in range(ROUNDS if len(pool.Z) else 0):
            parents, half = pool.Z[pool.best(PARENTS + 2 * k, 2 * k)], PER_ROUND // 2 + k
            starts = parents[np.arange(half) % len(parents)]
            parts = [varied(parents, half, space, rng), descended(starts, surrogate, space, rng)]
            Z = restored(np.concatenate(parts), surrogate, domain)
            pool = pool.joined(self.rated(unseen(Z, np.concatenate([self.taken, pool.Z]))))
        return pool[pool.best(KEPT + 6 * k, 4 * k + 4)]

    def batch(self, shortlist: Candidates, k: int, pending: Floats, repeats: int) -> Floats:
        """Up to `k` rows, each to be evaluated `repeats` times. Each pick, like each `pending` row,
        is believed to come out as predicted, and tells the models about the rows near it."""
        if (k == 1 and not len(pending)) or not len(shortlist.Z):
            return shortlist.Z[shortlist.best(1, 1)]
        if k > MOST_PICKS:
            Z = self.batch(
                shortlist[np.arange(len(shortlist.Z))[:MOST_SHORTLISTED]],
                MOST_PICKS,
                pending,
                repeats,
            )
            return np.concatenate([Z, unseen(shortlist.Z, Z)])[:k]
        pool = self.rated(pending).joined(shortlist) if len(pending) else shortlist
        models = self.surrogate.models[: self.domain.n_obj]
        covariance = np.array([model.covariance(pool.Z) for model in models])
        variance = np.einsum("mii->mi", covariance).clip(1e-300)
        noise = np.array([[model.parts.nugget / repeats] for model in models])
        left, learned = variance.copy(), np.zeros((len(models), k + len(pending), len(pool.Z)))
        region, gain, picks = self.region, pool.gain.copy(), []
        open_rows, stale = np.ones(len(gain), dtype=bool), np.zeros(len(gain), dtype=bool)
        for turn in range(min(k + len(pending), len(gain))):
            # Gains only shrink, so only the leading ones need to be brought up to date.
            while stale[pick := int(np.where(open_rows, gain * pool.chance, -1).argmax())]:
                rows = np.argsort(-np.where(open_rows & stale, gain * pool.chance, -1))[:24]
                error = pool.error[rows] * np.sqrt(left[:, rows] / variance[:, rows]).T
                gain[rows], stale[rows] = self.gain(region, pool.F[rows], error), False
            picks.append(pick := turn if turn < len(pending) else pick)
            open_rows[pick], stale[:] = False, True
            region = region.split(pool.F[pick])[0]
            column = covariance[:, pick] - np.einsum("mt,mtk->mk", learned[:, :, pick], learned)
            most = np.sqrt(left)  # which rounding could pass
            learned[:, turn] = (column / np.sqrt(left[:, pick, None] + noise)).clip(-most, most)
            left = np.maximum(left - learned[:, turn] ** 2, 1e-4 * variance)
        return pool.Z[picks[len(pending) :]]


def _open_region(
    data: Data, rows: Points, daring: bool, rng: np.random.Generator
) -> tuple[Scale, Region]:
    """A scale, and what the front leaves open in it. A close reference point fills the front in,
    but could trap the search in one piece of it, so a `daring` choice draws a far one."""
    scale, best, seen = data.scale, data.best.F, rows.F[rows.evaluated]
    seen = seen if len(seen) else np.zeros((1, rows.n_obj))
    if len(best) < 2:
        sizes = seen.std(0)
        scale = Scale(best[0] if len(best) else seen.max(0), np.where(sizes > 0, sizes, 1.0))
    F, seen = scale(best), scale(seen)
    reference = np.full(rows.n_obj, 1 + MARGIN)
    if daring:
        spread = data.spread[: rows.n_obj] / scale.range
        reference = 1 + spread.clip(10 ** rng.uniform(*FAR_POWERS), OTHER_SCALE)
    elif len(F) > 1:
        core = F[non_dominated(F + LEAST_TRADE * F.sum(1, keepdims=True))]
        reference = core.max(0) + MARGIN * np.maximum(np.ptp(core, axis=0), MARGIN)
    least = seen.min(0)
    floored = ((seen < least + 1e-9).sum(0) >= FLOOR_ROWS) & (least < seen.max(0))
    F = F[rng.permutation(len(F))[: MOST_FRONT_ROWS.get(rows.n_obj, MOST_FRONT_ROWS[0])]]
    return scale, Region.undominated(F, np.where(floored, least, -np.inf), reference)
