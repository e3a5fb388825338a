"""A general-ledger extract as the pools file: signs, and accounts added into pools."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import MAX_PREC, Decimal, localcontext
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells import Column, coded, quoted
from tieout.reading.draft import WHOLE_ROW, Draft, categorical, repeated
from tieout.reading.keys import cleaned, key_of
from tieout.reading.layout import Layout
from tieout.reading.spellings import Number, decimal_of, narrowed
from tieout_transforms.problems import Problem, listed
from tieout_transforms.tables import Table

REMAINING = "_remaining_"
"""The prefix of the columns that an extract has beyond ours."""


class Entry(NamedTuple):
    """One row of an extract."""

    position: int
    source: str
    row: int
    period: str | None
    account: str | None
    currency: str | None
    balance: Number | None
    unreadable: bool

    @property
    def place(self) -> str:
        return f"{self.source}, row {self.row}"


def add_remaining_columns(draft: Draft, others: Mapping[str, Column]) -> None:
    for header, column in others.items():
        codes, values = coded(column)
        texts = [key if isinstance(key := key_of(value), str) else None for value in values]
        recoded, distinct = pd.factorize(pd.array(texts, dtype="str"))
        draft.rows[REMAINING + header] = categorical(recoded[codes], distinct)


def add_balances(draft: Draft, layout: Layout) -> None:
    """Make `total` a cost's positive amount: debit less credit, or the file's sign reversed."""
    source, rows = layout.source, draft.rows
    sign = -1 if source.reverse_sign else 1
    if "debit" in layout.required:
        debits, credits = _numbers(rows.pop("debit")), _numbers(rows.pop("credit"))
        if source.credits is None:
            _check_credits(draft, credits, layout)
        credit_sign = sign if source.credits == "negative" else -sign
        totals = [
            None if debit is None and credit is None else _sum([debit, credit], [sign, credit_sign])
            for debit, credit in zip(debits, credits, strict=True)
        ]
        for fault in draft.faults:
            if fault.column in ("debit", "credit"):
                totals[fault.position] = None
        narrow = [rows.pop(name) for name in ("_float32_debit", "_float32_credit") if name in rows]
        if narrow:
            rows["_float32_total"] = True
        rows["total"] = _column(totals)
    elif source.reverse_sign:
        totals = _numbers(rows["total"])
        rows["total"] = _column([None if t is None else _sum([t], [sign]) for t in totals])


def _check_credits(draft: Draft, credits: list[Number | None], layout: Layout) -> None:
    """Credits that are all negative may be written with their sign, or may all be reversals."""
    if any(credit and credit > 0 for credit in credits):
        return
    remedy = layout.remedy(
        'credits = "negative" if they lower the balance, or "positive" if they raise it',
        "write them without the sign",
    )
    for position, credit in enumerate(credits):
        if credit:
            text = f"credit is {decimal_of(credit):,f}, and no credit is positive. {remedy}"
            draft.refuse(position, "credit sign", text, "credit")


def add_claims(draft: Draft, layout: Layout) -> None:
    """Confine each row's faults to the pool that claims it, and skip the ignored accounts."""
    if not layout.source.accounts:
        return
    accounts = draft.rows["account"].cat.categories
    claims = [pools_claiming(account, layout) for account in accounts]
    sole = _keys([pools[0] if len(pools) == 1 else None for pools in [*claims, []]])
    draft.rows["pool"] = sole.take(draft.codes("account"))
    ignored = [
        not pools and _matches(account, layout.source.ignore_accounts)
        for account, pools in zip(accounts, claims, strict=True)
    ]
    spoilt = [fault.position for fault in draft.faults if fault.kind == WHOLE_ROW]
    skipped = np.array([*ignored, False])[draft.codes("account")]
    skipped[spoilt] = False
    draft.skipped |= skipped


def pools_claiming(account: object, layout: Layout) -> list[str]:
    accounts = layout.source.accounts
    return [cleaned(pool) for pool, patterns in accounts.items() if _matches(account, patterns)]


def _matches(account: object, patterns: Iterable[str]) -> bool:
    return isinstance(account, str) and any(fnmatchcase(account, cleaned(p)) for p in patterns)


def pooled(table: Table, layout: Layout) -> Table:
    """The extract's rows, added into one row for each pool and period."""
    claims = cache(lambda account: pools_claiming(account, layout))
    members: dict[tuple[str | None, str], list[Entry]] = defaultdict(list)
    unmapped: dict[tuple[str | None, str | None, str | None], list[Entry]] = defaultdict(list)
    problems, notes = list(table.problems), list(table.notes)
    for entry in _entries(table.rows):
        pools = claims(entry.account)
        if len(pools) > 1:
            problems += [Problem(_claimed_twice(entry, pools, layout), pool) for pool in pools]
        if pools:
            for pool in pools:
                members[entry.period, pool].append(entry)
        elif entry.account is None and not entry.unreadable:
            text = f"{entry.place}: account is empty. Write it in, or delete the row."
            problems.append(Problem(text))
        elif not entry.unreadable:
            unmapped[entry.period, entry.account, entry.currency].append(entry)

    totals: list[Number | None] = []
    for (_, pool), entries in members.items():
        faults = [Problem(text, pool) for text in _faults(pool, entries, table.rows, layout)]
        problems += faults
        sound = not faults and not any(e.unreadable or len(claims(e.account)) > 1 for e in entries)
        totals.append(_sum([entry.balance for entry in entries]) if sound else None)
    notes += _unmapped(unmapped.values(), layout)

    firsts = [entries[0] for entries in members.values()]
    rows = pd.DataFrame(
        {
            "period": _keys([period for period, _ in members]),
            "pool": _keys([pool for _, pool in members]),
            "total": _column(totals),
            "_source": _keys([entry.source for entry in firsts]),
            "_row": np.array([entry.row for entry in firsts], dtype=np.int64),
        }
    )
    if "currency" in table.rows:
        named = [[e.currency for e in entries if e.currency] for entries in members.values()]
        rows["currency"] = _keys([next(iter(names), None) for names in named])
    if None in totals:
        rows["_unreadable"] = [total is None for total in totals]
    return replace(
        table,
        rows=rows,
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(notes),
        source_rows=_source_rows(table.rows, members),
    )


