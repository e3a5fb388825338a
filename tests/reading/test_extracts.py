import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.support.saved_files import FORMATS, NOVEMBER, cells, clean, read, refusal, save, warning

HEADER = ["Account", "Description", "Debit", "Credit"]
BALANCES = [
    ["6100-10", "Licences", 1000.10, None],
    ["6100-20", "Hosting", 200.20, 50.00],
    ["6200-10", "Rent", 300.00, None],
    ["6300-10", "Dormant", None, None],
]
EXTRACT = {
    "period": NOVEMBER,
    "figures": "movement",
    "columns": {"debit": "Debit", "credit": "Credit"},
    "accounts": {"IT": "6100-*", "FAC": ["6200-*", "6300-*"]},
}
POOLS = [("IT", 1150.30), ("FAC", 300.00)]


def extract(path, *more, **settings):
    return read(save(path, [HEADER, *BALANCES, *more]), "pools", **(EXTRACT | settings))


@pytest.mark.parametrize("suffix", FORMATS)
def test_accounts_are_added_into_pools_and_their_rows_kept(tmp_path, suffix):
    table = extract(tmp_path / f"tb.{suffix}")
    assert clean(table, "pool", "total") == POOLS
    assert cells(table, "period") == [NOVEMBER] * 2
    assert "account" not in table.rows
    assert table.notes == ()
    assert table.source_rows.iloc[1].to_dict() == {
        "period": NOVEMBER,
        "pool": "IT",
        "file": f"tb.{suffix}",
        "row": "2" if suffix == "parquet" else "3",
        "account": "6100-20",
        "balance": "150.2",
        "Description": "Hosting",
    }


def test_unmapped_balances_are_reported_unless_ignored(tmp_path):
    more = [["7000", "Travel", 12.5, None], ["1000", "Cash", None, 1462.8], ["7100", "Nil", 1, 1]]
    table = extract(tmp_path / "tb.csv", *more)
    assert clean(table, "pool", "total") == POOLS
    assert "-1,450.30 of 2026-11 is in no pool: 1000 (row 7: -1,462.80) and 7000" in warning(table)
    twice = extract(tmp_path / "tb.csv", *more, ["7000", "Taxis", 30, None])
    assert "7000 (row 6 and 1 more: 42.50)" in warning(twice)
    more[1][2] = "#REF!"
    table = extract(tmp_path / "tb.csv", *more, ignore_accounts=["1*", "7*"])
    assert (table.problems, table.notes) == ((), ())


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "total",
    [
        ["Total", None, 1500.30, 50.0],
        [None, "Grand total", 1500.30, 50.0],
        [None, None, 1500.30, 50.0],
        ["Total overheads", None, 1500.30, 50.0],
        ["6100-20", "Total 6100-20", 200.20, 50.0],
    ],
)
def test_a_total_row_is_not_counted_twice(tmp_path, suffix, total):
    table = extract(tmp_path / f"tb.{suffix}", total, accounts={"IT": "*"})
    assert clean(table, "total") == [1450.30]


def test_a_rollup_account_is_not_counted_twice(tmp_path):
    rows = [HEADER, *BALANCES[:2], ["6100-99", "Total computing", 1200.30, 50]]
    assert "is the sum of 2 rows" in refusal(
        read(save(tmp_path / "tb.csv", rows), "pools", **EXTRACT)
    )


def test_a_reversed_sign_and_debits_and_credits_need_no_patterns(tmp_path):
    path = save(tmp_path / "p.csv", "period,pool,total\n2026-11,IT,(17.31)\n2026-11,HR,\n")
    assert clean(read(path, "pools", reverse_sign=True), "total") == [17.31, None]
    path = save(tmp_path / "p.csv", "period,pool,Dr,Cr\n2026-11,IT,0.3,0.1\n2026-11,HR,-,4\n")
    table = read(path, "pools", columns={"debit": "Dr", "credit": "Cr"})
    assert clean(table, "total") == [0.2, -4]


def test_credits_that_are_all_negative_need_the_setting(tmp_path):
    path = save(tmp_path / "tb.csv", [HEADER, ["6100-10", "", 100, "(30.00)"]])
    assert "credits =" in refusal(read(path, "pools", **EXTRACT))
    assert clean(read(path, "pools", **EXTRACT, credits="negative"), "total") == [70]
    assert clean(read(path, "pools", **EXTRACT, credits="positive"), "total") == [130]


def test_sums_are_exact(tmp_path):
    rows = [HEADER, *[["6100-10", "", 0.1, None]] * 1000, ["6200-10", "", "1234567890123456.78", 1]]
    table = read(save(tmp_path / "tb.csv", rows), "pools", **EXTRACT)
    assert clean(table, "total") == [100, Decimal("1234567890123455.78")]


