"""Points Prefect at a server, in this process and in those that it starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import temporary_settings

from tieout_flows.runtime.engine import silence_prefect_console
from tieout_flows.runtime.environment import temporary_variables
from tieout_flows.runtime.own_server import OwnServer
from tieout_transforms.problems import UsageError


@contextmanager
def using_named_server(url: str, name: str) -> Iterator[None]:
    password, key = (os.environ.get(f"PREFECT_API_{n}", "") for n in ("AUTH_STRING", "KEY"))
    with _pointed_at(url, password, key, has_ui=True):
        _check_answers(name)
        yield


@contextmanager
def using_own_server(server: OwnServer, *, has_ui: bool) -> Iterator[None]:
    with _pointed_at(f"{server.address}/api", server.password, "", has_ui=has_ui):
        try:
            yield
        finally:
            if server.process.poll() is None:
                APILogWorker.drain_all(timeout=30)
                EventsWorker.drain_all(timeout=30)


@contextmanager
def _pointed_at(url: str, password: str, key: str, *, has_ui: bool) -> Iterator[None]:
    """Sets Prefect's server in this process, and in the variables that child processes inherit."""
    silence_prefect_console()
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
    with temporary_variables(values), temporary_settings(settings):
        yield


def _check_answers(server: str) -> None:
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
