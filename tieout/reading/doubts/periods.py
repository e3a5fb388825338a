"""Checks that a file's rows and columns belong to the period that they are read as."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.month_names import MONTH_NAMES
from tieout.reading.cells.columns import recoded
from tieout.reading.cells.dates import (
    DATE_IN_TEXT,
    days_in,
    is_date,
    is_plausible,
    named_period,
    periods_of,
    readings_of,
)
from tieout.reading.doubts.unread_columns import DATE_HEADER, UnreadColumn
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows, RowFault
from tieout.reading.tables.header import spare_columns
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.text import as_setting, folded, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.problems import Problem, pluralise

_MONTH = re.compile(rf"\b\d{{4}}-p\d\d\b|{DATE_IN_TEXT.pattern}", re.IGNORECASE)


def undated_rows(file: FileRows, spec: InputSpec) -> Iterator[RowFault]:
    """Refuses a row with no period, where each needs one."""
    if file.has_periods and "period" in spec.required:
        text = "period is empty. Write the row's month, as in 2026-11, or delete the row."
        for position in np.flatnonzero(
            (file.codes("period") < 0) & ~file.faulty("period")
        ).tolist():
            yield RowFault(position, "period_empty", text, "period")


class DateColumn(NamedTuple):
    """An unread column of dates, in a file whose path or settings give its period."""

    column: UnreadColumn
    is_period: bool
    """Whether its header says that it holds the rows' periods."""
    in_other_periods: Mask
    """The rows that it dates in another period."""


def date_columns(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn], *, any_header: bool
) -> list[DateColumn]:
    """Returns the columns headed as periods, and with `any_header` also the others that hold
    dates."""
    period = file.rows["period"].iloc[0] if "period" in file.rows and len(file.rows) else None
    found = []
    for column in columns if isinstance(period, str) and not file.has_periods else ():
        is_period = bool(DATE_HEADER.fullmatch(folded(column.name)))
        if column.values and (is_period or (any_header and not column.values[0].isdigit())):
            months = _months_in(column.cells, column.values, str(period), spec, is_period=is_period)
            if months is not None:
                found.append(DateColumn(column, is_period, months))
    return found


def other_periods(
    file: FileRows, spec: InputSpec, dates: Sequence[DateColumn]
) -> Iterator[RowFault]:
    """Refuses the rows that a column dates in another period than the file's. Beside a column of
    dates that fit, such as posting dates, an invoice's own date may differ."""
    confirmed = any(not each.in_other_periods.any() for each in dates)
    for column, is_period, elsewhen in dates:
        remedy = spec.read_or_ignore("period", column.name, column.where)
        for row in np.flatnonzero(elsewhen).tolist() if is_period or not confirmed else ():
            said = f"{column.label} says {quoted(column.cells[row])}"
            text = f"{said}, but the file is for {file.rows['period'].iloc[0]}. {remedy}"
            yield RowFault(row, "other_period", text, cause=column.key)


def dates_name_period(file: FileRows, spec: InputSpec, dates: Sequence[DateColumn]) -> bool:
    """Returns whether one of the columns shows the file to be for the period that it is read as."""

    def is_latest(each: DateColumn) -> bool:
        period = file.rows["period"].iloc[0]
        days = (day for text in each.column.values for day in days_in(text, spec).values())
        named = (named_period(text, spec) for text in each.column.values)
        return period in named or period in map(spec.calendar.of_day, days)

    return any(not each.in_other_periods.any() and is_latest(each) for each in dates)


