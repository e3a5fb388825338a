"""Raises the doubts about a file that depend on the settings, other inputs or earlier periods."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

import pandas as pd

from tieout.reading.doubts.names import (
    keys_alike,
    misspelt_filters,
    misspelt_pools,
    misspelt_sources,
)
from tieout.reading.doubts.percentages import percentages_short
from tieout.reading.doubts.period_before import CUT_SHORT
from tieout.reading.inputs.allocations import AllocationsReader
from tieout.reading.inputs.driver import DriverReader, driver_options
from tieout.reading.inputs.reader import PostedRows, Reader
from tieout_transforms.assembly.driver_lines import pools_by_stack, rows_taken
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem

_ACCEPTABLE = frozenset({CUT_SHORT})
"""The codes of the problems that `--accept` lets a pool past."""


def with_cross_checks(
    inputs: Inputs, readers: Mapping[str, Reader], settings: Settings, posted: PostedRows
) -> Inputs:
    """Returns the inputs with a problem added for each doubt. No row or figure is changed."""
    tables, period = dict(inputs.tables), inputs.period

    def add(role: str, problems: Iterable[Problem]) -> None:
        if role in tables and (found := tuple(problems)):
            tables[role] = replace(tables[role], problems=(*tables[role].problems, *found))

    lines, totals = (inputs.rows(role, settings.dimensions) for role in ("allocations", "pools"))
    # Every line must be in the units list, so none can be a total.
    if "units" not in tables:
        if isinstance(reader := readers.get("allocations"), AllocationsReader):
            tables["allocations"] = reader.doubted(
                tables["allocations"], totals, settings, period, posted
            )
        if "drivers" in tables:
            tables["drivers"] = _drivers_doubted(tables["drivers"], readers, period, posted)
    if "drivers" in tables:
        add("drivers", _against_stacks(tables["drivers"].rows, lines, readers, settings, period))
    for name in settings.dimensions:
        real = keys.distinct(inputs.rows("units", settings.dimensions), name).tolist()
        if settings.entities and settings.entities.dimension == name:
            real += settings.entities.currencies
        remedy = "If not, list both in `units`, or in `not_totals`."
        add("allocations", keys_alike(lines, name, real, remedy))
    declared = [
        *settings.pools,
        *(readers["pools"].spec.options.accounts if "pools" in readers else ()),
    ]
    add("pools", keys_alike(totals, "pool", declared, "If not, give each a table under [pools]."))
    add("allocations", misspelt_sources(settings, lines))
    if settings.pools or any(stack.pools for stack in settings.stacks.values()):
        extract = readers["pools"].spec.options.accounts if "pools" in readers else {}
        known = chain(extract, _pools_before(readers, period, posted))
        add("allocations", misspelt_pools(settings, period, inputs.pools(), known))
    return replace(inputs, tables=tables)


def with_accepted(inputs: Inputs, pools: Collection[str]) -> Inputs:
    """Turns the problems that `--accept` lets these pools past into warnings."""
    tables = dict(inputs.tables)
    for role, table in inputs.tables.items():
        past = [each for each in table.problems if each.code in _ACCEPTABLE and each.pool in pools]
        if past:
            others = tuple(each for each in table.problems if each not in past)
            tables[role] = replace(
                table, problems=others, notes=(*table.notes, *map(_let_through, past))
            )
    return replace(inputs, tables=tables)


def _let_through(problem: Problem) -> Problem:
    return replace(problem, message=f"{problem.message} It was let through.")


def _drivers_doubted(
    table: Table, readers: Mapping[str, Reader], period: str, posted: PostedRows
) -> Table:
    problems, notes = list(table.problems), list(table.notes)
    for name in keys.distinct(table.rows, "driver"):
        if isinstance(reader := readers.get(f"drivers.{name}"), DriverReader):
            rows = table.rows[keys.has(table.rows, "driver", name)].reset_index(drop=True)
            records = tuple(each for each in table.records if each.input == reader.spec.key)
            own = reader.doubted(Table(rows, records=records), period, posted)
            problems, notes = [*problems, *own.problems], [*notes, *own.notes]
    return replace(table, problems=tuple(problems), notes=tuple(notes))


def _against_stacks(
    drivers: pd.DataFrame,
    lines: pd.DataFrame,
    readers: Mapping[str, Reader],
    settings: Settings,
    period: str,
) -> Iterator[Problem]:
    """Yields the doubts about each driver that depend on the stacks which use it."""
    for name in pools_by_stack(keys.distinct(lines, "pool"), settings, period):
        stack = settings.stacks[name]
        for driver in stack.drivers:
            if not len(rows := drivers[keys.has(drivers, "driver", driver)]):
                continue
            yield from misspelt_filters(name, stack, rows)
            reader = readers.get(f"drivers.{driver}")
            if reader and not (stack.states_sum or driver_options(reader).sum_to):
                yield from percentages_short(driver, rows, rows_taken(rows, stack))


def _pools_before(readers: Mapping[str, Reader], period: str, posted: PostedRows) -> Iterator[str]:
    """Yields the previous period's pools, reading them only when they are asked for."""
    reader = readers.get("pools") or readers["allocations"]
    for before in islice(reader.periods_before(period), 1):
        written = reader.source_for(before).rows([before])
        for table in filter(None, [written, posted(before, reader.name)]):
            yield from keys.distinct(table.rows, "pool")
