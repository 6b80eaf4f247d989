import csv
import dataclasses
import functools
import os
import shutil
import subprocess
import sys

import numpy as np
import pymoo.problems
import pytest
from playwright.sync_api import expect, sync_playwright
from pymoo.optimize import minimize

from pymoo_psl import PSLAlgorithm, explore
from pymoo_psl.model.achievement import contested
from pymoo_psl.model.columns import Columns
from pymoo_psl.pareto_set.table import Table

AWKWARD = ["</script>", "<b>x</b>", "=1+1", 'a &amp; "b", $style', "<!--<script> µ %{x}"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@functools.cache
def learned(n_obj):
    if n_obj == 2:
        problem = pymoo.problems.get_problem("welded_beam")
        algorithm = PSLAlgorithm(objective_names=["cost", "deflection"], variable_names=[*"hltb"])
    else:
        problem = pymoo.problems.get_problem("dtlz2", n_obj=n_obj, n_var=n_obj + 1)
        algorithm = PSLAlgorithm()
    return minimize(problem, algorithm, seed=1).pareto_set


def made_up(n_solutions, n_var, n_ieq=0):
    """A set whose front is a straight line, and in which only the last variable moves."""
    share = np.linspace(0, 1, n_solutions)
    X, zeros, ones = np.zeros((n_solutions, n_var)), np.zeros(n_var), np.ones(n_var)
    X[:, -1] = share
    G = np.full((n_solutions, n_ieq), -1.0)
    G[:, -1:] = 0
    network = dataclasses.replace(
        learned(2).network,
        F=np.c_[share, 1 - share],
        links=np.empty((0, 2), dtype=int),
        codes=X,
        origin=zeros,
        width=ones,
        xl=zeros,
        xu=ones,
    )
    nodes = Table.of(X[:, :0], (network.F, G, G[:, :0]), "table")
    return dataclasses.replace(
        learned(2),
        network=network,
        nodes=nodes,
        finds=dataclasses.replace(nodes[:0], X=X[:0]),
        G_tolerance=np.full(n_ieq, 1e-4),
        columns=Columns.of(2, n_var, n_ieq),
        problem=None,
    )


@pytest.fixture(scope="module")
def tab():
    """One tab for all tests, so that plotly is compiled once."""
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a set's page, or HTML. Any other request, script error or refused load fails."""
    faults, path = [], tmp_path / "page.html"
    watchers = {
        "request": lambda request: request.url == path.as_uri() or faults.append(request.url),
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: line.type == "error" and faults.append(line.text),
    }

    def open_page(shown, width=1200):
        html = shown if isinstance(shown, str) else explore(shown).html
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri())
        return tab

    for event, watcher in watchers.items():
        tab.on(event, watcher)
    yield open_page
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert faults == []


def drawn(page, expression):
    page.wait_for_selector("#chart[aria-busy=false]")
    return page.locator("#chart").evaluate(f"chart => {expression}")


def chosen(page):
    """The chosen solution's objectives, variables and constraints, with every digit."""
    return np.array(page.locator("td.chosen").evaluate_all("cells => cells.map(c => +c.title)"))


def set_weights(page, weights):
    page.locator(".weight").evaluate_all(
        """(sliders, values) => sliders.forEach((slider, i) => {
            slider.value = values[i];
            slider.dispatchEvent(new Event("input"));
        })""",
        (100 * np.asarray(weights)).tolist(),
    )


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def button(page, name):
    return page.get_by_role("button", name=name)


@pytest.mark.parametrize("n_obj", [2, 3, 5])
def test_sliders_choose_the_stored_solution_with_the_least_achievement(n_obj, visit):
    pareto_set = learned(n_obj)
    page, network = visit(pareto_set), pareto_set.network
    for weights in np.random.default_rng(0).random((8, n_obj)):
        set_weights(page, weights)
        F = network.scaled(np.vstack([chosen(page)[:n_obj], pareto_set.table().F]))
        levels = (contested(F) + weights / weights.max()).max(1)
        assert levels[0] == pytest.approx(levels.min(), abs=1e-8)
    for i, unit in enumerate(np.eye(n_obj)):
        set_weights(page, unit)
        assert chosen(page)[i] == pytest.approx(pareto_set.ideal[i], abs=1e-9)
    set_weights(page, np.zeros(n_obj))
    expect(page.get_by_role("status")).to_have_text("Every weight is zero. Raise at least one.")


