"""Several files' tables as one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from tieout.reading.file_rows import repeated
from tieout_transforms.inputs.tables import Columns, Table


def empty_rows(columns: Columns) -> pd.DataFrame:
    typed = {
        name: np.empty(0) if kind == "number" else repeated(None, 0)
        for name, kind in columns.items()
    }
    return pd.DataFrame({**typed, "_source": repeated(None, 0), "_row": np.empty(0, np.int64)})


def stacked(tables: Sequence[Table]) -> Table:
    """One or more tables, end to end. A column that some lack is empty in their rows."""
    frames = [table.rows for table in tables if len(table.rows)] or [tables[0].rows]
    names = dict.fromkeys(name for frame in frames for name in frame)
    sources = [table.source_rows for table in tables if table.source_rows is not None]
    return Table(
        frames[0].reset_index(drop=True)
        if len(frames) == 1
        else pd.DataFrame({n: _joined(frames, n) for n in names}),
        tuple(dict.fromkeys(problem for table in tables for problem in table.problems)),
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        {path: digest for table in tables for path, digest in table.files.items()},
        pd.concat(sources, ignore_index=True).fillna("") if sources else None,
        tuple(named for table in tables for named in table.currencies),
        tuple(dict.fromkeys(name for table in tables for name in table.unread)),
    )


def _joined(frames: Sequence[pd.DataFrame], name: str) -> pd.Series:
    kinds = [frame[name].dtype for frame in frames if name in frame]
    if isinstance(kinds[0], pd.CategoricalDtype):
        keys = [frame[name] if name in frame else repeated(None, len(frame)) for frame in frames]
        return pd.Series(union_categoricals(keys))
    blank = False if kinds[0].kind == "b" else np.nan
    values = np.concatenate([f[name] if name in f else np.full(len(f), blank) for f in frames])
    if values.dtype == object:
        values[pd.isna(values)] = None
    return pd.Series(values, dtype=values.dtype, copy=False)
