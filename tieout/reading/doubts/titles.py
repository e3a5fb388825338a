"""Checks that a file's titles and headers agree with how it is read: its period, scale and
currency."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tieout.month_names import MONTH_NAMES
from tieout.reading.cells.currencies import currencies_named
from tieout.reading.cells.dates import DATE_IN_TEXT, ORDERS, days_in, is_day, possible_orders
from tieout.reading.cells.scales import scale_named
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import CurrencyMark, Fate, FileRows, Finding
from tieout.reading.tables.header import Header, unread_columns
from tieout.reading.tables.total_labels import reads_as_whole
from tieout.reading.text import as_setting, lowered_title, name_going_on, normalised_title, quoted
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import ROW_NUMBER
from tieout_transforms.problems import Problem

_CUMULATIVE = re.compile(
    r"\b(?:f?ytd|[a-z]*cumul\w*|kumul\w*|acumulad\w*|(?:year|yr)\W*to\W*date)\b", re.ASCII
)
_LONGER = re.compile(
    r"\b(?:qtd|(?:quarter|[2-9]\W*months|1[0-2]\W*months|[a-z]+ months)\W+(?:end|to))"
    r"|\bfor the (?:\w+ )?(?:half.)?year (?:end|to)"
    # A range of numbered periods, as in "Periods 1 to 11" and "2026/001 - 2026/011".
    r"|\b(?:periods?|months)\W*(?:from )?(?:\d{4}\W)?0*(\d\d?)(?: - | to | through )(?:period )?"
    r"(?:\d{4}\W)?0*(?!\1\b)(?:1[0-6]|[1-9])\b(?![-/.]\d)|\b(?:periods|months)\W*\d\d?-\d\d?\b"
)
_CLOSING = re.compile(r"\b(?:closing|ending) bal")
_QUARTER = re.compile(r"\bq[1-4]\b|\bquarter\b")
_MONTHLY = re.compile(r"\b(?:mtd|month\W*to\W*date|(?:this|current) (?:month|period)|monthly)\b")
_YEARLESS_ENDS = re.compile(r"\s*(?:$|[-,:;)(\d]|to\b|through\b)")
_STAMPED = re.compile(
    r"\b(?:print|run\b|generat|creat|export|extracted|issued|prepared|updated|download|saved|"
    r"erstellt|gedruckt|imprim|vs\b|versus|compared|year\W+(?:start|begin))\w*\W*(?:[^\W\d]+\W+){0,3}$"
)
_TIME_OF_DAY = re.compile(r"\W+(?:at )?(?!0?0:00|23:59|12:00(?::00)? ?am|11:59)\d\d?:\d\d")
_ENDS_A_SPAN = re.compile(
    r"(?:\b(?:to|through|until|as at|as of|end\w*|for|period|bis|au|per)\b\W*|\w\W*-\s*)$"
)
_CODED = re.compile(r"\d{3}[\d.-]*(?:$|\W+[^\W\d])")
_YEAR = r"(?:(?:fiscal |financial )?year\W*20|fy\W*(?:20)?|20)(?P<year>\d\d)"
_NUMBER = r"(?:(?:fiscal |posting )?period\W*|p)0*(?P<number>1[0-6]|[1-9])"
_FISCAL = [
    re.compile(rf"(?<![\w/.-]){first}\W+(?:of )?{second}(?!\w|[-/.]\d| (?:-|to|through) )")
    for first, second in ((_YEAR, _NUMBER), (_NUMBER, _YEAR))
]
"""A fiscal year and a period's number, in either order."""
_YEAR_END = re.compile(r"\byear\W+end\w*\W*$")


class Heading(NamedTuple):
    """One cell of a title or a header."""

    text: str
    """The cell's text."""
    before: str
    """The cells to its left, in lower case."""
    is_title: bool

    @property
    def words(self) -> str:
        return lowered_title(self.text)

    def __str__(self) -> str:
        return f"the {'title' if self.is_title else 'header'} {quoted(self.text)}"


class Mention(NamedTuple):
    """A date or a month in a heading."""

    heading: Heading
    before: str
    readings: dict[str, date]
    is_day: bool


def check_titles(file: FileRows, spec: InputSpec, *, dated: bool) -> Iterator[Finding]:
    """Refuses a file whose titles or headers contradict how it is read, and notes the currencies
    that they name.

    If `dated` is true, the rows name their own periods, and those in titles are ignored.
    """
    if not spec.money or not file.used.any():
        return
    blocks = _blocks(file, spec)
    headings = list(dict.fromkeys(chain(*blocks)))
    yield from scales_stated(file, spec, headings)
    yield from _spans_stated(file, spec, headings, dated=dated)
    if not dated:
        yield from _other_periods(file, spec, headings)
    for block in dict.fromkeys(map(tuple, blocks)):
        yield from currencies_stated(file, spec, block)


