"""The paper's front figures: where each scalarization puts evenly spaced directions.

By default these are Figures 6 to 8. Name other problems for Figures 12 to 20.
"""

import matplotlib.pyplot as plt
from _paper import METHODS, Case, draw_front, parser_for, started

from pymoo_psl import PSLAlgorithm


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("problems", nargs="*", default=["vlmop2", "re21", "re37"])
    options = started(parser)
    names = options.problems[:1] if options.quick else options.problems
    figure = plt.figure(figsize=(2.2 * len(METHODS), 2.2 * len(names)), layout="constrained")
    grid = figure.add_gridspec(len(names), len(METHODS))
    for row, name in enumerate(names):
        case = Case.named(name)
        flat = case.problem.n_obj == 2
        for column, method in enumerate(METHODS):
            learned, _ = case.learn(PSLAlgorithm.paper(method), 1, options.quick)
            axes = figure.add_subplot(grid[row, column], projection=None if flat else "3d")
            F = case.at_even_angles(learned, 30 if flat else 16)
            draw_front(axes, case, F, f"{name}, {method}")
    figure.savefig(options.out / "paper_fronts.png", dpi=70)


if __name__ == "__main__":
    main()
