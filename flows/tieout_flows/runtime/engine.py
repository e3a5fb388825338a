"""Runs stages as Prefect tasks, and ends a task or a run that is refused in a state of that name.

An error is handed to Prefect as a state. Raised, it would be logged with a traceback, and a flow's
would be pickled into Prefect's home with whatever figures it holds.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, State, allow_failure, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.logging.handlers import PrefectConsoleHandler
from prefect.states import Failed

from tieout.close.result import ReportFailed
from tieout_flows import terminal
from tieout_flows.runtime import current_run
from tieout_transforms.problems import AwaitingApproval, Problem, Refused, UsageError

T = TypeVar("T")
P = ParamSpec("P")


class AwaitingInputs(Refused):
    """A scheduled run's inputs had not come by its deadline."""


class Unreachable(Refused):
    """A scheduled run could not reach a store or a database by its deadline."""


class Unfinished(Refused):
    """A scheduled run went on past a close that crashed, or an export or other step that failed."""


_STATES: dict[type[Exception], str] = {
    AwaitingApproval: "AwaitingApproval",
    AwaitingInputs: "AwaitingInputs",
    Unfinished: "Failed",
    Unreachable: "Failed",
}


def state_name(kind: type[Exception]) -> str:
    return _STATES.get(kind, "Refused" if issubclass(kind, Refused) else "Failed")


def _failed_state(error: Exception) -> State[Any]:
    # Prefect holds on to a refusal, which must have neither a traceback nor a result's tables.
    bare = type(error)(*error.args) if isinstance(error, Refused | UsageError) else error
    first, *more = str(error).splitlines() or [""]
    message = f"{first} ({len(more):,} more in the log.)" if more else first
    return Failed(name=state_name(type(error)), message=message, data=bare)


def error_as_state(function: Callable[P, T]) -> Callable[P, T]:
    """Decorates a flow's function so that it ends in a failed state in place of raising.

    Whoever calls the flow still gets the error.
    """

    @wraps(function)
    def run(*given: P.args, **named: P.kwargs) -> Any:
        try:
            return function(*given, **named)
        except (Refused, UsageError, ReportFailed) as error:
            current_run.log(logging.ERROR, str(error).splitlines())
            return _failed_state(error)
        except Exception as error:
            get_run_logger().exception("The run crashed: %r", error)
            return _failed_state(error)

    return run


class Stages:
    """Runs the steps of one close as tasks, each joined to the one before."""

    def __init__(self, refusals: Callable[[Any], Sequence[Problem]], *, shown: bool) -> None:
        """Creates the runner. `refusals` finds the problems in a step's return value.

        With `shown`, steps are printed.
        """
        self._refusals, self._shown = refusals, shown
        self._before: list[Any] = []

    def __call__(self, name: str, step: Callable[[], T]) -> T:
        # Prefect walks and hashes whatever a task takes or returns, so the data stays out of its
        # sight. It also holds on to the task, which is left with neither the step nor its result.
        steps = [step]
        results: list[T] = []
        errors: list[Exception] = []
        task_log = _StepLogOnly(name)

        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        def run() -> State[Any] | None:
            try:
                with task_log.in_step():
                    results.append(steps.pop()())
            except (Refused, UsageError, OSError) as error:
                # The caller may get past it. If not, the run logs the traceback.
                errors.append(error)
                return _failed_state(error)
            problems = self._refusals(results[0])
            return _failed_state(Refused(problems)) if problems else None

        with terminal.progress(name) if self._shown else nullcontext(), task_log.installed():
            state = run(wait_for=self._before, return_state=True)
        self._before = [allow_failure(state)]
        if errors:
            raise errors.pop()
        if not results:
            state.result()  # raises what the step raised
        return results.pop()


class _StepLogOnly(logging.Filter):
    """Keeps what a task's step logs, and drops what Prefect logs about the task around it.

    The UI's graph already shows how each stage ended, and a line for each would bury the verdict.
    """

    def __init__(self, task_name: str) -> None:
        super().__init__()
        self._task_name, self._is_in_step = task_name, False

    def filter(self, record: logging.LogRecord) -> bool:
        return self._is_in_step or getattr(record, "task_name", None) != self._task_name

    @contextmanager
    def installed(self) -> Iterator[None]:
        logger = logging.getLogger("prefect.task_runs")
        logger.addFilter(self)
        try:
            yield
        finally:
            logger.removeFilter(self)

    @contextmanager
    def in_step(self) -> Iterator[None]:
        self._is_in_step = True
        try:
            yield
        finally:
            self._is_in_step = False


class _PlainFlow(Flow[..., None]):
    def serialize_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the parameters as they are.

        Prefect would import FastAPI to find that they suit JSON.
        """
        return dict(parameters)


def as_run_of(
    flow: Flow[..., Any],
    parameters: Mapping[str, Any],
    work: Callable[[], T],
    refusal: Callable[[T], Refused | None],
) -> T:
    """Runs `work` as a run of `flow`, and returns its result, which Prefect never sees.

    The run fails if `refusal` finds fault with the result.
    """
    results: list[T] = []

    @error_as_state
    @wraps(flow.fn)
    def run(*_: Any, **__: Any) -> None:
        results.append(work())
        if error := refusal(results[0]):
            raise error

    tracked = _PlainFlow(
        run,
        flow.name,
        flow_run_name=flow.flow_run_name,
        persist_result=False,
        on_crashed=flow.on_crashed_hooks,
        # A close is cancelled with the backfill or the scheduled run that it is part of, and one
        # notice is enough.
        on_cancellation=None if FlowRunContext.get() else flow.on_cancellation_hooks,
    )
    try:
        tracked(**parameters)
    except Refused:
        if not results:
            raise
    return results.pop()


def silence_prefect_console() -> None:
    """Keeps Prefect's logs off the terminal. They still reach its UI."""
    for logger in (logging.getLogger(), *map(logging.getLogger, logging.root.manager.loggerDict)):
        for handler in logger.handlers:
            if isinstance(handler, PrefectConsoleHandler) and not terminal.debugging:
                handler.setLevel(logging.CRITICAL)
