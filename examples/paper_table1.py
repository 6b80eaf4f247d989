"""The paper's Table 1: the time to train and to predict on the rocket injector, beside two EAs."""

import time

from _paper import Case, hypervolume, parser_for, started
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions

from pymoo_psl import PSLAlgorithm

# The paper does not say how long its evolutionary algorithms ran.
EVALUATIONS, QUICK_EVALUATIONS = 25_000, 300


def main() -> None:
    options = started(parser_for(__doc__))
    case = Case.named("re37")
    lines = ["| Algorithm | Training (s) | Prediction (s) | Solutions | HV |", "|---" * 5 + "|"]

    directions = get_reference_directions("das-dennis", 3, n_partitions=13)
    budget = "n_eval", QUICK_EVALUATIONS if options.quick else EVALUATIONS
    for name, algorithm in {"SMS-EMOA": SMSEMOA(), "MOEA/D": MOEAD(directions)}.items():
        start = time.process_time()
        X = minimize(case.problem, algorithm, budget, seed=1).X
        seconds, volume = time.process_time() - start, hypervolume(case.objectives(X))
        lines.append(f"| {name} | {seconds:.1f} | | {len(X)} | {volume:.2f} |")

    learners = {"HV1, paper's settings": PSLAlgorithm.paper("hv1"), "Defaults": PSLAlgorithm()}
    for name, algorithm in learners.items():
        learned, training = case.learn(algorithm, 1, options.quick)
        weights = learned.even_weights(6400)
        start = time.process_time()
        X = learned.predict(weights)
        seconds, volume = time.process_time() - start, hypervolume(case.objectives(X))
        lines.append(f"| {name} | {training:.1f} | {seconds:.3f} | {len(X):,} | {volume:.2f} |")

    print(*lines, sep="\n")
    (options.out / "paper_table1.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
