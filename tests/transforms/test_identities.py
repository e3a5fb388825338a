"""Subtotals, identities, estimated weights and the null space, case by case."""

import itertools

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.projects import outcomes, said
from tieout.dataframes import frame_settings, prepare_frames

GRID = {"1a": 12, "1b": 14, "1c": 13, "2a": 20, "2b": 20, "2c": 24}
MARGINS = {"**": 93, "1*": 40, "2*": 53, "*a": 30, "*b": 31, "*c": 32}


def table(amounts, column, **more):
    """Rows from {keys: amount}, where each character of the keys is one dimension."""
    rows = [
        dict(zip("xyz", keys, strict=False), pool="P", **{column: amount})
        for keys, amount in amounts.items()
    ]
    return pd.DataFrame(rows).assign(**more)


def run(lines, totals, period=None, stack=None, **frames):
    lines = table(lines, "amount") if isinstance(lines, dict) else lines
    totals = table(totals, "total") if isinstance(totals, dict) else totals
    dimensions = [name for name in "xyz" if name in lines]
    frames |= {"allocations": lines, "pools": totals}
    return prepare_frames(
        frames,
        frame_settings("USD", dimensions, {"default": {"max_adjustment": "off", **(stack or {})}}),
        period,
    )


def cents(close):
    assert not close.problems, said(close.problems)
    return close.journal["posted_minor"][close.journal["kind"] == "allocation"].tolist()


def test_contradictory_margins_are_named_with_their_gap():
    message = said(run(GRID, MARGINS | {"*c": 32.10}).problems)
    assert "contradict each other by 0.10" in message
    assert (
        "93.00 in all, against subtotal * / a, subtotal * / b and subtotal * / c: 93.10" in message
    )


def test_one_cent_of_contradiction_is_found_in_a_huge_pool():
    margins = {keys: total * 10**11 for keys, total in MARGINS.items()}
    lines = {keys: amount * 10**11 for keys, amount in GRID.items()}
    assert "by 0.01" in said(run(lines, margins | {"*c": 32 * 10**11 + 0.01}).problems)


def test_caps_that_cannot_reach_a_subtotal_are_named():
    message = said(
        run(
            table(GRID, "amount", max=[13, 13, 13, None, None, None]), {"**": 93, "1*": 40}
        ).problems
    )
    assert "the bound on 1 / a, the bound on 1 / b and the bound on 1 / c: 39.00" in message
    assert "subtotal 1 / *: 40.00" in message


def test_lines_that_cannot_move_are_named_in_a_contradiction():
    message = said(run({"1a": 0, "2a": 5}, {"**": 9, "1*": 4}).problems)
    assert "by 4.00" in message
    assert "no weight lets 1 / a move" in message


@pytest.mark.parametrize(
    ("stack", "reason"),
    [
        ({"sites": [{"site": "shares"}]}, "shares holds only the pool's total"),
        ({"rounding": "half_up"}, "rounds each line alone"),
        ({"round_to": "1"}, "whole steps"),
    ],
)
def test_a_stack_that_cannot_hold_a_grid_says_why(stack, reason):
    assert reason in said(run(GRID, MARGINS, stack=stack).problems)


def test_shares_then_projection_holds_a_grid():
    stack = {"sites": [{"site": "shares"}, {"site": "project"}]}
    assert np.reshape(cents(run(GRID, MARGINS, stack=stack)), (2, 3)).sum(axis=0).tolist() == [
        3000,
        3100,
        3200,
    ]


def test_a_strong_penalty_is_rounded_onto_a_grid_and_a_weak_one_is_refused():
    strong, weak = ({"sites": [{"site": "penalty", "strength": each}]} for each in (10**6, 1))
    assert sum(cents(run(GRID, MARGINS, stack=strong))[:3]) == 4000
    assert outcomes(run(GRID, MARGINS, stack=weak).checks)["subtotals_tie"] == "failed"


def test_a_plug_on_a_line_counts_in_its_subtotal():
    lines, totals = {"1a": 4, "2a": 5}, {"**": 10, "1*": 4}
    assert not run(lines, totals, stack={"sites": [{"site": "plug", "to": "largest"}]}).problems
    wrong = run(lines, totals, stack={"sites": [{"site": "plug", "to": {"x": "1", "y": "a"}}]})
    assert "subtotal 1 / * comes to 5.00, and must be 4.00" in said(wrong.problems)


def identity(name, total, **coefficients):
    return table(coefficients, "coefficient", identity=name, total=total)


