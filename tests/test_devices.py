"""A run's device holds for training, queries, custom evaluators, files and `to_torch`."""

import numpy as np
import pytest
import torch
from pymoo.core.evaluator import Evaluator
from pymoo.optimize import minimize
from torch import nn
from torch.overrides import TorchFunctionMode
from torch_support import INPUTS, TARGETS, assert_covers_the_bowls_front, bowls, predictions, seeded

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm, TorchProblem

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Pretend(TorchFunctionMode):
    """Makes "mps" a device that is really the host, and that has no float64, like the real one."""

    def __init__(self):
        super().__init__()
        self.moved = None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.empty and str(kwargs.get("device")) == "mps":
            return type("Empty", (), {"device": torch.device("mps")})
        if function is not torch.Tensor.to or not str(args[1:2]).count("mps"):
            return function(*args, **kwargs)
        moved = args[0].to("cpu", *args[2:], **kwargs)
        if moved.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        self.moved = moved
        return moved


class OwnEvaluator(Evaluator):
    def _eval(self, problem, pop, evaluate_values_of, **kwargs):
        pop.set("F", problem.evaluate(pop.get("X")))


def ask_everything(learned):
    answers = learned.sample(5), learned.best(0, {1: 0.3}), learned.knee(), learned.nearest([0, 0])
    return [answer.n_eval for answer in answers]


@pytest.mark.parametrize("options", [{}, {"evaluator": OwnEvaluator()}], ids=["plain", "evaluator"])
def test_every_call_gets_float32_on_a_pretended_device(options, monkeypatch):
    monkeypatch.setattr(torch.mps, "_get_default_mps_generator", torch.Generator)

    def outputs(X):
        assert X is device.moved
        return bowls(X, 0)

    with Pretend() as device:
        problem = TorchProblem(outputs, 3, 2, -2, 3)
        result = minimize(problem, PSLAlgorithm(device="mps"), ("n_gen", 40), seed=1, **options)
        assert all(ask_everything(result.pareto_set))
    assert_covers_the_bowls_front(predictions(result))


def test_a_missing_device_is_refused():
    with pytest.raises(ValueError, match="device='cuda:99' is not available"):
        minimize(TorchProblem(bowls, 3, 2), PSLAlgorithm(device="cuda:99"))


@needs_cuda
@pytest.mark.parametrize(
    ("noise", "algorithm", "options"),
    [
        (0, PSLAlgorithm(device="cuda"), {}),
        (0, PSLAlgorithm(device="cuda"), {"evaluator": OwnEvaluator()}),
        (0, PSLAlgorithm.neural(device="cuda"), {}),
        (0, PSLAlgorithm.neural(device="cuda"), {"evaluator": OwnEvaluator()}),
        (0, PSLAlgorithm.neural(device="cuda", network=seeded(lambda: nn.Linear(2, 5))), {}),
        (0.02, PSLAlgorithm(device="cuda"), {}),
    ],
)
def test_every_call_is_on_the_gpu(noise, algorithm, options, tmp_path):
    devices, state = set(), torch.cuda.get_rng_state()

    def outputs(X):
        devices.add(X.device.type)
        return bowls(X, noise)

    problem = TorchProblem(outputs, 5, 2, -2, 3)
    result = minimize(problem, algorithm, ("n_gen", 300), seed=1, **options)
    assert torch.equal(torch.cuda.get_rng_state(), state) or options
    result.pareto_set.save(tmp_path / "set.npz")
    for learned in (result.pareto_set, ParetoSet.load(tmp_path / "set.npz", problem)):
        ask_everything(learned)
    assert devices == {"cuda"}
    assert result.network is None or all(part.is_cuda for part in result.network.parameters())
    assert_covers_the_bowls_front(predictions(result))

    weights = torch.tensor([0.3, 0.7], device="cuda", requires_grad=True)
    x = result.pareto_set.to_torch().cuda()(weights)
    x.sum().backward()
    assert np.allclose(x.detach().cpu(), result.pareto_set.predict([0.3, 0.7]), atol=1e-4)
    assert weights.grad[0] < 0 < weights.grad[1]


@needs_cuda
@pytest.mark.parametrize("moved_by_user", [False, True])
@pytest.mark.parametrize("width", [16, 1200])
def test_modules_train_on_the_gpu(width, moved_by_user, tmp_path):
    inputs, targets = INPUTS.cuda(), TARGETS.cuda()
    layers = seeded(lambda: [nn.Linear(4, width), nn.Linear(width, width), nn.Linear(width, 1)])
    module = nn.Sequential(layers[0].requires_grad_(False), nn.BatchNorm1d(width), *layers[1:])

    def losses(model):
        rows = torch.randint(len(inputs), (64,), device="cuda")
        return (model(inputs[rows]) - targets[rows]).square().mean(0)

    problem = ModuleProblem(module.cuda() if moved_by_user else module, losses, 2)
    algorithm = PSLAlgorithm(device=None if moved_by_user else "cuda")
    minimize(problem, algorithm, ("n_gen", 300), seed=1).pareto_set.save(tmp_path / "set.npz")
    learned = ParetoSet.load(tmp_path / "set.npz", problem)
    assert learned.sample(3).n_eval
    ends = learned.to_torch().cuda()(torch.eye(2, device="cuda"))
    assert np.allclose(ends.cpu(), learned.predict(np.eye(2)), atol=1e-5)
    for objective, x in enumerate(ends):
        error = (problem.module(x).eval()(inputs) - targets).square().mean(0)
        assert error[objective] < 0.1 * error[1 - objective]
    assert all(part.is_cuda == moved_by_user for part in module.parameters())
