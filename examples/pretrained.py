"""One fine-tuning run gives every trade-off between learning a task and forgetting.

The model is a sentence encoder, of which the last layer (1.8 million parameters) is trained. The
data are the one-line summaries of SciPy's functions, written by the SciPy developers. One loss
asks that a summary's embedding tell its subpackage, and the other that it stay what it was. The
rival fine-tunes five models with Adam, each on its own weighted sum.
"""

import argparse
import copy
import importlib
import inspect
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from pymoo.optimize import minimize
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer

from pymoo_psl import ModuleProblem, ParetoSet, PSLAlgorithm
from pymoo_psl.indicators import hypervolume

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUBPACKAGES = (
    *("fft", "integrate", "interpolate", "linalg", "ndimage"),
    *("optimize", "signal", "sparse", "special", "stats"),
)
MOST_TOKENS, MINI_BATCH, SHARPNESS = 16, 32, 10
# The rival's weights on the task. Its rate is the best of 1e-4, 3e-4, 1e-3 and 3e-3 for it.
FIVE_WEIGHTS, RATE = (0.1, 0.3, 0.5, 0.7, 0.9), 1e-3
STEPS, GENERATIONS = 100, 95


def summaries() -> Iterator[tuple[str, int]]:
    """The first paragraph of each public docstring, with the number of its subpackage."""
    for label, name in enumerate(SUBPACKAGES):
        package = importlib.import_module(f"scipy.{name}")
        for member in (getattr(package, key, None) for key in sorted(package.__all__)):
            paragraphs = (inspect.getdoc(member) or "").split("\n\n")
            signature = isinstance(member, np.ufunc) and len(paragraphs) > 1
            if callable(member) and paragraphs[0]:
                yield " ".join(paragraphs[signature].split()), label


def embedded(model: nn.Module, tokens: Tensor, mask: Tensor) -> Tensor:
    states = model(input_ids=tokens, attention_mask=mask).last_hidden_state
    return normalize((states * mask[:, :, None]).sum(1))


@dataclass(frozen=True)
class Sentences:
    tokens: Tensor
    mask: Tensor
    labels: Tensor
    #: Their embeddings before fine-tuning, and the mean one of each subpackage.
    original: Tensor
    centres: Tensor

    def losses(self, model: nn.Module, rows: Tensor | slice = slice(None)) -> Tensor:
        embeddings = embedded(model, self.tokens[rows], self.mask[rows])
        task = cross_entropy(SHARPNESS * embeddings @ self.centres.T, self.labels[rows])
        return torch.stack([task, (embeddings - self.original[rows]).square().sum(1).mean()])

    def on_mini_batch(self, model: nn.Module) -> Tensor:
        size = min(MINI_BATCH, len(self.labels) // 8)
        return self.losses(model, torch.randint(len(self.labels), (size,)))

    @torch.no_grad()
    def scores(self, models: Iterable[nn.Module]) -> np.ndarray:
        return np.array([self.losses(model).tolist() for model in models])


def prepared(most: int | None = None) -> tuple[nn.Module, Sentences, Sentences]:
    """The encoder with all but its last layer frozen, and the training and held-out sentences."""
    model = AutoModel.from_pretrained(MODEL).eval().requires_grad_(False)
    model.encoder.layer[-1].requires_grad_(True)
    distinct = list(dict(summaries()).items())
    order = np.random.default_rng(0).permutation(len(distinct))[:most]
    texts, labels = zip(*(distinct[row] for row in order), strict=True)
    encoded = AutoTokenizer.from_pretrained(MODEL)(
        list(texts), padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
    )
    columns = [encoded["input_ids"], encoded["attention_mask"], torch.tensor(labels)]
    with torch.no_grad():
        columns.append(embedded(model, *columns[:2]))
    training, held_out = zip(*(part.split(len(texts) * 4 // 5) for part in columns), strict=True)
    sums = torch.zeros(len(SUBPACKAGES), columns[3].shape[1]).index_add(0, *training[2:])
    return model, Sentences(*training, normalize(sums)), Sentences(*held_out, normalize(sums))


def train_together(
    model: nn.Module, data: Sentences, generations: int, seed: int
) -> tuple[ModuleProblem, ParetoSet]:
    problem = ModuleProblem(model, data.on_mini_batch, n_obj=2)
    algorithm = PSLAlgorithm(objective_names=["task", "drift"])
    return problem, minimize(problem, algorithm, ("n_gen", generations), seed=seed).pareto_set


def train_apart(
    start: nn.Module, data: Sentences, steps: int, seed: int, rate: float = RATE
) -> list[nn.Module]:
    torch.manual_seed(seed)
    models = [copy.deepcopy(start) for _ in FIVE_WEIGHTS]
    for model, weight in zip(models, FIVE_WEIGHTS, strict=True):
        optimiser = torch.optim.Adam(model.encoder.layer[-1].parameters(), rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            optimiser.zero_grad()
            (torch.tensor([weight, 1 - weight]) @ data.on_mini_batch(model)).backward()
            optimiser.step()
            schedule.step()
    return models


def volume(F: np.ndarray, untuned: np.ndarray) -> float:
    """Up to the untuned task loss, and a drift of one: an angle of 60 degrees."""
    return hypervolume(F, [untuned[0], 1.0]) if ([untuned[0], 1] > F).all(1).any() else 0.0


def compared(seed: int, quick: bool) -> dict[str, tuple[np.ndarray, float, float]]:
    """For each method: its held-out losses, their hypervolume, and the seconds that it trained."""
    model, training, held_out = prepared(40 if quick else None)
    start = time.process_time()
    problem, learned = train_together(model, training, 12 if quick else GENERATIONS, seed)
    middle = time.process_time()
    rivals = train_apart(model, training, 1 if quick else STEPS, seed)
    ours, theirs = middle - start, time.process_time() - middle

    def spread(n: int) -> Iterator[nn.Module]:
        return (problem.module(learned.predict(weights)) for weights in learned.even_weights(n))

    untuned, results = held_out.scores([model])[0], {}
    for name, models, seconds in (
        ("one run, 15 models", spread(15), ours),
        ("one run, 5 models", spread(5), ours),
        ("five runs of Adam", rivals, theirs),
    ):
        F = held_out.scores(models)
        results[name] = F, volume(F, untuned), seconds
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("output"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="a few steps on a few sentences")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    figure, axes = plt.subplots(figsize=(5, 4.2), layout="constrained")
    print(f"{'':20}seconds  held-out hypervolume")
    results = compared(options.seed, options.quick).items()
    for (name, (F, score, seconds)), style in zip(results, (".-", "o", "s"), strict=True):
        print(f"{name:20}{seconds:7.1f}  {score:.4f}")
        axes.plot(*F.T, style, label=name, fillstyle="none")
    axes.set(xlabel="held-out cross-entropy of the subpackage", ylabel="drift of the embeddings")
    axes.legend()
    figure.savefig(options.out / "pretrained.png", dpi=110)


if __name__ == "__main__":
    main()