def test_a_roll_forward_ties_in_cents():
    lines = {"o": 100.004, "m": 20.004, "c": 120.03}
    opening, movement, closing = "omc"
    close = run(lines, {"*": 240.06}, identities=identity("roll", 0, o=1, m=1, c=-1))
    posted = dict(zip(sorted(lines), cents(close), strict=True))
    assert posted[opening] + posted[movement] == posted[closing] == 12003


def test_a_weighted_identity_holds_before_rounding_and_reports_the_rest():
    close = run({"a": 60, "b": 40}, {"*": 100}, identities=identity("twice", 0, a=1, b=-2))
    assert cents(close) == [6667, 3333]
    assert [note.message for note in close.notes] == [
        "Rounding leaves identity twice out by 0.01; it holds before rounding."
    ]
    unmet = run(
        {"a": 60, "b": 40},
        {"*": 100},
        stack={"sites": []},
        identities=identity("twice", 0, a=1, b=-2),
    )
    assert "identity twice comes to -20.00, and must be 0.00" in said(unmet.problems)


def test_a_volume_weighted_sum_keeps_the_digits_of_its_coefficients():
    volumes = identity("volume", 2.5e-3, a=1e-4, b=4e-4)
    assert cents(run({"a": 6, "b": 4}, {"*": 10}, identities=volumes)) == [500, 500]


def test_a_predicted_total_is_reconciled_and_credited():
    stack = {"total": "predicted", "sites": [{"site": "project", "weights": "equal"}]}
    close = run({"a": 4, "b": 5, "*": 12}, None, stack=stack)
    assert close.journal["posted_minor"].tolist() == [500, 600, 0, -1100]
    capped = run({"a": 4, "b": 5, "*": 12}, table({"*": 10}, "max", total=np.nan), stack=stack)
    assert cents(capped) == [450, 550]


def test_a_prediction_of_a_known_total_changes_no_cent():
    lines, stack = {"a": 8, "b": 3, "c": 1}, {"sites": [{"site": "project", "weights": "equal"}]}
    assert cents(run(lines | {"*": 11}, {"*": 10}, stack=stack)) == [734, 233, 33]


HALVES = dict.fromkeys(["000", "011", "101", "110"], 0.005)


def one_way_totals(each):
    patterns = ["0**", "1**", "*0*", "*1*", "**0", "**1"]
    return {"***": 2 * each} | dict.fromkeys(patterns, each)


def test_a_three_way_table_with_no_rounding_is_refused_by_name():
    message = said(run(HALVES, one_way_totals(0.01)).problems)
    assert "no rounding to whole minor units meets" in message
    assert "subtotal 0 / * / *" in message


def test_a_three_way_table_may_go_one_unit_further_and_says_so(books):
    lines = {
        "".join(keys): 1 + HALVES.get("".join(keys), 0)
        for keys in itertools.product("01", repeat=3)
    }
    books.configure(top='dimensions = ["x", "y", "z"]')
    outcome = books.rows(table(lines, "amount"), table(one_way_totals(4.01), "total")).preview()
    posted = np.reshape(cents(outcome.close), (2, 2, 2))
    assert all(posted.sum(axis=axes).tolist() == [401, 401] for axes in ((0, 1), (0, 2), (1, 2)))
    assert np.abs(posted.ravel() - np.array(list(lines.values())) * 100).max() < 2
    assert "went one unit further" in said(outcome.warnings)


def test_a_solver_that_runs_out_of_time_refuses():
    dice, codes = np.random.default_rng(0), "abcdefghijkl"
    truth = dice.integers(100, 9999, (12, 12, 12))
    lines = dict(
        zip(
            map("".join, itertools.product(codes, repeat=3)),
            truth.ravel() / 100 + dice.normal(0, 1, 12**3),
            strict=True,
        )
    )
    totals = {"***": truth.sum() / 100}
    for (i, a), (j, b) in itertools.product(enumerate(codes), repeat=2):
        totals |= {
            f"{a}{b}*": truth[i, j].sum() / 100,
            f"{a}*{b}": truth[i, :, j].sum() / 100,
            f"*{a}{b}": truth[:, i, j].sum() / 100,
        }
    close = run(lines, totals, stack={"solver_seconds": 1e-4})
    assert "Raise `solver_seconds`" in said(close.problems)
    assert close.journal.empty


def history(errors, model, weights, total, depth=36):
    """`errors` gives each unit's errors by month, with None where it has no actual."""
    past = pd.DataFrame(
        {"period": f"2025-{month + 1:02}", "pool": "P", "x": unit, "amount": 100.0, "error": error}
        for unit, series in errors.items()
        for month, error in enumerate(series)
    )
    actuals = past.assign(amount=100 - past["error"]).dropna()
    lines = pd.concat([past, table(model, "amount", period="2026-01")])
    stack = {"sites": [{"site": "project", "weights": weights, "history": depth}]}
    return run(lines, {"*": total}, "2026-01", stack, actuals=actuals)


