"""Parses text cells. A key stays as typed, apart from surrounding spaces and its Unicode form."""

import math
import re
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.reading.cells.columns import (
    SPREADSHEET_ERRORS,
    BadCell,
    Column,
    categorical,
    spreadsheet_error,
)
from tieout.reading.text import cleaned, quoted
from tieout_transforms.exact import keys

_CONTROL = re.compile("[\0-\x08\x0e-\x1f\x7f]")
_PLAIN = r"^[0-9A-Za-z*]([ -~]*[!-~])?$"
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}


def plain_keys(column: Column) -> pd.Categorical | None:
    """Returns the column as keys, if `key_of` would leave every cell as it is.

    Model output usually is so plain, and this spares a Python call for each distinct key.
    """
    if isinstance(column, list) or column.null_count:
        return None
    is_coded = pa.types.is_dictionary(column.type)
    kind = column.type.value_type if is_coded else column.type
    if kind not in (pa.string(), pa.large_string()):
        return None
    column = column if is_coded else column.dictionary_encode()
    names = column.dictionary
    if not pc.all(pc.match_substring_regex(names, _PLAIN), skip_nulls=False).as_py():
        return None
    if is_coded and len(names.unique()) < len(names):
        return None
    codes, distinct = column.indices.to_numpy(), pd.Index(pd.array(names, "str"), copy=False)
    # A column that came coded may have names that no row uses, and its codes are the caller's.
    return categorical(codes.copy(), distinct) if is_coded else keys.from_codes(codes, distinct)


def key_of(cell: object) -> str | BadCell | None:
    """Returns the cell as text, or None if it is empty."""
    match cell:
        case str():
            return _typed(cleaned(cell))
        case None | BadCell():
            return cell
        case bool():
            return str(cell).upper()
        case float() if math.isnan(cell):
            return None
        case float() if abs(cell) >= 1e15:
            return BadCell(
                f"is the number {cell:.15g}, too long to have kept all its digits. "
                "Store the column as text."
            )
        case float():
            return f"{Decimal(f'{cell:.15g}'):f}"
        case Decimal():
            return str(int(cell)) if cell.is_finite() and cell == int(cell) else f"{cell:f}"
        case bytes():
            try:
                return key_of(cell.decode())
            except UnicodeDecodeError:
                return BadCell("holds bytes that are not UTF-8. Store the column as text.")
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case date():
            return cell.isoformat()
    return str(cell)


def _typed(text: str) -> str | BadCell | None:
    if text in SPREADSHEET_ERRORS:
        return spreadsheet_error(text)
    if _CONTROL.search(text):
        return BadCell(f"{quoted(text)} has a control character in it. Type it again.")
    # Exports write ="0070" so that Excel keeps the zeros.
    if text.startswith('="') and text.endswith('"') and text.count('"') == 2:
        text = cleaned(text[2:-1])
    return text or None


def flag_of(cell: object) -> bool | BadCell | None:
    text = key_of(cell)
    if not isinstance(text, str):
        return text
    if text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    return BadCell(f"{quoted(text)} is neither true nor false. Write one, or leave the cell empty.")
