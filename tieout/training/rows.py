"""Converts a head's output for one pool and period into the rows that a close reads."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.training.arrays import Array, Floats, constant


class NullSpaceRows(NamedTuple):
    """The inputs of the `null_space` site, each named as under `[inputs]` in the project file."""

    allocations: pd.DataFrame
    """`amount` is the particular solution `x_p`."""
    basis: pd.DataFrame
    """The entries of `N` that are not zero."""
    coordinates: pd.DataFrame
    """`u`, named `u1`, `u2` and so on."""


def softmax_rows(keys: pd.DataFrame, logits: Array, *, period: str, pool: str) -> pd.DataFrame:
    """Builds the allocations that the `softmax` site reads.

    Args:
        keys: A row for each line, with its dimensions.
        logits: The model's output, with one value for each line.
        period: The rows' period.
        pool: The rows' pool.

    Returns:
        The rows, with each logit as `amount`.

    Raises:
        ValueError: If the logits have another shape, or are not finite.
    """
    return _dated(keys, period, pool).assign(amount=_checked_values("logits", logits, (len(keys),)))


def null_space_rows(
    keys: pd.DataFrame,
    coordinates: Array,
    particular: Array,
    basis: Array,
    *,
    period: str,
    pool: str,
) -> NullSpaceRows:
    """Builds the three inputs that the `null_space` site reads.

    Args:
        keys: A row for each line, with its dimensions.
        coordinates: The model's output.
        particular: `x_p` as `null_space` returned it.
        basis: `N` as `null_space` returned it. A model's 32-bit copies will not do, because the
            site checks `AN = 0` and `Ax_p = b` to the accuracy of float64.
        period: The rows' period.
        pool: The rows' pool.

    Returns:
        The `allocations`, the `basis` and the `coordinates`.

    Raises:
        ValueError: If a shape is wrong, a value is not finite, or an array is not float64.
    """
    for name, value in (("particular solution", particular), ("basis", basis)):
        if not str(value.dtype).endswith("float64"):
            raise ValueError(
                f"The {name} is {value.dtype}, too coarse to tie. Pass the float64 array that "
                f"null_space returned."
            )
    count = basis.shape[-1]
    x_p = _checked_values("particular solution", particular, (len(keys),))
    N = _checked_values("basis", basis, (len(keys), count))
    u = _checked_values("coordinates", coordinates, (count,))
    names = np.array([f"u{number}" for number in range(1, count + 1)], dtype=str)
    line, column = np.nonzero(N)
    return NullSpaceRows(
        _dated(keys, period, pool).assign(amount=x_p),
        _dated(keys.iloc[line], period, pool).assign(
            coordinate=names[column], value=N[line, column]
        ),
        _dated(pd.DataFrame({"coordinate": names}), period, pool).assign(value=u),
    )


def _dated(keys: pd.DataFrame, period: str, pool: str) -> pd.DataFrame:
    dimensions = [column for column in keys.columns if column not in ("period", "pool")]
    rows = keys.reset_index(drop=True).assign(period=period, pool=pool)
    return rows[["period", "pool", *dimensions]]


def _checked_values(name: str, value: Array, shape: tuple[int, ...]) -> Floats:
    values = constant(value)
    if values.shape != shape:
        raise ValueError(
            f"The {name} of one pool in one period must have the shape {shape}, not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"Not every value of the {name} is finite. Did training diverge?")
    return values
