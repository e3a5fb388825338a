"""Dates, figures and the verdict, as the page and the workbook both put them."""

import math
from collections import Counter
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd

from tieout.ledger.details import Position, PostingDetail, exceptions_of
from tieout.ledger.entries import Entry, History
from tieout.month_names import ENGLISH_MONTHS
from tieout.report.subject import Subject
from tieout_transforms.calendar import Calendar, is_fiscal
from tieout_transforms.exact import money
from tieout_transforms.exact.records import Row
from tieout_transforms.problems import join_names, pluralise

OUTCOMES = {
    "failed": "Failed",
    "warned": "Warned",
    "not_run": "Not run",
    "acknowledged": "Acknowledged",
    "passed": "Passed",
}


def month(period: str) -> str:
    if is_fiscal(period):
        return f"Period {int(period[6:])} of {period[:4]}"
    return f"{ENGLISH_MONTHS[int(period[5:]) - 1]} {period[:4]}"


def short_month(period: str) -> str:
    return (
        f"{period[5:]} {period[:4]}" if is_fiscal(period) else f"{month(period)[:3]} {period[:4]}"
    )


def noun(period: str) -> str:
    return "period" if is_fiscal(period) else "month"


def days(period: str, calendar: Calendar) -> str:
    """Returns a fiscal period's days, as in "4 October to 31 October 2026".

    For a month it returns empty text.
    """
    if (known := calendar.periods.get(period)) is None:
        return ""
    first, last = _day(known.start), _day(known.end)
    words = last if first == last else f"{first.removesuffix(last[-5:])} to {last}"
    return f"Adjustment period, {words}" if known.adjustment else words


def _day(day: date) -> str:
    return f"{day.day} {ENGLISH_MONTHS[day.month - 1]} {day.year}"


def moment(at: str, timezone: str) -> str:
    local = datetime.fromisoformat(at).astimezone(ZoneInfo(timezone))
    return f"{_day(local)} at {local:%H:%M %Z}"


def day(at: str, timezone: str) -> str:
    return _day(datetime.fromisoformat(at).astimezone(ZoneInfo(timezone)))


def amount(minor: int, exponent: int) -> str:
    return money.format_minor(minor, exponent).replace("-", "−")


def signed(minor: int, exponent: int) -> str:
    return f"{'+' if minor > 0 else ''}{amount(minor, exponent)}"


def percent(share: float, sign: str = "") -> str:
    if math.isnan(share):
        return "–"
    if abs(share) < 5e-5:
        # Below this, it is what recording each line to a millionth leaves over.
        return "0.00%" if abs(share) < 1e-9 else "<0.01%"
    return f"{share:{sign},.2%}".replace("-", "−")


def limit(share: float) -> str:
    return "off" if math.isnan(share) else f"{share * 100:g}%"


def starting_figure(pools: pd.DataFrame) -> str:
    """Returns what the lines of the tie-out's pools were before reconciliation."""
    driven = pools["driven"]
    return "By driver" if driven.all() else "Model or driver" if driven.any() else "Model"


def tally(subject: Subject) -> str:
    """Counts the checks by outcome, as in "1 warned, 37 passed"."""
    counts = Counter(check.outcome for check in subject.checks)
    return ", ".join(f"{count} {OUTCOMES[outcome].lower()}" for outcome, count in counts.items())


def action(entry: Entry, period: str) -> str:
    """Returns what an entry did, for the report of `period`."""
    if entry.kind in ("lock", "unlock"):
        return _with_exceptions(f"{entry.kind.capitalize()}ed", entry)
    detail = PostingDetail.of(entry)
    booked, back = pluralise(detail.booked, "pool"), pluralise(detail.reversed, "pool")
    did = {
        "close": f"Posted {booked}" if detail.booked else "Marked complete",
        "restate": f"Restated: {back} reversed, {booked} booked",
        "reverse": f"Reversed {back}",
    }[entry.kind]
    did = _with_exceptions(did, entry)
    if entry.period != period:
        return f"Correction of {month(entry.period)}. {did}"
    return did if entry.booked_in == period else f"{did}, dated in {month(entry.booked_in)}"


def _with_exceptions(did: str, entry: Entry) -> str:
    exceptions = " ".join(exceptions_of(entry)).removesuffix(".")
    return f"{did} ({exceptions})" if exceptions else did


def verdict(subject: Subject, totals: list[Row], timezone: str) -> str:
    """Returns the whole report in one sentence."""
    name, postings = month(subject.period), subject.standing.postings
    if subject.state == "open":
        count = len(subject.history.corrections(subject.period))
        held = f"{pluralise(count, 'correction')} of other {noun(subject.period)}s"
        dated = f", and it holds {held}" if count else ""
        return f"Nothing has been posted for {name}{dated}."
    by = f"by {subject.who} on {moment(subject.at, timezone)}"
    sums = join_names([f"{t['currency']} {amount(t['own_minor'], t['exponent'])}" for t in totals])
    pools = f"{sums} in {pluralise(sum(total['count'] for total in totals), 'pool')}"
    if subject.state == "refused":
        # The totals of some of its pools would be taken for the whole.
        of = f"{pools}, " if totals and not subject.unanswered else "it was "
        return f"This close of {name} was refused, and posted nothing: {of}run {by}."
    if plan := subject.plan:
        if plan.is_empty:
            return f"{name} stands posted as it is, and a close would add nothing. Drafted {by}."
        if plan.close is None:
            return f"This would reverse {name}: {pools}. It was prepared {by}, and is not posted."
        does = f"This restatement of {name}" if len(plan.reversed_pools) else name
        of = f": {pools}" if totals else ""
        return f"{does} ties{of}. It was prepared {by}, and is not posted."
    if subject.state == "reversed":
        return f"{name} was reversed {by}, and nothing stands posted for it."
    verb = "posted" if len(postings) == 1 else "last posted"
    verb = "restated" if postings[-1].kind == "restate" else verb
    if subject.state == "partial":
        waiting = join_names(subject.standing.position.outstanding)
        return f"{name} is partly posted, with {waiting} still to come: {pools}, {verb} {by}."
    return f"{name} ties: {pools}, {verb} {by}."


def gaps(history: History, calendar: Calendar, periods: list[str]) -> list[str]:
    """Returns which periods behind a comparison and a year to date are not all there, or are
    restated."""
    counted_in = {*periods, *calendar.year_to(periods[-1])}
    found: dict[str, list[str]] = {}
    for period in sorted({*counted_in, calendar.before(periods[0]) or periods[0]}):
        position = Position.after(postings := history.postings(period))
        if not position.pools:
            words = "Not posted" * (period in counted_in and not calendar.is_adjustment(period))
        elif position.outstanding:
            words = f"Partly posted, so the figures lack {join_names(position.outstanding)}"
            words += ", which the change leaves out too" * (period in periods)
        else:
            words = "Shown as restated" * any(each.kind == "restate" for each in postings)
        found.setdefault(words, []).append(short_month(period))
    return [f"{words}: {join_names(each, 12)}." for words, each in found.items() if words]


def lengths(period: str, calendar: Calendar) -> str:
    """Says that a fiscal period is longer or shorter than the one before, if it is."""
    if not (before := calendar.before(period)) or not {period, before} <= calendar.periods.keys():
        return ""
    now, then = ((calendar.end(each) - calendar.start(each)).days + 1 for each in (period, before))
    step, unit = (1, "day") if now % 7 or then % 7 else (7, "week")
    has = f"{month(period)} has {pluralise(now // step, unit)}"
    return f"{has}, against {then // step} in {month(before)}." if now != then else ""
