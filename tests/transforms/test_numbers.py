"""The integer kernels and the reading of floats, against Python's own exact arithmetic."""

import random
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.reference import half_away
from tieout_transforms.exact import integers, money, numbers


@pytest.mark.parametrize(
    "bits", [(10, 10, 10), (45, 45, 45), (54, 55, 59), (61, 61, 61), (90, 20, 70), (55, 55, 3)]
)
def test_scaling_is_exact_at_any_size(bits):
    dice = random.Random(sum(bits))
    a, b = ([dice.randrange(-(2**n), 2**n) for _ in range(3000)] for n in bits[:2])
    c = [dice.randrange(2 ** (bits[2] - 3), 2 ** bits[2]) for _ in a]
    quotient, rest = integers.multiply_divide(*map(integers.narrow, (a, b, c)))
    expected = [divmod(x * y, z) for x, y, z in zip(a, b, c, strict=True)]
    assert list(zip(quotient.tolist(), rest.tolist(), strict=True)) == expected


def test_sums_do_not_overflow():
    values = [2**61 + 1] * 9 + [-(2**61)] * 2
    found = integers.sums(integers.narrow(values), np.array([0, 0, 9, 11]))
    assert found.tolist() == [0, 9 * (2**61 + 1), -(2**62)]


def test_a_float_is_read_to_fifteen_digits():
    dice = np.random.default_rng(1)
    values = dice.uniform(-1, 1, 30_000) * 10.0 ** dice.integers(-12, 13, 30_000)
    tens = 10.0 ** np.arange(-9, 13)
    values = np.concatenate([values, tens, np.nextafter(tens, 0), tens * (1 - 6e-16), [0, 5e-324]])
    as_read = [Fraction(Context(15, ROUND_HALF_UP).create_decimal(Decimal(v))) for v in values]

    digits, powers = numbers.read_digits(pd.Series(values))
    assert [
        d * Fraction(10) ** p for d, p in zip(digits.tolist(), powers.tolist(), strict=True)
    ] == as_read
    micro = numbers.read_money(pd.Series(values), np.full(len(values), 2))
    assert micro.tolist() == [half_away(each * 10**8) for each in as_read]


@pytest.mark.parametrize(
    ("value", "exponent", "expected"),
    [
        (4812599.9999999995, 2, "4812600.00"),
        (12345678901234.56, 2, "12345678901234.56"),
        (123456789012.3456, 4, "123456789012.3456"),
        (1.23456789012345e17, 0, "123456789012345000"),
        (Decimal("999999999999999.99"), 2, "999999999999999.99"),
        (Decimal("-0.000000005"), 2, "-0.00000001"),
    ],
)
def test_money_keeps_its_minor_units(value, exponent, expected):
    (micro,) = numbers.read_money(pd.Series([value]), np.array([exponent]))
    assert money.decimal_text_micro(micro, exponent) == expected


def test_minor_units_come_from_iso_4217_or_the_project():
    codes = ["USD", "JPY", "IQD", "HUF", "CLF", "XAU", "ZZZ"]
    assert [money.exponent_of(code, {}) for code in codes] == [2, 0, 3, 2, 4, None, None]
    assert money.exponent_of("ZZZ", {"ZZZ": 3}) == 3


@pytest.mark.parametrize("bits", [60, 61, 62, 63, 64])
def test_products_are_exact_when_the_largest_factors_are_in_different_rows(bits):
    a, b = [-(2**40) - 1, 3, 0], [2 ** (bits - 40) - 1, 2**59, 2**61]
    found = integers.multiply(integers.narrow(a), integers.narrow(b))
    assert found.tolist() == [x * y for x, y in zip(a, b, strict=True)]
    assert (found.dtype == object) == (bits > 62)
