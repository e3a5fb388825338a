"""Sums without a label, parent accounts, balances among entries, and copies of an extract."""

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.misread import EXTRACT, SHARES, charged, codes, lines, offered, refused, total
from tests.support.projects import shared_data
from tests.support.saved_files import FORMATS, LINES, NOVEMBER, TOTALS, save

ENTRIES = EXTRACT | {"period": None}
SUMS = {
    "last": ([41, 27, 13, 81], "D"),
    "first": ([81, 41, 27, 13], "A"),
    "in the middle": ([41, 81, 27, 13], "B"),
    "of two": ([12, 19, 31], "C"),
    "of percentages": ([60, 40, 100], "C"),
    "of rounded percentages": ([33, 33, 33, 100], "D"),
    "of rounded figures": ([12.3, 4.5, 6.1, 23.0], "D"),
    "after each group": ([11, 23, 34, 25, 16, 7, 48], "CG"),
    "before each group": ([34, 11, 23, 48, 25, 16, 7], "AD"),
    "with a grand total": ([11, 23, 34, 25, 16, 7, 48, 82], "CGH"),
    "with a group of one": ([11, 23, 9, 43, 17, 17], "DF"),
    "in a block": ([11, 23, 25, 16, 7, 34, 48], "FG"),
}


@pytest.mark.parametrize("stack", [SHARES, 'total = "predicted"', 'max_adjustment = "off"'])
@pytest.mark.parametrize(("amounts", "sums"), SUMS.values(), ids=SUMS)
def test_a_sum_is_refused_until_a_setting_says_what_it_is(books, stack, amounts, sums):
    model = "a.csv", lines(*amounts)
    rest = sum(amount for *_, name, amount in model[1][1:] if name not in sums)
    pools = {"pools": ("p.csv", [TOTALS, [NOVEMBER, "IT", round(rest)]])}
    told = refused(books, stack=stack, **pools, allocations=model)
    ignoring, keeping = offered(told, "ignore_rows"), offered(told, "not_totals")
    assert ignoring == {"ignore_rows": [{"unit": name} for name in sums]}
    without = charged(books, stack=stack, **pools, allocations=(*model, ignoring))
    assert len(without) == len(amounts) - len(sums)
    real = charged(books, stack=stack, **pools, allocations=(*model, keeping))
    assert len(real) == len(amounts)


@pytest.mark.parametrize(
    "amounts", [[50, 30, 20], [500, 300, 200], [1, 2, 3], [25, 50, 15, 10], [5, 0, 5], [1] * 12]
)
def test_ordinary_shares_are_lines(books, amounts):
    assert len(charged(books, allocations=("a.csv", lines(*amounts)))) == len(amounts)


def test_a_line_in_the_units_list_is_real(books):
    units = "u.csv", "unit\nA\nB\nC\nD\n"
    assert len(charged(books, allocations=("a.csv", lines(41, 27, 13, 81)), units=units)) == 4


def test_a_parent_is_seen_beside_lines_that_have_none(books):
    model = lines(9, 31, 12, 19, names=["HQ", "North", "North/Leeds", "North/York"])
    assert "North (a.csv, row 3) is the sum" in refused(books, allocations=("a.csv", model))


def test_a_key_that_means_all_is_seen_in_any_order(books):
    cells = [("N", "a", 3), ("S", "a", 8), ("N", "b", 14), ("S", "Alle", 29), ("N", "Alle", 17)]
    rows = [["period", "pool", "site", "unit", "amount"]]
    rows += [[NOVEMBER, "IT", *cell] for cell in [*cells, ("S", "b", 21)]]
    top = 'dimensions = ["site", "unit"]'
    assert '["Alle"]' in refused(books, top=top, allocations=("a.parquet", rows))


def test_few_real_driver_tables_are_taken_for_sums():
    flows = pd.read_csv(shared_data("hospice") / "flows.csv", dtype=str)
    pool = flows["report"] + "/" + flows["sender"]
    drivers = pd.DataFrame({"pool": pool, "unit": flows["receiver"], "amount": flows["statistic"]})
    totals = pd.DataFrame({"pool": pool.unique(), "total": 1000})
    with pytest.raises(tieout.Refused) as refusal:
        tieout.reconcile(drivers, totals, currency="USD", stack={"sites": [{"site": "shares"}]})
    assert len(totals) == 2011
    assert len([p for p in refusal.value.problems if "of other lines" in p.message]) == 10


