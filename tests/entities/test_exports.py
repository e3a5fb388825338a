"""Exports of a group, read as each entity's general ledger would read them."""

import random
import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from beancount import loader
from beancount.core import data

import tieout
from tests.support.exported import AWKWARD, export, rows_of, totals, visible
from tests.support.groups import CURRENCIES, INTERCOMPANY, RATES, SERVICES, STACK, frames, write
from tests.support.projects import ACCOUNTS, PERIOD, said
from tieout.export.beancount import Beancount
from tieout.export.due import DueOfEntities, due
from tieout.export.export_lines import ExportLines
from tieout.export.generic import Csv
from tieout.export.read_back import tie_to_ledger
from tieout.export.register import exports_of
from tieout.export.vendor import LayoutFormat
from tieout_transforms.journal_schema import ENTITY
from tieout_transforms.problems import Refused

DECIMALS = {"USD": 2, "GBP": 2, "JPY": 0, "KWD": 3}
BY_ENTITY = 'dimensions = ["entity", "unit"]'
TWO_IN_DOLLARS = {"IT": (1000, "US", {"US1": 5, "PR1": 3, "UK1": 2})}
# Its journal, reference, account, and debit and credit or amount.
HEADERS = {
    "dynamics365": ("VOUCHER", "TEXT", "ACCOUNTDISPLAYVALUE", "DEBITAMOUNT", "CREDITAMOUNT"),
    "netsuite": ("External ID", "Memo", "Account", "Debit", "Credit"),
    "quickbooks": ("Journal No.", "Description", "Account Name", "Debits", "Credits"),
    "xero": ("*Narration", "Description", "*AccountCode", "*Amount", None),
}
FORMATS = ["csv", "parquet", "beancount", *HEADERS]
OWN = """
[export.layouts.own.columns]
Journal = "{journal}"
Ref = "{ref}"
Account = "{account}"
Amount = "{amount}"
"""
IN_POOL = 'Kind = "{kind}"\nWith = "{counterparty}"\nIn = "{pool_currency}"\nOf = "{pool_amount}"\n'


class Row(NamedTuple):
    journal: object
    ref: str
    entity: str
    account: str
    currency: str
    amount: Decimal


def imported(format, paths):
    """A vendor's row is the entity's that its Subsidiary names, or else that its file does."""
    if format == "beancount":
        entries = beans(paths)
        opened = {each.account: each.meta for each in entries if isinstance(each, data.Open)}
        return [
            Row(n, p.meta["ref"], of.get("entity", ""), of["account"], *p.units[::-1])
            for n, each in enumerate(data.filter_txns(entries))
            for p in each.postings
            for of in [opened[p.account]]
        ]
    if format in ("csv", "parquet"):
        read = rows_of if format == "csv" else lambda path: pq.read_table(path).to_pylist()
        return [
            Row(
                (row["posting"], row["reversal"], row["pool"], charged_abroad(row)),
                *(row[name] for name in ("ref", "entity", "account", "currency")),
                Decimal(row["amount"]),
            )
            for path in paths
            for row in read(path)
        ]
    journal, memo, account, debit, credit = HEADERS[format]
    return [
        Row(
            row[journal],
            row[memo].split()[0],
            row.get("Subsidiary", entity or ""),
            row[account],
            row.get("Currency") or row.get("CURRENCYCODE") or currency,
            Decimal(row[debit] or 0) - Decimal(row.get(credit) or 0),
        )
        for path in paths
        for entity, currency in re.findall(r"-\d{3}(?:-(\w+))?-([A-Z]{3})\.csv", path.name)
        for row in rows_of(path)
    ]


def charged_abroad(row):
    """The entity of a CSV row that is not in its pool's books."""
    abroad = row.get("counterparty") and row["kind"] not in ("due_from", "markup")
    return row["entity"] if abroad else None


def beans(paths):
    entries, errors, _ = loader.load_string("".join(f'include "{path}"\n' for path in paths))
    assert errors == []
    return entries


def in_ledger(books, *by, net=False):
    return totals(
        (tuple(row[name] for name in by), Decimal(row["posted_minor"]).scaleb(-row["exponent"]))
        for row in tieout.read_journal(books.root, net=net).to_dict("records")
    )


def in_files(rows, *by):
    return totals((tuple(getattr(row, name) for name in by), row.amount) for row in rows)


