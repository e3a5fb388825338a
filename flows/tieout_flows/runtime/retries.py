"""Retries after transient faults. Posting is idempotent, so that is always safe."""

import errno
from collections.abc import Callable

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_chain,
    wait_fixed,
)

from tieout.ledger.databases import CatalogUnavailable
from tieout_flows.runtime.current_run import warn

_DELAYS_SECONDS = (1, 5, 20)
_TRANSIENT_ERRNOS = (errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.EHOSTUNREACH)


def is_transient(error: BaseException) -> bool:
    """Returns whether an error may go away by itself, which a full disk or a denied permission will
    not."""
    lost_contact = isinstance(error, CatalogUnavailable | ConnectionError | TimeoutError)
    return lost_contact or (isinstance(error, OSError) and error.errno in _TRANSIENT_ERRNOS)


def retrying(when: Callable[[BaseException], bool], delays: tuple[float, ...]) -> Retrying:
    """Returns a retrier for some errors, to be called with a function and its arguments."""
    return Retrying(
        retry=retry_if_exception(when),
        wait=wait_chain(*map(wait_fixed, delays)),
        stop=stop_after_attempt(len(delays) + 1),
        reraise=True,
    )


def transient_retrier() -> Retrying:
    # Prefect retries a flow after any error alike, and a task's retries miss reads between tasks.
    return retrying(is_transient, _DELAYS_SECONDS).copy(before_sleep=_announce)


def _announce(state: RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    warn(f"{str(error).rstrip('.')}. Trying again in {state.upcoming_sleep:g} s.")
