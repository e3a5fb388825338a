"""Cases with known answers, worked in rational arithmetic."""

import pandas as pd
import pytest

import tieout
from tests.support.projects import FIVE_UNITS
from tieout_transforms.exact import money

EQUAL = {"site": "project", "weights": "equal"}
VARIANCE = {"site": "project", "weights": "variance"}
NON_NEGATIVE = {**EQUAL, "non_negative": True}
SHARES = {"site": "shares"}


def posted(amounts, total, currency="USD", columns=None, **stack):
    """The pool's lines as one string: allocations, then any plug, then rounding differences."""
    units = [f"BU-{n + 1}" for n in range(len(amounts))]
    allocations = pd.DataFrame({"pool": "P", "unit": units, "amount": amounts, **(columns or {})})
    pools = pd.DataFrame({"pool": ["P"], "total": [total]})
    lines = tieout.reconcile(allocations, pools, currency=currency, stack=stack)
    exponent = money.exponent_of(currency, {})
    return " ".join(money.decimal_text(minor, exponent) for minor in lines["posted_minor"])


def five_units(**stack):
    columns = {"variance": [1, 1, 96, 1, 1]}
    return posted(list(FIVE_UNITS.values()), 4812600, columns=columns, **stack)


@pytest.mark.parametrize(
    ("stack", "expected"),
    [
        (
            {"sites": [EQUAL], "rounding": "half_up"},
            "1380796.54 1030796.54 923713.85 829996.54 647296.54 -0.01",
        ),
        ({"sites": [EQUAL]}, "1380796.54 1030796.54 923713.85 829996.54 647296.53 0.00"),
        ({"sites": [VARIANCE]}, "1380799.83 1030799.83 923700.69 829999.83 647299.82 0.00"),
        (
            {"sites": [SHARES], "rounding": "half_up"},
            "1380795.03 1030796.29 923713.99 829997.01 647297.67 0.01",
        ),
        ({"sites": [SHARES]}, "1380795.03 1030796.29 923713.99 829997.02 647297.67 0.00"),
        ({}, "1380795.03 1030796.29 923713.99 829997.02 647297.67 0.00"),
        (
            {"sites": [{"site": "plug", "to": {"unit": "BU-5"}}]},
            "1380800.00 1030800.00 923717.31 830000.00 647300.00 -17.31 0.00",
        ),
    ],
)
def test_five_units(stack, expected):
    assert five_units(**stack) == expected


@pytest.mark.parametrize(
    ("sites", "left"), [([], "17.31"), ([{"site": "penalty", "strength": 1.4178}], "2.14")]
)
def test_five_units_are_refused_when_no_site_ties_them(sites, left):
    with pytest.raises(tieout.Refused, match=f"{left} is left after its sites"):
        five_units(sites=sites)


COMPARTMENTS = [
    ([8, 3, 1], 10, EQUAL, "7.34 2.33 0.33 0.00"),
    ([-1, 4, 9], 10, EQUAL, "-1.67 3.33 8.34 0.00"),
    ([-1, 4, 9], 10, NON_NEGATIVE, "0.00 2.50 7.50 0.00"),
    ([8, 3, 1], 10, VARIANCE, "6.67 2.67 0.66 0.00"),
    ([8, 3, 1], 10, {"site": "penalty", "strength": 100}, "7.34 2.34 0.33 -0.01"),
    ([8, 3, 1], 0, NON_NEGATIVE, "0.00 0.00 0.00 0.00"),
    ([5.9, 3, 1.1], 12, EQUAL, "6.57 3.67 1.76 0.00"),
]


@pytest.mark.parametrize(("model", "total", "site", "expected"), COMPARTMENTS)
def test_three_compartments(model, total, site, expected):
    options = {"columns": {"variance": [4, 1, 1]}, "sites": [site]}
    assert posted(model, total, max_adjustment="off", **options) == expected
    with pytest.raises(tieout.Refused, match="the limit is 5%"):
        posted(model, total, **options)


def test_a_model_that_ties_is_left_alone():
    assert posted([8, 1, 1], 10, sites=[EQUAL]) == "8.00 1.00 1.00 0.00"


