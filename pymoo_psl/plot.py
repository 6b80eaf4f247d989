"""Pictures of a learned Pareto set.

Each function returns a pymoo `Plot`, which draws when you call ``show()`` or ``save(path)``.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from pymoo.core.plot import Plot
from pymoo.visualization.pcp import PCP
from pymoo.visualization.scatter import Scatter

from pymoo_psl.arrays import Floats
from pymoo_psl.model.columns import printed
from pymoo_psl.pareto_set.structure import spans_decades

if TYPE_CHECKING:
    from pymoo_psl.pareto_set import ParetoSet, Solutions

__all__ = ["front", "learning_curve", "variables"]

_MOST_PANELS = 12
_MOST_NAMED_ROWS = 25
# A panel spans its variable's bounds, unless that would hide a movement below this share of them.
_LEAST_SHOWN = 0.05
_THREE_COLOURS = to_rgba_array(["#e41a1c", "#1eb53a", "#1f4fff"])


def front(pareto_set: "ParetoSet", n: int | None = None) -> Plot:
    """The objectives of up to `n` evenly spread feasible solutions, coloured by their weights.

    Two or three objectives give a scatter plot, and more give parallel coordinates. By default `n`
    is 1,000 for three objectives and 200 otherwise. Predicted solutions are hollow or dashed, and
    in a plane they have bars of one standard error. ``add(F)`` draws further sets on the same axes.
    """
    if n is None:
        n = 1000 if pareto_set.n_obj == 3 else 200
    sample = pareto_set.table(n)
    F, colours, predicted = sample.F, _colours(sample.weights), sample.rows.predicted

    def finish(figure: Figure) -> None:
        if pareto_set.n_obj == 2 and sample.F_error.any():
            (x, y), (across, up) = F.T, sample.F_error.T
            figure.axes[0].errorbar(x, y, up, across, fmt="none", color="0.7", lw=0.6, zorder=0)
        _explain(figure, sample, lines=pareto_set.n_obj > 3)

    plot = objective_space(_titles(sample), finish=finish)
    if pareto_set.n_obj <= 3:
        return plot.add(F, s=16, **_marks(sample))
    for f, colour, dashed in zip(F, colours, predicted, strict=True):
        plot.add(f, color=colour, linewidth=0.8, alpha=0.6, linestyle="--" if dashed else "-")
    return plot


def variables(pareto_set: "ParetoSet", n: int = 200) -> Plot:
    """The variables of up to `n` feasible solutions, against the first objective.

    Up to twelve variables get a panel each, in their own units. More share one heat map, which
    shows where each lies between its bounds, or between its extremes where it has no bounds.
    Beyond 25 variables, a second map enlarges the 25 that move most.
    """
    sample = pareto_set.table(n)
    X, F, along = sample.rows.X, sample.F, as_text(_titles(sample)[0])
    names = [as_text(name) for name in pareto_set.variable_names]
    bounded = np.isfinite(pareto_set.xl) & np.isfinite(pareto_set.xu)
    low = np.where(bounded, pareto_set.xl, X.min(axis=0))
    span = np.where(bounded, pareto_set.xu, X.max(axis=0)) - low

    def draw_panels(axes: Sequence[Any]) -> None:
        constant = pareto_set.constant_variables()
        for j, (ax, name) in enumerate(zip(axes, pareto_set.variable_names, strict=True)):
            ax.scatter(F[:, 0], X[:, j], s=8, **_marks(sample))
            ax.set(xlabel=along, ylabel=names[j])
            if pareto_set.columns.discrete[j]:
                _label_values(ax, pareto_set, j)
            if spans_decades(X[:, j]):
                ax.set_yscale("log")
            elif span[j] > 0 and (name in constant or np.ptp(X[:, j]) > _LEAST_SHOWN * span[j]):
                ax.set_ylim(low[j] - 0.05 * span[j], low[j] + 1.05 * span[j])
        _explain(axes[0].figure, sample)

    def draw_heat_maps(axes: Sequence[Any]) -> None:
        position = np.divide(X - low, span, out=np.full(X.shape, 0.5), where=span > 0)
        movers = np.argsort(-np.ptp(position, axis=0), kind="stable")[:_MOST_NAMED_ROWS]
        kind = "partly predicted " if sample.rows.predicted.any() else ""
        selections = {
            f"all {len(names)} variables": np.arange(len(names)),
            f"the {len(movers)} that move most": movers,
        }
        for ax, (title, shown) in zip(axes, selections.items(), strict=False):
            image = ax.imshow(position.T[shown], aspect="auto", vmin=0, vmax=1)
            columns, rows = _spread(len(X), 4), _spread(len(shown), _MOST_NAMED_ROWS)
            ax.set_xticks(columns, [f"{F[i, 0]:.3g}" for i in columns])
            ax.set_yticks(rows, [names[j] for j in shown[rows]], fontsize="small")
            ax.set(title=title, xlabel=f"{kind}solutions, by {along}")
        axes[0].figure.colorbar(image, ax=axes, label="position in range (0 is lowest)")
        axes[0].figure.set_figheight(6)

    if len(pareto_set.xl) <= _MOST_PANELS:
        return Panels(draw_panels, len(pareto_set.xl))
    return Panels(draw_heat_maps, 1 if len(pareto_set.xl) <= _MOST_NAMED_ROWS else 2)


def learning_curve(pareto_set: "ParetoSet") -> Plot:
    """The hypervolume of the solutions found so far, against the evaluations spent."""
    history = pareto_set.history
    curve = np.column_stack([history["n_eval"], history["hypervolume"]])
    plot = objective_space(["evaluations", "hypervolume (scaled objectives, reference 1.1)"])
    return plot.add(curve, plot_type="line", marker=".")


def as_text(text: str) -> str:
    """`text` in the form that matplotlib draws letter for letter, and never as mathematics."""
    return text.replace("$", r"\$")


def objective_space(
    names: Sequence[str],
    ax: Any = None,
    span: Floats | None = None,
    finish: Callable[[Figure], None] | None = None,
) -> Plot:
    """An empty scatter plot, or parallel coordinates for more than three `names`.

    Plots that are given the same rows as `span` get the same limits. `finish` draws last.
    """
    kind = _Scatter if len(names) <= 3 else _ParallelCoordinates
    plot = kind(labels=[as_text(name) for name in names], ax=ax)
    plot.span, plot.finish = span, finish
    return plot


class Panels(Plot):
    """A grid of `n_panels` axes, which `draw` fills."""

    def __init__(
        self, draw: Callable[[Sequence[Any]], None], n_panels: int = 1, **axes_options: Any
    ) -> None:
        super().__init__()
        self.draw, self.n_panels, self.axes_options = draw, n_panels, axes_options

    def _do(self) -> None:
        n_rows = math.ceil(self.n_panels / 3)
        n_columns = math.ceil(self.n_panels / n_rows)
        size = self.figsize if self.n_panels == 1 else (4.4 * n_columns, 3.6 * n_rows)
        self.fig = plt.figure(figsize=size, layout="constrained")
        self.ax = [
            self.fig.add_subplot(n_rows, n_columns, 1 + index, **self.axes_options)
            for index in range(self.n_panels)
        ]
        self.draw(self.ax)


class _Scatter(Scatter):
    def _do(self) -> None:
        self.angle = (25, 45)
        super()._do()
        if self.span is not None:
            low, high = _limits(self.span)
            margin = 0.05 * (high - low)
            for axis, *limits in zip("xyz", low - margin, high + margin, strict=False):
                self.ax.set(**{f"{axis}lim": limits})
        if self.n_dim == 3:
            # A tight bounding box leaves out the labels of 3-D axes, unless they lie inside.
            self.ax.set_box_aspect(None, zoom=0.85)
            for axis in (self.ax.xaxis, self.ax.yaxis, self.ax.zaxis):
                axis.set_major_locator(MaxNLocator(5))
        if self.finish:
            self.finish(self.ax.figure)


class _ParallelCoordinates(PCP):
    def _do(self) -> None:
        self.figsize = (max(8, 1.1 * self.n_dim), 6)
        self.init_figure()
        plt.sca(self.ax)  # pymoo draws the lines on pyplot's current axes.
        self.set_axis_style(color="black", linewidth=1)
        self.func_number_to_text = "{:.3g}".format
        rows = np.vstack([F for F, _ in self.to_plot])
        self.bounds = _limits(rows if self.span is None else self.span)
        super()._do()
        for bound in self.ax.texts:
            bound.set(x=round(bound.get_position()[0]), ha="center", fontsize="small")
        plt.setp(self.ax.get_xticklabels(), rotation=20, ha="right", rotation_mode="anchor")
        if self.finish:
            self.finish(self.ax.figure)


def _limits(rows: Floats) -> Floats:
    """The least and the greatest of each column, moved apart where they are equal."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    margin = np.where(low < high, 0, np.maximum(np.abs(low), 1))
    return np.array([low - margin, high + margin])


