"""Explanations of blends, windows, balances, prices, true-ups and agreed amounts."""

from decimal import Decimal

import pytest

import tieout
from tests.rules.test_drivers import REVENUE, SALES, from_ledger
from tests.support.extracts import posted
from tests.support.years import FEBRUARY, JANUARY, MARCH, Year


def steps(found):
    return [(step.name, step.amount_micro / 10**8) for step in found.steps]


def test_a_blend_shows_its_parts_and_the_balances_behind_them(books):
    (books.root / "heads.csv").write_text("unit,value\nA,1\nB,3\n")
    driver = REVENUE + '[drivers.heads]\npath = "heads.csv"\n'
    posted(from_ledger(books, SALES, driver, "{ revenue = 1, heads = 3 }"), MARCH)
    for file in books.root.glob("*.csv"):
        file.unlink()

    found = tieout.open(books.root).explain(MARCH, "HQ", "A")
    assert [(each.driver, each.weight, each.value, each.whole) for each in found.blend] == [
        ("heads", 3, 1, 4),
        ("revenue", 1, 400, 500),
    ]
    assert [(each.account, each.value, each.row) for each in found.driver_rows] == [
        ("4000-A", 300, 3),
        ("4100-A", 100, 4),
    ]
    printed = books.run("explain", MARCH, "HQ", "A").stdout
    assert all(words in printed for words in ("heads.csv, row 2", "tb 2026-03.csv, row 4"))


def test_a_window_shows_its_periods(books):
    year = Year(books).month(JANUARY, 1, {"A": 2.5, "B": 1}).month(FEBRUARY, 10, {"A": 4, "B": 2})
    settings = books.root / "tieout.toml"
    settings.write_text(settings.read_text().replace('"hours.csv"', '"hours.csv", window = 2'))
    year.close(FEBRUARY)

    rows = tieout.open(books.root).explain(FEBRUARY, "IT", "A").driver_rows
    assert [(row.period, row.value) for row in rows] == [(JANUARY, Decimal("2.5")), (FEBRUARY, 4)]


def test_a_price_and_its_true_up_are_steps(books):
    year = Year(books, 'price = "10"\ntrue_up = "quarter"')
    year.close(FEBRUARY, 100, {"A": 6, "B": 2})
    year.close(MARCH, 100, {"A": 2, "B": 6})

    found = tieout.open(books.root).explain(MARCH, "IT", "A")
    assert steps(found) == [("Driver, through price", 20), ("True-up", 40), ("Rounding", 40)]
    assert "With 60.00 already posted, that leaves 40.00." in " ".join(found.reasons)


def test_an_agreed_amount_shows_its_reason_and_what_it_did_to_the_others(books):
    year = Year(books, inputs='overrides = "agreed.csv"')
    year.write("agreed.csv", f"period,pool,unit,amount,reason\n{JANUARY},IT,A,100,Board minute 7\n")
    year.close(JANUARY, 1000, {"A": 40, "B": 36, "C": 24})
    opened = tieout.open(books.root)

    assert "(agreed.csv, row 2): Board minute 7" in " ".join(
        opened.explain(JANUARY, "IT", "A").reasons
    )
    assert steps(opened.explain(JANUARY, "IT", "B"))[:2] == [
        ("Driver, through shares", 360),
        ("Overrides", 540),
    ]


@pytest.mark.parametrize("given", ["--ref {0} --ref {1}", "--ref {0},{1}"])
def test_a_list_of_references_is_explained_in_its_order(books, given):
    Year(books).close(JANUARY, 100, {"A": 1, "B": 3})
    (entry,) = books.entries
    refs = [entry.reference(2), entry.reference(1)]

    found = books.json("explain", *given.format(*refs).split())
    assert [(each["line"]["ref"], each["line"]["posted"]) for each in found] == [
        (refs[0], "75.00"),
        (refs[1], "25.00"),
    ]
    assert [each.ref for each in tieout.open(books.root).explain(ref=refs)] == refs
    assert books.run("explain", "--ref", f"{refs[0]},{entry.reference(99)}").exit_code == 1
    assert "'oops' is not" in books.run("explain", "--ref", f"{refs[0]}, oops").stderr
