"""The real Beancount loads the exports, and gives the ledger's balances."""

import pytest
from beancount import loader
from beancount.core import data

from tests.support.exported import (
    AWKWARD,
    balances,
    export,
    in_currencies,
    posted,
    restated,
    totals,
)
from tests.support.projects import ACCOUNTS, PERIOD
from tieout.export.beancount import account_name
from tieout_transforms.problems import Refused

BY_UNIT = ACCOUNTS.replace('"6900"', '"{unit}"')


def loaded(text):
    entries, errors, _ = loader.load_string(text)
    assert errors == []
    return entries


def included(paths):
    return loaded("".join(f'include "{path}"\n' for path in paths))


def postings(entries):
    return [line for each in data.filter_txns(entries) for line in each.postings]


def by_account(entries):
    """The balances, under the accounts' own names."""
    names = {each.account: each.meta["account"] for each in entries if isinstance(each, data.Open)}
    return totals(((names[p.account], p.units.currency), p.units.number) for p in postings(entries))


def test_the_example(closed_example):
    entries = included(export(closed_example, "beancount"))

    assert by_account(entries) == balances(closed_example)
    assert sum(line.meta["kind"] == "rounding_differences" for line in postings(entries)) == 8


@pytest.mark.parametrize("export_first", [True, False])
def test_a_close_and_its_restatement_in_either_order(books, export_first):
    books.month({}).configure(accounts=BY_UNIT)
    posted(books)
    paths = export(books, "beancount") if export_first else []
    restated(books)
    paths += export(books, "beancount")

    assert len(paths) == 2
    assert by_account(included(paths)) == balances(books)
    assert by_account(loaded("".join(path.read_text() for path in paths))) == balances(books)
    assert len(postings(loaded(paths[1].read_text()))) == 8


def test_months_exported_out_of_order_and_again_open_each_account_once(books):
    books.month({}).configure(accounts=BY_UNIT)
    posted(books)
    posted(books, {"IT": (3, {"A": 1, "D": 2})}, "2026-12")
    december = export(books, "beancount", "2026-12")
    assert by_account(included(december)) == balances(books, "2026-12")

    export(books, "beancount")
    paths = [*export(books, "beancount", again=True), *december]
    assert export(books, "beancount", "2026-12", again=True) == december
    assert by_account(included(paths)) == balances(books, PERIOD, "2026-12")


def test_any_text_gives_an_account_of_its_own_and_survives_as_text(books):
    alike = [
        "a b",
        "a-b",
        "a_b",
        "A-b",
        "A--b",
        "A:b",
        "6900",
        "Expenses:Tieout:6900",
        "日本",
        "中国",
    ]
    own = ["Expenses:Büro:IT-1", "Expenses:lower", "Expenses", "Assets:"]
    names = [*AWKWARD, *alike, *own, account_name("a b"), account_name("a b").split(":")[-1]]
    reason = 'x"\n2026-01-01 open Assets:Injected\n"\\'
    books.month({}).with_units(names, accounts=BY_UNIT)
    amounts = {name: number for number, name in enumerate(names, 1)}
    posted(books, {reason: (sum(amounts.values()), amounts)}, reason=reason)
    entries = included(export(books, "beancount"))

    assert by_account(entries) == balances(books)
    lines = [line for line in postings(entries) if line.meta["kind"] == "allocation"]
    assert {line.meta["unit"]: line.units.number for line in lines} == amounts
    assert len({line.account for line in lines}) == len(names)
    assert "Expenses:Büro:IT-1" in {line.account for line in lines}
    assert (entries[-1].meta["pool"], entries[-1].meta["reason"]) == (reason, reason)


def test_dimensions_of_any_name_are_kept(books):
    dimensions = {"Cost centre": "A", "open": "B", "lineno": "C"}
    books.configure(top='dimensions = ["Cost centre", "open", "lineno"]')
    books.rows([{"pool": "IT", **dimensions, "amount": 1.0}], [{"pool": "IT", "total": 1}]).close()
    meta = postings(included(export(books, "beancount")))[0].meta
    assert [meta[key] for key in ("dimension-1", "open", "dimension-3")] == ["A", "B", "C"]


def test_a_control_character_is_spelled_out(books):
    posted(books, reason="a\x00b")
    assert included(export(books, "beancount"))[-1].meta["reason"] == "a\\x00b"


def test_books_that_open_their_own_accounts(books):
    accounts = ACCOUNTS.replace('"6', '"Expenses:6').replace('"7', '"Expenses:7')
    books.month({}).configure("[export.beancount]\nopen_accounts = false", accounts=accounts)
    posted(books)
    opens = "".join(f"2020-01-01 open Expenses:{code}\n" for code in (6900, 6999, 7990))
    assert len(postings(loaded(opens + export(books, "beancount")[0].read_text()))) == 4


def test_a_currency_that_beancount_cannot_hold_is_refused(books):
    books.month({}).configure(top='currency = "1UP"', tables='[minor_units]\n"1UP" = 2')
    posted(books)
    with pytest.raises(Refused, match="'1UP', which Beancount cannot hold"):
        export(books, "beancount")


def test_currencies_that_go_apart_open_each_account_once(books):
    in_currencies(books, USD=("1", "2"), EUR=("3", "4"))
    paths = export(books, "beancount", currency="USD") + export(books, "beancount")
    assert len(paths) == 2 and by_account(included(paths)) == balances(books)


def test_a_dimension_keeps_its_key_through_a_rename(books):
    paths = []
    for number, dimension in enumerate(["Cost centre", "Cost unit", "Unit"]):
        books.configure(top=f'dimensions = ["{dimension}"]')
        books.rows(
            [{"pool": "IT", dimension: f"U{number}", "amount": 1.0}], [{"pool": "IT", "total": 1}]
        )
        books.close(restate=True, reason="Renamed")
        paths += export(books, "beancount")

    lines = postings(included(paths))
    assert totals((p.meta.get("dimension-1"), p.units.number) for p in lines) == {"U2": 1, None: -1}
