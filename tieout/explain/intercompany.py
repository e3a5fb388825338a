"""Explains a charge to another entity: its cost, mark-up, exchange rate and local amount."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from tieout.explain.posted_pool import PostedPool
from tieout.explain.steps import Step
from tieout.ledger.rate_use import PeriodRates, RateUse
from tieout_transforms import journal_schema
from tieout_transforms.exact import money
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.options import parts_per_billion
from tieout_transforms.problems import pluralise


@dataclass(frozen=True)
class Charged:
    """The cost and mark-up of some lines in the pool's currency, and their amount in the
    receiver's."""

    lines: int
    cost_minor: int
    markup_minor: int
    local_minor: int

    @property
    def charge_minor(self) -> int:
        return self.cost_minor + self.markup_minor


@dataclass(frozen=True)
class IntercompanyCharge:
    """A pool's charge to another entity.

    Its amounts have the signs of this posting's lines, so a reversal mirrors its original.
    """

    kind: str
    """The kind of the line that is explained."""
    provider: str
    receiver: str
    currency: str
    exponent: int
    local_currency: str
    local_exponent: int
    markup: Fraction
    rate: RateUse | None
    """The exchange rate, or None if both entities have the same currency."""
    whole: Charged
    """All that the pool charges the receiver."""
    part: Charged
    """The explained line alone. For an intercompany row, it is the whole."""

    @property
    def percentage(self) -> str:
        return f"{Decimal(self.markup.numerator * 100) / self.markup.denominator:f}%"

    def steps(self) -> list[Step]:
        """Returns the steps from the line's cost to its local amount.

        For an intercompany row, they end at that row's amount.
        """
        part, sign = self.part, -1 if self.kind in ("due_to", "markup") else 1
        cost, markup = (sign * MICRO * each for each in (part.cost_minor, part.markup_minor))
        if self.kind == "markup":
            exact = round(cost * self.markup)
            name = f"{self.percentage} of {self._pool(sign * part.cost_minor)}"
            return [Step(name, None, exact), Step("Rounding", markup - exact, markup)]
        steps = []
        if self.kind in journal_schema.INTERCOMPANY:
            steps.append(Step(f"Cost of {pluralise(part.lines, 'line')}", None, cost))
        if self.markup:
            steps.append(Step(f"Mark-up ({self.percentage})", markup, cost + markup))
        if self.rate and self.kind != "due_from":
            exact, local = sign * self._converted_micro(part), sign * part.local_minor * MICRO
            books = self.local_currency, self.local_exponent
            steps.append(Step(f"Rate ({self.rate.how})", None, exact, books))
            steps.append(Step("Rounding", local - exact, local, books))
        return steps

    def reasons(self) -> list[str]:
        whole, part = self.whole, self.part
        shared = whole.lines > 1 and self.kind not in journal_schema.INTERCOMPANY
        found = [
            f"The pool belongs to {self.provider}, and charges {self.receiver} a cost of "
            f"{self._pool(whole.cost_minor)} in {pluralise(whole.lines, 'line')}."
        ]
        if self.markup:
            found[0] += (
                f" The mark-up of {self.percentage} on that is rounded once, to "
                f"{self._pool(whole.markup_minor)}, and is income of {self.provider}."
            )
        if self.markup and shared:
            exact = money.format_micro(round(part.cost_minor * MICRO * self.markup), self.exponent)
            found[0] += (
                f" The lines get it by largest remainder: this one's {exact} becomes "
                f"{self._pool(part.markup_minor)}."
            )
        if rate := self.rate:
            quotes = " and ".join(f"{each.words} ({each.place})" for each in rate.quotes)
            how = {"direct": "directly from", "inverse": "the inverse of"}.get(
                rate.kind, f"the cross through {rate.through} of"
            )
            exact = money.format_micro(self._converted_micro(whole), self.local_exponent)
            found.append(
                f"1 {self.currency} buys {rate.display} {self.local_currency}, {how} "
                f"{quotes}. The charge of {self._pool(whole.charge_minor)} is converted once, to "
                f"{exact}, and rounded to {self._local(whole.local_minor)}."
            )
            if shared:
                found[-1] += (
                    " The lines get that by largest remainder, and this one has "
                    f"{self._local(part.local_minor)}."
                )
        return [
            *found,
            f"So {self.provider} has {self._pool(whole.charge_minor)} due from {self.receiver}, "
            f"and {self.receiver} has {self._local(whole.local_minor)} due to {self.provider}.",
        ]

    def _converted_micro(self, charged: Charged) -> int:
        shift = Fraction(10) ** (self.local_exponent - self.exponent)
        return round(charged.charge_minor * MICRO * shift * (self.rate.value if self.rate else 1))

    def _pool(self, minor: int) -> str:
        return f"{money.format_minor(minor, self.exponent)} {self.currency}"

    def _local(self, minor: int) -> str:
        return f"{money.format_minor(minor, self.local_exponent)} {self.local_currency}"


def intercompany_charge(pool: PostedPool, position: int) -> IntercompanyCharge | None:
    """Returns the intercompany charge that a line is part of, or None if it stays within the pool's
    entity."""
    line = pool.line(position)
    if not line.get(journal_schema.COUNTERPARTY):
        return None
    provider, receiver = parties(line)
    own = np.asarray(journal_schema.ENTITY.of(pool.rows) == receiver)
    rows = np.flatnonzero(own & ~journal_schema.of_kind(pool.rows, *journal_schema.INTERCOMPANY))
    first = pool.line(int(rows[0]))

    def charged(chosen: list[int]) -> Charged:
        cost, charge, local = (
            sum(pool.rows[name].iloc[chosen].tolist())
            for name in ("posted_minor", journal_schema.CHARGE, journal_schema.LOCAL)
        )
        return Charged(len(chosen), cost, charge - cost, local)

    whole, local = charged(rows.tolist()), first[journal_schema.LOCAL_CURRENCY]
    return IntercompanyCharge(
        line["kind"],
        provider,
        receiver,
        line["currency"],
        pool.exponent,
        local,
        first[journal_schema.LOCAL_EXPONENT],
        Fraction(
            parts_per_billion(pool.record.settings["stacks"][pool.stack_name]["markup"]) or 0, 10**9
        ),
        PeriodRates(pool.posting.inputs("rates")).used(line["currency"], local),
        whole,
        whole if line["kind"] in journal_schema.INTERCOMPANY else charged([position]),
    )


def parties(line: dict[str, Any]) -> tuple[str, str]:
    """Returns the provider and the receiver of the charge that a row is about."""
    books, other = line[journal_schema.ENTITY], line[journal_schema.COUNTERPARTY]
    return (books, other) if line["kind"] in ("due_from", "markup") else (other, books)
