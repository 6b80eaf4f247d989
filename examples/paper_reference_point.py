"""The paper's Figures 10 and 11: HV1's reference point trades the front's range for evenness."""

import matplotlib.pyplot as plt
from _paper import Case, draw_front, parser_for, scores, started

from pymoo_psl import PSLAlgorithm
from pymoo_psl.scalarizations import HV1

OFFSETS = (0.1, 0.25, 0.4, 0.55, 0.7)


def main() -> None:
    options = started(parser_for(__doc__))
    figure, rows = plt.subplots(2, len(OFFSETS), figsize=(11, 4.6), layout="constrained")
    print("problem  offset      HV   Range  Sparsity")
    for name, row in zip(("zdt1", "zdt2"), rows, strict=True):
        case = Case.named(name)
        for offset, axes in zip(OFFSETS, row, strict=True):
            learned, _ = case.learn(PSLAlgorithm.paper(HV1(offset=offset)), 1, options.quick)
            volume, span, sparsity = scores(case.at_even_angles(learned))
            print(f"{name:7}{offset:8.2f}{volume:8.2f}{span:8.2f}{sparsity:10.2f}")
            draw_front(axes, case, case.at_even_angles(learned, 30), f"{name}, offset {offset}")
    figure.savefig(options.out / "paper_reference_point.png", dpi=80)


if __name__ == "__main__":
    main()
