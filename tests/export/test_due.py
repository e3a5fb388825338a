"""What has not gone out is named, and goes out in order."""

import pytest

import tieout
from tests.support.exported import (
    balances,
    export,
    in_currencies,
    posted,
    restated,
    rows_of,
    totals,
    visible,
)
from tests.support.projects import ACCOUNTS, PERIOD
from tieout.export.batching import ExportRequest
from tieout.export.due import Due, due
from tieout.export.period import record_export
from tieout.export.register import exports_of
from tieout.storage import storage_path
from tieout_transforms.problems import Refused

BY_UNIT = ACCOUNTS.replace('"6900"', '"{unit}"')
TOO_LONG = {"HR": (5, {"A": 5}), "IT": (9, {"A": 2, "ELEVENCHARS": 7})}
CURED = {"HR": (6, {"A": 6}), "IT": (9, {"A": 2, "B": 7})}


def owed(books, through=None):
    return due(books.project, books.project.ledger.history(), through)


def test_what_a_format_in_use_has_not_had_is_due(november):
    first, second = november.entries[0], posted(november, period="2026-12")
    assert owed(november) == []

    export(november, "xero", "2026-12")
    export(november, "csv")
    assert owed(november) == [
        Due("csv", "2026-12", [second.id], []),
        Due("xero", PERIOD, [first.id], []),
    ]
    assert [each.sentence for each in owed(november, PERIOD)] == [
        f"The posting {first.id}, booked in 2026-11, is due for export to xero: run "
        "`tieout export 2026-11 --to xero`."
    ]


def in_xero(*paths):
    return totals(((row["*AccountCode"], "USD"), row["*Amount"]) for row in rows_of(*paths))


def test_an_export_names_the_earlier_month_that_never_went(november):
    posted(november, period="2026-12")
    result = november.run("export", "2026-12", "--to", "csv")
    assert result.exit_code == 0 and "run `tieout export 2026-11 --to csv`" in result.stderr

    assert november.json("export", "2026-12", "--to", "csv")["due"] == [
        {
            "format": "csv",
            "booked_in": PERIOD,
            "postings": [november.entries[0].id],
            "currencies": [],
        }
    ]


@pytest.mark.parametrize("format", ["csv", "parquet", "beancount", "xero"])
def test_a_reversal_waits_for_its_original_and_holds_up_nothing_else(november, format):
    first, correction = november.entries[0], restated(november, book_in="2026-12")
    with pytest.raises(
        Refused, match=f"reverses {first.id}.* `tieout export 2026-11 --to {format}`"
    ):
        export(november, format, "2026-12")
    assert visible(november) == []

    december = posted(november, period="2026-12")
    result = november.json("export", "2026-12", "--to", format)
    assert (result["status"], result["postings"]) == ("partial", [december.id])
    assert correction.id in result["problems"][0]["message"]

    export(november, format)
    assert november.json("export", "2026-12", "--to", format)["postings"] == [correction.id]
    assert owed(november) == []


@pytest.mark.parametrize("book_in", [PERIOD, "2026-12"])
def test_a_restatement_cures_a_line_that_the_layout_refuses(books, book_in):
    books.month({}).configure(accounts=BY_UNIT)
    first = posted(books, TOO_LONG)
    with pytest.raises(Refused, match="ELEVENCHARS"):
        export(books, "xero")
    restated(books, TOO_LONG | {"IT": (8, {"A": 1, "ELEVENCHARS": 7})}, book_in=book_in)
    last = restated(books, CURED, book_in=book_in)

    warning = books.json("export", PERIOD, "--to", "xero", "--out", books.root / "out")["warnings"][
        0
    ]
    export(books, "xero", book_in)
    paths = sorted((books.root / "out").glob("[!.]*"))

    assert f"IT in the posting {first.id} never went to xero" in warning["message"]
    assert ("only in 2026-12" in warning["message"]) == (book_in != PERIOD)
    assert in_xero(*paths) == balances(books) and owed(books) == []
    assert not any("ELEVENCHARS" in path.read_text() for path in paths)
    history = books.project.ledger.history()
    asked = [(first, "HR", False), (first, "IT", False), (last, "IT", True), (last, "IT", False)]
    went = [len(exports_of(history, e.id, pool, "USD", reversal)) for e, pool, reversal in asked]
    assert went == [1, 0, 0, 1]

    repeats = [p for month in {PERIOD, book_in} for p in export(books, "xero", month, again=True)]
    assert sorted(repeats) == paths


