"""How each input file was read: what a posting keeps so that every row is accounted for.

None of it is part of a pool's fingerprint. Amounts are exact decimal text, with costs positive.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import reduce
from typing import Any

InputSettings = Mapping[str, tuple[Mapping[str, Any], ...]]
"""By input, the settings that each of its sources states, without any credential."""
ROWS_KEPT = 1000
"""How many of the rows that one rule leaves out of a file are kept one by one."""
_EXACT = Context(prec=200)


@dataclass(frozen=True)
class SkippedRow:
    row: int
    """Its number, as a person finds it."""
    text: str
    """Its cells of text."""
    amount: str | None


@dataclass(frozen=True)
class SkippedRows:
    """The rows of a file that one rule left out."""

    rule: str
    """`total`, `ignore_rows` or `ends_at`."""
    rows: int
    amount: str | None
    """None for an input without figures, such as the units."""
    first: tuple[SkippedRow, ...]


@dataclass(frozen=True)
class FileRecord:
    """How one file was read for some periods. Rows that name no period are counted too."""

    input: str
    """An input's name, `drivers.NAME`, or `past_allocations` or `past_actuals` for history."""
    file: str
    periods: tuple[str, ...]
    titles: tuple[str, ...]
    """The text above its header and below its last figure."""
    columns: Mapping[str, str]
    """The header that each of Tieout's columns was read from."""
    used_rows: int
    used_amount: str | None
    rows_without_entry: int
    """Its headings, titles and footers below the header."""
    skipped: tuple[SkippedRows, ...]
    grand_total: str | None = None
    """The label of the total of all its rows, which may be empty. None if it has no such total."""
    worded_totals: tuple[str, ...] = ()
    """The labels, such as "Total FTE", that were taken for totals only because they add up."""
    names_period: bool = False
    """Whether a title or a column of its own says which period it is for."""
    balances: bool = False
    """Whether it is a trial balance whose debits equal its credits."""
    figures_hash: str = ""
    """For the pools, a hash of the figures that are not zero, however the file was saved."""

    @property
    def rows(self) -> int:
        """How many rows it has, whatever became of them."""
        return self.used_rows + self.rows_without_entry + sum(each.rows for each in self.skipped)

    @property
    def amount(self) -> str | None:
        """The sum of all its figures, whatever became of them."""
        return _sum_texts([self.used_amount, *(each.amount for each in self.skipped)])


@dataclass(frozen=True)
class Skipped:
    """How many rows one rule left out of one file, and what they come to."""

    input: str
    file: str
    rule: str
    rows: int
    amount: str | None


def latest_readings(records: Iterable[FileRecord]) -> list[FileRecord]:
    """Returns one record of each file and its periods, where several postings read it."""
    return list({(each.input, each.file, each.periods): each for each in records}.values())


def skipped_in(records: Iterable[FileRecord]) -> list[Skipped]:
    by_rule = defaultdict[tuple[str, str, str], list[SkippedRows]](list)
    for record in latest_readings(records):
        for each in record.skipped:
            by_rule[record.input, record.file, each.rule].append(each)
    return [
        Skipped(*key, sum(each.rows for each in own), _sum_texts([each.amount for each in own]))
        for key, own in by_rule.items()
    ]


def _sum_texts(amounts: list[str | None]) -> str | None:
    known = [Decimal(each) for each in amounts if each is not None]
    return f"{reduce(_EXACT.add, known):f}" if known else None
