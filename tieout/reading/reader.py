"""One input of a project, read period by period, from files, a query or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import pandas as pd

from tieout.reading.claims import AccountPatterns
from tieout.reading.extract import pooled, pools_of
from tieout.reading.shape import InputShape
from tieout.reading.year_to_date import (
    YearSoFar,
    dated_entries,
    lacking_parts,
    movement,
    with_copies_told,
)
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem

PostedTo = Callable[[pd.DataFrame], Collection[str]]
"""The accounts that a period's journal uses, given its rows of the pools."""


class Reader(ABC):
    """Faults in the data are returned in the table, and never raised."""

    def __init__(self, layout: InputShape) -> None:
        self.name, self.source, self._layout = layout.name, layout.source, layout
        self.calendar = layout.calendar
        self._by_sources: dict[frozenset[str], AccountPatterns] = {}

    @property
    def where(self) -> str:
        return self._layout.where

    @abstractmethod
    def periods(self) -> list[str]:
        """The periods that have rows, in order. What cannot be read is passed over."""

    def having(self, periods: Collection[str]) -> set[str]:
        """Those of `periods` that have rows."""
        return set(self.periods()).intersection(periods)

    def periods_back(self, period: str) -> Iterator[str]:
        """The periods with rows up to `period`, latest first. Each may cost a query."""
        return (each for each in reversed(self.periods()) if each <= period)

    def absent(self, periods: list[str]) -> str | None:
        """A sentence, if nothing has arrived that could hold the periods."""
        return None

    @abstractmethod
    def _rows(self, wanted: list[str]) -> Table:
        """The rows as they are written, before an extract's are added up."""

    @abstractmethod
    def _missing(self, period: str) -> str | None:
        """Why the period has no rows, if it has none."""

    def read(self, periods: Collection[str], posted_to: PostedTo = lambda _: ()) -> Table:
        """The rows of `periods`, and those for every period or whose period is unreadable."""
        wanted = sorted(set(periods))
        if not wanted or not (self.source.accounts or self.source.figures == "year_to_date"):
            return self._rows(wanted)
        return Table.stacked([self._pools(period, posted_to) for period in wanted])

    def _pools(self, period: str, posted_to: PostedTo) -> Table:
        """A period's totals, from an extract or from year-to-date balances."""
        layout, before = self._layout, self._opening_period(period)
        tables = as_written = [self._rows([each]) for each in filter(None, [period, before])]
        if not (written := tables[0]).files:
            return written
        if self.source.accounts:
            accounts = set(posted_to(pools_of(written.rows, layout, self._patterns(written))))
            tables = [
                _marks_by_pool(pooled(table, layout, self._patterns(table), accounts))
                if table.files
                else table
                for table in tables
            ]
        if self.source.figures == "movement":
            return tables[0]
        if self.source.figures is None:
            fault: str | None = (
                f"{next(iter(tables[0].files))}: an extract may hold the period's own figures or "
                'balances for the year to date. In [inputs.pools], set figures = "movement" or '
                '"year_to_date".'
            )
        elif before and not tables[1].files:
            fault = dated_entries(written) or self._lacks_opening(period, before)
        else:
            fault = dated_entries(written)
        if fault:
            return replace(Table.empty(layout.delivered, Problem(fault)), files=tables[0].files)
        closing = YearSoFar(period, written, tables[0])
        moved = movement(period, tables[0], tables[1] if before else None, layout)
        if before:
            lacking = lacking_parts(closing, YearSoFar(before, as_written[1], tables[1]), layout)
            moved = replace(moved, problems=(*moved.problems, *lacking))
        return with_copies_told(moved, closing, as_written[1:] or self._last_year(period), layout)

    def _last_year(self, period: str) -> list[Table]:
        """For a year's first period, the last year's closing balances, if they are still there."""
        last = {self.calendar.before(period), self.calendar.numbered_before(period)}
        return [self._rows([each]) for each in sorted(filter(None, last))]

    def _patterns(self, extract: Table) -> AccountPatterns:
        sources = frozenset(name for name in extract.rows.columns if name.startswith("source_"))
        if sources not in self._by_sources:
            self._by_sources[sources] = AccountPatterns(self._layout, sources)
        return self._by_sources[sources]

    def _opening_period(self, period: str) -> str | None:
        """The period whose year-to-date balances this one opens on, if any."""
        if self.source.figures != "year_to_date":
            return None
        return next(reversed(self.calendar.year_to(period)[:-1]), None)

    def _lacks_opening(self, period: str, before: str) -> str:
        return (
            f"The movement of {period} is its year-to-date balance less that of {before}. "
            f"{self._missing(before)}"
        )

    def lacking(self, period: str) -> list[Problem]:
        """For an input with several sources, those that have no file for the period."""
        return []

    def missing(self, period: str) -> str | None:
        """What has yet to arrive before `period` can be read, or None."""
        absent, before = self._missing(period), self._opening_period(period)
        if not absent and before and self._missing(before):
            return self._lacks_opening(period, before)
        return absent


def _marks_by_pool(extract: Table) -> Table:
    """What its cells say of the currencies of accounts, as said of those accounts' pools."""
    if extract.source_rows is None or not extract.currencies:
        return extract
    pools = extract.source_rows.drop_duplicates("account").set_index("account")["pool"]
    marks = [
        replace(
            each, first_rows=each.first_rows.groupby(pools.reindex(each.first_rows.index)).min()
        )
        for each in extract.currencies
    ]
    return replace(extract, currencies=tuple(marks))
