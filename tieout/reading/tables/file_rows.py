"""One file's typed rows, each with its fate, and what has been found to say about them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tieout.reading.cells.columns import BadCell, Positions, recoded, rows_with
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import Header
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Floats, Mask
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.tables import ROW_NUMBER
from tieout_transforms.problems import Problem

MISALIGNED = "row_misaligned"
"""The code of a fault that spoils every cell of a row, as they are not under their headers."""


class Fate(IntEnum):
    """What becomes of a row. In lower case, the last three are the rules of the record."""

    USED = 0
    NO_ENTRY = 1
    """An empty row, a heading, a title or a footer."""
    TOTAL = 2
    IGNORE_ROWS = 3
    ENDS_AT = 4


class RowFault(NamedTuple):
    """What is wrong, or worth a warning, in one row."""

    position: int
    code: str
    text: str
    column: str | None = None
    cause: str = ""
    """What tells it from other faults with its code and column, if anything must."""


class CurrencyMark(NamedTuple):
    """A currency that a sign, a title or a column names for some rows of a file."""

    rows: Mask
    codes: frozenset[str]
    what: str
    remedy: str
    column: str | None = None


Finding = RowFault | Problem | CurrencyMark
"""What a doubt returns. A `Problem` refuses the whole file."""


@dataclass
class FileRows:
    """One file's typed rows, for all its periods.

    Each fault is tied to its row, so it concerns only that row's period.
    """

    label: str
    header: Header
    rows: pd.DataFrame
    fates: NDArray[np.int8]
    letters: dict[str, str]
    """A workbook's letter for each of our columns."""
    has_periods: bool
    """Whether the rows name their own periods."""

    refusals: list[Problem] = field(default_factory=list)
    """Why the whole file cannot be used."""
    faults: list[RowFault] = field(default_factory=list)
    """The faults of single rows. They count only in rows that are used."""
    fate_faults: list[RowFault] = field(default_factory=list)
    """Why a row may not be left out, such as a total that does not add up."""
    warnings: list[RowFault] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    """Warnings about the whole file."""
    marks: list[CurrencyMark] = field(default_factory=list)

    others: dict[str, pd.Categorical] = field(default_factory=dict)
    """The text of the unread columns that were loaded, by their names."""
    unread: tuple[str, ...] = ()
    stray_text: dict[str, dict[int, str]] = field(default_factory=dict)
    """By column and position, the cells that should be a period or a number, and are not."""
    undated: Mask | None = None
    """Where the file has a period column, the rows that have no period in it."""
    days: Positions | None = None
    """Where the period column has days, their ordinals, and 0 for no day."""
    sides: dict[str, Positions] = field(default_factory=dict)
    """For each amount column that has them, 1 where a cell says Dr and −1 where it says Cr."""
    debits: pd.Series | None = None
    """The debit column, once it has been netted into `total`."""
    decimal_comma: bool = False
    """Whether all its numbers are read with one."""
    decimals_written: int = 0

    total_labels: dict[int, str] = field(default_factory=dict)
    """By position, the label of each total row that has one."""
    grand_totals: list[int] = field(default_factory=list)
    """The positions of the totals of a whole period, whether they were checked or skipped."""
    worded_totals: list[int] = field(default_factory=list)
    """The positions of the totals that would have been lines if they had not added up."""
    names_period: bool = False
    """Whether a title or a column of its own says which period it is for."""

    @property
    def used(self) -> Mask:
        return np.asarray(self.fates == Fate.USED)

    def leave_out(self, rows: Mask | Sequence[int] | Positions, fate: Fate) -> None:
        """Gives a fate to those of the rows that have none yet."""
        chosen = np.zeros(len(self.fates), bool)
        chosen[rows] = True
        self.fates[chosen & self.used] = fate

    def add(self, findings: Iterable[Finding]) -> None:
        """Takes in what a doubt has found."""
        for each in list(findings):
            if isinstance(each, RowFault):
                self.faults.append(each)
            elif isinstance(each, Problem):
                self.refusals.append(each)
            else:
                self.marks.append(each)

    def refuse(self, position: int, code: str, text: str, column: str | None = None) -> None:
        self.faults.append(RowFault(int(position), code, text, column))

    def refuse_bad(
        self, name: str, codes: Positions, values: Sequence[object], column: str | None = None
    ) -> None:
        """Refuses the rows whose value is a `BadCell`. `name` is what messages call the column."""
        bad = {code: value for code, value in enumerate(values) if isinstance(value, BadCell)}
        for position in rows_with(codes, list(bad)):
            cell = bad[codes[position]]
            self.refuse(position, cell.code, f"{name} {cell.reason}", column or name)

    def faulty(self, *columns: str) -> Mask:
        """Returns the rows that have been refused, for any reason or for a cell of these
        columns."""
        mask = np.zeros(len(self.rows), dtype=bool)
        mask[[f.position for f in self.faults if f.column in columns or not columns]] = True
        return mask

    def misaligned(self) -> Mask:
        mask = np.zeros(len(self.rows), dtype=bool)
        mask[[fault.position for fault in self.faults if fault.code == MISALIGNED]] = True
        return mask

    def codes(self, column: str) -> Positions:
        """Returns a number for each distinct key of a column: -1 where it is empty or absent."""
        return np.asarray(keys.text(self.rows, column).codes)

    def amounts(self, money: Sequence[str]) -> list[Floats]:
        """Returns the columns of money, once any debits and credits have become `total`."""
        return [floats(self.rows[name]) for name in {*money, "total"} if name in self.rows]

    def has_figure(self, spec: InputSpec) -> Mask:
        """Returns the rows with anything in a number column, whether or not it can be read."""
        names = [name for name, kind in spec.types.items() if kind == "number"]
        filled = [~np.isnan(each) for each in self.amounts(names)]
        return np.asarray(np.logical_or.reduce([*filled, self.faulty("total", *names)]))

    def is_zero(self, spec: InputSpec) -> Mask:
        """Returns the rows whose figure is zero, on both sides if it has two."""
        zero: Mask = floats(self.rows[str(spec.schema.figure)]) == 0
        return zero if self.debits is None else zero & ~(np.abs(floats(self.debits)) > 0)

    def after_gap(self) -> Mask:
        """Marks the rows that follow a line which was not loaded, such as an empty one."""
        numbers = ROW_NUMBER.of(self.rows)
        return np.asarray(np.diff(numbers, prepend=numbers[:1] - 1) != 1)

    def texts(self) -> dict[str, pd.Categorical]:
        """Returns every text column but the period, read or not."""
        own = {
            name: column.values
            for name, column in self.rows.items()
            if isinstance(name, str) and name != "period" and not name.startswith("_")
        }
        return self.others | {n: v for n, v in own.items() if isinstance(v, pd.Categorical)}

    def all_texts(self) -> dict[str, pd.Categorical]:
        """Returns `texts`, with the stray text in the period and number columns."""
        strays = {}
        for name, cells in self.stray_text.items():
            codes = np.full(len(self.rows), -1)
            codes[list(cells)] = np.arange(len(cells))
            strays[name] = recoded(codes, [text or None for text in cells.values()])
        return self.texts() | strays

    def words_of(self, positions: Positions) -> list[list[str]]:
        """Returns the text cells of each of these rows, in the file's order."""
        at = {self.header.key(each): each for each in range(len(self.header.names))}
        at |= {name: found[0] for name, found in self.header.found.items()}
        texts = self.all_texts() if len(positions) else {}
        in_file = sorted(texts.keys() & at.keys(), key=at.__getitem__)
        cells = zip(*(texts[name][positions].tolist() for name in in_file), strict=True)
        found = [[*dict.fromkeys(c for c in row if isinstance(c, str))] for row in cells]
        return found or [[] for _ in positions]

    def counts(self) -> dict[str | None, int]:
        """Returns how many used rows each period has; under None, those without one."""
        periods = keys.text(self.rows, "period")
        codes = periods.codes[self.used] if self.fates.any() else periods.codes
        if len(periods.categories) > 1:
            sizes = np.bincount(codes.astype(np.intp) + 1).tolist()
        else:
            sizes = [undated := int(np.count_nonzero(codes)), len(codes) - undated]
        counts = zip([None, *periods.categories.tolist()], sizes, strict=False)
        return {period: count for period, count in counts if count}

    def of_periods(self, periods: Collection[str]) -> Mask:
        """Returns the rows of these periods, and those whose period is not known."""
        chosen = [each in periods for each in keys.text(self.rows, "period").categories]
        if all(chosen):
            return np.ones(len(self.rows), dtype=bool)
        return keys.take(np.append(chosen, True), self.codes("period"))


def row_currencies(rows: pd.DataFrame, default: str) -> pd.Categorical:
    """Returns each row's currency in capitals: its own, or else `default`."""
    own = keys.text(rows, "currency")
    codes, names = pd.factorize(own.categories.str.upper().append(pd.Index([default])))
    return keys.from_codes(codes[own.codes], names)
