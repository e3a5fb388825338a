import pytest

from tests.support.saved_files import (
    FORMATS,
    LINES,
    NOVEMBER,
    TOTALS,
    clean,
    read,
    refusal,
    save,
    warning,
)

N = NOVEMBER
IT = [[N, "IT", "A", 60.0], [N, "IT", "B", 40.0]]
HR = [[N, "HR", "A", 5.0], [N, "HR", "B", 2.5]]
OCTOBER = [["2026-10", "IT", "A", 1.0]]

PLAIN_TOTALS = {
    "under its pool": [*IT, [N, "IT", "Total", 100.0], *HR],
    "above its pool": [[N, "IT", "TOTAL:", 100.0], *IT, *HR],
    "anywhere": [IT[0], [N, "HR", "Sub-total", 7.5], IT[1], *HR],
    "of rounded figures": [*IT, *HR, [N, "HR", "Total", 7.51]],
    "as excel's subtotals": [*IT, [None, "IT Total", None, 100.0], *HR],
    "named after its pool": [*IT, [N, "IT", "Total for IT", 100.0], *HR],
    "across pools": [*IT, *HR, [N, "Total", "A", 65.0]],
    "grand": [*IT, *HR, [N, "Grand Total", "Grand Total", 107.5]],
    "in the period column": [*OCTOBER, *IT, *HR, ["Total", None, None, 108.5]],
    "stale, with no unit": [*IT, *HR, [N, "Total", None, 99.0]],
    "with no label": [*IT, *HR, [None, None, None, 107.5]],
    "in german": [*IT, *HR, [N, "HR", "Summe", 7.5]],
    "of costs": [*IT, *HR, [N, "IT", "Total costs", 100.0]],
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("rows", PLAIN_TOTALS.values(), ids=PLAIN_TOTALS)
def test_a_plain_total_is_skipped_with_a_note(tmp_path, suffix, rows):
    table = read(save(tmp_path / f"a.{suffix}", [LINES, *rows]))
    assert clean(table, *LINES) == [tuple(row) for row in [*IT, *HR]]
    assert "a total of other rows" in warning(table)
    assert table.rows["unit"].cat.categories.tolist() == ["A", "B"]


def test_a_total_that_does_not_add_up_is_not_said_to(tmp_path):
    for name, adds_up in (("stale, with no unit", False), ("grand", True)):
        told = warning(read(save(tmp_path / "a.csv", [LINES, *PLAIN_TOTALS[name]])))
        assert ("do not add up" not in told) == adds_up


def test_nested_totals_and_a_predicted_subtotal_are_not_added_again(tmp_path):
    star = [N, "IT", "*", 99.0]
    rows = [*IT, [N, "IT", "Subtotal", 100], star, [N, "IT", "C", 1], [N, "IT", "Subtotal", 1]]
    table = read(save(tmp_path / "a.csv", [LINES, *rows, [N, "IT", "Total", 101]]))
    assert clean(table, "unit") == ["A", "B", "*", "C"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("unit", "amount"), [("Total", 90.0), ("Total North", 100.0), ("All", 100.0)]
)
def test_an_unclear_total_is_refused_until_the_setting_names_it(tmp_path, suffix, unit, amount):
    path = save(tmp_path / f"a.{suffix}", [LINES, *IT, [N, "IT", unit, amount], *HR])
    table = read(path)
    assert f'not_totals = ["{unit}"]' in refusal(table)
    assert table.problems[0].pool == "IT"
    table = read(path, not_totals=[unit])
    assert clean(table, "unit")[2] == unit
    assert table.notes == ()


def test_a_name_that_only_contains_the_word_is_a_unit(tmp_path):
    rows = [*IT, [N, "IT", "TotalEnergies", 100], [N, "IT", "Total Rewards", 7]]
    table = read(save(tmp_path / "a.csv", [LINES, *rows, [N, "IT", "Total", 207]]))
    assert clean(table, "unit") == ["A", "B", "TotalEnergies", "Total Rewards"]
    assert '"Total Rewards" is read as a name' in table.notes[0].message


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
    assert (len(table.rows), len(table.notes), table.problems) == (2000, 1, ())
