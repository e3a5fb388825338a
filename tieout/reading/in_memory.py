"""A user's DataFrame, parsed as a file's rows are."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.reading.cells import Cells, Column, UnreadableFile, in_one_piece
from tieout.reading.file_rows import FileRows
from tieout.reading.other_columns import SAMPLE, may_matter
from tieout.reading.parsing import parsed
from tieout.reading.shape import InputShape
from tieout.reading.stacking import empty_rows
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem


class FrameReader:
    """Reads a frame as a `Reader` does files. The frame is left as it is, and its rows belong to
    every period if it has no period column."""

    def __init__(self, frame: pd.DataFrame, layout: InputShape) -> None:
        self._layout = layout
        self._draft: FileRows | None = None
        try:
            self._draft = _draft(frame, layout)
        except UnreadableFile as error:
            self._fault = Problem(str(error))

    def read(self, periods: Collection[str]) -> Table:
        if self._draft is None:
            return Table(empty_rows(self._layout.delivered), (self._fault,))
        return self._draft.table(periods)

    def periods(self) -> list[str]:
        return sorted(filter(None, self._draft.counts())) if self._draft else []


def _draft(frame: pd.DataFrame, layout: InputShape) -> FileRows:
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    header, width = layout.header([*frame.columns, *levels], ["period"]), len(frame.columns)

    def series(at: int) -> pd.Series | pd.Index:
        return frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width])

    def matters(at: int, name: str) -> bool:
        is_text = series(at).dtype.kind not in "biufc"
        return may_matter(name, list(series(at)[:SAMPLE]) if is_text else ["not text"], layout)

    columns = {c: _column(series(at)) for c, at in layout.positions(header, layout.name).items()}
    unread = layout.unread(header).items()
    others = {at: _column(series(at)) for at, name in unread if matters(at, name)}
    cells = Cells(layout.name, header, np.arange(1, len(frame) + 1), columns, others)
    undated = "period" in layout.types and "period" not in columns
    return parsed(cells, layout, {"period": None} if undated else {})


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
