"""Tries again after a fault that may pass. Posting is idempotent, so that is always safe."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

from tieout.ledger.databases import CatalogUnavailable
from tieout_flows.runtime.engine import warn

T = TypeVar("T")

_DELAYS_SECONDS = (1, 5, 20)
_PASSING = (errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.EHOSTUNREACH)


def may_pass(error: OSError) -> bool:
    """A full disk or a lack of permission needs a person, and is not worth waiting for."""
    lost_contact = isinstance(error, CatalogUnavailable | ConnectionError | TimeoutError)
    return lost_contact or error.errno in _PASSING


def retried(step: Callable[[], T]) -> tuple[T, bool]:
    """The step's result, and whether it took more than one try."""
    # Prefect retries a flow after any error alike, and a task's retries miss reads between tasks.
    for attempt, delay in enumerate(_DELAYS_SECONDS):
        try:
            return step(), attempt > 0
        except OSError as error:
            if not may_pass(error):
                raise
            warn(f"{str(error).rstrip('.')}. Trying again in {delay} s.")
        time.sleep(delay)
    return step(), True
