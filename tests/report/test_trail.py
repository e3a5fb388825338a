"""The report of a project with a trial balance, drivers and a cascade."""

import random
from decimal import Decimal

import pytest

import tieout
from tests.support.networks import TEXTBOOK, write
from tests.support.projects import PERIOD
from tests.support.report_files import Page, figure, reported, sheet
from tests.support.saved_files import save
from tests.support.trails import NOVEMBER, group

RESTATE = {"restate": True, "reason": "late invoice"}
LATE = [["6100", "1900.00"], *NOVEMBER[1:]]


def test_the_trial_balance_is_bridged_to_the_pools_from_the_ledger_alone(books):
    group(books).close()
    for file in books.root.glob("*.csv"):
        file.unlink()
    files = tieout.open(books.root).report(PERIOD)
    page = Page(files.page)
    assert page.rows("trial-balance")[1:] == [
        ["HR", "1", "900.00", "500.00", "400.00", "400.00"],
        ["IT", "3", "1,840.50", "1,070.00", "770.50", "770.50"],
        ["In a pool", "4", "2,740.50", "1,570.00", "1,170.50", "1,170.50"],
        ["Ignored", "1", "−2,000.00", "−1,500.00", "−500.00", ""],
        ["Unmapped", "1", "12.34", "0.00", "12.34", ""],
        ["Trial balance, USD", "6", "752.84", "70.00", "682.84", ""],
    ]
    assert page.row("unmapped", "8800") == ["tb 2026-11.csv, row 6", "12.34"]
    rows, (total,) = sheet(files.workbook, "Trial balance")
    parts = [total[name] for name in ("In a pool", "Ignored", "Unmapped", "Movement")]
    assert parts == [1170.5, -500, 12.34, 682.84]
    assert rows[0]["Rows"] == "tb 2026-11.csv, row 4 and 1 more"


def test_the_bridge_keeps_currencies_apart_and_says_what_it_could_not_read(books):
    group(books, "movement", method=None)
    rows = [["6100", "5", "usd"], ["6200", "700", "JPY"], ["1000", "0.125", ""], ["1001", "x", ""]]
    save(books.root / "tb 2026-11.csv", [["account", "total", "currency"], *rows])
    page = reported(books)
    assert page.row("trial-balance", "Trial balance, JPY")[:2] == ["1", "700"]
    assert page.row("trial-balance", "Trial balance, USD")[:2] == ["3", "5.125"]
    assert "could not be read in 1 row" in page.text("trial-balance")


def test_the_bridge_shows_what_a_partial_close_or_restatement_has_not_posted(books):
    page = reported(group(books, method=None), pools=("IT",))
    assert page.row("trial-balance", "HR")[3:] == ["400.00", "not posted", "400.00"]
    assert page.row("trial-balance", "Trial balance, USD")[3] == "682.84"
    assert reported(books).row("trial-balance", "In a pool")[3:] == ["1,170.50", "1,170.50"]
    group(books, method=None, november=[*LATE, ["6201", "5.00"]])
    page = reported(books, pools=("HR",), **RESTATE)
    assert page.row("trial-balance", "IT")[3:] == ["870.50", "770.50", "100.00"]
    assert "posted from other figures" in page.text("trial-balance")


def test_a_run_that_is_refused_for_its_extract_still_has_the_bridge(books):
    group(books)
    toml = books.root / "tieout.toml"
    toml.write_text(toml.read_text().replace('HR = "62*"', 'HR = ["62*", "6120"]'))
    page = reported(books)
    assert "refused" in page.text("verdict")
    assert page.row("trial-balance", "In doubt") == ["1", "40.50", "0.00", "40.50"]
    assert page.row("trial-balance", "Trial balance, USD")[-1] == "682.84"


def test_own_costs_count_once_and_received_lines_are_not_final(books):
    write(books, TEXTBOOK, period="2026-10").close("2026-10")
    page = reported(write(books, TEXTBOOK))
    assert "USD 240,000.00 in 3 pools" in page.text("verdict")
    assert page.row("tie-out", "Own costs USD")[0] == "240,000.00"
    assert page.row("cascade", "HR") == ["80,000.00", "11,056.91", "27,317.07", "63,739.84", "0.00"]
    own, received, to_pools, final, _ = page.row("cascade", "Total USD")
    assert (own, final, received) == ("240,000.00", "240,000.00", to_pools)
    _, *charges, total = page.rows("charges")
    assert total[:3] == ["Total USD", "240,000.00", "240,000.00"]
    assert {row[0] for row in charges} == {"Machining", "Assembly"}
    assert [sum(figure(row[at]) for row in charges) for at in (2, 3)] == [240_000, 240_000]
    assert "DP to HR: 11,056.91" in page.text("flow")
    workbook = page.path.with_suffix(".xlsx")
    assert sheet(workbook, "Summary")[1][0]["Own cost"] == 240_000
    assert sheet(workbook, "Cascade")[1][0]["Final charges"] == 240_000
    assert sheet(workbook, "Flows")[1][0]["Amount"] == float(figure(received))
    assert {row["Received by"] for row in sheet(workbook, "Journal")[0]} == {None, *TEXTBOOK}


