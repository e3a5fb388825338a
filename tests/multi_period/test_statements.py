import csv
import io
import random
import re
from fractions import Fraction

import openpyxl
import pytest

import tieout
from tests.support.groups import configure_us_and_japan
from tests.support.projects import PERIOD
from tests.support.report_files import Page, sheet


def posted(books, months):
    for period, pools in months.items():
        books.month({name: (sum(lines.values()), lines) for name, lines in pools.items()}, period)
        assert books.close(period).status == "posted"
    return tieout.open(books.root)


MONTHS = {
    "2026-10": {"IT": {"North": 250, "South": 750}, "OLD": {"North": 7}},
    PERIOD: {"IT": {"North": 600, "South": 1400}, "NEW": {"North": 11}},
}


def test_a_page_says_what_was_charged_and_why_and_shows_no_other_unit(books):
    found = posted(books, MONTHS).statement(PERIOD, by="unit")
    page = Page(found.pages["North"])
    # The pool doubled, which at a quarter is 250 more; a share of 30% adds 100.
    assert page.row("charges-USD", "IT USD 2,000.00 Calculated use") == [
        *("30.00%", "600.00", "250.00", "+350.00", "+250.00", "+100.00", "850.00")
    ]
    assert page.row("charges-USD", "OLD No charge")[1:] == [
        "0.00",
        "7.00",
        "−7.00",
        "−7.00",
        "0.00",
        "7.00",
    ]
    assert page.row("charges-USD", "Total USD") == [
        *("611.00", "257.00", "+354.00", "+254.00", "+100.00", "868.00")
    ]
    text = page.path.read_text()
    assert not any(other in text for other in ("South", "1,400.00", "750.00"))
    assert page.links == []
    rows, (total,) = sheet(found.workbook, "Summary")
    assert ([row["Charged"] for row in rows], total["Year to date"]) == ([611, 1400], 3018)


def test_csv_has_the_designed_columns_and_only_what_was_charged(books):
    posted(books, MONTHS)
    printed = books.run("statement", "2026-10", PERIOD, "--by", "unit", "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(printed))) == [
        ["unit", "period", "pool", "currency", "posted"],
        ["North", "2026-10", "IT", "USD", "250.00"],
        ["North", "2026-10", "OLD", "USD", "7.00"],
        ["North", PERIOD, "IT", "USD", "600.00"],
        ["North", PERIOD, "NEW", "USD", "11.00"],
        ["South", "2026-10", "IT", "USD", "750.00"],
        ["South", PERIOD, "IT", "USD", "1400.00"],
    ]


def test_the_parts_of_a_change_add_up_and_agree_with_fractions(books):
    draw = random.Random(5)
    months = {
        period: {
            f"P{pool}": {f"U{n}": draw.randint(-300, 900) for n in range(6) if draw.random() < 0.8}
            for pool in range(12)
        }
        for period in ("2026-10", PERIOD)
    }
    rows = posted(books, months).statement(PERIOD, write=False).rows
    effects = rows.groupby("pool")[["from_pool_minor", "from_share_minor"]].sum()
    then, now = months.values()
    kept_their_units = [pool for pool in now if then[pool].keys() <= now[pool].keys()]
    assert kept_their_units
    for pool in kept_their_units:
        change = sum(now[pool].values()) - sum(then[pool].values())
        assert effects.loc[pool].tolist() == [100 * change, 0]
    for row in rows.itertuples():
        then, now = (each[row.pool] for each in months.values())
        before = 100 * then.get(row.unit, 0)
        exact = before * (Fraction(sum(now.values()), sum(then.values())) - 1)
        assert abs(row.from_pool_minor - exact) < 1
        assert row.from_pool_minor + row.from_share_minor == 100 * now[row.unit] - before
        assert row.from_rates_minor == 0


def test_a_month_that_was_never_posted_is_not_compared_with(books):
    books.month({"IT": (5, {"North": 5})}, "2026-10")
    page = Page(posted(books, {PERIOD: MONTHS[PERIOD]}).statement(PERIOD).pages["North"])
    assert "October 2026 is not posted, so there is nothing to compare with" in page.text()


def test_a_driver_is_given_as_the_units_own_figure(group):
    assert group.close("2026-P10").status == "posted"
    rows = tieout.open(group.root).statement("2026-P10", write=False).rows
    basis = rows.set_index(["unit", "pool"])["basis"]
    assert re.fullmatch(r"\d+ of [\d,]+ heads.*", basis["2010", "HR"])
    assert re.fullmatch(r"\d+ of [\d,]+ hours.*, at 110.00 each", basis["2010", "LAB"])


def test_two_entities_units_of_one_name_are_apart_and_a_rate_is_no_change_of_share(books):
    configure_us_and_japan(books)
    rates = f"period,from,to,rate\n2026-10,USD,JPY,150\n{PERIOD},USD,JPY,160\n"
    (books.root / "rates.csv").write_text(rates)
    for period, each in (("2026-10", 50.0), (PERIOD, 60.0)):
        lines = [{"pool": "IT", "entity": e, "unit": "100", "amount": each} for e in ("US", "JP")]
        books.rows(lines, [{"pool": "IT", "total": 2 * each}], period).close(period)
    pages = tieout.open(books.root).statement(PERIOD, by="unit").pages
    assert sorted(pages) == ["JP / 100", "US / 100"]
    assert Page(pages["JP / 100"]).row("charges-JPY", "Total JPY") == [
        *("9,600", "7,500", "+2,100", "+1,500", "0", "+600", "17,100")
    ]


