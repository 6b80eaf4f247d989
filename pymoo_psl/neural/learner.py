"""A network with its optimiser: from the gradients of a batch to one update."""

import copy
import math
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain, Reply
from pymoo_psl.evaluation.shared_problem import TrainableFamily
from pymoo_psl.evaluation.torch_problem import tracing
from pymoo_psl.model.layers import Layer
from pymoo_psl.neural.networks import Blend, Perceptron
from pymoo_psl.neural.settings import OptimizerFactory, check_optimizer

# The share of the run over which the rate rises, since Adam's first steps ignore all curvature.
WARM_UP = 0.03


class Learner:
    """The network runs in evaluation mode, so that a direction always gives the same solution.

    No graph is kept from `solutions` to `descend`, since it could not be pickled in between.
    """

    def __init__(
        self,
        network: nn.Module,
        factory: OptimizerFactory,
        rate: float | None,
        domain: Domain,
        outlier: float | None,
    ) -> None:
        self.outlier = outlier
        self.network = network.eval()
        self.parts = [part for part in network.parameters() if part.requires_grad]
        with warnings.catch_warnings(), tracing():  # torch's imports here add warning filters
            self.optimizer = factory(self.parts)
        check_optimizer(self.optimizer)
        self.rates = [rate or group["lr"] for group in self.optimizer.param_groups]
        limits = np.array([domain.lower, domain.upper])
        self.box = self.tensor(limits) if np.isfinite(limits).any() else None

    def tensor(self, values: Floats) -> Tensor:
        with tracing():
            return self.parts[0].new_tensor(values)

    def solutions(self, inputs: Floats) -> Tensor:
        """The unit variables for rows of the network's inputs."""
        with torch.no_grad():
            return self._clamped(self.network(self.tensor(inputs)))

    def _clamped(self, Z: Tensor) -> Tensor:
        return Z if self.box is None else Z.clamp(*self.box)

    def layers(self) -> tuple[Layer, ...]:
        """The network in NumPy; nothing for a user's own."""
        return self.network.layers() if isinstance(self.network, Perceptron | Blend) else ()

    def trained(self) -> nn.Module:
        """A copy that further training leaves alone."""
        with tracing():
            return copy.deepcopy(self.network)

    def gram(self, reply: Reply, outputs: list[int]) -> Floats:
        """Per row, the inner products of these outputs' gradients: (k, p, p)."""
        if reply.pullback is None:
            J = _known(reply)[:, outputs]
            return J @ J.transpose(0, 2, 1)
        gradients = torch.stack([self._gradient(reply, _only(reply, j)) for j in outputs], 1)
        # The outputs' units may be too extreme to square in single precision.
        units = gradients.abs().amax(2, keepdim=True).clamp(torch.finfo(gradients.dtype).tiny)
        gradients = gradients / units
        products, sizes = (x.cpu().double().numpy() for x in (gradients @ gradients.mT, units))
        return products * sizes * sizes.transpose(0, 2, 1)

    def _gradient(self, reply: Reply, factors: Floats) -> Tensor:
        """Of each row's outputs times `factors`. What is unknown or infinite counts as zero."""
        if reply.pullback is None:
            return self.tensor(np.einsum("ko,kon->kn", factors, _known(reply)))
        return reply.pullback(factors).nan_to_num(0.0, 0.0, 0.0)

    def descend(
        self, inputs: Floats, reply: Reply, factors: Floats, share_done: float, clip: float | None
    ) -> None:
        """One step down the sum of the outputs times `factors` (k, n_out)."""
        with tracing():
            self._backward(inputs, reply, factors)
            if clip is not None:
                nn.utils.clip_grad_norm_(self.parts, clip)
            self._step(share_done)

    def imitate(self, inputs: Floats, Z: Floats, steps: int) -> None:
        """Fit the network to known solutions, by least squares."""
        with tracing():
            for step in range(steps):
                (self.network(self.tensor(inputs)) - self.tensor(Z)).square().mean().backward()
                self._step((step + 0.5) / steps)

    def _step(self, share_done: float) -> None:
        """The rate rises briefly, and then falls along a cosine."""
        pace = min(1, share_done / WARM_UP) * math.cos(math.pi / 2 * share_done) ** 2
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = pace * rate
        self.optimizer.step()
        for part in self.parts:
            part.grad = None

    def _backward(self, inputs: Floats, reply: Reply, factors: Floats) -> None:
        Z, gradient = self.network(self.tensor(inputs)), self._gradient(reply, factors)
        if self.box is not None:
            # An output beyond a bound feels only gradients that lead back inside.
            beyond = Z.detach() - self._clamped(Z.detach())
            gradient = gradient.masked_fill(beyond.sign() * gradient < 0, 0)
        if self.outlier is not None:
            # One row on a steep wall, such as a root's near zero, would steer the whole step.
            lengths = gradient.norm(dim=1, keepdim=True)
            usual = lengths.masked_fill(lengths == 0, torch.nan).nanmedian()
            gradient = gradient * (self.outlier * usual / lengths).nan_to_num(1.0).clamp(max=1)
        (Z * gradient).sum().backward()


