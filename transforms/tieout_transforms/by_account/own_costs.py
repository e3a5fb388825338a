"""Each pool's own cost by natural account, in minor units."""

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.balances import DECIMALS, NATURAL_ACCOUNT_COLUMN, Balances
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal_schema import NATURAL
from tieout_transforms.rounding.one_total import round_by_largest_remainder


def own_accounts_of(data: PeriodData) -> pd.DataFrame:
    """Returns `own_accounts` for the pools of a close."""
    pools = data.pools[["pool"]].assign(exponent=data.terms.exponent)
    entity = data.group.dimension if data.group else None
    return own_accounts(data.inputs.tables["pools"], data.inputs.period, pools, entity)


def own_accounts(
    extract: Table, period: str, pools: pd.DataFrame, entity: str | None
) -> pd.DataFrame:
    """Returns a row for each `pool` and `NATURAL` account that moved, with its `posted_minor`.

    `pools` has each `pool` that is wanted, with its `exponent`. `entity` names the entities'
    dimension. Balances that are finer than a minor unit are rounded by largest remainder.
    """
    rows = Balances.of(extract, period, (), entity).rows
    rows = rows[keys.is_in(rows["pool"], pools["pool"])]
    movements = integers.subtract(rows["closing"].to_numpy(), rows["opening"].to_numpy())
    rows = pd.DataFrame({"pool": rows["pool"], NATURAL: rows[NATURAL_ACCOUNT_COLUMN]}).astype(
        "category"
    )
    first, account = keys.group_rows(rows, ["pool", NATURAL])
    rows, sums = rows.take(first), integers.sums_by(movements, account, len(first))
    offsets = keys.runs_of(rows, ["pool"])
    exponents = pools["exponent"].to_numpy(np.int64)[
        keys.lookup(rows.take(offsets[:-1]), pools, ["pool"])
    ]
    whole = np.full(len(exponents), MICRO)
    nothing = Amounts.of(np.zeros(len(sums), np.int64), offsets)
    exact = nothing.shifted(whole, sums, integers.powers_of_ten(DECIMALS - exponents))
    minor = round_by_largest_remainder(exact) if len(sums) else sums
    return rows.assign(posted_minor=minor).iloc[np.flatnonzero(minor)].reset_index(drop=True)
