"""What the pools were divided by: their drivers, and the lines that a cascade left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.ledger.driver_use import DriverUse, driver_uses, price_text
from tieout.ledger.record import ClosedPools, RecordedStack
from tieout.ledger.standing import Standing
from tieout_transforms.assembly.routing import route_lines
from tieout_transforms.config.cascade import Cascade
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import LEFT_OUT, ByPool


@dataclass(frozen=True)
class Basis:
    drivers: dict[str, DriverUse]
    """The driver of each pool that is shared out by one."""
    left_out: pd.DataFrame
    """Rows of the allocations, each with the pool that would have received it and the `method`."""
    driven: pd.DataFrame
    """The rows of the allocations that the `drivers` gave."""


def standing_basis(standing: Standing) -> Basis:
    return basis_of(standing.closes())


def basis_of(parts: Iterable[ClosedPools]) -> Basis:
    drivers, left_out, driven = dict[str, DriverUse](), [], []
    for record, read, pools in parts:
        if not record.files.keys() & {"drivers", "receivers"}:
            continue
        inputs, dimensions = read("allocations", "drivers", "receivers"), record.dimensions
        lines = inputs.rows("allocations", dimensions)
        lines = lines[
            keys.is_in(lines["pool"], pools["pool"]) & ~keys.is_subtotal(lines, dimensions)
        ]
        if "receivers" in inputs.tables and len(lines):
            cascade = Cascade.model_validate(record.settings["cascade"])
            unsorted = ByPool(lines, np.array([0, len(lines)]))
            lines = route_lines(unsorted, inputs.tables["receivers"].rows, cascade, dimensions).rows
            out = LEFT_OUT.of(lines)
            left_out.append(lines[out].assign(method=keys.constant(cascade.method, out.sum())))
            lines = lines[~out]
        # To a stack that reads money, a driver's values are amounts, which can miss the total.
        shared = pools["pool"][[record.first_sites[s].structural for s in pools["stack"]]]
        lines = lines[keys.is_in(lines["pool"], shared)]
        drivers |= driver_uses(lines, inputs.rows("drivers", dimensions))
        driven.append(lines[keys.is_in(lines["pool"], drivers)])

    def stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
        if not parts:
            return pd.DataFrame()
        return keys.concat_frames(parts).sort_values("pool", kind="stable", ignore_index=True)

    return Basis(drivers, stacked(left_out), stacked(driven))


def method_words(stack: RecordedStack, use: DriverUse | None, exponent: int) -> str:
    """Says how a pool is shared, as in "In proportion to heads"."""
    label = use.label if use else str(stack.driver)
    if stack.price is not None:
        words = f"By {label}, at {price_text(stack.price, exponent)} each"
    elif isinstance(stack.driver, dict):
        weights = " to ".join(f"{stack.driver[name]:f}" for name in sorted(stack.driver))
        words = f"In proportion to a blend of {label.removeprefix('parts by ')}, weighted {weights}"
    elif use:
        words = f"In proportion to {use.driver}" + f" ({label})" * (label != use.driver)
    elif any(each.site == "plug" for each in stack.sites):
        words = "As calculated for each line, with a plug for what is left"
    else:
        words = "By each line's calculated use"
    return f"{words}, and trued up each {stack.true_up}" if stack.true_up else words