def _entries(rows: pd.DataFrame) -> Iterator[Entry]:
    def cells(name: str) -> list[Any]:
        column = rows[name] if name in rows else repeated(None, len(rows))
        return [None if pd.isna(cell) else cell for cell in column.tolist()]

    names = ("_source", "_row", "period", "account", "currency", "total", "_unreadable")
    return map(Entry, range(len(rows)), *map(cells, names))


def _claimed_twice(entry: Entry, pools: list[str], layout: Layout) -> str:
    return (
        f"{entry.place}: account {quoted(entry.account)} matches the patterns of {listed(pools)}. "
        f"Narrow them in [inputs.{layout.name}.accounts] so that one pool claims it."
    )


def _faults(pool: str, entries: list[Entry], rows: pd.DataFrame, layout: Layout) -> Iterator[str]:
    narrow = rows["_float32_total"].to_numpy() if "_float32_total" in rows else None
    if narrow is not None and (entry := next((e for e in entries if narrow[e.position]), None)):
        yield (
            f"{entry.place}: the balances of {pool} are 32-bit floats, which lose cents. "
            "Write the extract with decimals or 64-bit floats."
        )
    currencies = {e.currency or layout.currency: e for e in entries if e.balance}
    currencies.pop(None, None)
    if len(currencies) > 1:
        places = listed([f"{currency} (row {e.row})" for currency, e in currencies.items()])
        yield (
            f"{entries[0].source}: the accounts of {pool} are in {places}, which cannot be added. "
            "Give each currency a pool of its own."
        )
    first_seen: dict[str | None, Entry] = {}
    for entry in entries:
        # With debit and credit columns, two empty cells are an account without movement.
        empty = entry.balance is None and "total" in layout.required
        if not entry.unreadable and (empty or not math.isfinite(entry.balance or 0)):
            yield (
                f"{entry.place}: account {quoted(entry.account)} of {pool} has no usable balance. "
                "Write the amount, or 0."
            )
        first = first_seen.setdefault(entry.account, entry)
        # Spark spreads one table over many parquet files; two sheets with one account are copies.
        if first.source != entry.source and not entry.source.lower().endswith(".parquet"):
            yield (
                f"{entry.place}: account {quoted(entry.account)} for {entry.period} is also in "
                f"{first.place}, and would be counted twice. Remove one file, or narrow the path."
            )
            return


def _unmapped(accounts: Iterable[list[Entry]], layout: Layout) -> Iterator[Problem]:
    """One warning for each period and currency, with the largest balances named."""
    groups: dict[tuple[str | None, str | None], list[tuple[Decimal, Entry]]] = defaultdict(list)
    for entries in accounts:
        balance = decimal_of(_sum([entry.balance for entry in entries]))
        if balance and balance.is_finite():
            groups[entries[0].period, entries[0].currency].append((balance, entries[0]))
    for (period, currency), balances in groups.items():
        balances.sort(key=lambda pair: -abs(pair[0]))
        named = [f"{e.account} (row {e.row}: {_figure(balance)})" for balance, e in balances]
        total = _figure(decimal_of(_sum([balance for balance, _ in balances])))
        yield Problem(
            f"{balances[0][1].source}: {currency + ' ' if currency else ''}{total} of {period} is "
            f"in no pool: {listed(named, 20)}. Add each account to a pool in "
            f"[inputs.{layout.name}.accounts], or to ignore_accounts."
        )


def _figure(amount: Decimal) -> str:
    return f"{amount:,.2f}" if Decimal(f"{amount:.2f}") == amount else f"{amount:,f}"


def _source_rows(
    rows: pd.DataFrame, members: Mapping[tuple[str | None, str], list[Entry]]
) -> pd.DataFrame:
    entries = [(pool, entry) for (_, pool), group in members.items() for entry in group]
    kept = pd.DataFrame(
        [
            (e.period, pool, e.source, str(e.row), e.account, f"{decimal_of(e.balance or 0.0):f}")
            for pool, e in entries
        ],
        columns=["period", "pool", "file", "row", "account", "balance"],
        dtype="str",
    )
    positions = [entry.position for _, entry in entries]
    for name in rows:
        if name == "currency" or name.startswith(REMAINING):
            header = name.removeprefix(REMAINING)
            header = f"{header} (in the file)" if header in kept else header
            kept[header] = rows[name].iloc[positions].astype("str").array
    return kept.fillna("")


def _numbers(column: pd.Series) -> list[Number | None]:
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


def _sum(numbers: Iterable[Number | None], signs: Iterable[int] | None = None) -> Number:
    """In decimals: added as floats, a long extract would drift off its cents."""
    terms = [decimal_of(number or 0.0) for number in numbers]
    if not all(term.is_finite() for term in terms):
        return math.inf
    with localcontext(prec=MAX_PREC):
        if signs is not None:
            terms = [term * sign for term, sign in zip(terms, signs, strict=True)]
        return narrowed(sum(terms, Decimal(0)))


def _column(numbers: list[Number | None]) -> pd.Series:
    exact = any(isinstance(number, Decimal) for number in numbers)
    return pd.Series(numbers, dtype=object if exact else np.float64)


def _keys(texts: list[str | None]) -> pd.Categorical:
    return categorical(*pd.factorize(pd.array(texts, dtype="str")))
