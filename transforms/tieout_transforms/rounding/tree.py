"""Rounds a hierarchy from the top down."""

import numpy as np

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.rounding.remainders import largest_remainders


def round_tree(micro: Ints, groups: Rules) -> Ints | None:
    """The lines in minor units, or None if the groups overlap and so are no tree.

    The first group is the whole pool. Each group's rounded amount goes to its children by largest
    remainder on their own exact amounts, which keeps every node within a unit of its own.
    """
    parents = _parents(groups, len(micro))
    if parents is None:
        return None
    sums = np.minimum(np.maximum(groups.values(micro), groups.low_micro), groups.high_micro)
    exact = integers.narrow(np.concatenate([sums, micro]))
    first_line = np.minimum.reduceat(groups.columns, groups.offsets[:-1])
    in_key_order = np.lexsort((np.append(first_line, np.arange(len(micro))), parents))
    rounded, remainders = integers.divide(exact, MICRO)

    settled = np.arange(len(exact)) == 0
    while (ready := ~settled & settled[parents]).any():
        children = in_key_order[ready[in_key_order]]
        above, starts = np.unique(parents[children], return_index=True)
        offsets = np.append(starts, len(children))
        spare = integers.subtract(rounded[above], integers.sums(rounded[children], offsets))
        left = remainders[children]
        up = largest_remainders(Amounts.of(exact[children], offsets), left, left != 0, spare)
        rounded[children[up]] += 1
        settled |= ready
    return rounded[len(groups) :]


def _parents(groups: Rules, lines: int) -> Index | None:
    """The smallest group above each group and then each line. The first group is its own."""
    if (groups.digits != 1).any():
        return None
    sizes = np.diff(groups.offsets)
    group = np.repeat(np.arange(len(groups)), sizes)
    # Each line's groups, from the largest to the smallest, must always follow one another alike.
    order = np.lexsort((group, -sizes[group], groups.columns))
    group, line = group[order], groups.columns[order]
    before = np.where(group == 0, 0, np.roll(group, 1))
    parents = np.zeros(len(groups) + lines, np.int64)
    parents[group] = before
    if (parents[group] != before).any():
        return None
    parents[len(groups) :] = group[np.flatnonzero(np.diff(line, append=lines))]
    return parents
