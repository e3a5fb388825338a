"""A second person's approval of a posting, given before it is made."""

from collections.abc import Iterable

from tieout.ledger.controls import require_reason
from tieout.ledger.details import ApprovalDetail, RejectionDetail
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.ledger.ledger import Ledger
from tieout.ledger.people import Person, current_user
from tieout.ledger.runs import Run, awaited
from tieout_transforms.problems import Refused, join_names


def approve(ledger: Ledger, period: str, id: str, reason: str = "") -> Entry | None:
    """Records an approval of a run that is waiting.

    Returns None if this person has already approved.
    """
    id, approver = id.strip().lower(), current_user()

    def decide(history: History) -> EntryDraft | None:
        _require_unposted(history, period, id, "approve")
        logged = ledger.runs.of([period])
        waiting, runs = (
            [run.id for run in awaiting(history, logged)],
            _runs_that_awaited(logged, id),
        )
        asking = _requests_for(history, logged, id)
        given = _approvals_in_force(history, logged, period, id, asking[-1].terms if asking else "")
        if any(each.person.is_called(approver) for each in given):
            return None
        if id not in waiting or not asking:
            raise Refused(
                _not_awaited_message(period, id, bool(runs), waiting[-1] if waiting else None),
                code="not_awaiting_approval",
            )
        preparers = list(dict.fromkeys(Person(who=run.who, login=run.login) for run in runs))
        if any(each.is_called(approver) for each in preparers):
            raise Refused(
                f"{approver} prepared {id}, and cannot also approve it. Ask someone other than "
                f"{join_names([each.who for each in preparers])}.",
                code="approver_is_preparer",
            )
        detail = ApprovalDetail(
            prepared_by=preparers,
            prepared_at=asking[0].at,
            restates=asking[-1].restates,
            asked_because=first_reason(history, logged, id),
            terms=asking[-1].terms,
        )
        return EntryDraft("approve", period, period, id, reason.strip(), detail.plain())

    return ledger.append(decide)


def reject(ledger: Ledger, period: str, id: str, reason: str) -> Entry | None:
    """Records a rejection, which withdraws any approval. Returns None if it is already rejected."""
    id, reason = id.strip().lower(), require_reason(reason)

    def decide(history: History) -> EntryDraft | None:
        _require_unposted(history, period, id, "reject")
        logged = ledger.runs.of([period])
        runs, is_approved = (
            _runs_that_awaited(logged, id),
            id in [e.id for e in history.approvals(period)],
        )
        if not (runs or is_approved):
            latest = next((run.id for run in reversed(awaiting(history, logged))), None)
            raise Refused(
                _not_awaited_message(period, id, False, latest), code="not_awaiting_approval"
            )
        if not is_approved and _is_rejected(history, runs[-1]):
            return None
        detail = RejectionDetail(last_run_at=runs[-1].at if runs else "")
        return EntryDraft("reject", period, period, id, reason, detail.plain())

    return ledger.append(decide)


def awaiting(history: History, runs: Iterable[Run]) -> list[Run]:
    """Returns those of a period's runs that await approval and have not been rejected."""
    return [run for run in awaited(runs) if not _is_rejected(history, run)]


def first_reason(history: History, runs: Iterable[Run], id: str) -> str:
    """Returns the reason that the first run of `id` gave, which every later draft shows too.

    So nobody approves a reason that they have not read. After a rejection, a run may give another.
    """
    own = (run for run in _runs_that_awaited(runs, id) if not _is_rejected(history, run))
    return next((run.reason for run in own if run.reason), "")


def _require_unposted(history: History, period: str, id: str, verb: str) -> None:
    if id in [entry.id for entry in history.postings(period)]:
        raise Refused(
            f"{id} is already posted for {period}, so there is nothing to {verb}.",
            code="already_posted",
        )


def _is_rejected(history: History, run: Run) -> bool:
    own = (each for each in history.rejections(run.period) if each.id == run.id)
    return any(run.at <= RejectionDetail.of(each).last_run_at for each in own)


def _requests_for(history: History, runs: Iterable[Run], id: str) -> list[Run]:
    """Returns the runs that have left `id` waiting since it was last rejected or superseded.

    A run of the same pools that comes to anything else supersedes it.
    """
    asking: list[Run] = []
    for run in (each for each in runs if each.status != "refused"):
        if (run.status, run.id) == ("awaiting_approval", id):
            asking += [] if _is_rejected(history, run) else [run]
        elif run.id != id and run.scope in [each.scope for each in asking]:
            asking.clear()
    return asking


def _approvals_in_force(
    history: History, runs: Iterable[Run], period: str, id: str, terms: str
) -> list[Entry]:
    """Returns the approvals of `id` on these terms that nothing has superseded."""
    times = [run.at for run in _requests_for(history, runs, id)]
    given = ((each, ApprovalDetail.of(each)) for each in history.approvals(period) if each.id == id)
    return [each for each, own in given if own.prepared_at in times and own.terms in ("", terms)]


def _runs_that_awaited(runs: Iterable[Run], id: str) -> list[Run]:
    return [run for run in runs if (run.status, run.id) == ("awaiting_approval", id)]


def _not_awaited_message(period: str, id: str, once_was: bool, latest: str | None) -> str:
    if not once_was:
        return (
            f"No run of {period} awaits approval as {id!r}."
            f"{f' The latest that does is {latest}.' if latest else ''} A preview is not enough: "
            f"the preparer runs `tieout close {period}` with approval = true under [controls]."
        )
    remedy = f"It now awaits approval as {latest}: read that draft, and approve that id."
    return (
        f"{id} is out of date: {period} has been run again or posted to since, or it was rejected. "
        f"{remedy if latest else 'If it is still wanted, the preparer runs it again.'}"
    )


def approval_for(
    history: History, runs: Iterable[Run], period: str, id: str, terms: str
) -> Entry | None:
    """Returns the unused approval under which the present user may post `id`, if there is one."""
    given = _approvals_in_force(history, runs, period, id, terms)
    return next((each for each in given if not each.person.is_called(current_user())), None)


def how_to_approve(history: History, runs: Iterable[Run], period: str, id: str, terms: str) -> str:
    """Returns a sentence on what to do about a posting that has no usable approval."""
    if _approvals_in_force(history, runs, period, id, terms):
        return f"{current_user()} approved it, so someone else must run it."
    before = [
        f"{e.who} rejected it before: {e.reason.rstrip('.')}."
        for e in history.rejections(period)
        if e.id == id
    ]
    command = f"tieout approve {period} {id}"
    return " ".join(
        [
            *before[-1:],
            f"Someone other than {current_user()} runs `{command}`, and the next run then posts "
            "it.",
        ]
    )
