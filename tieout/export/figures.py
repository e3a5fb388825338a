"""Converts columns of amounts between minor units, decimals and text, without floats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout_transforms.exact.integers import Ints

DECIMAL = pa.decimal128(25, 4)
"""Holds any int64 of minor units in any currency, none of which has more than four decimals."""


def as_decimals(minor: Ints, exponents: Ints) -> pa.Array:
    return pc.multiply(_whole(minor), _powers(4 - exponents)).view(DECIMAL)


def as_text(minor: Ints, exponents: Ints) -> pa.Array:
    """Formats amounts in minor units as plain decimal text, such as `-1234.50`."""
    whole, written = _whole(minor), pa.nulls(len(minor), pa.string())
    for exponent in np.unique(exponents).tolist():
        text = whole.view(pa.decimal128(19, exponent)).cast(pa.string())
        written = pc.if_else(exponents == exponent, text, written)
    return written


def micro_as_text(micro: Ints, exponents: Ints) -> pa.Array:
    """Formats amounts in millionths of a minor unit as plain decimal text, such as `-3.462`.

    They must fit in int64.
    """
    minor, rest = np.divmod(np.abs(micro), 10**6)
    tail = pc.ascii_rtrim(pc.ascii_lpad(pa.array(rest).cast(pa.string()), 6, "0"), "0")
    sign, point = pc.if_else(micro < 0, "-", ""), pc.if_else((exponents == 0) & (rest > 0), ".", "")
    return pc.binary_join_element_wise(sign, as_text(minor, exponents), point, tail, "")


def sides(minor: Ints, unsigned: pa.Array) -> dict[str, pa.Array]:
    """Returns each amount under `debit` or `credit`, and nothing under the other.

    Zero is a debit.
    """
    return {
        "debit": pc.if_else(minor >= 0, unsigned, None),
        "credit": pc.if_else(minor < 0, unsigned, None),
    }


def parse_decimals(cells: pa.Array) -> pa.Array:
    """Parses text as decimals. An empty cell is zero."""
    return pc.if_else(pc.equal(cells, ""), "0", cells).cast(DECIMAL)


def net(debit: pa.Array, credit: pa.Array) -> pa.Array:
    return pc.subtract(debit.fill_null(0), credit.fill_null(0)).cast(DECIMAL)


def in_minor(decimals: pa.Array, exponents: Ints) -> Ints:
    """Converts decimals to minor units.

    Raises `ArrowInvalid` if any is finer than its minor unit.
    """
    return np.asarray(pc.multiply(decimals, _powers(exponents)).cast(pa.int64()))


def _whole(numbers: Ints) -> pa.Array:
    return pa.array(numbers, pa.int64()).cast(pa.decimal128(19))


def _powers(exponents: Ints) -> pa.Array:
    return pa.array([10**power for power in range(5)], pa.decimal128(5)).take(exponents)
