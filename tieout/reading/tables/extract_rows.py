"""The columns that an extract's rows have besides ours, for the doubts that are put to them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.dates import is_date, is_day
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.total_labels import reading_as_total
from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import FlagColumn, NumberColumn, TextColumn
from tieout_transforms.exact.integers import Mask

OTHER = "_other_"
"""The prefix of an unread column's name."""
WRITTEN_ACCOUNT = TextColumn("_written_account")
"""The account as its file has it, before an entity or a heading is added to its name."""
NATURAL_ACCOUNT = TextColumn("_natural_account")
"""The account without its entity or its cost centre, and with any heading that a pattern names."""
HEADING = TextColumn("_heading")
"""In a list of balances, the headings that a row is under."""
DATED_ENTRY = FlagColumn("_dated_entry")
"""A flag: the row has a day, and its file is a list of entries."""
DAY = NumberColumn("_day")
"""The day of the month in the period column, or 0 for its first and last, which may stand for all
of it."""


def unread_texts(rows: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Returns the unread columns, by their headers."""
    names = (name for name in rows.columns if name.startswith(OTHER))
    return {name.removeprefix(OTHER): keys.text(rows, name) for name in names}


def dated_entries(file: FileRows, spec: InputSpec) -> Mask:
    """Returns the rows with a day, if the file is a list of entries.

    One row for each account, all on one day of their period, is a list of balances.
    """
    days = file.days if file.days is not None and file.days.any() else _unread_days(file, spec)
    if days is None or spec.options.figures == "year_to_date":
        return np.zeros(len(file.rows), bool)
    accounts = keys.text(file.rows, "account")
    is_dated = (days > 0) & (file.fates != Fate.NO_ENTRY)
    own = ~accounts.isna() & ~keys.equals_any(accounts, *reading_as_total(accounts.categories))
    own &= (file.fates != Fate.NO_ENTRY) & (is_dated | file.has_figure(spec))
    by_period = pd.Series(days[own & is_dated]).groupby(file.codes("period")[own & is_dated])
    sources = [name for name in file.rows.columns if name.startswith(("source_", "currency"))]
    (balances,) = keys.row_keys([file.rows], ["period", "account", *sources])
    is_list = (by_period.nunique() > 1).any() or pd.Index(balances[own]).has_duplicates
    return np.asarray(is_dated & is_list)


def days_of_month(ordinals: Positions) -> Positions:
    """Returns the `DAY` of each of `FileRows.days`."""
    codes, distinct = pd.factorize(ordinals)
    days = [date.fromordinal(max(each, 1)) for each in distinct.tolist()]
    inner = [day.day if day.day > 1 and (day + timedelta(1)).day > 1 else 0 for day in days]
    return np.array(inner, np.int8)[codes]


def _unread_days(file: FileRows, spec: InputSpec) -> Positions | None:
    """Returns a number for each day of the first unread column of days, and 0 where it has none."""
    for column in file.others.values():
        first = column.categories[:5].tolist()
        if any(is_date(text, spec) and is_day(text, spec) for text in first):
            has_digit = np.append(column.categories.str.contains(r"\d"), False)
            return np.where(has_digit[column.codes], column.codes.astype(np.int64) + 1, 0)
    return None
