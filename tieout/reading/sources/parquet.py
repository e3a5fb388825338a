"""Parquet files, of which only the row groups and columns that are needed are loaded."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tieout.reading.cells.columns import Positions, coded, in_one_piece, is_text
from tieout.reading.cells.dates import periods_of
from tieout.reading.doubts.unread_columns import may_matter
from tieout.reading.errors import UnfinishedFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import column_positions, header_from, unread_columns
from tieout.reading.tables.raw_table import RawTable


@dataclass(frozen=True)
class RowGroups:
    """Which periods a file holds, and where: small enough to keep for a whole backfill."""

    groups: list[Counter[str | None]]
    """Each row group's number of rows in each period; under None, the rows without one."""
    dates: dict[object, str | None]
    """The period of each distinct cell in the period column."""
    unneeded_bytes: int
    """The size of the columns that are never loaded."""


class ParquetInput:
    def __init__(self, handle: BinaryIO, label: str, spec: InputSpec, given: Collection[str]):
        self._label, self._spec = label, spec
        with self._reading():
            plain = pq.ParquetFile(handle)
            schema = plain.schema_arrow
            # pandas stores an index of evenly spaced integers as a rule, not as a column.
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
            self._ranges = {
                index["name"]: index
                for index in indexes
                if isinstance(index, dict) and index["name"] and index["name"] not in schema.names
            }
            names = [*schema.names, *self._ranges]
            self._header = header = header_from(spec, names, given)
            self._names = {c: names[i] for c, i in column_positions(spec, header, label).items()}
            self._others = {
                i: names[i]
                for i, name in unread_columns(spec, header).items()
                if may_matter(name, _sample(plain, names[i]), spec)
            }
            texts = {each.name for each in schema if each.type in (pa.string(), pa.large_string())}
            keys = [n for c, n in self._names.items() if spec.types[c] != "number" and n in texts]
            metadata = plain.metadata
            self._file = pq.ParquetFile(
                handle, metadata=metadata, read_dictionary=keys, page_checksum_verification=True
            )
        self._sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self._starts = np.cumsum([0, *self._sizes])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError):
            raise UnfinishedFile(
                f"{self._label} is not a whole parquet file. If it is still being written, wait; "
                "otherwise write it again."
            ) from None

    def contents(self, period: str | None) -> RowGroups:
        """Indexes the file's row groups by period.

        `period` is the one that the file's path gives it, if any.
        """
        if period or "period" not in self._names:
            return RowGroups([Counter({period: n}) for n in self._sizes], {}, self._unneeded())
        with self._reading():
            cells = [self._period_cells(group) for group in range(len(self._sizes))]
        distinct = list(dict.fromkeys(cell for group in cells for cell, _ in group))
        periods = (p if isinstance(p, str) else None for p in periods_of(distinct, self._spec))
        dates = dict(zip(distinct, periods, strict=True))
        groups: list[Counter[str | None]] = [Counter() for _ in cells]
        for counts, group in zip(groups, cells, strict=True):
            for cell, count in group:
                counts[dates[cell]] += count
        return RowGroups(groups, dates, self._unneeded())

    def _unneeded(self) -> int:
        metadata, needed = self._file.metadata, {*self._names.values(), *self._others.values()}
        unneeded = [i for i, each in enumerate(self._file.schema) if each.path not in needed]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return sum(group.column(i).total_compressed_size for group in groups for i in unneeded)

    def _period_cells(self, group: int) -> list[tuple[object, int]]:
        """Returns a row group's distinct period cells, with the number of rows of each."""
        name, metadata = self._names["period"], self._file.metadata.row_group(group)
        for chunk in map(metadata.column, range(metadata.num_columns)):
            stats = chunk.statistics if chunk.path_in_schema == name else None
            known = stats and stats.has_min_max and stats.has_null_count and not stats.null_count
            if stats and known and stats.logical_type.type == "STRING" and stats.min == stats.max:
                return [(stats.min, metadata.num_rows)]
        codes, cells = coded(self._load([group], [name])[name])
        counts = np.bincount(codes, minlength=len(cells)).tolist()
        return [(cell, count) for cell, count in zip(cells, counts, strict=True) if count]

    def raw_table(self, contents: RowGroups, periods: Collection[str]) -> RawTable:
        """Returns the rows of `periods`, and those whose period is not known.

        If there are any such, all the rows are loaded, since one may be a total of every period.
        """
        wanted = {*periods, None}
        if any(counts[None] for counts in contents.groups):
            wanted.update(*contents.groups)
        groups = [i for i, counts in enumerate(contents.groups) if wanted & counts.keys()]
        names = list(dict.fromkeys([*self._names.values(), *self._others.values()]))
        whole = [group for group in groups if wanted >= contents.groups[group].keys()]
        with self._reading():
            parts = [(self._offsets(whole), self._load(whole, names))]
            # One mixed group at a time, so that other periods' rows never pile up in memory.
            for group in sorted({*groups} - {*whole}):
                columns = self._load([group], names)
                codes, cells = coded(columns[self._names["period"]])
                kept = np.array([contents.dates.get(cell) in wanted for cell in cells])[codes]
                columns = {name: column.filter(kept) for name, column in columns.items()}
                parts.append((self._offsets([group])[kept], columns))
            offsets, columns = _in_file_order(parts)
        return RawTable(
            self._label,
            self._header,
            offsets + 1,
            {column: columns[name] for column, name in self._names.items()},
            {position: columns[name] for position, name in self._others.items()},
            other_dates=list(contents.dates),
        )

    def _offsets(self, groups: list[int]) -> Positions:
        spans = [np.arange(self._starts[group], self._starts[group + 1]) for group in groups]
        return np.concatenate([np.empty(0, np.int64), *spans])

    def _load(self, groups: list[int], names: list[str]) -> dict[str, pa.Array]:
        table = self._file.read_row_groups(groups, [n for n in names if n not in self._ranges])
        table.validate(full=True)  # the reader does not check that text is UTF-8
        columns = {}
        for name in names:
            if rule := self._ranges.get(name):
                columns[name] = pa.array(rule["start"] + rule["step"] * self._offsets(groups))
            else:
                columns[name] = self._meant(table.field(name), in_one_piece(table[name]))
        return columns

    def _meant(self, field: pa.Field, column: pa.Array) -> pa.Array:
        """Returns the column in the type that its writer meant, where the file's own type says
        less."""
        tags = field.metadata or {}
        if tags.get(b"ARROW:extension:name") == b"pandas.period":
            frequency = json.loads(tags[b"ARROW:extension:metadata"])["freq"]
            ordinals = column.fill_null(pd.NaT.value).to_numpy()
            return pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).array)
        # Spark's default timestamp, INT96, is an instant in UTC, though the type names no zone.
        if field.type == pa.timestamp("ns") and b"org.apache.spark.version" in (
            self._file.metadata.metadata or {}
        ):
            return column.cast(pa.timestamp("ns", "UTC"))
        return column


def _sample(file: pq.ParquetFile, name: str) -> list[object]:
    """Returns some of a column's values, from the file's statistics: none if it keeps none."""
    schema = file.schema_arrow
    kind = schema.field(name).type if schema.names.count(name) == 1 else pa.null()
    if not is_text(kind):
        return ["not text"]
    leaf = [column.path for column in file.schema].index(name)
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    known = filter(None, (group.column(leaf).statistics for group in groups))
    return [each for stats in known if stats.has_min_max for each in (stats.min, stats.max)]


def _in_file_order(
    parts: list[tuple[Positions, dict[str, pa.Array]]],
) -> tuple[Positions, dict[str, pa.Array]]:
    parts = [part for part in parts if len(part[0])] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    offsets = np.concatenate([offsets for offsets, _ in parts])
    order = np.argsort(offsets, kind="stable")
    return offsets[order], {
        name: pa.chunked_array([columns[name] for _, columns in parts]).combine_chunks().take(order)
        for name in parts[0][1]
    }
