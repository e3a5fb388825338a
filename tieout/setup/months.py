"""The month that a file's name, titles or headers give."""

import re
from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable

from tieout.reading.cells.dates import DATE_IN_TEXT, days_in, is_day
from tieout.reading.doubts.titles import dates_stated
from tieout.reading.tables.month_headers import with_placeholder
from tieout.setup.questions import Ask, BadAnswer, Question, answer
from tieout.setup.sheets import ANY_FILE, Column, Sheet
from tieout_transforms.calendar import MONTHS

_DATE = re.compile(DATE_IN_TEXT.pattern, re.IGNORECASE)


def month_of(sheet: Sheet) -> str | None:
    """Returns the month that the file's name and titles give, if they give one and agree."""
    texts = [sheet.path.stem.replace("_", "-"), *sheet.titles]
    months = set(filter(None, map(_month_in, texts)))
    return months.pop() if len(months) == 1 else None


def ask_month(ask: Ask, prompt: str) -> str | None:
    def month(typed: str) -> str:
        if not re.fullmatch(r"(19|20)\d\d-(0[1-9]|1[0-2])", typed):
            raise BadAnswer("Write the year and the month, as in 2026-11.")
        return typed

    return answer(ask, Question("period", f"{prompt} (YYYY-MM)"), month)


def month_columns(columns: Iterable[Column]) -> dict[str, list[Column]]:
    """Returns the columns whose header names a month, by that header with `{period}` in its
    place."""
    found = defaultdict[str, list[Column]](list)
    for column in columns:
        if form := with_placeholder(column.header, ANY_FILE):
            found[form].append(column)
    return found


def without_dates(text: str) -> str:
    """Removes the dates from text, so that one month's file name can be compared with the
    next's."""
    return _DATE.sub(lambda m: m[0] * (not re.search(r"\d", m[0])), text.replace("_", "-"))


def _month_in(text: str) -> str | None:
    """Returns the month with which a title's dates end.

    A day counts only if it is a month's last, since any other may be the day of the export.
    """
    dates = [each for each in dates_stated(text) if re.search(r"(19|20)\d\d", each)]
    if not dates:
        return None
    days = days_in(last := dates[-1], ANY_FILE).values()
    if is_day(last, ANY_FILE):
        ends = {MONTHS.of_day(d) for d in days if d.day == monthrange(d.year, d.month)[1]}
        return ends.pop() if ends else None
    # 2011-12 may be a fiscal year.
    months = (d for d in days if not re.fullmatch(rf"\d{{4}}\W?{(d.year + 1) % 100:02d}", last))
    return next(map(MONTHS.of_day, months), None)
