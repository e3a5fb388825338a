"""A general ledger's extract, of which only the rows that carry a line's reference count."""

import numpy as np
import pandas as pd

from tieout.reading.booked_to import note_bookings
from tieout.reading.cells import Header, UnreadableFile, as_setting
from tieout.reading.currency_signs import is_plain_currency
from tieout.reading.file_rows import FileRows, recoded
from tieout.reading.headings import headings_of, mark_currencies, scale_named
from tieout.reading.other_columns import check_other_columns
from tieout.reading.shape import InputShape
from tieout.reading.sides import apply_signs, are_side_marks
from tieout_transforms.exact import keys
from tieout_transforms.exact.numbers import floats

REFERENCE = r"(?P<posting>[0-9a-fA-F]{12})[-‐‑‒–—−](?P<line>[0-9]{1,15})(?:[^0-9]|$)"
"""`Entry.reference`, anywhere in a cell. Some ledgers put text into capitals, or change a dash."""
NEGATIVE_CREDIT = "_negative_credit"
"""A column: whether the row's `credit` is written with a minus or in brackets if it is one."""
NAMED = "_named_currency"
"""A column: where a sign, a heading or a further column names a currency, the codes that fit
them all, then a colon, and what said so."""


def of_tieout_alone(draft: FileRows, header: Header, layout: InputShape) -> FileRows:
    """Captions, totals and other people's journals are passed over, with any faults in them."""
    has_both = {"debit", "credit"} <= {*draft.rows.columns}
    if "amount" not in draft.rows and not has_both:
        remedy = layout.remedy('columns = { amount = "its header" }', "rename the column")
        raise UnreadableFile(
            f"{draft.label} has neither `amount`, nor `debit` and `credit`. {remedy}"
        )
    cells = keys.text(draft.rows, "ref")
    has_one = np.append(cells.categories.str.count(REFERENCE) > 0, False)
    draft.skipped |= ~has_one[cells.codes]
    if "amount" not in draft.rows:
        draft.rows = draft.rows.drop(columns="side", errors="ignore")
    apply_signs(draft, layout)
    if has_both:
        _note_negative_credits(draft, layout)
    _check_further_columns(draft, header, layout, signed=has_both or _any(draft, "amount", -1))
    _check_headings(draft, header, layout)
    _note_currencies(draft)
    note_bookings(draft, header, layout)
    return draft


def _any(draft: FileRows, column: str, sign: int) -> bool:
    return bool((floats(draft.rows[column])[~draft.skipped] * sign > 0).any())


def _note_negative_credits(draft: FileRows, layout: InputShape) -> None:
    """A journal with only negative credits and no negative debit could not balance otherwise."""
    evident = not (_any(draft, "credit", 1) or _any(draft, "debit", -1))
    negative = layout.source.credits == "negative" or (not layout.source.credits and evident)
    draft.rows[NEGATIVE_CREDIT] = negative & (draft.sides.get("credit", 0) == 0)


def _check_further_columns(
    draft: FileRows, header: Header, layout: InputShape, *, signed: bool
) -> None:
    """One that may hold sides or currencies matters only if ours leave those unsaid."""

    def is_moot(column: pd.Categorical) -> bool:
        values = keys.used(column[~draft.skipped]).tolist()
        return (signed and are_side_marks(values)) or (
            "currency" in draft.rows and any(map(is_plain_currency, values))
        )

    draft.others = {name: each for name, each in draft.others.items() if not is_moot(each)}
    check_other_columns(draft, header, layout, dated=True)


def _check_headings(draft: FileRows, header: Header, layout: InputShape) -> None:
    """Their scale and currency count. The references say which period a row is of."""
    ignored = layout.source.ignore_titles
    headings = [
        each for each in headings_of(header, layout) if not keys.matches(each.text, ignored)
    ]
    for heading in headings:
        if (scale := scale_named(heading.text)) and layout.source.scale not in (scale, 1):
            setting = f"ignore_titles = [{as_setting(heading.text)}] if it is not about them"
            raise UnreadableFile(
                f"{draft.label}: {heading} says that amounts are in units of {scale:,f}. "
                f"{layout.remedy(f'scale = {scale:f}, or {setting}', 'write them in full')}"
            )
    mark_currencies(draft, headings, layout)


def _note_currencies(draft: FileRows) -> None:
    """Only the ledger knows each line's currency, so the marks go on with their rows."""
    group = np.zeros(len(draft.rows), np.int64)
    for mark in draft.marks:
        group = pd.factorize(group * 2 + mark.rows)[0]
    said = []
    for row in np.unique(group, return_index=True)[1]:
        marks = [each for each in draft.marks if each.rows[row]]
        codes = frozenset.intersection(*(each.codes for each in marks)) if marks else ()
        what = " and ".join(dict.fromkeys(each.what for each in marks))
        said.append(f"{' '.join(sorted(codes))}:{what}" if marks else None)
    draft.rows[NAMED], draft.marks = recoded(group, said), []
