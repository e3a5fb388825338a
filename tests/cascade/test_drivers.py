"""One table, such as a headcount, for many pools and periods. And several sources of lines."""

import pandas as pd
import pytest

import tieout
from tests.support.networks import posted
from tests.support.projects import ACCOUNTS, PERIOD, said
from tests.support.saved_files import FORMATS, save

HEADS = [
    ["period", "unit", "value"],
    *[["2026-01", unit, 1] for unit in ("A", "B", "OLD")],
    *[["2026-10", *row] for row in (("A", 12), ("B", 25), ("BOARD", 3))],
    ["2026-12", "A", 1],
]
PEOPLE = '[stacks.people]\npools = ["HR", "CANTEEN"]\ndriver = "heads"\n'


def project(
    books,
    heads=HEADS,
    stack='exclude = { unit = ["BOARD"] }',
    driver='"heads.csv"',
    inputs="",
    name="heads.csv",
):
    save(books.root / name, heads)
    totals = [
        [period, pool, total]
        for period in ("2026-09", PERIOD)
        for pool, total in (("HR", 370), ("CANTEEN", 37))
    ]
    save(books.root / "pools.csv", [["period", "pool", "total"], *totals])
    text = f'[inputs]\npools = "pools.csv"\n{inputs}\n[drivers]\nheads = {driver}\n{PEOPLE}{stack}'
    save(books.root / "tieout.toml", f'currency = "USD"\n{ACCOUNTS}\n{text}')
    return books


def charges(result, pool="HR"):
    assert result.status != "refused", said(result.problems)
    return {unit: minor for (by, unit), minor in posted(result.lines).items() if by == pool}


@pytest.mark.parametrize("format", FORMATS)
def test_the_latest_rows_apply_as_a_whole_and_keep_their_places(books, format):
    project(books, name=f"heads.{format}", driver=f'"heads.{format}"')
    assert charges(books.close("2026-09"), "CANTEEN") == {"A": 1234, "B": 1233, "OLD": 1233}
    result = books.close()
    assert (charges(result), charges(result, "CANTEEN")) == (
        {"A": 12000, "B": 25000},
        {"A": 1200, "B": 2500},
    )
    source = tieout.open(books.root).explain(PERIOD, "HR", "B").source
    assert (source.file, source.row) == (f"heads.{format}", 5 if format == "parquet" else 6)
    assert {each["reperformed"] for each in books.json("verify")["closes"]} == {"same"}


def test_values_are_part_of_a_pools_identity_and_their_date_is_not(books):
    project(books).close()
    project(books, [HEADS[0], [PERIOD, "B", 25], [PERIOD, "A", 12]])
    assert books.close().status == "unchanged"
    project(books, [HEADS[0], [PERIOD, "B", 26], [PERIOD, "A", 12]])
    assert "To reverse and rebook CANTEEN and HR" in said(books.close().problems)


def test_a_table_without_periods_always_applies_and_its_total_row_is_skipped(books):
    heads = [["Cost centre", "FTE"], ["A", "60%"], ["B", "40%"], ["Total", "100%"]]
    driver = '{ path = "heads.csv", columns = { unit = "Cost centre", value = "FTE" } }'
    assert charges(project(books, heads, "", driver).close()) == {"A": 22200, "B": 14800}


def test_only_takes_rows_by_pattern_and_an_idle_pattern_warns(books):
    result = project(books, stack='only = { unit = ["B*", "Z"] }').close()
    assert list(charges(result)) == ["B", "BOARD"]
    assert "'Z', in `only` of the stack people, matches no unit of heads" in said(result.warnings)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"heads": [HEADS[0], ["2025-10", "A", 1]]}, "as of 2025-10, 13 periods before 2026-11"),
        ({"driver": '{ path = "heads.csv", max_age = 0 }'}, "raise `max_age` in [drivers.heads]"),
        ({"heads": [HEADS[0], HEADS[-1]]}, "no rows for 2026-11 or before"),
        ({"heads": [*HEADS, [None, "C", 1]]}, "heads.csv, row 9: period is empty"),
        ({"heads": [*HEADS, ["2026-10", "C", "many"]]}, "heads.csv, row 9"),
        ({"heads": [*HEADS, ["2026-10", "C", None]]}, "heads.csv, row 9"),
        ({"heads": [*HEADS, ["2026-10", "A", 1]]}, "already given at heads.csv, row 5"),
        ({"heads": [*HEADS, ["2026-10", "C", -1]]}, "negative share"),
        (
            {"heads": [*HEADS, ["2026-10", "Everyone", 40]]},
            "Everyone (heads.csv, row 9) is the sum",
        ),
        ({"heads": [["unit", "value"], ["A", "€5"], ["B", "£7"]]}, "in another currency"),
        (
            {"heads": [["unit", "value", "currency"], ["A", 5, "USD"], ["B", 7, "JPY"]]},
            "in another currency",
        ),
        ({"heads": [["unit", "value"], ["A", "60%"], ["B", 40]]}, "not in the same unit"),
        ({"heads": [["unit", "FTE"], ["A", 5]]}, "In [drivers.heads], set columns"),
        ({"heads": [["As of", "unit", "value"], ["2026-10-31", "A", 5]]}, 'add period = "As of"'),
        ({"driver": '"staff.csv"'}, "correct the path in [drivers]"),
        ({"stack": 'exclude = { unit = "Board" }'}, "misses 'BOARD' of heads only by capitals"),
        ({"stack": 'only = { unit = "Z" }'}, "takes no row of heads"),
    ],
)
def test_a_driver_in_doubt_is_refused(books, given, told):
    assert told in said(project(books, **given).close().problems)


