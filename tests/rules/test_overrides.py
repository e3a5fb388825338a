"""Agreed amounts."""

import pytest

from tests.support.projects import outcomes, said
from tests.support.years import FEBRUARY, JANUARY, YEAR, Year, charges, move_a_cent, reperformed

SHARES = {"A": 40, "B": 36, "C": 24}


def overridden(books, rows, stack="", header="pool,unit,amount,reason", tables=""):
    year = Year(books, stack, tables, 'overrides = "overrides.csv"')
    for period in YEAR[:3]:
        year.month(period, 1000, SHARES)
    return year.write("overrides.csv", f"{header}\n{rows}\n")


def test_the_others_share_the_rest_within_the_default_limit(books):
    year = overridden(books, "IT,A,100.00,Board minute 7")

    assert year.close(JANUARY) == {"A": 100, "B": 540, "C": 360}
    assert books.close(JANUARY).lines["reason"].iloc[0] == "Board minute 7"
    assert reperformed(books) == {("same", "")}


def test_an_override_applies_within_its_dates(books):
    year = overridden(
        books, f"IT,A,0,Free,{FEBRUARY},{FEBRUARY}", header="pool,unit,amount,reason,from,until"
    )
    assert [year.close(each).get("A") for each in YEAR[:3]] == [400, None, 400]


def test_another_pools_override_changes_no_posted_pool(books):
    year = overridden(books, "").month(JANUARY, {"IT": 1000, "HR": 500})
    year.close(JANUARY)
    year.write("overrides.csv", "pool,unit,amount,reason\nHR,A,1,Agreed\n")
    assert books.preview(JANUARY).changes.causes == {"HR": ["overrides"]}


def test_a_model_is_judged_before_its_override(books):
    (books.root / "o.csv").write_text("pool,unit,amount,reason\nIT,A,100,Agreed\n")
    books.configure(inputs='overrides = "o.csv"').month(
        {"IT": (1000, {"A": 404, "B": 363.6, "C": 242.4})}
    )
    result = books.close()

    assert charges(result.lines) == {"A": 100, "B": 540, "C": 360}
    assert result.pools["adjustment_micro"].tolist() == [-1000 * 10**6]
    assert not result.warnings


@pytest.mark.parametrize(
    ("rows", "stack", "words"),
    [
        ("IT,A,100,", "", "overrides.csv, row 2: the override of A in the pool IT has no `reason`"),
        (
            "IT,Z,100,Why",
            "",
            "overrides.csv, row 2: the override of Z in the pool IT is of no line",
        ),
        (
            "TI,A,100,Why",
            "",
            "overrides.csv, row 2: the override of A in the pool TI is of no line",
        ),
        (
            "IT,A,1000.01,Why",
            "",
            "come to 1,000.01 (overrides.csv, row 2), and the pool is 1,000.00",
        ),
        ("IT,A,1.0055,Why", "", "overrides.csv, row 2: `amount` is 1.0055"),
        ("IT,A,,Why", "", "overrides.csv, row 2: `amount` is empty"),
        ("IT,A,1,Why\nIT,A,2,Why not", "", "row 3: A in the pool IT is already given"),
        ("IT,A,1,a\nIT,B,5,b\nIT,C,9,c", "", "No other line has a share of the rest"),
        ("IT,A,1,Why", 'price = "1"', "it has an override, and its stack has `price`"),
    ],
)
def test_a_faulty_override_is_refused_with_its_place(books, rows, stack, words):
    assert words in overridden(books, rows, stack).refusal(JANUARY).message


def test_an_override_is_refused_in_a_loop(books):
    tables = '[pools]\nIT.source.unit = "C"\nHR.source.unit = "B"\n[cascade]\nmethod = "reciprocal"'
    overridden(books, "IT,A,1,Why", tables=tables).month(JANUARY, {"IT": 10, "HR": 10})
    assert "and it has an override" in said(books.preview(JANUARY).problems)


def test_an_override_that_is_not_posted_as_given_is_caught(books, monkeypatch):
    overridden(books, "IT,A,100,Why")
    move_a_cent(monkeypatch, 0, 1)
    assert outcomes(books.preview(JANUARY).checks)["overrides_posted"] == "failed"


@pytest.mark.parametrize(
    ("columns", "rows", "words"),
    [
        ("start,end", "2025-01,2025-12", '"start"'),
        ("period,from", "2026-01,2026-05", "its `period` is outside its `from` and `until`"),
        ("from", "2025-01\nIT,A,2,Later,2026-01", "end the earlier one with `until`"),
    ],
)
def test_dates_that_would_be_misread_are_refused(books, columns, rows, words):
    year = overridden(books, "")
    year.write("overrides.csv", f"pool,unit,amount,reason,{columns}\nIT,A,1,Why,{rows}\n")
    assert words in said(books.preview(JANUARY).problems)
