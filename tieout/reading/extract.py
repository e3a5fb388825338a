"""A general-ledger extract as the pools file: its accounts, added into pools."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.reading.cells import Positions, as_setting, quoted
from tieout.reading.claims import AccountPatterns, Claim, Claims, Owned
from tieout.reading.file_rows import SHOWN, categorical, row_currencies, subset
from tieout.reading.repeats import copies, own_words, sums_among, twin_entities
from tieout.reading.shape import InputShape
from tieout.reading.spellings import EXACT, FLOAT_BELOW, FLOAT_DIGITS, Number, decimal_of, narrowed
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.inputs.tables import Outcome, Table, flagged, place
from tieout_transforms.problems import Problem, listed

OTHER = "_other_"
"""The prefix of the columns that an extract has beyond ours."""

_UNCLAIMED = Claim(())


def pooled(
    table: Table, layout: InputShape, patterns: AccountPatterns, posted_to: Collection[str]
) -> Table:
    """One period's rows of an extract, added into one row for each pool. `posted_to` are the
    accounts that the period's journal uses."""
    rows = table.rows
    accounts, amounts = keys.text(rows, "account"), numbers.floats(rows["total"])
    claims = patterns.claims_on(accounts.categories, posted_to)
    # Patterns that are in doubt about an account with no balance change no total.
    idle = ~np.isin(np.arange(len(claims.codes)), accounts.codes[np.abs(amounts) > 0])
    claims = claims._replace(
        distinct=[*claims.distinct, *(each._replace(fault=None) for each in claims.distinct)],
        codes=claims.codes + idle * len(claims.distinct),
    )
    pairs = pd.DataFrame(
        [(code, pool) for code, claim in enumerate(claims.distinct) for pool in claim.pools],
        columns=["code", "pool"],
    )
    own = pd.DataFrame({"code": np.append(claims.codes, -1)[accounts.codes]})
    members = own.reset_index().merge(pairs.astype({"code": int}))
    entries = rows.iloc[members["index"]].reset_index(drop=True)
    entries["pool"] = _coded(members["pool"])

    problems = _confined(table, claims)
    problems += _misclaimed(entries, claims)
    problems += _unusable(entries, layout)
    others = _others(rows)
    problems += copies(entries, others, layout) or sums_among(entries, others, layout)
    problems += twin_entities(rows, entries, layout)
    unmapped = claims.where(_UNCLAIMED.__eq__, accounts.codes)
    notes = [
        *(replace(note, pool=None) for note in table.notes),
        *_unmapped(subset(rows, unmapped), layout),
        *_idle_patterns(rows, claims.unmatched, posted_to),
    ]
    return replace(
        table,
        rows=_totals(entries, {problem.pool for problem in problems}),
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(notes),
        source_rows=_source_rows(entries),
        accounts=_accounts(rows, claims, layout),
    )


def pools_of(rows: pd.DataFrame, layout: InputShape, patterns: AccountPatterns) -> pd.DataFrame:
    """The extract's pools with their `source_` columns, before any account is judged."""
    sources = [name for name in rows.columns if name.startswith("source_")]
    distinct = rows.drop_duplicates(["account", *sources]).to_dict("records") if sources else []
    found: list[dict[Any, Any]] = [{"pool": cleaned(pool)} for pool in layout.source.accounts]
    found += [
        {**row, "pool": pool}
        for row in distinct
        for pool, _ in patterns.matching(str(row["account"]))[0]
        if pool is not None
    ]
    return pd.DataFrame(found, columns=["pool", *sources], dtype="str").drop_duplicates()


def exact_sums(column: pd.Series, groups: Positions, count: int) -> list[Number]:
    """Added as floats, a long extract would drift off its cents. An empty cell counts as zero."""
    digits, powers = numbers.read_digits(column, np.full(len(column), 2))
    lowest = min(int(powers.min(initial=0)), 0)
    whole = integers.multiply(digits, integers.powers_of_ten(powers - lowest))
    sums = integers.sums_by(whole, groups, count).tolist()
    # Division gives the nearest float, which `narrowed` would give of so few digits.
    unit = 10**-lowest
    short = min(10**FLOAT_DIGITS, int(FLOAT_BELOW) * unit)
    return [
        each / unit if abs(each) < short else narrowed(Decimal(each).scaleb(lowest, EXACT))
        for each in sums
    ]


def number_column(values: list[Number | None]) -> pd.Series:
    exact = any(isinstance(number, Decimal) for number in values)
    return pd.Series(values, dtype=object if exact else np.float64)


def _confined(table: Table, claims: Claims) -> list[Problem]:
    """A row's faults stop only its account's pool, and an ignored account's stop nothing.

    Reading files each of them under the row's account, in place of a pool.
    """
    names = keys.text(table.rows, "account").categories.tolist() if table.problems else []
    accounts = {name: at for at, name in enumerate(names)}
    by_pool = defaultdict(list)
    for problem in table.problems:
        at = accounts.get(problem.pool or "")
        found = _UNCLAIMED if at is None else claims.of(at)
        for pool in () if found.ignored else found.pools or [None]:
            by_pool[pool].append(replace(problem, pool=pool))
    problems = [problem for each in by_pool.values() for problem in each[: 2 * SHOWN]]
    blank = keys.text(table.rows, "account").isna() & ~flagged(table.rows, "_unreadable")
    empty = np.flatnonzero(blank).tolist()
    words_of = own_words(table.rows, _others(table.rows), empty)
    return problems + [
        Problem(f"{place(table.rows, row)}: account is empty. {_without_account(words_of(row))}")
        for row in empty[:SHOWN]
    ]


