"""A cascade with drivers, through the commands: the example group, which has a loop."""

import shutil
from decimal import Decimal

import pandas as pd
import pytest
from beancount import loader
from beancount.core.data import Transaction
from pandas.testing import assert_frame_equal

import tieout
from tests.support.exported import rows_of, totals
from tests.support.projects import ScratchProject
from tieout.project.vendor_layouts import VENDORS

PERIOD = "2026-P11"
YEAR_END = ("2026-P11", "2026-P12", "2027-P01", "2027-P02")
AFTER_IT = ["FACILITIES", "FINANCE", "HR", "IT", "JP-OFFICE", "MARKETING", "UK-OFFICE"]
INVOICE = 18_400
RESTATE = ("--restate", "--reason", "Late invoice")
GENERIC = [
    *("ref", "posting", "period", "booked_in", "date", "corrects", "reversal", "description"),
    *("pool", "entity", "unit", "name", "kind", "account", "currency", "debit", "credit", "amount"),
]
OF_ENTITIES = ["counterparty", "pool_currency", "pool_amount"]
ACCOUNT_AND_SIDES = {
    "csv": ("account", "debit", "credit"),
    "parquet": ("account", "debit", "credit"),
    "dynamics365": ("ACCOUNTDISPLAYVALUE", "DEBITAMOUNT", "CREDITAMOUNT"),
    "intacct": ("ACCT_NO", "DEBIT", "CREDIT"),
    "netsuite": ("Account", "Debit", "Credit"),
    "quickbooks": ("Account Name", "Debits", "Credits"),
    "xero": ("*AccountCode", "*Amount", None),
}


def late_invoice(books):
    shutil.copytree(books.root / "late-invoice", books.root / "trial-balances", dirs_exist_ok=True)


def charged(found):
    """The cost that left the US pools, for the trading units and the offices abroad."""
    at_home = {pool["pool"] for pool in found["pools"] if pool["currency"] == "USD"}
    return sum(
        Decimal(line["posted"])
        for line in found["lines"]
        if line["pool"] in at_home and line["received_by"] not in at_home
    )


def own_costs(found):
    return {p["pool"]: Decimal(p["own"]) for p in found["pools"] if p["currency"] == "USD"}


def assert_same_postings(books, other):
    assert [(e.kind, e.period, e.id) for e in books.entries] == [
        (e.kind, e.period, e.id) for e in other.entries
    ]
    for ours, theirs in zip(books.entries, other.entries, strict=True):
        assert_frame_equal(
            books.project.ledger.posting(ours).lines(), other.project.ledger.posting(theirs).lines()
        )


@pytest.mark.slow
def test_close_posts_the_loop_and_a_late_invoice_restates_what_is_downstream(group, prefect_server):
    first = group.json("close", PERIOD)
    assert (first["status"], first["warnings"]) == ("posted", [])
    assert charged(first) == sum(own_costs(first).values())
    for pool in first["pools"]:
        received = [line for line in first["lines"] if line["received_by"] == pool["pool"]]
        assert sum(Decimal(line["local"]) for line in received) == Decimal(pool["received"])
    assert group.json("close", PERIOD)["status"] == "unchanged"

    late_invoice(group)
    assert group.run("close", PERIOD).exit_code == 1
    second = group.json("close", PERIOD, "--pool", "IT", *RESTATE)
    assert (second["status"], sorted(second["changed"])) == ("posted", AFTER_IT)
    shown = group.json("show", PERIOD)
    assert charged(shown) - charged(first) == INVOICE
    assert shown["lines"] == group.json("preview", PERIOD)["lines"]


