"""Every continuous multi-objective problem that pymoo ships, against NSGA-II's archive.

Run `python benchmarks/sweep.py [--seeds 1 2 3] [NAME ...]`; it takes about six minutes a seed.
"""

import argparse
import warnings
from statistics import geometric_mean
from unittest import mock

import numpy as np
from _peers import front_of, hypervolumes, nsga2_archive, predictions, timed
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from pymoo_psl import FrontWarning, PSLAlgorithm

N_EVAL = 25_000
BUDGETS = {"default": None, f"{N_EVAL:,} evaluations": ("n_eval", N_EVAL)}


def numbered(prefix, numbers, **options):
    return {f"{prefix}{number}": options for number in numbers}


# Name -> the options that pymoo has no default for. zdt5 is binary, and MODAct is another package.
PROBLEMS = {
    **numbered("", ["bnh", "carside", "kursawe", "osy", "srn", "tnk", "truss2d", "welded_beam"]),
    **numbered("zdt", [1, 2, 3, 4, 6]),
    **numbered("dtlz", [*range(1, 8), "1^-1"]),
    **numbered("", ["convex_dtlz2", "convex_dtlz4", "sdtlz1"]),
    **numbered("", ["c1dtlz1", "c1dtlz3", "c2dtlz2", "c3dtlz1", "c3dtlz4"]),
    **numbered("dc", [f"{kind}dtlz{base}" for kind in (1, 2, 3) for base in (1, 3)]),
    **numbered("ctp", range(1, 9)),
    **numbered("mw", range(1, 15)),
    **numbered("df", range(1, 15)),
    **numbered("dascmop", range(1, 10), difficulty=5),
    **numbered("wfg", range(1, 10), n_var=12, n_obj=3),
    **numbered("zcat", range(1, 21)),
}


def build(name):
    options = PROBLEMS[name]
    if "difficulty" in options:  # pymoo names this argument differently from class to class
        return get_problem(name, options["difficulty"])
    return get_problem(name, **options)


def measure(name, seeds):
    """Per budget: our median hypervolume over NSGA-II's, its median time over ours, and the runs
    that saw no use in more budget while over 1% of the best hypervolume found was missing."""
    problem, fronts, seconds, content = build(name), [], [], []
    for seed in seeds:
        X, elapsed = timed(nsga2_archive, problem, N_EVAL, seed)
        fronts.append(front_of(problem, X))
        seconds.append(elapsed)
        for budget in BUDGETS.values():
            result, elapsed = timed(minimize, problem, PSLAlgorithm(), budget, seed=seed)
            fronts.append(front_of(problem, predictions(result)))
            seconds.append(elapsed)
            learned = result.pareto_set
            content.append(learned is not None and not learned.report().more_budget_helps)
    volumes = np.reshape(hypervolumes(fronts), (len(seeds), -1))
    wrong = np.reshape(content, (len(seeds), -1)) & (volumes[:, 1:] < 0.99 * volumes.max())
    theirs, *ours = np.median(volumes, axis=0)
    shares = np.divide(ours, theirs) if theirs else np.where(ours, np.inf, 1.0)
    peer, *times = np.median(np.reshape(seconds, volumes.shape), axis=0)
    return shares, np.divide(peer, times), wrong.sum(0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    warnings.simplefilter("ignore", FrontWarning)
    print(f"Hypervolume and speed over NSGA-II's, and false verdicts, at: {', '.join(BUDGETS)}")
    table = {}
    for name in options.names:
        table[name] = np.transpose(measure(name, options.seeds))
        cells = (f"{share:9.4f} {speed:5.1f}x {wrong:.0f}" for share, speed, wrong in table[name])
        print(f"{name:14}", *cells, flush=True)
    for label, columns in zip(BUDGETS, np.transpose(list(table.values()), (1, 2, 0)), strict=True):
        shares, speeds, wrong = columns
        lost = [f"{name} ({s:.3f})" for name, s in zip(table, shares, strict=True) if s < 1]
        print(
            f"{label}: no lower on {len(table) - len(lost)} of {len(table)};",
            f"{geometric_mean(speeds):.1f}x as fast, and slower on {(speeds < 1).sum()};",
            f"{wrong.sum():.0f} false verdicts in {len(table) * len(options.seeds)} runs;",
            f"lower on {', '.join(lost) or 'none'}",
        )


if __name__ == "__main__":
    with mock.patch("pymoo.util.remote.Remote.load", side_effect=OSError("downloads are blocked")):
        main()
