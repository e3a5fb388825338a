"""What a report is about: a period as it stands in the ledger, or a run that posted nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Literal

import pandas as pd

from tieout.close.changes import Changes
from tieout.close.plan import Plan
from tieout.close.result import CloseResult
from tieout.ledger.entries import Entry, History
from tieout.ledger.people import current_user
from tieout.ledger.rate_use import PeriodRates
from tieout.ledger.record import ClosedPools, Record, RecordedStack, checks_of
from tieout.ledger.standing import Standing
from tieout.ledger.trial_balance import TrialBalance, whole_extract
from tieout.report.basis import Basis, basis_of, standing_basis
from tieout_expectations.checks import Check
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import Row
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal_schema import in_pool_order
from tieout_transforms.problems import Note, Problem

State = Literal["open", "posted", "partial", "reversed", "refused", "draft"]

_TERMS = ["pool", "stack", "adjustment_limit_ppb"]


@dataclass(frozen=True)
class ReportedClose:
    """One close that some of the report's pools come from."""

    record: Record
    entry: Entry | None
    """None for a run that posted nothing."""


@dataclass(frozen=True)
class Subject:
    state: State
    standing: Standing
    who: str
    at: str
    sources: tuple[ReportedClose, ...] = ()
    journal: pd.DataFrame | None = None
    """The journal, or None if it would be empty.

    Lines from the ledger have their `posting` and their `line` in it.
    """
    terms: pd.DataFrame | None = None
    """Each pool's `stack`, its `adjustment_limit_ppb` and its place in `sources`, as `source`."""
    problems: tuple[Problem, ...] = ()
    changes: Changes | None = None
    """What a run that posted nothing would have changed in the ledger."""
    inputs: Inputs | None = None
    """The inputs of a run that posted nothing."""
    reversal: pd.DataFrame | None = None
    """The lines that a run which posted nothing would have reversed."""
    plan: Plan | None = None
    """For a draft, what would be posted. One for a reversal has the figures that stand."""
    previewed: bool = False
    unanswered: Sequence[str] = ()
    """The pools of a refused run that its journal lacks."""

    @property
    def is_draft(self) -> bool:
        return self.previewed or self.plan is not None

    @property
    def unposted(self) -> bool:
        """Whether its figures are a run's, and not the ledger's."""
        return self.state in ("refused", "draft")

    @cached_property
    def basis(self) -> Basis:
        if (inputs := self.inputs) is None or self.terms is None:
            return standing_basis(self.standing)
        return basis_of([ClosedPools(self.sources[0].record, lambda *_: inputs, self.terms)])

    @cached_property
    def totals(self) -> Table | None:
        """The pools input that a refused run read, or else the latest posting that stands."""
        inputs = self.inputs
        if self.sources and (entry := self.sources[-1].entry):
            inputs = self.standing.ledger.posting(entry).inputs("pools")
        return inputs.tables.get("pools") if inputs else None

    @cached_property
    def extract(self) -> TrialBalance | None:
        return whole_extract(self.totals, self.period)

    @cached_property
    def rates(self) -> list[PeriodRates]:
        """The exchange rates of each of `sources`."""
        if self.inputs is not None:
            return [PeriodRates(self.inputs)]
        postings = (self.standing.ledger.posting(each.entry) for each in self.sources if each.entry)
        return [PeriodRates(posting.inputs("rates")) for posting in postings]

    @cached_property
    def entity_dimension(self) -> str | None:
        named = (each.record.entity_dimension for each in reversed(self.sources))
        return next(filter(None, named), None)

    def stack_of(self, pool: Row) -> RecordedStack:
        """Returns the stack of a pool, given its row of `terms`."""
        return self._stacks(pool["source"], pool["stack"])

    @cached_property
    def _stacks(self) -> Callable[[int, str], RecordedStack]:
        return cache(lambda source, name: self.sources[source].record.stack(name))

    @property
    def booked_here(self) -> list[Entry]:
        """The postings that are dated in the period. A run that posted nothing shows none."""
        return [] if self.unposted or self.plan else self.history.booked_in(self.period)

    @property
    def history(self) -> History:
        return self.standing.history

    @property
    def period(self) -> str:
        return self.standing.period

    @cached_property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(n for each in self.sources for n in each.record.dimensions))

    @cached_property
    def checks(self) -> list[Check]:
        return checks_of(source.record for source in self.sources)

    @cached_property
    def accepted(self) -> list[str]:
        return sorted(pool for source in self.sources for pool in source.record.accepted)

    @property
    def notes(self) -> list[Note]:
        return [note for source in self.sources for note in source.record.notes]

    @cached_property
    def flagged_pools(self) -> dict[str, str]:
        """The pools that a reader should look at first, each with a word for why."""
        warned = (p for check in self.checks if check.outcome == "warned" for p in check.problems)
        return {
            **{pool: "warning" for each in warned for pool in each.concerns},
            **dict.fromkeys(self.accepted, "accepted"),
            **{pool: "refused" for each in self.problems for pool in each.concerns},
        }


def of_ledger(standing: Standing) -> Subject:
    who, at = next(((each.who, each.at) for each in reversed(standing.postings)), ("", ""))
    subject = Subject(standing.position.state, standing, who, at)
    sources, journals = list[ReportedClose](), []
    for (entry, rows), record in zip(standing.lines(), standing.records(), strict=True):
        sources.append(ReportedClose(record, entry))
        journals.append(rows.assign(posting=keys.constant(entry.id, len(rows))))
    if not sources:
        return subject
    ids = pd.Index([source.entry.id for source in sources if source.entry])
    source = ids.get_indexer(pd.Index(standing.pools["posting"]))
    terms = standing.pools[_TERMS].assign(source=source)
    return replace(subject, sources=tuple(sources), journal=in_pool_order(journals), terms=terms)


def of_run(outcome: CloseResult, standing: Standing, previewed: bool = False) -> Subject:
    """Returns the pools that the run worked on, and so not those that it found posted and
    unchanged."""
    close, data = outcome.close, outcome.close.data
    journal = close.journal if close.journal is not None and len(close.journal) else None
    terms = data.pools.assign(adjustment_limit_ppb=data.terms.adjustment_limit_ppb, source=0)
    return Subject(
        "refused" if outcome.status == "refused" else "draft",
        standing,
        current_user(),
        _now(),
        (ReportedClose(close.record, None),),
        journal,
        terms[[*_TERMS, "source"]].astype({"pool": "str"}),
        outcome.problems or outcome.obstacles,
        outcome.changes,
        data.inputs,
        outcome.plan.reversal if outcome.plan else None,
        None if outcome.status == "refused" else outcome.plan,
        previewed,
        [] if journal is None else data.names.difference(close.journal_pools).tolist(),
    )


def of_reversal(plan: Plan, standing: Standing) -> Subject:
    """Returns the period as it stands, which a reversal that awaits approval would take back."""
    return replace(of_ledger(standing), who=current_user(), at=_now(), plan=plan)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
