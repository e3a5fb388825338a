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

ALL = "*"
"""The key that stands for every value of a dimension, and so makes a row a subtotal."""

Sparse = Any
"""A scipy CSR array. It is typed as `Any` so that importing this does not load scipy.sparse."""

_SEARCH_BLOCK = 1 << 16  # rows that are searched at a time for a value that has not been seen
_BEFORE_WORDS = re.compile(r"\s|(?<=\d)[-:·_/]+(?=[^\W\d_]{3})")


def from_codes(codes: Ints, values: Sequence[str] | pd.Index) -> pd.Categorical:
    """Builds a categorical from codes into distinct `values`. The code −1 is missing."""
    # An index remembers that it is distinct, which is slow to find out again.
    index = values if isinstance(values, pd.Index) else pd.Index(list(values), dtype="str")
    return pd.Categorical.from_codes(codes, index, validate=False)


def with_codes(codes: Ints, like: pd.Categorical) -> pd.Categorical:
    """Builds a categorical from new codes into the categories of `like`."""
    return pd.Categorical.from_codes(codes, dtype=like.dtype, validate=False)


def constant(value: str | None, count: int) -> pd.Categorical:
    return with_codes(np.full(count, -1 if value is None else 0, np.int8), _only(value))


@lru_cache(maxsize=256)
def _only(value: str | None) -> pd.Categorical:
    return from_codes(np.zeros(0, np.int8), [value] if value else [])


def take(table: Ints, codes: Ints) -> Ints:
    """Returns `table[codes]`, faster than indexing does for many codes of a narrow type."""
    return integers.in_blocks(table.take, codes)


def text(frame: pd.DataFrame, column: str) -> pd.Categorical:
    """Returns a text column, which is all missing if the frame lacks it."""
    if column not in frame:
        return constant(None, len(frame))
    values = frame[column].values
    return values if isinstance(values, pd.Categorical) else pd.Categorical(values)


def used_values(values: pd.Categorical) -> pd.Index:
    """Returns the distinct values that occur."""
    occurs = np.zeros(len(values.categories) + 1, bool)
    for start in range(0, len(values), _SEARCH_BLOCK):
        occurs[values.codes[start : start + _SEARCH_BLOCK]] = True
        if occurs[:-1].all():
            break
    return values.categories if occurs[:-1].all() else values.categories[occurs[:-1]]


def distinct(rows: pd.DataFrame, column: str) -> pd.Index:
    """Returns the distinct values of a text column."""
    return used_values(text(rows, column))


def union(indexes: Sequence[pd.Index]) -> pd.Index:
    """Returns the distinct values of several indexes, in code point order."""
    every = pa.concat_arrays([as_arrow(index) for index in indexes])
    return pd.Index(pd.array(pc.unique(every).sort(), "str"))


def codes_in(values: pd.Categorical, categories: pd.Index) -> Index:
    """Returns each value's position among `categories`, or −1."""
    return np.asarray(short_codes_in(values, categories), np.int64)


def short_codes_in(values: pd.Categorical, categories: pd.Index) -> Ints:
    """Returns `codes_in` in the narrowest integer type that leaves room to add 1."""
    if not len(values.categories) or _same(values.categories, categories):
        return values.codes
    found = pc.index_in(as_arrow(values.categories), as_arrow(categories)).fill_null(-1)
    table = np.append(found.to_numpy(), -1).astype(np.min_scalar_type(-len(categories) - 2))
    return take(table, values.codes)


def is_in(values: pd.Series | pd.Index, names: Collection[str]) -> Mask:
    """Returns which values are one of `names`. It is faster than pandas' `isin` for many names."""
    if not len(names):
        return np.zeros(len(values), bool)
    if isinstance(values.dtype, pd.CategoricalDtype):
        found = np.append(is_in(values.array.categories, names), False)
        return take(found, values.array.codes)
    return np.array(pc.is_in(as_arrow(values), as_arrow(names)), bool)


def concat_text(parts: Sequence[pd.Categorical]) -> pd.Categorical:
    """Concatenates text columns."""
    categories = _categories(parts)
    return from_codes(
        np.concatenate([short_codes_in(part, categories) for part in parts]), categories
    )


def with_sorted_categories(values: pd.Categorical) -> pd.Categorical:
    """Returns the same text with sorted categories, so that its codes compare as it does."""
    categories = _categories([values])
    if categories is values.categories:
        return values
    return from_codes(short_codes_in(values, categories), categories)


