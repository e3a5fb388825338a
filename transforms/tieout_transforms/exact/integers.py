"""Exact arithmetic on arrays of whole numbers of any size.

An array is int64 while that provably cannot overflow, and holds Python integers otherwise.
Each function here chooses for itself, so that its callers have a single path.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]
Index = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_SAFE = 2**62
_SHORT, _BLOCK = 1 << 12, 1 << 15


class Runs:
    """A mixin for rows in consecutive groups: run `r` is from `offsets[r]` up to `offsets[r +
    1]`."""

    offsets: Index

    @cached_property
    def sizes(self) -> Index:
        return self.offsets[1:] - self.offsets[:-1]


class PoolRuns(Runs):
    """`Runs` in which each run is one pool's rows."""

    @cached_property
    def pool(self) -> Index:
        """Each row's pool."""
        return run_of(self.offsets)


def max_abs(values: Ints | int) -> int:
    """Returns the largest absolute value."""
    if isinstance(values, int):
        return abs(values)
    array = np.asarray(values)
    if not array.size:
        return 0
    if array.size > _SHORT:
        return max(int(array.max()), -int(array.min()))
    # On a short array `argmax` is several times quicker. It copies one that is read-only.
    return max(int(array.item(array.argmax())), -int(array.item(array.argmin())))


def narrow(values: Any) -> Ints:
    """Returns the same numbers, as int64 if they all fit."""
    array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    if array.dtype == object:
        try:
            # Converting is quicker than finding the largest of many Python integers.
            narrowed = array.astype(np.int64)
        except OverflowError:
            return array
        return narrowed if max_abs(narrowed) < _SAFE else array
    return array.astype(np.int64, copy=False) if max_abs(array) < _SAFE else _as_python_ints(array)


def add(a: Ints, b: Ints | int) -> Ints:
    if _all_int64(a, b) and max_abs(a) + max_abs(b) < _SAFE:
        return a + b
    return narrow(_as_python_ints(a) + _as_python_ints(b))


def subtract(a: Ints, b: Ints | int) -> Ints:
    if _all_int64(a, b) and max_abs(a) + max_abs(b) < _SAFE:
        return a - b
    return add(a, -b)


def multiply(a: Ints, b: Ints | int) -> Ints:
    # The largest of each may be in different rows, so the products in floats have the last word.
    if _all_int64(a, b) and (
        max_abs(a) * max_abs(b) < _SAFE
        or np.abs(np.multiply(a, b, dtype=float)).max(initial=0) < _SAFE / 2
    ):
        return a * b
    return narrow(_as_python_ints(a) * _as_python_ints(b))


def divide(a: Ints, b: Ints | int) -> tuple[Ints, Ints]:
    """Returns the floor of `a / b` and the remainder, for positive `b`."""
    if _all_int64(a, b):
        quotient = a // b
        return quotient, a - quotient * b
    a, b = _as_python_ints(a), _as_python_ints(b)
    quotient = a // b
    return narrow(quotient), narrow(a - quotient * b)


