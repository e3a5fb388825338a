"""A second person's approval of a posting, given before it is made."""

from tieout.ledger.details import ApprovalDetail
from tieout.ledger.entries import Draft, Entry, History
from tieout.ledger.people import Person, who
from tieout.ledger.store import Ledger
from tieout_transforms.problems import Refused, listed


def approve(ledger: Ledger, period: str, id: str, reason: str = "") -> Entry | None:
    """Approves what a run left waiting. Gives None if this person already has."""
    id, approver = id.strip().lower(), who()

    def decide(history: History) -> Draft | None:
        posted = {entry.id for entry in history.postings(period)}
        if id in posted:
            raise Refused(f"{id} is already posted for {period}, so there is nothing to approve.")
        if any(
            each.id == id and each.person.is_called(approver) for each in history.approvals(period)
        ):
            return None
        waiting = [
            run
            for run in ledger.runs.of([period])
            if run.status == "awaiting_approval" and run.id not in posted
        ]
        if not (runs := [run for run in waiting if run.id == id]):
            latest = f" The latest that does is {waiting[-1].id}." if waiting else ""
            raise Refused(
                f"No run of {period} awaits approval as {id!r}.{latest} A preview is not enough: "
                f"the preparer runs `tieout close {period}` with approval = true under [controls]."
            )
        alike = [
            run for run in waiting if (run.verb, run.options) == (runs[-1].verb, runs[-1].options)
        ]
        if (latest_id := alike[-1].id) != id:
            raise Refused(
                f"{id} is out of date: a later run of {period} gave other figures, which await "
                f"approval as {latest_id}. Read that draft, and approve that id."
            )
        preparers = list(dict.fromkeys(Person(who=run.who, login=run.login) for run in runs))
        if any(each.is_called(approver) for each in preparers):
            raise Refused(
                f"{approver} prepared {id}, and cannot also approve it. Ask someone other than "
                f"{listed([each.who for each in preparers])}."
            )
        detail = ApprovalDetail(
            prepared_by=preparers,
            prepared_at=runs[0].at,
            restates=runs[-1].restates,
            asked_because=runs[-1].reason,
        )
        return Draft("approve", period, period, id, reason.strip(), detail.plain())

    return ledger.append(decide)


def approval_for(history: History, period: str, id: str) -> Entry | None:
    """The unused approval under which the present user may post `id`, if there is one."""
    given = (each for each in history.approvals(period) if each.id == id)
    return next((each for each in given if not each.person.is_called(who())), None)


def how_to_approve(history: History, period: str, id: str) -> str:
    """What a posting that has no usable approval needs next."""
    if any(each.id == id for each in history.approvals(period)):
        return f"{who()} approved it, so someone else must run it."
    command = f"tieout approve {period} {id}"
    return f"Someone other than {who()} runs `{command}`, and the next run then posts it."
