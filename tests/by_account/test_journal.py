"""`[accounts.natural]`: a journal in which cost keeps its natural account."""

import random
from collections import Counter
from decimal import Decimal

import pandas as pd
import pytest

import tieout.close.prepare
from tests.support.exported import rows_of
from tests.support.extracts import (
    DYNAMICS,
    NATURAL,
    RECIPROCAL,
    SHARES,
    STEP_DOWN,
    by_centre,
    net_by_account,
    posted,
    write_extract,
)
from tests.support.projects import PERIOD, outcomes, said
from tests.support.years import FEBRUARY, JANUARY, YEAR, reperformed
from tieout.close.locking import lock

CASCADE = NATURAL + SHARES + STEP_DOWN
MOVED = DYNAMICS | {"HR": ({"6100": 1100, "6200": 9000}, DYNAMICS["HR"][1])}


def test_accounts_are_followed_through_a_step_down(books):
    posted(by_centre(books, DYNAMICS, CASCADE))

    assert net_by_account(books) == {
        "6100-ASM": 207.75,
        "6200-ASM": 14_275,
        "6300-ASM": 2600,
        "6100-PCK": 92.25,
        "6200-PCK": 5725,
        "6300-PCK": 1400,
        "6100-9999": -300,
        "6200-9999": -20_000,
        "6300-9999": -4000,
        "8100-FIN": 3535,
        "8900-FIN": -3535,
    }
    assert reperformed(books) == {("same", "")}


def test_the_lines_keep_their_cents(books):
    plain = by_centre(books, DYNAMICS, SHARES + STEP_DOWN).preview().lines
    split = by_centre(books, DYNAMICS, CASCADE).preview().lines

    assert split.drop(columns="account").equals(plain.drop(columns="account"))
    assert split["account"].tolist()[:2] == ["*-ASM", "*-PCK"]


@pytest.mark.parametrize("accounts", [{"6100": 0.04, "6200": 0.06}, {"6100": 7.01, "6200": -7.01}])
def test_a_table_that_plain_rounding_cannot_tie_still_ties(books, accounts):
    posted(by_centre(books, {"IT": (accounts, dict(zip("ABCDE", [2, 2, 2, 3, 3], strict=True)))}))
    net = pd.Series(net_by_account(books))
    debits = net[~net.index.str.endswith("9999")]

    assert debits.groupby(debits.index.str[:4]).sum().round(2).to_dict() == accounts
    assert set(debits.groupby(debits.index.str[5:]).sum().round(2)) == {
        round(sum(accounts.values()) / 5, 2)
    }


def test_moving_cost_between_accounts_changes_the_pool_and_those_downstream(books):
    posted(by_centre(books, DYNAMICS, CASCADE))
    by_centre(books, MOVED, CASCADE)

    assert books.preview().changes.causes == {
        "FIN": ["what it received"],
        "HR": ["its cost by account"],
    }
    posted(books, restate=True, reason="why", pools=("HR",))
    assert net_by_account(books)["6100-ASM"] == 985.25
    assert books.close().status == "unchanged"
    assert reperformed(books) == {("same", "")}


def test_without_the_setting_moving_cost_changes_nothing(books):
    posted(by_centre(books, DYNAMICS, SHARES + STEP_DOWN))
    assert by_centre(books, MOVED, SHARES + STEP_DOWN).close().status == "unchanged"


def test_a_pool_that_closes_later_gets_its_senders_accounts(books):
    posted(by_centre(books, DYNAMICS, CASCADE), excepted=("FIN",))
    posted(books)

    assert net_by_account(books)["6200-PCK"] == 5725
    assert reperformed(books) == {("same", "")}


def test_a_reversal_takes_back_every_row(books):
    posted(by_centre(books, DYNAMICS, CASCADE))
    by_centre(books, DYNAMICS, SHARES + STEP_DOWN).reverse(PERIOD, "why")

    assert net_by_account(books) == {}
    assert reperformed(books) == {("same", "")}


@pytest.mark.parametrize("format", ["csv", "xero", "netsuite", "beancount"])
def test_each_row_has_a_reference_that_export_match_and_explain_follow(books, format):
    posted(by_centre(books, DYNAMICS, CASCADE))
    posted(by_centre(books, MOVED, CASCADE), restate=True, reason="why")
    opened, rows = tieout.open(books.root), tieout.read_journal(books.root)
    assert opened.export(PERIOD, format).new.files

    assert rows["ref"].is_unique
    extract = rows[["ref", "account"]].assign(amount=rows["posted_minor"] / 100)
    if format != "beancount":
        assert opened.match(PERIOD, extract).agrees
        assert len(opened.match(PERIOD, extract.replace("6300-ASM", "6200-ASM")).altered) == 3
    for row in rows[rows["natural_account"].notna()].iloc[::7].to_dict("records"):
        found = opened.explain(ref=row["ref"])
        assert (found.ref, found.part.account) == (row["ref"], row["account"])
        assert found.part.amount_minor == row["posted_minor"]
    printed = books.run("explain", "--ref", row["ref"], "--format", "csv").stdout
    assert Decimal(printed.splitlines()[-1].split(",")[-1]) * 100 == row["posted_minor"]


def test_a_clearing_centre_moves_only_the_natural_credits(books):
    natural = '[accounts.natural]\ndebit = "{account}-{unit}"\ncredit = "{account}-{unit}"\n'
    by_centre(books, {"IT": ({"6100": 10}, {"A": 1})}, natural + SHARES)
    (problem,) = books.preview().problems
    assert (problem.code, '"6100-IT"' in problem.message) == ("account_posted_to", True)

    with (books.root / "tieout.toml").open("a") as file:
        file.write('credit.unit = "9999"')
    posted(books)
    rows = tieout.read_journal(books.root)
    assert rows[["account", "unit", "posted_minor"]].to_numpy().tolist() == [
        ["6100-A", "A", 1000],
        ["8990-9999", "IT", 0],
        ["6100-9999", "9999", -1000],
        ["8900-IT", "IT", 0],
    ]