class SharedLearner(Learner):
    """Trains the family of a `SharedProblem`, whose pullback gives outputs with their graph."""

    network: TrainableFamily

    def solutions(self, inputs: Floats) -> Tensor:
        return self.tensor(inputs)

    def trained(self) -> nn.Module:
        """Too large to copy."""
        return self.network

    def gram(self, reply: Reply, outputs: list[int]) -> Floats:
        """The rows share their base and their mini-batch, so their mean stands for each."""
        assert reply.pullback is not None
        with tracing():
            means = [reply.pullback(_only(reply, j)).mean() for j in outputs]
            base = list(self.network.moved)
            gradients = [
                torch.autograd.grad(mean, base, retain_graph=True, materialize_grads=True)
                for mean in means
            ]
        products = [
            [float(sum(map(torch.dot, one, other))) for other in gradients] for one in gradients
        ]
        return np.tile(np.nan_to_num(products, posinf=0, neginf=0), (len(reply.Y), 1, 1))

    def _backward(self, inputs: Floats, reply: Reply, factors: Floats) -> None:
        assert reply.pullback is not None
        self.network.copied = None
        reply.pullback(factors).sum().backward(inputs=self.parts)
        for part in self.parts:
            if part.grad is not None:
                part.grad.nan_to_num_(0.0, 0.0, 0.0)


def _known(reply: Reply) -> Floats:
    J = np.asarray(reply.jacobian)
    return np.where(np.isfinite(J), J, 0)


def _only(reply: Reply, output: int) -> Floats:
    """The factors that pick one output of the rows that have it."""
    return np.eye(1, reply.Y.shape[1], output) * ~np.isnan(reply.Y)


def checked_copy(
    network: nn.Module, inputs: Floats, n_var: int, device: torch.device, seed: int
) -> nn.Module:
    """A copy of the user's network on `device`, once it is known to map `inputs` to variables."""
    needed = f"It must map directions of shape {inputs.shape} to {(len(inputs), n_var)}"
    with tracing(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)  # lazy layers draw their weights now
        network = copy.deepcopy(network).to(device).eval()
        first = next(part for part in network.parameters() if part.requires_grad)
        try:
            Z = network(torch.tensor(inputs, dtype=first.dtype, device=device))
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
            linear = next((part for part in network.modules() if isinstance(part, nn.Linear)), None)
            takes = (
                f", and its first linear layer takes {(len(inputs), linear.in_features)}"
                if linear
                else ""
            )
            raise ValueError(
                f"`network` fails on its input ({error}){takes}. {needed}, the unit variables."
            ) from error
    if not isinstance(Z, Tensor) or Z.shape != (len(inputs), n_var):
        raise ValueError(
            f"`network` returned {type(Z).__name__} of shape {tuple(getattr(Z, 'shape', ()))}. "
            f"{needed}: one column per variable, less those with xl == xu."
        )
    if not (Z.requires_grad and Z.isfinite().all()):
        raise ValueError(f"`network` returned NaN, infinity or no gradient. {needed}, with one.")
    return network
