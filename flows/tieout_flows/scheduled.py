"""The scheduled flow: closes the period before its scheduled time, and keeps the open ones up to
date."""

import logging
import multiprocessing
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from prefect import flow
from prefect.runtime import flow_run

from tieout.books import Books
from tieout.close.prepare import Stage
from tieout.close.request import Request
from tieout.close.result import CloseResult, ReportFailed
from tieout.open_project import OpenProject
from tieout.project.operations import ScheduledExport
from tieout_flows import crashes, terminal
from tieout_flows.close import refusal_of, tracked_close
from tieout_flows.notify import notices
from tieout_flows.runtime import current_run
from tieout_flows.runtime import parameters as form
from tieout_flows.runtime.engine import (
    AwaitingInputs,
    Unfinished,
    Unreachable,
    error_as_state,
    state_name,
)
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import transient_retrier
from tieout_flows.schedule import after, exports, unwritten_reports
from tieout_flows.schedule.agenda import Agenda
from tieout_flows.schedule.outage import Outage
from tieout_flows.schedule.steps import (
    FAILED,
    OUTAGE,
    AfterStep,
    ScheduleStep,
    digests,
    is_done_once,
    read_done,
    write_done,
)
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import AwaitingApproval, Problem, Refused, UsageError

T = TypeVar("T")
_GRAVEST_FIRST = (Unfinished, Unreachable, Refused, AwaitingInputs, AwaitingApproval)


@flow(
    name="tieout-schedule",
    flow_run_name=current_run.run_name("schedule"),
    persist_result=False,
    on_crashed=[crashes.on_crashed],
    on_cancellation=[crashes.on_cancellation],
)
@error_as_state
def scheduled_flow(project: form.ProjectPath, follow_up: form.FollowUp = False) -> None:
    """Closes the month before this run's scheduled time, and what has arrived for earlier ones."""
    form.check_deployed(project)
    run_schedule(project, flow_run.get_scheduled_start_time(), follow_up=follow_up)


def run_schedule(path: str, scheduled: datetime, *, follow_up: bool = False) -> None:
    """Does the work of one scheduled run, and raises if anything is still wrong at its end."""
    try:
        with crashes.notifying_of_errors(path, None):
            # Prefect's own kind of datetime loses its zone in sums with the standard library's.
            at = datetime.fromtimestamp(scheduled.timestamp(), UTC)
            failures = _ScheduledRun(OpenProject.load(path), follow_up).work(at)
    except Exception as error:
        terminal.print_err(f"The scheduled run failed: {error}", "red")
        raise
    if failures:
        kind = min((kind for kind, _ in failures), key=_GRAVEST_FIRST.index)
        raise kind(Problem(words, code="scheduled_step_failed") for _, words in failures)


_Failure = tuple[type[Refused], str]


