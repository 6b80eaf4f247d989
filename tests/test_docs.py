"""The docs' snippets and the examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from forked import run_script

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", SNIPPET.sub("", read(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(read(page))], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path):
    (tmp_path / "snippets.py").write_text("\n".join(SNIPPET.findall(read(page))), encoding="utf-8")
    assert "FrontWarning" not in run_script(tmp_path, tmp_path / "snippets.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", SNIPPET.sub("", read(page))):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("[!_]*.py")), ids=lambda example: example.name
)
def test_examples_run_and_leave_a_result(example, tmp_path):
    printed = run_script(tmp_path, example, "--quick", "--out", "result")
    assert printed or any((tmp_path / "result").iterdir())
