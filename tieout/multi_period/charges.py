"""What each unit was charged by each pool in one period."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout.close.successors import Successors
from tieout.explain.by_account import cells_of, lines_by_account, standing_cells
from tieout.ledger.driver_use import blend_parts, price_text, quantity, sums_of
from tieout.ledger.record import ClosedPools, RecordedStack
from tieout.ledger.standing import Standing
from tieout.report.basis import Basis, basis_of
from tieout.report.by_currency import summed_by
from tieout.report.by_unit import unit_names
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.inputs.tables import DRIVER
from tieout_transforms.journal_schema import dimensions_of

AMOUNTS = ("posted_minor", "cost_minor", "passed_on_minor", "plug_minor", "step_micro")


@dataclass(frozen=True)
class PeriodFigures:
    """One period's journal and the closes behind it, from the ledger or worked out afresh."""

    journal: pd.DataFrame
    closes: Sequence[ClosedPools]
    standing: Standing | None = None

    @cached_property
    def basis(self) -> Basis:
        return basis_of(self.closes)

    @cached_property
    def stacks(self) -> dict[str, RecordedStack]:
        """Each pool's stack."""
        found = dict[str, RecordedStack]()
        for record, _, pools in self.closes:
            stacks = {name: record.stack(name) for name in pools["stack"].unique()}
            found |= dict(zip(pools["pool"], map(stacks.__getitem__, pools["stack"]), strict=True))
        return found

    @cached_property
    def uses(self) -> pd.DataFrame:
        """A row for each line that has a driver, and in a blend for each part of that.

        Each has its `driver`, its `value`, the `whole` of the pool's values, and the `weight` of
        that driver in the pool's shares.
        """
        lines, drivers = self.basis.driven, self.basis.drivers
        if not drivers:
            return pd.DataFrame()
        blended = {pool for pool in drivers if isinstance(self.stacks[pool].driver, dict)}
        plain = lines[~keys.is_in(lines["pool"], blended)]
        wholes = {pool: float(use.divided_by) for pool, use in drivers.items()}
        whole = plain["pool"].astype("str").map(wholes).astype(float)
        parts = [
            plain.assign(
                driver=plain[DRIVER], value=numbers.floats(plain["amount"]), whole=whole, weight=1.0
            )
        ]
        for record, read, pools in self.closes:
            if not (own_blends := blended.intersection(pools["pool"])):
                continue
            given = read("drivers").tables["drivers"].rows
            for pool in own_blends:
                own = self.journal[keys.has(self.journal, "pool", pool)]
                rows = blend_parts(self.stacks[pool], given, own, record.dimensions)
                figures = {
                    name: numbers.floats(rows[name]) for name in ("value", "whole", "weight")
                }
                figures["weight"] /= float(rows.drop_duplicates("driver")["weight"].sum())
                parts.append(
                    rows[[*record.dimensions, "driver"]].assign(
                        pool=keys.constant(pool, len(rows)), **figures
                    )
                )
        kept = ["pool", *dimensions_of(self.journal), "driver", "value", "whole", "weight"]
        return keys.concat_frames([each.filter(kept) for each in parts])

    @cached_property
    def by_account(self) -> pd.DataFrame | None:
        """The rows of `lines_by_account`, or None if no pool is from an extract."""
        if self.standing:
            cells = standing_cells(self.standing, self.journal)
        else:
            cells = cells_of(self.journal, self.closes)
        return None if cells is None else lines_by_account(self.journal, cells)


