"""Summarises what the ledger holds, for `show` and `lock`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tieout.export.due import Due, due
from tieout.ledger.details import Position
from tieout.ledger.entries import Entry
from tieout.ledger.record import Record, checks_of
from tieout.open_project import OpenProject
from tieout_expectations.checks import Check, problems_of
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.inputs.file_records import Skipped, skipped_in
from tieout_transforms.journal.frames import lines_frame, pools_frame
from tieout_transforms.problems import Problem, Refused, problems_from


@dataclass(frozen=True)
class PeriodState(Position):
    """One period's state in the ledger: "open", "posted", "partial" or "reversed"."""

    period: str
    locked: bool
    postings: list[Entry]
    corrections: list[Entry]
    """The postings for other periods that are dated in this one."""
    due: list[Due]
    """The postings booked in it that have yet to be exported to a format in use."""


@dataclass(frozen=True)
class PostedPeriod:
    """A period as it is now posted, net of any reversals."""

    period: str
    state: str
    locked: bool
    outstanding: list[str]
    last: Entry
    """Its latest posting."""
    journal: pd.DataFrame
    records: list[Record]
    due: list[Due]
    """The postings of this and earlier periods that have yet to be exported."""

    @property
    def id(self) -> str:
        return self.last.id

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(name for record in self.records for name in record.dimensions))

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The posted lines, with `posted_minor` in minor units."""
        return lines_frame(self.journal, self.dimensions, ["account", "name"])

    @cached_property
    def pools(self) -> pd.DataFrame:
        """Each pool's tie-out."""
        return pools_frame(self.journal)

    @cached_property
    def checks(self) -> list[Check]:
        return checks_of(self.records)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return problems_of(self.checks, "warned")

    @property
    def skipped(self) -> list[Skipped]:
        """The rows of the input files that were totals, or that a rule left out."""
        return skipped_in(each for record in self.records for each in record.files_read)


@dataclass(frozen=True)
class Locked:
    """The outcome of `lock`."""

    entry: Entry | None
    """The ledger's new entry, or None if the period was already locked."""
    through: str | None
    warnings: list[str]
    due: list[Due]


def period_states(project: OpenProject) -> list[PeriodState]:
    history = project.ledger.history()
    unexported = due(project, history)
    return [
        PeriodState(
            **vars(Position.after(postings := history.postings(period))),
            period=period,
            locked=history.is_locked(period),
            postings=postings,
            corrections=history.corrections(period),
            due=[each for each in unexported if each.booked_in == period],
        )
        for period in _with_adjustments(
            project.calendar.spanning(history.months()), project.calendar
        )
    ]


def _with_adjustments(periods: list[str], calendar: Calendar) -> list[str]:
    """Adds the adjustment periods that share their days with these periods."""
    adjustments = filter(calendar.is_adjustment, calendar.periods)
    return sorted(
        {*periods, *(p for p in adjustments if calendar.of_day(calendar.end(p)) in periods)}
    )


def posted_period(project: OpenProject, period: str, pools: Sequence[str]) -> PostedPeriod:
    standing = project.ledger.standing(period)
    history, position = standing.history, standing.position
    chosen = [n for n in standing.pools["pool"] if keys.matches(n, pools)] if pools else None
    unexported = due(project, history, max([period, *(e.booked_in for e in standing.postings)]))
    if (journal := standing.journal(chosen)) is None:
        cause = " It was reversed: see --history." if position.state == "reversed" else ""
        if history.corrections(period):
            cause += " It holds corrections of other months: see --history."
        words = f"Nothing stands posted for {' '.join([period, *pools])}.{cause}"
        waiting = problems_from((each.sentence for each in unexported), "export_due")
        raise Refused([Problem(words, code="nothing_posted"), *waiting])
    return PostedPeriod(
        period,
        position.state,
        history.is_locked(period),
        position.outstanding,
        standing.postings[-1],
        journal,
        standing.records(chosen),
        unexported,
    )
