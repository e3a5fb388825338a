"""The scheduled flow: closes the month before its scheduled time, and any that were missed."""

import multiprocessing
import os
import time
from datetime import UTC, datetime
from functools import partial

from prefect import flow
from prefect.runtime import flow_run

from tieout.project import Project
from tieout.request import Request
from tieout_flows import crashes, notices, summary, terminal
from tieout_flows.close import Batch
from tieout_flows.due import awaited, months_due
from tieout_flows.engine import warn
from tieout_flows.parameters import Folder
from tieout_flows.retries import retried
from tieout_flows.timetable import Timetable
from tieout_transforms.problems import Problem, Refused


@flow(name="tieout-schedule", persist_result=False, on_crashed=[crashes.on_crashed])
def scheduled_flow(project: Folder) -> None:
    """Closes the month before this run's scheduled time, after any that the schedule missed."""
    run_schedule(project, flow_run.get_scheduled_start_time())


def run_schedule(folder: str, scheduled: datetime) -> None:
    try:
        with crashes.noticed(folder, None):
            # Prefect's own kind of datetime loses its zone in sums with the standard library's.
            failures = _close_due(folder, datetime.fromtimestamp(scheduled.timestamp(), UTC))
    except Exception as error:
        terminal.say(f"The scheduled run failed: {error}", "red")
        raise
    if failures:
        raise Refused(failures)


def _close_due(folder: str, scheduled: datetime) -> list[Problem]:
    """Tries each due month once, as soon as its inputs are there. None holds up another."""
    tried: set[str] = set()
    failures: list[Problem] = []
    announced: dict[str, list[str]] = {}
    while True:
        # Read again each time: days can pass, in which people post, reverse and edit.
        project = Project.load(folder)
        timetable = Timetable.of(project)
        waiting, _ = retried(partial(_survey, project, scheduled, tried))
        if ready := next((period for period in waiting if not waiting[period]), None):
            tried.add(ready)
            failures += _close(project, ready)
            continue
        deadline = scheduled + timetable.schedule.wait
        until = f"{deadline.astimezone(timetable.zone):%Y-%m-%d %H:%M %Z}"
        if not waiting or (left := deadline - datetime.now(UTC)).total_seconds() <= 0:
            break
        for period, missing in waiting.items():
            if announced.get(period) != missing:
                warn(f"{period} waits for its inputs until {until}. {' '.join(missing)}")
        announced = waiting
        _pause(min(left, timetable.schedule.check_every).total_seconds())

    for period, missing in waiting.items():
        headline = f"{period} was not closed: its inputs had not arrived by {until}."
        failures.append(Problem(" ".join([headline, *missing])))
        terminal.say(failures[-1].message, "red")
        notices.send(folder, notices.Notice(period, "inputs_missing", headline, missing))
    return failures


def _survey(project: Project, scheduled: datetime, tried: set[str]) -> dict[str, list[str]]:
    """What each month still to try waits for, as far as the first that is ready."""
    waiting = {}
    for period in months_due(project, scheduled):
        if period not in tried:
            waiting[period] = awaited(project, period)
            if not waiting[period]:
                break
    return waiting


def _close(project: Project, period: str) -> list[Problem]:
    try:
        Batch(project).close(Request(period), lambda done: terminal.say(summary.verdict(done)))
    except Exception as error:
        # Its own run has failed and given notice. The next month may well be sound.
        problem = Problem(f"{period}: {str(error).partition(chr(10))[0]}")
        terminal.say(problem.message, "red")
        return [problem]
    return []


def _pause(seconds: float) -> None:
    """Sleeps, but does not outlive a `tieout serve` that is killed meanwhile."""
    if (parent := multiprocessing.parent_process()) is None:
        time.sleep(seconds)
        return
    parent.join(seconds)
    if not parent.is_alive():
        # Its server may be gone too, so there is nobody to tell. The next `serve` gives notice.
        os._exit(1)
