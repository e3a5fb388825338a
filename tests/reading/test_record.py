"""What was left out of each file is in the posting, the JSON, the report and the workbook, and
`inspect` shows it for any period."""

import csv
import io

import pytest

import tieout
from tests.support.monthly import NOVEMBER, OCTOBER, monthly
from tests.support.report_files import Page, sheet

TB = """Acme <b>GmbH</b>
Saldenliste
account,Memo,total
Costs,,
6100,Hosting,700.00
6200,=Rent,300.50
6200,Budget,150.00
6300,Budget,300.00
7000,Interest,9.00
Total,,1009.50
"""
HEADS = "unit,value,Manager\nA,3,Ito\nB,1,Roy\nTotal,4,\n"
SKIPPING = {"ignore_rows": [{"Memo": "Budget"}]}
FILE = f"tb {NOVEMBER}.csv"
SKIPPED = [
    {"input": "pools", "file": FILE, "rule": "total", "rows": 1, "amount": "1009.50"},
    {"input": "pools", "file": FILE, "rule": "ignore_rows", "rows": 2, "amount": "450.00"},
    {
        "input": "drivers.heads",
        "file": f"heads {NOVEMBER}.csv",
        "rule": "total",
        "rows": 1,
        "amount": "4",
    },
]


@pytest.fixture
def project(books):
    return monthly(books, TB, HEADS, SKIPPING)


def test_the_json_has_what_was_skipped_also_from_the_ledger_alone(project):
    assert project.json("preview", NOVEMBER)["skipped"] == SKIPPED
    assert (
        "ignore_rows left out 2 rows, with a sum of 450.00"
        in project.run("preview", NOVEMBER).stderr
    )
    project.close()
    (project.root / FILE).unlink()
    assert project.json("show", NOVEMBER)["skipped"] == SKIPPED
    assert project.json("verify")["intact"]


def test_the_report_and_the_workbook_bridge_each_file_to_its_used_rows(project):
    project.close()
    (project.root / FILE).unlink()
    files = tieout.open(project.root).report(NOVEMBER)
    page = Page(files.page)
    assert [row[-3:] for row in page.rows("files")[1:6]] == [
        ["In the file", "7", "2,469.00"],
        ["Headings and footers", "1", ""],
        ["Totals", "1", "1,009.50"],
        ["Left out by ignore_rows", "2", "450.00"],
        ["Used", "3", "1,009.50"],
    ]
    assert "Acme <b>GmbH</b>" in page.text("files") and "Saldenliste" in page.text("files")
    assert f"{FILE}, row 8 ignore_rows 6300 | Budget 300.00" in " ".join(
        map(" ".join, page.rows("wide"))
    )
    assert 'ignore_rows = [{ Memo = "Budget" }]' in page.text("evidence")
    first = sheet(files.workbook, "Files")[0][0]
    assert (first["File"], first["Used,\nrows"], first["Used,\nsum"]) == (FILE, 3, 1009.5)
    rows = sheet(files.workbook, "Rows left out")[0]
    assert [(row["Row"], row["Rule"], row["Figure"]) for row in rows[:3]] == [
        (7, "ignore_rows", 150),
        (8, "ignore_rows", 300),
        (10, "total", 1009.5),
    ]


def test_a_file_with_nothing_to_tell_adds_no_section(books):
    books.month({"IT": (10, {"A": 10})}).close()
    assert Page(tieout.open(books.root).report(NOVEMBER).page).text("files") == ""


def test_the_record_is_no_part_of_a_pools_identity(project):
    posted = project.close()
    monthly(
        project, TB.replace("150.00", "151.00").replace("Saldenliste", "Final"), HEADS, SKIPPING
    )
    assert (project.close().status, project.close().id) == ("unchanged", posted.id)


