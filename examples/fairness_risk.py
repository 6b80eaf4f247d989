"""The trade-off between risk and unfairness, from one fit, checked on hidden labels.

Without a file it predicts the progression of diabetes (data that comes with scikit-learn) for
patients above and below the median age. In a CSV file, a row with an empty target is unlabeled,
and every column that no option names is a numeric feature. Needs the `estimators` and `pandas`
extras.
"""

import argparse
import csv
import io
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from pymoo_psl.estimators import FairRegressor

Data = tuple[pd.DataFrame, pd.Series, pd.Series]  # Features, target, group.
FORMAT_HELP = "If the file is laid out differently, pass --sep, --skip-rows or --encoding."


def diabetes() -> Data:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return X, y, (X["age"] > X["age"].median()).map({False: "younger", True: "older"})


def read_table(args: argparse.Namespace) -> pd.DataFrame:
    # pandas only warns when it cuts off rows that are longer than the header.
    warnings.simplefilter("error", pd.errors.ParserWarning)
    try:
        table = pd.read_csv(
            args.csv,
            sep=args.sep,
            engine="python",  # The one that can find the separator.
            decimal=args.decimal,
            thousands=args.thousands,
            encoding=args.encoding,
            skiprows=args.skip_rows,
            skipinitialspace=True,
            index_col=False,
        )
    except (ValueError, LookupError, csv.Error, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"Cannot read {args.csv}: {str(error).strip().rstrip('.')}. {FORMAT_HELP}"
        ) from error
    # Spreadsheets save empty rows and columns around a table.
    return table.dropna(how="all").dropna(how="all", axis="columns").rename(columns=str.strip)


def read_data(args: argparse.Namespace) -> Data:
    table = read_table(args)
    for name in [args.target, args.sensitive, *args.drop]:
        if name not in table:
            raise ValueError(
                f"{args.csv} has no column {name!r} with values; its columns are "
                f"{list(table.columns)}. {FORMAT_HELP}"
            )
    # Sorted, because the solver's last digits depend on the order of the columns.
    numbers = table.drop(columns=[args.sensitive, *args.drop]).sort_index(axis="columns")
    for name, column in numbers.items():
        if pd.api.types.infer_dtype(column) == "string":
            cells = column.dropna()
            example = cells[pd.to_numeric(cells, errors="coerce").isna().idxmax()]
            raise ValueError(
                f"Column {name!r} was read as text, with values such as {example!r}. Make every "
                "cell a number, pass --decimal or --thousands, or leave it out with --drop."
            )
    group = table[args.sensitive].map(lambda label: str(label).strip(), na_action="ignore")
    return numbers.drop(columns=args.target), numbers[args.target].astype(float), group


def show_trade_off(data: Data, n_models: int, picture: Path) -> None:
    X, y, group = data
    # Rows whose label is hidden still inform the covariance and the groups' means.
    hidden = y.index.isin(y.dropna().sample(frac=0.3, random_state=0).index)
    seen = y.mask(hidden)
    model = FairRegressor().fit(X, seen, sensitive_features=group)
    print(
        f"{len(X)} rows, {X.shape[1]} features; {seen.count()} labels seen, {hidden.sum()} hidden"
    )

    # Weights are (risk, unfairness). The gap closes slowly, so their ratio grows geometrically.
    ratios = np.geomspace(0.1, 1000, n_models)
    weights = np.array([[1, 0], *([1, ratio] for ratio in ratios), [0, 1]])
    gap = 2 * np.sqrt(model.objectives(weights)[:, 1])
    predictions = model.predict(X, weights)
    between = " and ".join(map(repr, model.groups_))
    print(f"Without a constraint, the mean predictions for {between} differ by {gap[0]:.3g}.")

    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    for name, labels in (("seen labels", seen), ("hidden labels", y.where(hidden))):
        error = np.nanmean((predictions - labels.to_numpy()) ** 2, axis=1)
        axes.plot(gap, error, ".-", label=name)
        print(f"Closing the gap takes the error on {name} from {error[0]:.4g} to {error[-1]:.4g}.")
    axes.set(xlabel=f"gap between the mean predictions for {between}", ylabel="mean squared error")
    axes.set(title="The price of closing the gap")
    axes.legend()
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=90)
    print(f"Wrote {picture}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="a table with a header row")
    parser.add_argument("--out", type=Path, default=Path("output"), help="folder for the picture")
    parser.add_argument("--quick", action="store_true", help="fewer models along the front")
    file = parser.add_argument_group("for a CSV file")
    file_options = [
        file.add_argument("--target", help="the column to predict: numbers, or 0 and 1"),
        file.add_argument("--sensitive", help="the column with the two groups; not a feature"),
        file.add_argument(
            "--drop", nargs="+", default=[], help="columns to leave out, such as ids"
        ),
        file.add_argument("--sep", help="the field separator (default: as in the header)"),
        file.add_argument("--decimal", default=".", help="the decimal mark (default: a point)"),
        file.add_argument("--thousands", help="the thousands separator (default: none)"),
        file.add_argument("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16"),
        file.add_argument("--skip-rows", type=int, default=0, help="lines above the header"),
    ]
    args = parser.parse_args()
    if args.csv is None and any(getattr(args, each.dest) != each.default for each in file_options):
        parser.error("these options describe a CSV file; name the file first")
    if args.csv and len({args.target, args.sensitive, *args.drop} - {None}) < 2 + len(args.drop):
        parser.error("a CSV file needs --target and --sensitive, and each column may be named once")

    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every console can show every group's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        data = read_data(args) if args.csv else diabetes()
        show_trade_off(data, 10 if args.quick else 60, args.out / "estimators_fairness.png")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
