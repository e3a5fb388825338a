"""Lays out the files that say who is charged: drivers, and a model's allocations."""

import re
from collections import Counter
from collections.abc import Sequence

from tieout.reading.tables.header import nearly_named
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.text import as_table
from tieout.setup import header_words as words
from tieout.setup.amounts import names_one_month
from tieout.setup.header_words import words_of
from tieout.setup.layout import (
    ColumnsOption,
    Layout,
    choose_column,
    choose_columns,
    choose_period_column,
    choose_rows,
    ignore_namesakes,
    require_keys_in_rows,
)
from tieout.setup.marks import Mark, add_question
from tieout.setup.months import month_columns
from tieout.setup.questions import Ask, Question, choice
from tieout.setup.sheets import Column, distinct_rows
from tieout_transforms.problems import join_names

_FEW_STATUSES = 12


def lay_out_model(layout: Layout, ask: Ask) -> list[str]:
    """Gives the project's dimensions: `unit`, and any further column that tells lines apart."""
    sheet, file = layout.sheet, layout.file
    pools = sheet.called(*words.POOL) or sheet.texts
    choose_column(layout, "pool", f"Which column of {file} names the pool?", pools, ask)
    _choose_unit(layout, ask)
    choose_period_column(layout, sheet.dates, ask)
    spare = [each for each in layout.unread if not each.is_called(words.OF_A_LINE)]
    figures = [each for each in spare if each in sheet.figures]
    prompt = f"Which column of {file} has what each unit should bear?"
    choose_column(layout, "amount", prompt, sheet.called("amount", among=figures) or figures, ask)
    for column in sheet.called(words.VERSION, among=spare):
        choose_rows(layout, column, ask)
    dimensions = ["unit"]
    for column in (each for each in spare if each.has_text and each.header):
        line = list(filter(None, map(layout.column, ["period", "pool", *dimensions])))
        if distinct_rows(*line, column) > distinct_rows(*line) and not column.is_called(
            words.VERSION
        ):
            dimensions.append(name := column.words.replace(" ", "_"))
            layout.read(name, column)
    layout.what = "a model's allocations"
    return dimensions


def gives_shares(model: Layout) -> bool:
    """Returns whether a model's figures are headed as shares, and so are no amounts of money."""
    return bool(re.fullmatch(words.SHARE, words_of(str(model.columns["amount"]))))


def lay_out_driver(layout: Layout, dimensions: Sequence[str], ask: Ask) -> None:
    sheet = layout.sheet
    require_keys_in_rows(layout, "unit", words.UNIT)
    for name in dimensions[1:]:
        for column in sheet.called(re.escape(name.replace("_", " ")))[:1]:
            layout.read(name, column)
    _choose_unit(layout, ask)
    dates = [c for c in sheet.dates if not c.is_called(words.OF_A_PERSON, words.LEAVING)]
    of_people = _lists_people(layout)
    if not month_columns(sheet.figures):
        # A person's dates are seldom the table's, so there only a sure header counts.
        choose_period_column(
            layout, sheet.called(*words.PERIOD[:2], among=dates) if of_people else dates, ask
        )
    _choose_value(layout, of_people, ask)
    is_counted = "value" not in layout.columns
    layout.what = "a staff list, counted by unit" if is_counted else "a driver"
    asked = _choose_rows(layout, of_people, ask)
    line = list(filter(None, map(layout.column, ["period", *dimensions])))
    if not is_counted and _has_repeats(line):
        _choose_aggregate(layout, line, asked, of_people, ask)
    ignore_namesakes(layout, ["period", "currency", "value"])
    layout.ignore(c for c in layout.unread if c.has_dates and c not in dates)
    if of_people:
        layout.ignore(c for c in layout.unread if nearly_named(c.header, ["period", "min", "max"]))


def _choose_unit(layout: Layout, ask: Ask) -> None:
    sheet, unread = layout.sheet, layout.unread
    keys = [each for each in unread if not each.has_dates]
    named = sheet.called("unit", among=keys) or sheet.called(*words.UNIT[:2], among=keys)
    named = [c for c in named if not (c.has_figures and c.is_called(words.STAFF, words.MONEY))]
    texts = [each for each in unread if each.has_text]
    likely = named or list(dict.fromkeys([*sheet.called(*words.UNIT, among=keys), *texts])) or keys
    choose_column(
        layout, "unit", f"Which column of {layout.file} says who is charged?", likely, ask
    )


def _lists_people(layout: Layout) -> bool:
    """Returns whether it seems to have a row for each person, and not one for each unit."""
    sheet, unit = layout.sheet, layout.column("unit")
    personal = sheet.called(words.PERSON, among=layout.unread)
    return bool(unit and _has_repeats([unit])) and any(
        not (each.has_figures and each.is_called(words.STAFF)) for each in personal
    )


