"""The ledger's verbs other than closing: reverse, lock and unlock."""

from tieout.ledger import Ledger
from tieout.ledger.entries import Draft, Entry, History
from tieout.plan import Plan
from tieout.request import Request
from tieout_transforms.problems import Refused, UsageError


def reverse(ledger: Ledger, period: str, reason: str, book_in: str | None = None) -> Entry | None:
    """Takes a whole period back. Gives None if it already has been."""
    request = Request(period, reason=_required(reason), book_in=book_in)

    def decide(history: History) -> Draft | None:
        standing = ledger.standing(period, history)
        if not standing.postings:
            raise Refused(f"Nothing is posted for {period}, so there is nothing to reverse.")
        plan = Plan(request, standing, None, standing.pools, [])
        if obstacles := plan.obstacles(history, None):
            raise Refused(obstacles)
        return None if plan.is_empty else plan.draft()

    return ledger.append(decide)


def lock(ledger: Ledger, period: str, reason: str = "") -> Entry | None:
    """Locks a period and all before it. Gives None if they already are."""
    draft = Draft("lock", period, period, reason=reason.strip())
    return ledger.append(lambda history: None if history.is_locked(period) else draft)


def unlock(ledger: Ledger, period: str, reason: str) -> Entry | None:
    """Opens a period and all after it. Gives None if they already are open."""
    draft = Draft("unlock", period, period, reason=_required(reason))
    return ledger.append(lambda history: draft if history.is_locked(period) else None)


def _required(reason: str) -> str:
    if not reason.strip():
        raise UsageError('This goes on the record, and needs --reason "why".')
    return reason.strip()
