"""The general ledger's rows that carry a reference of Tieout's."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text
from tieout.reading.general_ledger import REFERENCE
from tieout.reading.reader import Reader
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.problems import Refused

DECIMALS = 8
"""Amounts are compared to this many, so that a fraction of a minor unit is a difference."""


def read_answer(reader: Reader, period: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Its rows that are not zero, and each file's SHA-256. A row has its `posting`, `line`,
    `account`, `currency`, `_row`, and an `amount` by each way in which the file gives one."""
    table = reader.read([period])
    if table.problems:
        raise Refused(table.problems)
    rows, cells = table.rows, keys.text(table.rows, "ref")
    found = pc.extract_regex(pa.array(cells.categories, pa.string()), REFERENCE).take(cells.codes)

    def read(column: str) -> Ints:
        return numbers.read_money(rows[column], np.full(len(rows), DECIMALS - 6))

    ways = []
    if "debit" in rows and "credit" in rows:
        ways.append(integers.subtract(read("debit"), read("credit")))
    if "amount" in rows:
        amount = read("amount")
        # Beside a debit and a credit, it may leave the sign to them.
        unsigned = bool(ways) and not (amount < 0).any()
        ways.append(np.where(ways[0] < 0, -amount, amount) if unsigned else amount)
    ways = ways or [np.zeros(len(rows), np.int64)]
    answer = pd.DataFrame(
        {
            "posting": pd.Categorical(pc.utf8_lower(pc.struct_field(found, "posting")).to_pandas()),
            "line": pc.struct_field(found, "line").cast(pa.int64()).to_numpy(),
            "account": keys.text(rows, "account"),
            "currency": keys.text(rows, "currency"),
            "_row": rows["_row"].to_numpy(),
            "amount": ways[0],
            "other_amount": ways[-1],
        }
    )
    files = {name: digest or _digest(answer) for name, digest in table.files.items()}
    return answer[(ways[0] != 0) | (ways[-1] != 0)], files


def _digest(rows: pd.DataFrame) -> str:
    """A frame has no bytes of its own, so its rows as CSV stand for them."""
    columns = {
        str(name): pa.array(cells.astype("str") if cells.dtype == object else cells)
        for name, cells in rows.items()
    }
    lines = csv_text.rows({name: each.cast(pa.string()) for name, each in columns.items()})
    return hashlib.sha256(csv_text.content(lines)).hexdigest()