def assert_tied(books, rows):
    """Each journal is one entity's and balances, and each line is there once."""
    by = "ref", "entity", "account", "currency"
    assert in_files(rows, *by) == in_ledger(books, *by)
    assert not in_files(rows, "journal")
    owners = {(row.journal, row.entity, row.currency) for row in rows}
    assert len(owners) == len({row.journal for row in rows})


def closed(books, **options):
    result = books.close(**options)
    assert result.status == "posted", said(result.problems)
    return result.entry


def restated(books, **options):
    return closed(books, restate=True, reason="corrected", **options)


def edited(books, old, new):
    file = books.root / "tieout.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return books


def owed(books):
    return due(books.project, books.project.ledger.history())


def endings(paths):
    return [re.sub(r".*-\d{3}-", "", path.stem) for path in paths]


def random_group(rng):
    units = [f"{entity}{n}" for entity in CURRENCIES for n in range(1, 7)]
    rates = [("EUR", code, f"{rng.uniform(0.2, 200):.4f}") for code in DECIMALS]
    pools = {}
    for name in rng.sample("ABCD", 3):
        home, size = rng.choice(list(CURRENCIES)), rng.choice([30, 10**6])
        shares = {unit: rng.randint(1, 999) for unit in rng.sample(units, rng.randint(1, 20))}
        total = Decimal(rng.randint(-size // 3, size)).scaleb(-DECIMALS[CURRENCIES[home]])
        pools[name] = total, home, shares
    return pools, rates


@pytest.mark.parametrize("seed", range(4))
def test_every_format_adds_up_to_the_ledger_by_entity_and_account(books, seed):
    rng = random.Random(seed)
    limits = "".join(
        f"[export.layouts.{name}]\ndecimals = 3\n"
        f"journal_lines = {rng.choice([2, 4, 99])}\nfile_lines = {rng.choice([9, 30, 999])}\n"
        for name in HEADERS
    )
    paths = defaultdict(list)
    closed(write(books, *random_group(rng), STACK + limits))
    first = rng.choice(sorted(set(tieout.read_journal(books.root)["currency"])))
    for format in FORMATS:
        paths[format] += export(books, format, currency=first)
    write(books, *random_group(rng), STACK + limits)
    closed(books, restate=True, reason="corrected", book_in=rng.choice([PERIOD, "2026-12"]))
    periods = sorted({entry.booked_in for entry in books.entries})

    for format in FORMATS:
        paths[format] += [path for period in periods for path in export(books, format, period)]
        assert_tied(books, imported(format, paths[format]))
        assert export(books, format) == []
        repeats = [path for each in periods for path in export(books, format, each, again=True)]
        assert sorted(repeats) == sorted(paths[format])
    assert owed(books) == []
    for format, layout in books.project.file.export.layouts.items():
        assert max(len(rows_of(path)) for path in paths[format]) < layout.file_lines


@pytest.mark.parametrize("to", ["largest", "account"])
def test_a_cascade_with_a_plug(books, to):
    plugged = f'[stacks.law]\npools = ["LAW"]\nsites = [{{ site = "plug", to = "{to}" }}]\n'
    pools = {"LAW": (101, "US", {"UK9": 100}), "HR": (5, "UK9", {"UK1": 1, "JP1": 2, "US1": 4})}
    closed(write(books, pools, tables=f'{plugged}{STACK}[cascade]\nmethod = "reciprocal"'))
    for format in FORMATS:
        assert_tied(books, imported(format, export(books, format)))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_the_columns_of_charges_between_entities(books, format):
    closed(write(books, {"IT": (1000, "US", {"US1": 3, "UK1": 2})}, [("USD", "GBP", 0.8)]))
    (path,) = export(books, format)
    rows = rows_of(path) if format == "csv" else pq.read_table(path).to_pylist()
    assert [
        (
            *(row[name] or "" for name in ("entity", "kind", "counterparty", "currency")),
            *(Decimal(row["amount"]), row["pool_currency"], Decimal(row["pool_amount"])),
        )
        for row in rows
    ] == [
        ("UK", "allocation", "US", "GBP", 336, "USD", 420),
        ("UK", "due_to", "US", "GBP", -336, "USD", -420),
        ("US", "allocation", "", "USD", 600, "USD", 600),
        ("US", "rounding_differences", "", "USD", 0, "USD", 0),
        ("US", "pool", "", "USD", -1000, "USD", -1000),
        ("US", "due_from", "UK", "USD", 420, "USD", 420),
        ("US", "markup", "UK", "USD", -20, "USD", -20),
    ]
    assert [row["description"] for row in rows[-2:]] == [
        "Due from UK, IT 2026-11: US",
        "Mark-up on charges to UK, IT 2026-11: US",
    ]


def test_each_reference_leads_back_to_its_line(books):
    closed(write(books, TWO_IN_DOLLARS))
    restated(write(books))
    for row in imported("xero", export(books, "xero")):
        found = tieout.open(books.root).explain(ref=row.ref)
        assert (found.line["entity"], found.line["account"]) == (row.entity, row.account)
        assert found.exports == [books.entries[-1]]


def test_a_project_without_entities_has_no_word_of_them(books):
    closed(books.month({"IT": (1, {"A": 1})}))
    for format in ("csv", "beancount", "netsuite"):
        listing = books.json("export", PERIOD, "--to", format, "--out", books.root / format)
        (path,) = (books.root / format).glob("[!.]*")
        assert "entities" not in listing["files"][0]
        assert not re.search("entity|counterparty|pool_", path.read_text())
    assert {row["Subsidiary"] for row in rows_of(path)} == {""}


def test_entities_share_a_file_only_where_a_column_names_them(books):
    closed(write(books, TWO_IN_DOLLARS, tables=STACK + OWN))
    for format in ("xero", "quickbooks", "dynamics365", "own"):
        assert endings(export(books, format)) == ["UK-GBP", "PR-USD", "US-USD"]
    listing = books.json("export", PERIOD, "--to", "netsuite")
    assert [each["entities"] for each in listing["files"]] == [["UK"], ["PR", "US"]]
    assert listing["warnings"] == []

    company = 'Company = "{legal_entity}"\n'
    both = company + 'Currency = "{currency}"\n'
    for number, (more, files) in enumerate(
        [
            (company, 3),
            (both, 2),
            (both.replace("{legal", "For {legal"), 3),
            (both + '[export.layouts.own]\nfile_columns = ["Company"]', 3),
        ]
    ):
        write(books, TWO_IN_DOLLARS, tables=STACK + OWN + more)
        assert len(export(books, "own", out=f"own{number}", replace=True)) == files


def test_subsidiaries_take_their_own_names_and_a_reversal_keeps_its_originals(books):
    names = '[export.layouts.netsuite.entities]\nUK = "Acme : Ltd"\n'
    closed(write(books, TWO_IN_DOLLARS, tables=STACK + names))
    paths = export(books, "netsuite")
    restated(write(books, tables=STACK + names.replace("Ltd", "Plc")))
    rows = imported("netsuite", paths + export(books, "netsuite"))
    assert {row.entity for row in rows} == {"US", "PR", "JP", "Acme : Ltd", "Acme : Plc"}
    assert {whose for whose, _ in in_files(rows, "entity", "account")} == {"US", "JP", "Acme : Plc"}


def test_one_subsidiary_for_all_entities_is_warned_of(books):
    closed(write(books, tables=f'{STACK}[export.layouts.netsuite.columns]\nSubsidiary = "Acme"'))
    (warning,) = books.json("export", PERIOD, "--to", "netsuite")["warnings"]
    assert "US have the same 'Subsidiary', 'Acme'" in warning["message"]


@pytest.mark.parametrize("limit", ["", "journal_lines = 2", 'journal_columns = ["With"]'])
def test_intercompany_lines_agree_in_the_pools_currency_however_they_are_cut(books, limit):
    """The UK's smallest line is one yen, which is no penny."""
    pools = {"IT": (100_001, "JP", {"JP1": 29_000, "UK1": 51_000, "UK2": 1, "UK3": 20_000})}
    layout = f'{OWN}{IN_POOL}Unit = "{{unit}}"\n[export.layouts.own]\ndecimal = ","\n{limit}'
    closed(write(books, pools, [("GBP", "JPY", 1000)], STACK + layout))
    listing = books.json("export", PERIOD, "--to", "own")
    rows = rows_of(*(books.root / "exports").glob("[!.]*"))

    assert listing["warnings"] == [] and "UK2" not in {row["Unit"] for row in rows}
    owing = [row for row in rows if row["Kind"].startswith("due")]
    assert totals(((row["With"], row["In"]), row["Of"]) for row in owing) == {
        ("UK", "JPY"): 74_551,
        ("JP", "JPY"): -74_551,
    }
    assert not totals((row["Journal"], row["Amount"].replace(",", ".")) for row in rows)


def test_lines_with_no_due_to_go_whole_or_are_refused(books):
    pools = {"IT": (10, "US", {"US1": 10, "PR1": 5, "PR2": -2, "PR3": -3})}
    limit = "[export.layouts.xero]\njournal_lines = 2"
    closed(write(books, pools, tables=limit))
    assert_tied(books, imported("quickbooks", export(books, "quickbooks")))
    listing = books.json("export", PERIOD, "--to", "xero")
    assert "no due-to line" in listing["problems"][0]["message"]
    assert [each["entities"] for each in listing["files"]] == [["US"]]


def too_long_for_xero_in_pr(books):
    write(books, {"IT": (1000, "US", {"US1": 5, "PR-ELEVEN-1": 3, "UK1": 2})})
    return edited(books, 'allocation = "6900"', 'allocation = "{unit}"')


def test_a_refused_line_holds_back_only_its_own_entity(books):
    entry = closed(too_long_for_xero_in_pr(books))
    listing = books.json("export", PERIOD, "--to", "xero", "--out", books.root / "out")
    assert listing["status"] == "partial"
    assert f"No USD line of {entry.id} for PR went out" in listing["problems"][0]["message"]
    assert owed(books) == [DueOfEntities("xero", PERIOD, [entry.id], ["USD"], ["PR"])]
    assert "The lines of PR in the posting" in listing["warnings"][0]["message"]
    history = books.project.ledger.history()
    went = [len(exports_of(history, entry.id, "IT", "USD", False, each)) for each in ("US", "PR")]
    assert went == [1, 0]

    edited(books, STACK, STACK + '[export.layouts.xero.max_length]\n"*AccountCode" = 11')
    assert endings(export(books, "xero")) == ["PR-USD"] and owed(books) == []
    assert_tied(books, imported("xero", sorted((books.root / "out").glob("[!.]*"))))


@pytest.mark.parametrize("others_went", [True, False])
def test_a_restatement_cures_a_refused_entity(books, others_went):
    closed(too_long_for_xero_in_pr(books))
    paths = export(books, "xero") if others_went else []
    restated(books.rows(*frames(TWO_IN_DOLLARS)))
    paths += export(books, "xero")

    by = "entity", "account", "currency"
    assert in_files(imported("xero", paths), *by) == in_ledger(books, *by) and owed(books) == []
    assert sorted(export(books, "xero", again=True)) == sorted(paths)


def test_each_entitys_reversal_waits_for_its_own_original(books):
    closed(write(books))
    paths = export(books, "xero", currency="GBP")
    restated(write(books, rates=[*RATES[1:], ("EUR", "USD", 2)]), book_in="2026-12")
    paths += export(books, "xero", "2026-12")
    assert endings(paths) == ["UK-GBP"] * 2
    with pytest.raises(Refused, match="which has not gone to xero"):
        export(books, "xero", "2026-12")

    paths += export(books, "xero") + export(books, "xero", "2026-12")
    assert_tied(books, imported("xero", paths))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.slow
def test_a_reversal_goes_as_its_original_did_when_entities_come_change_and_go(books, format):
    def without_entities():
        return books.rows(*frames(SERVICES)).configure(STACK.split("markup")[0], top=BY_ENTITY)

    closed(without_entities())
    originals = imported(format, paths := export(books, format))
    for change in (
        lambda: write(books),
        lambda: edited(books, 'UK = "GBP"', 'UK = "EUR"'),
        without_entities,
    ):
        restated(change())
        paths += export(books, format)
        rows = imported(format, paths)
        by = "account", "currency"
        assert in_files(rows, *by) == in_ledger(books, *by, net=True)
        assert not in_files(rows, "journal") and owed(books) == []
    by = "entity", "account", "currency"
    assert in_files(rows, *by) == in_files(originals, *by)
    assert sorted(export(books, format, again=True)) == sorted(paths)


def test_a_dimension_that_was_called_counterparty_keeps_its_column(books):
    books.configure(top='dimensions = ["counterparty"]')
    closed(
        books.rows([{"pool": "IT", "counterparty": "X", "amount": 1}], [{"pool": "IT", "total": 1}])
    )
    restated(write(books))
    rows = rows_of(export(books, "csv")[1])
    assert rows[0]["counterparty"] == "X" and rows[-1]["_counterparty"] == "UK"


def test_beancount_keeps_accounts_apart_and_intercompany_agrees(books):
    write(books, SERVICES | {"HR": (777, "UK", {"US1": 1, "JP1": 2})})
    closed(edited(books, '"2300-{counterparty}"', '"Liabilities:DueTo:{counterparty}"'))
    transactions = list(data.filter_txns(beans(export(books, "beancount"))))
    lines = [(each.meta["entity"], line) for each in transactions for line in each.postings]

    assert all(line.account.split(":")[1] == entity for entity, line in lines)
    assert {"Expenses:UK:Tieout:6900", "Liabilities:UK:DueTo:US"} < {p.account for _, p in lines}
    owing = totals(
        ((entity, line.meta["counterparty"], line.meta["pool_currency"]), line.meta["pool_amount"])
        for entity, line in lines
        if line.meta["kind"].startswith("due")
    )
    assert len(owing) == 8 and owing["US", "UK", "USD"] == Decimal("40051.55")
    assert all(owing[two, one, code] == -amount for (one, two, code), amount in owing.items())


def test_an_entity_may_be_called_anything(books):
    names = ["US", "us", "日本", "中国", "x" * 300, "Tieout", *AWKWARD]
    quoted = (name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") for name in names)
    currencies = "".join(f'"{name}" = "USD"\n' for name in quoted)
    books.configure(
        f'[entities]\ndimension = "entity"\n[entities.currencies]\n{currencies}',
        top='dimensions = ["entity"]',
        accounts=ACCOUNTS + INTERCOMPANY.replace("-{counterparty}", ""),
    )
    lines = [{"pool": "IT", "entity": name, "amount": 1.0} for name in names]
    closed(books.rows(lines, [{"pool": "IT", "total": len(names), "source_entity": "US"}]))

    files = books.json("export", PERIOD, "--to", "xero", "--out", books.root / "out")["files"]
    assert [each["entities"] for each in files] == [[name] for name in sorted(names)]
    assert all(re.fullmatch(r"[\w-]{1,90}\.csv", name, re.ASCII) for name in visible(books))
    assert len(set(endings((books.root / "out").glob("[!.]*")))) == len(names)
    for format in ("parquet", "beancount"):
        assert_tied(books, imported(format, export(books, format)))
    guarded = {f"'{name}" if name[0] == "=" else name for name in names}
    assert {row["counterparty"] for row in rows_of(*export(books, "csv"))} == guarded | {""}

    listing = books.json("export", PERIOD, "--to", "netsuite")
    (problem,) = listing["problems"]
    assert "map it with `entities`" in problem["message"]
    assert [each["entities"] for each in listing["due"]] == [["=SUM(A1)"]]


@pytest.mark.parametrize("name", ["csv", "own", "beancount"])
def test_files_with_the_wrong_entity_or_pool_amount_do_not_tie(books, name):
    layout = f'{OWN}{IN_POOL}Company = "{{legal_entity}}"'
    entry = closed(write(books, TWO_IN_DOLLARS, tables=STACK + layout))
    posting, dimensions = ExportLines.of(books.project.ledger.posting(entry)), ["entity", "unit"]
    own = LayoutFormat(name, books.project.file.export.layout("own"), dimensions)
    format = {"csv": Csv(), "own": own, "beancount": Beancount({}, dimensions, {})}[name]
    files = list(format.files(posting))
    tie_to_ledger(posting, format, files)
    for old, new in [(b"PR", b"US"), (b"-210.00", b"-210.01")]:
        with pytest.raises(Refused, match="has the wrong"):
            tie_to_ledger(
                posting, format, [(end, content.replace(old, new)) for end, content in files]
            )


def test_a_journal_or_a_file_that_mixes_entities_does_not_tie(books):
    entry = closed(write(books, {"IT": (10, "US", {"US1": 1, "PR1": 1})}, tables=STACK + OWN))
    posting = ExportLines.of(books.project.ledger.posting(entry))
    vendor = LayoutFormat("own", books.project.file.export.layout("own"), ["entity", "unit"])
    (_, first), (_, second) = vendor.files(posting)
    with pytest.raises(Refused, match=r": both mixes entities"):
        tie_to_ledger(posting, vendor, [("both", first + second.split(b"\n", 1)[1])])
    as_one = vendor.files(replace(posting, rows=posting.rows.assign(**{ENTITY: "US"})))
    with pytest.raises(Refused, match=r"a journal in \S+ mixes entities"):
        tie_to_ledger(posting, vendor, as_one)
