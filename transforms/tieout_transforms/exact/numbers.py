"""Reads a column of floats and decimals as exact decimal digits."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints

MICRO = 10**6
"""Money is kept to a millionth of a minor unit until it is rounded."""

_BLOCK = 1 << 15  # rows that are read at a time, so that the work stays in the processor's cache
_FIFTEEN_DIGITS = Context(prec=15, rounding=ROUND_HALF_UP)
_TENS = np.array([float(f"1e{power}") for power in range(-9, 23)])
_ONE = 9  # where 10⁰ stands in _TENS


def floats(column: pd.Series) -> Floats:
    """A number column as float64, with NaN where it is empty."""
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def read_money(column: pd.Series, exponents: Ints) -> Ints:
    """Major units as millionths of a minor unit. Whatever is not a finite number reads as zero."""
    starts = range(0, max(len(column), 1), _BLOCK)
    blocks = (_money(column.iloc[at : at + _BLOCK], exponents[at : at + _BLOCK]) for at in starts)
    return np.concatenate(list(blocks))


def _money(column: pd.Series, exponents: Ints) -> Ints:
    digits, powers = _decimal(column, exponents)
    shifts = powers + exponents + 6
    digits = integers.multiply(digits, integers.powers_of_ten(np.maximum(shifts, 0)))
    if (shifts >= 0).all():
        return digits
    # Fifteen digits vanish in any larger division, and this keeps the divisor in int64.
    most = 18 if integers.largest(digits[shifts < 0]) < 10**16 else None
    return integers.divide_rounding(digits, integers.powers_of_ten(np.clip(-shifts, 0, most)))


def read_digits(column: pd.Series, exponents: Ints | None = None) -> tuple[Ints, Index]:
    """Numbers as `digits × 10^power`, with no trailing zeros. Only money has `exponents`."""
    digits, powers = _decimal(
        column, np.full(len(column), -400) if exponents is None else exponents
    )
    for step in (8, 4, 2, 1):
        shorter, rest = integers.divide(digits, 10**step)
        digits, powers = np.where(rest == 0, shorter, digits), powers + step * (rest == 0)
    return digits, np.where(digits == 0, 0, powers)


def read_ratios(column: pd.Series, offsets: Index) -> tuple[Ints, Ints]:
    """Numbers that are not money as a numerator a row over one power of ten for each run."""
    digits, powers = read_digits(column)
    sizes = np.diff(offsets)
    lowest = np.zeros(len(sizes), np.int64)
    np.minimum.at(lowest, np.repeat(np.arange(len(sizes)), sizes), powers)
    numerators = integers.multiply(
        digits, integers.powers_of_ten(powers - np.repeat(lowest, sizes))
    )
    return numerators, integers.powers_of_ten(-lowest)


def _decimal(column: pd.Series, exponents: Ints) -> tuple[Ints, Index]:
    """Each number as digits and a power of ten; a float to 15 digits, or to its minor unit."""
    values = floats(column)
    size = np.abs(values)
    usable = np.isfinite(size) & (size > 0)
    plain = usable & (size >= 1e-8) & (size < 1e15) & (column.dtype != object)
    size = np.where(plain, size, 1.0)
    leading = np.floor(np.log10(size)).astype(np.int64)
    leading -= size < _TENS[leading + _ONE]
    powers = leading - 14
    plain &= powers <= -exponents
    digits: Ints = _rounded_product(size, _TENS[_ONE - powers])
    digits = digits * np.where(plain, np.where(values < 0, -1, 1), 0)
    powers = np.where(plain, powers, 0)
    others = np.flatnonzero(usable & ~plain)
    if len(others):
        cells = zip(column.to_numpy()[others].tolist(), exponents[others].tolist(), strict=True)
        other_digits, powers[others] = zip(*(_one(*cell) for cell in cells), strict=True)
        digits = integers.placed(digits, others, integers.narrow(list(other_digits)))
    return digits, powers


def _rounded_product(a: Floats, b: Floats) -> Index:
    """The exact product of positive floats, to the nearest whole number with halves up."""
    product = a * b
    whole = np.floor(product + 0.5)
    # Only a product that was itself rounded to a half can be on the wrong side of one.
    # Dekker's (1971) splitting gives the sign of that rounding.
    halves = np.flatnonzero(whole - product == 0.5)
    (a1, a2), (b1, b2) = _split(a[halves]), _split(b[halves])
    whole[halves] -= (((a1 * b1 - product[halves]) + a1 * b2) + a2 * b1) + a2 * b2 < 0
    return whole.astype(np.int64)


def _split(values: Floats) -> tuple[Floats, Floats]:
    stretched = values * (2.0**27 + 1)
    high = stretched - (stretched - values)
    return high, values - high


def _one(value: Any, exponent: int) -> tuple[int, int]:
    if isinstance(value, float):
        number = _FIFTEEN_DIGITS.create_decimal(Decimal(value))
        if number.adjusted() - 14 > -exponent:
            to_minor_unit = Context(number.adjusted() + 1 + exponent, ROUND_HALF_UP)
            number = to_minor_unit.create_decimal(repr(float(value)))
    else:
        number = Decimal(value)
    _, figures, power = number.as_tuple()
    significant = "".join(map(str, figures)).rstrip("0")
    sign = int(math.copysign(1, number))
    return sign * int(significant), int(power) + len(figures) - len(significant)
