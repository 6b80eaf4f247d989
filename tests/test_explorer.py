"""The explorer's controls, table and files. Its chart is in test_explorer_chart.py."""

import csv
import dataclasses
import io
import subprocess
import sys

import numpy as np
import pytest
from browser import button, cells, chosen, downloaded, drawn, status, tabs, visit
from made_sets import beam, made_set, shelf, sphere
from playwright.sync_api import expect
from pymoo.problems import get_problem
from support import Plain, bowls, learn, root

from pymoo_psl import explore

__all__ = ["tabs", "visit"]  # fixtures

NO_WEBGL = """<script>
const { getContext: anyContext } = HTMLCanvasElement.prototype;
HTMLCanvasElement.prototype.getContext = function (kind) {
    return kind === "2d" ? anyContext.call(this, kind) : null;
};
</script>"""
SLIDE = """(sliders, steps) => steps.map(([i, value]) => {
    sliders[i].value = 100 * value;
    sliders[i].dispatchEvent(new Event("input"));
    return [...document.querySelectorAll("td.chosen")].slice(0, sliders.length).map(c => +c.title);
})"""


def slid(page, steps):
    """The objectives after each step, which is a slider's number and its new place."""
    return np.array(page.locator(".weight").evaluate_all(SLIDE, steps))


def same_cell(ours, theirs):
    return ours == theirs or float(ours) == float(theirs)


def assert_same_csv(rows, solutions):
    expected = list(csv.reader(io.StringIO(solutions.to_csv())))
    assert np.shape(rows) == np.shape(expected)
    assert all(map(same_cell, np.ravel(rows), np.ravel(expected)))


def test_sliders_agree_with_predict_and_more_weight_is_never_worse(visit):
    problem, rng = get_problem("carside"), np.random.default_rng(0)
    learned = learn(problem).pareto_set
    html = explore(learned).html.replace("<body>", f"<body>{NO_WEBGL}", 1)
    page, span = visit(html, chart=False), learned.nadir - learned.ideal
    assert "parallel" in drawn(page, "chart.className")
    for i, weights in zip([0, 1, 2, 1], [*rng.random((3, 3)), [0, 0, 0.5]], strict=True):
        slid(page, [*enumerate(map(float, weights))])
        path = np.where(np.arange(3) == i, np.linspace(0, 1, 21)[:, None], weights)
        F = slid(page, [(i, weight) for weight in path[:, i].tolist()])
        assert (np.diff(F[:, i]) <= 0).all()
        predicted = problem.evaluate(learned.predict(path), return_values_of=["F"])
        assert np.median(np.abs(F - predicted) / span) < 0.02
    slid(page, [(i, 0) for i in range(3)])
    assert status(page) == "Every weight is zero. Raise at least one."


