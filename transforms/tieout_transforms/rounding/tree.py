"""Rounds hierarchies from the top down."""

import numpy as np

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.rounding.remainders import largest_remainders


def round_trees(micro: Ints, groups: Rules) -> tuple[Ints, Mask]:
    """Rounds each pool whose groups nest.

    Returns the lines in minor units, and which pools nest.

    The first groups are the whole pools. Each group's rounded amount is shared among its children
    by largest remainder, which keeps every node within a unit of its exact amount.
    """
    parents, is_tree = _parents(groups, len(micro))
    exact = integers.narrow(np.concatenate([groups.inside(groups.values(micro)), micro]))
    rounded, remainders = integers.divide(exact, MICRO)
    first_line = np.minimum.reduceat(groups.columns, groups.offsets[:-1])
    in_key_order = keys.sort_order(
        parents * len(micro) + np.append(first_line, np.arange(len(micro)))
    )

    settled = np.append(is_tree, np.zeros(len(exact) - len(is_tree), bool))
    while (ready := ~settled & settled[parents]).any():
        children = in_key_order[ready[in_key_order]]
        offsets = integers.offsets_of_runs(parents[children])
        above = parents[children[offsets[:-1]]]
        spare = integers.subtract(rounded[above], integers.sums(rounded[children], offsets))
        left = remainders[children]
        up = largest_remainders(Amounts.of(exact[children], offsets), left, left != 0, spare)
        rounded[children[up]] += 1
        settled |= ready
    return rounded[len(groups) :], is_tree


def _parents(groups: Rules, lines: int) -> tuple[Index, Mask]:
    """Returns the smallest group above each group and each line, and which pools are trees.

    A whole pool is its own parent.
    """
    group = integers.run_of(groups.offsets)
    weighted = group[groups.digits != 1]
    # Each line's groups, from the largest to the smallest, must always follow one another alike.
    order = keys.sort_order(groups.columns * (lines + 1) + (lines - groups.sizes)[group])
    group, line = group[order], groups.columns[order]
    before = np.where(group < groups.pool_count, group, np.roll(group, 1))
    parents = np.zeros(len(groups) + lines, np.int64)
    parents[group] = before
    parents[len(groups) :] = group[np.flatnonzero(np.diff(line, append=lines))]
    return parents, ~groups.pools_with(np.append(weighted, group[parents[group] != before]))
