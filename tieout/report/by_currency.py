"""Adds and ranks amounts without ever mixing two currencies."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Index, Ints
from tieout_transforms.exact.records import Row


def currency_codes(rows: pd.DataFrame) -> tuple[Index, list[tuple[str, int]]]:
    """Returns each row's place among the distinct (currency, exponent), and those in order.

    Two postings may give one currency different exponents, and their minor units do not add.
    """
    currency, exponent = keys.text(rows, "currency"), rows["exponent"].to_numpy()
    width = int(exponent.max(initial=0)) + 1
    packed = currency.codes.astype(np.int64) * width + exponent
    used = np.bincount(packed) > 0
    found = [(currency.categories[at // width], at % width) for at in np.flatnonzero(used).tolist()]
    return (np.cumsum(used) - 1)[packed], found


def totals(rows: pd.DataFrame, columns: Sequence[str]) -> list[Row]:
    """Returns a row for each currency, with its `exponent`, the `count` of its rows and the sum of
    each column."""
    codes, found = currency_codes(rows)
    order = keys.sort_order(codes)
    offsets = integers.offsets_of(codes[order], len(found))
    sums = {name: integers.sums(rows[name].to_numpy()[order], offsets) for name in columns}
    return [
        {"currency": currency, "exponent": exponent, "count": int(offsets[at + 1] - offsets[at])}
        | {name: int(values[at]) for name, values in sums.items()}
        for at, (currency, exponent) in enumerate(found)
    ]


def with_others(total: Row, shown: list[Row], columns: Sequence[str]) -> Row:
    """Returns one of `totals`, with its `pools` that are shown and the sum of the `others`."""
    own = [pool for pool in shown if all(pool[k] == total[k] for k in ("currency", "exponent"))]
    rest = {name: total[name] - sum(pool[name] for pool in own) for name in columns}
    return total | {"pools": own, "others": total | rest | {"count": total["count"] - len(own)}}


def summed_by(about: pd.DataFrame, amounts: Mapping[str, Ints]) -> pd.DataFrame:
    """Returns the distinct rows of `about` in order, each with the sum of its `amounts`."""
    numbers = {name: _as_text(about[name]) for name in about.select_dtypes("number").columns}
    first, group = keys.group_rows(about.assign(**numbers), list(about.columns))
    sums = {name: integers.sums_by(each, group, len(first)) for name, each in amounts.items()}
    return about.iloc[first].assign(**sums)


def _as_text(numbers: pd.Series) -> pd.Categorical:
    codes, values = pd.factorize(numbers)
    return keys.from_codes(codes, list(map(str, values)))


def weights(rows: pd.DataFrame, amounts: Ints) -> Floats:
    """Returns each amount's share of all those in its currency, by which yen and dollars can be
    ranked."""
    codes, _ = currency_codes(rows)
    sizes = np.abs(amounts.astype(np.float64))
    return np.asarray(sizes / np.maximum(np.bincount(codes, sizes), 1)[codes])


def largest(sizes: Floats, most: int) -> Index:
    """Returns the positions of the `most` largest, largest first, and among equals the earliest."""
    least = np.partition(sizes, -most)[-most] if len(sizes) > most else -np.inf
    above = np.flatnonzero(sizes > least)
    chosen = np.concatenate([above, np.flatnonzero(sizes == least)[: most - len(above)]])
    return chosen[np.argsort(-sizes[chosen], kind="stable")]
