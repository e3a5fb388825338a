"""Statements that agree with the general ledger, and say why a charge changed."""

import csv
import io
import shutil

import pytest
from typer.testing import CliRunner

import tieout
from tests.support import groups
from tests.support.extracts import DYNAMICS, SHARES, STEP_DOWN, by_centre, posted
from tests.support.projects import PERIOD
from tests.support.report_files import Page, sheet
from tests.support.years import FEBRUARY, JANUARY, MARCH, Year
from tieout_flows.cli import app


def statement(books, *periods, **options):
    return tieout.open(books.root).statement(*periods, **options)


def figures(found, *names):
    """Some columns of minor units, by unit."""
    rows = found.rows.set_index("unit")[[f"{name}_minor" for name in names]]
    return {unit: row.tolist() for unit, row in rows.iterrows()}


def test_a_correction_counts_in_the_period_that_it_is_booked_in(books):
    year = Year(books)
    year.close(JANUARY, 100, {"A": 1, "B": 3})
    year.close(FEBRUARY, 200, {"A": 1, "B": 3})
    year.restate(JANUARY, 140, book_in=FEBRUARY)
    journal = tieout.read_journal(books.root)
    booked = journal[journal["unit"] == "A"].groupby("booked_in")["posted_minor"].sum()

    found = statement(books, FEBRUARY)
    assert figures(found, "posted", "corrections", "ledger")["A"] == [5000, 1000, booked[FEBRUARY]]
    assert "In the general ledger60.00" in Page(found.pages["A"]).text()
    earlier = figures(statement(books, JANUARY), "posted", "booked_later", "ledger")
    assert earlier["A"] == [3500, 1000, booked[JANUARY]]


def test_a_units_own_use_is_told_from_that_of_others(books):
    year = Year(books)
    year.close(JANUARY, 1200, {"A": 10, "B": 10, "C": 20})
    year.close(FEBRUARY, 1200, {"A": 10, "B": 10, "C": 10})

    found = statement(books, FEBRUARY)
    assert figures(found, "from_pool", "from_own_use", "from_others_use") == {
        "A": [0, 0, 10_000],
        "B": [0, 0, 10_000],
        "C": [0, -20_000, 0],
    }
    assert "others' use" in Page(found.pages["A"]).text()


def test_a_price_and_a_true_up_are_causes_of_their_own(books):
    change = f'[[changes]]\nfrom = "{FEBRUARY}"\nstacks.default.price = "12"'
    year = Year(books, 'price = "10"\ntrue_up = "quarter"', change)
    year.close(JANUARY, 100, {"A": 5})
    year.close(FEBRUARY, 900, {"A": 6})
    year.close(MARCH, 100, {"A": 6})
    causes = ("from_pool", "from_own_use", "from_steps")

    assert figures(statement(books, FEBRUARY), *causes) == {"A": [1200, 1000, 0]}
    assert figures(statement(books, MARCH), *causes) == {"A": [0, 0, 90_600]}


def test_five_weeks_against_four_are_pointed_out(books):
    year = Year(books, inputs='calendar = "calendar.csv"')
    calendar = CliRunner().invoke(app, ["calendar", "2026", "--pattern", "4-4-5"]).stdout
    for period in ("2026-P01", "2026-P02", "2026-P03"):
        year.write("calendar.csv", calendar).close(period, 100, {"A": 1})

    assert "5 weeks" in Page(statement(books, "2026-P03").pages["A"]).text()
    assert "weeks" not in Page(statement(books, "2026-P02").pages["A"]).text()


def test_a_successors_year_includes_its_predecessors_and_says_where_it_starts(books):
    year = Year(books, inputs='units = "units.csv"')
    year.write("units.csv", f"unit,until,successor_unit\nA,,\nB,{FEBRUARY},A\n")
    year.close(FEBRUARY, 100, {"A": 1, "B": 3})
    year.close(MARCH, 110, {"A": 4})

    found = statement(books, MARCH)
    assert figures(found, "posted", "before", "year") == {"A": [11_000, 10_000, 21_000]}
    text = Page(found.pages["A"]).text()
    assert "include the charges of B" in text
    assert "since February 2026" in text


