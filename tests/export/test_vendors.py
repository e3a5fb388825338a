"""Vendor layouts: built in, changed, and the project's own."""

import random
from collections import Counter
from decimal import Decimal

import pytest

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
from tieout.export.export_lines import ExportLines
from tieout.export.read_back import tie_to_ledger
from tieout.export.vendor import LayoutFormat
from tieout_transforms.problems import Refused, UsageError

BY_UNIT = ACCOUNTS.replace('"6900"', '"{unit}"').replace('"6999"', '"6999-{pool}"')
PLUG = '[stacks.default]\nsites = [{ site = "plug" }]\n'
OWN = """
[export.layouts.own.columns]
Beleg = "{journal}"
Konto = "{account}"
Betrag = "{amount}"
Text = "{ref}"
"""


def signed(row, debit, credit):
    return Decimal(row[debit] or 0) - Decimal(row[credit] or 0)


def test_a_pool_of_700_lines_becomes_balanced_xero_files(books):
    units = {f"U{n:03d}": n + 1.25 for n in range(700)}
    books.month({}).configure(accounts=BY_UNIT)
    entry = posted(books, {"IT": (sum(units.values()), units)})
    paths = export(books, "xero")

    assert [len(path.read_text().splitlines()) for path in paths] == [300, 300, 106]
    for path in paths:
        assert len({row["*Narration"] for row in rows_of(path)}) == 1
        assert sum(Decimal(row["*Amount"]) for row in rows_of(path)) == 0
    rows = rows_of(*paths)
    assert len({row["*Narration"] for row in rows}) == 3
    assert totals(((row["*AccountCode"], "USD"), row["*Amount"]) for row in rows) == balances(books)
    credits = [row["Description"] for row in rows if row["*AccountCode"] == "6999-IT"]
    assert credits == [f"{entry.id}-702 Pool allocated, IT 2026-11"] * 3


def test_any_limits_give_balanced_journals_that_add_up_to_the_ledger(books):
    draw = random.Random(1)
    pools = {"NET": (0, {"U0": 4, "U1": 1, "U2": -2, "U3": -3}), "NIL": (0, {"U0": 0})}
    for pool in range(8):
        units = {f"U{n}": draw.randint(-3, 3) for n in range(draw.randint(1, 9))}
        pools[f"P{pool}"] = sum(units.values()), units
    books.month({}).configure(accounts=BY_UNIT)
    posted(books, pools)

    for journal, file in [(2, 8), (3, 9), (9, 6), (40, 99)]:
        limits = f"[export.layouts.own]\njournal_lines = {journal}\nfile_lines = {file}"
        books.configure(limits + OWN, accounts=BY_UNIT)
        paths = export(books, "own", out=f"{journal}-{file}", again=True)
        rows = rows_of(*paths)
        assert max(len(rows_of(path)) for path in paths) < file
        assert max(Counter(row["Beleg"] for row in rows).values()) <= journal
        assert len({(p, row["Beleg"]) for p in paths for row in rows_of(p)}) == len(
            {row["Beleg"] for row in rows}
        )
        assert totals((row["Beleg"], row["Betrag"]) for row in rows) == {}
        assert all(Decimal(row["Betrag"]) for row in rows)
        assert totals(((row["Konto"], "USD"), row["Betrag"]) for row in rows) == balances(books)


def test_the_example_reaches_each_vendor_whole(closed_example):
    for format, day, columns in [
        ("dynamics365", "30-Nov-2026", "VOUCHER|ACCOUNTDISPLAYVALUE|DEBITAMOUNT|CREDITAMOUNT"),
        ("netsuite", "11/30/2026", "External ID|Account|Debit|Credit"),
        ("quickbooks", "11/30/2026", "Journal No.|Account Name|Debits|Credits"),
    ]:
        journal, account, *sides = columns.split("|")
        paths = export(closed_example, format) + export(closed_example, format, currency="EUR")
        rows = [(path.stem[-3:], row) for path in paths for row in rows_of(path)]
        assert all(day in row.values() and signed(row, *sides) for _, row in rows)
        assert totals((row[journal], signed(row, *sides)) for _, row in rows) == {}
        found = totals(((row[account], code), signed(row, *sides)) for code, row in rows)
        assert found == balances(closed_example)


def test_only_zeros_are_dropped_to_fit_a_vendors_decimals(books):
    in_currencies(books, KWD=("1.230", "-0.010"), JPY=("5", "6"))
    paths = export(books, "xero", currency="JPY") + export(books, "xero", currency="KWD")
    amounts = [row["*Amount"] for row in rows_of(*paths)]
    assert amounts == ["5", "6", "-11", "1.23", "-0.01", "-1.22"]


