import pytest

from tests.support.misread import charged, offered, warned, write
from tests.support.saved_files import (
    FORMATS,
    LINES,
    NOVEMBER,
    TOTALS,
    clean,
    read,
    save,
    skipped,
)

N = NOVEMBER
IT = [[N, "IT", "A", 60.0], [N, "IT", "B", 40.0]]
HR = [[N, "HR", "A", 5.0], [N, "HR", "B", 2.5]]
OCTOBER = [["2026-10", "IT", "A", 1.0]]

PLAIN_TOTALS = {
    "under its pool": [*IT, [N, "IT", "Total", 100.0], *HR],
    "above its pool": [[N, "IT", "TOTAL:", 100.0], *IT, *HR],
    "anywhere": [IT[0], [N, "HR", "Sub-total", 7.5], IT[1], *HR],
    "as excel's subtotals": [*IT, [None, "IT Total", None, 100.0], *HR],
    "named after its pool": [*IT, [N, "IT", "Total for IT", 100.0], *HR],
    "across pools": [*IT, *HR, [N, "Total", "A", 65.0]],
    "grand": [*IT, *HR, [N, "Grand Total", "Grand Total", 107.5]],
    "in the period column": [*OCTOBER, *IT, *HR, ["Total", None, None, 108.5]],
    "with no label": [*IT, *HR, [None, None, None, 107.5]],
    "in german": [*IT, *HR, [N, "HR", "Summe", 7.5]],
    "of costs": [*IT, *HR, [N, "IT", "Total costs", 100.0]],
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("rows", PLAIN_TOTALS.values(), ids=PLAIN_TOTALS)
def test_a_plain_total_is_skipped_on_the_record(tmp_path, suffix, rows):
    table = read(save(tmp_path / f"a.{suffix}", [LINES, *rows]))
    assert clean(table, *LINES) == [tuple(row) for row in [*IT, *HR]]
    assert ([rule for rule, *_ in skipped(table)], table.notes) == (["total"], ())
    assert table.rows["unit"].cat.categories.tolist() == ["A", "B"]


@pytest.mark.parametrize(
    "last",
    [[N, "Total", None, 99.0], [N, "HR", "Total", 7.51], [N, "IT", "Total for IT", 99.99]],
    ids=["stale, with no unit", "a cent over", "a cent under"],
)
def test_a_total_that_does_not_add_up_is_refused(tmp_path, last):
    table = read(save(tmp_path / "a.csv", [LINES, *IT, *HR, last]))
    assert [each.code for each in table.problems] == ["total_mismatch"]


@pytest.mark.parametrize(("stated", "adds_up"), [(101, True), (102, True), (103, False)])
def test_whole_amounts_may_each_be_out_by_a_half(tmp_path, stated, adds_up):
    rows = [[N, "IT", unit, 25] for unit in "ABCD"]
    table = read(save(tmp_path / "a.csv", [LINES, *rows, [N, "IT", "Total", stated]]))
    assert (table.problems == ()) == adds_up


def test_nested_totals_and_a_predicted_subtotal_are_not_added_again(tmp_path):
    star = [N, "IT", "*", 99.0]
    rows = [*IT, [N, "IT", "Subtotal", 100], star, [N, "IT", "C", 1], [N, "IT", "Subtotal", 1]]
    table = read(save(tmp_path / "a.csv", [LINES, *rows, [N, "IT", "Total", 101]]))
    assert clean(table, "unit") == ["A", "B", "*", "C"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("unit", "amount", "code"),
    [
        ("Total", 90, "total_mismatch"),
        ("Total North", 100, "sum_of_rows"),
        ("All", 100, "sum_of_rows"),
    ],
)
def test_an_unclear_total_is_refused_until_a_setting_names_it(books, suffix, unit, amount, code):
    model = f"a.{suffix}", [LINES, *IT, [N, "IT", unit, amount]]
    (problem,) = write(books, allocations=model).preview().problems
    assert (problem.code, problem.pool) == (code, "IT")
    as_line, as_total = (offered(problem.message, each) for each in ("not_totals", "ignore_rows"))
    assert len(charged(books, allocations=(*model, as_line))) == 3
    assert warned(books, allocations=(*model, as_line)) == ""
    assert charged(books, allocations=(*model, as_total)) == [600, 400]


def test_a_name_that_only_contains_the_word_is_a_unit(books):
    rows = [*IT, [N, "IT", "TotalEnergies", 93], [N, "IT", "Total Rewards", 7]]
    model = "a.csv", [LINES, *rows, [N, "IT", "Total", 200]]
    assert charged(books, allocations=model) == [300, 200, 35, 465]
    assert '"Total Rewards" is read as a name' in warned(books, allocations=model)


def test_totals_in_pools_are_by_period_and_currency(tmp_path):
    rows = [
        ["2026-10", "IT", 1, "USD"],
        *([N, pool, total, "USD"] for pool, total in [("IT", 100), ("HR", 7.5)]),
        [N, "FAC", 3, "EUR"],
        *([N, "Total", total, currency] for total, currency in [(107.5, "USD"), (3, "EUR")]),
    ]
    table = read(save(tmp_path / "p.csv", [[*TOTALS, "currency"], *rows]), "pools")
    assert clean(table, "pool") == ["IT", "HR", "FAC"]


def test_totals_in_two_dimensions(tmp_path):
    rows = [
        *([N, "IT", "North", unit, 1] for unit in "AB"),
        [N, "IT", "North", "Total", 2],
        [N, "IT", "South", "A", 4],
        [N, "IT", "South Total", None, 4],
        [N, "IT", "Total", "A", 5],
    ]
    path = save(tmp_path / "a.csv", [["period", "pool", "region", "unit", "amount"], *rows])
    assert clean(read(path, dimensions=["region", "unit"]), "amount") == [1, 1, 4]


def test_a_row_without_keys_that_is_no_sum_is_passed_on(tmp_path):
    table = read(save(tmp_path / "a.csv", [LINES, *IT, [N, None, None, 3]]))
    assert clean(table, "pool") == ["IT", "IT", None]


def test_another_periods_unclear_total_does_not_stop_this_one(tmp_path):
    table = read(save(tmp_path / "a.csv", [LINES, *OCTOBER, ["2026-10", "IT", "Total", 9], *IT]))
    assert clean(table, "unit") == ["A", "B"]


def test_a_total_row_is_found_among_thousands_of_keys(tmp_path):
    lines = [[NOVEMBER, "IT", f"U{n}", 1] for n in range(2000)]
    table = read(
        save(tmp_path / "a.parquet", [LINES, *lines, [NOVEMBER, "IT", "GRAND TOTAL", 2000]])
    )
    assert (len(table.rows), table.problems) == (2000, ())
    assert skipped(table) == [("total", 2001, "IT | GRAND TOTAL")]
