"""A design with every kind of variable, a maximised objective and an extra output."""

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real

# The modulus, density, price and greatest slenderness.
METALS = {"steel": (200, 7.85, 1, 25), "=A1": (70, 2.7, 3.5, 19), "titanium": (114, 4.5, 25, 11)}
WALLS = [1, 1.5, 2, 3, 4]


def outputs(metal, ribs, wall, depth, coated):
    modulus, density, price, slenderness = np.array([METALS[one] for one in metal]).T
    mass = density * ribs * wall * depth / 1000
    cost = mass * (price + 20) + 3 * ribs + 2 * coated
    stiffness = 4e-6 * modulus * ribs * wall * depth**3
    buckling = depth / wall / slenderness - 1
    return {"cost": cost, "stiffness": stiffness, "buckling": buckling, "mass": mass}


class Shelf(Problem):
    objective_names, maximize, constraint_names = ("cost", "stiffness"), "stiffness", ("buckling",)

    def __init__(self):
        kinds = Choice(options=list(METALS)), Integer(bounds=(2, 12)), Choice(options=WALLS)
        kinds += Real(bounds=(20, 80)), Binary()
        names = "metal", "ribs", "wall", "depth", "coated"
        super().__init__(vars=dict(zip(names, kinds, strict=True)), n_obj=2, n_ieq_constr=1)
        self.rows = 0

    def _evaluate(self, rows, out, *args, **kwargs):
        assert all(map(is_valid, rows))
        self.rows += len(rows)
        found = outputs(*(np.array([row[name] for row in rows]) for name in self.vars))
        out.update(F=[found["cost"], found["stiffness"]], G=found["buckling"], mass=found["mass"])


def is_valid(row):
    discrete = row["metal"] in METALS and row["wall"] in WALLS and row["coated"] in (False, True)
    return discrete and row["ribs"] in range(2, 13) and 20 <= row["depth"] <= 80
