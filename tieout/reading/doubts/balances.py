"""Finds the rows of a trial balance that would count a cost twice: parent accounts, subtotals
without a label, and opening and closing balances.

In this module, `entries` are the rows that the pools take in, each with its `pool`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd

from tieout.reading.doubts.evidence import Search, Suspect, labelled_sums, nearly_all
from tieout.reading.doubts.sum_search import RowSum, SumSearch, is_parent
from tieout.reading.spec import InputSpec
from tieout.reading.tables.extract_rows import (
    DATED_ENTRY,
    HEADING,
    NATURAL_ACCOUNT,
    WRITTEN_ACCOUNT,
    unread_texts,
)
from tieout.reading.tables.skipped_rows import rule_for
from tieout.reading.tables.sums import Rounding, adds_up
from tieout.reading.tables.total_labels import carried_words, reading_as_carried
from tieout.reading.text import as_setting, as_table, quoted
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.causes import PLACES_NAMED, with_other_rows
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Floats, Index, Mask
from tieout_transforms.inputs.tables import (
    IN_A_TOTAL,
    NAMED_TOTAL,
    ROW_NUMBER,
    SOURCE_FILE,
    SUM_OF_ROWS,
    UNREADABLE,
    VOUCHED,
    row_location,
)
from tieout_transforms.problems import Problem, join_names, pluralise

_TELLING_DIGITS = 4
_CHANCE = 0.02
"""The highest probability of an accidental sum at which a single run of rows is still taken for a
subtotal."""
_MOST_TOLD = 10
"""How many rows of one pool are given a remedy of their own."""


def check_balances(
    rows: pd.DataFrame, entries: pd.DataFrame, spec: InputSpec, earlier: Iterable[pd.DataFrame]
) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems and the warnings for rows that may be sums of other rows.

    `rows` are the whole extract, and `earlier` the entries of the periods before, latest first.
    """
    exponent = money.exponent_of(spec.currency, spec.conventions.minor_units) or 0
    minor_unit = 10.0**-exponent
    find = partial(_sums, minor_unit=minor_unit)
    suspects = _needed_to_balance(rows, entries, find(entries), minor_unit)
    verdict = Search(find, ["account"], [SOURCE_FILE], "total").weigh_evidence(
        entries, suspects, earlier
    )
    by_row = {each.row: each for each in [*verdict.in_doubt, *_carried_forward(entries)]}
    in_doubt = sorted(by_row.values())
    spared = np.abs(numbers.floats(entries["total"])) > 0
    spared[list(by_row)] = False
    by_pool = defaultdict[str, list[Suspect]](list)
    for each in in_doubt:
        by_pool[entries["pool"].iloc[each.row]].append(each)
    problems = [
        _refusal(entries, each, spared, spec, own[_MOST_TOLD:] if at == _MOST_TOLD - 1 else [])
        for own in islice(by_pool.values(), MOST_PROBLEMS)
        for at, each in enumerate(own[:_MOST_TOLD])
    ]
    problems += [
        Problem(f"Pool {pool}: it too has rows that may be sums of others.", pool, code=SUM_OF_ROWS)
        for pool in list(by_pool)[MOST_PROBLEMS:]
    ]
    warnings = [
        Problem(
            f"{_told(entries, each)}, and is used, since {evidence}.",
            entries["pool"].iloc[each.row],
            code="sum_by_chance",
        )
        for each, evidence in verdict.let_through
        if each.row not in by_row
    ]
    return [*problems, *_under_two_headings(entries, spec)], warnings


