"""A general-ledger extract as the pools file: its accounts, added into pools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from tieout.reading.cells.columns import categorical
from tieout.reading.cells.numbers import decimal_of
from tieout.reading.doubts.duplicates import copied_entities, copies
from tieout.reading.inputs.trial_balance.account_mapping import (
    AccountMapping,
    AccountPatterns,
    Mappings,
)
from tieout.reading.inputs.trial_balance.centres import (
    Accounts,
    balance_dimensions,
    misspelt_centres,
)
from tieout.reading.inputs.trial_balance.unmatched_patterns import idle_patterns, misspelt_patterns
from tieout.reading.spec import InputSpec
from tieout.reading.tables.exact_sums import exact_sums, number_column
from tieout.reading.tables.extract_rows import (
    DATED_ENTRY,
    NATURAL_ACCOUNT,
    OTHER,
    WRITTEN_ACCOUNT,
    unread_texts,
)
from tieout.reading.tables.file_rows import row_currencies
from tieout.reading.tables.period_table import subset
from tieout.reading.tables.skipped_rows import rule_for
from tieout.reading.text import as_table, cleaned, quoted
from tieout_transforms.causes import PLACES_NAMED, RowsProblem, with_other_rows
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.balances import NATURAL_ACCOUNT_COLUMN, WRITTEN_ACCOUNT_COLUMN
from tieout_transforms.inputs.tables import (
    ROW_NUMBER,
    SOURCE_FILE,
    UNREADABLE,
    Outcome,
    Table,
    row_location,
    stored_as_float32,
)
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Problem, join_names

_UNMAPPED = AccountMapping(())


class Pooled(NamedTuple):
    """One period of an extract, added into pools."""

    table: Table
    """The totals, with one row for each pool."""
    entries: pd.DataFrame
    """The rows that the pools take in, each with its `pool`."""


def pooled(
    table: Table, spec: InputSpec, patterns: AccountPatterns, posted_to: JournalAccounts
) -> Pooled:
    """Adds one period's rows of an extract into pools. `posted_to` is where the journals of its
    year post."""
    rows = table.rows
    accounts, amounts = keys.text(rows, "account"), numbers.floats(rows["total"])
    mappings = patterns.mappings_of(rows, posted_to)
    # Patterns that are in doubt about an account with no balance change no total.
    moved = np.zeros(len(mappings.codes) + 1, bool)
    moved[accounts.codes[np.abs(amounts) > 0]] = True
    mappings = mappings._replace(
        distinct=[*mappings.distinct, *(each._replace(fault=None) for each in mappings.distinct)],
        codes=mappings.codes + ~moved[:-1] * len(mappings.distinct),
    )
    entries = entries_of(rows, mappings)
    problems = _confined(table, mappings)
    problems += _mapping_faults(entries, mappings)
    problems += _unusable(entries, spec)
    problems += _mixed(entries, spec)
    problems += copies(entries, spec)
    problems += copied_entities(rows, entries, spec)
    problems += misspelt_patterns(rows, mappings, moved[:-1], spec)
    problems += misspelt_centres(Accounts.of(rows, spec), spec) if spec.conventions.centres else ()
    unmapped = mappings.where(_UNMAPPED.__eq__, accounts.codes)
    notes = [
        *(replace(note, pool=None) for note in table.notes),
        *(_unmapped(subset(rows, unmapped), spec) if unmapped.any() else ()),
        *idle_patterns(rows, mappings.unmatched, posted_to, spec),
    ]
    totals = replace(
        table,
        rows=_totals(entries, spec, {problem.pool for problem in problems}),
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(notes),
        source_rows=_source_rows(entries),
        accounts=_accounts(rows, mappings, spec),
    )
    return Pooled(_marks_by_pool(totals), entries)


def entries_of(rows: pd.DataFrame, mappings: Mappings) -> pd.DataFrame:
    """Returns the rows that pools take in, each with its `pool`.

    One that two pools take is there twice.
    """
    pairs = [(code, pool) for code, each in enumerate(mappings.distinct) for pool in each.pools]
    pools = _coded(pd.Series([pool for _, pool in pairs]))
    sizes = np.array([*(len(each.pools) for each in mappings.distinct), 0])
    own = np.append(mappings.codes, -1)[keys.text(rows, "account").codes]
    chosen = integers.run_positions(integers.offsets_from(sizes)[own], sizes[own])
    entries = (
        rows if (sizes[own] == 1).all() else rows.take(np.repeat(np.arange(len(rows)), sizes[own]))
    )
    # In the order in which the file first has them.
    codes, used = pd.factorize(pools.codes[chosen])
    return entries.reset_index(drop=True).assign(
        pool=keys.from_codes(codes, pools.categories[used])
    )


def pools_of(rows: pd.DataFrame, spec: InputSpec, patterns: AccountPatterns) -> pd.DataFrame:
    """Returns the extract's pools with their `source_` columns, before any account is judged."""
    sources = [name for name in _shared_columns(rows, spec) if name != "currency"]
    found = [pd.DataFrame({"pool": list(map(cleaned, spec.options.accounts))}, dtype="str")]
    if sources:
        entries = entries_of(rows[["account", *sources]], patterns.mappings_of(rows))
        found.append(entries[["pool", *sources]].drop_duplicates().astype("str"))
    return pd.concat(found, ignore_index=True).drop_duplicates()


