"""Debits and credits: from a side column, a Dr or Cr beside the amount, or a column for each."""

import unicodedata
from collections.abc import Collection
from decimal import Decimal, localcontext

import numpy as np
import pandas as pd

from tieout.reading.cells import Mask, Positions, quoted
from tieout.reading.file_rows import FileRows
from tieout.reading.shape import InputShape
from tieout.reading.spellings import EXACT, decimal_of, narrowed
from tieout_transforms.exact.numbers import floats

# Each language's or system's marks for a debit, and for a credit.
_MARKS = [
    (
        {"d", "dr", "db", "deb", "debit", "debito", "debet"},
        {"c", "cr", "cred", "credit", "credito"},
    ),
    ({"s", "soll"}, {"h", "haben"}),
    ({"d", "debe"}, {"h", "haber"}),
    ({"d", "debet"}, {"k", "kredit"}),
    ({"dare", "借", "借方"}, {"avere", "贷", "貸", "贷方", "貸方"}),
    ({"+", "+1"}, {"-", "-1"}),
]
_SIDES = {mark: 1 if mark in debit else -1 for debit, credit in _MARKS for mark in debit | credit}


def side_of(text: str) -> int:
    """1 for a debit's mark, −1 for a credit's, and 0 for any other text."""
    return _SIDES.get(_plain(text), 0)


def are_side_marks(texts: Collection[str]) -> bool:
    marks = set(map(_plain, texts))
    # A column of dashes is an empty one.
    return bool(marks - {"-", "-1"}) and any(marks <= debit | credit for debit, credit in _MARKS)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKD", text).replace("\u0301", "").lower().rstrip(".")


def apply_signs(draft: FileRows, layout: InputShape) -> None:
    """Makes a cost positive and a credit negative, in `amount` or `total`."""
    rows, source = draft.rows, layout.source
    if layout.reads_sides and "side" in rows:
        _add_side_column(draft, layout)
    for name, sides in draft.sides.items():
        if name in ("debit", "credit"):
            _negate(draft, name, sides == (1 if name == "credit" else -1))
            continue
        amounts = floats(rows[name])
        if (sides > 0).any():
            text = f"{name} is marked neither debit nor credit, as other rows are. Mark it."
            for position in np.flatnonzero((sides == 0) & (np.abs(amounts) > 0)).tolist():
                draft.refuse(position, "side", text, name)
        _check_written_sign(draft, name, sides < 0, "credit", layout)
        if (amounts[sides < 0] > 0).any():
            _check_written_sign(draft, name, sides > 0, "debit", layout)
        _negate(draft, name, (sides < 0) & (source.credits != "negative"))
    everything = np.ones(len(rows), dtype=bool)
    if "debit" in layout.required:
        _check_written_sign(draft, "credit", everything, "credit", layout)
        _negate(draft, "credit", everything & (source.credits != "negative"))
        _add_debits_and_credits(draft)
    if source.reverse_sign:
        _negate(draft, "total", everything)


def _add_side_column(draft: FileRows, layout: InputShape) -> None:
    name, column = layout.money[0], draft.rows.pop("side").array
    # Where the column is known to hold sides, 1 is the usual partner of -1.
    known = [1 if text == "1" else side_of(text) for text in column.categories]
    stated = np.array([*known, 0], np.int8)[column.codes]
    beside = draft.sides.get(name, stated)
    remedy = layout.remedy('ignore_columns = ["side"] if it is no side', "write D or C")
    for position in np.flatnonzero((stated == 0) & (column.codes >= 0)).tolist():
        text = f"side {quoted(column[position])} is neither debit nor credit. {remedy}"
        draft.refuse(position, "side", text, "side")
    for position in np.flatnonzero(stated * beside < 0).tolist():
        text = f"side {quoted(column[position])} contradicts the {name}'s own mark. Correct one."
        draft.refuse(position, "side", text, "side")
    draft.sides[name] = np.where(beside == 0, stated, beside)


def _check_written_sign(
    draft: FileRows, name: str, rows: Mask, side: str, layout: InputShape
) -> None:
    """Amounts of one side that are all negative may carry their sign, or may all be reversals."""
    amounts = np.where(rows & ~draft.skipped, floats(draft.rows[name]), 0)
    if layout.source.credits or (amounts > 0).any():
        return
    remedy = layout.remedy(
        'credits = "negative" if they lower the balance, or "positive" if they raise it'
        if side == "credit"
        else 'credits = "positive" if it is a reversal, or "negative" if amounts have their sign',
        "write them without the sign",
    )
    for position in np.flatnonzero(amounts < 0).tolist():
        shown = f"{decimal_of(draft.rows[name].iloc[position]):,f}"
        text = f"{side} is {shown}, and no {side} is positive. {remedy}"
        draft.refuse(position, "credit sign", text, name)


def _negate(draft: FileRows, name: str, rows: Mask) -> None:
    values = draft.rows[name].to_numpy().copy()
    rows = rows & (np.abs(floats(draft.rows[name])) > 0)
    with localcontext(EXACT):
        values[rows] = -values[rows]
    draft.rows[name] = pd.Series(values, dtype=values.dtype)


def _add_debits_and_credits(draft: FileRows) -> None:
    """Puts `total` in place of the two columns, the credits being negative by now."""
    rows = draft.rows
    columns = rows.pop("debit"), rows.pop("credit")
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
    totals[draft.faulty("debit", "credit")] = np.nan
    if totals.dtype == object:
        totals[pd.isna(totals)] = None
    rows["total"] = pd.Series(totals, dtype=totals.dtype)
    if [rows.pop(name) for name in ("_float32_debit", "_float32_credit") if name in rows]:
        rows["_float32_total"] = True
