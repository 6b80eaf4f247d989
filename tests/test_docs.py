"""The docs' snippets and the examples run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def run(arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(read(page))], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path):
    (tmp_path / "snippets.py").write_text("\n".join(SNIPPET.findall(read(page))), encoding="utf-8")
    assert "FrontWarning" not in run(["snippets.py"], tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", read(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("[!_]*.py")), ids=lambda example: example.name
)
def test_examples_run_and_leave_a_result(example, tmp_path):
    done = run([example, "--quick", "--out", "result"], tmp_path)
    assert done.stdout or any((tmp_path / "result").iterdir())