def _sums(entries: pd.DataFrame, minor_unit: float) -> list[Suspect]:
    """Returns the rows that are sums of other rows. A dated entry is never one."""
    amounts, accounts = numbers.floats(entries["total"]), keys.text(entries, "account")
    real = VOUCHED.of(entries) | UNREADABLE.of(entries) | DATED_ENTRY.of(entries)
    found = {each.row: each for each in labelled_sums(entries)}
    # An entry is set against its account's others, and an account against its pool's.
    is_entry, pools = (
        DATED_ENTRY.of(entries),
        keys.text(entries, "pool").codes.astype(np.int64),
    )
    named = NAMED_TOTAL.of(entries) & ~IN_A_TOTAL.of(entries)
    stale = list(
        nearly_all(amounts, np.where(is_entry, -1 - accounts.codes.astype(np.int64), pools), named)
    )
    if real.all():
        return [*found.values(), *stale]
    once = np.bincount(accounts.codes, minlength=1)[accounts.codes] == 1

    def searched(amounts: Floats, by: str, *further: str) -> tuple[SumSearch, Index]:
        table = keys.text(entries, by).codes.astype(np.int64)
        table = keys.row_keys([entries], [by, *further])[0] if further else table
        order = keys.sort_order(table)
        return SumSearch(amounts[order], table[order], real[order], minor_unit), order

    def add(rows: Iterable[int], why: str) -> None:
        found.update((row, Suspect(row, SUM_OF_ROWS, why)) for row in rows)

    if not once.all():
        search, order = searched(
            np.where(_cancelled(amounts, accounts.codes), 0, amounts), "account"
        )
        ends = _first_or_last(accounts.codes)
        add(
            (row for row in order[search.throughout()].tolist() if ends[row]),
            "is the sum of other rows",
        )
        add(_bare_twins(entries, real), "repeats the account's one entry")
    # Among accounts that each have one row, any may be a subtotal; among entries, only a lone one.
    search, order = searched(amounts, "pool")
    add(
        (row for row in order[search.throughout()].tolist() if once[row]),
        "is the sum of other rows",
    )
    search, order = searched(
        amounts, SOURCE_FILE, *(n for n in entries.columns if n.startswith("source_"))
    )
    natural = keys.text(entries, NATURAL_ACCOUNT) if NATURAL_ACCOUNT in entries else accounts
    moved, parents = np.flatnonzero(np.abs(amounts) > 0), set[int]()
    for run in search.runs(1):
        run = RowSum(int(order[run.total]), order[run.covered])
        if not once[run.total]:
            continue
        is_parent_account = _is_parent(run, amounts, natural, moved)
        if is_parent_account or _is_beyond_chance(run, amounts, minor_unit):
            add([run.total], f"is the sum of {pluralise(len(run.covered), 'row')} beside it")
        # Two accounts may have one round figure by chance, which an earlier period can show.
        if is_parent_account and (len(run.covered) > 1 or _has_digits(amounts[run.total])):
            parents.add(run.total)
    return [*(each._replace(is_parent=row in parents) for row, each in found.items()), *stale]


def _needed_to_balance(
    rows: pd.DataFrame, entries: pd.DataFrame, suspects: list[Suspect], minor_unit: float
) -> list[Suspect]:
    """Clears the suspects without which a trial balance would no longer balance.

    They stay suspects if the other side has sums of its own that could offset them.
    """
    amounts, files = numbers.floats(rows["total"]), SOURCE_FILE.of(rows)

    @cache
    def other_side(file: str, sign: float) -> float:
        """Returns the size of the sums with that sign, or infinity if the file does not balance."""
        own = keys.equals_any(files, file)
        if not comes_to_nothing(rows["total"][own]):
            return np.inf
        nothing = np.zeros(np.count_nonzero(own), np.int64)
        search = SumSearch(amounts[own], nothing, nothing > 0, minor_unit)
        # Of two equal rows, each is the sum of the other, and only one could be a parent.
        sums = {run.total: 1 if len(run.covered) > 1 else 0.5 for run in search.runs(1)}
        sizes = amounts[own][list(sums)] * list(sums.values()) * sign
        return float(sizes[sizes > 0].sum())

    def is_needed(each: Suspect) -> bool:
        amount = float(entries["total"].iloc[each.row])
        offset = other_side(entries[SOURCE_FILE].iloc[each.row], -np.sign(amount))
        return offset < abs(amount) - minor_unit / 2

    return [each for each in suspects if not is_needed(each)]


def comes_to_nothing(amounts: pd.Series) -> bool:
    """Returns whether amounts that are not all zero cancel exactly, as those of a trial balance
    do."""
    micro = numbers.read_money(amounts, np.full(len(amounts), 2, np.int8))
    added = integers.sums(micro, np.array([0, len(micro)]))
    return bool(
        micro.any() and adds_up(np.zeros(1, np.int64), added, np.ones(1, np.int64), Rounding())
    )


