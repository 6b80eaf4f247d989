"""How accurate and how fast the queries of a ParetoSet are. Prints Markdown tables.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/queries.py
"""

import argparse
import functools
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import moocore
import numpy as np
import pymoo.problems
import scipy.optimize
import torch
from _peers import print_table, stch_network, timed
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Real
from pymoo.optimize import minimize

from pymoo_psl import ParetoSet, PSLAlgorithm, explore, get_problem, plot

N_STARTS = 10
# SLSQP ends on either side of a constraint, so its answers count within this much.
SLSQP_VIOLATION = 1e-6


def learn(problem: Problem) -> ParetoSet:
    return minimize(problem, PSLAlgorithm(), seed=1).pareto_set


def slsqp(problem: Problem, limits: dict[int, float], scale: np.ndarray) -> float:
    """The least last objective from random starts, with variables and objectives scaled."""

    @functools.lru_cache(maxsize=2 * problem.n_var + 2)  # one evaluation serves F and G
    def outputs(z: tuple[float, ...]) -> tuple[float, np.ndarray]:
        x = problem.xl + np.array(z) * (problem.xu - problem.xl)
        F, G = problem.evaluate(x, return_values_of=["F", "G"])
        excess = [(F[i] - limit) / scale[i] for i, limit in limits.items()]
        return F[-1] / scale[-1], -np.r_[G, excess]

    least = np.inf
    for start in np.random.default_rng(0).random((N_STARTS, problem.n_var)):
        z = scipy.optimize.minimize(
            lambda z: outputs(tuple(z))[0],
            start,
            method="SLSQP",
            bounds=[(0, 1)] * problem.n_var,
            constraints={"type": "ineq", "fun": lambda z: outputs(tuple(z))[1]},
            options={"ftol": 1e-8},
        ).x
        value, room = outputs(tuple(z))
        if room.min() > -SLSQP_VIOLATION:
            least = min(least, value * scale[-1])
    return least


def twenty_limits(pareto_set: ParetoSet) -> list[dict[int, float]]:
    """Limits on all objectives but the last, a little looser than solutions all over the front."""
    span = pareto_set.nadir - pareto_set.ideal
    F = pareto_set.table(20).F + span * np.random.default_rng(0).uniform(0.005, 0.03, (20, 1))
    return [dict(enumerate(f[:-1])) for f in F]


def best_row(name: str, problem: Problem, queries: list[dict[int, float]] | None) -> list[str]:
    pareto_set, learning = timed(learn, problem)
    queries = queries or twenty_limits(pareto_set)
    last, scale = problem.n_obj - 1, pareto_set.nadir - pareto_set.ideal
    X, ours = timed(lambda: np.array([pareto_set.best(last, limits).X for limits in queries]))
    reference, theirs = timed(lambda: np.array([slsqp(problem, q, scale) for q in queries]))
    F, G = problem.evaluate(X, return_values_of=["F", "G"])
    within = (F[:, :last] <= [list(limits.values()) for limits in queries]).all(1)
    solved = np.isfinite(reference)
    # A reference of zero, at the end of a front, is judged against a thousandth of the range.
    size = np.maximum(np.abs(reference[solved]), 1e-3 * scale[last])
    return [
        name,
        f"{(within & (G <= 0).all(1)).sum()} of {len(queries)}",
        f"{solved.sum()} of {len(queries)}",
        f"{((F[solved, last] - reference[solved]) / size).max():+.4%}",
        f"{ours / theirs:.3f}",
        f"{(ours + learning) / theirs:.2f}",
    ]


def tnk_gap() -> float:
    """The hypervolume that sample(300) lacks, against the closed form of the boundary."""
    problem = pymoo.problems.get_problem("tnk")
    angle = np.linspace(1e-6, np.pi / 2, 400_000)
    boundary = np.sqrt(1 + 0.1 * np.cos(16 * angle))[:, None] * np.c_[np.sin(angle), np.cos(angle)]
    front = moocore.filter_dominated(boundary[((boundary - 0.5) ** 2).sum(1) <= 0.5])
    reference = front.max(0) + 0.1 * np.ptp(front, axis=0)
    found = moocore.hypervolume(learn(problem).sample(300).F, ref=reference)
    return 1 - found / moocore.hypervolume(front, ref=reference)


def predict_speedup(pareto_set: ParetoSet) -> float:
    """Against a float32 network with two hidden layers of 512; the best of three runs each."""
    weights = np.random.default_rng(0).dirichlet(np.ones(pareto_set.n_obj), 80_000)
    network = stch_network(pareto_set.n_obj, pareto_set.n_var)
    with torch.no_grad():
        theirs = min(timed(network, torch.tensor(weights).float())[1] for _ in range(3))
    return theirs / min(timed(pareto_set.predict, weights)[1] for _ in range(3))


def predict_megabytes(pareto_set: ParetoSet) -> float:
    weights = np.random.default_rng(0).dirichlet(np.ones(pareto_set.n_obj), 1_000_000)
    tracemalloc.start()
    X = pareto_set.predict(weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - X.nbytes) / 1e6


