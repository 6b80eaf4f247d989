"""`pymoo-psl run`: learn a set, and save it whatever ends the run."""

import argparse
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pymoo_psl.cli.console import ending_on_signals, say
from pymoo_psl.cli.objects import problem_named, repair_named


def run(options: argparse.Namespace) -> None:
    from pymoo_psl import PSLAlgorithm

    _check_outputs(options)
    budgets = {"n_eval": options.n_eval, "time": options.time}
    algorithm = PSLAlgorithm(
        options.scalarization,
        batch_size=options.batch_size,
        costly=options.costly,
        maximize=options.maximize,
        repair=repair_named(options.repair),
        evaluated=options.evaluated,
        journal=options.journal,
    )
    with _held_front_warnings() as held:
        algorithm.setup(
            problem_named(options.problem),
            termination=next(((kind, n) for kind, n in budgets.items() if n is not None), None),
            seed=options.seed,
            verbose=options.verbose,
            progress=options.progress,
        )
        pareto_set = _learned_and_saved(algorithm, options.out)
    if pareto_set is None:
        raise ValueError(held[-1])
    print(report := pareto_set.report())
    print(f"Saved the set to {options.out}")
    for message in held:
        if message not in report.warnings:
            say(f"warning: {message}")
    if options.csv:
        pareto_set.table().to_csv(options.csv)
        print(f"Saved the table to {options.csv}")
    if options.plot:
        from pymoo_psl import plot

        plot.front(pareto_set).save(str(options.plot))
        print(f"Saved the picture to {options.plot}")


@contextmanager
def _held_front_warnings() -> Iterator[list[str]]:
    """The report repeats most of those. Other warnings are said at once: a run may take days."""
    from pymoo_psl import FrontWarning

    def show(message: Warning | str, category: type, *place: Any, **more: Any) -> None:
        if issubclass(category, FrontWarning):
            held.append(str(message))
        else:
            say(f"warning: {message}")

    held: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", FrontWarning)
        warnings.showwarning = show
        yield held


def _learned_and_saved(algorithm: Any, out: Path) -> Any:
    from pymoo_psl.algorithm.interrupts import uninterrupted

    with ending_on_signals():
        try:
            pareto_set = algorithm.run().pareto_set
        except BaseException:
            path = _beside(out) if has_content(out) else out
            with uninterrupted():
                if (so_far := algorithm.pareto_set) is not None:
                    so_far.save(path)
                    print(f"Saved the unfinished set to {path}")
            raise
        if pareto_set is not None:
            with uninterrupted():
                pareto_set.save(out)
    return pareto_set


def _beside(out: Path) -> Path:
    """Where an unfinished set goes if `out` holds a set already."""
    return out.with_name(f"{out.stem}.unfinished{out.suffix}")


def _check_outputs(options: argparse.Namespace) -> None:
    """Before the run, not after it."""
    from pymoo_psl import ParetoSet

    written = {key: getattr(options, key) for key in ("out", "plot", "csv", "journal")}
    named: dict[Path, str] = {}
    for key, path in (written | {"evaluated": options.evaluated}).items():
        if path and (first := named.setdefault(path.resolve(), key)) != key:
            raise ValueError(f"--{first} and --{key} both name {path}. Give each its own file.")
    for path in filter(None, written.values()):
        _check_folder(path)
    for path in filter(has_content, (options.out, _beside(options.out))):
        try:
            ParetoSet.load(path)
        except ValueError:
            raise ValueError(
                f"{path} exists and is not a saved set, so it is left alone. Name another --out."
            ) from None
    if options.csv and has_content(options.csv):
        with options.csv.open("rb") as file:
            if b"weight[" not in file.readline():
                raise ValueError(
                    f"{options.csv} exists and is not the table of a set, so it is left alone. "
                    "Name another --csv."
                )
    if options.plot:
        from matplotlib.backend_bases import FigureCanvasBase

        if options.plot.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
            raise ValueError(f"Cannot draw {options.plot}. Name a .png, .svg or .pdf file.")


def _check_folder(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}. Name a file in a folder that exists.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied. Name another file.")


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
