"""What is said about a spare cent is true."""

import math
import random
from fractions import Fraction

import pytest

from tests.support.exported import posted
from tests.support.projects import PERIOD
from tieout.explain.explanation import explain
from tieout.explain.posted_pool import find_pool
from tieout.explain.rounding import explain_rounding

EQUAL = '[stacks.default]\nsites = [{ site = "project", weights = "equal" }]\n'
SHARES = '[stacks.default]\nsites = [{ site = "shares" }]\n'


def cents(books, pool="IT"):
    found = find_pool(books.project.ledger, PERIOD, pool)
    return [explain_rounding(found, position) for position in range(len(found.data.lines.rows))]


def differences(books):
    found = find_pool(books.project.ledger, PERIOD, "IT")
    return explain(found, len(found.rows) - 2).reasons[0]


def closed(books, stack, total, lines):
    books.month({}).configure(stack)
    posted(books, {"IT": (total, lines)})
    return cents(books)


def test_ranks_are_those_of_rational_arithmetic(books):
    draw = random.Random(2)
    pools = {
        f"P{pool}": (
            draw.choice([-1, 1]) * draw.randint(1, 99),
            {u: draw.randint(1, 4) for u in "ABCDEFG"},
        )
        for pool in range(6)
    }
    books.month({}).configure(SHARES)
    posted(books, pools)

    for pool, (total, shares) in pools.items():
        exact = [Fraction(100 * total * share, sum(shares.values())) for share in shares.values()]
        order = sorted(range(7), key=lambda n: (-(exact[n] % 1), -exact[n], n * total))
        spare = 100 * total - sum(map(math.floor, exact))
        for n, cent in enumerate(cents(books, pool)):
            rank = order.index(n) + 1
            assert cent.went_up == (rank <= spare)
            assert (cent.rank, cent.spare) == ((rank, spare) if exact[n] % 1 else (None, None))
            assert ("got a spare" in cent.words) == cent.went_up


@pytest.mark.parametrize(
    ("total", "up", "words"),
    [(1, [True, False, False], "the first in key"), (-1, [False, True, True], "the last in key")],
)
def test_equal_amounts_go_by_key(books, total, up, words):
    found = closed(books, SHARES, total, dict.fromkeys("ABC", 1))
    assert [cent.went_up for cent in found] == up
    assert all(cent.rule == "tie" and words in cent.words for cent in found)


def test_equal_remainders_go_by_amount(books):
    small, large = closed(books, EQUAL, "30.01", {"A": 10, "B": 20})
    assert (small.rank, small.went_up, large.rank, large.went_up) == (2, False, 1, True)
    assert "larger amount goes first." in small.words


def test_a_tie_that_only_the_recorded_digits_show_is_not_put_down_to_the_tie_rule(books):
    found = closed(books, SHARES, "0.01", {"A": 1_000_000_000, "B": 1_000_000_001})
    assert [(cent.rule, cent.rank, cent.went_up) for cent in found] == [
        ("further_digits", None, False),
        ("further_digits", None, True),
    ]


@pytest.mark.parametrize(
    ("method", "half"),
    [("half_up", "away from zero, to 0.13"), ("half_even", "even neighbour, to 0.12")],
)
def test_lines_rounded_alone(books, method, half):
    stack = f'[stacks.default]\nsites = []\nrounding = "{method}"'
    lines = {"A": 0.125, "B": 0.874, "C": 0.997, "D": 0.004, "E": 1.004, "F": 1.004, "G": 1.002}
    found = closed(books, stack, "5.01", lines)

    assert half in found[0].words
    assert "less than half, so it went down, to 0.87" in found[1].words
    assert "more than half, so it went up, to 1.00" in found[2].words
    assert {(cent.rule, cent.rank) for cent in found} == {(method, None)}
    assert differences(books).startswith(
        f"It is what is left by rounding each line alone ({method})."
    )


def test_whole_steps_and_a_bound_between_them(books):
    lines = [
        {"pool": "IT", "unit": unit, "amount": amount, "max": cap}
        for unit, amount, cap in [
            ("A", 10.9, 10.95),
            ("B", 20.7, None),
            ("C", 30.6, None),
            ("D", 5.1, None),
        ]
    ]
    books.configure('[stacks.default]\nround_to = "1.00"')
    books.rows(lines, [{"pool": "IT", "total": "67.30"}]).close()
    capped, *others = cents(books)

    assert capped.rule == "bound" and "charged 10.00" in capped.words
    assert [(cent.rank, cent.went_up) for cent in others] == [(1, True), (2, True), (3, False)]
    assert "steps of 1.00" in others[0].words and "got a spare 1.00: 21.00" in others[0].words
    assert "left by charging in steps of 1.00." in differences(books)


def test_a_tolerated_miss_is_not_called_rounding(books):
    closed(books, "[stacks.default]\nsites = []", "30.03", {"A": 10, "B": 20})
    assert "a miss of 0.03 that no site took" in differences(books)


def test_in_a_tree_a_smaller_remainder_can_go_up(books):
    amounts = {"Na": 1.006, "Nb": 1.006, "Nc": 1.008, "Sa": 1.004, "Sb": 1.003, "Sc": 1.003}
    books.configure(top='dimensions = ["region", "unit"]')
    lines = [{"pool": "IT", "region": k[0], "unit": k[1], "amount": v} for k, v in amounts.items()]
    totals = [
        {"pool": "IT", "region": region, "unit": "*", "total": total}
        for region, total in [("*", "6.03"), ("N", "3.02")]
    ]
    books.rows(lines, totals).close()
    found = cents(books)

    assert [(cent.rank, cent.went_up) for cent in (found[1], found[3])] == [(3, False), (4, True)]
    assert all("rank alone does not decide" in cent.words for cent in found)
