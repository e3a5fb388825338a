"""Debits and credits: from a side column, a Dr or Cr beside the amount, or a column for each."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.numbers import EXACT, decimal_of, narrowed
from tieout.reading.cells.sides import side_of
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.text import quoted
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.tables import stored_as_float32


def apply_signs(file: FileRows, spec: InputSpec) -> None:
    """Makes a cost positive and a credit negative, in `amount` or `total`."""
    rows, source = file.rows, spec.options
    if spec.reads_sides and "side" in rows:
        _add_side_column(file, spec)
    for name, sides in file.sides.items():
        if name in ("debit", "credit"):
            _negate(file, name, sides == (1 if name == "credit" else -1))
            continue
        amounts = floats(rows[name])
        if (sides > 0).any():
            text = f"{name} is marked neither debit nor credit, as other rows are. Mark it."
            for position in np.flatnonzero((sides == 0) & (np.abs(amounts) > 0)).tolist():
                file.refuse(position, "side_unclear", text, name)
        _check_written_sign(file, name, sides < 0, "credit", spec)
        if (amounts[sides < 0] > 0).any():
            _check_written_sign(file, name, sides > 0, "debit", spec)
        _negate(file, name, (sides < 0) & (source.credits != "negative"))
    everything = np.ones(len(rows), dtype=bool)
    if "debit" in spec.required:
        _check_written_sign(file, "credit", everything, "credit", spec)
        _negate(file, "credit", everything & (source.credits != "negative"))
        _add_debits_and_credits(file)


def apply_reverse_sign(file: FileRows, spec: InputSpec) -> None:
    """Turns the sign of every total, for a file that shows costs as negative."""
    if spec.options.reverse_sign:
        _negate(file, "total", np.ones(len(file.rows), dtype=bool))


def _add_side_column(file: FileRows, spec: InputSpec) -> None:
    name, column = spec.money[0], file.rows.pop("side").array
    # Where the column is known to hold sides, 1 is the usual partner of -1.
    known = [1 if text == "1" else side_of(text) for text in column.categories]
    stated = np.array([*known, 0], np.int8)[column.codes]
    beside = file.sides.get(name, stated)
    remedy = spec.remedy('ignore_columns = ["side"] if it is no side', "write D or C")
    for position in np.flatnonzero((stated == 0) & (column.codes >= 0)).tolist():
        text = f"side {quoted(column[position])} is neither debit nor credit. {remedy}"
        file.refuse(position, "side_unclear", text, "side")
    for position in np.flatnonzero(stated * beside < 0).tolist():
        text = f"side {quoted(column[position])} contradicts the {name}'s own mark. Correct one."
        file.refuse(position, "side_unclear", text, "side")
    file.sides[name] = np.where(beside == 0, stated, beside)


def _check_written_sign(file: FileRows, name: str, rows: Mask, side: str, spec: InputSpec) -> None:
    """Refuses a side whose amounts are all negative, since they may carry their sign or may all be
    reversals."""
    amounts = np.where(rows & file.used, floats(file.rows[name]), 0)
    if spec.options.credits or (amounts > 0).any():
        return
    remedy = spec.remedy(
        'credits = "negative" if they lower the balance, or "positive" if they raise it'
        if side == "credit"
        else 'credits = "positive" if it is a reversal, or "negative" if amounts have their sign',
        "write them without the sign",
    )
    for position in np.flatnonzero(amounts < 0).tolist():
        shown = f"{decimal_of(file.rows[name].iloc[position]):,f}"
        text = f"{side} is {shown}, and no {side} is positive. {remedy}"
        file.refuse(position, "credit_sign", text, name)


def _negate(file: FileRows, name: str, rows: Mask) -> None:
    values = file.rows[name].to_numpy().copy()
    rows = rows & (np.abs(floats(file.rows[name])) > 0)
    with localcontext(EXACT):
        values[rows] = -values[rows]
    file.rows[name] = pd.Series(values, dtype=values.dtype)


def _add_debits_and_credits(file: FileRows) -> None:
    """Puts `total` in place of the two columns, the credits being negative by now."""
    rows = file.rows
    columns = rows.pop("debit"), rows.pop("credit")
    file.debits = columns[0]
    debits, credits = map(floats, columns)
    alone = np.isnan(debits) | ((debits == 0) & ~np.isnan(credits))
    totals = np.where(alone, columns[1].to_numpy(), columns[0].to_numpy())
    both: Positions = np.flatnonzero((np.abs(debits) > 0) & (np.abs(credits) > 0))
    # In decimals: the difference of two floats has noise in its cents.
    with localcontext(EXACT):
        pairs = zip(*(column.to_numpy()[both] for column in columns), strict=True)
        sums = [narrowed(decimal_of(debit) + decimal_of(credit)) for debit, credit in pairs]
    if any(isinstance(each, Decimal) for each in sums):
        totals = totals.astype(object)
    totals[both] = sums
    totals[file.faulty("debit", "credit")] = np.nan
    if totals.dtype == object:
        totals[pd.isna(totals)] = None
    rows["total"] = pd.Series(totals, dtype=totals.dtype)
    if [
        rows.pop(name)
        for name in (stored_as_float32("debit"), stored_as_float32("credit"))
        if name in rows
    ]:
        rows[stored_as_float32("total")] = True
