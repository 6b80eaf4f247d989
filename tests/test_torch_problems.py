"""`TorchProblem` and `ModuleProblem`, and the stochastic training that noisy ones get."""

import copy
import pickle
import random
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from pymoo.optimize import minimize
from pymoo.termination import get_termination
from torch import nn
from torch_support import (
    INPUTS,
    SHORT,
    TARGETS,
    assert_covers_the_bowls_front,
    bowls,
    predictions,
    seeded,
    squared_errors,
)

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm, TorchProblem

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")


def noisy_bowls(n_var=20):
    return TorchProblem(bowls, n_var, 2, -2, 3)


# TorchProblem


def test_values_and_jacobians_match_the_closed_form():
    def outputs(X):
        return {"F": bowls(X, 0), "G": X[:, 0] ** 3, "H": X[:, 1:]}

    problem, X = TorchProblem(outputs, 2, 2, n_ieq_constr=1, n_eq_constr=1), np.array([[2.0, 3.0]])
    F, dF, dG, dH = problem.evaluate(X, return_values_of=["F", "dF", "dG", "dH"])
    assert np.allclose(F, [[6.5, 2.5]])
    assert np.allclose(dF, [[[2, 3], [1, 2]]])
    assert np.allclose(dG, [[[12, 0]]])
    assert np.allclose(dH, [[[0, 1]]])


def test_float32_function_is_given_float32():
    problem = TorchProblem(lambda X: X @ torch.ones(3, 2), 3, 2)
    assert np.allclose(problem.evaluate(np.ones((1, 3))), 3)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda X: X.sum(1), r"must be a tensor of shape \(4, 2\)"),
        (lambda X: X.numpy(), "returned F as ndarray"),
        (lambda X: (X, X), "Declare constraints"),
    ],
)
def test_wrong_outputs_are_named(f, message):
    with pytest.raises(ValueError, match=message):
        TorchProblem(f, 2, 2).evaluate(np.ones((4, 2)))


@pytest.mark.parametrize(
    "scalarization", ["hv1", "hv2", "tche", "stch", "ls", "epo", lambda F, w: (w * F**2).sum(1)]
)
def test_noisy_problem_reaches_its_known_front(scalarization):
    result = minimize(noisy_bowls(), PSLAlgorithm(scalarization), SHORT, seed=1)
    assert_covers_the_bowls_front(predictions(result))


def test_units_and_shifts_of_the_losses_do_not_matter():
    def disguised(X):
        return bowls(X) * X.new_tensor([1e-6, 1e4]) + X.new_tensor([0, -1e6])

    result = minimize(TorchProblem(disguised, 20, 2), PSLAlgorithm(), SHORT, seed=1)
    assert_covers_the_bowls_front(predictions(result))


def test_noise_that_differs_by_row_is_averaged_out():
    problem = TorchProblem(lambda X: bowls(X, 0) + 0.03 * torch.randn(len(X), 2), 20, 2, -2, 3)
    assert_covers_the_bowls_front(predictions(minimize(problem, PSLAlgorithm(), SHORT, seed=1)))


def test_concave_front_is_covered():
    def circle(X):
        radius = 1 + ((X[:, 1:] - 0.3 - 0.02 * torch.randn(9)) ** 2).mean(1, keepdim=True)
        angle = X[:, :1] * np.pi / 2
        return radius * torch.cat([angle.sin(), angle.cos()], 1)

    X = predictions(minimize(TorchProblem(circle, 10, 2, 0, 1), PSLAlgorithm(), SHORT, seed=1))
    assert np.abs(X[:, 1:] - 0.3).max() < 0.02
    assert np.diff(np.sort([0, *X[:, 0], 1])).max() < 0.2


@pytest.mark.parametrize("seed", [1, 2])
def test_concave_front_with_a_flat_end_survives_noise(seed):
    def zdt2(X):
        g = 1 + 9 * X[:, 1:].mean(1)
        return torch.stack([X[:, 0], g - X[:, 0] ** 2 / g], 1) + 0.02 * torch.randn(len(X), 2)

    X = predictions(minimize(TorchProblem(zdt2, 5, 2, 0, 1), PSLAlgorithm(), SHORT, seed=seed))
    assert X[:, 1:].max() < 0.02
    assert np.diff(np.sort([0, *X[:, 0], 1])).max() < 0.25


