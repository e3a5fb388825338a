"""The ledger's operations that post nothing: unlock and claim."""

from contextlib import suppress

from tieout.ledger.binding import Binding, require_home, require_related
from tieout.ledger.details import ClaimDetail
from tieout.ledger.entries import STILL_LOCKED, Entry, EntryDraft, History
from tieout.ledger.ledger import Ledger
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.problems import Refused, UsageError, problems_from


def unlock(ledger: Ledger, period: str, reason: str, calendar: Calendar = MONTHS) -> Entry | None:
    """Unlocks a period and all after it. Returns None if they are already open."""
    calendar.checked(period, ledger.history().months())
    detail = {STILL_LOCKED: calendar.numbered_before(period)}
    draft = EntryDraft("unlock", period, period, reason=require_reason(reason), detail=detail)
    return ledger.append(lambda history: draft if history.is_locked(period) else None)


def claim(ledger: Ledger, reason: str, without_files: bool = False) -> Entry | None:
    """Makes this the one folder that may write to a PostgreSQL catalog.

    Returns None if it already is.
    """
    reason = require_reason(reason)

    def decide(history: History) -> EntryDraft | None:
        if not (ledger.bound_folder and history.entries):
            return None
        require_related(ledger.bound_folder, history)
        home = Binding.last(history)
        with suppress(Refused):
            require_home(ledger.bound_folder, history)
            if home:
                return None
        damage = {e.sequence: faults for e in history.entries if (faults := ledger.files.damage(e))}
        if damage and not without_files:
            remedy = (
                "This folder is not the whole ledger. Copy ledger/postings/ from the folder that "
                "wrote last, or from a newer backup. If the files are lost, add --without-files."
            )
            lost = [faults[0] for faults in damage.values()]
            raise Refused(problems_from([*lost, remedy], "ledger_damaged"))
        detail = ClaimDetail(taken_from=str(home) if home else None, lost=list(damage))
        return EntryDraft("claim", "", "", reason=reason, detail=detail.plain())

    return ledger.append(decide, claiming=True)


def require_reason(reason: str) -> str:
    if not reason.strip():
        raise UsageError('This goes on the record, and needs --reason "why".')
    return reason.strip()
