"""Which rows `ignore_rows` leaves out."""

import pytest

from tests.support.misread import EXTRACT, refused, total, warned
from tests.support.saved_files import FORMATS

ROWS = [
    ["Account", "Total", "Scenario", "Memo"],
    ["6100", 1000.11, "Actual", "Licences"],
    ["6110", 1200.5, "Actual", "Budget"],
    ["6100", 900.07, "Budget", "Licences"],
    ["6110", 800.03, "Budget", "Tools"],
]


def extract(ignored, rows=ROWS, suffix="csv"):
    return f"tb.{suffix}", rows, EXTRACT | {"ignore_rows": ignored}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_memo_that_is_the_same_word_does_not_lose_its_row(books, suffix):
    told = refused(books, pools=extract(["Budget"], suffix=suffix))
    assert '{ Scenario = "Budget" } or { Memo = "Budget" }' in told
    assert total(books, pools=extract([{"Scenario": "Budget"}], suffix=suffix)) == 2200.61


def test_the_remedy_for_a_marked_row_names_its_column(books):
    assert 'ignore_rows = [{ Scenario = "Budget" }]' in refused(books, pools=extract([]))


@pytest.mark.parametrize(
    ("ignored", "expected"),
    [
        ({"scenario": "Bud*"}, 2200.61),
        ([{"Scenario": "Budget"}, {"Memo": "Budget"}], 1000.11),
        ([{"Scenario": "Budget"}, "6110"], 1000.11),
        ([{"Scenario": "Budget"}, {"Account": "61*", "Memo": "Budget"}], 1000.11),
        ([{"Scenario": "Budget"}, {"Account": "6100", "Memo": "Budget"}], 2200.61),
    ],
)
def test_all_the_patterns_of_a_table_must_match(books, ignored, expected):
    assert total(books, pools=extract(ignored)) == expected


def test_a_word_in_two_columns_of_the_same_rows_is_no_doubt(books):
    rows = [*ROWS[:2], ["6110", 5.5, "Budget", "Budget"], ROWS[3], ["6120", None, None, "Budget"]]
    assert total(books, pools=extract(["Budget"], rows)) == 1000.11


def test_a_column_that_the_file_lacks_is_told(books):
    told = warned(books, pools=extract([{"Version": "Budget"}], ROWS[:3]))
    assert '{ Version = "Budget" } of ignore_rows matches no cell' in told
    told = refused(books, pools=extract([{"Senario": "Budget"}], ROWS[:3]))
    assert 'misses "Scenario" by a letter' in told
