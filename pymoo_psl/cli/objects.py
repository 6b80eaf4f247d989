"""The user's problem or repair, from its name on the command line."""

import importlib.util
import sys
from pathlib import Path
from typing import Any


def problem_named(text: str) -> Any:
    from pymoo.core.problem import Problem

    from pymoo_psl.problems import find_problem

    return _loaded(text, Problem) if ".py" in text else find_problem(text)


def repair_named(text: str | None) -> Any:
    from pymoo.core.repair import Repair

    return None if text is None else _loaded(text, Repair)


def _loaded(text: str, kind: type) -> Any:
    """What FILE.py:OBJECT stands for. A class or function is called."""
    file, _, name = text.rpartition(":")
    if not file.endswith(".py"):
        raise ValueError(f"{text} names no object. Write it as {text.partition(':')[0]}:OBJECT.")
    names = _module(Path(file).resolve(), file)
    if name not in names:
        public = ", ".join(key for key in names if not key.startswith("_"))
        raise ValueError(f"{file} has no object {name!r}. It has: {public}.")
    found = names[name]
    found = found() if callable(found) and not isinstance(found, kind) else found
    if not isinstance(found, kind):
        raise ValueError(
            f"{text} is a {type(found).__name__}, but a pymoo {kind.__name__} is needed."
        )
    return found


def _module(path: Path, file: str) -> dict[str, Any]:
    """The names in a file, which is run once."""
    loaded = sys.modules.get(path.stem)
    if getattr(loaded, "__file__", None) == str(path):
        return vars(loaded)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"There is no file {file}.")
    # As when the file is run: its neighbours import, and its classes pickle for a process pool.
    sys.path.insert(0, str(path.parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return vars(module)
