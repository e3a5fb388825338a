"""Turns a period's inputs into a checked journal, without using any file, clock or ledger."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from tieout.close.fingerprints import CascadeHashes, fingerprints, matches_posted
from tieout.ledger.record import ClosedPools, FirstSite, Record, versions
from tieout.ledger.standing import Posted
from tieout_expectations.checks import Check, Gate, PlainGate, not_run, problems_of, run_checks
from tieout_expectations.evidence import Evidence
from tieout_expectations.on_accounts import ON_ACCOUNTS, ON_READ_BACK, SplitEvidence
from tieout_expectations.on_cascade import ON_FLOWS, ON_ROUTES
from tieout_expectations.on_entities import ON_GROUP, ON_INTERCOMPANY
from tieout_expectations.on_inputs import ON_INPUTS, without_consequences
from tieout_expectations.on_journal import ON_JOURNAL, ON_SITES
from tieout_expectations.on_steps import ON_OVERRIDES, ON_STEPS
from tieout_expectations.suites import run_suite
from tieout_expectations.warnings import WARNINGS
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.by_account.booking import booked_rows, with_natural_accounts
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.cascade.waves import run_cascade, with_receipts
from tieout_transforms.config.guarantees import guarantee_of
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.period_data import BALANCE_COLUMNS, Inputs, PeriodData
from tieout_transforms.journal.build import build_journal
from tieout_transforms.problems import Note, Problem, Refused, UsageError
from tieout_transforms.reconcile import RoundedBatches, run_rounding, run_sites

T = TypeVar("T")


class Stage(Protocol):
    """Runs one named step. A flow's stage makes it a task."""

    def __call__(self, name: str, step: Callable[[], T]) -> T: ...


ReadBack = Callable[[pd.DataFrame, Collection[str]], Iterable[Problem]]
"""Refuses the rows of a journal that the extract, whose balances have these dimensions, would
count once they are imported."""


def run_step(name: str, step: Callable[[], T]) -> T:
    return step()


@dataclass(frozen=True)
class PreparedClose:
    """A period's journal and its checks, before anything is planned or posted."""

    data: PeriodData
    """The pools that were worked on."""
    settings: Settings
    checks: tuple[Check, ...] = ()
    journal: pd.DataFrame | None = None
    """The journal, without any pool that its sites refused. None if the inputs were refused."""
    notes: tuple[Note, ...] = ()
    accepted: frozenset[str] = frozenset()
    settled: pd.DataFrame | None = None
    """The pools that were skipped because they are already posted unchanged, with their hashes."""
    hashes: pd.DataFrame | None = None
    flows: Flows | None = None
    """In a cascade, what its pools charged other pools, and what they received."""
    cells: pd.DataFrame | None = None
    """With `[accounts.natural]`, the journal by natural account."""

    @property
    def has_true_up(self) -> bool:
        """Whether any of its pools has a stack with `true_up`."""
        stacks = keys.distinct(self.data.pools, "stack")
        return any(self.settings.stacks[name].true_up for name in stacks)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return problems_of(self.checks)

    @cached_property
    def journal_pools(self) -> pd.Index:
        """The pools that the journal has."""
        journal = self.journal
        return self.data.names[:0] if journal is None else keys.distinct(journal, "pool")

    @cached_property
    def _hashes(self) -> pd.DataFrame:
        return fingerprints(self.data, self.settings) if self.hashes is None else self.hashes

    def with_checks(self, more: Iterable[Check]) -> Self:
        return replace(self, checks=(*self.checks, *more), hashes=self._hashes)

    @cached_property
    def pools(self) -> pd.DataFrame:
        """Each pool's settings and fingerprint, as the ledger stores them."""
        data, terms = self.data, self.data.terms
        return data.pools.filter(["pool", "currency", "stack", *BALANCE_COLUMNS]).assign(
            exponent=terms.exponent,
            step_minor=terms.step_minor,
            adjustment_limit_ppb=terms.adjustment_limit_ppb,
            **({"in_loop": terms.in_loop} if data.cascades else {}),
            **self._hashes,
        )

    @cached_property
    def record(self) -> Record:
        settings = self.settings.model_dump(mode="json")
        # So that it is re-performed with these decimals, whatever ISO 4217 says by then.
        settings["minor_units"] |= self.data.group.exponents if self.data.group else {}
        return Record(
            self.data.inputs.period,
            settings,
            {name: guarantee_of(stack) for name, stack in self.settings.stacks.items()},
            self.checks,
            self.notes,
            tuple(sorted(self.accepted.intersection(self.data.names))),
            {role: dict(table.files) for role, table in self.data.inputs.tables.items()},
            versions(),
            {name: FirstSite.of(stack) for name, stack in self.settings.stacks.items()},
            {role: table.unread for role, table in self.data.inputs.tables.items() if table.unread},
            self.data.inputs.settings,
            self.data.inputs.records,
        )

    @property
    def closed_pools(self) -> ClosedPools:
        return ClosedPools(self.record, lambda *_: self.data.inputs, self.pools)

    def without(self, pools: Collection[str]) -> Self:
        """Returns the same close for fewer pools. What they charged the others stays as it was."""
        if not len(pools):
            return self
        gone = frozenset(pools)
        data, journal, hashes = self.data.without(gone), self.journal, self.hashes
        if journal is not None:
            journal = journal[~keys.is_in(journal["pool"], gone)].reset_index(drop=True)
        if hashes is not None:
            hashes = hashes[~keys.is_in(self.data.names, gone)].reset_index(drop=True)
        notes = tuple(note for note in self.notes if note.pool not in gone)
        flows = self.flows and self.flows.touching(data.names)
        cells = None if self.cells is None else self.cells[~keys.is_in(self.cells["pool"], gone)]
        return replace(
            self, data=data, journal=journal, notes=notes, hashes=hashes, flows=flows, cells=cells
        )

    def without_settled(self, hashes: pd.DataFrame, stand: Mask) -> Self:
        """Returns the close with its pools' hashes, and without the pools that are already
        posted."""
        settled = hashes.assign(pool=self.data.names)[stand] if stand.any() else None
        return replace(self, hashes=hashes, settled=settled).without(self.data.names[stand])