def _marks_by_pool(extract: Table) -> Table:
    """Moves what the cells say of each account's currency to that account's pool."""
    if extract.source_rows is None or not extract.currencies:
        return extract
    pools = extract.source_rows.drop_duplicates("account").set_index("account")["pool"]
    marks = [
        replace(
            each, first_rows=each.first_rows.groupby(pools.reindex(each.first_rows.index)).min()
        )
        for each in extract.currencies
    ]
    return replace(extract, currencies=tuple(marks))


def _confined(table: Table, mappings: Mappings) -> list[Problem]:
    """Assigns each row's problems to its account's pool, and drops those of ignored accounts."""
    names = keys.text(table.rows, "account").categories.tolist() if table.problems else []
    accounts = {name: at for at, name in enumerate(names)}
    problems = []
    for problem in table.problems:
        at = accounts.get(problem.pool or "")
        found = _UNMAPPED if at is None else mappings.of(at)
        problems += [
            replace(problem, pool=p) for p in (() if found.ignored else found.pools or [None])
        ]
    return [*problems, *_without_account(table.rows)]


def _without_account(rows: pd.DataFrame) -> Iterator[Problem]:
    """Refuses the rows with a figure and no account, which are no totals either."""
    blank = keys.text(rows, "account").isna() & ~UNREADABLE.of(rows)
    if not len(empty := np.flatnonzero(blank)):
        return
    remedy, texts = (
        'Write it in, or set fill_down = ["account"] if it is the one above',
        unread_texts(rows),
    )
    # A row with words of its own and no date is more likely a result, such as a profit.
    rules = [rule_for(texts, row, ~blank) for row in empty[: PLACES_NAMED + 1]]
    if len(rules) == len(empty) and all(rules) and not DATED_ENTRY.of(rows)[empty].any():
        tables = ", ".join(dict.fromkeys(as_table(rule) for rule in rules if rule))
        remedy = f"Write it in, or set ignore_rows = [{tables}] if it is worked out from other rows"
    first = Problem(
        f"{row_location(rows, empty[0])}: account is empty. {remedy}.", code="account_empty"
    )
    yield RowsProblem.of(first, "", ROW_NUMBER.of(rows)[empty].tolist())


