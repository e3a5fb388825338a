"""A journal's cells on its first row, no header, and other encodings; and Intacct's layout."""

from decimal import Decimal

import pytest

from tests.export.test_vendors import OWN, signed
from tests.support.exported import balances, export, posted, restated, rows_of, totals, visible
from tieout.export.export_lines import ExportLines
from tieout.export.read_back import tie_to_ledger
from tieout.export.vendor import LayoutFormat
from tieout.project.vendor_layouts import VENDORS
from tieout_transforms.problems import Refused

DATED = OWN.replace("{journal}", "{date}")


def own(settings, columns=OWN):
    return f"[export.layouts.own]\n{settings}{columns}"


def lines_of(path):
    return path.read_text().splitlines()


def test_intacct_has_an_entrys_cells_on_its_first_row_and_counts_its_lines(november):
    name = november.entries[0].id
    (path,) = export(november.configure("[export.layouts.intacct]\njournal_lines = 2"), "intacct")

    head, credit = "GJ,11/30/2026,Allocations for 2026-11", "Pool allocated, IT 2026-11"
    assert lines_of(path) == [
        "JOURNAL,DATE,DESCRIPTION,REFERENCE_NO,LINE_NO,ACCT_NO,LOCATION_ID,DEPT_ID,MEMO,DEBIT,CREDIT",
        f'{head},{name}-J1,1,6900,,,"{name}-1 Allocation, IT 2026-11: A",60.00,',
        f',,,,2,6999,,,"{name}-4 {credit}",,60.00',
        f'{head},{name}-J2,1,6900,,,"{name}-2 Allocation, IT 2026-11: B",40.00,',
        f',,,,2,6999,,,"{name}-4 {credit}",,40.00',
    ]


def test_the_example_reaches_intacct_whole(closed_example):
    found = []
    for code in ("USD", "EUR"):
        entry = 0
        for row in rows_of(*export(closed_example, "intacct", currency=code)):
            entry += bool(row["JOURNAL"])
            found.append((entry, row["ACCT_NO"], code, signed(row, "DEBIT", "CREDIT")))
    assert totals(((entry, code), amount) for entry, _, code, amount in found) == {}
    assert totals((each[1:3], each[3]) for each in found) == balances(closed_example)


@pytest.mark.parametrize("format", VENDORS)
def test_every_vendor_gets_each_lines_reference_whole(november, format):
    rows = rows_of(*export(november, format))
    for row, line in zip(rows, (1, 2, 4), strict=True):
        assert november.entries[0].reference(line) in " ".join(row.values()).split()


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (b",,,,2,", b",,,,3,", "does not count each journal's rows"),
        (b",,,,2,", b"GJ,,,,2,", "'JOURNAL' is filled below"),
        (b",,,,2,", b",11/30/2026,,,2,", "does not count each journal's rows"),
        (b"GJ,11/30/2026", b"GJ,", "starts no journal"),
        (b"GJ,", b"AP,", "has the wrong 'JOURNAL'"),
        (b"60.00", b"60.01", "out of balance by 0.01"),
    ],
)
def test_a_damaged_intacct_file_does_not_tie(november, old, new, fault):
    project = november.project
    posting = ExportLines.of(project.ledger.posting(november.entries[0]))
    vendor = LayoutFormat("intacct", project.file.export.layout("intacct"), ["unit"])
    ((_, content),) = vendor.files(posting)

    with pytest.raises(Refused, match=fault):
        tie_to_ledger(posting, vendor, [("file", content.replace(old, new, 1))])


def test_a_projects_own_layout_called_intacct_stays_its_own(november):
    (path,) = export(november.configure(OWN.replace(".own.", ".intacct.")), "intacct")
    assert lines_of(path)[0] == "Beleg,Konto,Betrag,Text"


def test_a_date_on_first_rows_tells_the_journals_of_a_file_apart(november):
    settings = 'journal_lines = 2\njournal_columns = ["Beleg"]\nfirst_row_only = true'
    (path,) = export(november.configure(own(settings, DATED)), "own")
    assert [row["Beleg"] for row in rows_of(path)] == ["2026-11-30", ""] * 2


def test_a_reversal_keeps_a_column_that_has_since_become_the_journals(november):
    columns = OWN + 'Stelle = "{unit}"'
    before = rows_of(*export(november.configure(own("", columns)), "own"))
    restated(november)
    november.configure(own('journal_columns = ["Stelle"]\nfirst_row_only = true', columns))
    reversal = rows_of(export(november, "own")[0])

    assert totals((row["Stelle"], row["Betrag"]) for row in before + reversal) == {}


def test_without_a_header_a_file_has_room_for_one_more_line(november):
    (path,) = export(november.configure(own("header = false\nfile_lines = 3")), "own")
    assert [Decimal(line.split(",")[2]) for line in lines_of(path)] == [60, 40, -100]


@pytest.mark.parametrize("header", ["true", "false"])
@pytest.mark.parametrize(
    ("encoding", "start"),
    [("cp1252", b""), ("utf-8-sig", b"\xef\xbb\xbf"), ("utf-16", b"\xff\xfe")],
)
def test_each_file_is_in_the_encoding(books, encoding, start, header):
    settings = f'encoding = "{encoding}"\nheader = {header}\nfile_lines = 3'
    books.month({}).configure(own(settings, OWN + 'Stelle = "{unit}"'))
    posted(books, {"IT": (3, {"Büro €1": 1, "Büro €2": 1, "Büro €3": 1})})
    first, *others = (path.read_bytes() for path in export(books, "own"))

    assert others and all(each.startswith(start) for each in (first, *others))
    assert ",Büro €1\r\n" in first.decode(encoding)
    assert first.decode(encoding).startswith("Beleg") == (header == "true")


@pytest.mark.parametrize(
    ("encoding", "unit", "lacked"), [("cp1252", "Łódź", "Ł"), ("shift_jis", "Z¥", "¥")]
)
def test_a_character_that_would_be_lost_or_changed_is_refused(books, encoding, unit, lacked):
    books.month({}).configure(own(f'encoding = "{encoding}"', OWN + 'Stelle = "{unit}"'))
    entry = posted(books, {"IT": (2, {"A": 1, unit: 1})})

    with pytest.raises(Refused) as raised:
        export(books, "own")
    assert f"Line {entry.id}-2 (pool IT" in str(raised.value)
    assert f"has {lacked!r} in {unit!r} under 'Stelle'" in str(raised.value)
    assert "change `encoding` under [export.layouts.own]" in str(raised.value)
    assert visible(books) == [] and len(books.entries) == 1
