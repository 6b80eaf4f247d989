"""Going through a journal's rows before anything is evaluated.

A rerun asks for the rows of the run that wrote the journal, and so ends as that would have. Once
it asks for another row, training is handed all that are left at once.
"""

from dataclasses import replace
from math import inf

from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.core.budget import Budget

SPENT = Budget(rows=0, may_stop=False)


def generation(driver: Driver) -> bool:
    """Take a generation from the journal, and tell whether it had all of it."""
    records, room = driver.records, driver.task.batch_size or inf
    driver.activity, replayed = "journal", False
    while (batch := driver.batch) is not None and room and not driver.waiting:
        indices = batch.open[: int(min(room, len(batch.open)))]
        if not (records.replaying and records.replay(batch, indices)):
            if records.replaying:  # workers may have finished later rows of the batch
                records.replay(batch, batch.open)
            _hand_over(driver)
            return False
        driver.note_last(batch.newest)
        room, replayed = room - len(indices), True
        if batch.complete:
            driver.close_batch()
    return replayed


def catch_up(driver: Driver, budget: Budget) -> None:
    """A journal with more rows than the budget takes its place, so that none of them is wasted."""
    records = driver.records
    if budget.timed or records.n_waiting <= budget.rows:
        return
    while records.replaying:
        driver.plan(replace(budget, rows=records.n_waiting, generations=inf))
        if not generation(driver):
            _hand_over(driver)


def wrap_up(driver: Driver) -> None:
    """For a run that has ended before its journal."""
    if driver.records.replaying:
        _hand_over(driver)
        # A finished mesh must be opened to take them in. A set on the models has none.
        if driver.training.finished and len(driver.training.state.front.nodes):
            driver.training.resume()
        driver.plan(SPENT)


def _hand_over(driver: Driver) -> None:
    if driver.records.replaying:
        driver.abandon()
        rows, asked = driver.records.rest_of_journal()
        driver.add_known(rows, asked)
        driver.training.state.rows += len(rows)
