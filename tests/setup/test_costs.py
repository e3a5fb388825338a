"""Each kind of file of costs, in several spellings, gives the figure that its rows come to."""

import re
from datetime import date, datetime

import pytest

from tests.setup.newcomer import HEADS, STAFF, TB
from tests.support.monthly import OCTOBER, charges, cost, problem, warnings
from tests.support.saved_files import FORMATS, save

WITH_HEADS = {"heads.csv": HEADS}


def test_a_trial_balance_and_a_staff_list_need_only_what_no_file_says(user):
    books = user.answers({"tb.csv": TB, "staff.csv": STAFF}, pool=["IT = 61*", "HR = #5"])
    assert user.asked == ["figures"]
    assert (user.settings["currency"], user.written.period) == ("EUR", "2026-11")
    assert (charges(books), warnings(books)) == ({"A": 900, "B": 300}, [])
    assert books.close().pools.set_index("pool")["total_minor"].to_dict() == {
        "HR": 40050,
        "IT": 120000,
    }
    shown = next(each.table for each in user.questions if each.code == "pool")
    assert list(shown[1].values()) == ["#2", "4000", "Sales", "-2,400.50"]


def test_next_months_file_goes_where_it_is_told_and_what_is_new_in_it_is_noticed(user):
    books = user.answers({"tb.csv": TB, "staff.csv": STAFF})
    costs, staff = (each.split()[-1].rstrip(".") for each in user.written.inputs)
    assert problem(books, "2026-12").code == "file_missing"
    save(books.root / costs, TB)
    assert problem(books, "2026-12").code == "title_period"
    december = TB.replace("30 November", "31 December").replace("1000,Bank", "1010,Deposit")
    save(books.root / costs, december)
    assert (cost(books, "2026-12"), warnings(books, "2026-12")[0]) == (1200, "account_unmapped")
    save(books.root / staff, STAFF + "5,C,2026-12-01\n")
    assert problem(books, "2026-12").code == "units_listed"
    assert charges(books) == {"A": 900, "B": 300}


BALANCES = {
    "semicolons": "Konto;Bezeichnung;Soll;Haben\n6100;Miete;1.000,00;\n6110;Strom;250,00;50,00\n",
    "tabs and capitals": "GL ACCOUNT\tBALANCE\n6100\t1000\n6110\t200\n4000\t(1,200.00)\n",
    "a side": "acct_no,amount,Dr/Cr\n6100,1250.00,Dr\n6110,50.00,Cr\n",
    "no header on the accounts": "Trial Balance,,\n\n,Debit,Credit\n6100 Rent,1200.00,\n"
    "4000 Sales,,1200.00\nTOTAL,1200.00,1200.00\n",
    "no credits": "Account,Debit,Credit\n6100,1000,\n6110,200,\n",
    "utf-16": "Account,Name,Balance\n6100,Café,1200.00\n".encode("utf-16"),
}


