"""pymoo's loop, one generation at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.termination import NoTermination

from pymoo_psl.algorithm import ask_tell, replay, results
from pymoo_psl.algorithm.interrupts import uninterrupted
from pymoo_psl.algorithm.termination import Limits, without_tolerances
from pymoo_psl.algorithm.views import Views
from pymoo_psl.core.budget import Budget


class Hooks(Views):
    """A generation is taken from the journal, evaluated here, or left to the caller of `ask`."""

    archive: Any
    #: The generations that `ask` has begun and `tell` has not ended.
    _open_generations = 0

    def _initialize(self) -> None:
        super()._initialize()
        self.is_initialized = True

    def has_next(self) -> bool:
        """False also once the caller of `ask` has been given all that the budget allows."""
        if self.problem is not None and not self.driver.evaluator.simulator.can_run:
            self._replay()
        if not super().has_next():
            return False
        return not (self.driver.caller.held and self.driver.waiting and self._spent)

    def next(self) -> None:
        """One generation, without the Population that would cost more than the step itself."""
        if type(self.evaluator) is not Evaluator or self.evaluator.callback is not None:
            return super().next()
        if not self._replayed():
            self._plan()
            with self._working():
                self.driver.evaluate()
            self._end_generation()
        return None

    def _replayed(self) -> bool:
        """Whether the journal had the next generation."""
        if not self.is_initialized:
            self._initialize()
        if not self.driver.records.replaying:
            return False
        self._plan()
        with self._working(), uninterrupted():
            replayed = replay.generation(self.driver)
        if replayed:
            self._end_generation()
        return replayed

    def _replay(self) -> None:
        """Go through the journal before a caller is asked for anything."""
        if self.driver.records.replaying:
            ask_tell.begin(self.driver)
            while not self.termination.has_terminated() and self._replayed():
                pass
            self._plan()
            if self.driver.training.finished and not self.termination.has_terminated():
                self._end_generation()

    def _end_generation(self) -> None:
        with self._working(), uninterrupted():  # plan now, so that the last batch is known as such
            self.driver.plan(self._budget(under_way=1))
        self._post_advance()
        if self.archive is not None:
            self.archive = self.archive.add(self.off)
        if self.termination.has_terminated():
            self.finalize()

    def _infill(self) -> Population:
        ask_tell.begin(self.driver)
        self._replay()
        self._plan()
        with self._working(), uninterrupted():
            infills = ask_tell.ask(self.driver, self._budget())
            self._open_generations += bool(len(infills))
        return infills

    _initialize_infill = _infill

    def _advance(self, infills: Population | None = None, **kwargs: Any) -> bool:
        """Whether a generation is over: its rows are back, or a later one has begun."""
        driver = self.driver
        with self._working(), uninterrupted():
            ask_tell.tell(driver, Population.empty() if infills is None else infills)
            driver.plan(self._budget())
            over = self._open_generations > driver.caller.holds_the_latest()
            over |= driver.training.finished and not self.termination.has_terminated()
            self._open_generations = max(0, self._open_generations - over)
        return over

    def _plan(self) -> None:
        """A finished run goes on if it has been given a larger budget, or has no termination."""
        driver, self.termination = self.driver, without_tolerances(self.termination)
        if driver.is_ready(self._budget()):
            return
        with self._working():
            if not driver.started:
                driver.start()
            with uninterrupted():
                ended = self.termination.has_terminated() or self._spent
                if driver.training.finished and not ended:
                    driver.training.resume()
                replay.catch_up(driver, self._budget())
                driver.plan(self._budget())

    def _budget(self, under_way: int = 0) -> Budget:
        generations = self.n_iter - 1 + self._open_generations + under_way
        rows, seconds = self.driver.n_spent, time.time() - self.start_time
        limits, size = Limits.of(self.termination), self.driver.task.batch_size
        return limits.left(rows, generations, seconds, size, self.driver.records.n_replayed)

    @property
    def _spent(self) -> bool:
        return not self._budget().affords(1)

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.evaluator.n_eval, self._views = self.driver.evaluator.n_eval, {}

    def _post_advance(self) -> None:
        endless = isinstance(self.termination, NoTermination)
        self.termination.force_termination |= self.driver.training.finished and not endless
        try:
            super()._post_advance()
        except BaseException:
            self.n_iter += 1  # the generation is done, whatever a callback raised
            raise

    def _finalize(self) -> None:
        if self.driver.batch is not None or self.driver.records.replaying:
            with self._working(), uninterrupted():
                self.driver.wrap_up(self._budget())
                replay.wrap_up(self.driver)
        self._views.pop("opt", None)
        results.judge(self.driver, self.pareto_set)
