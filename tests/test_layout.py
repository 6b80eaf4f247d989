"""Imports run down the layers, never up."""

import ast
from pathlib import Path

import pytest

import pymoo_psl

PACKAGE = Path(pymoo_psl.__file__).parent
LAYERS = [
    ["__init__", "__main__", "cli", "explorer", "plot", "comparison", "estimators"],
    ["algorithm"],
    ["pareto_set"],
    ["neural"],
    ["plans", "phases"],
    ["solvers", "front"],
    ["surrogate"],
    ["problems", "indicators"],
    ["evaluation"],
    ["core"],
    ["scalarizations"],
    ["model"],
    ["csv_text", "arrays"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
NUMBERS_ONLY = (
    *("neural", "plans", "phases", "solvers", "front", "surrogate"),
    *("core", "scalarizations", "model"),
)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: path.name)
def test_imports_run_downwards(path):
    place = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for package, *inside in imported(path):
        if package == "pymoo_psl":
            assert DEPTH[inside[0] if inside else "__init__"] >= DEPTH[place]
        assert package != "pymoo" or place not in NUMBERS_ONLY
        assert package != "torch" or place not in ("model", "pareto_set")
