"""Sorts, matches and names rows by their text keys, working on the distinct values only."""

import re
from collections.abc import Callable, Collection, Sequence, Sized
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.inputs.roles import ALL

Sparse = Any
"""A scipy CSR array. It goes unnamed so that importing this package does not load scipy.sparse."""

_GLANCE = 1 << 16  # rows that are searched at a time for a value that has not been seen
_BEFORE_WORDS = re.compile(r"\s|(?<=\d)[-:·_/]+(?=[^\W\d_]{3})")


def coded(codes: Ints, values: Sequence[str] | pd.Index) -> pd.Categorical:
    """Text from its codes, where −1 is missing and `values` are distinct."""
    # An index remembers that it is distinct, which is slow to find out again.
    index = values if isinstance(values, pd.Index) else pd.Index(list(values), dtype="str")
    return pd.Categorical.from_codes(codes, index, validate=False)


def recoded(codes: Ints, like: pd.Categorical) -> pd.Categorical:
    """Other codes into the same values."""
    return pd.Categorical.from_codes(codes, dtype=like.dtype, validate=False)


def constant(value: str | None, count: int) -> pd.Categorical:
    return recoded(np.full(count, -1 if value is None else 0, np.int8), _only(value))


@lru_cache(maxsize=256)
def _only(value: str | None) -> pd.Categorical:
    return coded(np.zeros(0, np.int8), [value] if value else [])


def at(table: Ints, codes: Ints) -> Ints:
    """`table[codes]`, which is slow where the codes are many and of a narrow type."""
    return integers.in_blocks(table.take, codes)


def text(frame: pd.DataFrame, column: str) -> pd.Categorical:
    """A text column, which is all missing if the frame lacks it."""
    if column not in frame:
        return constant(None, len(frame))
    values = frame[column].values
    return values if isinstance(values, pd.Categorical) else pd.Categorical(values)


def used(values: pd.Categorical) -> pd.Index:
    """The distinct values that occur."""
    occurs = np.zeros(len(values.categories) + 1, bool)
    for start in range(0, len(values), _GLANCE):
        occurs[values.codes[start : start + _GLANCE]] = True
        if occurs[:-1].all():
            break
    return values.categories if occurs[:-1].all() else values.categories[occurs[:-1]]


def distinct(rows: pd.DataFrame, column: str) -> pd.Index:
    return used(text(rows, column))


def union(indexes: Sequence[pd.Index]) -> pd.Index:
    """The distinct values of them all, in code point order."""
    every = pa.concat_arrays([as_arrow(index) for index in indexes])
    return pd.Index(pd.array(pc.unique(every).sort(), "str"))


def codes_in(values: pd.Categorical, categories: pd.Index) -> Index:
    """Each value's position among `categories`, or −1."""
    return np.asarray(short_codes_in(values, categories), np.int64)


def short_codes_in(values: pd.Categorical, categories: pd.Index) -> Ints:
    """The same, in a narrow type, which has room to add 1 and no more."""
    if not len(values.categories) or _same(values.categories, categories):
        return values.codes
    found = pc.index_in(as_arrow(values.categories), as_arrow(categories)).fill_null(-1)
    table = np.append(found.to_numpy(), -1).astype(np.min_scalar_type(-len(categories) - 2))
    return at(table, values.codes)


def among(values: pd.Series | pd.Index, names: Collection[str]) -> Mask:
    """Which values are one of `names`. pandas takes a Python call for each name to say so."""
    if not len(names):
        return np.zeros(len(values), bool)
    if isinstance(values.dtype, pd.CategoricalDtype):
        found = np.append(among(values.array.categories, names), False)
        return at(found, values.array.codes)
    return np.array(pc.is_in(as_arrow(values), as_arrow(names)), bool)


def joined(parts: Sequence[pd.Categorical]) -> pd.Categorical:
    """Several text columns, one after another."""
    categories = _categories(parts)
    return coded(np.concatenate([short_codes_in(part, categories) for part in parts]), categories)


def in_order(values: pd.Categorical) -> pd.Categorical:
    """The same text, with codes that compare as it does."""
    categories = _categories([values])
    if categories is values.categories:
        return values
    return coded(short_codes_in(values, categories), categories)


def taken(values: pd.Categorical, rows: Ints) -> pd.Categorical:
    """The values at some positions, where −1 is missing."""
    if not (len(values.categories) and len(rows)):
        return recoded(np.full(len(rows), -1, np.int8), values)
    return recoded(at(np.append(values.codes, np.int8(-1)), rows), values)