def test_three_objectives_reach_their_corners():
    def distances(X):
        return ((X[:, None] - torch.eye(3, 6) - 0.05 * torch.randn(6)) ** 2).sum(2)

    result = minimize(TorchProblem(distances, 6, 3), PSLAlgorithm(), SHORT, seed=1)
    assert np.abs(result.pareto_set.predict(np.eye(3)) - np.eye(3, 6)).max() < 0.2


def test_inequality_cuts_the_front_at_its_boundary():
    problem = TorchProblem(lambda X: (bowls(X), 0.3 - X.mean(1)), 20, 2, -2, 3, n_ieq_constr=1)
    result = minimize(problem, PSLAlgorithm(), SHORT, seed=1)
    assert 0.3 <= result.X.mean(1).min() < 0.35
    assert result.X.mean(1).max() > 0.85
    assert result.X.std(1).max() < 0.05


def test_linear_equality_holds():
    problem = TorchProblem(lambda X: (bowls(X), X[:, 0] - X[:, 1] - 0.1), 20, 2, n_eq_constr=1)
    X = minimize(problem, PSLAlgorithm(), seed=1).X
    assert np.abs(X[:, 0] - X[:, 1] - 0.1).max() <= 1e-4
    assert np.ptp(X.mean(1)) > 0.7


def test_hundred_thousand_variables(tmp_path):
    learned = minimize(noisy_bowls(100_000), PSLAlgorithm(), ("n_gen", 80), seed=1).pareto_set
    learned.save(tmp_path / "set.npz")
    X = ParetoSet.load(tmp_path / "set.npz").predict(np.eye(2))
    assert np.abs(X.mean(1) - [0, 1]).max() < 0.3
    assert (tmp_path / "set.npz").stat().st_size < 100 * 100_000


# Budgets and state


@pytest.mark.parametrize("n", [5, 6, 27, 200])
def test_n_gen_gives_that_many_generations(n):
    seen = []
    algorithm = PSLAlgorithm(callback=lambda a: seen.append(a.n_gen))
    result = minimize(noisy_bowls(), algorithm, ("n_gen", n), seed=1)
    assert seen == list(range(1, n + 1))
    assert result.algorithm.driver.training.finished


@pytest.mark.parametrize("n", [220, 1001, 3000])
def test_n_eval_is_used_and_never_passed(n):
    rows = []
    problem = TorchProblem(lambda X: rows.append(len(X)) or bowls(X), 20, 2, -2, 3)
    result = minimize(problem, PSLAlgorithm(), ("n_eval", n), seed=1)
    assert 0.9 * n < sum(rows) == result.algorithm.evaluator.n_eval <= n
    assert len(result.X) > 5


def test_time_budget_ends_in_a_result():
    result = minimize(noisy_bowls(), PSLAlgorithm(), ("time", 1), seed=1)
    assert len(result.X) > 1


def test_every_generation_can_be_read_and_resumed():
    problem = ModuleProblem(seeded(partial(nn.Linear, 4, 2)), squared_errors, 2)
    algorithm, copies = PSLAlgorithm().setup(problem, termination=("n_gen", 28), seed=1), []
    while algorithm.has_next():
        algorithm.next()
        copies.append(pickle.dumps(algorithm))
        assert algorithm.opt.get("X").shape[1] == algorithm.result().X.shape[1] == 10
    undisturbed = minimize(problem, PSLAlgorithm(), ("n_gen", 28), seed=1)
    for pickled in copies:
        assert np.array_equal(pickle.loads(pickled).run().X, undisturbed.X)


