"""One file's rows on their way to a table, with what has been found to say about them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells import BadCell, Mask, Positions
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Floats
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.tables import NamedCurrency, Table
from tieout_transforms.problems import Problem

WHOLE_ROW = "whole row"
"""The kind of fault that spoils every cell of a row, as when they are not under their headers."""
SHOWN = 10
"""How many remarks of one kind are spelt out before the rest are counted."""


class Remark(NamedTuple):
    position: int
    kind: str
    """Remarks of one kind are counted together."""
    text: str
    column: str | None = None


class CurrencyMark(NamedTuple):
    """A `NamedCurrency`, for some rows of a file."""

    rows: Mask
    codes: frozenset[str]
    what: str
    remedy: str
    column: str | None = None


@dataclass
class FileRows:
    """Every period of a file. Each remark is tied to its row, so it concerns that period alone."""

    label: str
    rows: pd.DataFrame
    letters: dict[str, str]
    skipped: Mask
    """Rows that are no data: empty ones, captions and totals."""
    faults: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)
    file_notes: list[str] = field(default_factory=list)
    marks: list[CurrencyMark] = field(default_factory=list)
    sides: dict[str, Positions] = field(default_factory=dict)
    """For each amount column that has them, 1 where a cell says Dr and −1 where it says Cr."""
    others: dict[str, pd.Categorical] = field(default_factory=dict)
    """The text of the further columns that were loaded, by their names."""
    unread: tuple[str, ...] = ()
    decimal_comma: bool = False
    """Whether all its numbers are read with one."""

    def refuse(self, position: int, kind: str, text: str, column: str | None = None) -> None:
        self.faults.append(Remark(int(position), kind, text, column))

    def refuse_bad(
        self, name: str, codes: Positions, values: Sequence[object], column: str | None = None
    ) -> None:
        """Refuses the rows whose value is a `BadCell`. `name` is what messages call the column."""
        texts = {c: f"{name} {v.reason}" for c, v in enumerate(values) if isinstance(v, BadCell)}
        for position in rows_with(codes, list(texts)):
            self.refuse(position, "cell", texts[codes[position]], column or name)

    def warn(self, position: int, kind: str, text: str) -> None:
        self.warnings.append(Remark(int(position), kind, text))

    def faulty(self, *columns: str) -> Mask:
        """The rows that have been refused, for any reason or for a cell of these columns."""
        mask = np.zeros(len(self.rows), dtype=bool)
        mask[[f.position for f in self.faults if f.column in columns or not columns]] = True
        return mask

    def codes(self, column: str) -> Positions:
        """A number for each distinct key of a column: -1 where it is empty or absent."""
        return np.asarray(keys.text(self.rows, column).codes)

    def amounts(self, money: Sequence[str]) -> list[Floats]:
        """The columns of money, once any debits and credits have become `total`."""
        return [floats(self.rows[name]) for name in {*money, "total"} if name in self.rows]

    def texts(self) -> dict[str, pd.Categorical]:
        """Every text column but the period, read or not."""
        coded = self.rows.select_dtypes("category").drop(columns="period", errors="ignore")
        return self.others | {n: keys.text(coded, n) for n in coded.columns if n[0] != "_"}

    def counts(self) -> dict[str | None, int]:
        """How many rows each period has; under None, the rows without one."""
        periods = keys.text(self.rows, "period")
        codes = periods.codes[~self.skipped] if self.skipped.any() else periods.codes
        if len(periods.categories) > 1:
            sizes = np.bincount(codes.astype(np.intp) + 1).tolist()
        else:
            sizes = [undated := int(np.count_nonzero(codes)), len(codes) - undated]
        counts = zip([None, *periods.categories.tolist()], sizes, strict=False)
        return {period: count for period, count in counts if count}

    def table(self, periods: Collection[str] | None = None) -> Table:
        """The rows of `periods`, or of all, and those whose period is not known."""
        wanted = np.ones(len(self.rows), dtype=bool)
        if periods is not None and "period" in self.rows:
            chosen = [each in periods for each in keys.text(self.rows, "period").categories]
            if not all(chosen):
                wanted = keys.at(np.append(chosen, True), self.codes("period"))
        kept = wanted & ~self.skipped
        # Whatever else is wrong in a spoilt row follows from that.
        spoilt = {fault.position for fault in self.faults if fault.kind == WHOLE_ROW}
        faults = [
            fault
            for fault in self.faults
            if kept[fault.position] and (fault.kind == WHOLE_ROW or fault.position not in spoilt)
        ]
        rows = self.rows.assign(_unreadable=self.faulty()) if faults else self.rows.copy(deep=False)
        notes = [*self._said(remark for remark in self.warnings if wanted[remark.position])]
        if kept.any():
            notes += map(Problem, self.file_notes)
        return Table(
            rows if kept.all() else subset(rows, kept),
            tuple(self._said(faults, by_account=True)),
            tuple(notes),
            currencies=tuple(self._named_currency(mark, kept) for mark in self.marks),
            unread=self.unread,
        )

    def _named_currency(self, mark: CurrencyMark, kept: Mask) -> NamedCurrency:
        # An extract has accounts in their place. A driver has neither, and its marks must agree.
        name = next(each for each in ("pool", "account", "_source") if each in self.rows)
        pools, rows = keys.text(self.rows, name), self.rows["_row"].to_numpy()
        chosen = np.flatnonzero(mark.rows & kept & (pools.codes >= 0))[::-1]
        first = np.full(len(pools.categories), -1)
        first[pools.codes[chosen]] = rows[chosen]
        first_rows = pd.Series(first, pools.categories)[first >= 0]
        return NamedCurrency(mark.codes, self.label, first_rows, mark.what, mark.remedy)

    def _said(self, remarks: Iterable[Remark], *, by_account: bool = False) -> Iterator[Problem]:
        kinds: dict[tuple[str, str | None, int], list[Remark]] = defaultdict(list)
        # An extract's are counted by account, since some accounts will be ignored.
        accounts = self.codes("" if "pool" in self.rows or not by_account else "account")
        for remark in sorted(remarks, key=lambda remark: remark.position):
            kinds[remark.kind, remark.column, accounts[remark.position]].append(remark)
        for alike in kinds.values():
            shown = len(alike) if len(alike) == SHOWN + 1 else SHOWN
            for remark in alike[:shown]:
                yield Problem(f"{self._place(remark)}: {remark.text}", self._pool([remark]))
            if rest := alike[shown:]:
                yield Problem(
                    f"{self._place(rest[0])}: {rest[0].text} "
                    f"The same goes for {len(rest) - 1:,} more, down to row {self._row(rest[-1])}.",
                    self._pool(rest),
                )

    def _row(self, remark: Remark) -> int:
        return int(self.rows["_row"].iloc[remark.position])

    def _place(self, remark: Remark) -> str:
        row = self._row(remark)
        letter = self.letters.get(remark.column or "")
        return f"{self.label}, row {row}" + (f" (cell {letter}{row})" if letter else "")

    def _pool(self, remarks: list[Remark]) -> str | None:
        """The one pool that all of `remarks` concern: in an extract, the one account. A spoilt
        row may be any pool's."""
        name = "pool" if "pool" in self.rows else "account"
        codes = np.unique(self.codes(name)[[remark.position for remark in remarks]])
        if remarks[0].kind == WHOLE_ROW or len(codes) > 1 or codes[0] < 0:
            return None
        return str(self.rows[name].cat.categories[codes[0]])


