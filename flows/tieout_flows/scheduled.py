"""The scheduled flow: closes the month before its scheduled time, and keeps up the open ones."""

import logging
import multiprocessing
import os
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from prefect import flow
from prefect.runtime import flow_run

from tieout.books import Books
from tieout.close.prepare import Stage
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.project.file import Project
from tieout.project.operations import ScheduledExport
from tieout_flows import terminal
from tieout_flows.close import refusal_of, tracked_close
from tieout_flows.notify import crashes, notices
from tieout_flows.runtime import current_run
from tieout_flows.runtime import parameters as form
from tieout_flows.runtime.engine import AwaitingInputs, Unfinished, refusal_as_state, state_name
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import passing_faults
from tieout_flows.schedule import exports
from tieout_flows.schedule.agenda import Agenda
from tieout_flows.schedule.steps import FAILED, ScheduleStep, digests, read_done, write_done
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import AwaitingApproval, Problem, Refused

_GRAVEST_FIRST = (Unfinished, Refused, AwaitingInputs, AwaitingApproval)


@flow(
    name="tieout-schedule",
    flow_run_name=current_run.named("schedule"),
    persist_result=False,
    on_crashed=[crashes.on_crashed],
)
@refusal_as_state
def scheduled_flow(project: form.ProjectPath, follow_up: form.FollowUp = False) -> None:
    """Closes the month before this run's scheduled time, and what has arrived for earlier ones."""
    form.check_deployed(project)
    run_schedule(project, flow_run.get_scheduled_start_time(), follow_up=follow_up)


def run_schedule(path: str, scheduled: datetime, *, follow_up: bool = False) -> None:
    try:
        with crashes.notifying_of_errors(path, None):
            # Prefect's own kind of datetime loses its zone in sums with the standard library's.
            at = datetime.fromtimestamp(scheduled.timestamp(), UTC)
            failures = _ScheduledRun(Project.load(path), follow_up).work(at)
    except Exception as error:
        terminal.say(f"The scheduled run failed: {error}", "red")
        raise
    if failures:
        kind = min((kind for kind, _ in failures), key=_GRAVEST_FIRST.index)
        raise kind(Problem(words) for _, words in failures)


_Failure = tuple[type[Refused], str]


