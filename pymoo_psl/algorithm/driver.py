"""One run: a training, and the way of its requests to the problem or the caller and back."""

from dataclasses import replace
from math import ceil, inf

import numpy as np
from pymoo.core.problem import Problem

from pymoo_psl.algorithm.caller import Caller
from pymoo_psl.algorithm.interrupts import uninterrupted
from pymoo_psl.algorithm.known import Trust, known_rows, without_unrepaired
from pymoo_psl.algorithm.neural_runs import prepared
from pymoo_psl.algorithm.records import Records
from pymoo_psl.algorithm.settings import Settings
from pymoo_psl.arrays import Array, Floats, Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Request
from pymoo_psl.core.space import Space
from pymoo_psl.core.task import Task
from pymoo_psl.evaluation.answers import Answer
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.evaluator import Evaluator
from pymoo_psl.evaluation.routes import is_torch
from pymoo_psl.evaluation.rows import Rows
from pymoo_psl.neural.settings import NeuralSettings
from pymoo_psl.plans.costly import ModelTraining
from pymoo_psl.plans.training import Training

# Training has nothing new to try if so many requests in a row hold only rows that are known.
MOST_IDLE_REQUESTS = 300


class Driver:
    """Training gives a *request*, its *answer* gives batches, and a generation takes rows of the
    current *batch*. `plan` goes on until such rows are waiting."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        recipe: NeuralSettings | None,
        rng: np.random.Generator,
    ) -> None:
        problem = prepared(problem, settings, recipe)
        self.problem, self.settings, self.recipe, self.rng = problem, settings, recipe, rng
        self.columns = settings.columns(problem)
        limits, seed = settings.limits(self.columns), int(rng.integers(2**63))
        self.evaluator = Evaluator(
            *(problem, settings.gradients, limits, seed),
            logarithms=recipe is None,
            columns=self.columns,
            repair=settings.repair,
        )
        scalarization = settings.loss(self.columns)
        starts = self.evaluator.space.to_unit(settings.starts(problem, self.columns, rng))
        ideal, nadir = settings.scales(self.columns)
        self.task = Task(
            self.evaluator.domain,
            scalarization,
            starts,
            ideal,
            nadir,
            settings.batch_size,
            settings.costly,
            zooms=recipe is None,
            differentiable=self.evaluator.insisted or is_torch(problem),
        )
        self.training: Training = ModelTraining(self.task, rng)
        simulator, given = self.evaluator.simulator, settings.evaluated
        self.known = None if given is None else known_rows(given, simulator)
        may_recur = (settings.repair, settings.evaluated, settings.journal)
        recalls = self.evaluator.space.has_discrete or any(x is not None for x in may_recur)
        self.records, self.caller = Records(self.evaluator, None, recalls), Caller(simulator)
        self.memory = self.records.memory
        self.started, self.activity = False, ""
        self.request: Request | None = None
        self.answer: Answer | None = None
        self.batch: Batch | None = None
        #: For the rows that only keep idle workers busy.
        self.spare_rng, self.n_spare = np.random.default_rng([seed, 1]), 0
        #: The last generation: its space, unit variables and outputs.
        self.last: tuple[Space, Array, Floats] | None = None

    def start(self) -> None:
        """Choose the kind of training. That and claiming a journal may take evaluations."""
        if (noisy := self.evaluator.is_noisy()) or self.recipe is not None:
            from pymoo_psl.neural.stochastic import StochasticTraining

            self.settings.check_for_networks(self.columns)
            self.training = StochasticTraining(
                self.task,
                self.rng,
                self.recipe or NeuralSettings(),
                noisy,
                self.problem.device if is_torch(self.problem) else "cpu",
                self.problem.family if is_torch(self.problem) else None,
            )
        elif self.records.journal is not None:
            self.records.journal.claim()
        self.started = True
        if not (noisy or self.recipe):
            self.answer = Trust.of(self.settings.sampling, self.evaluator.simulator)
            if self.answer is None:
                self._add_given()

    def _add_given(self, trust: Trust | None = None) -> None:
        """Before training asks for anything: the rows that the user has brought."""
        if trust is not None and trust.earned:
            self.task = replace(self.task, starts=self.task.starts[~trust.has_values])
            self.training = type(self.training)(self.task, self.rng)
            self.records.recalls = True
            self.add_known(without_unrepaired(trust.rows, self.evaluator), foreign=True)
        elif trust is not None:
            self.add_known(trust.fresh)
        if self.known is not None:
            self.add_known(without_unrepaired(self.known, self.evaluator), foreign=True)
        self.known = None

    @property
    def n_spent(self) -> int:
        """The rows that the budget has paid for, back or not."""
        return self.evaluator.n_eval + len(self.caller.held)

    @property
    def waiting(self) -> bool:
        """Whether the caller holds all that the batch still needs."""
        return self.batch is not None and not len(self.batch.open)

    # From training to the next batch

    def is_ready(self, budget: Budget) -> bool:
        """Whether there is nothing to plan."""
        return self.batch is not None and self._affords_batch(budget) and not self.records.replaying

    def _affords_batch(self, budget: Budget) -> bool:
        """An estimate from the time that is left does not call off a batch that is under way."""
        assert self.batch is not None
        return len(self.batch.open) <= budget.rows or (budget.timed and self.batch.n_filled > 0)

    def plan(self, budget: Budget) -> None:
        """Go on until a batch is waiting that the budget affords, or training has finished."""
        if self.batch is not None and not self._affords_batch(budget):
            self.abandon()
        if self.batch is None and self.answer is not None:
            self._next_batch()
        if self.n_spare and budget.rows < inf:  # as many again may go to idle workers
            budget = replace(budget, rows=ceil(budget.rows * (1 - self.n_spare / self.n_spent)))
        for idle in range(2 * MOST_IDLE_REQUESTS):
            if self.batch is not None or self.training.finished:
                return
            left = budget if idle < MOST_IDLE_REQUESTS else replace(budget, rows=0)
            self.request = self.training.ask(left, self.evaluator.conditions)
            self.evaluator.space = self.training.space
            if self.request is not None:
                whole = self.task.batch_size is None and not self.records.recalls
                self.answer = self.evaluator.answer(self.request, on_tensors=whole)
                self._next_batch()

    def _next_batch(self) -> None:
        """The answer's next batch with rows to evaluate, or else its reply to training."""
        assert self.answer is not None
        while (batch := self.answer.ask(self.evaluator)) is not None:
            if not self.records.prepared(batch).complete:
                self.batch = batch
                return
            self.answer.tell(self.evaluator, batch)
        answer, self.answer = self.answer, None
        if isinstance(answer, Trust):
            self._add_given(answer)
            return
        assert self.request is not None
        reply = answer.reply
        if len(reply.Y) and self.task.batch_size is None:
            self.last = self.evaluator.space, reply.rows(self.request), reply.Y
        self.training.tell(reply)
        if self.memory.room < 0:
            wanted = self.training.standing().best
            if self.recipe is None:  # a network's nodes are its inputs
                wanted = wanted.joined(self.training.state.front.nodes)
            self.memory.make_room(self.evaluator.space.to_raw(wanted.Z))

    def close_batch(self) -> None:
        """Go on without the rows that have not come back."""
        assert self.answer is not None
        assert self.batch is not None
        batch, self.batch = self.batch, None
        self.answer.tell(self.evaluator, batch)
        self._next_batch()

    def abandon(self) -> None:
        """Drop the request. Training takes in the rows that have been evaluated for it."""
        batch, answer, self.batch, self.answer = self.batch, self.answer, None, None
        if isinstance(answer, Trust):
            self._add_given()
        if batch is not None and (rows := batch.new_rows()) is not None:
            self.add_known(rows)

    def add_known(self, rows: Rows, *asked: Floats, foreign: bool = False) -> None:
        """Rows that no request is waiting for. `foreign` ones are not this run's evaluations."""
        if len(rows):
            Y, _ = self.evaluator.take_in(rows, np.full(len(rows), not foreign))
            self.training.add_known(self.records.keep(rows, *asked, foreign=foreign), Y)

    # A generation

    def evaluate(self) -> None:
        """Call the problem, on as many rows of the request as a generation may have."""
        self.activity, room = self.training.activity, self.task.batch_size or inf
        while (batch := self.batch) is not None and room:
            indices = batch.open[: int(min(room, len(batch.open)))]
            rows = self.records.run(batch, indices) if len(indices) else None
            with uninterrupted():
                batch.send(indices)
                room -= len(indices)
                if rows is not None:
                    self.fill(batch, indices, self.records.written(rows, batch, indices))
                if not len(batch.open):
                    self.close_batch()

    def fill(self, batch: Batch, indices: Indices, rows: Rows) -> None:
        self.records.fill(batch, indices, rows)
        self.note_last(rows)

    def note_last(self, rows: Rows) -> None:
        """For a generation that may be only a part of its request."""
        if self.task.batch_size is not None or self.caller.held or self.request is None:
            space = self.evaluator.space
            self.last = space, space.to_unit(rows.X), self.evaluator.judged(rows.values)[0]

    def wrap_up(self, budget: Budget) -> None:
        """The run ends here, so no evaluated row may be left waiting for others."""
        if self.waiting:
            self.close_batch()
            self.plan(replace(budget, rows=0))
        elif self.batch is not None and self.batch.n_filled:
            self.abandon()
