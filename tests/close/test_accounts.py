"""A cost is known by its balance: it is charged once, whatever is renamed, moved or closed
apart."""

import pytest

from tests.support.monthly import NOVEMBER, OCTOBER, monthly
from tests.support.projects import outcomes, said
from tests.support.saved_files import save
from tieout.close.request import Request
from tieout.close.run import plan_and_post, prepare_period
from tieout.ledger.standing import Posted
from tieout_expectations.checks import PlainGate

RESTATE = {"restate": True, "reason": "why"}
HEADS = {OCTOBER: "unit,value\nA,3\nB,1\n"}
SOURCES = '[pools]\nIT = { source = { unit = "110" } }\nHR = { source = { unit = "120" } }'
BY_COLUMN = {"columns": {"source_unit": "Centre"}, "accounts": {"IT": "6*", "HR": "6*"}}
BY_FORMAT = {"account_format": "{unit}-{account}", "accounts": {"IT": "6*", "HR": "6*"}}
BALANCES = [("110", "6100", 700), ("110", "6200", 50), ("120", "6100", 700), ("300", "6100", 9)]


def in_columns(rows):
    return [["Centre", "account", "total"], *rows]


def in_one_string(rows):
    return [["account", "total"], *(["-".join(filter(None, row[:2])), row[2]] for row in rows)]


def totals(outcome):
    assert not outcome.problems, said(outcome.problems)
    return dict(zip(outcome.pools["pool"], outcome.pools["total_minor"] / 100, strict=True))


def codes(outcome):
    return [each.code for each in outcome.problems]


SHAPES = pytest.mark.parametrize(
    ("shape", "settings"),
    [(in_columns, BY_COLUMN), (in_one_string, BY_FORMAT)],
    ids=["columns", "format"],
)


@SHAPES
def test_a_pool_takes_the_balances_of_its_centre(books, shape, settings):
    outcome = monthly(books, shape(BALANCES), pools=settings, tables=SOURCES).close()
    assert (totals(outcome), outcome.warnings) == ({"IT": 750, "HR": 700}, ())
    accounts = books.json("explain", NOVEMBER, "IT")["accounts"]
    assert [each["amount"] for each in accounts] == ["700.00", "50.00"]


@SHAPES
def test_a_balance_with_no_centre_is_refused_only_if_a_pattern_matches_it(books, shape, settings):
    settings = settings | {"ignore_accounts": "1*"}
    assert totals(
        monthly(
            books, shape([*BALANCES, (None, "1000", 5)]), pools=settings, tables=SOURCES
        ).preview()
    )
    outcome = monthly(
        books, shape([*BALANCES, (None, "6300", 5)]), pools=settings, tables=SOURCES
    ).preview()
    assert codes(outcome) == ["centre_empty"]


@pytest.mark.parametrize("written", ["0110", "110 IT services", "IT services (110)"])
def test_a_centre_that_is_nearly_a_pools_source_is_not_taken_for_another_units(books, written):
    rows = [(written, "6100", 700), ("110", "6200", 5), ("120", "6100", 30)]
    outcome = monthly(books, in_columns(rows), pools=BY_COLUMN, tables=SOURCES).preview()
    assert codes(outcome) == ["pattern_nearly_matches"]


def test_a_format_may_skip_segments_and_a_key_may_have_its_separator(books):
    settings = {"account_format": "*-{unit}-{account}", "accounts": {"IT": "6*", "TAX": "7*"}}
    tb = "account,total\n01-BU-1-6100 Rent,70\n02-BU-1-6200,5\n01-X-6100,9\n"
    tb += "01-X-7000,2\n01-BU-1-7000,1\n"
    outcome = monthly(
        books, tb, pools=settings, tables='[pools.IT]\nsource = { unit = "BU-1" }'
    ).preview()
    assert totals(outcome) == {"IT": 75, "TAX": 3}


def test_each_centres_subtotal_is_checked(books):
    rows = [
        *BALANCES[:2],
        ("110", "Total", 750),
        BALANCES[2],
        ("Total 120", None, 700),
        (None, "Total", 1450),
    ]
    assert (
        totals(monthly(books, in_columns(rows), pools=BY_COLUMN, tables=SOURCES).preview())["IT"]
        == 750
    )
    rows[2] = ("110", "Total", 760)
    assert codes(monthly(books, in_columns(rows), pools=BY_COLUMN, tables=SOURCES).preview()) == [
        "total_mismatch"
    ]


