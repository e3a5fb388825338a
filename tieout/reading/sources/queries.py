"""An input that is a query. It is run afresh at every reading, and checked as a frame is."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.frames import load_frame
from tieout.reading.sources.source import Parse, Source, accepted
from tieout.reading.sources.warehouse import Warehouse
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.period_table import table_of
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import join_names

_LONGEST_GAP, _FURTHEST = 24, 600
"""Looking back, a query with `:period` is given up after so many empty periods, or periods."""


class QuerySource(Source):
    def __init__(self, spec: InputSpec, parse: Parse, root: Path) -> None:
        super().__init__(spec, parse)
        self._warehouse = Warehouse(spec, root)
        self._by_period = self.options.takes_period
        self._found = set[str]()

    def periods(self) -> list[str]:
        """Returns the periods that have rows.

        A query with `:period` cannot list them, so it gives those that it has seen.
        """
        if self._by_period:
            return sorted(self._found)
        try:
            return sorted(filter(None, accepted(self._fetched(self.options.period)[0]).counts()))
        except UnreadableFile:
            return []

    def having(self, periods: Collection[str]) -> set[str]:
        if not self._by_period:
            return super().having(periods)
        try:
            found = {period for period in periods if self._warehouse.rows(period, 1).rows}
        except UnreadableFile:
            return set()
        self._found = self._found.difference(periods) | found
        return found

    def periods_back(self, period: str) -> Iterator[str]:
        if not self._by_period:
            yield from super().periods_back(period)
            return
        longest, gap = max(_LONGEST_GAP, getattr(self.options, "max_age", 0) + 1), 0
        own: str | None = period
        for _ in range(_FURTHEST):
            if own is None or gap > longest:
                return
            gap += 1
            if self.having([own]):
                gap = 0
                yield own
            own = self.spec.calendar.numbered_before(own)

    def absent(self, periods: list[str]) -> str | None:
        if self._by_period and not self.having(periods):
            return f"{self._label(None)} has no rows for {join_names(periods, 3)}."
        return None

    def rows(self, periods: list[str]) -> Table:
        tables = [self._no_rows()]
        for period in periods if self._by_period else [self.options.period]:
            try:
                file, evidence = self._fetched(period)
                table = table_of(accepted(file), self.spec, periods)
            except UnreadableFile as error:
                tables.append(self._no_rows(*error.problems))
                continue
            tables.append(replace(table, files={file.label: evidence} if len(table.rows) else {}))
        return Table.stacked(tables)

    def missing(self, period: str) -> str | None:
        if self._by_period and self.having([period]):
            return None
        table, sentence = self.rows([period]), f"{self._label(None)} has no rows for {period}."
        dated = "period" in self.spec.required
        if table.rows["period"].notna().any() if dated else len(table.rows):
            return None
        return f"{sentence} {table.problems[0].message}" if table.problems else sentence

    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        with suppress(UnreadableFile):
            yield self._fetched(period if self._by_period else self.options.period)[0], self.spec

    def _label(self, period: str | None) -> str:
        return self.options.named(self.spec.key) + (f" for {period}" if period else "")

    def _fetched(self, period: str | None) -> tuple[FileRows, str]:
        """Returns the rows, and what a posting keeps in place of a file's hash."""
        label, most = self._label(period), self.options.max_rows
        names, rows, shortened = self._warehouse.rows(period, most + 1)
        if len(rows) > most:
            raise UnreadableFile(
                f"{label} gives more than {most:,} rows. Check it, or raise max_rows in "
                f"{self.spec.table}.",
                "too_large",
            )
        given = {"period": period} if period and "period" in self.spec.types else {}
        # As objects, a decimal stays one, and whole numbers beside a null do not become floats.
        frame = pd.DataFrame(rows, columns=names, dtype=object)
        # A database may give the same rows in any order.
        digest = hashlib.sha256("\n".join([repr(names), *sorted(map(repr, rows))]).encode())
        evidence = f"{digest.hexdigest()} (of the rows from {self._warehouse})"
        raw, stated = load_frame(frame, self.spec, label, {**given, **self.spec.given})
        if cut := [at for found in raw.header.found.values() for at in found if at in shortened]:
            raise UnreadableFile(
                f"{label}: {names[cut[0]]} is a FLOAT, of which the database sends only six "
                "digits. Store it as DECIMAL or DOUBLE.",
                "float32_amounts",
            )
        return self._parse(raw, self.spec, stated), evidence
