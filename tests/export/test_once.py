"""The general ledger gets each posting exactly once."""

import pytest

from tests.support.exported import TWO_UNITS, export, posted, restated, rows_of, totals, visible
from tests.support.projects import PERIOD
from tieout.close.locking import lock
from tieout.verification import verify


def test_a_second_export_has_nothing_new_and_is_not_recorded(november):
    entry = november.entries[0]
    first = november.json("export", PERIOD, "--to", "csv")
    again = november.run("export", PERIOD, "--to", "csv", "--out", november.root / "elsewhere")

    assert (first["status"], first["postings"]) == ("exported", [entry.id])
    assert visible(november, "exports") == [f"{PERIOD}-{entry.id}-csv.csv"]
    assert again.exit_code == 0 and "Nothing new to export" in again.stdout
    assert not (november.root / "elsewhere").exists()
    assert [each.kind for each in november.entries] == ["close", "export"]
    assert verify(november.project).faults == []


def test_each_format_is_counted_apart(november):
    assert export(november, "csv") and export(november, "xero") and not export(november, "xero")


def test_a_restatement_goes_out_alone_as_a_reversal_and_a_correction(november):
    before = export(november, "csv")
    entry = restated(november)
    rows = rows_of(*export(november, "csv"))

    assert {(row["posting"], row["corrects"]) for row in rows} == {(entry.id, PERIOD)}
    assert [(row["description"], row["amount"]) for row in rows if row["unit"] == "A"] == [
        ("Reversal: Allocation, IT 2026-11: A", "-60.00"),
        ("Correction: Allocation, IT 2026-11: A", "60.00"),
    ]
    net = totals((row["unit"], row["amount"]) for row in [*rows_of(*before), *rows])
    assert net == {"A": 60, "C": 41, "": -101}


def test_a_correction_goes_out_with_the_period_that_it_is_booked_in(november):
    lock(november.project, PERIOD)
    entry = restated(november, book_in="2026-12")
    locked = november.json("export", PERIOD, "--to", "xero")
    rows = rows_of(*export(november, "xero", "2026-12"))

    assert locked["postings"] == [november.entries[0].id]
    assert "tieout export 2026-12 --to xero" in locked["warnings"][0]["message"]
    assert {(row["*Narration"], row["*Date"]) for row in rows} == {
        (f"Reversal of the allocations for 2026-11, USD ({entry.id}-J1)", "31 Dec 2026"),
        (f"Correction of the allocations for 2026-11, USD ({entry.id}-J2)", "31 Dec 2026"),
    }


def test_a_reversed_period_nets_to_nothing(november):
    november.reverse(PERIOD, "Wrong month")
    rows = rows_of(*export(november, "xero"))
    assert len(rows) == 6 and totals((row["*AccountCode"], row["*Amount"]) for row in rows) == {}


@pytest.mark.parametrize("format", ["csv", "parquet", "beancount", "netsuite"])
def test_again_writes_the_same_bytes_and_goes_on_the_record(november, format):
    entry = november.entries[0]
    (first,) = export(november, format)
    (second,) = export(november, format, out="copy", again=True, reason="Lost")

    assert (first.name, first.read_bytes()) == (second.name, second.read_bytes())
    assert (november.entries[-1].detail["repeated"], november.entries[-1].reason) == (
        [entry.id],
        "Lost",
    )
    assert export(november, format, again=True) == [first]


def test_a_posting_without_lines_needs_no_file(books):
    posted(books, TWO_UNITS | {"HR": (5, {"A": 5})}, excepted=("HR",))
    books.month(TWO_UNITS).close(pools=("HR",), restate=True, reason="no charge")

    assert len(export(books, "beancount")) == 1
    assert len(books.entries[-1].detail["postings"]) == 2


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["2026-10", "--to", "csv"], 1, "Run `tieout close 2026-10` first"),
        ([PERIOD, "--to", "zero"], 2, "did you mean 'xero'?"),
        ([PERIOD, "--to", "csv", "--out", __file__], 2, "is not a folder"),
    ],
)
def test_slips_are_named(november, words, status, message):
    result = november.run("export", *words)
    assert result.exit_code == status and message in result.stderr
