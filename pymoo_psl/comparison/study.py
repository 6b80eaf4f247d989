"""`compare`: check the request, then run every combination."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from pymoo.core.termination import Termination
from pymoo.util.misc import termination_from_tuple
from tqdm.auto import tqdm

from pymoo_psl.algorithm.termination import Limits
from pymoo_psl.comparison.contenders import labelled_algorithms, labelled_problems
from pymoo_psl.comparison.contest import Contest
from pymoo_psl.comparison.results import Comparison
from pymoo_psl.comparison.running import run_once
from pymoo_psl.comparison.scoring import Reference


def compare(
    problems: Any,
    algorithms: Any = ("psl", "nsga2", "sms-emoa", "moead"),
    termination: Any = ("n_eval", 25_000),
    seeds: int | Iterable[int] = 3,
    *,
    maximize: Any = None,
    n_points: int = 100,
    progress: bool = True,
) -> Comparison:
    """Run every algorithm on every problem with every seed, and score the runs on one scale.

    Args:
        problems: A name or a pymoo problem, a list of those, or a dict from labels to those. Names
            are looked up in `pymoo_psl.get_problem`, then in pymoo.
        algorithms: Names from `ALGORITHMS` or pymoo algorithms, in the same forms.
        termination: The budget of every run, as for pymoo's `minimize`.
        seeds: The seeds, or a count n for the seeds 1 to n.
        maximize: The names or numbers of the objectives to maximise; by default each problem's
            attribute of this name.
        n_points: The most solutions that a run is scored on, and the number of evaluated
            predictions of a learned set. It is also the population of the named evolutionary
            algorithms, up to a fifth of the evaluations.
        progress: Whether to show a progress bar.

    A run that raises an exception or finds nothing feasible is marked, and the others are kept.
    """
    problems, algorithms = labelled_problems(problems), labelled_algorithms(algorithms)
    termination, seeds = _checked_termination(termination), _checked_seeds(seeds)
    most_objectives = max(problem.n_obj for problem in problems.values())
    if not isinstance(n_points, int | np.integer) or n_points <= most_objectives:
        raise ValueError(
            f"`n_points` is {n_points!r}. "
            f"Pass a whole number above the number of objectives, {most_objectives}."
        )

    budget = Limits.of(termination).rows
    contests = {name: Contest.of(one, maximize, n_points, budget) for name, one in problems.items()}
    runs = []
    plan = list(itertools.product(problems, algorithms, seeds))
    with tqdm(plan, unit="run", disable=not progress) as bar:
        for name, label, seed in bar:
            bar.set_description(f"{label} on {name}")
            runs.append(
                run_once((name, label), contests[name], algorithms[label], termination, seed)
            )

    references = {}
    for name, contest in contests.items():
        if found := [run.F for run in runs if run.problem == name and run.error is None]:
            references[name] = Reference.of(contest, found)
    return Comparison(runs, references)


def _checked_termination(termination: Any) -> Termination:
    message = (
        f"`termination` is {termination!r}. "
        "Pass a pymoo Termination, or a positive budget such as ('n_eval', 25000)."
    )
    try:
        checked = termination_from_tuple(termination)
    except Exception as error:  # pymoo raises a bare Exception for an unknown name.
        raise ValueError(message) from error
    if not isinstance(checked, Termination):
        raise ValueError(message)
    for limit in ("n_max_evals", "n_max_gen", "max_time"):
        budget = getattr(checked, limit, 1)
        if not isinstance(budget, int | float | np.number) or not 0 < budget < np.inf:
            raise ValueError(message)
    return checked


def _checked_seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, int | np.integer):
        listed = list(range(1, seeds + 1))
    else:
        listed = list(seeds) if isinstance(seeds, Iterable) else []
    whole = all(isinstance(seed, int | np.integer) and seed >= 0 for seed in listed)
    if not listed or not whole or len(set(listed)) < len(listed):
        raise ValueError(
            f"`seeds` is {seeds!r}. Pass a positive count, or distinct whole numbers from 0 up."
        )
    return [int(seed) for seed in listed]
