"""Three designs from Tanabe and Ishibuchi's RE suite, in raw units."""

import math
from types import ModuleType

import numpy as np

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.problems.benchmark import BenchmarkProblem, CurveProblem
from pymoo_psl.problems.front_search import search_front

_ROOT_2 = math.sqrt(2)


class RE21(CurveProblem):
    """A four-bar truss: its volume against the displacement of its joint."""

    def __init__(self) -> None:
        super().__init__(n_var=4, n_obj=2, xl=np.array([1, _ROOT_2, _ROOT_2, 1]), xu=3, vtype=float)
        self.objective_names = ["volume", "joint displacement"]
        self.variable_names = [f"area of bar {bar}" for bar in range(1, 5)]

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        volume = 200 * (X @ np.array([2, _ROOT_2, 0, 1]) + xp.sqrt(X[:, 2]))
        displacement = 0.02 * ((1 / X) @ np.array([1, _ROOT_2, -_ROOT_2, 1]))
        return xp.stack([volume, displacement], axis=1)

    def curve(self, t: Floats) -> Floats:
        # Both objectives grow with the third bar. The others keep the ratio at which each buys
        # the same stiffness per volume, as far as the bounds allow.
        size = 1 + (3 * _ROOT_2 - 1) * t
        return np.clip(np.outer(size, [1 / _ROOT_2, 1, 0, 1]), self.xl, self.xu)


class RE24(CurveProblem):
    """A hatch cover: its weight against the total violation of four strength limits."""

    _WEIGHT_PER_HEIGHT = 120

    def __init__(self) -> None:
        super().__init__(n_var=2, n_obj=2, xl=0.5, xu=np.array([4, 50]), vtype=float)
        self.objective_names = ["weight", "constraint violation"]
        self.variable_names = ["flange thickness", "beam height"]

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        flange, height = X[:, 0], X[:, 1]
        modulus = 700_000
        bending_stress = 4500 / (flange * height)
        shear_stress = 1800 / height
        deflection = 562_000 / (modulus * flange * height**2)
        buckling_stress = modulus * flange**2 / 100
        loads = [
            bending_stress / 700,
            shear_stress / 450,
            deflection / 1.5,
            bending_stress / buckling_stress,
        ]
        violation = xp.sum(xp.maximum(xp.stack(loads) - 1, 0), axis=0)
        return xp.stack([flange + self._WEIGHT_PER_HEIGHT * height, violation], axis=1)

    def curve(self, t: Floats) -> Floats:
        # The lightest design without violation is at its limits of shear and of bending.
        safe_height = 1800 / 450
        ends = np.array([self.xl, [4500 / (700 * safe_height), safe_height]])
        lightest, heaviest = self.objectives(ends, np)[:, 0]
        weight = lightest + (heaviest - lightest) * t

        def design(flange: Floats) -> Floats:
            return np.column_stack([flange, (weight - flange) / self._WEIGHT_PER_HEIGHT])

        # At one weight the violation is convex in the flange, so a ternary search finds its least.
        low = np.full(len(t), self.xl[0])
        high = np.minimum(self.xu[0], weight - self._WEIGHT_PER_HEIGHT * self.xl[1])
        for _ in range(70):
            thin, thick = low + (high - low) / 3, high - (high - low) / 3
            at_thin, at_thick = (self.objectives(design(x), np)[:, 1] for x in (thin, thick))
            low, high = np.where(at_thin < at_thick, (low, thick), (thin, high))
        return np.clip(design(low), self.xl, self.xu)


_ONE, _ANGLE, _HYDROGEN, _OXYGEN, _TIP = range(5)
# Response surfaces: the three factors of each term, and its coefficient in each objective.
_INJECTOR_TERMS = {
    (_ONE, _ONE, _ONE): (0.692, 0.153, 0.370),
    (_ONE, _ONE, _ANGLE): (0.477, -0.322, -0.205),
    (_ONE, _ONE, _HYDROGEN): (-0.687, 0.396, 0.0307),
    (_ONE, _ONE, _OXYGEN): (-0.080, 0.424, 0.108),
    (_ONE, _ONE, _TIP): (-0.0650, 0.0226, 1.019),
    (_ONE, _ANGLE, _ANGLE): (-0.167, 0.175, -0.135),
    (_ONE, _ANGLE, _HYDROGEN): (-0.0129, 0.0185, 0.0141),
    (_ONE, _ANGLE, _OXYGEN): (-0.0634, -0.251, 0.208),
    (_ONE, _ANGLE, _TIP): (-0.0521, 0.0134, 0.353),
    (_ONE, _HYDROGEN, _HYDROGEN): (0.0796, -0.0701, 0.0998),
    (_ONE, _HYDROGEN, _OXYGEN): (-0.0257, 0.179, -0.0301),
    (_ONE, _HYDROGEN, _TIP): (0.00156, 0.0296, 0),
    (_ONE, _OXYGEN, _OXYGEN): (0.0877, 0.0150, -0.226),
    (_ONE, _OXYGEN, _TIP): (0.00198, 0.0752, -0.0497),
    (_ONE, _TIP, _TIP): (0.0184, 0.0192, -0.423),
    (_ANGLE, _ANGLE, _HYDROGEN): (0, 0, 0.202),
    (_ANGLE, _ANGLE, _OXYGEN): (0, 0, -0.281),
    (_ANGLE, _HYDROGEN, _HYDROGEN): (0, 0, -0.342),
    (_ANGLE, _HYDROGEN, _OXYGEN): (0, 0, -0.281),
    (_ANGLE, _TIP, _TIP): (0, 0, -0.184),
    (_HYDROGEN, _HYDROGEN, _OXYGEN): (0, 0, -0.245),
    (_HYDROGEN, _OXYGEN, _OXYGEN): (0, 0, 0.281),
}
_INJECTOR_FACTORS = np.array(list(_INJECTOR_TERMS)).T
_INJECTOR_COEFFICIENTS = np.array(list(_INJECTOR_TERMS.values()))


class RE37(BenchmarkProblem):
    """A rocket injector: two temperatures against the length of the combustion zone."""

    def __init__(self) -> None:
        super().__init__(n_var=4, n_obj=3, xl=0, xu=1, vtype=float)
        self.objective_names = ["face temperature", "combustion length", "post tip temperature"]
        self.variable_names = ["flow angle", "hydrogen area", "oxygen area", "post tip thickness"]

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        factors = xp.concatenate([np.ones((1, len(X))), X.T])
        first, second, third = (factors[index] for index in _INJECTOR_FACTORS)
        return (first * second * third).T @ _INJECTOR_COEFFICIENTS

    def optimal_solutions(self, n: int) -> Floats:
        return search_front(lambda X: self.objectives(X, np), self.n_var, math.isqrt(n))
