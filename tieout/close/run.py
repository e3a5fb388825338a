"""Closes a period of a project: read, prepare, plan and post."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pandas as pd

from tieout.close.changes import Changes
from tieout.close.gather import read_inputs
from tieout.close.plan import Plan, plan
from tieout.close.prepare import Close, Stage, call, prepare
from tieout.close.request import Request
from tieout.close.units import closed_units
from tieout.ledger.entries import Draft, Entry, History
from tieout.ledger.record import checks_of
from tieout.ledger.store import Ledger
from tieout.project.file import Project
from tieout_expectations.checks import Check, Gate, problems_of
from tieout_transforms.config import calendar
from tieout_transforms.config.options import unknown
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.inputs.book import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal.schema import in_pool_order
from tieout_transforms.problems import Problem, Refused, UsageError

Status = Literal["previewed", "posted", "unchanged", "refused"]


@dataclass(frozen=True)
class Outcome:
    request: Request
    status: Status
    close: Close
    plan: Plan | None = None
    """None if an expectation failed."""
    obstacles: tuple[Problem, ...] = ()
    """What the ledger's controls have against the plan. They refuse a close, never a preview."""
    entry: Entry | None = None
    """What was committed."""

    @property
    def id(self) -> str | None:
        return self.plan.id if self.plan and self.status != "refused" else None

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Why the run was refused."""
        return (*self.close.problems, *self.obstacles) if self.status == "refused" else ()

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return (
            *problems_of(self.close.checks, "warned"),
            *(self.plan.warnings if self.plan else ()),
        )

    @property
    def changes(self) -> Changes | None:
        return self.plan.changes if self.plan else None

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """This run's checks, or those of what stands posted if it had no pool to work on."""
        if self.plan and self.plan.is_empty and (records := self.plan.standing.records()):
            return tuple(checks_of(records))
        return self.close.checks

    @cached_property
    def journal(self) -> pd.DataFrame | None:
        """The journal of the pools asked for, with those that already stood as they stand."""
        if self.plan is None or self.plan.close is None:
            return self.close.journal
        kept = set(self.plan.standing.pools["pool"]) - set(self.plan.taken_back["pool"])
        stood = self.plan.standing.journal([pool for pool in kept if self.request.covers(pool)])
        if stood is None:
            return self.plan.close.journal
        return in_pool_order([self.plan.close.journal, stood.drop(columns="posting")])


def close_period(
    project: Project, request: Request, *, gate: Gate, stage: Stage = call, post: bool = True
) -> Outcome:
    """The whole close. Without `post` it is a preview, and writes nothing."""
    if post:
        request.require_reason()
    history = project.ledger.writable_history() if post else project.ledger.history()
    standing = project.ledger.standing(request.period, history).pools
    close = prepare_period(
        project, request, standing, gate=gate, stage=stage, ledger=project.ledger
    )
    return conclude(project, request, close, stage=stage, post=post)


def prepare_period(
    project: Project,
    request: Request,
    standing: pd.DataFrame,
    *,
    gate: Gate,
    stage: Stage = call,
    ledger: Ledger | None = None,
) -> Close:
    """The first half of a close, which a worker can do with the input files alone."""

    def read() -> tuple[Inputs, frozenset[str] | None]:
        inputs = read_inputs(project, request.period, covers=request.covers)
        if inputs.last is None and ledger:
            inputs = replace(inputs, last=_kept(ledger, calendar.shifted(request.period, -1)))
        late = _awaited(ledger, request) if ledger and request.is_partial else []
        totalled = _totalled(inputs, project.settings) if request.is_partial else None
        return _selected(inputs, request, [*standing["pool"], *late]), totalled

    inputs, totalled = stage("read", read)
    close = prepare(
        inputs, project.settings, gate=gate, stage=stage, standing=standing, accepted=request.accept
    )
    return replace(close, totalled=totalled)


