"""A driver, such as a headcount: a figure for each unit that pools are shared in proportion to."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tieout.project.input_options import DriverOptions, InputOptions
from tieout.reading.doubts.currencies import stated_currencies
from tieout.reading.doubts.lines import LineTable
from tieout.reading.doubts.periods import (
    dates_without_periods,
    one_period_of_several,
    total_beside_months,
)
from tieout.reading.doubts.rows import rows_below_total, second_header_row
from tieout.reading.doubts.unread_columns import any_header, bound_columns, unread_in
from tieout.reading.inputs.reader import PostedRows, Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.period_columns import periods_as_rows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.skipped_rows import mark_footers, mark_headings, skip_rows
from tieout.reading.tables.total_candidates import Certainty, candidates_among_lines, lacking_a_key
from tieout.reading.tables.totals import mark_totals
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table, row_location
from tieout_transforms.problems import Problem


class DriverReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(
            Schema.of(name, conventions),
            figure="value",
            share="value",
            aggregated="value",
            aggregates=("sum", "count", "mean", "last"),
            keeps_days=options.aggregate == "last",
            may_be_by_period=("value",),
            loads_column=any_header,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = typed_rows(periods_as_rows(raw, spec, given), spec, given)
        skip_rows(file, spec)
        file.add(second_header_row(file, spec))
        mark_headings(file, spec, lacking_a_key(file, spec, spec.dimensions))
        candidates = candidates_among_lines(file, spec, spec.dimensions, Certainty.POSSIBLE)
        mark_totals(
            file, spec, candidates, spec.dimensions, ~keys.is_subtotal(file.rows, spec.dimensions)
        )
        mark_footers(file, spec, spec.dimensions)
        unread = unread_in(file, spec)
        file.add(rows_below_total(file, spec, spec.dimensions))
        file.add(one_period_of_several(file, spec))
        file.add(total_beside_months(file, spec))
        file.add(dates_without_periods(file, spec, unread))
        file.add(bound_columns(file, spec, unread))
        file.add(stated_currencies(file))
        return file

    def periods_read(self, period: str) -> list[str]:
        if (options := driver_options(self)).has_window:
            return self.calendar.window(period, options.window or 1, options.lag) or []
        return [_latest_period(self, period) or period]

    def doubted(self, table: Table, period: str, posted: PostedRows) -> Table:
        """Returns one period's `driver_table`, with the doubts about rows that may be totals."""
        if self.spec.options.aggregate == "count":
            return table  # a count is the sum of others only by chance
        name, dimensions = self.spec.key.partition(".")[2], list(self.spec.dimensions)

        def earlier() -> Iterator[Table]:
            for as_of in keys.distinct(table.rows, "period")[:1]:
                before = (each for each in self.source.periods_back(as_of) if each < as_of)
                yield from (self.read([each]) for each in before)
            # A file without periods is overwritten, and only the ledger knows what it had.
            for each in self.periods_before(period):
                if (kept := posted(each, "drivers")) is None:
                    return
                rows = kept.rows[keys.has(kept.rows, "driver", name)].drop_duplicates(dimensions)
                yield Table(
                    rows, records=tuple(r for r in kept.records if r.input == self.spec.key)
                )

        every_row = LineTable(self.spec, dimensions, searched=lambda rows: np.ones(len(rows), bool))
        return every_row.doubted(table, earlier)


def driver_options(reader: Reader) -> DriverOptions:
    """Returns a driver's settings. One that is only given as a frame has the defaults."""
    given = reader.spec.options
    return given if isinstance(given, DriverOptions) else DriverOptions(path=reader.spec.key)


def driver_table(reader: Reader, name: str, period: str) -> Table:
    """Returns the rows that apply to a period: those of the driver's latest period that is no
    later.

    Each also has `driver`, the `label` of what it counts, and its `period` or none.
    """
    options, calendar = driver_options(reader), reader.calendar
    as_of = _latest_period(reader, period)
    # The periods since are read too, so that a later file that is spoilt is not passed over.
    since = calendar.between(as_of, period) if as_of else [period]
    table = reader.source.rows(
        calendar.between(as_of, period, adjustments=True) if as_of else since
    )
    rows, faults = table.rows, list[Problem]()
    undated = keys.text(rows, "period").isna()
    # Only a driver with no rows so far can have its first ones later.
    dated = [as_of] if as_of else list(_in_calendar(reader, reader.periods()))
    if dated and undated.any() and not table.problems:
        faults.append(
            Problem(
                f"{row_location(rows, int(undated.argmax()))}: period is empty, and other rows of "
                f"the driver {name} have one. Write the row's month, as in 2026-11, or delete the "
                "row.",
                code="period_empty",
            )
        )
    elif not len(rows) and not table.problems:
        later = f" Its first period is {dated[0]}." if dated else ""
        later += " Rows dated outside the calendar do not count." * calendar.is_fiscal
        faults.append(
            Problem(
                f"The driver {name} has no rows for {period} or before, in "
                f"{reader.spec.where}.{later} Add them, or correct its path under [drivers].",
                code="driver_missing",
            )
        )
    elif len(since) - 1 > options.max_age:
        faults.append(
            Problem(
                f"The driver {name} is as of {as_of}, {len(since) - 1} periods before {period}, "
                f"and its `max_age` is {options.max_age}. Add newer rows to {reader.spec.where}, "
                f"or raise `max_age` in [drivers.{name}].",
                code="driver_too_old",
            )
        )
    faults += mixed_currencies(table, name)
    return labelled(replace(table, problems=(*table.problems, *faults)), name, options.label)


def mixed_currencies(table: Table, name: str) -> Iterator[Problem]:
    """Refuses a driver whose rows say that they are in different currencies."""
    named = [each for each in table.currencies if len(each.first_rows)]
    if named and not frozenset.intersection(*(each.codes for each in named)):
        yield Problem(
            f"{named[-1].file}, row {named[-1].first_rows.iloc[0]}: {named[-1].what}, and "
            f"other rows of the driver {name} are in another currency. Convert them to one.",
            code="other_currency",
        )


def labelled(table: Table, name: str, label: str | None) -> Table:
    """Gives each row its `driver`, and the `label` of what that counts."""
    about = {"driver": name, "label": label or name}
    columns = {key: keys.constant(text, len(table.rows)) for key, text in about.items()}
    return replace(table, rows=table.rows.assign(**columns), currencies=())


def _latest_period(reader: Reader, period: str) -> str | None:
    return next(_in_calendar(reader, reader.source.periods_back(period)), None)


def _in_calendar(reader: Reader, periods: Iterable[str]) -> Iterator[str]:
    """Rows from outside a fiscal calendar are of no period, and so have no age."""
    return filter(reader.calendar.has if reader.calendar.is_fiscal else None, periods)
