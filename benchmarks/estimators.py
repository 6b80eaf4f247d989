"""Speed and accuracy of the two-stage estimator, as ratios to the direct way.

Exits with 1 if a speed target is missed.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from scipy.linalg import solve
from sklearn.covariance import EmpiricalCovariance
from threadpoolctl import threadpool_limits

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators import DirectRegressor, TwoStageRegressor, make_sparse_tasks

N_DRAWS = 20
# Name, (columns, informative, labeled, unlabeled), fixed design, covariance estimator.
SETTINGS = [
    ("few labels", (100, 1, 20, 200), False, None),
    ("many unlabeled rows", (400, 5, 100, 4000), False, None),
    ("no unlabeled rows", (100, 1, 20, 0), False, None),
    ("dense coefficients", (100, 100, 40, 1000), False, None),
    ("few columns", (5, 5, 200, 0), False, None),
    ("fixed design", (100, 5, 500, 0), True, None),
    ("fixed design, sample covariance", (100, 5, 500, 0), True, EmpiricalCovariance()),
]


def weight_pairs(count: int) -> Floats:
    return np.linspace([0.0, 1.0], [1.0, 0.0], count)


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed_against_cross_validation() -> float:
    tasks = make_sparse_tasks(100, 1, 20, 200, seed=0)

    def fit_and_query(model: DirectRegressor | TwoStageRegressor, n_weights: int) -> Floats:
        return model.fit(tasks.X, tasks.y, task=tasks.task).coef(weight_pairs(n_weights))

    # The direct fit cross-validates equal weights, so nine more make ten.
    direct = seconds(lambda: fit_and_query(DirectRegressor(), 9), repeats=5)
    return direct / seconds(lambda: fit_and_query(TwoStageRegressor(), 1000), repeats=5)


def speed_against_linear_solves() -> float:
    tasks, weights = make_sparse_tasks(1000, 5, 100, 2000, seed=0), weight_pairs(1000)
    model = TwoStageRegressor().fit(tasks.X, tasks.y, task=tasks.task)
    pulls = np.einsum("kij,kj->ki", tasks.covariances, tasks.coefs)

    def solve_each() -> None:
        for row in weights:
            matrix = np.tensordot(row, tasks.covariances, 1)
            solve(matrix, row @ pulls, assume_a="pos", check_finite=False)

    return seconds(solve_each, repeats=1) / seconds(lambda: model.coef(weights), repeats=5)


def print_accuracy() -> None:
    print(f"\nSquared coefficient error: mean over 10 weights and {N_DRAWS} draws")
    print(f"{'setting':33}{'(d, s, n, N)':22}{'direct':>8}{'two-stage':>11}{'ratio':>7}")
    for name, size, fixed_design, covariance in SETTINGS:
        models = DirectRegressor(), TwoStageRegressor(covariance=covariance)
        draws = (
            make_sparse_tasks(*size, fixed_design=fixed_design, seed=s) for s in range(N_DRAWS)
        )
        errors = [[tasks.error_of(model, weight_pairs(10)) for model in models] for tasks in draws]
        direct, two_stage = np.mean(errors, axis=0)
        print(f"{name:33}{size!s:22}{direct:8.4f}{two_stage:11.4f}{direct / two_stage:7.2f}")


def main() -> int:
    speeds = [
        ("fit and 1,000 weights, against 10 direct weights", speed_against_cross_validation(), 1),
        ("1,000 weights at d = 1000, against a solve each", speed_against_linear_solves(), 20),
    ]
    for name, ratio, target in speeds:
        print(f"{name:50}{ratio:7.1f}x as fast (target: over {target}x)")
    print_accuracy()
    return 0 if all(ratio > target for _, ratio, target in speeds) else 1


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
