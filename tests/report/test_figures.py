"""The page's figures, against amounts worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from tests.support.projects import FIVE_UNITS
from tests.support.report_files import Page, figure, reported, sheet
from tests.support.years import Year
from tieout import report

THIRDS = {"IT": ("100.00", {"A": 33.33, "B": 33.33, "C": 33.33})}
EQUAL = '[stacks.default]\nsites = [{ site = "project", weights = "equal" }]'


def test_the_verdict_tie_out_and_bridge_of_a_posted_month(books, monkeypatch):
    monkeypatch.setenv("TIEOUT_USER", "controller")
    books.configure(EQUAL, top='timezone = "Asia/Tokyo"').month({"IT": (4812600, FIVE_UNITS)})
    page = reported(books)

    verdict = "November 2026 ties: USD 4,812,600.00 in 1 pool, posted by controller on"
    assert verdict in page.text("verdict")
    assert " JST." in page.text("verdict")
    assert page.row("tie-out", "IT") == [
        *("4,812,600.00", "4,812,617.31", "+17.31", "−17.31", "0.00", "<0.01% / 5%")
    ]
    assert not {"Plug", "Recovery", "Rounding differences"} & {*page.rows("tie-out")[0]}
    bridge = ["6900", "923,717.3100", "−3.4620", "+0.0020", "923,713.85", "+0.0020"]
    assert page.row("bridge", "BU-3") == bridge
    assert page.row("holdings", "IT")[1] == "project algebraic, over the reals"
    (entry,) = books.entries
    assert entry.hash in page.text("evidence")
    digest = books.project.ledger.posting(entry).record.files["pools"]["pools/2026-11.csv"]
    assert page.row("evidence", "pools") == ["pools/2026-11.csv", digest]
    assert 'weights = "equal"' in page.text("evidence")


def test_sites_plugs_and_odd_cents_each_have_their_column(books):
    books.configure("""
        [stacks.two]
        pools = ["TWO"]
        sites = [{ site = "penalty", strength = 0.5 }, { site = "project" }]
        [stacks.plugged]
        pools = ["PLUGGED"]
        sites = [{ site = "plug" }]
        [stacks.alone]
        pools = ["ALONE"]
        rounding = "half_up"
    """)
    pair = ("100.00", {"A": 50, "B": 51})
    page = reported(books.month({"TWO": pair, "PLUGGED": pair, "ALONE": THIRDS["IT"]}))

    # After the miss: the sites, the rounding of lines, the plug, rounding differences, difference.
    assert page.row("tie-out", "TWO")[3:5] == ["−1.00", "0.00"]
    assert page.rows("sites")[1:] == [["TWO", "penalty", "−0.50"], ["TWO", "project", "−0.50"]]
    assert page.row("tie-out", "PLUGGED")[2:8] == ["+1.00", "0.00", "0.00", "−1.00", "0.00", "0.00"]
    alone = ["−0.01", "+0.01", "−0.01", "0.00", "+0.01", "0.00"]
    assert page.row("tie-out", "ALONE")[2:8] == alone
    assert sum(map(figure, page.row("tie-out", "Total USD")[2:7])) == 0
    assert page.row("moves", "PLUGGED")[0] == "Plug"


def test_currencies_keep_their_decimals_and_are_never_added(books):
    totals = {"JPY": "1000", "KWD": "10.001", "CLF": "1.0001", "USD": "999999999999999.99"}
    books.rows(
        [
            {"pool": code, "unit": unit, "amount": float(total) / 2.001}
            for code, total in totals.items()
            for unit in "AB"
        ],
        [{"pool": code, "currency": code, "total": total} for code, total in totals.items()],
    )
    page = reported(books)

    for code, total in totals.items():
        assert page.row("tie-out", f"Total {code}")[0].replace(",", "") == total
    sums = [row[1:] for row in page.rows("bridge") if row[0] == "Total"]
    assert [row[3].replace(",", "") for row in sums] == [totals[code] for code in sorted(totals)]
    assert all(sum(map(figure, row[:3])) == figure(row[3]) for row in sums)
    assert sorted(row[-1] for row in page.rows("charges") if row[0] == "B") == sorted(
        ["500", "5.000", "0.5000", "499,999,999,999,999.99"]
    )


def test_the_years_rounding_starts_in_january_and_the_trend_a_year_back(books):
    for period in ("2025-02", "2025-12", "2026-01"):
        books.month(THIRDS, period).close(period)
    page = reported(books.month(THIRDS, "2026-03"), "2026-03")

    assert page.row("bridge", "A")[-3:] == ["+0.0067", "33.34", "+0.0133"]
    assert "2025-12: miss −0.01%, moved 0.01%, limit 5%" in page.text("trends")
    assert "2025-02" not in page.text("trends")
    assert "February 2026 is not posted" in page.text("charges")


def test_charges_are_set_against_last_month_with_units_that_came_and_went(books):
    books.month({"IT": (90, {"A": 60, "GONE": 30}), "HR": (20, {"A": 20})}, "2026-10")
    books.close("2026-10")
    books.month({"IT": (95, {"A": 70, "NEW": 25}), "HR": (20, {"A": 20})})

    partial = reported(books, excepted=("HR",))
    assert partial.row("charges", "A")[1:] == ["60.00", "70.00", "+10.00", "+16.67%"]
    assert [row[:1] + row[-4:] for row in reported(books).rows("charges")[1:]] == [
        ["A", "80.00", "90.00", "+10.00", "+12.50%"],
        ["NEW", "0.00", "25.00", "+25.00", "–"],
        ["GONE", "30.00", "0.00", "−30.00", "−100.00%"],
        ["Total USD", "110.00", "115.00", "+5.00", "+4.55%"],
    ]


def with_actuals(books, rows):
    books.configure(inputs='actuals = "actuals.csv"').month({"IT": (100, {"A": 61.2, "B": 40.8})})
    if rows is not None:
        (books.root / "actuals.csv").write_text(f"period,pool,unit,amount\n{rows}")
    return books


def test_accuracy_is_of_this_month_or_else_of_the_last(books):
    with_actuals(books, "2026-11,IT,A,59.5\n2026-11,IT,B,40.5\n")
    expected = ["2", "2.00%", "1.00%", "nearer"]
    assert reported(books).row("accuracy", "IT")[1:] == expected

    page = reported(books.month({"IT": (100, {"A": 50, "B": 50})}, "2026-12"), "2026-12")
    assert page.row("accuracy", "IT")[1:] == expected
    assert "these figures are for November 2026" in page.text("accuracy")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (None, ""),
        ("2026-11,OTHER,A,1\n", ""),
        ("2026-11,IT,A,lots\n", "actuals.csv, row 2"),
        ("2026-11,IT,A,1\n2026-11,IT,A,2\n", "row 3 repeats an earlier row's keys"),
    ],
)
def test_faulty_actuals_never_stop_the_report(books, rows, said):
    page = reported(with_actuals(books, rows))
    assert "November 2026 ties" in page.text("verdict")
    assert not page.rows("accuracy")
    assert said in page.text("accuracy")


def many(books, period, pools=260, lines=40, extra=0):
    amounts = np.arange(1.0, pools * lines + 1) + extra
    names = [f"P{n:03d}" for n in range(pools)]
    units = np.tile([f"U{n}" for n in range(lines)], pools)
    totals = pd.DataFrame({"pool": names, "total": amounts.reshape(pools, lines).sum(axis=1) + 1})
    books.rows({"pool": np.repeat(names, lines), "unit": units, "amount": amounts}, totals, period)
    return totals


def test_a_large_close_shows_the_largest_says_so_and_still_adds_up(books):
    totals = many(books, "2026-11")
    page = reported(books)

    _, *pools, others, whole = page.rows("tie-out")
    assert [row[0] for row in pools] == list(totals["pool"][60:])
    assert others[0] == "60 other pools"
    assert sum(figure(row[1]) for row in [*pools, others]) == figure(whole[1])
    assert figure(whole[1]) == totals["total"].sum()
    assert "the 1,000 largest of 10,400 lines" in page.text("bridge")
    lines = [row for row in page.rows("bridge")[1:] if len(row) > 1 and row[0] != "Total"]
    assert sum(figure(row[-2]) for row in lines) == totals["total"][60:].sum()
    assert "tieout report 2026-11 writes a workbook" in page.text("bridge")
    assert not page.path.with_suffix(".xlsx").exists()


def test_a_small_pool_at_fault_is_listed_before_the_large_ones(books):
    totals = many(books, "2026-11", lines=1)
    totals.loc[3, "total"] = 99
    books.rows(pd.read_parquet(books.root / "allocations/2026-11.parquet"), totals)
    assert reported(books).row("tie-out", "P003 refused")[0] == "99.00"


def test_a_large_close_keeps_a_current_workbook_and_removes_a_stale_one(books, monkeypatch):
    monkeypatch.setattr(report, "WORKBOOK_ROWS", 3)
    books.month(THIRDS).close()
    _, book = report.write(books.project, "2026-11")
    assert len(sheet(book, "Bridge")[0]) == 4

    assert "report.xlsx" in reported(books).links
    assert book.exists()
    books.month({"IT": ("100.01", THIRDS["IT"][1])})
    assert "report.xlsx" not in reported(books, restate=True, reason="late invoice").links
    assert not book.exists()


def test_a_close_leaves_large_earlier_months_to_the_report_command(books, monkeypatch):
    monkeypatch.setattr(report, "EARLIER_BYTES", 100)
    books.month(THIRDS, "2026-10").close("2026-10")
    quick = reported(books.month(THIRDS))
    assert "this page leaves out 2026-10" in quick.text("charges")
    assert quick.row("bridge", "A")[-1] == "33.34"

    assert Page(report.write(books.project, "2026-11")[0]).row("bridge", "A")[-1] == "+0.0133"


def test_empty_unlimited_and_predicted_pools_have_their_rows(books):
    books.configure("""
        [stacks.default]
        max_adjustment = "off"
        [stacks.own]
        pools = ["OWN"]
        total = "predicted"
    """)
    lines = [("FREE", "A", 300), ("NIL", "A", 0), ("OWN", "A", 5), ("OWN", "*", 5)]
    books.rows(
        pd.DataFrame(lines, columns=["pool", "unit", "amount"]),
        {"pool": ["FREE", "NIL", "UNUSED"], "total": [100, 0, 0]},
    )
    page = reported(books)

    assert page.row("tie-out", "FREE")[-1] == "66.67% / off"
    assert [page.row("tie-out", pool)[0] for pool in ("NIL", "OWN", "UNUSED")] == [
        "0.00",
        "5.00",
        "0.00",
    ]
    assert "nan" not in page.path.read_text(encoding="utf-8").split("</style>")[1].lower()


def test_what_no_unit_is_charged_with_is_explained(books):
    year = Year(books, 'price = "10"').month("2026-11", 100, {"A": 6})
    page = reported(year.books)
    assert page.row("charges", "No unit")[-1] == "40.00"
    assert "under- or over-recovery" in page.text("charges")
