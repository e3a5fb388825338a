"""Reverses a whole period, as a run that is logged like a close."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tieout.close.plan import Plan, plan_reversal
from tieout.close.posting_controls import PostingControls
from tieout.close.request import Request
from tieout.close.run_log import run_without_figures
from tieout.ledger.controls import require_reason
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.open_project import OpenProject
from tieout.storage import StorePath
from tieout_transforms.problems import AwaitingApproval, Refused


@dataclass(frozen=True)
class PendingReversal:
    """A reversal that awaits approval."""

    plan: Plan
    report: Path | StorePath | None = None
    """Its draft."""
    status: ClassVar[str] = "awaiting_approval"

    @property
    def id(self) -> str:
        return self.plan.id


def reverse_period(project: OpenProject, request: Request) -> Entry | None:
    """Posts a period's reversal, or returns None if it is already reversed.

    Raises `AwaitingApproval` with a `PendingReversal` if it needs approval.
    """
    ledger, period = project.ledger, request.period
    require_reason(request.reason)
    if request.book_in:
        project.calendar.checked(request.book_in)

    def log(outcome: Refused | str, id: str | None = None) -> None:
        ledger.runs.add(run_without_figures(request, outcome, verb="reverse", id=id))

    def decide(history: History) -> EntryDraft | None:
        standing = ledger.standing(period, history)
        if not standing.postings:
            raise Refused(
                f"Nothing is posted for {period}, so there is nothing to reverse.",
                code="nothing_posted",
            )
        plan = plan_reversal(request, standing, PostingControls.of(project, request))
        if plan.obstacles:
            raise Refused(plan.obstacles)
        if plan.awaits:
            words = f"The reversal of {period} awaits approval as {plan.id}. Nothing was posted."
            raise AwaitingApproval(f"{words} {plan.awaits}", PendingReversal(plan))
        return None if plan.is_empty else plan.draft()

    ledger.writable_history()
    try:
        entry = ledger.append(decide)
    except AwaitingApproval as waiting:
        log("awaiting_approval", waiting.id)
        raise
    except Refused as refusal:
        log(refusal)
        raise
    log("reversed" if entry else "unchanged", entry.id if entry else None)
    return entry
