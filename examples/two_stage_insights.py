"""Three findings of Wegel et al. (arXiv:2503.08849) on learning trade-offs from few labels.

1. The error of a lasso on the weighted sum of risks grows with the number of columns.
2. Estimating each task first, and optimising afterwards, avoids that.
3. It takes unlabeled rows to do so, unless the covariance is known.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from sklearn.covariance import EmpiricalCovariance

from pymoo_psl.estimators import DirectRegressor, SparseTasks, TwoStageRegressor, make_sparse_tasks

EQUAL_WEIGHTS = [0.5, 0.5]
DIRECT = "direct lasso"
TWO_STAGE = "two stages"
SAMPLE_COVARIANCE = "two stages, sample covariance"
ESTIMATORS = {
    DIRECT: DirectRegressor(),
    TWO_STAGE: TwoStageRegressor(),
    SAMPLE_COVARIANCE: TwoStageRegressor(covariance=EmpiricalCovariance(store_precision=False)),
}
COLOURS = {DIRECT: "C3", TWO_STAGE: "C0", SAMPLE_COVARIANCE: "C7"}


def mean_error(name: str, draws: list[SparseTasks]) -> float:
    return float(np.mean([tasks.error_of(ESTIMATORS[name], EQUAL_WEIGHTS) for tasks in draws]))


def plot_errors(axes: Axes, sizes: list[int], errors: list[dict[str, float]], xlabel: str) -> None:
    print(f"{xlabel:32}" + "".join(f"{size:8}" for size in sizes))
    for name in errors[0]:
        curve = [at_size[name] for at_size in errors]
        print(f"  {name:30}" + "".join(f"{error:8.4f}" for error in curve))
        axes.plot(sizes, curve, "o-", color=COLOURS[name], label=name)
    axes.set(xlabel=xlabel, ylabel="squared error of the coefficients")
    axes.legend()


def plot_dimension(axes: Axes, dimensions: list[int], n_draws: int) -> None:
    # More labels than columns, so that a fixed design exists and only the labels are uncertain.
    n_labeled = 5 * max(dimensions) // 4
    errors = []
    for d in dimensions:
        draws = [
            make_sparse_tasks(d, 5, n_labeled, 20 * n_labeled, fixed_design=True, seed=seed)
            for seed in range(n_draws)
        ]
        errors.append({name: mean_error(name, draws) for name in (DIRECT, TWO_STAGE)})
    plot_errors(axes, dimensions, errors, f"columns ({n_labeled} labels per task)")
    axes.set(
        title="1, 2: the direct error grows with the dimension,\nand two stages avoid that",
        ylim=(0, None),
    )


def plot_unlabeled(axes: Axes, counts: list[int], n_draws: int) -> None:
    errors = []
    for count in counts:
        draws = [make_sparse_tasks(100, 2, 40, count, seed=seed) for seed in range(n_draws)]
        errors.append({name: mean_error(name, draws) for name in ESTIMATORS})
    plot_errors(axes, counts, errors, "unlabeled rows per task")
    axes.set(title="3: the gain grows with unlabeled rows\n(100 columns, 40 labels per task)")
    axes.set(xscale="log", yscale="log")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("output"), help="folder for the picture")
    parser.add_argument("--quick", action="store_true", help="fewer sizes and draws")
    args = parser.parse_args()

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    if args.quick:
        plot_dimension(left, [10, 40, 120], n_draws=2)
        plot_unlabeled(right, [10, 100, 1000], n_draws=2)
    else:
        plot_dimension(left, [25, 50, 100, 200, 400], n_draws=5)
        plot_unlabeled(right, [10, 30, 100, 300, 1000, 3000], n_draws=30)
    args.out.mkdir(parents=True, exist_ok=True)
    picture = args.out / "estimators_insights.png"
    figure.savefig(picture, dpi=90)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
