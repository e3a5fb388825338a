"""Which pool receives each line, and which lines the method leaves out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout_transforms.config.cascade import Cascade
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.inputs.period_data import LEFT_OUT, SECOND_RECEIVER, ByPool
from tieout_transforms.inputs.roles import source_columns
from tieout_transforms.journal_schema import RECEIVED_BY


def route_lines(
    lines: ByPool, receivers: pd.DataFrame, cascade: Cascade, dimensions: Sequence[str]
) -> ByPool:
    """Returns the lines with the columns `RECEIVED_BY`, `SECOND_RECEIVER` and `LEFT_OUT` filled
    in."""
    first, second = _matching_receivers(lines.rows, receivers, dimensions)
    names = keys.text(receivers, "receiver")
    sender = keys.lookup(
        pd.DataFrame({"receiver": lines.rows["pool"].array}), receivers, ["receiver"]
    )
    left_out: Mask = first >= 0
    if cascade.method == "reciprocal":
        left_out &= first == sender
    elif cascade.method == "step_down":
        # A pool without a source is in no order. It can receive nothing, and so goes first.
        rank = np.append(receivers["rank"].to_numpy(), -1)
        left_out &= rank[first] <= rank[sender]
    columns = {RECEIVED_BY: first, SECOND_RECEIVER: second}
    found = {name: names.take(at, allow_fill=True) for name, at in columns.items()}
    return ByPool(lines.rows.assign(**found, **{LEFT_OUT: left_out}), lines.offsets)


def step_down_ranks(names: Sequence[str], order: Sequence[str]) -> Index:
    """Returns each pool's place in a step-down, or −1 if `order` lacks it. `names` are sorted."""
    named = {name: at for at, name in reversed(list(enumerate(order)))}
    patterns = [(at, each) for at, each in enumerate(order) if "*" in each or "?" in each]

    def step(name: str) -> int:
        # A pool that is named has that place, whatever pattern matches it too.
        matched = (at for at, pattern in patterns if keys.matches(name, [pattern]))
        return named[name] if name in named else next(matched, -1)

    steps = np.array(list(map(step, names)), np.int64)
    return np.where(steps < 0, -1, steps * len(names) + np.arange(len(names)))


def _matching_receivers(
    lines: pd.DataFrame, receivers: pd.DataFrame, dimensions: Sequence[str]
) -> tuple[Index, Index]:
    """Returns the first and the second row of `receivers` that each line matches, or −1."""
    columns = source_columns(dimensions)
    sources = pd.DataFrame(
        {name: keys.text(receivers, each) for name, each in zip(dimensions, columns, strict=True)}
    )
    named = sources.notna().to_numpy()
    first, second = np.full((2, len(lines)), -1)
    for shape in np.unique(named, axis=0):
        rows = np.flatnonzero((named == shape).all(axis=1))
        given = [name for name, is_named in zip(dimensions, shape, strict=True) if is_named]
        repeated = sources.iloc[rows].duplicated().to_numpy()
        for chosen in (rows[~repeated], rows[repeated]):
            if len(chosen):
                found = np.append(chosen, -1)[keys.lookup(lines, sources.iloc[chosen], given)]
                second = np.where((first >= 0) & (found >= 0), found, second)
                first = np.where(first < 0, found, first)
    return first, second
