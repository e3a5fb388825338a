"""`[[changes]]`: settings that apply from a period on."""

import pytest

import tieout
from tests.support.monthly import NOVEMBER, OCTOBER, monthly
from tests.support.years import FEBRUARY, JANUARY, MARCH, YEAR, Year, reperformed
from tieout.close.locking import lock


def changed(books, change, stack=""):
    year = Year(books, stack)
    for period in YEAR[:3]:
        year.month(period, 100, {"A": 1, "B": 3})
    year.close(JANUARY)
    return year.configure(stack, f'[[changes]]\nfrom = "{FEBRUARY}"\n{change}')


def test_earlier_periods_keep_their_settings_also_when_restated(books):
    year = changed(books, 'stacks.default.exclude = { unit = ["B"] }\naccounts.allocation = "7"')

    assert books.close(JANUARY).status == "unchanged"
    assert year.close(FEBRUARY) == {"A": 100}
    assert year.restate(JANUARY, 200) == {"A": 50, "B": 150}
    accounts = (
        tieout.read_journal(books.root, net=True)
        .query("unit == 'A'")
        .set_index("period")["account"]
    )
    assert accounts.to_dict() == {JANUARY: "6900-A", FEBRUARY: "7"}
    assert reperformed(books) == {("same", "")}


def test_false_removes_a_key_and_changes_apply_in_date_order(books):
    later = f'[[changes]]\nfrom = "{MARCH}"\nstacks.default.price = false\n'
    year = changed(books, "", 'price = "1"')
    year.configure(
        'price = "1"', f'{later}[[changes]]\nfrom = "{FEBRUARY}"\nstacks.default.price = "2"'
    )
    assert [year.close(each)["A"] for each in YEAR[:3]] == [1, 2, 25]


def test_an_input_may_move_and_change_its_layout(books):
    year = changed(books, 'drivers.hours = { path = "new.csv", columns = { value = "Hrs" } }')
    year.write("new.csv", f"period,unit,Hrs\n{FEBRUARY},A,1\n{FEBRUARY},B,1\n")

    assert year.close(FEBRUARY) == {"A": 50, "B": 50}
    assert books.close(JANUARY).status == "unchanged"


def test_a_mapping_changes_in_mid_year_without_a_cost_twice_or_lost(books):
    tb = {
        OCTOBER: "account,total\n6100,100\n6200,10\n",
        NOVEMBER: "account,total\n6100,300\n6200,40\n",
    }
    pools = {"figures": "year_to_date", "accounts": {"IT": "6100", "HR": "6200"}}
    change = (
        f'[[changes]]\nfrom = "{NOVEMBER}"\ninputs.pools.accounts = {{ IT = "6*", HR = false }}'
    )
    heads = dict.fromkeys(tb, "unit,value\nA,1\n")
    monthly(books, tb, heads, pools, tables=change, top="year_starts = 10")

    assert books.close(OCTOBER).pools["total_minor"].tolist() == [1000, 10000]
    assert books.close(NOVEMBER).pools["total_minor"].tolist() == [23000]
    assert books.close(OCTOBER).status == "unchanged"
    assert lock(books.project, NOVEMBER)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ('currency = "EUR"', "`currency` cannot change by date"),
        ('dimensions = ["team"]', "`dimensions` cannot change by date"),
        ('ledger.path = "other"', "`ledger` cannot change by date"),
        ('stacks.default.drivr = "x"', "with the changes from 2026-02: .*drivr"),
    ],
)
def test_a_faulty_change_is_refused_whichever_period_is_closed(books, change, words):
    changed(books, change)
    with pytest.raises(tieout.UsageError, match=words):
        books.preview(JANUARY)


@pytest.mark.parametrize(
    ("change", "meant"),
    [('stacks.defualt.driver = "hours"', "default"), ('drivers.huors = "h.csv"', "hours")],
)
def test_a_misspelt_name_in_a_change_is_refused(books, change, meant):
    Year(books, tables=f'[[changes]]\nfrom = "2026-04"\n{change}')
    with pytest.raises(tieout.UsageError, match=f"did you mean '{meant}'"):
        books.preview("2026-01")
