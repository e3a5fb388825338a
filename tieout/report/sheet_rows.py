"""A worksheet's rows, written as XML. XlsxWriter does the rest of a workbook, but takes several
times as long over each cell."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from html import escape
from typing import Any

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


def number(value: float, style: int, formula: str = "") -> str:
    if not math.isfinite(value):
        raise ValueError(f"a workbook cannot hold the number {value}")
    return f'<c s="{style}">{formula and f"<f>{formula}</f>"}<v>{value:.16G}</v></c>'


def style_number(format: Any) -> int:
    return int(format._get_xf_index())


def write(sheet: Any, row: int, cells: Iterable[str], height: int = 0) -> None:
    """The next row of a sheet in constant-memory mode, from its first column on."""
    tall = f' ht="{height}" customHeight="1"' if height else ""
    sheet.fh.write(f'<row r="{row + 1}"{tall}>{"".join(cells)}</row>')


def close(sheet: Any, rows: int, columns: int) -> None:
    """Tells XlsxWriter how much was written."""
    sheet.dim_rowmin, sheet.dim_rowmax = 0, rows - 1
    sheet.dim_colmin, sheet.dim_colmax = 0, columns - 1