def _others(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(OTHER)]


def _without_account(words: str | None) -> str:
    remedy = 'Write it in, or set fill_down = ["account"] if it is the one above'
    if words:
        return f"{remedy}, or ignore_rows = [{as_setting(words)}] if it is a sum of others."
    return f"{remedy}."


def _misclaimed(entries: pd.DataFrame, claims: Claims) -> Iterator[Problem]:
    """`claims` are those on the categories of `account`."""
    codes = keys.text(entries, "account").codes
    faulty = claims.where(lambda claim: claim.fault, codes)
    for row in entries[faulty].drop_duplicates(["pool", "account"]).index.tolist():
        fault = claims.of(codes[row]).fault
        yield Problem(f"{place(entries, row)}: {fault}", entries["pool"].iloc[row])


def _unusable(entries: pd.DataFrame, layout: InputShape) -> Iterator[Problem]:
    amounts = numbers.floats(entries["total"])
    # With debit and credit columns, two empty cells are an account without movement.
    empty = np.isnan(amounts) & ("total" in layout.required)
    unusable = (empty | np.isinf(amounts)) & ~flagged(entries, "_unreadable")
    for row in np.flatnonzero(unusable)[:SHOWN]:
        pool, account = entries["pool"].iloc[row], quoted(entries["account"].iloc[row])
        fault = f"account {account} of {pool} has no usable balance. Write the amount, or 0."
        yield Problem(f"{place(entries, row)}: {fault}", pool)
    narrow = entries["pool"][flagged(entries, "_float32_total")].drop_duplicates()
    for row, pool in zip(narrow.index, narrow, strict=True):
        fault = f"the balances of {pool} are 32-bit floats, which lose cents."
        remedy = "Write the extract with decimals or 64-bit floats."
        yield Problem(f"{place(entries, row)}: {fault} {remedy}", pool)
    for name in _shared_columns(entries):
        values = entries[name].astype("str")
        if name == "currency":
            values = values.str.upper().fillna(layout.currency)[np.abs(amounts) > 0]
        distinct = entries.assign(value=values).dropna(subset="value")
        distinct = distinct.drop_duplicates(["pool", "value"])
        for pool, group in distinct[distinct.duplicated("pool", keep=False)].groupby("pool"):
            where = listed([f"{v} (row {r})" for v, r in group[["value", "_row"]].to_numpy()])
            fault = (
                f"are in {where}, which cannot be added. Give each currency a pool of its own."
                if name == "currency"
                else f"have {where} as their {name}, and a pool has one. Split the pool, or set "
                f'ignore_columns = ["{name}"] in [inputs.pools].'
            )
            if (entities := layout.conventions.entities) and name == f"source_{entities.dimension}":
                fault = (
                    f"are of {where}, and a pool has one entity. Give each its own pool, with "
                    f'source = {{ {entities.dimension} = "{group["value"].iloc[0]}" }} '
                    "under [pools.NAME]."
                )
            file = group["_source"].iloc[0]
            yield Problem(f"{file}: the accounts of {pool!s} {fault}", str(pool))


def _shared_columns(entries: pd.DataFrame) -> list[str]:
    """The columns in which all of a pool's rows must agree."""
    return [name for name in entries.columns if name == "currency" or name.startswith("source_")]


def _totals(entries: pd.DataFrame, faulty: set[str | None]) -> pd.DataFrame:
    pools = entries["pool"].array
    firsts = entries.drop_duplicates("pool").reset_index(drop=True)
    sums = exact_sums(entries["total"], pools.codes, len(pools.categories))
    unread = faulty.union(keys.used(pools[flagged(entries, "_unreadable")]))
    totals = [None if pool in unread else sums[at] for at, pool in enumerate(pools.categories)]
    rows = firsts[["period", "pool", "_source", "_row"]].assign(total=number_column(totals))
    # A row with a balance says best which currency the pool is in.
    idle = ~(np.abs(numbers.floats(entries["total"])) > 0)
    telling = entries.iloc[np.argsort(idle, kind="stable")]
    for name in _shared_columns(entries):
        given = telling.groupby("pool", observed=True)[name].first()
        rows[name] = _coded(given.reindex(pools.categories))
    if None in totals:
        rows["_unreadable"] = [total is None for total in totals]
    return rows


