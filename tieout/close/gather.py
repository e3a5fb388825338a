"""Reads everything that one period's close needs: its own rows, its history and the previous
period."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice

import numpy as np
import pandas as pd

from tieout.close.adjustment_periods import shares_period_for, with_borrowed_shares
from tieout.close.balances import accounts_used_in_year
from tieout.close.cross_checks import with_accepted, with_cross_checks
from tieout.close.drivers import StackDrivers
from tieout.close.overrides import in_force
from tieout.close.pool_selection import chosen_inputs
from tieout.close.request import Request
from tieout.close.successors import Successors
from tieout.close.true_up_spans import TrueUpYear
from tieout.close.true_ups import with_sums_so_far
from tieout.ledger.ledger import Ledger
from tieout.ledger.standing import Posted, Standing
from tieout.open_project import OpenProject
from tieout.reading.inputs.allocations import AllocationsReader
from tieout.reading.inputs.pools import PoolsReader, TotalsContext
from tieout.reading.inputs.reader import Reader
from tieout.reading.inputs.year_to_date import with_idle_pools
from tieout.reading.tables.total_labels import reading_as_total
from tieout_transforms.assembly.driver_lines import pools_by_stack, with_driver_lines
from tieout_transforms.assembly.receivers import (
    receivers_of,
    with_late_receivers,
    with_stated_sources,
)
from tieout_transforms.by_account.split import flows_by_account
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.actuals import unmatched_actuals
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.roles import FLOWS_BY_ACCOUNT, INPUTS
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal.accounts import accounts_posted_to
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Refused, UsageError

Readers = Mapping[str, Reader]
Covers = Callable[[str], bool]
"""Tells whether a run covers a pool."""
_NO_LEDGER = TotalsContext()


def _all(pool: str) -> bool:
    return True


def gather(
    project: OpenProject,
    request: Request,
    posted: Posted,
    ledger: Ledger | None,
    year: TrueUpYear,
    afresh: Collection[str] = (),
) -> Inputs:
    """Returns the inputs of the pools that a run asks for.

    `afresh` are the pools whose true-up must start from the ledger as it is now.
    """
    project = project.at(request.period)
    readers, settings, calendar = project.readers, project.settings, project.calendar
    # In a cascade, any pool may turn out to be needed.
    covers = _all if settings.cascade else request.covers
    late = bool(request.excepted)
    context = context_of(project, request.period, ledger)
    if lender := shares_period_for(project, request.period):
        own = {name: each for name, each in readers.items() if name != "allocations"}
        inputs = read_inputs(own, settings, request.period, covers, context)
        lending = project.at(lender)
        read = partial(read_inputs, lending.readers, lending.settings, context=context)
        inputs = with_borrowed_shares(lender, inputs, project, ledger, read)
    else:
        inputs = read_inputs(readers, settings, request.period, covers, context, late=late)
    inputs = _with_past_rates(with_accepted(inputs, request.accept), readers, context)
    inputs = with_sums_so_far(inputs, year, afresh)
    if settings.accounts.natural and settings.cascade and ledger and len(posted.pools):
        inputs = _with_flows_by_account(inputs, ledger.standing(request.period))
    before = calendar.before(request.period)
    last = earlier_inputs(project, before, context)
    if last is None and ledger and before:
        # They only inform warnings, and `verify` reports any damage.
        with suppress(Refused):
            last = ledger.standing(before).inputs("allocations", "pools")
    last = last and _under_successors(last, inputs, settings)
    inputs = replace(inputs, last=last, settings=project.input_settings)
    if before and calendar.is_fiscal:
        days = [(calendar.end(p) - calendar.start(p)).days + 1 for p in (inputs.period, before)]
        inputs = replace(inputs, length_ratio=days[0] / days[1])
    if settings.cascade and last and request.excepted:
        inputs = with_late_receivers(inputs, last, settings, request.excepted)
    if request.is_partial or request.accept:
        return chosen_inputs(inputs, settings, request, posted, ledger, before)
    return inputs


def _under_successors(last: Inputs, inputs: Inputs, settings: Settings) -> Inputs:
    """Gives the period before today's units, so that a planned merger is no change to warn of."""
    successors = Successors.of(
        inputs.tables.get("units"), inputs.period, settings.dimensions, settings.entity_dimension
    )
    if not (successors and "allocations" in last.tables):
        return last
    lines = _with_successors(last.tables["allocations"], successors, settings, inputs.period)
    return replace(last, tables={**last.tables, "allocations": lines})


def _with_flows_by_account(inputs: Inputs, standing: Standing) -> Inputs:
    """Adds what the posted pools charged each other by natural account, for those that stay."""
    present = inputs.pools()
    journal, cells = standing.journal(present), standing.cells(present)
    if journal is None or cells is None:
        return inputs
    flows = Table(flows_by_account(journal, cells))
    return replace(inputs, tables={**inputs.tables, FLOWS_BY_ACCOUNT: flows})