def spelled(
    values: pd.Categorical, spelling: Callable[[str], str] = str, missing: str | None = None
) -> pa.Array:
    """As Arrow's text. Each distinct value is spelled only once."""
    spellings = pa.array([missing, *map(spelling, values.categories.tolist())], pa.string())
    return spellings.take(values.codes.astype(np.int32) + 1)


def first_given(preferred: pd.Categorical, otherwise: pd.Categorical) -> pd.Categorical:
    if not len(preferred.categories):
        return otherwise
    if not len(otherwise.categories):
        return preferred
    categories = _categories([preferred, otherwise])
    codes, others = (short_codes_in(each, categories) for each in (preferred, otherwise))
    return coded(np.where(codes >= 0, codes, others), categories)


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames one under another, keeping text coded. Where one lacks a column, its whole numbers
    are zero and its other values are missing."""
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        sample = next(frame[name] for frame in frames if name in frame)
        if isinstance(sample.dtype, pd.CategoricalDtype):
            columns[name] = joined([text(frame, name) for frame in frames])
        else:
            whole = sample.dtype.kind in "ib" or name.endswith(("_micro", "_minor"))
            filler = np.zeros(1, sample.to_numpy().dtype) if whole else np.full(1, np.nan)
            values = np.concatenate(
                [f[name].to_numpy() if name in f else filler.repeat(len(f)) for f in frames]
            )
            if values.dtype == object and not whole:
                values[pd.isna(values)] = None
            columns[name] = values
    return pd.DataFrame(columns, copy=False)


def packed(frames: Sequence[pd.DataFrame], columns: Sequence[str]) -> list[Index]:
    """One integer for each row of each frame, which compares as the row's keys do."""
    return pack([[text(frame, column) for frame in frames] for column in columns], frames)


def pack(columns: Sequence[Sequence[pd.Categorical]], frames: Sequence[Sized]) -> list[Index]:
    """The same from each key's values in each frame."""
    keys, span = [np.zeros(len(frame), np.int64) for frame in frames], 1
    for parts in columns:
        categories = _categories(parts)
        width = len(categories) + 1
        if span * width >= 2**62:
            found = np.unique(np.concatenate(keys))
            keys, span = [np.searchsorted(found, key) for key in keys], len(found)
        for key, part in zip(keys, parts, strict=True):
            if span > 1:
                key *= width
            key += short_codes_in(part, categories) + 1
        span *= width
    return keys


def sort_order(keys: Index) -> Index:
    """A stable sorting order of non-negative integers."""
    bits = len(keys).bit_length()
    if integers.largest(keys).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    # Sorting values that carry their position is several times faster than argsort.
    order = keys << bits
    order |= np.arange(len(keys), dtype=np.min_scalar_type(-len(keys)))
    order.sort()
    order &= (1 << bits) - 1
    return order


def grouped(keys: Index) -> tuple[Index, Index, Index]:
    """The order that sorts non-negative integers, the offsets of the runs of equal ones in that
    order, and each run's integer."""
    order = sort_order(keys)
    offsets = integers.offsets_of_runs(keys[order])
    return order, offsets, keys[order[offsets[:-1]]]


def alike(rows: pd.DataFrame, columns: Sequence[str]) -> tuple[Index, Index]:
    """The first row with each set of keys, in key order, and each row's place among those."""
    order, offsets, _ = grouped(packed([rows], columns)[0])
    places = np.empty(len(order), np.int64)
    places[order] = integers.run_of(offsets)
    return order[offsets[:-1]], places


def runs_of(rows: pd.DataFrame, columns: Sequence[str]) -> Index:
    """The offsets of the runs of rows that have the same keys."""
    return integers.offsets_of_runs(packed([rows], columns)[0])


def lookup(rows: pd.DataFrame, among: pd.DataFrame, columns: Sequence[str]) -> Index:
    """For each of `rows`, the position of the first row of `among` with its keys, or −1."""
    wanted, known = packed([rows, among], columns)
    if not len(known):
        return np.full(len(wanted), -1)
    if np.array_equal(wanted, known) and (known[1:] > known[:-1]).all():
        return np.arange(len(known))
    span = max(integers.largest(wanted), integers.largest(known)) + 1
    if span <= 4 * (len(wanted) + len(known)):
        # Few keys are possible, so a table of them all is quicker than a search.
        table = np.full(span, len(known))
        np.minimum.at(table, known, np.arange(len(known)))
        table[table == len(known)] = -1
        return table.take(wanted)
    order = sort_order(known)
    known = known[order]
    found = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    return np.where(known[found] == wanted, order[found], -1)


