"""One input of the project that is being written, and the choices that every kind of input has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tieout.reading.cells.dates import periods_of
from tieout.reading.errors import UnreadableFile
from tieout.reading.text import as_setting, as_table, folded
from tieout.setup import header_words as words
from tieout.setup.kinds import Kind
from tieout.setup.marks import Mark, Settings, add_question, for_trial, merged
from tieout.setup.questions import Ask, BadAnswer, Question, answer, choice, position
from tieout.setup.sheets import ANY_FILE, Column, Sheet
from tieout_transforms.exact import keys
from tieout_transforms.problems import join_names

ColumnsOption = tuple[str, Mapping[str, str | int]]
"""One way to read a file: its label, and its entries of `columns`."""

_MOST_VALUES = 40


@dataclass
class InputDraft:
    """How the files of one input are to be read, and where they go in the project."""

    kind: Kind
    sheets: list[Sheet]
    """A sheet for each of its files. They have the same columns."""
    key: str
    """The input's name, or `drivers.NAME`."""
    what: str = ""
    """What it was found to be, in a few words."""
    settings: Settings = field(default_factory=dict)
    is_pinned: bool = False
    """Whether the settings pick one month's column or rows, and so cannot serve the next."""
    account_names: Column | None = None
    asked: set[str] = field(default_factory=set)
    """The messages of the problems that have been put to the user."""
    copies: dict[str, Path] = field(default_factory=dict)
    """By its path in the project, each of the user's files."""
    months: list[str] = field(default_factory=list)
    """The months that its path or its settings give the files."""
    next_month: str = ""
    """A sentence that says where the next file goes."""

    @property
    def sheet(self) -> Sheet:
        return self.sheets[0]

    @property
    def file(self) -> str:
        return self.sheet.path.name

    @property
    def columns(self) -> dict[str, str | int]:
        """By our name, where each column is, or is taken to be until the user says."""
        return dict(for_trial(self.settings).get("columns", {}))

    @property
    def unread(self) -> list[Column]:
        read = self.columns.values()
        return [each for each in self.sheet.columns if each.where not in read]

    def column(self, name: str) -> Column | None:
        """Returns the file's column that is read as one of ours."""
        return next((c for c in self.sheet.columns if c.where == self.columns.get(name)), None)

    def values_left(self, column: Column) -> list[str]:
        """Returns a column's values in the rows that `ignore_rows` does not take so far."""
        cells = {each.header: each.cells for each in self.sheet.columns}
        rules = [pair for rule in self.settings.get("ignore_rows", []) for pair in rule.items()]
        taken = {
            header: {cell for cell in set(cells[header]) if keys.matches(cell, patterns)}
            for header in dict(rules)
            for patterns in [[pattern for own, pattern in rules if own == header]]
        }
        left = {
            cell
            for row, cell in enumerate(column.cells)
            if not any(cells[header][row] in own for header, own in taken.items())
        }
        return [each for each in column.values if each in left]

    def add(self, **settings: Any) -> None:
        self.settings = merged(self.settings, settings)

    def read(self, name: str, column: Column) -> None:
        self.add(columns={name: column.where})

    def ignore(self, columns: Iterable[Column]) -> None:
        if names := [each.name for each in columns]:
            self.add(ignore_columns=list(dict.fromkeys(names)))


def choose_columns(
    input_draft: InputDraft, question: Question, options: Sequence[ColumnsOption], ask: Ask
) -> None:
    """Reads the columns that the user picks, or else marks the choice."""
    if chosen := choice(ask, question, options):
        input_draft.add(columns=dict(chosen))
        return
    written = " or ".join(
        ", ".join(f"{name} = {_as_toml(where)}" for name, where in columns.items())
        for _, columns in options
    )
    wanted = f"{question.prompt} Replace this line with {written}"
    input_draft.add(columns={next(iter(options[0][1])): Mark(wanted, options[0][1])})


def choose_column(
    input_draft: InputDraft, name: str, prompt: str, columns: Sequence[Column], ask: Ask
) -> None:
    """Chooses the file's column for one of ours. It asks only if there are several candidates."""
    if not columns:
        raise UnreadableFile(
            f"{input_draft.sheet.path} has no column that could hold the {name}. Check that it is "
            "the right file, and that its first rows are a header and its figures.",
            "column_missing",
        )
    if len(columns) == 1:
        input_draft.read(name, columns[0])
    else:
        options = [(str(each), {name: each.where}) for each in columns]
        choose_columns(input_draft, Question(f"{name}_column", prompt), options, ask)


