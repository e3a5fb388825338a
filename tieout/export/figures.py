"""Whole columns of amounts as decimals and as text, and back. No float is involved."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout_transforms.exact.integers import Ints

DECIMAL = pa.decimal128(25, 4)
"""Holds any int64 of minor units in any currency, none of which has more than four decimals."""


def as_decimals(minor: Ints, exponents: Ints) -> pa.Array:
    return pc.multiply(_whole(minor), _powers(4 - exponents)).view(DECIMAL)


def as_plain(minor: Ints, exponents: Ints) -> pa.Array:
    """As `money.plain` writes each: `-1234.50`."""
    whole, written = _whole(minor), pa.nulls(len(minor), pa.string())
    for exponent in np.unique(exponents).tolist():
        text = whole.view(pa.decimal128(19, exponent)).cast(pa.string())
        written = pc.if_else(exponents == exponent, text, written)
    return written


def as_plain_micro(micro: Ints, exponents: Ints) -> pa.Array:
    """As `money.plain_micro` writes each, which must fit int64: `-3.462`."""
    minor, rest = np.divmod(np.abs(micro), 10**6)
    tail = pc.ascii_rtrim(pc.ascii_lpad(pa.array(rest).cast(pa.string()), 6, "0"), "0")
    sign, point = pc.if_else(micro < 0, "-", ""), pc.if_else((exponents == 0) & (rest > 0), ".", "")
    return pc.binary_join_element_wise(sign, as_plain(minor, exponents), point, tail, "")


def sides(minor: Ints, unsigned: pa.Array) -> dict[str, pa.Array]:
    """Returns each amount under `debit` or `credit`, and nothing under the other.

    Zero is a debit.
    """
    return {
        "debit": pc.if_else(minor >= 0, unsigned, None),
        "credit": pc.if_else(minor < 0, unsigned, None),
    }


def parsed(cells: pa.Array) -> pa.Array:
    """Text as decimals, where an empty cell is zero."""
    return pc.if_else(pc.equal(cells, ""), "0", cells).cast(DECIMAL)


def net(debit: pa.Array, credit: pa.Array) -> pa.Array:
    return pc.subtract(debit.fill_null(0), credit.fill_null(0)).cast(DECIMAL)


def in_minor(decimals: pa.Array, exponents: Ints) -> Ints:
    """Raises `ArrowInvalid` if any is finer than its minor unit."""
    return np.asarray(pc.multiply(decimals, _powers(exponents)).cast(pa.int64()))


def _whole(numbers: Ints) -> pa.Array:
    return pa.array(numbers, pa.int64()).cast(pa.decimal128(19))


def _powers(exponents: Ints) -> pa.Array:
    return pa.array([10**power for power in range(5)], pa.decimal128(5)).take(exponents)
