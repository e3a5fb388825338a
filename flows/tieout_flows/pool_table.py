"""The short tie-out table that commands and Prefect's UI show, with a row for each pool."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tieout.close.result import CloseResult
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal.pool_summary import pool_summary

MOST_POOLS = 40


def of_result(result: CloseResult) -> list[dict[str, str]]:
    if result.journal is None:
        return []
    verdicts = {each.pool: "ties, see warning" for each in result.warnings if each.pool}
    verdicts |= {pool: "REFUSED" for each in result.problems for pool in each.concerns}
    return by_pool(result.journal, verdicts)


def by_pool(rows: pd.DataFrame, verdicts: Mapping[str, str]) -> list[dict[str, str]]:
    """Returns a row of text for each pool.

    Of many, it keeps those with a verdict, and the largest.
    """
    pools = pool_summary(rows)
    for name in ("miss", "adjustment"):
        pools[f"{name}_minor"] = integers.divide_rounding(pools[f"{name}_micro"].to_numpy(), MICRO)
    order = np.lexsort((-pools["total_minor"].abs(), ~keys.is_in(pools["pool"], verdicts)))
    amounts = {"Own": "own", "Received": "received"} if pools["received_minor"].any() else {}
    amounts |= {"Total": "total", "Model's miss": "miss", "Adjustment": "adjustment"}
    amounts |= {"Plug": "plug"} if pools["plug_minor"].any() else {}
    amounts |= {"Recovery": "recovery"} if pools["recovery_minor"].any() else {}
    amounts["Rounding differences"] = "rounding_differences"
    amounts |= {"Mark-up": "markup"} if pools["markup_minor"].any() else {}
    table = [
        {
            "Pool": pool["pool"],
            "": pool["currency"],
            **{
                k: money.format_minor(pool[f"{v}_minor"], pool["exponent"])
                for k, v in amounts.items()
            },
            "Verdict": verdicts.get(
                pool["pool"], "DOES NOT TIE" if pool["difference_minor"] else "ties"
            ),
        }
        for pool in pools.iloc[np.sort(order[:MOST_POOLS])].to_dict("records")
    ]
    if len(pools) > MOST_POOLS:
        table.append(dict.fromkeys(table[0], "") | {"Pool": f"{len(pools) - MOST_POOLS:,} more"})
    return table
