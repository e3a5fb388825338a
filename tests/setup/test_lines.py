"""Drivers, a model's allocations and rates, from files as they come."""

from datetime import date

import pytest

from tests.setup.newcomer import HEADS, STAFF, TB
from tests.support.monthly import NOVEMBER, charges
from tests.support.saved_files import FORMATS
from tieout import Refused

WITH_TB = {"tb.csv": TB}
THREE_TO_ONE = {"A": 900, "B": 300}
DRIVERS = {
    "by site": "Site;Cost centre;FTE\nNorth;A;1,5\nSouth;A;1,5\nNorth;B;1,0\n;Total;4,0\n",
    "by month": "Headcount report\n\nTeam,Oct-26,Nov-26\nA,1,3\nB,1,1\n",
    "by date": "AS OF,BUSINESS_UNIT,HEADS\n31/10/2026,A,1\n30/11/2026,A,3\n30/11/2026,B,1\n",
    "of areas": "Department,Floor area\nA,300\nB,100\n",
    "of people": STAFF,
    "of people by month": "Month,Name,Dept\n2026-10,p,B\n"
    + "".join(f"2026-11,{each}\n" for each in ("p,B", "q,A", "r,A", "s,A")),
}


@pytest.mark.parametrize("content", DRIVERS.values(), ids=DRIVERS)
def test_a_plain_driver_needs_no_question(user, content):
    books = user.answers(WITH_TB | {"heads.csv": content})
    assert (user.asked, charges(books)) == (["figures"], THREE_TO_ONE)
    assert (books.root / "units.csv").read_text().split() == ['"unit"', '"A"', '"B"']


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("Name,Dept,FTE\np,A,1\nq,A,0.5\nr,B,0.5\n", {"value_column": "FTE"}),
        ("Name,Dept,Pay\np,A,1\nq,A,1\nr,A,1\ns,B,9\n", {"value_column": "number of rows"}),
        ("Site,Dept,FTE\nN,A,\nS,A,\nE,A,\nN,B,\n", {"value_column": "number of rows"}),
        ("Dept,Heads,Desks\nA,3,1\nB,1,1\n", {"value_column": "Heads"}),
        ("Division,Team,Heads\nX,A,3\nX,B,1\n", {"unit_column": "Team"}),
        ("Dept,Year,Heads\nA,2025,9\nA,2026,3\nB,2026,1\n", {"rows": "2026"}),
        ("Dept,Survey,Heads\nA,first,2\nA,second,4\nB,first,1\n", {"aggregate": "mean"}),
        ("Name,Dept,Status\np,A,In\nq,A,In\nr,A,In\ns,B,In\nt,B,Gone\n", {"rows": "In"}),
        (
            "Name,Dept,Exit date\np,A,\nq,A,n/a\nr,A,\ns,B,\nt,B,30/04/2025\n",
            {"leavers": "Leave them out"},
        ),
        (
            "Name,Dept,Active,Status,Exit date\np,A,1,In,\nq,A,1,In,\nr,A,1,In,\ns,B,1,In,\n"
            "t,B,0,Gone,30/04/2025\n",
            {"rows": "In"},
        ),
        ("Dept,Heads\nA,333\nB,111\nNorth,444\n", {"sum_of_rows": "ignore_rows"}),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
@pytest.mark.parametrize("is_answered", [True, False])
def test_what_would_change_a_share_is_asked_or_else_marked(user, content, answers, is_answered):
    books = user.answers(WITH_TB | {"heads.csv": content}, **(answers if is_answered else {}))
    assert user.asked[: len(answers) + 1] == ["figures", *answers]
    if is_answered:
        assert len(user.asked) == len(answers) + 1  # an answer may settle further questions
        assert charges(books) == THREE_TO_ONE
    else:
        assert books.run("preview", NOVEMBER).exit_code == 2


def test_a_doubted_row_is_not_vouched_for_by_deleting_its_mark(user):
    books = user.answers(WITH_TB | {"heads.csv": "Dept,Heads\nA,333\nB,111\nNorth,444\n"})
    lines = (each for each in user.text.splitlines() if "FILL IN:" not in each)
    (books.root / "tieout.toml").write_text("\n".join(lines))
    assert [each.code for each in books.preview().problems] == ["sum_of_rows"]


def test_a_doubted_row_that_is_real_is_charged_and_listed(user):
    files = WITH_TB | {"heads.csv": "Dept,Heads\nA,333\nB,111\nNorth,444\n"}
    books = user.answers(files, sum_of_rows="not_totals")
    assert charges(books) == {"A": 450, "B": 150, "North": 600}