def test_a_refused_line_that_still_stands_is_the_one_that_is_named(books):
    books.month({}).configure(accounts=BY_UNIT)
    standing = {"LAW": (1, {"STILLTOOLONG": 1})}
    posted(books, TOO_LONG | standing)
    restated(books, CURED | standing)

    with pytest.raises(Refused, match="STILLTOOLONG") as raised:
        export(books, "xero")
    assert "ELEVENCHARS" not in str(raised.value) and visible(books) == []


def test_a_refused_month_that_is_reversed_needs_no_file(books):
    books.month({}).configure(accounts=BY_UNIT)
    posted(books, {"IT": TOO_LONG["IT"]})
    books.reverse(PERIOD, "Wrong month")
    assert export(books, "xero") == [] and books.entries[-1].kind == "export" and owed(books) == []


def test_files_with_no_currency_column_take_one_currency_and_the_rest_stay_due(books):
    in_currencies(books, USD=("1", "2"), EUR=("3", "4"), KWD=("1.234", "1"))
    entry, result = books.entries[0], books.json("export", PERIOD, "--to", "xero")

    assert (result["status"], [f["currencies"] for f in result["files"]]) == ("exported", [["USD"]])
    assert (
        "with --currency EUR, and only into books kept in EUR" in result["warnings"][0]["message"]
    )
    assert owed(books) == [Due("xero", PERIOD, [entry.id], ["EUR", "KWD"])]
    assert "--to xero --currency EUR`" in owed(books)[0].sentence
    assert export(books, "xero") == []

    euros = books.json("export", PERIOD, "--to", "xero", "--currency", "EUR")
    assert [(f["currencies"], f["repeat"]) for f in euros["files"]] == [(["EUR"], False)]
    assert owed(books) == [Due("xero", PERIOD, [entry.id], ["KWD"])]
    assert export(books, "xero", currency="EUR") == []
    assert (
        "did you mean 'EUR'"
        in books.run("export", PERIOD, "--to", "xero", "--currency", "eur").stderr
    )


def test_a_month_with_nothing_in_the_projects_currency_says_how_it_goes(books):
    in_currencies(books, EUR=("3", "4"))
    result = books.run("export", PERIOD, "--to", "xero")
    assert "Nothing new to export." in result.stdout and "--currency EUR" in result.stderr


def test_a_currency_that_is_refused_holds_up_no_other(books):
    in_currencies(books, USD=("1", "2"), EUR=("3", "4"), KWD=("1.234", "1"))
    result = books.run("export", PERIOD, "--to", "netsuite", "--out", books.root / "out")
    assert result.exit_code == 1 and "netsuite holds 2 decimals" in result.stderr
    assert [name[-7:] for name in visible(books)] == ["EUR.csv", "USD.csv"]

    export(books.configure("[export.layouts.netsuite]\ndecimals = 3"), "netsuite")
    paths = sorted((books.root / "out").glob("[!.]*"))
    journals = {(row["External ID"], row["Currency"]) for row in rows_of(*paths)}
    assert len(paths) == len(dict(journals)) == 3 and owed(books) == []
    assert sorted(export(books, "netsuite", again=True)) == paths


def test_an_export_whose_files_were_never_delivered_is_still_due(books):
    books.month({"IT": (5, {"A": 5})}).close()
    record_export(books.project, ExportRequest(PERIOD, "csv", books.root / "exports"))
    opened = tieout.open(books.root)
    (due,) = opened.show(PERIOD).due
    assert "stopped before its files were delivered" in due.sentence
    assert opened.lock(PERIOD).due == [due]
    opened.export(PERIOD, "csv")
    assert opened.show(PERIOD).due == []


def test_an_address_with_a_space_before_it_is_no_folder(tmp_path):
    assert str(storage_path(" s3://bucket/key ", tmp_path)) == "s3://bucket/key"