class Portfolio(Problem):
    """Many projects to take or leave, a contractor, and a pace: cost against worth."""

    def __init__(self, n_projects: int) -> None:
        self.costs, self.worths = np.random.default_rng(0).uniform(1, 10, (2, n_projects))
        variables = {"pace": Real(bounds=(1, 2)), "contractor": Choice(options=["a", "bb", "ccc"])}
        super().__init__(vars=variables | {f"p{i}": Binary() for i in range(n_projects)}, n_obj=2)

    def _evaluate(self, rows: np.ndarray, out: dict, *args: object, **kwargs: object) -> None:
        pace, skill = np.array([[row["pace"], len(row["contractor"])] for row in rows]).T
        taken = np.array([[row[f"p{i}"] for i in range(len(self.costs))] for row in rows])
        out["F"] = [pace**2 * skill + taken @ self.costs, -pace * skill**0.5 - taken @ self.worths]


def worsening(problem: Problem) -> float:
    """Along 60 paths on which one weight grows, the most that its objective gets worse."""
    pareto_set, m, rng = learn(problem), problem.n_obj, np.random.default_rng(0)
    shares, worst = np.linspace(0, 1, 101)[:, None], 0.0
    for i in np.arange(60) % m:
        others = rng.dirichlet(np.ones(m)) * (np.arange(m) != i)
        X = pareto_set.predict((1 - shares) * others / others.sum() + shares * np.eye(m)[i])
        values = problem.evaluate(X, return_values_of=["F"])[:, i]
        span = pareto_set.nadir[i] - pareto_set.ideal[i]
        worst = max(worst, (values - np.minimum.accumulate(values)).max() / span)
    return worst


def shares_of_a_run(problem: Problem, folder: Path) -> dict[str, float]:
    """Each call's time, over that of the run that learned the set."""
    learned, learning = timed(learn, problem)
    middle, path, name = learned.knee(max_eval=0), folder / "set.npz", learned.variable_names[0]
    limit = {1: middle.F[1]}
    other = (learned.xl[0] + 3 * learned.xu[0]) / 4
    weights = np.random.default_rng(0).random((1000, problem.n_obj))
    calls = {
        "`predict`, 1,000 weights": lambda s: s.predict(weights),
        "`sample(100)`": lambda s: s.sample(100),
        "`best` on the front": lambda s: s.best(0, limit),
        "`best` with a limit on a variable": lambda s: s.best(0, {name: (other, None)}),
        "`knee`": lambda s: s.knee(),
        "`report`": lambda s: s.report(),
        "`table().to_csv()`": lambda s: s.table().to_csv(),
        "`save`": lambda s: s.save(path),
        "`load`": lambda s: ParetoSet.load(path),
        "`explore`": explore,
        "`plot.front`, saved": lambda s: plot.front(s).save(folder / "front.png"),
        "`plot.variables`, saved": lambda s: plot.variables(s).save(folder / "variables.png"),
    }
    return {text: timed(call, replace(learned))[1] / learning for text, call in calls.items()}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    beam = pymoo.problems.get_problem("welded_beam")
    learn(beam).best(1)  # so that no row pays for imports
    cases = [
        ("welded_beam, cost <= 10", beam, [{0: 10.0}]),
        ("welded_beam", beam, None),
        *((name, pymoo.problems.get_problem(name), None) for name in ("osy", "tnk")),
        *((name, get_problem(name), None) for name in ("re21", "re37")),
    ]
    print_table(
        [
            "`best`",
            "Feasible",
            f"SLSQP feasible ({N_STARTS} starts)",
            "Worst excess over SLSQP",
            "Time / SLSQP's",
            "With learning",
        ],
        (best_row(*case) for case in cases),
    )
    print_table(["`sample(300)`", "Hypervolume gap"], [["tnk", f"{tnk_gap():.3%}"]])
    sets = {name: learn(get_problem(name)) for name in ("re21", "zdt1", "re37")}
    print_table(
        ["`predict`", "Speed-up on 80,000 weights", "MB beyond the output, 1,000,000 weights"],
        (
            [name, f"{predict_speedup(learned):.1f}x", f"{predict_megabytes(learned):.0f}"]
            for name, learned in sets.items()
        ),
    )
    fronts = {
        **{name: pymoo.problems.get_problem(name) for name in ("zdt3", "carside", "dtlz7")},
        "re37": get_problem("re37"),
        "wfg2": pymoo.problems.get_problem("wfg2", n_var=8, n_obj=3),
        **{f"dtlz2, {m} objectives": pymoo.problems.get_problem("dtlz2", n_obj=m) for m in (4, 5)},
    }
    print_table(
        ["More weight", *fronts],
        [["Worst step backwards", *(f"{worsening(one):.1%}" for one in fronts.values())]],
    )
    sizes = {
        "welded_beam": beam,
        "re37": get_problem("re37"),
        "10,000 variables": get_problem("zdt1", n_var=10_000),
        "10 objectives": pymoo.problems.get_problem("dtlz2", n_var=19, n_obj=10),
        "200 switches": Portfolio(200),
    }
    with tempfile.TemporaryDirectory() as folder:
        shares_of_a_run(beam, Path(folder))  # imports and fonts
        columns = [shares_of_a_run(problem, Path(folder)) for problem in sizes.values()]
    print_table(
        ["Time / the run's", *sizes],
        ([call, *(f"{column[call]:.2g}" for column in columns)] for call in columns[0]),
    )


if __name__ == "__main__":
    main()
