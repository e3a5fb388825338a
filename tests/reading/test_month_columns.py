"""A driver with a column for each month."""

from datetime import datetime

import pandas as pd
import pytest

import tieout
from tests.support.misread import toml
from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import save

BODY = [["A", 1, 3, None], ["B", 1, 1, None], [None] * 4, ["Total", 2, 4, None], ["From payroll"]]


def preview(books, period, headers, value, body=BODY, suffix="csv"):
    save(books.root / f"heads.{suffix}", [["Headcount"], ["Department", *headers], *body])
    save(books.root / "p.csv", [["period", "pool", "total"], [period, "IT", 100]])
    heads = {"path": f"heads.{suffix}", "columns": {"unit": "Department", "value": value}}
    tables = f'[inputs]\npools = "p.csv"\n[drivers]\nheads = {toml(heads)}\n{ACCOUNTS}'
    save(
        books.root / "tieout.toml",
        f'currency = "USD"\n{tables}\n[stacks.default]\ndriver = "heads"',
    )
    return books.preview(period)


@pytest.mark.parametrize(
    ("headers", "value", "suffix"),
    [
        (["Sep-26", "Oct-26", "Nov-26"], "{period}", "csv"),
        (["FTE 2026-09", "FTE 2026-10", "FTE 2026-11"], "FTE {period}", "csv"),
        ([datetime(2026, month, 1) for month in (9, 10, 11)], "{period}", "xlsx"),
    ],
)
def test_each_month_has_its_column_and_an_empty_one_the_last(books, headers, value, suffix):
    for period, first in (("2026-09", 5000), ("2026-10", 7500), ("2026-11", 7500)):
        result = preview(books, period, headers, value, suffix=suffix)
        assert said([*result.problems, *result.warnings]) == ""
        assert result.lines["posted_minor"].tolist()[:2] == [first, 10_000 - first]


@pytest.mark.parametrize("stem", ["", "FTE "])
def test_one_months_column_is_not_taken_for_all(books, stem):
    headers = [f"{stem}{month}-26" for month in ("Sep", "Oct", "Nov")]
    told = said(preview(books, "2026-10", headers, headers[0], BODY[:2]).problems)
    assert f'set value = "{stem}{{period}}"' in told


def test_a_gap_in_a_month_or_a_slip_in_a_header_is_refused(books):
    gap = [["A", 1, 3], ["B", 1, None]]
    assert "row 4" in said(
        preview(books, "2026-10", ["Sep-26", "Oct-26"], "{period}", gap).problems
    )
    assert not preview(books, "2026-09", ["Sep-26", "Oct-26"], "{period}", gap).problems
    whole = [row[:3] for row in BODY[:2]]
    assert "Ocr-26" in said(
        preview(books, "2026-10", ["Sep-26", "Ocr-26"], "{period}", whole).problems
    )


def test_a_column_of_totals_is_passed_over_and_any_other_is_asked_about(books):
    body = [["A", 1, 3, 4], ["B", 1, 1, 2]]
    result = preview(books, "2026-10", ["Sep-26", "Oct-26", "Total 2026"], "{period}", body)
    assert result.lines["posted_minor"].tolist()[:2] == [7500, 2500]
    result = preview(books, "2026-10", ["Sep-26", "Oct-26", "FY26"], "{period}", body)
    assert 'ignore_columns = ["FY26"]' in said(result.problems)


def test_a_month_to_come_may_have_a_total_of_nothing(books):
    body = [["A", 3, None], ["B", 1, None], ["Total", 4, 0]]
    result = preview(books, "2026-11", ["Oct-26", "Nov-26"], "{period}", body)
    assert result.lines["posted_minor"].tolist()[:2] == [7500, 2500]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ([["Total", 89], ["Budget", 95]], '"Budget" stands below the total'),
        ([["Total headcount", 88]], "Total headcount (heads.csv, row 6) is named as a total is"),
        (
            [["Subtotal", 89], ["D", 13], ["Total West", 13]],
            "Total West (heads.csv, row 8) is named as a total is",
        ),
        ([["Subtotal", 89], ["D", 13]], ""),
        ([["Total Rewards", 13]], ""),
        ([["Subtotal", 89], [None, 0]], ""),
    ],
)
def test_a_row_that_is_no_unit_is_not_charged(books, last, words):
    body = [["A", 41], ["B", 26], ["C", 22], *last]
    told = said(preview(books, "2026-10", ["Oct-26"], "{period}", body).problems)
    assert words in told if words else told == ""


