"""What `compare` returns."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pymoo.core.plot import Plot

from pymoo_psl.comparison import pictures, tables
from pymoo_psl.comparison.running import Run
from pymoo_psl.comparison.scoring import Reference
from pymoo_psl.csv_text import write_csv


class Comparison:
    """The runs of a comparison, with their tables and plots. Printing it shows the table.

    Attributes:
        runs: Every `Run`, failed ones included.
        references: The reference front of each problem on which a run finished.
        scores: One dict of measures per run.
        summary: One dict per problem and algorithm, with medians and interquartile ranges.
    """

    def __init__(self, runs: Sequence[Run], references: Mapping[str, Reference]) -> None:
        self.runs, self.references = list(runs), dict(references)
        self.scores = [tables.run_row(run, references.get(run.problem)) for run in runs]
        self.summary = tables.summary_rows(self.scores)

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self) -> str:
        return tables.as_text(self.summary)

    def to_markdown(self) -> str:
        return tables.as_markdown(self.summary)

    def to_csv(self) -> str:
        return tables.as_csv(self.summary)

    def plot_fronts(self, problem: str | None = None) -> Plot:
        """Each algorithm's median run. `problem` is a label, needed if there are several."""
        return pictures.fronts(*self._finished(problem))

    def plot_convergence(self, problem: str | None = None) -> Plot:
        """Quality against evaluations. `problem` is a label, needed if there are several."""
        return pictures.convergence(*self._finished(problem))

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the tables, and both plots of every problem, into `folder`. Returns the paths."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        texts = {
            "table.txt": self.to_text() + "\n",
            "table.md": self.to_markdown(),
            "table.csv": self.to_csv(),
            "runs.csv": tables.as_csv(self.scores),
        }
        paths = [folder / name for name in texts]
        for path in paths:
            if path.suffix == ".csv":
                write_csv(path, texts[path.name])
            else:
                path.write_text(texts[path.name], encoding="utf-8", newline="")

        plots = {"fronts": self.plot_fronts, "convergence": self.plot_convergence}
        stems = set()
        for problem in self.references:
            stem = re.sub(r"\W+", "-", problem.lower())[:50].strip("-") or "problem"
            while stem in stems:
                stem += "_"
            stems.add(stem)
            for kind, plot in plots.items():
                paths.append(folder / f"{stem}-{kind}.png")
                plot(problem).save(paths[-1], dpi=150)
        return paths

    def _finished(self, problem: str | None) -> tuple[str, pictures.Groups, Reference]:
        labels = list(dict.fromkeys(run.problem for run in self.runs))
        if problem is None and len(labels) == 1:
            problem = labels[0]
        if problem is None or problem not in labels:
            raise ValueError(f"`problem` is {problem!r}. Pass one of: {', '.join(labels)}.")
        if problem not in self.references:
            raise ValueError(f"Every run on {problem!r} failed. The table gives the reasons.")
        groups: dict[str, list[Run]] = {run.algorithm: [] for run in self.runs}
        for run in self.runs:
            if run.problem == problem and run.error is None:
                groups[run.algorithm].append(run)
        return problem, groups, self.references[problem]