def titles_name_period(file: FileRows, spec: InputSpec) -> bool:
    """Returns whether a title or a header names the one period that the file is read as."""
    if not (periods := _periods_of(file, spec)):
        return False
    return any(
        periods[-1] in _periods_named(heading, spec)
        or any(_names(mention, periods[-1], spec) for mention in _mentions(heading, periods, spec))
        for heading in _judged(headings_of(file.header, spec), spec)
    )


def dates_stated(title: str) -> list[str]:
    """Returns the dates and months in a title, but for those that say when the file was made."""
    words = lowered_title(title)
    return [
        found[0]
        for found in DATE_IN_TEXT.finditer(words)
        if not (_STAMPED.search(words[: found.start()]) or _TIME_OF_DAY.match(words, found.end()))
    ]


def scales_stated(
    file: FileRows, spec: InputSpec, headings: Iterable[Heading]
) -> Iterator[Problem]:
    """Refuses a heading that gives the amounts a scale which the settings do not."""
    for heading in _judged(headings, spec):
        scale = scale_named(heading.text, may_be_name=heading.is_title)
        if scale and spec.options.scale not in (scale, 1):
            fault = f"says that amounts are in units of {scale:,f}"
            setting = f"scale = {scale:f} to read 25 as {(25 * scale):,.2f}"
            yield _refusal(
                file, spec, heading, "scale_stated", fault, setting, "write them in full"
            )


def _judged(headings: Iterable[Heading], spec: InputSpec) -> list[Heading]:
    return [each for each in headings if not keys.matches(each.text, spec.options.ignore_titles)]


def _blocks(file: FileRows, spec: InputSpec) -> list[list[Heading]]:
    """Returns the headings of each table or page of the file."""
    first = [*headings_of(file.header, spec), *_under_the_header(file, spec)]
    return [_judged(block, spec) for block in (first, *_further_down(file, spec))]


def _periods_of(file: FileRows, spec: InputSpec) -> list[str]:
    return sorted(period for period in file.counts() if period and spec.calendar.has(period))


def _refusal(
    file: FileRows,
    spec: InputSpec,
    heading: Heading,
    code: str,
    fault: str,
    setting: str | None,
    otherwise: str,
) -> Problem:
    ignore = f"ignore_titles = [{as_setting(heading.text)}] if it is not about these figures"
    remedy = spec.remedy(f"{setting}, or {ignore}" if setting else ignore, otherwise)
    return Problem(f"{file.label}: {heading} {fault}. {remedy}", code=code)


def _spans_stated(
    file: FileRows, spec: InputSpec, headings: Sequence[Heading], *, dated: bool
) -> Iterator[Problem]:
    """Refuses a heading that says year to date of a movement, or the other way round."""
    balances, periods = spec.options.figures == "year_to_date", _periods_of(file, spec)
    has_dates = any(any(_mentions(heading, periods, spec)) for heading in headings)
    # A title may speak of the year to date for the sake of another column.
    unread = unread_columns(spec, file.header).values()
    elsewhere = any(_CUMULATIVE.search(lowered_title(name)) for name in unread)
    to_date = 'figures = "year_to_date"' if spec.schema.has_pool_totals else None
    for heading in headings:
        refusal, words = partial(_refusal, file, spec, heading, "span_stated"), heading.words
        if balances:
            if _MONTHLY.search(words) and not heading.is_title:
                yield refusal("says one month", 'figures = "movement"', "read another column")
        elif _CUMULATIVE.search(words) and not (elsewhere and heading.is_title):
            yield refusal("says year to date", to_date, "export the period's own figures")
        elif _CLOSING.search(words) and spec.options.accounts and not heading.is_title:
            yield refusal("is a balance, and no movement", to_date, "read another column")
        elif not dated and (_LONGER.search(words) or (_is_quarter(heading) and not has_dates)):
            yield refusal("speaks of more than a month", None, "export the month alone")


def _is_quarter(heading: Heading) -> bool:
    """Returns whether it names a quarter, and not as part of a name such as "French Quarter
    Hotel"."""
    for found in _QUARTER.finditer(heading.words):
        rest = name_going_on(normalised_title(heading.text), found.end())
        of_figures = any(reads_as_whole(w) or re.search(r"(?i)\d|^balance", w) for w in rest)
        if not rest or of_figures:
            return True
    return False