def test_a_missing_month_is_not_a_zero_error():
    close = history(
        {"a": [2, -2, 2, -2, 2, -2], "b": [2, None, None, -2, None, 2]},
        {"a": 100, "b": 100},
        "history",
        202,
    )
    assert cents(close) == [10100, 10100]
    assert "use the rest: 1" in close.notes[0].message


def test_only_the_latest_periods_are_used():
    errors = {"a": [50, 50, 1, -1, 1], "b": [0, 0, 1, 1, -1]}
    assert cents(history(errors, {"a": 100, "b": 100}, "history", 202, depth=3)) == [10100, 10100]


@pytest.mark.parametrize("weights", ["history", "mint"])
def test_a_new_line_takes_the_typical_relative_error(weights):
    close = history(
        {"a": [2, -2, 2], "b": [None, None, 90]}, {"a": 100, "b": 100, "c": 200}, weights, 406
    )
    assert cents(close) == [10100, 10100, 20400]
    assert any(
        "known for b and c" in note.message and "2.00%" in note.message for note in close.notes
    )


@pytest.mark.parametrize("weights", ["history", "mint"])
def test_too_short_a_history_is_refused(weights):
    close = history({"a": [2, -2], "b": [1, 1]}, {"a": 100, "b": 100}, weights, 202)
    assert "at least 3 earlier periods with both model output and actuals, and it has 2" in said(
        close.problems
    )


def test_errors_in_lockstep_do_not_make_mint_singular():
    close = history({"a": [2, -2, 2, -2], "b": [1, -1, 1, -1]}, {"a": 100, "b": 100}, "mint", 203)
    assert cents(close) == [10200, 10100]


def null_space(particular, basis, coordinates, totals=MARGINS):
    entries = pd.concat(table(vector, "value", coordinate=name) for name, vector in basis.items())
    steps = pd.DataFrame(
        {"pool": "P", "coordinate": list(coordinates), "value": list(coordinates.values())}
    )
    return run(
        particular,
        totals,
        stack={"sites": [{"site": "null_space"}]},
        basis=entries,
        coordinates=steps,
    )


PARTICULAR = {"1a": 30, "1b": 10, "1c": 0, "2a": 0, "2b": 21, "2c": 32}
BASIS = {"u": {"1a": -1, "1c": 1, "2a": 1, "2c": -1}, "v": {"1b": 1, "1c": -1, "2b": -1, "2c": 1}}


def test_the_null_space_ties_for_any_coordinates():
    close = null_space(PARTICULAR, BASIS, {"u": 15.69, "v": 1.004})
    assert cents(close) == [1431, 1100, 1469, 1569, 2000, 1731]
    assert not close.journal["reconciliation_micro"].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"totals": MARGINS | {"1*": 41, "2*": 52}},
            "the particular solution misses subtotal 1 / * by 1.00",
        ),
        ({"basis": BASIS | {"v": {"1b": 1, "1c": -1}}}, "a unit of v moves subtotal * / "),
        (
            {"basis": BASIS | {"v": {"9z": 1}}},
            "names a line that the period's allocations do not have",
        ),
        ({"coordinates": {"u": 1}}, "names a coordinate that the model did not give"),
        ({"coordinates": {"u": 1, "v": 0, "w": 1}}, "is a coordinate that the basis does not have"),
    ],
)
def test_a_basis_that_does_not_fit_is_refused(change, message):
    given = {"particular": PARTICULAR, "basis": BASIS, "coordinates": {"u": 1, "v": 0}} | change
    assert message in said(null_space(**given).problems)


def test_the_identities_of_a_pool_as_a_matrix():
    keys, a, b = tieout.pool_identities(
        table(GRID, "amount"),
        table({"**": 93, "*b": 31}, "total"),
        currency="USD",
        dimensions=["x", "y"],
    )
    assert (keys["x"] + keys["y"]).tolist() == list(GRID)
    assert (a.tolist(), b.tolist()) == ([[1] * 6, [0, 1, 0, 0, 1, 0]], [93, 31])


def test_a_null_space_pool_needs_coordinates_unless_it_has_no_freedom():
    stack = {"sites": [{"site": "null_space"}]}
    assert "have no rows for it" in said(run(PARTICULAR, MARGINS, stack=stack).problems)
    assert cents(run({"a": 5}, {"*": 5}, stack=stack)) == [500]
