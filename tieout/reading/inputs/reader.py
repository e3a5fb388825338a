"""One input of a project, read period by period from files, a query or a frame."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, Self

from tieout.project.input_options import InputOptions
from tieout.reading.doubts.currencies import stated_currencies
from tieout.reading.doubts.periods import (
    date_columns,
    dates_name_period,
    other_periods,
    undated_rows,
)
from tieout.reading.doubts.rows import second_header_row
from tieout.reading.doubts.titles import check_titles
from tieout.reading.doubts.unread_columns import (
    UnreadColumn,
    currency_columns,
    side_columns,
    split_amounts,
    unread_in,
)
from tieout.reading.sources.source import Parse, Source
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.skipped_rows import skip_rows
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout_transforms.calendar import PATTERN
from tieout_transforms.inputs.tables import Table

Opener = Callable[[Sequence[InputSpec], Parse], Source]
"""Opens an input's sources, given how each is to be parsed."""
PostedRows = Callable[[str, str], Table | None]
"""Given a period and an input's name, the rows that stand posted from it, if any."""


def nothing_posted(period: str, name: str) -> None:
    """Returns no rows. It is the `PostedRows` of a run without a ledger."""


class EarlierLayout(NamedTuple):
    """Where an input was, and how it was laid out, before one of `[[changes]]`."""

    changed_in: str
    sources: Sequence[InputOptions]
    opener: Opener


class Reader:
    """Reads a table that has no totals, such as the units. Each other input has a
    subclass, with its own columns and steps. Faults in the data are returned, and never raised."""

    def __init__(
        self,
        key: str,
        sources: Sequence[InputOptions],
        conventions: Conventions,
        opener: Opener,
        earlier: Sequence[EarlierLayout] = (),
    ) -> None:
        """Creates a reader. `key` is an input's name, or `drivers.NAME`."""
        self.name, self.calendar = key.partition(".")[0], conventions.calendar

        def specs_of(own: Sequence[InputOptions]) -> list[InputSpec]:
            return [
                InputSpec(key, o, conventions, self.schema(self.name, o, conventions)) for o in own
            ]

        specs = specs_of(sources)
        self.spec, self._sources, self._opener, self.earlier = specs[0], sources, opener, earlier
        self._with_units: dict[frozenset[str], Self] = {}
        self.source = opener(specs, self.parse)
        self._earlier_sources = {
            each.changed_in: each.opener(specs_of(each.sources), self.parse) for each in earlier
        }

    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return Schema.of(name, conventions)

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        """Turns a raw table into typed rows, and decides whether each is used."""
        file = typed_rows(raw, spec, given)
        skip_rows(file, spec)
        file.add(second_header_row(file, spec))
        if spec.money:
            check_amounts(file, spec, unread_in(file, spec))
            file.add(stated_currencies(file))
        file.add(undated_rows(file, spec))
        return file

    def read(self, periods: Collection[str]) -> Table:
        """Returns the rows of `periods`, and those for every period or whose period is
        unreadable."""
        wanted = sorted(set(periods))
        tables = [source.rows(list(own)) for source, own in groupby(wanted, self.source_for)]
        return (
            Table.stacked(tables) if tables[1:] else tables[0] if tables else self.source.rows([])
        )

    def source_for(self, period: str) -> Source:
        """Returns where a period's rows are, which for an earlier period may have changed since."""
        earlier = (each for changed, each in self._earlier_sources.items() if period < changed)
        return next(earlier, self.source)

    def periods_back(self, period: str) -> Iterator[str]:
        """Yields the periods with rows up to `period`, latest first."""
        for source in (self.source, *reversed(self._earlier_sources.values())):
            yield from (p for p in source.periods_back(period) if self.source_for(p) is source)

    def periods(self) -> list[str]:
        """Returns the periods that have rows, in order."""
        return self.source.periods()

    def missing(self, period: str) -> str | None:
        """Returns what has yet to arrive before `period` can be read, or None."""
        return self.source.missing(period)

    def periods_read(self, period: str) -> list[str]:
        """Returns the periods whose rows a close of `period` takes."""
        return [period]

    def knowing(self, units: frozenset[str]) -> Self:
        """Returns a copy of the reader that never takes these names from the units list for
        totals."""
        if units and units not in self._with_units:
            conventions = replace(self.spec.conventions, listed_units=units)
            self._with_units[units] = type(self)(
                self.spec.key, self._sources, conventions, self._opener, self.earlier
            )
        return self._with_units.get(units, self)

    def periods_before(self, period: str) -> Iterator[str]:
        """Yields the ordinary periods before one, latest first."""
        # Frames without a period column have none.
        before = self.calendar.numbered_before(period) if re.fullmatch(PATTERN, period) else None
        while before:
            if not self.calendar.is_adjustment(before):
                yield before
            before = self.calendar.numbered_before(before)

    def tables_before(self, period: str, posted: PostedRows) -> Iterator[Table]:
        """Yields the table of each earlier period, latest first, from the files or else from the
        ledger."""
        for before in self.periods_before(period):
            table = self.source_for(before).rows([before])
            if not (found := table if len(table.rows) else posted(before, self.name)):
                return
            yield found


def check_amounts(
    file: FileRows,
    spec: InputSpec,
    unread: Sequence[UnreadColumn],
    *,
    gives_currency: bool = False,
    any_dates: bool = False,
    has_entries: bool = False,
) -> None:
    """Checks the titles and unread columns of any file of money.

    Set `gives_currency` for a file that decides its pools' currency, and `has_entries` for one
    whose rows name their own period. With `any_dates`, every column of dates must fit the period,
    whatever its header.
    """
    dates = date_columns(file, spec, unread, any_header=any_dates)
    could_be_read = gives_currency and "currency" not in file.header.found
    file.add(side_columns(file, spec, unread))
    file.add(currency_columns(spec, unread, could_be_read=could_be_read))
    file.add(split_amounts(file, spec, unread))
    file.add(other_periods(file, spec, dates))
    file.add(check_titles(file, spec, dated=file.has_periods or (has_entries and bool(dates))))
    file.names_period = file.has_periods or dates_name_period(file, spec, dates)