def test_any_key_gets_a_file_of_its_own_in_the_folder_and_stale_pages_go(books):
    names = ["a", "A", "../up", "index", "CON", "a b", "a/b", "東京", "大阪"]
    books.with_units(names)
    found = posted(books, {PERIOD: {"IT": dict(zip(names, range(11, 99, 7), strict=False))}})
    pages = found.statement(PERIOD).pages
    folder = books.root / "reports" / "statements" / PERIOD / "by-unit"
    assert {path.parent for path in pages.values()} == {folder}
    assert len({path.name.lower() for path in pages.values()} | {"index.html"}) == len(names) + 1
    books.month({"IT": (5, {"a": 5})}).close(restate=True, reason="Merged")
    found.statement(PERIOD)
    assert sorted(path.name for path in folder.glob("*.html")) == ["a.html", "index.html"]


def test_slips_are_told(books):
    found = posted(books, MONTHS)
    with pytest.raises(tieout.UsageError, match="did you mean 'unit'"):
        found.statement(PERIOD, by="units")
    with pytest.raises(tieout.UsageError, match="earlier period first"):
        found.statement(PERIOD, "2026-10")
    with pytest.raises(tieout.Refused, match="Nothing stands posted"):
        found.statement("2020-01")


def test_two_divisions_units_of_one_key_are_apart_unless_told(books):
    books.configure(top='dimensions = ["division", "unit"]')
    lines = [
        {"pool": "IT", "division": d, "unit": "100", "amount": a}
        for d, a in (("N", 111.0), ("S", 222.0))
    ]
    books.rows(lines, [{"pool": "IT", "total": 333}]).close()
    opened = tieout.open(books.root)
    assert "222.00" not in opened.statement(PERIOD).pages["N / 100"].read_text()
    assert opened.statement(PERIOD, together=True).rows["posted_minor"].tolist() == [33300]


def test_a_page_says_that_the_month_before_is_partial(books):
    books.configure(top="year_starts = 9")
    books.month({"IT": (5, {"A": 5}), "HR": (3, {"A": 3})}, "2026-10").close(
        "2026-10", pools=("IT",)
    )
    page = Page(
        posted(books, {PERIOD: {"IT": {"A": 5}, "HR": {"A": 3}}}).statement(PERIOD).pages["A"]
    )
    assert "Not posted: Sep 2026. Partly posted, so the figures lack HR: Oct 2026." in page.text()


def test_a_page_of_very_many_pools_sums_the_smallest(books):
    found = posted(books, {PERIOD: {f"P{n}": {"A": n} for n in range(1, 204)}}).statement(PERIOD)
    page = Page(found.pages["A"])
    assert page.row("charges-USD", "3 smaller pools")[0] == "6.00"
    assert page.row("charges-USD", "Total USD")[0] == "20,706.00"


def test_a_pool_that_is_yet_to_come_is_no_saving(books):
    posted(books, {"2026-10": {"IT": {"A": 1100}, "LEGAL": {"A": 500}}})
    books.month({"IT": (1200, {"A": 1200}), "LEGAL": (9, {"A": 9})}).close(pools=("IT",))
    opened = tieout.open(books.root)
    page = Page(opened.statement(PERIOD).pages["A"])
    assert "100.00 more than for October" in page.text()
    assert page.row("charges-USD", "LEGAL Not posted yet")[-1] == "500.00"

    path = opened.report(PERIOD).workbook
    (unit,), _ = sheet(path, "By unit")
    assert (unit["October 2026"], unit["Change"], unit["Year to date"]) == (1100, 100, 2800)
    assert "the figures lack LEGAL" in openpyxl.load_workbook(path)["By unit"]["A2"].value


def test_units_with_one_key_stay_apart_though_no_month_has_both(books):
    books.configure(top='dimensions = ["division", "unit"]')
    for period, division, amount in (("2026-10", "East", 700), (PERIOD, "West", 50)):
        lines = [{"pool": "IT", "division": division, "unit": "100", "amount": float(amount)}]
        books.rows(lines, [{"pool": "IT", "total": amount}], period).close(period)
    rows, _ = sheet(tieout.open(books.root).report(PERIOD).workbook, "By unit")
    assert [(row["Division"], row["Change"], row["Year to date"]) for row in rows] == [
        ("East", -700, 700),
        ("West", 50, 50),
    ]


def test_a_renamed_dimension_is_followed_and_another_is_refused(books):
    posted(books, {"2026-10": {"IT": {"North": 250, "South": 750}}})
    books.configure(top='dimensions = ["department"]')

    def november(*names):
        lines = [{"pool": "IT", "department": name, "amount": 400.0} for name in names]
        books.rows(lines, [{"pool": "IT", "total": 800}]).close(restate=True, reason="Renamed")
        return tieout.open(books.root)

    rows = november("North", "South").statement("2026-10", PERIOD, write=False).rows
    north = rows[rows["department"] == "North"]
    assert north[["posted_minor", "year_minor"]].to_numpy().tolist() == [
        [25000, 25000],
        [40000, 65000],
    ]
    assert tieout.open(books.root).statement(PERIOD).pages
    with pytest.raises(tieout.Refused, match="2026-10 was posted without the dimension department"):
        november("Hardware", "Software").statement(PERIOD, write=False)