@pytest.mark.parametrize("given", ["{unit}-{acct}", "{unit}{account}", "{site}-{account}"])
def test_a_faulty_format_is_explained(books, given):
    result = monthly(books, pools={"account_format": given}).run("preview", NOVEMBER)
    assert (result.exit_code, "account_format" in result.stderr) == (2, True)


TB = "account,total\n6100,1500.00\n6110,330.00\n6200,40.00\n"


@pytest.mark.parametrize(
    ("accounts", "pool"),
    [
        ({"IT": "6100", "CLOUD": "6110", "HR": "62*"}, "CLOUD"),
        ({"IT": "6100", "HR": ["6110", "62*"]}, "HR"),
    ],
    ids=["split out", "moved"],
)
def test_an_account_does_not_stand_charged_in_two_pools(books, accounts, pool):
    monthly(books, TB, pools={"accounts": {"IT": "61*", "HR": "62*"}}).close()
    (problem,) = (
        monthly(books, TB, pools={"accounts": accounts}).close(pools=(pool,), **RESTATE).problems
    )
    assert (problem.code, problem.pools) == ("balances_charged_once", ("IT", pool))
    assert '"6110"' in problem.message
    assert books.close(pools=("IT", pool), **RESTATE).status == "posted"
    assert sum(float(each["total"]) for each in books.json("show", NOVEMBER)["pools"]) == 1870


def test_a_pool_that_comes_to_the_same_from_other_accounts_holds_up_no_other(books):
    monthly(books, TB, pools={"accounts": {"IT": "61*", "HR": "62*"}}).close()
    monthly(
        books,
        TB + "6120,330.00\n",
        pools={"accounts": {"IT": ["6100", "6120"], "HR": ["6110", "62*"]}},
    )
    outcome = books.close(**RESTATE)
    assert (outcome.status, outcomes(outcome.checks)["balances_charged_once"]) == (
        "posted",
        "passed",
    )
    assert "balances_charged_once" in [
        each["name"] for each in books.json("show", NOVEMBER)["checks"]
    ]


def year(books, october, accounts, **settings):
    tb = {
        OCTOBER: f"account,total\n{october}",
        NOVEMBER: "account,total\n6100,900\n6110,75\n7000,60\n",
    }
    settings |= {"figures": "year_to_date", "accounts": accounts}
    return monthly(books, tb, HEADS, settings, top="year_starts = 10")


AS_POSTED = "6100,500\n6110,30\n7000,20\n"


def test_a_late_invoice_is_not_lost_when_its_pool_is_renamed(books):
    year(books, AS_POSTED, {"IT": "6*"}).close(OCTOBER)
    refused = year(books, AS_POSTED.replace("500", "600"), {"TECH": "6*"}).close()
    assert codes(refused) == ["opening_balance_differs"] and "6100" in said(refused.problems)
    assert totals(books.close(OCTOBER, **RESTATE)) == {"TECH": 630}
    assert totals(books.close()) == {"TECH": 345}


def test_a_rename_alone_needs_no_restatement(books):
    year(books, AS_POSTED, {"IT": "6*"}).close(OCTOBER)
    assert totals(year(books, AS_POSTED, {"TECH": "6*"}).close()) == {"TECH": 445}


def test_nor_is_one_lost_that_comes_as_a_further_file(books):
    settings = {"path": "tb {period}*.csv", "one_table": True}
    year(books, AS_POSTED, {"IT": "6*"}, **settings).close(OCTOBER)
    save(books.root / f"tb {OCTOBER} late.csv", "account,total\n6120,100\n")
    assert codes(books.close()) == ["opening_balance_differs"]


def test_a_reclassification_inside_a_pool_stops_nothing(books):
    year(books, AS_POSTED, {"IT": "6*"}).close(OCTOBER)
    assert totals(year(books, "6100,480\n6110,50\n7000,20\n", {"IT": "6*"}).close()) == {"IT": 445}


def test_an_account_that_first_joins_a_pool_warns_of_its_opening_balance(books):
    year(books, AS_POSTED, {"IT": "6*"}).close(OCTOBER)
    outcome = year(books, AS_POSTED, {"IT": ["6*", "7000"]}).close()
    (warning,) = (each for each in outcome.warnings if each.code == "account_joins_pool")
    assert (totals(outcome), "7000 (20.00)" in warning.message) == ({"IT": 485}, True)


