"""Where a run meets torch: which problem it works on, and which network it hands back."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pymoo.core.problem import Problem

from pymoo_psl.algorithm.settings import Settings
from pymoo_psl.evaluation import routes
from pymoo_psl.model.columns import Columns
from pymoo_psl.neural.settings import NeuralSettings
from pymoo_psl.plans.training import Training

if TYPE_CHECKING:
    import torch

# The settings that work on rows of all the variables, which a large module's run never holds.
WHOLE_ROWS = ("sampling", "variable_names", "batch_size", "repair", "evaluated", "journal")


def prepared(problem: Problem, settings: Settings, neural: NeuralSettings | None) -> Problem:
    """`problem` on its device and checked, if it is a torch problem."""
    device = settings.torch_device(problem)
    if neural and settings.sampling is not None and (neural.paper or neural.network is not None):
        whose = "The paper's network" if neural.paper else "Your `network`"
        raise ValueError(f"{whose} starts from its own weights. Leave `sampling` out.")
    if not routes.is_torch(problem):
        return problem
    in_the_way = [name for name in WHOLE_ROWS if getattr(settings, name, None) is not None]
    in_the_way += ["gradients"] * (settings.gradients not in ("auto", "torch"))
    if neural and (neural.paper or neural.network is not None):
        in_the_way.append("paper" if neural.paper else "network")
    return problem.prepared(device, in_the_way)


def check_values_suffice(problem: Problem) -> None:
    if _stands_in(problem):
        raise ValueError(
            f"A module of {problem.whole.n_var:,} trainable parameters needs its gradients, but "
            "with ask/tell or your own evaluator only values come back. Use minimize or `next`."
        )


def expanded(problem: Problem, columns: Columns) -> tuple[Problem, Columns]:
    """The problem and the columns of a result. A large module's are a copy of its state now."""
    if not _stands_in(problem):
        return problem, columns
    expansion = problem.family.expansion()
    return type(problem)(problem.whole, expansion), replace(columns, expansion=expansion)


def _stands_in(problem: Problem) -> bool:
    return routes.is_torch(problem) and problem.family is not None


def trained_network(training: Training) -> "torch.nn.Module | None":
    """None for the default training, which has no network."""
    learner = getattr(training.state, "learner", None)
    return learner and learner.trained()
