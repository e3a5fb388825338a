"""Which lines explain a pool's miss, going by their shares in the last period."""

import numpy as np
import pandas as pd

from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import listed

_MOST_SUSPECTS, _MOST_OF_THE_MISS = 3, 0.7


def suspects(evidence: Evidence, pool: int) -> str:
    """A sentence that ends in a space, or nothing if the last period cannot tell."""
    book, last = evidence.book, evidence.last
    if last is None or book.names[pool] not in last.names:
        return ""
    dimensions, before = list(book.dimensions), last.inputs.period
    now = book.lines.of(np.array([pool]))
    then = last.lines.of(last.names.get_indexer(book.names[[pool]]))
    model, earlier = (each["amount_micro"].to_numpy(float) / MICRO for each in (now, then))
    total = float(evidence.totals[pool])
    miss = model.sum() - total
    if book.terms.reads[pool] != "money" or not earlier.sum() or abs(miss) < 1:
        return ""
    lines = keys.concatenated([each.filter([*dimensions, "name"]) for each in (now, then)]).assign(
        _model=np.append(model, np.zeros(len(then))),
        _usual=np.append(np.zeros(len(now)), earlier * total / earlier.sum()),
    )
    # One unit may be wrong in all of its lines, so whole keys are tried beside single lines.
    groupings = dict.fromkeys([tuple(dimensions), *((name,) for name in dimensions)])
    tried = [each for by in groupings if (each := _explaining(lines, list(by), miss))]
    if not tried:
        return f"Against {before} no few lines explain the miss, so check the total first. "
    by, found = min(tried, key=lambda each: each[1]["_usual"].abs().sum())

    def label(row: int) -> str:
        return (
            keys.label(lines, row, by) if by == dimensions else f"{by[0]} {lines[by[0]].iloc[row]}"
        )

    told = [
        f"{label(int(row['_row']))} has {book.shown(pool, round(row['_model']))}, where its share "
        f"in {before} would give {book.shown(pool, round(row['_usual']))}"
        for _, row in found.iterrows()
    ]
    part = min((found["_model"] - found["_usual"]).sum() / miss, 1)
    return f"Look first at what explains {part:.0%} of the miss: {listed(told)}. "


def _explaining(
    lines: pd.DataFrame, by: list[str], miss: float
) -> tuple[list[str], pd.DataFrame] | None:
    """The fewest keys that explain most of the miss, and far more of it than their size would."""
    groups = lines.assign(_row=np.arange(len(lines))).groupby(keys.packed([lines], by)[0])
    sums = groups.agg({"_model": "sum", "_usual": "sum", "_row": "first"})
    parts = ((sums["_model"] - sums["_usual"]) / miss).nlargest(_MOST_SUSPECTS)
    count = int(np.argmax(parts.cumsum() >= _MOST_OF_THE_MISS)) + 1
    found, explained = sums.loc[parts.index[:count]], parts.iloc[:count].sum()
    size = found["_usual"].abs().sum() / (sums["_usual"].abs().sum() or 1)
    # A wrong total puts every line out in proportion, and then the largest would seem at fault.
    is_clear = explained >= _MOST_OF_THE_MISS and explained - size > (1 - size) / 2
    return (by, found) if is_clear and count < len(sums) else None