def test_a_thousand_rows_are_kept_and_all_are_counted(books):
    tb = "account,Memo,total\n6100,Actual,5\n" + "6100,Budget,0.01\n" * 1500
    entry = monthly(books, tb, pools=SKIPPING).close().entry
    (rule,) = books.project.ledger.posting(entry).record.files_read[0].skipped
    assert (rule.rows, rule.amount, len(rule.first)) == (1500, "15.00", 1000)


def test_year_to_date_balances_account_for_both_files(books):
    tb = {
        OCTOBER: "account,total\n6100,5\n6200,2\nTotal,7\n",
        NOVEMBER: "account,total\n6100,9\n6200,2\nTotal,11\n",
    }
    monthly(books, tb, pools={"figures": "year_to_date"}, top="year_starts = 10")
    assert [(each.file, each.amount) for each in books.preview().skipped] == [
        (FILE, "11.00"),
        (f"tb {OCTOBER}.csv", "7.00"),
    ]
    assert len(tieout.open(books.root).inspect(NOVEMBER, "pools").files) == 2


def test_inspect_gives_each_rows_fate(project):
    (file,) = project.json("inspect", NOVEMBER, "pools")["files"]
    assert (file["titles"], file["header_row"]) == (["Acme <b>GmbH</b>", "Saldenliste"], 3)
    assert (file["columns"], file["unread"]) == ({"account": "account", "total": "total"}, ["Memo"])
    assert [(row["row"], row["fate"], row["amount"], row["outcome"]) for row in file["rows"]] == [
        (4, "no_entry", None, None),
        (5, "used", "700.00", "in IT"),
        (6, "used", "300.50", "in IT"),
        (7, "ignore_rows", "150.00", None),
        (8, "ignore_rows", "300.00", None),
        (9, "used", "9.00", "unmapped"),
        (10, "total", "1009.50", None),
    ]
    table = project.run("inspect", NOVEMBER).stdout
    assert "7 rows: 3 used, 1 no_entry, 1 total, 2 ignore_rows." in table and "Manager" in table


@pytest.mark.parametrize("name", ["heads", "drivers.heads", "drivers"])
def test_inspect_takes_a_driver_by_its_name_and_shows_the_rows_that_apply(books, name):
    monthly(books, heads={OCTOBER: "unit,value\n=A,3\n", "2026-12": "unit,value\nZ,1\n"})
    text = books.run("inspect", NOVEMBER, name, "--format", "csv").stdout
    rows = [
        (row["period"], row["text"], row["amount"]) for row in csv.DictReader(io.StringIO(text))
    ]
    assert rows == [(OCTOBER, "'=A", "3")]


@pytest.mark.parametrize(
    ("tb", "code", "files"),
    [
        (TB.replace("1009.50", "1.00"), "total_mismatch", 1),
        (TB.replace("Saldenliste", "October 2026"), "title_period", 1),
        (TB.replace("account", "Konto"), "column_missing", 0),
    ],
)
def test_inspect_works_on_a_period_that_is_refused(books, tb, code, files):
    result = monthly(books, tb, HEADS, SKIPPING).run("inspect", NOVEMBER, "pools")
    assert (result.exit_code, "A close would be refused" in result.stderr) == (0, True)
    found = books.json("inspect", NOVEMBER, "pools")
    assert ([each["code"] for each in found["problems"]], len(found["files"])) == ([code], files)


def test_inspect_names_the_inputs_that_there_are(project):
    result = project.run("inspect", NOVEMBER, "pols")
    assert (result.exit_code, "did you mean 'pools'" in result.stderr) == (2, True)


def test_one_cause_is_told_once_with_its_count(books):
    tb = "account,total\n" + "".join(f"6{pool}{n},tbd\n" for pool in "12" for n in range(40))
    monthly(books, tb, pools={"accounts": {"IT": "61*", "HR": "62*"}})
    (found,) = books.json("preview", NOVEMBER)["problems"]
    assert (found["code"], found["count"], sorted(found["pools"])) == (
        "not_a_number",
        80,
        ["HR", "IT"],
    )
