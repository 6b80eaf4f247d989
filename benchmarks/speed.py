"""Front quality and time beside NSGA-II and a neural peer, on the paper's nine problems.

Run `python benchmarks/speed.py`; it takes about two minutes and prints a Markdown table.
"""

import argparse
from statistics import geometric_mean, median

import numpy as np
import torch
from _peers import (
    PREDICTIONS,
    front_of,
    hypervolumes,
    nsga2_archive,
    predictions,
    print_table,
    stch_predictions,
    timed,
    train_stch,
)
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from pymoo_psl import PSLAlgorithm, get_problem
from pymoo_psl.problems import PROBLEMS

N_EVAL = 25_000
# So many points of the best known front stand for all of it.
DENSE = 1_000_000


def learn(problem, budget, seed):
    """As for a user's NumPy problem: without the benchmark's own gradients."""
    return minimize(problem, PSLAlgorithm(gradients="differences"), budget, seed=seed)


def measure(name, seeds):
    """The gaps and the seconds of: ours by default, ours at N_EVAL, NSGA-II, and STCH."""
    problem = get_problem(name)
    ours = [
        [timed(learn, problem, budget, seed) for seed in seeds]
        for budget in (None, ("n_eval", N_EVAL))
    ]
    runs = [[(predictions(result), seconds) for result, seconds in group] for group in ours]
    runs.append([timed(nsga2_archive, problem, N_EVAL, seed) for seed in seeds])
    network, seconds = timed(train_stch, problem, seeds[0])
    runs.append([(stch_predictions(problem, network, PREDICTIONS[problem.n_obj]), seconds)])

    fronts = [[front_of(problem, X) for X, _ in group] for group in runs]
    learned = ours[0][0][0].pareto_set
    dense = front_of(problem, learned.predict(learned.even_weights(DENSE)))
    known = np.concatenate([dense, problem.pareto_front(), *(F for group in fronts for F in group)])
    best = hypervolumes([known], problem.pareto_front())[0]
    gaps = [
        100 * (1 - median(hypervolumes(group, problem.pareto_front())) / best) for group in fronts
    ]
    return gaps, [median(seconds for _, seconds in group) for group in runs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seed", type=int, default=1, help="the first of three")
    options = parser.parse_args()
    seeds, table = range(options.seed, options.seed + 3), []
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its lazy imports are not the peer's
    for name in options.names:
        gaps, (default, budgeted, nsga2, stch) = measure(name, seeds)
        table.append([*gaps, nsga2 / default, nsga2 / budgeted, stch / default])
    table.append([geometric_mean(column) for column in zip(*table, strict=True)])
    print_table(
        [
            "Problem",
            *("Gap: default", f"Gap: {N_EVAL:,}", "Gap: NSGA-II", "Gap: STCH"),
            *("Default over NSGA-II", f"{N_EVAL:,} over NSGA-II", "Default over STCH"),
        ],
        (
            [name, *(f"{gap:.2g}%" for gap in row[:4]), *(f"{ratio:.1f}x" for ratio in row[4:])]
            for name, row in zip([*options.names, "Geometric mean"], table, strict=True)
        ),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
