"""Modules that are too large for a copy per trade-off, and so share a base."""

import pickle
from functools import cache, partial

import numpy as np
import pytest
import torch
from pymoo.optimize import minimize
from torch import nn
from torch_support import INPUTS, TARGETS, seeded, squared_errors

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")

FEW = ("n_gen", 12)
# The losses' roots sum to at least this for any one output, and to no more on the front.
DISTANCE = (TARGETS[:, 0] - TARGETS[:, 1]).square().mean().sqrt()


def wide(n_out=1, width=320):
    sizes = (4, width), (width, width), (width, n_out)
    first, second, last = seeded(lambda: [nn.Linear(*size) for size in sizes])
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)


def errors(model, targets=TARGETS):
    return (model(INPUTS) - targets).square().mean(0).detach()


@cache
def conflicting():
    return minimize(
        ModuleProblem(wide(), squared_errors, 2), PSLAlgorithm(), ("n_gen", 200), seed=1
    )


def test_front_is_covered():
    result = conflicting()
    X = result.pareto_set.predict(result.pareto_set.even_weights(9))
    roots = torch.stack([errors(result.problem.module(x)) for x in X]).sqrt() / DISTANCE
    assert roots.sum(1).max() < 1.1
    assert roots.min(0).values.max() < 0.12
    assert roots[:, 0].diff().max() < 0.25


def test_one_end_can_stay_at_the_start_while_the_other_learns():
    module = wide()
    before = module(INPUTS).detach()
    targets = torch.hstack([TARGETS[:, :1], before])
    problem = ModuleProblem(module, partial(squared_errors, targets=targets), 2)
    learned = minimize(problem, PSLAlgorithm(), ("n_gen", 150), seed=1).pareto_set
    ends = torch.stack([errors(problem.module(x), targets) for x in learned.predict(np.eye(2))])
    assert ends.diag().max() < 0.02 * errors(module, targets)[0]
    assert torch.equal(module(INPUTS), before)


def test_large_targets_are_reached():
    targets = 100 * TARGETS
    problem = ModuleProblem(wide(2), partial(squared_errors, targets=targets), 2)
    learned = minimize(problem, PSLAlgorithm(), ("n_gen", 300), seed=1).pareto_set
    assert (errors(problem.module(learned.predict([1, 1])), targets) < 0.01 * targets.var(0)).all()


def test_results_hold_the_parameters_that_were_evaluated():
    problem = ModuleProblem(wide(), lambda model: (model(INPUTS) - TARGETS).square().mean(0), 2)
    result = minimize(problem, PSLAlgorithm(), ("n_gen", 20), seed=1)
    learned = result.pareto_set
    for found in (result, learned.sample(4), learned.knee(), learned.best(0)):
        X, F = np.atleast_2d(found.X)[-2:], np.atleast_2d(found.F)[-2:]
        assert np.allclose(problem.evaluate(X), F, rtol=1e-4)


def test_file_and_torch_module_agree_with_predict(tmp_path):
    result, path = conflicting(), tmp_path / "set.npz"
    result.pareto_set.save(path)
    weights = np.array([[1, 0], [0.3, 0.7]])
    loaded, X = ParetoSet.load(path, result.problem), result.pareto_set.predict(weights)
    assert np.array_equal(loaded.predict(weights), X)
    assert path.stat().st_size < 3 * X[0].nbytes
    assert loaded.sample(3).X.shape == (3, result.problem.n_var)

    leaf = torch.tensor(weights, requires_grad=True)
    parameters = loaded.to_torch()(leaf)
    assert np.allclose(parameters.detach(), X, atol=1e-6)
    parameters[1].square().sum().backward()
    nearby = np.square(loaded.predict([[0.2999, 0.7], [0.3001, 0.7]]).astype(float)).sum(1)
    assert leaf.grad[1, 0] == pytest.approx(np.diff(nearby)[0] / 2e-4, rel=0.05)

    with pytest.raises(ValueError, match="learned on a module with 104,641 trainable"):
        ParetoSet.load(path, ModuleProblem(wide(2), squared_errors, 2))


