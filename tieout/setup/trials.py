"""Tries the draft with the real readers and the real close, to find what they would refuse."""

from collections.abc import Iterator
from statistics import median_high

from tieout.close.request import Request
from tieout.close.run import close_period
from tieout.reading.inputs.driver import DriverReader, driver_table
from tieout.reading.inputs.reader import nothing_posted
from tieout.reading.sources.files import FileSource
from tieout.reading.tables.typed_columns import typed_rows
from tieout.setup.draft import Draft
from tieout.setup.layout import Layout
from tieout_expectations.checks import PlainGate
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem

_OF_ANY_ROW = frozenset(
    ["date_order", "decimal_mark", "credit_sign", "timezone_needed", "scale_stated", "not_actual"]
)
"""The codes of the faults in a row that bear on how the whole file is read."""
_DOUBTING_WARNINGS = frozenset({"name_like_total"})
"""The warnings that a units list would silence."""


def periods_of(draft: Draft, layout: Layout) -> list[str]:
    """Returns the months that an input has, even while its files are refused."""
    reader = draft.reader(layout)
    if found := reader.periods() or layout.months:
        return sorted(found)
    return FileSource(reader.spec.of_periods_alone(), typed_rows, draft.root).periods()


def full_periods(draft: Draft, layout: Layout) -> list[str]:
    """Returns the same, without those that have only a few stray rows, such as a bill's late
    charges."""
    periods = periods_of(draft, layout)
    if layout.key != "pools" or len(periods) < 2:
        return periods
    rows = draft.reader(layout).source.rows(periods).rows
    sizes = [int(keys.has(rows, "period", each).sum()) for each in periods]
    least = median_high(sizes) / 10
    return [each for each, size in zip(periods, sizes, strict=True) if size >= least]


def rows_of(draft: Draft, layout: Layout) -> Table:
    """Returns an input's rows for the month that is being set up, or else for its latest."""
    reader = draft.reader(layout)
    periods = [draft.period] if draft.period else periods_of(draft, layout)[-1:]
    if not (isinstance(reader, DriverReader) and periods):
        return reader.source.rows(periods)
    table = driver_table(reader, layout.key.partition(".")[2], periods[0])
    return table if table.problems else reader.doubted(table, periods[0], nothing_posted)


def faults_in_file(draft: Draft, layout: Layout) -> Iterator[tuple[Layout, Problem]]:
    """Yields what reading one input finds.

    An account's faults wait until it is known to be in a pool.
    """
    table, is_extract = rows_of(draft, layout), "accounts" in layout.settings
    for problem in [*table.problems, *(n for n in table.notes if n.code in _DOUBTING_WARNINGS)]:
        if not (is_extract and problem.pool) or problem.code in _OF_ANY_ROW:
            yield layout, problem


def faults_in_close(draft: Draft, period: str) -> Iterator[tuple[Layout, Problem]]:
    """Yields what a preview finds, where it names an input's file."""
    result = close_period(draft.project(), Request(period), gate=PlainGate(), post=False)
    for problem in result.problems:
        named = {
            problem.message.index(name): layout
            for layout in draft.layouts
            for name in layout.copies
            if name in problem.message
        }
        if named:
            yield named[min(named)], problem
