"""Finds the header among a file's first rows, and our columns in it."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest

from tieout.month_names import MONTH_NAMES
from tieout.reading.cells.columns import SPREADSHEET_ERRORS
from tieout.reading.cells.currencies import is_currency
from tieout.reading.cells.numbers import is_number
from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.month_headers import setting_for_months
from tieout.reading.text import as_setting, cleaned, folded, quoted
from tieout_transforms.problems import join_names

HEADER_ROWS = 100
"""How far down a file its header may be."""

_QUALIFIERS = re.compile(
    r"amount|amt|value|charge|allocation|limit|bound|code|iso|id|key|no|nr|num|number|string|gl|"
    r"in|is|flag|valid|active|effective|start|end|fiscal|accounting|posting"
)
_HOLDERS = {
    "ref": ("memo", "text", "description"),
    "account": ("account", "acct"),
    "period": ("period", "month", "date"),
}
"""For each of our columns, the words in the headers that usually hold it."""
_ALIASES = {
    "currency": {"ccy", "cur", "curr", "cy"},
    "min": {"minimum", "floor"},
    "max": {"maximum", "cap", "ceiling"},
    "account": {"acct", "acc"},
    "period": {"month", "date"},
    "until": {"to", "through", "todate", "untildate", "end"},
    "from": {"since", "fromdate", "start"},
}


@dataclass(frozen=True)
class Header:
    """A row taken as the header."""

    index: int
    """The row's position, counted from 0. It is −1 if the figures begin in the first row."""
    names: Sequence[str]
    found: dict[str, list[int]]
    """The positions of the headers that each of our columns could be."""
    lacking: list[str]
    titles: Sequence[Sequence[str]] = ()
    """The rows above it."""
    below: Sequence[str] = ()
    """Where it lacks a column, the row below it, which may be its second."""

    def key(self, position: int) -> str:
        """Returns a name for a column that no other has."""
        name = self.name(position)
        return name if self.names.count(name) < 2 else f"{name} (column {position + 1})"

    @property
    def rank(self) -> tuple[bool, int]:
        return not self.lacking, len(self.found)

    def name(self, position: int) -> str:
        """Returns what messages and `ignore_columns` call a column, which may have no header."""
        known = position < len(self.names) and self.names[position]
        return known or f"column {position + 1}"


def header_from(
    spec: InputSpec, names: Iterable[object], given: Collection[str], index: int = 0
) -> Header:
    """Interprets a row of `names` as a header.

    The columns in `given` come from the path, so they may be absent.
    """
    texts, renamed = _texts(names), spec.renamed
    placed = {column: at - 1 for column, at in renamed.items() if isinstance(at, int)}
    folds = [None if i in placed.values() else folded(text) for i, text in enumerate(texts)]
    taken = spec.ignored_headers | {folded(name) for name in renamed.values()}
    found = {column: [position] for column, position in placed.items()}
    for column in spec.types:
        wanted = folded(renamed.get(column, column))
        if column in placed or (column not in renamed and wanted in taken):
            continue
        positions = [i for i, fold in enumerate(folds) if fold == wanted]
        if (
            not positions
            and column not in renamed
            and (short := spec.schema.short_headers.get(column))
        ):
            positions = [i for i, fold in enumerate(folds) if fold == short not in taken]
        exact = [i for i in positions if texts[i] == renamed.get(column)]
        if positions:
            found[column] = exact or positions
    # A report that prints each account above its entries may have it in the column of dates.
    accounts = found.get("account", ()) if spec.options.accounts else ()
    dates = [at for at in accounts if at < len(texts) and folded(texts[at]).endswith("date")]
    if dates and "period" not in renamed:
        found["period"] = dates
    for column in spec.by_period:
        if months := period_columns(spec, texts, column):
            found[column] = [min(months)]
    if spec.by_currency and (codes := currency_columns(spec, texts)):
        found["rate"], given = [min(codes)], [*given, spec.by_currency]
    needed = {**spec.required, **renamed}
    given = [*given, "period"] if spec.by_period else given
    return Header(index, texts, found, [c for c in needed if c not in found and c not in given])


def period_columns(spec: InputSpec, names: Sequence[str], column: str) -> dict[int, str]:
    """Returns the text that stands for `{period}` in each fitting header, by the header's
    position."""
    start, _, end = str(spec.renamed[column]).partition("{period}")
    fits = re.compile(f"{re.escape(start)}(.+){re.escape(end)}", re.IGNORECASE).fullmatch
    taken = spec.ignored_headers | spec.own_headers
    found = {at: fits(name) for at, name in enumerate(names) if folded(name) not in taken}
    return {
        at: each[1]
        for at, each in found.items()
        if each and (re.search(r"\d", each[1]) or each[1].lower() in MONTH_NAMES)
    }


