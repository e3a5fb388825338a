"""Prints tables of any length as CSV and JSON, a column at a time."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from tieout.export import csv_text
from tieout.spreadsheet_text import escape_formula
from tieout_transforms.exact import keys

Cells: TypeAlias = "pd.Categorical | pa.Array"
"""Text, or else amounts or whole numbers, which need no quoting and are never missing."""
as_json = json.JSONEncoder(ensure_ascii=False).encode
_NEEDS_QUOTES = re.compile('[",\r\n]').search
_ROWS_AT_ONCE = 50_000


def write_csv(columns: Mapping[str, Cells], figures: Sequence[str]) -> None:
    def cell(words: str) -> str:
        return '"' + words.replace('"', '""') + '"' if _NEEDS_QUOTES(words) else words

    sys.stdout.write(",".join(cell(escape_formula(name)) for name in columns) + "\n")
    parts: list[pa.Array | str] = []
    for name, cells in columns.items():
        parts += [
            _as_arrow_text(
                cells, cell if name in figures else lambda w: cell(escape_formula(w)), ""
            ),
            ",",
        ]
    for block in _blocks([*parts[:-1], "\n"]):
        sys.stdout.write(block)


def write_json(columns: Mapping[str, Cells]) -> None:
    """Writes a JSON list with an object for each row."""
    parts: list[pa.Array | str] = []
    for name, cells in columns.items():
        quote = "" if isinstance(cells, pd.Categorical) or cells.type == pa.int64() else '"'
        key = f"{', ' if parts else ', {'}{as_json(name)}: {quote}"
        parts += [key, _as_arrow_text(cells, as_json, "null"), quote]
    sys.stdout.write("[")
    for number, block in enumerate(_blocks([*parts, "}"])):
        sys.stdout.write(block if number else block.removeprefix(", "))
    sys.stdout.write("]")


def _as_arrow_text(cells: Cells, spelling: Callable[[str], str], missing: str) -> pa.Array:
    if isinstance(cells, pd.Categorical):
        return keys.to_arrow_text(cells, spelling, missing)
    return cells.cast(pa.string()) if cells.type == pa.int64() else cells


def _blocks(parts: Sequence[pa.Array | str]) -> Iterator[str]:
    """Joins the parts row by row, and yields the text of some thousands of rows at a time."""
    count = next((len(each) for each in parts if not isinstance(each, str)), 0)
    for start in range(0, count, _ROWS_AT_ONCE):
        some = (p if isinstance(p, str) else p.slice(start, _ROWS_AT_ONCE) for p in parts if len(p))
        yield csv_text.content(pa.chunked_array([csv_text.joined(*some)])).decode()
