"""Putting the page together from its HTML, CSS, scripts and data."""

import json
import os
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from pymoo_psl.explorer.contents import contents
from pymoo_psl.pareto_set import ParetoSet

SCRIPTS = ("numbers", "data", "choice", "limits", "views", "chart", "panels", "table", "controls")


@dataclass(frozen=True)
class Page:
    """A self-contained web page. A notebook shows it when it is a cell's last value."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}. Name a file in a folder that exists.")
        path.write_text(self.html, encoding="utf-8", newline="")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and names apart from the notebook's.
        return (
            '<iframe title="Pareto set explorer" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 860px; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )


def explore(pareto_set: ParetoSet, path: str | os.PathLike[str] | None = None) -> Page:
    """A page for choosing among the set's stored solutions; also written to `path` if given.

    It evaluates nothing, and its reader needs only a browser.
    """
    if not isinstance(pareto_set, ParetoSet):
        raise ValueError(
            f"`pareto_set` is a {type(pareto_set).__name__}, but a ParetoSet is needed. "
            "Pass `minimize(...).pareto_set` or `ParetoSet.load(path)`."
        )
    html = Template(_asset("page.html")).substitute(
        plotly=_plotly_script(),
        style=_asset("page.css"),
        scripts="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
        # Without "<", no name can end the script element that holds it.
        contents=json.dumps(contents(pareto_set), allow_nan=False).replace("<", r"\u003c"),
    )
    page = Page(html)
    if path is not None:
        page.save(path)
    return page


def _asset(name: str) -> str:
    return files("pymoo_psl.explorer").joinpath(name).read_text(encoding="utf-8")


def _plotly_script() -> str:
    try:
        from plotly.offline import get_plotlyjs
    except ImportError as error:
        raise ImportError(
            "The explorer needs plotly. Install the extra `explorer`: "
            "pip install 'pymoo-psl[explorer]'."
        ) from error
    return get_plotlyjs()