def test_a_statement_says_which_costs_a_charge_is_made_of_and_which_rose(books):
    posted(by_centre(books, DYNAMICS, SHARES + STEP_DOWN, "2026-10"), "2026-10")
    dearer = DYNAMICS | {"FIN": (DYNAMICS["FIN"][0] | {"6300": 5000}, DYNAMICS["FIN"][1])}
    posted(by_centre(books, dearer, SHARES + STEP_DOWN))

    found = statement(books, PERIOD)
    rows, _ = sheet(found.workbook, "By account")
    assert [(r["Account"], r["Charged"], r["Change"]) for r in rows if r["Unit"] == "PCK"] == [
        ("6100", 92.25, 0),
        ("6200", 5725, 0),
        ("6300", 1750, 350),
    ]
    assert "+350.00" in Page(found.pages["PCK"]).row("accounts-USD", "6300")


def test_a_budget_is_worked_out_from_the_years_start_and_never_posted(books, tmp_path):
    year = Year(books, 'true_up = "period"')
    year.month(JANUARY, 100, {"A": 1}).month(FEBRUARY, 300, {"B": 1})
    budget = shutil.copytree(books.root, tmp_path / "budget")
    year.close(JANUARY, 100, {"A": 1})
    year.close(FEBRUARY, 500, {"B": 1})

    found = statement(books, FEBRUARY, against=budget / "tieout.toml")
    assert figures(found, "posted", "against", "year", "year_against") == {
        "A": [20_000, 10_000, 30_000, 20_000],
        "B": [30_000, 20_000, 30_000, 20_000],
    }
    causes = figures(found, "from_pool", "from_share", "from_steps", "from_rates")
    assert [sum(each) for each in causes.values()] == [10_000, 10_000]
    words = ("statement", FEBRUARY, "--against", budget / "tieout.toml", "--format", "csv")
    assert list(csv.reader(io.StringIO(books.run(*words).stdout))) == [
        ["unit", "period", "pool", "currency", "posted", "against"],
        ["A", FEBRUARY, "IT", "USD", "200.00", "100.00"],
        ["B", FEBRUARY, "IT", "USD", "300.00", "200.00"],
    ]
    assert not (budget / "ledger").exists()


def test_a_budget_that_cannot_close_is_refused_with_its_own_place(books, tmp_path):
    year = Year(books).month(JANUARY, 100, {"A": 1})
    budget = shutil.copytree(books.root, tmp_path / "budget")
    (budget / "hours.csv").write_text(f"period,unit,value\n{JANUARY},A,many\n")
    year.close(JANUARY)

    with pytest.raises(tieout.Refused, match=r"(?s)budget.*hours\.csv, row 2"):
        statement(books, JANUARY, against=budget / "tieout.toml")


def test_statements_by_entity_give_the_figures_of_a_transfer_pricing_file(books):
    for period, cost in (("2026-10", 97_000), (PERIOD, 100_000)):
        posted(groups.write(books, {"IT": (cost, "US", groups.SHARES)}, period=period), period)

    found = statement(books, "2026-10", PERIOD, by="entity")
    about = ["provider", "receiver", "pool", "markup", "cost_minor", "markup_minor", "charge_minor"]
    assert found.intercompany[about].to_numpy().tolist() == [
        ["US", "JP", "IT", "5%", 3_858_763, 192_938, 4_051_701],
        ["US", "UK", "IT", "5%", 7_514_433, 375_722, 7_890_155],
    ]
    rows, _ = sheet(found.workbook, "Transfer pricing")
    assert [(row["Pool total"], bool(row["Basis"])) for row in rows] == [(197_000, True)] * 2
    assert "78,901.55" in Page(found.pages["UK"]).text()
    assert "40,517.01" not in Page(found.pages["UK"]).text()


@pytest.mark.parametrize("closes_march", [False, True])
def test_a_reversal_that_is_booked_later_counts_in_both_periods(books, closes_march):
    year = Year(books)
    year.close(FEBRUARY, 100, {"A": 1})
    books.reverse(FEBRUARY, "why", book_in=MARCH)
    if closes_march:
        year.close(MARCH, 70, {"A": 1})

    found = statement(books, FEBRUARY, MARCH)
    assert found.rows[["period", "posted_minor", "ledger_minor"]].to_numpy().tolist() == [
        [FEBRUARY, 0, 10_000],
        [MARCH, 7000 * closes_march, 7000 * closes_march - 10_000],
    ]
    assert "the general ledger shows 100.00" in Page(statement(books, FEBRUARY).pages["A"]).text()
