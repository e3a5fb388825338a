"""Blends, windows, and drivers from the ledger."""

import re
from fractions import Fraction

import pandas as pd
import pytest

import tieout
from tests.example.trial_balances import trial_balance
from tests.support.extracts import by_centre, posted
from tests.support.projects import said
from tests.support.years import APRIL, FEBRUARY, JANUARY, MARCH, Year, charges, reperformed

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


def test_a_forgotten_sign_is_not_hidden_by_counting_negatives_as_zero(books):
    sales, driver = (
        {"4000-A": -900, "4000-B": 50},
        '[drivers.revenue]\naccounts = ["4*"]\nnegative = "zero"\n',
    )
    (problem,) = from_ledger(books, sales, driver).preview(MARCH).problems
    assert "set reverse_sign = true" in problem.message

    from_ledger(books, sales, driver + "reverse_sign = false")
    assert charges(books.preview(MARCH).lines) == {"B": 1003}


def test_a_drivers_patterns_are_judged_as_a_pools_are(books):
    driver = REVENUE.replace('"4*"', '"4000", "41OO"')
    warnings = from_ledger(books, SALES, driver).preview(MARCH).warnings
    assert 'matches "41OO" of revenue. Check the patterns in [drivers.revenue]' in said(warnings)

    from_ledger(books, {"4000-A": -1, "4000 Services-B": -2}, REVENUE.replace("4*", "4000"))
    assert "to `accounts` in [drivers.revenue]" in said(books.preview(MARCH).problems)


@pytest.mark.parametrize(
    "leaving_out",
    ['[cascade]\nmethod = "direct"', 'exclude.unit = ["HQ"]'],
    ids=["cascade", "filter"],
)
def test_a_line_that_is_left_out_takes_no_weight_from_its_driver(books, leaving_out):
    (books.root / "heads.csv").write_text("unit,value\nHQ,9\nA,0\nB,1\n")
    driver = REVENUE + '[drivers.heads]\npath = "heads.csv"\n'
    from_ledger(books, SALES, driver, f"{{ revenue = 1, heads = 1 }}\n{leaving_out}")

    assert charges(posted(books, MARCH).lines) == {"A": 401.2, "B": 601.8}
    blend = tieout.open(books.root).explain(MARCH, "HQ", "B").blend
    assert [(each.value, each.whole) for each in blend] == [(1, 1), (100, 500)]
    assert reperformed(books) == {("same", "")}

    (books.root / "heads.csv").write_text("unit,value\nHQ,9\nA,0\nB,0\n")
    assert [each.code for each in books.preview(MARCH).problems] == ["blend_part_zero"]


def test_a_window_that_the_period_before_lacks_gives_no_warning(books):
    driver = REVENUE + "window = 2"
    for period, times in ((FEBRUARY, 1), (MARCH, 2), (APRIL, 3), ("2026-05", 4)):
        sales = {account: times * amount for account, amount in SALES.items()}
        from_ledger(books, sales, driver, period=period, figures="year_to_date")
    result = books.preview(APRIL)
    assert (result.status, said(result.warnings)) == ("previewed", "")


def test_balances_in_other_currencies_are_converted_without_rounding(group):
    group.close("2026-P11")
    found = tieout.open(group.root).explain("2026-P11", "FINANCE", "UK", "2020")
    now, then = (trial_balance(group, "UK", each)["4000-2020"] for each in ("2026-P11", "2026-P10"))
    rates = pd.read_csv(group.root / "rates.csv", dtype=str).set_index(["period", "to"])["rate"]

    exact = Fraction(then - now) / Fraction(rates["2026-P11", "GBP"])
    assert [(row.amount, Fraction(row.value)) for row in found.driver_rows] == [
        (then - now, round(exact, 6))
    ]
