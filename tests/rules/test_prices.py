"""Prices and true-ups."""

from datetime import UTC, datetime

import pandas as pd
import pytest
from typer.testing import CliRunner

import tieout
from tests.support.projects import outcomes, said
from tests.support.years import (
    APRIL,
    FEBRUARY,
    JANUARY,
    MARCH,
    YEAR,
    Year,
    charges,
    move_a_cent,
    reperformed,
)
from tieout.close.locking import lock
from tieout_flows.cli import app
from tieout_flows.schedule.agenda import Agenda

HOURS = {"A": 500, "B": 400, "C": 800}
EVEN = {"A": 1, "B": 1, "C": 1}
SAME = {("same", "")}


@pytest.mark.parametrize(
    ("price", "total", "hours", "expected"),
    [
        ("60.00", 105_400, HOURS, {"A": 30_000, "B": 24_000, "C": 48_000, "recovery": 3_400}),
        (
            "300.00",
            605_000,
            {"A": 600, "B": 400, "C": 1000},
            {"A": 180_000, "B": 120_000, "C": 300_000, "recovery": 5_000},
        ),
        ("0.005", 1, {"A": 1, "B": 3}, {"A": 0.01, "B": 0.02, "recovery": 0.97}),
        ("60.00", 100, {"A": 10}, {"A": 600, "recovery": -500}),
        ("60.00", 100, {"A": 0}, {"recovery": 100}),
    ],
)
def test_each_line_is_its_price_and_the_rest_is_recovery(books, price, total, hours, expected):
    assert Year(books, f'price = "{price}"').close(JANUARY, total, hours) == expected
    assert reperformed(books) == SAME


def test_recovery_is_labelled_by_its_side(books):
    year = Year(books, 'price = "1"').month(JANUARY, {"IT": 5, "HR": 1}, EVEN)
    lines = books.preview(JANUARY).lines.query("kind == 'recovery'")

    assert lines[["pool", "account", "reason"]].to_numpy().tolist() == [
        ["HR", "7980", "Over-recovery"],
        ["IT", "7980", "Under-recovery"],
    ]
    assert year.month(FEBRUARY, 5, {}).refusal(FEBRUARY).code == "priced_driver_missing"


def test_a_true_up_each_period_leaves_no_recovery(books):
    year = Year(books, 'price = "60.00"\ntrue_up = "period"')
    assert year.close(JANUARY, 105_400, HOURS) == {"A": 31_000, "B": 24_800, "C": 49_600}


def test_a_true_up_shares_the_year_so_far(books):
    year = Year(books, 'true_up = "period"')

    assert year.close(JANUARY, 2200, {"A": 1000}) == {"A": 2200}
    assert year.close(FEBRUARY, 1100, {"B": 100}) == {"A": 800, "B": 300}
    assert reperformed(books) == SAME


@pytest.mark.parametrize(
    ("stack", "expected"), [('true_up = "period"', [400, 400, 400]), ("", [400.08, 399.96, 399.96])]
)
def test_a_true_up_makes_the_odd_cents_fair(books, stack, expected):
    year = Year(books, stack)
    for period in YEAR:
        year.close(period, 100, EVEN)
    assert list(year.so_far().values()) == expected


def quarter(books, true_up="quarter", **more):
    year = Year(books, f'price = "10"\ntrue_up = "{true_up}"', **more)
    year.close(JANUARY, 100, {"A": 6, "B": 2})
    year.close(FEBRUARY, 100, {"A": 2, "B": 2})
    return year.month(MARCH, 100, {"A": 2, "B": 6})


def test_a_quarter_takes_its_recovery_back(books):
    year = quarter(books)

    assert year.so_far() == {"A": 80, "B": 40, "recovery": 80}
    assert year.close(MARCH) == {"A": 70, "B": 110, "recovery": -80}
    assert year.so_far() == {"A": 150, "B": 150}
    assert year.close(APRIL, 100, {"A": 1}) == {"A": 10, "recovery": 90}
    assert books.close(MARCH).status == "unchanged"
    assert reperformed(books) == SAME


def test_a_pool_without_a_row_is_trued_up_all_the_same(books):
    year = quarter(books).month(MARCH, {"HR": 0}, {"A": 0})

    assert year.close(MARCH) == {"A": 53.33, "B": 26.67, "recovery": -80}
    assert books.close(MARCH).status == "unchanged"
    assert reperformed(books) == SAME


def test_a_missing_period_is_refused_until_it_is_locked_on_the_record(books):
    year = Year(books, 'true_up = "quarter"')
    year.close(JANUARY, 100, EVEN)
    problem = year.month(MARCH, 200, EVEN).refusal(MARCH)

    assert (problem.code, problem.pool) == ("true_up_period_missing", "IT")
    assert FEBRUARY in problem.message
    lock(books.project, FEBRUARY, "nothing was spent", incomplete=True)
    assert sum(year.close(MARCH).values()) == 200


def test_the_sums_start_with_the_first_posted_period(books):
    year = Year(books, 'true_up = "quarter"').month(JANUARY, 900, {"C": 1})
    year.close(FEBRUARY, 100, {"A": 1})
    assert year.close(MARCH, 300, {"B": 1}) == {"A": 100, "B": 200}


