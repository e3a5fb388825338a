"""A worksheet's rows, written as XML. XlsxWriter does the rest of a workbook, but takes several
times as long over each cell."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.export.csv_text import content, joined
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Floats, Ints

EMPTY = "<c/>"
_CHARACTERS = 32_767
# What XML cannot hold, and the start of any text that looks like Excel's way to write that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


@lru_cache(maxsize=1 << 16)
def text(words: str, style: int) -> str:
    """Always text, never a formula or a link."""
    words = words.encode(errors="backslashreplace").decode()
    if len(units := words.encode("utf-16-le")) > 2 * _CHARACTERS:
        ending = f"… (cut: Excel holds {_CHARACTERS:,} of these {len(words):,} characters)"
        words = units[: 2 * (_CHARACTERS - 100)].decode("utf-16-le", "ignore") + ending
    space = ' xml:space="preserve"' if words != words.strip() else ""
    words = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(words, quote=False))
    return f'<c s="{style}" t="inlineStr"><is><t{space}>{words}</t></is></c>'


def texts(values: "list[str | None] | pd.Series[Any]", style: int) -> pa.Array:
    if isinstance(values, list):
        return pa.array([text(each, style) if each else EMPTY for each in values])
    used = pd.Categorical(values).remove_unused_categories()
    return keys.to_arrow_text(used, lambda each: text(each, style) if each else EMPTY, EMPTY)


def numbers(values: Floats, style: Ints | int, formula: str = "") -> pa.Array:
    """NaN is an empty cell."""
    if np.isinf(values).any():
        raise ValueError("a workbook cannot hold an infinite number")
    styles, digits = (
        pa.array(each, from_pandas=True).cast(pa.string())
        for each in (np.broadcast_to(style, len(values)), values)
    )
    middle = f'">{formula and f"<f>{formula}</f>"}<v>'
    return joined('<c s="', styles, middle, digits, "</v></c>").fill_null(EMPTY)


def style_number(format: Any) -> int:
    return int(format._get_xf_index())


def write(sheet: Any, row: int, cells: Sequence[pa.Array | str], height: int = 0) -> None:
    """The next rows of a sheet in constant-memory mode, from its first column on."""
    count = next((len(each) for each in cells if not isinstance(each, str)), 1)
    places = pa.array(np.arange(row + 1, row + 1 + count)).cast(pa.string())
    tall = f' ht="{height}" customHeight="1"' if height else ""
    rows = joined('<row r="', places, f'"{tall}>', *cells, "</row>")
    sheet.fh.write(content(pa.chunked_array([rows])).decode())


def close(sheet: Any, rows: int, columns: int) -> None:
    """Tells XlsxWriter how much was written."""
    sheet.dim_rowmin, sheet.dim_rowmax = 0, rows - 1
    sheet.dim_colmin, sheet.dim_colmax = 0, columns - 1