def _with_past_rates(inputs: Inputs, readers: Readers, context: TotalsContext) -> Inputs:
    """Adds the previous period's rates, if they can be read, for comparison with this period's."""
    reader = readers.get("rates")
    past = next(reader.tables_before(inputs.period, context.posted), None) if reader else None
    if past is None or past.problems or not len(past.rows):
        return inputs
    return replace(
        inputs, tables={**inputs.tables, "past_rates": Table(past.rows, files=past.files)}
    )


def context_of(project: OpenProject, period: str, ledger: Ledger | None) -> TotalsContext:
    """Returns what the readers need to know of the project and its ledger.

    Damage is ignored here.
    """
    exported_as = [each.account for each in project.file.export.layouts.values() if each.accounts]
    if ledger is None:
        return TotalsContext(exported_as=exported_as)

    def rows(period: str, role: str) -> Table | None:
        with suppress(Refused):
            kept = ledger.standing(period).inputs(role)
            return kept.tables[role] if kept else None
        return None

    @cache
    def posted_to(*centres: str) -> JournalAccounts:
        return accounts_used_in_year(ledger.standing(period), project.calendar, centres)

    return TotalsContext(lambda pools, centres: posted_to(*centres), rows, exported_as)


def period_inputs(project: OpenProject, period: str) -> Inputs:
    """Returns the inputs of all of a period's pools, using the ledger to settle doubts.

    A pool that has no row is not added for its true-up unless it is posted so, as it may be late.
    """
    project, context = project.at(period), context_of(project, period, project.ledger)
    inputs = read_inputs(project.readers, project.settings, period, context=context)
    year = TrueUpYear.of(project, period, project.ledger)
    return with_sums_so_far(inputs, year, adds_pools=False)


def read_inputs(
    readers: Readers,
    settings: Settings,
    period: str,
    covers: Covers = _all,
    context: TotalsContext = _NO_LEDGER,
    *,
    late: bool = False,
) -> Inputs:
    """Reads a period's tables, with the drivers and history of the pools in this run.

    `covers` tests whether a pool is in the run. If `late` is true, one of several sources may have
    no file yet.
    """
    readers, tables = readers_with_units(readers, period)
    if isinstance(lines := readers.get("allocations"), AllocationsReader):
        tables["allocations"] = lines.for_close(period, some_are_late=late)
    names = set(INPUTS) - {"actuals"}
    tables = _read_tables(readers, settings, period, names, covers, tables, context)
    inputs = with_cross_checks(Inputs(period, tables), readers, settings, context.posted)
    if settings.cascade:
        inputs = replace(
            inputs, tables={**inputs.tables, "receivers": receivers_of(inputs, settings)}
        )
    return with_history(readers, settings, inputs, covers)


def readers_with_units(readers: Readers, period: str) -> tuple[Readers, dict[str, Table]]:
    """Tells the readers which names are real units, and returns them with the units table.

    A file that is also the units list cannot vouch for its own rows.
    """
    if "units" not in readers:
        return readers, {}
    units, own = readers["units"].read([period]), readers["units"].spec
    names = (keys.distinct(units.rows, dimension) for dimension in own.dimensions)
    listed = frozenset(chain.from_iterable(map(reading_as_total, names)))
    told = {
        key: reader.knowing(listed)
        for key, reader in readers.items()
        if reader.name in ("allocations", "actuals", "drivers")
        and (reader.spec.where, reader.spec.options.sheet) != (own.where, own.options.sheet)
    }
    return {**readers, **told}, {"units": units}


def earlier_inputs(
    project: OpenProject, before: str | None, context: TotalsContext = _NO_LEDGER
) -> Inputs | None:
    """Returns the lines and totals of the period before, if there is one and it can be read."""
    if before is None:
        return None
    with suppress(UsageError):  # two stacks that name one of its pools are that month's fault
        own, context = project.at(before), replace(context, checks_rows=False)
        (readers, units), names = readers_with_units(own.readers, before), ["allocations", "pools"]
        tables = _read_tables(readers, own.settings, before, names, _all, units, context)
        lines, drivers = tables.get("allocations"), tables.get("drivers")
        inputs = Inputs(before, tables)
        # A driver that could not be worked out leaves its pools without lines.
        lined = keys.distinct(inputs.rows("allocations", ()), "pool")
        if drivers and drivers.problems and len(inputs.pools().difference(lined)):
            return None
        return inputs if lines and len(lines.rows) and not lines.problems else None
    return None


