"""An input that is a query. It is run afresh at every reading, and checked as a frame is."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tieout.reading.cells import UnreadableFile
from tieout.reading.file_rows import FileRows
from tieout.reading.in_memory import frame_rows
from tieout.reading.reader import Reader
from tieout.reading.shape import InputShape
from tieout.reading.warehouse import Warehouse
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, listed

_LONGEST_GAP, _FURTHEST = 24, 600
"""Looking back, a query with `:period` is given up after so many empty periods, or periods."""


class QueryReader(Reader):
    def __init__(self, layout: InputShape, root: Path) -> None:
        super().__init__(layout)
        self._warehouse = Warehouse(layout, root)
        self._by_period = self.source.takes_period
        self._found = set[str]()

    def periods(self) -> list[str]:
        """A query with `:period` cannot list them, and gives those that it has had rows for."""
        if self._by_period:
            return sorted(self._found)
        try:
            return sorted(filter(None, self._fetched(self.source.period)[0].counts()))
        except UnreadableFile:
            return []

    def having(self, periods: Collection[str]) -> set[str]:
        if not self._by_period:
            return super().having(periods)
        try:
            found = {period for period in periods if self._warehouse.rows(period, 1)[1]}
        except UnreadableFile:
            return set()
        self._found = self._found.difference(periods) | found
        return found

    def periods_back(self, period: str) -> Iterator[str]:
        if not self._by_period:
            yield from super().periods_back(period)
            return
        longest, gap = max(_LONGEST_GAP, getattr(self.source, "max_age", 0) + 1), 0
        own: str | None = period
        for _ in range(_FURTHEST):
            if own is None or gap > longest:
                return
            gap += 1
            if self.having([own]):
                gap = 0
                yield own
            own = self.calendar.numbered_before(own)

    def absent(self, periods: list[str]) -> str | None:
        if self._by_period and not self.having(periods):
            return f"{self._label(None)} has no rows for {listed(periods, 3)}."
        return None

    def _rows(self, wanted: list[str]) -> Table:
        tables = [Table.empty(self._layout.delivered)]
        for period in wanted if self._by_period else [self.source.period]:
            try:
                draft, evidence = self._fetched(period)
            except UnreadableFile as error:
                tables.append(Table.empty(self._layout.delivered, Problem(str(error))))
                continue
            table = draft.table(wanted)
            tables.append(replace(table, files={draft.label: evidence} if len(table.rows) else {}))
        return Table.stacked(tables)

    def _missing(self, period: str) -> str | None:
        if self._by_period and self.having([period]):
            return None
        table, sentence = self._rows([period]), f"{self._label(None)} has no rows for {period}."
        dated = "period" in self._layout.required
        if table.rows["period"].notna().any() if dated else len(table.rows):
            return None
        return f"{sentence} {table.problems[0].message}" if table.problems else sentence

    def _label(self, period: str | None) -> str:
        return self.source.named(self._layout.key) + (f" for {period}" if period else "")

    def _fetched(self, period: str | None) -> tuple[FileRows, str]:
        """The rows, and what a posting keeps in place of a file's hash."""
        label, most = self._label(period), self.source.max_rows
        names, rows = self._warehouse.rows(period, most + 1)
        if len(rows) > most:
            raise UnreadableFile(
                f"{label} gives more than {most:,} rows. Check it, or raise max_rows in "
                f"{self._layout.table}."
            )
        given = {"period": period} if period and "period" in self._layout.types else {}
        # As objects, a decimal stays one, and whole numbers beside a null do not become floats.
        frame = pd.DataFrame(rows, columns=names, dtype=object)
        # A database may give the same rows in any order.
        digest = hashlib.sha256("\n".join([repr(names), *sorted(map(repr, rows))]).encode())
        evidence = f"{digest.hexdigest()} (of the rows from {self._warehouse})"
        return frame_rows(frame, self._layout, label, {**given, **self._layout.given}), evidence