def _carried_forward(entries: pd.DataFrame) -> Iterator[Suspect]:
    """Yields the rows that are labelled as an opening or closing balance, which no arithmetic could
    find."""
    for column in unread_texts(entries).values():
        if named := reading_as_carried(column.categories):
            moved = np.abs(numbers.floats(entries["total"])) > 0
            for row in np.flatnonzero(
                keys.equals_any(column, *named) & moved & ~VOUCHED.of(entries)
            ):
                yield Suspect(
                    int(row), "balance_among_entries", "is called a balance, and no entry"
                )


def _under_two_headings(entries: pd.DataFrame, spec: InputSpec) -> Iterator[Problem]:
    """Refuses an account that stands once under each of several headings, such as Income and
    Expenses, since those are different accounts with one name."""
    if HEADING not in entries:
        return
    rows = entries[~VOUCHED.of(entries) & entries["account"].duplicated(keep=False)]
    for _, own in rows.groupby([SOURCE_FILE, "account"], observed=True):
        paths = [path.split(":") if isinstance(path, str) else [] for path in own[HEADING]]
        if len(own) < 2 or own[HEADING].duplicated().any() or not all(paths):
            continue
        name, pool = own[WRITTEN_ACCOUNT].iloc[0], own["pool"].iloc[0]
        # The outermost heading that each has to itself.
        heads = [
            next((h for h in p if sum(h in q for q in paths) == 1), ":".join(p)) for p in paths
        ]
        choices = [
            f"{as_setting(f'{head}:{name}')} for the {amount:,.2f} of row {row}"
            for head, amount, row in zip(
                heads, numbers.floats(own["total"]), own[ROW_NUMBER], strict=True
            )
        ]
        yield Problem(
            f"{row_location(own, 0)}: account {quoted(name)} stands under "
            f"{join_names(list(map(quoted, heads)))}. If all are costs of {pool}, set not_totals = "
            f"[{as_setting(name)}] in {spec.table}, and it gets "
            f"{numbers.floats(own['total']).sum():,.2f}. Otherwise name the heading in its "
            f"pattern: {' or '.join(choices[:6])}.",
            pool,
            code="account_under_two_headings",
            count=len(own),
        )


def _bare_twins(entries: pd.DataFrame, real: Mask) -> list[int]:
    """Returns the rows that repeat an account's only entry without its date or text, as a total
    does."""
    amounts, codes = numbers.floats(entries["total"]), keys.text(entries, "account").codes
    rows = np.flatnonzero((np.abs(amounts) > 0) & (codes >= 0))
    rows = rows[np.bincount(codes[rows], minlength=1)[codes[rows]] == 2]
    one, other = rows[np.argsort(codes[rows], kind="stable")].reshape(-1, 2).T
    told = DATED_ENTRY.of(entries)
    if not told.any():
        told = np.logical_or.reduce([told, *(c.codes >= 0 for c in unread_texts(entries).values())])
    are_twins = (amounts[one] == amounts[other]) & (told[one] != told[other])
    twins = np.where(told[one], other, one)[are_twins]
    return list(twins[~real[twins]].tolist())


def _cancelled(amounts: Floats, accounts: Index) -> Mask:
    """Marks the entries that cancel in pairs.

    Otherwise an amount that was booked, reversed and booked twice again would look like a sum.
    """
    rows = pd.DataFrame({"account": accounts, "size": np.abs(amounts), "debit": amounts > 0})
    rows["turn"] = rows.groupby(list(rows), dropna=False).cumcount()
    return np.asarray(rows.duplicated(["account", "size", "turn"], keep=False))


def _first_or_last(accounts: Index) -> Mask:
    codes = pd.Series(accounts)
    return np.asarray(~codes.duplicated() | ~codes.duplicated(keep="last"))


