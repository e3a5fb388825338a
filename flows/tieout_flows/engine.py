"""Runs stages as Prefect tasks, on the user's server or on a temporary one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from filelock import FileLock
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.logging.handlers import PrefectConsoleHandler
from prefect.settings import (
    PREFECT_SERVER_EPHEMERAL_ENABLED,
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS,
    get_current_settings,
    temporary_settings,
)

from tieout_flows import terminal

T = TypeVar("T")


def stage(name: str, step: Callable[[], T]) -> T:
    """Runs one step of a close as a task."""
    # Prefect walks and hashes whatever a task takes or returns, so the data stays out of its sight.
    results: list[T] = []

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run() -> None:
        results.append(step())

    with terminal.progress(name):
        run()
    return results[-1]


@contextmanager
def prefect_running() -> Iterator[None]:
    """Makes sure of a server, and keeps Prefect's logs to its UI and off the terminal."""
    for logger in (logging.getLogger(), *map(logging.getLogger, logging.root.manager.loggerDict)):
        for handler in logger.handlers:
            if isinstance(handler, PrefectConsoleHandler) and not terminal.debugging:
                handler.setLevel(logging.CRITICAL)
    settings = get_current_settings()
    temporary: dict[Any, Any] = {
        PREFECT_SERVER_EPHEMERAL_ENABLED: True,
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: 300,
    }
    with temporary_settings(temporary):
        if settings.api.url:
            if (error := get_client(sync_client=True).api_healthcheck()) is not None:
                raise ConnectionError(
                    f"The Prefect server that PREFECT_API_URL names does not answer ({error}). "
                    "Start it, or unset the variable to run without one."
                )
        else:
            settings.home.mkdir(parents=True, exist_ok=True)
            # Two temporary servers that start together race each other's database migrations.
            with terminal.progress("start Prefect"), FileLock(settings.home / "tieout.lock"):
                get_client(sync_client=True)
        yield
