"""Finds the lines of a book that are sums of other lines, whatever they are called."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.book import ByPool
from tieout_transforms.inputs.sum_rows import SumSearch, is_parent
from tieout_transforms.inputs.tables import flagged, place
from tieout_transforms.problems import listed


def sum_lines(lines: ByPool, dimensions: Sequence[str], chosen: Index) -> Index:
    """Which of the `chosen` lines, all those of some pools, are sums. In ascending order."""
    rows = lines.rows
    amounts, pool = numbers.floats(rows["amount"]), lines.pool
    real = flagged(rows, "_real")
    if real[chosen].all():
        return chosen[:0]
    files = keys.text(rows, "_source").codes[chosen].astype(np.int64)
    places = (
        files * (len(rows) + int(rows["_row"].to_numpy().max(initial=0)))
        + rows["_row"].to_numpy()[chosen]
    )
    as_written = chosen[keys.sort_order(pool[chosen] * (int(places.max(initial=0)) + 1) + places)]
    search = SumSearch(amounts[as_written], pool[as_written], real[as_written])
    found = [as_written[search.throughout()]]
    for dimension in dimensions:
        names = keys.text(rows, dimension)
        if _has_parents(names.categories):
            runs = ((as_written[run.total], as_written[run.covered]) for run in search.runs(2))
            words = names.to_numpy()
            parents = [row for row, under in runs if is_parent(words[row], words[under].tolist())]
            found.append(np.array(parents, np.int64))
        if len(dimensions) > 1:
            found.append(_across(rows, dimensions, chosen, dimension, real))
    return np.unique(np.concatenate(found))


def in_words(lines: ByPool, sums: Index, dimensions: Sequence[str], whose: str) -> str:
    """The fault and the remedy for the `sums` of one pool, in `whose` settings."""
    rows = sums[:20].tolist()
    named = [f"{keys.label(lines.rows, r, dimensions)} ({place(lines.rows, r)})" for r in rows]
    # Of a line's keys, the one that fewest other lines have names it best.
    own = lines.of(lines.pool[sums[:1]])[list(dimensions)]
    rarest = [min(own.loc[r].items(), key=lambda k: (own[k[0]] == k[1]).sum())[1] for r in rows]
    verb = "is the sum" if len(rows) == 1 else "are sums"
    fault = f"{listed(named)} {verb} of other lines, and would be charged as well."
    if not all(isinstance(each, str) for each in rarest):
        return f"{fault} Delete any total, and give each real line its keys."
    names = json.dumps(list(dict.fromkeys(rarest)), ensure_ascii=False)
    return (
        f"{fault} In {whose} settings, add ignore_rows = {names} to leave "
        f"totals out, or not_totals = {names} for real lines; a `units` list settles it too."
    )


def _has_parents(names: pd.Index) -> bool:
    """Whether any key is the start of another, as "North" is of "North/Leeds"."""
    # Unicode's classes take longer to compile than a small close takes to run.
    word = "0-9A-Za-z" if names.str.isascii().all() else r"\pL\pN"
    starts = names.str.replace(f"[^{word}]+[{word}]+$", "", regex=True)
    return bool(keys.among(starts[starts != names], names).any())


def _across(
    rows: pd.DataFrame, dimensions: Sequence[str], chosen: Index, dimension: str, real: np.ndarray
) -> Index:
    """Lines whose key in one dimension means "all": wherever it occurs, twice or more, it is the
    sum of the lines that share its other keys."""
    others = ["pool", *(each for each in dimensions if each != dimension)]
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