@pytest.mark.parametrize(("n_obj", "limits"), [(2, {0: 10}), (5, {0: 0.4, 1: 0.3, 2: 0.5, 3: 0.2})])
def test_limits_and_a_unit_weight_give_the_tables_best(n_obj, limits, visit):
    page, table = visit(learned(n_obj)), learned(n_obj).table()
    for i, limit in limits.items():
        page.locator(".limit").nth(i).fill(str(limit))
    page.locator(".best").last.click()
    allowed = table[(table.F[:, :-1] <= list(limits.values())).all(1)]
    assert chosen(page)[n_obj - 1] == allowed.F[:, -1].min()
    expect(page.get_by_role("status")).to_contain_text(f"{len(allowed):,} of {len(table):,}")
    header, *rows = downloaded(page, button(page, "CSV of all within limits"))
    assert header == list(allowed.to_dict())
    np.testing.assert_array_equal(np.array(rows, dtype=float), allowed.to_dataframe())


def test_limits_that_nothing_meets_say_what_is_attainable(visit):
    page = visit(learned(2), width=360)
    first, status = chosen(page), page.get_by_role("status")
    page.get_by_label("cost at most").fill("30")
    np.testing.assert_array_equal(chosen(page), first)
    page.get_by_label("cost at most").fill("1")
    expect(status).to_contain_text("No solution meets cost ≤ 1. The front attains cost from 2.38")
    expect(button(page, "Pin chosen")).to_be_disabled()
    assert drawn(page, "chart.data.find(trace => trace.name == 'chosen').x") == []
    page.locator("tr").last.scroll_into_view_if_needed()
    expect(status).to_be_in_viewport()
    page.get_by_label("cost at most").press("e")
    expect(status).to_have_text("The limit on cost is not a number.")
    button(page, "Reset").click()
    np.testing.assert_array_equal(chosen(page), first)


def test_pins_stand_side_by_side_and_are_downloaded(visit):
    page, table = visit(learned(2)), learned(2).table()
    for name in ("cost", "deflection"):
        button(page, f"Best {name}").click()
        button(page, "Pin chosen").click()
    button(page, "Reset").click()
    costs = [chosen(page)[0], table["cost"][0], table["cost"][-1]]
    shown = page.get_by_role("row", name="cost").get_by_role("cell").all_inner_texts()
    np.testing.assert_allclose(np.array(shown, dtype=float), costs, rtol=1e-5)
    expect(page.get_by_role("row", name="G[1]").locator("td.active")).to_have_count(1)
    page.get_by_role("button", name="Pin 1", exact=True).click()
    assert chosen(page)[0] == costs[1]
    button(page, "Reset").click()
    button(page, "Remove pin 1").click()
    _, *rows = downloaded(page, button(page, "CSV of this table"))
    assert [float(row[0]) for row in rows] == [costs[0], costs[2]]


def test_the_keyboard_reaches_and_works_every_control(visit):
    page = visit(learned(2))
    costs = [chosen(page)[0]]
    for keys in (["Tab", "ArrowRight"], ["Tab", "Tab", "PageUp"], ["Tab", "3"], ["Tab", "Enter"]):
        for key in keys:
            page.keyboard.press(key)
        costs.append(chosen(page)[0])
    start, stepped, weighted, limited, best = costs
    assert stepped > start > weighted > 3 >= limited > best
    for key in ["Tab"] * 4 + ["Space"]:
        page.keyboard.press(key)
    expect(page.get_by_role("columnheader", name="Pin 1")).to_be_visible()


@pytest.mark.parametrize("n_obj", [2, 5])
def test_a_click_on_the_chart_chooses_a_solution(n_obj, visit):
    page = visit(learned(n_obj))
    button(page, "Pin chosen").click()
    pinned = chosen(page)
    page.locator(".best").first.click()
    drawn(page, "0")
    box = page.locator(".scatterlayer .trace:has(text:text-is('1')) .point").first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    # Solutions lie closer together than a click can aim.
    miss = (chosen(page) - pinned)[:n_obj] / (learned(n_obj).nadir - learned(n_obj).ideal)
    assert abs(miss[0]) < 0.02


def test_three_objectives_turn_by_mouse_and_keys_and_stay_turned(visit):
    page = visit(learned(3))

    def angle():
        eye, before = None, {}
        while eye != before:  # the view eases to a halt
            page.evaluate(
                "new Promise((done) => setTimeout(() => requestAnimationFrame(done), 150))"
            )
            eye, before = drawn(page, "chart._fullLayout.scene._scene.getCamera().eye"), eye
            eye = {axis: round(value, 3) for axis, value in eye.items()}
        return np.arctan2(eye["y"], eye["x"])

    start, first = angle(), chosen(page)
    page.locator("#chart").press("ArrowRight")
    assert angle() == pytest.approx(start + 0.2, abs=0.01)
    box = page.locator("#chart").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 40, y, steps=3)
    page.mouse.up()
    np.testing.assert_array_equal(chosen(page), first)
    turned = angle()
    assert abs(turned - start - 0.2) > 0.05
    page.locator(".best").first.click()
    assert angle() == pytest.approx(turned, abs=0.05)

    page.mouse.move(x, y, steps=2)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.click(x, y)
    assert chosen(page)[0] > 0.1


