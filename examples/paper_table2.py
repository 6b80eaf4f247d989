"""The paper's Table 2: five scalarizations on nine problems, with its settings and the defaults."""

import csv

import numpy as np
from _paper import METHODS, Case, parser_for, scores, started

from pymoo_psl import PSLAlgorithm
from pymoo_psl.problems import PROBLEMS

COLUMNS = ("problem", "method", "settings", "HV", "Range", "Sparsity", "seconds")
# The paper's network at even angles, the same one at even weights, and the default run.
SETTINGS = ("angles", "weights", "defaults")


def measure(case: Case, method: str, seed: int, quick: bool) -> list[list[float]]:
    """A row of scores for each of `SETTINGS`."""
    network, seconds = case.learn(PSLAlgorithm.paper(method), seed, quick)
    default, default_seconds = case.learn(PSLAlgorithm(method), seed, quick)
    return [
        [*scores(case.at_even_angles(network)), seconds],
        [*scores(case.at_even_weights(network)), seconds],
        [*scores(case.at_even_weights(default)), default_seconds],
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="how many runs to average")
    options = started(parser)
    names = ["zdt1"] if options.quick else PROBLEMS
    seeds = range(1, 2 if options.quick else options.seeds + 1)
    with (options.out / "paper_table2.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        print(*(f"{column:>9}" for column in COLUMNS))
        for name in names:
            case = Case.named(name)
            for method in METHODS:
                runs = [measure(case, method, seed, options.quick) for seed in seeds]
                for settings, means in zip(SETTINGS, np.mean(runs, axis=0), strict=True):
                    row = name, method, settings, *(f"{x:.3f}" for x in means)
                    table.writerow(row)
                    print(*(f"{cell:>9}" for cell in row), flush=True)


if __name__ == "__main__":
    main()
