"""An input that is a Delta table. Each reading is of one version, which is then its latest."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.delta_rows import DeltaRows
from tieout.reading.sources.delta_table import DeltaSnapshot, NoTable
from tieout.reading.sources.source import Parse, Source, accepted
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.period_table import table_of
from tieout_transforms.inputs.tables import Table


class DeltaSource(Source):
    def __init__(self, spec: InputSpec, parse: Parse, root: Path) -> None:
        super().__init__(spec, parse)
        self._root = root
        self._last: DeltaRows | None = None

    def periods(self) -> list[str]:
        try:
            return sorted(filter(None, self._counts(self._latest())))
        except UnreadableFile:
            return []

    def rows(self, periods: list[str]) -> Table:
        try:
            rows = self._latest()
            if self.options.period not in (None, *periods):
                return self._no_rows()
            if rows.has_period_column and not rows.counts().keys() & {*periods, None}:
                return self._no_rows()
            table = table_of(accepted(self._parsed(rows, periods)), self.spec, periods)
        except UnreadableFile as error:
            return self._no_rows(*error.problems)
        evidence = {self.spec.where: rows.snapshot.version}
        return replace(table, files=evidence if len(table.rows) else {})

    def absent(self, periods: list[str]) -> str | None:
        try:
            self._latest()
        except UnreadableFile as error:
            return str(error) if isinstance(error, NoTable) else None
        return None

    def missing(self, period: str) -> str | None:
        try:
            counts = self._counts(self._latest())
        except UnreadableFile as error:
            return str(error)
        if counts[period] or (counts[None] and "period" not in self.spec.required):
            return None
        sentence = f"{self.spec.where} has no rows for {period}."
        if counts[None] and (unread := self.rows([period]).problems):
            return f"{sentence} {unread[0].message}"
        return sentence

    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        with suppress(UnreadableFile):
            yield self._parsed(self._latest(), [period]), self.spec

    def _latest(self) -> DeltaRows:
        """Returns the latest version.

        What was learnt of its periods is kept until there is another.
        """
        snapshot, rows = DeltaSnapshot(self.spec, self._root), self._last
        if rows is None or rows.snapshot.version != snapshot.version:
            rows = DeltaRows(snapshot, self.spec)
        # The log that an earlier opening listed may have been cleaned up since.
        rows.snapshot, self._last = snapshot, rows
        return rows

    def _counts(self, rows: DeltaRows) -> Counter[str | None]:
        if rows.has_period_column:
            return rows.counts()
        return Counter(accepted(self._parsed(rows, [])).counts())

    def _parsed(self, rows: DeltaRows, periods: list[str]) -> FileRows:
        return self._parse(rows.raw_table(periods), self.spec, rows.given)