@pytest.mark.slow
@pytest.mark.parametrize("where", [(), ("--workers", 2)], ids=["serial", "dask"])
def test_a_backfill_posts_and_restates_as_single_closes_do(group, tmp_path, prefect_server, where):
    singly = ScratchProject(shutil.copytree(group.root, tmp_path / "singly"))
    span = ("backfill", YEAR_END[0], YEAR_END[-1], *where)
    assert [row["status"] for row in group.json(*span)] == ["posted"] * 4
    for period in YEAR_END:
        singly.close(period)
    assert_same_postings(group, singly)

    # Period 12's headcount was wrong, and so was the model's last period.
    for books in (group, singly):
        heads = pd.read_csv(path := books.root / "headcount.csv", dtype={"Cost centre": str})
        heads.loc[(heads["Period"] == "2026-P12") & (heads["Cost centre"] == "1020"), "Heads"] += 3
        heads.to_csv(path, index=False)
        model = pd.read_parquet(path := books.root / "model" / "2027-P02.parquet")
        model.loc[(model["pool"] == "MARKETING") & (model["unit"] == "2010"), "amount"] += 500
        model.to_parquet(path)
    rows = group.json(*span, *RESTATE)
    assert [sorted(row["changed"]) for row in rows] == [[], AFTER_IT, [], ["MARKETING"]]
    for period in YEAR_END:
        singly.close(period, restate=True, reason=RESTATE[-1])
    assert_same_postings(group, singly)
    assert [entry.kind for entry in group.entries[4:]] == ["restate"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("where", [(), ("--workers", 2)], ids=["serial", "dask"])
def test_a_restating_backfill_moves_a_late_invoice_to_its_own_period(group, prefect_server, where):
    periods = (PERIOD, "2026-P12")
    for period in periods:
        group.close(period)
    before = [charged(group.json("show", period)) for period in periods]
    late_invoice(group)
    rows = group.json("backfill", *periods, *where, *RESTATE)
    assert [sorted(row["changed"]) for row in rows] == [AFTER_IT] * 2
    after = [charged(group.json("show", period)) for period in periods]
    assert after == [before[0] + INVOICE, before[1] - INVOICE]


@pytest.fixture(scope="module")
def pristine_restated(pristine_group, tmp_path_factory):
    group = ScratchProject(shutil.copytree(pristine_group, tmp_path_factory.mktemp("once") / "g"))
    group.close(PERIOD)
    late_invoice(group)
    assert group.close(PERIOD, restate=True, reason="Late invoice").status == "posted"
    return group.root


@pytest.fixture
def restated(pristine_restated, tmp_path):
    return ScratchProject(shutil.copytree(pristine_restated, tmp_path / "group"))


def test_verify_reperforms_each_posting_without_the_inputs(restated):
    for name in ("model", "trial-balances"):
        shutil.rmtree(restated.root / name)
    for path in restated.root.glob("*.csv"):
        path.unlink()
    result = restated.run("verify")
    assert (result.exit_code, result.stdout.count(" same ")) == (0, 2), result.output


def test_stack_finds_that_each_pool_ties_by_its_site(group):
    tried = group.json("stack", PERIOD)["left_out"]
    ties = {(row["stack"], row["left_out"]): row["tie_in_cents"] for row in tried}
    pools = {"default": 2, "premises": 1, "people": 1, "trading": 1, "japan": 1}
    assert {stack: ties[stack, "nothing"] for stack in pools} == pools
    assert ties["default", "project"] == ties["premises", "shares"] == 0


def test_compare_judges_the_model_against_own_and_received_together(group):
    (total,) = (p["total"] for p in group.json("preview", PERIOD)["pools"] if p["pool"] == "IT")
    model = pd.read_parquet(group.root / "model" / f"{PERIOD}.parquet").query("pool == 'IT'")
    rows = group.json("compare", PERIOD, "--built-in", "--pool", "IT")
    misses = {row["stack"]: float(row["miss"]) for row in rows}
    assert misses["model"] == pytest.approx(model["amount"].sum() - float(total), abs=0.006)
    assert misses["projection"] == 0


def exported(books, format):
    result = books.run("export", PERIOD, "--to", format)
    assert result.exit_code == 0, result.output
    return sorted((books.root / "exports").glob("[!.]*"))


def assert_adds_up(books, by_account):
    journal = tieout.read_journal(books.root)
    assert by_account == totals(
        (line.account, Decimal(line.posted_minor).scaleb(-line.exponent))
        for line in journal.itertuples()
    )
    # A service centre is charged, and credited with that and with its own cost.
    own = own_costs(books.json("show", PERIOD))
    assert by_account["8100-1020"] + by_account["8900-1020"] == -own["IT"]
    borne = ("8100-2010", "8100-2040", "8100-2070", "1300-UK", "1300-JP", "4900", "7980")
    assert sum(by_account[account] for account in borne) == sum(own.values())


@pytest.mark.parametrize("format", ["csv", "parquet", *VENDORS])
def test_an_export_adds_up_and_has_only_its_own_columns(restated, format):
    paths = exported(restated, format)
    if format == "parquet":
        rows = [row for path in paths for row in pd.read_parquet(path).to_dict("records")]
    else:
        rows = rows_of(*paths)
    others = {
        "csv": [*GENERIC, *OF_ENTITIES],
        "parquet": [*GENERIC, "posted_minor", "exponent", *OF_ENTITIES],
    }
    assert {tuple(row) for row in rows} == {tuple(others.get(format) or VENDORS[format]["columns"])}
    account, debit, credit = ACCOUNT_AND_SIDES[format]
    amounts = [
        (row[account], Decimal(row[debit] or 0) - Decimal(row.get(credit) or 0)) for row in rows
    ]
    assert_adds_up(restated, totals(amounts))


def test_beancount_loads_the_export_and_it_adds_up(restated):
    text = "".join(path.read_text(encoding="utf-8") for path in exported(restated, "beancount"))
    entries, errors, _ = loader.load_string(text)
    assert errors == []
    postings = [p for entry in entries if isinstance(entry, Transaction) for p in entry.postings]
    assert_adds_up(restated, totals((p.account.split(":")[-1], p.units.number) for p in postings))
    assert "received" not in text
