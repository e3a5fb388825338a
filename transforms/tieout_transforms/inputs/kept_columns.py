"""The columns that `keep_columns` carries to users' own suites and sites.

Tables, postings and a pool's fingerprint hold them as text, whatever type their files gave them.
"""

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys

KEPT = "_kept_"
"""The prefix of such a column in a table's rows."""

_WORDS = {"true": "1", "false": "0", "na": "nan", "null": "nan"}
# With a leading zero, or more digits than a float holds, it is a code.
_NUMBER = r"[-+]?(((0|[1-9][0-9]{0,14})|(0|[1-9][0-9]*)?\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf)"


def kept_columns(rows: pd.DataFrame) -> list[str]:
    return sorted(name for name in rows.columns if name.startswith(KEPT))


def with_kept_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds each kept column under its own name, as floats if it holds only numbers."""
    typed = {name.removeprefix(KEPT): _typed(keys.text(rows, name)) for name in kept_columns(rows)}
    return rows.assign(**typed) if typed else rows


def _typed(column: pd.Categorical) -> pd.Categorical | np.typing.NDArray[np.float64]:
    texts = pd.Series(column.categories.str.lower()).replace(_WORDS)
    if not texts.str.fullmatch(_NUMBER).all():
        return column
    return np.asarray(np.append(texts.to_numpy(object).astype(float), np.nan)[column.codes])
