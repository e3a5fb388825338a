"""The options of a backfill, and its final refusal. This module does not import Prefect."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from tieout.books import Books
from tieout.close.backfill import requests_for
from tieout.close.request import Request
from tieout.close.summary import CloseSummary
from tieout_transforms.problems import AwaitingApproval, Problem, Refused, UsageError, join_names


@dataclass(frozen=True)
class BackfillOptions:
    first: str
    last: str
    restate: bool = False
    reason: str = ""
    preview: bool = False
    workers: int | None = None
    dask: str | None = None

    def __post_init__(self) -> None:
        if self.workers and self.dask:
            raise UsageError("--workers starts a cluster and --dask joins one. Give only one.")
        if "@" in (self.dask or ""):
            raise UsageError("--dask takes no login. Write it as in tcp://scheduler:8786.")
        if (self.workers or self.dask) and not find_spec("prefect_dask"):
            raise UsageError("--workers and --dask need Dask. Install Tieout's `dask` extra.")

    def requests(self, books: Books) -> list[Request]:
        return requests_for(
            books.project.calendar, self.first, self.last, self.restate, self.reason, self.preview
        )


def backfill_refusal(months: Sequence[CloseSummary]) -> Refused | None:
    """Returns the exception for a backfill that left periods unposted, or None if it left none."""
    refused = [month.period for month in months if month.status == "refused"]
    waiting = [month.period for month in months if month.status == "awaiting_approval"]
    problems = [
        Problem(
            f"The backfill went on past {join_names(periods)}, which {why}.",
            code="period_not_posted",
        )
        for periods, why in ((refused, "it could not post"), (waiting, "must be approved first"))
        if periods
    ]
    return (Refused if refused else AwaitingApproval)(problems) if problems else None
