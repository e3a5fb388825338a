"""The ways in which a general ledger writes its extract."""

import pytest

import tieout
from tests.support.exported import posted
from tests.support.projects import PERIOD

PLAIN = "ref,account,amount\nID-1,6900,60.00\nID-2,6900,40.00\nID-4,6999,-100.00\n"
SIDES = "ref,account,debit,credit\nID-1,6900,60.00,\nID-2,6900,40.00,\nID-4,6999,,100.00\n"
DATED = PLAIN.replace("amount", "amount,Posting date").replace(".00", ".00,2026-11-30")


def with_column(text, *cells):
    return "".join(f"{a},{b}\n" for a, b in zip(text.splitlines(), cells, strict=True))


@pytest.fixture
def match(books):
    id = posted(books).id

    def run(text, settings=""):
        books.configure(f"[inputs.general_ledger]\n{settings}")
        (path := books.root / "gl.csv").write_text(text.replace("ID", id), encoding="utf-8")
        return tieout.open(books.root).match(PERIOD, path)

    return run


def test_what_agrees(match):
    for text, settings in [
        (f"Year to date\nJanuary to March 2019\nAmounts in USD\n{PLAIN}", ""),
        (f"Europe (EUR)\n{PLAIN}", 'ignore_titles = ["Europe*"]'),
        (PLAIN.replace(",60", ",$60") + "Rent,6100,€5.00\n", ""),
        (SIDES.replace("100.00", "(100.00)"), ""),
        (SIDES.replace("100.00", "100.00 Cr"), 'credits = "negative"'),
        (SIDES.replace("100.00", "-101.00") + "ID-4,6999,,1.00\n", 'credits = "negative"'),
        (SIDES.replace(",\n", ",-\n").replace(",,", ", - ,"), ""),
        (with_column(SIDES, "side", "D", "D", "C"), ""),
        (with_column(PLAIN, "D/C", "D", "D", "C"), ""),
        (with_column(with_column(PLAIN, "currency", *["USD"] * 3), "Group", *["EUR"] * 3), ""),
        (PLAIN + "ID-1,6100,60.00\nID-1,6100,-60.00\n", ""),
        (with_column(PLAIN, "Date", "30/11/2026", "1 Nov 2026", "2026-11-30 23:00"), ""),
        (with_column(PLAIN, "Date", "11/12/2026", "", "Nov 2026"), ""),
        (with_column(DATED, "Date", *["2026-12-04"] * 3), ""),
        (with_column(PLAIN, "Date", *["2026-12-04"] * 3), 'ignore_columns = ["Date"]'),
        (DATED + "ID-1,6900,60.00,2026-12-31\nID-1,6900,-60.00,2026-12-02\n", ""),
        (DATED + "Rent,6100,5.00,soon\n", 'columns = { date = "Posting date" }'),
        (with_column(DATED, "Period", "Nov 2026", "2027-05", "11"), ""),
        (with_column(PLAIN, "Unit", "a", "", "B"), ""),
        (with_column(PLAIN, "Unit", "Sales", "Support", "IT"), ""),
        (with_column(PLAIN, "Dept", "A", "B", ""), 'columns = { unit = "Dept" }'),
        (PLAIN.replace("ID", "JEID") + "commit 0123456789abcdef0123-1,6100,5\n", ""),
    ]:
        found = match(text, settings)
        assert (found.agrees, found.matched) == (True, 3), text


def test_what_is_altered(match):
    for text, settings, count, words in [
        (PLAIN.replace(",60", ",€60"), "", 1, 'not in USD: amount is written with "€"'),
        (f"Amounts in EUR\n{PLAIN}", "", 3, 'not in USD: the title "Amounts in EUR"'),
        (PLAIN.replace("amount", "Net (EUR)"), 'columns = { amount = "Net (EUR)" }', 3, "header"),
        (with_column(PLAIN, "Unit", "USD", "EUR", "USD"), "", 1, 'says "EUR"'),
        (SIDES.replace("100.00", "(100.00)"), 'credits = "positive"', 1, "has 100.00"),
        (PLAIN + "ID-1,6900,-60.00\nID-1,6100,60.00\n", "", 1, "has 60.00 in 6100"),
        (PLAIN + "ID-1,6100,-60.00\nID-1,6200,60.00\n", "", 1, "in 6900, 6100 and 6200"),
        (DATED.replace("11-30", "12-01"), "", 3, "has 60.00 in 6900, dated in 2026-12 (row 2)"),
        (with_column(PLAIN, "Date", "11/12/2026", *["30/11/2026"] * 2), "", 1, "dated in 2026-12"),
        (with_column(PLAIN, "On", *["2025-11-30"] * 3), 'columns = { date = "On" }', 3, "2025-11"),
        (DATED + "ID-1,6900,60.00,2026-11-30\nID-1,6900,-60.00,2026-12-02\n", "", 1, "2026-12"),
        (with_column(PLAIN, "Unit", "B", "A", ""), "", 2, "in 6900, with unit B"),
        (with_column(DATED, "Posting period", *["Dec 2026"] * 3), "", 3, "dated in 2026-12"),
        (with_column(PLAIN, "Unit", "C", "B", ""), "", 1, "with unit C"),
        (with_column(PLAIN, "Dept", "", "", ""), 'columns = { unit = "Dept" }', 2, "with no unit"),
    ]:
        found = match(text, settings)
        assert (len(found.altered), found.matched) == (count, 3 - count), text
        assert words in found.altered[0].message


def test_what_is_refused(match):
    for text, words in [
        (f"USD thousands\n{PLAIN}", "says that amounts are in units of 1,000"),
        (with_column(PLAIN.replace("-100", "100"), "D/C", "D", "D", "C"), 'side = "D/C"'),
        (with_column(PLAIN, "Scenario", "Actual", "Budget", "Actual"), r'row 3: .*"Budget"'),
        (DATED.replace("2026-11-30", "46371"), "row 2: date .* number for 2026-12-15.*ignore_col"),
    ]:
        with pytest.raises(tieout.Refused, match=words):
            match(text)


def test_an_extract_that_is_not_there_is_named(books):
    posted(books)
    with pytest.raises(tieout.Refused, match=r"nope.csv does not exist.*Give the path of the"):
        tieout.open(books.root).match(PERIOD, "nope.csv")


def test_rows_that_are_not_booked_are_refused_until_they_are_left_out(match):
    text = with_column(PLAIN, "Journal status", "Posted", "Voided", "Posted")
    with pytest.raises(tieout.Refused, match=r'row 3: .* says "Voided"'):
        match(text)
    assert len(match(text, 'ignore_rows = ["Voided"]').missing) == 1


def test_a_copy_whose_dashes_were_changed_is_a_copy(match):
    again = PLAIN.partition("\n")[2].replace("ID-", "ID–")
    assert len(match(PLAIN + again).duplicated) == 3


def test_the_hints_name_the_columns_that_a_vendors_layout_uses(match):
    text = with_column(PLAIN.replace("ref,account", "MEMO,ACCT_NO"), "REFERENCE_NO", *"JJJ")
    with pytest.raises(tieout.Refused, match='ref = "MEMO"'):
        match(text)
    with pytest.raises(tieout.Refused, match='account = "ACCT_NO"'):
        match(text, 'columns = { ref = "MEMO" }')
    wrong = match(text, 'columns = { ref = "REFERENCE_NO", account = "ACCT_NO" }')
    assert "No row has a reference" in wrong.verdict