def conclude(
    project: Project, request: Request, close: Close, *, stage: Stage = call, post: bool = True
) -> Outcome:
    """The second half of a close: plan against the ledger, and post."""
    if close.problems:
        return Outcome(request, "refused", close)
    ledger = project.ledger

    units = closed_units(project, request)

    def planned(history: History) -> tuple[History, Outcome]:
        try:
            made = plan(close, ledger.standing(request.period, history), request, units)
        except Refused as refusal:
            return history, Outcome(request, "refused", close, obstacles=refusal.problems)
        obstacles = tuple(made.obstacles(history, project.file.first_period))
        status: Status = "refused" if obstacles else "unchanged" if made.is_empty else "posted"
        return history, Outcome(request, status if post else "previewed", close, made, obstacles)

    seen, outcome = stage("plan", lambda: planned(ledger.history()))

    def decide(history: History) -> Draft | None:
        nonlocal seen, outcome
        if history.head != seen.head:
            seen, outcome = planned(history)
        return outcome.plan.draft() if outcome.plan and outcome.status == "posted" else None

    if outcome.status != "posted":
        return outcome
    entry = stage("post", lambda: ledger.append(decide))
    return replace(outcome, entry=entry)


def _awaited(ledger: Ledger, request: Request) -> list[str]:
    """The pools that are outstanding, and those of the month before that the run leaves out."""
    history, late = ledger.history(), []
    if request.excepted:
        before = ledger.standing(calendar.shifted(request.period, -1), history)
        with suppress(Refused):  # `verify` reports the damage, which is not this month's
            late = [*before.outstanding, *before.pools["pool"]]
    late = [pool for pool in late if keys.matches(pool, request.excepted)]
    return [*ledger.standing(request.period, history).outstanding, *late]


def _totalled(inputs: Inputs, settings: Settings) -> frozenset[str]:
    """The pools that have a total, given or predicted. Rows of a model may outlive a pool."""
    names = inputs.pools()
    stacks = settings.assign(names, inputs.period)
    predicted = [name for name, stack in settings.stacks.items() if stack.total == "predicted"]
    given = keys.used(keys.text(inputs.rows("pools", settings.dimensions), "pool"))
    return frozenset([*given, *names[stacks.isin(predicted)]])


def _selected(inputs: Inputs, request: Request, in_ledger: list[str]) -> Inputs:
    """Leaves out the pools that were not asked for. A name that matches none is a slip."""
    if not (request.is_partial or request.accept):
        return inputs
    present = inputs.pools().tolist()
    if not present:
        return inputs
    # A late pool may have no row in either file yet, but it had some last month.
    awaited = [
        pool
        for pool in (inputs.last.pools().tolist() if inputs.last else [])
        if keys.matches(pool, request.excepted)
    ]
    known = sorted({*present, *awaited, *in_ledger})
    named = (*request.pools, *request.excepted)
    strangers = [name for name in named if not any(keys.matches(pool, [name]) for pool in known)]
    for name in [*strangers, *(name for name in request.accept if name not in known)]:
        raise UsageError(f"{request.period}: {unknown('pool', name, known)}")
    if not any(map(request.covers, known)):
        raise UsageError(f"--pool and --except leave no pool of {request.period} to close.")
    return inputs.without([pool for pool in known if not request.covers(pool)])


def _kept(ledger: Ledger, period: str) -> Inputs | None:
    """The rows that a period was posted from, for projects whose files hold one month only."""
    parts: dict[str, list[pd.DataFrame]] = {}
    try:
        for entry, pools in ledger.standing(period).sources():
            for role in ("allocations", "pools"):
                if f"input_{role}.parquet" in entry.files:
                    rows = ledger.table(entry, f"input_{role}.parquet")
                    parts.setdefault(role, []).append(rows[keys.among(rows["pool"], pools)])
    except Refused:
        return None  # they would only have informed warnings, and `verify` reports the damage
    tables = {role: Table(keys.concatenated(frames)) for role, frames in parts.items()}
    return Inputs(period, tables) if tables else None
