"""Blends several drivers into one: the weighted mean of each unit's shares of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from tieout.reading.inputs.driver import labelled
from tieout.reading.tables.exact_sums import exact_sums
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.assembly.driver_lines import filter_faults, rows_taken
from tieout_transforms.assembly.routing import route_lines
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.period_data import LEFT_OUT, ByPool
from tieout_transforms.inputs.roles import roles
from tieout_transforms.inputs.tables import (
    DRIVER,
    ROW_NUMBER,
    SOURCE_FILE,
    UNREADABLE,
    Table,
    row_location,
)
from tieout_transforms.problems import Problem, join_names


def blended(
    parts: Mapping[str, Table],
    name: str,
    stack: Stack,
    dimensions: Sequence[str],
    left_out: pd.DataFrame | None = None,
) -> Table:
    """Returns the blend of a stack's drivers, in which the units' values add up to 100.

    `name` is the stack's. Shares are taken after its filters, and are exact fractions. The units
    that are `left_out` count towards no driver's whole, and their values come on top of the 100.
    """
    problems, notes, shares = list[Problem](), list[Problem](), list[pd.DataFrame]()
    all_weights = sum(map(Fraction, stack.blend.values()))
    for driver, table in parts.items():
        if table.problems:
            continue
        refusals, warnings = filter_faults(table.rows, name, driver, stack)
        rows = table.rows[rows_taken(table.rows, stack)]
        problems += [*refusals, *unusable_rows(rows, driver, dimensions)]
        notes += warnings
        values = numbers.read_fractions(rows["value"])
        counted = values
        if left_out is not None:
            counted = list(compress(values, keys.lookup(rows, left_out, dimensions) < 0))
        if whole := sum(counted):
            factor = 100 * Fraction(stack.blend[driver]) / all_weights / whole
            own = rows.filter([*dimensions, SOURCE_FILE, ROW_NUMBER])
            shares.append(own.assign(value=np.array([each * factor for each in values], object)))
        elif len(rows) and not any(counted):
            problems.append(
                Problem(
                    f"{row_location(rows, 0)}: the driver {driver} is zero for every unit that the "
                    f"stack {name} may charge, so it has no shares to blend. Correct it, or take "
                    f"it out of `driver` in [stacks.{name}].",
                    code="blend_part_zero",
                )
            )
    if problems or len(shares) < len(parts):
        return Table.empty(roles(dimensions)["drivers"].required, *problems)

    rows = keys.concat_frames(shares)
    first, unit = keys.group_rows(rows, dimensions)
    sums = exact_sums(rows["value"], unit, len(first))
    files = {path: digest for table in parts.values() for path, digest in table.files.items()}
    table = Table(
        rows.take(first).reset_index(drop=True).assign(value=sums), (), tuple(notes), files
    )
    labels = [str(each.rows["label"].iloc[0]) for each in parts.values()]
    return labelled(table, stack.driver_name(name), f"parts by {join_names(labels)}")


def blended_by_pool(
    lines: Table,
    pools: pd.Index,
    parts: Mapping[str, Table],
    name: str,
    settings: Settings,
    receivers: pd.DataFrame,
) -> Table:
    """Returns the lines, with a blend of its own for each of `pools` that the cascade leaves some
    lines out of."""
    at = np.flatnonzero(
        keys.is_in(lines.rows["pool"], pools) & ~keys.text(lines.rows, DRIVER).isna()
    )
    if settings.cascade is None or not len(at):
        return lines
    own, dimensions = lines.rows.take(at), settings.dimensions
    offsets = keys.runs_of(own, ["pool"])
    routed = route_lines(ByPool(own, offsets), receivers, settings.cascade, dimensions)
    amounts, problems = lines.rows["amount"].to_numpy(object, copy=True), list(lines.problems)
    for start, stop in pairwise(offsets.tolist()):
        rows = routed.rows.iloc[start:stop]
        if 0 < len(left_out := rows[rows[LEFT_OUT]]) < len(rows):
            blend = blended(parts, name, settings.stacks[name], dimensions, left_out)
            problems += (replace(each, pool=rows["pool"].iloc[0]) for each in blend.problems)
            if not blend.problems:
                unit = keys.lookup(rows, blend.rows, dimensions)
                amounts[at[start:stop]] = blend.rows["value"].to_numpy(object)[unit]
    return replace(lines, rows=lines.rows.assign(amount=amounts), problems=tuple(problems))


def unusable_rows(rows: pd.DataFrame, driver: str, dimensions: Sequence[str]) -> Iterator[Problem]:
    """Refuses the rows of a driver that cannot be added to others, being empty or given twice."""
    first = keys.lookup(rows, rows, dimensions)
    is_empty = ~np.isfinite(numbers.floats(rows["value"])) & ~UNREADABLE.of(rows)
    for row in np.flatnonzero(is_empty)[:MOST_PROBLEMS].tolist():
        fault = f"the driver {driver} has no value. Give a number, and 0 where there is nothing."
        yield Problem(f"{row_location(rows, row)}: {fault}", code="amounts_finite")
    for row in np.flatnonzero(first != np.arange(len(rows)))[:MOST_PROBLEMS].tolist():
        yield Problem(
            f"{row_location(rows, row)}: {keys.label(rows, row, dimensions)} is already given at "
            f'{row_location(rows, first[row])}. Remove one of the rows, or set aggregate = "sum" '
            f"in [drivers.{driver}].",
            code="keys_unique",
        )
