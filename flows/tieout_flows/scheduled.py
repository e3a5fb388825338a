"""The scheduled flow: closes the month before its scheduled time, and keeps up the open ones."""

import multiprocessing
import os
import time
from datetime import UTC, datetime

from prefect import flow
from prefect.runtime import flow_run

from tieout.books import Books
from tieout.close.request import Request
from tieout.project.file import Project
from tieout_flows import terminal
from tieout_flows.close import tracked_close
from tieout_flows.notify import crashes, notices
from tieout_flows.runtime.engine import warn
from tieout_flows.runtime.parameters import Folder, FollowUp, check_deployed
from tieout_flows.runtime.retries import passing_faults
from tieout_flows.schedule.agenda import Agenda
from tieout_flows.schedule.steps import ScheduleStep, digests, read_done, write_done
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import Problem, Refused


@flow(name="tieout-schedule", persist_result=False, on_crashed=[crashes.on_crashed])
def scheduled_flow(project: Folder, follow_up: FollowUp = False) -> None:
    """Closes the month before this run's scheduled time, and what has arrived for earlier ones."""
    check_deployed(project)
    run_schedule(project, flow_run.get_scheduled_start_time(), follow_up=follow_up)


def run_schedule(folder: str, scheduled: datetime, *, follow_up: bool = False) -> None:
    try:
        with crashes.notifying_of_errors(folder, None):
            # Prefect's own kind of datetime loses its zone in sums with the standard library's.
            at = datetime.fromtimestamp(scheduled.timestamp(), UTC)
            failures = _ScheduledRun(folder, follow_up).work(at)
    except Exception as error:
        terminal.say(f"The scheduled run failed: {error}", "red")
        raise
    if failures:
        raise Refused(failures)


class _ScheduledRun:
    """Does each step once. A follow-up also passes over those that earlier runs did."""

    def __init__(self, folder: str, follow_up: bool) -> None:
        self._folder, self._follow_up = folder, follow_up
        self._root = Project.load(folder).root
        # Each scheduled run tries a refused month again, and reminds of missing inputs.
        self._done = {
            key: digest
            for key, digest in read_done(self._root).items()
            if follow_up or key.endswith("changed")
        }
        self._unfinished: set[str] = set()
        """The keys of steps that crashed or were not delivered, which a later run does again."""
        self._failures: dict[str, Problem] = {}
        self._errors: list[Problem] = []

    def work(self, at: datetime) -> list[Problem]:
        """Gives what is still wrong when there is no more to wait for."""
        while True:
            # Read again each time: days can pass, in which people post, reverse and edit.
            project, now = Project.load(self._folder), datetime.now(UTC)
            timetable = Timetable.of(project)
            agenda = Agenda(project, timetable.last_run(at) if self._follow_up else at, now)
            months = passing_faults()(agenda.months)
            steps = [step for period in months for step in self._close_arrived(agenda, period)]
            for step in steps:
                self._tell(step)
            self._keep(steps)
            waits = self._failures or any(isinstance(step.action, str) for step in steps)
            if self._follow_up or not waits or agenda.is_overdue or not agenda.deadline:
                return [*self._errors, *self._failures.values()]
            left = agenda.deadline - datetime.now(UTC)
            _pause(max(min(left, timetable.schedule.check_every).total_seconds(), 0))

    def _close_arrived(self, agenda: Agenda, period: str) -> list[ScheduleStep]:
        """Tries the month until its inputs call for nothing new, and gives the steps then left."""
        steps = passing_faults()(agenda.steps, period)
        steps = [step for step in steps if not (step.set_aside and self._follow_up)]
        while steps and isinstance(request := steps[0].action, Request) and self._begin(steps[0]):
            self._close(agenda.project, steps[0].key, request)
            steps = passing_faults()(agenda.steps, period)
        return steps

    def _begin(self, step: ScheduleStep) -> bool:
        """Notes the step as done, and gives whether it was still to do."""
        if self._done.get(step.key) == step.digest:
            return False
        self._done[step.key] = step.digest
        self._unfinished.discard(step.key)
        return True

    def _close(self, project: Project, key: str, request: Request) -> None:
        try:
            result = tracked_close(Books(project), request)
            terminal.say(result.verdict)
            if result.problems:
                raise Refused(result.problems)
        except Exception as error:
            # Its own run has failed and given notice. The next month may well be sound.
            problem = Problem(f"{request.period}: {str(error).partition(chr(10))[0]}")
            terminal.say(problem.message, "red")
            if isinstance(error, Refused):
                self._failures[key] = problem
            else:
                self._errors.append(problem)
                self._unfinished.add(key)

    def _tell(self, step: ScheduleStep) -> None:
        action = step.action
        if isinstance(action, Request) or not self._begin(step):
            return
        if isinstance(action, str):
            warn(action)
            return
        warn(words := action.body.replace("\n", " "))
        if action.verdict != "changed":
            self._failures[step.key] = Problem(words)
        if not notices.send(self._folder, action):
            self._unfinished.add(step.key)

    def _keep(self, steps: list[ScheduleStep]) -> None:
        """Forgets what no longer applies, so that it counts as new if it comes back."""
        self._done = digests(steps)
        self._failures = {key: each for key, each in self._failures.items() if key in self._done}
        write_done(self._root, digests(step for step in steps if step.key not in self._unfinished))


def _pause(seconds: float) -> None:
    """Sleeps, but does not outlive a `tieout serve` that is killed meanwhile."""
    if (parent := multiprocessing.parent_process()) is None:
        time.sleep(seconds)
        return
    parent.join(seconds)
    if not parent.is_alive():
        # Its server may be gone too, so there is nobody to tell. The next `serve` gives notice.
        os._exit(1)
