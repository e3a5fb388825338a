"""Serves a project's flows until it is told to stop."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from datetime import UTC, datetime
from functools import partial
from typing import Any

from filelock import Timeout
from prefect.runner import Runner
from prefect.settings import get_current_settings

from tieout.open_project import OpenProject
from tieout.project.operations import without_password
from tieout_flows import crashes, terminal
from tieout_flows.runtime.connection import connected, named_server
from tieout_flows.runtime.environment import temporary_variables
from tieout_flows.runtime.own_server import OwnServer
from tieout_flows.runtime.prefect_home import PASSWORD_VARIABLE, own_home
from tieout_flows.schedule import exports
from tieout_flows.schedule.timetable import Timetable
from tieout_flows.scheduled import scheduled_flow
from tieout_flows.serving import deployments, work_pool
from tieout_transforms.problems import UsageError

_RUNS_SHOWN = 3


def serve(project: OpenProject, port: int) -> None:
    timetable = Timetable.of(project)
    # A slip in the schedule is told before a server starts.
    timetable.runs(datetime.now(UTC), _RUNS_SHOWN)
    exports.check_settings(project)
    with ExitStack() as stack:
        stack.enter_context(_serve_lock(project))
        stop = stack.enter_context(_stop_on_signal())
        server = stack.enter_context(connected(project, port=port, full=True))
        # For the runs' processes.
        quiet = {} if terminal.debugging else {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        stack.enter_context(temporary_variables(deployments.run_variables(project) | quiet))

        # A runner each, so that a scheduled run that waits for inputs holds up none from the UI.
        scheduled, asked = (Runner(limit=1, pause_on_shutdown=False) for _ in range(2))
        now = datetime.now(UTC)
        timetable.served(now)
        exports.earlier_postings(project, now)
        ids: list[Any] = [
            (scheduled if flow is scheduled_flow else asked).add_flow(
                flow, **deployments.options(project, flow, now)
            )
            for flow in deployments.FLOWS
        ]
        crashes.end_abandoned_runs(ids)
        missed = deployments.catch_up(project, ids[0], datetime.now(UTC))
        _print_schedule(project, now, server)
        if missed:
            terminal.print_out(f"Making up the run of {_format_local_time(missed, timetable)}.")
        terminal.print_err("Serving. Stop with Ctrl-C.")
        watch = partial(_watch, project, deployments.FollowUps(project.path, ids[0]), stop)
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
        _run_until_stopped([scheduled, asked], server, stop)
    terminal.print_err("Stopped. A run that falls due from now on is made up at the next start.")


def deploy(project: OpenProject, pool: str) -> None:
    """Deploys the flows to a work pool, whose workers then run them."""
    timetable, now = Timetable.of(project), datetime.now(UTC)
    timetable.runs(now, _RUNS_SHOWN)
    exports.check_settings(project)
    if not named_server(project):
        raise UsageError(
            "--work-pool needs the pool's Prefect server. Set PREFECT_API_URL, or api_url under "
            "[prefect]."
        )
    with connected(project):
        work_pool.deploy_to_pool(project, pool, now)
        timetable.served(now)
        exports.earlier_postings(project, now)
        _print_schedule(project, now, None)


def _print_schedule(project: OpenProject, now: datetime, server: OwnServer | None) -> None:
    timetable, name = Timetable.of(project), deployments.name_of(project)
    address = server.address if server else get_current_settings().ui_url or ""
    terminal.print_out(f"Prefect's UI: {without_password(address)}")
    if server:
        kept = PASSWORD_VARIABLE if os.environ.get(PASSWORD_VARIABLE) else own_home().password_file
        terminal.print_out(f"Its password is in {kept}")
    terminal.print_out(f"Deployments: {', '.join(f'{f.name}/{name}' for f in deployments.FLOWS)}")
    if deployments.is_paused(project):
        terminal.print_out(
            "The schedule is paused, and stays so until it is resumed in Prefect's UI."
        )
        return
    if left := timetable.left_before(now):
        terminal.print_out(
            f"{left} is not posted, and no run will close it. Use `tieout close {left}`."
        )
    terminal.print_table(
        [
            {"Next runs": _format_local_time(each, timetable), "Closes": timetable.period(each)}
            for each in timetable.runs(now, _RUNS_SHOWN)
        ]
    )


def _format_local_time(moment: datetime, timetable: Timetable) -> str:
    return f"{moment.astimezone(timetable.zone):%a %Y-%m-%d %H:%M} {timetable.zone.key}"


def _watch(project: OpenProject, follow_ups: deployments.FollowUps, stop: threading.Event) -> None:
    """Checks for follow-ups until it is stopped. It survives any fault, and reports each once."""
    every, told = Timetable.of(project).schedule.check_every, ""
    while not stop.is_set():
        try:
            if schedule := OpenProject.load(project.path).file.schedule:
                every = schedule.check_every
            follow_ups.check(datetime.now(UTC))
            told = ""
        except Exception as error:
            if str(error) != told and not stop.is_set():
                terminal.print_err(
                    f"The check for late and changed pools failed: {error}", "yellow"
                )
            told = str(error)
        stop.wait(every.total_seconds())


def _run_until_stopped(
    runners: list[Runner], server: OwnServer | None, stop: threading.Event
) -> None:
    """Runs the runners.

    Raises if one of them or the server dies, so that a service manager restarts it.
    """
    with ThreadPoolExecutor(len(runners)) as threads:
        running: list[Future[Any]] = [
            threads.submit(copy_context().run, asyncio.run, runner.start()) for runner in runners
        ]
        while not stop.wait(0.2):
            if any(each.done() for each in running) or (
                server and server.process.poll() is not None
            ):
                break
        while wait(running, timeout=0.2).not_done:
            for runner, future in zip(runners, running, strict=True):
                if runner.started and not runner.stopping and not future.done():
                    runner.execute_in_background(runner.astop)
    if not stop.is_set():
        causes = [error for each in running if (error := each.exception())]
        raise ConnectionError(
            "The Prefect server stopped answering. Start `tieout serve` again; it makes up what "
            "was missed."
        ) from (causes[0] if causes else None)


@contextmanager
def _serve_lock(project: OpenProject) -> Iterator[None]:
    """Holds the lock against a second `serve`, which would take this one's runs for abandoned."""
    with ExitStack() as stack:
        try:
            stack.enter_context(project.ledger.folder.lock("serve.lock", timeout=0))
        except Timeout:
            raise UsageError(
                f"The ledger in {project.ledger.folder} is already being served. Stop that first."
            ) from None
        yield


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    stop = threading.Event()
    before = {
        number: signal.signal(number, lambda *_: stop.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        stop.set()
        for number, handler in before.items():
            signal.signal(number, handler)
