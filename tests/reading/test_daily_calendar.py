"""A fiscal calendar with a row for each day."""

from datetime import date, timedelta

import pytest

import tieout
from tests.support.misread import offered
from tests.support.monthly import COST, HEADS, monthly
from tests.support.projects import said
from tests.support.saved_files import save

P11 = "2026-P11"
SPANS = {10: (date(2026, 10, 4), date(2026, 10, 31)), 11: (date(2026, 11, 1), date(2026, 11, 28))}
DAYS = [(start + timedelta(n), number) for number, (start, _) in SPANS.items() for n in range(28)]
NAMED = [["Date", "Period"], *([day, f"2026-P{number}"] for day, number in DAYS)]
BY_DAY = {"start": "Date", "end": "Date"}
SHAPES = {
    "named": NAMED,
    "latest first": [NAMED[0], *NAMED[:0:-1]],
    "year and number": [
        ["CalendarDate", "Year", "Month", "FiscalYear", "FiscalPeriod"],
        *([day, day.year, day.month, 2026, number] for day, number in DAYS),
    ],
    "with letters": [["Day", "FY", "Period"], *([day, "FY2026", f"P{n}"] for day, n in DAYS)],
}


def opened(books, rows, suffix="csv", **columns):
    name = save(books.root / f"days.{suffix}", rows).name
    pairs = ", ".join(f'{ours} = "{theirs}"' for ours, theirs in columns.items())
    top = f'inputs.calendar = {{ path = "{name}", columns = {{ {pairs} }} }}'
    return tieout.open(monthly(books, {P11: COST}, {P11: HEADS}, top=top).root)


def spans(opened):
    periods = opened.project.calendar.periods
    return {int(name[-2:]): (each.start, each.end) for name, each in periods.items()}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("rows", SHAPES.values(), ids=SHAPES)
def test_its_refusal_is_returned_and_offers_the_columns_that_read_it(books, rows, suffix):
    refused = opened(books, rows, suffix).preview(P11, report=True)
    assert (refused.status, len(refused.lines), len(refused.pools)) == ("refused", 0, 0)
    advice = said(refused.problems).partition("For a row for each day")[2]
    assert spans(opened(books, rows, suffix, **offered(advice, "columns")["columns"])) == SPANS


def test_days_that_each_repeat_their_periods_dates_need_no_setting(books):
    rows = [["Date", "Period", "Start", "End"], *([d, f"2026-P{n}", *SPANS[n]] for d, n in DAYS)]
    assert spans(opened(books, rows)) == SPANS


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ([*NAMED[:5], *NAMED[6:]], "does not carry on from its days that end on 2026-10-07"),
        ([*NAMED[:28], *NAMED[29:]], "leaves a gap"),
        ([*NAMED, [date(2026, 11, 1), "2026-P10"]], "overlaps"),
        ([*NAMED, [None, P11]], "needs a `start`"),
    ],
)
def test_a_missing_or_shared_day_is_refused(books, rows, told):
    assert told in said(opened(books, rows, **BY_DAY).preview(P11).problems)
    with pytest.raises(tieout.Refused, match=told):
        opened(books, rows, **BY_DAY).close(P11)