def _mapping_faults(entries: pd.DataFrame, mappings: Mappings) -> Iterator[Problem]:
    """Yields a problem for each account that cannot be mapped to one pool."""
    codes = keys.text(entries, "account").codes
    faulty = mappings.where(lambda mapping: mapping.fault, codes)
    rows = entries[faulty].drop_duplicates(["pool", "account"]) if faulty.any() else entries[:0]
    alike = defaultdict[tuple[str, str], list[int]](list)
    for row, pool in zip(rows.index.tolist(), rows["pool"], strict=True):
        alike[pool, mappings.of(codes[row]).code].append(row)
    for (pool, code), own in alike.items():
        message = f"{row_location(entries, own[0])}: {mappings.of(codes[own[0]]).fault}"
        others = [
            f"{entries[ROW_NUMBER].iloc[row]} ({quoted(entries['account'].iloc[row])})"
            for row in own[1 : PLACES_NAMED + 1]
        ]
        yield Problem(
            with_other_rows(message, others, len(own) - 1), pool, code=code, count=len(own)
        )


def _unusable(entries: pd.DataFrame, spec: InputSpec) -> Iterator[Problem]:
    """Refuses the pools with a balance that is missing, or has lost its cents."""
    amounts = numbers.floats(entries["total"])
    # With debit and credit columns, two empty cells are an account without movement.
    empty = np.isnan(amounts) & ("total" in spec.required and not spec.by_period)
    unusable = np.flatnonzero((empty | np.isinf(amounts)) & ~UNREADABLE.of(entries))
    for name, own in pd.Series(unusable).groupby(entries["pool"].iloc[unusable].to_numpy()):
        row, pool = own.iloc[0], str(name)
        fault = f"account {quoted(entries['account'].iloc[row])} of {pool} has no usable balance."
        message = f"{row_location(entries, row)}: {fault} Write the amount, or 0."
        first = Problem(message, pool, code="balance_empty")
        yield RowsProblem.of(first, "", ROW_NUMBER.of(entries)[own].tolist())
    narrow = entries["pool"][stored_as_float32("total").of(entries)].drop_duplicates()
    for row, pool in zip(narrow.index, narrow, strict=True):
        fault = f"the balances of {pool} are 32-bit floats, which lose cents."
        remedy = "Write the extract with decimals or 64-bit floats."
        yield Problem(
            f"{row_location(entries, row)}: {fault} {remedy}", pool, code="float32_amounts"
        )


def _mixed(entries: pd.DataFrame, spec: InputSpec) -> Iterator[Problem]:
    """Refuses the pools whose rows are in several currencies, or from several sources."""
    amounts = numbers.floats(entries["total"])
    for name in _shared_columns(entries, spec):
        values = entries[name].astype("str")
        if name == "currency":
            values = values.str.upper().fillna(spec.currency)[np.abs(amounts) > 0]
        distinct = entries.assign(value=values).dropna(subset="value")
        distinct = distinct.drop_duplicates(["pool", "value"])
        for pool, group in distinct[distinct.duplicated("pool", keep=False)].groupby("pool"):
            where = join_names(
                [f"{v} (row {r})" for v, r in group[["value", ROW_NUMBER]].to_numpy()]
            )
            fault = (
                f"are in {where}, which cannot be added. Give each currency a pool of its own."
                if name == "currency"
                else f"have {where} as their {name}, and a pool has one. To take one centre's, set "
                f'source = {{ {name.removeprefix("source_")} = "{group["value"].iloc[0]}" }} under '
                f"[pools.NAME]. To take all, leave that column unread, with ignore_columns."
            )
            if (entities := spec.conventions.entities) and name == f"source_{entities.dimension}":
                fault = (
                    f"are of {where}, and a pool has one entity. Give each its own pool, with "
                    f'source = {{ {entities.dimension} = "{group["value"].iloc[0]}" }} '
                    "under [pools.NAME]."
                )
            file = group[SOURCE_FILE].iloc[0]
            yield Problem(f"{file}: the accounts of {pool!s} {fault}", str(pool), code="pool_mixed")


