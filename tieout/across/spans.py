"""The periods that a view across them covers."""

from tieout.ledger.entries import History
from tieout_transforms.config import calendar as calendars
from tieout_transforms.config.calendar import Calendar
from tieout_transforms.problems import UsageError


def periods_between(calendar: Calendar, history: History, first: str, last: str) -> list[str]:
    """The ordinary ones, and any adjustment period that has postings."""
    if calendars.checked(last) < calendars.checked(first):
        raise UsageError(f"{last} is before {first}. Give the earlier period first.")
    posted = {each for each in history.months() if first <= each <= last}
    for each in {first, last} - posted:
        calendar.checked(each)
    return sorted(posted.union(calendar.between(first, last)))
