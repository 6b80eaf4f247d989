"""The `pymoo-psl` command. It imports nothing heavy until a subcommand needs it."""

import argparse
import importlib.util
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

# A process that a signal ends has this status plus the signal's number.
SIGNALLED = 128


class _Ended(BaseException):
    """A signal, whose number is the argument. The problem's `except Exception` lets it through."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymoo-psl: error: {message} (see `{self.prog} --help`)\n")


def _key(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymoo-psl", description="Learn and explore whole Pareto sets.")
    commands = parser.add_subparsers(required=True, metavar="run|compare|explore")
    problem_help = "a name, such as re37 or pymoo's welded_beam, or FILE.py:OBJECT"

    run = commands.add_parser("run", help="learn a problem's Pareto set")
    run.set_defaults(command=_run)
    run.add_argument("problem", help=problem_help)
    run.add_argument("--out", type=Path, default="set.npz", help="the saved set (set.npz)")
    run.add_argument(
        "--plot", type=Path, help="also save a picture of the front, such as front.png"
    )
    run.add_argument("--scalarization", default="hv1", help="hv1, hv2, tche, stch, ls or epo")
    run.add_argument(
        "--journal", type=Path, help="a CSV file for every evaluation; a rerun goes on from it"
    )
    run.add_argument("--evaluated", type=Path, help="a CSV file of rows that are known already")
    run.add_argument("--batch-size", type=int, help="the most rows to evaluate at once")
    run.add_argument(
        "--maximize", nargs="+", type=_key, metavar="OBJECTIVE", help="by name or number"
    )
    run.add_argument("--seed", type=int, default=1)
    run.add_argument("--verbose", action="store_true", help="print a row per generation")
    budget = run.add_mutually_exclusive_group()
    budget.add_argument("--n-eval", type=int, help="evaluations; by default, until converged")
    budget.add_argument("--time", type=float, help="seconds")

    compare = commands.add_parser("compare", help="run algorithms side by side")
    compare.set_defaults(command=_compare)
    compare.add_argument("problems", nargs="+", help=problem_help)
    compare.add_argument("--algorithms", nargs="+", default=["psl", "nsga2", "sms-emoa", "moead"])
    compare.add_argument("--n-eval", type=int, default=25_000, help="evaluations per run (25000)")
    compare.add_argument("--seeds", type=int, default=3, help="runs per algorithm (3)")
    compare.add_argument("--out", type=Path, help="a folder for the tables and plots")

    explore = commands.add_parser("explore", help="write a page that explores a saved set")
    explore.set_defaults(command=_explore)
    explore.add_argument("set", type=Path, help="a file written by `run` or ParetoSet.save")
    explore.add_argument("--out", type=Path, default="page.html", help="the page (page.html)")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return options.command(options)
    except KeyboardInterrupt:
        _say("interrupted")
        return SIGNALLED + signal.SIGINT
    except _Ended as ended:
        _say(f"ended by {signal.Signals(ended.args[0]).name}")
        return SIGNALLED + ended.args[0]
    except Exception as error:  # the user's own problem may raise anything
        ours = isinstance(error, ValueError | OSError | ImportError)
        _say(f"error: {error}" if ours else f"error: {type(error).__name__}: {error}")
        return 1


def _say(message: str) -> None:
    print("pymoo-psl:", " ".join(message.split()), file=sys.stderr)


def _problem(text: str) -> Any:
    """The problem that a name or FILE.py:OBJECT stands for. A class or function is called."""
    from pymoo.core.problem import Problem

    from pymoo_psl.problems import find_problem

    file, _, name = text.rpartition(":")
    if not file.endswith(".py"):
        if text.endswith(".py"):
            raise ValueError(f"{text} names no object. Write it as {text}:OBJECT.")
        return find_problem(text)
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"There is no file {file}.")
    # As when the file is run: its neighbours import, and its classes pickle for a process pool.
    sys.path.insert(0, str(path.parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        public = ", ".join(key for key in vars(module) if not key.startswith("_"))
        raise ValueError(f"{file} has no object {name!r}. It has: {public}.")
    found = getattr(module, name)
    problem = found() if callable(found) else found
    if not isinstance(problem, Problem):
        raise ValueError(f"{text} is a {type(problem).__name__}, but a pymoo Problem is needed.")
    return problem


def _check_folder(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}. Name a file in a folder that exists.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied. Name another file.")


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _check_outputs(out: Path, picture: Path | None) -> None:
    """Before the run, not after it."""
    from pymoo_psl import ParetoSet

    _check_folder(out)
    for path in filter(_has_content, (out, _beside(out))):
        try:
            ParetoSet.load(path)
        except ValueError:
            raise ValueError(
                f"{path} exists and is not a saved set, so it is left alone. Name another --out."
            ) from None
    if picture is not None:
        from matplotlib.backend_bases import FigureCanvasBase

        _check_folder(picture)
        known = picture.suffix[1:].lower() in FigureCanvasBase.get_supported_filetypes()
        if not known or picture.resolve() == out.resolve():
            raise ValueError(f"Cannot draw {picture}. Name a .png, .svg or .pdf file of its own.")


def _beside(out: Path) -> Path:
    """Where an unfinished set goes if `out` holds a set already."""
    return out.with_name(f"{out.stem}.unfinished{out.suffix}")


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Let a scheduler's signal and a closed terminal end the run as Ctrl-C does."""
    from pymoo_psl.algorithm.interrupts import ENDING_SIGNALS

    def end(number: int, frame: object) -> None:
        if os.getpid() != own:  # a pool's worker, which has inherited this handler
            os._exit(SIGNALLED + number)
        raise _Ended(number)

    own = os.getpid()
    fatal = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _run(options: argparse.Namespace) -> int:
    from pymoo_psl import FrontWarning, PSLAlgorithm
    from pymoo_psl.algorithm.interrupts import uninterrupted

    _check_outputs(options.out, options.plot)
    if options.journal and options.journal.resolve() == options.out.resolve():
        raise ValueError(f"--out would overwrite the journal {options.journal}. Name an .npz file.")
    budgets = {"n_eval": options.n_eval, "time": options.time}
    termination = next(((kind, n) for kind, n in budgets.items() if n is not None), None)
    algorithm = PSLAlgorithm(
        options.scalarization,
        batch_size=options.batch_size,
        maximize=options.maximize,
        evaluated=options.evaluated,
        journal=options.journal,
    ).setup(
        _problem(options.problem),
        termination=termination,
        seed=options.seed,
        verbose=options.verbose,
    )
    with warnings.catch_warnings(record=True) as caught, _ending_on_signals():
        warnings.simplefilter("always", FrontWarning)
        try:
            pareto_set = algorithm.run().pareto_set
        except BaseException:
            path = _beside(options.out) if _has_content(options.out) else options.out
            with uninterrupted():
                if (so_far := algorithm.pareto_set) is not None:
                    so_far.save(path)
                    print(f"Saved the unfinished set to {path}")
            raise
        if pareto_set is not None:
            with uninterrupted():
                pareto_set.save(options.out)
    if pareto_set is None:
        raise ValueError(str(caught[-1].message))
    print(report := pareto_set.report())
    print(f"Saved the set to {options.out}")
    for warning in caught:
        if str(warning.message) not in report.warnings:
            _say(f"warning: {warning.message}")
    if options.plot:
        from pymoo_psl import plot

        plot.front(pareto_set).save(str(options.plot))
        print(f"Saved the picture to {options.plot}")
    return 0


def _compare(options: argparse.Namespace) -> int:
    from pymoo_psl import compare

    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)  # fail before the runs, not after them
    problems = {text: _problem(text) for text in options.problems}
    comparison = compare(problems, options.algorithms, ("n_eval", options.n_eval), options.seeds)
    print(comparison.to_text())
    if options.out:
        print(f"Saved {len(comparison.save(options.out))} files in {options.out}")
    return 0


def _explore(options: argparse.Namespace) -> int:
    from pymoo_psl import ParetoSet, explore

    if _has_content(options.out) and options.out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--out would overwrite {options.out}. Name an .html file.")
    explore(ParetoSet.load(options.set)).save(options.out)
    print(f"Saved the page to {options.out}")
    return 0
