"""A doubt can refuse a file and never change it, and evidence ends a doubt."""

import pytest

from tests.support.misread import offered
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


@pytest.mark.parametrize("name", ["Total IT", "Total", "Summe EDV"])
def test_a_stale_total_with_a_code_of_its_own_is_in_doubt(books, name):
    tb = f"account,Name,total\n6100,Software,4310.25\n6110,Hosting,5120.50\n6199,{name},9330.75\n"
    assert problem(monthly(books, tb)).code == "named_like_total"
    assert cost(monthly(books, tb + ",Grand total,18761.50\n")) == 18761.50


def test_a_row_that_is_charged_is_no_total_that_vouches_for_another(books):
    tb = "account,Name,total\n6100,Software,500.00\n6199,Total IT,500.00\n"
    assert monthly(books, tb).preview().status == "refused"


@pytest.mark.parametrize(
    ("memo", "amount"), [("Total", 150), ("Account total", 150), ("Total for 6100", 145)]
)
def test_a_dated_total_is_in_doubt(books, memo, amount):
    tb = "Date,account,Memo,total\n2026-11-03,6100,Licence,110\n2026-11-05,6200,Rent,900\n"
    tb += f"2026-11-19,6100,Support,40\n2026-11-30,6100,{memo},{amount}\n"
    assert "row 5" in problem(monthly(books, tb, pools={"columns": {"period": "Date"}})).message


def test_a_second_table_of_the_same_accounts_is_not_added(books):
    tb = "account,total\n6100,70.00\n6200,30.00\nTotal,100.00\n"
    tb += ",\nPrior month,\n6100,55.00\n6200,9.00\nTotal,64.00\n"
    found = problem(monthly(books, tb))
    assert found.code == "below_total"
    assert cost(monthly(books, tb, pools=offered(found.message, "ends_at"))) == 100


@pytest.mark.parametrize("title", ["Date: 03 Nov 2026", "Tuesday, November 3, 2026 10:15 AM"])
def test_the_day_on_which_a_file_was_run_does_not_name_its_period(books, title):
    tb = f'"{title}"\naccount,total\n6100,70.10\n6200,30.00\n'
    assert problem(monthly(books, {OCTOBER: tb, NOVEMBER: tb})).code == "file_copied"


def test_a_date_with_a_time_of_day_is_when_the_file_was_made(books):
    tb = 'account,total\n6100,70.10\n,\n"Accrual basis Tuesday, December 1, 2026 10:15 AM GMT",\n'
    assert cost(monthly(books, tb)) == 70.10


def test_last_periods_total_does_not_become_a_unit(books):
    months = {
        OCTOBER: heads(A=47, B=12, C=31, D=5, Total_FTE=95),
        NOVEMBER: heads(A=47, B=12, D=5, Total_FTE=95),
    }
    assert "was a total in the period before" in problem(monthly(books, heads=months)).message


def test_a_period_does_not_open_on_a_file_that_was_cut_short(books):
    whole = "account,total\n6100,{}\n6200,{}\nTotal,{}\n"
    tb = {
        "2026-09": whole.format(5, 2, 7),
        OCTOBER: "account,total\n6100,9\n",
        NOVEMBER: whole.format(12, 8, 20),
    }
    monthly(books, tb, pools={"figures": "year_to_date"}, top="year_starts = 9")
    assert (problem(books).code, "tb 2026-10.csv" in problem(books).message) == (
        "file_cut_short",
        True,
    )