def test_a_late_invoice_changes_the_total_by_its_own_amount(books):
    group(books).close()
    refused = reported(group(books, november=LATE))
    assert "allocated: USD +100.00" in refused.text("proposed")
    assert refused.row("trial-balance", "IT")[-1] == "870.50"
    assert refused.row("cascade", "Total USD")[0] == "1,270.50"
    assert "allocated: USD +100.00" in reported(books, **RESTATE).text("postings")


def test_drivers_stand_in_for_the_model_and_left_out_lines_are_listed(books):
    actuals = [[PERIOD, "HR", *row] for row in (("A", 30), ("B", 400), ("IT", 20))]
    save(books.root / "actuals.csv", [["period", "pool", "unit", "amount"], *actuals])
    page = reported(group(books, method="step_down", inputs='actuals = "actuals.csv"'))
    assert page.row("tie-out", "HR warning")[1] == "1,623 heads, as of 2026-09"
    assert "Model" not in page.text() and "model's sum" not in page.text("tie-out")
    assert not page.text("trends")
    assert page.rows("left-out")[1:] == [
        ["HR", "HR", "itself", "step_down", "heads.csv, row 5", "30"],
        ["HR", "IT", "IT", "step_down", "heads.csv, row 6", "71"],
        ["IT", "IT", "itself", "step_down", "heads.csv, row 6", "71"],
    ]
    # HR's 413.98 goes 31.37 to A and 382.61 to B, and its actual for IT is no part of it.
    assert page.row("accuracy", "HR")[1:] == ["2", "–", "4.36%", "driver"]
    assert "no line" not in page.text("accuracy")
    workbook = page.path.with_suffix(".xlsx")
    assert len(sheet(workbook, "Left out")[0]) == 3
    assert sheet(workbook, "Summary")[0][0]["Driver"] == "1,623 heads, as of 2026-09"


def test_the_models_sum_is_of_the_models_pools_alone(books):
    save(books.root / "heads.csv", [["unit", "value"], ["A", 1], ["B", 2]])
    books.month({"IT": (100, {"A": 60, "B": 41}), "HR": (30, {})})
    driver = '[drivers]\nheads = "heads.csv"\n[stacks.people]\npools = ["HR"]\ndriver = "heads"'
    page = reported(books.configure(driver))
    assert page.row("tie-out", "HR")[:2] == ["30.00", "3 heads"]
    assert page.row("tie-out", "Total USD")[:3] == [
        "130.00",
        "101.00 and by drivers 30.00",
        "+1.00",
    ]
    assert "HR" not in page.text("trends") and not page.text("cascade")


def test_a_charge_to_a_pool_that_is_yet_to_close_is_not_final(books):
    chain = {"FAC": (900, {"IT": 1, "A": 2}), "IT": (5, {"A": 1})}
    page = reported(write(books, chain), pools=("FAC",))
    assert page.row("cascade", "FAC") == ["900.00", "0.00", "300.00", "600.00", "0.00"]
    assert "IT would receive" in page.text("cascade")
    assert "FAC to Pools not in this report: 300.00" in page.text("flow")


@pytest.mark.parametrize(
    "network", [{"A": (0, {"U": 1})}, {"A": (5, {"B": 1}), "B": (-5, {"U": 1})}]
)
def test_a_cascade_with_no_final_charge(books, network):
    assert reported(write(books, network)).row("cascade", "Total USD")[3] == "0.00"


def test_the_diagram_groups_small_pools_and_units_and_loses_nothing(books):
    draw, pools = random.Random(3), [f"<P{n}>" for n in range(220)]
    units = [f"U{n}" for n in range(300)]
    network = {
        pool: (
            draw.randint(-50, 900),
            {to: draw.randint(1, 9) for to in draw.sample(pools, 3) + draw.sample(units, 5)},
        )
        for pool in pools
    }
    page = reported(write(books, network))
    assert "210 other pools" in page.text("flow") and "<P" in page.text("flow")
    html = page.path.read_text()
    links = [each.partition("</title>") for each in html.split('"><title>')[1:]]
    bands = [
        figure(title)
        for title, _, rest in links
        if rest.lstrip().startswith('<path class="link') and "arrow" not in rest[:40]
    ]
    assert len(bands) <= 11 * 12
    assert sum(bands) == Decimal(sum(own for own, _ in network.values()))
    assert figure(page.row("cascade", "Total USD")[3]) == sum(bands)


def test_unread_columns_and_actuals_without_a_line_are_noted(books):
    lines = [{"pool": "IT", "unit": unit, "amount": 50.0, "run_note": "x"} for unit in "AB"]
    actuals = [[PERIOD, "IT", unit, 50] for unit in ("A", "Bee")]
    save(books.root / "actuals.csv", [["period", "pool", "unit", "amount"], *actuals])
    books.rows(lines, [{"pool": "IT", "total": 100}]).configure(inputs='actuals = "actuals.csv"')
    page = reported(books)
    assert "Columns of the allocations that were not read: run_note." in page.text("evidence")
    assert "no line for the actuals of Bee (actuals.csv, row 3)" in page.text("accuracy")
    rows, _ = sheet(page.path.with_suffix(".xlsx"), "Evidence")
    assert {row["Item"]: row["Value"] for row in rows}["Not read (allocations)"] == "run_note"