@pytest.mark.parametrize(
    ("total", "site", "message"),
    [
        (10, {"site": "penalty", "strength": 1}, "0.50 is left"),
        (-1, NON_NEGATIVE, "the floors add up to 0.00, the pool is -1.00"),
    ],
)
def test_three_compartments_refused(total, site, message):
    with pytest.raises(tieout.Refused, match=message):
        posted([8, 3, 1], total, sites=[site], max_adjustment="off")


@pytest.mark.parametrize(
    ("shares", "total", "currency", "expected"),
    [
        ([17, 26, 57], 100.03, "USD", "17.00 26.01 57.02 0.00"),
        ([15, 40, 45], 7.004, "KWD", "1.050 2.802 3.152 0.000"),
        ([2, 2, 3], 10000, "JPY", "2857 2857 4286 0"),
        ([1, 1, 1], 1.0001, "CLF", "0.3334 0.3334 0.3333 0.0000"),
        ([0, 1, 2], 10, "USD", "0.00 3.33 6.67 0.00"),
        ([1, 1], -10.01, "USD", "-5.01 -5.00 0.00"),
        ([1 / 3, 2 / 3], 30_000_000, "USD", "10000000.00 20000000.00 0.00"),
        ([6, 6, 2], 0.10, "USD", "0.04 0.04 0.02 0.00"),
        ([6, 6, 2], 0.11, "USD", "0.05 0.05 0.01 0.00"),
        ([1e-30, 3e-30], 100, "USD", "25.00 75.00 0.00"),
        ([0, 0], 0, "USD", "0.00 0.00 0.00"),
    ],
)
def test_shares(shares, total, currency, expected):
    assert posted(shares, total, currency, sites=[SHARES]) == expected


def test_a_model_of_zeros_gives_nothing_to_go_by():
    with pytest.raises(tieout.Refused, match=r"Pool P: nothing to go by.* the pool is 900\.00"):
        posted([0, 0, 0], 900)


def test_negatives_are_not_clipped_afterwards():
    lines = posted([2, 12, 30, 70], 70, sites=[NON_NEGATIVE], max_adjustment="off")
    assert lines == "0.00 0.00 15.00 55.00 0.00"


@pytest.mark.parametrize("weights", ["history", "mint"])
def test_a_constant_series_does_not_break_the_covariance(weights):
    errors = [(2, 1, 0), (-2, 1, 0), (2, -1, 0), (-2, -1, 0), (0, 0, 0)]
    rows = pd.DataFrame(
        {
            "period": f"2026-0{month + 1}",
            "pool": "P",
            "unit": unit,
            "amount": amount,
            "error": error,
        }
        for month, each in enumerate(errors)
        for unit, amount, error in zip("abc", (50, 30, 10), each, strict=True)
    )
    lines = tieout.reconcile(
        rows,
        pd.DataFrame({"pool": ["P"], "total": [93]}),
        currency="USD",
        stack={"sites": [{"site": "project", "weights": weights}]},
        # Actuals of the month being closed are there, and must not be used.
        actuals=rows.assign(
            amount=rows["amount"] - rows["error"] + 7 * (rows["period"] == "2026-05")
        ),
        period="2026-05",
    )
    assert lines["posted_minor"].tolist() == [5240, 3060, 1000, 0]


def test_whole_steps_leave_the_rest_to_rounding_differences():
    assert (
        posted([1, 2, 3], 1000.49, sites=[SHARES], round_to="1.00") == "167.00 333.00 500.00 0.49"
    )


def test_a_small_gap_is_rounding():
    assert posted([33.33] * 3, 100, sites=[]) == "33.33 33.33 33.33 0.01"


def test_a_gap_is_not_rounding_however_many_lines_there_are():
    assert posted([1.0] * 500, 500.05, sites=[]).endswith("1.00 0.05")
    with pytest.raises(tieout.Refused, match=r"0\.06 is left"):
        posted([1.0] * 500, 500.06, sites=[])


def test_raking_a_grid():
    cells = pd.DataFrame(
        {
            "pool": "P",
            "row": list("111222"),
            "column": list("abcabc"),
            "amount": [12, 14, 13, 20, 20, 24],
        }
    ).assign(fixed=[False] * 4 + [True, False])
    totals = pd.DataFrame(
        {"pool": "P", "row": list("*1***"), "column": list("**abc"), "total": [93, 40, 30, 31, 32]}
    )
    lines = tieout.reconcile(
        cells, totals, currency="USD", dimensions=["row", "column"], stack={"max_adjustment": "off"}
    )
    assert lines["posted_minor"].tolist() == [1431, 1100, 1469, 1569, 2000, 1731, 0]


