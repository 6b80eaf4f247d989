"""One run learns every trade-off between two tasks that compete for a small network.

Each picture overlays two of scikit-learn's digits, and the tasks are to read the upper left and
the lower right one. Both answers must pass through a layer of five units. The rival trains one
network per weight with Adam. All are scored on pictures made from held-out digits.
"""

import argparse
import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from pymoo.optimize import minimize
from sklearn.datasets import load_digits
from torch import Tensor, nn

from pymoo_psl import ModuleProblem, PSLAlgorithm
from pymoo_psl.indicators import hypervolume

Pictures = tuple[Tensor, Tensor]
MINI_BATCH = 64
# The cross-entropy of guessing: a model that is worse at either task counts for nothing.
REFERENCE = (2.3, 2.3)
# None is at an end: a model that ignores one task would not count.
SEVEN_WEIGHTS = np.linspace([1 / 8, 7 / 8], [7 / 8, 1 / 8], 7)
RATES, LENGTHS = (0.01, 0.02, 0.04, 0.08), (1000, 2000)
QUICK_STEPS = 60


def overlaid_digits() -> list[Pictures]:
    """Pictures and labels for training, validation and test, which share no digit."""
    digits, rng = load_digits(), np.random.default_rng(0)
    splits = []
    for rows in np.split(rng.permutation(len(digits.target)), [1100, 1400]):
        pairs = rng.choice(rows, (10 * len(rows), 2))
        pictures = np.zeros((len(pairs), 10, 10), dtype=np.float32)
        pictures[:, :8, :8] = digits.images[pairs[:, 0]]
        pictures[:, 2:, 2:] = np.maximum(pictures[:, 2:, 2:], digits.images[pairs[:, 1]])
        splits.append((torch.tensor(pictures).flatten(1) / 16, torch.tensor(digits.target[pairs])))
    return splits


def new_network(seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(100, 28), nn.ReLU(), nn.Linear(28, 5), nn.Linear(5, 20))


def cross_entropies(model: nn.Module, pictures: Tensor, labels: Tensor) -> Tensor:
    scores = model(pictures).T.reshape(2, 10, -1).log_softmax(1)
    return -scores.gather(1, labels.T[:, None]).mean((1, 2))


def on_mini_batch(data: Pictures, model: nn.Module) -> Tensor:
    rows = torch.randint(len(data[0]), (MINI_BATCH,))
    return cross_entropies(model, data[0][rows], data[1][rows])


def held_out(models: Iterable[nn.Module], data: Pictures) -> np.ndarray:
    with torch.no_grad():
        return np.array([cross_entropies(model, *data).tolist() for model in models])


def volume(F: np.ndarray) -> float:
    return hypervolume(F, REFERENCE) if (F < REFERENCE).all(1).any() else 0.0


def train_together(start: nn.Module, data: Pictures, budget: tuple | None, seed: int) -> Callable:
    """A function from a number to that many models, spread over the front."""
    problem = ModuleProblem(start, partial(on_mini_batch, data), n_obj=2)
    learned = minimize(problem, PSLAlgorithm(), budget, seed=seed).pareto_set
    return lambda n: [problem.module(x) for x in learned.predict(learned.even_weights(n))]


def train_apart(start: nn.Module, data: Pictures, steps: int, rate: float) -> list[nn.Module]:
    models = [copy.deepcopy(start) for _ in SEVEN_WEIGHTS]
    for model, weights in zip(models, torch.tensor(SEVEN_WEIGHTS).float(), strict=True):
        optimiser = torch.optim.Adam(model.parameters(), rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            optimiser.zero_grad()
            (weights @ on_mini_batch(data, model)).backward()
            optimiser.step()
            schedule.step()
    return models


def tuned_rate(training: Pictures, validation: Pictures, steps: int) -> float:
    def score(rate: float) -> float:
        return volume(held_out(train_apart(new_network(0), training, steps, rate), validation))

    return max(RATES, key=score)


def timed(work: Callable, *arguments: object) -> tuple:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def draw(ours: np.ndarray, theirs: dict[int, np.ndarray], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(5, 4.2), layout="constrained")
    axes.plot(*ours.T, ".-", label="one run of PSLAlgorithm")
    for (steps, F), marker in zip(theirs.items(), "s^", strict=False):
        axes.plot(*F.T, marker, label=f"seven runs of Adam, {steps:,} steps each")
    axes.set(xlabel="held-out cross-entropy, upper left digit", ylabel="lower right digit")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("output"))
    parser.add_argument("--quick", action="store_true", help="few steps, one seed, no tuning")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    training, validation, test = overlaid_digits()
    if options.quick:
        seeds, budget, rates = [1], ("n_gen", QUICK_STEPS), {QUICK_STEPS: RATES[1]}
    else:
        # The rival's rate is tuned, which is not timed. PSLAlgorithm keeps its defaults.
        seeds, budget = [1, 2, 3, 4, 5], None
        rates = {steps: tuned_rate(training, validation, steps) for steps in LENGTHS}

    results: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for seed in seeds:
        start, theirs = new_network(seed), {}
        models, seconds = timed(train_together, start, training, budget, seed)
        ours = held_out(models(50), test)
        results["one run, 50 models"].append((volume(ours), seconds))
        results["one run, 7 models"].append((volume(held_out(models(7), test)), seconds))
        for steps, rate in rates.items():
            rivals, seconds = timed(train_apart, start, training, steps, rate)
            theirs[steps] = held_out(rivals, test)
            results[f"7 by Adam, {steps} steps at {rate}"].append((volume(theirs[steps]), seconds))
        if seed == seeds[0]:
            draw(ours, theirs, options.out / "multi_task.png")

    print(f"{'':32}seconds  held-out hypervolume: mean, then each seed")
    for name, rows in results.items():
        volumes, times = np.transpose(rows)
        print(f"{name:32}{times.mean():7.2f}  {volumes.mean():.2f}  {volumes.round(2)}")


if __name__ == "__main__":
    main()
