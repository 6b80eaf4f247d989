"""The `pymoo-psl` command. It imports nothing heavy until a subcommand needs it."""

import argparse
import io
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pymoo_psl.cli.best import best
from pymoo_psl.cli.console import SIGNALLED, Ended, say
from pymoo_psl.cli.objects import problem_named
from pymoo_psl.cli.run import has_content, run

PROBLEM_HELP = "a name, such as re37 or pymoo's welded_beam, or FILE.py:OBJECT"
REPAIR_HELP = "a pymoo Repair, as FILE.py:OBJECT"
SET_HELP = "a file written by `run` or ParetoSet.save"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymoo-psl: error: {message} (see `{self.prog} --help`)\n")


def _key(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymoo-psl", description="Learn and explore whole Pareto sets.")
    commands = parser.add_subparsers(required=True, metavar="run|best|explore|compare")

    def command(function: Callable[[argparse.Namespace], None], summary: str) -> Any:
        own = commands.add_parser(function.__name__, help=summary, description=summary)
        own.set_defaults(command=function)
        return own

    maximize: Any = {"nargs": "+", "type": _key, "metavar": "OBJECTIVE", "help": "names or numbers"}

    add = (running := command(run, "learn a problem's Pareto set")).add_argument
    add("problem", help=PROBLEM_HELP)
    budget = running.add_mutually_exclusive_group()
    budget.add_argument("--n-eval", type=int, help="evaluations; by default, until converged")
    budget.add_argument("--time", type=float, help="seconds")
    add("--out", type=Path, default="set.npz", help="the saved set (set.npz)")
    add("--csv", type=Path, help="also save its table, such as front.csv")
    add("--plot", type=Path, help="also save a picture of the front, such as front.png")
    add("--journal", type=Path, help="a CSV file for every evaluation; a rerun goes on from it")
    add("--evaluated", type=Path, help="a CSV file of rows that are known already")
    add("--batch-size", type=int, help="the most rows to evaluate at once")
    costly = "spend computer time to save evaluations; by default the budget decides"
    add("--costly", action=argparse.BooleanOptionalAction, help=costly)
    add("--maximize", **maximize)
    add("--repair", help=REPAIR_HELP)
    add("--scalarization", default="hv1", help="hv1, hv2, tche, stch, ls or epo")
    add("--seed", type=int, default=1)
    add("--verbose", action="store_true", help="print a row per generation")
    add("--progress", action="store_true", help="show a bar with the time left")

    add = command(best, "print the best solution of a saved set within limits").add_argument
    add("set", type=Path, help=SET_HELP)
    add("objective", type=_key, help="its name or number")
    add("limits", nargs="*", help="such as 'mass<=5' 'lift>=1.2' 'material=steel,brass'")
    add("--problem", help=f"to evaluate and polish the answer: {PROBLEM_HELP}")
    add("--repair", help=REPAIR_HELP)
    add("--max-eval", type=int, help="the most evaluations for that")
    add("--csv", action="store_true", help="print every column, with all digits")

    add = command(explore, "write a page that explores a saved set").add_argument
    add("set", type=Path, help=SET_HELP)
    add("--out", type=Path, default="page.html", help="the page (page.html)")

    add = command(compare, "run algorithms side by side").add_argument
    add("problems", nargs="+", help=PROBLEM_HELP)
    add("--algorithms", nargs="+", default=["psl", "nsga2", "sms-emoa", "moead"])
    add("--n-eval", type=int, default=25_000, help="evaluations per run (25000)")
    add("--seeds", type=int, default=3, help="runs per algorithm (3)")
    add("--maximize", **maximize)
    add("--out", type=Path, help="a folder for the tables and plots")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.command(options)
    except KeyboardInterrupt:
        say("interrupted")
        return SIGNALLED + signal.SIGINT
    except Ended as ended:
        say(f"ended by {signal.Signals(ended.args[0]).name}")
        return SIGNALLED + ended.args[0]
    except Exception as error:  # the user's own problem may raise anything
        ours = isinstance(error, ValueError | OSError | ImportError)
        say(f"error: {error}" if ours else f"error: {type(error).__name__}: {error}")
        return 1
    return 0


def compare(options: argparse.Namespace) -> None:
    import pymoo_psl

    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)  # fail before the runs, not after them
    problems = {text: problem_named(text) for text in options.problems}
    comparison = pymoo_psl.compare(
        problems,
        options.algorithms,
        ("n_eval", options.n_eval),
        options.seeds,
        maximize=options.maximize,
    )
    print(comparison.to_text())
    if options.out:
        print(f"Saved {len(comparison.save(options.out))} files in {options.out}")


def explore(options: argparse.Namespace) -> None:
    import pymoo_psl

    if has_content(options.out) and options.out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--out would overwrite {options.out}. Name an .html file.")
    pymoo_psl.explore(pymoo_psl.ParetoSet.load(options.set)).save(options.out)
    print(f"Saved the page to {options.out}")
