"""A lock looks that its periods are finished, adjustment periods too."""

from datetime import UTC, datetime

import pytest

import tieout
from tests.support.exported import rows_of
from tests.support.monthly import NOVEMBER, OCTOBER, monthly
from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import save
from tieout_flows.schedule.agenda import Agenda

TB = {OCTOBER: "account,total\n6100,70\n1000,5\n", NOVEMBER: "account,total\n6100,80\n"}
IGNORING = {"ignore_accounts": "1*"}


@pytest.fixture
def posted(books):
    monthly(books, TB, {OCTOBER: "unit,value\nA,3\nB,1\n"}, IGNORING)
    books.close(OCTOBER), books.close()
    return books


def refusal(books, period):
    with pytest.raises(tieout.Refused) as raised:
        tieout.open(books.root).lock(period)
    return said(raised.value.problems)


def test_a_late_invoice_in_a_month_of_movements_is_not_locked_in(posted):
    save(posted.root / f"tb {OCTOBER}.csv", TB[OCTOBER] + "6110,25\n")
    told = refusal(posted, NOVEMBER)
    assert (
        "2026-10 was posted with a cost of 70.00, and the inputs now have 95.00" in told
        and "6110" in told
    )
    locked = tieout.open(posted.root).lock(NOVEMBER, incomplete=True, reason="Next year")
    assert "95.00" in " ".join(locked.warnings)
    assert "--restate --book-in PERIOD" in said(posted.close(OCTOBER).problems)


def test_nor_is_a_pools_total_that_has_changed(books):
    books.month({"IT": (10, {"A": 10})}).close()
    assert "now have 12.00" in refusal(books.month({"IT": (12, {"A": 12})}), NOVEMBER)
    assert "now have 5.00" in refusal(
        books.month({"IT": (10, {"A": 10}), "HR": (5, {"A": 5})}), NOVEMBER
    )


def test_drivers_settings_and_ignored_accounts_may_have_moved_on(posted):
    tb = {OCTOBER: TB[OCTOBER].replace("1000,5", "1000,9")}
    monthly(posted, tb, {OCTOBER: "unit,value\nZ,1\n"}, IGNORING | {"accounts": {"TECH": "61*"}})
    assert tieout.open(posted.root).lock(NOVEMBER).warnings == []


def test_inputs_that_are_gone_are_recorded_as_not_compared(posted):
    (posted.root / f"tb {OCTOBER}.csv").unlink()
    locked = tieout.open(posted.root).lock(NOVEMBER)
    assert (locked.entry.detail["not_compared"], len(locked.warnings)) == ([OCTOBER], 1)


def test_a_file_that_can_no_longer_be_read_is_not_taken_for_gone(posted):
    save(posted.root / f"tb {OCTOBER}.csv", "Konto,Saldo\n6100,95\n")
    assert "cannot be compared" in refusal(posted, NOVEMBER)


def test_a_reversed_first_month_and_a_last_one_with_cost_are_missed(posted):
    posted.reverse(OCTOBER, "Wrong")
    save(posted.root / "tb 2026-12.csv", "account,total\n6100,5\n")
    save(posted.root / "tb 2027-01.csv", "account,total\n6100,0\n")
    told = refusal(posted, "2027-02")
    assert [each in told for each in ("for 2026-10", "for 2026-12", "for 2027-01")] == [
        True,
        True,
        False,
    ]


@pytest.fixture
def year_end(books):
    """The last ordinary period is posted, and its adjustment period has cost and no model rows."""
    days = "2026-11-29,2026-12-31"
    save(
        books.root / "calendar.csv",
        f"period,start,end,adjustment\n2026-P12,{days},\n2026-P13,{days},x\n2027-P01,2027-01-01,2027-01-31,\n",
    )
    save(
        books.root / "model.csv",
        "period,pool,unit,amount,max\n2026-P12,IT,A,820,800\n2026-P12,IT,B,180,\n",
    )
    save(books.root / "pools.csv", "period,pool,total\n2026-P12,IT,1000\n2026-P13,IT,95000\n")
    inputs = '[inputs]\ncalendar = "calendar.csv"\nallocations = "model.csv"\npools = "pools.csv"'
    save(
        books.root / "tieout.toml",
        f'currency = "USD"\n{inputs}\n{ACCOUNTS}\n[schedule]\nworking_day = 1\ntimezone = "UTC"\n',
    )
    return books


@pytest.mark.parametrize("is_posted", [True, False])
def test_an_adjustment_period_takes_the_shares_of_the_last_ordinary_one(year_end, is_posted):
    if is_posted:
        year_end.close("2026-P12")
    outcome = year_end.close("2026-P13")
    assert outcome.lines["posted_minor"].tolist() == [7_600_000, 1_900_000, 0]
    assert [each.code for each in outcome.warnings] == ["shares_borrowed"]
    assert {each["reperformed"] for each in year_end.json("verify")["closes"]} == {"same"}
    assert year_end.close("2026-P13").status == "unchanged"


def test_an_adjustment_period_with_cost_is_listed_told_of_and_not_locked_over(year_end):
    year_end.close("2026-P12")
    assert [(each["period"], each["state"]) for each in year_end.json("show")][-1] == (
        "2026-P13",
        "open",
    )
    assert "Nothing stands posted for 2026-P13" in refusal(year_end, "2026-P13")
    agenda = Agenda(year_end.project, *[datetime(2027, 1, 4, 12, tzinfo=UTC)] * 2)
    (step,) = agenda.steps("2026-P13")
    assert "2026-P13" in agenda.periods() and "has cost in its inputs" in step.action.headline
    year_end.close("2026-P13")
    assert agenda.steps("2026-P13") == [] and tieout.open(year_end.root).lock("2026-P13").entry


def exported(books, period, to, settings=""):
    file = books.root / "tieout.toml"
    file.write_text(f"{file.read_text()}\n{settings}\n")
    done = tieout.open(books.root).export(period, to).new
    return rows_of(*(done.folder / each.name for each in done.files))


def test_an_adjustment_period_goes_only_to_a_layout_that_can_name_it(year_end):
    year_end.close("2026-P12"), year_end.close("2026-P13")
    assert "Posting Period" not in exported(year_end, "2026-P12", "netsuite")[0]
    names = '[export.layouts.netsuite]\nperiods = { 2026-P13 = "Adjust 2026" }'
    assert {row["Posting Period"] for row in exported(year_end, "2026-P13", "netsuite", names)} == {
        "Adjust 2026"
    }
    with pytest.raises(tieout.Refused, match="by_date = true"):
        exported(year_end, "2026-P13", "xero")
    assert exported(year_end, "2026-P13", "xero", "[export.layouts.xero]\nby_date = true")


def test_without_a_name_netsuite_gets_the_periods_own(year_end):
    year_end.close("2026-P13")
    assert {row["Posting Period"] for row in exported(year_end, "2026-P13", "netsuite")} == {
        "2026-P13"
    }
