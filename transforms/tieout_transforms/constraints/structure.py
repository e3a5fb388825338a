"""Turns pools' `*` rows and identities into sparse rules on their lines."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.inputs.period_data import ByPool, PeriodData


@dataclass(frozen=True)
class Structure:
    """The subtotals, identities and totals that constrain some pools.

    A pool's rows are its lines followed by its predicted subtotals. Only `on_rows` has columns for
    both; the other rules are on the lines alone.
    """

    predicted: Rules
    """A rule for each predicted subtotal, which has the lines that it adds up. Its bounds count
    among `subtotals`."""
    total: Rules
    """Each pool's own total, unless it is predicted."""
    subtotals: Rules
    """Known subtotals, and the caps and floors of subtotals."""
    identities: Rules

    @cached_property
    def further(self) -> Rules:
        """What the lines must meet besides their pool's own total."""
        return Rules.stacked([self.subtotals, self.identities])

    @property
    def known(self) -> Rules:
        return Rules.stacked([self.total, self.further])

    @cached_property
    def offsets(self) -> Index:
        """Where each pool's rows start."""
        before = integers.offsets_of(self.predicted.pool, self.total.pool_count)
        return self.total.pool_offsets + before

    @cached_property
    def is_line(self) -> Mask:
        """Which rows are lines, as opposed to predicted subtotals."""
        pool, lines = self.predicted.pool, np.ones(self.offsets[-1], bool)
        lines[self.total.pool_offsets[pool + 1] + np.arange(len(pool))] = False
        return lines

    @property
    def on_rows(self) -> Rules:
        """The known rules, and a rule that each predicted subtotal equals the sum of its lines."""
        lines, predicted = np.flatnonzero(self.is_line), self.predicted
        ends, zero = predicted.offsets[1:], np.zeros(len(predicted), np.int64)
        definitions = replace(
            predicted.between(zero, zero),
            offsets=integers.offsets_from(predicted.sizes + 1),
            columns=np.insert(lines[predicted.columns], ends, np.flatnonzero(~self.is_line)),
            digits=np.insert(predicted.digits, ends, -1),
            pool_offsets=self.offsets,
        )
        known = self.known
        return Rules.stacked([definitions, replace(known, columns=lines[known.columns])])


def structure_of(data: PeriodData, pools: Index | int) -> Structure:
    chosen, dimensions = np.atleast_1d(pools), data.dimensions
    parts = (data.lines, data.predictions, data.subtotals, data.related["identities"])
    lines, predictions, subtotals, identities = (part.among(chosen) for part in parts)

    def sums(part: ByPool, noun: str) -> Rules:
        return Rules.of(
            keys.membership(part.rows, lines.rows, ["pool", *dimensions]),
            part.bounds_minor,
            part.pool,
            lines.offsets,
            lambda row: f"{noun} {keys.label(part.rows, row, dimensions)}",
        )

    low, high = predictions.bounds_minor
    limited = predictions.where((low > -NO_BOUND) | (high < NO_BOUND))
    totals = Rules.totals(data.terms.total_minor[chosen], lines.offsets)
    return Structure(
        sums(predictions, "the model's subtotal"),
        totals.only(~data.terms.predicted[chosen]),
        Rules.stacked([sums(subtotals, "subtotal"), sums(limited, "subtotal")]),
        _identities(identities, lines, dimensions, data.terms.exponent[chosen]),
    )


def _identities(part: ByPool, lines: ByPool, dimensions: tuple[str, ...], exponents: Ints) -> Rules:
    """Builds a rule for each identity.

    A line that several rows name gets the sum of their coefficients.
    """
    rows = part.rows
    names, offsets = keys.text(rows, "identity"), keys.runs_of(rows, ["pool", "identity"])
    starts, width = offsets[:-1], max(len(lines.rows), 1)
    coefficients, scales = numbers.read_ratios(rows["coefficient"], offsets)
    terms = keys.membership(rows, lines.rows, ["pool", *dimensions]).tocoo()
    identity = integers.run_of(offsets)
    cells, cell = np.unique(identity[terms.row] * width + terms.col, return_inverse=True)
    digits = integers.sums_by(coefficients[terms.row], cell, len(cells))
    cells, digits = cells[digits != 0], digits[digits != 0]
    pool, everywhere = part.pool[starts], np.ones(len(starts), bool)
    totals = numbers.read_money(rows["total"].iloc[starts], exponents[pool])
    return Rules(
        integers.offsets_of(cells // width, len(starts)),
        cells % width,
        digits,
        scales,
        totals,
        totals,
        everywhere,
        everywhere,
        pool,
        lines.offsets,
        lambda rule: f"identity {names[starts[rule]]}",
    )
