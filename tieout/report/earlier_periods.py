"""Reads the periods before a report's, for its trends and comparisons.

A fault in one never stops the report.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tieout.ledger.entries import Entry
from tieout.ledger.ledger import Ledger
from tieout.ledger.posting import JOURNAL_FILES
from tieout.report.subject import Subject
from tieout.report.tie_out import limits, miss_and_moved
from tieout_transforms.calendar import Calendar, is_fiscal
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Ints
from tieout_transforms.problems import Refused

MONTHS = 12


@dataclass
class ReadBudget:
    """How many more bytes of other periods' journals a report may read.

    A close must not wait for a year of million-line months. `tieout report` has no limit.
    """

    left: float

    def covers(self, ledger: Ledger, entries: list[Entry]) -> bool:
        size = sum(ledger.posting(entry).journal_bytes for entry in entries)
        if size > self.left:
            return False
        self.left -= size
        return True


@dataclass
class EarlierPeriods:
    rounding_micro: Ints | None
    """For each row of the journal, the rounding it has had in this calendar or fiscal year, this
    period included. None if a month of the year was not read."""
    misses: dict[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)
    """By period, the miss, the share moved and the limit of each pool asked for."""
    last: pd.DataFrame | None = None
    """The journal of the month before."""
    too_large: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def look_back(
    subject: Subject,
    journal: pd.DataFrame,
    pools: pd.Index,
    allowance: ReadBudget,
    calendar: Calendar,
) -> EarlierPeriods:
    """Reads the earlier periods' misses and rounding, newest first, until `allowance` has no bytes
    left.

    An adjustment period is compared with no other, but its rounding counts towards the year's.
    """
    compared = calendar.latest(subject.period, MONTHS)[:-1]
    year = calendar.year_to(subject.period)[:-1] if is_fiscal(subject.period) else []
    ledger, found = subject.standing.ledger, EarlierPeriods(journal["rounding_micro"].to_numpy())
    periods, history = sorted({*compared, *year}, reverse=True), subject.standing.history
    ledger.files.prefetch((e for each in periods for e in history.postings(each)), JOURNAL_FILES)
    for period in periods:
        standing, rows = subject.standing.at(period), None
        if not standing.postings:
            continue
        this_year = period[:4] == subject.period[:4]
        try:
            if not allowance.covers(ledger, standing.postings):
                found.too_large.insert(0, period)
            elif (rows := standing.journal()) is None:
                continue
        except Refused as damage:
            found.faults.append(f"{period} is left out. {damage}")
        if rows is None:
            found.rounding_micro = None if this_year else found.rounding_micro
            continue
        at = pd.Index(standing.pools["pool"]).get_indexer(pools)
        found.misses[period] = (
            *miss_and_moved(rows, pools),
            np.append(limits(standing.pools), np.nan)[at],
        )
        found.last = rows if period in compared[-1:] else found.last
        if this_year and found.rounding_micro is not None:
            then = _rounding(rows, journal, subject.dimensions)
            found.rounding_micro = integers.add(found.rounding_micro, then)
    return found


def _rounding(then: pd.DataFrame, now: pd.DataFrame, dimensions: list[str]) -> Ints:
    """Returns the rounding that each row of `now` had in the journal `then`."""
    row = keys.lookup(then, now, ["pool", "currency", "kind", *dimensions])
    same = (row >= 0) & (then["exponent"].to_numpy() == now["exponent"].to_numpy()[row])
    return integers.sums_by(then["rounding_micro"].to_numpy()[same], row[same], len(now))
