"""Saving and loading."""

import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_sets import beam, shelf
from mixed_shelf import Shelf, is_valid, outputs
from pymoo.optimize import minimize
from pymoo.problems import get_problem as pymoo_problem
from support import Plain, learn, octant, root

from pymoo_psl import ParetoSet, PSLAlgorithm, get_problem

DATA = Path(__file__).parent / "data"
RUNS = {
    "constrained": lambda: learn(pymoo_problem("tnk"), ("n_eval", 3000), costly=False),
    "three objectives": lambda: learn(Plain(octant(3), 4, 3), ("n_eval", 3000), costly=False),
    "dense layers": lambda: minimize(
        get_problem("re21"), PSLAlgorithm.paper("ls"), ("n_eval", 3000), seed=1
    ),
}


@pytest.mark.parametrize("run", RUNS)
def test_saving_and_loading_is_an_identity(run, tmp_path):
    saved = RUNS[run]().pareto_set
    saved.save(tmp_path / "set")
    loaded = ParetoSet.load(tmp_path / "set")
    weights = np.random.default_rng(0).random((200, saved.n_obj))
    np.testing.assert_array_equal(loaded.predict(weights), saved.predict(weights))
    np.testing.assert_array_equal(loaded.even_weights(50), saved.even_weights(50))
    np.testing.assert_equal(loaded.history, saved.history)
    assert loaded.table().to_csv() == saved.table().to_csv()
    assert loaded.report() == saved.report()


def test_files_of_format_version_1_open_whole():
    local = ParetoSet.load(DATA / "format_1.npz")
    assert local.objective_names == ["cost", "größe"]
    assert local.report().n_eval == 1000
    # Its front is f1 = 1 - sqrt(f0) for f0 >= 0.04, so f1 - f0 = 0.25 at f0 = 0.25.
    np.testing.assert_allclose(local.ideal, [0.04, 0], atol=1e-6)
    np.testing.assert_allclose(local.table().F, np.column_stack(root(local.table().X)), atol=1e-12)
    np.testing.assert_allclose(local.table().G[:, 0], 0.04 - local.table().X[:, 0], atol=1e-12)
    np.testing.assert_allclose(local.predict([1, 0]), [0.04, 0, 0], atol=1e-6)
    dense = ParetoSet.load(DATA / "format_1_dense.npz")
    np.testing.assert_allclose(dense.table().F, np.column_stack(root(dense.table().X)), atol=1e-2)


def test_a_file_of_format_version_2_opens_whole():
    """It was learned on models, from 40 evaluations of the shelf, and then asked for titanium."""
    loaded = ParetoSet.load(DATA / "format_2.npz")
    table, report = loaded.table(), loaded.report()
    true = outputs(*(table.to_dataframe()[name].to_numpy() for name in Shelf().vars))
    exact = table.sources == "table"
    assert 0 < exact.sum() < len(table)
    for name, values in true.items():
        np.testing.assert_allclose(table[name][exact], values[exact])
    np.testing.assert_array_equal(table.F_error.any(1), ~exact)
    np.testing.assert_allclose(table["stiffness"], true["stiffness"], atol=0.1 * loaded.ideal[1])
    assert (report.n_eval, report.budget, report.maximized) == (40, 40, ["stiffness"])
    assert list(report.model_errors) == ["cost", "stiffness", "buckling"]
    assert is_valid(loaded.predict([1, 1]))
    assert len(loaded.evidence) > 40
    assert "titanium" in loaded.columns.values(loaded.finds.X[:, 0], 0)
    with_problem = ParetoSet.load(DATA / "format_2.npz", Shelf())
    assert with_problem.best("stiffness", {"mass": 3})["mass"] <= 3