def test_a_debit_to_a_source_that_does_not_receive_it_is_refused(books):
    problems = by_centre(books, DYNAMICS).preview().problems
    assert "to FIN, the source of the pool FIN, which does not receive it" in said(problems)


def test_the_setting_is_refused_beside_a_price(books):
    by_centre(books, DYNAMICS, NATURAL + '[stacks.default]\ndriver = "hours"\ntrue_up = "year"\n')
    with pytest.raises(tieout.UsageError, match="cannot be split by them"):
        books.preview()


@pytest.mark.parametrize(
    ("cells", "check"),
    [
        ((0, 1), "cells_add_up_to_accounts"),
        ((0, 2), "cells_add_up_to_lines"),
        ((4, 5), "accounts_credited"),
    ],
)
def test_a_cent_in_the_wrong_cell_is_caught(books, monkeypatch, cells, check):
    split = tieout.close.prepare.with_natural_accounts

    def spoilt(*given):
        journal, found = split(*given)
        found.loc[list(cells), "posted_minor"] += [1, -1]
        return journal, found

    monkeypatch.setattr(tieout.close.prepare, "with_natural_accounts", spoilt)
    by_centre(books, {"IT": ({"6100": 10, "6200": 7}, {"A": 1, "B": 2})})
    assert outcomes(books.close().checks)[check] == "failed"


@pytest.mark.slow
def test_a_year_of_imported_exports_changes_no_pool_and_no_natural_account(books):
    dice, ledger, spent = random.Random(3), Counter(), Counter()
    lines = {"HR": {"FIN": 2, "A": 5, "B": 3}, "FIN": {"HR": 1, "A": 1, "B": 7}}
    for period in YEAR:
        costs = {
            f"{a}-{c}": Decimal(dice.randrange(-9_000, 90_000)) / 100
            for a in ("6100", "6200", "6300")
            for c in ("HR", "FIN", "A")
        }
        ledger.update(costs)
        spent.update(costs)
        network = {pool: ({}, own) for pool, own in lines.items()}
        by_centre(books, network, NATURAL + SHARES + RECIPROCAL, period, ledger, "year_to_date")
        own = posted(books, period).pools.set_index("pool")["own_minor"].to_dict()
        assert own == {
            pool: sum(x * 100 for a, x in costs.items() if a.endswith(pool)) for pool in lines
        }

        (file,) = tieout.open(books.root).export(period, "csv").new.files
        for row in rows_of(books.root / "exports" / file.name):
            ledger[row["account"]] += Decimal(row["amount"])
        write_extract(books, ledger, period)
        assert books.close(period).status == "unchanged"
        for natural in ("6100", "6200", "6300"):
            sums = [
                sum(x for a, x in each.items() if a.startswith(natural)) for each in (ledger, spent)
            ]
            assert sums[0] == sums[1]


def changed(books, old, new):
    settings = books.root / "tieout.toml"
    settings.write_text(settings.read_text().replace(old, new))
    return books


@pytest.mark.parametrize(
    ("old", "new", "remedy"),
    [
        ('debit = "{account}-{unit}"', 'debit = "{account}-IT"', "Change `debit`"),
        ('source.unit = "IT"', "", "as `source` under [pools.IT]"),
    ],
)
def test_a_row_that_a_pool_would_take_in_is_refused_before_it_has_a_balance(
    books, old, new, remedy
):
    changed(by_centre(books, {"IT": ({"6100": 10}, {"A": 1})}), '"8900-{unit}"', '"8900"')
    (problem,) = changed(books, old, new).preview().problems
    assert (problem.code, remedy in problem.message) == ("account_posted_to", True)


@pytest.mark.parametrize("tables", [NATURAL + SHARES, SHARES], ids=["by account", "plain"])
def test_a_late_move_between_accounts_stops_the_next_period_and_the_lock(books, tables):
    def month(period, first, second):
        network = {"IT": ({"6100": first, "6200": second}, {"A": 1})}
        return by_centre(books, network, tables, period, figures="year_to_date")

    posted(month(JANUARY, 100, 50), JANUARY)
    month(JANUARY, 70, 80)
    stopped = month(FEBRUARY, 200, 100).preview(FEBRUARY).obstacles
    if tables == SHARES:
        assert (stopped, bool(lock(books.project, JANUARY))) == ((), True)
        return
    assert "cost has since moved between them. The difference is in 6100-IT" in said(stopped)
    with pytest.raises(tieout.Refused, match="moved between them"):
        lock(books.project, JANUARY)

    posted(books, JANUARY, restate=True, reason="why")
    posted(books, FEBRUARY)
    assert [net_by_account(books)[f"{each}-9999"] for each in (6100, 6200)] == [-200, -100]


def test_a_units_own_entries_in_a_natural_account_are_no_difference(books):
    posted(by_centre(books, DYNAMICS, CASCADE))
    rows = tieout.read_journal(books.root)
    ours = rows[["ref", "account"]].assign(amount=rows["posted_minor"] / 100)
    theirs = pd.DataFrame({"ref": "Payroll", "account": ["6200-ASM", "8100-FIN"], "amount": 7.0})

    found = tieout.open(books.root).match(PERIOD, pd.concat([ours, theirs], ignore_index=True))
    assert [each.account for each in found.unreferenced] == ["8100-FIN"]
