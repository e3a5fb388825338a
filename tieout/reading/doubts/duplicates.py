"""Doubts the rows that an extract has twice: in a copy of a file, or of an entity's balances."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from tieout.reading.spec import InputSpec
from tieout.reading.tables.extract_rows import DAY, OTHER, WRITTEN_ACCOUNT, unread_texts
from tieout.reading.text import quoted
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.tables import SOURCE_FILE, row_location
from tieout_transforms.problems import Problem

# How Spark, Hadoop, DuckDB, Dask and warehouses name the parts of one table.
_PART = re.compile(r"(?:^|[-_ ./])part[-_ .]?\d|(?:^|/)data_\d|\d_part_\d|\d{12}\.|=[^/]*/", re.I)
_FIGURE_OR_TIME = r"\d[.,:]\d"


def is_part(label: str) -> bool:
    """Returns whether a file is named as one of the parts that a table was cut into."""
    return bool(_PART.search(label))


def copies(entries: pd.DataFrame, spec: InputSpec) -> list[Problem]:
    """Refuses files that repeat each other's rows, and a table that is given twice in one file.

    Two files are copies if most entries of the smaller are in the other. Files that are not known
    to be parts of one table must also never describe an entry alike, as a stale copy would.
    """
    amounts = numbers.floats(entries["total"])
    others = [OTHER + name for name in unread_texts(entries)]
    rows = entries[["pool", "account", SOURCE_FILE]].assign(
        day=entries.get(DAY, 0), amount=np.round(amounts, 6), row=np.arange(len(entries))
    )[np.abs(amounts) > 0]
    files = keys.distinct(rows, SOURCE_FILE)
    if len(files) < 2:
        return _pasted_twice(entries, rows, others)
    # Only words that every file has can tell entries apart: figures are spelt by the format.
    words = [
        name
        for name in others
        if entries[name].notna().groupby(entries[SOURCE_FILE], observed=True).any().all()
        and not entries[name].cat.categories.str.contains(_FIGURE_OR_TIME).any()
    ]
    rows = rows.assign(**{name: entries[name] for name in words})
    parts = spec.options.one_table or all(map(is_part, files))
    pairs = _repeated(rows, ["account", "day", "amount", *(words if parts else [])])
    sizes = rows[SOURCE_FILE].value_counts()
    smaller = np.minimum(
        *(sizes[pairs[side]].to_numpy() for side in (SOURCE_FILE, "_source_first"))
    )
    shared = pairs.groupby([SOURCE_FILE, "_source_first"], observed=True)["row"].transform("size")
    pairs = pairs[2 * shared.to_numpy() > smaller]
    if not parts and not len(pairs):
        pairs = _repeated(rows, ["account", "day", *words])
    remedy = "Remove one file, or narrow the path."
    if not parts:
        remedy += " If they are parts of one table, set one_table = true in [inputs.pools]."
    return [
        _twice(entries, row, first, remedy)
        for row, first in pairs.drop_duplicates("pool")[["row", "row_first"]].to_numpy().tolist()
    ]


def copied_entities(rows: pd.DataFrame, entries: pd.DataFrame, spec: InputSpec) -> list[Problem]:
    """Refuses an entity whose balances are all another's, as when one company was exported twice.

    `rows` are the whole extract, and `entries` those that the pools take in.
    """
    entities = spec.conventions.entities
    if not entities or spec.options.one_table:
        return []
    column, amounts = f"source_{entities.dimension}", numbers.floats(rows["total"])
    moved = rows.assign(total=amounts, entity=keys.text(rows, column))[np.abs(amounts) > 0]
    alike = defaultdict[bytes, list[pd.DataFrame]](list)
    for _, own in moved.groupby("entity", observed=True):
        if len(own) > 1:
            alike[np.sort(own["total"].to_numpy()).tobytes()].append(own)

    def balances(own: pd.DataFrame) -> list[tuple[str, float]]:
        return sorted(zip(map(str, own[WRITTEN_ACCOUNT]), own["total"], strict=True))

    charged, problems = entries[np.abs(numbers.floats(entries["total"])) > 0], []
    for one, other in (pair for each in alike.values() for pair in combinations(each, 2)):
        names = [str(each["entity"].iloc[0]) for each in (one, other)]
        fault = (
            f"{names[1]} ({row_location(other, 0)}) has just the accounts and balances of "
            f"{names[0]} ({row_location(one, 0)}). Export each again, or set one_table = true in "
            f"{spec.table} if both are right."
        )
        pools = keys.distinct(charged[keys.has(charged, column, *names)], "pool")
        if len(pools) and balances(one) == balances(other):
            problems += [about_pools([pool], fault, "entity_copied") for pool in pools]
    return problems


def _repeated(rows: pd.DataFrame, alike: list[str]) -> pd.DataFrame:
    """Returns each row that an earlier file has too, beside the first such."""
    firsts = rows.drop_duplicates(alike)[[*alike, SOURCE_FILE, "row"]]
    pairs = rows.merge(firsts, on=alike, suffixes=("", "_first"))
    return pairs[pairs[SOURCE_FILE] != pairs["_source_first"]]


def _pasted_twice(
    entries: pd.DataFrame, rows: pd.DataFrame, others: Sequence[str]
) -> list[Problem]:
    half, amounts = len(rows) // 2, rows["amount"].to_numpy()
    if not np.array_equal(amounts[:half], amounts[half:]):
        return []
    cells = rows.join(entries[list(others)]).drop(columns="row")
    top, bottom = (part.reset_index(drop=True) for part in (cells[:half], cells[half:]))
    if not top.equals(bottom) or len(top.drop_duplicates()) < 2:
        return []
    firsts = np.flatnonzero(~top["pool"].duplicated())
    places = rows["row"].to_numpy()
    remedy = "The whole table is there twice: remove one."
    return [_twice(entries, places[half + at], places[at], remedy) for at in firsts]


def _twice(entries: pd.DataFrame, row: int, first: int, remedy: str) -> Problem:
    entry = entries.iloc[row]
    return Problem(
        f"{row_location(entries, row)}: account {quoted(entry['account'])} for {entry['period']} "
        f"is also in {row_location(entries, first)}, and would be counted twice. {remedy}",
        entry["pool"],
        code="rows_duplicated",
    )
