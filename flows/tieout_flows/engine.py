"""Runs stages as Prefect tasks, on the user's server or on a temporary one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.exceptions import MissingContextError
from prefect.logging.handlers import PrefectConsoleHandler
from prefect.settings import get_current_settings

from tieout_flows import terminal
from tieout_flows.server import own_server
from tieout_flows.worker import gate

T = TypeVar("T")


def stage(name: str, step: Callable[[], T]) -> T:
    """Runs one step of a close as a task."""
    # Prefect walks and hashes whatever a task takes or returns, so the data stays out of its sight.
    # It also holds on to the task, which is left with neither the step nor its result.
    steps = [step]
    results: list[T] = []

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run() -> None:
        results.append(steps.pop()())

    with terminal.progress(name):
        run()
    return results.pop()


@contextmanager
def prefect_running(*, preload: bool = True) -> Iterator[None]:
    """Makes sure of a server, and keeps Prefect's logs to its UI and off the terminal.

    With `preload`, the gate is imported while a temporary server starts.
    """
    quieten()
    if has_server():
        yield
    else:
        with own_server(meanwhile=gate if preload else None):
            yield


def has_server() -> bool:
    """Whether the user has named a server. One that does not answer is an error."""
    if not get_current_settings().api.url:
        return False
    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if error is not None:
        raise ConnectionError(
            f"The Prefect server that PREFECT_API_URL names does not answer ({error}). "
            "Start it, or unset the variable to run without one."
        )
    return True


def quieten() -> None:
    for logger in (logging.getLogger(), *map(logging.getLogger, logging.root.manager.loggerDict)):
        for handler in logger.handlers:
            if isinstance(handler, PrefectConsoleHandler) and not terminal.debugging:
                handler.setLevel(logging.CRITICAL)


def warn(words: str) -> None:
    """Says something on the terminal, and in the run's log in Prefect's UI."""
    terminal.say(words, "yellow")
    with suppress(MissingContextError):
        get_run_logger().warning("%s", words)
