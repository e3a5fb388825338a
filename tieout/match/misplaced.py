"""Finds the general ledger's rows that are not in their line's currency, period, entity or unit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export.export_lines import ExportLines
from tieout.reading.inputs.gl_bookings import LIKELY_KEY, NAMED_KEY
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.journal_schema import ENTITY, dimensions_of, is_pool_credit


@dataclass(frozen=True)
class Misplaced:
    """The rows that disagree with their lines in one aspect."""

    aspect: str
    """`currency`, `period`, `entity` or a dimension."""
    known: Mask
    """The rows on which the aspect could be checked, or need not be."""
    rows: Mask
    words: Callable[[int], str]
    """Describes where a misplaced row is."""

    def said(self, rows: slice) -> str:
        """Returns the end of a sentence about one line's rows."""
        wrong = self.rows[rows]
        return f", {self.words(rows.start + int(wrong.argmax()))}" if wrong.any() else ""


def misplacements(
    rows: pd.DataFrame, lines: ExportLines, at: Index, calendar: Calendar, entity: str | None
) -> list[Misplaced]:
    """Checks each aspect of the rows.

    `at` has each row's position among the `lines`, and `entity` is the dimension that holds the
    legal entity.
    """
    dated, theirs = keys.text(rows, "dated"), keys.text(rows, "entity")
    ours = ENTITY.of(lines.rows).take(at)
    in_other_entity = (
        ~theirs.isna() & ~ours.isna() & (keys.codes_in(theirs, ours.categories) != ours.codes)
    )

    def when(row: int) -> str:
        known = all(map(calendar.has, str(dated[row]).split(" or ")))
        return f"dated in {dated[row]}" if known else "dated in another period"

    return [
        _in_another_currency(rows, keys.text(lines.rows, "currency").take(at)),
        Misplaced(
            "period", ~dated.isna(), dated_outside(rows, calendar.of_day(lines.entry.dated)), when
        ),
        *[
            Misplaced(
                "entity",
                ~theirs.isna(),
                in_other_entity,
                lambda row: f"in the books of {theirs[row]}",
            )
        ]
        * lines.has_entities,
        *_in_other_units(rows, lines, at, entity),
    ]


def dated_outside(rows: pd.DataFrame, period: str) -> Mask:
    """Returns the rows whose date cannot be in this ordinary period."""
    dated = keys.text(rows, "dated")
    outside = [period not in each.split(" or ") for each in dated.categories]
    return np.asarray(np.array([*outside, False])[dated.codes])


def _in_another_currency(rows: pd.DataFrame, ours: pd.Categorical) -> Misplaced:
    named = keys.text(rows, "named")
    fitting = [each.partition(":")[0].split() for each in named.categories]
    misfits = [[code not in codes for code in ours.categories] for codes in fitting]
    table = np.array([*misfits, [False] * len(ours.categories)], bool)
    return Misplaced(
        "currency",
        ~(named.isna() & keys.text(rows, "currency").isna()),
        table[named.codes, ours.codes],
        lambda row: f"but not in {ours[row]}: {str(named[row]).partition(':')[2]}",
    )


def _in_other_units(
    rows: pd.DataFrame, lines: ExportLines, at: Index, entity: str | None
) -> Iterator[Misplaced]:
    """Checks each dimension but the entity.

    A column that is only named like a dimension counts if it has any of the lines' keys. A pool's
    credit is not checked, because a layout may split it among the journals of its units.
    """
    for dimension in (each for each in dimensions_of(lines.rows) if each != entity):
        named = NAMED_KEY + dimension in rows
        theirs = keys.text(rows, (NAMED_KEY if named else LIKELY_KEY) + dimension)
        ours = keys.text(lines.rows, dimension)
        asked, known = (
            ~(ours.isna() | (is_pool_credit(lines.rows) & lines.credits))[at],
            np.zeros(len(at), bool),
        )
        differ = known
        if named or len(theirs.categories):
            given, own = _plain(theirs), _plain(ours)
            if named or pc.any(pc.is_in(given, own, skip_nulls=True)).as_py():
                differ = np.asarray(pc.not_equal(given, own.take(at)).fill_null(named))
                known = ~theirs.isna() | named
        yield Misplaced(
            dimension, known | ~asked, differ & asked, partial(_with_key, dimension, theirs)
        )


def _with_key(dimension: str, theirs: pd.Categorical, row: int) -> str:
    return f"with no {dimension}" if theirs.codes[row] < 0 else f"with {dimension} {theirs[row]}"


def _plain(column: pd.Categorical) -> pa.Array:
    """Returns keys without capitals or leading zeros, which a ledger or a spreadsheet may
    change."""
    plain = pc.utf8_ltrim(pc.utf8_lower(pa.array(column.categories, pa.string())), "0'")
    return plain.take(pa.array(column.codes, mask=column.codes < 0))
