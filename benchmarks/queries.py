"""How accurate and how fast the queries of a ParetoSet are. Prints Markdown tables.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/queries.py
"""

import argparse
import functools
import tracemalloc

import moocore
import numpy as np
import pymoo.problems
import scipy.optimize
import torch
from _peers import print_table, stch_network, timed
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from pymoo_psl import ParetoSet, PSLAlgorithm, get_problem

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


if __name__ == "__main__":
    main()
