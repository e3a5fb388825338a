"""From files to journals."""

import csv
import io
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from tests.support.misread import write
from tests.support.projects import ACCOUNTS, FIVE_UNITS, said, shared_data
from tests.support.saved_files import FORMATS, LINES, NOVEMBER, TOTALS, save
from tieout import read_journal

MODEL = [LINES, *([NOVEMBER, "IT", unit, float(amount)] for unit, amount in FIVE_UNITS.items())]
POOL = [TOTALS, [NOVEMBER, "IT", 4812600]]
POSTED = dict(zip(FIVE_UNITS, [138079503, 103079629, 92371399, 82999702, 64729767], strict=True))


def project(books, files, pools=None, tables=""):
    """The first file is the allocations and the second the pools, unless `pools` says more."""
    for name, content in files.items():
        save(books.root / name, content)
    first, second = files
    inputs = f'[inputs]\nallocations = "{first}"\npools = {pools or repr(second)}'
    save(books.root / "tieout.toml", f'currency = "USD"\n{inputs}\n{ACCOUNTS}\n{tables}')
    return books


def charged(outcome):
    assert not outcome.problems, said(outcome.problems)
    lines = outcome.close.journal.query("kind == 'allocation'")
    return dict(zip(lines["unit"], lines["posted_minor"], strict=True))


def test_the_same_figures_saved_another_way_are_nothing_new_to_post(books):
    assert charged(project(books, {"a.parquet": MODEL, "p.csv": POOL}).close()) == POSTED
    german = io.StringIO()
    csv.writer(german, delimiter=";").writerows(
        [
            ["Umlage November"],
            [],
            ["UNIT ", "Amount", "Pool", "Period"],
            *(
                [unit, f"{amount:,.2f}".translate({44: 46, 46: 44}), "IT", "30.11.2026"]
                for unit, amount in reversed(FIVE_UNITS.items())
            ),
            ["Summe", "4.812.617,31", "", ""],
        ]
    )
    for files in (
        {"a.csv": german.getvalue(), "p.xlsx": [TOTALS, [202611, "IT", 4812599.999999999]]},
        {"a.xlsx": MODEL, "p.csv": [TOTALS, ["Nov-26", "IT", "4812599.9999999995"]]},
    ):
        assert project(books, files).close().status == "unchanged"


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("site", ["project", "shares", "softmax", "plug"])
def test_a_total_row_is_charged_under_no_stack(books, site, suffix):
    rows = [LINES, *([NOVEMBER, "IT", unit, n] for unit, n in [("A", 5), ("B", 5), ("Total", 10)])]
    pools = [TOTALS, [NOVEMBER, "IT", 10], [NOVEMBER, "Grand total", 10]]
    stack = f'[stacks.default]\nsites = [{{ site = "{site}" }}]'
    outcome = project(books, {f"a.{suffix}": rows, f"p.{suffix}": pools}, tables=stack).preview()
    assert charged(outcome) == {"A": 500, "B": 500}
    left_out = [(each.input, each.rule, each.amount) for each in outcome.skipped]
    assert left_out == [("allocations", "total", "10.00"), ("pools", "total", "10.00")]


def test_an_unreadable_cell_is_reported_once(books):
    outcome = project(
        books, {"a.csv": MODEL, "p.xlsx": [TOTALS, [NOVEMBER, "IT", "#REF!"]]}
    ).preview()
    (problem,) = outcome.problems
    assert "(cell C2)" in problem.message


def test_keys_that_differ_only_in_case_are_refused_unless_both_are_units(books):
    rows = [LINES, [NOVEMBER, "IT", "Retail", 4812599], [NOVEMBER, "IT", "retail", 1]]
    (problem,) = project(books, {"a.csv": rows, "p.csv": POOL}).preview().problems
    assert problem.code == "keys_differ_by_case"
    outcome = write(
        books,
        allocations=("a.csv", rows),
        pools=("p.csv", POOL),
        units=("u.csv", "unit\nRetail\nretail\n"),
    ).preview()
    assert charged(outcome) == {"Retail": 481259900, "retail": 100}
    assert "'Retail' and 'retail'" in said(outcome.warnings)


def test_float32_will_do_for_predictions_but_not_for_a_large_total(books):
    narrow = [LINES, *([*row[:3], np.float32(row[3])] for row in MODEL[1:])]
    outcome = project(books, {"a.parquet": narrow, "p.csv": POOL}).preview()
    assert sum(charged(outcome).values()) == 481260000
    total = [TOTALS, [NOVEMBER, "IT", np.float32(4812600.17)]]
    outcome = project(books, {"a.parquet": narrow, "p.parquet": total}).preview()
    assert "p.parquet, row 1" in said(outcome.problems)


def test_an_extracts_rows_are_kept_with_the_posting(books):
    ledger = "Account,Memo,Net\n6100,Licences,-4812000.25\n6110,Hosting,-599.75\n7000,Travel,-8\n"
    pools = (
        '{ path = "tb {period}.csv", columns = { total = "Net" }, reverse_sign = true, '
        'figures = "movement", accounts = { IT = "61*" } }'
    )
    outcome = project(books, {"a.csv": MODEL, "tb 2026-11.csv": ledger}, pools).close()
    assert charged(outcome) == POSTED
    assert "8.00 of 2026-11 is in no pool" in said(outcome.warnings)
    kept = books.project.ledger.posting(outcome.entry).inputs().tables["pools"].source_rows
    assert kept[["row", "Memo", "balance"]].to_numpy().tolist() == [
        ["2", "Licences", "4812000.25"],
        ["3", "Hosting", "599.75"],
    ]


def test_a_cloud_bill_summed_by_sub_account_ties_in_cents(books):
    """The FinOps Foundation's FOCUS sample: 11 decimals, credits, and timestamps for periods."""
    costs = defaultdict(Decimal)
    with (shared_data("cloud-bill") / "focus_sample.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            key = row["BillingPeriodStart"], row["ProviderName"], row["SubAccountId"]
            costs[key] += Decimal(row["BilledCost"])
    bills = {"AWS": "18.01", "Microsoft": "1.98", "Oracle": "0.30"}
    september = {key[1:]: cost for key, cost in costs.items() if key[0].startswith("2024-09")}
    for provider, bill in bills.items():
        exact = sum(cost for (name, _), cost in september.items() if name == provider)
        assert exact.quantize(Decimal("0.01"), ROUND_HALF_UP) == Decimal(bill)
    files = {
        "usage.csv": [LINES, *([*key, f"{cost:f}"] for key, cost in costs.items())],
        "bills.csv": [TOTALS, *(["Sep-24", *bill] for bill in bills.items())],
    }

    outcome = project(books, files, tables="[stacks.default]\nsites = []").close("2024-09")

    assert outcome.status == "posted", said(outcome.problems)
    lines = read_journal(books.root).query("kind == 'allocation'")
    assert lines.groupby("pool")["posted_minor"].sum().to_dict() == {
        "AWS": 1801,
        "Microsoft": 198,
        "Oracle": 30,
    }
    assert len(lines) == len(september) == 72
    for line in lines.itertuples():
        cents = september[line.pool, line.unit] * 100
        assert abs(line.posted_minor - cents) < 1
        assert line.model_micro == (cents * 10**6).to_integral_value(ROUND_HALF_UP)
