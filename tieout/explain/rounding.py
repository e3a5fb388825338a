"""Explains why a line did or did not get a spare minor unit.

The ledger keeps each exact amount to a millionth of a minor unit, and rounding saw further digits.
So a rule is given as the reason only where the recorded figures bear it out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from tieout.explain.posted_pool import PostedPool
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import join_names
from tieout_transforms.rounding.remainders import ranking

Rule = Literal[
    "whole", "rank", "tie", "further_digits", "half_up", "half_even", "bound", "together", "loop"
]


@dataclass(frozen=True)
class RoundingExplanation:
    """How one line was rounded, in figures and in words."""

    rule: Rule
    words: str
    exact_micro: int
    step_minor: int
    remainder_micro: int
    """How far the exact amount lies above the whole step below it."""
    went_up: bool
    rank: int | None = None
    """Its remainder's place from the largest, after the tie rules, where that can be told."""
    spare: int | None = None
    """How many of the pool's lines went up. In a loop, this and `rank` are among the lines that
    were rounded to one sum."""


def explain_rounding(pool: PostedPool, position: int) -> RoundingExplanation:
    """Explains the rounding of an allocation line, in the pool as it was first booked."""
    lines = _Lines(pool, position)
    method = pool.stack.rounding if pool.stack.price is None else "half_up"
    exact, remainder = int(lines.exact[position]), int(lines.remainders[position])
    posted, up = int(lines.posted[position]), bool(lines.up[position])
    figures = exact, lines.step, remainder, up
    unit, now, then = (
        lines.format_minor(lines.step),
        lines.format_minor(posted),
        lines.format_micro(exact),
    )
    if posted * MICRO == exact and not remainder:
        return RoundingExplanation(
            "whole", f"{now} is a multiple of {unit}, so nothing was rounded.", *figures
        )

    below = lines.format_minor((exact - remainder) // MICRO)
    start = f"{then} is {below} plus a remainder of {lines.format_micro(remainder)}."
    if lines.step > 1:
        start = f"Lines are charged in steps of {unit} (round_to). {start}"
    if lines.bound[position]:
        why = "Its min, max or fixed amount rules out a step next to that"
        return RoundingExplanation("bound", f"{start} {why}, so it is charged {now}.", *figures)
    if method != "largest_remainder":
        why = _half_rule_words(
            method, 2 * remainder - lines.step * MICRO, up, exact < 0, posted // lines.step
        )
        words = f"{start} Each line is rounded alone ({method}). {why}, to {now}."
        rest = "Rounding differences" if pool.stack.price is None else "The recovery"
        return RoundingExplanation(method, f"{words} {rest} takes the odd amounts.", *figures)

    rank: int | None = int(np.argmax(lines.order == position)) + 1
    spare = int(lines.up[lines.order].sum())
    ranked = f"This remainder ranks {rank:,} of {len(lines.order):,}"
    if pool.loop:
        start = f"{start} {_in_loop(lines, position)}"
    if pool.loop and len(lines.order) == 1:
        rule: Rule = "loop"
        words = f"{start} It went {'up' if up else 'down'} to {now}."
    elif not pool.loop and (lines.have_rules or not lines.follow_rank):
        rule = "together"
        words = (
            f"{start} The pool has subtotals, identities or limits that rounding must keep, so its "
            f"lines are rounded together, and rank alone does not decide. {ranked}, and the line "
            f"went {'up' if up else 'down'} to {now}."
        )
    else:
        rule, tie = _tie(lines, position)
        if rule == "further_digits":
            rank, ranked = None, f"This one was {'' if up else 'not '}among them"
        words = (
            f"{start} Rounding {'those' if pool.loop else 'all'} lines down leaves "
            f"{lines.format_minor(spare * lines.step)} to hand out, {unit} each, largest remainder "
            f"first. {tie}{ranked}, so the line "
            f"{'got' if up else 'did not get'} a spare {unit}: {now}."
        )
    return RoundingExplanation("loop" if pool.loop else rule, words, *figures, rank, spare)


def _in_loop(lines: "_Lines", position: int) -> str:
    """Returns how a loop came to the sum that this line is part of."""
    pool, count = lines.pool, len(lines.order)
    receiver = pool.line(position)[journal_schema.RECEIVED_BY]
    where = f"to {receiver}" if receiver in pool.loop else "out of the loop"
    words = (
        f"The pool is in a loop with {join_names(pool.loop)}. What each charges another, and the "
        "sum of its other lines, are rounded together so that every pool clears."
    )
    if count == 1:
        return f"{words} This is the pool's only line {where}."
    total = lines.format_minor(sum(lines.posted[lines.order].tolist()))
    return f"{words} That gives {total} for the pool's {count:,} lines {where}."


def _half_rule_words(method: str, beyond_half: int, up: bool, negative: bool, steps: int) -> str:
    way = "up" if up else "down"
    if beyond_half:
        return f"That is {'more' if beyond_half > 0 else 'less'} than half, so it went {way}"
    if up != negative if method == "half_up" else steps % 2 == 0:
        goal = "away from zero" if method == "half_up" else "to the even neighbour"
        return f"That is half, and halves go {goal}"
    return f"That is half as recorded, and its digits beyond those kept took it {way}"


def _tie(lines: "_Lines", position: int) -> tuple[Rule, str]:
    """Returns how lines with this remainder were told apart, if only some of them went up."""
    equal = lines.order[lines.remainders[lines.order] == lines.remainders[position]]
    up = lines.up[equal]
    if up.all() or not up.any():
        return "rank", ""
    shared = f"{len(equal):,} lines have this remainder, to the digits kept, and {up.sum():,} of "
    if (up[1:] > up[:-1]).any():
        return "further_digits", f"{shared}them went up: their further digits set the order. "
    rule = "among equal remainders the larger amount goes first"
    twins = lines.up[equal[lines.exact[equal] == lines.exact[position]]]
    if twins.any() and not twins.all():
        negative = lines.exact[position] < 0
        rule += f", and among equal amounts the {'last' if negative else 'first'} in key order"
    return "tie", f"{shared}them went up: {rule}. "


class _Lines:
    """A pool's allocations as rounding saw them."""

    def __init__(self, pool: PostedPool, position: int) -> None:
        rows = pool.rows[journal_schema.of_kind(pool.rows, "allocation")]
        self.pool, self.step = pool, pool.step_minor
        self.posted: Ints = rows["posted_minor"].to_numpy()
        model, moved = (rows[name].to_numpy() for name in ("model_micro", "reconciliation_micro"))
        self.exact = integers.add(model, moved)
        floors, self.remainders = integers.divide(self.exact, self.step * MICRO)
        self.below = integers.multiply(floors, self.step)
        self.up: Mask = np.asarray(self.posted > self.below)
        arc = keys.codes_in(journal_schema.RECEIVED_BY.of(rows), pd.Index(pool.loop, dtype="str"))
        self.rivals: Mask = arc == arc[position]
        """The lines that are rounded to the same sum as the one at `position`.

        Outside a loop, that is all of them.
        """

    @cached_property
    def bound(self) -> Mask:
        """The lines whose bounds left them no choice of step."""
        if self.step == 1:
            return np.zeros(len(self.exact), bool)
        low, high = self.pool.data.lines.bounds_minor
        if any(site.non_negative for site in self.pool.stack.sites):
            low = np.maximum(low, 0)
        alone = integers.divide_rounding(self.exact, MICRO)
        inside = (alone >= low) & (alone <= high) & (self.remainders != 0)
        return np.asarray(inside & ((self.below < low) | (self.below + self.step > high)))

    @cached_property
    def order(self) -> Index:
        """The lines that could go either way, in the order in which they would go up."""
        free = np.flatnonzero(~self.bound & self.rivals)
        order: Index = free[ranking(self.exact[free], self.remainders[free], np.zeros_like(free))]
        return order

    @property
    def follow_rank(self) -> bool:
        """Whether no line went up while one with a larger remainder stayed down."""
        up, remainders = self.up[self.order], self.remainders[self.order]
        return bool(up.all() or not up.any() or remainders[up].min() >= remainders[~up].max())

    @property
    def have_rules(self) -> bool:
        """Whether the pool has more to keep than its one total."""
        data = self.pool.data
        if self.step > 1:
            return False
        whole = all(keys.has(data.predictions.rows, name, ALL).all() for name in data.dimensions)
        return not whole or bool(len(data.subtotals.rows) or len(data.related["identities"].rows))

    def format_minor(self, minor: int) -> str:
        return money.format_minor(minor, self.pool.exponent)

    def format_micro(self, micro: int) -> str:
        return money.format_micro(micro, self.pool.exponent)
