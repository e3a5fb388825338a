"""Entities that share a chart of accounts: a pool takes its own entity's balances alone."""

import pandas as pd
import pytest

import tieout
from tests.support.groups import SHARES, STACK, write
from tests.support.projects import PERIOD, said
from tests.support.saved_files import FORMATS, save

POOLS = {"IT": (0, "US", SHARES), "IT-JP": (0, "JP", SHARES)}
SOURCES = '[pools.IT]\nsource = { entity = "US" }\n[pools.IT-JP]\nsource = { entity = "JP" }\n'
ROWS = [["US", "6100", "$1,000.25"], ["JP", "6100", "¥500000"], ["UK", "6100", "£7"]]


def project(books, path, settings="", sources=SOURCES, figures="movement"):
    file = write(books, POOLS, tables=STACK + sources).root / "tieout.toml"
    accounts = (
        'accounts = { IT = "61*", IT-JP = "61*" }' if sources else 'accounts = { IT = "61*" }'
    )
    extract = f'{{ path = "{path}", figures = "{figures}", {accounts}{settings} }}'
    file.write_text("year_starts = 10\n" + file.read_text().replace('"pools/*.csv"', extract))
    return books


def totals(books):
    result = books.preview()
    assert result.status != "refused", said(result.problems)
    return result.pools[["currency", "total_minor"]].to_numpy().tolist()


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_column_says_whose_an_account_is(books, suffix):
    save(books.root / f"tb {PERIOD}.{suffix}", [["Entity", "account", "total"], *ROWS])
    assert totals(project(books, f"tb {{period}}.{suffix}")) == [["USD", 100025], ["JPY", 500000]]
    assert "is in no pool: 6100 (UK)" in said(books.close().warnings)
    page = tieout.open(books.root).report(PERIOD).page.read_text()
    assert "Unmapped accounts, in GBP" in page and "no known currency" not in page
    assert "6100 (JP)" in books.run("explain", PERIOD, "IT-JP", "UK1").stdout


@pytest.mark.parametrize("names", [("US", "JP", "UK"), (1000, 2000, 3000)])
def test_a_column_of_companies_under_another_header_must_be_named(books, names):
    rows = [[name, *row[1:]] for name, row in zip(names, ROWS, strict=True)]
    save(books.root / f"tb {PERIOD}.csv", [["Company", "account", "total"], *rows])
    assert 'add source_entity = "Company"' in said(
        project(books, "tb {period}.csv").preview().problems
    )
    project(books, "tb {period}.csv", ', columns = { source_entity = "Company" }')
    if names[0] == "US":
        assert totals(books) == [["USD", 100025], ["JPY", 500000]]
    else:
        assert 'needs one of the entities US, UK, JP, KW and PR, and has "1000"' in said(
            books.preview().problems
        )


def test_a_pool_with_no_stated_entity_does_not_add_several(books):
    save(books.root / f"tb {PERIOD}.csv", [["entity", "account", "total"], *ROWS])
    refusal = said(project(books, "tb {period}.csv", sources="").preview().problems)
    assert "are of US (row 2), JP (row 3) and UK (row 4), and a pool has one entity" in refusal


def test_a_file_for_each_entity_of_which_one_is_late(books):
    def balances(period, **by_entity):
        for entity, balance in by_entity.items():
            save(
                books.root / f"tb/{period}/{entity}.csv", [["account", "total"], ["6100", balance]]
            )

    balances("2026-10", US=100, JP=100)
    balances(PERIOD, US=250)
    project(books, "tb/{period}/*.csv", figures="year_to_date")
    assert "IT-JP: its balance for the year would be reversed" in said(books.preview().problems)
    assert books.preview(excepted=("IT-JP",)).status == "previewed"
    balances(PERIOD, JP=250)
    assert totals(books) == [["USD", 15000], ["JPY", 150]]

    balances(PERIOD, JP=100)
    assert "just the figures of tb/2026-10/" in said(books.preview().warnings)
    (books.root / "tb/2026-10/JP.csv").unlink()
    assert "IT-JP: its balance for the year would be charged in" in said(books.preview().problems)
    balances("2026-10", JP=0)
    assert totals(books) == [["USD", 15000], ["JPY", 100]]


@pytest.mark.parametrize("suffix", FORMATS)
def test_one_entitys_balances_are_not_taken_for_anothers(books, suffix):
    def balances(entity, *rows):
        save(books.root / f"tb/{PERIOD}/{entity}.{suffix}", [["account", "total"], *rows])

    rows = [["6100", 5000], ["1000", -5000]]
    balances("US", *rows)
    balances("JP", *rows[::-1])
    project(books, f"tb/{{period}}/*.{suffix}")
    assert "has just the accounts and balances of" in said(books.preview().problems)
    balances("JP", ["6110", 5000], rows[1])
    assert totals(books) == [["USD", 500000], ["JPY", 5000]]
    # Companies that only have their capital are alike, and no pool takes anything of theirs.
    for entity in ("UK", "KW"):
        balances(entity, ["1000", 100], ["3000", -100])
    assert totals(books) == [["USD", 500000], ["JPY", 5000]]
    balances("JP", *rows)
    project(books, f"tb/{{period}}/*.{suffix}", ", one_table = true")
    assert totals(books) == [["USD", 500000], ["JPY", 5000]]


def test_a_copy_that_no_pool_takes_from_only_warns(books):
    for period, balance in (("2026-10", 100), (PERIOD, 250)):
        rows = {"US": ["6100", balance], "JP": ["6100", balance + 1], "UK": ["1000", 5]}
        for entity, row in rows.items():
            file = books.root / f"tb/{period}/{entity}.csv"
            save(file, [["account", "total"], row, ["3000", -row[1]]])
    project(books, "tb/{period}/*.csv", figures="year_to_date")
    assert totals(books) == [["USD", 15000], ["JPY", 150]]
    assert "just the figures of tb/2026-10/UK.csv" in said(books.preview().warnings)


def test_one_frame_stands_for_a_periods_files(books):
    for entity, balance in (("US", 100), ("JP", 70)):
        save(books.root / f"tb/2026-10/{entity}.csv", [["account", "total"], ["6100", balance]])
    project(books, "tb/{period}/*.csv", figures="year_to_date")
    frame = pd.DataFrame({"entity": ["US", "JP"], "account": "6100", "total": [250, 90]})
    result = tieout.open(books.root).preview(PERIOD, pools=frame)
    assert result.pools["total_minor"].tolist() == [15000, 20], said(result.problems)
