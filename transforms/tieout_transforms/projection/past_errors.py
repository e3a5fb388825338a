"""Estimates weights from the model's errors in earlier periods."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note, join_names

_MIN_PERIODS = 3
_LEAST_INTENSITY = 1e-6  # with none, fewer periods than rows give a singular covariance


@dataclass(frozen=True)
class PastErrors:
    """The model's past errors for each row, in major units."""

    values: Floats
    """Rows by periods, latest first. NaN where one is missing, and for rows with too few."""
    mean_squares: Floats
    """Each row's mean squared error, or its stand-in."""
    notes: tuple[Note, ...]


def errors_of(pools: PoolBatch, most: int) -> PastErrors:
    """Returns the model's errors in up to `most` of each pool's earlier periods that have
    actuals."""
    predictions, actuals = _past_matrices(pools, most)
    values = predictions - actuals
    known = ~np.isnan(values)
    pool = pools.pool
    periods, filled = np.zeros(len(pools), np.int64), pools.sizes > 0
    periods[filled] = np.logical_or.reduceat(known, pools.offsets[:-1][filled]).sum(axis=1)
    pools.refuse(
        (periods < _MIN_PERIODS) & (pools.sizes > 0),
        lambda p: (
            f"its weights need at least {_MIN_PERIODS} earlier periods with both model output "
            f"and actuals, and it has {periods[p]}. Add that history, or give it a stack with "
            'weights = "proportional" until it has one.'
        ),
    )
    counts = known.sum(axis=1)
    short = counts < _MIN_PERIODS
    squares = _sequential_row_sums(np.where(known, values**2, 0)) / np.maximum(counts, 1)
    sizes = _sequential_row_sums(np.where(known, np.abs(predictions), 0)) / np.maximum(counts, 1)
    telling = ~short & (sizes > 0) & (squares > 0)
    relative = pd.Series(np.sqrt(squares[telling]) / sizes[telling]).groupby(pool[telling]).median()
    typical = relative.reindex(range(len(pools)), fill_value=1.0).to_numpy()
    stand_ins = (typical[pool] * numbers.floats(pools.rows["amount"])) ** 2
    gaps, still = pools.sums(~short & (counts < periods[pool])), pools.sums(~short & (squares == 0))

    notes = []
    for p in range(len(pools)):
        treated = (
            f"Weights come from {periods[p]} earlier periods. Lines that lack some of them, and "
            f"use the rest: {gaps[p]}. Lines that were always right, and do not move: {still[p]}."
        )
        notes.append(Note("history", pools.name(p), treated))
        rows = pools.offsets[p] + np.flatnonzero(short[pools.offsets[p] : pools.offsets[p + 1]])
        if len(rows):
            names = join_names([pools.label(row) for row in rows[:7]] + [""] * (len(rows) - 7))
            message = (
                f"fewer than {_MIN_PERIODS} earlier errors are known for {names}, so the pool's "
                f"typical relative error of {typical[p]:.2%} stands in."
            )
            notes.append(Note("short_history", pools.name(p), message))
    values[short] = np.nan
    return PastErrors(values, np.where(short, stand_ins, squares), tuple(notes))


def _sequential_row_sums(values: Floats) -> Floats:
    """Sums each row from left to right, so that padding for other pools cannot change the
    result."""
    return np.asarray(reduce(np.add, values.T))


def shrunk_covariance(errors: PastErrors) -> tuple[Floats, Floats, float]:
    """Estimates MinT's covariance as `diag(d) + F·F'`, with its intensity λ.

    This is the estimator of Schäfer and Strimmer (2005): `W = λ·diag(R'R/T) + (1 − λ)·R'R/T`, with
    `λ = Σ var(rᵢⱼ) / Σ rᵢⱼ²` over the correlations off the diagonal. Both sums need only T×T
    products. A missing error adds nothing to a covariance, and each variance is the mean over the
    errors that exist.
    """
    values = errors.values[:, ~np.isnan(errors.values).all(axis=0)]
    periods = values.shape[1]
    if periods < _MIN_PERIODS:
        return errors.mean_squares, np.zeros((len(values), 0)), 1.0
    deviations = np.sqrt(errors.mean_squares)
    standard = np.nan_to_num(values) / np.where(deviations > 0, deviations, 1)[:, None]
    squares = standard**2
    of_squares = (squares.sum(axis=0) ** 2).sum() - (squares**2).sum()
    of_products = ((standard.T @ standard) ** 2).sum() - (squares.sum(axis=1) ** 2).sum()
    spread = (of_squares - of_products / periods) / (periods * (periods - 1))
    size = of_products / periods**2
    intensity = float(np.clip(spread / size, _LEAST_INTENSITY, 1)) if size > 1e-12 else 1.0
    own = 1 - (1 - intensity) * squares.sum(axis=1) / periods
    factor = np.sqrt((1 - intensity) / periods) * deviations[:, None] * standard
    return errors.mean_squares * own, factor, intensity


def _past_matrices(pools: PoolBatch, most: int) -> tuple[Floats, Floats]:
    """Returns the earlier predictions and actuals, each as a matrix of rows by periods."""
    columns, dated = ["pool", *pools.data.dimensions], ["pool", "period"]
    predicted, actual = pools.related("past_allocations"), pools.related("past_actuals")
    if (subtotals := keys.is_subtotal(actual, pools.data.dimensions)).any():
        actual = actual[~subtotals]
    calendar = actual.iloc[keys.runs_of(actual, dated)[:-1]]
    ages = calendar.groupby("pool", observed=True).cumcount(ascending=False).to_numpy()
    calendar, ages = calendar[ages < most], ages[ages < most]

    def laid_out(past: pd.DataFrame, row: Index, count: int) -> Floats:
        """Pivots past rows into a matrix.

        Rows with no place go to a spare row or column, which is dropped.
        """
        months = keys.runs_of(past, dated)
        age = np.append(ages, -1)[keys.lookup(past.iloc[months[:-1]], calendar, dated)]
        table = np.full((count + 1, ages.max(initial=0) + 2), np.nan)
        table[row, np.repeat(age, np.diff(months))] = numbers.floats(past["amount"])
        return table[:-1, :-1]

    first, line = keys.group_rows(actual, columns)
    then = actual.iloc[first]
    by_line = laid_out(actual, line, len(then))
    none = np.full((1, by_line.shape[1]), np.nan)
    actuals = np.vstack([by_line, none])[keys.lookup(pools.rows, then, columns)]
    if (subtotals := ~pools.is_line).any():
        # A subtotal's actual also counts the lines that it had then and has no longer.
        members = keys.membership(pools.rows[subtotals], then, columns)
        known = ~np.isnan(by_line)
        sums = members @ np.where(known, by_line, 0)
        actuals[subtotals] = np.where(members @ known.astype(np.float64) > 0, sums, np.nan)
    return laid_out(predicted, keys.lookup(predicted, pools.rows, columns), len(actuals)), actuals
