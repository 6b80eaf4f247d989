"""Between the user's rows and raw ones."""

import numpy as np
import pytest

from pymoo_psl.model.columns import Columns

MIXED = Columns.of(
    2,
    5,
    objectives=["cost", "lift"],
    maximize="lift",
    keys=["length", "tubes", "coated", "metal", "wire"],
    integers=[1],
    binaries=[2],
    options={3: ["steel", "=A1", max], 4: np.array([0.5, 0.1, 0.25, 0.1])},
)


def test_rows_come_out_in_the_users_types_and_go_back_in():
    X = np.array([[1.5, 3, 1, 2, 0], [0.25, -2, 0, 1, 2]])
    rows = MIXED.to_user(X)
    assert rows[0] == {"length": 1.5, "tubes": 3, "coated": True, "metal": max, "wire": 0.1}
    assert [type(value) for value in rows[1].values()] == [float, int, bool, str, float]
    assert MIXED.to_user(X[1]) == rows[1]
    np.testing.assert_array_equal(MIXED.to_raw(rows), X)
    np.testing.assert_array_equal(MIXED.to_raw(rows[0]), X[:1])


def test_kinds_become_masks_and_signs():
    assert MIXED.signs.tolist() == [1, -1]
    assert MIXED.discrete.tolist() == [False, True, True, True, True]
    assert MIXED.unordered.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(("kind", "dtype"), [("integers", int), ("binaries", bool)])
def test_rows_of_one_kind_are_arrays_of_it(kind, dtype):
    assert Columns.of(2, 2, **{kind: [0, 1]}).to_user(np.eye(2)).dtype == dtype


def test_cells_of_a_table_are_read_as_text():
    np.testing.assert_array_equal(MIXED.codes(["max", "wood"], 3), [2, np.nan])
    np.testing.assert_array_equal(MIXED.codes(["0.25", 0.3, None], 4), [1, np.nan, np.nan])
    np.testing.assert_array_equal(MIXED.codes(["TRUE", "0", ""], 2), [1, 0, np.nan])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"maximize": ["drag"]}, "Unknown objective 'drag' in `maximize`. Pass one of 'f0', 'f1'"),
        ({"maximize": [False, True]}, "Unknown objective False in `maximize`"),
        ({"options": {1: []}}, "'x1' has no options"),
        ({"options": {1: ["1", 1]}}, "'x1' has two options that read '1'"),
        ({"constraints": ["a", "b"]}, "`constraint_names` is 'a', 'b', but needs 1 strings"),
        ({"constraints": ["x0"]}, "'x0' is used twice"),
    ],
)
def test_bad_columns_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Columns.of(2, 2, 1, **arguments)


def test_a_row_with_an_unknown_option_or_a_missing_key_is_named():
    row = MIXED.to_user(np.zeros(5))
    with pytest.raises(ValueError, match=r"`sampling` has 'wire' = 0\.3\. Pass one of 0\.1, 0\.25"):
        MIXED.to_raw([row | {"wire": 0.3}], "sampling")
    with pytest.raises(ValueError, match="a row without 'length'"):
        MIXED.to_raw([{"tubes": 1}])
