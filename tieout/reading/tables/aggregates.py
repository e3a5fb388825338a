"""Makes one row of a file's rows that have one key and period, as `aggregate` says."""

from decimal import Context

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions, recoded
from tieout.reading.cells.numbers import FLOAT_DIGITS, decimal_of, narrowed
from tieout.reading.spec import InputSpec
from tieout.reading.tables.exact_sums import exact_sums, number_column
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.columns import FlagColumn
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.tables import MERGED, ROW_NUMBER, UNREADABLE

_ROWS_NAMED = 20
_MEAN = Context(prec=FLOAT_DIGITS)


def aggregated(rows: pd.DataFrame, days: Positions | None, spec: InputSpec) -> pd.DataFrame:
    """Combines the rows that have the same keys and period.

    Rows that cannot be combined stay as they are, for the expectations to refuse: those with no
    figure or with a bound, and for `last` those of one day.
    """
    how, name = spec.options.aggregate, str(spec.schema.aggregated)
    group = _groups(rows, name, spec)
    if how == "last":
        dated = np.zeros(len(rows), np.int64) if days is None else days
        latest = pd.Series(dated).groupby(group).transform("max").to_numpy()
        return rows.take(np.flatnonzero((dated == latest) | (dated == 0))).reset_index(drop=True)
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
    offsets = integers.offsets_from(sizes)
    merged = rows.take(order[offsets[:-1]]).reset_index(drop=True)
    figures = exact_sums(rows[name], group, len(sizes))
    if how == "mean":
        pairs = zip(figures.tolist(), sizes.tolist(), strict=True)
        figures = number_column([narrowed(_MEAN.divide(decimal_of(x), n)) for x, n in pairs])
    row_numbers, words = ROW_NUMBER.of(rows)[order], np.full(len(sizes), None)
    for at in np.flatnonzero(sizes > 1).tolist():
        first = row_numbers[offsets[at] : offsets[at + 1]][:_ROWS_NAMED].tolist()
        more = f" and {sizes[at] - len(first):,} more" if sizes[at] > len(first) else ""
        words[at] = f"the {how} of rows {', '.join(map(str, first))}{more}"
    merged[name] = figures.where(sizes > 1, merged[name])
    merged[MERGED] = recoded(np.arange(len(words)), words.tolist())
    return merged


def _groups(rows: pd.DataFrame, name: str, spec: InputSpec) -> Index:
    """Returns a number for the rows that agree in every other column that is read."""
    read = {
        column: kind for column, kind in spec.types.items() if column in rows and column != name
    }
    texts = [
        column for column, kind in read.items() if kind in ("text", "period") and column != "side"
    ]
    alike = {"keys": keys.row_keys([rows], texts)[0]}
    apart = UNREADABLE.of(rows) | ~np.isfinite(numbers.floats(rows[name]))
    for column in (each for each in read if each not in texts and each != "side"):
        if column == "per":
            alike[column] = pd.factorize(rows[column])[0]
        else:
            apart |= (
                FlagColumn(column).of(rows)
                if read[column] == "flag"
                else rows[column].notna().to_numpy()
            )
    alike["apart"] = np.where(apart, np.arange(len(rows)), -1)
    return np.asarray(pd.DataFrame(alike).groupby(list(alike), sort=False).ngroup(), np.int64)
