"""Splits posted charges by natural account, whether or not the journal was booked so."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout.ledger.record import ClosedPools
from tieout.ledger.standing import Standing
from tieout_transforms.by_account.own_costs import own_accounts
from tieout_transforms.by_account.split import split_by_account
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal_schema import (
    CHARGE,
    KINDS,
    LABELS,
    LINE_COLUMNS,
    NATURAL,
    POOL_CURRENCY,
    POOL_EXPONENT,
    RECEIVED_BY,
    dimensions_of,
    has_entities,
    in_local_currency,
    of_kind,
    rows_of_cells,
)
from tieout_transforms.rounding.one_total import round_by_largest_remainder

NOT_SPLIT = "Not split"
"""The label of cost that has no natural account."""


def standing_cells(standing: Standing, journal: pd.DataFrame) -> pd.DataFrame | None:
    """Returns the cells of a journal of standing pools, or None if none is from an extract.

    The journal must have every pool that charges its pools.
    """
    pools = keys.distinct(journal, "pool")
    if all(posting.is_booked_by_account for posting, _ in standing.sources(pools)):
        return standing.cells(pools)
    return cells_of(journal, standing.closes(pools))


def cells_of(journal: pd.DataFrame, closes: Sequence[ClosedPools]) -> pd.DataFrame | None:
    """Works out a journal's cells from what its closes read."""
    own, unsplit = [], list[str]()
    for record, read, pools in closes:
        table = read("pools").tables.get("pools")
        if table is None or table.source_rows is None:
            continue
        stacks = {name: record.stack(name) for name in pools["stack"].unique()}
        known = pools[[stacks[name].total == "known" for name in pools["stack"]]]
        own.append(own_accounts(table, record.period, known, record.entity_dimension))
        timed = [n for n, each in stacks.items() if each.price is not None or each.true_up]
        unsplit += pools["pool"][pools["stack"].isin(timed)].tolist()
    if not own:
        return None

    def drivers() -> pd.DataFrame:
        tables = ((each.read("allocations").tables, each.pools["pool"]) for each in closes)
        return Table.stacked([read["allocations"].of_pools(pools) for read, pools in tables]).rows

    return split_by_account(journal, keys.concat_frames(own), drivers, unsplit=unsplit)


def lines_by_account(journal: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each line and natural account, in the currency of the line's own entity.

    Each has its line's description, `NATURAL`, `posted_minor` and, in the pool's currency,
    `cost_minor`. A line's mark-up is one more row, of that kind.
    """
    row, cost = rows_of_cells(journal, cells), journal["posted_minor"].to_numpy()
    is_line, local = of_kind(journal, *KINDS[:-1]), in_local_currency(journal)
    charge = CHARGE.of(local) if has_entities(local) else cost
    kept = np.flatnonzero(is_line[row])
    bare = np.flatnonzero(is_line & (np.bincount(row, minlength=len(cost)) == 0) & (cost != 0))
    marked_up = np.flatnonzero(is_line & (charge != cost))
    row = np.concatenate([row[kept], bare, marked_up])
    parts = [cells["posted_minor"].to_numpy()[kept], cost[bare], (charge - cost)[marked_up]]
    order = keys.sort_order(row)
    row, minor = row[order], np.concatenate(parts)[order]
    is_markup = order >= len(kept) + len(bare)

    about = [*LINE_COLUMNS, *dimensions_of(journal), RECEIVED_BY, POOL_CURRENCY, POOL_EXPONENT]
    rows = local.filter(about).drop(columns="account").take(row).reset_index(drop=True)
    markups = keys.from_codes(np.where(is_markup, 0, -1), ["markup"])
    rows["kind"] = keys.coalesce(markups, keys.text(rows, "kind"))
    cell = np.append(kept, np.full(len(row) - len(kept), -1))[order]
    rows[NATURAL] = keys.take_text(NATURAL.of(cells), cell)
    posted = _converted(minor, row, charge, local["posted_minor"].to_numpy())
    return rows.assign(posted_minor=posted, cost_minor=np.where(is_markup, 0, minor))


def _converted(parts: Ints, row: Index, charge: Ints, local: Ints) -> Ints:
    """Shares each line's local amount among its parts, by largest remainder."""
    if not len(chosen := np.flatnonzero((charge != local)[row])):
        return parts
    offsets = integers.offsets_of_runs(row[chosen])
    lines = row[chosen[offsets[:-1]]]
    over = integers.multiply(local[lines] * np.sign(charge[lines]), MICRO)
    nothing = Amounts.of(np.zeros(len(chosen), np.int64), offsets)
    exact = nothing.shifted(over, parts[chosen], np.maximum(np.abs(charge[lines]), 1))
    return integers.with_values_at(parts, chosen, round_by_largest_remainder(exact))


def account_labels(rows: pd.DataFrame) -> pd.Categorical:
    """Returns the natural account of each row of `lines_by_account`, or words for why it has
    none."""
    others = keys.from_codes(of_kind(rows, "markup").astype(np.int8), [NOT_SPLIT, LABELS["markup"]])
    return keys.coalesce(NATURAL.of(rows), others)
