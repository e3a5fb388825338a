"""Columns, sheets, rows and patterns that would be passed over, and exports in odd shapes."""

import zipfile

import openpyxl
import pytest

from tests.support.misread import (
    EXTRACT,
    MODEL,
    TOTAL,
    charged,
    lines,
    refused,
    total,
    warned,
    write,
)
from tests.support.saved_files import FORMATS, LINES, NOVEMBER, TOTALS, save


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "header", ["Max (USD)", "max_amount", "Minimum", "MaxUSD", "varience", "GL account", "is_fixed"]
)
def test_a_header_that_is_nearly_ours_is_refused_until_it_is_settled(books, suffix, header):
    model = f"a.{suffix}", [[*LINES, header], [NOVEMBER, "IT", "A", 3, 1]]
    assert f'the column "{header}" is not read' in refused(books, allocations=model)
    assert total(books, allocations=(*model, {"ignore_columns": header})) == 1000


def test_other_columns_are_listed_and_pass(books):
    names = ["Account name", "yhat_lower", "Comment", "Fixed assets", "model", "Count", "Admin"]
    model = "a.csv", [[*LINES, *names], [NOVEMBER, "IT", "A", 3, *["x"] * len(names)]]
    close = write(books, allocations=model).preview().close
    assert not close.problems
    assert close.data.inputs.tables["allocations"].unread == tuple(names)


def test_a_second_sheet_is_refused_unless_it_is_another_inputs(books):
    sheets = {"Allocations": MODEL, "More": MODEL}
    assert 'sheet = "Allocations"' in refused(books, allocations=("a.xlsx", sheets))
    assert total(books, allocations=("a.xlsx", {"Allocations": MODEL, "Actuals": MODEL})) == 1000


def test_hidden_rows_and_sheets_are_named(books):
    path = save(books.root / "a.xlsx", {"Now": lines(3, 1, 6, 15), "Old": MODEL})
    book = openpyxl.load_workbook(path)
    book["Now"].row_dimensions[3].hidden, book["Old"].sheet_state = True, "hidden"
    book.save(path)
    message = warned(books, allocations=("a.xlsx", None))
    assert "row 3: the row is hidden" in message
    assert 'the hidden sheet "Old"' in message


def test_nothing_is_booked_to_a_subtotal(books):
    pools = [
        [*TOTALS, "unit", "account"],
        [NOVEMBER, "IT", 4, "*", "1"],
        [NOVEMBER, "IT", 3, "A", "2"],
    ]
    assert "row 3: the subtotal has the account 2" in refused(
        books, stack="", pools=("p.csv", pools)
    )
    pools[2][4] = "1"
    assert charged(books, stack="", pools=("p.csv", pools)) == [3, 1]


def test_a_stacks_pattern_must_not_miss_by_a_little(books):
    def stack(pattern):
        return f'sites = [{{ site = "shares" }}]\n[stacks.own]\npools = ["{pattern}"]'

    assert "'i*' of the stack own misses it" in refused(books, stack=stack("i*"))
    assert "No pool of 2026-11 matches 'HR'" in warned(books, stack=stack("HR"))
    named = {"allocations": ("a.csv", [LINES, [NOVEMBER, "IT Services", "A", 1]])}
    named["pools"] = "p.csv", [TOTALS, [NOVEMBER, "IT Services", 1]]
    assert "'IT' of the stack own misses it" in refused(books, stack=stack("IT"), **named)


def extract(rows, **settings):
    return "tb.csv", f"account,total\n{rows}\n", EXTRACT | settings


@pytest.mark.parametrize(
    "account",
    ["6110 Cloud", "6110 - Cloud", "6110-Cloud", "Cloud (6110)", "6 110", "6110.0", "it-9"],
)
def test_an_accounts_pattern_must_not_miss_by_a_little(books, account):
    settings = {"accounts": {"IT": ["6100", "6110", "IT-*"]}}
    for ignored in ([], ["*"]):
        pools = extract(f"6100,100\n{account},900", ignore_accounts=ignored, **settings)
        assert f'"{account}" is in no pool' in refused(books, pools=pools)
    pools = extract(f"6100,100\n{account},900", ignore_accounts=[account], **settings)
    assert total(books, pools=pools) == 100


def test_other_patterns_that_match_nothing_are_named(books):
    pools = extract("61,5", accounts={"IT": ["61", "64*"]}, ignore_accounts="9*", ignore_rows="x")
    message = warned(books, pools=pools)
    assert all(
        each in message for each in ('"64*" of IT', '"9*" of ignore_a', '"x" of ignore_rows')
    )


@pytest.mark.parametrize(
    ("pool", "ignored", "outcome"),
    [
        ("6100-*", "6*", 12),
        ("6*", "6100-2?", 5),
        ("6*", ["*-20", "6100-20"], 5),
        ("61[0-4]0-*", "6[0-9]??-*", 12),
        ("6100-*", "*-20", "neither lies inside"),
        ("6*", "6*", "neither lies inside"),
    ],
)
def test_the_narrower_of_two_patterns_wins(books, pool, ignored, outcome):
    pools = extract("6100-10,5\n6100-20,7", accounts={"IT": pool}, ignore_accounts=ignored)
    if isinstance(outcome, str):
        assert outcome in refused(books, pools=pools)
    else:
        assert total(books, pools=pools) == outcome