def _choose_value(layout: Layout, of_people: bool, ask: Ask) -> None:
    """Reads `value`, or has the rows counted. A staff list is counted unless it has a column such
    as FTE, or other figures that may be what it is given for."""
    sheet = layout.sheet
    flags = [c for c in sheet.called(words.STATUS) if of_people and set(c.values) <= {"0", "1"}]
    flags = [each for each in flags if not each.is_called(words.STAFF)]
    figures = [each for each in layout.unread if each in sheet.figures and each not in flags]
    by_month = month_columns(figures)
    monthly = [each for own in by_month.values() for each in own]
    single = [
        each
        for each in [*sheet.called(words.STAFF, words.MEASURE, among=figures), *figures]
        if each not in monthly and not (len(monthly) > 1 and reads_as_total(each.header))
    ]
    options: list[ColumnsOption] = [
        *(
            (f"a column for each month, such as {own[0]}", {"value": h})
            for h, own in by_month.items()
        ),
        *((str(each), {"value": each.where}) for each in dict.fromkeys(single)),
    ]
    question = Question("value_column", f"What in {layout.file} are costs to be shared by?")
    # Such a column may be empty or in words, as when its formulas were never calculated.
    is_meant = any(
        c.is_called(words.STAFF, words.MEASURE) and not c.is_called(words.PERSON)
        for c in layout.unread
    )
    if of_people and not options and not is_meant:
        layout.add(aggregate="count")
    elif of_people or not options:
        chosen = choice(ask, question, [("the number of rows, as a headcount", {}), *options])
        if chosen is None:
            remedy = 'To share by a column, name it as `value` in `columns`, and write "sum"'
            wanted = f'"count" to share by the number of rows. {remedy}'
            layout.add(aggregate=Mark(wanted, {"aggregate": "count"}))
        else:
            layout.add(**({"columns": dict(chosen)} if chosen else {"aggregate": "count"}))
    elif len(options) == 1:
        layout.add(columns=dict(options[0][1]))
    else:
        choose_columns(layout, question, options, ask)
    layout.is_pinned |= names_one_month(layout.columns.get("value", ""))


def _choose_rows(layout: Layout, of_people: bool, ask: Ask) -> list[Column]:
    """Asks about the columns that may mark rows which do not count, and gives those columns."""
    sheet = layout.sheet
    unread = [c for c in layout.unread if c not in sheet.figures or len(c.values) == 2]
    statuses = [c for c in sheet.called(words.STATUS, among=unread) if "marital" not in c.words]
    # A status in words comes first, and its answer may settle its code and the leavers too.
    statuses.sort(key=lambda each: each.has_figures)
    asked = [each for each in statuses if len(each.values) <= _FEW_STATUSES]
    asked += sheet.called(words.VERSION, among=unread)
    asked += [] if "period" in layout.columns else sheet.called(words.TIME, among=unread)
    for column in asked:
        choose_rows(layout, column, ask)
    if of_people or "value" not in layout.columns:
        for column in sheet.called(words.LEAVING, among=sheet.dates):
            if layout.values_left(column):
                _choose_leavers(layout, column, ask)
    return asked


def _choose_leavers(layout: Layout, column: Column, ask: Ask) -> None:
    # A date has a digit, and a word for "none" has not.
    rules = [{column.header: f"*{digit}*"} for digit in "12"]
    about = f"Some people in {layout.file} have a date in {column}."
    options = [("Leave them out", {"ignore_rows": rules}), ("Count them", {})]
    chosen = choice(ask, Question("leavers", "Do they count?", about), options)
    if chosen is None:
        setting = f"ignore_rows = [{', '.join(map(as_table, rules))}]"
        add_question(
            layout.settings, f"{about} Delete this line if they count, or write {setting}", {}
        )
    else:
        layout.add(**chosen)


def _choose_aggregate(
    layout: Layout, line: Sequence[Column], asked: Sequence[Column], of_people: bool, ask: Ask
) -> None:
    """Adds a unit's rows if they are its people or its sites. Any others may be one figure given
    several times."""
    parts = layout.sheet.called(words.PART_OF_A_UNIT, among=layout.unread)
    if not _has_repeats([*line, *asked, *parts]) or (of_people and "period" not in layout.columns):
        layout.add(aggregate="sum")
        return
    differing = [
        c.name
        for c in layout.unread
        if not c.has_figures and distinct_rows(*line, c) > distinct_rows(*line)
    ]
    about = f"{layout.file} has several rows for a unit"
    about += f", which differ in {join_names(differing)}." if differing else "."
    options = [("their sum", "sum"), ("their mean", "mean")]
    options += [("the latest", "last")] if "period" in layout.columns else []
    chosen = choice(ask, Question("aggregate", "What is the unit's figure?", about), options)
    ways = " or ".join(f'"{way}"' for _, way in options)
    layout.add(aggregate=chosen or Mark(f"{ways}. {about}", {"aggregate": "sum"}))


def _has_repeats(columns: Sequence[Column]) -> bool:
    rows = Counter(zip(*(each.cells for each in columns), strict=True))
    return any(count > 1 and any(row) for row, count in rows.items())