def _colours(weights: Floats) -> Floats:
    """A scale for two objectives, a blend for three, and the largest weight's colour for more."""
    m = weights.shape[1]
    if m == 2:
        return plt.get_cmap("viridis")(weights[:, 0].astype(float))
    if m == 3:
        return np.clip(weights @ _THREE_COLOURS, 0, 1)
    palette = plt.get_cmap("tab10") if m <= 10 else plt.get_cmap("turbo", m)
    return palette(weights.argmax(axis=1))


def _marks(solutions: "Solutions") -> dict[str, Floats]:
    """The colours of a scatter plot's points; a predicted one is white inside."""
    colours = _colours(solutions.weights)
    faces = np.where(solutions.rows.predicted[:, None], 1.0, colours)
    return {"facecolors": faces, "edgecolors": colours}


def _titles(solutions: "Solutions") -> list[str]:
    columns = solutions.columns
    return [
        name + " (maximised)" * (i in columns.maximized)
        for i, name in enumerate(columns.objectives)
    ]


def _label_values(ax: Any, pareto_set: "ParetoSet", variable: int) -> None:
    """Ticks at a discrete variable's raw values, which read as its user's."""

    def text(raw: float, _: object) -> str:
        if raw != round(raw) or not pareto_set.xl[variable] <= raw <= pareto_set.xu[variable]:
            return ""
        return as_text(printed(pareto_set.columns.values(np.array([raw]), variable).tolist()[0]))

    ax.yaxis.set(major_locator=MaxNLocator(12, integer=True), major_formatter=FuncFormatter(text))


