"""What a saved set holds beside its network."""

import os
import warnings
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pymoo_psl.core.space import Space
from pymoo_psl.model import file
from pymoo_psl.model.columns import Columns, label
from pymoo_psl.model.expansion import Expansion
from pymoo_psl.model.file import Arrays, expect
from pymoo_psl.model.network import Network
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.report import FrontWarning, Run
from pymoo_psl.pareto_set.table import MODEL, NUMBERS, TABLE, Table

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

# Version 1 holds each inequality's spread over the box, and was active within this share of it.
VERSION_1_ACTIVE_SHARE = 2e-4


def write(path: str | os.PathLike[str], record: Record) -> None:
    columns, tables = record.columns, {"": record.nodes, "finds_": record.finds}
    if record.evidence is not None:
        tables["evidence_"] = record.evidence
    arrays = {"G_tolerance": record.G_tolerance, "worst": record.worst}
    arrays |= {f"history_{key}": values for key, values in record.history.items()}
    arrays |= columns.expansion.arrays() if columns.expansion else {}
    for prefix, table in tables.items():
        arrays |= {prefix + name: values for name, values in _arrays(table).items()}
    del arrays["X"], arrays["F"]  # the network has the nodes' own
    notes = {
        "objective_names": columns.objectives,
        "variable_names": columns.variables,
        "constraint_names": columns.constraints,
        "maximize": columns.maximized,
        "integers": columns.integers,
        "binaries": columns.binaries,
        "options": {i: list(map(_plain, options)) for i, options in columns.options.items()},
        "keys": columns.keys and list(map(_plain, columns.keys)),
        "extras": {prefix: list(table.extras) for prefix, table in tables.items()},
        "blends": record.blends_without_repair(),
        "difference_step": record.difference_step,
        "run": asdict(record.run),
    }
    file.write(path, record.network, arrays, notes)


def _arrays(table: Table) -> dict[str, np.ndarray]:
    arrays = {name: getattr(table, name) for name in NUMBERS} | {"predicted": table.predicted}
    for index, cells in enumerate(table.extras.values()):
        if cells.dtype == object:
            cells = np.array(["" if cell is None else label(cell) for cell in cells], dtype=str)
        arrays[f"extra{index}"] = cells
    return arrays


def _plain(value: Any) -> Any:
    """What JSON gives back as it was, and otherwise the value's text."""
    return value if value is None or type(value) in (bool, int, float, str) else label(value)


def read(path: str | os.PathLike[str], problem: "Problem | None", repair: Any) -> dict[str, Any]:
    """The fields of the saved `Record`, once they are known to fit `problem`."""
    network, arrays, notes = file.read(path)
    try:
        if arrays["format_version"] == 1:
            arrays, notes = _from_version_1(network, arrays, notes)
        fields = _fields(network, arrays, notes)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise file.unreadable(path, error) from error
    if problem is not None:
        problem = _stand_in(path, fields["columns"].expansion, problem)
        fields["columns"] = _fitted(path, fields["columns"], problem)
        fields["keywords"] = _keywords(problem, fields["run"])
        fields |= _repairing(path, problem, repair, fields)
    elif repair is not None:
        raise ValueError("A pymoo Repair works on a problem. Pass `problem` too.")
    return fields | {"problem": problem}


def _from_version_1(network: Network, arrays: Arrays, notes: dict) -> tuple[Arrays, dict]:
    X = np.empty((len(network.F), len(network.xl)), dtype=float)[:0]
    nodes = Table.of(X, (network.F, arrays["G"], arrays["H"]), TABLE)
    finds = {f"finds_{name}": values[:0].copy() for name, values in _arrays(nodes).items()}
    tolerance = {"G_tolerance": VERSION_1_ACTIVE_SHARE * arrays["G_spread"]}
    return _arrays(nodes) | finds | tolerance | dict(arrays), notes | {
        "extras": {"": [], "finds_": []}
    }


def _fields(network: Network, arrays: Arrays, notes: dict) -> dict[str, Any]:
    (n, m), n_var = network.F.shape, len(network.xl)
    sizes = (m, n_var, *(expect(arrays, key, (n, None)).shape[1] for key in "GH"))
    columns = Columns.of(
        *sizes,
        objectives=notes["objective_names"],
        variables=notes["variable_names"],
        constraints=notes.get("constraint_names"),
        **{key: notes[key] for key in ("maximize", "integers", "binaries", "keys") if key in notes},
        options={int(i): options for i, options in notes.get("options", {}).items()},
    )
    for i, options in columns.options.items():
        if not 0 <= network.xl[i] <= network.xu[i] < len(options):
            raise ValueError(f"the bounds of {columns.variables[i]!r} do not fit its options")
    if len(columns.discrete) != len(columns.keys or columns.variables):
        raise ValueError("its keys are not one per variable")
    arrays = dict(arrays) | {"X": np.empty((n, 0))}
    tables = {
        prefix: _table(arrays, prefix, sizes, names) for prefix, names in notes["extras"].items()
    }
    n_eval = expect(arrays, "history_n_eval", (None,), "i")
    volumes = expect(arrays, "history_hypervolume", n_eval.shape)
    return {
        "network": network,
        "nodes": tables[""],
        "finds": tables["finds_"],
        "evidence": tables.get("evidence_"),
        "columns": replace(columns, expansion=Expansion.of_arrays(arrays, n_var)),
        "G_tolerance": expect(arrays, "G_tolerance", sizes[2:3]),
        "worst": expect(arrays, "worst", (m,)),
        "blends": bool(notes.get("blends", True)),
        "difference_step": float(notes["difference_step"]),
        "run": Run(**notes["run"]),
        "curve": {"n_eval": n_eval, "hypervolume": volumes}.copy,
    }


