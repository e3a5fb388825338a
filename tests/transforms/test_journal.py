"""Accounts, source dimensions and sides."""

import pandas as pd

from tests.support.projects import said

ACCOUNTS = """
[accounts]
allocation = "6900-{unit}"
pool = "6999-{pool}-{unit}"
rounding_differences = "7990-{unit}"
plug = "7995-{unit}"
"""
LINES = pd.DataFrame(
    {
        "pool": ["IT", "IT", "REFUND"],
        "unit": ["a", "b", "{pool}"],
        "amount": [103.004, -4.004, -5],
        "account": [None, "6910", None],
    }
)
POOLS = pd.DataFrame(
    {"pool": ["IT", "REFUND"], "total": [100, -5], "source_unit": "HQ", "account": [None, "4000"]}
)


def journal(books, to):
    books.configure(
        f'[stacks.default]\nsites = [{{ site = "plug", to = {to} }}]', accounts=ACCOUNTS
    )
    rows = books.rows(LINES, POOLS).preview().journal
    return rows[["kind", "unit", "account", "posted_minor"]].to_numpy().tolist()


def test_a_journal_as_an_accountant_would_write_it(books):
    assert journal(books, '"account"') == [
        ["allocation", "a", "6900-a", 10300],
        ["allocation", "b", "6910", -400],
        ["plug", "HQ", "7995-HQ", 100],
        ["rounding_differences", "HQ", "7990-HQ", 0],
        ["pool", "HQ", "6999-IT-HQ", -10000],
        ["allocation", "{pool}", "6900-{pool}", -500],
        ["rounding_differences", "HQ", "7990-HQ", 0],
        ["pool", "HQ", "4000", 500],
    ]


def test_a_plug_on_a_line_is_a_line_of_its_own(books):
    assert journal(books, '"largest"')[:3] == [
        ["allocation", "a", "6900-a", 10300],
        ["allocation", "b", "6910", -400],
        ["plug", "a", "6900-a", 100],
    ]


def test_a_template_that_needs_a_missing_source_is_refused(books):
    books.configure(accounts=ACCOUNTS).rows(LINES, POOLS.drop(columns="source_unit"))
    assert "Give the pool `source_unit` in the pools file" in said(books.preview().problems)


def test_a_zero_pool_without_lines_still_has_its_rounding_line(books):
    rows = books.month({"IT": (1, {"a": 1}), "IDLE": (0, {})}).close().journal
    assert rows["kind"][rows["pool"] == "IDLE"].tolist() == ["rounding_differences", "pool"]


def test_each_sites_effect_is_kept_with_the_posting(books):
    books.configure(
        '[stacks.default]\nsites = [{ site = "penalty", strength = 0.5 }, '
        '{ site = "project", weights = "equal" }]'
    )
    entry = books.month({"IT": (100, {"a": 52, "b": 50})}).close().entry
    kept = books.project.ledger.posting(entry).journal()
    assert kept.loc[0, ["site_1_micro", "site_2_micro", "posted_minor"]].tolist() == [
        -50 * 10**6,
        -50 * 10**6,
        5100,
    ]
    assert entry.dated.isoformat() == "2026-11-30"
