"""Front quality and own time at 100 evaluations, beside Optuna's Gaussian-process sampler.

Run `python benchmarks/costly.py`, with the `benchmarks` extra installed. Optuna takes a minute or
more for each problem. `--picture docs/images/budgets.png` also draws the gap against evaluations.
"""

import argparse
import warnings
from statistics import median

import matplotlib.pyplot as plt
import numpy as np
import optuna
import torch
from _gaps import BestKnown
from _peers import nsga2_archive, predictions, print_table, timed
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from pymoo_psl import FrontWarning, PSLAlgorithm
from pymoo_psl.problems import find_problem

N_EVAL = 100
BUDGETS = (25, 50, 100, 250, 1000, 2500, 10_000, 25_000)


def learn(problem, n_eval, seed, **settings):
    """As for a simulator, which gives values alone."""
    algorithm = PSLAlgorithm(gradients="differences", **settings)
    return minimize(problem, algorithm, ("n_eval", n_eval), seed=seed)


def optuna_rows(problem, seed):
    rows = []

    def objectives(trial):
        bounds = enumerate(zip(problem.xl, problem.xu, strict=True))
        rows.append([trial.suggest_float(f"x{i}", *ends) for i, ends in bounds])
        F, G = problem.evaluate(np.array(rows[-1]), return_values_of=["F", "G"])
        for i, value in enumerate(G):
            trial.set_constraint(f"g{i}", float(value))
        return F.tolist()

    sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=True)
    study = optuna.create_study(directions=["minimize"] * problem.n_obj, sampler=sampler)
    study.optimize(objectives, N_EVAL)
    return np.array(rows)


def table_row(best, seeds, peer_rows, peer_seconds):
    results, seconds = zip(*(timed(learn, best.problem, N_EVAL, s) for s in seeds), strict=True)
    batched = [learn(best.problem, N_EVAL, seed, batch_size=8) for seed in seeds]
    gaps = [
        median(best.gap(predictions(result)) for result in results),
        median(best.gap(predictions(result)) for result in batched),
        median(best.gap(result.X) for result in results),
        best.gap(peer_rows),
    ]
    return [*(f"{gap:.2g}%" for gap in gaps), f"{peer_seconds / median(seconds):.0f}x"]


def draw(axes, best, seeds, peer_rows):
    """The peers do not plan by a budget, so the first rows of a run stand for a shorter run."""
    ours = [[best.gap(predictions(learn(best.problem, n, s))) for s in seeds] for n in BUDGETS]
    axes.loglog(BUDGETS, np.median(ours, axis=1), "o-", label="pymoo_psl: the learned set")
    counts = [n for n in BUDGETS if n <= N_EVAL]
    gaps = [best.gap(peer_rows[:n]) for n in counts]
    axes.loglog(counts, gaps, "s-", label="Optuna's GP sampler: every row")
    archives = [nsga2_archive(best.problem, BUDGETS[-1], seed) for seed in seeds]
    gaps = [median(best.gap(X[:n]) for X in archives) for n in BUDGETS]
    axes.loglog(BUDGETS, gaps, "^-", label="NSGA-II: every row")
    axes.set_xticks([25, 250, 2500, 25_000], ["25", "250", "2,500", "25,000"])
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.set(xlabel="Evaluations")
    axes.grid(alpha=0.3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["re21", "welded_beam"])
    parser.add_argument("--seed", type=int, default=1, help="the first of three; Optuna's only one")
    parser.add_argument("--picture", help="the file to draw to")
    options = parser.parse_args()
    seeds, table, count = range(options.seed, options.seed + 3), [], len(options.names)
    figure, panels = plt.subplots(
        1, count, figsize=(4.2 * count, 3.6), sharey=True, squeeze=False, layout="constrained"
    )
    for name, axes in zip(options.names, panels[0], strict=True):
        best = BestKnown(find_problem(name))
        peer_rows, peer_seconds = timed(optuna_rows, best.problem, seeds[0])
        table.append([name, *table_row(best, seeds, peer_rows, peer_seconds)])
        if options.picture:
            draw(axes, best, seeds, peer_rows)
            axes.set_title(name)
    header = (
        "Set",
        "Set, batches of 8",
        "Evaluated rows",
        "Optuna's rows",
        "Optuna's time over ours",
    )
    print_table(["Problem", *header], table)
    if options.picture:
        panels[0, 0].set_ylabel("Hypervolume missed")
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3
        )
        figure.savefig(options.picture, dpi=130)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", FrontWarning)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