def test_pro_rata_with_caps():
    caps = {"max": [None, None, 400]}
    options = {"sites": [SHARES, {"site": "project"}], "max_adjustment": "off"}
    assert posted([1, 2, 3], 1000, columns=caps, **options) == "200.00 400.00 400.00 0.00"
    with pytest.raises(tieout.Refused, match=r"the caps add up to 900\.00, the pool is 1,000\.00"):
        posted([1, 2, 3], 1000, columns={"max": [300] * 3}, **options)
    with pytest.raises(tieout.Refused, match=r"charged 500\.00, and must be at most 400\.00"):
        posted([1, 2, 3], 1000, columns=caps, sites=[SHARES])


def test_whole_steps_respect_bounds_that_are_not_whole_steps():
    columns = {"max": [10.80, None, None], "fixed": [False, False, True]}
    lines = posted([10.70, 20.30, 5.25], 36.25, columns=columns, round_to="1.00")
    assert lines == "10.00 21.00 5.25 0.00"


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ([0, 0, 0], "33.34 33.33 33.33 0.00"),
        ([1e308, -1e308, 1e308], "50.00 0.00 50.00 0.00"),
        ([-5000, -5000 + 1.0986122886681098], "25.00 75.00 0.00"),
    ],
)
def test_softmax_is_stable(logits, expected):
    assert posted(logits, 100, sites=[{"site": "softmax"}]) == expected


def test_shares_that_do_not_add_up_show_a_missing_unit():
    site = {**SHARES, "sum_to": 100}
    assert posted([100 / 3] * 3, 3, sites=[site]) == "1.00 1.00 1.00 0.00"
    with pytest.raises(tieout.Refused, match=r"add up to 99\.5, not 100"):
        posted([60, 39.5], 3, sites=[site])
    with pytest.raises(tieout.Refused, match="negative share -1"):
        posted([101, -1], 3, sites=[site])


def test_a_plug_counts_against_its_limit_the_adjustment_and_bounds():
    plug = {"site": "plug", "to": "largest", "limit": "25.00"}
    assert posted([100, -900], -775, sites=[plug]) == "100.00 -900.00 25.00 0.00"
    with pytest.raises(tieout.Refused, match=r"plug of 25\.01, and the `limit` is 25\.00"):
        posted([100, -900], -774.99, sites=[plug])
    with pytest.raises(tieout.Refused, match="the limit is 5%"):
        posted([10, 90], 120, sites=[plug])
    with pytest.raises(tieout.Refused, match=r"charged 901\.00, and must be at most 900\.00"):
        posted([100, 900], 1001, columns={"max": [None, 900]}, sites=[plug])
    with pytest.raises(tieout.Refused, match="no such line"):
        posted([1, 2], 3, sites=[{"site": "plug", "to": {"unit": "BU-9"}}])


def test_the_adjustment_limit_is_exact_and_excuses_half_a_unit_a_line():
    assert posted([95], 100) == "100.00 0.00"
    with pytest.raises(tieout.Refused, match="the limit is 5%"):
        posted([94.99999], 100)
    assert posted([0.005, 0.005], 0.02) == "0.01 0.01 0.00"


def test_bounds_cannot_push_whole_steps_into_rounding_differences():
    with pytest.raises(tieout.Refused, match=r"Rounding differences would be 3,996\.00"):
        posted(
            [100.10] * 40 + [50_000], 54_004, columns={"min": [100.10] * 40 + [0]}, round_to="100"
        )


def test_a_step_must_be_whole_minor_units():
    assert posted([1, 2], 3, "JPY", round_to="0.01") == "1 2 0"
    with pytest.raises(tieout.Refused, match=r"2\.5 is not a whole number of its minor unit, 1"):
        posted([1, 2], 3, "JPY", round_to="2.5")


def test_a_line_without_weight_is_named_as_the_cause_beside_the_caps():
    with pytest.raises(tieout.Refused, match=r'no weight to move by add up to 5\.00.*"equal"'):
        posted([0, 4], 10, columns={"max": [None, 5]})
