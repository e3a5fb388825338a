"""Tables as they come: two header rows, several rows for a key, and fractions of a cent."""

import pytest

from tests.support.misread import offered
from tests.support.monthly import NOVEMBER, OCTOBER, charges, cost, monthly, problem
from tests.support.rates import with_rates, yen
from tests.support.saved_files import save

PAIRS = [
    ["Trial balance"],
    ["Account", "Oct 2026", None, "Nov 2026", None],
    [None, "Debit", "Credit", "Debit", "Credit"],
    ["6100", 40, None, 70.25, None],
    ["6200", None, 3, None, 5],
    ["Total", 40, 3, 70.25, 5],
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_pair_of_columns_under_each_month(books, suffix):
    save(books.root / f"pl.{suffix}", PAIRS)
    columns = {"debit": "{period} Debit", "credit": "{period} Credit"}
    settings = {"path": f"pl.{suffix}", "header_rows": 2, "columns": columns}
    monthly(books, heads={OCTOBER: "unit,value\nA,1\n"}, pools=settings)
    assert (cost(books, OCTOBER), cost(books)) == (37, 65.25)


def test_a_headcount_by_site_is_added_and_explain_names_its_rows(books):
    heads = "Site,unit,value\nNorth,A,10\nNorth,B,45\nSouth,A,20\nSouth,B,25\n,Total,100\n"
    told = problem(monthly(books, heads=heads)).message
    assert charges(monthly(books, heads=heads, driver=offered(told, "aggregate"))) == {
        "A": 360,
        "B": 840,
    }
    books.close()
    assert "the sum of rows 2, 4" in books.run("explain", NOVEMBER, "IT", "A").stdout


def test_a_staff_list_is_counted_and_nobody_is_lost(books):
    heads = "Person,unit\nIto,A\nRoy,B\nAli,A\nBo,A\n"
    counting = offered(problem(monthly(books, heads=heads)).message, "aggregate")
    assert charges(monthly(books, heads=heads, driver=counting)) == {"A": 900, "B": 300}
    for further in ("Eve,\n", ",Total\n"):
        outcome = monthly(books, heads=heads + further, driver=counting).preview()
        assert outcome.status == "refused"


@pytest.mark.parametrize(("how", "of_a"), [("mean", 800), ("last", 900)])
def test_a_driver_by_day(books, how, of_a):
    heads = "period,unit,value\n2026-11-30,A,3\n2026-11-02,A,1\n2026-11-02,B,1\n"
    assert charges(monthly(books, heads=heads, driver={"aggregate": how}))["A"] == of_a


def test_rows_that_cannot_be_made_one_are_refused(books):
    heads = "period,unit,value\n2026-11-30,A,3\n2026-11-30,A,1\n2026-11-30,B,1\n"
    assert problem(monthly(books, heads=heads, driver={"aggregate": "last"})).code == "keys_unique"
    assert (
        monthly(books, heads="unit,value\nA,3\nA,\nB,1\n", driver={"aggregate": "sum"})
        .preview()
        .problems
    )
    result = monthly(books, pools={"aggregate": "sum"}).run("preview", NOVEMBER)
    assert (result.exit_code, "aggregate" in result.stderr) == (2, True)


DAILY = "Date,USD,JPY,CYP,\n2026-11-30,1.25,200,N/A,\n2026-11-27,1.15,160,N/A,\n"
DAILY += "2026-10-30,1.2,175,N/A,\n"


@pytest.mark.parametrize(("how", "expected"), [("mean", 150_000), ("last", 160_000)])
def test_rates_by_day_with_a_column_for_each_currency(books, how, expected):
    told = with_rates(books, DAILY, columns={"period": "Date"}).preview().problems[0].message
    settings = {"columns": {"period": "Date"} | offered(told, "rate"), **offered(told, "constants")}
    assert "aggregate" in with_rates(books, DAILY, **settings).preview().problems[0].message
    assert yen(with_rates(books, DAILY, **settings, aggregate=how).preview()) == expected


def test_a_bill_in_fractions_of_a_cent_is_rounded_once(books):
    tb = "account,total\n6100,12.0481\n6110,4.3409\n6120,0.006\n"
    rounding = offered(problem(monthly(books, tb)).message, "round_totals")
    assert cost(monthly(books, tb, pools=rounding)) == 16.40
    assert cost(monthly(books, "account,total\n6100,-0.125\n", pools=rounding)) == -0.13


def test_the_years_rounded_charges_come_to_its_rounded_balance(books):
    tb = {OCTOBER: "account,total\n6100,1.0041\n", NOVEMBER: "account,total\n6100,2.0082\n"}
    settings = {"figures": "year_to_date", "round_totals": True}
    monthly(books, tb, {OCTOBER: "unit,value\nA,1\n"}, settings, top="year_starts = 10").close(
        OCTOBER
    )
    assert (cost(books, OCTOBER), cost(books), books.close().status) == (1, 1.01, "posted")
