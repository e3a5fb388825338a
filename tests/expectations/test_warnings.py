import pandas as pd
import pytest

import tieout
from tests.support.projects import PERIOD, outcomes, said

USUAL = {"IT": (100, {"a": 60, "b": 40}), "HR": (10, {"a": 10})}
EQUAL = '[stacks.default]\nsites = [{ site = "project", weights = "equal" }]\n'
UNLIMITED = '[stacks.default]\nmax_adjustment = "off"'

CASES = [
    ("same_pools", USUAL | {"NEW": (1, {"a": 1})}, "Pool NEW: it is new since 2026-10"),
    ("same_pools", {"IT": USUAL["IT"]}, "Pool HR: it is in the inputs of 2026-10, and missing"),
    ("same_lines", USUAL | {"HR": (10, {"z": 10})}, "Pool HR: a is in the inputs of 2026-10"),
    (
        "pool_keeps_sign",
        USUAL | {"HR": (-10, {"a": -10})},
        "changed sign, from 10.00 in 2026-10 to -10.00",
    ),
    ("pool_steady", USUAL | {"HR": (12.51, {"a": 12.51})}, "grew by more than 25%"),
    (
        "shares_steady",
        USUAL | {"IT": (100, {"a": 49, "b": 51})},
        "b went from 40.00% to 51.00%, worth +11.00",
    ),
    (
        "line_keeps_sign",
        USUAL | {"IT": (100, {"a": 103, "b": 0.5})},
        "b is 0.50 in the model, and -1.25",
    ),
    ("miss_small_against_net", USUAL | {"IT": (100, {"a": 5000, "b": -4880})}, "misses by 20.00"),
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
    assert "Pool HR: it is in the inputs" in said(books.month({"IT": USUAL["IT"]}).close().warnings)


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
    assert label in said(outcome.problems) or [each.rule for each in outcome.skipped] == ["total"]
    assert outcome.problems or outcome.journal["posted_minor"].tolist() == [
        1000,
        2000,
        3500,
        0,
        -6500,
    ]


MANY = {f"u{n:02}": 1000 for n in range(20)}


def pool(lines):
    return sum(lines.values()), lines


def warned(books, then, now, tables=""):
    books.month(then, "2026-10").month(now).configure(tables)
    return [each.message for each in books.preview().warnings]


def test_a_change_worth_next_to_nothing_is_not_told_unless_it_blocks(books):
    then, now = {"IT": pool(MANY | {"x": 0.01, "old": 1})}, {"IT": pool(MANY | {"x": 0.03})}
    assert warned(books, then, now) == []
    blocked = books.configure('[warnings]\nblocking = ["shares_steady"]').preview().problems
    assert "x went from 0.0000% to 0.0001%" in said(blocked)


@pytest.mark.parametrize(
    ("floor", "count"),
    [("0", 2), ("399", 2), ("400", 0), ("{ usd = 400 }", 0), ("{ EUR = 400 }", 2)],
)
def test_the_floor_is_in_money(books, floor, count):
    then = {"IT": pool(MANY), "HR": pool({"a": 100})}
    now = {"IT": pool(MANY | {"new": 400}), "HR": pool({"a": 500})}
    assert len(warned(books, then, now, f"[warnings]\nmateriality = {floor}")) == count


def test_a_new_unit_is_one_warning_for_all_its_pools_and_the_shares_it_dilutes(books):
    then = {name: pool({"a": 60, "b": 40}) for name in ("HR", "IT", "TAX")}
    now = {name: pool({"a": 30, "b": 20, "c": 50}) for name in then}
    assert warned(books, then, now) == ["Pools HR, IT and TAX: c is new since 2026-10."]


def test_a_warning_about_several_pools_stands_until_all_are_restated(books):
    then = {name: pool({"a": 100}) for name in ("HR", "IT")}
    books.month(then, "2026-10").month({name: pool({"a": 90, "c": 10}) for name in then}).close()
    books.month({"HR": then["HR"], "IT": pool({"a": 90, "c": 10})}).close(restate=True, reason="x")
    assert len(books.json("show", PERIOD)["warnings"]) == 1
    books.month(then).close(restate=True, reason="x")
    assert books.json("show", PERIOD)["warnings"] == []


def test_one_line_that_jumps_is_one_warning_and_comes_first(books):
    (message,) = warned(
        books, {"IT": pool(MANY)}, {"IT": (20000, MANY | {"u07": 21000})}, UNLIMITED
    )
    assert message.startswith("Pool IT: since 2026-10, the share of u07 went from 5.00% to 52.50%")
    assert message.endswith("and 17 more moved.")


def test_pools_that_all_fall_are_one_warning_and_a_change_of_sign_is_told_once(books):
    then = {name: pool({"a": 100}) for name in "ABCDE"}
    now = {name: pool({"a": 50}) for name in "ABCD"} | {"E": pool({"a": -5})}
    sign, fall = warned(books, then, now)
    assert sign.startswith("Pool E: it changed sign")
    assert fall.startswith("Pools A, B, C and D: they shrank by more than 25% since 2026-10")


def acknowledging(about, more=""):
    return (
        f'[[warnings.acknowledged]]\nwarning = "shares_steady"\nabout = "{about}"\n'
        f'reason = "Seasonal staff"\n{more}'
    )


def test_an_acknowledged_warning_is_kept_with_its_reason_and_hides_no_other(books):
    lines = MANY | {"BU-1": 1000, "BU-10": 1000}
    then, both = {"IT": pool(lines)}, {"IT": pool(lines | {"BU-1": 1500, "BU-10": 500})}
    (message,) = warned(books, then, both, acknowledging("BU-1"))
    assert "BU-10 went" in message
    assert "BU-1 went" not in message

    one = {"IT": pool(lines | {"BU-1": 1500})}
    assert len(warned(books, then, one, acknowledging("BU-1", 'until = "2026-10"'))) == 1
    assert len(warned(books, then, one, acknowledging("BU-1", 'pools = "HR"'))) == 1
    assert warned(books, then, one, acknowledging("BU-1", 'pools = "I*"')) == []
    books.close()
    (check,) = [c for c in tieout.open(books.root).show(PERIOD).checks if c.acknowledged]
    assert check.outcome == "acknowledged"
    assert check.acknowledged[0].message.endswith("Acknowledged: Seasonal staff")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[[warnings.acknowledged]]\nwarning = "pool_ties"\nreason = "x"', "unknown warning"),
        ('[[warnings.acknowledged]]\nwarning = "same_lines"', "reason: it is missing"),
        ('[warnings]\nblocking = ["shares_steady"]\n' + acknowledging("a"), "both blocking and"),
    ],
)
def test_only_a_warning_can_be_acknowledged_and_only_with_a_reason(books, table, words):
    with pytest.raises(tieout.UsageError, match=words):
        books.month(USUAL).configure(table).preview()


