"""Redraws the tutorials' pictures from their own snippets. It needs `chromium` on the PATH."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib
from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).resolve().parent


def main() -> None:
    matplotlib.rcParams.update({"backend": "agg", "savefig.dpi": 80})
    for name in ("tutorial.md", "mixed.md"):
        text = (IMAGES.parent / name).read_text(encoding="utf-8")
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)), {})
    for picture in Path().glob("*.png"):
        shutil.copy(picture, IMAGES)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 1100, "height": 900})
        page.goto(Path("beam.html").resolve().as_uri())
        for objective in ("cost", "deflection"):
            page.get_by_role("button", name=f"Best {objective}").click()
            page.locator("#pin").click()
        page.get_by_label("cost at most").fill("10")
        page.wait_for_selector("#chart[aria-busy=false]")
        page.screenshot(path=IMAGES / "tutorial_explorer.png")

        page.set_viewport_size({"width": 1400, "height": 2000})
        page.goto(Path("sinks.html").resolve().as_uri())
        page.get_by_role("button", name="Best power").click()
        page.get_by_label("strong").uncheck()
        page.get_by_label("mass at most").fill("0.2")
        page.wait_for_selector("#chart[aria-busy=false]")
        page.locator("#courses").screenshot(path=IMAGES / "mixed_explorer.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