def _shared_columns(entries: pd.DataFrame, spec: InputSpec) -> list[str]:
    """Returns the columns in which all of a pool's rows must agree.

    A pool may take an account from every centre that `account_format` gives.
    """
    entity = spec.conventions.entity_dimension
    free = {f"source_{name}" for name in spec.in_format if name != entity}
    return [
        n for n in entries.columns if n == "currency" or (n.startswith("source_") and n not in free)
    ]


def _totals(entries: pd.DataFrame, spec: InputSpec, faulty: set[str | None]) -> pd.DataFrame:
    pools = entries["pool"].array
    firsts = entries.drop_duplicates("pool").reset_index(drop=True)
    sums = exact_sums(entries["total"], pools.codes, len(pools.categories)).tolist()
    unread = faulty.union(keys.used_values(pools[UNREADABLE.of(entries)]))
    totals = [None if pool in unread else sums[at] for at, pool in enumerate(pools.categories)]
    rows = firsts[["period", "pool", SOURCE_FILE, ROW_NUMBER]].assign(total=number_column(totals))
    # A row with a balance says best which currency the pool is in.
    idle = ~(np.abs(numbers.floats(entries["total"])) > 0)
    telling = entries.iloc[np.argsort(idle, kind="stable")]
    for name in _shared_columns(entries, spec):
        given = telling.groupby("pool", observed=True)[name].first()
        rows[name] = _coded(given.reindex(pools.categories))
    if None in totals:
        rows[UNREADABLE] = [total is None for total in totals]
    return rows


def _unmapped(rows: pd.DataFrame, spec: InputSpec) -> Iterator[Problem]:
    """Yields one warning for each currency, with the largest balances named."""
    rows = rows[~UNREADABLE.of(rows)].assign(currency=lambda r: keys.text(r, "currency"))
    for currency, group in rows.groupby("currency", dropna=False, observed=True):
        codes, _ = pd.factorize(group["account"])
        firsts = group.drop_duplicates("account")
        sums = list(map(decimal_of, exact_sums(group["total"], codes, len(firsts))))
        order = sorted((at for at, each in enumerate(sums) if each), key=lambda at: -abs(sums[at]))
        if order:
            accounts = firsts["account"].tolist()
            places = [
                f"row {row} and {more:,} more" if more else f"row {row}"
                for row, more in zip(firsts[ROW_NUMBER], np.bincount(codes) - 1, strict=True)
            ]
            named = [f"{accounts[at]} ({places[at]}: {_figure(sums[at])})" for at in order]
            code, first = f"{currency} " if isinstance(currency, str) else "", firsts.iloc[order[0]]
            # Entities' balances that name no currency may be in several, and cannot be added.
            addable = code or not spec.conventions.entities
            what = f"{code}{_figure(sum(sums, Decimal(0)))}" if addable else "some of the amount"
            when = "for the year to" if spec.options.figures == "year_to_date" else "of"
            yield Problem(
                f"{first[SOURCE_FILE]}: {what} {when} {first['period']} "
                f"is in no pool: {join_names(named, 20)}. Add each account to a pool in "
                "[inputs.pools.accounts], or to ignore_accounts.",
                code="account_unmapped",
            )


def _figure(amount: Decimal) -> str:
    return f"{amount:,.2f}" if Decimal(f"{amount:.2f}") == amount else f"{amount:,f}"


