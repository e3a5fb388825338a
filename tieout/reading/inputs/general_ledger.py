"""Reads a general ledger's extract for `match`.

Only a fault in a row with a line's reference refuses the file.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tieout.project.input_options import InputOptions
from tieout.reading.cells.columns import recoded
from tieout.reading.doubts.statuses import says_status, unbooked
from tieout.reading.doubts.titles import currencies_stated, headings_of, scales_stated
from tieout.reading.doubts.unread_columns import (
    currency_columns,
    scenario_columns,
    side_columns,
    split_amounts,
    status_columns,
    unread_in,
)
from tieout.reading.errors import UnreadableFile
from tieout.reading.inputs.gl_bookings import (
    BOOKING_DATES,
    BOOKING_PERIODS,
    names_entity,
    note_bookings,
)
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.signs import apply_signs
from tieout.reading.tables.skipped_rows import skip_rows
from tieout.reading.tables.total_labels import reading_as_carried, reading_as_total
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout.reading.text import folded
from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import FlagColumn, TextColumn
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.numbers import floats

REFERENCE = r"(?P<posting>[0-9a-fA-F]{12})[-‐‑‒–—−](?P<line>[0-9]{1,15})(?:[^0-9]|$)"
"""Finds a line's reference anywhere in a cell, even if the ledger has changed its capitals or its
dash."""
NEGATIVE_CREDIT = FlagColumn("_negative_credit")
"""A column: whether the row's `credit` is written with a minus or in brackets if it is one."""
UNREFERENCED = FlagColumn("_unreferenced")
"""A column: the row is an entry that has no reference."""
NAMED = TextColumn("_named_currency")
"""A column: where a sign, a heading or a further column names a currency, the codes that fit
them all, then a colon, and what said so."""


class GeneralLedgerReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        """Returns the extract's columns, with the date and the dimensions as optional ones."""
        schema = Schema.of(name, conventions, side=True)
        further = dict.fromkeys(["date", *conventions.dimensions])
        further_columns = tuple(c for c in further if c not in schema.required | schema.optional)
        headers = {*BOOKING_DATES, *BOOKING_PERIODS, *map(folded, further_columns)}

        def loads(header: str) -> bool:
            is_entity = names_entity(header, conventions)
            return is_entity or says_status(header) or folded(header) in headers

        return replace(
            schema,
            further_columns=further_columns,
            zero_dashes=("amount", "debit", "credit"),
            loads_column=loads,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        """Parses the extract.

        Captions, totals and other people's journals are passed over, with any faults in them.
        """
        file = typed_rows(raw, spec, given)
        skip_rows(file, spec)
        has_both = {"debit", "credit"} <= {*file.rows.columns}
        if "amount" not in file.rows and not has_both:
            remedy = spec.remedy('columns = { amount = "its header" }', "rename the column")
            message = f"{file.label} has neither `amount`, nor `debit` and `credit`. {remedy}"
            raise UnreadableFile(message, "column_missing")
        cells = keys.text(file.rows, "ref")
        has_one = np.append(
            pc.match_substring_regex(keys.as_arrow(cells.categories), REFERENCE), False
        )
        unreferenced = file.used & ~has_one[cells.codes]
        file.leave_out(unreferenced, Fate.NO_ENTRY)
        if "amount" not in file.rows:
            file.rows = file.rows.drop(columns="side", errors="ignore")
        apply_signs(file, spec)
        if has_both:
            _note_negative_credits(file, spec)
        _check_columns(file, spec, signed=has_both or _any(file, "amount", -1))
        # The references say which period a row is of.
        headings = list(headings_of(file.header, spec))
        file.add(scales_stated(file, spec, headings))
        file.add(currencies_stated(file, spec, headings))
        _note_currencies(file)
        note_bookings(file, spec)
        file.rows[UNREFERENCED] = unreferenced
        file.fates[unreferenced & _are_entries(file)] = Fate.USED
        return file


def _are_entries(file: FileRows) -> Mask:
    """Returns the rows that have an account and can be read, and are no totals, balances or
    drafts."""
    found = (file.codes("account") >= 0) & ~file.faulty()
    for name, cells in file.texts().items():
        texts = keys.used_values(cells[found & ~file.used])
        labels = [*reading_as_total(texts), *reading_as_carried(texts)]
        labels += unbooked(name, cells.categories.tolist()) if says_status(name) else []
        found &= ~keys.equals_any(cells, *labels) if labels and name != "account" else True
    return np.asarray(found)


def _any(file: FileRows, column: str, sign: int) -> bool:
    return bool((floats(file.rows[column])[file.used] * sign > 0).any())


def _note_negative_credits(file: FileRows, spec: InputSpec) -> None:
    """Marks the rows of a file that writes its credits as negative numbers."""
    evident = not (_any(file, "credit", 1) or _any(file, "debit", -1))
    negative = spec.options.credits == "negative" or (not spec.options.credits and evident)
    file.rows[NEGATIVE_CREDIT] = negative & (file.sides.get("credit", 0) == 0)


def _check_columns(file: FileRows, spec: InputSpec, *, signed: bool) -> None:
    """Refuses an unread column of sides or currencies, unless the columns that are read already
    give them."""
    unread = unread_in(file, spec)
    file.add([] if signed else side_columns(file, spec, unread))
    file.add([] if "currency" in file.rows else currency_columns(spec, unread))
    file.add(scenario_columns(spec, unread))
    file.add(status_columns(spec, unread))
    file.add(split_amounts(file, spec, unread))


def _note_currencies(file: FileRows) -> None:
    """Keeps what the file says of each row's currency, for `match` to compare with the ledger."""
    group = np.zeros(len(file.rows), np.int64)
    for mark in file.marks:
        group = pd.factorize(group * 2 + mark.rows)[0]
    said = []
    for row in np.unique(group, return_index=True)[1]:
        marks = [each for each in file.marks if each.rows[row]]
        codes = frozenset.intersection(*(each.codes for each in marks)) if marks else ()
        what = " and ".join(dict.fromkeys(each.what for each in marks))
        said.append(f"{' '.join(sorted(codes))}:{what}" if marks else None)
    file.rows[NAMED], file.marks = recoded(group, said), []
