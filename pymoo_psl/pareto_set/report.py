"""How far a learned set can be trusted."""

from dataclasses import asdict, dataclass, field
from typing import Any

from pymoo_psl.model.columns import printed

# The most items in a line, and the most lines about discrete variables.
MOST_ITEMS = 6
# If a run ends while it still gains this share of its hypervolume, more budget would help. At the
# second share, it has not converged.
CLEAR_GAIN, UNCONVERGED_GAIN = 0.002, 0.02


class FrontWarning(UserWarning):
    """A front is missing, collapsed or unconverged, or the problem rejects a stored answer."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What happened in training; saved with the set."""

    scalarization: str
    gradient_route: str
    #: Routes that gave gradients, but wrong ones.
    rejected_routes: list[str]
    #: The name of the class that repaired every row, if one did.
    repair: str | None = None
    #: Whether a neural network was trained by stochastic gradients.
    neural: bool = False
    #: How many mini-batches the stored values are means of; zero if the problem draws none.
    mini_batches: int = 0
    n_eval: int
    n_failed: int
    n_gen: int = 1
    #: The evaluations that the run was allowed; None if it chose its own end.
    budget: int | None = None
    #: Of the points that were checked between neighbouring solutions; None if none were evaluated.
    feasible_share: float | None
    #: The share of hypervolume that the last part of the run still gained.
    recent_gain: float
    more_budget_helps: bool
    #: Per modelled output, the root mean square error on rows that its model had not seen.
    model_errors: dict[str, float] = field(default_factory=dict)
    #: Per noisy output, the standard deviation of one evaluation.
    noise: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Run):
    """The run and its front. Print it for a summary, or read its fields."""

    n_solutions: int
    #: The solutions whose values are a model's estimates.
    n_predicted: int
    n_pieces: int
    #: Each objective's best and worst value on the front.
    ranges: dict[str, tuple[float, float]]
    maximized: list[str]
    constant_variables: dict[str, Any]
    #: Per discrete variable that changes: its values, each with its range of the first objective.
    stretches: dict[str, list[tuple[Any, float, float]]]
    #: Per constraint that is active somewhere: the share of the front where it is.
    active_constraints: dict[str, float]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def verdict(self) -> str:
        """What more budget would do. Either way, it takes evidence to be sure."""
        if not self.more_budget_helps:
            return "is unlikely to help"
        return "would help" if self.recent_gain > CLEAR_GAIN else "may help"

    def lines(self) -> list[tuple[str, str]]:
        """The printed text, as pairs of a label and what it says."""
        constant = [f"{name} = {printed(value)}" for name, value in self.constant_variables.items()]
        active = [
            f"{name} on {share:.0%}" if share >= 0.01 else f"{name} on under 1%"
            for name, share in self.active_constraints.items()
        ]
        return [
            ("Front", self._front()),
            *(
                (
                    f"  {name}",
                    f"{best:.6g} to {worst:.6g}" + ", maximised" * (name in self.maximized),
                )
                for name, (best, worst) in self.ranges.items()
            ),
            ("Evaluations", f"{self.n_eval:,}, of which {self.n_failed:,} failed"),
            *self._accuracy(),
            ("Constant variables", _shortened(constant)),
            *self._options(),
            ("Active constraints", _shortened(active)),
            ("More budget", self.verdict),
            *(("Warning", text) for text in self.warnings),
        ]

    def _front(self) -> str:
        counts = {"evaluated": self.n_solutions - self.n_predicted, "predicted": self.n_predicted}
        solutions = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        return (
            f"{self.n_pieces:,} piece{'s' * (self.n_pieces != 1)}, through "
            f"{solutions} solution{'s' * (self.n_solutions != 1)}"
        )

    def _accuracy(self) -> list[tuple[str, str]]:
        lines = []
        if self.noise:
            lines.append(("Noise", f"{self._sizes(self.noise)} in one evaluation"))
        if self.model_errors:
            lines.append(("Model error", f"{self._sizes(self.model_errors)} on unseen rows"))
        else:
            rejected = f" (rejected as wrong: {', '.join(self.rejected_routes)})"
            lines.append(("Gradients", self.gradient_route + rejected * bool(self.rejected_routes)))
        if self.feasible_share is not None:
            lines.append(("Feasible share", f"{self.feasible_share:.1%} of checked predictions"))
        return lines

    def _sizes(self, sizes: dict[str, float]) -> str:
        spans = {name: abs(worst - best) for name, (best, worst) in self.ranges.items()}
        return _shortened(
            [
                f"{name} {size:.2g}"
                + (f" ({100 * size / spans[name]:.2g}% of its range)" if spans.get(name) else "")
                for name, size in sizes.items()
            ]
        )

    def _options(self) -> list[tuple[str, str]]:
        if not self.stretches:
            return []
        more = len(self.stretches) - MOST_ITEMS
        heading = f"by {next(iter(self.ranges))}" + f" ({more:,} more variables change)" * (
            more > 0
        )
        return [("Best options", heading)] + [
            (f"  {name}", _longest(stretches))
            for name, stretches in list(self.stretches.items())[:MOST_ITEMS]
        ]

    def __str__(self) -> str:
        lines = self.lines()
        width = max(len(label) for label, _ in lines) + 2
        return "\n".join(f"{label + ':':{width}}{text}" for label, text in lines)

    __repr__ = __str__


def _longest(stretches: list[tuple[Any, float, float]]) -> str:
    """The longest stretches, in their own order. A number that keeps changing gets its range."""
    values = [value for value, _, _ in stretches]
    if len(values) > MOST_ITEMS and all(type(value) in (int, float) for value in values):
        (first, start, _), (last, _, end) = stretches[0], stretches[-1]
        ends = f"{first:g} at {start:.5g}, {last:g} at {end:.5g}"
        return f"{ends}, and from {min(values):g} to {max(values):g} in between"
    shown = sorted(stretches, key=lambda stretch: stretch[1] - stretch[2])[:MOST_ITEMS]
    texts = [
        f"{printed(value)} {_span(f'{low:.5g}', f'{high:.5g}')}"
        for value, low, high in sorted(shown, key=lambda stretch: stretch[1])
    ]
    more = len(stretches) - len(shown)
    return ", ".join(texts) + f" and {more:,} shorter stretch{'es' * (more > 1)}" * (more > 0)


def _span(low: str, high: str) -> str:
    return f"at {low}" if low == high else f"from {low} to {high}"


def _shortened(items: list[str]) -> str:
    more = len(items) - MOST_ITEMS
    return (", ".join(items[:MOST_ITEMS]) or "none") + f" and {more:,} more" * (more > 0)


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
