import pandas as pd
import pytest

from tests.support.projects import PERIOD, outcomes, said

USUAL = {"IT": (100, {"a": 60, "b": 40}), "HR": (10, {"a": 10})}
EQUAL = '[stacks.default]\nsites = [{ site = "project", weights = "equal" }]\n'

CASES = [
    ("same_pools", USUAL | {"NEW": (1, {"a": 1})}, "Pool NEW: it is new since 2026-10"),
    ("same_pools", {"IT": USUAL["IT"]}, "Pool HR: it was allocated in 2026-10, and is missing"),
    ("same_lines", USUAL | {"HR": (10, {"z": 10})}, "Pool HR: a was charged in 2026-10"),
    (
        "pool_keeps_sign",
        USUAL | {"HR": (-10, {"a": -10})},
        "changed sign, from 10.00 in 2026-10 to -10.00",
    ),
    ("pool_steady", USUAL | {"HR": (12.51, {"a": 12.51})}, "moved by more than 25%"),
    (
        "shares_steady",
        USUAL | {"IT": (100, {"a": 49, "b": 51})},
        "b went from 40.00% in 2026-10 to 51.00%",
    ),
    (
        "line_keeps_sign",
        USUAL | {"IT": (100, {"a": 103, "b": 0.5})},
        "b is 0.50 in the model, and -1.25",
    ),
    ("miss_small_against_net", USUAL | {"IT": (100, {"a": 5000, "b": -4880})}, "misses by 20.00"),
    (
        "keys_differ_by_more_than_case",
        USUAL | {"HR": (10, {"A": 10})},
        "'A' and 'a' differ only in capitals",
    ),
]


@pytest.mark.parametrize(("name", "pools", "message"), CASES)
def test_a_warning_is_shown_and_kept_and_can_be_made_blocking(books, name, pools, message):
    books.month(USUAL, "2026-10").month(pools).configure(
        f'{EQUAL}[warnings]\nblocking = ["{name}"]'
    )
    assert message in said(books.close().problems)

    outcome = books.configure(EQUAL).close()
    assert (outcome.status, outcomes(outcome.checks)[name]) == ("posted", "warned")
    assert any(message in warning["message"] for warning in books.json("show", PERIOD)["warnings"])


def test_a_steady_month_has_no_warnings(books):
    steady = {"IT": (125, {"a": 62.5, "b": 62.5}), "HR": USUAL["HR"]}
    assert books.month(USUAL, "2026-10").month(steady).close().warnings == ()


def test_thresholds_can_be_set(books):
    books.month(USUAL, "2026-10").month({"IT": (103, {"a": 3, "b": 100}), "HR": USUAL["HR"]})
    found = outcomes(
        books.configure('[warnings]\npool_move = "2%"\nshare_move = "off"').preview().checks
    )
    assert found["pool_steady"] == "warned"
    assert "shares_steady" not in found


def test_the_ledger_supplies_last_month_once_its_files_are_gone(books):
    books.month(USUAL, "2026-10").close("2026-10")
    for folder in ("allocations", "pools"):
        next((books.root / folder).iterdir()).unlink()
    assert "Pool HR: it was allocated" in said(books.month({"IT": USUAL["IT"]}).close().warnings)


def test_a_pool_left_for_later_has_not_vanished(books):
    assert books.month(USUAL, "2026-10").month(USUAL).close(excepted=("HR",)).warnings == ()


def test_faults_in_last_month_do_not_stop_this_one(books):
    lines = pd.DataFrame(
        {"pool": ["IT", "IT", None], "unit": "a", "amount": [None, float("inf"), 1]}
    )
    books.rows(lines, [{"pool": "IT", "total": "many"}], "2026-10")
    assert books.month(USUAL).close().status == "posted"


def test_a_total_that_a_predicted_stack_ignores_is_pointed_out(books):
    books.month(USUAL).configure('[stacks.default]\ntotal = "predicted"')
    assert "is not used, because its stack" in said(books.preview().warnings)


def test_a_predicted_total_that_is_absent_or_unused_is_pointed_out(books):
    books.month({"IT": (None, {"a": 10, "*": 3000}), "HR": (None, {"a": 10})})
    warnings = said(
        books.configure('[stacks.default]\ntotal = "predicted"\nsites = []').preview().warnings
    )
    assert "Pool IT: its `*` rows in the allocations are not used" in warnings
    assert "Pool HR: its total is predicted, and the allocations have no `*` row" in warnings


@pytest.mark.parametrize(
    "label",
    ["Ergebnis", "Eindtotaal", "Somme", "Totalt", "Suma", "Razem", "Overall", "All units", "Tot."],
)
def test_a_total_row_in_another_language_is_not_charged(books, label):
    books.configure('[stacks.default]\nsites = [{ site = "shares" }]')
    outcome = books.month({"IT": (65, {"A": 10, "B": 20, "C": 35, label: 65})}).preview()
    assert label in said(outcome.problems or outcome.warnings)
    assert outcome.problems or outcome.journal["posted_minor"].tolist() == [
        1000,
        2000,
        3500,
        0,
        -6500,
    ]
