"""Every continuous multi-objective problem that pymoo ships, against NSGA-II's archive.

Run `python benchmarks/sweep.py [--seed N] [NAME ...]`; it takes about five minutes.
"""

import argparse
import warnings
from unittest import mock

from _peers import front_of, hypervolumes, nsga2_archive, predictions
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from pymoo_psl import FrontWarning, PSLAlgorithm

N_EVAL = 25_000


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", FrontWarning)
    budgets = {"default": None, f"{N_EVAL:,} evaluations": ("n_eval", N_EVAL)}
    losses = {label: [] for label in budgets}
    print(f"Hypervolume as a share of NSGA-II's, at: {', '.join(budgets)}")
    for name in options.names:
        problem = build(name)
        theirs = front_of(problem, nsga2_archive(problem, N_EVAL, options.seed))
        cells = []
        for label, budget in budgets.items():
            result = minimize(problem, PSLAlgorithm(), budget, seed=options.seed)
            ours, peer = hypervolumes([front_of(problem, predictions(result)), theirs])
            cells.append(
                f"{ours / peer:9.4f}" if peer else f"{'only ours' if ours else 'neither':>9}"
            )
            if ours < peer:
                losses[label].append(f"{name} ({ours / peer:.3f})")
        print(f"{name:14}", *cells, flush=True)
    for label, lost in losses.items():
        count = len(options.names)
        print(f"{label}: no lower on {count - len(lost)} of {count}; lower on {', '.join(lost)}")


if __name__ == "__main__":
    with mock.patch("pymoo.util.remote.Remote.load", side_effect=OSError("downloads are blocked")):
        main()