def test_loading_and_querying_import_no_torch():
    code = (
        "import sys; from pymoo_psl import ParetoSet; s = ParetoSet.load(sys.argv[1]);"
        "s.predict(s.even_weights(9)); s.knee(); s.report(); print('torch' in sys.modules)"
    )
    for path in DATA.glob("*.npz"):
        assert subprocess.check_output([sys.executable, "-c", code, path]).strip() == b"False"


def test_saving_evaluates_nothing_and_a_failure_keeps_the_old_file(tmp_path, monkeypatch):
    problem, path = Plain(root, 3), tmp_path / "set.npz"
    learned = learn(problem, ("n_eval", 1000), costly=False).pareto_set
    learned.save(path)
    old = path.read_bytes()

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        learned.save(path)
    assert problem.rows == 1000
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == old


def test_saving_keeps_permissions_and_follows_a_symlink(tmp_path):
    target, link = tmp_path / "set.npz", tmp_path / "latest.npz"
    beam().save(target)
    (tmp_path / "plain").touch()
    assert target.stat().st_mode == (tmp_path / "plain").stat().st_mode
    target.chmod(0o640)
    link.symlink_to(target.name)
    beam(objectives=["a", "b"]).save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert ParetoSet.load(target).objective_names == ["a", "b"]


def test_a_name_beyond_ascii_survives_files_and_is_marked_for_excel(tmp_path):
    beam(objectives=["Δp", "größe"]).save(tmp_path / "set.npz")
    ParetoSet.load(tmp_path / "set.npz").table().to_csv(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_bytes().startswith("Δp,größe".encode("utf-8-sig"))
    assert list(pd.read_csv(tmp_path / "rows.csv"))[:2] == ["Δp", "größe"]


def test_with_plain_names_all_that_is_printed_fits_any_console():
    made = shelf(errors=np.ones((10, 2)), extras={})
    assert f"{made} {made.report()} {made.table()} {made.knee()}".isascii()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), byte=st.none() | st.integers(1, 255))
def test_a_damaged_file_gives_a_clear_error_or_the_same_set(tmp_path_factory, place, byte):
    data = bytearray((DATA / "format_1.npz").read_bytes())
    at = int(place * len(data))
    if byte is None:
        del data[at:]
    else:
        data[at] ^= byte
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(data)
    try:
        outcome = ParetoSet.load(path).table().to_csv()
    except ValueError as error:
        outcome = str(error)
    whole = ParetoSet.load(DATA / "format_1.npz").table().to_csv()
    assert outcome == whole or outcome.startswith(f"{path} is damaged")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "format version 3.*reads up to version 2.*Upgrade"),
        ({"format_version": None}, "not a saved Pareto set.*no 'format_version'"),
        ({"codes": np.zeros((2, 3))}, "codes has shape"),
        ({"links": np.array([[0, 10**6]])}, "contradict"),
        ({"notes": np.array([{}], dtype=object)}, "not a saved Pareto set"),
        ({"notes": "{}"}, "not a saved Pareto set"),
    ],
)
def test_foreign_and_newer_files_are_named(changes, message, tmp_path):
    arrays = dict(np.load(DATA / "format_1.npz")) | changes
    np.savez(tmp_path / "set.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(ValueError, match=message):
        ParetoSet.load(tmp_path / "set.npz")


def test_sizes_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("F.npy", "w") as member,
    ):
        for _ in range(100):
            member.write(bytes(2**20))
    code = f"""
import pytest
from pymoo.core.problem import Problem
from pymoo_psl import ParetoSet, PSLAlgorithm
with pytest.raises(ValueError, match="unpacks to 104,857,600 bytes"):
    ParetoSet.load("bomb.npz")
for sizes in (10**9, 2), (2, 10**9), (10**6, 30):
    with pytest.raises(ValueError, match="limit"):
        PSLAlgorithm().setup(Problem(*sizes))
with pytest.raises(ValueError, match="2,000,000"):
    ParetoSet.load({str(DATA / "format_1.npz")!r}).sample(10**10)
"""
    subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
        timeout=120,
    )