def require_keys_in_rows(input_draft: InputDraft, key: str, headers: Sequence[str]) -> None:
    """Refuses a table that has a row for each date and a column for each account or unit. None of
    its columns of figures could rightly be chosen as the keys."""
    sheet = input_draft.sheet
    if (
        sheet.texts
        or len(sheet.figures) < 2
        or sheet.called(
            *headers, words.IDENTIFIER, among=[c for c in sheet.columns if not c.has_dates]
        )
    ):
        return
    if any(1 < len(each.values) == len(list(filter(None, each.cells))) for each in sheet.dates):
        raise UnreadableFile(
            f"{sheet.path} seems to have a row for each period and a column for each {key}, which "
            f"cannot be read. Transpose it, so that each {key} has a row and each month a column.",
            "column_missing",
        )


def choose_period_column(input_draft: InputDraft, dates: Sequence[Column], ask: Ask) -> None:
    """Reads the rows' periods from one of these columns. It asks only if they disagree."""
    sheet = input_draft.sheet
    starts = [each for each in dates if not each.is_called(words.END)] or dates
    ranked = list(dict.fromkeys([*sheet.called(*words.PERIOD, among=starts), *starts]))
    if not ranked:
        return
    if sheet.is_whole and len({_months(each) for each in ranked}) == 1:
        ranked = ranked[:1]
    prompt = f"Which column of {input_draft.file} says what month a row belongs to?"
    choose_column(input_draft, "period", prompt, ranked, ask)


def choose_rows(input_draft: InputDraft, column: Column, ask: Ask) -> None:
    """Asks which values of a column count, where adding up all of its rows may be wrong."""
    values = sorted(input_draft.values_left(column))
    if len(values) < 2 or not isinstance(column.where, str):
        return
    # Among numbered choices, 1 could mean the first or the value 1.
    are_numbers = any(map(str.isdecimal, values))

    def value(typed: str) -> str:
        if are_numbers and typed not in values:
            raise BadAnswer(f"No row has {typed}.")
        return typed if are_numbers else values[position(typed, values)]

    def left_out(typed: str) -> list[str]:
        if typed.lower() == "all":
            return []
        kept = list(map(value, typed.replace(",", " ").split()))
        others = [each for each in values if each not in kept]
        if not kept or any(keys.matches(each, others) for each in kept):
            raise BadAnswer("No pattern of ignore_rows takes just the others. Type all, or Enter.")
        return others

    about = (
        f"The rows of {input_draft.file} differ in {column.name}: "
        f"{join_names(values, _MOST_VALUES)}."
    )
    prompt = f"Which rows count? Type their {'values' if are_numbers else 'numbers'}, or all"
    question = Question("rows", prompt, about, choices=() if are_numbers else values)
    others = answer(ask, question, left_out)
    if others is None:
        rule = as_table({column.header: values[0]})
        remedy = f"Delete this line if all count, or leave some out, as in ignore_rows = [{rule}]"
        add_question(input_draft.settings, f"{about} {remedy}", {})
    elif others:
        input_draft.add(ignore_rows=[{column.header: each} for each in others])
    input_draft.is_pinned |= others != [] and column.is_called(words.TIME)


def ignore_namesakes(input_draft: InputDraft, names: Iterable[str]) -> None:
    """Passes over the unread columns that have one of our names, and so would be read."""
    folds = {folded(name) for name in names if name not in input_draft.columns}
    input_draft.ignore(each for each in input_draft.unread if folded(each.header) in folds)


def _months(column: Column) -> tuple[str | None, ...]:
    """Returns each row's month, or its cell where that cannot be told yet."""
    read = zip(column.values, periods_of(column.values, ANY_FILE), strict=True)
    months = {cell: month if isinstance(month, str) else cell for cell, month in read}
    return tuple(map(months.get, column.cells))


def _as_toml(where: str | int) -> str:
    return as_setting(where) if isinstance(where, str) else str(where)
