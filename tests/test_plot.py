import functools

import matplotlib
import numpy as np
import pymoo.problems
import pytest
from made_sets import made_set, shelf, sphere
from pymoo.core.plot import Plot
from pymoo.optimize import minimize

import pymoo_psl
from pymoo_psl import get_problem, plot

matplotlib.use("agg")

# As mathematics this does not parse, so drawing it that way raises an error.
PRICE = r"cost in $\per^$ unit"


@functools.cache
def learned(n_obj, n_var):
    if n_obj == 2:
        problem = get_problem("zdt1", n_var=n_var)
    else:
        problem = pymoo.problems.get_problem("dtlz2", n_var=n_var, n_obj=n_obj)
    problem.objective_names = [PRICE, *(f"_goal {i}" for i in range(1, n_obj))]
    problem.variable_names = [f"{PRICE} {j}" for j in range(n_var)]
    return minimize(
        problem, pymoo_psl.PSLAlgorithm(costly=False), ("n_eval", 5000), seed=1
    ).pareto_set


def test_two_objectives_are_points_coloured_by_the_first_weight():
    sample = learned(2, 3).table(30)
    (points,) = plot.front(learned(2, 3), n=30).do().ax.collections
    np.testing.assert_allclose(points.get_offsets(), sample.F)
    viridis = matplotlib.colormaps["viridis"]
    np.testing.assert_allclose(points.get_edgecolors(), viridis(sample.weights[:, 0]))


def test_three_objectives_are_points_in_space():
    picture = plot.front(learned(3, 4), n=40)
    ax = picture.do().ax
    assert ax.name == "3d"
    assert ax.get_zlabel() == "_goal 2"
    np.testing.assert_allclose(ax.collections[0].get_offsets(), learned(3, 4).table(40).F[:, :2])
    assert len(ax.figure.legends[0].get_texts()) == 3


def test_more_objectives_are_one_line_per_solution():
    F = learned(4, 5).table(20).F
    lines = plot.front(learned(4, 5), n=20).do().ax.lines
    heights = [line.get_ydata() for line in lines if len(line.get_ydata()) == 4]
    np.testing.assert_allclose(heights, (F - F.min(axis=0)) / np.ptp(F, axis=0), atol=1e-9)


def test_another_set_can_be_added_to_a_front():
    other = np.array([[0.2, 0.9], [0.8, 0.4]])
    ax = plot.front(learned(2, 3), n=10).add(other, color="red").do().ax
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), other)


def test_few_variables_get_a_panel_each():
    sample = learned(2, 3).table(25)
    axes = plot.variables(learned(2, 3), n=25).do().ax
    for ax, x in zip(axes, sample.X.T, strict=True):
        np.testing.assert_allclose(ax.collections[0].get_offsets(), np.c_[sample.F[:, 0], x])


def test_among_many_variables_the_one_that_moves_most_comes_first():
    X = learned(2, 300).table(25).X
    overview, movers = plot.variables(learned(2, 300), n=25).do().ax
    np.testing.assert_allclose(overview.images[0].get_array(), X.T)
    assert len(overview.get_yticklabels()) <= 25
    assert movers.get_yticklabels()[0].get_text().endswith(f" {np.ptp(X, axis=0).argmax()}")


def test_the_learning_curve_is_the_history():
    history = learned(2, 3).history
    (line,) = plot.learning_curve(learned(2, 3)).do().ax.lines
    np.testing.assert_array_equal(line.get_xdata(), history["n_eval"])
    np.testing.assert_array_equal(line.get_ydata(), history["hypervolume"])


@pytest.mark.parametrize(
    ("draw", "size"),
    [
        (plot.front, (2, 3)),
        (plot.front, (3, 4)),
        (plot.front, (4, 5)),
        (plot.variables, (3, 4)),
        (plot.variables, (2, 300)),
    ],
)
def test_names_are_drawn_letter_for_letter(draw, size, tmp_path):
    picture = draw(learned(*size), n=15)
    assert isinstance(picture, Plot)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        picture.save(tmp_path / "picture.svg")
    assert f"{PRICE}</text>" in (tmp_path / "picture.svg").read_text()


def test_options_are_named_and_a_maximised_objective_keeps_its_sign():
    ax = plot.front(shelf()).do().ax
    assert ax.get_ylabel() == "load (maximised)"
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[-1], [100, 10_000])
    metal, ribs, wall, coated, _ = plot.variables(shelf()).do().ax
    ticks = {
        metal: ["=A1", "steel", "<b>Ti</b>"],
        wall: ["1", "1.5", "4"],
        coated: ["False", "True"],
    }
    for ax, texts in (ticks | {ribs: [*"01234567"]}).items():
        assert [tick.get_text() for tick in ax.get_yticklabels() if tick.get_text()] == texts


def test_predicted_solutions_look_different_and_show_their_errors():
    errors = np.where(np.arange(10)[:, None] % 2, [2.0, 150], 0)
    ax = plot.front(shelf(errors=errors)).do().ax
    points, _, upright = ax.collections
    assert (points.get_facecolors() == 1).all(1).tolist() == errors.any(1).tolist()
    np.testing.assert_array_equal(upright.get_segments()[1], [[20, 250], [20, 550]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["evaluated", "predicted"]
    lines = plot.front(sphere(4, 3, errors=np.r_[np.zeros((4, 4)), np.ones((3, 4))])).do().ax.lines
    assert [line.get_linestyle() for line in lines].count("--") == 3


def test_a_panel_shows_movement_in_a_generous_box_and_over_decades():
    share = np.linspace(0, 1, 20)
    made = made_set(np.c_[share, 1 - share], np.c_[1000 + share, 10 ** (-6 * share)])
    shifted, decades = plot.variables(made).do().ax
    assert np.ptp(shifted.get_ylim()) < 2
    assert decades.get_yscale() == "log"
