"""The gradients of one batch's outputs by its unit variables, kept on their device."""

import numpy as np
import torch
from torch import Tensor

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain, Reply
from pymoo_psl.neural.dense import on_device

# A violated constraint pulls this many times as hard as the objectives can.
PENALTY = 2.0
# An inequality's penalty sets in this many widths early, so that rows settle on the feasible side.
MARGIN = 3.0


class RowGradients:
    """The same questions for every gradient route. What is unknown or infinite counts as zero."""

    def __init__(self, reply: Reply, domain: Domain, device: torch.device) -> None:
        self.reply, self.domain, self.device = reply, domain, device
        self.evaluated = ~np.isnan(reply.Y[:, :1])
        self._of_output: dict[int, Tensor] = {}

    def of_sum(self, factors: Floats) -> Tensor:
        """Of each row's leading outputs, weighted by `factors`; (k, n)."""
        cotangent = np.zeros_like(self.reply.Y)
        cotangent[:, : factors.shape[-1]] = factors * self.evaluated
        if self.reply.pullback is not None:
            gradient = self.reply.pullback(cotangent)
        else:
            J = np.asarray(self.reply.jacobian)
            known = np.where(np.isnan(J), 0, J)
            gradient = on_device(np.einsum("ko,kon->kn", cotangent, known), self.device)
        return gradient.nan_to_num(0.0, 0.0, 0.0)

    def of_output(self, index: int) -> Tensor:
        """In double precision, since the output's units may be extreme."""
        if index not in self._of_output:
            self._of_output[index] = self.of_sum(np.eye(1, index + 1, index)).double()
        return self._of_output[index]

    def gram(self, ranges: Floats) -> Floats:
        """The inner products of the scaled objectives' gradients; (k, m, m)."""
        J = torch.stack([self.of_output(index) for index in range(self.domain.n_obj)], 1)
        return (J @ J.mT).cpu().numpy() / np.outer(ranges, ranges)

    def steepness(self) -> Floats:
        """The usual norm of each objective's gradient."""
        norms = [self.of_output(index).norm(dim=1) for index in range(self.domain.n_obj)]
        return torch.stack(norms, 1).cpu().numpy()[self.evaluated[:, 0]].mean(0)

    def of_penalty(self, pull: Floats, width: float) -> Tensor:
        """Of a softplus of each constraint's distance ``g / |grad g|``, with the given `width`.

        `pull` (k,) is how hard the objectives can pull on each row.
        """
        m = self.domain.n_obj
        values = torch.tensor(np.nan_to_num(self.reply.Y[:, m:]), device=self.device)
        total = values.new_zeros((len(pull), self.domain.n_var))
        for index, room in enumerate(self.domain.room):
            normal = self.of_output(m + index)
            length = normal.norm(dim=1, keepdim=True).clamp(torch.finfo(normal.dtype).tiny)
            depth = values[:, index, None] / length / width + MARGIN * bool(np.isinf(room))
            total += depth.sigmoid() * normal / length
            del self._of_output[m + index]  # constraints may be many
        return on_device(PENALTY * pull[:, None], self.device) * total.float()
