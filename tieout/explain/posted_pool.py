"""A pool as one posting booked or reversed it, and how to find one in the ledger."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from tieout.explain.by_account import standing_cells
from tieout.ledger.driver_use import DriverUse, driver_uses
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger
from tieout.ledger.posting import Posting
from tieout.ledger.record import FirstSite, Record, RecordedStack
from tieout.ledger.standing import Standing
from tieout.ledger.trial_balance import TrialBalance, accounts_of_pool
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.cascade.order import reachable_from
from tieout_transforms.config.guarantees import StackGuarantee
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal_schema import NATURAL, RECEIVED_BY, is_pool_credit
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError


@dataclass(frozen=True)
class PostedPool:
    """One pool's lines in one posting, with what the ledger kept about them."""

    ledger: Ledger
    history: History
    entry: Entry
    rows: pd.DataFrame
    """The pool's part of `Posting.lines`, from position 0: all reversals, or none."""

    @classmethod
    def standing(cls, of: Standing, pool: str) -> Self | None:
        for entry, rows in of.lines([pool]):
            return cls(of.ledger, of.history, entry, rows.reset_index(drop=True))
        return None

    @property
    def name(self) -> str:
        return str(self.rows["pool"].iloc[0])

    @property
    def exponent(self) -> int:
        return int(self.rows["exponent"].iloc[0])

    @property
    def is_reversal(self) -> bool:
        return bool(self.rows["reversal"].iloc[0])

    def line(self, position: int) -> dict[str, Any]:
        """Returns one row, with None where it has no value."""
        row = self.rows.iloc[[position]].to_dict("records")[0]
        return {str(name): None if pd.isna(value) else value for name, value in row.items()}

    def ref(self, position: int) -> str:
        return self.entry.reference(self.rows["line"].iloc[position])

    @cached_property
    def original(self) -> Self:
        """The pool that this one reverses, whose rows are in the same order.

        If it is no reversal, the pool itself.
        """
        if not self.is_reversal:
            return self
        before = self.ledger.standing(self.entry.period, self.history.before(self.entry))
        if (found := self.standing(before, self.name)) is None:
            raise Refused(
                f"The ledger's {self.entry} reverses nothing. Run `tieout verify`.",
                code="ledger_damaged",
            )
        return found

    @cached_property
    def reversed_by(self) -> Entry | None:
        """The posting that has since taken it back."""
        for later in [] if self.is_reversal else self.history.postings(self.entry.period):
            after = later.sequence > self.entry.sequence
            if after and self.name in self.ledger.posting(later).reversed_pools:
                return later
        return None

    @property
    def total_minor(self) -> int:
        return -int(self.rows["posted_minor"][is_pool_credit(self.rows)].sum())

    @cached_property
    def posting(self) -> Posting:
        """The posting that first booked the pool."""
        return self.ledger.posting(self.original.entry)

    @property
    def record(self) -> Record:
        return self.posting.record

    @property
    def stack_name(self) -> str:
        return str(self._terms["stack"])

    @property
    def step_minor(self) -> int:
        return int(self._terms["step_minor"])

    @property
    def stack(self) -> RecordedStack:
        return self.record.stack(self.stack_name)

    @property
    def holding(self) -> StackGuarantee:
        return self.record.holdings[self.stack_name]

    @property
    def first_site(self) -> FirstSite:
        return self.record.first_sites[self.stack_name]

    @cached_property
    def data(self) -> PeriodData:
        """The input rows that the pool was made from.

        Their lines are in the order of the pool's.
        """
        inputs, posted_with = self.posting.inputs(), self.posting.settings
        kept = ("currency", "dimensions", "minor_units", "accounts", "cascade", "pools", "entities")
        settings = Settings.model_validate({k: v for k, v in posted_with.items() if k in kept})
        return assemble(inputs.without(inputs.pools().drop(self.name)), settings)

    @property
    def cascades(self) -> bool:
        return self.record.settings.get("cascade") is not None

    @cached_property
    def received(self) -> dict[str, int]:
        """What the pool received from each sender, the largest first, with the signs of the
        original."""
        flows = self.posting.flows.received_by([self.name]).items()
        return {by: minor for (by, _), minor in sorted(flows, key=lambda flow: -abs(flow[1]))}

    @property
    def own_minor(self) -> int:
        """The pool's own cost, with the sign of the original."""
        return self.original.total_minor - sum(self.received.values())

    @cached_property
    def loop(self) -> list[str]:
        """The other pools that it was solved with. They share the hash of what they received."""
        if not self._terms.get("in_loop"):
            return []
        pools = self.posting.pools
        mates = pools["pool"][pools["received_hash"] == self._terms["received_hash"]]
        return [name for name in mates.tolist() if name != self.name]

    @cached_property
    def driver(self) -> DriverUse | None:
        drivers = self.data.inputs.rows("drivers", self.data.dimensions)
        return driver_uses(self.data.lines.rows, drivers).get(self.name)

    @cached_property
    def trial_balance(self) -> TrialBalance | None:
        """The accounts that its own cost is the sum of, if that came from an extract."""
        if self.stack.total != "known":
            return None
        pools = self.posting.inputs("pools").tables.get("pools")
        return accounts_of_pool(pools, self.entry.period, self.name)

    @property
    def is_trued_up(self) -> bool:
        return bool(self._terms.get("sums_hash"))

    @cached_property
    def period_then(self) -> Standing:
        """The period's postings as they last were while the original stood.

        A sender may be restated while this pool stands, if what it charges this pool stays the
        same.
        """
        history, later = self.original.history, self.original.reversed_by
        return self.ledger.standing(self.entry.period, history.before(later) if later else history)

    def by_account(self, position: int) -> list[tuple[str | None, int]]:
        """Returns a line's cost by natural account. The account is None for what has none."""
        if self._cells is None:
            return []
        own, sign = self._cells[self._cells["place"] == position], -1 if self.is_reversal else 1
        return [(row[NATURAL], sign * row["posted_minor"]) for row in records(own)]

    @cached_property
    def _cells(self) -> pd.DataFrame | None:
        if (cells := self.posting.cells()) is None and self.trial_balance:
            cells = self._cells_worked_out()
        return None if cells is None else cells[keys.has(cells, "pool", self.name)]

    def _cells_worked_out(self) -> pd.DataFrame | None:
        standing = self.period_then
        if (journal := standing.journal(None if self.cascades else [self.name])) is None:
            return None
        arcs = pd.DataFrame({"to": RECEIVED_BY.of(journal), "by": journal["pool"]})
        senders = reachable_from(arcs.dropna().drop_duplicates().to_numpy().tolist(), [self.name])
        needed = keys.is_in(journal["pool"], {self.name, *senders})
        return standing_cells(standing, journal[needed].reset_index(drop=True))

    @cached_property
    def _terms(self) -> pd.Series:
        return self.posting.pools[self.posting.pools["pool"] == self.name].iloc[0]


def find_pool(ledger: Ledger, period: str, pool: str) -> PostedPool:
    if found := PostedPool.standing(standing := ledger.standing(period), pool):
        return found
    if pool in standing.latest:
        raise Refused(
            f"Pool {pool} no longer stands posted for {period}: {standing.latest[pool]} reversed "
            "it. To explain a line that it had, give the line's reference with --ref.",
            code="nothing_posted",
        )
    if pool in standing.position.outstanding or not len(standing.pools):
        raise Refused(
            f"Nothing stands posted for {period} {pool}. Close it first.", code="nothing_posted"
        )
    raise UsageError(f"{period}: {unknown_name('pool', pool, standing.pools['pool'])}")
