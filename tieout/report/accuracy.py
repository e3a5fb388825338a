"""How near the model's figures and the posted ones came to the actuals."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tieout.open_project import OpenProject
from tieout.report.basis import Basis
from tieout.report.by_currency import largest, weights
from tieout_transforms.exact import keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.exact.records import Row
from tieout_transforms.inputs.actuals import Scores
from tieout_transforms.journal_schema import of_kind
from tieout_transforms.problems import Refused, UsageError

_MOST_POOLS = 20


@dataclass(frozen=True)
class Accuracy:
    period: str
    pools: list[Row] = field(default_factory=list)
    """The largest pools, each with the number of `lines` that have an actual, and their error
    `before` and `after` reconciliation.

    The error is the sum of the absolute errors over the sum of the absolute actuals. A pool that is
    `driven` has no model, so only `after` applies.
    """
    count: int = 0
    files: list[tuple[str, str]] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    """Sentences about the actuals that have no line."""
    fault: str = ""


def accuracy(
    project: OpenProject,
    period: str,
    journal: pd.DataFrame,
    dimensions: list[str],
    basis: Callable[[], Basis],
    most: int = _MOST_POOLS,
) -> Accuracy | None:
    """Scores a journal against the actuals, or returns None if there are none.

    Actuals arrive after the close, so they are read now. A fault in them never stops a report.
    """
    if project.file_at(period).inputs.actuals is None or set(dimensions) != set(
        project.file.dimensions
    ):
        return None
    try:
        reader = project.at(period).readers["actuals"]
        if reader.missing(period):
            return None
        table, divided = reader.read([period]), basis()
    except (Refused, UsageError, OSError) as error:
        return Accuracy(period, fault=str(error))
    if len(divided.left_out):
        # What a pool may not charge is no error of its model or driver, and no misspelt key.
        charged = keys.lookup(table.rows, divided.left_out, ["pool", *dimensions]) < 0
        table = replace(table, rows=table.rows[charged].reset_index(drop=True))
    lines = journal[of_kind(journal, "allocation")]
    scores = Scores(table, lines, dimensions)
    if scores.faults:
        return Accuracy(period, fault=scores.faults[0].message)
    size = np.nan_to_num(scores.error(np.zeros(len(lines))))
    before = scores.error(lines["model_micro"].to_numpy() / MICRO)
    after = scores.error(lines["posted_minor"].to_numpy())
    present, weight = np.flatnonzero(size), weights(lines.drop_duplicates("pool"), size)
    pools = [
        {"pool": scores.pools[at], "lines": int(scores.counts[at])}
        | {"driven": scores.pools[at] in divided.drivers}
        | {"before": float(before[at] / size[at]), "after": float(after[at] / size[at])}
        for at in present[np.sort(largest(weight[present], most))]
    ]
    strays = [each.message for each in scores.warnings]
    return (
        Accuracy(period, pools, len(present), list(table.files.items()), strays) if pools else None
    )