class _ScheduledRun:
    """Does each step once. A follow-up also passes over those that earlier runs did."""

    def __init__(self, project: Project, follow_up: bool) -> None:
        self._project, self._follow_up = project, follow_up
        # Each scheduled run tries a refused month again, and reminds of missing inputs.
        self._done = {
            key: digest
            for key, digest in read_done(project).items()
            if follow_up or key.endswith("changed")
        }
        self._unfinished: set[str] = set()
        """The keys of steps that crashed or were not delivered, which a later run does again."""
        self._failures: dict[str, _Failure] = {}
        self._errors: list[_Failure] = []

    def work(self, at: datetime) -> list[_Failure]:
        """Gives what is still wrong when there is no more to wait for."""
        name, period = ProjectName(self._project.path), Timetable.of(self._project).period(at)
        what = "follow-up" if self._follow_up else "schedule"
        current_run.tag(name, period, name=f"{what} {period}")
        while True:
            # Read again each time: days can pass, in which people post, reverse and edit.
            self._project, now = Project.load(self._project.path), datetime.now(UTC)
            timetable = Timetable.of(self._project)
            agenda = Agenda(self._project, timetable.last_run(at) if self._follow_up else at, now)
            passing_faults()(exports.left_alone, self._project, now)  # settled before it posts
            months = passing_faults()(agenda.months)
            steps = [step for period in months for step in self._close_arrived(agenda, period)]
            for step in steps:
                self._tell(step)
            self._keep([*steps, *self._export_due(agenda)])
            awaited = {kind for kind, _ in self._failures.values()} - {Unfinished}
            awaited |= {AwaitingInputs for step in steps if isinstance(step.action, str)}
            if self._follow_up or not awaited or agenda.is_overdue or not agenda.deadline:
                return [*self._errors, *self._failures.values()]
            # A refused month waits for better inputs.
            current_run.show_as(
                state_name(AwaitingApproval if awaited == {AwaitingApproval} else AwaitingInputs),
                f"It goes on looking until {agenda.until}.",
            )
            left = agenda.deadline - datetime.now(UTC)
            _pause(max(min(left, timetable.schedule.check_every).total_seconds(), 0))

    def _close_arrived(self, agenda: Agenda, period: str) -> list[ScheduleStep]:
        """Tries the month until its inputs call for nothing new, and gives the steps then left."""
        steps = passing_faults()(agenda.steps, period)
        steps = [step for step in steps if not (step.set_aside and self._follow_up)]
        while steps and isinstance(request := steps[0].action, Request) and self._begin(steps[0]):
            self._close(steps[0].key, request)
            steps = passing_faults()(agenda.steps, period)
        return steps

    def _begin(self, step: ScheduleStep) -> bool:
        """Notes the step as done, and gives whether it was still to do."""
        if self._done.get(step.key) == step.digest:
            return False
        self._done[step.key] = step.digest
        self._unfinished.discard(step.key)
        self._failures.pop(step.key, None)
        return True

    def _close(self, key: str, request: Request) -> None:
        try:
            result = tracked_close(Books(self._project), request, export=self._export_posted)
            terminal.say(result.verdict)
            if refusal := refusal_of(result):
                raise refusal
            current_run.log(logging.INFO, [result.verdict])
        except AwaitingApproval as waiting:
            self._failures[key] = AwaitingApproval, str(waiting)
            current_run.log(logging.WARNING, [str(waiting)])
            if notices.is_unasked(self._project, result.id):
                self._unfinished.add(key)
        except Exception as error:
            # Its own run has failed and given notice. The next month may well be sound.
            words = f"{request.period}: {str(error).partition(chr(10))[0]}"
            terminal.say(words, "red")
            current_run.log(logging.WARNING, [words])
            if isinstance(error, Refused):
                self._failures[key] = Refused, words
            else:
                self._errors.append((Unfinished, words))
                self._unfinished.add(key)

    def _export_posted(self, result: CloseResult, stage: Stage) -> list[str]:
        """The last stages of a close. What fails here stays due, and is made up or told at once."""
        files: list[str] = []
        for each in Timetable.of(self._project).schedule.export:
            send = partial(exports.send, Books(self._project), result.request.booked_in, each)
            try:
                files += stage(f"export to {each.to}", send).files
            except Exception as error:
                current_run.log(logging.WARNING, [f"The export to {each.to} failed: {error}"])
        current_run.log(logging.INFO, [f"Exported {each}" for each in files])
        return files

    def _export_due(self, agenda: Agenda) -> list[ScheduleStep]:
        """Tries each export that is due, and gives the steps then left."""
        tried = {step.key: self._make_up(step) for step in passing_faults()(agenda.exports)}
        return [tried[step.key] for step in passing_faults()(agenda.exports) if step.key in tried]

    def _make_up(self, step: ScheduleStep) -> ScheduleStep:
        """An export that fails is tried at every check, and told once."""
        was_told = self._done.get(step.key) == FAILED and step.key not in self._unfinished
        if not isinstance(export := step.action, ScheduledExport) or not self._begin(step):
            return step
        try:
            sent = passing_faults()(exports.send, Books(self._project), step.period, export)
        except Exception as error:
            sent = exports.Sent([], str(error).splitlines() or [type(error).__name__])
        if sent.files:
            words = f"{step.period} was exported to {export.to}."
            self._give(notices.Notice(step.period, "exported", words, files=sent.files))
        if not sent.held:
            return step
        words = f"{step.period} stands posted, and its export to {export.to} failed."
        self._failures[step.key] = Unfinished, f"{words} {sent.held[0]}"
        notice = notices.Notice(step.period, "export_failed", words, sent.held)
        if not (was_told or self._give(notice)):
            self._unfinished.add(step.key)
        return replace(step, digest=FAILED)

    def _tell(self, step: ScheduleStep) -> None:
        action = step.action
        if not isinstance(action, notices.Notice | str) or not self._begin(step):
            return
        if isinstance(action, str):
            current_run.warn(action)
            return
        if action.verdict != "changed":
            kind = AwaitingInputs if action.verdict == "inputs_missing" else Refused
            self._failures[step.key] = kind, action.body.replace("\n", " ")
        if not self._give(action):
            self._unfinished.add(step.key)

    def _give(self, notice: notices.Notice) -> bool:
        words = notice.body.replace("\n", " ")
        if notice.verdict == "exported":
            terminal.say(words)
            current_run.log(logging.INFO, [words])
        else:
            current_run.warn(words)
        return notices.send(self._project.path, notice)

    def _keep(self, steps: list[ScheduleStep]) -> None:
        """Forgets what no longer applies, so that it counts as new if it comes back."""
        self._done = digests(steps)
        self._failures = {key: each for key, each in self._failures.items() if key in self._done}
        kept = digests(step for step in steps if step.key not in self._unfinished)
        write_done(self._project, kept)


def _pause(seconds: float) -> None:
    """Sleeps, but does not outlive a `tieout serve` that is killed meanwhile."""
    if (parent := multiprocessing.parent_process()) is None:
        time.sleep(seconds)
        return
    parent.join(seconds)
    if not parent.is_alive():
        # Its server may be gone too, so there is nobody to tell. The next `serve` gives notice.
        os._exit(1)
