"""Checks that the currencies which a file names are those of its pools."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tieout.reading.cells.currencies import currencies_of
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import CurrencyMark, FileRows, RowFault, row_currencies
from tieout.reading.text import quoted
from tieout_transforms.exact import keys


def currency_marks(column: pd.Categorical, name: str, remedy: str) -> list[CurrencyMark]:
    """Returns a mark for the rows with each of a column's currencies."""
    return [
        CurrencyMark(
            np.asarray(column.codes == code),
            currencies_of(text) | {text.upper()},
            f"{name} says {quoted(text)}",
            remedy,
        )
        for code, text in enumerate(column.categories)
    ]


def stated_currencies(file: FileRows) -> list[CurrencyMark]:
    """Returns the marks of a `currency` column, for an input whose pools have their currency
    already."""
    if "currency" not in file.rows:
        return []
    remedy = "Give the amount in the pool's currency, or correct that in the pools."
    return currency_marks(keys.text(file.rows, "currency"), "currency", remedy)


def misfitting_marks(file: FileRows, spec: InputSpec) -> Iterator[RowFault]:
    """Refuses the rows whose own currency, or else the project's, does not fit a mark."""
    own, sound = row_currencies(file.rows, spec.currency), ~file.faulty()
    for mark in file.marks:
        misfits = mark.rows & ~own.categories.isin(mark.codes)[own.codes] & sound
        sound &= ~misfits
        for position in np.flatnonzero(misfits).tolist():
            text = f"{mark.what}, and the pool is in {own[position]}. {mark.remedy}"
            yield RowFault(position, "other_currency", text, mark.column, mark.what)
