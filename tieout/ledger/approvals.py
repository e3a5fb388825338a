"""A second person's approval of a posting, given before it is made."""

from collections.abc import Iterable

from tieout.ledger.details import ApprovalDetail
from tieout.ledger.entries import Draft, Entry, History
from tieout.ledger.people import Person, who
from tieout.ledger.runs import Run, awaited
from tieout.ledger.store import Ledger
from tieout_transforms.problems import Refused, listed


def approve(ledger: Ledger, period: str, id: str, reason: str = "") -> Entry | None:
    """Approves what a run left waiting. Gives None if this person already has."""
    id, approver = id.strip().lower(), who()

    def decide(history: History) -> Draft | None:
        if id in [entry.id for entry in history.postings(period)]:
            raise Refused(
                f"{id} is already posted for {period}, so there is nothing to approve.",
                code="already_posted",
            )
        if any(
            each.id == id and each.person.is_called(approver) for each in history.approvals(period)
        ):
            return None
        logged = ledger.runs.of([period])
        waiting, runs = [run.id for run in awaited(logged)], _waited_as(logged, id)
        if id not in waiting:
            raise Refused(
                _not_awaited(period, id, bool(runs), waiting[-1] if waiting else None),
                code="not_awaiting_approval",
            )
        preparers = list(dict.fromkeys(Person(who=run.who, login=run.login) for run in runs))
        if any(each.is_called(approver) for each in preparers):
            raise Refused(
                f"{approver} prepared {id}, and cannot also approve it. Ask someone other than "
                f"{listed([each.who for each in preparers])}.",
                code="approver_is_preparer",
            )
        detail = ApprovalDetail(
            prepared_by=preparers,
            prepared_at=runs[0].at,
            restates=runs[-1].restates,
            asked_because=first_reason(runs, id),
        )
        return Draft("approve", period, period, id, reason.strip(), detail.plain())

    return ledger.append(decide)


def first_reason(runs: Iterable[Run], id: str) -> str:
    """The one that every draft of `id` shows, so that none is approved unread."""
    return next((run.reason for run in _waited_as(runs, id) if run.reason), "")


def _waited_as(runs: Iterable[Run], id: str) -> list[Run]:
    return [run for run in runs if (run.status, run.id) == ("awaiting_approval", id)]


def _not_awaited(period: str, id: str, once_was: bool, latest: str | None) -> str:
    if not once_was:
        return (
            f"No run of {period} awaits approval as {id!r}."
            f"{f' The latest that does is {latest}.' if latest else ''} A preview is not enough: "
            f"the preparer runs `tieout close {period}` with approval = true under [controls]."
        )
    remedy = f"It now awaits approval as {latest}: read that draft, and approve that id."
    return (
        f"{id} is out of date: {period} has been run again or posted to since. "
        f"{remedy if latest else 'If it is still wanted, the preparer runs it again.'}"
    )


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
