"""How near the model's figures and the posted ones came to the actuals."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tieout.project.file import Project
from tieout.report.by_currency import Row, largest, weights
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal.schema import of_kind
from tieout_transforms.problems import Refused, UsageError

_MOST_POOLS = 20


@dataclass(frozen=True)
class Accuracy:
    period: str
    pools: list[Row] = field(default_factory=list)
    """The largest, each with the `lines` that have an actual and their error `before` and `after`:
    the sum of the absolute errors over the sum of the absolute actuals."""
    count: int = 0
    files: list[tuple[str, str]] = field(default_factory=list)
    fault: str = ""


def accuracy(
    project: Project, period: str, journal: pd.DataFrame, dimensions: list[str]
) -> Accuracy | None:
    """Actuals arrive after the close, so they are read now, and no fault in them stops a report."""
    if project.file.inputs.actuals is None or set(dimensions) != set(project.file.dimensions):
        return None
    try:
        reader = project.readers["actuals"]
        if reader.missing(period):
            return None
        table = reader.read([period])
    except (Refused, UsageError, OSError) as error:
        return Accuracy(period, fault=str(error))
    if table.problems:
        return Accuracy(period, fault=table.problems[0].message)
    columns = ["pool", *dimensions]
    repeats = keys.lookup(table.rows, table.rows, columns) != np.arange(len(table.rows))
    if repeats.any():
        place = table.place(int(np.argmax(repeats)))
        return Accuracy(period, fault=f"{place} repeats an earlier row's keys. Remove one of them.")

    found = keys.lookup(journal, table.rows, columns)
    actual = np.append(numbers.floats(table.rows["amount"]), np.nan)[found]
    known = np.isfinite(actual) & of_kind(journal, "allocation")
    if not known.any():
        return None
    lines, pool = journal[known], keys.text(journal, "pool")[known]
    actual = actual[known] * 10.0 ** lines["exponent"].to_numpy().astype(np.int64)

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(pool.codes, np.abs(values)), np.float64)

    before = total(lines["model_micro"].to_numpy().astype(np.float64) / MICRO - actual)
    after = total(lines["posted_minor"].to_numpy() - actual)
    size, counts = total(actual), np.bincount(pool.codes)
    present = np.flatnonzero(size)
    chosen = present[np.sort(largest(total(weights(lines, actual))[present], _MOST_POOLS))]
    pools = [
        {"pool": pool.categories[at], "lines": int(counts[at])}
        | {"before": float(before[at] / size[at]), "after": float(after[at] / size[at])}
        for at in chosen
    ]
    return Accuracy(period, pools, len(present), list(table.files.items())) if pools else None
