"""Builds the table `YEAR_SO_FAR` from earlier periods' charges."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tieout.close.fingerprints import sums_hashes
from tieout.reading.tables.exact_sums import exact_sums
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.inputs.period_data import ByPool
from tieout_transforms.journal_schema import is_pool_credit


def year_so_far_rows(
    since: Mapping[str, str], charges: Sequence[pd.DataFrame], dimensions: Sequence[str]
) -> pd.DataFrame:
    """Adds up `charges` for some pools. `since` has each pool's first period."""
    names = pd.Index(sorted(since), dtype="str")
    heads = pd.DataFrame(
        {
            "pool": keys.from_codes(np.arange(len(names)), names),
            "kind": keys.constant("pool", len(names)),
            **{name: keys.constant(None, len(names)) for name in dimensions},
            "value": 0.0,
            "posted_minor": np.int64(0),
        }
    )
    sums = added_up(keys.concat_frames([heads[:0], *charges]), dimensions)
    offsets = integers.offsets_of(keys.codes_in(keys.text(sums, "pool"), names), len(names))
    about = {
        "since": [since[pool] for pool in names],
        "digest": sums_hashes(ByPool(sums, offsets), dimensions),
    }
    texts = {name: pd.Categorical(pd.array(each, "str")) for name, each in about.items()}
    return keys.concat_frames([heads.assign(**texts), sums])


def added_up(rows: pd.DataFrame, dimensions: Sequence[str]) -> pd.DataFrame:
    """Adds up the rows that have the same keys, in key order. Those of nothing are left out."""
    first, line = keys.group_rows(rows, ["pool", "kind", *dimensions])
    sums = rows.take(first).reset_index(drop=True)
    sums["value"] = exact_sums(rows["value"], line, len(first))
    sums["posted_minor"] = integers.sums_by(rows["posted_minor"].to_numpy(), line, len(first))
    has_sum = (numbers.floats(sums["value"]) != 0) | (sums["posted_minor"] != 0)
    return sums.iloc[np.flatnonzero(has_sum | is_pool_credit(sums))].reset_index(drop=True)


def digests_in(sums: pd.DataFrame) -> dict[str, str]:
    """Returns the digest of each pool's sums."""
    heads = sums[is_pool_credit(sums)]
    return dict(zip(heads["pool"], heads["digest"], strict=True))
