"""What a constant or a rule of training is worth, over the paper's problems and the sweep.

    python benchmarks/ablation.py EPOCH=8 TILT=0    # each change against the code as it is
    python benchmarks/ablation.py --save before.npz  # then edit the code, and:
    python benchmarks/ablation.py --against before.npz

Each line gives the geometric mean of the gaps' ratios with its standard error, and the ratio of the
times. Keep a change that simplifies if no ratio of gaps is above one by twice its error.
"""

import argparse
import ast
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import moocore
import numpy as np
import sweep
from _peers import front_of, nsga2_archive, predictions, timed
from pymoo.optimize import minimize

from pymoo_psl import PSLAlgorithm, get_problem

PAPER = ["zdt1", "zdt2", "vlmop1", "vlmop2", "re21", "re24", "re37", "lqr2", "lqr3"]
PROBLEMS = [f"paper:{name}" for name in PAPER] + list(sweep.PROBLEMS)
BUDGETS = {"default": None, "2,500": ("n_eval", 2500), "25,000": ("n_eval", 25_000)}
CACHE = Path("output/ablation")
# A gap never counts as less than this, nor as changed by more than this factor: one run that finds
# or misses a basin must not decide the mean.
LEAST_GAP, MOST_RATIO = 2e-5, 3


def build(name):
    return get_problem(name[6:]) if name.startswith("paper:") else sweep.build(name)


def reference(name):
    """The ideal point, the ranges and the hypervolume of the best front known."""
    path = CACHE / f"{name.replace(':', '_')}.npy"
    if not path.exists():
        problem = build(name)
        rows = [predictions(minimize(problem, PSLAlgorithm(), seed=seed)) for seed in range(90, 94)]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, front_of(problem, np.vstack([*rows, nsga2_archive(problem, 25_000, 90)])))
    front = np.load(path)
    ideal, size = front.min(0), np.ptp(front, axis=0)
    return ideal, size, volume((front - ideal) / size)


def volume(F):
    return moocore.hypervolume(F, ref=np.full(F.shape[1], 1.1)) if len(F) else 0.0


def measure(name, budget, seed):
    """The gap and the time of the default plan, without models."""
    problem, (ideal, size, best) = build(name), reference(name)
    result, seconds = timed(
        minimize, problem, PSLAlgorithm(costly=False), BUDGETS[budget], seed=seed
    )
    gap = 1 - volume((front_of(problem, predictions(result)) - ideal) / size) / best
    return gap, seconds


def measure_all(names, seeds):
    return np.array([[measure(n, b, s) for n in names for s in seeds] for b in BUDGETS])


def compared(after, before):
    """One cell of the table, from the rows of `measure`."""
    offset = LEAST_GAP - np.minimum(np.minimum(after[:, 0], before[:, 0]), 0)
    ratios = (after[:, 0] + offset) / (before[:, 0] + offset)
    logs = np.log(ratios.clip(1 / MOST_RATIO, MOST_RATIO))
    error, time = logs.std() / np.sqrt(len(logs)), np.log(after[:, 1] / before[:, 1]).mean()
    return f"gap {np.exp(logs.mean()):.2f} ± {error:.2f}, time {np.exp(time):.2f}"


def changed(assignment):
    """Set a constant in every module of the package that has it."""
    name, _, value = assignment.partition("=")
    homes = [m for key, m in sys.modules.items() if "pymoo_psl" in key and name in vars(m)]
    if not homes:
        raise SystemExit(f"There is no constant {name}. See pymoo_psl/core/tuning.py.")
    stack = ExitStack()
    for module in homes:
        stack.enter_context(mock.patch.object(module, name, ast.literal_eval(value)))
    return stack


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("changes", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--problems", nargs="+", default=PROBLEMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    now = measure_all(options.problems, options.seeds)
    if options.save:
        np.savez(options.save, now)

    def show(label, after, before):
        cells = (f"{b}: {compared(*pair)}" for b, *pair in zip(BUDGETS, after, before, strict=True))
        print(label, *cells, sep=" | ", flush=True)

    if options.against:
        show("The code as it is", now, np.load(options.against)["arr_0"])
    for assignment in options.changes:
        with changed(assignment):
            show(assignment, measure_all(options.problems, options.seeds), now)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with mock.patch("pymoo.util.remote.Remote.load", side_effect=OSError("downloads are blocked")):
        main()