def test_without_webgl_three_objectives_get_parallel_coordinates(visit):
    no_webgl = "<script>HTMLCanvasElement.prototype.getContext = () => null</script>"
    page = visit(explore(learned(3)).html.replace("<body>", f"<body>{no_webgl}", 1))
    expect(page.locator(".xtick text")).to_have_text(["f0", "f1", "f2"])


@pytest.mark.parametrize("n_obj", [2, 3, 5])
def test_names_stay_text_and_the_page_fits_a_phone(n_obj, visit):
    objectives, pareto_set = AWKWARD[:n_obj], learned(n_obj)
    variables = [f"@{j}<img src=x>" + "long" * 20 for j in range(pareto_set.n_var)]
    columns = dataclasses.replace(pareto_set.columns, objectives=objectives, variables=variables)
    page = visit(dataclasses.replace(pareto_set, columns=columns), width=340)
    for best in page.locator(".best").all()[:2]:
        best.click()
        button(page, "Pin chosen").click()
    assert drawn(page, "document.documentElement.scrollWidth") == 340
    assert page.locator("h3").all_text_contents() == objectives
    shown = page.locator("th[scope=row]").all_text_contents()
    assert shown[: n_obj + len(variables)] == objectives + variables
    assert page.locator("main b, main img, main script").count() == 0
    if n_obj == 3:  # drawn on a canvas, where only whole tags have a meaning
        title = drawn(page, "chart.layout.scene.yaxis.title.text")
        assert "<b>" not in title
        assert title.replace("\u2060", "") == "<b>x</b>"
    else:
        labels = page.locator(".xtitle, .ytitle" if n_obj == 2 else ".xtick text")
        assert labels.all_text_contents() == objectives
    header = downloaded(page, button(page, "CSV of this table"))[0]
    assert header[:n_obj] == [f"'{name}" if name == "=1+1" else name for name in objectives]
    assert header[n_obj] == f"'{variables[0]}"


def test_a_notebook_frame_works_and_downloads(visit):
    page = visit(explore(learned(2))._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".xtitle")).to_have_text("cost")
    assert len(downloaded(page, button(frame, "CSV of this table"))) == 2


@pytest.mark.parametrize(
    ("size", "note"),
    [
        ((8000, 30), "4,000 evenly spread solutions of the 8,000 stored"),
        ((30, 100_000), "the 1,000 variables of 100,000 that move most"),
        ((1000, 900, 300), "the 200 most active constraints of 300"),
        ((1, 3), "collapsed to a single point"),
    ],
)
def test_a_page_stays_small_and_says_what_it_lacks(size, note, visit):
    pareto_set = made_up(*size)
    html = explore(pareto_set).html
    assert len(html) < len(explore(learned(2)).html) + 4.5e6
    page = visit(html)
    expect(page.locator("#notes")).to_contain_text(note)
    button(page, "Best f1").click()
    header, row = downloaded(page, button(page, "CSV of this table"))
    values = dict(zip(header, map(float, row), strict=True))
    assert values["f1"] == pareto_set.ideal[1]
    assert values[pareto_set.variable_names[-1]] == pareto_set.nadir[0]
    assert ("G[299]" in values) == bool(pareto_set.constraint_names)


def test_exploring_evaluates_nothing(monkeypatch):
    calls = []
    monkeypatch.setattr(learned(2).problem, "_evaluate", lambda *arguments, **_: calls.append(1))
    assert explore(learned(2)).html == explore(dataclasses.replace(learned(2), problem=None)).html
    assert calls == []


def test_the_command_writes_the_page_without_torch(tmp_path):
    learned(2).save(tmp_path / "set.npz")
    script = (
        "import sys; from pymoo_psl.cli import main;"
        "sys.exit(main(['explore', 'set.npz', '--out', 'page.html']) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "page.html").read_bytes() == explore(learned(2)).html.encode()


def test_a_path_writes_the_page_at_once(tmp_path):
    page = explore(learned(2), tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == page.html.encode()


def test_without_plotly_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(ImportError, match=r"pymoo-psl\[explorer\]"):
        explore(learned(2))


def test_bad_arguments_name_the_way_out(tmp_path):
    with pytest.raises(ValueError, match=r"is a str.*ParetoSet\.load"):
        explore("set.npz")
    with pytest.raises(ValueError, match="folder that exists"):
        explore(learned(2), tmp_path / "missing" / "page.html")
