"""Works out which periods the schedule is responsible for, and what each of them needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from tieout.close.gather import earlier_inputs, period_inputs
from tieout.close.locking import has_cost, since_first_posting
from tieout.close.request import Request
from tieout.close.true_ups import stale_true_ups
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout_flows.notify.notices import Notice
from tieout_flows.schedule import exports, unwritten_reports
from tieout_flows.schedule.arrivals import Arrivals, arrivals, missing_files
from tieout_flows.schedule.steps import ScheduleStep, UnwrittenReport, digest_of
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE
from tieout_transforms.problems import Refused, UsageError, join_names


def periods_due(project: OpenProject, scheduled: datetime) -> list[str]:
    """Returns the run's own period and those missed before it, if they are open or partly
    posted."""
    timetable = Timetable.of(project)
    own = timetable.period(scheduled)
    served = timetable.served(scheduled).period
    # It may have been served by months, before the project had its calendar.
    first = min(served, own) if project.calendar.has(served) else own
    first = max(first, project.file.first_period or "")
    history = project.ledger.history()
    return [
        period
        for period in project.calendar.between(first, own)
        if not project.calendar.is_adjustment(period)
        and not history.is_locked(period)
        and project.ledger.standing(period, history).position.state in ("open", "partial")
    ]


@dataclass(frozen=True)
class Agenda:
    """What the schedule has to do at one moment."""

    project: OpenProject
    scheduled: datetime | None
    """The time of the latest scheduled run, or None if the first is still to come."""
    now: datetime

    @property
    def deadline(self) -> datetime | None:
        return self.scheduled and self.scheduled + Timetable.of(self.project).schedule.wait

    @property
    def until(self) -> str:
        """The deadline in the business's zone, if there is one."""
        zone = Timetable.of(self.project).zone
        return f"{self.deadline.astimezone(zone):%Y-%m-%d %H:%M %Z}" if self.deadline else ""

    @property
    def is_overdue(self) -> bool:
        return self.deadline is None or self.deadline <= self.now

    def periods(self) -> list[str]:
        """Returns the periods to look at: those that are due, and the earlier unlocked ones that
        have postings or are adjustment periods."""
        timetable, history = Timetable.of(self.project), self.project.ledger.history()
        calendar = self.project.calendar
        if self.scheduled:
            due, last = periods_due(self.project, self.scheduled), timetable.period(self.scheduled)
        else:
            due, last = [], calendar.before(timetable.served(self.now).period) or ""
        first = self.project.file.first_period or ""
        posted = {entry.period for entry in history.postings() if first <= entry.period <= last}
        posted = {
            each for each in posted if calendar.has(each) and not calendar.is_adjustment(each)
        }
        adjustments = [
            each
            for each in since_first_posting(
                self.project, history, max(calendar.periods, default="")
            )
            if calendar.is_adjustment(each) and calendar.of_day(calendar.end(each)) <= last
        ]
        return sorted({*due, *(p for p in (*posted, *adjustments) if not history.is_locked(p))})

    def steps(self, period: str) -> list[ScheduleStep]:
        """Returns the steps that the period now needs, such as a close or a notice.

        Raises `OSError` if they cannot be reached.
        """
        try:
            return list(self._steps(self.project.ledger.standing(period)))
        except (Refused, UsageError) as error:
            headline = f"{period} cannot be compared with its inputs. Nothing was posted."
            return [
                _notice_step(period, Notice(period, "refused", headline, str(error).splitlines()))
            ]

    def exports(self) -> list[ScheduleStep]:
        """Returns a step for each export that is due, whoever posted it and even in a locked
        period."""
        return [
            ScheduleStep(period, export, digest_of(export.out, *what))
            for (period, export), what in exports.exports_due(self.project, self.now).items()
        ]

    def true_ups(self) -> list[ScheduleStep]:
        """Returns a notice for each year's last true-up that is stale, even if it is locked."""
        calendar, history = self.project.calendar, self.project.ledger.history()
        recent = (each for each in history.postings() if not history.is_locked(each.booked_in))
        years = {calendar.year_to(each.period)[0] for each in recent if calendar.has(each.period)}
        return [
            ScheduleStep(f"{period} true-up", Notice(period, "changed", words), digest_of(words))
            for first in sorted(years)
            for standing in [self.project.ledger.standing(first, history)]
            for period, words in stale_true_ups(self.project, standing).items()
        ]

    def reports(self) -> list[ScheduleStep]:
        return [
            ScheduleStep(period, UnwrittenReport(), "")
            for period in unwritten_reports.pending(self.project)
        ]

    def unreached(self, period: str, fault: OSError) -> list[ScheduleStep]:
        """Returns the steps for a period whose inputs cannot be reached, which count as late."""
        standing = self.project.ledger.standing(period)
        is_due = standing.position.state in ("open", "partial")
        is_due &= not self.project.calendar.is_adjustment(period)
        return [self._missing_inputs_step(standing, [str(fault)])] if is_due else []

    def _steps(self, standing: Standing) -> Iterator[ScheduleStep]:
        project, period = self.project.at(standing.period), standing.period
        if project.calendar.is_adjustment(period):
            if standing.position.state == "open" and has_cost(project, period):
                headline = (
                    f"{period} has cost in its inputs, and the schedule closes no adjustment "
                    f"period. Run `tieout close {period}` when it is final."
                )
                yield _notice_step(period, Notice(period, "changed", headline))
            return
        if standing.position.state == "reversed":
            return
        if missing := missing_files(project, period):
            if standing.position.state != "posted":  # a finished month's files may be put away
                yield self._missing_inputs_step(standing, missing)
            return
        last = earlier_inputs(project, project.calendar.before(period))
        inputs = replace(period_inputs(project, period), last=last)
        found = arrivals(project, inputs, standing)
        if request := self._request(standing, found):
            yield self._close_step(request, inputs, standing)
        if found.changes:
            yield _changed_step(period, found)
        if found.late_pools:
            yield self._missing_inputs_step(standing, self._late_messages(standing, found))

    def _close_step(self, request: Request, inputs: Inputs, standing: Standing) -> ScheduleStep:
        """Returns the step that closes a period.

        With approval on, any approval or posting renews it.
        """
        settings, controls = self.project.settings_for(request.period), self.project.file.controls
        approvals = [each.sequence for each in standing.history.approvals(request.period)]
        terms = [approvals, len(standing.postings)] if controls.approval else []
        digest = digest_of(request, settings.model_dump_json(), *_content_hashes(inputs), *terms)
        last = max((each.sequence for each in standing.postings), default=0)
        set_aside = _same_files(inputs, standing) and max(approvals, default=0) <= last
        return ScheduleStep(request.period, request, digest, set_aside)

    def _request(self, standing: Standing, found: Arrivals) -> Request | None:
        late = (*found.late_pools, *found.held_up)
        if standing.position.state == "open":
            ready = not late or (found.new and self.is_overdue)
            return Request(standing.period, excepted=late) if ready else None
        # A pool that is new while a posted one has gone may be that one, under another name.
        if not found.new or found.gone:
            return None
        only = tuple(found.new) if found.changes else ()
        return Request(standing.period, pools=only, excepted=late)

    def _late_messages(self, standing: Standing, found: Arrivals) -> list[str]:
        period, what = standing.period, {"allocations": "rows", "pools": "total"}
        sources = self.project.file_at(period).sources
        sentences = [
            f"{join_names([each.named(name) for each in sources[name]])} has no "
            f"{what[name]} for {join_names(pools)} in {period}."
            for name, pools in found.late.items()
            if pools
        ]
        if standing.position.outstanding:
            sentences.append(
                f"Give up a pool that will not come with `tieout close {period} --pool NAME "
                '--restate --reason "why"`.'
            )
        return sentences

    def _missing_inputs_step(self, standing: Standing, missing: list[str]) -> ScheduleStep:
        period, until = standing.period, self.until
        if not self.is_overdue:
            words = f"{period} waits for its inputs until {until}. {' '.join(missing)}"
            return ScheduleStep(period, words, digest_of(words))
        state = "was not closed" if standing.position.state == "open" else "is posted only in part"
        headline = f"{period} {state}: its inputs had not arrived{until and f' by {until}'}."
        return _notice_step(period, Notice(period, "inputs_missing", headline, missing))


