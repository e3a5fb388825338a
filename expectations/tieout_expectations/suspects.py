"""Finds the lines that explain a pool's miss, by their shares in the previous period."""

import numpy as np
import pandas as pd

from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import join_names

_MOST_SUSPECTS, _MOST_OF_THE_MISS = 3, 0.7


def describe_suspects(evidence: Evidence, pool: int) -> str:
    """Returns a sentence, with a space after it, on where to look.

    It is empty if nothing is known.
    """
    data, last = evidence.data, evidence.last
    if last is None or data.names[pool] not in last.names:
        return ""
    dimensions, before = list(data.dimensions), last.inputs.period
    now = data.lines.of(np.array([pool]))
    then = last.lines.of(last.names.get_indexer(data.names[[pool]]))
    model, earlier = (each["amount_micro"].to_numpy(float) / MICRO for each in (now, then))
    total = float(evidence.totals[pool])
    miss = model.sum() - total
    if data.terms.reads[pool] != "money" or not earlier.sum() or abs(miss) < 1:
        return ""
    lines = keys.concat_frames([each.filter([*dimensions, "name"]) for each in (now, then)])
    figures = pd.DataFrame(
        {
            "model": np.append(model, np.zeros(len(then))),
            "usual": np.append(np.zeros(len(now)), earlier * total / earlier.sum()),
            "row": np.arange(len(lines)),
        }
    )
    # One unit may be wrong in all of its lines, so whole keys are tried beside single lines.
    groupings = dict.fromkeys([tuple(dimensions), *((name,) for name in dimensions)])
    tried = [each for by in groupings if (each := _keys_explaining(lines, figures, list(by), miss))]
    if not tried:
        return f"Against {before} no few lines explain the miss, so check the total first. "
    by, found = min(tried, key=lambda each: each[1]["usual"].abs().sum())

    def label(row: int) -> str:
        return (
            keys.label(lines, row, by) if by == dimensions else f"{by[0]} {lines[by[0]].iloc[row]}"
        )

    told = [
        f"{label(int(row['row']))} has {data.format_minor(pool, round(row['model']))}, where its "
        f"share in {before} would give {data.format_minor(pool, round(row['usual']))}"
        for _, row in found.iterrows()
    ]
    part = min((found["model"] - found["usual"]).sum() / miss, 1)
    return f"Look first at what explains {part:.0%} of the miss: {join_names(told)}. "


def _keys_explaining(
    lines: pd.DataFrame, figures: pd.DataFrame, by: list[str], miss: float
) -> tuple[list[str], pd.DataFrame] | None:
    """Returns the fewest keys that explain most of the miss, if that is far beyond their size."""
    groups = figures.groupby(keys.row_keys([lines], by)[0])
    sums = groups.agg({"model": "sum", "usual": "sum", "row": "first"})
    parts = ((sums["model"] - sums["usual"]) / miss).nlargest(_MOST_SUSPECTS)
    count = int(np.argmax(parts.cumsum() >= _MOST_OF_THE_MISS)) + 1
    found, explained = sums.loc[parts.index[:count]], parts.iloc[:count].sum()
    size = found["usual"].abs().sum() / (sums["usual"].abs().sum() or 1)
    # A wrong total puts every line out in proportion, and then the largest would seem at fault.
    is_clear = explained >= _MOST_OF_THE_MISS and explained - size > (1 - size) / 2
    return (by, found) if is_clear and count < len(sums) else None