def currency_columns(spec: InputSpec, names: Sequence[str]) -> dict[int, str]:
    """Returns the currency in each header that fits a pattern such as "EUR/{to}", by the header's
    position."""
    start, _, end = str(spec.renamed["rate"]).partition(f"{{{spec.by_currency}}}")
    fits = re.compile(f"{re.escape(start)}(\\w+){re.escape(end)}", re.IGNORECASE).fullmatch
    found = {
        at: fits(name) for at, name in enumerate(names) if folded(name) not in spec.ignored_headers
    }
    codes = {at: each[1].upper() for at, each in found.items() if each}
    return {
        at: code
        for at, code in codes.items()
        if is_currency(code) or code in spec.conventions.minor_units
    }


def find_header(
    spec: InputSpec, rows: Iterable[Sequence[object]], given: Collection[str]
) -> Header:
    """Returns the first row that has every required column, or else the one that comes nearest."""
    headers = [header_from(spec, [], given)]
    if not headers[0].lacking and headers[0].found:
        return _header_by_position(spec, list(map(_texts, rows)), given)
    seen, above = list[list[str]](), spec.options.header_rows - 1
    for index, row in enumerate(rows):
        seen.append(_texts(row))
        if above and (index < above or not any(seen[index - above])):
            continue
        header = header_from(spec, reduce(joined_rows, seen[index - above :]), given, index)
        if not header.lacking:
            return replace(header, titles=seen[: index - above])
        headers.append(header)
    nearest = max(headers, key=lambda header: (header.rank, sum(map(bool, header.names))))
    below = seen[nearest.index + 1] if nearest.index + 1 < len(seen) else []
    return replace(nearest, titles=seen[: max(nearest.index - above, 0)], below=below)