def test_a_trial_balance_taken_after_the_import_gives_the_same_pool(books):
    after = "6100,40\n6900,40\n6999,-40"
    told = refused(books, pools=extract(after))
    assert 'add "6900" to ignore_accounts' in told and '1 more row: 4 ("6999")' in told
    assert total(books, pools=extract(after, ignore_accounts="*9??")) == 40


def test_an_extract_gives_each_pool_its_source(books):
    accounts = '[accounts]\nallocation = "{unit}"\npool = "{unit}-9"\nrounding_differences = "7"'
    text = "account,total,source_unit\n61,70,CC1\n62,35,\n"
    outcome = write(books, accounts=accounts, pools=("tb.csv", text, EXTRACT)).preview()
    assert outcome.close.journal["account"].tolist() == ["A", "B", "7", "CC1-9"]
    assert "a pool has one" in refused(books, pools=("tb.csv", text + "63,1,CC2\n", EXTRACT))


def test_an_actual_with_no_line_is_named(books):
    months = [f"2026-{n:02d}" for n in range(7, 12)]
    model = [LINES, *([month, "IT", unit, 500] for month in months for unit in "AB")]
    actuals = [LINES, *([month, "IT", unit, 490] for month in months[:-1] for unit in "AB")]
    actuals += [[months[0], "IT", "Bee", 1], [months[0], "TI", "A", 1]]
    stack = 'sites = [{ site = "project", weights = "history" }]'
    message = warned(books, stack=stack, allocations=("a.csv", model), actuals=("x.csv", actuals))
    assert "actuals of Bee (x.csv, row 10)" in message
    assert "Pool TI" in message


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("above", [[], [["Acme"], [], ["Code", "Name", "Net"]], [["Acme"]]])
def test_columns_by_position_with_or_without_a_header(books, suffix, above):
    rows = [*above, ["6100", "Cloud", 70], ["6200", "Phones", 35]]
    settings = EXTRACT | {"columns": {"account": 1, "total": 3}}
    assert total(books, pools=(f"tb.{suffix}", rows, settings)) == 105


def test_a_bad_first_figure_is_not_taken_for_a_header(books):
    settings = EXTRACT | {"columns": {"account": 1, "total": 2}}
    assert "row 1" in refused(books, pools=("tb.csv", "6100,tbc\n6200,35\n", settings))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_accounts_indented_across_columns(books, suffix):
    rows = [
        [None, None, None, None, "Nov 26"],
        [None, "6000 · Overheads", None, None, None],
        [None, None, "6100 · Software", None, None],
        [None, None, None, "6110 · Cloud", 70],
        [None, None, None, "6120 · Licences", 35],
        [None, None, "Total 6100 · Software", None, 105],
        [None, None, "6200 · Phones", None, 12],
        [None, "Total 6000 · Overheads", None, None, 117],
    ]
    settings = EXTRACT | {"columns": {"account": 2, "total": 5}}
    assert total(books, pools=(f"pl.{suffix}", rows, settings)) == 117


@pytest.mark.parametrize(
    "rows",
    [
        '61|"Pack|80\n61|Screen 24"|55',
        '61|"Big" pack|80\n61|Ink|55',
        '61|"Pack|40\n61|Ink|40\n61|24"|55',
        '61|"Pack|80\n61|Ink|55',
    ],
)
def test_quotation_marks_that_are_only_text(books, rows):
    pools = "gl.txt", f"account|memo|total\n{rows}\n", EXTRACT
    assert "quoted = false" in refused(books, pools=pools)
    assert total(books, pools=(*pools[:2], EXTRACT | {"quoted": False})) == 135


def test_a_quoted_cell_may_hold_separators_and_line_ends(books):
    text = 'account,memo,total\n61,"Paper, pens\nand ink, black",80\n61,"24""",55\n'
    assert total(books, pools=("gl.csv", text, EXTRACT)) == 135


@pytest.mark.parametrize("form", ["strict", "backslashes"])
def test_workbooks_that_other_programs_write(books, form):
    with (
        zipfile.ZipFile(save(books.root / "usual.xlsx", TOTAL)) as usual,
        zipfile.ZipFile(books.root / "p.xlsx", "w") as other,
    ):
        for name in usual.namelist():
            content = usual.read(name)
            for part in (b"spreadsheetml", b"officeDocument") if form == "strict" else ():
                old = b"http://schemas.openxmlformats.org/%b/2006/" % part
                content = content.replace(old, b"http://purl.oclc.org/ooxml/%b/" % part)
            other.writestr(name if form == "strict" else name.replace("/", "\\"), content)
    assert total(books, pools=("p.xlsx", None)) == 1000


def test_a_whole_zip_that_is_no_workbook_is_not_waited_for(books):
    with zipfile.ZipFile(books.root / "p.xlsx", "w") as archive:
        archive.writestr("content.xml", "")
    assert "is whole, but is damaged" in refused(books, pools=("p.xlsx", None))
