"""Takes a whole period back, as a run that is logged like a close."""

from tieout.close.logged import run_without_figures
from tieout.close.obstacles import Controls
from tieout.close.request import Request
from tieout.close.units import closed_units
from tieout.ledger import controls
from tieout.ledger.entries import Entry
from tieout.project.file import Project
from tieout_transforms.problems import AwaitingApproval, Refused


def reverse_period(project: Project, request: Request) -> Entry | None:
    """Gives None if it already has been taken back."""
    ledger, file = project.ledger, project.file

    def log(outcome: Refused | str, id: str | None = None) -> None:
        ledger.runs.add(run_without_figures(request, outcome, verb="reverse", id=id))

    ledger.writable_history()
    try:
        closed = closed_units(project.readers, file.dimensions, request)
        entry = controls.reverse(
            ledger,
            request.period,
            request.reason,
            request.book_in,
            allow_closed=request.allow_closed,
            controls=Controls(project.calendar, None, closed, file.controls.approval),
        )
    except AwaitingApproval as waiting:
        log("awaiting_approval", waiting.id)
        raise
    except Refused as refusal:
        log(refusal)
        raise
    log("reversed" if entry else "unchanged", entry.id if entry else None)
    return entry