def having(values: pd.Categorical, *names: str) -> Mask:
    """Which values are one of a few names."""
    found, categories = np.zeros(len(values), bool), values.categories
    for name in names:
        if name in categories:
            found |= values.codes == categories.get_loc(name)
    return found


def has(rows: pd.DataFrame, column: str, *names: str) -> Mask:
    return having(text(rows, column), *names)


def is_subtotal(rows: pd.DataFrame, dimensions: Sequence[str]) -> Mask:
    return reduce(np.logical_or, [has(rows, dimension, ALL) for dimension in dimensions])


def membership(patterns: pd.DataFrame, lines: pd.DataFrame, columns: Sequence[str]) -> Sparse:
    """A 0/1 matrix of which lines fall under each pattern, where `*` matches any value of a
    dimension. A pool may be called "*", and has only its own lines."""
    if not len(patterns):
        return scipy.sparse.csr_array((0, len(lines)), dtype=np.int64)
    shapes = np.zeros(len(patterns), np.int64)
    for i, column in enumerate(columns):
        shapes |= (has(patterns, column, ALL) & (column != "pool")).astype(np.int64) << i
    rows, members = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for shape in np.unique(shapes):
        chosen = np.flatnonzero(shapes == shape)
        named = [column for i, column in enumerate(columns) if not shape >> i & 1]
        wanted, known = packed([patterns.iloc[chosen], lines], named)
        order = sort_order(known)
        known = known[order]
        starts = np.searchsorted(known, wanted, "left")
        sizes = np.searchsorted(known, wanted, "right") - starts
        rows.append(np.repeat(chosen, sizes))
        members.append(order[integers.runs(starts, sizes)])
    entries = np.concatenate(rows), np.concatenate(members)
    ones = np.ones(len(entries[0]), np.int64)
    return scipy.sparse.csr_array((ones, entries), shape=(len(patterns), len(lines)))


def label(rows: pd.DataFrame, position: int, dimensions: Sequence[str]) -> str:
    """A row's keys for a sentence, as in "North / BU-3 (Retail)"."""
    values = [text(rows, dimension)[position] for dimension in dimensions]
    keys = " / ".join(value if isinstance(value, str) else "(empty)" for value in values)
    name = rows["name"].iloc[position] if "name" in rows else None
    return f"{keys} ({name})" if isinstance(name, str) else keys


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pool is one of `patterns`, in which `*` and `?` are wildcards."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns)


def matching(values: pd.Categorical, patterns: Sequence[str]) -> Mask:
    """The same for each of a column's values. A missing one matches nothing."""
    found = [matches(value, patterns) for value in values.categories]
    return np.asarray(np.array([*found, False])[values.codes])


def nearly_matches(name: str, pattern: str) -> bool:
    """Whether a name misses a shell pattern only by its capitals, or by words beside its code:
    "6110" nearly matches "6110 Cloud", "6110 - Cloud" and "Cloud (6110)"."""
    near = any(fnmatchcase(code, pattern.lower()) for code in codes_of(name))
    return near and not fnmatchcase(name, pattern)


def codes_of(name: str) -> list[str]:
    """A name in lower case, and each part of it that may be its code."""
    lower = name.lower()
    codes = [lower[: gap.start()] for gap in _BEFORE_WORDS.finditer(lower)]
    codes += [lower, *re.findall(r"\(([^()]+)\)$", lower)]
    if re.fullmatch(r"\d{1,3}([,.\s']\d{3})+|\d+\.0+", name):  # a code that was taken for a number
        codes.append(re.sub(r"\.0{1,2}$|\D", "", name))
    return codes


def _categories(parts: Sequence[pd.Categorical]) -> pd.Index:
    """Sorted categories that cover every part."""
    each = [part.categories for part in parts]
    first = max(each, key=len)
    if all(_same(categories, first) or not len(categories) for categories in each):
        names = as_arrow(first)
        if len(names) < 2 or pc.all(pc.less(names[:-1], names[1:]), min_count=0).as_py():
            return first
    return union(each)


def _same(one: pd.Index, other: pd.Index) -> bool:
    return one is other or (len(one) == len(other) and as_arrow(one).equals(as_arrow(other)))


def as_arrow(names: Collection[str]) -> pa.Array:
    given = names if isinstance(names, pd.Index | pd.Series) and len(names) else list(names)
    array = pa.array(given, from_pandas=True)
    array = array if array.type == pa.large_string() else array.cast(pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