def _table(arrays: Arrays, prefix: str, sizes: tuple[int, ...], names: list[str]) -> Table:
    predicted = expect(arrays, prefix + "predicted", (None,), "b")
    (m, n_var, n_ieq, n_eq), n = sizes, len(predicted)
    X, F, G, H, F_error = (
        expect(arrays, prefix + name, (n, width), whole=prefix != "evidence_" or name == "X")
        for name, width in zip(NUMBERS, (n_var * bool(prefix), m, n_ieq, n_eq, m), strict=True)
    )
    extras = {name: arrays[f"{prefix}extra{index}"] for index, name in enumerate(names)}
    for name, cells in extras.items():
        if len(cells) != n or not (cells.dtype.kind == "f" or cells.shape == (n,)):
            raise ValueError(f"the extra output {name!r} has shape {cells.shape}")
        if cells.dtype.kind != "f":
            extras[name] = np.where(cells == "", np.array(None), cells.astype(object))
    return Table.of(X, (F, G, H), np.where(predicted, MODEL, TABLE), F_error, extras)


def _stand_in(
    path: str | os.PathLike[str], expansion: Expansion | None, problem: "Problem"
) -> "Problem":
    """For a large model's set, the problem of its mixing shares."""
    if expansion is None:
        return problem
    from pymoo_psl.evaluation.shared_problem import SharedProblem

    return SharedProblem.of(problem, expansion, str(path))


def _fitted(path: str | os.PathLike[str], columns: Columns, problem: "Problem") -> Columns:
    """The saved columns with the problem's own keys and options, which may be any objects."""
    from pymoo.core.problem import Problem

    if not isinstance(problem, Problem):
        raise ValueError(f"`problem` is {problem!r}. Pass an instance of a pymoo Problem, or none.")
    parts = columns.variables, columns.objectives, columns.inequalities, columns.equalities
    ours = tuple(map(len, parts))
    theirs = problem.n_var, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr
    if ours != theirs:
        raise ValueError(
            f"{path} was learned with (n_var, n_obj, n_ieq_constr, n_eq_constr) = {ours}, but "
            f"`problem` has {theirs}. Pass the same problem, or none."
        )
    declared = {
        label(key): (key, kind) for key, kind in (getattr(problem, "vars", None) or {}).items()
    }
    names = list(map(label, columns.keys or []))
    if sorted(names) != sorted(declared):
        raise ValueError(
            f"{path} was learned with the `vars` {names}, but `problem` has {list(declared)}. "
            "Pass the same problem, or none."
        )
    options = {}
    for i, saved in columns.options.items():
        given = list(getattr(declared[names[i]][1], "options", None) or [])
        by_code = dict(zip(columns.codes(given, i).tolist(), given, strict=True))
        if missing := [option for code, option in enumerate(saved) if code not in by_code]:
            raise ValueError(
                f"{path} was learned with the option {missing[0]!r} of {names[i]!r}, which "
                "`problem` lacks. Pass the same problem, or none."
            )
        options[i] = (
            [by_code[code] for code in range(len(saved))] if columns.unordered[i] else saved
        )
    return replace(
        columns, keys=columns.keys and [declared[name][0] for name in names], options=options
    )


def _repairing(
    path: str | os.PathLike[str], problem: "Problem", repair: Any, fields: dict[str, Any]
) -> dict[str, Any]:
    from pymoo_psl.evaluation.simulator import Simulator

    if repair is not None:
        space = Space.of(fields["network"].xl, fields["network"].xu)
        simulator = Simulator(problem, fields["columns"], space, repair)
        return {"repair": repair, "repaired": simulator.repaired, "blends": True}
    if name := fields["run"].repair:
        warnings.warn(
            f"{path} was learned with the repair {name}, so queries keep to its stored solutions. "
            "Pass `repair=` too, and they use the problem.",
            FrontWarning,
            stacklevel=4,
        )
    return {}


def _keywords(problem: "Problem", run: Run) -> dict[str, Any]:
    """pymoo passes the algorithm to a problem that asks for it; here one at the run's end."""
    from pymoo.core.algorithm import Algorithm

    if not problem.requires_kwargs:
        return {}
    algorithm = Algorithm()
    algorithm.problem, algorithm.n_iter, algorithm.evaluator.n_eval = problem, run.n_gen, run.n_eval
    return {"algorithm": algorithm}
