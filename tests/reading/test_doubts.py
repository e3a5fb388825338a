"""A doubt can refuse a file and never change it, and evidence ends a doubt."""

import pytest

from tests.support.monthly import NOVEMBER, OCTOBER, charges, cost, monthly, problem, warnings


def heads(**values):
    return [["unit", "value"], *([name.replace("_", " "), n] for name, n in values.items())]


BY_CHANCE = heads(A=14, B=23, Sales=48, C=11)


def test_a_sum_is_in_doubt_at_set_up(books):
    assert problem(monthly(books, heads=BY_CHANCE)).code == "sum_of_rows"


def test_the_files_own_total_shows_a_sum_to_be_a_unit(books):
    monthly(books, heads=[*BY_CHANCE, ["Total", 96]])
    assert charges(books)["Sales"] == 600
    assert "sum_by_chance" in warnings(books)


@pytest.mark.parametrize("in_ledger", [False, True], ids=["its file", "the ledger"])
def test_so_does_the_period_before(books, in_ledger):
    monthly(books, heads={OCTOBER: heads(A=14, B=23, Sales=46, C=11), NOVEMBER: BY_CHANCE})
    if in_ledger:
        books.close(OCTOBER)
        (books.root / f"heads {OCTOBER}.csv").unlink()
    assert charges(books)["Sales"] == 600
    assert "sum_by_chance" in warnings(books)


@pytest.mark.parametrize(
    "october", [BY_CHANCE, heads(A=14, B=23, C=12), heads(A=14, B=23, Sales=0, C=11)]
)
def test_a_period_that_had_the_doubt_or_lacked_the_row_shows_nothing(books, october):
    assert (
        problem(monthly(books, heads={OCTOBER: october, NOVEMBER: BY_CHANCE})).code == "sum_of_rows"
    )


def test_no_evidence_helps_a_parent(books):
    rows = [["unit", "value"], ["North", 37], ["North/Leeds", 14], ["North/York", 23], ["HQ", 9]]
    before = [rows[0], ["North", 5], *rows[2:]]
    monthly(books, heads={OCTOBER: before, NOVEMBER: [*rows, ["Total", 83]]})
    assert problem(books).code == "sum_of_rows"


def test_a_trial_balance_that_balances_only_with_a_sum_needs_it(books):
    tb = "account,total\n1000,-{}\n6110,412.37\n6150,187.11\n6300,599.48\n"
    pools = {"ignore_accounts": "1*"}
    assert (cost(monthly(books, tb.format("1198.96"), pools=pools)), warnings(books)) == (
        1198.96,
        [],
    )
    assert problem(monthly(books, tb.format("599.48"), pools=pools)).code == "sum_of_rows"


def test_only_a_row_that_reaches_a_pool_is_doubted(books):
    tb = "account,total\n4000,599.48\n4001,412.37\n4002,187.11\n6100,70.00\n"
    assert cost(monthly(books, tb, pools={"ignore_accounts": "4*"})) == 70


@pytest.mark.parametrize("name", ["Total_FTE", "All_departments", "Company", "Group"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_row_named_as_everyone_is_in_doubt_near_the_sum_of_the_others(books, name, is_first):
    def table(value):
        others = {"A": 31, "B": 44, "C": 27}
        return heads(**({name: value} | others if is_first else others | {name: value}))

    assert problem(monthly(books, heads=table(90))).code == "named_like_total"
    assert len(charges(monthly(books, heads=table(60)))) == 4
    assert len(charges(monthly(books, heads={OCTOBER: table(60), NOVEMBER: table(90)}))) == 4


def test_a_unit_that_comes_to_add_up_is_not_dropped_as_a_total(books):
    months = {
        OCTOBER: heads(A=3, B=4, C=6, Total_Rewards=5),
        NOVEMBER: heads(A=3, B=4, C=6, Total_Rewards=13),
    }
    assert problem(monthly(books, heads=months)).code == "named_like_total"


def test_a_units_list_ends_a_doubt(books):
    monthly(books, heads=heads(A=31, B=44, Group=75), top='inputs.units = "units.csv"')
    (books.root / "units.csv").write_text("unit\nA\nB\nGroup\n")
    assert charges(books)["Group"] == 600


def test_a_warning_can_be_made_blocking_or_acknowledged_by_its_code(books):
    tb = "account,total\n6100,70.00\n7000,5.00\n"
    assert warnings(monthly(books, tb)) == ["account_unmapped"]
    blocking = '[warnings]\nblocking = ["account_unmapped"]'
    assert problem(monthly(books, tb, tables=blocking)).code == "account_unmapped"
    known = '[[warnings.acknowledged]]\nwarning = "account_unmapped"\nreason = "Interest"'
    assert warnings(monthly(books, tb, tables=known)) == []


def test_so_can_a_warning_about_the_ledger(books):
    books.month({"IT": (10, {"A": 10}), "HR": (5, {"A": 5})}).close()
    books.month({"IT": (10, {"A": 10})})
    assert [each.code for each in books.close(pools=("IT",)).warnings] == ["pool_left_standing"]
    books.configure('[[warnings.acknowledged]]\nwarning = "pool_left_standing"\nreason = "Ended"')
    assert books.close(pools=("IT",)).warnings == ()
    books.configure('[warnings]\nblocking = ["pool_left_standing"]')
    assert [each.code for each in books.close(pools=("IT",)).problems] == ["pool_left_standing"]