@pytest.mark.parametrize(
    ("amounts", "fault"),
    [
        ({"KWD": ("1.234", "1")}, r"\(pool KWD, A\) is 1.234, and netsuite holds 2 decimals"),
        ({"USD": ("9999999999.99", "0.01")}, "is -10,000,000,000.00, and netsuite holds 10 digits"),
    ],
)
def test_an_amount_that_a_vendor_cannot_hold_is_refused(books, amounts, fault):
    in_currencies(books, **amounts)
    with pytest.raises(Refused, match=fault):
        export(books, "netsuite")
    assert not (books.root / "out").exists() and len(books.entries) == 1


def test_text_that_a_vendor_cannot_hold_is_refused(books):
    books.month({}).configure("[export.layouts.quickbooks.max_length]\nDescription = 20")
    posted(books)
    with pytest.raises(Refused, match="holds 20 characters"):
        export(books, "quickbooks")

    books.configure(accounts=BY_UNIT)
    posted(books, {"IT": (1, {"=1+1": 1})}, "2026-12")
    with pytest.raises(Refused, match=r"has '=1\+1' under '\*AccountCode'"):
        export(books, "xero", "2026-12")
    assert visible(books) == []


def test_a_built_in_layout_can_be_changed_in_part(books):
    changes = '"*TaxRate" = "No VAT"\nTrackingName1 = "Unit"\nTrackingOption1 = "{unit}"'
    books.month({}).configure(f"[export.layouts.xero.columns]\n{changes}")
    posted(books)
    (path,) = export(books, "xero")

    assert path.read_text().splitlines()[0] == (
        "*Narration,*Date,Description,*AccountCode,*TaxRate,*Amount,"
        "TrackingName1,TrackingOption1,TrackingName2,TrackingOption2"
    )
    assert path.read_text().splitlines()[1].endswith(",6900,No VAT,60.00,Unit,A,,")


def test_a_projects_own_layout(books):
    options = '[export.layouts.own]\ndelimiter = ";"\ndecimal = ","\ndate_format = "dd.mm.yy"'
    books.month({}).configure(f'{options}{OWN}Tag = "{{date}}"\nZeile = "{{row}}"')
    name = posted(books).id

    assert export(books, "own")[0].read_bytes().decode().split("\r\n") == [
        "Beleg;Konto;Betrag;Text;Tag;Zeile",
        f"{name}-J1;6900;60,00;{name}-1;30.11.26;1",
        f"{name}-J1;6900;40,00;{name}-2;30.11.26;2",
        f"{name}-J1;6999;-100,00;{name}-4;30.11.26;3",
        "",
    ]


def test_a_layout_that_names_no_journal_has_one_to_a_file(books):
    limits = "[export.layouts.own]\njournal_lines = 2"
    books.month({}).configure(limits + OWN.replace("{journal}", "x"))
    posted(books)
    assert [len(rows_of(path)) for path in export(books, "own")] == [2, 2]


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        (OWN.replace("{ref}", "x"), "no column has {ref}"),
        (OWN.replace("{amount}", "{debit}"), "one each to {debit} and {credit}"),
        (OWN.replace("{amount}", "${amount}"), "and nothing else"),
        (OWN.replace("{account}", "{account}{row}"), "give them another column"),
        (OWN.replace(".own.", '."../own".'), "cannot name a layout"),
        (OWN.replace(".own.", ".csv."), "cannot name a layout"),
        (OWN + 'Stelle = "{units}"', "did you mean 'unit'?"),
        ('[export.layouts.own]\ndate_format = "%d %b"' + OWN, "is not a date format"),
        ("[export.layouts.own]\nmax_length = { Txt = 5 }" + OWN, "did you mean 'Text'?"),
        ('[export.layouts.own]\nfile_columns = ["Belg"]' + OWN, "did you mean 'Beleg'?"),
        ('[export.layouts.own]\njournal_columns = ["Text"]' + OWN, "cannot hold {ref}"),
        ('[export.layouts.own]\nencoding = "ansii"' + OWN, "is not an encoding"),
        ('[export.layouts.own]\nencoding = "hex"' + OWN, "is not an encoding"),
        ('[export.layouts.own]\nencoding = "ascii"' + OWN + '"Für" = ""', "ascii has no 'ü'"),
        ("[export.layouts.own]\nfirst_row_only = true" + OWN, "needs the journal's own headers"),
        ('[export.layouts.own]\naccounts = { 6900 = "" }' + OWN, "text that is not empty"),
    ],
)
def test_a_faulty_layout_is_a_usage_error(november, table, fault):
    with pytest.raises(UsageError) as raised:
        export(november.configure(table), "own")
    assert fault in str(raised.value)


def test_dynamics_has_one_description_in_a_batch_and_the_lines_words_under_text(november):
    entry = restated(november)
    rows = rows_of(export(november, "dynamics365")[1])

    assert {row["DESCRIPTION"] for row in rows} == {f"Allocations for 2026-11, posting {entry.id}"}
    assert len({row["VOUCHER"] for row in rows}) == 2 and "JOURNALBATCHNUMBER" not in rows[0]
    assert rows[0]["TEXT"] == f"{entry.id}-1 Reversal: Allocation, IT 2026-11: A"