def test_optimum_in_mid_run_holds_the_values_of_its_solutions():
    problem = TorchProblem(partial(bowls, noise=0), 20, 2, -2, 3, noisy=True)

    def check(algorithm):
        X, F = algorithm.opt.get("X", "F")
        assert np.allclose(problem.evaluate(X), F, atol=1e-5)

    minimize(problem, PSLAlgorithm(), ("n_gen", 30), seed=1, callback=check)


def test_finished_run_extends_twice_and_improves():
    problem, errors = TorchProblem(bowls, 20, 2), []
    algorithm = PSLAlgorithm().setup(problem, termination=("n_gen", 20), seed=1)
    for generations in (20, 60, 400):
        algorithm.termination = get_termination("n_gen", generations)
        ends = algorithm.run().pareto_set.predict(np.eye(2))
        errors.append(np.abs(ends - [[0], [1]]).mean())
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_runs_without_gradient_mode(mode):
    module = seeded(lambda: nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2)))
    module[2].weight.requires_grad_(False)
    results = []
    for context in (nullcontext, mode):
        with context():
            problem = ModuleProblem(module, squared_errors, 2)
            results.append(minimize(problem, PSLAlgorithm(), ("n_gen", 20), seed=1).X)
    assert np.array_equal(*results)


def test_global_random_states_stay_as_they_were():
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return random.getstate(), pickle.dumps(numpy_state), torch.get_rng_state().tolist()

    module = seeded(lambda: nn.Sequential(nn.Linear(4, 2), nn.BatchNorm1d(2)))
    before, problem = states(), ModuleProblem(module, squared_errors, 2)
    learned = minimize(problem, PSLAlgorithm(), ("n_gen", 20), seed=1).pareto_set
    problem.module(learned.sample(3).X[0])
    assert states() == before


# Queries


def test_queries_on_mini_batches_tell_their_errors_and_pick_no_lucky_row():
    problem = TorchProblem(lambda X: bowls(X, 0) + 0.05 * torch.randn(2), 5, 2, -2, 3)
    result = minimize(problem, PSLAlgorithm(), SHORT, seed=1)
    learned = result.pareto_set
    sample, best = learned.sample(80), learned.best(0, {1: 0.3})
    assert np.allclose(result.F_error, 0.05 / np.sqrt(12), rtol=0.6)
    assert np.allclose(sample.F_error, 0.05, rtol=0.6)
    # One mini-batch shifts all the rows alike.
    assert len(sample) == 80
    assert np.ptp(sample.F - bowls(torch.tensor(sample.X), 0).numpy(), axis=0).max() < 1e-5
    for answer in (best, learned.knee(), learned.nearest([0.1, 0.5])):
        exact = bowls(torch.tensor(answer.X[None]), 0).numpy()[0]
        assert (np.abs(answer.F - exact) < 3 * answer.F_error).all()
    assert 0.2 < best.F[1] < 0.3 - best.F_error[1]


@pytest.mark.parametrize("max_eval", [0, 3, 60])
def test_a_sample_never_mixes_a_mini_batch_with_the_stored_means(max_eval):
    problem = TorchProblem(lambda X: bowls(X, 0) + torch.randn(2), 5, 2, -2, 3)
    learned = minimize(problem, PSLAlgorithm(), ("n_gen", 100), seed=1).pareto_set
    sample = learned.sample(20, max_eval=max_eval)
    assert len(sample) == 20
    assert np.ptp(sample.F - bowls(torch.tensor(sample.X), 0).numpy(), axis=0).max() < 1e-4


# Precision, and losses that take derivatives


@pytest.mark.parametrize(
    "first",
    [
        partial(nn.LayerNorm, 4),
        lambda: nn.BatchNorm1d(4).eval(),
        partial(nn.LSTM, 4, 4, batch_first=True),
        partial(nn.GRU, 4, 4, batch_first=True),
    ],
    ids=["LayerNorm", "BatchNorm", "LSTM", "GRU"],
)
def test_float32_model_may_start_with_any_layer(first):
    layer, head = seeded(lambda: (first(), nn.Linear(4, 2)))

    def model(X):
        return head(layer(X[:, None])[0][:, 0] if isinstance(layer, nn.RNNBase) else layer(X))

    problem = TorchProblem(model, 4, 2, -1, 1)
    result = minimize(problem, PSLAlgorithm(), ("n_gen", 8), seed=1)
    assert np.allclose(model(torch.tensor(result.X).float()).detach(), result.F, atol=1e-5)


