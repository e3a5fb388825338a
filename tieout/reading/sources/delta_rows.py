"""Loads the rows of some periods from a version of a Delta table, and few of the others."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from tieout.reading.cells.columns import coded, in_one_piece, is_text
from tieout.reading.cells.dates import periods_of
from tieout.reading.doubts.unread_columns import may_matter
from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.delta_table import DeltaSnapshot
from tieout.reading.sources.frames import load_frame
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import column_positions, header_from, unread_columns
from tieout.reading.tables.raw_table import RawTable

_MOST_LITERALS = 1000


class DeltaRows:
    def __init__(self, snapshot: DeltaSnapshot, spec: InputSpec) -> None:
        self.snapshot, self._spec = snapshot, spec
        stated = spec.options.period if "period" in spec.types else None
        self.given = spec.given | ({"period": stated} if stated else {})
        """What the settings say of every row."""
        schema = snapshot.schema
        header = header_from(spec, schema.names, self.given)
        ours = {c: schema.names[at] for c, at in column_positions(spec, header, spec.where).items()}
        others = [
            schema.names[at]
            for at, name in unread_columns(spec, header).items()
            if is_text(schema.types[at]) or may_matter(name, ["not text"], spec)
        ]
        keys_first = sorted(ours, key=lambda c: (c != "period", spec.types[c] == "number"))
        self._names = list(dict.fromkeys([*(ours[column] for column in keys_first), *others]))
        self._period = None if stated or spec.by_period else ours.get("period")
        if self._period and pa.types.is_nested(schema.field(self._period).type):
            self._period = None

    @property
    def has_period_column(self) -> bool:
        """Whether periods can be counted and chosen without loading the whole table."""
        return self._period is not None

    @cached_property
    def _cells(self) -> Counter[object]:
        """The number of rows with each distinct period cell. A partition's comes from the log."""
        counts: Counter[object] = Counter()
        for batch in self.snapshot.batches([self._period]) if self._period else ():
            found = batch.column(0).value_counts()
            counts.update(dict(zip(*(each.to_pylist() for each in found.flatten()), strict=True)))
        return counts

    @cached_property
    def _dates(self) -> dict[object, str | None]:
        found = periods_of(list(self._cells), self._spec)
        return {
            c: p if isinstance(p, str) else None for c, p in zip(self._cells, found, strict=True)
        }

    def counts(self) -> Counter[str | None]:
        """Returns the rows in each period; under None, those without one."""
        counts: Counter[str | None] = Counter()
        for cell, count in self._cells.items():
            counts[self._dates[cell]] += count
        return counts

    def raw_table(self, periods: Collection[str]) -> RawTable:
        """Returns the rows of `periods`.

        If any row's period is not known, all the rows are loaded, since it may be a total of every
        period.
        """
        counts, spec = self.counts(), self._spec
        self._check_size(max(counts[each] for each in [*periods, None]))
        wanted = [cell for cell, period in self._dates.items() if period in periods]
        is_whole = not self._period or counts[None]
        parts = self._whole() if is_whole else self._having(wanted)
        rows = self._in_order(parts)
        raw, _ = load_frame(rows, spec, spec.where, self.given)
        return replace(raw, other_dates=list(self._dates))

    def _whole(self) -> list[pa.Table]:
        parts, count = [], 0
        for batch in self.snapshot.batches(self._names):
            parts.append(batch)
            count += len(batch)
            if not self._period:
                self._check_size(count)
        return parts

    def _having(self, cells: list[object]) -> list[pa.Table]:
        """Returns the rows with these period cells.

        They are counted against the table's own column, since a scan passes over files by their
        statistics, which their writer may have got wrong.
        """
        name, wanted, parts = str(self._period), set(cells), []
        for batch in self.snapshot.batches(self._names, _predicate(name, cells)) if cells else ():
            codes, distinct = coded(in_one_piece(batch[name]))
            parts.append(
                batch.filter(pa.array([c in wanted for c in distinct], pa.bool_()).take(codes))
            )
        expected, found = sum(self._cells[cell] for cell in cells), sum(map(len, parts))
        if found != expected:
            raise UnreadableFile(
                f"{self._spec.where} has {expected:,} rows for the period, and a search by its "
                f"statistics finds {found:,}. Write the table again, or export it as plain parquet."
            )
        return parts

    def _in_order(self, parts: list[pa.Table]) -> pa.Table:
        """Returns the rows sorted, so that each has the same number at every reading.

        The columns are the table's, and those that were not loaded are empty.
        """
        schema = self.snapshot.schema
        if not parts:
            return schema.empty_table()
        rows = pa.concat_tables(parts)
        order = [(f.name, "ascending") for f in rows.schema if not pa.types.is_nested(f.type)]
        rows = rows.take(pc.sort_indices(rows, sort_keys=order)) if order else rows
        return pa.table(
            {
                each.name: rows[each.name]
                if each.name in self._names
                else pa.nulls(len(rows), pa.int8())
                for each in schema
            }
        )

    def _check_size(self, count: int) -> None:
        if count > (most := self._spec.options.max_rows):
            raise UnreadableFile(
                f"{self._spec.where} has more than {most:,} rows for one period. Check it, or "
                f"raise max_rows in {self._spec.table}.",
                "too_large",
            )


def _predicate(name: str, cells: list[object]) -> str | None:
    """Returns an SQL filter that includes the rows with these cells, or None if their type allows
    none."""
    column = '"{}"'.format(name.replace('"', '""'))
    if days := [c.date() if isinstance(c, datetime) else c for c in cells if isinstance(c, date)]:
        # A day more on each side covers every time zone.
        first, last = min(days) - timedelta(1), max(days) + timedelta(2)
        return f"{column} >= '{first}' AND {column} < '{last}'"
    if len(cells) > _MOST_LITERALS or not all(type(cell) in (str, int) for cell in cells):
        return None
    literals = (
        "'{}'".format(cell.replace("'", "''")) if isinstance(cell, str) else str(cell)
        for cell in cells
    )
    return f"{column} IN ({', '.join(literals)})"
