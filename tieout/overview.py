"""What the ledger holds, as `show` and `lock` tell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tieout.export.due import Due, due
from tieout.ledger.details import Position
from tieout.ledger.entries import Entry
from tieout.ledger.record import Record, checks_of
from tieout.project.file import Project
from tieout_expectations.checks import Check, problems_of
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.inputs.file_records import Skipped, skipped_in
from tieout_transforms.journal.frames import lines_frame, pools_frame
from tieout_transforms.problems import Problem, Refused, problems_from


@dataclass(frozen=True)
class PeriodState(Position):
    period: str
    locked: bool
    postings: list[Entry]
    corrections: list[Entry]
    """The postings for other periods that are dated in this one."""
    due: list[Due]
    """What is booked in it, and has yet to go to a format in use."""


@dataclass(frozen=True)
class PostedPeriod:
    """What stands posted for a period."""

    period: str
    state: str
    locked: bool
    outstanding: list[str]
    last: Entry
    """Its latest posting."""
    journal: pd.DataFrame
    records: list[Record]
    due: list[Due]
    """What has yet to be exported, of this period and those before."""

    @property
    def id(self) -> str:
        return self.last.id

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(name for record in self.records for name in record.dimensions))

    @cached_property
    def lines(self) -> pd.DataFrame:
        return lines_frame(self.journal, self.dimensions, ["account", "name"])

    @cached_property
    def pools(self) -> pd.DataFrame:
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
    entry: Entry | None
    """None if the period was locked already."""
    through: str | None
    warnings: list[str]
    due: list[Due]


def period_states(project: Project) -> list[PeriodState]:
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
    """Also the adjustment periods that share the days of these."""
    adjustments = filter(calendar.is_adjustment, calendar.periods)
    return sorted(
        {*periods, *(p for p in adjustments if calendar.of_day(calendar.end(p)) in periods)}
    )


def posted_period(project: Project, period: str, pools: Sequence[str]) -> PostedPeriod:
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