def take_text(values: pd.Categorical, rows: Ints) -> pd.Categorical:
    """Returns the values at some positions, where −1 is missing."""
    if not (len(values.categories) and len(rows)):
        return with_codes(np.full(len(rows), -1, np.int8), values)
    return with_codes(take(np.append(values.codes, np.int8(-1)), rows), values)


def to_arrow_text(
    values: pd.Categorical, spelling: Callable[[str], str] = str, missing: str | None = None
) -> pa.Array:
    """Converts a categorical to Arrow text, calling `spelling` once for each distinct value."""
    spellings = pa.array([missing, *map(spelling, values.categories.tolist())], pa.string())
    return spellings.take(values.codes.astype(np.int32) + 1)


def coalesce(preferred: pd.Categorical, otherwise: pd.Categorical) -> pd.Categorical:
    """Returns `preferred`, with its missing values taken from `otherwise`."""
    if not len(preferred.categories):
        return otherwise
    if not len(otherwise.categories):
        return preferred
    categories = _categories([preferred, otherwise])
    codes, others = (short_codes_in(each, categories) for each in (preferred, otherwise))
    return from_codes(np.where(codes >= 0, codes, others), categories)


def concat_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenates frames, keeping text categorical.

    A column that a frame lacks is zero in its rows if it holds whole numbers, and otherwise
    missing.
    """
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        sample = next(frame[name] for frame in frames if name in frame)
        if isinstance(sample.dtype, pd.CategoricalDtype):
            columns[name] = concat_text([text(frame, name) for frame in frames])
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


def row_keys(frames: Sequence[pd.DataFrame], columns: Sequence[str]) -> list[Index]:
    """Returns an integer for each row of each frame, which sorts and compares as its `columns`
    do."""
    return pack_keys([[text(frame, column) for frame in frames] for column in columns], frames)


def pack_keys(columns: Sequence[Sequence[pd.Categorical]], frames: Sequence[Sized]) -> list[Index]:
    """Does what `row_keys` does, given each column's values in each frame."""
    keys: list[Ints] = [np.zeros(len(frame), np.int8) for frame in frames]
    span = 1
    for parts in columns:
        categories = _categories(parts)
        width = len(categories) + 1
        if span * width >= 2**62:
            found = np.unique(np.concatenate(keys))
            keys, span = [np.searchsorted(found, key) for key in keys], len(found)
        span *= width
        # Narrow integers are several times quicker, so the keys widen only as they must.
        keys = [np.multiply(key, width, dtype=np.min_scalar_type(-span - 1)) for key in keys]
        for key, part in zip(keys, parts, strict=True):
            key += short_codes_in(part, categories) + 1
    return [key.astype(np.int64, copy=False) for key in keys]


def sort_order(keys: Index) -> Index:
    """Returns a stable sorting order of non-negative integers."""
    bits = len(keys).bit_length()
    if integers.max_abs(keys).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    # Sorting values that carry their position is several times faster than argsort.
    order = keys << bits
    order |= np.arange(len(keys), dtype=np.min_scalar_type(-len(keys)))
    order.sort()
    order &= (1 << bits) - 1
    return order


def group_keys(keys: Index) -> tuple[Index, Index, Index]:
    """Sorts non-negative integers into groups.

    Returns the sorting order, the offsets of the groups in that order, and each group's integer.
    """
    order = sort_order(keys)
    offsets = integers.offsets_of_runs(keys[order])
    return order, offsets, keys[order[offsets[:-1]]]


def group_rows(rows: pd.DataFrame, columns: Sequence[str]) -> tuple[Index, Index]:
    """Groups rows by `columns`.

    Returns each group's first row, in key order, and each row's group.
    """
    order, offsets, _ = group_keys(row_keys([rows], columns)[0])
    places = np.empty(len(order), np.int64)
    places[order] = integers.run_of(offsets)
    return order[offsets[:-1]], places


def runs_of(rows: pd.DataFrame, columns: Sequence[str]) -> Index:
    """Returns the offsets of the runs of rows that have the same keys."""
    return integers.offsets_of_runs(row_keys([rows], columns)[0])