def test_a_fault_of_the_function_is_not_hidden_by_the_other_precision():
    with pytest.raises(RuntimeError, match="size of tensor"):
        TorchProblem(lambda X: X + torch.ones(5), 2, 2).evaluate(np.ones((3, 2)))


def slope_and_value(model):
    """u' = 1 against u(1) = u(-1) = 0. For u = a t, the front is that of the bowls."""
    t = (2 * torch.rand(16, 1) - 1).requires_grad_()
    slope = torch.autograd.grad(model(t).sum(), t, create_graph=True)[0]
    ends = model(torch.tensor([[-1.0], [1.0]]))
    return torch.stack([(slope - 1).square().mean(), ends.square().mean()])


def test_physics_informed_losses_train_and_answer_queries():
    problem = ModuleProblem(seeded(partial(nn.Linear, 1, 1)), slope_and_value, 2)
    learned = minimize(problem, PSLAlgorithm(), ("n_gen", 200), seed=1).pareto_set
    with torch.no_grad():
        F = np.vstack([learned.sample(9).F, problem.evaluate(learned.predict(np.eye(2)))])
    assert np.abs(np.sqrt(F).sum(1) - 1).max() < 0.05
    assert F.min(0).max() < 0.02


@pytest.mark.parametrize("algorithm", [PSLAlgorithm, PSLAlgorithm.neural])
def test_function_may_differentiate_by_its_variables(algorithm):
    def slopes(X):
        gradient = torch.autograd.grad((X**2).sum() / 2, X, create_graph=True)[0]
        return bowls(gradient, 0)

    result = minimize(TorchProblem(slopes, 3, 2, -2, 3), algorithm(), ("n_gen", 80), seed=1)
    assert_covers_the_bowls_front(result.pareto_set.sample(30).X)


# ModuleProblem


def test_losses_that_can_both_be_fitted_both_vanish():
    problem = ModuleProblem(seeded(partial(nn.Linear, 4, 2)), squared_errors, 2)
    learned = minimize(problem, PSLAlgorithm(), seed=1).pareto_set
    for x in learned.predict([[1, 0], [1, 1], [0, 1]]):
        assert ((problem.module(x)(INPUTS) - TARGETS) ** 2).mean(0).max() < 1e-4


@pytest.mark.parametrize(("size", "offset"), [(100, 0), (1, 100)])
def test_large_targets_are_reached(size, offset):
    targets = size * TARGETS + offset
    losses = partial(squared_errors, targets=targets)
    problem = ModuleProblem(seeded(partial(nn.Linear, 4, 2)), losses, 2)
    learned = minimize(problem, PSLAlgorithm(), seed=1).pareto_set
    for x in learned.predict([[1, 0], [1, 1], [0, 1]]):
        assert (
            problem.module(x)(INPUTS) - targets
        ).square().mean() < 1e-4 * targets.square().mean()


def test_a_run_that_is_still_on_its_way_asks_for_more_budget():
    losses = partial(squared_errors, targets=1e12 * TARGETS)
    problem = ModuleProblem(seeded(partial(nn.Linear, 4, 2)), losses, 2)
    assert minimize(problem, PSLAlgorithm(), seed=1).pareto_set.report().more_budget_helps


def test_loss_against_norm_gives_the_ridge_path():
    def losses(model):
        return torch.stack([squared_errors(model)[0], (model.weight**2).sum()])

    problem = ModuleProblem(seeded(partial(nn.Linear, 4, 2, bias=False)), losses, 2)
    X = predictions(minimize(problem, PSLAlgorithm(), seed=1), 5)
    A, y = INPUTS.double().numpy(), TARGETS[:, 0].numpy()
    penalties = np.geomspace(1e-3, 1e3, 400)
    path = np.array([np.linalg.solve(A.T @ A + len(A) * p * np.eye(4), A.T @ y) for p in penalties])
    assert np.linalg.norm(X[:, None, :4] - path, axis=2).min(1).max() < 0.05
    assert np.ptp(X[:, 0]) > 0.7


