"""An input that is in files, on disk or in a store. What each holds is kept until it changes."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from tieout.project.input_options import names_its_month
from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.sources.delimited import MAX_BYTES, load_delimited
from tieout.reading.sources.folders import Folders, folders_of
from tieout.reading.sources.opening import OpenFile, changed, opened
from tieout.reading.sources.parquet import ParquetInput, RowGroups
from tieout.reading.sources.paths import InputFile, files_of, path_for
from tieout.reading.sources.ready import NotReady
from tieout.reading.sources.source import Parse, Source, accepted
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.period_table import table_of
from tieout.reading.tables.typed_columns import typed_rows
from tieout.storage.durable import sha256
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, join_names

_SMALL = 10_000
"""The most rows that a file for one month may have, and still be cached."""
_FEW_BYTES = 1 << 16
"""How many bytes pyarrow fetches of any parquet file to find its footer."""


@dataclass
class _Seen:
    """What is remembered of a file for as long as it does not change."""

    stamp: tuple[object, ...]
    settled: bool
    counts: Counter[str | None]
    """The rows in each period; under None, those without one."""
    digest: str | None = None
    contents: RowGroups | None = None
    parsed: FileRows | None = None

    @property
    def is_large_month(self) -> bool:
        counts = [count for period, count in self.counts.items() if period]
        return self.parsed is not None and len(counts) == 1 and counts[0] > _SMALL


class FileSource(Source):
    def __init__(self, spec: InputSpec, parse: Parse, root: Path) -> None:
        super().__init__(spec, parse)
        self.root = root
        self._seen: dict[str, _Seen] = {}

    def _folders(self) -> Folders:
        """Opens the input's folders. This is the first use of the variables in its path."""
        return folders_of(self.options.path, self.root)

    def _files(self, periods: list[str] | None) -> list[InputFile]:
        return files_of(self.spec, self._folders(), periods)

    def rows(self, periods: list[str]) -> Table:
        files = self._files(periods)
        problems = []
        if not files and (periods or not names_its_month(self._folders().template)):
            problems.append(Problem(self._absence(periods), code="file_missing"))
        tables = [self._no_rows()]
        counts: Counter[str | None] = Counter()
        for file in files:
            if file.period and file.period not in periods:
                continue
            try:
                seen = self._look(file)
                counts.update({period: seen.counts[period] for period in [*periods, None]})
                if too_many := self._too_many(counts, file):
                    return replace(tables[0], problems=(*problems, too_many))
                if any(seen.counts[period] for period in [*periods, None]):
                    tables.append(self._table(file, seen, periods))
                elif seen.parsed and keys.has(seen.parsed.rows, "period", *periods).any():
                    # None of its rows is used, and each is still accounted for.
                    tables.append(table_of(seen.parsed, self.spec, periods))
            except UnreadableFile as error:
                if file.period or not self._is_for_other_periods(file, periods):
                    problems += error.problems
        if self.options.ready and not problems:
            problems += self._rewritten(files, periods)
        table = Table.stacked(tables)
        # A fault of a whole folder comes with each of its files.
        return replace(table, problems=(*dict.fromkeys(problems), *table.problems))

    def absent(self, periods: list[str]) -> str | None:
        if not (files := self._files(periods)):
            return self._absence(periods)
        waiting = all(isinstance(file.fault, NotReady) for file in files)
        return str(files[0].fault) if waiting else None

    def periods(self) -> list[str]:
        counts, _ = self._survey(self._files(None))
        return sorted(period for period, count in counts.items() if period and count)

    def missing(self, period: str) -> str | None:
        files = self._files([period])
        if not files:
            return self._absence([period])
        counts, faults = self._survey([file for file in files if file.period in (None, period)])
        for fault in faults:
            if isinstance(fault, UnfinishedFile | NotReady):
                return str(fault)
        if counts[period] or (counts[None] and "period" not in self.spec.required):
            return None
        if faults:
            return str(faults[0])
        sentence = f"{path_for(self.spec.where, period)} has no rows for {period}."
        if counts[None] and (unread := self.rows([period]).problems):
            return f"{sentence} {unread[0].message}"
        if self.options.period not in (None, period):
            return f"{sentence} {self.spec.table} says that it is for {self.options.period}."
        return sentence

    def _rewritten(self, files: list[InputFile], periods: list[str]) -> Sequence[Problem]:
        """Returns a problem if the files' writer took its marker away or wrote others while they
        were being read, so that they may be of two of its runs."""

        def state(found: list[InputFile]) -> dict[tuple[str, bool], InputFile]:
            own = (file for file in found if file.period in (None, *periods))
            return {(file.label, isinstance(file.fault, NotReady)): file for file in own}

        before, after = state(files), state(self._files(periods))
        differing = sorted(before.keys() ^ after.keys())
        return changed((before | after)[differing[0]]).problems if differing else []

    def _is_for_other_periods(self, file: InputFile, periods: list[str]) -> bool:
        """Returns whether a faulty file, such as one from before a dimension was added, is not
        ours."""
        bare = FileSource(self.spec.of_periods_alone(), typed_rows, self.root)
        counts = +bare._survey([file])[0]
        return bool(counts) and not counts.keys() & {*periods, None}

    def _absence(self, periods: list[str]) -> str:
        folders = self._folders()
        names = list(dict.fromkeys(path_for(folders.template, period) for period in periods))
        names = names or [folders.template]
        path = join_names(list(map(folders.label, names)), 3)
        if any(wildcard in path for wildcard in "*?"):
            state = "matches no file"
        else:
            state = "holds no data file" if folders.is_folder(names[0]) else "does not exist"
        table = "[inputs]" if self.spec.key == self.spec.name else f"[{self.spec.name}]"
        return f"{path} {state}. Put the {self.spec.name} there, or correct the path in {table}."

    def _too_many(self, counts: Counter[str | None], file: InputFile) -> Problem | None:
        ((period, count),) = counts.most_common(1)
        if count <= self.options.max_rows:
            return None
        return Problem(
            f"{file.label} brings {period or self.spec.name} to {count:,} rows, and the limit is "
            f"{self.options.max_rows:,}. Check the export, or raise max_rows in "
            f"{self.spec.table}.",
            code="too_large",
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
        """Returns what the file holds now.

        With `parse`, a text file's or workbook's rows come too.
        """
        if file.fault:
            raise file.fault
        with opened(file) as now:
            if not now.size:
                raise UnfinishedFile(f"{file.label} is empty. Export it again.")
            seen = self._seen.get(file.label)
            seen = None if parse and seen and seen.parsed is None else seen
            if seen and seen.settled and seen.stamp == now.stamp:
                return seen
            if file.format == "parquet" and not self.spec.by_period:
                parquet = ParquetInput(now.handle, file.label, self.spec, file.given)
                contents = parquet.contents(file.period)
                counts = sum(contents.groups, Counter())
                seen = _Seen(now.stamp, now.settled, counts, contents=contents)
            else:
                data = _whole(now, file)
                digest = sha256(data)
                if seen and seen.digest == digest:
                    seen = replace(seen, stamp=now.stamp, settled=now.settled)
                else:
                    parsed = accepted(self._parsed(file, data))
                    counts = Counter(parsed.counts())
                    seen = _Seen(now.stamp, now.settled, counts, digest, parsed=parsed)
        if seen.is_large_month:
            # A backfill over a file a month must not end with every month in memory.
            large = {label: each for label, each in self._seen.items() if each.is_large_month}
            self._seen |= {label: replace(each, parsed=None) for label, each in large.items()}
        self._seen[file.label] = seen
        return seen

    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        for file in self._files([period]):
            if file.fault or file.period not in (None, period):
                continue
            with suppress(UnreadableFile), opened(file) as now:
                if file.format == "parquet" and not self.spec.by_period:
                    parquet = ParquetInput(now.handle, file.label, self.spec, file.given)
                    raw = parquet.raw_table(parquet.contents(file.period), [period])
                    yield self._parse(raw, self.spec, file.given), self.spec
                else:
                    yield self._parsed(file, _whole(now, file)), self.spec

    def _parsed(self, file: InputFile, data: bytes) -> FileRows:
        if file.format == "text":
            raw = load_delimited(data, file.label, self.spec, file.given)
        elif file.format == "parquet":
            parquet = ParquetInput(io.BytesIO(data), file.label, self.spec, file.given)
            raw = parquet.raw_table(parquet.contents(None), [])
        else:
            from tieout.reading.sources.workbook import load_workbook_table

            raw = load_workbook_table(data, file.label, self.spec, file.given)
        return self._parse(raw, self.spec, file.given)

    def _table(self, file: InputFile, seen: _Seen, periods: list[str]) -> Table:
        if seen.parsed:
            table = table_of(seen.parsed, self.spec, periods)
        elif seen.contents:
            with opened(file) as now:
                if now.stamp != seen.stamp:
                    raise changed(file)
                handle, digest = _hashed(now, file, seen)
                parquet = ParquetInput(handle, file.label, self.spec, file.given)
                raw = parquet.raw_table(seen.contents, periods)
            seen.digest = digest
            parsed = accepted(self._parse(raw, self.spec, file.given))
            # History asks for the same small files again in every period of a backfill.
            if seen.counts.total() <= _SMALL and seen.counts.keys() <= {*periods, None}:
                seen.parsed = parsed
            table = table_of(parsed, self.spec, periods)
        else:
            return self._table(file, self._look(file, parse=True), periods)
        return replace(table, files={file.label: seen.digest} if seen.digest else {})


def _hashed(now: OpenFile, file: InputFile, seen: _Seen) -> tuple[BinaryIO, str]:
    """Returns a parquet file to read from, and its hash.

    One in a store is fetched whole, and so has the hash of all its bytes, if that costs little more
    than what is needed of it.
    """
    if file.place.is_local:
        digest = seen.digest or hashlib.file_digest(now.handle, "sha256").hexdigest()  # type: ignore[call-overload]
        return now.handle, digest
    one_period = sum(1 for period in +seen.counts if period) <= 1
    unneeded = seen.contents.unneeded_bytes if seen.contents and one_period else now.size
    if now.version and unneeded > max(_FEW_BYTES, now.size // 10):
        return now.handle, seen.digest or now.footer_digest()
    data = now.handle.read()
    return io.BytesIO(data), sha256(data)


def _whole(now: OpenFile, file: InputFile) -> bytes:
    if now.size > MAX_BYTES:
        raise UnreadableFile(
            f"{file.label} is {now.size:,} bytes, and the limit is {MAX_BYTES:,}. "
            "Split it by period, or write it as parquet.",
            "too_large",
        )
    return now.handle.read()