def _accounts(rows: pd.DataFrame, mappings: Mappings, spec: InputSpec) -> pd.DataFrame:
    """Builds `Table.accounts`, the record of each account's balance and pool."""
    named = {name: keys.text(rows, name) for name in ("period", SOURCE_FILE, "account")}
    named["currency"] = row_currencies(rows, spec.currency)
    groups, firsts = _alike(named.values())
    alike = [*mappings.distinct, _UNMAPPED]
    own = np.append(mappings.codes, -1)[named["account"].codes[firsts]]
    pools = [mapping.pools[0] if _outcome(mapping) == "in a pool" else "" for mapping in alike]
    unreadable = UNREADABLE.of(rows) | np.isinf(numbers.floats(rows["total"]))
    columns = {
        **{name: _texts(keys.take_text(cells, firsts)) for name, cells in named.items()},
        "outcome": pd.array(list(map(_outcome, alike)), "str").take(own),
        "pool": pd.array(pools, "str").take(own),
        "balance": _plain_texts(exact_sums(rows["total"], groups, len(firsts))),
        "row": ROW_NUMBER.of(rows)[firsts],
        "rows": np.bincount(groups),
        "unreadable": np.bincount(groups[unreadable], minlength=len(firsts)),
    }
    if sources := [f"source_{name}" for name in balance_dimensions(rows, spec)]:
        own_columns = {
            WRITTEN_ACCOUNT_COLUMN: WRITTEN_ACCOUNT,
            NATURAL_ACCOUNT_COLUMN: NATURAL_ACCOUNT,
        } | {n: n for n in sources}
        columns |= {
            n: _texts(keys.take_text(keys.text(rows, c), firsts)) for n, c in own_columns.items()
        }
    return pd.DataFrame(columns, copy=False).rename(columns={SOURCE_FILE: "file"})


def _alike(columns: Iterable[pd.Categorical]) -> tuple[Index, Index]:
    """Numbers the distinct rows in order of first occurrence.

    Returns each row's number, and each number's first row.
    """
    groups = np.zeros(1, np.int64)
    for cells in columns:
        groups = pd.factorize(groups * (len(cells.categories) + 1) + cells.codes)[0]
    return groups, np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _outcome(mapping: AccountMapping) -> Outcome:
    if mapping.fault:
        return "in doubt"
    return "in a pool" if mapping.pools else "ignored" if mapping.ignored else "unmapped"


def _source_rows(entries: pd.DataFrame) -> pd.DataFrame:
    order = keys.sort_order(keys.text(entries, "pool").codes.astype(np.int64))
    kept: dict[str, Any] = {
        "period": _texts(keys.text(entries, "period")),
        "pool": _texts(keys.text(entries, "pool")),
        "file": _texts(SOURCE_FILE.of(entries)),
        "row": pd.array(pa.array(entries[ROW_NUMBER]).cast(pa.large_string()), "str"),
        "account": _texts(keys.text(entries, "account")),
        "balance": _plain_texts(entries["total"].fillna(0.0)),
    }
    for name in entries.columns:
        if name == "currency" or name.startswith(OTHER):
            header, cells = name.removeprefix(OTHER), _texts(keys.text(entries, name))
            kept[f"{header} (in the file)" if header in kept else header] = cells
    rows = pd.DataFrame(kept, copy=False)
    return rows if (np.diff(order) > 0).all() else rows.take(order).reset_index(drop=True)


def _texts(cells: pd.Categorical) -> ExtensionArray:
    """Converts cells to plain text, which is empty for a missing cell."""
    names = pa.concat_arrays([keys.as_arrow([""]), keys.as_arrow(cells.categories)])
    return pd.array(names.take(cells.codes.astype(np.int32) + 1), "str")


def _plain_texts(amounts: pd.Series) -> ExtensionArray:
    """Returns each amount's digits, without an exponent.

    Arrow writes ordinary cents so, and quickly.
    """
    floats = numbers.floats(amounts)
    ordinary = np.abs(floats) < (0 if amounts.dtype == object else 1e9)
    ordinary &= np.round(np.where(ordinary, floats, 0), 2) == floats
    texts = pd.array(pa.array(floats).cast(pa.large_string()), "str")
    if not ordinary.all():
        texts[~ordinary] = [f"{decimal_of(each):f}" for each in amounts[~ordinary].tolist()]
    return texts


def _coded(texts: pd.Series) -> pd.Categorical:
    return categorical(*pd.factorize(texts.astype("str")))