def test_a_later_file_that_is_spoilt_is_not_passed_over(books):
    project(
        books, [["unit", "value"], ["A", 1]], "", '"heads {period}.csv"', name="heads 2026-08.csv"
    )
    assert charges(books.preview()) == {"A": 37000}
    save(books.root / "heads 2026-10.csv", "nothing,useful\n1,2\n")
    assert "heads 2026-10.csv" in said(books.preview().problems)


@pytest.mark.parametrize(
    ("stack", "told"),
    [
        ('exclude = { units = ["A"] }', "did you mean 'unit'"),
        ('[stacks.x]\npools = ["X"]\ndriver = "head"', "did you mean 'heads'"),
        ('[stacks.x]\npools = ["X"]\nonly = { unit = "A" }', "name its `driver`"),
    ],
)
def test_slips_in_the_settings(books, stack, told):
    with pytest.raises(tieout.UsageError, match=told):
        project(books, stack=stack).close()


def test_a_pool_has_a_driver_or_rows_and_not_both(books):
    save(books.root / "model.csv", [["period", "pool", "unit", "amount"], [PERIOD, "HR", "A", 370]])
    problems = project(books, inputs='allocations = "model.csv"').close().problems
    assert said(problems).startswith("model.csv, row 2: the pool HR has rows in the allocations")
    assert len(problems) == 1


def test_a_driver_may_be_a_frame(books):
    heads, expected = pd.DataFrame({"unit": ["A", "B"], "value": [1, 3]}), {"A": 9250, "B": 27750}
    assert (
        charges(
            tieout.open(project(books, stack="").root).preview(PERIOD, drivers={"heads": heads})
        )
        == expected
    )
    pools = pd.DataFrame({"pool": ["HR"], "total": [370]})
    lines = tieout.reconcile(
        pools=pools, currency="USD", stack={"driver": "heads"}, drivers={"heads": heads}
    )
    assert list(posted(lines).values()) == list(expected.values())


def test_an_extract_ignores_what_drivers_post_to_and_its_idle_pool_still_receives(books):
    rows = [["account", "total"], ["6100", 100], ["6900-A", 55], ["6999-10", -55]]
    save(books.root / f"tb {PERIOD}.csv", rows)
    save(books.root / "heads.csv", [["unit", "value"], ["A", 3], ["20", 1]])
    settings = """
        currency = "USD"
        accounts = { allocation = "6900-{unit}", pool = "6999-{unit}", rounding_differences = "79" }
        drivers = { heads = "heads.csv" }
        stacks = { default = { driver = "heads" } }
        cascade = { method = "reciprocal" }
        pools = { FAC = { source = { unit = "10" } }, IT = { source = { unit = "20" } } }
        [inputs.pools]
        path = "tb {period}.csv"
        figures = "movement"
        accounts = { FAC = "6*", IT = "7100" }
    """
    save(books.root / "tieout.toml", settings)
    refusal = said(books.close().problems)
    assert "6900-A" in refusal and "6999-10" in refusal
    save(books.root / "tieout.toml", f'{settings}ignore_accounts = ["69*"]')
    assert charges(books.close(), "IT") == {"A": 2500}


@pytest.fixture
def two_sources(books):
    save(books.root / "model.csv", [["period", "pool", "unit", "amount"], [PERIOD, "IT", "A", 5]])
    save(
        books.root / "pools.csv",
        [["period", "pool", "total"], [PERIOD, "IT", 5], [PERIOD, "LAW", 7]],
    )
    sources = '["model.csv", { path = "legal {period}.xlsx", columns = { amount = "Billed" } }]'
    inputs = f'[inputs]\npools = "pools.csv"\nallocations = {sources}'
    save(books.root / "tieout.toml", f'currency = "USD"\n{ACCOUNTS}\n{inputs}')
    return books


def test_lines_may_come_from_several_sources_of_which_one_is_late(two_sources):
    books = two_sources
    assert "legal 2026-11.xlsx does not exist" in said(books.close().problems)
    assert books.close(excepted=("LAW",)).outstanding == ["LAW"]
    save(books.root / f"legal {PERIOD}.xlsx", [["pool", "unit", "Billed"], ["LAW", "B", 7]])
    assert posted(books.close().lines) == {("IT", "A"): 500, ("LAW", "B"): 700}


def test_a_line_in_two_sources_is_refused(two_sources):
    rows = [["pool", "unit", "Billed"], ["LAW", "B", 7], ["IT", "A", 5]]
    save(two_sources.root / f"legal {PERIOD}.xlsx", rows)
    assert "is already given at model.csv, row 2" in said(two_sources.close().problems)


def test_compare_does_not_show_a_pool_under_a_driver_that_it_does_not_use(books):
    stack = '[stacks.board]\npools = ["X"]\ndriver = "heads"\nonly = { unit = "BOARD" }'
    rows = tieout.open(project(books, stack=stack).root).compare(PERIOD).rows
    assert set(rows["stack"]) == {"people"}
