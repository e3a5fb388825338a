"""Each pool's tie-out, in whole minor units that add across and down."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tieout.report.by_currency import largest, totals, weights, with_others
from tieout.report.subject import Subject
from tieout_transforms.config.guarantees import StackGuarantee
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.exact.records import Row, records
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.journal_schema import is_pool_credit, moved_by_sites, site_columns

MOST_POOLS = 200

_SUMMED = [
    "lines",
    "own_minor",
    "received_minor",
    "total_minor",
    "driven_minor",
    "model_minor",
    "miss_minor",
    "adjustment_minor",
    "line_rounding_minor",
    "allocated_minor",
    "plug_minor",
    "recovery_minor",
    "rounding_differences_minor",
    "difference_minor",
]


@dataclass(frozen=True)
class TieOutTable:
    subject: Subject
    pools: pd.DataFrame
    """A row a pool, in name order: `summary`, its terms, `miss`, `moved` and the columns above. A
    pool that is `driven` has its total, less any recovery, as `driven_minor`, and no model's sum or
    miss."""

    @cached_property
    def modelled(self) -> pd.DataFrame:
        return self.pools[~self.pools["driven"]]

    @cached_property
    def listed_pools(self) -> Index:
        """The pools that a page has room for: those with trouble, then the largest."""
        pools = self.pools
        size = weights(pools, pools["total_minor"].to_numpy())
        size = size + 2 * keys.is_in(pools["pool"], self.subject.flagged_pools)
        return np.sort(largest(size, MOST_POOLS))

    @cached_property
    def totals(self) -> list[Row]:
        """The totals of each currency, starting with the one that has the most lines."""
        return sorted(totals(self.pools, _SUMMED), key=lambda total: -total["lines"])

    def has(self, name: str) -> bool:
        """Returns whether any pool has a figure in a column, which is otherwise left out."""
        return bool(self.pools[name].any())

    def by_currency(self) -> list[Row]:
        shown = records(self.pools.iloc[self.listed_pools])
        return [with_others(total, shown, _SUMMED) for total in self.totals]

    def by_site(self) -> list[tuple[Row, list[tuple[str, int]]]]:
        """Returns each site's adjustment, for the listed pools that have several sites other than a
        plug."""
        found = []
        for pool in records(self.pools.iloc[self.listed_pools]):
            names = [site.partition(" (")[0] for site in self.guarantee_of(pool).sites]
            sites = [(s, pool[f"site_{n}_minor"]) for n, s in enumerate(names, 1) if s != "plug"]
            found += [(pool, sites)] if len(sites) > 1 else []
        return found

    def guarantee_of(self, pool: Row) -> StackGuarantee:
        return self.subject.sources[pool["source"]].record.holdings[pool["stack"]]

    def guarantees(self) -> list[tuple[str, StackGuarantee, list[str]]]:
        """Returns each stack in use with its pools.

        One that changed between postings comes twice.
        """
        found: dict[tuple[str, StackGuarantee], list[str]] = {}
        groups = self.pools.groupby(["source", "stack"], observed=True, sort=False)
        for (source, stack), names in groups["pool"]:
            holding = self.guarantee_of({"source": source, "stack": stack})
            found.setdefault((str(stack), holding), []).extend(names.tolist())
        return [(stack, holding, sorted(names)) for (stack, holding), names in found.items()]


def tie_outs(subject: Subject, journal: pd.DataFrame, terms: pd.DataFrame) -> TieOutTable:
    pools = pool_summary(journal)
    names = pd.Index(pools["pool"])
    if len(terms) != len(pools):
        terms = terms.iloc[pd.Index(terms["pool"]).get_indexer(names)]
    # Rounding the running sum, and not each step, lets the printed figures add up exactly.
    exact = pools["model_micro"].to_numpy()
    model = reached = integers.divide_rounding(exact, MICRO)
    columns = {}
    for site in site_columns(pools):
        exact = integers.add(exact, pools[site].to_numpy())
        before, reached = reached, integers.divide_rounding(exact, MICRO)
        columns[site.replace("_micro", "_minor")] = integers.subtract(reached, before)
    miss, moved = miss_and_moved(journal, names)
    total, driven = pools["total_minor"].to_numpy(), keys.is_in(names, subject.basis.drivers)
    # In a loop, shares are of the total before it is rounded. That is rounding, and no miss.
    by_driver = integers.subtract(total, pools["recovery_minor"].to_numpy())
    start = np.where(driven, by_driver, model)
    adjustment = integers.subtract(reached, model)
    reached = integers.add(start, adjustment)
    return TieOutTable(
        subject,
        pools.assign(
            **columns,
            driven=driven,
            driven_minor=np.where(driven, by_driver, 0),
            model_minor=np.where(driven, 0, model),
            miss_minor=np.where(driven, 0, integers.subtract(model, total)),
            adjustment_minor=adjustment,
            line_rounding_minor=integers.subtract(pools["allocated_minor"].to_numpy(), reached),
            stack=terms["stack"].array,
            source=terms["source"].to_numpy(),
            limit=limits(terms),
            miss=miss,
            moved=moved,
        ),
    )


def miss_and_moved(journal: pd.DataFrame, names: pd.Index) -> tuple[Floats, Floats]:
    """Returns each named pool's miss, and what its sites moved, as the shares that `max_adjustment`
    limits.

    They are only drawn, so they are floats. A pool that is absent has NaN.
    """
    pool = keys.codes_in(keys.text(journal, "pool"), names) + 1

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(pool, values, len(names) + 1)[1:], np.float64)

    figures = journal["model_micro"], moved_by_sites(journal), journal["posted_minor"]
    model, moved, posted = (np.asarray(each).astype(np.float64) for each in figures)
    credit = is_pool_credit(journal)
    size = np.maximum(np.maximum(total(np.abs(model)), total(np.abs(model + moved))), 1)
    size[np.bincount(pool[credit], minlength=len(names) + 1)[1:] == 0] = np.nan
    return total(model + posted * credit * MICRO) / size, total(np.abs(moved)) / size


def limits(terms: pd.DataFrame) -> Floats:
    """Returns each pool's `max_adjustment` as a fraction, or NaN where it is off."""
    billionths = terms["adjustment_limit_ppb"].to_numpy()
    return np.where(billionths == NO_BOUND, np.nan, billionths / 10**9)
