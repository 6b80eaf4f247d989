"""A run whose rows are evaluated by the caller, and come back in any order, late or never."""

from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_psl.algorithm.driver import Driver
from pymoo_psl.algorithm.neural_runs import check_values_suffice
from pymoo_psl.core.budget import Budget
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.surrogate.candidates import varied


def begin(driver: Driver) -> None:
    """From now on only values come back, and no gradients."""
    check_values_suffice(driver.problem)
    driver.evaluator.leave_to_caller()
    if driver.batch is not None and driver.batch.route is not None:
        driver.abandon()


def ask(driver: Driver, budget: Budget) -> Population:
    """The next rows for the caller, who may still hold earlier ones."""
    batch = _spare_rows(driver, budget) if driver.waiting else driver.batch
    while batch is None and driver.waiting and budget.affords(1):
        driver.close_batch()
        driver.plan(budget)
        batch = None if driver.waiting else driver.batch
    if batch is None:
        return Population.empty()
    driver.activity, indices = driver.training.activity, batch.open[: driver.task.batch_size]
    batch.send(indices)
    return driver.caller.hand_out(batch, indices)


def _spare_rows(driver: Driver, budget: Budget) -> Batch | None:
    """A descent would lose its step with the late rows, so idle workers get variations of the best
    solutions, until one of those is back sooner."""
    request, awaited, training = driver.request, driver.batch, driver.training
    if request is None or awaited is None:
        return None
    needs_all = request.gradients or request.calibrate or training.activity == "link"
    k = int(min(driver.task.batch_size or awaited.n_needed - awaited.n_filled, budget.rows))
    if awaited.overtaken or not needs_all or not k:
        return None
    space, rng, best = driver.evaluator.space, driver.spare_rng, training.standing().best
    Z = varied(best.Z, k, space, rng) if len(best) else space.sample(k, rng)
    batch = driver.records.prepared(Batch(space.to_raw(Z), spare_for=awaited))
    driver.n_spare += len(batch.open)
    return batch if len(batch.open) else None


def tell(driver: Driver, infills: Population | Individual) -> None:
    tickets, told = driver.caller.match(infills, driver.evaluator.space)
    driver.evaluator.n_eval += len(told)
    for batch, indices, rows in driver.caller.take_back(tickets, told):
        rows = driver.records.written(rows, batch, indices)
        if batch is driver.batch:
            driver.fill(batch, indices, rows)
            continue
        if batch.spare_for is not None:
            batch.spare_for.overtaken = True
        driver.add_known(rows, batch.X[indices])
    if driver.batch is not None and driver.batch.complete:
        driver.close_batch()