def prepare(
    inputs: Inputs,
    settings: Settings,
    *,
    gate: Gate,
    stage: Stage = run_step,
    posted: Posted | None = None,
    accepted: Collection[str] = (),
    warn: bool = True,
    received: Flows | None = None,
    read_back: ReadBack | None = None,
) -> PreparedClose:
    """Checks the inputs, runs the sites, rounds, builds the journal and checks it.

    `posted` has the pools that stand posted, which are skipped if their fingerprints are unchanged.
    `received` fixes what each pool of a cascade received, so that it can be tried by itself.
    """
    data, checks = stage("check inputs", lambda: _check_inputs(inputs, settings, gate))
    if problems_of(checks):
        return PreparedClose(data, settings, (*checks, *not_run(ON_SITES, ON_JOURNAL)))
    posted = posted or Posted()
    if data.cascades and received is None:
        close, results = _reconcile_cascade(data, settings, posted, stage)
    else:
        data = with_receipts(data, received) if received else data
        close, results = _reconcile_all(data, settings, posted, stage)

    notes = tuple(note for pair in results.done for part in pair for note in part.notes)
    close = replace(close, notes=notes, accepted=frozenset(accepted))
    if (
        settings.accounts.natural
        and close.journal is not None
        and not results.problems
        and results.done
    ):
        split = partial(with_natural_accounts, close.journal, close.data, settings)
        journal, cells = stage("by account", split)
        close = replace(close, journal=journal, cells=cells)
    checks += stage("check journal", lambda: _check_journal(close, results, gate, warn, read_back))
    if close.journal is None or any(each.kind == "f" for each in close.journal.dtypes):
        return PreparedClose(
            close.data, settings, tuple(checks)
        )  # refused, with no figures fit to show
    return replace(close, checks=tuple(checks))


def trial_close(
    inputs: Inputs,
    settings: Settings,
    *,
    posted: Posted | None = None,
    received: Flows | None = None,
) -> PreparedClose:
    """Prepares a close that will not be posted, without Great Expectations, users' suites or
    warnings."""
    plain = _without_suites(settings)
    return prepare(inputs, plain, gate=PlainGate(), warn=False, posted=posted, received=received)


def _without_suites(settings: Settings) -> Settings:
    return settings.model_copy(update={"expectations": ()})


def _reconcile_all(
    data: PeriodData, settings: Settings, posted: Posted, stage: Stage
) -> tuple[PreparedClose, RoundedBatches]:
    close = PreparedClose(data, settings)
    if len(posted.pools):
        hashes = fingerprints(data, settings)
        close = close.without_settled(
            hashes, matches_posted(hashes.assign(pool=data.names), posted.pools)
        )
    reconciled = stage("site stack", lambda: run_sites(close.data, settings))
    results = stage("round", lambda: run_rounding(reconciled))
    journal = stage("journal", lambda: build_journal(close.data, results, settings.accounts))
    return replace(close, journal=journal), results


