"""`ParetoSet.to_torch`, for every kind of continuous set."""

import io
from functools import cache

import numpy as np
import pytest
import torch
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from support import Plain, bowls, octant
from torch import nn
from torch_support import bowls as torch_bowls
from torch_support import seeded

from pymoo_psl import ParetoSet, PSLAlgorithm, TorchProblem

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")

BOWLS, FEW = Plain(bowls, 3, xl=-1, xu=2), ("n_gen", 40)
LINEAR = seeded(lambda: nn.Linear(2, 3))
RUNS = {
    "mesh": (BOWLS, PSLAlgorithm(), None),
    "holes": (get_problem("zdt3", n_var=3), PSLAlgorithm(), None),
    "surface": (Plain(octant(3), 3, 3), PSLAlgorithm(), FEW),
    "models": (BOWLS, PSLAlgorithm(), ("n_eval", 25)),
    "neural": (BOWLS, PSLAlgorithm.neural(), FEW),
    "own network": (BOWLS, PSLAlgorithm.neural(network=LINEAR, rate=0.05), FEW),
    "paper": (BOWLS, PSLAlgorithm.paper(), FEW),
    "mini-batches": (TorchProblem(torch_bowls, 3, 2), PSLAlgorithm(), FEW),
}


@cache
def learned(name):
    return minimize(*RUNS[name], seed=1).pareto_set


def random_weights(n_obj, k=200):
    return np.random.default_rng(0).dirichlet(np.ones(n_obj), k)


@pytest.mark.parametrize("name", RUNS)
def test_agrees_with_predict(name):
    pareto_set = learned(name)
    weights = np.vstack([np.eye(pareto_set.n_obj), 7 * random_weights(pareto_set.n_obj)])
    module, expected = pareto_set.to_torch(), pareto_set.predict(weights)
    assert isinstance(module, nn.Module)
    assert np.array_equal(module(torch.tensor(weights)), expected)
    assert np.array_equal(module(torch.tensor(weights, requires_grad=True)).detach(), expected)
    single = module(torch.tensor(weights[-1]).float())
    assert single.dtype == torch.float32
    assert np.allclose(single, expected[-1], atol=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_gradient_is_the_slope_of_predict(name):
    pareto_set = learned(name)
    weights = random_weights(pareto_set.n_obj)
    leaf, step = torch.tensor(weights, requires_grad=True), 1e-6 * weights[::-1]
    pareto_set.to_torch()(leaf)[:, 0].sum().backward()
    change = (pareto_set.predict(weights + step) - pareto_set.predict(weights - step))[:, 0] / 2
    assert change.any()
    # A few rows have a node, and so a kink, within the step.
    assert np.isclose((leaf.grad.numpy() * step).sum(1), change, 1e-3, 1e-11).mean() > 0.97


def test_weights_can_be_optimised_through_it():
    module, logits = learned("mesh").to_torch(), torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.SGD([logits], 2)
    for _ in range(100):
        optimizer.zero_grad()
        (module(logits.softmax(0)) - 0.8).square().mean().backward()
        optimizer.step()
    assert np.allclose(module(logits.softmax(0)).detach(), 0.8, atol=0.01)


def test_transforms_and_leading_axes():
    module, weights = learned("surface").to_torch(), torch.tensor(random_weights(3, 6))
    assert torch.equal(module(weights.reshape(2, 3, 3)), module(weights).reshape(2, 3, 3))
    jacobians = torch.vmap(torch.func.jacrev(module))(weights)
    assert torch.allclose(jacobians[4], torch.autograd.functional.jacobian(module, weights[4]))
    # Only the weights' ratios matter.
    assert (jacobians @ weights[:, :, None]).abs().max() < 1e-9


@pytest.mark.parametrize("name", ["mesh", "models", "mini-batches"])
def test_survives_both_kinds_of_file(name, tmp_path):
    learned(name).save(tmp_path / "set.npz")
    torch.save(learned(name).to_torch(), file := io.BytesIO())
    file.seek(0)
    weights = torch.tensor(random_weights(2))
    for module in (
        torch.load(file, weights_only=False),
        ParetoSet.load(tmp_path / "set.npz").to_torch(),
    ):
        assert np.array_equal(module(weights), learned(name).predict(weights))


def test_bad_weights_and_discrete_sets_are_refused():
    with pytest.raises(ValueError, match=r"shape \(4, 3\), but the problem has 2"):
        learned("mesh").to_torch()(torch.ones(4, 3))
    with pytest.raises(ValueError, match="negative"):
        learned("mesh").to_torch()(torch.tensor([1.0, -1.0]))
    whole = minimize(Plain(bowls, 3, xl=-1, xu=2, vtype=int), PSLAlgorithm(), ("n_gen", 5), seed=1)
    with pytest.raises(ValueError, match="needs continuous variables"):
        whole.pareto_set.to_torch()
