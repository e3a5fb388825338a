"""An extract must come to its own last "Total"."""

import pytest

from tests.support.misread import EXTRACT, refused, total, warned

SIDES = EXTRACT | {"columns": {"debit": "Debit", "credit": "Credit"}, "ignore_accounts": "[14]*"}
HEADER = ["Account", "Debit", "Credit"]
ROWS = [["1000", 70.25, None], ["4000", None, 100.5], ["6100", 20.25, None], ["6110", 10, None]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("label", [["TOTAL"], [None, "Grand total"]], ids=["account", "name"])
def test_a_missing_or_mistyped_row_is_refused(books, suffix, label):
    def pools(rows, **settings):
        named = [[account, "Its name", *sides] for account, *sides in rows]
        last = [*[*label, None][:2], 100.5, 100.5]
        return f"tb.{suffix}", [["Account", "Name", *HEADER[1:]], *named, last], SIDES | settings

    assert warned(books, pools=pools(ROWS)) == ""
    assert total(books, pools=pools(ROWS)) == 30.25
    assert "to 0.00 net, and the rows above it to -10.00" in refused(books, pools=pools(ROWS[:3]))
    mistyped = [*ROWS[:3], ["6110", 10.1, None]]
    assert "rows above it to 0.10" in refused(books, pools=pools(mistyped))
    assert total(books, pools=pools(ROWS[2:], ignore_rows=label[-1])) == 30.25


@pytest.mark.parametrize(
    ("stated", "settings"),
    [(60, {}), (100, {}), (140, {}), (61, {}), (60, {"ignore_rows": "4000"})],
    ids=["net", "one side", "unsigned", "rounded for display", "with a row left out"],
)
def test_totals_that_the_rows_explain(books, stated, settings):
    rows = [["account", "total"], ["6100", 70], ["4000", -40], ["6110", 30], ["Total", stated]]
    assert total(books, pools=("tb.csv", rows, EXTRACT | settings)) == 100


def test_each_period_of_a_file_has_its_own_total(books):
    rows = [["period", "account", "total"]]
    for period, stated in (("2026-10", 99), ("2026-11", 30)):
        rows += [[period, "6100", 20.5], [period, "6110", 9.5], [period, "Total", stated]]
    assert total(books, pools=("tb.csv", rows, EXTRACT | {"period": None})) == 30
    assert "comes to 99.00" in books.preview("2026-10").problems[0].message


def test_an_entry_that_was_voided_is_not_added_in(books):
    rows = [["account", "total", "Status"], ["6100", 70, "Posted"], ["6110", 30, "VOID"]]
    assert 'says "VOID"' in refused(books, pools=("gl.csv", rows, EXTRACT))
    assert total(books, pools=("gl.csv", rows, EXTRACT | {"ignore_rows": "VOID"})) == 70
