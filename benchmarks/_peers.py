"""The methods that a user would pick instead, and the one score for all of them."""

import time

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions
from scipy.special import softmax

# Predictions that a learned set is scored on, by number of objectives.
PREDICTIONS = {2: 20_000, 3: 80_000}
MANY_OBJECTIVES_PREDICTIONS = 10_000


def timed(run, *args, **kwargs):
    start = time.process_time()
    return run(*args, **kwargs), time.process_time() - start


def nsga2_archive(problem, n_eval, seed):
    """Every row that NSGA-II evaluates, which is stronger than its last population."""
    seen = []
    minimize(
        problem,
        NSGA2(pop_size=100),
        ("n_eval", n_eval),
        seed=seed,
        callback=lambda algorithm: seen.append(algorithm.off.get("X")),
    )
    return np.concatenate(seen)


def stch_network(n_obj, n_var):
    from torch import nn  # not at the top, since scaling.py times a process without torch

    hidden = nn.Linear(n_obj, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(512, n_var), nn.Sigmoid())


def train_stch(problem, seed):
    """The recipe of Lin et al., "Smooth Tchebycheff Scalarization" (ICML 2024): 2,000 Adam steps
    of ten weights. It is given exact gradients and the front's true extent."""
    import torch

    torch.manual_seed(seed)
    rng, front = np.random.default_rng(seed), problem.pareto_front()
    ideal, size, width = front.min(0), np.ptp(front, axis=0), problem.xu - problem.xl
    network = stch_network(problem.n_obj, problem.n_var)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
    for _ in range(2000):
        weights = rng.dirichlet(np.ones(problem.n_obj), 10)
        unit = network(torch.tensor(weights).float())
        X = problem.xl + width * unit.detach().numpy()
        F, dF = problem.evaluate(X, return_values_of=["F", "dF"])
        slopes = softmax(weights * (F - ideal) / size / 0.01, axis=1) * weights / size
        optimiser.zero_grad()
        unit.backward(torch.tensor(np.einsum("km,kmn->kn", slopes, dF) * width).float())
        optimiser.step()
    return network


def stch_predictions(problem, network, n):
    import torch

    partitions = n - 1 if problem.n_obj == 2 else round((2 * n) ** 0.5)
    weights = get_reference_directions("das-dennis", problem.n_obj, n_partitions=partitions)
    with torch.no_grad():
        unit = network(torch.tensor(weights).float()).numpy()
    return problem.xl + (problem.xu - problem.xl) * unit


def print_table(header, rows):
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def predictions(result):
    """Evenly spread answers of a learned set; none if nothing was feasible."""
    learned = result.pareto_set
    if learned is None:
        return np.empty((0, result.problem.n_var))
    n = PREDICTIONS.get(learned.n_obj, MANY_OBJECTIVES_PREDICTIONS)
    return learned.predict(learned.even_weights(n))


def front_of(problem, X):
    """The objectives of the feasible, non-dominated rows."""
    if not len(X):
        return np.empty((0, problem.n_obj))
    with np.errstate(all="ignore"):
        F, G, H = problem.evaluate(np.unique(X, axis=0), return_values_of=["F", "G", "H"])
    F = F[np.isfinite(F).all(1) & (G <= 0).all(1) & (np.abs(H) <= 1e-4).all(1)]
    return moocore.filter_dominated(F) if len(F) else F


def hypervolumes(fronts, reference_front=None):
    """Each front's hypervolume up to 1.1, scaled by `reference_front` or by the best of all."""
    if reference_front is None:
        union = np.concatenate(fronts)
        if not len(union):
            return [0.0] * len(fronts)
        reference_front = moocore.filter_dominated(union)
    ideal, size = reference_front.min(0), np.ptp(reference_front, axis=0)
    size[size == 0] = 1
    reference = np.full(len(ideal), 1.1)
    return [
        moocore.hypervolume((F - ideal) / size, ref=reference) if len(F) else 0.0 for F in fronts
    ]