def divide_rounding(a: Ints, b: Ints | int) -> Ints:
    """Returns `a / b` to the nearest whole number, with halves away from zero."""
    divisor = narrow(b) if isinstance(b, int) else b
    shifted = add(a, (divisor - (a < 0)) >> 1)
    return (
        shifted // b
        if _all_int64(shifted, b)
        else narrow(_as_python_ints(shifted) // _as_python_ints(b))
    )


def rounds_up(floor: Ints, rest: Ints, denominator: Ints | int) -> Mask:
    """Returns whether `floor + rest / denominator` goes to `floor + 1`, with halves away from
    zero."""
    return np.asarray(rest + (floor >= 0) > denominator - rest)


def multiply_divide(a: Ints, b: Ints, c: Ints) -> tuple[Ints, Ints]:
    """Returns the floor of `a·b / c` and the remainder, for positive `c`."""
    if _all_int64(a, b, c) and max_abs(c) < 2**60 and max_abs(a) * max_abs(b) < 2**110:
        # The float quotient is so near that the true remainder fits in int64, and arithmetic
        # that wraps around therefore finds it although the two products overflow.
        guess = np.floor(a.astype(np.float64) * b / c)
        if np.abs(guess).max(initial=0) < _SAFE / 2:
            quotient = guess.astype(np.int64)
            correction, rest = divide(a * b - quotient * c, c)
            return quotient + correction, rest
    return divide(multiply(a, b), c)


def sums(values: Ints, offsets: Index, *, signs: bool = True) -> Ints:
    """Returns the sum of each run `values[offsets[i]:offsets[i + 1]]`, which may be empty.

    Without `signs`, it sums the absolute values.
    """
    if not signs and values.min(initial=0) < 0:
        values = np.abs(values)
    sizes, kind = offsets[1:] - offsets[:-1], object if values.dtype == object else np.int64
    if values.dtype.kind in "iu" and max_abs(values) * max_abs(sizes) >= _SAFE:
        high, low = sums(values >> 32, offsets), sums(values & 0xFFFFFFFF, offsets)
        return add(multiply(high, 2**32), low)
    totals, filled = np.zeros(len(sizes), kind), sizes > 0
    totals[filled] = np.add.reduceat(values[: offsets[-1]], offsets[:-1][filled], dtype=kind)
    return narrow(totals) if kind is object else totals


def sums_by(values: Ints, groups: Ints, count: int) -> Ints:
    """Returns the sum of `values` for each of the groups numbered 0 to `count - 1`.

    Group −1 is in none.
    """
    if (groups[1:] < groups[:-1]).any():
        order = np.argsort(groups, kind="stable")
        values, groups = values[order], groups[order]
    return sums(values, offsets_of(groups, count))


def offsets_of(groups: Ints, count: int) -> Index:
    """Returns the offsets of the groups 0 to `count - 1` in sorted `groups`, skipping any −1."""
    if count * 16 < len(groups):
        # In a narrow type of theirs, the groups need not be copied to be searched.
        kind = np.result_type(groups, np.min_scalar_type(-count - 1))
        return np.searchsorted(groups, np.arange(count + 1, dtype=kind))
    return np.cumsum(np.bincount(groups.astype(np.int64) + 1, minlength=count + 1))[: count + 1]


def offsets_from(sizes: Ints) -> Index:
    """Returns the offsets of consecutive runs that have these sizes."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64, copy=False)


def run_of(offsets: Index) -> Index:
    """Returns the number of the run that each row is in."""
    return np.repeat(np.arange(len(offsets) - 1), offsets[1:] - offsets[:-1])


def offsets_of_runs(values: Ints) -> Index:
    """Returns the offsets of the runs of equal values."""
    starts = np.ones(len(values) + 1, bool)
    starts[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


def run_positions(starts: Index, sizes: Index) -> Index:
    """Returns the concatenated ranges that begin at `starts` and have these `sizes`."""
    shifts: Index = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return shifts + np.arange(len(shifts))


def split(items: Index, sizes: Index, size: int) -> list[Index]:
    """Splits items into consecutive parts whose `sizes` each add up to about `size`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // size)) + 1
    return np.split(items, cuts) if len(items) else []


def with_values_at(into: Ints, positions: Index | Mask, values: Ints) -> Ints:
    """Returns a copy of `into` with `values` at `positions`, wide enough to hold them."""
    result = into.astype(np.result_type(into, values))
    result[positions] = values
    return result


def in_blocks(work: Callable[..., Ints], *columns: Any) -> Ints:
    """Applies an elementwise function to columns, a block of rows at a time.

    That keeps its intermediate arrays in the processor's cache.
    """
    if (count := len(columns[0])) <= _BLOCK:
        return work(*columns)
    result = None
    for at in range(0, count, _BLOCK):
        part = work(*(column[at : at + _BLOCK] for column in columns))
        result = np.empty((*part.shape[:-1], count), part.dtype) if result is None else result
        result = result.astype(np.result_type(result, part), copy=False)
        result[..., at : at + _BLOCK] = part
    return np.asarray(result)


def powers_of_ten(exponents: Ints) -> Ints:
    return narrow([10**power for power in range(max_abs(exponents) + 1)])[exponents]


def nearest(values: Floats) -> Ints:
    """Rounds floats to the nearest whole numbers."""
    whole = np.rint(values)
    if not np.isfinite(whole).all():
        raise ValueError("an amount is not a finite number")
    if np.abs(whole).max(initial=0) < _SAFE:
        return whole.astype(np.int64)
    return narrow([int(value) for value in whole])


def _all_int64(*operands: Ints | int) -> bool:
    for each in operands:
        if abs(each) >= _SAFE if isinstance(each, int) else each.dtype != np.int64:
            return False
    return True


def _as_python_ints(values: Ints | int) -> Ints:
    return np.asarray(values).astype(object, copy=False)
