"""All that a run knows about rows besides what training keeps: in memory and in the journal."""

from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.evaluator import Evaluator
from pymoo_psl.evaluation.memory import Memory
from pymoo_psl.evaluation.rows import Rows
from pymoo_psl.evaluation.tables.journal import Journal


class Records:
    """With `recalls`, a row that is asked for again is answered from memory, at no cost. Cheap
    runs do without that, since looking a row up would take longer than evaluating it."""

    def __init__(self, evaluator: Evaluator, journal: Journal | None, recalls: bool) -> None:
        self.evaluator, self.journal, self.recalls = evaluator, journal, recalls
        self.memory, self.n_replayed = Memory(), 0

    @cached_property
    def journal_for_queries(self) -> Journal | None:
        return None if self.journal is None else self.journal.for_queries()

    def prepared(self, batch: Batch) -> Batch:
        """Repaired, and with the rows filled in that are known."""
        batch.X = self.evaluator.simulator.repaired(batch.asked)
        if self.recalls and not (batch.repeat or self.evaluator.resamples):
            self.memory.recall(batch)
        return batch

    def run(self, batch: Batch, indices: Indices) -> Rows | None:
        if self.journal is None:
            return self.evaluator.run(batch, indices)
        before = self.evaluator.n_eval
        try:
            return self.evaluator.run(batch, indices, self.journal.row_by_row(batch.route))
        except BaseException:  # the rows that did finish are counted when they are replayed
            self.evaluator.n_eval, self.journal.outdated = before, True
            raise

    def written(self, rows: Rows, batch: Batch, indices: Indices) -> Rows:
        return rows if self.journal is None else self.journal.write(rows, batch.X[indices])

    def fill(self, batch: Batch, indices: Indices, rows: Rows) -> None:
        batch.fill(indices, rows)
        if rows.pullback is not None:
            return
        changed = rows.X is not batch.X and bool((batch.X[indices] != rows.X).any())
        if changed or batch.X is not batch.asked:
            self.keep(rows, batch.X[indices], batch.asked[indices])
        elif self.recalls:
            self.memory.add(rows)
        elif rows.extras:
            self.memory.add(rows[indices < batch.n_solutions])

    def keep(self, rows: Rows, *asked: Floats, foreign: bool = False) -> Floats:
        """Remember rows that did not come from unit variables, and give them as training is to
        see them: on the bounds where they miss those by rounding."""
        space = self.evaluator.space
        inside = self.evaluator.simulator.allows(rows.X).all(1, keepdims=True)
        X = np.where(inside, np.clip(rows.X, space.xl, space.xu), rows.X)
        round_trip = np.where(inside, space.to_raw(space.to_unit(X)), X)
        self.memory.add(rows, round_trip, asked, foreign)
        return X

    @property
    def n_waiting(self) -> int:
        """The journal's rows that this run has not counted."""
        return 0 if self.journal is None else self.journal.n_waiting

    @property
    def replaying(self) -> bool:
        return self.n_waiting > 0

    def replay(self, batch: Batch, indices: Indices) -> bool:
        """Fill in these open rows from the journal, and tell whether it had them all."""
        assert self.journal is not None
        found, rows = self.journal.replayed(batch.X[indices])
        if found.any():
            batch.send(indices[found])
            self.fill(batch, indices[found], self._counted(rows))
        return bool(found.all())

    def rest_of_journal(self) -> tuple[Rows, Floats]:
        assert self.journal is not None
        rows, asked = self.journal.rest()
        return self._counted(rows), asked

    def _counted(self, rows: Rows) -> Rows:
        self.evaluator.n_eval += len(rows)
        self.n_replayed += len(rows)
        return rows
