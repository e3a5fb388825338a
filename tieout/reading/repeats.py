"""Balances that an extract would count twice: in a copy of a file, or in a row that sums others."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from tieout.reading.cells import as_setting, quoted
from tieout.reading.entity_accounts import apart
from tieout.reading.file_rows import SHOWN
from tieout.reading.other_columns import dated_rows
from tieout.reading.shape import InputShape
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.inputs.sum_rows import Run, SumSearch, is_parent
from tieout_transforms.inputs.tables import flagged, place
from tieout_transforms.problems import Problem, counted

# How Spark, Hadoop, DuckDB, Dask and warehouses name the parts of one table.
_PART = re.compile(r"(?:^|[-_ ./])part[-_ .]?\d|(?:^|/)data_\d|\d_part_\d|\d{12}\.|=[^/]*/", re.I)
_FIGURE_OR_TIME = r"\d[.,:]\d"
_CARRIED = re.compile(
    r"\W*(?:(?:open(?:ing)?|beg(?:inning)?|starting|clos(?:e|ing)|end(?:ing)?|previous|prior)\.?"
    r"(?: (?:period|month|year))? bal(?:ance)?|(?:bal(?:ance)?\.? )?[bc]/[fd](?:wd)?"
    r"|bal(?:ance)?\.? (?:[bc]f(?:wd)?|forward|fwd)|(?:bal(?:ance)?\.? )?(?:brought|carried) "
    r"(?:forward|fwd|down)|(?:net|period) (?:change|movement|activity)|saldovortrag|anfangssaldo"
    r"|solde (?:initial|ant[ée]rieur)|report [àa] nouveau|saldo (?:inicial|anterior))\W*",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[^\W\d]{3}")
_TELLING_DIGITS = 4
_CHANCE = 0.02
"""Of a table's rows adding up by accident, above which a lone run is not taken for a subtotal."""


def is_part(label: str) -> bool:
    """Whether a file is named as one of the parts that a table was cut into."""
    return bool(_PART.search(label))


def is_carried(text: str) -> bool:
    """Whether a cell calls its row a balance that is brought or carried forward."""
    return bool(_CARRIED.fullmatch(text))


def copies(entries: pd.DataFrame, others: Sequence[str], layout: InputShape) -> list[Problem]:
    """Files that repeat each other's rows, in whatever format, and a table given twice in one.

    Two files are copies if most entries of the smaller are in the other. Files that are not known
    to be parts of one table must also never describe an entry alike, as a stale copy would.
    """
    amounts = numbers.floats(entries["total"])
    rows = entries[["pool", "account", "_source"]].assign(
        day=entries.get("_day", 0), amount=np.round(amounts, 6), row=np.arange(len(entries))
    )[np.abs(amounts) > 0]
    files = keys.distinct(rows, "_source")
    if len(files) < 2:
        return _pasted_twice(entries, rows, others)
    # Only words that every file has can tell entries apart: figures are spelt by the format.
    words = [
        name
        for name in others
        if entries[name].notna().groupby(entries["_source"], observed=True).any().all()
        and not entries[name].cat.categories.str.contains(_FIGURE_OR_TIME).any()
    ]
    rows = rows.assign(**{name: entries[name] for name in words})
    parts = layout.source.one_table or all(map(is_part, files))
    pairs = _repeated(rows, ["account", "day", "amount", *(words if parts else [])])
    sizes = rows["_source"].value_counts()
    smaller = np.minimum(*(sizes[pairs[side]].to_numpy() for side in ("_source", "_source_first")))
    shared = pairs.groupby(["_source", "_source_first"], observed=True)["row"].transform("size")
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


