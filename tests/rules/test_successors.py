"""Units that open and close."""

import pytest

from tests.support.projects import said
from tests.support.years import FEBRUARY, JANUARY, MARCH, Year, charges, reperformed

HEADER = "unit,from,until,successor_unit\n"


def listed(books, units, stack=""):
    return Year(books, stack, inputs='units = "units.csv"').write("units.csv", HEADER + units)


def test_a_closed_units_rows_go_to_its_successor(books):
    year = listed(books, f"A,,,\nB,,{JANUARY},A\nC,,,\n")

    assert year.close(JANUARY, 100, {"A": 1, "B": 2, "C": 7}) == {"A": 10, "B": 20, "C": 70}
    assert year.close(FEBRUARY, 100, {"A": 1, "B": 2, "C": 7}) == {"A": 30, "C": 70}
    assert reperformed(books) == {("same", "")}


def test_a_models_rows_go_to_the_successor_too(books):
    (books.root / "units.csv").write_text(f"{HEADER}A,,,\nB,,2026-01,C\nC,,2026-05,A\nD,,,\n")
    books.configure(inputs='units = "units.csv"').month(
        {"IT": (100, {"A": 10, "B": 25, "C": 5, "D": 60})}
    )
    assert charges(books.close().lines) == {"A": 40, "D": 60}


@pytest.mark.parametrize("value", ["", 0])
def test_an_empty_row_outside_a_units_dates_is_no_line(books, value):
    year = listed(books, f"A,,,\nOld,,{JANUARY},\nNew,{MARCH},,\n")
    year.month(FEBRUARY, 100, {"A": 1, "Old": value, "New": value})
    assert books.close(FEBRUARY).lines["unit"].dropna().tolist() == ["A"]


def test_a_new_units_row_leaves_the_posted_months_alone(books):
    year = listed(books, "A,,,\n").month(JANUARY, 100).month(FEBRUARY, 100)
    year.write("hours.csv", "unit,value\nA,1\n").close(JANUARY)
    year.write("hours.csv", "unit,value\nA,1\nB,3\n").write(
        "units.csv", f"{HEADER}A,,,\nB,{FEBRUARY},,\n"
    )

    assert books.close(JANUARY).status == "unchanged"
    assert year.close(FEBRUARY) == {"A": 25, "B": 75}


def test_a_figure_of_a_closed_unit_without_a_successor_is_refused(books):
    year = listed(books, f"A,,,\nB,,{JANUARY},\n").month(FEBRUARY, 100, {"A": 1, "B": 1})
    assert year.refusal(FEBRUARY).code == "units_listed"


@pytest.mark.parametrize(
    ("units", "words"),
    [
        (
            f"B,,{JANUARY},C\nC,,{JANUARY},\n",
            "units.csv, row 3: B has closed, and its successor C is closed",
        ),
        (f"B,,{JANUARY},C\nC,,{JANUARY},B\n", "leads back to it, in a circle"),
        (f"B,,{JANUARY},Z\n", "its successor Z is not in the list"),
    ],
)
def test_an_unusable_successor_is_refused(books, units, words):
    listed(books, "A,,,\n" + units).month(FEBRUARY, 100, {"A": 1})
    problems = books.preview(FEBRUARY).problems

    assert {each.code for each in problems} == {"successor_unusable"}
    assert words in said(problems)


def test_a_successor_takes_the_true_up(books):
    year = listed(books, f"A,,,\nB,,{JANUARY},\nC,,,\n", 'true_up = "period"')
    year.close(JANUARY, 100, {"B": 1})
    assert year.month(FEBRUARY, 500, {"C": 1}).refusal(FEBRUARY).code == "successor_needed"

    year.write("units.csv", f"{HEADER}A,,,\nB,,{JANUARY},A\nC,,,\n")
    assert year.close(FEBRUARY) == {"A": 200, "C": 300}
    assert year.close(MARCH, 0, {"A": 1}) == {"A": 100, "C": -100}
    assert reperformed(books) == {("same", "")}