def test_a_bad_cell_spoils_only_its_own_pool(tmp_path):
    table = extract(tmp_path / "tb.xlsx", ["6100-30", "Support", "#REF!", 5])
    assert "(cell C6): debit" in refusal(table)
    assert table.problems[0].pool == "IT"
    assert (cells(table, "total"), cells(table, "_unreadable")) == ([None, 300], [True, False])


def test_a_balance_without_an_account_is_refused(tmp_path):
    assert "account is empty" in refusal(extract(tmp_path / "tb.csv", [None, "More", 9, None]))


@pytest.mark.parametrize("unit", ["thousands", "EUR"])
def test_a_row_of_units_is_not_passed_over(tmp_path, unit):
    path = save(tmp_path / "tb.csv", [HEADER, [None, None, unit, unit], *BALANCES])
    assert "row 2: the row has no keys" in refusal(read(path, "pools", **EXTRACT))


def test_an_account_that_two_pools_claim_stops_both(tmp_path):
    table = extract(tmp_path / "tb.csv", accounts={"IT": "6100-*", "FAC": "*-20"})
    assert [problem.pool for problem in table.problems] == ["IT", "FAC"]
    assert cells(table, "total") == [None, None]


def test_periods_and_currencies_are_kept_apart(tmp_path):
    text = "period,account,total,currency\n2026-10,61,1,EUR\n2026-11,61,2,EUR\n2026-11,62,4,EUR\n"
    path = save(tmp_path / "tb.csv", text)
    assert clean(
        read(path, "pools", accounts={"IT": "6*"}, figures="movement"), "total", "currency"
    ) == [(6, "EUR")]
    save(path, text + "2026-11,63,8,USD\n")
    assert "cannot be added" in refusal(
        read(path, "pools", accounts={"IT": "6*"}, figures="movement")
    )


def test_a_second_copy_of_the_extract_does_not_double_the_pools(tmp_path):
    save(tmp_path / "tb (1).csv", [HEADER, *BALANCES])
    save(tmp_path / "tb.csv", [HEADER, *BALANCES])
    table = read(tmp_path / "tb*.csv", "pools", **EXTRACT)
    assert "counted twice" in table.problems[0].message
    assert cells(table, "total") == [None, None]


def test_float32_balances_are_refused(tmp_path):
    frame = pd.DataFrame({"account": ["61", "62"], "total": np.float32([4812600.17, -4812600])})
    frame.to_parquet(tmp_path / "tb.parquet")
    table = read(
        tmp_path / "tb.parquet", "pools", period=NOVEMBER, accounts={"IT": "6*"}, figures="movement"
    )
    assert "32-bit" in refusal(table)


def test_a_period_that_the_extract_lacks_gives_the_pools_columns(tmp_path):
    table = extract(tmp_path / "tb.csv", period="2026-10")
    assert clean(table, "period", "pool", "total", "_source", "_row") == []


def test_balances_are_kept_digit_for_digit(tmp_path):
    dice = random.Random(3)
    figures = [
        Decimal(dice.randrange(-(10**digits), 10**digits)).scaleb(-dice.choice([0, 2, 2, 5]))
        for digits in list(range(1, 12)) * 20
    ]
    for written in (figures, [*figures, Decimal("1234567890123456.78")]):
        rows = [[NOVEMBER, f"61-{at}", f"{each:f}"] for at, each in enumerate(written)]
        path = save(tmp_path / "tb.csv", [["period", "account", "total"], *rows])
        table = read(path, "pools", accounts={"IT": "61*"}, figures="movement", not_totals="*")
        assert table.source_rows["balance"].tolist() == [f"{x.normalize():f}" for x in written]
        assert list(map(Decimal, table.accounts["balance"])) == written


def test_debits_and_credits_are_figures_to_the_other_checks(tmp_path):
    sides = {"debit": "Debit", "credit": "Credit"}
    settings = {"accounts": {"IT": "*"}, "figures": "movement", "columns": sides}
    text = "Account,Debit,Credit\nAudit for October 2026,7,\n\nRent,5,\n"
    table = read(save(tmp_path / "tb.csv", text), "pools", period=NOVEMBER, **settings)
    assert clean(table, "total") == [12]
    text = "Account,Credit,Debit,Note\n6100,,1,200.50\n6200,,7,\n"
    table = read(save(tmp_path / "tb.csv", text), "pools", period=NOVEMBER, **settings)
    assert "may be the end of the amount before it" in refusal(table)


def test_a_trial_balance_with_no_settings_is_told_which_it_needs(books):
    books.month({"IT": (5, {"A": 5})})
    (books.root / "pools" / "2026-11.csv").write_text("Account,Debit,Credit\n6100,5,\n")
    words = " ".join(each.message for each in books.preview().problems)
    assert "[inputs.pools.accounts]" in words
    assert 'columns = { debit = "Debit", credit = "Credit" }' in words
