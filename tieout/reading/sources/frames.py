"""An input that is given as a frame: pandas', or any that gives an Arrow stream."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.reading.cells.columns import Column, as_list, in_one_piece, is_text
from tieout.reading.doubts.unread_columns import SAMPLE, may_matter
from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.source import Parse, Source, accepted
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.header import column_positions, header_from, unread_columns
from tieout.reading.tables.period_table import table_of
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given
from tieout_transforms.inputs.roles import INPUTS
from tieout_transforms.inputs.tables import Table
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Problem, UsageError

Frame: TypeAlias = Any
"""A pandas DataFrame, or anything with `__arrow_c_stream__`, as Polars, Arrow and DuckDB have."""


class FrameSource(Source):
    """Reads an input from a frame, without changing the frame.

    Without a period column, its rows are those of `period`. Periods that it lacks come from
    `files`, if given.
    """

    def __init__(
        self,
        spec: InputSpec,
        parse: Parse,
        frame: Frame,
        period: str | None,
        files: Source | None = None,
    ) -> None:
        super().__init__(spec, parse)
        self._period, self._files = period, files if "period" in spec.required else None
        self._parsed: FileRows | None = None
        self._problems: Sequence[Problem] = ()
        self._own_periods = set[str]()
        own = period if "period" in spec.required else None
        otherwise = {"period": own} if "period" in spec.types and not spec.by_period else {}
        try:
            raw, given = load_frame(frame, spec, spec.key, spec.given, otherwise)
            self._parsed = parse(raw, spec, given)
            self._own_periods = set(filter(None, accepted(self._parsed).counts()))
        except UnreadableFile as error:
            self._problems = error.problems

    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        return iter([(self._parsed, self.spec)] if self._parsed else [])

    def periods(self) -> list[str]:
        return sorted({*self._own_periods, *(self._files.periods() if self._files else ())})

    def periods_back(self, period: str) -> Iterator[str]:
        own = sorted((each for each in self._own_periods if each <= period), reverse=True)
        others = self._files.periods_back(period) if self._files else ()
        return (each for each, _ in groupby(heapq.merge(own, others, reverse=True)))

    def rows(self, periods: list[str]) -> Table:
        if self._problems or not self._parsed:
            return self._no_rows(*self._problems)
        table = table_of(self._parsed, self.spec, periods)
        # The rows themselves are kept with the posting, and there is no file to hash.
        table = replace(table, files={self._parsed.label: ""} if len(table.rows) else {})
        if self._files and (others := set(periods) - self._own_periods - {self._period}):
            others = self._files.having(others)
            return Table.stacked([table, self._files.rows(sorted(others))]) if others else table
        return table

    def missing(self, period: str) -> str | None:
        if period in self._own_periods or (self._files and self._files.having([period])):
            return None
        return f"The {self.spec.name} have no rows for {period}."


def by_key(frames: Mapping[str, Frame]) -> dict[str, Frame]:
    """Returns the frames that a caller gave, by their readers' keys."""
    for name in frames:
        if name not in (known := [*INPUTS, "drivers"]):
            raise UsageError(unknown_name("input or option", name, known))
    drivers = {} if frames.get("drivers") is None else frames["drivers"]
    if not isinstance(drivers, Mapping):
        raise UsageError('Give the drivers by name, as in drivers={"headcount": frame}.')
    given = {name: frames[name] for name in frames if name != "drivers"}
    given |= {f"drivers.{name}": frame for name, frame in drivers.items()}
    return {key: frame for key, frame in given.items() if frame is not None}


def headers_of(frame: Frame, name: str) -> list[object]:
    return _columns(frame, name)[0]


def as_pandas(frame: Frame, name: str) -> pd.DataFrame:
    return frame if isinstance(frame, pd.DataFrame) else _arrow_table(frame, name).to_pandas()


def load_frame(
    frame: Frame,
    spec: InputSpec,
    label: str,
    given: Mapping[str, str | None],
    otherwise: Mapping[str, str | None] | None = None,
) -> tuple[RawTable, Given]:
    """Returns a frame as a raw table, and the values that hold for every row.

    Those are `given`, and also `otherwise` for the columns that the frame lacks.
    """
    names, length, column = _columns(frame, label)
    header = header_from(spec, names, [*given, *(otherwise or ())])
    columns = {name: column(at) for name, at in column_positions(spec, header, label).items()}

    def sample(cells: Column) -> Sequence[object]:
        has_text = isinstance(cells, list) or is_text(cells.type)
        return as_list(cells[:SAMPLE]) if has_text else ["not text"]

    unread = {at: (name, column(at)) for at, name in unread_columns(spec, header).items()}
    others = {
        at: each for at, (name, each) in unread.items() if may_matter(name, sample(each), spec)
    }
    raw = RawTable(label, header, np.arange(1, length + 1), columns, others)
    lacking = {name: value for name, value in (otherwise or {}).items() if name not in columns}
    return raw, {**lacking, **given}


def _columns(frame: Frame, name: str) -> tuple[list[object], int, Callable[[int], Column]]:
    """Returns a frame's headers, its length, and a way to get each column.

    An index counts as columns.
    """
    if not isinstance(frame, pd.DataFrame):
        table = _arrow_table(frame, name)
        return table.column_names, len(table), lambda at: _plain(in_one_piece(table.column(at)))
    levels: list[Any] = [each for each in frame.index.names if each and each not in frame.columns]
    series: list[Any] = [each for _, each in frame.items()]
    series += map(frame.index.get_level_values, levels)
    return [*frame.columns, *levels], len(frame), lambda at: _column(series[at])


def _arrow_table(frame: Frame, name: str) -> pa.Table:
    if isinstance(frame, pd.Series) or not hasattr(frame, "__arrow_c_stream__"):
        raise UsageError(
            f"{name} is a {type(frame).__name__}. Give a pandas DataFrame, or a table of Polars, "
            "Arrow or DuckDB. Collect a lazy frame first."
        )
    try:
        return pa.table(frame)
    except pa.ArrowInvalid as error:
        raise UsageError(
            f"{name} is no table that Arrow can read ({error}). Give its columns ordinary types."
        ) from None


def _plain(column: pa.Array) -> pa.Array:
    """Converts Polars' string views to plain strings, which more of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _column(series: pd.Series | pd.Index) -> Column:
    values = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else series
    # Arrow would give objects of mixed types one type, and change their values on the way.
    if values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        try:
            array = pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            pass  # sparse and complex columns are read cell by cell
        else:
            return in_one_piece(array) if isinstance(array, pa.ChunkedArray) else array
    return [_cell(cell) for cell in series.tolist()]


def _cell(cell: object) -> object:
    if not pd.api.types.is_hashable(cell):
        return str(cell)
    return None if pd.isna(cell) is True else cell
