"""An input that comes from several sources, each with settings of its own."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from tieout.reading.sources.paths import path_for
from tieout.reading.sources.source import Parse, Source
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, problems_from

SOURCE_LATE = "source_late"


class MultiSource(Source):
    """Reads several sources as one input.

    A source without files for an earlier period is passed over. For the period that is being
    closed, `without_files` and `late` report it.
    """

    def __init__(self, sources: Sequence[Source], parse: Parse) -> None:
        super().__init__(sources[0].spec, parse)
        self._sources = sources

    def periods(self) -> list[str]:
        return sorted({period for source in self._sources for period in source.periods()})

    def having(self, periods: Collection[str]) -> set[str]:
        return set[str]().union(*(source.having(periods) for source in self._sources))

    def rows(self, periods: list[str]) -> Table:
        there = [source for source in self._sources if not source.absent(periods)]
        tables = [source.rows(periods) for source in there or self._sources]
        idle = [
            Problem(sentence, code="source_without_rows")
            for source, table in zip(there, tables, strict=False)
            if len(periods) == 1 and not (len(table.rows) or table.problems)
            if (sentence := source.missing(periods[0]))
        ]
        table = Table.stacked(tables)
        return replace(table, notes=(*table.notes, *idle))

    def missing(self, period: str) -> str | None:
        sentences = [source.missing(period) for source in self._sources]
        absent = [problem.message for problem in self.without_files(period)]
        return " ".join(absent) or (" ".join(map(str, sentences)) if all(sentences) else None)

    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        return chain.from_iterable(source.files(period) for source in self._sources)

    def without_files(self, period: str) -> list[Problem]:
        """Returns the sources that have no file for the period, unless none has."""
        found = [source.absent([period]) for source in self._sources]
        return [] if all(found) else problems_from(filter(None, found), "file_missing")

    def late(self, period: str) -> list[Problem]:
        """Returns a problem for each pool that a source had lines for in the period before, if the
        source has none at all now and another has."""
        before, problems = self.spec.calendar.before(period), list[Problem]()
        idle = [source for source in self._sources if not source.having([period])]
        for source in idle if before and len(idle) < len(self._sources) else ():
            fault = (
                f"{path_for(source.spec.where, period)} had lines for {before}, and has none for "
                f"{period}. Wait for them, or leave each pool for later with --except. If that "
                "source has ended, give it one line of 0, or take it out of `allocations`."
            )
            pools = keys.distinct(source.rows([str(before)]).rows, "pool")
            problems += [about_pools([pool], fault, SOURCE_LATE) for pool in pools]
        return problems