def balances(suffix, *rows, **settings):
    return f"tb.{suffix}", [["account", "total"], *rows], EXTRACT | settings


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("rows", "parent"),
    [
        ([["6200 Office", 500], ["6201 Paper", 300], ["6202 Pens", 200], ["6300", 70]], "6200*"),
        ([["6300", 70], ["6210", 300], ["6220", 200], ["62", 500]], "62"),
        ([["6 Office", 500], ["6 Office:Paper", 500], ["6 Rent", 70]], "6 Office"),
        ([["6105", 70], ["6110", 312.37], ["6150", 187.63], ["6199", 500]], None),
    ],
)
def test_a_parent_account_is_refused_until_it_is_ignored(books, suffix, rows, parent):
    assert "would be counted in IT as well" in refused(books, pools=balances(suffix, *rows))
    settings = {"ignore_accounts": parent} if parent else {"ignore_rows": "6199"}
    assert total(books, pools=balances(suffix, *rows, **settings)) == 570


def test_a_parent_in_one_pool_and_its_children_in_another(books):
    rows = [["6200", 530], ["6201", 310], ["6202", 220]]
    pools = balances("csv", *rows, accounts={"IT": "6200", "HR": "620[1-9]"})
    assert '"6200" is the sum' in refused(books, pools=pools)


def test_round_balances_that_add_up_by_chance_are_accounts(books):
    rows = [["6100", 500], ["6200", 300], ["6300", 200], ["6400", 80], ["6500", 120]]
    assert total(books, pools=balances("csv", *rows)) == 1200


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_dated_entry_may_be_the_sum_of_others(books, suffix):
    rows = [["period", "account", "memo", "total"]]
    rows += [
        [f"2026-11-{day:02d}", "6100", f"Invoice {day}", amount]
        for day, amount in [(1, 900), (3, 70), (9, 35), (30, 1005)]
    ]
    assert total(books, pools=(f"gl.{suffix}", rows, ENTRIES)) == 2010


def test_an_opening_balance_alone_is_refused(books):
    text = "period,account,memo,total\n2026-11-01,61,Balance b/f,900\n2026-11-03,61,x,70\n"
    assert codes(books, pools=("gl.csv", text, ENTRIES)) == ["balance_among_entries"]


def test_an_accrual_booked_reversed_and_booked_again_is_no_sum(books):
    rows = [[f"2026-11-{n + 2:02d}", "61", each] for n, each in enumerate([70, -70, 70, 70])]
    assert total(books, pools=("gl.csv", [["period", "account", "total"], *rows], ENTRIES)) == 140


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("dates", ["period", "Booked"])
@pytest.mark.parametrize("supplier", ["TOTAL", "Total Energies", "Summe"])
def test_a_dated_entry_with_its_own_account_is_never_skipped(books, suffix, dates, supplier):
    rows = [[dates, "account", "memo", "total"], ["2026-11-03", "61", "Shell", 45]]
    rows.append(["2026-11-12", "61", supplier, 45])
    assert total(books, pools=(f"gl.{suffix}", rows, EXTRACT)) == 90


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("other", FORMATS)
@pytest.mark.parametrize("stale", [(700.5, 310), (700.5, 290), (650, 290)])
def test_a_copy_is_known_in_any_format_even_if_it_is_stale(books, suffix, other, stale):
    for name, amounts in ((f"now.{suffix}", (700.5, 310)), (f"before.{other}", stale)):
        rows = [
            ["account", "name", "total"],
            ["61", "Cloud", amounts[0]],
            ["62", "Rent", amounts[1]],
        ]
        save(books.root / "tb" / name, rows)
    assert "counted twice" in refused(books, pools=("tb", None, EXTRACT))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_parts_of_one_table_are_added_unless_they_were_written_twice(books, suffix):
    def part(name, *amounts):
        rows = [["period", "account", "total"], *([NOVEMBER, "61", each] for each in amounts)]
        save(books.root / "gl" / f"{name}.{suffix}", rows)

    part("part-00000-a", 700, 15, 44)
    part("part-00001-a", 300, 15, 62)
    for name in ("_SUCCESS", f"part-00002-a.{suffix}"):
        save(books.root / "gl" / name, "")
    assert total(books, pools=("gl", None, ENTRIES)) == 1136
    part("part-00000-b", 700, 15, 44)
    assert "counted twice" in refused(books, pools=("gl", None, ENTRIES))


