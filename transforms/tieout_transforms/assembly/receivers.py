"""Works out each pool's source cost centre, and so which pools can receive charges."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tieout_transforms.assembly.routing import step_down_ranks
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.roles import source_columns
from tieout_transforms.inputs.tables import Table


def with_stated_sources(pools: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Fills the pools' `source_` columns with the sources that `[pools.NAME]` gives."""
    stated = {name: each.source for name, each in settings.pools.items() if each.source}
    if not stated:
        return pools
    position = keys.codes_in(keys.text(pools, "pool"), pd.Index(list(stated), dtype="str"))
    columns = {}
    for name, column in zip(settings.dimensions, source_columns(settings.dimensions), strict=True):
        given = pd.Categorical(pd.array([each.get(name) for each in stated.values()], "str"))
        own = given.take(position, allow_fill=True)
        columns[column] = keys.coalesce(own, keys.text(pools, column))
    return pools.assign(**columns)


def receivers_of(inputs: Inputs, settings: Settings) -> Table:
    """Returns a row for each `receiver`, with its `source_` columns and its `rank` in a step-down.

    It has no `pool` column, so that it stays whole when a run chooses some pools.
    """
    columns = source_columns(settings.dimensions)
    rows = inputs.rows("pools", settings.dimensions)
    names = keys.union([inputs.pools(), pd.Index(list(settings.pools), dtype="str")])
    pools = pd.DataFrame({"pool": keys.from_codes(np.arange(len(names)), names)})
    for column in columns:
        given = rows[~keys.text(rows, column).isna()]
        found = keys.lookup(pools, given, ["pool"])
        pools[column] = keys.text(given, column).take(found, allow_fill=True)
    pools = with_stated_sources(pools, settings)
    opted_out = [name for name, each in settings.pools.items() if not each.receives]
    # A source that names only its entity says whose cost it is, and is no cost centre.
    centres = [
        c for c in columns if not settings.entities or c != f"source_{settings.entities.dimension}"
    ]
    pools = pools[pools[centres].notna().any(axis=1) & ~keys.is_in(pools["pool"], opted_out)]
    order = settings.cascade.order if settings.cascade else ()
    pools = pools.assign(rank=step_down_ranks(pools["pool"].tolist(), order))
    return Table(pools.rename(columns={"pool": "receiver"}).reset_index(drop=True))


def with_late_receivers(
    inputs: Inputs, last: Inputs, settings: Settings, late: Sequence[str]
) -> Inputs:
    """Lets each `late` pool that has no row yet receive at the source that it had in `last`.

    Otherwise the lines to its cost centre would be posted as final charges.
    """
    own, earlier = (each.rows("pools", settings.dimensions) for each in (inputs, last))
    absent = keys.distinct(earlier, "pool").difference(keys.distinct(own, "pool"))
    awaited = [pool for pool in absent if keys.matches(pool, late)]
    if not awaited:
        return inputs
    rows = keys.concat_frames([own, earlier[keys.is_in(earlier["pool"], awaited)]])
    both = replace(inputs, tables={**inputs.tables, "pools": Table(rows)})
    return replace(inputs, tables={**inputs.tables, "receivers": receivers_of(both, settings)})