def test_pools_without_accounts_lose_no_invoice_in_a_rename_either(books):
    def files(name, october):
        tb = {OCTOBER: f"pool,total\n{name},{october}\n", NOVEMBER: f"pool,total\n{name},900\n"}
        return monthly(
            books, tb, HEADS, {"figures": "year_to_date", "accounts": None}, top="year_starts = 10"
        )

    files("IT", 500).close(OCTOBER)
    assert codes(files("TECH", 600).close()) == ["opening_balance_differs"]
    assert totals(files("TECH", 500).close()) == {"TECH": 400}


IMPORTED = "account,total\n110-6100,110000\n110-8999,-100000\n"


def test_a_pool_does_not_take_in_the_journals_credit_as_a_segment(books):
    def preview(**settings):
        source = '[pools.IT]\nsource = { unit = "110" }'
        return monthly(
            books, IMPORTED, pools={"accounts": {"IT": "110-*"}} | settings, tables=source
        ).preview()

    assert codes(preview()) == codes(preview(ignore_accounts="*")) == ["account_posted_to"]
    assert totals(preview(ignore_accounts="*-8999")) == {"IT": 110000}
    assert totals(preview(accounts={"IT": ["110-*", "110-8999"]})) == {"IT": 10000}
    by_format = {"account_format": "{unit}-{account}"}
    assert totals(preview(**by_format, accounts={"IT": "6*"})) == {"IT": 110000}
    assert codes(preview(**by_format, accounts={"IT": "*"})) == ["account_posted_to"]
    assert totals(preview(**by_format, accounts={"IT": "*"}, ignore_accounts="8999")) == {
        "IT": 110000
    }


def test_an_account_that_is_posted_to_only_at_other_centres_may_be_pooled(books):
    rows = [("110", "8900", 70), ("A", "8900", 45)]
    settings = BY_COLUMN | {"accounts": {"IT": "8900"}}
    assert (
        totals(monthly(books, in_columns(rows), pools=settings, tables=SOURCES).preview())["IT"]
        == 70
    )


def test_nor_does_a_pool_take_in_what_an_earlier_journal_posted_to(books):
    tb = {OCTOBER: "account,total\n6100,100\n", NOVEMBER: "account,total\n6100,110\n6950,-100\n"}
    file = monthly(books, tb, HEADS, {"accounts": {"IT": "6*"}}).root / "tieout.toml"
    today = file.read_text()
    file.write_text(today.replace("8999", "6950"))
    books.close(OCTOBER)
    file.write_text(today)
    assert codes(books.close()) == ["account_posted_to"]
    # A worker has no ledger, so the plan must see it too.
    project, request = books.project, Request(NOVEMBER)
    close = prepare_period(project, request, Posted(), PlainGate())
    assert (
        outcomes(plan_and_post(project, request, close).checks)["no_pool_takes_a_journal"]
        == "failed"
    )


def test_an_account_is_not_lost_when_it_moves_into_a_pool_that_stands_posted(books):
    monthly(books, TB, pools={"accounts": {"IT": "6100", "HR": ["6110", "6200"]}}).close(
        pools=("IT",)
    )
    monthly(books, TB, pools={"accounts": {"IT": "61*", "HR": "6200"}})
    (problem,) = books.close(pools=("HR",)).problems
    assert (problem.code, '"6110" has moved from HR to IT' in problem.message) == (
        "balances_charged_once",
        True,
    )
    assert totals(books.close(pools=("IT", "HR"), **RESTATE)) == {"IT": 1830, "HR": 40}


def test_a_pool_does_not_take_in_the_account_that_a_layout_sends_ours_to(books):
    mapped = '[export.layouts.xero.accounts]\n8900 = "6190"'
    assert codes(monthly(books, TB + "6190,16.00\n", tables=mapped).preview()) == [
        "account_posted_to"
    ]


def test_nor_a_reversal_that_is_dated_in_a_later_period(books):
    tb = {OCTOBER: "account,total\n6100,100\n", NOVEMBER: "account,total\n6100,110\n6950,-100\n"}
    file = monthly(books, tb, HEADS).root / "tieout.toml"
    today = file.read_text()
    file.write_text(today.replace("8900", "6950"))
    books.close(OCTOBER)
    file.write_text(today)
    assert books.close(OCTOBER, book_in=NOVEMBER, **RESTATE).status == "posted"
    assert codes(books.close()) == ["account_posted_to"]
