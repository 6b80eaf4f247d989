"""Neural training beside its peers. Each part prints a Markdown table.

python benchmarks/neural.py problems     # the paper's nine, beside STCH and LibMOON; 1 minute
python benchmarks/neural.py collapses    # the paper's settings on re24, 20 seeds; 2 minutes
python benchmarks/neural.py size         # memory and time at 9 and 100 million parameters
python benchmarks/neural.py pretrained   # the example, beside five models; 2 minutes a seed
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import torch
from _peers import front_of, hypervolumes, predictions, print_table, timed, train_stch
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import nn

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm, get_problem

sys.path.append(str(Path(__file__).parents[1] / "examples"))

# The gaps in per cent of the STCH recipe and of LibMOON's, measured once with their published
# settings, exact gradients and the true scales: medians of three seeds.
PEER_GAPS = {
    "zdt1": (0.18, 0.0076), "zdt2": (0.16, 0.013), "vlmop1": (0.0084, 0.0018),
    "vlmop2": (0.0056, 0.008), "re21": (0.2, 0.053), "re24": (0.57, 17), "lqr2": (0.033, 0.0042),
    "re37": (1.3, 17), "lqr3": (0.31, 0.11),
}  # fmt: skip
# What those were scored by: each front's ideal and nadir point, and its hypervolume up to 1.1 when
# scaled by them.
FRONTS = {
    "zdt1": ([0, 0], [1, 1], 0.876667),
    "zdt2": ([0, 0], [1, 1], 0.543333),
    "vlmop1": ([0, 0], [1, 1], 1.043333),
    "vlmop2": ([0, 0], [0.9816844] * 2, 0.527338),
    "re21": ([1237.841, 0.002761424], [2886.37, 0.04], 0.889147),
    "re24": ([60.5, 0], [481.6071, 44.2819], 1.171425),
    "lqr2": ([1.523688] * 2, [3.065027] * 2, 1.094283),
    "re37": ([0.008893415, 0.00488, -0.4315], [1.002, 1.0604, 1.0965], 0.906875),
    "lqr3": ([1.958377] * 3, [3.503] * 3, 1.020388),
}
# A run on re24 that scores less has lost most of the front, whose hypervolume is 12.21.
COLLAPSED = 12.0
LAYERS, STEPS = 9, 12


def problems(options):
    """Ours gets neither gradients nor scales."""
    rows, speeds = [], []
    for name, peers in PEER_GAPS.items():
        problem, algorithm = get_problem(name), PSLAlgorithm.neural("hv1", gradients="differences")
        runs = [timed(minimize, problem, algorithm, seed=seed) for seed in options.seeds]
        fronts = [front_of(problem, predictions(result)) for result, _ in runs]
        *extent, best = FRONTS[name]
        gap = 100 * (1 - mean(hypervolumes(fronts, np.array(extent))) / best)
        speeds.append(timed(train_stch, problem, 1)[1] / mean(seconds for _, seconds in runs))
        rows.append([name, *(f"{x:.2g}%" for x in (gap, *peers)), f"{speeds[-1]:.1f}x"])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(speeds):.1f}x"])
    print_table(["Problem", "Gap", "Gap: STCH", "Gap: LibMOON", "Speed over STCH"], rows)


def collapses(options):
    from _paper import METHODS, Case, hypervolume

    def row(method):
        sets = (case.learn(PSLAlgorithm.paper(method), seed, False)[0] for seed in range(20))
        scores = np.array([hypervolume(case.at_even_angles(learned)) for learned in sets])
        return method, f"{scores.mean():.3f}", f"{scores.min():.3f}", str(sum(scores < COLLAPSED))

    case = Case.named("re24")
    print_table(["Scalarization", "Mean", "Worst seed", "Collapses"], map(row, METHODS))


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def trained(millions, together, device):
    """In a fresh process: the memory that training adds, as a multiple of the parameters', and the
    seconds that each stage takes."""
    torch.set_num_threads(1)
    width, seconds = round((1e6 * millions / LAYERS) ** 0.5), {}

    def model_and_losses(width):
        inputs, targets = torch.randn(2, 256, width, device=device)
        layers = [(nn.Linear(width, width, device=device), nn.Tanh()) for _ in range(LAYERS)]

        def losses(model):
            rows = torch.randint(256, (16,))
            outputs = model(inputs[rows])
            return torch.stack(
                [(outputs - sign * targets[rows]).square().mean() for sign in (1, -1)]
            )

        return nn.Sequential(*sum(layers, ())), losses

    def learn(model, losses):
        return minimize(ModuleProblem(model, losses, 2), PSLAlgorithm(), ("n_gen", STEPS), seed=1)

    def adam(model, losses):
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        for _ in range(STEPS):
            optimiser.zero_grad()
            losses(model).mean().backward()
            optimiser.step()

    def stage(name, run, *args):
        start, answer = time.perf_counter(), run(*args)
        seconds[name] = time.perf_counter() - start
        return answer

    peak = torch.cuda.max_memory_allocated if device == "cuda" else peak_bytes
    train = learn if together else adam
    train(*model_and_losses(110))  # imports take memory and time too
    model, losses = model_and_losses(width)
    before, size = peak(), sum(part.nbytes for part in model.parameters())
    result = stage("train", train, model, losses)
    added = (peak() - before) / size
    if together:
        with tempfile.TemporaryDirectory() as folder:
            stage("save", result.pareto_set.save, path := Path(folder) / "set.npz")
            learned = stage("load", ParetoSet.load, path, result.problem)
        stage("query", lambda: result.problem.module(learned.knee().X))
    return added, seconds


def size(options):
    def row(millions):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            added, seconds = pool.submit(trained, millions, True, options.device).result()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            plain, adam = pool.submit(trained, millions, False, options.device).result()
        times = (
            f"{seconds.pop('train') / adam['train']:.1f}x",
            *map("{:.2f} s".format, seconds.values()),
        )
        return f"{millions:g} million", f"{added:.1f}x", f"{plain:.1f}x", *times

    header = ["Parameters", "Memory added", "By one Adam run", "Time over Adam's"]
    print_table([*header, "Save", "Load", "Knee as a module"], map(row, options.millions))


def pretrained(options):
    from pretrained import compared

    def row(seed):
        (_, many, ours), (_, five, _), (_, rival, theirs) = compared(seed, quick=False).values()
        return str(seed), f"{many:.3f}", f"{five:.3f}", f"{rival:.3f}", f"{ours / theirs:.2f}"

    header = ["Seed", "One run, 15 models", "One run, 5 models", "Five runs", "Share of their time"]
    print_table(header, map(row, options.seeds))


def main():
    parts = {part.__name__: part for part in (problems, collapses, size, pretrained)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--millions", type=float, nargs="+", default=[9, 100], help="for size")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for size")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its lazy imports are no one's time
    with threadpool_limits(1):
        parts[options.part](options)


if __name__ == "__main__":
    main()
