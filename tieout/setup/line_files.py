"""Works out how to read the files that say who is charged: drivers, and a model's allocations."""

import re
from collections import Counter
from collections.abc import Sequence

from tieout.reading.tables.header import nearly_named
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.text import as_table
from tieout.setup import header_words as words
from tieout.setup.amounts import names_one_month
from tieout.setup.header_words import words_of
from tieout.setup.input_draft import (
    ColumnsOption,
    InputDraft,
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


def configure_model(input_draft: InputDraft, ask: Ask) -> list[str]:
    """Works out a model's columns, and returns the project's dimensions: `unit`, and any further
    column that tells lines apart."""
    sheet, file = input_draft.sheet, input_draft.file
    pools = sheet.called(*words.POOL) or sheet.texts
    choose_column(input_draft, "pool", f"Which column of {file} names the pool?", pools, ask)
    _choose_unit(input_draft, ask)
    choose_period_column(input_draft, sheet.dates, ask)
    spare = [each for each in input_draft.unread if not each.is_called(words.OF_A_LINE)]
    figures = [each for each in spare if each in sheet.figures]
    prompt = f"Which column of {file} has what each unit should bear?"
    choose_column(
        input_draft, "amount", prompt, sheet.called("amount", among=figures) or figures, ask
    )
    for column in sheet.called(words.VERSION, among=spare):
        choose_rows(input_draft, column, ask)
    dimensions = ["unit"]
    for column in (each for each in spare if each.has_text and each.header):
        line = list(filter(None, map(input_draft.column, ["period", "pool", *dimensions])))
        if distinct_rows(*line, column) > distinct_rows(*line) and not column.is_called(
            words.VERSION
        ):
            dimensions.append(name := column.words.replace(" ", "_"))
            input_draft.read(name, column)
    input_draft.what = "a model's allocations"
    return dimensions


def gives_shares(model: InputDraft) -> bool:
    """Returns whether a model's figures are headed as shares, and so are no amounts of money."""
    return bool(re.fullmatch(words.SHARE, words_of(str(model.columns["amount"]))))


def configure_driver(input_draft: InputDraft, dimensions: Sequence[str], ask: Ask) -> None:
    sheet = input_draft.sheet
    require_keys_in_rows(input_draft, "unit", words.UNIT)
    for name in dimensions[1:]:
        for column in sheet.called(re.escape(name.replace("_", " ")))[:1]:
            input_draft.read(name, column)
    _choose_unit(input_draft, ask)
    dates = [c for c in sheet.dates if not c.is_called(words.OF_A_PERSON, words.LEAVING)]
    of_people = _lists_people(input_draft)
    if not month_columns(sheet.figures):
        # A person's dates are seldom the table's, so there only a sure header counts.
        choose_period_column(
            input_draft, sheet.called(*words.PERIOD[:2], among=dates) if of_people else dates, ask
        )
    _choose_value(input_draft, of_people, ask)
    is_counted = "value" not in input_draft.columns
    input_draft.what = "a staff list, counted by unit" if is_counted else "a driver"
    asked = _choose_rows(input_draft, of_people, ask)
    line = list(filter(None, map(input_draft.column, ["period", *dimensions])))
    if not is_counted and _has_repeats(line):
        _choose_aggregate(input_draft, line, asked, of_people, ask)
    ignore_namesakes(input_draft, ["period", "currency", "value"])
    input_draft.ignore(c for c in input_draft.unread if c.has_dates and c not in dates)
    if of_people:
        input_draft.ignore(
            c for c in input_draft.unread if nearly_named(c.header, ["period", "min", "max"])
        )


def _choose_unit(input_draft: InputDraft, ask: Ask) -> None:
    sheet, unread = input_draft.sheet, input_draft.unread
    keys = [each for each in unread if not each.has_dates]
    named = sheet.called("unit", among=keys) or sheet.called(*words.UNIT[:2], among=keys)
    named = [c for c in named if not (c.has_figures and c.is_called(words.STAFF, words.MONEY))]
    texts = [each for each in unread if each.has_text]
    likely = named or list(dict.fromkeys([*sheet.called(*words.UNIT, among=keys), *texts])) or keys
    choose_column(
        input_draft, "unit", f"Which column of {input_draft.file} says who is charged?", likely, ask
    )


def _lists_people(input_draft: InputDraft) -> bool:
    """Returns whether it seems to have a row for each person, and not one for each unit."""
    sheet, unit = input_draft.sheet, input_draft.column("unit")
    personal = sheet.called(words.PERSON, among=input_draft.unread)
    return bool(unit and _has_repeats([unit])) and any(
        not (each.has_figures and each.is_called(words.STAFF)) for each in personal
    )


def _choose_value(input_draft: InputDraft, of_people: bool, ask: Ask) -> None:
    """Reads `value`, or has the rows counted. A staff list is counted unless it has a column such
    as FTE, or other figures that may be what it is given for."""
    sheet = input_draft.sheet
    flags = [c for c in sheet.called(words.STATUS) if of_people and set(c.values) <= {"0", "1"}]
    flags = [each for each in flags if not each.is_called(words.STAFF)]
    figures = [each for each in input_draft.unread if each in sheet.figures and each not in flags]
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
    question = Question("value_column", f"What in {input_draft.file} are costs to be shared by?")
    # Such a column may be empty or in words, as when its formulas were never calculated.
    is_meant = any(
        c.is_called(words.STAFF, words.MEASURE) and not c.is_called(words.PERSON)
        for c in input_draft.unread
    )
    if of_people and not options and not is_meant:
        input_draft.add(aggregate="count")
    elif of_people or not options:
        chosen = choice(ask, question, [("the number of rows, as a headcount", {}), *options])
        if chosen is None:
            remedy = 'To share by a column, name it as `value` in `columns`, and write "sum"'
            wanted = f'"count" to share by the number of rows. {remedy}'
            input_draft.add(aggregate=Mark(wanted, {"aggregate": "count"}))
        else:
            input_draft.add(**({"columns": dict(chosen)} if chosen else {"aggregate": "count"}))
    elif len(options) == 1:
        input_draft.add(columns=dict(options[0][1]))
    else:
        choose_columns(input_draft, question, options, ask)
    input_draft.is_pinned |= names_one_month(input_draft.columns.get("value", ""))


def _choose_rows(input_draft: InputDraft, of_people: bool, ask: Ask) -> list[Column]:
    """Asks about the columns that may mark rows which do not count, and gives those columns."""
    sheet = input_draft.sheet
    unread = [c for c in input_draft.unread if c not in sheet.figures or len(c.values) == 2]
    statuses = [c for c in sheet.called(words.STATUS, among=unread) if "marital" not in c.words]
    # A status in words comes first, and its answer may settle its code and the leavers too.
    statuses.sort(key=lambda each: each.has_figures)
    asked = [each for each in statuses if len(each.values) <= _FEW_STATUSES]
    asked += sheet.called(words.VERSION, among=unread)
    asked += [] if "period" in input_draft.columns else sheet.called(words.TIME, among=unread)
    for column in asked:
        choose_rows(input_draft, column, ask)
    if of_people or "value" not in input_draft.columns:
        for column in sheet.called(words.LEAVING, among=sheet.dates):
            if input_draft.values_left(column):
                _choose_leavers(input_draft, column, ask)
    return asked


def _choose_leavers(input_draft: InputDraft, column: Column, ask: Ask) -> None:
    # A date has a digit, and a word for "none" has not.
    rules = [{column.header: f"*{digit}*"} for digit in "12"]
    about = f"Some people in {input_draft.file} have a date in {column}."
    options = [("Leave them out", {"ignore_rows": rules}), ("Count them", {})]
    chosen = choice(ask, Question("leavers", "Do they count?", about), options)
    if chosen is None:
        setting = f"ignore_rows = [{', '.join(map(as_table, rules))}]"
        add_question(
            input_draft.settings, f"{about} Delete this line if they count, or write {setting}", {}
        )
    else:
        input_draft.add(**chosen)


def _choose_aggregate(
    input_draft: InputDraft,
    line: Sequence[Column],
    asked: Sequence[Column],
    of_people: bool,
    ask: Ask,
) -> None:
    """Sums a unit's rows if they are its people or its sites.

    Otherwise it asks, since they may be one figure given several times.
    """
    parts = input_draft.sheet.called(words.PART_OF_A_UNIT, among=input_draft.unread)
    if not _has_repeats([*line, *asked, *parts]) or (
        of_people and "period" not in input_draft.columns
    ):
        input_draft.add(aggregate="sum")
        return
    differing = [
        c.name
        for c in input_draft.unread
        if not c.has_figures and distinct_rows(*line, c) > distinct_rows(*line)
    ]
    about = f"{input_draft.file} has several rows for a unit"
    about += f", which differ in {join_names(differing)}." if differing else "."
    options = [("their sum", "sum"), ("their mean", "mean")]
    options += [("the latest", "last")] if "period" in input_draft.columns else []
    chosen = choice(ask, Question("aggregate", "What is the unit's figure?", about), options)
    ways = " or ".join(f'"{way}"' for _, way in options)
    input_draft.add(aggregate=chosen or Mark(f"{ways}. {about}", {"aggregate": "sum"}))


def _has_repeats(columns: Sequence[Column]) -> bool:
    rows = Counter(zip(*(each.cells for each in columns), strict=True))
    return any(count > 1 and any(row) for row, count in rows.items())