def test_limits_and_best_give_what_the_query_gives(visit):
    made = sphere(5)
    page, limits = visit(made, chart=False), {"f0": 0.6, "f1": 0.5, "x2": (0.2, 0.7)}
    for label, text in {"f0 at most": "0.6", "f1 at most": ".5", "x2 at most": "7e-1"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("x2 at least").fill("0.2")
    button(page, "Best f4").click()
    np.testing.assert_array_equal(chosen(page, 5), made.best("f4", limits).F)
    table = made.table()
    allowed = table[(table.F[:, :3] <= [0.6, 0.5, 0.7]).all(1) & (table["x2"] >= 0.2)]
    assert status(page).endswith(f"{len(allowed)} of {len(table)}")
    assert_same_csv(downloaded(page, button(page, "CSV of all within limits")), allowed)


def test_limits_are_read_as_people_type_them(visit):
    made = beam()
    page = visit(made, chart=False)
    field, cost = page.get_by_label("cost at most"), made.table()["cost"]
    field.press_sequentially("9,5")
    assert status(page).endswith(f" {(cost <= 9.5).sum()} of 200")
    typed = {" 9.5 ": 9.5, "0,95E1": 9.5, "3.000": 3, "1,000.5": 99, "1.000,5": 99, "1 000": 99}
    for text, value in typed.items():
        field.fill(text)
        assert status(page).endswith(f" {(cost <= value).sum()} of 200")
    faults = {"9,500": "could mean 9.500 or 9500", "9.5.1": "is not a", "0x10": "is not a"}
    for text, fault in faults.items():
        field.fill(text)
        assert status(page).startswith(f"The limit on cost {fault}")
        expect(field).to_have_attribute("aria-invalid", "true")
        expect(button(page, "CSV of all within limits")).to_be_disabled()

    # The arrows step in the column's own scale.
    field.fill("")
    field = page.get_by_label("deflection at most")
    field.fill("0.005")
    for key, value in ("ArrowUp", "0.0051"), ("ArrowDown", "0.005"), ("ArrowDown", "0.0049"):
        field.press(key)
        assert field.input_value() == value


def test_a_value_as_it_is_shown_meets_its_own_limit(visit):
    made = beam()
    page = visit(made, chart=False)
    field, table = page.get_by_label("cost at most"), made.table()
    field.fill("1")
    assert status(page) == (
        "No solution here meets cost ≤ 1. The solutions have cost from 2.38096 to 36.4277."
    )
    assert drawn(page, "chart.data.find(trace => trace.name == 'chosen').x") == []
    field.fill("2.38096")
    assert table["cost"][0] > 2.38096
    assert chosen(page)[0] == table["cost"][0]
    button(page, "Reset").click()
    for _ in range(4):
        page.locator("#chart").press("ArrowRight")
        design, (cost,), (width,) = chosen(page), cells(page, "cost"), cells(page, "width")
        assert page.locator(".objective .value").first.inner_text() == cost
        for label, text in {"cost at most": cost, "width at least": width}.items():
            page.get_by_label(label).fill(text)
            np.testing.assert_array_equal(chosen(page), design)
            page.get_by_label(label).fill("")


def test_the_choice_follows_the_weights_when_a_limit_is_lifted(visit):
    page = visit(beam(), chart=False)
    (free,) = slid(page, [(0, 0.1)])
    page.get_by_label("cost at most").fill("4")
    assert slid(page, [(0, 0.2), (0, 0.1)])[1, 0] <= 4 < free[0]
    page.get_by_label("cost at most").fill("")
    np.testing.assert_array_equal(chosen(page), free)


def test_pins_are_downloaded_as_shown_and_survive_going_back(visit):
    page, table = visit(beam(), chart=False), beam().table()
    for name in ("deflection", "cost"):
        button(page, f"Best {name}").click()
        button(page, "Pin chosen").click()
    page.get_by_label("cost at most").fill("10")
    button(page, "Best deflection").click()
    costs = [table["cost"][table["cost"] <= 10].max(), table["cost"][-1], table["cost"][0]]
    visit("<title>Elsewhere</title><link rel=icon href=data:,>", name="other.html").go_back()
    expect(page.get_by_label("cost at most")).to_have_value("10")
    np.testing.assert_allclose(np.array(cells(page, "cost"), dtype=float), costs, rtol=1e-5)
    expect(page.get_by_role("row", name="G[0]").locator("td.active")).to_have_count(1)
    header, *rows = downloaded(page, button(page, "CSV of this table"))
    assert header == ["solution", *table.to_dict()]
    assert [row[0] for row in rows] == ["Chosen", "Pin 1", "Pin 2"]
    assert [float(row[1]) for row in rows] == costs
    page.get_by_role("button", name="Pin 2", exact=True).click()
    assert chosen(page)[0] == costs[2]
    button(page, "Remove pin 1").click()
    assert len(cells(page, "cost")) == 2

    # Another set in the same file has other rows.
    visit(shelf(), chart=False).reload()
    assert (len(cells(page, "cost")), page.get_by_label("cost at most").input_value()) == (1, "")


def test_the_keyboard_reaches_and_works_every_control(visit):
    page = visit(beam(), chart=False)
    costs, tab = [chosen(page)[0]], ["Tab"]
    for keys in (3 * tab + ["ArrowRight"], [*tab, "PageUp"], [*tab, "3"], [*tab, "Enter"]):
        for key in keys:
            page.keyboard.press(key)
        costs.append(chosen(page)[0])
    start, stepped, weighted, limited, best = costs
    assert stepped > start > weighted > 3 >= limited > best
    for key in 6 * tab + ["Space"]:
        page.keyboard.press(key)
    expect(page.get_by_role("columnheader", name="Pin 1")).to_be_visible()


def test_a_mixed_design_is_shown_and_limited_in_its_users_terms(visit):
    made = shelf(complete=False)
    page = visit(made, chart=False)
    expect(page.locator("summary")).to_have_text("After 1,234 evaluations, more budget would help.")
    page.locator("summary").click()
    expect(page.locator("#report")).to_contain_text("steel from 40 to 70")
    assert_same_csv(downloaded(page, button(page, "CSV of all within limits")), made.table())
    assert (np.diff(slid(page, [(1, w / 10) for w in range(11)])[:, 1]) >= 0).all()
    button(page, "Best load").click()
    shown = {"load": "10000", "metal": "<b>Ti</b>", "ribs": "7", "wall": "4", "coated": "True"}
    shown |= {"mass": "50", "part": "+100, µ", "buckling": "-90"}
    assert {name: cells(page, name)[0] for name in shown} == shown
    page.get_by_label("<b>Ti</b>").uncheck()
    assert chosen(page)[0] == made.best("load", {"metal": ["=A1", "steel"]})["cost"] == 70
    page.get_by_label("wall at most").press("ArrowDown")
    expect(page.get_by_label("wall at most")).to_have_value("1.5")
    for label, text, cost in ("ribs at most", "4", 50), ("mass at most", "22", 40):
        page.get_by_label(label).fill(text)
        assert chosen(page)[0] == cost
    page.get_by_label("buckling at least").fill("-25")
    assert chosen(page)[0] == 30
    page.get_by_label("load at least").fill("1000")
    assert "load from 100 to 900 within the other limits" in status(page)
    assert page.locator("body b").count() == 0


def test_predictions_are_marked_and_meet_limits_with_confidence(visit):
    errors = np.where(np.arange(10)[:, None] % 3, [2.0, 150], 0)
    made = shelf(errors=errors)
    page = visit(made, chart=False)
    expect(page.locator("#summary")).to_contain_text("6 of the 10 solutions here are predicted")
    assert_same_csv(downloaded(page, button(page, "CSV of all within limits")), made.table())
    button(page, "Best load").click()
    page.get_by_label("cost at most").fill("63")
    assert chosen(page)[0] == made.best("load", {"cost": 63})["cost"] == 50
    assert (cells(page, "load"), cells(page, "source")) == (["2500 ± 150"], ["predicted"])
    assert status(page).endswith("The chosen one is predicted, not evaluated.")
    layers = drawn(page, "Object.fromEntries(chart.data.map(trace => [trace.name, trace.x]))")
    assert (layers["front"], layers["predicted"]) == ([10, 40], [20, 30, 50])
    page.get_by_label("predicted", exact=True).uncheck()
    assert (cells(page, "load"), cells(page, "source")) == (["1600"], ["evaluated"])


def test_a_find_off_the_front_shows_once_the_limits_rule_out_what_beats_it(visit):
    learned = learn(Plain(bowls, 2, xl=-1, xu=2)).pareto_set
    found = learned.best(0, {"x0": (1.9, 2), "x1": 0.2})
    page = visit(learned, chart=False)
    assert_same_csv(downloaded(page, button(page, "CSV of all within limits")), learned.table())
    assert drawn(page, "chart.layout.xaxis.range[1]") < found.F[0]
    page.get_by_label("x0 at least").fill("1.9")
    np.testing.assert_array_equal(chosen(page), found.F)
    assert drawn(page, "chart.layout.xaxis.range[1]") > found.F[0]


def test_a_phone_shows_the_problem_and_reset_together(visit):
    page = visit(beam(), "phone", chart=False)
    page.get_by_label("G[1] at least").fill("5")
    expect(page.get_by_label("G[1] at least")).to_be_in_viewport()
    expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)
    assert status(page).startswith("No solution here meets G[1] ≥ 5.")
    box = button(page, "Reset").bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.get_by_role("status")).to_contain_text("200 of 200")