def _changed_step(period: str, found: Arrivals) -> ScheduleStep:
    held = (
        f" {join_names(found.new)} will not be posted meanwhile."
        if found.gone and found.new
        else ""
    )
    headline = (
        f"{period} has changed since it was posted, and what was posted stands. Put the inputs "
        f'back, or run `tieout close {period} --restate --reason "why"`.{held}'
    )
    notice = Notice(period, "changed", headline, list(found.changes))
    return ScheduleStep(period, notice, digest_of(headline, found.changes))


def _notice_step(period: str, notice: Notice) -> ScheduleStep:
    return ScheduleStep(period, notice, digest_of(notice.headline, *notice.details))


def _same_files(inputs: Inputs, standing: Standing) -> bool:
    record = standing.ledger.posting(standing.postings[-1]).record if standing.postings else None
    return record is not None and all(
        record.files.get(role) == dict(inputs.tables[role].files)
        for role in ("allocations", "pools")
        if role in inputs.tables
    )


def _content_hashes(inputs: Inputs) -> Iterator[object]:
    """Yields hashes of the period's own rows, which another period's rows in the file do not
    affect."""
    for role, table in inputs.tables.items():
        rows = table.rows.drop(columns=[SOURCE_FILE, ROW_NUMBER], errors="ignore")
        yield role, int(pd.util.hash_pandas_object(rows, index=False).sum()), table.problems
    if inputs.last:
        yield from _content_hashes(inputs.last)
