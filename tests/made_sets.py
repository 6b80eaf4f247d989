"""Sets that are written down instead of learned, so that every value in them is known."""

import numpy as np

from pymoo_psl import ParetoSet
from pymoo_psl.model.columns import Columns
from pymoo_psl.model.network import Network
from pymoo_psl.pareto_set.report import Run
from pymoo_psl.pareto_set.table import Table


def made_set(F, X, G=None, *, errors=None, extras=None, complete=True, **names):
    """Unlinked solutions with the objectives `F` in the user's signs, and raw variables `X`.

    Rows with `errors` are predicted. `names` are the keywords of `Columns.of`.
    """
    G = F[:, :0] if G is None else G
    columns = Columns.of(F.shape[1], X.shape[1], G.shape[1], **names)
    xl, xu, links = np.minimum(X.min(0), 0), X.max(0), np.empty((0, 2), dtype=int)
    network = Network(F * columns.signs, links, X, (), xl, xu - xl, xl, xu)
    sources = "table" if errors is None else np.where(errors.any(1), "model", "table")
    rows = Table.of(X, (network.F, G, G[:, :0]), sources, errors, extras)
    run = Run(
        scalarization="HV1",
        gradient_route="differences",
        rejected_routes=[],
        n_eval=1234,
        n_failed=0,
        feasible_share=1.0,
        recent_gain=0.0 if complete else 0.01,
        more_budget_helps=not complete,
    )
    return ParetoSet(
        network=network,
        nodes=Table.of(X[:, :0], (network.F, G, G[:, :0]), sources, errors, extras),
        finds=rows[:0],
        evidence=None,
        columns=columns,
        G_tolerance=np.full(G.shape[1], 1e-4),
        worst=np.full(F.shape[1], np.inf),
        difference_step=1e-7,
        run=run,
        curve={"n_eval": np.array([1234]), "hypervolume": np.ones(1)}.copy,
    )


def beam(**settings):
    """A cost from 2.38 to 36.4 against a deflection that falls as its inverse."""
    cost = np.geomspace(2.3809612, 36.427716, 200)
    X, G = np.c_[cost / 8, np.full(200, 10.0)], np.c_[np.minimum(0, 5 - cost), -1 - cost]
    names = {"objectives": ["cost", "deflection"], "variables": ["width", "height"]}
    return made_set(np.c_[cost, 0.0375 / cost], X, G, **names | settings)


def sphere(n_obj, n=400, **settings):
    """Points of the unit sphere, which are their own variables."""
    F = np.abs(np.random.default_rng(0).normal(size=(n, n_obj)))
    F = np.r_[np.eye(n_obj), F / np.linalg.norm(F, axis=1, keepdims=True)]
    return made_set(F, F, **settings)


def shelf(extras=None, **settings):
    """Ten designs. The cost is 10 to 100, and the load, which is maximised, its square."""
    cost = np.arange(10.0, 101, 10)
    metal, ribs, wall = cost // 40, cost // 20 + 2, cost // 50
    if extras is None:
        extras = {"mass": cost / 2, "part": np.array([f"+{c:.0f}, µ" for c in cost], dtype=object)}
    return made_set(
        np.c_[cost, cost**2],
        np.c_[metal, ribs, wall, cost > 70, cost / 3],
        np.c_[10 - cost],
        extras=extras,
        objectives=["cost", "load"],
        maximize="load",
        keys=["metal", "ribs", "wall", "coated", "depth"],
        constraints=["buckling"],
        integers=[1],
        binaries=[3],
        options={0: ["=A1", "steel", "<b>Ti</b>"], 2: [1, 1.5, 4]},
        **settings,
    )
