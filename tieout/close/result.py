"""The outcome of a preview or a close."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from tieout.close.changes import Changes
from tieout.close.plan import Plan
from tieout.close.prepare import PreparedClose
from tieout.close.request import Request
from tieout.ledger.entries import Entry
from tieout.storage import StorePath
from tieout_expectations.checks import Check, problems_of
from tieout_transforms.inputs.file_records import Skipped, skipped_in
from tieout_transforms.journal.frames import lines_frame, pools_frame
from tieout_transforms.journal_schema import in_pool_order
from tieout_transforms.problems import Problem, join_names, pluralise

Status = Literal["previewed", "posted", "unchanged", "refused", "awaiting_approval"]


@dataclass(frozen=True, repr=False)
class CloseResult:
    """The outcome of a preview or a close: its status, lines, checks and report.

    Attributes:
        request: The period and the options that were given.
        status: "previewed", "posted", "unchanged", "awaiting_approval" or "refused".
        close: The prepared journal and its checks.
        plan: What was or would be posted. It is None if a check failed.
        entry: The ledger's new entry, if anything was posted.
        report: The report's HTML file. A preview has one only if it was asked for a draft.
    """

    request: Request
    status: Status
    close: PreparedClose
    plan: Plan | None = None
    entry: Entry | None = None
    report: Path | StorePath | None = None

    @property
    def period(self) -> str:
        return self.request.period

    @property
    def id(self) -> str | None:
        """The posting's id, which a preview and its close share. None if the run was refused."""
        return self.plan.id if self.plan and self.status != "refused" else None

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The requested pools' lines, with `posted_minor` in minor units.

        A refused run has none.
        """
        journal = None if self.status == "refused" else self.journal
        return lines_frame(journal, self.close.data.dimensions, ["account", "name"])

    @cached_property
    def pools(self) -> pd.DataFrame:
        """Each pool's tie-out, also in a refused run if it got that far."""
        return pools_frame(self.journal)

    @property
    def checks(self) -> tuple[Check, ...]:
        """This run's checks, or those of the earlier postings if there was nothing new to post."""
        close = self.plan.close if self.plan and self.plan.close else self.close
        return (self.plan and self.plan.standing_checks) or close.checks

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Why the run was refused."""
        return (*self.close.problems, *self.obstacles) if self.status == "refused" else ()

    @property
    def obstacles(self) -> tuple[Problem, ...]:
        """What would stop a posting, such as a lock. These refuse a close, but not a preview."""
        return self.plan.obstacles if self.plan else ()

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """What deserves a second look, and did not stop the run."""
        return (
            *problems_of(self.close.checks, "warned"),
            *(self.plan.warnings if self.plan else ()),
        )

    @property
    def skipped(self) -> list[Skipped]:
        """The rows of the input files that were totals, or that a rule left out."""
        return skipped_in(self.close.data.inputs.records)

    @property
    def changes(self) -> Changes | None:
        """For a restatement, what changed in each pool and how far each line moves."""
        return self.plan.changes if self.plan else None

    @property
    def outstanding(self) -> list[str]:
        """The pools that were left for later."""
        return self.plan.outstanding if self.plan else []

    @cached_property
    def journal(self) -> pd.DataFrame | None:
        """The whole journal of the requested pools, including those that were already posted."""
        if self.plan is None or self.plan.close is None:
            return self.close.journal
        parts = (self.plan.close.journal, self.plan.staying)
        return in_pool_order([part for part in parts if part is not None])

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        period, plan, booked_in = self.period, self.plan, self.request.booked_in
        if self.status == "refused" or plan is None:
            return f"{period} was refused. Nothing was posted."
        waiting = f" Still outstanding: {join_names(plan.outstanding)}." if plan.outstanding else ""
        if plan.is_empty:
            return f"{period} is unchanged: it already stands posted, as {self.id}.{waiting}"
        booked = f", booked in {booked_in}" if booked_in != period else ""
        warned = f", with {pluralise(len(self.warnings), 'warning')}" if self.warnings else ""
        if self.status == "previewed":
            return (
                f"{period} ties{warned}. Nothing was posted. Its id is {self.id}{booked}.{waiting}"
            )
        if self.status == "awaiting_approval":
            return (
                f"{period} ties{warned}, and awaits approval as {self.id}{booked}. Nothing was "
                f"posted. {plan.awaits}{waiting}"
            )
        booked += f", approved by {plan.approval.who}" if plan.approval else ""
        verb = "restated" if len(plan.reversed_pools) else "posted"
        return f"{period} was {verb} as {self.id}{booked}{warned}.{waiting}"

    def __repr__(self) -> str:
        return f"<CloseResult: {self.verdict}>"


class ReportFailed(OSError):
    """Raised when a close has ended, as its `result` says, and its report cannot be written."""

    result: CloseResult

    def __reduce__(self) -> tuple[Any, ...]:
        # An orchestrator may pickle an error, and must not keep a month's tables with it.
        return type(self), self.args