def lookup(rows: pd.DataFrame, among: pd.DataFrame, columns: Sequence[str]) -> Index:
    """Returns, for each of `rows`, the position of the first row of `among` with its keys, or
    −1."""
    wanted, known = row_keys([rows, among], columns)
    if not len(known):
        return np.full(len(wanted), -1)
    if np.array_equal(wanted, known) and (known[1:] > known[:-1]).all():
        return np.arange(len(known))
    span = max(integers.max_abs(wanted), integers.max_abs(known)) + 1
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


def equals_any(values: pd.Categorical, *names: str) -> Mask:
    """Returns which values are one of a few names."""
    found, categories = np.zeros(len(values), bool), values.categories
    for name in names:
        if name in categories:
            found |= values.codes == categories.get_loc(name)
    return found


def has(rows: pd.DataFrame, column: str, *names: str) -> Mask:
    """Returns which rows have one of a few names in a text column."""
    return equals_any(text(rows, column), *names)


def is_subtotal(rows: pd.DataFrame, dimensions: Sequence[str]) -> Mask:
    return reduce(np.logical_or, [has(rows, dimension, ALL) for dimension in dimensions])


def membership(patterns: pd.DataFrame, lines: pd.DataFrame, columns: Sequence[str]) -> Sparse:
    """Returns a 0/1 matrix of the lines that each pattern row covers.

    In a dimension, `*` matches any value. A pool that is called "*" covers only its own lines.
    """
    if not len(patterns):
        return scipy.sparse.csr_array((0, len(lines)), dtype=np.int64)
    shapes = np.zeros(len(patterns), np.int64)
    for i, column in enumerate(columns):
        shapes |= (has(patterns, column, ALL) & (column != "pool")).astype(np.int64) << i
    rows, members = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for shape in np.unique(shapes):
        chosen = np.flatnonzero(shapes == shape)
        named = [column for i, column in enumerate(columns) if not shape >> i & 1]
        wanted, known = row_keys([patterns.iloc[chosen], lines], named)
        order = sort_order(known)
        known = known[order]
        starts = np.searchsorted(known, wanted, "left")
        sizes = np.searchsorted(known, wanted, "right") - starts
        rows.append(np.repeat(chosen, sizes))
        members.append(order[integers.run_positions(starts, sizes)])
    entries = np.concatenate(rows), np.concatenate(members)
    ones = np.ones(len(entries[0]), np.int64)
    return scipy.sparse.csr_array((ones, entries), shape=(len(patterns), len(lines)))


def label(rows: pd.DataFrame, position: int, dimensions: Sequence[str]) -> str:
    """Returns a row's keys for a sentence, as in "North / BU-3 (Retail)"."""
    values = [text(rows, dimension)[position] for dimension in dimensions]
    keys = " / ".join(value if isinstance(value, str) else "(empty)" for value in values)
    name = rows["name"].iloc[position] if "name" in rows else None
    return f"{keys} ({name})" if isinstance(name, str) else keys


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Returns whether a name fits one of `patterns`, in which `*` and `?` are wildcards."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns)


def matching(values: pd.Categorical, patterns: Sequence[str]) -> Mask:
    """Returns which values of a column fit one of `patterns`. A missing value fits none."""
    found = [matches(value, patterns) for value in values.categories]
    return np.asarray(np.array([*found, False])[values.codes])


def nearly_matches(name: str, pattern: str) -> bool:
    """Returns whether a name misses a shell pattern only by its capitals, or by words beside its
    code: "6110" nearly matches "6110 Cloud", "6110 - Cloud" and "Cloud (6110)"."""
    near = any(fnmatchcase(code, pattern.lower()) for code in codes_of(name))
    return near and not fnmatchcase(name, pattern)


def codes_of(name: str) -> list[str]:
    """Returns a name in lower case, and each part of it that may be its code."""
    lower = name.lower()
    codes = [lower[: gap.start()] for gap in _BEFORE_WORDS.finditer(lower)]
    codes += [lower, *re.findall(r"\(([^()]+)\)$", lower)]
    if re.fullmatch(r"\d{1,3}([,.\s']\d{3})+|\d+\.0+", name):  # a code that was taken for a number
        codes.append(re.sub(r"\.0{1,2}$|\D", "", name))
    return codes


def _categories(parts: Sequence[pd.Categorical]) -> pd.Index:
    """Returns sorted categories that cover every part."""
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