@pytest.mark.parametrize(
    "headers",
    [
        ["Sep-26", "Oct-26", "Nov-25"],
        ["Sep-26", "Oct-26", "Nov-27"],
        ["Sep-26", "Oct-25", "Nov-26"],
        ["Nov-26", "Dec-26", "Jan-26"],
        ["Nov-25", "Oct-26", "Sep-26"],
    ],
)
def test_a_header_with_the_wrong_year_is_refused(books, headers):
    body = [["A", 1, 2, 3], ["B", 1, 1, 1]]
    assert "Correct the year" in said(preview(books, "2026-11", headers, "{period}", body).problems)


@pytest.mark.parametrize(
    "headers", [["Nov-26", "Oct-26", "Nov-25"], ["Nov-26", "Nov-25", "Nov-24"]]
)
def test_last_years_column_beside_this_years_is_no_slip(books, headers):
    result = preview(books, "2026-11", headers, "{period}", [["A", 3, 1, 1], ["B", 1, 1, 1]])
    assert result.lines["posted_minor"].tolist()[:2] == [7500, 2500]


@pytest.mark.parametrize(
    ("figures", "foot", "first"),
    [
        ([41, 17, 22], ["Total headcount", 80], 5125),
        ([41, 17, 22], ["Company total", 80], 5125),
        ([41.3, 17.3, 21.4], ["Total", 80.1], 5163),
    ],
)
def test_a_foot_that_comes_to_all_the_rows_is_their_total(books, figures, foot, first):
    body = [*map(list, zip("ABC", figures, strict=True)), foot]
    result = preview(books, "2026-11", ["Heads"], "Heads", body)
    assert said([*result.problems, *result.warnings]) == ""
    assert result.lines["posted_minor"].tolist()[0] == first


@pytest.mark.parametrize(
    "body",
    [
        [["A", 41], ["B", 17], ["C", 22], ["Total", 81]],
        [["A", 41.3], ["B", 17.3], ["C", 21.4], ["Total", 80.5]],
        [["A", 41], ["B", 17], ["C", 22], ["Total headcount", 81]],
        [["A", 41], ["B", 17], ["Total Rewards", 58]],
        [["A", 13], ["B", 29], ["C", 58], ["All departments", 101]],
        [["A", 13], ["B", 29], ["C", 58], ["Company", 101]],
    ],
)
def test_a_foot_that_rounding_does_not_explain_is_refused(books, body):
    (problem,) = preview(books, "2026-11", ["N"], "N", body).problems
    assert problem.code in ("total_mismatch", "named_like_total", "sum_of_rows")
    assert body[-1][0] in problem.message


def test_an_empty_cell_is_called_by_the_drivers_own_column(books):
    body = [["A", 41], ["B", None]]
    assert "`value` is empty" in said(preview(books, "2026-11", ["N"], "N", body).problems)


@pytest.mark.parametrize("unit", ["Group", "Total Rewards"])
def test_a_unit_may_read_like_the_foot_and_none_may_stand_below_that(books, unit):
    body = [["A", 40], [unit, 11], ["C", 63], ["Total headcount", 114]]
    for rows in (body[:-1], body):
        lines = preview(books, "2026-11", ["N"], "N", rows).lines
        assert lines["posted_minor"].tolist() == [3509, 5526, 965, 0]
    body[-1:] = [["Total", 114], ["Average", 38]]
    assert '"Average" stands below' in said(preview(books, "2026-11", ["N"], "N", body).problems)


def test_two_columns_for_one_month_are_named(books):
    result = preview(books, "2026-11", ["Oct-26", "2026-10"], "{period}", [["A", 1, 2]])
    assert "columns 2 and 3 are both for 2026-10" in said(result.problems)


def test_a_sum_with_no_key_is_offered_no_setting(books):
    body = [["A", 13.4], ["B", 29.4], ["C", 57.4], [None, 100]]
    told = said(preview(books, "2026-11", ["N"], "N", body).problems)
    assert "`unit` is empty" in told and "not_totals" not in told and "NaN" not in told


def test_a_frame_for_a_driver_that_the_project_lacks_is_an_error(books):
    preview(books, "2026-11", ["N"], "N", [["A", 1]])
    frame = pd.DataFrame({"unit": ["A"], "value": [2]})
    with pytest.raises(tieout.UsageError, match="unknown driver 'Heads'; did you mean 'heads'"):
        tieout.open(books.root).preview("2026-11", drivers={"Heads": frame})


def test_a_unit_called_group_may_match_another_by_chance(books):
    body = [["A", 5], ["Group", 5], ["C", 30]]
    lines = preview(books, "2026-11", ["N"], "N", body).lines
    assert lines["posted_minor"].tolist() == [1250, 7500, 1250, 0]
