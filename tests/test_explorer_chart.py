"""The explorer's chart and panels, by mouse, finger and keys."""

import dataclasses
import itertools

import numpy as np
import pytest
from browser import button, chosen, downloaded, drawn, tabs, visit
from made_sets import beam, made_set, sphere
from playwright.sync_api import expect

__all__ = ["tabs", "visit"]  # fixtures

AWKWARD = ["</script>", "<b>x</b>", "=1+1", 'a &amp; "b", $style', "<!--<script> µ %{x}"]
SIDES = ("left", "right"), ("top", "bottom")
EYE = "chart._fullLayout.scene._scene.getCamera().eye"


def centre(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def pinned_and_left(page):
    """Pins the chosen solution, chooses another, and gives the pin's values and place."""
    button(page, "Pin chosen").click()
    pinned = chosen(page)
    page.locator(".best").first.click()
    page.evaluate("scrollTo(0, 0)")
    drawn(page)
    return pinned, centre(page.locator(".scatterlayer .trace:has(text:text-is('1')) .point").last)


def settled_eye(page):
    """The 3-D view eases to a halt."""
    eye, before = None, []
    while eye != before:
        page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 100))")
        eye, before = [round(value, 3) for value in drawn(page, EYE).values()], eye
    return np.array(eye)


def test_clicks_keys_and_zoom_on_a_plane(visit):
    page, cost = visit(beam()), beam().table()["cost"]
    whole = drawn(page, "chart._fullLayout.xaxis.range")
    pinned, place = pinned_and_left(page)
    page.get_by_label("cost at most").fill("30")
    page.mouse.click(*place)
    assert chosen(page)[0] == pytest.approx(pinned[0], rel=0.02)
    row = np.searchsorted(cost, chosen(page)[0])
    page.keyboard.press("ArrowDown")
    assert chosen(page)[0] == cost[row + 1]
    expect(page.get_by_label("cost at most")).to_have_value("30")

    for zoom_out in (lambda: page.mouse.dblclick(*place), button(page, "Reset").click):
        drag(page, place - 60, place + 40)
        page.wait_for_function(f"chart._fullLayout.xaxis.range[1] < {whole[1] / 2}")
        assert chosen(page)[0] == cost[row + 1]
        zoom_out()
        assert drawn(page, "chart._fullLayout.xaxis.range") == whole


def test_ticks_are_plain_numbers_and_axes_can_be_logarithmic(visit):
    cost = np.linspace(1e4, 1e5, 50)
    page = visit(made_set(np.c_[cost, 10 ** (-cost / 1e4)], cost[:, None]))

    def ticks(axis):
        drawn(page)
        return page.locator(f".{axis}tick text").all_text_contents()

    assert ticks("x") == ["20000", "40000", "60000", "80000", "100000"]
    assert {"1e\N{MINUS SIGN}8", "0.0001"} <= set(ticks("y"))
    page.get_by_label("f1 at most").fill("1e-5")
    pinned, place = pinned_and_left(page)
    page.mouse.click(*place)
    np.testing.assert_array_equal(chosen(page), pinned)
    button(page, "Best f0").click()
    drawn(page)
    height = centre(page.locator(".shapelayer path"))[1]
    assert height == pytest.approx(centre(page.locator(".scatterlayer .point").last)[1], abs=8)
    page.get_by_label("Logarithmic axis for f1").uncheck()
    assert ticks("y") == ["0", "0.02", "0.04", "0.06", "0.08", "0.1"]


def test_a_panel_draws_its_variable_along_the_front_and_takes_clicks(visit):
    page = visit(beam(), chart=False)
    canvas = page.get_by_role("img", name="width along the front")
    heights = """canvas => [0.5, 0.7, 0.9].map((share) => {
        const { data } = canvas.getContext("2d").getImageData(share * canvas.width, 0, 4, 100);
        return [...data].findIndex((value, i) => i % 4 == 0 && value == 0x24) >> 4;
    })"""
    drawn(page)
    top, middle, bottom = canvas.evaluate(heights)[::-1]
    assert middle == pytest.approx((top + bottom) / 2, abs=4)  # the width is a share of the cost
    assert top < bottom - 30
    canvas.click(position={"x": canvas.bounding_box()["width"] - 8, "y": 8})
    assert chosen(page)[0] == beam().nadir[0]
    page.get_by_label("against").select_option("deflection")
    drawn(page)
    assert np.diff(canvas.evaluate(heights)).min() > 0


