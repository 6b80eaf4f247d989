"""Queries on designs with counts, catalogues, a maximised objective and extra outputs."""

import csv
import functools
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_sets import shelf
from mixed_shelf import METALS, WALLS, Shelf, outputs
from pymoo.core.repair import Repair
from scipy.optimize import Bounds, LinearConstraint, milp
from support import Plain, bowls, learn

from pymoo_psl import FrontWarning, ParetoSet


@functools.cache
def first_learned():
    return learn(Shelf()).pareto_set


@pytest.fixture
def learned():
    return replace(first_learned())


@functools.cache
def every_design():
    axes = list(METALS), range(2, 13), WALLS, np.linspace(20, 80, 601), [False, True]
    table = pd.MultiIndex.from_product(axes, names=list(Shelf().vars)).to_frame(index=False)
    return table.assign(**outputs(*(table[name].to_numpy() for name in table))).query(
        "buckling <= 0"
    )


@pytest.mark.parametrize(
    ("objective", "limits", "condition"),
    [
        ("stiffness", {"cost": 90}, "cost <= 90"),
        ("cost", {"stiffness": 5000}, "stiffness >= 5000"),
        ("cost", {"stiffness": (300, 400), "coated": True}, "300 <= stiffness <= 400 and coated"),
        ("stiffness", {"cost": 100, "metal": ["titanium"]}, "cost <= 100 and metal == 'titanium'"),
        ("stiffness", {"cost": 99, "metal": "=A1", "ribs": None}, "cost <= 99 and metal == '=A1'"),
        ("stiffness", {"cost": 200, "ribs": (4.5, 7)}, "cost <= 200 and 5 <= ribs <= 7"),
        ("stiffness", {"cost": 200, "ribs": {2, 9}}, "cost <= 200 and ribs in [2, 9]"),
        ("stiffness", {"cost": 100, "wall": [1, 2]}, "cost <= 100 and wall in [1, 2]"),
        ("stiffness", {"cost": 100, "wall": 2.5}, "cost <= 100 and wall <= 2"),
        ("stiffness", {"cost": 266, "depth": (32, 67)}, "cost <= 266 and 32 <= depth <= 67"),
        ("stiffness", {"cost": 100, "buckling": -0.4}, "cost <= 100 and buckling <= -0.4"),
        ("stiffness", {"mass": 2}, "mass <= 2"),
        ("cost", {"mass": (10, None)}, "mass >= 10"),
    ],
)
def test_best_equals_an_enumeration(objective, limits, condition, learned):
    best, sign = learned.best(objective, limits), 1 if objective == "cost" else -1
    assert len(best.to_dataframe().query(condition)) == 1
    reference = (sign * every_design().query(condition)[objective]).min()
    assert sign * best[objective] <= reference + 1e-4 * abs(reference)
    np.testing.assert_allclose(Shelf().evaluate([best.X])[0][0], best.F)
    # A coating only costs, so a tie in stiffness must not leave it on.
    assert best["coated"] == ("coated" in limits)


def test_best_equals_an_integer_programme_on_a_knapsack():
    first, second, weight = np.random.default_rng(0).integers(10, 100, (3, 40))
    room = weight.sum() // 2
    problem = Plain(
        lambda x: [x @ first, x @ second], 40, g=lambda x: [x @ weight - room], vtype=bool
    )
    learned = learn(problem, maximize=[0, 1]).pareto_set
    fixed, floor = {"x0": True, "x1": False, "x2": True, "x3": False}, learned.knee().F[1]
    low, high = np.r_[list(fixed.values()), [0] * 36], np.r_[list(fixed.values()), [1] * 36]
    limits = LinearConstraint([weight, -second], ub=[room, -floor])
    exact = milp(-first, constraints=limits, integrality=1, bounds=Bounds(low, high))
    assert learned.best(0, {1: floor} | fixed).F[0] == pytest.approx(-exact.fun)


def test_predictions_are_valid_and_more_weight_makes_a_maximised_objective_larger(learned):
    share = np.linspace(0, 1, 300)
    F, G = Shelf().evaluate(learned.predict(np.c_[1 - share, share]))
    assert (np.diff(F[:, 1]) >= -1e-9).all()
    assert (G <= 0).all()
    np.testing.assert_allclose(F[[0, -1], 1], [learned.nadir[1], learned.ideal[1]])
    assert learned.nearest({"stiffness": 3000})["stiffness"] == pytest.approx(3000, rel=0.01)
    assert learned.tradeoff(learned.knee())[0, 1] > 0


