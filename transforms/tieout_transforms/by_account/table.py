"""Rounds a table of lines by accounts, so that it ties both ways."""

import numpy as np
import scipy

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask

_NEAR_A_HALF = (0.1, 0.25, 0.4, 1.0)
"""In turn, how far from a half a cell's remainder may be for it to be rounded the other way."""


def split_by_shares(weights: Ints, lines_minor: Ints, accounts_minor: Ints) -> Ints:
    """Returns the cells of one pool, whose lines share each account in proportion to `weights`."""
    sizes = np.abs(accounts_minor)
    if 0 < (whole := sum(sizes.tolist())) == abs(sum(accounts_minor.tolist())):
        # Where all accounts have one sign the shares cancel out, and the numbers stay small.
        return _rounded(_outer(lines_minor, sizes), whole, lines_minor, accounts_minor)
    return tie(_outer(weights, accounts_minor), sum(weights.tolist()), lines_minor, accounts_minor)


def tie(shared: Ints, denominator: int, lines_minor: Ints, accounts_minor: Ints) -> Ints:
    """Returns whole cells that add up to each line and to each account.

    `shared / denominator` has a row for each line, and its columns add up to the accounts. What a
    line then lacks is spread over the accounts by their size, so that the rows add up too.
    """
    sizes = (
        np.abs(accounts_minor) if accounts_minor.any() else np.ones(len(accounts_minor), np.int64)
    )
    whole = sum(sizes.tolist())
    lacking = integers.subtract(integers.multiply(lines_minor, denominator), _sums(shared, 1))
    numerators = integers.add(integers.multiply(shared, whole), _outer(lacking, sizes))
    return _rounded(numerators, denominator * whole, lines_minor, accounts_minor)


def _rounded(numerators: Ints, denominator: int, lines_minor: Ints, accounts_minor: Ints) -> Ints:
    """Takes each cell to the unit below or above it, and keeps both margins, which are whole."""
    # Always rounding for the same sign makes a refund mirror its charge.
    sign = -1 if numerators.item(np.argmax(numerators != 0)) < 0 else 1
    floors, rest = integers.divide(numerators * sign, denominator)
    remainders = np.asarray(rest / denominator, np.float64)
    spare = (lines_minor * sign - _sums(floors, 1)).astype(np.int64)
    ranks = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    up = ranks < spare[:, None]
    wanted = (accounts_minor * sign - _sums(floors, 0)).astype(np.int64)
    for reach in _NEAR_A_HALF:
        if (excess := up.sum(axis=0) - wanted).any():
            up ^= _exchanges(up, (rest != 0) & (np.abs(remainders - 0.5) <= reach), excess)
    return integers.add(floors, up.astype(np.int64)) * sign


def _exchanges(up: Mask, free: Mask, excess: Index) -> Mask:
    """Returns the cells to round the other way, to move each account's `excess` to those that lack.

    A unit leaves an account through a cell that went up, and joins another through a cell of the
    same line that did not. That is a flow through the network of accounts and lines.
    """
    (height, width), accounts = up.shape, np.flatnonzero(excess)
    source, sink = height + width, height + width + 1
    line, account = np.nonzero(free)
    goes_down, has_excess = up[line, account], excess[accounts] > 0
    tails = np.where(goes_down, account, width + line)
    heads = np.where(goes_down, width + line, account)
    arcs = (
        np.append(tails, np.where(has_excess, source, accounts)).astype(np.int32),
        np.append(heads, np.where(has_excess, accounts, sink)).astype(np.int32),
    )
    room = np.append(np.ones(len(line)), np.abs(excess[accounts])).astype(np.int32)
    network = scipy.sparse.csr_array((room, arcs), (sink + 1, sink + 1))
    flow = scipy.sparse.csgraph.maximum_flow(network, source, sink, method="dinic").flow
    return np.asarray(flow[width:source, :width].toarray() != 0)


def _outer(rows: Ints, columns: Ints) -> Ints:
    return integers.multiply(rows[:, None], columns[None, :])


def _sums(table: Ints, axis: int) -> Ints:
    is_safe = table.dtype == object or integers.max_abs(table) * table.shape[axis] < 2**62
    return integers.narrow((table if is_safe else table.astype(object)).sum(axis=axis))
