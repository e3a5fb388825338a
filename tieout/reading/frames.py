"""A user's DataFrame, parsed as a file's rows are."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.reading.cells import Cells, Column, UnreadableFile, in_one_piece
from tieout.reading.layout import Layout
from tieout.reading.parsing import parsed
from tieout.reading.source import Source
from tieout.reading.stacking import empty_rows
from tieout_transforms.problems import Problem
from tieout_transforms.tables import Table


def from_frame(
    name: str,
    frame: pd.DataFrame,
    *,
    dimensions: Sequence[str],
    period: str | None,
    currency: str | None = None,
    not_totals: Collection[str] = (),
) -> Table:
    """Every row of `frame`, which is left as it is. Without a period column, rows get `period`.

    `currency` is that of pools that name none, and `not_totals` is the setting of that name.
    """
    source = Source(path=name, not_totals=tuple(not_totals))
    layout = Layout(name, source, dimensions, currency=currency, has_settings=False)
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    header = layout.header([*frame.columns, *levels], ["period"])
    try:
        positions = layout.positions(header, name)
    except UnreadableFile as error:
        return Table(empty_rows(layout.delivered), (Problem(str(error)),))
    width = len(frame.columns)
    columns = {
        column: _column(
            frame.iloc[:, i] if i < width else frame.index.get_level_values(levels[i - width])
        )
        for column, i in positions.items()
    }
    rows = np.arange(1, len(frame) + 1, dtype=np.int64)
    cells = Cells(name, rows, columns, notes=layout.warnings(header, name))
    undated = "period" in layout.types and "period" not in columns
    return parsed(cells, layout, {"period": period} if undated else {}).table()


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
