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
from tieout.setup.input_draft import InputDraft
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


def periods_of(draft: Draft, input_draft: InputDraft) -> list[str]:
    """Returns the months that an input has, even while its files are refused."""
    reader = draft.reader(input_draft)
    if found := reader.periods() or input_draft.months:
        return sorted(found)
    return FileSource(reader.spec.of_periods_alone(), typed_rows, draft.root).periods()


def full_periods(draft: Draft, input_draft: InputDraft) -> list[str]:
    """Returns an input's months, without those that have only a few stray rows, such as a bill's
    late charges."""
    periods = periods_of(draft, input_draft)
    if input_draft.key != "pools" or len(periods) < 2:
        return periods
    rows = draft.reader(input_draft).source.rows(periods).rows
    sizes = [int(keys.has(rows, "period", each).sum()) for each in periods]
    least = median_high(sizes) / 10
    return [each for each, size in zip(periods, sizes, strict=True) if size >= least]


def rows_of(draft: Draft, input_draft: InputDraft) -> Table:
    """Returns an input's rows for the month that is being set up, or else for its latest."""
    reader = draft.reader(input_draft)
    periods = [draft.period] if draft.period else periods_of(draft, input_draft)[-1:]
    if not (isinstance(reader, DriverReader) and periods):
        return reader.source.rows(periods)
    table = driver_table(reader, input_draft.key.partition(".")[2], periods[0])
    return table if table.problems else reader.doubted(table, periods[0], nothing_posted)


def faults_in_file(draft: Draft, input_draft: InputDraft) -> Iterator[tuple[InputDraft, Problem]]:
    """Yields what reading one input finds.

    An account's faults wait until it is known to be in a pool.
    """
    table, is_extract = rows_of(draft, input_draft), "accounts" in input_draft.settings
    for problem in [*table.problems, *(n for n in table.notes if n.code in _DOUBTING_WARNINGS)]:
        if not (is_extract and problem.pool) or problem.code in _OF_ANY_ROW:
            yield input_draft, problem


def faults_in_close(draft: Draft, period: str) -> Iterator[tuple[InputDraft, Problem]]:
    """Yields what a preview finds, where it names an input's file."""
    result = close_period(draft.project(), Request(period), gate=PlainGate(), post=False)
    for problem in result.problems:
        named = {
            problem.message.index(name): input_draft
            for input_draft in draft.input_drafts
            for name in input_draft.copies
            if name in problem.message
        }
        if named:
            yield named[min(named)], problem
