"""Users' own suites, saved and run by the real Great Expectations."""

import json

import great_expectations as gx
import pytest
from great_expectations import expectations as gxe
from great_expectations.expectations.row_conditions import Column

from tests.support.projects import PERIOD, outcomes, said
from tieout.close.request import Request
from tieout.close.run import close_period
from tieout_expectations.gate import GreatExpectationsGate

MONTH = {"HR": (10, {"a": 4, "b": 6}), "IT": (100, {"a": 60, "b": 40})}
NAME = "suite:ours.json"


def with_suite(books, *expectations, on="allocations", settings="", **options):
    suite = gx.ExpectationSuite("ours", list(expectations), **options)
    (books.root / "ours.json").write_text(json.dumps(suite.to_json_dict()))
    books.configure(f'[[expectations]]\nsuite = "ours.json"\non = "{on}"\n{settings}')
    return books.month(MONTH)


def close(books, **options):
    return close_period(books.project, Request(PERIOD, **options), gate=GreatExpectationsGate())


def at_most(most, column="amount", **options):
    return gxe.ExpectColumnValuesToBeBetween(column=column, max_value=most, **options)


@pytest.mark.parametrize(
    ("in_suite", "settings", "words"),
    [
        ({"cap": 60}, "", ""),
        ({"cap": 59}, "", "max_value = 59"),
        ({"cap": 59}, "parameters = { cap = 60 }", ""),
        (None, "", "No value found for $PARAMETER cap). Give it in"),
    ],
)
def test_parameters_come_from_the_suite_or_the_project(books, in_suite, settings, words):
    expectation = at_most({"$PARAMETER": "cap"})
    outcome = close(with_suite(books, expectation, settings=settings, suite_parameters=in_suite))
    assert outcome.status == ("refused" if words else "posted")
    assert words in said(outcome.problems)


@pytest.mark.parametrize(
    "kind", [gxe.ExpectColumnValuesToBeBetween, gxe.ExpectColumnSumToBeBetween]
)
@pytest.mark.parametrize(
    "condition",
    [
        lambda pool: {"row_condition": Column("pool") == pool},
        lambda pool: {"row_condition": f'pool == "{pool}"', "condition_parser": "pandas"},
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_condition_that_matches_no_row_fails(books, kind, condition):
    with_suite(books, kind(column="amount", max_value=10, **condition("H R")))
    problems = said(close(books).problems)
    assert "H R" in problems and "its row_condition matches no row" in problems
    with_suite(books, kind(column="amount", max_value=10, **condition("HR")))
    assert outcomes(close(books).checks)[NAME] == "passed"


def test_a_count_of_rows_may_be_none(books):
    no_credits = gxe.ExpectTableRowCountToEqual(value=0, row_condition=Column("amount") < 0)
    assert close(with_suite(books, no_credits)).status == "posted"


def test_a_condition_on_one_pool_does_not_stop_the_restatement_of_another(books):
    close(
        with_suite(books, at_most(60, "posted", row_condition=Column("pool") == "IT"), on="journal")
    )
    outcome = close(books.month(MONTH | {"HR": (10.1, MONTH["HR"][1])}), restate=True, reason="x")
    assert outcome.status == "posted"
    assert "matches no row of the pools in this run" in said(outcome.warnings)


@pytest.mark.parametrize("severity", ["warning", "info"])
def test_only_a_critical_failure_blocks(books, severity):
    both = close(with_suite(books, at_most(5, severity=severity), at_most(59)))
    assert (both.status, len(both.problems), len(both.warnings)) == ("refused", 1, 2)
    outcome = close(with_suite(books, at_most(5, severity=severity), at_most(60)))
    assert (outcome.status, outcomes(outcome.checks)[NAME]) == ("posted", "warned")
    assert [each.pool for each in outcome.warnings] == ["HR", "IT"]


@pytest.mark.parametrize(
    ("on", "expectation", "words"),
    [
        ("allocations", {"most": 59}, "1 row of pool IT: a (allocations/2026-11.parquet, row 3)."),
        ("pools", {"most": 99, "column": "total"}, "IT: its total (pools/2026-11.csv, row 3)."),
        ("journal", {"most": 39, "column": "posted"}, "2 rows of pool IT: a and b."),
        ("journal", {"most": 99, "min_value": -99, "column": "posted"}, "IT: Pool allocated."),
        (
            "allocations",
            {"most": 5, "row_condition": Column("pool") == "HR", "result_format": "BOOLEAN_ONLY"},
            "1 row of pool HR: b (",
        ),
    ],
)
def test_a_failure_gives_the_description_and_the_rows(books, on, expectation, words):
    with_suite(books, at_most(description="Agreed with the board", **expectation), on=on)
    problems = said(close(books).problems)
    assert '"Agreed with the board"' in problems
    assert words in problems
