"""What a saved set holds beside its network."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pymoo_psl.model import file
from pymoo_psl.pareto_set.names import Names
from pymoo_psl.pareto_set.report import Run

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

    from pymoo_psl.pareto_set.core import ParetoSet


def write(path: str | os.PathLike[str], pareto_set: "ParetoSet") -> None:
    arrays = {key: getattr(pareto_set, key) for key in ("G", "H", "G_spread", "worst")}
    arrays |= {f"history_{key}": values for key, values in pareto_set.history.items()}
    notes = {
        "objective_names": pareto_set.objective_names,
        "variable_names": pareto_set.variable_names,
        "difference_step": pareto_set.difference_step,
        "run": asdict(pareto_set.run),
    }
    file.write(path, pareto_set.network, arrays, notes)


def read(path: str | os.PathLike[str], problem: "Problem | None") -> dict[str, Any]:
    """The fields of the saved `ParetoSet`, once they are known to fit `problem`."""
    network, arrays, notes = file.read(path)
    (n, m), n_var = network.F.shape, len(network.xl)
    try:
        G, H = (file.expect(arrays, key, (n, None)) for key in "GH")
        n_eval = file.expect(arrays, "history_n_eval", (None,), "i")
        volumes = file.expect(arrays, "history_hypervolume", n_eval.shape)
        fields = {
            "G_spread": file.expect(arrays, "G_spread", G.shape[1:]),
            "worst": file.expect(arrays, "worst", (m,)),
            "difference_step": float(notes["difference_step"]),
            "names": Names.of(m, n_var, notes["objective_names"], notes["variable_names"]),
            "run": Run(**notes["run"]),
            "curve": {"n_eval": n_eval, "hypervolume": volumes}.copy,
        }
    except (KeyError, TypeError, ValueError) as error:
        raise file.unreadable(path, error) from error
    if problem is not None:
        _check_fit(path, (n_var, m, G.shape[1], H.shape[1]), problem)
    return {"network": network, "G": G, "H": H, "problem": problem, **fields}


def _check_fit(path: str | os.PathLike[str], sizes: tuple[int, ...], problem: "Problem") -> None:
    from pymoo.core.problem import Problem

    if not isinstance(problem, Problem):
        raise ValueError(f"`problem` is {problem!r}. Pass an instance of a pymoo Problem, or none.")
    theirs = problem.n_var, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr
    if sizes != theirs:
        raise ValueError(
            f"{path} was learned with (n_var, n_obj, n_ieq_constr, n_eq_constr) = {sizes}, but "
            f"`problem` has {theirs}. Pass the same problem, or none."
        )
