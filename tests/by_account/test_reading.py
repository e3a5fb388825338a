"""The split by account that is worked out when a posting is read."""

import pandas as pd
import pytest

import tieout
from tests.support.extracts import DYNAMICS, NATURAL, SHARES, STEP_DOWN, by_centre, posted
from tests.support.projects import PERIOD
from tests.support.report_files import sheet
from tests.support.years import JANUARY, Year

KNOWN = {
    "ASM": {"6100": 207.75, "6200": 14_275, "6300": 2600},
    "PCK": {"6100": 92.25, "6200": 5725, "6300": 1400},
}


@pytest.fixture(params=["", NATURAL], ids=["worked out", "stored"])
def opened(books, request):
    posted(by_centre(books, DYNAMICS, request.param + SHARES + STEP_DOWN))
    for file in books.root.glob("*.csv"):
        file.unlink()
    return tieout.open(books.root)


def test_the_tables_have_each_units_final_charges_by_account(opened, tmp_path):
    rows = pd.read_parquet(opened.tables(tmp_path / "out").by_account)
    sums = rows.groupby(["unit", "natural_account"])["posted"].sum().astype(float)
    assert sums.unstack().to_dict("index") == KNOWN


def test_the_workbook_has_accounts_by_units_and_units_by_pools(opened):
    workbook = opened.report(PERIOD).workbook
    rows, (total,) = sheet(workbook, "Accounts by units")
    assert {unit: {row["Account"]: row[unit] for row in rows} for unit in KNOWN} == KNOWN
    assert total["Total"] == 24_300

    rows, _ = sheet(workbook, "Units by pools")
    assert [(row["Unit"], row["HR"], row["FIN"], row["Total"]) for row in rows] == [
        ("ASM", 5555, 11_527.75, 17_082.75),
        ("PCK", 1010, 6207.25, 7217.25),
    ]


def test_an_explanation_has_its_lines_accounts(opened):
    found = opened.explain(PERIOD, "FIN", "PCK")
    assert found.by_account == [("6100", 8225), ("6200", 472_500), ("6300", 140_000)]


def test_a_project_without_an_extract_has_no_such_table(books, tmp_path):
    Year(books).close(JANUARY, 100, {"A": 1})
    assert tieout.open(books.root).tables(tmp_path / "out").by_account is None


def test_a_priced_pool_is_not_split(books, tmp_path):
    (books.root / "hours.csv").write_text("unit,value\nA,2\n")
    priced = '[drivers]\nhours = "hours.csv"\n[stacks.default]\ndriver = "hours"\nprice = "3"\n'
    by_centre(books, {"IT": ({"6100": 10}, {"A": 1})}, f'recovery = "7980"\n{priced}')
    settings = books.root / "tieout.toml"
    settings.write_text(settings.read_text().replace("allocations =", "#"))
    posted(books)

    rows = pd.read_parquet(tieout.open(books.root).tables(tmp_path / "out").by_account)
    assert rows["natural_account"].isna().all()
    assert dict(zip(rows["kind"], rows["posted"], strict=True)) == {"allocation": 6, "recovery": 4}
