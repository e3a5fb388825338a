"""Chooses the Prefect server, says which it is, and points Prefect at it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import temporary_settings

from tieout.project.file import Project
from tieout.project.operations import is_web_address
from tieout_flows import terminal
from tieout_flows.runtime.current_run import without_password
from tieout_flows.runtime.engine import quieten
from tieout_flows.runtime.environment import loopback_unproxied, variables
from tieout_flows.runtime.own_server import OwnServer, own_server
from tieout_flows.runtime.prefect_home import own_home
from tieout_transforms.problems import UsageError


@dataclass(frozen=True)
class NamedServer:
    url: str
    named_by: str

    def __str__(self) -> str:
        return f"{without_password(self.url)}, from {self.named_by}"


def named_server(project: Project) -> NamedServer | None:
    """Prefect would also take one from a profile, .env or prefect.toml meant for other work."""
    if url := os.environ.get("PREFECT_API_URL"):
        if not is_web_address(url):
            raise UsageError("PREFECT_API_URL must begin with https:// or http://, or be unset.")
        return NamedServer(url, "PREFECT_API_URL")
    url = project.file.prefect.api_url
    return NamedServer(url, f"prefect.api_url in {project.file_name}") if url else None


@contextmanager
def connected(
    project: Project,
    *,
    port: int = 0,
    full: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[OwnServer | None]:
    """Uses the server that the user named, or else starts one, with these options, and gives it."""
    quieten()
    with ExitStack() as stack:
        stack.enter_context(variables(loopback_unproxied()))
        if named := named_server(project):
            terminal.say(f"Prefect server: {named}.")
            password, key = (os.environ.get(f"PREFECT_API_{n}", "") for n in ("AUTH_STRING", "KEY"))
            stack.enter_context(_pointed_at(named.url, password, key))
            _check_answers(named)
            yield None
            return
        own = stack.enter_context(own_server(own_home(), port=port, full=full, meanwhile=meanwhile))
        terminal.say(f"Prefect server: Tieout's own, at {own.address}.")
        stack.enter_context(_pointed_at(f"{own.address}/api", own.password, "", has_ui=full))
        try:
            yield own
        finally:
            if own.process.poll() is None:
                APILogWorker.drain_all(timeout=30)
                EventsWorker.drain_all(timeout=30)


@contextmanager
def _pointed_at(url: str, password: str, key: str, *, has_ui: bool = True) -> Iterator[None]:
    """The variables are for the runs' processes, where they outrank every file of Prefect's."""
    values = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password, "PREFECT_API_KEY": key}
    # The runner's own web server would start runs for anyone.
    values["PREFECT_RUNNER_SERVER_ENABLE"] = "false"
    settings: dict[Any, Any] = {
        "api.url": url,
        "api.auth_string": password or None,
        "api.key": key or None,
        "runner.server.enable": False,
        "server.ui.enabled": has_ui,
    }
    with variables(values), temporary_settings(settings):
        yield


def _check_answers(server: NamedServer) -> None:
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPError as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if status in (401, 403):
            raise UsageError(
                f"The Prefect server at {server}, refuses this user. Set PREFECT_API_AUTH_STRING "
                "to its password, or PREFECT_API_KEY for Prefect Cloud."
            ) from None
        raise ConnectionError(
            f"The Prefect server at {server}, does not answer ({status or error}). Start it, or "
            "remove that setting to run without one."
        ) from None
