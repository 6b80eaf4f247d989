"""Queries on random problems, in random units, offsets and box widths."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import pymoo.problems
import pytest
import scipy.optimize
from support import Plain, learn

N_VAR = 4


@dataclass(frozen=True)
class Random:
    """Tilted bowls in the unit box, outside two balls that cut the front and split the search."""

    centres: np.ndarray
    shapes: np.ndarray
    balls: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    offset: np.ndarray
    factor: np.ndarray
    room: np.ndarray

    @classmethod
    def of(cls, seed, n_obj):
        rng = np.random.default_rng([seed, n_obj])
        unit, factor = 10 ** rng.uniform(-4, 4, N_VAR), 10 ** rng.uniform(-5, 5, n_obj)
        return cls(
            centres=rng.uniform(0, 1, (n_obj, N_VAR)),
            shapes=np.eye(N_VAR) + 0.4 * rng.normal(size=(n_obj, N_VAR, N_VAR)),
            balls=rng.uniform(0.2, 0.8, (2, N_VAR)),
            origin=unit * rng.uniform(-20, 20, N_VAR),
            unit=unit,
            offset=factor * rng.choice([0, -50, 1e3], n_obj),
            factor=factor,
            room=10 ** rng.uniform(-2, 1.5, (2, N_VAR)),
        )

    def f(self, Z):
        return (np.einsum("mij,kmj->kmi", self.shapes, Z[:, None] - self.centres) ** 2).sum(2)

    def g(self, Z):
        return 0.3**2 - ((Z[:, None] - self.balls) ** 2).sum(2)

    def plain(self, X):
        return (np.atleast_2d(X) - self.origin) / self.unit

    @property
    def box(self):
        return np.array([-self.room[0], 1 + self.room[1]])

    def problem(self):
        return Plain(
            lambda X: list((self.offset + self.factor * self.f(self.plain(X))).T),
            N_VAR,
            len(self.centres),
            *(self.origin + self.unit * self.box),
            g=lambda X: list(self.g(self.plain(X)).T),
        )

    def slsqp(self, objective, worst, box, n_starts=12):
        """The least of one objective from random starts, in the plain units."""

        def room(z):
            return np.r_[-self.g(z[None])[0], (worst - self.f(z[None])[0])[np.isfinite(worst)]]

        starts = np.random.default_rng(0).uniform(*np.clip(box, -0.5, 1.5), (n_starts, N_VAR))
        results = (
            scipy.optimize.minimize(
                lambda z: self.f(z[None])[0, objective],
                start,
                method="SLSQP",
                bounds=box.T,
                constraints={"type": "ineq", "fun": room},
            )
            for start in starts
        )
        return min((one.fun for one in results if room(one.x).min() > -1e-7), default=np.inf)


@functools.cache
def learned(seed, n_obj):
    case = Random.of(seed, n_obj)
    return case, learn(case.problem(), seed=seed).pareto_set


def worsening(problem, pareto_set, n_paths):
    """Along paths on which one weight grows, how much worse its objective gets, in its range."""
    rng, m, shares = np.random.default_rng(0), problem.n_obj, np.linspace(0, 1, 101)[:, None]
    for path in range(n_paths):
        unit = np.eye(m)[path % m]
        others = rng.dirichlet(np.ones(m)) * (1 - unit)
        X = pareto_set.predict((1 - shares) * others / others.sum() + shares * unit)
        F = problem.evaluate(X, return_values_of=["F"]) / (pareto_set.nadir - pareto_set.ideal)
        yield (F @ unit - np.minimum.accumulate(F @ unit)).max()


def shortfall(case, pareto_set, rng):
    """By how much `best` trails SLSQP under random limits, as a share of the objective's range."""
    m = pareto_set.n_obj
    objective, F = rng.integers(m), case.f(case.plain(pareto_set.table(50).X))
    worst = np.where(rng.random(m) < 0.6, F.min(0) + rng.uniform(0.2, 1, m) * np.ptp(F, 0), np.inf)
    worst[objective], box = np.inf, case.box
    limits = {i: case.offset[i] + case.factor[i] * worst[i] for i in range(m) if worst[i] < np.inf}
    for j in rng.choice(N_VAR, rng.integers(3), replace=False):
        box[rng.integers(2), j] = rng.uniform(0.1, 0.9)
        limits[f"x{j}"] = tuple(case.origin[j] + case.unit[j] * box[:, j])
    if (reference := case.slsqp(objective, worst, box)) == np.inf:
        return 0
    best = replace(pareto_set).best(int(objective), limits)
    for key, limit in limits.items():
        assert best.F[key] <= limit if key in range(m) else limit[0] <= best[key] <= limit[1]
    assert (case.g(case.plain(best.X)) <= 0).all()
    return (case.f(case.plain(best.X))[0, objective] - reference) / np.ptp(F[:, objective])


CASES = [(seed, n_obj) for seed in (0, 11, 13) for n_obj in (2, 3)]


@pytest.mark.parametrize(("seed", "n_obj"), CASES)
def test_more_weight_makes_no_objective_worse(seed, n_obj):
    case, pareto_set = learned(seed, n_obj)
    assert max(worsening(case.problem(), pareto_set, 30)) < (1e-4 if n_obj == 2 else 0.005)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("carside", {}), ("dtlz5", {}), ("dtlz7", {}), ("dtlz2", {"n_obj": 5, "n_var": 7})],
)
def test_more_weight_makes_no_objective_worse_at_edges_and_holes(name, sizes):
    problem = pymoo.problems.get_problem(name, **sizes)
    assert max(worsening(problem, learn(problem).pareto_set, 60)) < (0.005 if sizes else 0.001)


@pytest.mark.parametrize(("seed", "n_obj"), CASES)
def test_best_is_within_half_a_percent_of_many_starts_of_slsqp(seed, n_obj):
    rng = np.random.default_rng(seed)
    assert max(shortfall(*learned(seed, n_obj), rng) for _ in range(4)) < 0.005


def test_a_tighter_limit_gives_no_better_answer():
    case, pareto_set = learned(0, 2)
    ends = case.origin[1] + case.unit[1] * np.linspace(1, 0, 9)
    values = [replace(pareto_set).best(0, {"x1": end}).F[0] for end in ends]
    assert (np.diff(values) > -1e-6 * case.factor[0]).all()
    assert values[-1] > values[0]
