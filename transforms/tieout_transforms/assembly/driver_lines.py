"""Turns a driver, such as a headcount table, into the lines of each pool that is shared by it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.roles import roles
from tieout_transforms.inputs.tables import (
    DRIVER,
    MERGED,
    PERCENT,
    ROW_NUMBER,
    SOURCE_FILE,
    UNREADABLE,
    VOUCHED,
    Table,
    row_location,
)
from tieout_transforms.problems import Problem, problems_from


def pools_by_stack(pools: pd.Index, settings: Settings, period: str) -> dict[str, pd.Index]:
    """Returns the pools that are shared by a driver, grouped by the name of their stack."""
    driven = [name for name, stack in settings.stacks.items() if stack.driver]
    stacks = settings.assign(pools, period) if driven else None
    return {name: own for name in driven if len(own := pools[np.asarray(stacks == name)])}


def with_driver_lines(
    allocations: Table | None,
    drivers: Mapping[str, Table],
    pools: Mapping[str, pd.Index],
    settings: Settings,
    period: str,
) -> Table:
    """Returns the allocations, plus a line for each driver row that each pool's stack takes.

    Both `drivers` and `pools` are by the name of the stack.
    """
    parts = [allocations or Table.empty(roles(settings.dimensions)["allocations"].required)]
    for name, own in pools.items():
        stack = settings.stacks[name]
        table, driver = drivers[name], stack.driver_name(name)
        taken = rows_taken(table.rows, stack)
        rows = table.rows.filter(
            [
                *settings.dimensions,
                "value",
                SOURCE_FILE,
                ROW_NUMBER,
                UNREADABLE,
                PERCENT,
                VOUCHED,
                MERGED,
            ]
        )
        rows = rows[taken].rename(columns={"value": "amount"})
        count = len(rows) * len(own)
        lines = rows.take(np.tile(np.arange(len(rows)), len(own))).assign(
            pool=keys.from_codes(np.repeat(np.arange(len(own)), len(rows)), own),
            period=keys.constant(period, count),
            **{DRIVER: keys.constant(driver, count)},
        )
        # A blend's filters have been judged on each of its parts.
        judged = table if len(table.rows) and not stack.blend else None
        problems, notes = filter_faults(judged.rows, name, driver, stack) if judged else ([], [])
        problems += _given_twice(allocations, own, driver)
        parts.append(
            Table(lines.reset_index(drop=True), tuple(problems), tuple(notes), table.files)
        )
    # A row of a pool with a driver is refused once, and not again as given twice.
    if allocations and any(problem.pool for part in parts[1:] for problem in part.problems):
        driven = keys.union(list(pools.values()))
        parts[0] = replace(allocations, rows=allocations.of_pools(driven, kept=False).rows)
    return Table.stacked(parts)


def rows_taken(rows: pd.DataFrame, stack: Stack) -> Mask:
    """Returns which rows of its driver a stack takes, by its `only` and `exclude`."""
    taken = np.ones(len(rows), bool)
    for dimension, patterns in stack.only.items():
        values = keys.text(rows, dimension)
        taken &= keys.matching(values, patterns) | values.isna()
    for dimension, patterns in stack.exclude.items():
        taken &= ~keys.matching(keys.text(rows, dimension), patterns)
    return taken


def filter_faults(
    rows: pd.DataFrame, name: str, driver: str, stack: Stack
) -> tuple[list[Problem], list[Problem]]:
    """Returns the refusals and the warnings that a stack's filters give on one driver's rows."""
    faults, doubts = [], []
    for setting, filters in (("only", stack.only), ("exclude", stack.exclude)):
        for dimension, patterns in filters.items():
            values = keys.distinct(rows, dimension).tolist()
            unmatched = [value for value in values if not keys.matches(value, patterns)]
            for pattern in patterns:
                about = f"{pattern!r}, in `{setting}` of the stack {name},"
                escaped = pattern.replace("[", "[[]")
                if near := next((v for v in unmatched if keys.nearly_matches(v, escaped)), None):
                    faults.append(
                        f"{about} misses {near!r} of {driver} only by capitals or by its "
                        "name. Correct the pattern."
                    )
                elif not any(keys.matches(value, [pattern]) for value in values):
                    doubts.append(f"{about} matches no {dimension} of {driver}.")
    problems = problems_from(faults, "pattern_nearly_matches")
    if not rows_taken(rows, stack).any():
        message = f"The stack {name} takes no row of {driver}. Check its filters."
        problems.append(Problem(message, code="filters_take_nothing"))
    return problems, problems_from(doubts, "pattern_matches_nothing")


def _given_twice(allocations: Table | None, pools: pd.Index, driver: str) -> Iterator[Problem]:
    if allocations is None:
        return
    rows = allocations.rows
    firsts = rows["pool"][keys.is_in(rows["pool"], pools)].drop_duplicates()
    for row, pool in zip(firsts.index, firsts, strict=True):
        yield Problem(
            f"{row_location(rows, row)}: the pool {pool} has rows in the allocations, and its "
            f"stack has the driver {driver}. Remove the rows, or give the pool another "
            "stack.",
            pool,
            code="lines_and_driver",
        )