def line(n_solutions, n_var, n_ieq=0):
    """A straight front, along which only the last variable moves."""
    share, X = np.linspace(0, 1, n_solutions), np.ones((n_solutions, n_var))
    X[:, -1], G = share, np.tile(np.arange(1.0 - n_ieq, 1), (n_solutions, 1))
    return made_set(np.c_[share, 1 - share], X, G)


def test_printing_shows_every_variable_and_pin(visit):
    page = visit(line(9, 60), chart=False)
    button(page, "Best f0").click()
    for _ in range(7):
        page.locator("#chart").press("ArrowRight")
        page.locator("#pin").click()
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    hidden = page.locator("#scroller").evaluate(
        "box => [box.scrollHeight - box.clientHeight, box.scrollWidth - box.clientWidth]"
    )
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1200, "height": 900})
    assert hidden == [0, 0]


def test_a_notebook_frame_works_and_downloads(visit):
    page = visit(explore(beam())._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".xtitle")).to_have_text("cost")
    assert len(downloaded(page, button(frame, "CSV of this table"))) == 2


def test_a_large_set_is_cut_down_and_its_variables_can_be_found(visit):
    page = visit(line(400, 3000, 300), chart=False)
    expect(page.locator("#notes")).to_contain_text(
        "of the 400 stored and the 1,000 variables of 3,000 that move most and the 200 most active "
        "constraints of 300"
    )
    expect(page.locator(".panel h3").first).to_have_text("x2999")
    page.get_by_label("Find by name").fill("g[299")
    expect(page.locator(".panel h3")).to_have_text(["G[299]"])


