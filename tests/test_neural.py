"""`PSLAlgorithm.neural`: its defaults, and the user's own network, optimiser, rate and batch."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from pymoo.optimize import minimize
from support import QUARTER_CIRCLE, ROOT, Plain, answers, bowls, gap, octant, root
from torch import nn
from torch_support import assert_covers_the_bowls_front, predictions, seeded, squared_errors
from torch_support import bowls as torch_bowls

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm, TorchProblem

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")


def perceptron(n_in=2, n_out=3):
    return seeded(lambda: nn.Sequential(nn.Linear(n_in, 32), nn.Tanh(), nn.Linear(32, n_out)))


def plain_bowls():
    return Plain(bowls, 3, xl=-1, xu=2)


def small_module():
    return ModuleProblem(seeded(partial(nn.Linear, 4, 2)), squared_errors, 2)


def test_defaults_need_no_scales():
    problem = Plain(lambda x: [1e6 * root(x)[0] - 3e7, 1e-5 * root(x)[1]], 5)
    result = minimize(problem, PSLAlgorithm.neural(), seed=1)
    assert gap(root(answers(result)), ROOT) < 0.0076


@pytest.mark.parametrize(
    "scalarization", ["hv1", "hv2", "tche", "stch", "epo", lambda F, w: (w * F**4).sum(1)]
)
def test_scalarizations_cover_a_concave_front(scalarization):
    problem = Plain(octant(2), 4)
    result = minimize(problem, PSLAlgorithm.neural(scalarization), ("n_gen", 120), seed=1)
    assert gap(problem.evaluate(answers(result, 2000)), QUARTER_CIRCLE) < 1


@pytest.mark.parametrize(
    "problem",
    [plain_bowls, partial(TorchProblem, torch_bowls, 3, 2, -1, 2)],
    ids=["NumPy", "noisy"],
)
def test_own_network_is_copied_and_the_copy_is_trained(problem, tmp_path):
    network = perceptron()
    before = copy.deepcopy(network.state_dict())
    result = minimize(problem(), PSLAlgorithm.neural(network=network), ("n_gen", 350), seed=1)

    assert all(torch.equal(values, before[name]) for name, values in network.state_dict().items())
    assert network.training
    assert all(part.grad is None for part in network.parameters())
    assert type(result.network) is nn.Sequential
    unit = result.network(torch.tensor(np.linspace([0, 1], [1, 0], 50)).float()).detach()
    X = -1 + 3 * unit
    assert_covers_the_bowls_front(X[(X.mean(1) - 0.5).abs() < 0.5])  # it may overshoot the ends
    assert_covers_the_bowls_front(predictions(result))
    result.pareto_set.save(tmp_path / "set.npz")
    loaded = ParetoSet.load(tmp_path / "set.npz")
    assert np.array_equal(loaded.predict([1, 2]), result.pareto_set.predict([1, 2]))


def test_own_network_that_starts_on_a_flat_end_does_not_collapse():
    def concave(x):
        g = 1 + 9 * x[:, 1:].mean(1)
        return [x[:, 0], g - x[:, 0] ** 2 / g]

    network = perceptron()
    nn.init.constant_(network[2].bias, -1)
    result = minimize(Plain(concave, 3), PSLAlgorithm.neural(network=network), seed=1)
    assert gap(concave(answers(result)), 1.21 - 2 / 3) < 0.1


def test_frozen_parts_of_a_network_stay_and_a_seed_repeats():
    network = perceptron().insert(1, nn.Dropout(0.5))
    network[0].requires_grad_(False)
    first, second = (
        minimize(plain_bowls(), PSLAlgorithm.neural(network=network), ("n_gen", 20), seed=1)
        for _ in range(2)
    )
    assert torch.equal(first.network[0].weight, network[0].weight)
    assert not torch.equal(first.network[3].weight, network[3].weight)
    assert np.array_equal(first.X, second.X)


@pytest.mark.parametrize(
    ("problem", "preset", "network"),
    [
        (plain_bowls, PSLAlgorithm.neural, None),
        (plain_bowls, PSLAlgorithm.paper, perceptron(1)),
        (small_module, PSLAlgorithm.neural, None),
        (small_module, PSLAlgorithm.neural, perceptron(2, 10)),
    ],
)
def test_optimizer_rate_and_batch_are_used(problem, preset, network):
    rates, batches = [], set()

    class Recording(torch.optim.SGD):
        def step(self):
            rates.append(self.param_groups[0]["lr"])
            super().step()

    def note(algorithm):
        if algorithm.driver.activity == "train":
            batches.add(len(algorithm.driver.last[1]))

    algorithm = preset(network=network, optimizer=Recording, rate=0.004, batch=7)
    minimize(problem(), algorithm, ("n_gen", 60), seed=1, callback=note)
    assert max(rates) == pytest.approx(0.004, rel=0.02)
    assert rates[-1] < 1e-4
    assert max(batches) == 7


def test_optimizer_keeps_its_own_rate():
    network, optimizer = perceptron(), partial(torch.optim.SGD, lr=1e-12)
    algorithm = PSLAlgorithm.neural(network=network, optimizer=optimizer)
    trained = minimize(plain_bowls(), algorithm, ("n_gen", 20), seed=1).network
    assert torch.allclose(trained[2].weight, network[2].weight, atol=1e-8)


def test_default_run_has_no_network():
    assert minimize(plain_bowls(), PSLAlgorithm(), ("n_gen", 5), seed=1).network is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": perceptron(3)}, r"takes \(5, 3\).*shape \(5, 2\) to \(5, 3\)"),
        ({"network": perceptron(2, 4)}, r"shape \(5, 4\).*shape \(5, 2\) to \(5, 3\)"),
        ({"network": nn.LSTM(2, 3)}, "returned tuple"),
        ({"network": nn.Linear}, "an instance of torch.nn.Module"),
        ({"network": nn.ReLU()}, "no parameter"),
        ({"optimizer": "adam"}, "such as torch.optim.AdamW"),
        ({"optimizer": torch.optim.Adam(perceptron().parameters())}, "an instance of Adam"),
        ({"optimizer": torch.optim.LBFGS}, "evaluates the loss again"),
        ({"rate": 0}, "`rate` is 0"),
        ({"batch": 2.5}, "`batch` is 2.5"),
        ({"network": perceptron(), "sampling": np.zeros((1, 3))}, "Leave `sampling` out"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, message):
    problem = plain_bowls()
    with pytest.raises(ValueError, match=message):
        minimize(problem, PSLAlgorithm.neural(**settings), seed=1)
    assert problem.rows == 0


def test_discrete_variables_are_refused():
    with pytest.raises(ValueError, match="cannot use discrete variables"):
        minimize(Plain(bowls, 3, xl=-1, xu=2, vtype=int), PSLAlgorithm.neural())