def twin_entities(rows: pd.DataFrame, entries: pd.DataFrame, layout: InputShape) -> list[Problem]:
    """An entity whose balances are all another's, as when one company was exported twice. `rows`
    are the whole extract, and `entries` those that the pools take in."""
    entities = layout.conventions.entities
    if not entities or layout.source.one_table:
        return []
    column, amounts = f"source_{entities.dimension}", numbers.floats(rows["total"])
    moved = rows.assign(total=amounts, entity=keys.text(rows, column))[np.abs(amounts) > 0]
    alike = defaultdict[bytes, list[pd.DataFrame]](list)
    for _, own in moved.groupby("entity", observed=True):
        if len(own) > 1:
            alike[np.sort(own["total"].to_numpy()).tobytes()].append(own)

    def balances(own: pd.DataFrame) -> list[tuple[str, float]]:
        accounts = (apart(str(each), rows.columns, layout)[0] for each in own["account"])
        return sorted(zip(accounts, own["total"], strict=True))

    charged, problems = entries[np.abs(numbers.floats(entries["total"])) > 0], []
    for one, other in (pair for each in alike.values() for pair in combinations(each, 2)):
        names = [str(each["entity"].iloc[0]) for each in (one, other)]
        fault = (
            f"{names[1]} ({place(other, 0)}) has just the accounts and balances of {names[0]} "
            f"({place(one, 0)}). Export each again, or set one_table = true in {layout.table} if "
            "both are right."
        )
        pools = keys.distinct(charged[keys.has(charged, column, *names)], "pool")
        if len(pools) and balances(one) == balances(other):
            problems += [Problem(f"Pool {pool}: {fault}", pool) for pool in pools]
    return problems


def _repeated(rows: pd.DataFrame, alike: list[str]) -> pd.DataFrame:
    """Each row that an earlier file has too, beside the first such."""
    firsts = rows.drop_duplicates(alike)[[*alike, "_source", "row"]]
    pairs = rows.merge(firsts, on=alike, suffixes=("", "_first"))
    return pairs[pairs["_source"] != pairs["_source_first"]]


def _pasted_twice(
    entries: pd.DataFrame, rows: pd.DataFrame, others: Sequence[str]
) -> list[Problem]:
    half, cells = len(rows) // 2, rows.join(entries[list(others)]).drop(columns="row")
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
        f"{place(entries, row)}: account {quoted(entry['account'])} for {entry['period']} is also "
        f"in {place(entries, first)}, and would be counted twice. {remedy}",
        entry["pool"],
    )


def sums_among(entries: pd.DataFrame, others: Sequence[str], layout: InputShape) -> list[Problem]:
    """Parent accounts, subtotals and closing balances among the rows that the pools take in."""
    amounts = numbers.floats(entries["total"])
    real = flagged(entries, "_real") | flagged(entries, "_unreadable")
    accounts = keys.text(entries, "account")
    once = np.bincount(accounts.codes, minlength=1)[accounts.codes] == 1

    def searched(amounts: Floats, *by: str) -> tuple[SumSearch, Index]:
        (table,) = keys.packed([entries], by)
        order = keys.sort_order(table)
        return SumSearch(amounts[order], table[order], real[order]), order

    found = dict.fromkeys(_carried_forward(entries, others, real), "is a balance, not an entry")
    words = "is the sum of other rows"
    search, order = searched(np.where(_cancelled(amounts, accounts.codes), 0, amounts), "account")
    ends = _first_or_last(accounts.codes)
    found |= {row: words for row in order[search.throughout()].tolist() if ends[row]}
    found |= dict.fromkeys(_bare_twins(entries, others, real, layout), "repeats its one entry")
    # Among accounts that each have one row, any may be a subtotal; among entries, only a lone one.
    search, order = searched(amounts, "pool")
    found |= {row: words for row in order[search.throughout()].tolist() if once[row]}
    search, order = searched(amounts, "_source")
    moved = np.flatnonzero(np.abs(amounts) > 0)
    for run in search.runs(1):
        run = Run(order[run.total], order[run.covered])
        if once[run.total] and _is_subtotal(run, amounts, accounts, moved):
            found[run.total] = f"is the sum of {counted(len(run.covered), 'row')} beside it"
    rows = sorted(found)
    shown = [row for _, few in entries.iloc[rows].groupby("pool") for row in few.index[:SHOWN]]
    words_of = own_words(entries, others, rows)
    return [
        _counted_again(entries, row, found[row], words_of(row), once[row], layout) for row in shown
    ]


def own_words(
    entries: pd.DataFrame, others: Sequence[str], suspects: Sequence[int]
) -> Callable[[int], str | None]:
    """For each suspect, words that `ignore_rows` can take it by: no row that counts has them."""
    counts = np.abs(numbers.floats(entries["total"])) > 0
    counts[list(suspects)] = False
    columns = [keys.text(entries, name) for name in others] if suspects else []
    shared = {text for column in columns for text in keys.used(column[counts])}

    def words_of(row: int) -> str | None:
        own = (column[row] for column in columns)
        return next(
            (c for c in own if isinstance(c, str) and c not in shared and _WORDS.search(c)), None
        )

    return words_of