def _explain(figure: Any, solutions: "Solutions", lines: bool = False) -> None:
    """What the colours mean, and what the kinds of point or line do."""
    names = [as_text(name) for name in solutions.columns.objectives]
    if solutions.rows.predicted.any():
        style: dict[str, Any] = {"color": "0.3", "marker": "" if lines else "o", "lw": int(lines)}
        kinds = Line2D([], [], **style), Line2D([], [], ls="--", mfc="white", **style)
        figure.axes[0].legend(kinds, ["evaluated", "predicted"], fontsize="small")
    if len(names) == 2:
        scale = ScalarMappable(cmap="viridis")
        figure.colorbar(scale, ax=figure.axes, label=f"weight on {names[0]}")
        return
    marks = [Line2D([], [], color=c, marker="o", ls="") for c in _colours(np.eye(len(names)))]
    legend = figure.legend(
        marks,
        ["name"] * len(names),
        title="weight on" if len(names) == 3 else "largest weight on",
        loc="upper center",
        bbox_to_anchor=(0.5, 0.1 if figure.axes[0].name == "3d" else 0),
        ncols=min(len(names), 5),
        frameon=False,
        fontsize="small",
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given at once, one that starts with "_" may be left out


def _spread(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indices below `count`."""
    return list(range(0, count, math.ceil(count / most)))
