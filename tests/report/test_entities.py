"""Reports of charges between entities, in which no two currencies are ever added."""

import pandas as pd

from tests.explain.test_entities import CASCADE, CHAIN, CHAIN_RATES
from tests.support.groups import RATES, STACK, write
from tests.support.projects import PERIOD
from tests.support.report_files import Page, figure, reported, sheet
from tests.support.saved_files import save
from tieout import report


def test_each_entity_ties_and_each_pair_has_both_sides_from_the_ledger_alone(books):
    write(books).close()
    (books.root / f"rates {PERIOD}.csv").unlink()
    files = report.write(books.project, PERIOD)
    page = Page(files.page)
    assert page.row("entities", "US")[1:6] == [
        *("100,000.00", "0.00", "2,886.60", "42,268.04", "60,618.56")
    ]
    assert page.row("entities", "JP") == ["JPY", "0", "3,089,141", "0", "3,089,141", "0", "0"]
    assert page.rows("intercompany")[1] == [
        *("US", "JP", "19,587.63", "979.38", "20,567.01", "USD", "about 150.198825980"),
        *("3,089,141", "JPY"),
        "cross through EUR: rates 2026-11.csv, row 2; rates 2026-11.csv, row 4",
    ]
    assert page.row("bridge", "JP / JP1")[-2:] == ["567.01", "1,788,451 JPY"]
    assert "Due" not in page.text("bridge")
    assert page.row("charges", "JP / JP1")[-1] == "1,788,451"

    for name, column in (("Intercompany", "Due to"), ("Bridge", "Local amount")):
        totals = {t["Local currency"]: t[column] for t in sheet(files.workbook, name)[1]}
        assert (totals["GBP"], totals["JPY"]) == (31551.69, 3089141)
    assert "SUMIF(G2:G3,G5,H2:H3)" in sheet(files.workbook, "Intercompany", True)[1][0]["Due to"]
    assert {
        t["Currency"]: (t["Debit"], t["Credit"]) for t in sheet(files.workbook, "Journal")[1]
    } == {
        "GBP": (31551.69, 31551.69),
        "JPY": (3089141, 3089141),
        "USD": (102886.60, 102886.60),
    }
    assert [row["Difference"] for row in sheet(files.workbook, "Entities")[0]] == [0, 0, 0]


def test_a_key_that_two_entities_use_is_two_units_without_the_entities_table(books):
    lines = pd.DataFrame({"pool": "IT", "company": ["UK", "US"], "unit": "100", "amount": [3, 7]})
    books.configure(top='dimensions = ["company", "unit"]')
    books.rows(lines, [{"pool": "IT", "total": 10}], "2026-10").close("2026-10")
    page = reported(books.rows(lines.assign(amount=[4, 6]), [{"pool": "IT", "total": 10}]))
    assert page.row("charges", "UK / 100")[1:4] == ["3.00", "4.00", "+1.00"]
    assert page.row("charges", "US / 100")[1:4] == ["7.00", "6.00", "−1.00"]
    assert not page.text("entities")


def test_a_cascade_across_currencies_loses_no_markup(books):
    page = reported(write(books, CHAIN, CHAIN_RATES, CASCADE))
    assert all(own in page.text("verdict") for own in ("USD 1,000.00", "GBP 100.00", "JPY 10,000"))
    assert page.row("cascade", "HR") == ["100.00", "336.00", "218.00", "218.00", "0.00"]
    assert "add up to the own costs" not in page.text("cascade")
    assert page.row("crossing", "IT") == ["HR", "400.00", "20.00", "USD", "336.00", "GBP"]
    assert page.row("entities", "UK")[1:] == [
        "100.00",
        "336.00",
        "10.90",
        "218.00",
        "228.90",
        "0.00",
    ]
    drawn = page.text("flow")
    assert "own 100.00 received 336.00 mark-up 10.90" in drawn
    assert "HR to Pools kept in JPY: 228.90" in drawn and "not in this report" not in drawn
    assert [row["Local amount"] for row in sheet(page.path.with_suffix(".xlsx"), "Flows")[0]] == [
        45780,
        336,
    ]


def test_an_entity_still_ties_while_a_pool_is_to_come(books):
    page = reported(write(books, CHAIN, CHAIN_RATES, CASCADE), pools=("IT",))
    assert list(map(figure, page.row("entities", "UK")[1:])) == [0, 336, 0, 0, 0, 336, 0]
    assert "IT to Pools not in this report: 420.00" in page.text("flow")


def test_a_correction_gives_cost_and_markup_apart_and_lines_in_their_own_currency(books):
    write(books, {"IT": (100, "US", {"JP1": 1})}, [("USD", "JPY", 150)]).close()
    write(books, {"IT": (200, "US", {"JP1": 1})}, [("USD", "JPY", 160)])
    refused = reported(books)
    restated = reported(books, restate=True, reason="late")
    for page, section in ((refused, "proposed"), (restated, "postings")):
        assert "allocated: USD +100.00. In mark-up: USD +5.00." in page.text(section)
        assert ["JPY", "15,750", "33,600", "+17,850"] in [row[3:] for row in page.rows(section)]


def test_pools_posted_at_two_rates_or_without_entities_are_kept_apart(books):
    pools = {name: (100, "US", {"JP1": 1}) for name in ("A", "B", "C")}
    write(books, pools).configure(
        top='dimensions = ["entity", "unit"]', tables=STACK.split("markup")[0]
    )
    books.close(pools=("A",))
    write(books, pools, [("USD", "JPY", 150)]).close(pools=("B",))
    page = reported(write(books, pools, [("USD", "JPY", 160)]), pools=("C",))
    assert [row[6:8] for row in page.rows("intercompany")[1:]] == [
        ["150", "15,750"],
        ["160", "16,800"],
    ]
    assert page.row("entities", "Posted without entities")[:2] == ["USD", "100.00"]


def test_an_extract_that_names_no_currency_is_bridged_in_each_pools_own(books):
    sources = '[pools.IT]\nsource = { entity = "UK" }\n[pools.HR]\nsource = { entity = "JP" }'
    pools = {"IT": (0, "UK", {"US1": 1}), "HR": (0, "JP", {"JP1": 1})}
    file = write(books, pools, RATES, STACK + sources).root / "tieout.toml"
    accounts = '{ IT = "61*", HR = "62*" }'
    extract = f'{{ path = "tb {{period}}.csv", figures = "movement", accounts = {accounts} }}'
    file.write_text(file.read_text().replace('"pools/*.csv"', extract))
    rows = [["account", "total"], ["6100", "5.25"], ["6200", "700"], ["8800", "3"]]
    save(books.root / f"tb {PERIOD}.csv", rows)
    for chosen, last in (("IT", ["not posted", "700"]), ("HR", ["700"])):
        page = reported(books, pools=(chosen,))
        assert page.row("trial-balance", "IT")[:3] == ["1", "5.25", "5.25"]
        assert page.row("trial-balance", "HR")[2:] == last
    assert page.row("trial-balance", "Trial balance, JPY")[:2] == ["1", "700"]
    assert "USD" not in page.text("trial-balance")
    assert "no known currency" in page.text("unmapped")
    rows, totals = sheet(page.path.with_suffix(".xlsx"), "Trial balance")
    assert (len(rows), [each["Movement"] for each in totals]) == (3, [5.25, 700])


def test_a_run_that_lacks_a_rate_is_reported_as_refused(books):
    page = reported(write(books, rates=RATES[:2]))
    assert "has no rate" in page.text("verdict") and not page.text("entities")