def test_a_true_up_that_is_added_later_takes_in_what_stands(books):
    year = Year(books)
    year.close(JANUARY, 100, {"A": 1})
    year.configure('true_up = "period"')
    assert year.close(FEBRUARY, 300, {"B": 1}) == {"A": 100, "B": 200}


@pytest.mark.parametrize(
    "change",
    [
        'stacks.default.exclude = { unit = ["B"] }',
        "stacks.default.true_up = false",
        'pools.IT.source = { unit = "Z" }',
    ],
)
def test_a_rule_changes_only_after_a_true_up(books, change):
    year = quarter(books)
    stack = 'price = "10"\ntrue_up = "quarter"'
    year.configure(stack, f'[[changes]]\nfrom = "{MARCH}"\n{change}')
    assert year.refusal(MARCH).code == "true_up_rule_changed"

    year.configure(stack, f'[[changes]]\nfrom = "{APRIL}"\n{change}')
    year.close(MARCH)
    for period in YEAR[3:6]:
        year.close(period, 100, {"A": 10})
    assert year.so_far() == {"A": 450, "B": 150}


def test_the_next_true_up_takes_up_a_restatement(books):
    year = quarter(books)
    year.close(MARCH)
    year.restate(JANUARY, 400)

    assert books.close(MARCH).status == "unchanged"
    assert lock(books.project, MARCH)
    for period in YEAR[3:6]:
        year.close(period, 100, {"A": 1, "B": 1})
    assert year.so_far() == {"A": 450, "B": 450}
    assert reperformed(books) == SAME


def test_a_true_up_that_is_restated_anyway_starts_from_the_ledger(books):
    year = quarter(books)
    year.close(MARCH)
    year.restate(JANUARY, 400)
    year.restate(MARCH, 200)
    assert year.so_far() == {"A": 350, "B": 350}


def last_quarter(books):
    year = Year(books, 'price = "10"\ntrue_up = "quarter"')
    for period in YEAR[9:]:
        year.close(period, 100, {"A": 1, "B": 3})
    return year


def test_the_last_true_up_of_the_year_goes_stale(books):
    year = last_quarter(books)
    year.restate("2026-10", 200)

    with pytest.raises(tieout.Refused, match="true-up of IT, in 2026-12, is stale"):
        lock(books.project, "2026-12")
    (step,) = Agenda(books.project, None, datetime.now(UTC)).true_ups()
    assert "tieout close 2026-12 --restate" in step.action.headline
    assert books.preview("2026-12").changes.causes == {"IT": ["the year's earlier periods"]}

    year.restate("2026-12")
    assert year.so_far() == {"A": 100, "B": 300}
    assert Agenda(books.project, None, datetime.now(UTC)).true_ups() == []
    assert lock(books.project, "2026-12")


def test_a_correction_in_the_next_year_shows_the_locked_true_up_stale(books):
    year = last_quarter(books)
    lock(books.project, "2026-12")
    year.close("2027-01", 100, {"A": 1})
    year.restate("2026-11", 200, book_in="2027-01")

    with pytest.raises(tieout.Refused, match="2026-12 --restate --book-in"):
        lock(books.project, "2027-01")


def test_a_previewed_backfill_gives_the_ids_of_the_closes(books):
    year = Year(books, 'price = "10"\ntrue_up = "quarter"')
    for at, period in enumerate(YEAR[:4]):
        year.month(period, 100 + at, {"A": at, "B": 2})
    previewed = tieout.open(books.root).backfill(JANUARY, APRIL, preview=True)

    assert [each.id for each in previewed] == [books.close(each).id for each in YEAR[:4]]


def test_a_backfill_on_dask_gives_what_closes_in_order_give(books, prefect_server):
    year = quarter(books).month(APRIL, 100, EVEN)
    assert books.run("backfill", JANUARY, APRIL, "--workers", 1).exit_code == 0
    assert year.so_far() == {"A": 160, "B": 160, "C": 10, "recovery": 70}


def adjustment_year(books, stack):
    year = Year(books, stack, inputs='calendar = "calendar.csv"')
    text = (
        CliRunner().invoke(app, ["calendar", "2026", "--pattern", "4-4-5", "--adjustment"]).stdout
    )
    year.write("calendar.csv", text).close("2026-P12", 100, {"A": 1, "B": 3})
    return year


def test_an_adjustment_period_adds_no_use(books):
    year = adjustment_year(books, 'price = "10"\ntrue_up = "year"')

    assert year.close("2026-P13", 40, {"A": 99}) == {"A": 10, "B": 30}
    year.restate("2026-P12", 200)
    with pytest.raises(tieout.Refused, match="in 2026-P13, is stale"):
        lock(books.project, "2026-P13")
    assert reperformed(books) == SAME


def test_an_adjustment_period_with_a_price_alone_is_all_recovery(books):
    assert adjustment_year(books, 'price = "10"').close("2026-P13", 40) == {"recovery": 40}