def _is_parent(run: RowSum, amounts: Floats, accounts: pd.Categorical, moved: Index) -> bool:
    """Returns whether a run's sum is the parent of its rows by its code or its path, as 5200 is of
    5201.

    `moved` are the rows that have an amount.
    """
    name = str(accounts[run.total])
    code = name.split()[0]
    stem = code.rstrip("0-.") if code[0].isdigit() else name
    if not accounts[run.covered[0]].startswith(stem):
        return False
    children = list(map(str, accounts[run.covered]))
    if is_parent(code if code[0].isdigit() else name, children) and name not in children:
        return True
    if not (code[0].isdigit() and all(each.startswith(stem) and each > code for each in children)):
        return False
    if len(children) > 1:
        return stem != code or all(len(child.split()[0]) > len(code) for child in children)
    # Two accounts may well have the same round figure, but a parent covers all under its code.
    first, last = np.searchsorted(moved, sorted([run.total, run.covered[0]]))
    beside = accounts[[*moved[:first][-1:], *moved[last + 1 :][:1]]]
    is_alone = not any(each.startswith(stem) for each in beside)
    return stem != code and (_has_digits(amounts[run.total]) or is_alone)


def _has_digits(amount: float) -> bool:
    return len(f"{abs(amount):.2f}".replace(".", "").strip("0")) >= _TELLING_DIGITS


def _is_beyond_chance(run: RowSum, amounts: Floats, minor_unit: float) -> bool:
    """Returns whether several rows add up exactly to a total, with at most an estimated 2% chance
    of coincidence."""
    minor = np.rint(amounts[[run.total, *run.covered]] / minor_unit).astype(np.int64)
    is_exact = adds_up(minor[:1], minor[1:].sum(keepdims=True), np.ones(1, np.int64), Rounding())
    chance = 2 * len(amounts) * np.gcd.reduce(minor[1:]) / max(np.abs(minor[1:]).mean(), 1)
    return bool(len(run.covered) > 1 and is_exact and chance <= _CHANCE)


def _told(entries: pd.DataFrame, suspect: Suspect) -> str:
    amount, account = entries["total"].iloc[suspect.row], entries["account"].iloc[suspect.row]
    return (
        f"{row_location(entries, suspect.row)}: {amount:,.2f} on account {quoted(account)} "
        f"{suspect.why}"
    )


def _refusal(
    entries: pd.DataFrame, suspect: Suspect, spared: Mask, spec: InputSpec, more: Sequence[Suspect]
) -> Problem:
    """Says what the pool comes to with the row and without it, and how to say which is right."""
    row, pool = suspect.row, entries["pool"].iloc[suspect.row]
    amounts, own = numbers.floats(entries["total"]), keys.has(entries, "pool", pool)
    whole, rest = np.nansum(amounts[own]), np.nansum(amounts[own & spared])
    rule = _rule(entries, suspect, spared)
    name = list(rule.values())[-1] if rule else entries[WRITTEN_ACCOUNT].iloc[row]
    dropping = f"set ignore_rows = [{as_table(rule)}]" if rule else "export the file without it"
    message = (
        f"{_told(entries, suspect)}, and would be counted in {pool} as well. If it is a cost, set "
        f"not_totals = [{as_setting(name)}] in {spec.table}: with every row, the pool's accounts "
        f"come to {whole:,.2f}. If not, {dropping}: without the rows in doubt, to {rest:,.2f}."
    )
    places = [str(entries[ROW_NUMBER].iloc[each.row]) for each in more[:PLACES_NAMED]]
    message = with_other_rows(message, places, len(more))
    return Problem(message, pool, code=suspect.code, count=1 + len(more))


def _rule(entries: pd.DataFrame, suspect: Suspect, spared: Mask) -> dict[str, str] | None:
    """Returns an entry of `ignore_rows` that would take no real entry, now or in a later period."""
    row, texts = suspect.row, unread_texts(entries)
    for name, column in texts.items() if suspect.code == "balance_among_entries" else ():
        if isinstance(cell := column[row], str) and (start := carried_words(cell)):
            # What follows, such as a date, will be different next time.
            is_safe = not (keys.matching(column, [f"{start}*"]) & spared).any()
            return {name: f"{start}*" if is_safe and start != cell else cell}
    own = {name: keys.text(entries, name) for name in entries.columns if name.startswith("source_")}
    cells = {"account": keys.text(entries, WRITTEN_ACCOUNT), **own, **texts}
    return rule_for(cells, row, spared, ["account"])
