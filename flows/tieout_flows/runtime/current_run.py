"""What Prefect's UI shows of the flow run that is under way: its name, tags, log and state."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from prefect import get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import MissingContextError
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.states import Running
from prefect.utilities.urls import url_for

from tieout.project.operations import without_password
from tieout_flows import terminal
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.parameters import own_project

_MOST_LINES = 50


def run_name(words: str) -> Callable[[], str]:
    """Returns a function for `flow_run_name`, which fills `words` from the run's parameters."""

    def name() -> str:
        parameters = flow_run.get_parameters()
        project = ProjectName.of(own_project(parameters["project"]))
        return f"{project} {words.format(**parameters)}"

    return name


def tag(project: ProjectName, *periods: str, name: str | None = None) -> None:
    # Tags given when a flow is called would go to its tasks, and cost each a call to the server.
    if (context := FlowRunContext.get()) and (run := context.flow_run):
        tags = list(dict.fromkeys([*run.tags, str(project), *periods]))
        client: Any = context.client
        client.update_flow_run(run.id, name=name and f"{project} {name}", tags=tags)


def rename_state(state: str, message: str) -> None:
    """Gives a running run's state another name, and logs that."""
    if (context := FlowRunContext.get()) and (run := context.flow_run):
        client: Any = context.client
        now = client.read_flow_run(run.id).state
        # Somebody may have cancelled or suspended it.
        if now.is_running() and (now.name, now.message or "") != (state, message):
            client.set_flow_run_state(run.id, Running(name=state, message=message))
            log(logging.INFO, [f"{state}. {message}"])


def run_url(run: FlowRun | None = None) -> str | None:
    """Returns the page in Prefect's UI of `run`, or else of this run. None if there is no UI."""
    if run is None and (context := FlowRunContext.get()):
        run = context.flow_run
    address = (
        run and get_current_settings().server.ui.enabled and url_for("flow-run", obj_id=run.id)
    )
    return without_password(address) if address else None


def log(level: int, lines: Sequence[str]) -> None:
    with suppress(MissingContextError):
        logger = get_run_logger()
        for line in lines[:_MOST_LINES]:
            logger.log(level, "%s", line)
        if len(lines) > _MOST_LINES:
            logger.log(level, "And %s more.", f"{len(lines) - _MOST_LINES:,}")


def info(words: str, level: int = logging.INFO, style: str = "") -> None:
    """Prints a message, and adds it to the run's log."""
    terminal.print_err(words, style)
    log(level, [words])


warn = partial(info, level=logging.WARNING, style="yellow")
