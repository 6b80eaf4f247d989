"""How far a learned set can be trusted."""

from dataclasses import asdict, dataclass
from typing import Any


class FrontWarning(UserWarning):
    """A front is missing, collapsed or unconverged, or the problem rejects a stored answer."""


@dataclass(frozen=True)
class Run:
    """What happened in training; saved with the set."""

    scalarization: str
    gradient_route: str
    #: Routes that gave gradients, but wrong ones.
    rejected_routes: list[str]
    n_eval: int
    n_failed: int
    #: Of the points that were checked between neighbouring solutions.
    feasible_share: float
    #: The share of hypervolume that the last part of the run still gained.
    recent_gain: float
    more_budget_helps: bool


@dataclass(frozen=True)
class Report(Run):
    """The run and its front. Print it for a summary, or read its fields."""

    n_solutions: int
    n_pieces: int
    #: Each objective's best and worst value on the front.
    ranges: dict[str, tuple[float, float]]
    constant_variables: dict[str, float]
    #: Per constraint that is active somewhere: the share of the front where it is.
    active_constraints: dict[str, float]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rejected = f" (rejected as wrong: {', '.join(self.rejected_routes)})" * bool(
            self.rejected_routes
        )
        constant = [f"{name} = {value:.6g}" for name, value in self.constant_variables.items()]
        active = [
            f"{name} on {share:.0%}" if share >= 0.01 else f"{name} on under 1%"
            for name, share in self.active_constraints.items()
        ]
        rows = [
            ("Front", f"{self.n_pieces:,} piece{'s' * (self.n_pieces != 1)}, through "
                      f"{self.n_solutions:,} evaluated solution{'s' * (self.n_solutions != 1)}"),
            *((f"  {name}", f"{a:.6g} to {b:.6g}") for name, (a, b) in self.ranges.items()),
            ("Evaluations", f"{self.n_eval:,}, of which {self.n_failed:,} failed"),
            ("Gradients", self.gradient_route + rejected),
            ("Feasible share", f"{self.feasible_share:.1%} of checked predictions"),
            ("Constant variables", _shortened(constant)),
            ("Active constraints", _shortened(active)),
            ("More budget", "would help" if self.more_budget_helps else "is unlikely to help"),
            *(("Warning", text) for text in self.warnings),
        ]  # fmt: skip
        width = max(len(label) for label, _ in rows) + 2
        return "\n".join(f"{label + ':':{width}}{text}" for label, text in rows)

    __repr__ = __str__


def _shortened(items: list[str]) -> str:
    return (", ".join(items[:6]) or "none") + f" and {len(items) - 6:,} more" * (len(items) > 6)


# A run that ends while it still gains this share of its hypervolume has not converged.
UNCONVERGED_GAIN = 0.02


def warnings_about(run: Run, n_solutions: int) -> list[str]:
    if n_solutions == 1:
        return [
            "The front has collapsed to a single point. Either the objectives do not conflict, "
            "or the search has not found the trade-off and needs a larger budget."
        ]
    if run.recent_gain > UNCONVERGED_GAIN:
        return [
            f"The front has not converged: it was still improving after {run.n_eval:,} "
            "evaluations. Give the run a larger budget, or extend it."
        ]
    return []
