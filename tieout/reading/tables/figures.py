"""A file's figures as whole numbers, with the rounding that their digits allow."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.numbers import EXACT
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.sums import Rounding, adds_up
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.tables import PERCENT, stored_as_float32

_FLOAT_DIGITS, _FLOAT32_DIGITS = 13, 6
"""How many digits of a sum of floats can be trusted."""


@dataclass(frozen=True)
class Figures:
    """One value for each row of a file, in units of 10^`power`."""

    net: Ints
    debits: Ints | None
    """The debits alone, if the file has a debit and a credit column."""
    known: Mask
    """Whether the row has a figure that could be read."""
    power: int
    rounding: Rounding
    may_be_shares: bool

    @classmethod
    def of(cls, file: FileRows, spec: InputSpec, name: str) -> Self:
        """Returns the figures of the column of that name."""
        columns = [file.rows[name], *([] if file.debits is None else [file.debits])]
        values = floats(columns[0])
        known = np.isfinite(values)
        is_money = bool(spec.money) and PERCENT not in file.rows
        exponents = {-(each or 0) for each in _exponents(file, spec)} if is_money else {-2}
        read = [numbers.read_digits(each, np.full(len(each), -min(exponents))) for each in columns]
        scale = spec.options.scale.adjusted() if spec.options.scale else 0
        written = 0 if PERCENT in file.rows else file.decimals_written
        shown = min([scale - written, *(int(p[d != 0].min(initial=scale)) for d, p in read)])
        power, minor = shown, max(exponents)
        if shown < min(exponents):
            # Finer than a minor unit, the last digits may be the noise of floats.
            trusted = _FLOAT32_DIGITS if stored_as_float32(name) in file.rows else _FLOAT_DIGITS
            gross = max(float(np.abs(values[known]).clip(max=1e100).sum()), 1e-9)
            power = max(shown, math.floor(math.log10(gross)) - trusted)
            power = power if trusted == _FLOAT32_DIGITS else min(power, min(exponents) - 1)
            rounding = Rounding(1, 10 ** max(minor - power, 0))
        elif is_money:
            rounding = Rounding(0 if shown in exponents else 1)
        else:
            rounding = Rounding(1, of_counts=shown >= 0)
        whole = [_in_units(digits, powers - power) for digits, powers in read]
        debits = whole[1] if file.debits is not None else None
        return cls(whole[0], debits, known, power, rounding, name == spec.schema.share)

    def agree(self, totals: Positions, net: Ints, debits: Ints, rows: Ints) -> Mask:
        """Returns whether the rows at `totals` state these sums of so many rows.

        A total with both a debit and a credit must state each. One with a single figure may state
        the net.
        """
        stated, rounding = self.net[totals], self.rounding
        if self.may_be_shares and not rounding.row:
            # Shares such as 0.33 look like cents, and were rounded all the same.
            one = 10**-self.power
            rounding = Rounding(((stated == one) | (stated == 100 * one)).astype(np.int64))
        as_net = adds_up(stated, net, rows, rounding)
        if self.debits is None:
            return as_net
        debit, credit = self.debits[totals], self.debits[totals] - stated
        as_sides = adds_up(debit, debits, rows, rounding)
        as_sides &= adds_up(credit, debits - net, rows, rounding)
        return np.asarray(as_sides | (as_net & ((debit == 0) | (credit == 0))), bool)

    @cached_property
    def nonzero(self) -> Mask:
        found = self.net != 0
        return np.asarray(found if self.debits is None else found | (self.debits != 0), bool)

    def format_sum(self, rows: Positions) -> str:
        """Returns the sum of some rows, for a message."""

        def figure(units: int) -> str:
            return f"{Decimal(int(units)).scaleb(self.power, EXACT):,f}"

        net = self.net[rows].sum()
        if self.debits is None:
            return figure(net)
        debits = self.debits[rows].sum()
        return f"{figure(debits)} debit and {figure(debits - net)} credit"


def _exponents(file: FileRows, spec: InputSpec) -> list[int | None]:
    """Returns the decimals of each currency that the file may be in."""
    stated = keys.text(file.rows, "currency").categories.str.upper().tolist()
    known = spec.conventions.minor_units
    return [money.exponent_of(code, known) for code in stated or [spec.currency]]


def _in_units(digits: Ints, powers: Ints) -> Ints:
    """Returns `digits × 10^powers` to the nearest whole number, in a type that can hold any sum of
    them."""
    whole = integers.multiply(digits, integers.powers_of_ten(np.maximum(powers, 0)))
    if (powers < 0).any():
        whole = integers.divide_rounding(whole, integers.powers_of_ten(np.maximum(-powers, 0)))
    return whole if integers.max_abs(whole) * len(whole) < 2**60 else whole.astype(object)