def dates_without_periods(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses a column of dates in a table without periods, which would apply whole and for
    ever."""
    for column in columns if "period" not in file.rows else ():
        first = column.cells.categories[0]
        if named_period(first, spec) or is_date(first, spec):
            remedy = spec.read_or_ignore("period", column.name, column.where)
            if not _could_be_periods(file, spec, column.cells):
                remedy = "They are not the periods of a whole table. "
                remedy += spec.remedy(column.ignoring, "drop it")
            yield Problem(
                f"{file.label}: {column.label} is not read, and has dates such as "
                f"{quoted(first)}. {remedy}",
                code="column_unread",
            )


def one_period_of_several(file: FileRows, spec: InputSpec) -> Iterator[Problem]:
    """Refuses a table without periods that reads one month's column when the file has others.
    Otherwise that month would be used for every period."""
    figure = str(spec.schema.figure)
    if figure not in file.header.found:
        return
    own = file.header.name(file.header.found[figure][0])
    pattern = _MONTH.sub("{period}", own, count=1)
    if pattern == own or file.has_periods or spec.options.period:
        return
    for other in spare_columns(spec, file.header).values():
        if _MONTH.sub("{period}", other, count=1) == pattern:
            setting = f"{figure} = {as_setting(pattern)} in `columns` to read each month's column"
            yield Problem(
                f"{file.label}: {quoted(own)} would serve every month, and there is also "
                f"{quoted(other)}. {spec.remedy(setting, 'leave the other months out')}",
                code="period_columns",
            )
            return


def total_beside_months(file: FileRows, spec: InputSpec) -> Iterator[Problem]:
    """Refuses a column of figures called "Total" beside columns of months, whose sum it may be."""
    figure = str(spec.schema.figure)
    if figure in spec.by_period or figure not in file.header.found:
        return
    own = file.header.name(file.header.found[figure][0])
    spare = spare_columns(spec, file.header).values()
    months = [name for name in spare if _MONTH.fullmatch(name.removesuffix(" 00:00:00"))]
    if len(months) < 2 or not reads_as_total(own):
        return
    periods = dict(zip(periods_of(months, spec), months, strict=True))
    meant = periods.get(next(iter(file.counts()), None), months[-1])
    setting = f'{figure} = "{{period}}" in `columns` to read each month from its own column'
    if (
        not all(isinstance(each, str) for each in periods)
        or figure not in spec.schema.may_be_by_period
    ):
        setting = f"`{figure}` in `columns` to the header of the month that is meant"
    yield Problem(
        f"{file.label}: the column {quoted(own)} stands beside {pluralise(len(months), 'column')} "
        f"of months, such as {quoted(meant)}, and may be their sum. "
        + spec.remedy(setting, "keep only the month's own column")
        + f" If {quoted(own)} is the period's own figure, list the months in `ignore_columns`."
        * spec.conventions.has_settings,
        code="total_beside_months",
    )


def _could_be_periods(file: FileRows, spec: InputSpec, dates: pd.Categorical) -> bool:
    """Returns whether dates divide a table into periods: each has a key once, and the latest most
    keys.

    The days on which people joined do not.
    """
    periods = recoded(dates.codes, periods_of(dates.categories.tolist(), spec))
    rows = pd.DataFrame({"key": keys.row_keys([file.rows], spec.dimensions)[0], "period": periods})
    rows = rows[file.used].dropna().astype({"period": "str"})
    latest = rows["period"] == rows["period"].max()
    return not len(rows) or (
        not rows.duplicated().any() and 2 * latest.sum() > rows["key"].nunique()
    )


def _months_in(
    column: pd.Categorical, values: list[str], period: str, spec: InputSpec, *, is_period: bool
) -> Mask | None:
    """Returns which rows are of another period, or None if the column holds no dates.

    Bare names or numbers of months count only if `is_period` is true, meaning that the header names
    a period.
    """
    calendar = spec.calendar
    own = calendar.year_to(period) if spec.options.figures == "year_to_date" else [period]
    if not all(map(calendar.has, own)):
        return None
    first, last = min(map(calendar.start, own)), max(map(calendar.end, own))
    if not (
        is_period or named_period(values[0], spec) or isinstance(readings_of(values[0], spec), dict)
    ):
        return None
    numbers = {text for text in values if text.isdigit() and 0 < int(text) <= 16}

    def is_other(text: str) -> bool | None:
        if named := named_period(text, spec):
            return named not in own
        if is_period and (month := MONTH_NAMES.get(text.lower().rstrip("."))):
            if calendar.is_fiscal:
                return len(values) > len(own)
            return month not in [int(each[5:]) for each in own]
        if is_period and text in numbers:
            # Fiscal periods have numbers of their own, so only their count can tell.
            return len(set(map(int, numbers))) > len(own)
        days = days_in(text, spec)
        if is_plausible(days):
            return not any(first <= day <= last for day in days.values())
        return None

    found = {text: is_other(text) for text in values}
    known = [each is not None for each in found.values()]
    if not (any(known) if is_period else 2 * sum(known) > len(known)):
        return None
    return np.asarray(pd.Series(column).isin([text for text in values if found[text]]))
