"""Opening the explorer in Chromium, and reading it as a user would."""

import csv
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from plotly.offline import get_plotlyjs

from pymoo_psl import explore

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Without a graphics card, drawing pages through WebGL's emulator is slow.
QUICK = ["--disable-gpu-compositing", "--disable-gpu-rasterization"]
NO_CHART = (
    "const Plotly = { react: async (at, data, layout) => Object.assign(at, { data, layout }) };"
)
DEVICES = {
    "desktop": {"viewport": {"width": 1200, "height": 900}},
    "phone": {"viewport": {"width": 340, "height": 640}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="module")
def tabs():
    """One tab per device for all tests."""
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET + QUICK)
        yield {name: browser.new_page(offline=True, **device) for name, device in DEVICES.items()}
        browser.close()


@pytest.fixture
def visit(tabs, tmp_path):
    """Opens a set's page, or HTML. Any other request, script error or refused load fails."""
    faults, folder = [], tmp_path.as_uri()
    watchers = {
        "request": lambda request: request.url.startswith(folder) or faults.append(request.url),
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: line.type == "error" and faults.append(line.text),
    }
    pairs = [(tab, *watcher) for tab in tabs.values() for watcher in watchers.items()]

    def open_page(shown, device="desktop", name="page.html", chart=True):
        html = shown if isinstance(shown, str) else explore(shown).html
        if not chart:  # loading plotly takes most of a test's time
            html = html.replace(get_plotlyjs(), NO_CHART)
        (tmp_path / name).write_text(html, encoding="utf-8")
        tabs[device].goto(f"{folder}/{name}")
        return tabs[device]

    for tab, event, watcher in pairs:
        tab.on(event, watcher)
    yield open_page
    for tab, event, watcher in pairs:
        tab.remove_listener(event, watcher)
    assert faults == []


def drawn(page, expression="0"):
    page.wait_for_selector("#chart[aria-busy=false]")
    return page.locator("#chart").evaluate(f"chart => {expression}")


def chosen(page, n=2):
    """The chosen solution's first `n` values in the table, with every digit."""
    titles = page.locator("td.chosen").evaluate_all("cells => cells.map(cell => cell.title)")
    return np.array(titles[:n], dtype=float)


def cells(page, name):
    """A row of the table, as shown."""
    heading = page.get_by_role("rowheader", name=name, exact=True)
    return page.locator("tr", has=heading).locator("td").all_inner_texts()


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def button(page, name):
    return page.get_by_role("button", name=name)


def status(page):
    return page.locator("#status").inner_text()
