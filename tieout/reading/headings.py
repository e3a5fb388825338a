"""What a file's titles, and the headers of its amounts, say of the figures: their period, their
scale and their currency. None of it is passed over."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple, NoReturn

import numpy as np

from tieout.month_names import MONTH_NAMES
from tieout.reading.cells import Header, UnreadableFile, as_setting, quoted
from tieout.reading.currency_signs import currencies_named
from tieout.reading.file_rows import CurrencyMark, FileRows
from tieout.reading.months import ORDERS, days_in, possible_orders
from tieout.reading.shape import InputShape
from tieout_transforms.exact import keys

_CODE = r"(?:usd|eur|gbp|chf|jpy|cad|aud|sek|nok|dkk|pln|inr|cny|[$€£¥₹])"
_SCALES = {
    Decimal(10) ** power: re.compile(pattern)
    for power, pattern in {
        9: rf"billions?|\b(?:bn|mrd)\b|{_CODE}bn\b",
        7: r"\bcrores?\b",
        6: rf"millions?\b|millones|millionen|\bmio\b|百万|(?<!\w)m{_CODE}|{_CODE} ?(?:m|mm|mn)\b|"
        r"\((?:m|mm|mn)\)|['’$€£]000,?000",
        5: r"\blakhs?\b",
        4: r"万[元円]",
        3: rf"thousands?\b|milliers|tausend|\btsd\b|en miles|千[円元]|(?<!\w)[kt]{_CODE}|"
        rf"(?<!\w)k {_CODE}|{_CODE} ?k\b|\(k\)|(?<![\d,.])['’]000|\b000['’]?s\b|"
        rf"(?:{_CODE} ?|\(|\bin |\bx ?)(?:1[,. ]?)?000(?![,.]?\d)",
        -2: r"\b(?:cents|pence|centimes|minor units)\b",
    }.items()
}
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
_NAME = "|".join(sorted(MONTH_NAMES, key=len, reverse=True))
DATE = re.compile(
    r"(?<![\w./])(?:(?:19|20)\d\d(?:[-/.m]\d\d?(?:[-/.]\d\d?)?|\d\d(?:\d\d)?|年\d\d?月(?:\d\d?日)?)"
    r"|\d\d?[-/.](?:\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d)"
    rf"|(?:\d\d?(?:st|nd|rd|th|\.)?[- ]?)?(?P<name>{_NAME})\.?"
    r"(?P<year>(?: \d\d?(?:st|nd|rd|th)?)?,? (?:19|20)\d\d| \d\d?, \d\d|(?:-| ?')(?:\d{4}|\d\d))?"
    r")(?![a-su-z\d])"
)
_YEARLESS_ENDS = re.compile(r"\s*(?:$|[-,:;)(\d]|to\b|through\b)")
_STAMPED = re.compile(
    r"\b(?:print|run\b|generat|creat|export|extracted|issued|prepared|updated|download|saved|"
    r"erstellt|gedruckt|imprim|vs\b|versus|compared|year\W+(?:start|begin))\w*\W*(?:[^\W\d]+\W+){0,3}$"
)
_ENDS_A_SPAN = re.compile(
    r"(?:\b(?:to|through|until|as at|as of|end\w*|for|period|bis|au|per)\b\W*|\w\W*-\s*)$"
)
_CODED = re.compile(r"\d{3}[\d.-]*(?:$|\W+[^\W\d])")
_YEAR_END = re.compile(r"\byear\W+end\w*\W*$")


class Heading(NamedTuple):
    text: str
    """One cell."""
    before: str
    """The cells to its left, in lower case."""
    is_title: bool

    @property
    def words(self) -> str:
        return _lowered(self.text)

    def __str__(self) -> str:
        return f"the {'title' if self.is_title else 'header'} {quoted(self.text)}"


class Mention(NamedTuple):
    """A date or a month in a heading."""

    heading: Heading
    before: str
    readings: dict[str, date]


def scale_named(text: str) -> Decimal | None:
    """What "USD thousands", "€m" or "($000)" says that the amounts are to be multiplied by."""
    words = _lowered(text)
    return next((scale for scale, pattern in _SCALES.items() if pattern.search(words)), None)


def check_headings(draft: FileRows, header: Header, layout: InputShape, *, dated: bool) -> None:
    """Refuses the file if a heading contradicts how it is read. `dated` says that its rows have
    periods of their own."""
    if not layout.money or draft.skipped.all():
        return
    ignored = layout.source.ignore_titles
    blocks = [
        [each for each in block if not keys.matches(each.text, ignored)]
        for block in (headings_of(header, layout), *_further_down(draft, layout))
    ]
    headings = list(dict.fromkeys(each for block in blocks for each in block))

    def refuse(heading: Heading, fault: str, setting: str | None, otherwise: str) -> NoReturn:
        ignore = f"ignore_titles = [{as_setting(heading.text)}] if it is not about these figures"
        remedy = layout.remedy(f"{setting}, or {ignore}" if setting else ignore, otherwise)
        raise UnreadableFile(f"{draft.label}: {heading} {fault}. {remedy}")

    stated, balances = layout.source.scale, layout.source.figures == "year_to_date"
    months = sorted(period for period in draft.counts() if period and layout.calendar.has(period))
    mentions = [m for heading in headings for m in _mentions(heading, months, layout)]
    # A title may speak of the year to date for the sake of another column.
    elsewhere = any(_CUMULATIVE.search(_lowered(name)) for name in layout.unread(header).values())
    for heading in headings:
        scale, words = scale_named(heading.text), heading.words
        if scale and stated not in (scale, 1):
            fault = f"says that amounts are in units of {scale:,f}"
            refuse(heading, fault, f"scale = {scale:f}", "write them in full")
        if _CUMULATIVE.search(words) and not balances and not (elsewhere and heading.is_title):
            setting = 'figures = "year_to_date"' if layout.name == "pools" else None
            refuse(heading, "says year to date", setting, "export the period's own figures")
        if _CLOSING.search(words) and layout.source.accounts and not (balances or heading.is_title):
            setting = 'figures = "year_to_date"'
            refuse(heading, "is a balance, and no movement", setting, "read another column")
        if _MONTHLY.search(words) and balances and not heading.is_title:
            refuse(heading, "says one month", 'figures = "movement"', "read another column")
        quarter = _QUARTER.search(words) and not mentions
        if (_LONGER.search(words) or quarter) and not balances and not dated:
            refuse(heading, "speaks of more than a month", None, "export the month alone")
    named = {each: _periods_named(each, layout) for each in headings if months and not dated}
    if any(named.values()) and not any(months[-1] in periods for periods in named.values()):
        heading = next(each for each in named if named[each])
        fault = f"names {named[heading][0]}, but the figures are read as those of {months[-1]}"
        refuse(heading, fault, None, "check that it is the right file")
    if months and mentions:
        readings = [mention.readings for mention in mentions]
        orders = sorted(possible_orders(readings, layout))
        faults = [_other_period(mentions, each, months, layout, dated) for each in orders]
        if all(faults) and (first := faults[0]):
            refuse(*first, "check that it is the right file")
    for block in dict.fromkeys(map(tuple, blocks)):
        mark_currencies(draft, block, layout)


def headings_of(header: Header, layout: InputShape) -> Iterator[Heading]:
    """The headers of the amounts, and the titles above the table that bear on them."""
    ours = [at for name, (at,) in header.found.items() if name in layout.money]
    yield from (Heading(header.names[at], "", False) for at in ours if header.names[at])
    for index, row in enumerate(header.titles, 1):
        filled = [at for at, cell in enumerate(row) if cell]
        # The row just above may head groups of columns, as "Period" and "Year to date" do.
        over = {max((at for at in filled if at <= column), default=0) for column in ours}
        grouped = index == len(header.titles) and 0 not in over and len(filled) > len(over)
        for at in filled:
            if not grouped or at in over or at == 0:
                yield Heading(row[at], _lowered(" ".join(row[:at])), not (grouped and at in over))


def _further_down(draft: FileRows, layout: InputShape) -> Iterator[list[Heading]]:
    """The titles of each further table or page in the file, and the lines at its foot: rows with
    no figure that an empty row, a repeated header or the end parts from the next figure."""
    has_figure = np.zeros(len(draft.rows), bool)
    for amounts in draft.amounts(layout.money):
        has_figure |= ~np.isnan(amounts)
    if has_figure.all():
        return
    texts, rows = draft.texts().values(), np.flatnonzero(~has_figure)
    worded = np.logical_or.reduce([each.codes[rows] >= 0 for each in texts] or [rows < 0])
    parted = ~worded | (np.append(np.diff(draft.rows["_row"].to_numpy()), 0)[rows] != 1)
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


def _lowered(text: str) -> str:
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text))
    return " ".join(text.replace("_", " ").lower().split())


def _periods_named(heading: Heading, layout: InputShape) -> list[str]:
    """The fiscal periods in a heading. A name of a few characters could be anything else."""
    calendar, text = layout.calendar, heading.text.upper()
    spellings = {each: each for each in calendar.periods} | calendar.spellings
    return [
        period
        for name, period in spellings.items()
        if len(name) > 4
        and name in text
        and re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\d)", text)
    ]


def _mentions(heading: Heading, months: Sequence[str], layout: InputShape) -> Iterator[Mention]:
    """The dates in a heading, but for those that say when the file was made."""
    words, last = heading.words, layout.calendar.end(months[-1]) if months else date.min
    for found in DATE.finditer(words) if months else ():
        before = f"{heading.before} {words[: found.start()]}"
        if found["name"] and not found["year"]:
            # Without a year it is the latest such month, unless it is a word: "May & Sons".
            if layout.calendar.is_fiscal or not _YEARLESS_ENDS.match(words, found.end()):
                continue
            month = MONTH_NAMES[found["name"]]
            readings = dict.fromkeys(ORDERS, date(last.year - (month > last.month), month, 1))
        else:
            readings = days_in(found[0], layout)
        near = any(abs(day.year - last.year) < 6 for day in readings.values())
        if near and not _STAMPED.search(before):
            yield Mention(heading, before, readings)


def _other_period(
    mentions: list[Mention], order: str, months: list[str], layout: InputShape, dated: bool
) -> tuple[Heading, str, str | None] | None:
    """The heading that names another period than the file's, what it says, and any setting."""
    calendar, period = layout.calendar, months[-1]

    def period_of(day: date) -> str:
        """An adjustment period has the days of the one that it shares them with."""
        found = calendar.of_day(day)
        shared = calendar.is_adjustment(period) and found == calendar.of_day(calendar.end(period))
        return period if shared else found

    days = [(mention, mention.readings[order]) for mention in mentions if order in mention.readings]
    confirmed = any(period_of(day) in months for _, day in days)

    def is_print_date(mention: Mention, day: date) -> bool:
        if period_of(day) <= months[-1]:
            return False
        mid_month = calendar.of_day(day - timedelta(1)) == calendar.of_day(day + timedelta(1))
        if (confirmed and _YEAR_END.search(mention.before)) or (dated and mid_month):
            return True
        return (confirmed or mid_month) and not _ENDS_A_SPAN.search(mention.before)

    named = sorted(((day, m.heading) for m, day in days if not is_print_date(m, day)))
    if not named:
        return None
    (start, opener), (end, closer) = named[0], named[-1]
    first, final = period_of(start), period_of(end)
    span = first if first == final else f"{first} to {final}"
    fault = f"names {span}, but the figures are read as those of {period}"
    if dated and (layout.name != "pools" or len(months) > 1):
        return None if any(first <= month <= final for month in months) else (closer, fault, None)
    if final != period:
        return closer, fault, None
    if layout.source.figures != "year_to_date":
        setting = 'figures = "year_to_date"' if layout.name == "pools" else None
        return None if first == period else (opener, fault, setting)
    begins = calendar.year_to(period)[0]
    if first == begins or (first == period and (start == end or start > calendar.start(period))):
        return None
    fault = f"names {span}, but the figures are read as those of {begins} to {period}"
    return opener, fault, 'figures = "movement"' if first == period else "year_starts as it is"


def mark_currencies(draft: FileRows, headings: Sequence[Heading], layout: InputShape) -> None:
    """Each header must fit. Of several currencies in the titles, one must."""
    named = [(each, codes) for each in headings if (codes := currencies_named(each.text))]
    titled = frozenset().union(*(codes for each, codes in named if each.is_title))
    for heading, codes in named:
        setting = f"ignore_titles = [{as_setting(heading.text)}] if it is not about these figures"
        remedy = layout.remedy(setting, "correct the amounts or the pool's currency")
        every = np.ones(len(draft.rows), dtype=bool)
        what = f"{heading} names a currency"
        draft.marks.append(CurrencyMark(every, titled if heading.is_title else codes, what, remedy))