def _read_tables(
    readers: Readers,
    settings: Settings,
    period: str,
    names: Collection[str],
    covers: Covers,
    read: Mapping[str, Table],
    context: TotalsContext,
) -> dict[str, Table]:
    """Reads the inputs with these names, except those already `read`.

    Allocations come first, because an extract's pools must leave out the accounts that they post
    to.
    """
    tables: dict[str, Table] = {}
    successors = Successors.of(
        read.get("units"), period, settings.dimensions, settings.entity_dimension
    )
    drivers = StackDrivers(readers, settings, period, context.posted, successors)

    def with_lines_of(pools: pd.Index) -> tuple[Table, Collection[str]]:
        """Returns the allocations with these pools' driver lines, and the stacks that gave some."""
        by_stack = pools_by_stack(pools, settings, period)
        own = {name: drivers.of_stack(name) for name in by_stack}
        return with_driver_lines(tables.get("allocations"), own, by_stack, settings, period), own

    def posted_to(pools: pd.DataFrame, centres: Sequence[str]) -> JournalAccounts:
        lines, _ = with_lines_of(keys.distinct(pools, "pool"))
        sources = with_stated_sources(pools, settings)
        own = accounts_posted_to(lines.rows, sources, settings, centres)
        own |= context.posted_to(pools, centres)
        return own | {(theirs(ours), *at) for theirs in context.exported_as for ours, *at in own}

    for name in (name for name in INPUTS if name in names and name in readers):
        if isinstance(reader := readers[name], PoolsReader):
            tables[name] = reader.totals(period, replace(context, posted_to=posted_to))
            if settings.cascade and tables[name].files:
                tables[name] = with_idle_pools(tables[name], reader.spec.options, settings.pools)
        else:
            tables[name] = read.get(name) or reader.read([period])
        if name == "allocations" and successors:
            tables[name] = _with_successors(tables[name], successors, settings, period)
    if "units" in tables and successors:
        problems = (*tables["units"].problems, *successors.problems)
        tables["units"] = replace(tables["units"], problems=problems)
    if "overrides" in tables:
        tables["overrides"] = in_force(tables["overrides"], period, readers["overrides"].calendar)

    has_drivers = any(stack.driver for stack in settings.stacks.values())
    chosen = list(filter(covers, Inputs(period, tables).pools())) if has_drivers else []
    if chosen and (found := with_lines_of(pd.Index(chosen, dtype="str")))[1]:
        kept = drivers.tables(found[1], lambda: posted_to(tables["pools"].rows, ()))
        tables |= {"allocations": found[0], **kept}
        if settings.cascade and any(stack.blend for stack in settings.stacks.values()):
            receivers = receivers_of(Inputs(period, tables), settings).rows
            tables["allocations"] = drivers.within_cascade(found[0], receivers)
    return tables


def _with_successors(
    lines: Table, successors: Successors, settings: Settings, period: str
) -> Table:
    """Adds closed units' allocations to their successors', where the pool's figures can be
    added."""
    pools = keys.distinct(lines.rows, "pool")
    reads = [settings.stacks[name].reads for name in settings.assign(pools, period)]
    if not len(others := pools[~np.isin(reads, ["money", "shares"])]):
        return successors.applied_to(lines, "amount", "pool")
    # Logits and particular solutions stay as they are, and a closed unit among them is refused.
    added = successors.applied_to(lines.of_pools(others, kept=False), "amount", "pool")
    return Table.stacked([added, replace(lines.of_pools(others), records=())])


def with_history(
    readers: Readers, settings: Settings, inputs: Inputs, covers: Covers = _all
) -> Inputs:
    """Adds each pool's latest earlier periods with actuals, as many as its sites use."""
    depths = {name: stack.periods_of_history for name, stack in settings.stacks.items()}
    if not any(depths.values()) or not readers.keys() >= {"actuals", "allocations"}:
        return inputs
    names = inputs.pools()
    wanted = pd.Series([depths[name] for name in settings.assign(names, inputs.period)], names)
    wanted = wanted[wanted > 0]
    wanted = wanted.loc[list(filter(covers, wanted.index))]
    calendar = readers["actuals"].calendar
    # Each period may cost a query, so no more are looked for than are wanted.
    earlier = (
        each
        for each in readers["actuals"].periods_back(inputs.period)
        if each < inputs.period and not calendar.is_adjustment(each)
        if calendar.has(each) or not calendar.is_fiscal
    )
    found: dict[str, list[Table]] = {"past_actuals": [], "past_allocations": []}
    # No pool can get more than it wants from this many periods.
    while len(wanted) and (window := sorted(islice(earlier, int(wanted.min())))):
        actuals, modelled = (readers[name].read(window) for name in ("actuals", "allocations"))
        strays = unmatched_actuals(actuals, modelled.rows, settings.dimensions)
        actuals = replace(actuals, notes=(*actuals.notes, *strays)).of_pools(wanted.index)
        dates = actuals.rows[["pool", "period"]]
        dates = dates.iloc[keys.runs_of(dates, ["pool", "period"])[:-1]].drop_duplicates()
        rows = modelled.rows.drop(columns=["variance", "min", "max", "fixed"], errors="ignore")
        rows = rows[keys.lookup(rows, dates, ["pool", "period"]) >= 0]
        found["past_actuals"].append(actuals)
        found["past_allocations"] += [replace(modelled, rows=rows, notes=()).of_pools(wanted.index)]
        got = dates["pool"].astype("str").value_counts().reindex(wanted.index, fill_value=0)
        wanted = (wanted - got)[wanted > got]
    if len(wanted) and not found["past_actuals"]:
        # Reading any period says why, if the actuals are missing or cannot be read.
        found["past_actuals"].append(readers["actuals"].read([inputs.period]).of_pools([]))
    past = {role: Table.stacked(tables) for role, tables in found.items() if tables}
    return replace(inputs, tables={**inputs.tables, **past})
