"""An input that comes from several sources, each with settings of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tieout.reading.reader import Reader
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem


class SeveralReaders(Reader):
    """A source need not go back as far as the others, so one without files is passed over. For
    the period that is being closed, `lacking` names it."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        super().__init__(readers[0]._layout)
        self._readers = readers

    def periods(self) -> list[str]:
        return sorted({period for reader in self._readers for period in reader.periods()})

    def having(self, periods: Collection[str]) -> set[str]:
        return set[str]().union(*(reader.having(periods) for reader in self._readers))

    def _rows(self, wanted: list[str]) -> Table:
        there = [reader for reader in self._readers if not reader.absent(wanted)]
        tables = [reader._rows(wanted) for reader in there or self._readers]
        idle = [
            Problem(sentence)
            for reader, table in zip(there, tables, strict=False)
            if len(wanted) == 1 and not (len(table.rows) or table.problems)
            if (sentence := reader.missing(wanted[0]))
        ]
        table = Table.stacked(tables)
        return replace(table, notes=(*table.notes, *idle))

    def _missing(self, period: str) -> str | None:
        sentences = [reader.missing(period) for reader in self._readers]
        absent = [problem.message for problem in self.lacking(period)]
        return " ".join(absent) or (" ".join(map(str, sentences)) if all(sentences) else None)

    def lacking(self, period: str) -> list[Problem]:
        found = [reader.absent([period]) for reader in self._readers]
        return [] if all(found) else [Problem(each) for each in found if each]