def test_report_and_table_show_the_shares():
    learned = conflicting().pareto_set
    assert learned.variable_names == ["mix0", "mix1"]
    assert np.allclose(learned.table()["mix0"] + learned.table()["mix1"], 1)
    assert learned.report().mini_batches == 2


def test_one_long_vector_is_folded_into_a_matrix():
    module = nn.ParameterList([torch.zeros(100_003)])

    def losses(model):
        return torch.stack([(model[0] - end).square().mean() for end in (0, 1)])

    result = minimize(ModuleProblem(module, losses, 2), PSLAlgorithm(), ("n_gen", 150), seed=1)
    assert np.allclose(result.problem.evaluate(result.X), result.F, atol=1e-5)
    assert result.F.min(0).max() < 0.02
    assert sum(part.numel() for part in result.network.parameters()) < 2.5 * 100_003


def test_a_result_stays_as_it_is_while_a_pickled_run_goes_on():
    algorithm = PSLAlgorithm().setup(ModuleProblem(wide(), squared_errors, 2), termination=FEW)
    for _ in range(3):
        algorithm.next()
    early, copy = algorithm.result().pareto_set, pickle.loads(pickle.dumps(algorithm))
    before = early.predict([1, 1])
    final = algorithm.run().pareto_set.predict([1, 1])
    assert np.array_equal(early.predict([1, 1]), before)
    assert not np.array_equal(final, before)
    assert np.array_equal(copy.run().pareto_set.predict([1, 1]), final)


def test_rows_of_over_a_million_parameters_are_built_when_read():
    problem = ModuleProblem(wide(width=1000), squared_errors, 2)
    result = minimize(problem, PSLAlgorithm(), FEW, seed=1)
    assert not isinstance(result.X, np.ndarray)
    assert result.X.shape == (len(result.F), problem.n_var)
    assert np.array_equal(np.asarray(result.X)[-1], result.X[-1])
    assert np.array_equal(result.opt[0].X, result.X[0])
    assert problem.evaluate(result.X).shape == result.F.shape
    assert errors(problem.module(result.pareto_set.knee().X)).sum() < errors(wide()).sum()


@pytest.mark.parametrize("width", [8, 320])
def test_frozen_parameters_are_never_copied(width):
    module, places = wide(width=width), set()
    frozen = module[0].requires_grad_(False).weight

    def losses(model):
        places.add(model[0].weight.data_ptr())
        return squared_errors(model)

    result = minimize(ModuleProblem(module, losses, 2), PSLAlgorithm(), FEW, seed=1)
    losses(result.problem.module(result.pareto_set.sample(2).X[0]))
    assert places == {frozen.data_ptr()}


def test_three_objectives_a_constraint_and_the_users_settings():
    targets, steps = torch.hstack([TARGETS, -TARGETS[:, :1]]), []

    def losses(model):
        return squared_errors(model, targets), (model[4].bias - 5)

    def optimizer(parameters):
        made = torch.optim.AdamW(parameters)
        made.register_step_post_hook(lambda *_: steps.append(made.param_groups[0]["lr"]))
        return made

    problem = ModuleProblem(wide(), losses, 3, n_ieq_constr=1)
    algorithm = PSLAlgorithm.neural("tche", optimizer=optimizer, rate=0.004, batch=4)
    learned = minimize(problem, algorithm, ("n_gen", 50), seed=1).pareto_set
    ends = torch.stack([errors(problem.module(x), targets) for x in learned.predict(np.eye(3))])
    assert ends.argmin(0).tolist() == [0, 1, 2]
    assert max(steps) == pytest.approx(0.004, rel=0.02)


def test_ask_and_tell_is_refused():
    algorithm = PSLAlgorithm().setup(ModuleProblem(wide(), squared_errors, 2))
    with pytest.raises(ValueError, match="needs its gradients"):
        algorithm.ask()
