"""The paper's Figure 9: HV2's learning curves on VLMOP2, with and without gradient clipping."""

import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
from _paper import QUICK_BUDGET, Case, hypervolume, parser_for, started
from pymoo.optimize import minimize

from pymoo_psl import FrontWarning, PSLAlgorithm
from pymoo_psl.scalarizations import HV2

INTERVAL = 10


def learning_curve(case: Case, clip: float | None, seed: int, quick: bool) -> np.ndarray:
    """Rows of a step and the hypervolume of the network then."""
    curve, steps = [], itertools.count()

    def record(algorithm: PSLAlgorithm) -> None:
        if algorithm.driver.activity == "train" and (step := next(steps)) % INTERVAL == 0:
            curve.append((step, hypervolume(case.at_even_angles(algorithm.pareto_set))))

    algorithm = PSLAlgorithm.paper(HV2(clip=clip), callback=record)
    minimize(case.problem, algorithm, QUICK_BUDGET if quick else None, seed=seed)
    return np.array(curve)


def main() -> None:
    options = started(parser_for(__doc__))
    warnings.simplefilter("ignore", FrontWarning)  # a collapse is what this study shows
    case = Case.named("vlmop2")
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    for clip, axes in zip((4.0, None), panels, strict=True):
        curves = [learning_curve(case, clip, seed, options.quick) for seed in (1, 2, 3)]
        print(f"clip={clip}: final hypervolumes", *(f"{curve[-1, 1]:.2f}" for curve in curves))
        for curve in curves:
            axes.plot(*curve.T)
        axes.axhline(hypervolume(case.front), color="0.6", linestyle=":", label="true front")
        axes.set(title=f"HV2(clip={clip})", xlabel="step")
    panels[0].set_ylabel("hypervolume")
    panels[0].legend()
    figure.savefig(options.out / "paper_clipping.png", dpi=90)


if __name__ == "__main__":
    main()