@pytest.mark.parametrize("content", BALANCES.values(), ids=BALANCES)
def test_balances_in_other_spellings(user, content):
    assert cost(user.answers({"tb 2026-11.csv": content} | WITH_HEADS)) == 1200
    assert user.asked == ["figures", "currency"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_list_of_entries_is_movement_and_its_running_balance_is_not_read(user, suffix):
    rows = [
        ["Entry no", "Posting date", "Account", "Amount", "Balance", "Currency"],
        [1, date(2026, 10, 30), "6100", 7.0, 7.0, "GBP"],
        [2, date(2026, 11, 2), "6100", 1000.0, 1007.0, "GBP"],
        [3, date(2026, 11, 20), "6110", 200.0, 200.0, "GBP"],
    ]
    books = user.answers({f"gl.{suffix}": rows} | WITH_HEADS)
    assert (user.asked, user.settings["currency"], cost(books)) == ([], "GBP", 1200)


def test_every_months_accounts_are_shown_and_a_stray_row_does_not_pick_the_month(user):
    entries = "Date,Account,Amount\n2026-10-30,6120,7\n2026-12-01,6130,9\n"
    entries += "".join(f"2026-{m}-{d},6100,{m + 89}\n" for m in (10, 11) for d in range(10, 22))
    books = user.answers({"gl.csv": entries} | WITH_HEADS)
    shown = next(each.table for each in user.questions if each.code == "pool")
    assert [row["Amount"] for row in shown] == ["0.00", "0.00", "1,200.00"]
    assert (user.written.period, cost(books)) == ("2026-11", 1200)


def test_dates_that_cannot_be_read_are_not_passed_over(user):
    entries = "Date,Account,Amount\n46325,6100,7\n46328,6100,1200\n"
    books = user.answers({"gl.csv": entries} | WITH_HEADS, period_given="2026-11")
    assert (user.marked, user.written.unread[0].code) == ({"inputs.pools.accounts"}, "not_a_period")
    save(books.root / "tieout.toml", re.sub("'FILL IN.*", '{ IT = "61*" }', user.text))
    assert "not_a_period" in [each.code for each in books.preview().problems]


REPORTS = {
    "in a column of its own": ",Date,Memo,Debit,Credit\n6100 Rent,,,,\n,2026-11-02,a,1000.00,\n"
    ",2026-11-20,b,200.00,\nTotal for 6100 Rent,,,1200.00,0.00\n6200 Fees,,,,\n"
    ",2026-11-03,c,5.00,\n",
    "below its date": ",,Account,Debit,Credit\n2026-10-30,J1,,,\n"
    ",,6100 Rent,7.00,\n2026-11-02,J2,,,\n"
    ",,6100 Rent,1000.00,\n2026-11-20,J3,,,\n,,6100 Rent,200.00,\n",
    "among the dates": "Date,Description,Debit,Credit\n6100 Rent,,,\n2 Nov 2026,a,1000.00,\n"
    "20 Nov 2026,b,200.00,\nTotal 6100 Rent,,1200.00,0.00\n6200 Fees,,,\n3 Nov 2026,c,5.00,\n",
}


@pytest.mark.parametrize("content", REPORTS.values(), ids=REPORTS)
def test_a_report_that_prints_an_account_or_a_date_once(user, content):
    assert cost(user.answers({"gl.csv": content} | WITH_HEADS, pool="IT = 6100")) == 1200
    assert user.asked == ["currency"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "months",
    [
        ["Oct 2026", "Nov 2026"],
        ["OCT-26", "NOV-26"],
        ["2026-10 Actual", "2026-11 Actual"],
        ["31/10/2026", "30/11/2026"],
        ["202610", "202611"],
        [datetime(2026, 10, 1), datetime(2026, 11, 1)],
    ],
    ids=lambda months: str(months[1]),
)
def test_a_column_for_each_month(user, months, suffix):
    rows = [["Profit and loss"], ["Account", *months, "Total"], ["6100", 7, 1000, 1007]]
    rows += [["6110", None, 200, 200]]
    books = user.answers({f"pl.{suffix}": rows} | WITH_HEADS)
    assert (user.asked, cost(books)) == (["figures", "currency"], 1200)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("above", [True, False], ids=["account above", "account below"])
def test_a_pair_of_columns_under_each_month(user, suffix, above):
    rows = [
        ["Trial balance"],
        ["Account" if above else None, "Oct 2026", None, "Nov 2026", None],
        [None if above else "Account", "Debit", "Credit", "Debit", "Credit"],
        ["6100", 40, None, 70.25, None],
        ["6110", None, 3, None, 5],
    ]
    books = user.answers({f"pl.{suffix}": rows} | WITH_HEADS, period_given=OCTOBER)
    assert (cost(books, OCTOBER), cost(books)) == (37, 65.25)


def test_a_month_without_a_year_is_asked_and_serves_no_other(user):
    rows = "Account,Oct,Nov\n6100,7,1200\n"
    books = user.answers({"pl.csv": rows} | WITH_HEADS, amounts="Nov")
    assert (cost(books), user.settings["inputs"]["pools"]["period"]) == (1200, "2026-11")
    assert books.preview("2026-12").status == "refused"


def test_two_months_of_balances_for_the_year_to_date(user):
    october = "Account,Balance\n6100,5000.00\n"
    files = {"TB Oct 2026.csv": october, "TB_2026_11.csv": october.replace("50", "62")}
    books = user.answers(files | WITH_HEADS, figures="year to date", year_starts=["13", "4"])
    assert (cost(books), user.settings["year_starts"]) == (1200, 4)


@pytest.mark.parametrize(
    "name",
    ["tb.csv", "tb 2026-12-03.csv", "tb 2011-12.csv", "tb dec-15.csv", "tb printed 2026-12.csv"],
)
def test_a_name_that_may_not_be_the_month_is_not_taken_for_it(user, name):
    assert cost(user.answers({name: "Account,Balance\n6100,1200\n"} | WITH_HEADS)) == 1200
    assert "period" in user.asked


BILL = (
    "BilledCost,ListCost,ListUnitPrice,BillingCurrency,BillingPeriodStart,BillingPeriodEnd,"
    "ServiceName,SubAccountId\n"
    "12.0481,20,0.1,USD,2026-11-01T00:00:00Z,2026-12-01T00:00:00Z,Compute,7\n"
    "4.3409,5,0.2,USD,2026-11-01T00:00:00Z,2026-12-01T00:00:00Z,Storage,8\n"
    "0.0060,1,0.3,USD,2026-11-01T00:00:00Z,2026-12-01T00:00:00Z,Compute,8\n"
)


@pytest.mark.parametrize("case", [str, str.upper])
def test_a_cloud_bill_is_rounded_once_and_only_its_cost_is_asked(user, case):
    files = {"bill.csv": case(BILL)} | WITH_HEADS
    books = user.answers(files, amounts=case("BilledCost"), pool="Cloud = *")
    assert (user.asked, cost(books)) == (["amounts"], 16.40)


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("Account,Budget,Actual\n6100,7,1200\n", {"amounts": "Actual"}),
        ("Account,Budget\n6100,1200\n", {"amounts": "Budget"}),
        ("Account,Company,Amount\n6100,UK,7\n6100,US,1200\n", {"rows": "US"}),
        ("Account,Year,Amount\n6100,2025,7\n6100,2026,1200\n", {"rows": "2026"}),
        ("Account,Period,Amount\n6100,2,7\n6100,1,1200\n6100,0,9\n", {"rows": "1"}),
        ("Account,Amount\n6100,-1200\n", {"reverse_sign": "shows costs"}),
        ("In thousands\nAccount,Amount\n6100,1.2\n", {"scale_stated": "scale"}),
        ("In thousands\nDate,Account,Amount\n2026-11-30,6100,1.2\n", {"scale_stated": "scale"}),
        ("Account;Amount\n6100;1.200\n", {"decimal_mark": '","'}),
        ("Date,Account,Amount\n02/11/2026,6100,1200\n03/11/2026,6110,0\n", {"date_order": "DMY"}),
        ("Account,Name,Amount\n6100,Café,1200\n".encode("cp1252"), {"encoding": "cp1252"}),
        (
            "Invoiced,Booked,Account,Amount\n2026-10-30,2026-11-02,6100,1200\n",
            {"period_column": "Booked"},
        ),
        (
            "Date,Account,Amount\n2026-10-31T23:00:00Z,6100,1200\n",
            {"timezone_needed": "Europe/Berlin"},
        ),
        (
            "Account,Name,Amount\n6100,IT,1200.00\n6101,Hosting,987.65\n6102,Software,212.35\n",
            {"sum_of_rows": "ignore_rows"},
        ),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
@pytest.mark.parametrize("is_answered", [True, False])
def test_what_would_change_a_figure_is_asked_or_else_marked(user, content, answers, is_answered):
    books = user.answers({"tb.csv": content} | WITH_HEADS, **(answers if is_answered else {}))
    assert set(answers) <= set(user.asked)
    if is_answered:
        assert cost(books) == 1200
    else:
        assert user.marked
        assert books.run("preview", "2026-11").exit_code == 2


def test_the_sheet_is_asked_if_several_have_figures(user):
    sheets = {
        "Notes": [["Prepared by finance"]],
        "Budget": [["Account", "Amount"], [6100, 7]],
        "Actual": [["Account", "Amount"], [6100, 1200]],
    }
    assert cost(user.answers({"tb.xlsx": sheets} | WITH_HEADS, sheet="Actual")) == 1200


def test_a_file_without_a_header_is_read_by_position(user):
    files = {"tb.csv": "Rent,1000.00\nPower,200.00\nSales,-5.00\n"} | WITH_HEADS
    assert cost(user.answers(files, kind="trial balance", pool="IT = Rent, Power")) == 1200


def test_a_title_is_not_taken_for_the_header(user):
    rows = "Acme,\nProfit and loss for November 2026 in EUR,\nRent,1200.00\nSales,-5.00\n"
    assert cost(user.answers({"pl.csv": rows} | WITH_HEADS, pool="IT = Rent")) == 1200
    assert user.asked == ["figures"]


def test_a_pattern_may_be_for_the_accounts_names(user):
    assert cost(user.answers({"tb.csv": TB} | WITH_HEADS, pool="IT = Host*, *ware")) == 1200


IDS = [f"0000000{n}-aaaa-bbbb-cccc-0123456789ab" for n in (1, 2)]
DAILY_BILL = (
    "UsageDate,CostUSD,Cost,Currency\n2026-11-01,1.004,80.3,INR\n2026-11-02,2.0041,160.3,INR\n"
)


def test_accounts_are_chosen_by_their_codes_before_a_systems_ids(user):
    tb = "AccountID,AccountName,AccountCode,Amount\n{},Hosting,6100,70\n{},Rent,6200,5\n"
    assert cost(user.answers({"tb.csv": tb.format(*IDS)} | WITH_HEADS)) == 70


def test_accounts_by_month_are_listed_with_their_labels(user):
    rows = [["Label", "Period", "Amount", "AccountId"]]
    for month in ("2026-10", "2026-11"):
        rows += [["Hosting", month, 70, IDS[0]], ["Rent", month, 5, IDS[1]]]
    assert cost(user.answers({"pl.csv": rows} | WITH_HEADS, pool="IT = Hosting")) == 70


@pytest.mark.parametrize(
    ("amounts", "currency", "total"), [("CostUSD", "USD", 3.01), ("Cost,", "INR", 240.6)]
)
def test_a_bill_in_two_currencies_with_no_services(user, amounts, currency, total):
    answers = {"amounts": amounts, "currency_column": "header", "pool": "IT = *"}
    books = user.answers({"bill=bill.csv": DAILY_BILL} | WITH_HEADS, **answers)
    assert (user.settings["currency"], cost(books)) == (currency, total)


def test_a_header_and_a_column_that_name_different_currencies_are_left_to_the_user(user):
    user.answers({"bill=bill.csv": DAILY_BILL} | WITH_HEADS, amounts="CostUSD", pool="IT = *")
    assert user.marked == {"inputs.pools.question_1"}
