"""Runs stages as Prefect tasks, and keeps Prefect's logs to its UI and off the terminal."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import wraps
from typing import Any, TypeVar

from prefect import Flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import MissingContextError
from prefect.logging.handlers import PrefectConsoleHandler

from tieout_flows import terminal
from tieout_transforms.problems import Problem, Refused

T = TypeVar("T")


def stage(name: str, step: Callable[[], T], *, shown: bool = True) -> T:
    """Runs one step of a close as a task."""
    # Prefect walks and hashes whatever a task takes or returns, so the data stays out of its sight.
    # It also holds on to the task, which is left with neither the step nor its result.
    steps = [step]
    results: list[T] = []

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run() -> None:
        results.append(steps.pop()())

    with terminal.progress(name) if shown else nullcontext():
        run()
    return results.pop()


def as_run_of(
    flow: Flow[..., Any],
    parameters: Mapping[str, Any],
    work: Callable[[], T],
    refusals: Callable[[T], Sequence[Problem]],
) -> T:
    """Does `work` as a run of `flow`, and gives its result, which Prefect never sees. The run
    fails if the result has `refusals`."""
    results: list[T] = []

    @wraps(flow.fn)
    def run(*_: Any, **__: Any) -> None:
        results.append(work())
        if problems := refusals(results[0]):
            raise Refused(problems)

    tracked = Flow(
        run,
        flow.name,
        flow_run_name=flow.flow_run_name,
        persist_result=False,
        on_crashed=flow.on_crashed_hooks,
    )
    try:
        tracked(**parameters)
    except Refused:
        if not results:
            raise
    return results.pop()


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
