"""Torch problems with known fronts, which the tests of neural training share."""

import numpy as np
import torch

INPUTS = torch.randn(256, 4, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS @ torch.tensor([[1.0, -2.0], [0.5, 0.0], [-1.0, 3.0], [0.0, 1.0]])
SHORT = ("n_gen", 300)


def bowls(X, noise=0.1):
    """Squared distances to 0 and 1, jittered. Their front is sqrt(f0) + sqrt(f1) = 1."""
    X = X + noise * torch.randn(X.shape[1], device=X.device)
    return torch.stack([(X**2).mean(1), ((X - 1) ** 2).mean(1)], 1)


def predictions(result, n=30):
    return result.pareto_set.predict(result.pareto_set.even_weights(n))


def assert_covers_the_bowls_front(X):
    roots = bowls(torch.as_tensor(X), noise=0).sqrt().numpy()
    assert roots.sum(1).max() < 1.05
    assert roots.min(0).max() < 0.15
    assert np.diff(np.sort(roots[:, 0])).max() < 0.2


def squared_errors(model, targets=TARGETS):
    rows = torch.randint(len(INPUTS), (32,))
    return ((model(INPUTS[rows]) - targets[rows]) ** 2).mean(0)


def seeded(build):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return build()