def test_each_pool_is_shared_by_the_driver_that_is_chosen_for_it(user):
    files = WITH_TB | {"heads.csv": HEADS, "area.csv": "Department,Sq m\nC,40\n"}
    books = user.answers(files, pool=["IT = 61*", "HR = 6200"], driver=["heads", "area"])
    assert charges(books) == THREE_TO_ONE | {"C": 400.50}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_models_output_and_the_pools_totals(user, suffix):
    model = [
        ["month", "cost_pool", "business_unit", "prediction", "variance"],
        [date(2026, 10, 1), "IT", "A", 5.0, 1.0],
        [date(2026, 11, 1), "IT", "A", 903.0, 1.0],
        [date(2026, 11, 1), "IT", "B", 301.0, 1.0],
    ]
    totals = "Period,Pool,Total (USD)\n2026-11,IT,1200\n2026-12,IT,7\n"
    books = user.answers({f"model.{suffix}": model, "pools.csv": totals})
    assert (user.asked, user.written.period, charges(books)) == ([], NOVEMBER, THREE_TO_ONE)


def test_a_model_shares_its_pools_and_a_driver_the_others(user):
    files = WITH_TB | {"model.csv": "pool,unit,share\nHR,C,1\n", "heads.csv": HEADS}
    books = user.answers(files, pool=["IT = 61*", "HR = recruiting"])
    assert (user.asked, charges(books)) == (["figures"], THREE_TO_ONE | {"C": 400.50})


def test_a_further_column_that_tells_a_models_lines_apart_is_a_dimension(user):
    model = "pool,unit,Product line,note,amount\nIT,A,x,new,700\nIT,A,y,new,200\nIT,B,x,old,300\n"
    lines = user.answers(WITH_TB | {"model.csv": model}).preview().lines
    own = lines.query("kind == 'allocation'").set_index(["unit", "product_line"])["posted_minor"]
    assert own.to_dict() == {("A", "x"): 70000, ("A", "y"): 20000, ("B", "x"): 30000}


DAILY = {"base_currency": "eur", "rate_direction": "1 EUR buys"}


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        (
            "Date,USD,JPY,CYP,\n2026-11-30,1.3,200,N/A,\n2026-11-27,1.1,160,N/A,\n",
            DAILY | {"aggregate": "mean"},
        ),
        (
            "DATE;EUR/USD;EUR/JPY\n27.11.2026;1,1;160\n30.11.2026;1,2;200\n",
            {"rate_direction": "1 EUR buys", "aggregate": "last"},
        ),
        ("Month,Currency,Rate\nNov 2026,USD,1.2\nNov 2026,JPY,160\n", DAILY),
        ("month,base,quote,fx_rate\n2026-11,EUR,USD,1.2\n", {}),
    ],
    ids=["by day", "by pair", "by row", "in full"],
)
def test_rates(user, content, answers):
    books = user.answers(WITH_TB | {"heads.csv": HEADS, "fx.csv": content}, **answers)
    assert (user.asked, charges(books)) == (["figures", *answers], THREE_TO_ONE)
    rows = books.project.readers["rates"].read([NOVEMBER]).rows
    assert rows.query("to == 'USD'")[["from", "rate"]].to_numpy().tolist() == [["EUR", 1.2]]


def test_which_way_round_the_rates_are_is_never_assumed(user):
    user.answers(WITH_TB | {"heads.csv": HEADS, "fx.csv": "Month,USD,JPY\n2026-11,1.2,160\n"})
    assert user.marked == {"inputs.rates.question_1"}
    assert "constants" not in user.settings["inputs"]["rates"]


def test_rates_of_several_countries_are_not_taken_for_one_currencys(user):
    rates = "Date,Country,Rate\n" + "".join(
        f"2026-11-{day},Japan,{yen}\n2026-11-{day},Canada,1.5\n"
        for day, yen in [(26, 140), (27, 160)]
    )
    answers = {"rows": "Japan", "rate_from": "USD", "rate_to": "JPY", "aggregate": "mean"}
    books = user.answers(WITH_TB | {"heads.csv": HEADS, "rates=fx.csv": rates}, **answers)
    assert books.project.readers["rates"].read([NOVEMBER]).rows["rate"].tolist() == [150]


def test_a_column_for_each_unit_is_refused_with_its_remedy(user):
    heads = "Month,Sales,Support\n2026-10,3,1\n2026-11,4,2\n"
    with pytest.raises(Refused, match=r"a column for each unit.*Transpose"):
        user.answers(WITH_TB | {"driver=heads.csv": heads})
