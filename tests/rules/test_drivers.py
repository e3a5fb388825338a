"""Blends, windows, and drivers from the ledger."""

import re

import pandas as pd
import pytest

import tieout
from tests.support.extracts import by_centre, posted
from tests.support.years import FEBRUARY, JANUARY, MARCH, Year, charges, reperformed

SALES = {"4000-A": -300, "4100-A": -100, "4000-B": -100}
REVENUE = '[drivers.revenue]\naccounts = ["4*"]\nreverse_sign = true\n'


def test_a_blend_is_the_mean_of_shares():
    only_a = pd.DataFrame({"unit": ["A"], "value": [100_000]})
    lines = tieout.reconcile(
        pools=pd.DataFrame({"pool": ["HQ"], "total": [10_000]}),
        drivers={
            "sales": pd.DataFrame({"unit": ["A", "B"], "value": 500_000}),
            "property": only_a,
            "payroll": only_a,
        },
        currency="USD",
        stack={"driver": {"sales": 1, "property": 1, "payroll": 1}},
    )
    assert charges(lines) == {"A": 8333.33, "B": 1666.67}


def from_ledger(books, sales=SALES, driver=REVENUE, stack='"revenue"', period=MARCH, **more):
    tables = f"{driver}\n[stacks.default]\ndriver = {stack}\n"
    by_centre(books, {"HQ": ({"6100": 1000 + int(period[-2:])}, {})}, tables, period, sales, **more)
    settings = books.root / "tieout.toml"
    settings.write_text(re.sub("(allocations|units) = .*", "", settings.read_text()))
    return books


def test_revenue_is_each_units_movement(books):
    from_ledger(books, period=JANUARY, figures="year_to_date")
    from_ledger(
        books,
        {"4000-A": -300, "4100-A": -200, "4000-B": -400},
        period=FEBRUARY,
        figures="year_to_date",
    )

    assert charges(posted(books, JANUARY).lines) == {"A": 800.8, "B": 200.2}
    assert charges(posted(books, FEBRUARY).lines) == {"A": 0.25, "B": 0.75}
    assert reperformed(books) == {("same", "")}


def test_the_balances_are_part_of_the_pools_identity(books):
    posted(from_ledger(books), MARCH)
    from_ledger(books, SALES | {"4000-A": -200, "4100-A": -200})
    assert books.preview(MARCH).changes.causes == {"HQ": ["its driver's balances"]}


def test_a_blend_takes_shares_after_its_filters(books):
    (books.root / "heads.csv").write_text("unit,value\nA,1\nB,1\nC,1\nZ,90\n")
    driver = REVENUE + '[drivers.heads]\npath = "heads.csv"\n'
    from_ledger(books, SALES, driver, '{ revenue = 1, heads = 3 }\nexclude.unit = ["Z"]')

    assert charges(posted(books, MARCH).lines) == {"A": 451.35, "B": 300.9, "C": 250.75}
    assert books.close(MARCH).status == "unchanged"
    assert reperformed(books) == {("same", "")}


@pytest.mark.parametrize(
    ("sales", "driver", "stack", "code", "place"),
    [
        ({"4000": -5, "4000-A": -1}, REVENUE, '"revenue"', "balance_without_unit", "row 3"),
        ({"4000-A": -5, "4000-B": 2}, REVENUE, '"revenue"', "driver_negative", "row 4"),
        ({"4000-A": 0}, REVENUE, "{ revenue = 1 }", "blend_part_zero", "row 3"),
        (SALES, REVENUE + "window = 2", '"revenue"', "driver_period_missing", FEBRUARY),
        ({}, REVENUE, '"revenue"', "driver_missing", "tb 2026-03.csv"),
        ({"8100-A": -1}, REVENUE.replace("4*", "8*"), '"revenue"', "account_posted_to", "8100-A"),
    ],
)
def test_a_faulty_driver_gets_its_place(books, sales, driver, stack, code, place):
    (problem,) = from_ledger(books, sales, driver, stack).preview(MARCH).problems
    assert (problem.code, place in problem.message) == (code, True)


def test_a_negative_balance_may_count_as_zero(books):
    from_ledger(books, {"4000-A": -5, "4000-B": 2}, REVENUE + 'negative = "zero"')
    assert charges(books.preview(MARCH).lines) == {"A": 1003}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("window = 2", {"B": 30, "C": 40}),
        ('window = "year"', {"A": 20, "B": 21.43, "C": 28.57}),
        ("lag = 1", {"B": 70}),
        ("window = 2, lag = 1", {"A": 33.79, "B": 36.21}),
    ],
)
def test_a_window_adds_its_periods(books, options, expected):
    year = (
        Year(books)
        .month(JANUARY, 1, {"A": 2.8})
        .month(FEBRUARY, 1, {"B": 3})
        .month(MARCH, 70, {"C": 4})
    )
    settings = books.root / "tieout.toml"
    settings.write_text(settings.read_text().replace('"hours.csv"', f'"hours.csv", {options}'))

    assert year.close(MARCH) == expected
    assert reperformed(books) == {("same", "")}
