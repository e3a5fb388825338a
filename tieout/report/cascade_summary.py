"""Sums up a cascade: what each pool owned, received and allocated, and who charged whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tieout.ledger.driver_use import quantity
from tieout.report.by_currency import summed_by, totals, with_others
from tieout.report.tie_out import TieOutTable
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.records import Row, records
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE
from tieout_transforms.journal_schema import (
    CHARGE,
    COUNTERPARTY,
    KINDS,
    RECEIVED_BY,
    has_cascade,
    has_entities,
    in_local_currency,
    line_name,
    of_kind,
)

MOST_LEFT_OUT = MOST_CROSSING = 60
SUMMED = ("own_minor", "received_minor", "to_pools_minor", "final_minor", "left_minor")


@dataclass(frozen=True)
class CascadeSummary:
    ties: TieOutTable
    pools: pd.DataFrame
    """The tie-out's pools, with the columns of `SUMMED` added."""
    flows: pd.DataFrame
    """`posted_minor` by `pool` and the pool that it is `RECEIVED_BY`, with its `markup_minor`,
    and what the receiver got as `local_minor`. `crosses` counts the lines between entities."""

    @cached_property
    def crossing(self) -> list[Row]:
        return records(self.flows[self.flows["crosses"] > 0])

    def by_currency(self) -> list[Row]:
        shown = records(self.pools.iloc[self.ties.listed_pools])
        return [with_others(total, shown, SUMMED) for total in totals(self.pools, SUMMED)]

    @cached_property
    def awaited(self) -> list[str]:
        """The pools that are charged, and are not in the report."""
        charged = keys.distinct(self.flows, RECEIVED_BY)
        return list(charged.difference(pd.Index(self.pools["pool"])))

    def left_out(self, most: int | None = None) -> list[Row]:
        """Returns the lines that the cascade's method left out, each with its `label`, `receiver`,
        `value` and `place`."""
        subject = self.ties.subject
        return [
            line
            | {"label": line_name(line | {"kind": "allocation"}, subject.dimensions)}
            | {"receiver": line[RECEIVED_BY], "value": quantity(line["amount"])}
            | {"place": f"{line[SOURCE_FILE]}, row {line[ROW_NUMBER]}"}
            for line in records(subject.basis.left_out.iloc[:most])
        ]


def cascade_summary(journal: pd.DataFrame, ties: TieOutTable) -> CascadeSummary | None:
    if not has_cascade(journal):
        return None
    pools, received = ties.pools, ~RECEIVED_BY.of(journal).isna()
    pool = keys.codes_in(keys.text(journal, "pool"), pd.Index(pools["pool"]))
    posted = journal["posted_minor"].to_numpy()
    to_pools, final = (
        integers.sums_by(posted[rows], pool[rows], len(pools))
        for rows in (received, final_charges(journal))
    )
    left = integers.subtract(pools["total_minor"].to_numpy(), integers.add(to_pools, final))
    return CascadeSummary(
        ties,
        pools.assign(to_pools_minor=to_pools, final_minor=final, left_minor=left),
        _flows(journal[received]),
    )


def final_charges(journal: pd.DataFrame) -> Mask:
    return np.asarray(of_kind(journal, *KINDS[:-1]) & RECEIVED_BY.of(journal).isna())


def _flows(lines: pd.DataFrame) -> pd.DataFrame:
    """Sums the charges between each pair of pools, leaving out those of zero."""
    own, cost = in_local_currency(lines), lines["posted_minor"].to_numpy()
    about = lines[["pool", "currency", "exponent"]].assign(
        **{RECEIVED_BY: RECEIVED_BY.of(lines)},
        local_currency=own["currency"],
        local_exponent=own["exponent"],
    )
    flows = summed_by(
        about,
        {
            "posted_minor": cost,
            "markup_minor": integers.subtract(charged(lines), cost),
            "local_minor": own["posted_minor"].to_numpy(),
            "crosses": (~COUNTERPARTY.of(lines).isna()).astype(np.int64),
        },
    )
    return flows[(flows["posted_minor"] != 0) | (flows["local_minor"] != 0)]


def charged(journal: pd.DataFrame) -> Ints:
    """Returns each line's cost with any mark-up, in its pool's currency."""
    own = in_local_currency(journal)
    return np.asarray(own[CHARGE if has_entities(own) else "posted_minor"])
