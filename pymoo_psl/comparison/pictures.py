"""Pictures of the finished runs on one problem, grouped by algorithm."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import FixedLocator, LogLocator
from pymoo.core.plot import Plot

from pymoo_psl.arrays import Floats
from pymoo_psl.comparison.running import Run
from pymoo_psl.comparison.scoring import REF_POINT, Reference
from pymoo_psl.plot import Panels, as_text, objective_space

# An algorithm whose runs all failed has an empty list, so that colours agree between problems.
Groups = Mapping[str, Sequence[Run]]

_MOST_REFERENCE_LINES = 300


def fronts(problem: str, groups: Groups, reference: Reference) -> Plot:
    """A panel per algorithm: its run of median hypervolume over the reference front."""
    n_obj = len(reference.objective_names)
    shown = {
        f"C{index}": sorted(runs, key=lambda run: reference.hypervolume(run.F))[len(runs) // 2]
        for index, runs in enumerate(groups.values())
        if runs
    }
    everything = np.vstack([reference.front, *(run.F for run in shown.values())])
    if n_obj <= 3:
        backdrop, faint, bold = reference.front, {"s": 3.0}, {"s": 14.0}
    else:
        backdrop = reference.front[:: 1 + len(reference.front) // _MOST_REFERENCE_LINES]
        faint, bold = {"linewidth": 0.5}, {"linewidth": 0.7}

    def draw(axes: Sequence[Any]) -> None:
        for ax, (colour, run) in zip(axes, shown.items(), strict=True):
            panel = objective_space(reference.objective_names, ax=ax, span=everything)
            panel.add(backdrop, color="0.8", **faint).add(run.F, color=colour, **bold).do()
            ax.set_title(as_text(f"{run.algorithm}, seed {run.seed}"), pad=28 if n_obj > 3 else 6)
        source = "the true front" if reference.is_true_front else "the best of all runs"
        axes[0].figure.suptitle(as_text(f"{problem} (grey: {source})"))

    # Without a fixed order, matplotlib may draw the grey surface over the solutions.
    options: dict[str, Any] = {"projection": "3d", "computed_zorder": False} if n_obj == 3 else {}
    return Panels(draw, len(shown), **options)


def convergence(problem: str, groups: Groups, reference: Reference) -> Plot:
    """The hypervolume that each algorithm misses against evaluations: median and quartiles.

    The curves are those of evaluated rows, and a star marks a learned set.
    """
    best = reference.hypervolume(reference.front)

    def draw(axes: Sequence[Any]) -> None:
        (ax,) = axes
        ax.set_xscale("log")
        # A run can match the reference front, and a logarithm has no place for that.
        ax.set_yscale("symlog", linthresh=0.1)
        lines, labels = [], []
        for index, (label, runs) in enumerate(groups.items()):
            if not runs:
                continue
            n_eval, volumes = _aligned_hypervolumes(runs, reference)
            lower, median, upper = np.percentile(100 * (1 - volumes / best), [25, 50, 75], axis=0)
            style = {"color": f"C{index}", "linestyle": ("-", "--", ":")[index // 10 % 3]}
            lines += ax.plot(n_eval, median, marker="o", markevery=[-1], **style)
            ax.fill_between(n_eval, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
            labels.append(as_text(label))
            if learned := [reference.hypervolume(run.F) for run in runs if run.learned]:
                missed = 100 * (1 - np.median(learned) / best)
                lines += ax.plot(n_eval[-1], missed, "*", color=style["color"], markersize=12)
                labels.append(as_text(f"{label}: the learned set"))
        ax.legend(lines, labels)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter("")
        ax.yaxis.set_major_locator(FixedLocator([0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
        ax.set_title(as_text(problem))
        ax.set_xlabel("evaluations")
        ax.set_ylabel(f"hypervolume missed (% of the reference front's, to {REF_POINT})")

    return Panels(draw)


def _aligned_hypervolumes(runs: Sequence[Run], reference: Reference) -> tuple[Floats, Floats]:
    """Every run's hypervolume at the same evaluation counts, which seeds need not share."""
    n_eval = np.unique([count for run in runs for count in run.snapshots])
    volumes = [
        np.interp(
            n_eval, list(run.snapshots), [*map(reference.hypervolume, run.snapshots.values())]
        )
        for run in runs
    ]
    return n_eval, np.array(volumes)
