"""Gathers what one period's close reads: its own rows, its history and the month before."""

from collections.abc import Callable, Collection
from dataclasses import replace

import pandas as pd

from tieout.project.file import Project
from tieout.reading.stacking import stacked
from tieout_transforms.config import calendar
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.actuals import without_a_line
from tieout_transforms.inputs.book import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal.build import accounts_posted_to


def read_inputs(
    project: Project,
    period: str,
    settings: Settings | None = None,
    covers: Callable[[str], bool] = lambda _: True,
) -> Inputs:
    """The inputs for the project's own stacks, or for those of other `settings`. History is read
    only for the pools that the run `covers`."""
    tables = _tables(project, period, [name for name in project.readers if name != "actuals"])
    inputs = Inputs(period, tables)
    return replace(
        inputs,
        tables={**tables, **_history(project, inputs, settings or project.settings, covers)},
        last=_month_before(project, period),
    )


def _tables(project: Project, period: str, names: Collection[str]) -> dict[str, Table]:
    """Allocations come first, since an extract's pools leave out the accounts that they use."""
    tables: dict[str, Table] = {}
    settings = project.settings

    def posted_to(pools: pd.DataFrame) -> set[str]:
        lines = tables["allocations"].rows
        return accounts_posted_to(lines, pools, settings.dimensions, settings.accounts)

    for name, reader in project.readers.items():
        if name in names:
            tables[name] = reader.read([period], posted_to)
    return tables


def _month_before(project: Project, period: str) -> Inputs | None:
    before = calendar.shifted(period, -1)
    tables = _tables(project, before, ["allocations", "pools"])
    sound = len(tables["allocations"].rows) and not tables["allocations"].problems
    return Inputs(before, tables) if sound else None


def _history(
    project: Project, inputs: Inputs, settings: Settings, covers: Callable[[str], bool]
) -> dict[str, Table]:
    """Each pool's latest earlier periods with actuals, as many as its sites use and no others."""
    depths = {
        name: max((site.periods_of_history for site in stack.sites), default=0)
        for name, stack in settings.stacks.items()
    }
    if not any(depths.values()) or "actuals" not in project.readers:
        return {}
    names = inputs.pools()
    wanted = pd.Series([depths[name] for name in settings.assign(names, inputs.period)], names)
    wanted = wanted[wanted > 0]
    wanted = wanted.loc[list(filter(covers, wanted.index))]
    earlier = [each for each in project.readers["actuals"].periods() if each < inputs.period]
    if len(wanted) and not earlier:
        # Reading any period says why, if the actuals are missing or cannot be read.
        unread = project.readers["actuals"].read([calendar.shifted(inputs.period, -1)])
        return {"past_actuals": _of_pools(unread, wanted.index)}
    found: dict[str, list[Table]] = {"past_actuals": [], "past_allocations": []}
    while len(wanted) and earlier:
        # No pool can get more than it wants from this many periods.
        count = int(wanted.min())
        earlier, window = earlier[:-count], earlier[-count:]
        actuals, modelled = (project.readers[n].read(window) for n in ("actuals", "allocations"))
        strays = without_a_line(actuals, modelled.rows, settings.dimensions)
        actuals = _of_pools(actuals, wanted.index)
        dates = actuals.rows[["pool", "period"]].drop_duplicates()
        predictions = _of_pools(modelled, wanted.index)
        used = keys.lookup(predictions.rows, dates, ["pool", "period"]) >= 0
        found["past_actuals"].append(replace(actuals, notes=(*actuals.notes, *strays)))
        found["past_allocations"].append(
            replace(predictions, rows=predictions.rows[used], notes=())
        )
        wanted = wanted - dates["pool"].astype("str").value_counts().reindex(
            wanted.index, fill_value=0
        )
        wanted = wanted[wanted > 0]
    return {role: stacked(tables) for role, tables in found.items() if tables}


def _of_pools(table: Table, pools: pd.Index) -> Table:
    columns = table.rows.columns.difference(["variance", "min", "max", "fixed"], sort=False)
    rows = table.rows.loc[keys.among(table.rows["pool"], pools), columns]
    problems, notes = (
        tuple(each for each in said if each.pool is None or each.pool in pools)
        for said in (table.problems, table.notes)
    )
    return replace(table, rows=rows.reset_index(drop=True), problems=problems, notes=notes)
