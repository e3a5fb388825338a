"""Doubts names that are nearly the same: in the project file, or among the keys."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tieout.reading.cells.patterns import MISSPELT, misspelt, near_miss
from tieout.reading.text import quoted
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import VOUCHED, row_location
from tieout_transforms.problems import Problem, join_names


def misspelt_pools(
    settings: Settings, period: str, pools: pd.Index, known: Iterable[str]
) -> Iterator[Problem]:
    """Refuses a pool's name in the project file that matches nothing, and misses one of `pools` by
    a letter.

    A name among the `known` pools is accepted.
    """
    stacks = {name: each.pools for name, each in settings.stacks.items() if each.in_force(period)}
    named = {f"`pools` in [stacks.{name}]": patterns for name, patterns in stacks.items()}
    elsewhere = cache(lambda: [*pools, *known])
    groups = [named, {"[pools]": tuple(settings.pools)}]
    for group in (each for each in groups if any(each.values())):
        patterns = list(chain(*group.values()))
        unnamed = pools[~keys.matching(keys.from_codes(np.arange(len(pools)), pools), patterns)]
        for where, own in group.items():
            for pattern in own:
                is_idle = not any(keys.matches(pool, [pattern]) for pool in pools)
                meant = near_miss(pattern, unnamed) if is_idle else None
                if not meant or keys.nearly_matches(meant, pattern.replace("[", "[[]")):
                    continue  # a miss by capitals has a check of its own
                if not any(keys.matches(pool, [pattern]) for pool in elsewhere()):
                    yield Problem(misspelt(pattern, where, meant), meant, code=MISSPELT)


def misspelt_filters(name: str, stack: Stack, driver: pd.DataFrame) -> Iterator[Problem]:
    """Refuses a key in a stack's `only` or `exclude` that misses a key of its driver by a
    letter."""
    for setting, filters in (("only", stack.only), ("exclude", stack.exclude)):
        for dimension, patterns in filters.items():
            values = keys.distinct(driver, dimension)
            unnamed = values[[not keys.matches(value, patterns) for value in values]]
            for pattern in patterns:
                is_idle = not any(keys.matches(value, [pattern]) for value in values)
                meant = near_miss(pattern, unnamed) if is_idle else None
                if meant and not keys.nearly_matches(meant, pattern.replace("[", "[[]")):
                    where = f"`{setting}` in [stacks.{name}]"
                    yield Problem(misspelt(pattern, where, meant), code=MISSPELT)


def misspelt_sources(settings: Settings, lines: pd.DataFrame) -> Iterator[Problem]:
    """Refuses a key in a pool's `source` that misses a line's key by a letter."""
    for dimension in settings.dimensions if settings.cascade else ():
        stated = {
            p: each.source[dimension]
            for p, each in settings.pools.items()
            if dimension in each.source
        }
        values = keys.distinct(lines, dimension)
        unnamed = values[~keys.is_in(values, stated.values())]
        for pool, key in stated.items():
            if key not in values and (meant := near_miss(key, unnamed)):
                yield Problem(misspelt(key, f"`source` in [pools.{pool}]", meant), code=MISSPELT)


def keys_alike(
    rows: pd.DataFrame, column: str, real: Collection[str], remedy: str
) -> Iterator[Problem]:
    """Refuses keys that differ only in capitals, unless `real` lists them all."""
    names = keys.distinct(rows, column)
    lower = pc.utf8_lower(keys.as_arrow(names))
    if pc.count_distinct(lower).as_py() == len(names):
        return
    spellings = pd.Series(names).groupby(lower.to_pandas()).agg(list)
    for same in (each for each in spellings if len(each) > 1):
        own = [keys.has(rows, column, name) for name in same]
        vouched = VOUCHED.of(rows)
        if all(name in real for name in same) or sum(not vouched[each].all() for each in own) < 2:
            continue
        places = [
            f"{quoted(n)} ({row_location(rows, int(each.argmax()))})"
            for n, each in zip(same, own, strict=True)
        ]
        pools = keys.distinct(rows[keys.has(rows, column, *same)], "pool")
        yield Problem(
            f"In `{column}`, {join_names(places)} differ only in capitals, and would each be "
            f"charged. If they are one and the same, give it one spelling and one row. {remedy}",
            pools[0] if len(pools) == 1 else None,
            code="keys_differ_by_case",
        )
