"""Each setting that a refusal offers is applied as it is written, and gives the right figure."""

import pytest

from tests.support.misread import offered
from tests.support.monthly import COST, NOVEMBER, OCTOBER, charges, cost, monthly, problem
from tests.support.saved_files import save

PLAIN = "account,total\n6100,70.00\n6200,30.00\n"
SIDES = {"columns": {"debit": "Debit", "credit": "Credit"}}
YEAR = {"figures": "year_to_date"}
MONTHS = "account,Sep 2026,Oct 2026,Nov 2026,Total\n6100,10,20,45,75\n6200,1,2,5,8\n"


def column(header, first, second):
    return f"account,total,{header}\n6100,70.00,{first}\n6200,30.00,{second}\n"


# The code, November's extract and its settings, and the cost after each setting that is offered.
EXTRACTS = [
    ("column_missing", "account,Total USD\n6100,70\n", {}, {"columns": 70}),
    ("column_missing", MONTHS.replace("Total", "Total cost"), {}, {"columns": 50}),
    ("column_repeated", "account,total,Total\n6100,70,9\n", {}, {"columns": 70}),
    ("column_unread", column("D/C", "D", "C"), {}, {"side": 40, "ignore_columns": 100}),
    ("column_unread", column("Ccy", "USD", "USD"), {}, {"currency": 100, "ignore_columns": 100}),
    ("encoding", f"Zürich\n{PLAIN}".encode("cp1252"), {}, {"encoding": 100}),
    ("quotation_marks", column("Memo", '"Pack', '24"'), {}, {"quoted": 100}),
    ("total_beside_months", MONTHS, {}, {"total": 50}),
    ("scale_stated", f"USD thousands\n{PLAIN}", {}, {"scale": 100_000, "ignore_titles": 100}),
    ("span_stated", f"Year to date\n{PLAIN}", {}, {"figures": 100, "ignore_titles": 100}),
    ("title_period", f"As at 31 October 2026\n{PLAIN}", {}, {"ignore_titles": 100}),
    ("other_currency", f"Amounts in EUR\n{PLAIN}", {}, {"ignore_titles": 100}),
    ("other_period", column("Date", "2026-10-30", "2026-11-02"), {}, {"ignore_columns": 100}),
    ("figures_unstated", PLAIN, {"figures": None}, {"figures": 100}),
    ("entries_as_balances", column("period", "2026-11-03", "2026-11-09"), YEAR, {"figures": 100}),
    ("decimal_mark", "account;total\n6100;1.250\n", {}, {"decimal": 1.25}),
    ("credit_sign", "account,Debit,Credit\n6100,70,\n6200,,-30\n", SIDES, {"credits": 40}),
    ("row_misaligned", "account,total\n,Net\n6100,70\n", {}, {"ignore_rows": 70}),
    ("amount_split", "account,total,Note\n6100,70,200.50\n", {}, {"ignore_columns": 70}),
    (
        "not_actual",
        column("Version", "Actual", "Budget"),
        {},
        {"ignore_rows": 70, "ignore_columns": 100},
    ),
    (
        "not_booked",
        column("Status", "Posted", "Void"),
        {},
        {"ignore_rows": 70, "ignore_columns": 100},
    ),
    ("account_empty", "account,total\n6100,70.00\n,30.00\n", {}, {"fill_down": 100}),
    (
        "account_empty",
        f"{column('Name', 'Rent', 'Power')},9.00,Gross profit\n,4.00,Net profit\n",
        {},
        {"ignore_rows": 100},
    ),
    ("total_mismatch", f"{PLAIN}Total,99.00\n", {}, {"ignore_rows": 100, "not_totals": 100}),
    (
        "sum_of_rows",
        "account,total\n6200,100.37\n6201,70.12\n6202,30.25\n",
        {},
        {"not_totals": 200.74, "ignore_rows": 100.37},
    ),
    (
        "balance_among_entries",
        column("Memo", "Opening balance", "Rent"),
        {},
        {"not_totals": 100, "ignore_rows": 30},
    ),
    (
        "account_under_two_headings",
        "account,total\nIncome,\n6 Fees,8\nTotal Income,8\nCosts,\n6 Fees,3\nTotal Costs,3\n",
        {},
        {"not_totals": 11},
    ),
]
IN_COLUMNS = ("side", "currency", "total", "value", "period")


def applied(message, setting, settings):
    """The settings, with what the message offers for one of them or for an entry of `columns`."""
    given = offered(message, setting)
    if setting in IN_COLUMNS:
        given = {"columns": settings.get("columns", {}) | given}
    return settings | given


@pytest.mark.parametrize(
    ("code", "tb", "settings", "costs"), EXTRACTS, ids=[e[0] for e in EXTRACTS]
)
def test_a_remedy_for_an_extract(books, code, tb, settings, costs):
    top = "year_starts = 11"
    found = problem(monthly(books, tb, pools=settings, top=top))
    assert found.code == code
    for setting, expected in costs.items():
        monthly(books, tb, pools=applied(found.message, setting, settings), top=top)
        assert cost(books) == expected, setting


