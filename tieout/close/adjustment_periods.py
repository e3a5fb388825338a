"""Gives an adjustment period that has no model rows the shares of the last ordinary period."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tieout.close.prepare import trial_close
from tieout.ledger.ledger import Ledger
from tieout.open_project import OpenProject
from tieout_transforms.assembly.driver_lines import pools_by_stack
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, Refused, join_names


def shares_period_for(project: OpenProject, period: str) -> str | None:
    """Returns the ordinary period whose shares this period borrows, or None if it has its own
    lines."""
    reader = project.readers.get("allocations")
    if not (reader and project.calendar.is_adjustment(period)):
        return None
    own = reader.read([period])
    has_none = not len(own.rows) and all(each.code == "file_missing" for each in own.problems)
    return next(reader.periods_before(period), None) if has_none else None


def with_borrowed_shares(
    lender: str,
    inputs: Inputs,
    project: OpenProject,
    ledger: Ledger | None,
    read: Callable[[str], Inputs],
) -> Inputs:
    """Adds lines for each pool that has a total and no driver, copied from the period `lender`.

    They are that period's posted charges, or else the charges that its inputs would give.
    """
    settings, period = project.settings_for(inputs.period), inputs.period
    driven = keys.union(
        [*pools_by_stack(inputs.pools(), settings, period).values(), inputs.pools()[:0]]
    )
    pools, journal = inputs.pools().difference(driven), None
    with suppress(Refused):
        journal = ledger.standing(lender).journal(pools) if ledger else None
    if journal is None or len(keys.distinct(journal, "pool")) < len(pools):
        journal = _joined(journal, trial_close(read(lender), project.settings_for(lender)).journal)
    if journal is None:
        return inputs
    lines = journal[keys.has(journal, "kind", "allocation") & keys.is_in(journal["pool"], pools)]
    # A pool that was a credit has the same shares as if it had been a cost.
    signs = np.sign(lines.groupby("pool", observed=True)["posted_minor"].transform("sum"))
    rows = lines[["pool", *settings.dimensions, "account"]].assign(
        period=keys.constant(period, len(lines)),
        amount=(lines["posted_minor"] * signs).astype(float),
        _source=keys.constant(f"the charges of {lender}", len(lines)),
        _row=np.arange(1, len(lines) + 1),
    )
    names = join_names(keys.distinct(lines, "pool").tolist())
    message = f"{period} has no model rows, so {names} took the shares of {lender}."
    lent = Table(
        rows.reset_index(drop=True),
        notes=(Problem(message, code="shares_borrowed"),) * bool(len(rows)),
    )
    both = Table.stacked([*filter(None, [inputs.tables.get("allocations")]), lent])
    return replace(inputs, tables={**inputs.tables, "allocations": both}, shares_of=lender)


def _joined(posted: pd.DataFrame | None, worked_out: pd.DataFrame | None) -> pd.DataFrame | None:
    if posted is None or worked_out is None:
        return worked_out if posted is None else posted
    others = worked_out[~keys.is_in(worked_out["pool"], keys.distinct(posted, "pool"))]
    return keys.concat_frames([posted, others])
