"""Conversion of what users pass, with errors that name the column or task at fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.estimators.folds import N_FOLDS


def column_names(estimator: BaseEstimator) -> list[str]:
    """The names of the columns seen in ``fit``, or x0, x1, ... if they had none."""
    numbered = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Floats:
    """``X`` as finite floats. ``reset`` records its columns; otherwise they must match."""
    if hasattr(X, "select_dtypes"):
        for name, column in X.select_dtypes(exclude="number").items():
            _as_floats(column, f"Column {name!r} of `X`", "Encode it as numbers, or drop it.")
    X = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    rows, columns = np.nonzero(~np.isfinite(X))
    if len(rows):
        raise ValueError(
            f"Column {column_names(estimator)[columns[0]]!r} of `X` has NaN or infinity, first in "
            f"row {rows[0]} (counting from 0). Impute such values or drop their rows; "
            "only `y` may hold NaN."
        )
    return X


def check_target(y: ArrayLike, n_rows: int) -> Floats:
    """``y`` as floats, in which NaN marks an unlabeled row."""
    name = _describe("y", y)
    _check_one_per_row(y, name, n_rows)
    target = _as_floats(y, name, "Pass numbers, 0 and 1 for two classes, and NaN for no label.")
    if np.isinf(target).any():
        raise ValueError(
            f"{name} is infinite in row {np.isinf(target).argmax()} (counting from 0). "
            "Use NaN to mark a row as unlabeled."
        )
    return target


def check_label_count(y: Floats, owner: str) -> None:
    """Require one label per cross-validation fold."""
    count = np.count_nonzero(~np.isnan(y))
    if count < N_FOLDS:
        raise ValueError(
            f"{owner} has too few labels: {count} of its {len(y)} rows. "
            f"Give at least {N_FOLDS} of them a `y` that is not NaN."
        )


def check_tasks(task: ArrayLike, y: Floats) -> tuple[list[Any], Indices]:
    """The sorted task labels, and each row's position among them."""
    name = _describe("task", task)
    tasks, task_of_row = _encode(task, name, len(y))
    if len(tasks) < 2:
        raise ValueError(
            f"{name} has only the value {tasks[0]!r}. A trade-off needs two or more tasks; "
            "for one, use SparseRegressor."
        )
    for position, label in enumerate(tasks):
        check_label_count(y[task_of_row == position], f"Task {label!r}")
    return tasks, task_of_row


def check_groups(sensitive_features: ArrayLike, n_rows: int) -> tuple[list[Any], Indices]:
    """The two sorted group labels, and each row's position among them."""
    name = _describe("sensitive_features", sensitive_features)
    groups, group_of_row = _encode(sensitive_features, name, n_rows)
    if len(groups) != 2:
        shown = ", ".join(map(repr, groups[:5])) + (", ..." if len(groups) > 5 else "")
        way_out = "Include rows of both." if len(groups) == 1 else "Merge or threshold its values."
        raise ValueError(
            f"{name} must have exactly two groups, but has {len(groups)}: {shown}. {way_out}"
        )
    return groups, group_of_row


def check_weights(weights: ArrayLike, objective_names: Sequence[str]) -> Floats:
    """``weights`` of shape (m,) or (k, m), with each row scaled to sum to 1."""
    values = np.asarray(weights, dtype=float)
    n_obj = len(objective_names)
    if values.ndim not in (1, 2) or values.shape[-1] != n_obj or not values.size:
        raise ValueError(
            f"`weights` has shape {values.shape}, but there are {n_obj} objectives: "
            f"{', '.join(objective_names)}. Pass shape ({n_obj},) or (k, {n_obj})."
        )
    rows = np.atleast_2d(values)
    valid = (np.isfinite(rows) & (rows >= 0)).all(axis=1) & rows.any(axis=1)
    if not valid.all():
        raise ValueError(
            "`weights` must be finite, non-negative and not all zero, "
            f"but holds {rows[valid.argmin()].tolist()}."
        )
    return values / values.sum(axis=-1, keepdims=True)


def _describe(argument: str, values: Any) -> str:
    column = getattr(values, "name", None)
    return f"`{argument}`" if column is None else f"`{argument}` (column {column!r})"


def _check_one_per_row(values: ArrayLike, name: str, n_rows: int) -> None:
    if np.shape(values) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {np.shape(values)}, but `X` has {n_rows} rows. "
            f"Pass one value per row, unlabeled rows included: shape ({n_rows},)."
        )


def _as_floats(values: ArrayLike, name: str, way_out: str) -> Floats:
    try:
        return check_array(
            values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0
        ).ravel()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not numeric ({error}). {way_out}") from error


def _encode(values: ArrayLike, name: str, n_rows: int) -> tuple[list[Any], Indices]:
    _check_one_per_row(values, name, n_rows)
    entries = np.asarray(values, dtype=object).ravel()
    labels = [entry.item() if isinstance(entry, np.generic) else entry for entry in entries]
    for row, label in enumerate(labels):
        # NaN differs from itself, and pandas' NA compares to NA.
        if label is None or (label == label) is not True:
            raise ValueError(
                f"{name} is missing in row {row} (counting from 0). Fill it in, or drop the row."
            )
    try:
        distinct = sorted(set(labels))
    except TypeError as error:
        raise ValueError(f"{name} cannot be sorted ({error}). Use labels of one type.") from error
    position = {label: index for index, label in enumerate(distinct)}
    return distinct, np.array([position[label] for label in labels])