@dataclass(frozen=True)
class Charges:
    """One period's charges, with a row for each unit, pool and local currency."""

    rows: pd.DataFrame
    """The unit's keys and `name`, the pool, the currency and the columns of `AMOUNTS`.

    `cost_minor` is in the pool's currency, and so is `step_micro`, which is what overrides and
    true-ups moved.
    """
    totals: pd.DataFrame
    """A row for each pool: `pool`, `pool_currency`, `pool_exponent`, `total_minor` and `price`."""
    uses: pd.DataFrame
    """The rows of `PeriodFigures.uses`."""

    @classmethod
    def of(cls, figures: PeriodFigures, unit: Sequence[str], successors: Successors | None) -> Self:
        """Sums a period by unit and pool, with closed units' charges under their `successors`.

        `unit` lists the dimensions that tell units apart.
        """
        journal, uses = figures.journal, figures.uses
        credits = journal[journal_schema.is_pool_credit(journal)]
        totals = credits[["pool", "currency", "exponent"]].set_axis(
            ["pool", "pool_currency", "pool_exponent"], axis=1
        )
        prices = [figures.stacks[pool].price for pool in credits["pool"]]
        totals = totals.assign(
            total_minor=-credits["posted_minor"].to_numpy(), price=np.array(prices, float)
        )
        if successors:
            journal, uses = (
                successors.renamed(journal),
                successors.renamed(uses) if len(uses) else uses,
            )
        return cls(summed_by_unit(journal, unit), totals, uses)


def summed_by_unit(journal: pd.DataFrame, unit: Sequence[str]) -> pd.DataFrame:
    """Returns the rows of `Charges` for a journal."""
    lines = journal_schema.lines_of(journal)
    real = journal_schema.of_kind(lines, "allocation") | (lines["posted_minor"].to_numpy() != 0)
    lines = lines[real & ~keys.text(lines, unit[-1]).isna()].reset_index(drop=True)
    own = journal_schema.in_local_currency(lines)
    posted, about = own["posted_minor"].to_numpy(), [*unit, "pool", "currency"]
    amounts = (
        posted,
        lines["posted_minor"].to_numpy(),
        np.where(journal_schema.RECEIVED_BY.of(lines).isna(), 0, posted),
        np.where(journal_schema.of_kind(lines, "plug", "recovery"), posted, 0),
        integers.subtract(
            lines["reconciliation_micro"].to_numpy(), journal_schema.moved_by_sites(lines)
        ),
    )
    named = pd.DataFrame({name: keys.text(own, name) for name in about})
    rows = summed_by(
        named.assign(exponent=own["exponent"]), dict(zip(AMOUNTS, amounts, strict=True))
    )
    rows["name"] = unit_names(own, list(unit))[rows.index.to_numpy()]
    return rows.reset_index(drop=True)


def basis_texts(figures: PeriodFigures, rows: pd.DataFrame, unit: Sequence[str]) -> pd.Categorical:
    """Describes the basis of each of `rows` that has a driver or an override, as in "123 of 1,694
    heads"."""
    basis, words = figures.basis, np.full(len(rows), None, object)
    if basis.drivers:
        row = keys.lookup(basis.driven, rows, ["pool", *unit])
        pools, exponents = rows["pool"].tolist(), rows["pool_exponent"].tolist()
        for at, (own, _) in sums_of(
            basis.driven.assign(unit_row=row), "unit_row", "amount"
        ).items():
            if int(at) >= 0:
                use, price = basis.drivers[pool := pools[int(at)]], figures.stacks[pool].price
                priced = (
                    "" if price is None else f", at {price_text(price, exponents[int(at)])} each"
                )
                share = f"{quantity(own)} of {use.words}{priced}"
                words[int(at)] = share if use.table_rows else f"Trued up by {use.words}"
    journal = figures.journal
    agreed = journal[
        journal_schema.of_kind(journal, "allocation") & ~journal_schema.REASON.of(journal).isna()
    ]
    for at, reason in zip(
        keys.lookup(agreed, rows, ["pool", *unit]), journal_schema.REASON.of(agreed), strict=True
    ):
        words[at] = "; ".join(filter(None, [words[at], f"agreed: {reason}"]))
    is_other = keys.is_in(rows["pool"], keys.distinct(agreed, "pool")) & pd.notna(words)
    is_other &= keys.lookup(rows, agreed, ["pool", *unit]) < 0
    words[is_other] += ", adjusted for others' agreed amounts"
    return pd.Categorical(words)