def row_currencies(rows: pd.DataFrame, default: str) -> pd.Categorical:
    """Each row's currency in capitals: its own, or else `default`."""
    own = keys.text(rows, "currency")
    codes, names = pd.factorize(own.categories.str.upper().append(pd.Index([default])))
    return keys.coded(codes[own.codes], names)


def rows_with(codes: Positions, wanted: list[int]) -> list[int]:
    return np.flatnonzero(np.isin(codes, wanted)).tolist() if wanted else []


def categorical(codes: Positions, names: Iterable[str]) -> pd.Categorical:
    """Codes and their distinct names as a column, without the names that no row has."""
    categories = names if isinstance(names, pd.Index) else pd.Index(list(names), dtype="str")
    values = keys.coded(codes, categories)
    if len(used := keys.used(values)) == len(categories):
        return values
    return keys.coded(keys.short_codes_in(values, used), used)


def recoded(codes: Positions, values: Sequence[object]) -> pd.Categorical:
    """A column with the text of each row's code. Several codes may have one text, and a value
    that is no text leaves its rows empty."""
    texts = [each if isinstance(each, str) else None for each in values]
    own, distinct = pd.factorize(pd.Index([*texts, None], dtype="str"))
    return categorical(own[codes], distinct)


def subset(rows: pd.DataFrame, kept: Mask) -> pd.DataFrame:
    def part(cells: Any) -> Any:
        if isinstance(cells, pd.Categorical):
            return categorical(cells.codes, cells.categories)
        plain = cells.dtype == object and all(type(cell) is float or cell is None for cell in cells)
        return cells.astype(np.float64) if plain else cells

    return pd.DataFrame({name: part(each.values[kept]) for name, each in rows.items()}, copy=False)
