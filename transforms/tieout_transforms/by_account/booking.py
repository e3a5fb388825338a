"""Books cells to the general ledger by natural account, for `[accounts.natural]`."""

from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.by_account.own_costs import own_accounts_of
from tieout_transforms.by_account.split import split_by_account
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.roles import FLOWS_BY_ACCOUNT
from tieout_transforms.journal.accounts import fill_account_templates
from tieout_transforms.journal_schema import (
    CHARGE,
    COUNTERPARTY,
    LOCAL,
    NATURAL,
    PART_OF,
    RECEIVED_BY,
    amount_columns,
    dimensions_of,
    is_pool_credit,
    of_kind,
    rows_of_cells,
)

_CLEARING = "_credit_{}"
"""Among stored cells: a natural credit's key in a dimension, where that is not the pool's
source."""


def with_natural_accounts(
    journal: pd.DataFrame, data: PeriodData, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns a journal and its cells. Those that are booked apart have an `account`.

    They are the cells of the pools' own cost, and of the final charges inside each pool's entity.
    In the journal, such a charge's account has `*` where its cells have their natural accounts.
    """
    templates, flows = settings.accounts.natural, data.inputs.tables.get(FLOWS_BY_ACCOUNT)
    if templates is None:
        raise ValueError("the project has no [accounts.natural]")
    cells = split_by_account(
        journal, own_accounts_of(data), lambda: data.lines.rows, flows.rows if flows else None
    )
    rows, natural = rows_of_cells(journal, cells), NATURAL.of(cells)
    is_debit = (
        of_kind(journal, "allocation")
        & RECEIVED_BY.of(journal).isna()
        & COUNTERPARTY.of(journal).isna()
    )
    if "account" in data.lines.rows:
        stated = data.lines.rows[~keys.text(data.lines.rows, "account").isna()]
        is_debit &= keys.lookup(journal, stated, ["pool", *data.dimensions]) < 0
    side = np.where(is_debit, 0, np.where(is_pool_credit(journal), 1, -1))
    is_split = np.bincount(rows[~natural.isna()], minlength=len(journal)) > 0

    fields = {name: keys.text(journal, name)[rows] for name in ("pool", *data.dimensions)}
    for name in {name for each in settings.pools.values() for name in each.credit}:
        clearing = {pool: each.credit.get(name) for pool, each in settings.pools.items()}
        own = pd.Categorical(
            pd.array([clearing.get(pool) for pool in fields["pool"].categories], "str")
        )
        cells[_CLEARING.format(name)] = keys.take_text(
            own, np.where(side[rows] == 1, fields["pool"].codes, -1)
        )
        fields[name] = keys.coalesce(keys.text(cells, _CLEARING.format(name)), fields[name])
    named = pd.DataFrame({**fields, "account": natural}, copy=False)
    sides = [templates.debit, templates.credit]
    booked = fill_account_templates(named, np.where(natural.isna(), -1, side[rows]), sides)
    # What has no natural account keeps its line's usual one.
    rest = np.where(natural.isna() & (is_debit & is_split)[rows], rows, -1)
    cells["account"] = keys.coalesce(booked, keys.take_text(keys.text(journal, "account"), rest))
    any_account = journal.assign(account=keys.constant("*", len(journal)))
    shown = fill_account_templates(any_account, np.where(is_debit & is_split, 0, -1), sides)
    return journal.assign(account=keys.coalesce(shown, keys.text(journal, "account"))), cells


def booked_rows(
    journal: pd.DataFrame, cells: pd.DataFrame | None, first_number: int
) -> pd.DataFrame:
    """Returns a journal as the general ledger gets it, with a row for each cell that is booked.

    The journal's rows are numbered in `line`, and the new ones are numbered from `first_number`.
    What is left of a charge keeps its number, and so does a pool's credit, even if nothing is left.
    """
    if cells is None:
        return journal
    cells = cells[~keys.text(cells, "account").isna()]
    parent, is_new = rows_of_cells(journal, cells), ~NATURAL.of(cells).isna()
    is_credit, minor = is_pool_credit(journal), cells["posted_minor"].to_numpy()
    booked = integers.sums_by(minor, parent, len(journal))
    whole = np.flatnonzero((np.bincount(parent, minlength=len(journal)) == 0) | is_credit)
    order = keys.sort_order(np.append(parent, whole))
    cell = np.append(np.arange(len(cells)), np.full(len(whole), -1))[order]
    rows = journal.take(np.append(parent, whole)[order]).reset_index(drop=True)

    def either(of_cells: Ints | int, of_whole: Ints) -> Ints:
        return np.append(np.broadcast_to(of_cells, len(cells)), of_whole[whole])[order]

    columns: dict[str, Any] = {}
    for name in amount_columns(journal):
        own = journal[name].to_numpy()
        if name in ("posted_minor", CHARGE, LOCAL):
            columns[name] = either(minor, integers.subtract(own, booked))
        elif name == "model_micro":
            columns[name] = either(integers.multiply(minor * ~is_credit[parent], MICRO), own)
        else:
            columns[name] = either(0, own)
    numbers = journal["line"].to_numpy()
    columns["line"] = either(
        np.where(is_new, first_number + np.cumsum(is_new) - 1, numbers[parent]), numbers
    )
    columns[PART_OF], columns[NATURAL] = rows["line"], keys.take_text(NATURAL.of(cells), cell)
    columns["account"] = keys.coalesce(
        keys.take_text(keys.text(cells, "account"), cell), keys.text(rows, "account")
    )
    for name in (each for each in dimensions_of(journal) if _CLEARING.format(each) in cells):
        clearing = keys.take_text(keys.text(cells, _CLEARING.format(name)), cell)
        columns[name] = keys.coalesce(clearing, keys.text(rows, name))
        if "name" in rows:
            named = columns.get("name", keys.text(rows, "name"))
            columns["name"] = keys.with_codes(np.where(clearing.isna(), named.codes, -1), named)
    return rows.assign(**columns)
