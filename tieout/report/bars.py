"""Lays out the two bar charts: the lines that moved most, and each unit's charge against last
period's.

Each currency has its own axis. Positions are percentages of the drawing's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.report.by_currency import currency_codes, largest
from tieout.report.cascade_summary import final_charges
from tieout.report.subject import Subject
from tieout.report.unit_keys import UnitKeys
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.exact.records import Row, records
from tieout_transforms.journal_schema import (
    in_local_currency,
    line_name,
    moved_by_sites,
    of_kind,
)

MOST_CURRENCIES = 4
_MOST_MOVES, _LARGEST_CHARGES, _LARGEST_CHANGES = 8, 20, 10


@dataclass(frozen=True)
class Axis:
    low: int
    high: int

    @classmethod
    def over(cls, amounts: Sequence[int]) -> "Axis":
        return cls(min([0, *amounts]), max([0, *amounts]))

    def place(self, amount: int) -> float:
        return round(1 + 98 * (amount - self.low) / (self.high - self.low or 1), 2)

    def bar(self, amount: int) -> tuple[float, float]:
        """Returns where a bar from zero starts, and its length."""
        start, end = sorted((self.place(0), self.place(amount)))
        return start, round(end - start, 2)


@dataclass(frozen=True)
class Bars:
    currency: str
    exponent: int
    rows: list[Row]
    axis: Axis
    count: int
    """How many rows there were to choose from."""
    total: Row | None = None
    """For charges, the `amount` and `before` of them all."""

    @property
    def others(self) -> Row | None:
        """The sum of the charges that have no row."""
        if self.total is None or self.count == len(self.rows):
            return None
        return {name: x - sum(row[name] for row in self.rows) for name, x in self.total.items()}


def moved_most(subject: Subject, journal: pd.DataFrame) -> list[Bars]:
    moved = moved_by_sites(journal)
    counts = of_kind(journal, "allocation", "plug") & (np.abs(moved) >= MICRO // 2)
    charts = []
    for currency, exponent, rows in busiest_currencies(journal):
        rows = rows[counts[rows]]
        top = rows[largest(np.abs(moved[rows]).astype(np.float64), _MOST_MOVES)]
        amounts = integers.divide_rounding(moved[top], MICRO).tolist()
        bars = [
            {
                "pool": line["pool"],
                "label": line_name(line, subject.dimensions),
                "amount": amount,
                "share": micro / abs(line["model_micro"] or np.nan),
            }
            for line, amount, micro in zip(
                records(journal.iloc[top]), amounts, moved[top].tolist(), strict=True
            )
        ]
        if bars:
            charts.append(Bars(currency, exponent, bars, Axis.over(amounts), len(rows)))
    return charts


def charges(subject: Subject, journal: pd.DataFrame, last: pd.DataFrame | None) -> list[Bars]:
    """Returns the units that were charged most, and those whose charge changed most."""
    journal, last = in_local_currency(journal), None if last is None else in_local_currency(last)
    if last is not None and subject.state != "posted":
        # Pools that are yet to come would look like a fall in every unit's charge.
        pools = keys.distinct(journal, "pool")
        last = last[keys.codes_in(keys.text(last, "pool"), pools) >= 0]
    journals = [journal] if last is None else [journal, last]
    told = UnitKeys.of(subject, journals)
    unit, units = told.numbered(journals)
    # A charge without a unit, such as a plug, counts too, so that the sums are the period's.
    charged = [
        counts_as_charge(j)
        & (~keys.text(j, told.columns[-1]).isna() | (j["posted_minor"].to_numpy() != 0))
        for j in journals
    ]

    def charge(n: int, rows: Index) -> tuple[Ints, Ints]:
        rows, count = rows[charged[n][rows]], len(units)
        posted, of = journals[n]["posted_minor"].to_numpy()[rows], unit[n][rows]
        return integers.sums_by(posted, of, count), np.bincount(of, minlength=count)

    def label(at: int, rows: Index) -> str:
        if len(own := rows[unit[0][rows] == at]):
            return told.label(units.iloc[at], journal, own)
        return told.label(units.iloc[at], journals[-1], np.flatnonzero(unit[-1] == at))

    charts = []
    for currency, exponent, rows in busiest_currencies(journal):
        now, lines = charge(0, rows)
        then = np.zeros(len(units), np.int64)
        if last is not None:
            same = (last["currency"] == currency) & (last["exponent"] == exponent)
            then, had = charge(1, np.flatnonzero(same))
            lines = lines + had
        present = np.flatnonzero(lines)
        change = np.abs(integers.subtract(now, then)[present]).astype(np.float64)
        size = np.abs(now[present]).astype(np.float64)
        shown = np.union1d(largest(size, _LARGEST_CHARGES), largest(change, _LARGEST_CHANGES))
        bars: list[Row] = [
            {
                "label": label(at, rows),
                "has_no_unit": pd.isna(units[told.columns[-1]].iloc[at]),
                "amount": int(now[at]),
                "before": int(then[at]),
            }
            for at in present[shown[np.argsort(-size[shown], kind="stable")]]
        ]
        axis = Axis.over([bar[side] for bar in bars for side in ("amount", "before")])
        if bars:
            total = {"amount": sum(now.tolist()), "before": sum(then.tolist())}
            charts.append(Bars(currency, exponent, bars, axis, len(present), total))
    return charts


def counts_as_charge(journal: pd.DataFrame) -> Mask:
    # A pool's own centre, with its rounding differences of zero, is not among the units charged.
    real = of_kind(journal, "allocation") | (journal["posted_minor"].to_numpy() != 0)
    return np.asarray(final_charges(journal) & real)


def busiest_currencies(journal: pd.DataFrame) -> list[tuple[str, int, Index]]:
    """Returns the currencies with the most lines, each with its rows."""
    codes, found = currency_codes(journal)
    busiest = largest(np.bincount(codes).astype(np.float64), MOST_CURRENCIES)
    return [(*found[at], np.flatnonzero(codes == at)) for at in map(int, busiest)]