def test_tables_speak_the_users_terms(learned, tmp_path):
    sample = learned.sample(12)
    frame = sample.to_dataframe()
    expected = outputs(*(frame[name].to_numpy() for name in Shelf().vars))
    for name, values in expected.items():
        np.testing.assert_allclose(frame[name], values)
        np.testing.assert_allclose(sample[name], values)
    assert [frame[name].dtype.kind for name in ("ribs", "wall", "coated")] == [*"ifb"]
    np.testing.assert_allclose(sample.to_population().get("mass"), expected["mass"])
    written = list(csv.DictReader(io.StringIO(sample.to_csv())))
    assert {row["metal"] for row in written} == {"'=A1", "steel"}
    heading, *rows = repr(sample).splitlines()[1:]
    assert heading.split() == ["cost", "stiffness", *Shelf().vars, "mass"]
    assert [row.split()[2] for row in rows] == list(sample["metal"])

    learned.save(tmp_path / "set.npz")
    loaded = ParetoSet.load(tmp_path / "set.npz", Shelf())
    assert loaded.table().to_csv() == learned.table().to_csv()
    assert loaded.predict([1, 2]) == learned.predict([1, 2])
    assert loaded.best("stiffness", {"mass": 2}).X == learned.best("stiffness", {"mass": 2}).X


def test_the_report_says_which_option_is_best_where():
    report = shelf().report()
    assert report.stretches["metal"] == [("=A1", 10, 30), ("steel", 40, 70), ("<b>Ti</b>", 80, 100)]
    assert re.search(r"coated: +False from 10 to 70, True from 80 to 100", str(report))
    assert re.search(r"load: +10000 to 100, maximised", str(report))
    assert re.search(r"ribs: +2 at .*, 12 at .*from 2 to 12", str(first_learned().report()))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"metal": ["wood"]}, "'metal' has the unknown option 'wood'.*'steel', '=A1', 'titanium'"),
        ({"metal": []}, "'metal' allows nothing"),
        ({"wall": [7]}, "'wall' has the unknown option 7.*1, 1.5, 2"),
        ({"wall": (2.2, 2.4)}, "No solution meets 2.2 <= wall <= 2.4: its values are 1, 1.5, 2"),
        ({"ribs": (2.2, 2.4)}, "its values are whole numbers from 2 to 12"),
        ({"Mass": 3}, "Unknown name 'Mass'.*constraints 'buckling'; the extra outputs 'mass'"),
        ({"stiffness": 1e6}, r"stiffness >= 1000000, but none was found.*stiffness from"),
    ],
)
def test_bad_limits_are_named(limits, message, learned):
    with pytest.raises(ValueError, match=message):
        learned.best("cost", limits, max_eval=50)


def test_text_cannot_be_limited():
    with pytest.raises(ValueError, match="'part' is not a number"):
        shelf().best("cost", {"part": 3})


class OntoSphere(Repair):
    def _do(self, problem, X, **kwargs):
        X = X.clip(1e-9)
        return X / np.linalg.norm(X, axis=1, keepdims=True)


def test_every_answer_is_repaired_with_or_without_the_repair_at_hand(tmp_path):
    problem = Plain(lambda x: bowls(x - [0.3, 0, 0]), 3)
    learned, path = learn(problem, repair=OntoSphere()).pareto_set, tmp_path / "set.npz"
    learned.save(path)
    with pytest.warns(FrontWarning, match="Pass `repair=` too"):
        lacking = ParetoSet.load(path, problem)
    weights = np.random.default_rng(0).random((50, 2))
    for one in learned, lacking, ParetoSet.load(path), ParetoSet.load(path, problem, OntoSphere()):
        X = np.vstack([one.predict(weights), one.sample(20).X, one.best(0).X, one.knee().X])
        np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1, rtol=1e-12)
    limited = learned.best(0, {"x1": (0.9, 1)})
    assert limited["x1"] == pytest.approx(0.9, abs=0.01)
    assert np.linalg.norm(limited.X) == pytest.approx(1)