def test_files_that_differ_by_date_or_company_are_parts(books):
    for name, row in (
        ("us", "2026-11-30,US,61,7"),
        ("uk", "2026-11-30,UK,61,5"),
        ("x", "2026-11-09,UK,61,5"),
    ):
        save(books.root / "gl" / f"{name}.csv", f"period,company,account,total\n{row}\n")
    assert total(books, pools=("gl", None, ENTRIES)) == 17
    for name, amount in (("us", 7), ("uk", 5)):
        save(books.root / "tb" / f"{name}.csv", f"account,total\n61,{amount}\n")
    assert "one_table = true" in refused(books, pools=("tb", None, EXTRACT))
    assert total(books, pools=("tb", None, EXTRACT | {"one_table": True})) == 12


def test_a_table_pasted_twice_is_refused(books):
    assert "there twice" in refused(
        books, pools=("tb.csv", "account,total\n61,7\n62,9\n" * 2, EXTRACT)
    )


def test_seeded_tables_with_their_sums_put_in_are_all_found(books):
    dice, rows = np.random.default_rng(0), [LINES]
    for pool in range(40):
        groups = [
            dice.integers(100, 10**6, dice.integers(2, 6)) for _ in range(dice.integers(1, 5))
        ]
        shown = [[*g, g.sum()] if pool % 2 else [g.sum(), *g] for g in groups]
        amounts = np.round(np.concatenate(shown) / 1000, 1)
        rows += [[NOVEMBER, f"P{pool}", f"U{dice.random()}", each] for each in amounts.tolist()]
    pools = "p.csv", "period,pool,total\n"
    message = refused(books, stack='total = "predicted"', allocations=("a.csv", rows), pools=pools)
    assert message.count("of other lines") == 40


def detail(*rows, **settings):
    return "gl.csv", [["account", "Name", "Date", "Memo", "total"], *rows], EXTRACT | settings


ENTRY = ["6110", "Software", "2026-11-13", "Licence", 605.12]


def test_the_total_of_an_account_with_one_entry(books):
    rows = ENTRY, ["6110", "Software", None, "Period Change", 605.12]
    told = refused(books, pools=detail(*rows))
    assert "row 3: 605.12" in told
    assert offered(told, "ignore_rows") == {"ignore_rows": [{"Memo": "Period Change"}]}
    assert total(books, pools=detail(*rows, **offered(told, "ignore_rows"))) == 605.12


@pytest.mark.parametrize("memo", [None, "*"])
def test_words_that_would_take_an_entry_too_are_not_offered_to_be_ignored(books, memo):
    told = refused(books, pools=detail(["6110", "Software", None, memo, 605.12], ENTRY))
    assert "row 2: 605.12" in told and "ignore_rows" not in told


def test_two_equal_entries_both_count(books):
    assert total(books, pools=detail(ENTRY, [*ENTRY[:3], None, 605.12])) == 1210.24


def test_regions_beside_a_unit_that_is_in_none():
    heads = {"HQ": 12, "North": 80, "A": 40, "B": 17, "C": 23, "South": 71, "D": 52, "E": 19}
    lines = pd.DataFrame({"pool": "IT", "unit": list(heads), "amount": list(heads.values())})
    totals = pd.DataFrame({"pool": ["IT"], "total": 1000})
    with pytest.raises(
        tieout.Refused, match=r": North [^,]*, row \d\) and South .* are sums of other lines"
    ):
        tieout.reconcile(lines, totals, currency="USD", stack={"sites": [{"site": "shares"}]})