def _other_periods(
    file: FileRows, spec: InputSpec, headings: Sequence[Heading]
) -> Iterator[Problem]:
    """Refuses headings that name another period. Where the amounts' own header names one, the
    titles above it are not judged."""
    if not (periods := _periods_of(file, spec)):
        return
    period = periods[-1]
    headers = [each for each in headings if not each.is_title]
    if any(_periods_named(each, spec) or any(_mentions(each, periods, spec)) for each in headers):
        headings = headers
    named = {each: _periods_named(each, spec) for each in headings}
    mentions = [mention for each in headings for mention in _mentions(each, periods, spec)]
    orders = sorted(possible_orders([mention.readings for mention in mentions], spec))
    faults = [_other_period(mentions, order, period, spec) for order in orders]
    if any(named.values()) and not any(period in each for each in named.values()):
        heading = next(each for each in named if named[each])
        fault = f"names {named[heading][0]}, but the figures are read as those of {period}"
        faults = [(heading, fault, None)]
    if all(faults) and (first := faults[0]):
        heading, fault, setting = first
        otherwise = "check that it is the right file"
        yield _refusal(file, spec, heading, "title_period", fault, setting, otherwise)


def _names(mention: Mention, period: str, spec: InputSpec) -> bool:
    """Returns whether a date in a heading names the period.

    Of the period's days only the last counts, since the day before it starts is often printed too.
    """
    days = (
        d for d in mention.readings.values() if d == spec.calendar.end(period) or not mention.is_day
    )
    return any(_period_of(day, period, spec) == period for day in days)


def _period_of(day: date, period: str, spec: InputSpec) -> str:
    """Returns a day's period.

    A day that `period` shares as an adjustment period counts as its own.
    """
    calendar = spec.calendar
    found = calendar.of_day(day)
    shared = calendar.is_adjustment(period) and found == calendar.of_day(calendar.end(period))
    return period if shared else found


def _under_the_header(file: FileRows, spec: InputSpec) -> Iterator[Heading]:
    """Yields a second header row's words over the amounts, such as "EUR", even if a rule skips the
    row."""
    first = int(np.argmax(file.fates != Fate.NO_ENTRY))
    for name in spec.money:
        text = file.stray_text.get(name, {}).get(first, "")
        if text and not file.used[first]:
            yield Heading(text, "", False)


def headings_of(header: Header, spec: InputSpec) -> Iterator[Heading]:
    """Yields the headers of the amounts, and the titles above the table that bear on them."""
    ours = [at for name in spec.money for at in header.found.get(name, [])]
    yield from (Heading(header.names[at], "", False) for at in ours if header.names[at])
    for index, row in enumerate(header.titles, 1):
        filled = [at for at, cell in enumerate(row) if cell]
        # The row just above may head groups of columns, as "Period" and "Year to date" do.
        over = {max((at for at in filled if at <= column), default=0) for column in ours}
        grouped = index == len(header.titles) and 0 not in over and len(filled) > len(over)
        for at in filled:
            if not grouped or at in over or at == 0:
                yield Heading(
                    row[at], lowered_title(" ".join(row[:at])), not (grouped and at in over)
                )


def _further_down(file: FileRows, spec: InputSpec) -> Iterator[list[Heading]]:
    """Yields the titles of each further table or page in the file, and the lines at its foot.

    Those are rows without a figure that an empty row, a repeated header or the end of the file
    separates from the next figure.
    """
    has_figure = np.zeros(len(file.rows), bool)
    for amounts in file.amounts(spec.money):
        has_figure |= ~np.isnan(amounts)
    has_figure |= file.fates == Fate.ENDS_AT
    if has_figure.all():
        return
    texts, rows = file.texts().values(), np.flatnonzero(~has_figure)
    worded = np.logical_or.reduce([each.codes[rows] >= 0 for each in texts] or [rows < 0])
    parted = ~worded | (np.append(np.diff(ROW_NUMBER.of(file.rows)), 0)[rows] != 1)
    gap = np.cumsum(has_figure)[rows]
    last_parted = np.full(len(has_figure) + 1, -1)
    last_parted[gap[parted]] = rows[parted]
    titles = worded & (rows <= last_parted[gap])
    blocks = defaultdict[int, list[Heading]](list)
    for row, block in zip(rows[titles].tolist(), gap[titles].tolist(), strict=True):
        cells = [cell for each in texts if isinstance(cell := each[row], str)]
        # An account with no movement is no title, whatever it is called.
        if not any(map(_CODED.match, cells)):
            blocks[block] += [Heading(cell, "", True) for cell in cells]
    yield from blocks.values()


