"""Finds the lines of a book that are sums of other lines, whatever they are called."""

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.book import Book
from tieout_transforms.inputs.sum_rows import SumSearch, is_parent
from tieout_transforms.inputs.tables import flagged


def sum_lines(book: Book, chosen: Index) -> Index:
    """Which of the `chosen` lines, all those of some pools, are sums. In ascending order."""
    rows = book.lines.rows
    amounts, pool = numbers.floats(rows["amount"]), book.lines.pool
    real = flagged(rows, "_real")
    files = keys.text(rows, "_source").codes[chosen].astype(np.int64)
    places = (
        files * (len(rows) + int(rows["_row"].to_numpy().max(initial=0)))
        + rows["_row"].to_numpy()[chosen]
    )
    as_written = chosen[keys.sort_order(pool[chosen] * (int(places.max(initial=0)) + 1) + places)]
    search = SumSearch(amounts[as_written], pool[as_written], real[as_written])
    found = [as_written[search.throughout()]]
    for dimension in book.dimensions:
        names = keys.text(rows, dimension)
        if _has_parents(names.categories):
            runs = ((as_written[run.total], as_written[run.covered]) for run in search.runs(2))
            words = names.to_numpy()
            parents = [row for row, under in runs if is_parent(words[row], words[under].tolist())]
            found.append(np.array(parents, np.int64))
        if len(book.dimensions) > 1:
            found.append(_across(book, chosen, dimension, real))
    return np.unique(np.concatenate(found))


def _has_parents(names: pd.Index) -> bool:
    """Whether any key is the start of another, as "North" is of "North/Leeds"."""
    starts = names.str.replace(r"[^\pL\pN]+[\pL\pN]+$", "", regex=True)
    return bool(keys.among(starts[starts != names], names).any())


def _across(book: Book, chosen: Index, dimension: str, real: np.ndarray) -> Index:
    """Lines whose key in one dimension means "all": wherever it occurs, twice or more, it is the
    sum of the lines that share its other keys."""
    rows = book.lines.rows
    others = ["pool", *(each for each in book.dimensions if each != dimension)]
    group = keys.packed([rows], others)[0][chosen]
    order = keys.sort_order(group)
    lines, amounts = chosen[order], numbers.floats(rows["amount"])
    halves = lines[SumSearch(amounts[lines], group[order], real[lines]).halves()]
    if not len(halves):
        return halves
    (key,) = keys.packed([rows], ["pool", dimension])
    sums = pd.Series(key[halves]).value_counts()
    # Where the key is all but alone, it cannot be seen to be a sum.
    crowded = pd.Series(amounts[chosen] != 0).groupby(group).transform("sum").to_numpy() > 2
    occurs = pd.Series(key[chosen[crowded]]).value_counts()[sums.index]
    return halves[np.isin(key[halves], sums.index[(sums == occurs) & (sums > 1)])]
