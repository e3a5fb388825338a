"""Reads the general ledger's extract, and finds the rows that carry a reference of Tieout's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text
from tieout.reading.cells.columns import recoded
from tieout.reading.inputs.general_ledger import NAMED, NEGATIVE_CREDIT, REFERENCE, UNREFERENCED
from tieout.reading.inputs.gl_bookings import BOOKED_ENTITY, DATED, LIKELY_KEY, NAMED_KEY
from tieout.reading.inputs.reader import Reader
from tieout.storage.durable import sha256
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.inputs.tables import ROW_NUMBER
from tieout_transforms.problems import Refused

DECIMALS = 8
"""Amounts are compared to this many, so that a fraction of a minor unit is a difference."""


class GLExtract(NamedTuple):
    """The rows of the general ledger's extract."""

    rows: pd.DataFrame
    """Those with a reference that do not come to nothing.

    Each has its `posting`, `line`, `account`, `currency`, `named` (as `NAMED`), `entity` (as
    `BOOKED_ENTITY`), `dated` (as `DATED`), any keys, `_row`, an `amount` by each way in which the
    file gives one, and `apart`: whether its reference stands apart from other hex digits.
    """
    unreferenced: pd.DataFrame
    """The other entries, with the same columns."""
    files: dict[str, str]
    """The SHA-256 of each file, by its name."""


def read_gl_extract(reader: Reader, period: str, currency_codes: Mapping[str, str]) -> GLExtract:
    """Reads the extract for a period.

    `currency_codes` maps the general ledger's names for currencies to their codes.
    """
    if reader.source.absent([period]):
        raise Refused(
            f"{reader.spec.where} does not exist, or holds no data file. Give the path of the "
            "general ledger's extract.",
            code="file_missing",
        )
    table = reader.read([period])
    if table.problems:
        raise Refused(table.problems)
    rows, cells = table.rows, keys.text(table.rows, "ref")
    texts = pa.array(cells.categories, pa.string())
    apart = pc.extract_regex(texts, f"(?:^|[^0-9a-fA-F]){REFERENCE}")
    found = pc.coalesce(apart, pc.extract_regex(texts, REFERENCE)) if apart.null_count else apart
    found = found.take(pa.array(cells.codes, mask=cells.codes < 0))
    currency = keys.text(rows, "currency")

    def read(column: str) -> Ints:
        return numbers.read_money(rows[column], np.full(len(rows), DECIMALS - 6))

    ways = []
    if "debit" in rows and "credit" in rows:
        credit = read("credit")
        credit = np.where(rows[NEGATIVE_CREDIT].eq(True), -credit, credit)
        ways.append(integers.subtract(read("debit"), credit))
    if "amount" in rows:
        amount = read("amount")
        # Beside a debit and a credit, it may leave the sign to them.
        unsigned = bool(ways) and not (amount < 0).any()
        ways.append(np.where(ways[0] < 0, -amount, amount) if unsigned else amount)
    ways = ways or [np.zeros(len(rows), np.int64)]
    extract = pd.DataFrame(
        {
            "posting": pd.Categorical(pc.utf8_lower(pc.struct_field(found, "posting")).to_pandas()),
            "line": pc.struct_field(found, "line").cast(pa.int64()).fill_null(0).to_numpy(),
            "account": keys.text(rows, "account"),
            "currency": recoded(
                currency.codes, [currency_codes.get(n, n) for n in currency.categories]
            ),
            "named": keys.text(rows, NAMED),
            "entity": keys.text(rows, BOOKED_ENTITY),
            "dated": keys.text(rows, DATED),
            **{name: keys.text(rows, name) for name in _keys_of(rows)},
            "apart": np.append(apart.is_valid(), False)[cells.codes],
            ROW_NUMBER: ROW_NUMBER.of(rows),
            "amount": ways[0],
            "other_amount": ways[-1],
        }
    )
    files = {name: digest or _digest(extract) for name, digest in table.files.items()}
    moved, unreferenced = (ways[0] != 0) | (ways[-1] != 0), UNREFERENCED.of(rows)
    return GLExtract(
        _uncancelled(extract[moved & ~unreferenced]), extract[moved & unreferenced], files
    )


def _keys_of(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith((NAMED_KEY, LIKELY_KEY))]


def _uncancelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Drops the rows of a reference that are booked alike and add up to zero, as a misposting and
    its correction do."""
    several = rows[rows.duplicated(["posting", "line"], keep=False)]
    if several.empty:
        return rows
    alike = several.groupby(
        ["posting", "line", "account", "currency", "named", "entity", "dated", *_keys_of(rows)],
        dropna=False,
    )
    group = alike.ngroup().to_numpy()
    one, other = (
        integers.sums_by(several[name].to_numpy(), group, alike.ngroups)
        for name in ("amount", "other_amount")
    )
    return rows.drop(several.index[((one == 0) & (other == 0))[group]])


def _digest(rows: pd.DataFrame) -> str:
    """Returns a hash of a frame's rows as CSV, which stands in for the hash of a file."""
    columns = {
        str(name): pa.array(cells.astype("str") if cells.dtype == object else cells)
        for name, cells in rows.items()
    }
    lines = csv_text.rows({name: each.cast(pa.string()) for name, each in columns.items()})
    return sha256(csv_text.content(lines))