def _periods_named(heading: Heading, spec: InputSpec) -> list[str]:
    """Returns the fiscal periods that a heading names, leaving out names too short to be sure
    of."""
    calendar, text = spec.calendar, heading.text.upper()
    spellings = {each: each for each in calendar.periods} | calendar.spellings
    named = [
        period
        for name, period in spellings.items()
        if len(name) > 4
        and name in text
        and re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\d)", text)
    ]
    if named or not calendar.is_fiscal:
        return named
    written = filter(None, (form.search(f"{heading.before} {heading.words}") for form in _FISCAL))
    return [f"20{each['year']}-P{int(each['number']):02d}" for each in written][:1]


def _mentions(heading: Heading, months: Sequence[str], spec: InputSpec) -> Iterator[Mention]:
    """Yields the dates in a heading, but for those that say when the file was made."""
    words, last = heading.words, spec.calendar.end(months[-1]) if months else date.min
    for found in DATE_IN_TEXT.finditer(words) if months else ():
        before = f"{heading.before} {words[: found.start()]}"
        if spec.calendar.is_fiscal and not found["name"] and _periods_named(heading, spec):
            continue  # "Period 11/2026" is no month
        if found["name"] and not found["year"]:
            # Without a year it is the latest such month, unless it is a word: "May & Sons".
            if spec.calendar.is_fiscal or not _YEARLESS_ENDS.match(words, found.end()):
                continue
            month = MONTH_NAMES[found["name"]]
            readings = dict.fromkeys(ORDERS, date(last.year - (month > last.month), month, 1))
        else:
            readings = days_in(found[0], spec)
        near = any(abs(day.year - last.year) < 6 for day in readings.values())
        if near and not (_STAMPED.search(before) or _TIME_OF_DAY.match(words, found.end())):
            yield Mention(heading, before, readings, is_day(found[0], spec))


def _other_period(
    mentions: list[Mention], order: str, period: str, spec: InputSpec
) -> tuple[Heading, str, str | None] | None:
    """Returns the heading that names another period than the file's, what it says, and any
    setting."""
    calendar, period_of = spec.calendar, partial(_period_of, period=period, spec=spec)
    days = [(mention, mention.readings[order]) for mention in mentions if order in mention.readings]
    confirmed = any(period_of(day) == period for _, day in days)

    def is_print_date(mention: Mention, day: date) -> bool:
        if period_of(day) <= period:
            return False
        mid_month = calendar.of_day(day - timedelta(1)) == calendar.of_day(day + timedelta(1))
        if confirmed and _YEAR_END.search(mention.before):
            return True
        return (confirmed or mid_month) and not _ENDS_A_SPAN.search(mention.before)

    named = sorted(((day, m.heading) for m, day in days if not is_print_date(m, day)))
    if not named:
        return None
    (start, opener), (end, closer) = named[0], named[-1]
    first, final = period_of(start), period_of(end)
    span = first if first == final else f"{first} to {final}"
    fault = f"names {span}, but the figures are read as those of {period}"
    if final != period:
        return closer, fault, None
    if spec.options.figures != "year_to_date":
        is_year = spec.schema.has_pool_totals and (
            not spec.conventions.year_starts or first == calendar.year_to(period)[0]
        )
        setting = 'figures = "year_to_date"' if is_year else None
        return None if first == period else (opener, fault, setting)
    begins = calendar.year_to(period)[0]
    if first == begins or (first == period and (start == end or start > calendar.start(period))):
        return None
    fault = f"names {span}, but by `year_starts` or the calendar the year begins with {begins}"
    return opener, fault, 'figures = "movement"' if first == period else None


def currencies_stated(
    file: FileRows, spec: InputSpec, headings: Iterable[Heading]
) -> Iterator[CurrencyMark]:
    """Marks every row with the currencies that the headings name. Each header's must fit its pool.
    Of several currencies in the titles, one must."""
    judged = _judged(headings, spec)
    named = [(each, codes) for each in judged if (codes := currencies_named(each.text))]
    titled = frozenset().union(*(codes for each, codes in named if each.is_title))
    for heading, codes in named:
        setting = f"ignore_titles = [{as_setting(heading.text)}] if it is not about these figures"
        remedy = spec.remedy(setting, "correct the amounts or the pool's currency")
        every = np.ones(len(file.rows), dtype=bool)
        what = f"{heading} names a currency"
        yield CurrencyMark(every, titled if heading.is_title else codes, what, remedy)