def _bare_twins(
    entries: pd.DataFrame, others: Sequence[str], real: np.ndarray, layout: InputShape
) -> list[int]:
    """The total of an account with one entry: the same amount, without its date or any words."""
    amounts, codes = numbers.floats(entries["total"]), keys.text(entries, "account").codes
    rows = np.flatnonzero((np.abs(amounts) > 0) & (codes >= 0))
    rows = rows[np.bincount(codes[rows])[codes[rows]] == 2]
    one, other = rows[np.argsort(codes[rows], kind="stable")].reshape(-1, 2).T
    columns = [keys.text(entries, name) for name in others] if len(rows) else []
    told = dated_rows(columns, len(entries), layout)
    if not (told.any() or "_day" in entries):
        told = np.logical_or.reduce([told, *(each.codes >= 0 for each in columns)])
    twins = np.where(told[one], other, one)[
        (amounts[one] == amounts[other]) & (told[one] != told[other])
    ]
    return list(twins[~real[twins]].tolist())


def _carried_forward(
    entries: pd.DataFrame, others: Sequence[str], real: np.ndarray
) -> Iterator[int]:
    """An opening balance adds up to nothing, so only its words can tell."""
    moved = np.abs(numbers.floats(entries["total"])) > 0
    for name in others:
        column = entries[name].array
        named = np.append(list(map(is_carried, column.categories)), False)
        yield from np.flatnonzero(named.astype(bool)[column.codes] & moved & ~real).tolist()


def _cancelled(amounts: Floats, accounts: Index) -> np.typing.NDArray[np.bool_]:
    """Entries that a later one reverses, and those that do. With them, any amount that is booked,
    reversed and booked twice again would look like a sum."""
    rows = pd.DataFrame({"account": accounts, "size": np.abs(amounts), "debit": amounts > 0})
    rows["turn"] = rows.groupby(list(rows), dropna=False).cumcount()
    return np.asarray(rows.duplicated(["account", "size", "turn"], keep=False))


def _first_or_last(accounts: Index) -> np.typing.NDArray[np.bool_]:
    codes = pd.Series(accounts)
    return np.asarray(~codes.duplicated() | ~codes.duplicated(keep="last"))


def _is_subtotal(run: Run, amounts: Floats, accounts: pd.Categorical, moved: Index) -> bool:
    """Whether a run is more than chance: by the accounts' codes, or by its figures' digits.
    `moved` are the rows that have an amount."""
    name, children = str(accounts[run.total]), list(map(str, accounts[run.covered]))
    code = name.split()[0]
    stem = code.rstrip("0-.") if code[0].isdigit() else name
    if is_parent(code if code[0].isdigit() else name, children) and name not in children:
        return True
    under = code[0].isdigit() and all(child.startswith(stem) and child > code for child in children)
    if len(children) < 2:
        if not under or stem == code:
            return False
        # Two accounts may well have the same round figure, but a parent covers all under its code.
        digits = f"{abs(amounts[run.total]):.2f}".replace(".", "").strip("0")
        first, last = np.searchsorted(moved, sorted([run.total, run.covered[0]]))
        beside = accounts[[*moved[:first][-1:], *moved[last + 1 :][:1]]]
        return len(digits) >= _TELLING_DIGITS or not any(each.startswith(stem) for each in beside)
    if under:
        return stem != code or all(len(child.split()[0]) > len(code) for child in children)
    cents = np.rint(amounts[run.covered] * 100).astype(np.int64)
    exact = cents.sum() == np.rint(amounts[run.total] * 100)
    chance = 2 * len(amounts) * np.gcd.reduce(cents) / max(np.abs(cents).mean(), 1)
    return bool(exact and chance <= _CHANCE)


def _counted_again(
    entries: pd.DataFrame, row: int, why: str, words: str | None, once: bool, layout: InputShape
) -> Problem:
    entry = entries.iloc[row]
    account = apart(entry["account"], entries.columns, layout)[0]
    name = as_setting(account if once or not words else words)
    keep = f"not_totals = [{name}] if it counts"
    remedy = f"Delete it, or export the file without subtotals. In {layout.table}, set {keep}."
    if once or words:
        remedy = layout.remedy(
            f"ignore_rows = [{name}] to leave it out, or {keep}", "delete the row"
        )
    return Problem(
        f"{place(entries, row)}: {entry['total']:,.15g} on account "
        f"{quoted(entry['account'])} {why}, and would be counted in {entry['pool']} as well. "
        + remedy,
        entry["pool"],
    )
