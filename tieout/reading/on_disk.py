"""An input that is in files. What each holds is remembered for as long as it does not change."""

import copy
import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path

from tieout.reading.cells import UnfinishedFile, UnreadableFile
from tieout.reading.delimited import MAX_BYTES, delimited_cells
from tieout.reading.file_rows import FileRows
from tieout.reading.parquet import ParquetInput, RowGroups
from tieout.reading.parsing import parsed
from tieout.reading.paths import InputFile, files_of, path_for
from tieout.reading.reader import Reader
from tieout.reading.shape import InputShape
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, listed

_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file-system clock: two writes this close may leave the same timestamps."""
_SMALL = 10_000
"""A file for one month with more rows than this is not kept once it has been read."""

Stamp = tuple[int, int, int, int]


@dataclass
class _Seen:
    """What is remembered of a file for as long as it does not change."""

    stamp: Stamp
    settled: bool
    """The file was old enough when stamped that any later write changes the stamp."""
    counts: Counter[str | None]
    """The rows in each period; under None, those without one."""
    digest: str | None = None
    contents: RowGroups | None = None
    draft: FileRows | None = None

    @property
    def is_large_month(self) -> bool:
        counts = [count for period, count in self.counts.items() if period]
        return self.draft is not None and len(counts) == 1 and counts[0] > _SMALL


class FileReader(Reader):
    def __init__(self, layout: InputShape, root: Path) -> None:
        super().__init__(layout)
        self.root = root
        self._seen: dict[str, _Seen] = {}

    def _rows(self, wanted: list[str]) -> Table:
        files = files_of(self._layout, self.root, wanted)
        problems = []
        if not files and (wanted or not self.source.names_its_month):
            problems.append(Problem(self._absence(wanted)))
        tables = [Table.empty(self._layout.delivered)]
        counts: Counter[str | None] = Counter()
        for file in files:
            if file.period and file.period not in wanted:
                continue
            try:
                seen = self._look(file)
                counts.update({period: seen.counts[period] for period in [*wanted, None]})
                if too_many := self._too_many(counts, file):
                    return replace(tables[0], problems=(*problems, too_many))
                if any(seen.counts[period] for period in [*wanted, None]):
                    tables.append(self._table(file, seen, wanted))
            except UnreadableFile as error:
                if file.period or not self._is_for_other_periods(file, wanted):
                    problems.append(Problem(str(error)))
        table = Table.stacked(tables)
        return replace(table, problems=(*problems, *table.problems))

    def absent(self, periods: list[str]) -> str | None:
        """A sentence, if there is no file that could hold the periods."""
        return None if files_of(self._layout, self.root, periods) else self._absence(periods)

    def periods(self) -> list[str]:
        counts, _ = self._survey(files_of(self._layout, self.root, None))
        return sorted(period for period, count in counts.items() if period and count)

    def _missing(self, period: str) -> str | None:
        files = files_of(self._layout, self.root, [period])
        if not files:
            return self._absence([period])
        counts, faults = self._survey([file for file in files if file.period in (None, period)])
        for fault in faults:
            if isinstance(fault, UnfinishedFile):
                return str(fault)
        if counts[period] or (counts[None] and "period" not in self._layout.required):
            return None
        if faults:
            return str(faults[0])
        sentence = f"{path_for(self.source.path, period)} has no rows for {period}."
        if counts[None] and (unread := self._rows([period]).problems):
            return f"{sentence} {unread[0].message}"
        if self.source.period not in (None, period):
            return f"{sentence} {self._layout.table} says that it is for {self.source.period}."
        return sentence

    def _is_for_other_periods(self, file: InputFile, wanted: list[str]) -> bool:
        """Whether a faulty file, such as one from before a dimension was added, is not ours."""
        bare = copy.copy(self)
        bare._layout, bare._seen = self._layout.of_periods_alone(), {}
        counts = +bare._survey([file])[0]
        return bool(counts) and not counts.keys() & {*wanted, None}

    def _absence(self, periods: list[str]) -> str:
        paths = dict.fromkeys(path_for(self.source.path, period) for period in periods)
        path = listed(list(paths), 3) or self.source.path
        if any(wildcard in path for wildcard in "*?"):
            state = "matches no file"
        else:
            state = "holds no data file" if os.path.isdir(self.root / path) else "does not exist"  # noqa: PTH112
        table = "[drivers]" if self.name == "drivers" else "[inputs]"
        return f"{path} {state}. Put the {self.name} there, or correct the path in {table}."

    def _too_many(self, counts: Counter[str | None], file: InputFile) -> Problem | None:
        ((period, count),) = counts.most_common(1)
        if count <= self.source.max_rows:
            return None
        return Problem(
            f"{file.label} brings {period or self.name} to {count:,} rows, and the limit is "
            f"{self.source.max_rows:,}. Check the export, or raise max_rows in "
            f"{self._layout.table}."
        )

    def _survey(self, files: list[InputFile]) -> tuple[Counter[str | None], list[UnreadableFile]]:
        counts: Counter[str | None] = Counter()
        faults = []
        for file in files:
            try:
                counts.update(self._look(file).counts)
            except UnreadableFile as error:
                faults.append(error)
        return counts, faults

    def _look(self, file: InputFile, *, parse: bool = False) -> _Seen:
        """What the file holds now. With `parse`, a text file's or workbook's rows come too."""
        if file.fault:
            raise file.fault
        with _opened(file) as (handle, stamp):
            seen = self._seen.get(file.label)
            if seen and parse and seen.draft is None:
                seen = None
            if seen and seen.settled and seen.stamp == stamp:
                return seen
            settled = time.time_ns() - max(stamp[2:]) > _CLOCK_TICK_NS
            if file.format == "parquet":
                contents = ParquetInput(handle, file.label, self._layout, file.given).contents(
                    file.period
                )
                seen = _Seen(stamp, settled, sum(contents.groups, Counter()), contents=contents)
            else:
                data = _whole(handle, stamp[1], file)
                digest = hashlib.sha256(data).hexdigest()
                if seen and seen.digest == digest:
                    seen = replace(seen, stamp=stamp, settled=settled)
                else:
                    draft = self._draft(file, data)
                    seen = _Seen(stamp, settled, Counter(draft.counts()), digest, draft=draft)
        if seen.is_large_month:
            self._forget_large_months()
        self._seen[file.label] = seen
        return seen

    def _forget_large_months(self) -> None:
        """A backfill over a file a month must not end with every month in memory."""
        for label, seen in list(self._seen.items()):
            if seen.is_large_month:
                self._seen[label] = replace(seen, draft=None)

    def _draft(self, file: InputFile, data: bytes) -> FileRows:
        if file.format == "text":
            cells = delimited_cells(data, file.label, self._layout, file.given)
        else:
            from tieout.reading.xlsx import workbook_cells

            cells = workbook_cells(data, file.label, self._layout, file.given)
        return parsed(cells, self._layout, file.given)

    def _table(self, file: InputFile, seen: _Seen, periods: list[str]) -> Table:
        if seen.draft:
            table = seen.draft.table(periods)
        elif seen.contents:
            with _opened(file) as (handle, stamp):
                if stamp != seen.stamp:
                    raise _changed(file)
                if seen.digest is None:
                    seen.digest = hashlib.file_digest(handle, "sha256").hexdigest()
                parquet = ParquetInput(handle, file.label, self._layout, file.given)
                cells = parquet.cells(seen.contents, periods)
            draft = parsed(cells, self._layout, file.given)
            # History asks for the same small files again in every period of a backfill.
            if seen.counts.total() <= _SMALL and seen.counts.keys() <= {*periods, None}:
                seen.draft = draft
            table = draft.table(periods)
        else:
            return self._table(file, self._look(file, parse=True), periods)
        return replace(table, files={file.label: seen.digest} if seen.digest else {})


@contextmanager
def _opened(file: InputFile) -> Iterator[tuple[BufferedReader, Stamp]]:
    """The open file, which is refused if it is written to meanwhile."""
    try:
        with file.path.open("rb") as handle:
            stamp = _stamp(handle)
            if not stamp[1]:
                raise UnfinishedFile(f"{file.label} is empty. Export it again.")
            yield handle, stamp
            if _stamp(handle) != stamp:
                raise _changed(file)
    except OSError as error:
        raise UnreadableFile(
            f"{file.label} cannot be opened: {error.strerror}. Check that it is there, that you "
            "may read it and that no program has locked it."
        ) from None


def _stamp(handle: BufferedReader) -> Stamp:
    status = os.fstat(handle.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed(file: InputFile) -> UnfinishedFile:
    return UnfinishedFile(
        f"{file.label} changed while it was being read. Run again when it has been written."
    )


def _whole(handle: BufferedReader, size: int, file: InputFile) -> bytes:
    if size > MAX_BYTES:
        raise UnreadableFile(
            f"{file.label} is {size:,} bytes, and the limit is {MAX_BYTES:,}. "
            "Split it by period, or write it as parquet."
        )
    return handle.read()