def test_three_objectives_turn_zoom_and_come_back(visit):
    page = visit(sphere(3, 60))
    home, first, middle = settled_eye(page), chosen(page), centre(page.locator("#chart"))
    page.locator("#chart").press("ArrowRight")
    x, y, _ = settled_eye(page)
    assert np.arctan2(y, x) == pytest.approx(np.arctan2(home[1], home[0]) + 0.2, abs=0.01)
    drag(page, middle, middle + np.array([40, 0]))
    page.mouse.wheel(0, -300)
    moved = settled_eye(page)
    assert abs(np.arctan2(moved[1], moved[0]) - np.arctan2(y, x)) > 0.05
    assert np.linalg.norm(moved) < 0.95 * np.linalg.norm(home)
    np.testing.assert_array_equal(chosen(page), first)
    page.locator(".best").first.click()
    np.testing.assert_allclose(settled_eye(page), moved, atol=0.05)
    button(page, "Reset").click()
    np.testing.assert_allclose(settled_eye(page), home, atol=0.01)


def test_a_tap_on_three_objectives_chooses_the_point_under_the_finger(visit):
    made = sphere(3, 60, objectives=AWKWARD[:3], maximize=[0, 1, 2])
    page, pins = visit(made, "phone"), []
    for best in page.locator(".best").all():
        best.tap()
        page.locator("#pin").tap()
        pins.append(chosen(page, 3))
    page.evaluate("scrollTo(0, 0)")
    settled_eye(page)
    for number in (1, 2, 0):
        label = page.locator(".annotation-text", has_text=str(number + 1))
        page.touchscreen.tap(*centre(label) + np.array([0, 20]))  # plotly puts it above its point
        np.testing.assert_array_equal(chosen(page, 3), pins[number])
        drawn(page)
    # Its titles are drawn on a canvas, where only whole tags have a meaning.
    title = drawn(page, "chart.layout.scene.yaxis.title.text")
    assert "<b>" not in title
    assert title.replace("\u2060", "") == "<b>x</b> (maximised)"


@pytest.mark.parametrize("n_obj", [2, 5])
def test_on_a_phone_names_stay_text_and_apart_and_a_tap_chooses(n_obj, visit):
    made, objectives = sphere(n_obj, 20), AWKWARD[:n_obj]
    variables = [f"@{j}<img src=x>" + "long" * 20 for j in range(n_obj)]
    columns = dataclasses.replace(made.columns, objectives=objectives, variables=variables)
    page = visit(dataclasses.replace(made, columns=columns), "phone")
    pinned, place = pinned_and_left(page)
    page.touchscreen.tap(*place)
    np.testing.assert_array_equal(chosen(page), pinned)

    assert drawn(page, "document.documentElement.scrollWidth") == 340
    assert page.locator("h3").all_text_contents() == objectives + variables
    assert page.locator("th[scope=row]").all_text_contents() == objectives + variables
    assert page.locator("body b, body img, main script").count() == 0
    labels = page.locator(".xtitle, .ytitle, .xtick text, .ytick text, .annotation-text")
    assert set(objectives) <= set(labels.all_text_contents())
    boxes = labels.evaluate_all("labels => labels.map(one => one.getBoundingClientRect().toJSON())")
    for a, b in itertools.combinations(boxes, 2):
        apart = [max(a[low] - b[high], b[low] - a[high]) for low, high in SIDES]
        assert max(apart) >= 0
    header = downloaded(page, button(page, "CSV of this table"))[0]
    assert header[1 : n_obj + 1] == [f"'{name}" if name == "=1+1" else name for name in objectives]
    assert header[n_obj + 1] == f"'{variables[0]}"
