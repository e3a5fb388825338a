"""Tunes every method on a task's validation examples, and scores it on those held out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.experiment.methods import Method, Training
from benchmarks.experiment.network import Fit, Trainer, forward
from benchmarks.experiment.tasks import Examples, Pool, Task
from tieout.training.arrays import Floats


class Score(NamedTuple):
    """One method on one task and seed. A miss is the worst of any identity in any example."""

    data: str
    lines: int
    identities: int
    method: str
    seed: int
    rate: float
    decay: float
    validation_error: float
    error: float
    """Root mean square, with each line in units of its spread: the loss that was trained on."""
    worst_line_percent: float
    """The largest part of the squared error that comes from any one line."""
    absolute_error_percent: float
    """`Σ|x − actual| / Σ actual`, in money."""
    negative_percent: float
    """How many lines are credits. No actual is."""
    miss: float
    """In major units, with the head in float64: the stand-in for the reals."""
    miss_float32: float
    """In major units, with the head in float32, as it was trained."""
    miss_cents: int
    """With each line of the float64 head rounded to the cent alone."""
    training_miss: float
    """As `miss`, on the training examples."""
    cpu_seconds: float
    """To train one network, without compiling: the median of the candidates."""


def score(task: Task, seed: int, trainer: Trainer, methods: Iterable[Method]) -> Iterator[Score]:
    pool, test = task.pool, task.test
    trained: dict[Training | None, list[Fit]] = {None: [Fit([], np.nan, np.nan, 0.0)]}
    for method in methods:
        if method.training and method.training not in trained:
            trained[method.training] = trainer.candidates(method.training, task, seed)
        fits = trained[method.training]
        errors = [
            _error(_predict(method, fit, task.validation, pool), task.validation, pool)
            for fit in fits
        ]
        fit = fits[int(np.nanargmin(errors))]
        x = _predict(method, fit, test, pool)
        squares = np.sum(((x - test.actual) / pool.spread) ** 2, axis=0)
        misallocated = np.sum(abs(x - test.actual) * test.total)
        cents = np.rint(100 * test.total * x) - np.rint(100 * test.total * test.actual)
        yield Score(
            data=task.data,
            lines=pool.A.shape[1],
            identities=task.identities,
            method=method.name,
            seed=seed,
            rate=fit.rate,
            decay=fit.decay,
            validation_error=float(np.nanmin(errors)),
            error=_error(x, test, pool),
            worst_line_percent=100 * squares.max() / squares.sum(),
            absolute_error_percent=100 * misallocated / test.total.sum(),
            negative_percent=100 * float(np.mean(x < 0)),
            miss=_miss(x, test, pool),
            miss_float32=_miss(_predict(method, fit, test, pool, np.float32), test, pool),
            miss_cents=int(np.abs(cents @ pool.A.T).max()),
            training_miss=_miss(_predict(method, fit, task.train, pool), task.train, pool),
            cpu_seconds=float(np.median([candidate.cpu_seconds for candidate in fits])),
        )


def _predict(
    method: Method, fit: Fit, examples: Examples, pool: Pool, precision: type = np.float64
) -> Floats:
    examples = Examples(*(column.astype(precision) for column in examples))
    pool = pool._replace(spread=pool.spread.astype(precision), size=pool.size.astype(precision))
    outputs = forward(fit.layers, examples.features) if fit.layers else None
    return np.asarray(method.head(outputs, examples, pool), dtype=np.float64)


def _error(x: Floats, examples: Examples, pool: Pool) -> float:
    return float(np.sqrt(np.mean(((x - examples.actual) / pool.spread) ** 2)))


def _miss(x: Floats, examples: Examples, pool: Pool) -> float:
    return float(np.abs((x @ pool.A.T - examples.b) * examples.total).max())
