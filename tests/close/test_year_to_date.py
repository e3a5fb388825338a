"""Pools from year-to-date balances: no invoice is lost, and none is charged twice."""

import pandas as pd
import pytest

from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import save

MONTHS = ["2026-06", "2026-07", "2026-08", "2026-09", "2026-10"]
EXTRACT = 'accounts = { IT = "61*" }\nignore_accounts = ["69*", "7*"]'


def configure(books, figures="year_to_date", pools=EXTRACT):
    save(
        books.root / "tieout.toml",
        f'currency = "USD"\nyear_starts = 7\n{ACCOUNTS}\n[inputs]\nallocations = "model.csv"\n'
        f'[inputs.pools]\npath = "tb {{period}}.csv"\nfigures = "{figures}"\n{pools}\n'
        '[stacks.default]\nsites = [{ site = "shares" }]',
    )


def balances(books, period, **accounts):
    rows = [[name.removeprefix("a"), total] for name, total in accounts.items()]
    save(books.root / f"tb {period}.csv", [["account", "total"], *rows])


def total(result):
    assert result.status != "refused", said(result.problems)
    return result.pools["total_minor"].item()


@pytest.fixture
def year(books):
    lines = [[period, "IT", unit, 1] for period in MONTHS for unit in "AB"]
    save(books.root / "model.csv", [["period", "pool", "unit", "amount"], *lines])
    configure(books)
    balances(books, "2026-06", a6100="9000.00")
    balances(books, "2026-07", a6100="100.10", a6150="7.00")
    balances(books, "2026-08", a6100="250.30", a6120="40.00")
    balances(books, "2026-09", a6100="300.30", a6120="45.00")
    balances(books, "2026-10", a6100="400.30", a6120="45.00")
    return books


def test_a_pool_is_the_movement_and_the_year_starts_from_nothing(year):
    assert [total(year.close(period)) for period in MONTHS[1:]] == [10710, 18320, 5500, 10000]
    assert year.json("verify")["closes"][1]["reperformed"] == "same"


def test_a_missing_file_is_refused_but_the_first_period_needs_none_before_it(year):
    (year.root / "tb 2026-06.csv").unlink()
    assert total(year.preview("2026-07")) == 10710
    (year.root / "tb 2026-07.csv").unlink()
    assert "tb 2026-07.csv" in said(year.close("2026-08").problems)
    assert not year.entries


def test_an_invoice_booked_into_a_posted_month_is_charged_once(year):
    year.close("2026-07"), year.close("2026-08")
    balances(year, "2026-08", a6100="270.30", a6120="40.00")
    refusal = said(year.close("2026-09").problems)
    assert "opens on a year-to-date balance of 310.30, and 2026-08 closes on 290.30" in refusal
    assert "tieout close 2026-08 --restate" in refusal
    august = year.close("2026-08", restate=True, reason="late invoice")
    assert 10710 + total(august) + total(year.close("2026-09")) == 34530


def test_a_restatement_names_the_next_and_holds_up_later_periods_until_then(year):
    for period in MONTHS[1:4]:
        year.close(period)
    balances(year, "2026-08", a6100="270.30", a6120="40.00")
    restated = year.close("2026-08", restate=True, reason="late invoice")
    assert 'tieout close 2026-09 --restate --reason "why"` next' in said(restated.warnings)
    assert "tieout close 2026-09 --restate" in said(year.close("2026-10").problems)
    assert total(year.close("2026-09", restate=True, reason="follows")) == 3500
    assert total(year.close("2026-10")) == 10000


def test_balances_that_move_together_still_restate_the_month_between(year):
    """Its movement is the same, but it no longer opens on what the month before closes on."""
    for period in MONTHS[1:3]:
        year.close(period)
    balances(year, "2026-07", a6100="110.10", a6150="7.00")
    balances(year, "2026-08", a6100="260.30", a6120="40.00")
    balances(year, "2026-09", a6100="310.30", a6120="45.00")
    for period in MONTHS[1:3]:
        assert year.close(period, restate=True, reason="late invoice").status == "posted"
    assert total(year.close("2026-09")) == 5500


def test_a_file_of_pool_totals_may_be_year_to_date_too(year):
    configure(year, pools="")
    for period, balance in (("2026-07", "100.10"), ("2026-08", "130.00")):
        pd.DataFrame({"pool": ["IT"], "total": [balance]}).to_csv(
            year.root / f"tb {period}.csv", index=False
        )
    assert total(year.close("2026-08")) == 2990


def test_saying_movement_changes_no_posted_pool(year):
    save(year.root / "tb 2026-07.csv", [["pool", "total"], ["IT", "5.00"]])
    configure(year, "movement", "")
    file = year.root / "tieout.toml"
    said_so = file.read_text()
    file.write_text(said_so.replace('figures = "movement"', ""))
    posted = year.close("2026-07")
    file.write_text(said_so)
    again = year.close("2026-07")
    assert (again.status, again.id) == ("unchanged", posted.id)


def test_an_account_may_move_to_another_pool_from_one_period_on(year):
    year.close("2026-07"), year.close("2026-08")
    configure(
        year, pools=EXTRACT.replace('"61*"', '"6100"').replace('"7*"', '"7*", "612*", "615*"')
    )
    moved = year.close("2026-09")
    assert (total(moved), total(year.close("2026-10"))) == (5000, 10000)
    assert "They apply from 2026-09 on" in said(moved.warnings)


def test_a_lock_does_not_pass_over_a_cost_that_stands_twice(year):
    year.close("2026-07"), year.close("2026-08")
    balances(year, "2026-07", a6100="150.10", a6150="7.00")
    year.close("2026-07", restate=True, reason="late invoice")
    refused = year.run("lock", "2026-08")
    assert refused.exit_code == 1 and "tieout close 2026-08 --restate" in refused.stderr
    year.close("2026-08", restate=True, reason="follows")
    assert year.run("lock", "2026-08").exit_code == 0


def test_one_of_several_files_that_is_late_is_not_taken_for_zero(year):
    file = year.root / "tieout.toml"
    file.write_text(file.read_text().replace("tb {period}.csv", "tb/{period}/*.csv"))
    parts = {
        "2026-07/north": ["6100", 1000],
        "2026-07/south": ["6110", 100],
        "2026-08/north": ["6100", 2050],
    }
    for name, row in parts.items():
        save(year.root / f"tb/{name}.csv", [["account", "total"], row])
    assert "2026-07 has tb/2026-07/south.csv" in said(year.preview("2026-08").problems)
    save(year.root / "tb/2026-08/south.csv", [["account", "total"], ["6110", 130]])
    assert total(year.preview("2026-08")) == 108000