@pytest.mark.parametrize(
    ("stack", "tables", "reason"),
    [
        ('price = "1"\nround_to = "1.00"', "", "has its own rounding"),
        ('true_up = "year"\nsites = [{ site = "shares" }, { site = "plug" }]', "", "or plug"),
        ("", '[stacks.b]\npools = ["X"]\nprice = "1"\ndriver = { hours = 1 }', "name one `driver`"),
        ("", '[stacks.b]\npools = ["X"]\ntrue_up = "year"', "name one `driver`"),
    ],
)
def test_what_cannot_go_with_a_price_is_refused_with_its_reason(books, stack, tables, reason):
    with pytest.raises(tieout.UsageError, match=reason):
        Year(books, stack, tables).books.preview(JANUARY)


def test_a_priced_pool_is_refused_in_a_loop_and_closes_in_a_step_down(books):
    sources = '[pools]\nIT.source.unit = "IT"\nHR.source.unit = "HR"\n[cascade]\n'
    year = Year(books, 'true_up = "period"', sources + 'method = "reciprocal"')
    year.month(JANUARY, {"IT": 100, "HR": 50}, {"IT": 1, "HR": 1, "A": 2})
    assert "its stack has `price` or `true_up`" in said(books.preview(JANUARY).problems)

    year.configure('true_up = "period"', sources + 'method = "step_down"\norder = ["IT", "HR"]')
    assert year.close(JANUARY) == {"A": 150, "HR": 33.33}


def test_frames_take_a_price():
    lines = tieout.reconcile(
        pools=pd.DataFrame({"pool": ["IT"], "total": [105_400]}),
        drivers={"hours": pd.DataFrame({"unit": [*HOURS], "value": [*HOURS.values()]})},
        currency="USD",
        stack={"driver": "hours", "price": "60", "true_up": "period"},
    )
    assert charges(lines) == {"A": 31_000, "B": 24_800, "C": 49_600}


@pytest.mark.parametrize(
    ("period", "rows", "check"),
    [
        (FEBRUARY, [0, 1], "prices_applied"),
        (MARCH, [0, 1], "year_trued_up"),
        (MARCH, [0, 2], "year_recovered"),
    ],
)
def test_a_cent_in_the_wrong_line_is_caught(books, monkeypatch, period, rows, check):
    quarter(books).month(FEBRUARY, 101)
    move_a_cent(monkeypatch, *rows)
    assert outcomes(books.preview(period).checks)[check] == "failed"


def half_year(books):
    year = quarter(books)
    year.close(MARCH)
    for period in YEAR[3:6]:
        year.month(period, 100, {"A": 1, "B": 1})
    return year


def test_a_true_up_that_a_later_one_has_overtaken_is_not_done_twice(books):
    year = half_year(books)
    books.reverse(MARCH, "why")
    for period in YEAR[3:6]:
        year.close(period)

    assert year.close(MARCH) == {"A": 20, "B": 60, "recovery": 20}
    assert books.close(MARCH).status == "unchanged"
    for period in YEAR[6:9]:
        year.close(period, 100, {"A": 1, "B": 1})
    assert year.so_far() == {"A": 450, "B": 450}
    assert reperformed(books) == SAME


def test_a_true_up_that_a_later_one_counted_on_is_posted_again(books):
    year = half_year(books)
    for period in YEAR[3:6]:
        year.close(period)
    books.reverse(MARCH, "why")
    year.close(MARCH)
    assert year.so_far() == {"A": 300, "B": 300}


def test_a_rule_that_moves_no_line_can_be_restated(books):
    year = quarter(books)
    year.close(MARCH)
    year.close(APRIL, 100, {"A": 1})
    change = f'[[changes]]\nfrom = "{APRIL}"\nstacks.default.exclude.unit = ["B"]'
    year.configure('price = "10"\ntrue_up = "quarter"', change).month("2026-05", 100, {"A": 2})

    assert year.refusal("2026-05").code == "true_up_rule_changed"
    year.restate(APRIL)
    assert year.close("2026-05") == {"A": 20, "recovery": 80}


@pytest.mark.parametrize("is_reversed_first", [False, True])
@pytest.mark.parametrize("taken_up_in", [6, 9])
def test_a_correction_that_a_later_true_up_took_up_is_not_charged_again(
    books, taken_up_in, is_reversed_first
):
    year = half_year(books)
    for period in YEAR[3:taken_up_in]:
        if period == YEAR[taken_up_in - 1]:
            year.restate(FEBRUARY, 200)
        year.close(period, 100, {"A": 1, "B": 1})
    if is_reversed_first:
        books.reverse(MARCH, "why")
    year.restate(MARCH, 140)

    each = (100 * taken_up_in + 140) / 2
    assert year.so_far() == {"A": each, "B": each}
    assert books.close(MARCH).status == "unchanged"
    assert reperformed(books) == SAME


def test_periods_that_are_restated_in_order_are_each_trued_up_afresh(books):
    year = half_year(books)
    for period in YEAR[3:6]:
        year.close(period)
    year.restate(FEBRUARY, 200)
    year.restate(MARCH, 140)
    assert year.so_far() == {"A": 370, "B": 370}
