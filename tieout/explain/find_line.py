"""Finds one line of a pool from the keys that a person typed."""

import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tieout.explain.intercompany import parties
from tieout.explain.posted_pool import PostedPool
from tieout_transforms import journal_schema
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import UsageError, join_names

# Looking for the nearest spelling among more keys than this keeps a person waiting.
_MOST_COMPARED = 5000


def find_line(pool: PostedPool, given: Sequence[str]) -> int:
    """Returns the position of the line that the keys name.

    They are every dimension in order, or any values that single out a line.
    """
    dimensions, allocation = pool.record.dimensions, journal_schema.of_kind(pool.rows, "allocation")
    if len(given) == len(dimensions):
        each = [keys.has(pool.rows, *pair) for pair in zip(dimensions, given, strict=True)]
        exact = np.logical_and.reduce(each) & allocation
        if exact.any():
            return int(exact.argmax())
    if (between := _intercompany(pool, given)) is not None:
        return between
    fitting = [_fitting(pool, key, times, allocation) for key, times in Counter(given).items()]
    found = np.flatnonzero(np.logical_and.reduce(fitting))
    if len(found) == 1:
        return int(found[0])
    place, asked = (
        f"{pool.entry.period}, pool {pool.name}",
        join_names([repr(key) for key in given]),
    )
    if not len(found):
        raise UsageError(f"{place}: no line has {asked} together. Give no key to list the lines.")
    lines = [pool.line(position) for position in found[:6]]
    more = f"; and {len(found) - 6:,} more" if len(found) > 6 else ""
    raise UsageError(
        f"{place}: {len(found):,} lines have {asked}: "
        f"{'; '.join(journal_schema.line_name(line, dimensions) for line in lines)}{more}. Give "
        f"more keys, as in: {shlex.join(lines[0][name] for name in dimensions)}"
    )


def _intercompany(pool: PostedPool, given: Sequence[str]) -> int | None:
    """Returns the row that a kind and the entity charged name, as in `due_from UK`."""
    kind, *named = given
    if kind not in journal_schema.INTERCOMPANY or any(
        keys.has(pool.rows, name, kind).any() for name in pool.record.dimensions
    ):
        return None
    rows = np.flatnonzero(journal_schema.of_kind(pool.rows, kind)).tolist()
    by_receiver = {parties(pool.line(row))[1]: row for row in rows}
    found = [row for receiver, row in by_receiver.items() if named in ([], [receiver])]
    if rows and len(found) != 1:
        raise UsageError(
            f"{pool.entry.period}, pool {pool.name} has {kind} for its charges to "
            f"{join_names(list(by_receiver))}. Name one, as in: "
            f"{shlex.join([kind, next(iter(by_receiver))])}"
        )
    return int(found[0]) if found else None


def _fitting(pool: PostedPool, key: str, times: int, allocation: Mask) -> Mask:
    """Returns the lines that a key names. A dimension's own value goes before any other reading."""
    rows, dimensions = pool.rows, pool.record.dimensions
    uses = np.sum([keys.has(rows, name, key) & allocation for name in dimensions], axis=0)
    if uses.any():
        return np.asarray(uses >= times)
    dimension, _, value = key.partition("=")
    if dimension in dimensions and (named := keys.has(rows, dimension, value) & allocation).any():
        return named
    if (named := keys.has(rows, "name", key) & allocation).any():
        return named
    if key in journal_schema.KINDS[1:] and (named := keys.has(rows, "kind", key)).any():
        return named
    columns, key = ([dimension], value) if dimension in dimensions else (dimensions, key)
    known = keys.union([keys.used_values(keys.text(rows, name)[allocation]) for name in columns])
    if not len(known):
        raise UsageError(f"{pool.entry.period}, pool {pool.name} has no allocations. Give no key.")
    start = max(int(known.searchsorted(key)) - _MOST_COMPARED // 2, 0)
    nearby = known[start : start + _MOST_COMPARED] if len(known) > _MOST_COMPARED else known
    raise UsageError(f"{pool.entry.period}, pool {pool.name}: {unknown_name('key', key, nearby)}")
