"""Finds the header in a sample, and says what each column holds."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from tieout.reading.cells.currencies import currencies_of, is_plain_currency
from tieout.reading.cells.dates import days_in, is_date, is_plausible
from tieout.reading.cells.numbers import is_number
from tieout.reading.cells.sides import are_side_marks
from tieout.reading.tables.header import HEADER_ROWS, joined_rows
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.text import folded, quoted
from tieout.setup import header_words
from tieout.setup.header_words import words_of
from tieout.setup.marks import Settings
from tieout.setup.samples import MOST_ROWS, Rows, bare_spec
from tieout_transforms.problems import join_names

ANY_FILE = bare_spec()
"""A spec for reading dates before any setting is known."""
_NOTHING = frozenset(["", "na", "n/a", "nan", "null", "none", "-", "."])
_UUID = re.compile(r"\{?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\}?", re.IGNORECASE)
_JUDGED = 300
"""How many of a column's distinct cells show what it holds."""


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    """The column's position, counted from 1."""
    header: str
    where: str | int
    """How `columns` points at it: by its header, unless it has none or shares it."""
    cells: Sequence[str]

    @property
    def name(self) -> str:
        """What `ignore_columns` calls it."""
        return self.header or f"column {self.position}"

    @cached_property
    def words(self) -> str:
        return words_of(self.header)

    def is_called(self, *patterns: str) -> bool:
        return any(re.fullmatch(pattern, self.words) for pattern in patterns)

    @cached_property
    def values(self) -> list[str]:
        """Its distinct cells, but for repeated headers and those that stand for nothing."""
        distinct = dict.fromkeys(self.cells)
        return [c for c in distinct if c.lower() not in _NOTHING and c != self.header]

    @cached_property
    def has_figures(self) -> bool:
        return self._mostly(is_number) and not self.has_dates

    @cached_property
    def has_dates(self) -> bool:
        if self.is_called(header_words.DATE):
            return bool(self.values)  # dates that cannot be read must be refused, and not skipped
        if self.is_called(*header_words.PERIOD):  # then 202611 is a month
            return self._mostly(lambda cell: is_plausible(days_in(cell, ANY_FILE)), 0.3)
        return self._mostly(lambda cell: is_date(cell, ANY_FILE))

    @cached_property
    def has_currencies(self) -> bool:
        codes = self._mostly(lambda cell: len(cell) == 3 and bool(currencies_of(cell.upper())))
        return codes and any(map(is_plain_currency, self.values))

    @cached_property
    def has_uuids(self) -> bool:
        return self._mostly(lambda cell: bool(_UUID.fullmatch(cell)))

    @property
    def has_sides(self) -> bool:
        return are_side_marks(self.values)

    @property
    def has_text(self) -> bool:
        return bool(self.values) and not (self.has_figures or self.has_dates)

    @property
    def is_identifier(self) -> bool:
        """Whether it holds numbers that count nothing, such as years or voucher numbers."""
        is_named_so = self.is_called(header_words.IDENTIFIER) and not self.is_called(
            header_words.MONEY,
            header_words.STAFF,
            f".*({header_words.DEBIT}|{header_words.CREDIT}).*",
        )
        is_index = not self.header and self.values == list(map(str, range(len(self.cells))))
        return is_index or (is_named_so and all(map(str.isdecimal, self.values[:_JUDGED])))

    def __str__(self) -> str:
        """Returns its name and its first cells, to choose it by."""
        return f"{self.name}, with {join_names([*map(quoted, self.values[:3])]) or 'no cells'}"

    def _mostly(self, test: Callable[[str], bool], share: float = 0.5) -> bool:
        judged = [cell for cell in self.values[:_JUDGED] if not reads_as_total(cell)]
        return sum(map(test, judged)) > share * len(judged)


