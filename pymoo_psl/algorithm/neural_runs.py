"""Where a run meets torch: which problem it works on, and which network it hands back."""

from typing import TYPE_CHECKING

from pymoo.core.problem import Problem

from pymoo_psl.algorithm.settings import Settings
from pymoo_psl.evaluation import routes
from pymoo_psl.neural.settings import NeuralSettings
from pymoo_psl.plans.training import Training

if TYPE_CHECKING:
    import torch


def prepared(problem: Problem, settings: Settings, neural: NeuralSettings | None) -> Problem:
    """`problem` on its device and checked, if it is a torch problem."""
    device = settings.torch_device(problem)
    if neural and settings.sampling is not None and (neural.paper or neural.network is not None):
        whose = "The paper's network" if neural.paper else "Your `network`"
        raise ValueError(f"{whose} starts cold, from its own weights. Leave `sampling` out.")
    return problem.prepared(device, False) if routes.is_torch(problem) else problem


def trained_network(training: Training) -> "torch.nn.Module | None":
    """None for the default training, which has no network."""
    learner = getattr(training.state, "learner", None)
    return learner and learner.trained()
