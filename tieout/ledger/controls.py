"""The ledger's verbs that post nothing: lock, unlock and claim."""

from contextlib import suppress

from tieout.close.balances import broken_at
from tieout.ledger.binding import Binding, require_home, require_related
from tieout.ledger.details import ClaimDetail, LockDetail, Position
from tieout.ledger.entries import STILL_LOCKED, Draft, Entry, History
from tieout.ledger.store import Ledger
from tieout_transforms.config.calendar import MONTHS, Calendar
from tieout_transforms.problems import Refused, UsageError, problems_from


def lock(
    ledger: Ledger,
    period: str,
    reason: str = "",
    incomplete: bool = False,
    calendar: Calendar = MONTHS,
) -> Entry | None:
    """Locks a period and all before it. Gives None if they already are. Months that still lack
    something are locked only as `incomplete`, with a reason."""
    reason = required(reason) if incomplete else reason.strip()
    calendar.checked(period, ledger.history().months())

    def decide(history: History) -> Draft | None:
        if history.is_locked(period):
            return None
        lacks = _lacks(ledger, history, calendar, period)
        if lacks.exceptions and not incomplete:
            remedy = (
                f'Post what is missing, or lock {period} as it is with --incomplete --reason "why".'
            )
            raise Refused(problems_from([*lacks.exceptions, remedy], "period_incomplete"))
        return Draft("lock", period, period, reason=reason, detail=lacks.plain())

    return ledger.append(decide)


def _lacks(ledger: Ledger, history: History, calendar: Calendar, through: str) -> LockDetail:
    """What the months that are still open lack, up to `through`."""
    positions = {period: Position.after(history.postings(period)) for period in history.months()}
    posted = [period for period, position in positions.items() if position.pools]
    span = calendar.spanning(set(posted))
    outstanding = {period: position.outstanding for period, position in positions.items()}

    def to_lock(period: str) -> bool:
        return period <= through and not history.is_locked(period)

    return LockDetail(
        lacking={p: late for p, late in sorted(outstanding.items()) if late and to_lock(p)},
        unposted=[period for period in span if period not in posted and to_lock(period)],
        broken_balances=[
            problem.message
            for period in sorted(filter(to_lock, posted))
            for problem in broken_at(ledger.standing(period, history), calendar)
        ],
    )


def unlock(ledger: Ledger, period: str, reason: str, calendar: Calendar = MONTHS) -> Entry | None:
    """Opens a period and all after it. Gives None if they already are open."""
    calendar.checked(period, ledger.history().months())
    detail = {STILL_LOCKED: calendar.numbered_before(period)}
    draft = Draft("unlock", period, period, reason=required(reason), detail=detail)
    return ledger.append(lambda history: draft if history.is_locked(period) else None)


def claim(ledger: Ledger, reason: str, without_files: bool = False) -> Entry | None:
    """Makes this the one folder that may write to a PostgreSQL catalog. Gives None if it is."""
    reason = required(reason)

    def decide(history: History) -> Draft | None:
        if not (ledger.is_bound and history.entries):
            return None
        require_related(ledger.folder, history)
        home = Binding.last(history)
        with suppress(Refused):
            require_home(ledger.folder, history)
            if home:
                return None
        damage = {e.sequence: faults for e in history.entries if (faults := ledger.damage(e))}
        if damage and not without_files:
            remedy = (
                "This folder is not the whole ledger. Copy ledger/postings/ from the folder that "
                "wrote last, or from a newer backup. If the files are lost, add --without-files."
            )
            lost = [faults[0] for faults in damage.values()]
            raise Refused(problems_from([*lost, remedy], "ledger_damaged"))
        detail = ClaimDetail(taken_from=str(home) if home else None, lost=list(damage))
        return Draft("claim", "", "", reason=reason, detail=detail.plain())

    return ledger.append(decide, claiming=True)


def required(reason: str) -> str:
    if not reason.strip():
        raise UsageError('This goes on the record, and needs --reason "why".')
    return reason.strip()