def joined_rows(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """Joins two rows of a header into one. An upper cell also heads the empty ones to its right."""
    names, heading = [], ""
    for over, under in zip_longest(upper, lower, fillvalue=""):
        heading = over or heading
        names.append(f"{heading} {under}".strip() if over or under else "")
    return names


def _header_by_position(spec: InputSpec, rows: list[list[str]], given: Collection[str]) -> Header:
    """Finds the header when `columns` gives only positions.

    It is the last row of words above the figures, if there is one.
    """
    found = header_from(spec, [], given).found
    numbers = [at for column, (at,) in found.items() if spec.types[column] == "number"]
    keys = [at for (at,) in found.values() if at not in numbers]

    def cells(row: list[str], positions: list[int]) -> list[str]:
        return [row[at] for at in positions if at < len(row) and row[at]]

    def is_header(row: list[str]) -> bool:
        return bool(cells(row, numbers)) and not re.search(r"\d", "".join(cells(row, keys)))

    figures = (i for i, row in enumerate(rows) if any(map(_is_figure, cells(row, numbers))))
    first = next(figures, 0)
    index = next((i for i in reversed(range(first)) if is_header(rows[i])), None)
    if index is not None:
        return replace(header_from(spec, rows[index], given, index), titles=rows[:index])
    start = next((i for i, row in enumerate(rows[:first]) if cells(row, numbers)), first)
    blank = [""] * max(map(len, rows[start:]), default=0)
    return replace(header_from(spec, blank, given, start - 1), titles=rows[:start])


def column_positions(spec: InputSpec, header: Header, place: str) -> dict[str, int]:
    """Returns where each of our columns is.

    Refuses a header that lacks one, has it twice, or has one that is nearly ours.
    """
    if header.lacking:
        raise UnreadableFile(f"{place}: {_missing_column(spec, header)}", "column_missing")
    for column, positions in header.found.items():
        if len(positions) > 1:
            both = join_names([f"{i + 1} ({quoted(header.names[i])})" for i in positions])
            setting = f"columns = {{ {column} = {positions[0] + 1} }} to read the first"
            if column in spec.schema.may_be_by_period:
                setting = _for_months(spec, header) or setting
            remedy = spec.remedy(setting, "rename all but one")
            raise UnreadableFile(
                f"{place}: columns {both} could each be {column}. {remedy}", "column_repeated"
            )
        if spec.types[column] == "number" and positions[0] >= len(header.names):
            raise UnreadableFile(
                f"{place}: {column} is set to be column {positions[0] + 1}, and there are "
                f"{len(header.names)}. Correct `columns` in {spec.table}.",
                "column_missing",
            )
    folds = list(map(folded, unread_columns(spec, header).values())) if spec.kept else []
    for fold, name in spec.kept.items():
        if folds.count(fold) != 1:
            raise UnreadableFile(
                f"{place}: {'several columns are' if fold in folds else 'no column is'} called "
                f"{quoted(name)}. Correct the file, or `keep_columns` in {spec.table}.",
                "column_repeated" if fold in folds else "column_missing",
            )
    absent = [c for c in spec.types if c not in header.found and c not in spec.required]
    for name in spare_columns(spec, header).values():
        if near := nearly_named(name, [column for column in absent if column != "side"]):
            remedy = spec.read_or_ignore(near, name, as_setting(name))
            fault = f"the column {quoted(name)} is not read, but looks like {near}"
            raise UnreadableFile(f"{place}: {fault}. {remedy}", "column_unread")
    return {column: positions[0] for column, positions in header.found.items()}


def _missing_column(spec: InputSpec, header: Header) -> str:
    wanted = dict.fromkeys(quoted(spec.renamed.get(each, each)) for each in header.lacking)
    has = join_names([quoted(name) for name in header.names if name], 12) or "no header"
    column = header.lacking[0]
    spare = {
        folded(name): name for i, name in spare_columns(spec, header).items() if header.names[i]
    }
    words = [*_HOLDERS.get(column, ()), folded(column)]
    near = [fold for word in words for fold in spare if word in fold]
    near += difflib.get_close_matches(folded(column), spare, cutoff=0.7)
    figures = spec.schema.may_be_by_period
    # Beside columns of months, the one that is named like ours is their sum.
    by_month = _for_months(spec, header) if column in ("period", *figures) else None
    setting = f"columns = {{ {column} = {as_setting(spare[near[0]] if near else 'its header')} }}"
    if spec.options.split and column in spec.dimensions:
        setting = "the `column` of split to its header"
    elif by_month:
        setting = by_month
    elif not near and not all(header.names):
        setting += f", or its position, such as {header.names.index('') + 1}, if it has none"
    remedy = spec.remedy(setting, "add the column")
    if column == "period" and spec.options.query:
        remedy += " A query for one period at a time needs :period."
    elif column == "period" and not spec.schema.defines_periods:
        remedy += ' A file for one month needs {period} in its path, or period = "YYYY-MM".'
    if column in figures and not by_month and re.search(r"\d\d", "".join(spare)):
        remedy += f' A column for each month is read by {column} = "{{period}}".'
    can_count = spec.schema.aggregated in header.lacking and "count" in spec.schema.aggregates
    is_misnamed = near and column == spec.schema.aggregated
    if can_count and spec.conventions.has_settings and not (by_month or is_misnamed):
        remedy += ' For a row for each person or thing, set aggregate = "count".'
    if column == "pool" and spec.options.split and spec.conventions.has_settings:
        remedy += ' A file for one pool needs pool = "NAME".'
    if spec.conventions.has_settings:
        headers = {folded(name): name for name in header.names}
        remedy += "".join(f" {each}" for each in spec.schema.advice(header.lacking, headers))
    return f"no column is called {' or '.join(wanted)}; it has {has}. {remedy}"


def _for_months(spec: InputSpec, header: Header) -> str | None:
    """Returns the setting for a header that has months in it, or in the row above or below."""
    pairs = [(above, header.names) for above in header.titles[-1:]] + [(header.names, header.below)]
    joined = [joined_rows(*each) for each in pairs] if spec.options.header_rows == 1 else []
    return setting_for_months(spec, header.names, joined)


def unread_columns(spec: InputSpec, header: Header) -> dict[int, str]:
    """Returns the names of the columns that are none of ours, by position."""
    used = {i for positions in header.found.values() for i in positions}
    return {i: header.name(i) for i in range(len(header.names)) if i not in used}


def spare_columns(spec: InputSpec, header: Header) -> dict[int, str]:
    """Returns the unread columns that `ignore_columns` does not name."""
    unread = unread_columns(spec, header)
    return {i: name for i, name in unread.items() if folded(name) not in spec.ignored_headers}


def _texts(cells: Iterable[object]) -> list[str]:
    return ["" if cell is None else cleaned(str(cell)) for cell in cells]


def _is_figure(text: str) -> bool:
    return text in SPREADSHEET_ERRORS or is_number(text)


def nearly_named(header: str, columns: list[str]) -> str | None:
    """Returns the one of `columns` that a header misspells, or names with a unit or a word of no
    weight, as in "Max (USD)" and "currency_code"."""
    spaced = re.sub(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])", " ", header)
    words = [word for word in re.split(r"[\W_]+", spaced) if not is_currency(word.upper())]
    telling = [word for word in words if not _QUALIFIERS.fullmatch(word.casefold())]
    for column in columns:
        spellings = {folded(column), *_ALIASES.get(column, ())}
        for fold in (folded("".join(words)), folded("".join(telling))):
            if fold in spellings or difflib.get_close_matches(fold, [folded(column)], cutoff=0.85):
                return column
    return None
