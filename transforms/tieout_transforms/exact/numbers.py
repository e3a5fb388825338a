"""Reads a column of floats and decimals as exact decimal digits."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints

MICRO = 10**6
"""Money is kept to a millionth of a minor unit until it is rounded."""

Column = pd.Series | Ints
"""Floats, or objects where a float would lose digits. A computed driver may have fractions."""

_FIFTEEN_DIGITS = Context(prec=15, rounding=ROUND_HALF_UP)
_SIXTY_DIGITS = Context(prec=60)
_TENS = np.array([float(f"1e{power}") for power in range(-9, 23)])
_ONE = 9  # where 10⁰ stands in _TENS


def floats(column: Column) -> Floats:
    """Returns a number column as float64, with NaN where it is empty."""
    if column.dtype == np.float64:
        return _cells(column)
    if column.dtype == object:
        first, same = _repeats(cells := _cells(column))
        return np.asarray(pd.Series(cells[first]).to_numpy(np.float64, na_value=np.nan)[same])
    return np.asarray(pd.Series(column).to_numpy(dtype=np.float64, na_value=np.nan))


def _repeats(cells: Ints) -> tuple[Index, Index]:
    """Returns one position of each distinct object, and which of those each cell is.

    A driver's fractions are repeated for every pool, and are slow to convert and to compare.
    """
    identities = np.fromiter(map(id, cells), np.int64, len(cells))
    _, first, same = np.unique(identities, return_index=True, return_inverse=True)
    return first, same


def _cells(column: Column) -> Ints:
    return np.asarray(column.values if isinstance(column, pd.Series) else column)


def read_money(column: Column, exponents: Ints) -> Ints:
    """Converts major units to millionths of a minor unit.

    A value that is not finite becomes zero.
    """
    if not len(column):
        return np.zeros(0, np.int64)
    return integers.in_blocks(_money, floats(column), _cells(column), exponents)


def _money(values: Floats, cells: Ints, exponents: Ints) -> Ints:
    digits, powers = _digits_and_powers(values, cells, exponents)
    shifts = powers + exponents + 6
    if (shifts > 0).any():
        digits = integers.multiply(digits, integers.powers_of_ten(np.maximum(shifts, 0)))
    if (shifts >= 0).all():
        return digits
    # Fifteen digits vanish in any larger division, and this keeps the divisor in int64.
    places = np.maximum(-shifts, 0)
    if integers.max_abs(places) > 18 and integers.max_abs(digits[shifts < 0]) < 10**16:
        places = np.minimum(places, 18)
    return integers.divide_rounding(digits, integers.powers_of_ten(places))


def read_digits(column: pd.Series, exponents: Ints | None = None) -> tuple[Ints, Index]:
    """Returns each number as `digits` and a `power` of ten, with no trailing zeros.

    `exponents` are given only for money.
    """
    exponents = np.full(len(column), -400) if exponents is None else exponents
    digits, powers = integers.in_blocks(_shortest, floats(column), _cells(column), exponents)
    return integers.narrow(digits), powers.astype(np.int64, copy=False)


def _shortest(values: Floats, cells: Ints, exponents: Ints) -> Ints:
    digits, powers = _digits_and_powers(values, cells, exponents)
    for step in (8, 4, 2, 1):
        shorter, rest = integers.divide(digits, 10**step)
        if (whole := rest == 0).any():
            digits, powers = np.where(whole, shorter, digits), powers + step * whole
    return np.stack([digits, np.where(digits == 0, 0, powers)])


def read_ratios(column: pd.Series, offsets: Index) -> tuple[Ints, Ints]:
    """Returns a numerator for each number, and for each run the whole number that divides them.

    That is a power of ten, unless the column has fractions.
    """
    sizes = offsets[1:] - offsets[:-1]
    if has_fractions(column):
        first, same = _repeats(_cells(column))
        ratios = map(Fraction.as_integer_ratio, read_fractions(column.iloc[first]))
        over, under = (np.array(side, object)[same] for side in zip(*ratios, strict=True))
        common = integers.narrow([math.lcm(*set(under[a:b])) for a, b in pairwise(offsets)])
        return integers.narrow(over * (np.repeat(common, sizes) // under)), common
    digits, powers = read_digits(column)
    lowest = np.zeros(len(sizes), np.int64)
    lowest[sizes > 0] = np.minimum(np.minimum.reduceat(powers, offsets[:-1][sizes > 0]), 0)
    numerators = integers.multiply(
        digits, integers.powers_of_ten(powers - np.repeat(lowest, sizes))
    )
    return numerators, integers.powers_of_ten(-lowest)


def has_fractions(column: pd.Series) -> bool:
    return column.dtype == object and Fraction in set(map(type, column.to_numpy()))


def read_fractions(column: pd.Series) -> list[Fraction]:
    """Returns each number exactly. One that is empty or not finite becomes zero."""
    found = column.tolist()
    others = [at for at, cell in enumerate(found) if not isinstance(cell, Fraction)]
    digits, powers = read_digits(column.iloc[others])
    for at, whole, power in zip(others, digits.tolist(), powers.tolist(), strict=True):
        found[at] = whole * Fraction(10) ** power
    return found


def as_decimal(number: Fraction) -> Decimal:
    """Returns a fraction to sixty digits, which is exact for any that a file can hold."""
    return _SIXTY_DIGITS.divide(*number.as_integer_ratio())


def _digits_and_powers(values: Floats, cells: Ints, exponents: Ints) -> tuple[Ints, Index]:
    """Returns each number's digits and power of ten.

    A float keeps 15 digits, or more to reach its minor unit. `values` are the `cells` as floats.
    """
    size = np.abs(values)
    usable = (size > 0) & (size < np.inf)
    plain = (size >= 1e-8) & (size < 1e15) & (cells.dtype != object)
    size = np.where(plain, size, 1.0)
    leading = np.floor(np.log10(size)).astype(np.int64)
    leading -= size < _TENS[leading + _ONE]
    powers = leading - 14
    plain &= powers <= -exponents
    digits: Ints = _rounded_product(size, _TENS[_ONE - powers])
    digits[values < 0] *= -1
    digits[~plain] = powers[~plain] = 0
    others = np.flatnonzero(usable & ~plain)
    if len(others):
        rest, known = cells[others].tolist(), dict[tuple[int, int], tuple[int, int]]()
        wanted = list(zip(map(id, rest), exponents[others].tolist(), strict=True))
        for key, cell in dict(zip(wanted, rest, strict=True)).items():
            known[key] = _digits_and_power(cell, key[1])
        other_digits, powers[others] = zip(*map(known.__getitem__, wanted), strict=True)
        digits = integers.with_values_at(digits, others, integers.narrow(list(other_digits)))
    return digits, powers


def _rounded_product(a: Floats, b: Floats) -> Index:
    """Returns the exact product of positive floats, to the nearest whole number with halves up."""
    product = a * b
    whole = np.floor(product + 0.5)
    # Only a product that was itself rounded to a half can be on the wrong side of one.
    # Dekker's (1971) splitting gives the sign of that rounding.
    halves = np.flatnonzero(whole - product == 0.5)
    if len(halves):
        (a1, a2), (b1, b2) = _split(a[halves]), _split(b[halves])
        whole[halves] -= (((a1 * b1 - product[halves]) + a1 * b2) + a2 * b1) + a2 * b2 < 0
    return whole.astype(np.int64)


def _split(values: Floats) -> tuple[Floats, Floats]:
    stretched = values * (2.0**27 + 1)
    high = stretched - (stretched - values)
    return high, values - high


def _digits_and_power(value: Any, exponent: int) -> tuple[int, int]:
    if isinstance(value, float):
        number = _FIFTEEN_DIGITS.create_decimal(Decimal(value))
        if number.adjusted() - 14 > -exponent:
            to_minor_unit = Context(number.adjusted() + 1 + exponent, ROUND_HALF_UP)
            number = to_minor_unit.create_decimal(repr(float(value)))
    else:
        number = as_decimal(value) if isinstance(value, Fraction) else Decimal(value)
    _, figures, power = number.as_tuple()
    significant = "".join(map(str, figures)).rstrip("0")
    sign = int(math.copysign(1, number))
    return sign * int(significant), int(power) + len(figures) - len(significant)
