"""Gathers what one period's close reads: its own rows, its history and the month before."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from tieout.close.request import Request
from tieout.ledger.store import Ledger
from tieout.reading.reader import Reader
from tieout_transforms.config import calendar
from tieout_transforms.config.options import unknown
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.actuals import without_a_line
from tieout_transforms.inputs.book import Inputs
from tieout_transforms.inputs.roles import INPUTS
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal.build import accounts_posted_to
from tieout_transforms.problems import Refused, UsageError

Readers = Mapping[str, Reader]


def gather(
    readers: Readers,
    settings: Settings,
    request: Request,
    posted: Collection[str],
    ledger: Ledger | None,
) -> Inputs:
    """The inputs of the pools that a run asks for. `posted` are those that stand already."""
    inputs = read_inputs(readers, settings, request.period, request.covers)
    last = month_before(readers, settings, request.period)
    if last is None and ledger:
        # They only inform warnings, and `verify` reports any damage.
        with suppress(Refused):
            before = ledger.standing(calendar.shifted(request.period, -1))
            last = before.inputs("allocations", "pools")
    inputs = replace(inputs, last=last)
    if not (request.is_partial or request.accept):
        return inputs
    late = _awaited(ledger, request) if ledger and request.is_partial else []
    return _selected(
        replace(inputs, totalled=_totalled(inputs, settings)), request, [*posted, *late]
    )


def read_inputs(
    readers: Readers,
    settings: Settings,
    period: str,
    covers: Callable[[str], bool] = lambda _: True,
) -> Inputs:
    """A period's rows, and the history of those of its pools that the run `covers`."""
    inputs = Inputs(period, _tables(readers, settings, period, set(INPUTS) - {"actuals"}))
    return replace(inputs, tables={**inputs.tables, **_history(readers, inputs, settings, covers)})


def month_before(readers: Readers, settings: Settings, period: str) -> Inputs | None:
    before = calendar.shifted(period, -1)
    tables = _tables(readers, settings, before, ["allocations", "pools"])
    lines = tables.get("allocations")
    return Inputs(before, tables) if lines and len(lines.rows) and not lines.problems else None


def _tables(
    readers: Readers, settings: Settings, period: str, names: Collection[str]
) -> dict[str, Table]:
    """Allocations come first, since an extract's pools leave out the accounts that they use."""
    tables: dict[str, Table] = {}

    def posted_to(pools: pd.DataFrame) -> set[str]:
        lines = Inputs(period, tables).rows("allocations", settings.dimensions)
        return accounts_posted_to(lines, pools, settings.dimensions, settings.accounts)

    for name in INPUTS:
        if name in names and name in readers:
            tables[name] = readers[name].read([period], posted_to)
    return tables


def _history(
    readers: Readers, inputs: Inputs, settings: Settings, covers: Callable[[str], bool]
) -> dict[str, Table]:
    """Each pool's latest earlier periods with actuals, as many as its sites use and no others."""
    depths = {name: stack.periods_of_history for name, stack in settings.stacks.items()}
    if not any(depths.values()) or not readers.keys() >= {"actuals", "allocations"}:
        return {}
    names = inputs.pools()
    wanted = pd.Series([depths[name] for name in settings.assign(names, inputs.period)], names)
    wanted = wanted[wanted > 0]
    wanted = wanted.loc[list(filter(covers, wanted.index))]
    earlier = [each for each in readers["actuals"].periods() if each < inputs.period]
    if len(wanted) and not earlier:
        # Reading any period says why, if the actuals are missing or cannot be read.
        return {"past_actuals": readers["actuals"].read([inputs.period]).of_pools([])}
    found: dict[str, list[Table]] = {"past_actuals": [], "past_allocations": []}
    while len(wanted) and earlier:
        # No pool can get more than it wants from this many periods.
        count = int(wanted.min())
        earlier, window = earlier[:-count], earlier[-count:]
        actuals, modelled = (readers[name].read(window) for name in ("actuals", "allocations"))
        strays = without_a_line(actuals, modelled.rows, settings.dimensions)
        actuals = replace(actuals, notes=(*actuals.notes, *strays)).of_pools(wanted.index)
        dates = actuals.rows[["pool", "period"]].drop_duplicates()
        rows = modelled.rows.drop(columns=["variance", "min", "max", "fixed"], errors="ignore")
        rows = rows[keys.lookup(rows, dates, ["pool", "period"]) >= 0]
        found["past_actuals"].append(actuals)
        found["past_allocations"].append(
            replace(modelled, rows=rows, notes=()).of_pools(wanted.index)
        )
        got = dates["pool"].astype("str").value_counts().reindex(wanted.index, fill_value=0)
        wanted = (wanted - got)[wanted > got]
    return {role: Table.stacked(tables) for role, tables in found.items() if tables}


def _awaited(ledger: Ledger, request: Request) -> list[str]:
    """The pools that are outstanding, and those of the month before that the run leaves out."""
    history, late = ledger.history(), []
    if request.excepted:
        before = ledger.standing(calendar.shifted(request.period, -1), history)
        with suppress(Refused):  # `verify` reports the damage, which is not this month's
            late = [*before.position.outstanding, *before.pools["pool"]]
    late = [pool for pool in late if keys.matches(pool, request.excepted)]
    return [*ledger.standing(request.period, history).position.outstanding, *late]


def _totalled(inputs: Inputs, settings: Settings) -> frozenset[str]:
    """The pools that have a total, given or predicted. Rows of a model may outlive a pool."""
    names = inputs.pools()
    stacks = settings.assign(names, inputs.period)
    predicted = [name for name, stack in settings.stacks.items() if stack.total == "predicted"]
    given = keys.used(keys.text(inputs.rows("pools", settings.dimensions), "pool"))
    return frozenset([*given, *names[stacks.isin(predicted)]])


def _selected(inputs: Inputs, request: Request, in_ledger: list[str]) -> Inputs:
    """Leaves out the pools that were not asked for. A name that matches none is a slip."""
    present = inputs.pools().tolist()
    if not present:
        return inputs
    # A late pool may have no row in either file yet, but it had some last month.
    awaited = [
        pool
        for pool in (inputs.last.pools().tolist() if inputs.last else [])
        if keys.matches(pool, request.excepted)
    ]
    known = sorted({*present, *awaited, *in_ledger})
    named = (*request.pools, *request.excepted)
    strangers = [name for name in named if not any(keys.matches(pool, [name]) for pool in known)]
    for name in [*strangers, *(name for name in request.accept if name not in known)]:
        raise UsageError(f"{request.period}: {unknown('pool', name, known)}")
    if not any(map(request.covers, known)):
        raise UsageError(f"--pool and --except leave no pool of {request.period} to close.")
    return inputs.without([pool for pool in known if not request.covers(pool)])
