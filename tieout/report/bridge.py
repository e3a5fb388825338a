"""The bridge from the model's figure to the amount posted, for the lines that a page can hold."""

import numpy as np
import pandas as pd

from tieout.report.by_currency import largest, weights
from tieout.report.tie_out import TieOutTable
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.exact.records import Row, records
from tieout_transforms.journal.frames import with_public_names
from tieout_transforms.journal_schema import COUNTERPARTY, KINDS, line_name, moved_by_sites, of_kind

MOST_LINES = 1000
FINER = 2
"""The page shows this many decimals more than the currency has. The workbook shows them all."""

_STEP = MICRO // 10**FINER
_FIGURES = (
    "model_fine",
    "reconciliation_fine",
    "steps_fine",
    "rounding_fine",
    "posted_minor",
    "year_fine",
)


def bridge(journal: pd.DataFrame, tie_outs: TieOutTable, year_micro: Ints | None) -> list[Row]:
    """Returns each pool shown with its largest `lines`, their `total`, and the sum of the
    `others`."""
    pools = tie_outs.pools.iloc[tie_outs.listed_pools]
    pool = keys.codes_in(keys.text(journal, "pool"), pd.Index(pools["pool"]))
    rows = np.flatnonzero((pool >= 0) & of_kind(journal, *KINDS[:-1]))
    lines, pool = journal.iloc[rows], pool[rows]

    model, posted = lines["model_micro"].to_numpy(), lines["posted_minor"].to_numpy()
    exact = integers.add(model, lines["reconciliation_micro"].to_numpy())
    sites = integers.add(model, moved_by_sites(lines))
    year = np.zeros(len(rows), np.int64) if year_micro is None else year_micro[rows]
    offsets = integers.offsets_of(pool, len(pools))
    whole = _figures(
        *(integers.sums(each, offsets) for each in (model, sites, exact, posted, year))
    )

    allocation = of_kind(lines, "allocation")
    size = weights(lines, posted) + 2 * ~allocation
    chosen = np.sort(largest(size, MOST_LINES + int((~allocation).sum())))
    figures = _figures(*(each[chosen] for each in (model, sites, exact, posted, year)))
    groups: list[Row] = [
        about | {"count": about["lines"], "lines": [], "total": total}
        for about, total in zip(records(pools), whole, strict=True)
    ]
    dimensions = tie_outs.subject.dimensions
    shown = records(with_public_names(lines.iloc[chosen]))
    for at, line, own in zip(pool[chosen], shown, figures, strict=True):
        groups[at]["count"] -= line["kind"] == "allocation"
        named = {"label": line_name(line, dimensions), "kind": line["kind"]}
        named["received_by"] = line.get("received_by")
        named["intercompany"] = line if line.get(COUNTERPARTY) else None
        groups[at]["lines"].append(own | named | {"account": line["account"]})
    for group in groups:
        group["others"] = {
            name: group["total"][name] - sum(line[name] for line in group["lines"])
            for name in _FIGURES
        }
    return groups


def _figures(model: Ints, sites: Ints, exact: Ints, posted: Ints, year: Ints) -> list[Row]:
    """Returns the bridge's figures for each row.

    They are differences of rounded running sums, so each row adds across as printed.
    """
    model, sites, exact, year = (
        integers.divide_rounding(each, _STEP) for each in (model, sites, exact, year)
    )
    rounding = integers.subtract(integers.multiply(posted, 10**FINER), exact)
    columns = (
        model,
        integers.subtract(sites, model),
        integers.subtract(exact, sites),
        rounding,
        posted,
        year,
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(_FIGURES, row, strict=True)) for row in rows]
