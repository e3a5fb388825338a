"""Closes a range of periods in order."""

import gc
from collections.abc import Callable, Iterator

from tieout.close.request import Request
from tieout.close.result import CloseResult, ReportFailed
from tieout.close.summary import CloseSummary
from tieout.ledger.ledger import Ledger
from tieout.progress import track
from tieout_transforms.calendar import Calendar
from tieout_transforms.problems import Refused


def requests_for(
    calendar: Calendar, first: str, last: str, restate: bool, reason: str, preview: bool
) -> list[Request]:
    requests = [Request(period, restate, reason) for period in calendar.span(first, last)]
    if not preview:
        requests[0].require_reason()
    return requests


def stays_reversed(ledger: Ledger, request: Request) -> bool:
    return not request.restate and ledger.standing(request.period).position.state == "reversed"


def close_each(
    requests: list[Request],
    close: Callable[[Request], CloseResult],
    is_skipped: Callable[[Request], bool],
) -> Iterator[CloseSummary]:
    """Yields a summary for each request.

    It goes on past a refusal, and stops at any other error.
    """
    for request in track(requests, "periods"):
        if is_skipped(request):
            yield CloseSummary.left_reversed(request.period)
            continue
        try:
            yield CloseSummary.of(close(request))
        except Refused as refusal:
            yield CloseSummary.refused(request.period, refusal)
        except ReportFailed as failure:
            yield CloseSummary.of(failure.result)  # what was posted is said all the same
            raise
        # The command collects seldom, and a month's tables must not outlast it.
        gc.collect(1)