def _reconcile_cascade(
    data: PeriodData, settings: Settings, posted: Posted, stage: Stage
) -> tuple[PreparedClose, RoundedBatches]:
    hashed = CascadeHashes(data, fingerprints(data, settings), posted.pools)
    done = stage("cascade", lambda: run_cascade(data, settings, posted.flows, hashed.settles))
    journal = stage("journal", lambda: build_journal(done.data, done.results, settings.accounts))
    close = PreparedClose(done.data, settings, journal=journal, flows=done.flows)
    return close.without_settled(hashed.hashes, hashed.settled), done.results


def checked_data(inputs: Inputs, settings: Settings) -> PeriodData:
    """Assembles the inputs, and raises `Refused` unless they pass their checks."""
    data, checks = _check_inputs(inputs, _without_suites(settings), PlainGate())
    if problems := problems_of(checks):
        raise Refused(problems)
    return data


def _check_inputs(inputs: Inputs, settings: Settings, gate: Gate) -> tuple[PeriodData, list[Check]]:
    data = assemble(inputs, settings)
    expectations = [
        *ON_INPUTS,
        *ON_OVERRIDES,
        *(ON_ROUTES if data.cascades else []),
        *(ON_GROUP if data.group else []),
    ]
    checks = without_consequences(run_checks(expectations, data.as_given, gate))
    if len(data.pools) and not problems_of(checks):
        for role in ("allocations", "pools"):
            checks += _run_custom_suites(
                settings, role, inputs.rows(role, data.dimensions), data, gate
            )
    return data, checks


def _check_journal(
    close: PreparedClose,
    results: RoundedBatches,
    gate: Gate,
    warn: bool,
    read_back: ReadBack | None,
) -> list[Check]:
    data, settings, journal = close.data, close.settings, close.journal
    if journal is None or not len(data.pools):
        return []
    checks = run_checks(ON_SITES, results.problems, gate)
    if not results.done:
        return checks + not_run(ON_JOURNAL)
    done = data.without({problem.pool for problem in results.problems if problem.pool})
    prices = {name: stack.price for name, stack in settings.stacks.items()}
    evidence = Evidence(
        done, journal, close.notes, close.accepted, earlier=close.flows, prices=prices
    )
    options = settings.warnings
    if warn:
        evidence = replace(
            evidence,
            last=_period_before(data.inputs, settings),
            options=options,
            floors=options.floors(settings.currency),
        )
    expectations = [
        *ON_JOURNAL,
        *ON_STEPS,
        *([] if close.flows is None else ON_FLOWS),
        *(ON_INTERCOMPANY if data.group else []),
        *(WARNINGS if warn else []),
    ]
    known = options.in_force(data.inputs.period)
    checks += run_checks(expectations, evidence, gate, options.blocking, known)
    if close.cells is not None:
        split = _split_evidence(evidence, close.cells, settings)
        checks += run_checks(ON_ACCOUNTS, split, gate)
        if read_back:
            given = [name for name in data.dimensions if f"source_{name}" in split.balances]
            checks += run_checks(ON_READ_BACK, list(read_back(split.destinations, given)), gate)
    return checks + _run_custom_suites(settings, "journal", journal, done, gate)


def _split_evidence(lines: Evidence, cells: pd.DataFrame, settings: Settings) -> SplitEvidence:
    count, centres = len(lines.journal), set(settings.centres)
    booked = booked_rows(lines.journal.assign(line=np.arange(count)), cells, count)
    sources = {
        name: each.source for name, each in settings.pools.items() if centres & {*each.source}
    }
    return SplitEvidence(lines, cells, booked, sources)


def _period_before(inputs: Inputs, settings: Settings) -> PeriodData | None:
    # Two stacks that name one of its pools are that month's fault, not this one's.
    with suppress(UsageError):
        return assemble(inputs.last, settings).as_given if inputs.last else None
    return None


def _run_custom_suites(
    settings: Settings, on: str, rows: pd.DataFrame, data: PeriodData, gate: Gate
) -> list[Check]:
    chosen = [suite for suite in settings.expectations if suite.on == on]
    return [check for suite in chosen for check in run_suite(suite, rows, data, gate)]