class _ScheduledRun:
    """Works through the periods that are due, waiting for inputs and approvals until its deadline.

    It does each step once, and a follow-up also skips those of earlier runs.
    """

    def __init__(self, project: OpenProject, follow_up: bool) -> None:
        self._project, self._follow_up = project, follow_up
        self._done = {
            key: digest
            for key, digest in read_done(project).items()
            if follow_up or is_done_once(key)
        }
        self._unfinished: set[str] = set()
        """The keys of steps that crashed or lost their notices, and are to be done again."""
        self._undrafted: set[str] = set()
        """The keys of closes that await approval, and whose drafts could not be written."""
        self._failures: dict[str, _Failure] = {}
        self._errors: dict[str, _Failure] = {}
        self._outage = Outage()

    def work(self, at: datetime) -> list[_Failure]:
        """Checks until nothing is awaited or the deadline passes, and returns the failures left."""
        name, timetable = ProjectName(self._project.path), Timetable.of(self._project)
        period, what = timetable.period(at), "follow-up" if self._follow_up else "schedule"
        current_run.tag(name, period, name=f"{what} {period}")
        scheduled = timetable.last_run(at) if self._follow_up else at
        while True:
            self._outage, now = Outage(), datetime.now(UTC)
            with self._outage.noted():
                # Read again each time: days can pass, in which people post, reverse and edit.
                timetable = self._with_retries(Timetable.of, OpenProject.load(self._project.path))
                self._project = timetable.project
            notices.send_unsent(self._project)
            agenda = Agenda(self._project, scheduled, now)
            steps = self._check(agenda, period)
            awaited = {kind for kind, _ in self._failures.values()} - {Unfinished}
            awaited |= {AwaitingInputs for step in steps if isinstance(step.action, str)}
            if self._follow_up or not awaited or agenda.is_overdue or not agenda.deadline:
                return [*self._errors.values(), *self._failures.values()]
            # A refused month waits for better inputs.
            current_run.rename_state(
                state_name(AwaitingApproval if awaited == {AwaitingApproval} else AwaitingInputs),
                f"It goes on looking until {agenda.until}.",
            )
            left = agenda.deadline - datetime.now(UTC)
            _pause(max(min(left, timetable.schedule.check_every).total_seconds(), 0))

    def _check(self, agenda: Agenda, own: str) -> list[ScheduleStep]:
        """Does all that can be done now, and returns the steps that remain."""
        outage = self._outage
        steps: list[ScheduleStep] = []
        if not outage.is_total:
            with outage.noted():
                self._with_retries(
                    exports.earlier_postings, self._project, agenda.now
                )  # before it posts
                for period in self._with_retries(agenda.periods):
                    with outage.noted(period):
                        steps += self._close_arrived(agenda, period)
                with suppress(Refused, UsageError):  # each period's own step reports that
                    steps += self._with_retries(agenda.true_ups)
                for step in steps:
                    self._announce_step(step)
                steps += self._export_due(agenda)
                steps += filter(None, map(self._write_report, agenda.reports()))
                steps += self._run_after()
        unreached = outage.steps(own)
        for month, fault in list(outage.faults.items()):
            if month and agenda.is_overdue and not self._follow_up:
                with suppress(OSError):  # the ledger is out of reach too
                    unreached += agenda.unreached(month, fault)
        for step in unreached:
            self._announce_step(step)
        self._save_progress([*steps, *unreached])
        return steps

    def _with_retries(self, look: Callable[..., T], *given: object) -> T:
        """Calls `look`, retrying after a transient fault unless an outage is already known."""
        known = self._outage.faults or any(key.startswith(OUTAGE) for key in self._done)
        return look(*given) if known else transient_retrier()(look, *given)

    def _close_arrived(self, agenda: Agenda, period: str) -> list[ScheduleStep]:
        """Closes whatever has arrived for a period, and returns the steps that remain."""
        steps = self._with_retries(agenda.steps, period)
        steps = [step for step in steps if not (step.set_aside and self._follow_up)]
        while steps and isinstance(request := steps[0].action, Request) and self._begin(steps[0]):
            self._close(steps[0].key, request)
            steps = self._with_retries(agenda.steps, period)
        return steps

    def _begin(self, step: ScheduleStep) -> bool:
        """Marks a step as done, and returns whether it was still to do."""
        if self._done.get(step.key) == step.digest:
            return False
        self._done[step.key] = step.digest
        self._unfinished.discard(step.key)
        self._undrafted.discard(step.key)
        self._failures.pop(step.key, None)
        return True

    def _close(self, key: str, request: Request) -> None:
        self._errors.pop(key, None)
        try:
            try:
                result = tracked_close(Books(self._project), request, export=self._export_posted)
            except ReportFailed as failure:
                result = failure.result
            terminal.print_err(result.verdict)
            if refusal := refusal_of(result):
                raise refusal
            current_run.log(logging.INFO, [result.verdict])
        except AwaitingApproval as waiting:
            self._failures[key] = AwaitingApproval, str(waiting)
            current_run.log(logging.WARNING, [str(waiting)])
            if result.report is None:
                self._undrafted.add(key)
            elif notices.needs_approval_request(self._project, result.id):
                self._unfinished.add(key)
        except Exception as error:
            # Its own run has failed and given notice. The next month may well be sound.
            words = f"{request.period}: {str(error).partition(chr(10))[0]}"
            current_run.warn(words, style="red")
            if isinstance(error, Refused):
                self._failures[key] = Refused, words
            else:
                self._errors[key] = Unfinished, words
                self._unfinished.add(key)

    def _export_posted(self, result: CloseResult, stage: Stage) -> tuple[list[str], list[str]]:
        """Exports a new posting as the last stages of its close.

        Returns the files and the faults.
        """
        files: list[str] = []
        faults: list[str] = []
        for each in Timetable.of(self._project).schedule.export:
            send = partial(exports.send, Books(self._project), result.request.booked_in, each)
            try:
                sent = stage(f"export to {each.to}", send)
            except Exception as error:
                sent = exports.ExportOutcome.stopped_by(error)
            files += sent.files
            failed = f"Its export to {each.to} failed, and will be tried again."
            faults += [f"{failed} {cause}" for cause in sent.held[:1]]
        current_run.log(logging.INFO, [f"Exported {each}" for each in files])
        current_run.log(logging.WARNING, faults)
        return files, faults

    def _export_due(self, agenda: Agenda) -> list[ScheduleStep]:
        """Tries each export that is due, and returns the steps that remain."""
        tried = {step.key: self._try_export(step) for step in self._with_retries(agenda.exports)}
        return [tried[step.key] for step in self._with_retries(agenda.exports) if step.key in tried]

    def _write_report(self, step: ScheduleStep) -> ScheduleStep | None:
        """Writes a report that failed earlier, and returns the step if it fails again."""
        try:
            unwritten_reports.write(self._project, step.period)
        except Exception as error:
            words = f"{step.period} stands posted, and its report could not be written: {error}"
            current_run.log(logging.WARNING, [words])
            self._failures[step.key] = Unfinished, words
            return replace(step, digest=FAILED)
        current_run.info(f"The report of {step.period} has now been written.")
        return None

    def _run_after(self) -> list[ScheduleStep]:
        """Runs what is due of `[schedule] after`, and returns all of its steps."""
        steps = self._with_retries(after.steps, self._project)
        if any(self._done.get(step.key) != step.digest for step in steps):
            # They can take long, and a run that is killed in one must not repeat its notices.
            write_done(self._project, self._finished())
        return [self._try_after(step) for step in steps]

    def _try_after(self, step: ScheduleStep) -> ScheduleStep:
        """Runs one step of `after`.

        A failure is tried at every check, and each kind gets one notice.
        """
        told = self._finished().get(step.key)
        if not isinstance(action := step.action, AfterStep) or not self._begin(step):
            return step
        if (failure := after.attempt(self._project, step.period, action)) is None:
            return step
        notice, digest = failure
        self._done[step.key] = digest
        self._failures[step.key] = Unfinished, notice.body.replace("\n", " ")
        if digest != told and not self._send_notice(notice):
            self._unfinished.add(step.key)
        return replace(step, digest=digest)

    def _try_export(self, step: ScheduleStep) -> ScheduleStep:
        """Runs one export. A failure is tried at every check, and gets one notice."""
        was_told = self._done.get(step.key) == FAILED and step.key not in self._unfinished
        if not isinstance(export := step.action, ScheduledExport) or not self._begin(step):
            return step
        try:
            sent = transient_retrier()(exports.send, Books(self._project), step.period, export)
        except Exception as error:
            sent = exports.ExportOutcome.stopped_by(error)
        if sent.files:
            words = f"{step.period} was exported to {export.to}."
            self._send_notice(notices.Notice(step.period, "exported", words, files=sent.files))
        if not sent.held:
            return step
        words = f"{step.period} stands posted, and its export to {export.to} failed."
        self._failures[step.key] = Unfinished, f"{words} {sent.held[0]}"
        self._done[step.key] = FAILED  # now, in case the ledger is lost before the check ends
        notice = notices.Notice(step.period, "export_failed", words, sent.held)
        if not (was_told or self._send_notice(notice)):
            self._unfinished.add(step.key)
        return replace(step, digest=FAILED)

    def _announce_step(self, step: ScheduleStep) -> None:
        """Gives a step's notice or logs its waiting message, if it has one that is new."""
        action = step.action
        if not isinstance(action, notices.Notice | str):
            return
        if step.key in self._unfinished:  # it was neither sent nor kept for another try
            self._done.pop(step.key, None)
        if not self._begin(step):
            return
        if isinstance(action, str):
            current_run.warn(action)
            return
        if action.verdict != "changed":
            kind = {"refused": Refused, "crashed": Unreachable}.get(action.verdict, AwaitingInputs)
            self._failures[step.key] = kind, action.body.replace("\n", " ")
        if not self._send_notice(action):
            self._unfinished.add(step.key)

    def _send_notice(self, notice: notices.Notice) -> bool:
        say = current_run.info if notice.verdict == "exported" else current_run.warn
        say(notice.body.replace("\n", " "))
        return notices.send(self._project.path, notice)

    def _save_progress(self, steps: list[ScheduleStep]) -> None:
        """Records the steps that are done, and forgets any that no longer apply."""
        # A close that an outage cut short is tried again once that is over.
        hidden = self._outage.hidden(self._finished())
        self._done = hidden | digests(steps)
        self._done |= dict.fromkeys(self._undrafted.intersection(self._done), FAILED)
        self._failures = {key: each for key, each in self._failures.items() if key in self._done}
        write_done(self._project, self._finished())

    def _finished(self) -> dict[str, str]:
        return {key: digest for key, digest in self._done.items() if key not in self._unfinished}


def _pause(seconds: float) -> None:
    """Sleeps, but does not outlive a `tieout serve` that is killed meanwhile."""
    if (parent := multiprocessing.parent_process()) is None:
        time.sleep(seconds)
        return
    parent.join(seconds)
    if not parent.is_alive():
        # Its server may be gone too, so there is nobody to tell. The next `serve` gives notice.
        os._exit(1)
