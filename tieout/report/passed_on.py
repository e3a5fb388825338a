"""A cascade's pools: own + received − allocated, and who charged whom."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from tieout.ledger.driver_use import quantity
from tieout.report.by_currency import Row, records, totals
from tieout.report.tie_out import TieOutTable
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.journal.schema import RECEIVED, RECEIVED_BY, credits, line_name

MOST_LEFT_OUT = 60
SUMMED = ("own_minor", "received_minor", "to_pools_minor", "final_minor", "left_minor")


@dataclass(frozen=True)
class PassedOn:
    ties: TieOutTable
    pools: pd.DataFrame
    """The tie-out's, with the columns of `SUMMED`."""
    flows: pd.DataFrame
    """`posted_minor` by `pool` and the pool that it is `RECEIVED_BY`."""

    def by_currency(self) -> list[Row]:
        """Each currency's total, with the `pools` shown and the sum of the `others`."""
        shown, groups = records(self.pools.iloc[self.ties.shown]), []
        for total in totals(self.pools, SUMMED):
            own = [p for p in shown if all(p[k] == total[k] for k in ("currency", "exponent"))]
            rest = {name: total[name] - sum(pool[name] for pool in own) for name in SUMMED}
            others = total | rest | {"count": total["count"] - len(own)}
            groups.append(total | {"pools": own, "others": others})
        return groups

    @cached_property
    def awaited(self) -> list[str]:
        """The pools that are charged, and are not in the report."""
        charged = keys.used(keys.text(self.flows, RECEIVED_BY))
        return list(charged.difference(pd.Index(self.pools["pool"])))

    def left_out(self, most: int | None = None) -> list[Row]:
        """The lines that were left out, with its `label`, `receiver`, `value` and `place`."""
        subject = self.ties.subject
        return [
            line
            | {"label": line_name(line | {"kind": "allocation"}, subject.dimensions)}
            | {"receiver": line[RECEIVED_BY], "value": quantity(Decimal(str(line["amount"])))}
            | {"place": f"{line['_source']}, row {line['_row']}"}
            for line in records(subject.basis.left_out.iloc[:most])
        ]


def passed_on(journal: pd.DataFrame, ties: TieOutTable) -> PassedOn | None:
    if RECEIVED not in journal:
        return None
    pools, received = ties.pools, ~keys.text(journal, RECEIVED_BY).isna()
    pool = keys.codes_in(keys.text(journal, "pool"), pd.Index(pools["pool"]))
    posted = journal["posted_minor"].to_numpy()
    to_pools, final = (
        integers.sums_by(posted[rows], pool[rows], len(pools))
        for rows in (received, final_charges(journal))
    )
    left = integers.subtract(pools["total_minor"].to_numpy(), integers.add(to_pools, final))
    return PassedOn(
        ties,
        pools.assign(to_pools_minor=to_pools, final_minor=final, left_minor=left),
        _summed_by(journal[received], ["pool", RECEIVED_BY]),
    )


def final_charges(journal: pd.DataFrame) -> Mask:
    return np.asarray(~credits(journal) & keys.text(journal, RECEIVED_BY).isna())


def _summed_by(lines: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """`posted_minor` by some columns, of which the pool is one. Sums of zero are left out."""
    _, first, group = np.unique(
        keys.packed([lines], columns)[0], return_index=True, return_inverse=True
    )
    sums = integers.sums_by(lines["posted_minor"].to_numpy(), group, len(first))
    rows = lines.iloc[first].filter([*columns, "currency", "exponent"])
    return rows.assign(posted_minor=sums).iloc[np.flatnonzero(sums)]
