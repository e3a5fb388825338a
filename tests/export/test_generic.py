"""The csv and parquet formats, and reading files back."""

from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from tests.support.exported import (
    AWKWARD,
    balances,
    export,
    in_currencies,
    posted,
    restated,
    rows_of,
    totals,
)
from tieout.export.beancount import Beancount
from tieout.export.export_lines import ExportLines
from tieout.export.generic import Csv
from tieout.export.read_back import tie_to_ledger
from tieout.export.vendor import LayoutFormat
from tieout_transforms.problems import Refused


def test_every_currency_keeps_its_decimals_and_its_rounding_differences_line(books):
    in_currencies(books, JPY=("7", "-2"), KWD=("0.001", "1.5"), USD=("-0.05", "9999999999999.99"))
    rows = rows_of(*export(books, "csv"))
    table = pq.read_table(*export(books, "parquet")).to_pylist()

    assert [(row["debit"], row["credit"], row["amount"]) for row in rows] == [
        *[("7", "", "7"), ("", "2", "-2"), ("0", "", "0"), ("", "5", "-5")],
        *[("0.001", "", "0.001"), ("1.500", "", "1.500"), ("0.000", "", "0.000")],
        *[("", "1.501", "-1.501"), ("", "0.05", "-0.05")],
        *[("9999999999999.99", "", "9999999999999.99"), ("0.00", "", "0.00")],
        ("", "9999999999999.94", "-9999999999999.94"),
    ]
    assert [row["amount"] for row in table] == [Decimal(row["amount"]) for row in rows]
    assert [row["ref"] for row in table] == [f"{books.entries[0].id}-{n}" for n in range(1, 13)]
    assert totals(((r["account"], r["currency"]), r["amount"]) for r in table) == balances(books)


def test_users_text_stays_text_and_chooses_no_path(books):
    books.month({})
    entry = posted(books, {name: (1, {name: 1}) for name in AWKWARD})
    paths = {format: export(books, format) for format in ("csv", "parquet", "xero")}

    guarded = {f"'{name}" if name[0] == "=" else name for name in AWKWARD}
    assert {row["pool"] for row in rows_of(*paths["csv"])} == guarded
    assert set(pq.read_table(*paths["parquet"])["unit"].drop_null().to_pylist()) == set(AWKWARD)
    memos = [row["Description"] for row in rows_of(*paths["xero"])]
    assert all(memo.startswith(entry.id) for memo in memos)
    assert all(any(memo.endswith(name) for memo in memos) for name in AWKWARD)
    assert paths["xero"] == [books.root / "out" / f"2026-11-{entry.id}-xero-001-USD.csv"]


def test_a_reversal_keeps_dimensions_that_the_project_no_longer_has(november):
    november.configure(top='dimensions = ["date"]')
    november.rows([{"pool": "IT", "date": "Mon", "amount": 5.0}], [{"pool": "IT", "total": 5}])
    assert november.close(restate=True, reason="By day").status == "posted"
    rows = [row for row in rows_of(export(november, "csv")[1]) if row["kind"] == "allocation"]

    assert [(row["unit"], row["_date"], row["date"]) for row in rows] == [
        ("A", "", "2026-11-30"),
        ("B", "", "2026-11-30"),
        ("", "Mon", "2026-11-30"),
    ]


@pytest.mark.parametrize("name", ["csv", "netsuite", "beancount"])
def test_files_that_differ_from_the_ledger_do_not_tie(november, name):
    november.configure('[export.layouts.netsuite.columns]\nDepartment = "{unit}"')
    entry, project = restated(november, {"IT": (101, {"A": 60, "Shop": 41})}), november.project
    posting = ExportLines(entry, project.ledger.posting(entry).lines())
    netsuite = LayoutFormat(name, project.file.export.layout("netsuite"), ["unit"])
    beancount = Beancount({}, ["unit"], {"IT": ["unit"]})
    format = {"csv": Csv(), "netsuite": netsuite, "beancount": beancount}[name]
    ((_, content),) = format.files(posting)
    tie_to_ledger(posting, format, [("sound", content)])

    for files, fault in [
        ([content.replace(b"41.00", b"41.01")], "out of balance by 0.01"),
        ([content.replace(b"41.00", b"41.001")], "cannot be read"),
        ([content.replace(b"6999", b"6998")], "wrong account"),
        ([content.replace(b"USD", b"EUR")], "wrong currency"),
        ([content.replace(b"Shop", b"Shed")], "wrong (unit|'Department'|metadata)"),
        ([content.replace(b"Shop", b"")], "wrong (unit|'Department'|metadata)"),
        ([content.replace(f"{entry.id}-1".encode(), b"x")], "no reference"),
        ([content, content], "is -60.00 in the ledger and -120.00 in the files"),
        ([], "is -60.00 in the ledger and 0.00 in the files"),
    ]:
        with pytest.raises(Refused, match=fault):
            tie_to_ledger(
                posting, format, [(str(number), each) for number, each in enumerate(files)]
            )
