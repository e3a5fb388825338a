"""The refusal of a table that comes in an ordinary shape offers the settings that read it."""

import re
from datetime import date

import pytest

from tests.support.misread import offered
from tests.support.monthly import OCTOBER, charges, cost, monthly, problem
from tests.support.rates import with_rates, yen
from tests.support.saved_files import save

PAIR = ["6100", 40, None, 75.25, 5]
BY_MONTH = {
    "months": [["Account", "Oct-26", "Nov-26"], ["6100", 40, 70.25]],
    "dates": [["Account", date(2026, 10, 31), date(2026, 11, 30)], ["6100", 40, 70.25]],
    "with a total": [["Account", "2026-10", "2026-11", "Total"], ["6100", 40, 70.25, 110.25]],
    "with words": [["Account", "Actual Oct 2026", "Actual Nov 2026"], ["6100", 40, 70.25]],
    "with underscores": [["Account", "cost_october_2026", "cost_nov_2026"], ["6100", 40, 70.25]],
    "pairs": [["Account", "Oct-26 Dr", "Oct-26 Cr", "Nov-26 Dr", "Nov-26 Cr"], PAIR],
    "pairs below the accounts' header": [
        ["Account", "Oct 2026", None, "Nov 2026", None],
        [None, "Debit", "Credit", "Debit", "Credit"],
        PAIR,
    ],
    "pairs beside the accounts' header": [
        ["Trial balance"],
        [None, "Oct 2026", None, "Nov 2026", None],
        ["Account", "Debit", "Credit", "Debit", "Credit"],
        PAIR,
    ],
    "actual and budget": [
        [None, "Oct 2026", None, "Nov 2026", None],
        ["Account", "Actual", "Budget", "Actual", "Budget"],
        ["6100", 40, 1, 70.25, 2],
    ],
}


def offers(message):
    """Each setting that a message offers for a table's shape."""
    named = set(re.findall(r"\b(columns|header_rows|aggregate|constants) = ", message))
    return {name: offered(message, name)[name] for name in named}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("rows", BY_MONTH.values(), ids=BY_MONTH)
def test_a_column_or_a_pair_for_each_month(books, rows, suffix):
    path, heads = {"path": save(books.root / f"pl.{suffix}", rows).name}, "unit,value\nA,1\n"
    refusal = problem(monthly(books, pools=path))
    assert refusal.code == "column_missing"
    monthly(books, heads={OCTOBER: heads}, pools=path | offers(refusal.message))
    assert (cost(books, OCTOBER), cost(books)) == (40, 70.25)


def test_repeated_debits_under_months_are_not_read_from_the_first(books):
    tb, sides = (
        BY_MONTH["pairs beside the accounts' header"],
        {"debit": "Debit", "credit": "Credit"},
    )
    refusal = problem(monthly(books, tb, pools={"columns": sides}))
    assert refusal.code == "column_repeated"
    assert cost(monthly(books, tb, pools=offers(refusal.message))) == 70.25


@pytest.mark.parametrize(
    ("heads", "columns"),
    [
        ("unit,FTE Oct-26,FTE Nov-26\nA,1,3\nB,1,1\n", {}),
        ("Name,Team\np,A\nq,A\nr,B\ns,A\n", {"unit": "Team"}),
    ],
    ids=["by month", "a staff list"],
)
def test_a_driver(books, heads, columns):
    settings = offers(problem(monthly(books, heads=heads)).message)
    settings["columns"] |= columns
    assert charges(monthly(books, heads=heads, driver=settings)) == {"A": 900, "B": 300}


@pytest.mark.parametrize("header", ["Date,USD,JPY", "Date,EUR/USD,EUR/JPY", "date,EURUSD,EURJPY"])
def test_rates_with_a_column_for_each_currency(books, header):
    rates = f"{header}\n2026-11-30,1.25,200\n"
    told = with_rates(books, rates).preview().problems[0].message
    settings = offers(told)
    settings["columns"] |= offered(told, "rate")
    assert yen(with_rates(books, rates, **settings).preview()) == 160_000


def test_rates_that_do_not_name_their_base(books):
    rates = "period,to,rate\n2026-11,USD,1.25\n2026-11,JPY,200\n"
    told = with_rates(books, rates).preview().problems[0].message
    assert yen(with_rates(books, rates, **offered(told, "constants")).preview()) == 160_000


@pytest.mark.parametrize("unquoted", ["", ".", "N/A"])
def test_a_day_without_a_rate_counts_only_where_days_are_joined(books, unquoted):
    rates = f"period,rate\n2026-11-25,140\n2026-11-26,{unquoted}\n2026-11-27,160\n"
    pair = {"from": "USD", "to": "JPY"}
    assert yen(with_rates(books, rates, constants=pair, aggregate="mean").preview()) == 150_000
    assert with_rates(books, rates, constants=pair).preview().status == "refused"


def test_a_mean_does_not_blend_two_rates_of_one_day(books):
    rates = "period,kind,rate\n2026-11-25,mid,140\n2026-11-25,sell,190\n2026-11-27,mid,160\n"
    settings = {"constants": {"from": "USD", "to": "JPY"}, "aggregate": "mean"}
    refusal = problem(with_rates(books, rates, **settings))
    assert "row 3: row 2 has another rate for the same currencies and day" in refusal.message
    books = with_rates(books, rates, ignore_rows=[{"kind": "sell"}], **settings)
    assert yen(books.preview()) == 150_000
