"""Accounts that are told apart by the heading above them, as `Expenses:Hosting` is."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import recoded
from tieout.reading.spec import InputSpec
from tieout.reading.tables.extract_rows import HEADING
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.sections import headings_above
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask


def name_headings(file: FileRows, spec: InputSpec, patterns: Sequence[str], entries: Mask) -> None:
    """Puts its heading before the name of each account that a pattern names so. In a list of
    balances that has an account twice, it also notes the headings of every row."""
    headed = [each for each in patterns if re.match(r"[^*?[:]+:", each)]
    accounts = keys.text(file.rows, "account")
    sources = [name for name in file.rows.columns if name.startswith("source_")]
    balances = keys.row_keys([file.rows], ["account", *sources])[0] if sources else accounts.codes
    has_entries = entries.any() or _has_days_above_entries(file, spec)
    repeats = not has_entries and pd.Index(balances[file.used]).has_duplicates
    if not (file.fates.any() and (headed or repeats)):
        return
    headings = headings_above(file, spec, "account")
    if repeats:
        file.rows[HEADING] = headings
    named = {pattern.partition(":")[0] for pattern in headed}
    paths = [path for path in headings.categories if named.intersection(path.split(":"))]
    rows = np.flatnonzero(keys.equals_any(headings, *paths) & file.used & ~accounts.isna())
    if len(rows):
        names = accounts.to_numpy(object)
        name = cache(partial(_with_heading, patterns=headed))
        names[rows] = list(map(name, names[rows], headings[rows]))
        file.rows["account"] = recoded(np.arange(len(names)), names.tolist())


def _has_days_above_entries(file: FileRows, spec: InputSpec) -> bool:
    """Returns whether it is a journal that prints each entry's day once, and has several in a
    period."""
    if "period" not in spec.options.fill_down or file.days is None:
        return False
    dated = file.days > 0
    return len(np.unique(file.days[dated])) > len(np.unique(file.codes("period")[dated]))


def _with_heading(account: str, path: str, patterns: Sequence[str]) -> str:
    """Returns the account after one of its headings, or after all from one on, if a pattern wants
    that."""
    headings = path.split(":")
    starts = [*headings, *(":".join(headings[at:]) for at in range(len(headings) - 1))]
    for pattern, start in product(patterns, starts):
        if fnmatchcase(f"{start}:{account}", pattern) and not fnmatchcase(account, pattern):
            return f"{start}:{account}"
    return account