def test_batch_norm_dropout_and_frozen_parameters_work_and_the_module_is_untouched():
    module = seeded(
        lambda: nn.Sequential(
            nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 2)
        )
    )
    module[0].requires_grad_(False)
    module[3].weight.grad = torch.ones(2, 16)
    before = copy.deepcopy(module.state_dict())
    problem = ModuleProblem(module, squared_errors, 2)
    result = minimize(problem, PSLAlgorithm(), SHORT, seed=1)
    trained = problem.module(result.pareto_set.predict([1, 1])).eval()

    assert problem.n_var == 2 * 16 + 2 * 16 + 2
    assert (((trained(INPUTS) - TARGETS) ** 2).mean(0) < 0.02 * TARGETS.var(0)).all()
    assert torch.equal(trained[0].weight, module[0].weight)
    assert all(torch.equal(values, before[name]) for name, values in module.state_dict().items())
    assert torch.equal(module[3].weight.grad, torch.ones(2, 16))
    assert module[3].bias.grad is None
    assert module.training


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory = nn.LSTM(1, 2, batch_first=True)

    def forward(self, inputs):
        return self.memory(inputs[:, :, None])[0][:, -1]


def tied():
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    second.weight = first.weight
    return nn.Sequential(first, second, first, nn.Linear(4, 2))


def convolutional():
    return nn.Sequential(nn.Unflatten(1, (1, 2, 2)), nn.Conv2d(1, 2, 2), nn.Flatten())


@pytest.mark.parametrize("build", [Recurrent, tied, convolutional])
def test_batch_agrees_with_the_modules_one_by_one(build):
    def losses(model):
        return ((model(INPUTS) - TARGETS) ** 2).mean(0)

    problem = ModuleProblem(seeded(build), losses, 2)
    X = np.random.default_rng(0).normal(0, 0.5, (20, problem.n_var))
    F, dF = problem.evaluate(X, return_values_of=["F", "dF"])
    for row in (0, 19):
        model = problem.module(X[row])
        values = losses(model)
        gradient = torch.cat(
            [g.ravel() for g in torch.autograd.grad(values[0], model.parameters())]
        )
        assert np.allclose(F[row], values.detach(), rtol=1e-4)
        assert np.allclose(dF[row, 0], gradient, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("build", [Recurrent, convolutional])
def test_all_rows_see_one_mini_batch(build):
    problem = ModuleProblem(seeded(build), squared_errors, 2)
    F = problem.evaluate(np.tile(problem.initial, (40, 1)))
    assert np.allclose(F, F[0])


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        (lambda model: squared_errors(model).sum(), r"shape \(\), but .* shape \(2,\)"),
        (lambda model: model(INPUTS), r"shape \(256, 2\), but .* shape \(2,\)"),
        (lambda model: list(squared_errors(model)), r"2 parts.*torch.stack.*\(2,\)"),
        (lambda model: squared_errors(model).detach(), r"shape \(2,\) with no gradient in any"),
        (
            lambda model: torch.stack([model.bias.sum(), (model.bias > 0).float().mean()]),
            "no gradient in part 1",
        ),
        (lambda model: squared_errors(nn.Linear(4, 2)), r"no gradient by the \(10,\) trainable"),
    ],
)
def test_bad_losses_are_refused_before_training(losses, message):
    with pytest.raises(ValueError, match=message):
        PSLAlgorithm().setup(ModuleProblem(nn.Linear(4, 2), losses, 2))


def test_bad_modules_and_solutions_are_named():
    with pytest.raises(ValueError, match="no parameter"):
        ModuleProblem(nn.ReLU(), squared_errors, 2)
    with pytest.raises(ValueError, match="10 trainable parameters"):
        ModuleProblem(nn.Linear(4, 2), squared_errors, 2).module(np.zeros((3, 10)))