@pytest.mark.parametrize(
    ("size", "note"),
    [
        ((8000, 30), "4,000 evenly spread solutions of the 8,000 stored"),
        ((30, 50_000), "the 1,000 variables of 50,000 that move most"),
        ((1, 3), "collapsed to a single point"),
    ],
)
def test_a_page_stays_small_and_says_what_it_lacks(size, note):
    html = explore(line(*size)).html
    assert len(html) < len(explore(beam()).html) + 4.5e6
    assert note in html


def test_exploring_evaluates_nothing():
    problem = Plain(root, 3)
    learned = learn(problem).pareto_set
    rows = problem.rows
    assert explore(learned).html == explore(dataclasses.replace(learned, problem=None)).html
    assert problem.rows == rows


def test_the_command_writes_the_page_without_torch(tmp_path):
    shelf().save(tmp_path / "set.npz")
    script = (
        "import sys; from pymoo_psl.cli import main;"
        "sys.exit(main(['explore', 'set.npz', '--out', 'page.html']) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    page = explore(shelf(), tmp_path / "direct.html")
    assert (tmp_path / "page.html").read_bytes() == page.html.encode()
    assert (tmp_path / "direct.html").read_bytes() == page.html.encode()


def test_without_plotly_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(ImportError, match=r"pymoo-psl\[explorer\]"):
        explore(beam())


def test_bad_arguments_name_the_way_out(tmp_path):
    with pytest.raises(ValueError, match=r"is a str.*ParetoSet\.load"):
        explore("set.npz")
    with pytest.raises(ValueError, match="folder that exists"):
        explore(beam(), tmp_path / "missing" / "page.html")