def _unmapped(rows: pd.DataFrame, layout: InputShape) -> Iterator[Problem]:
    """One warning for each currency, with the largest balances named."""
    rows = rows[~flagged(rows, "_unreadable")].assign(currency=lambda r: keys.text(r, "currency"))
    for currency, group in rows.groupby("currency", dropna=False, observed=True):
        codes, _ = pd.factorize(group["account"])
        firsts = group.drop_duplicates("account")
        sums = list(map(decimal_of, exact_sums(group["total"], codes, len(firsts))))
        order = sorted((at for at, each in enumerate(sums) if each), key=lambda at: -abs(sums[at]))
        if order:
            accounts = firsts["account"].tolist()
            places = [
                f"row {row} and {more:,} more" if more else f"row {row}"
                for row, more in zip(firsts["_row"], np.bincount(codes) - 1, strict=True)
            ]
            named = [f"{accounts[at]} ({places[at]}: {_figure(sums[at])})" for at in order]
            code, first = f"{currency} " if isinstance(currency, str) else "", firsts.iloc[order[0]]
            # Entities' balances that name no currency may be in several, and cannot be added.
            addable = code or not layout.conventions.entities
            what = f"{code}{_figure(sum(sums, Decimal(0)))}" if addable else "some"
            when = "for the year to" if layout.source.figures == "year_to_date" else "of"
            yield Problem(
                f"{first['_source']}: {what} {when} {first['period']} "
                f"is in no pool: {listed(named, 20)}. Add each account to a pool in "
                "[inputs.pools.accounts], or to ignore_accounts."
            )


def _idle_patterns(
    rows: pd.DataFrame, unmatched: list[Owned], posted_to: Collection[str]
) -> Iterator[Problem]:
    idle = defaultdict[str | None, list[str]](list)
    for owner, pattern in unmatched if len(keys.text(rows, "account").categories) else ():
        # An account that Tieout posts to has no balance until a journal has been imported.
        awaited = owner is None and any(fnmatchcase(account, pattern) for account in posted_to)
        if not awaited:
            idle[owner].append(quoted(pattern))
    for owner, each in idle.items():
        yield Problem(
            f"{rows['_source'].iloc[0]}: no account of {rows['period'].iloc[0]} matches "
            f"{listed(each, 20)} of {owner or 'ignore_accounts'}. Check the patterns in "
            "[inputs.pools].",
            owner,
        )


def _figure(amount: Decimal) -> str:
    return f"{amount:,.2f}" if Decimal(f"{amount:.2f}") == amount else f"{amount:,f}"


def _accounts(rows: pd.DataFrame, claims: Claims, layout: InputShape) -> pd.DataFrame:
    """As `Table.accounts`. `claims` are those on the categories of `account`."""
    rows = rows.assign(currency=row_currencies(rows, layout.currency))
    named = ["period", "_source", "account", "currency"]
    groups, distinct = pd.factorize(keys.packed([rows], named)[0])
    firsts = rows.iloc[np.unique(groups, return_index=True)[1]].reset_index(drop=True)
    alike = [*claims.distinct, _UNCLAIMED]
    own = np.append(claims.codes, -1)[keys.text(firsts, "account").codes]
    pools = [claim.pools[0] if _outcome(claim) == "in a pool" else "" for claim in alike]
    unreadable = flagged(rows, "_unreadable") | np.isinf(numbers.floats(rows["total"]))
    sums = exact_sums(rows["total"], groups, len(distinct))
    texts = (
        firsts[named]
        .rename(columns={"_source": "file"})
        .assign(
            outcome=pd.array(list(map(_outcome, alike)), "str").take(own),
            pool=pd.array(pools, "str").take(own),
            balance=_plain_texts(number_column(list(sums))),
        )
    )
    return (
        texts.astype("str")
        .fillna("")
        .assign(
            row=firsts["_row"],
            rows=np.bincount(groups),
            unreadable=np.bincount(groups[unreadable], minlength=len(distinct)),
        )
    )


def _outcome(claim: Claim) -> Outcome:
    if claim.fault:
        return "in doubt"
    return "in a pool" if claim.pools else "ignored" if claim.ignored else "unmapped"


def _source_rows(entries: pd.DataFrame) -> pd.DataFrame:
    entries = entries.sort_values("pool", kind="stable", ignore_index=True)
    kept = entries[["period", "pool", "_source", "_row", "account"]].astype("str")
    kept = kept.rename(columns={"_source": "file", "_row": "row"})
    kept["balance"] = _plain_texts(entries["total"].fillna(0.0))
    for name in entries.columns:
        if name == "currency" or name.startswith(OTHER):
            header, cells = name.removeprefix(OTHER), entries[name].astype("str")
            kept[f"{header} (in the file)" if header in kept else header] = cells
    return kept.fillna("")


def _plain_texts(amounts: pd.Series) -> pd.Series:
    """Each amount's digits, without an exponent. Arrow writes ordinary cents so, and quickly."""
    floats = numbers.floats(amounts)
    ordinary = np.abs(floats) < (0 if amounts.dtype == object else 1e9)
    ordinary &= np.round(np.where(ordinary, floats, 0), 2) == floats
    texts = pd.Series(pa.array(floats).cast(pa.string()).to_pandas(), dtype="str")
    texts[~ordinary] = [f"{decimal_of(each):f}" for each in amounts[~ordinary].tolist()]
    return texts


def _coded(texts: pd.Series) -> pd.Categorical:
    return categorical(*pd.factorize(texts.astype("str")))
