"""The general ledger gets each posting exactly once."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.exported import TWO_UNITS, export, posted, restated, rows_of, totals, visible
from tests.support.projects import PERIOD
from tieout.export.batching import Order
from tieout.export.delivery import Delivery
from tieout.export.period import record_export
from tieout.ledger import controls
from tieout.ledger.verify import verify
from tieout_transforms.problems import Refused


def stopped_after_recording(books, format="csv"):
    """Leaves things as a run does that is killed straight after its commit."""
    entry, _ = record_export(books.project, Order(PERIOD, format, books.root / "out"))
    return books.root / "out" / f".tieout-{entry.detail['token']}"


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
    controls.lock(november.project.ledger, PERIOD)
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
    controls.reverse(november.project.ledger, PERIOD, "Wrong month")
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


def test_another_file_of_the_same_name_is_never_overwritten(november):
    entry = november.entries[0]
    (november.root / "out").mkdir()
    other = november.root / "out" / f"{PERIOD}-{entry.id}-csv.csv"
    other.write_text("mine")

    with pytest.raises(Refused, match="never overwritten"):
        export(november, "csv")
    assert other.read_text() == "mine" and list(other.parent.iterdir()) == [other]
    assert len(november.entries) == 1


def test_a_run_stopped_before_its_commit_has_delivered_nothing(november):
    entry = november.entries[0]
    name = f"{PERIOD}-{entry.id}-csv.csv"
    Delivery.start(november.root / "out").write(name, b"half a fi")

    assert visible(november) == []
    (path,) = export(november, "csv")
    assert visible(november) == [name] and len(rows_of(path)) == 4


def test_a_run_stopped_after_its_commit_is_finished_by_the_next(november):
    hidden = stopped_after_recording(november)
    assert visible(november) == []

    result = november.run("export", PERIOD, "--to", "csv")
    assert "Finished the export" in result.stdout
    assert len(visible(november)) == 1 and not hidden.exists()
    assert export(november, "csv") == [] and len(november.entries) == 2


def test_a_file_that_was_collected_before_the_stop_is_not_delivered_twice(november):
    restated(november)
    collected, *waiting = sorted(stopped_after_recording(november, "xero").iterdir())
    collected.unlink()

    assert [path.name for path in export(november, "xero")] == [each.stem for each in waiting]


def test_a_hidden_file_that_was_changed_is_not_delivered(november):
    (part,) = stopped_after_recording(november).iterdir()
    part.write_bytes(part.read_bytes().replace(b"60.00", b"66.00"))

    with pytest.raises(Refused, match="was changed after its export was recorded"):
        export(november, "csv")
    assert visible(november) == []
    part.unlink()
    assert rows_of(*export(november, "csv", again=True))[0]["amount"] == "60.00"


def test_of_two_exports_at_once_only_one_delivers(november):
    with ThreadPoolExecutor(2) as threads:
        delivered = threads.map(lambda out: len(export(november, "xero", out=out)), "ab")

    assert sorted(delivered) == [0, 1]
    assert len(visible(november, "a") + visible(november, "b")) == 1


def test_the_commit_alone_lets_only_one_of_several_through(november):
    """As on machines that do not share the lock."""
    projects, out = [november.project for _ in range(4)], november.root / "out"
    order = Order(PERIOD, "csv", out)
    with ThreadPoolExecutor(4) as threads:
        entries = list(threads.map(lambda each: record_export(each, order)[0], projects))

    (winner,) = filter(None, entries)
    assert [path.name for path in out.iterdir()] == [f".tieout-{winner.detail['token']}"]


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


@pytest.mark.parametrize(
    "out", ["s3://bucket/x", "gs://b", "file:///tmp/x", "abfss://a@b/c", "s3:/b", "c://x"]
)
def test_an_address_is_not_taken_for_a_folder(november, out, monkeypatch):
    monkeypatch.chdir(november.root)
    before = sorted(november.root.iterdir())
    result = november.run("export", PERIOD, "--to", "csv", "--out", out)

    assert result.exit_code == 2 and f"--out {out} is an address" in result.stderr
    assert sorted(november.root.iterdir()) == before and len(november.entries) == 1


def closed_to_everyone(folder):
    """Permissions do not stop root, and a link to itself does."""
    folder.rename(folder.with_name("aside"))
    folder.symlink_to(folder)


def test_a_finished_export_to_a_folder_that_cannot_be_read_is_in_nobodys_way(november):
    export(november, "csv")
    closed_to_everyone(november.root / "out")
    entry = restated(november)

    result = november.json("export", PERIOD, "--to", "csv")
    assert (result["postings"], result["warnings"]) == ([entry.id], [])


def test_a_stopped_export_that_cannot_be_seen_holds_up_only_its_reversal(november):
    stopped_after_recording(november)
    closed_to_everyone(november.root / "out")
    entry, _ = restated(november), posted(november, period="2026-12")

    result = november.run("export", "2026-12", "--to", "csv")
    assert result.exit_code == 0 and "cannot be seen from here" in result.stderr
    with pytest.raises(Refused, match="may not have been delivered"):
        export(november, "csv", out="elsewhere")

    (november.root / "out").unlink()
    shutil.move(november.root / "aside", november.root / "out")
    original, reversal = export(november, "csv")
    assert november.entries[0].id in original.name and entry.id in reversal.name


def test_a_stopped_export_that_cannot_be_finished_holds_up_no_other(november):
    (part,) = stopped_after_recording(november).iterdir()
    part.write_text("changed")
    entry = posted(november, period="2026-12")

    result = november.json("export", "2026-12", "--to", "csv")
    assert (result["status"], result["postings"]) == ("partial", [entry.id])