@dataclass(frozen=True)
class Sheet:
    """One table of one of the user's files."""

    path: Path
    name: str
    """Its name in a workbook."""
    settings: Settings
    """The settings that opening it took, such as `encoding` and `header_rows`."""
    titles: list[str]
    """The rows above the header."""
    columns: list[Column]
    is_whole: bool
    """Whether the sample has all of its rows."""

    def called(self, *patterns: str, among: Iterable[Column] | None = None) -> list[Column]:
        """Returns the columns with cells whose header fits a pattern, those of the first pattern
        first."""
        filled = [each for each in (self.columns if among is None else among) if each.values]
        return list(dict.fromkeys(c for p in patterns for c in filled if c.is_called(p)))

    @property
    def figures(self) -> list[Column]:
        return [each for each in self.columns if each.has_figures and not each.is_identifier]

    @property
    def texts(self) -> list[Column]:
        return [each for each in self.columns if each.has_text]

    @property
    def dates(self) -> list[Column]:
        return [each for each in self.columns if each.has_dates]


def sheet_of(path: Path, name: str, rows: Rows, settings: Settings) -> Sheet | None:
    """Returns the table in a sample's rows, or None if they hold none."""
    start, end = _header_rows(rows[:HEADER_ROWS])
    headers = joined_rows(*rows[start:end]) if end - start == 2 else [*rows[start:end], []][0]
    if not (body := [row for row in rows[end:] if any(row)]):
        return None
    folds = list(map(folded, headers))
    columns = []
    for position, (header, *cells) in enumerate(zip_longest(headers, *body, fillvalue=""), 1):
        is_own = header and folds.count(folded(header)) == 1
        columns.append(Column(position, header, header if is_own else position, cells))
    titles = [" ".join(filter(None, row)) for row in rows[:start] if any(row)]
    settings = settings | ({"header_rows": 2} if end - start == 2 else {})
    return Sheet(path, name, settings, titles, columns, len(rows) < MOST_ROWS)


def distinct_rows(*columns: Column) -> int:
    """Returns how many different rows these columns have between them."""
    return len(set(zip(*(each.cells for each in columns), strict=True)))


def is_figure(cell: str) -> bool:
    return cell.lower() not in _NOTHING and is_number(cell)


def _header_rows(rows: Rows) -> tuple[int, int]:
    """Returns the first of the header's rows, and the one after its last.

    They are the same if the table has no header.
    """

    def is_worded(at: int) -> bool:
        numbers = [c for c in rows[at] if is_figure(c) and not re.fullmatch(r"20\d\d(\d\d)?", c)]
        return any(rows[at]) and not numbers

    def score(at: int) -> int:
        cells = list(filter(None, rows[at]))
        known = [c for c in cells if re.fullmatch(header_words.KNOWN, words_of(c))]
        return len(cells) + len(known)

    def is_lower(at: int) -> bool:
        """Returns whether a row repeats its words, as Debit and Credit, under the cells of
        another."""
        if not (0 < at < len(rows) and is_worded(at) and is_worded(at - 1)):
            return False
        repeated = [i for i, cell in enumerate(rows[at]) if cell and rows[at].count(cell) > 1]
        names = joined_rows(rows[at - 1], rows[at])
        return bool(repeated) and len({names[i] for i in repeated}) == len(repeated)

    widest = max((sum(map(bool, row)) for row in rows), default=0)
    full = (at for at, row in enumerate(rows) if 2 * sum(map(bool, row)) > widest)
    first_figures = next((at for at in full if not is_worded(at)), len(rows))
    # A lone cell is a title, unless it stands over the figures.
    under = rows[first_figures] if first_figures < len(rows) else []
    worded = [
        at
        for at in filter(is_worded, range(first_figures))
        if sum(map(bool, rows[at])) >= min(2, widest)
        or any(
            cell and is_figure(below) for cell, below in zip(rows[at][1:], under[1:], strict=False)
        )
    ]
    if (best := max(worded, key=score, default=None)) is None:
        return first_figures, first_figures
    if is_lower(best):
        return best - 1, best + 1
    return best, best + 1 + is_lower(best + 1)
