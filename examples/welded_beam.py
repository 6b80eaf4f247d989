"""The tutorial's welded beam: the stiffest design that costs at most 10, with pictures."""

import argparse
from pathlib import Path

import numpy as np
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from pymoo_psl import PSLAlgorithm, plot


class WeldedBeam(Problem):
    def __init__(self) -> None:
        super().__init__(
            n_var=4, n_obj=2, n_ieq_constr=4, xl=[0.125, 0.1, 0.1, 0.125], xu=[5, 10, 10, 5]
        )

    def _evaluate(self, X: np.ndarray, out: dict, *args: object, **kwargs: object) -> None:
        weld, length, height, width = X.T
        load, span = 6000, 14

        cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (span + length)
        deflection = 2.1952 / (width * height**3)

        radius = np.sqrt(length**2 + (weld + height) ** 2) / 2
        inertia = np.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
        direct = load / (np.sqrt(2) * weld * length)
        torsion = load * (span + length / 2) * radius / inertia
        shear = np.sqrt(direct**2 + torsion**2 + direct * torsion * length / radius)
        bending = 6 * load * span / (width * height**2)
        buckling = 64746.022 * (1 - 0.0282346 * height) * height * width**3

        out["F"] = np.column_stack([cost, deflection])
        out["G"] = np.column_stack(
            [shear / 13600 - 1, bending / 30000 - 1, (weld - width) / 4.875, 1 - buckling / load]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="output", help="the folder to write (output)")
    parser.add_argument("--quick", action="store_true", help="stop after 12,000 evaluations")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    algorithm = PSLAlgorithm(
        objective_names=["cost", "deflection"], variable_names=["weld", "length", "height", "width"]
    )
    budget = ("n_eval", 12_000) if options.quick else None
    pareto_set = minimize(WeldedBeam(), algorithm, budget, seed=1).pareto_set
    design = pareto_set.best(minimize="deflection", limits={"cost": 10})
    print(pareto_set.report(), design, sep="\n\n")

    front = plot.front(pareto_set).add(design.F, color="red", marker="*", s=200)
    front.save(options.out / "front.png", dpi=80)
    plot.variables(pareto_set).save(options.out / "variables.png", dpi=80)
    print(f"\nSaved the pictures in {options.out}")


if __name__ == "__main__":
    main()