@pytest.mark.parametrize(
    ("now", "words"),
    [
        (
            (20000, MANY | {"u07": 9000}),
            "100% of the miss: u07 has 9,000.00, where its share in 2026-10 would give 1,000.00",
        ),
        ((20000, {k: v for k, v in MANY.items() if k not in ("u01", "u02")}), "u01 has 0.00"),
        ((2000, MANY), "no few lines explain the miss, so check the total first"),
    ],
)
def test_a_refusal_names_the_lines_that_explain_the_miss(books, now, words):
    books.month({"IT": pool(MANY)}, "2026-10").month({"IT": now})
    assert words in said(books.preview().problems)


def test_a_wrong_total_does_not_put_the_blame_on_the_largest_line(books):
    lines = {"a": 9000, "b": 600, "c": 400}
    books.month({"IT": pool(lines)}, "2026-10").month({"IT": (20000, lines)})
    assert "check the total first" in said(books.preview().problems)


def test_the_examples_december_points_at_its_wrong_unit(example):
    (problem,) = example.preview("2026-12").problems
    assert "of the miss: Industrial / BU-7 / General (Tooling) has" in problem.message


def test_a_unit_that_is_wrong_in_all_its_lines_is_named_as_one(books):
    books.configure(top='dimensions = ["unit", "task"]')
    for period, wrong in (("2026-10", 1), (PERIOD, 10)):
        lines = [
            {
                "pool": "IT",
                "unit": unit,
                "task": task,
                "amount": 10.0 * (wrong if unit == "c" else 1),
            }
            for unit in "abcde"
            for task in "tuvwxyz"
        ]
        books.rows(lines, [{"pool": "IT", "total": 350}], period)
    assert "100% of the miss: unit c has 700.00" in said(books.preview().problems)


def test_a_share_of_a_rebate_is_positive_and_one_among_credits_says_what_it_is_of(books):
    (rebate,) = warned(
        books, {"R": pool({"a": -200, "b": -800})}, {"R": pool({"a": -400, "b": -600})}
    )
    assert "a went from 20.00% to 40.00%, worth -200.00" in rebate
    (mixed,) = warned(
        books, {"M": pool({"a": 1100, "b": -100})}, {"M": pool({"a": 1300, "b": -300})}
    )
    assert mixed.endswith("ignoring signs.")


def test_acknowledging_a_unit_does_not_cover_the_pool_of_that_name(books):
    then, now = {"IT": pool(MANY | {"IT": 1000})}, {"IT": pool(MANY | {"IT": 1000, "u01": 1500})}
    assert len(warned(books, then, now, acknowledging("IT"))) == 1
