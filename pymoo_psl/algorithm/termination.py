"""From pymoo's terminations to a budget that training can plan with."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from pymoo.core.termination import TerminateIfAll, Termination
from pymoo.termination.delta import DeltaToleranceTermination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination

from pymoo_psl.core.budget import Budget

LEAST_GENERATIONS, LEAST_SECONDS = 5, 0.01
# Under a time limit: the rows planned for before any was timed, and the share of time planned.
UNTIMED_ROWS, TIME_SHARE = 600, 0.9
# The criteria that limit rows, generations and seconds, with the attribute that says to how many.
LIMITING = (
    (MaximumFunctionCallTermination, "n_max_evals"),
    (MaximumGenerationTermination, "n_max_gen"),
    (TimeBasedTermination, "max_time"),
)


class UntilConverged(Termination):
    """The default: training itself says when it is done."""

    def _update(self, algorithm: Any) -> float:
        return algorithm.driver.training.progress


class UntilFeasible(Termination):
    def _update(self, algorithm: Any) -> float:
        driver = algorithm.driver
        return float(
            algorithm.problem.has_constraints() and len(driver.training.standing().best) > 0
        )


@dataclass(frozen=True)
class Limits:
    """The limits among a termination's criteria."""

    rows: float = inf
    generations: float = inf
    seconds: float = inf
    #: Whether there are other criteria too, so that the limits are caps rather than a plan.
    open_ended: bool = True

    @classmethod
    def of(cls, termination: Termination) -> "Limits":
        least, open_ended = [inf, inf, inf], False
        for criterion in _criteria(termination):
            for place, (kind, key) in enumerate(LIMITING):
                if isinstance(criterion, kind):
                    limit = getattr(criterion, key)
                    least[place] = min(least[place], inf if limit is None else limit)
                    break
            else:
                open_ended = True
        rows, generations, seconds = least
        return cls(rows, generations, seconds, open_ended or min(least) == inf)

    def check(self, n_obj: int, n_var: int, modelled: bool, n_known: int) -> None:
        least_rows, least_generations = 100 + 10 * n_obj + 5 * min(n_var, 100), LEAST_GENERATIONS
        if modelled:
            least_rows = max(1, min(least_rows, n_var + 2) - n_known)
            least_generations = 1 if least_rows == 1 else least_generations
        for kind, given, least in (
            ("n_eval", self.rows, least_rows),
            ("n_gen", self.generations, least_generations),
            ("time", self.seconds, LEAST_SECONDS),
        ):
            if given < least:
                raise ValueError(
                    f"The budget ({kind!r}, {given}) is too small to learn a Pareto set of this "
                    f"problem. The least that will do is ({kind!r}, {least})."
                )

    def left(
        self, rows: int, generations: int, seconds: float, batch_size: int | None, replayed: int
    ) -> Budget:
        """The budget after so much was used. The `replayed` ones among the rows took no time."""
        rows_left, generations_left = self.rows - rows, self.generations - generations
        time_left = max(0.0, TIME_SHARE * self.seconds - seconds)
        if self.seconds < inf:
            timed = rows - replayed
            rows_left = min(
                rows_left, timed * time_left / (seconds + 1e-9) if timed else UNTIMED_ROWS
            )
        if batch_size is not None:
            rows_left = min(rows_left, batch_size * generations_left)
        rows_left = rows_left if rows_left == inf else max(0, int(rows_left))
        return Budget(rows_left, generations_left, self.open_ended, self.seconds < inf, time_left)


def without_tolerances(termination: Termination) -> Termination:
    """With training's own test of convergence in place of pymoo's tolerances on movement.

    Those count on every generation moving a whole population. Here many generations check links
    or measure noise, and the first ones work on a few solutions.
    """
    inner = getattr(termination, "termination", termination)
    if isinstance(inner, DeltaToleranceTermination):
        wants_feasibility = getattr(inner, "terminate_when_feasible", False)
        return UntilFeasible() if wants_feasibility else UntilConverged()
    for name in ("criteria", "terminations"):
        if parts := getattr(termination, name, None):
            setattr(termination, name, [without_tolerances(part) for part in parts])
    return termination


def _criteria(termination: Termination) -> Iterator[Termination]:
    """The criteria of which any one ends the run."""
    parts = getattr(termination, "criteria", None) or getattr(termination, "terminations", None)
    if parts is None or isinstance(termination, TerminateIfAll):
        yield termination
    else:
        for part in parts:
            yield from _criteria(part)