STAFF = "unit,value,Joined\nA,3,2019-04-01\nB,1,2024-07-15\n"
DATED = "unit,value,As of\nA,1,2026-10-31\nB,1,2026-10-31\nA,3,2026-11-30\nB,1,2026-11-30\n"
BY_MONTH = {"columns": {"value": "Oct-26"}}
# The code, the driver and its settings, and what A is charged of 1,200 after each setting.
DRIVERS = [
    ("column_unread", STAFF, {}, {"ignore_columns": 900}),
    ("column_unread", DATED, {}, {"period": 900}),
    ("column_unread", "unit,value,max\nA,3,50\nB,1,\n", {}, {"ignore_columns": 900}),
    ("period_columns", "unit,Oct-26,Nov-26\nA,1,3\nB,1,1\n", BY_MONTH, {"value": 900}),
    (
        "total_beside_months",
        "unit,Oct-26,Nov-26,Total\nA,1,3,4\nB,1,1,2\n",
        {"columns": {"value": "Total"}},
        {"value": 900},
    ),
    ("date_order", "unit,value,period\nA,3,01/11/2026\nB,1,01/11/2026\n", {}, {"date_order": 900}),
    (
        "total_mismatch",
        "unit,value\nA,3\nB,1\nTotal,6\n",
        {},
        {"ignore_rows": 900, "not_totals": 360},
    ),
    ("total_mismatch", "unit,value\nA,3\nB,1\nNorth,4\nC,2\nTotal,6\n", {}, {"ignore_rows": 600}),
    ("below_total", "unit,value\nA,3\nB,1\nTotal,4\nBudget,6\n", {}, {"ignore_rows": 900}),
    (
        "sum_of_rows",
        "unit,value\nA,36\nB,11\nC,1\nX,48\n",
        {},
        {"not_totals": 450, "ignore_rows": 900},
    ),
    (
        "named_like_total",
        "unit,value\nA,36\nB,12\nCompany,52\n",
        {},
        {"not_totals": 432, "ignore_rows": 900},
    ),
    ("percentages_not_100", "unit,value\nA,60%\nB,20%\n", {}, {"sum_to": 900}),
]


@pytest.mark.parametrize(
    ("code", "heads", "settings", "of_a"), DRIVERS, ids=[e[0] for e in DRIVERS]
)
def test_a_remedy_for_a_driver(books, code, heads, settings, of_a):
    save(books.root / "heads.csv", heads)
    settings = settings | {"path": "heads.csv"}
    found = problem(monthly(books, driver=settings))
    assert found.code == code
    for setting, expected in of_a.items():
        monthly(books, driver=applied(found.message, setting, settings))
        assert charges(books)["A"] == expected, setting


def test_the_days_on_which_people_joined_are_not_offered_as_periods(books):
    save(books.root / "heads.csv", STAFF)
    assert "period =" not in problem(monthly(books, driver={"path": "heads.csv"})).message


def test_the_remedy_that_keeps_a_row_comes_first_and_each_says_what_it_charges(books):
    message = problem(
        monthly(books, "account,total\n6200,100.37\n6201,70.12\n6202,30.25\n")
    ).message
    places = [message.index(each) for each in ("not_totals", "200.74", "ignore_rows", "to 100.37")]
    assert places == sorted(places)


def test_last_months_remedy_does_not_take_this_months_invoice(books):
    header = "Date,account,Name,Memo,total\n"
    october = "2026-10-01,6100,Baker,Balance b/f,900\n2026-10-09,6100,Orbit,Invoice,70\n"
    november = "2026-11-04,6100,Baker,Invoice,55\n2026-11-09,6100,Orbit,Invoice,70\n"
    tb, settings = (
        {OCTOBER: header + october, NOVEMBER: header + november},
        {"columns": {"period": "Date"}},
    )
    heads = {OCTOBER: "unit,value\nA,1\n"}
    message = problem(monthly(books, tb, heads, settings), OCTOBER).message
    monthly(books, tb, heads, settings | offered(message, "ignore_rows"))
    assert (cost(books, OCTOBER), cost(books)) == (70, 125)


def test_two_files_that_are_parts_of_one_table(books):
    for name in "ab":
        save(
            books.root / "parts" / f"{name}.csv",
            COST.replace("1000", "70" if name == "a" else "30"),
        )
    settings = {"path": "parts", "period": NOVEMBER}
    found = problem(monthly(books, pools=settings))
    assert cost(monthly(books, pools=settings | offered(found.message, "one_table"))) == 100


def test_a_sheet_is_chosen(books):
    sheets = {name: [["account", "total"], ["6100", n]] for name, n in (("Final", 70), ("Old", 9))}
    save(books.root / "tb.xlsx", sheets)
    settings = {"path": "tb.xlsx", "period": NOVEMBER}
    found = problem(monthly(books, pools=settings))
    assert cost(monthly(books, pools=settings | offered(found.message, "sheet"))) == 70