def test_an_account_too_long_for_xero_is_refused_until_it_is_mapped(books):
    books.month({}).configure(
        "[export.layouts.xero.max_length]\nDescription = 99", accounts=BY_UNIT
    )
    posted(books, {"FINANCE": (6, {"A": 1, "AB": 2, "TENLETTERS": 3})})
    with pytest.raises(Refused, match=r"'6999-FINANCE' .* holds 10 characters .* `accounts`"):
        export(books, "xero")

    mapped = '"A*" = "401"\nAB = 402\n"6999-*" = "0499"\n"6*" = "no"'
    books.configure(f"[export.layouts.xero.accounts]\n{mapped}", accounts=BY_UNIT)
    rows = rows_of(*export(books, "xero"))
    assert [row["*AccountCode"] for row in rows] == ["401", "402", "TENLETTERS", "0499"]


def test_a_netsuite_journal_has_one_subsidiary(books):
    books.month({}).configure('[export.layouts.netsuite.columns]\nSubsidiary = "Acme {unit}"')
    posted(books, {"IT": (100, {"A": 60, "B": 40}), "HR": (5, {"B": 5})})
    (path,) = export(books, "netsuite")
    rows = [
        (row["External ID"][-2:], row["Subsidiary"], signed(row, "Debit", "Credit"))
        for row in rows_of(path)
    ]

    assert rows == [
        *[("J1", "Acme B", amount) for amount in (5, -5, 40, -40)],
        *[("J2", "Acme A", amount) for amount in (60, -60)],
    ]


def test_files_are_split_where_a_column_of_the_file_would_differ(books):
    books.month({}).configure('[export.layouts.dynamics365.columns]\nDESCRIPTION = "Of {pool}"')
    posted(books, {"IT": (100, {"A": 60, "B": 40}), "HR": (5, {"B": 5})})
    files = [rows_of(path) for path in export(books, "dynamics365")]

    assert [[(row["LINENUMBER"], row["DESCRIPTION"]) for row in rows] for rows in files] == [
        [("1", "Of HR"), ("2", "Of HR")],
        [("1", "Of IT"), ("2", "Of IT"), ("3", "Of IT")],
    ]


def test_a_plug_joins_its_pools_journal_and_is_refused_if_there_are_several(books):
    layout = PLUG + '[export.layouts.netsuite]\ncolumns = { Subsidiary = "{unit}" }\n'
    books.month({}).configure(layout)
    posted(books, {"HR": (101, {"B": 100})})
    assert [row["Subsidiary"] for row in rows_of(*export(books, "netsuite"))] == ["B"] * 3

    posted(books, {"IT": (101, {"A": 60, "B": 40})}, "2026-12")
    with pytest.raises(Refused, match=r"Plug\) has no 'unit', and netsuite needs one to choose"):
        export(books, "netsuite", "2026-12")
    books.configure(layout + 'defaults = { unit = "HQ" }')
    rows = rows_of(*export(books, "netsuite", "2026-12"))
    assert [row["Subsidiary"] for row in rows] == ["A", "A", "B", "B", "HQ", "HQ"]


def test_a_placeholder_that_a_line_leaves_empty_is_named(books):
    layout = PLUG + '[export.layouts.xero]\ncolumns = { TrackingOption1 = "{unit}{name}" }\n'
    books.month({}).configure(layout)
    posted(books, {"IT": (101, {"A": 60, "B": 40})})
    name, unit = (
        each["message"] for each in books.json("export", PERIOD, "--to", "xero")["warnings"]
    )
    assert "{name} is empty on 3 lines" in name and "Plug) has no 'unit'" in unit

    books.configure(layout + 'defaults = { unit = "HQ", name = "" }')
    result = books.json("export", PERIOD, "--to", "xero", "--replace", "--out", books.root / "new")
    rows = rows_of(*(books.root / "new").iterdir())
    assert result["warnings"] == []
    assert [row["TrackingOption1"] for row in rows] == ["A", "B", "HQ", "HQ"]


@pytest.mark.parametrize(
    ("key", "whole"), [("journal_columns", "journal"), ("file_columns", "file")]
)
def test_a_shared_column_that_varies_does_not_tie(november, key, whole):
    project = november.configure(
        f'[export.layouts.own]\n{key} = ["Tag"]{OWN}Tag = "{{date}}"'
    ).project
    posting = ExportLines(november.entries[0], project.ledger.posting(november.entries[0]).lines())
    vendor = LayoutFormat("own", project.file.export.layout("own"), ["unit"])
    ((_, content),) = vendor.files(posting)

    with pytest.raises(Refused, match=f"belongs to the {whole} differs"):
        tie_to_ledger(posting, vendor, [("file", content.replace(b"11-30", b"11-29", 1))])
