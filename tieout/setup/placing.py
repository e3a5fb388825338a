"""Where each file goes in the project, so that next month's has an obvious place beside it."""

import re
from datetime import date
from pathlib import Path

from tieout.setup.input_draft import InputDraft
from tieout.setup.kinds import Kind
from tieout.setup.marks import Mark
from tieout.setup.months import ask_month, month_columns, month_of
from tieout.setup.questions import Ask
from tieout.setup.sheets import Sheet
from tieout_transforms.calendar import MONTHS, add_months
from tieout_transforms.problems import UsageError


def place_files(input_draft: InputDraft, period: str | None, ask: Ask) -> None:
    """Gives an input its path and its copies. `period` is the month that is being set up, if that
    is known yet."""
    folder = (
        "drivers/" + input_draft.key.partition(".")[2]
        if input_draft.kind is Kind.DRIVER
        else input_draft.kind
    )
    headers = [str(each) for each in input_draft.columns.values() if "{period}" in str(each)]
    if headers or "period" in input_draft.columns:
        by_month = month_columns(input_draft.sheet.columns)
        is_one_month = bool(headers) and len(by_month[headers[0]]) == 1
        is_added_to = is_one_month or (not headers and input_draft.kind is not Kind.RATES)
        _by_own_names(input_draft, folder, is_added_to=is_added_to or len(input_draft.sheets) > 1)
        return
    is_alone = len(input_draft.sheets) == 1
    months = [
        _month(input_draft, sheet, period if is_alone else None, ask)
        for sheet in input_draft.sheets
    ]
    if all(months) and not (input_draft.is_pinned and is_alone):
        _by_month(input_draft, folder, list(map(str, months)))
    elif is_alone:
        _for_one_month(input_draft, folder, months[0])
    else:
        raise UsageError(
            f"{input_draft.sheets[months.index(None)].path} does not say which month it is for. "
            "Put the month in its name, as in tb-2026-11.csv."
        )


def _month(input_draft: InputDraft, sheet: Sheet, period: str | None, ask: Ask) -> str | None:
    """Returns the month of a file whose rows name none."""
    stated = None if input_draft.is_pinned else month_of(sheet)
    return stated or period or ask_month(ask, f"Which month is {sheet.path.name} for?")


def _by_month(input_draft: InputDraft, folder: str, months: list[str]) -> None:
    """Names each file for its month."""
    suffix, input_draft.months = _suffix(input_draft), months
    for month, sheet in zip(months, input_draft.sheets, strict=True):
        if months.count(month) > 1:
            raise UsageError(
                f"{sheet.path} and another file are both for {month}. Give one, and add the other "
                "to tieout.toml afterwards."
            )
        input_draft.copies[f"{folder}/{month}{sheet.path.suffix.lower()}"] = sheet.path
    input_draft.settings = {"path": f"{folder}/{{period}}{suffix}"} | input_draft.settings
    following = f"{folder}/{add_months(max(months), 1)}{input_draft.sheets[-1].path.suffix.lower()}"
    input_draft.next_month = f"Save next month's file as {following}."
    if input_draft.kind is Kind.DRIVER:
        input_draft.next_month = f"It serves until you add a later month's, such as {following}."


def _by_own_names(input_draft: InputDraft, folder: str, *, is_added_to: bool) -> None:
    """Keeps the names of files that name their own months."""
    for sheet in input_draft.sheets:
        if (name := f"{folder}/{_plain_name(sheet.path)}") in input_draft.copies:
            raise UsageError(
                f"Two files are called {sheet.path.name}. Rename one, or give it once."
            )
        input_draft.copies[name] = sheet.path
    path = f"{folder}/*{_suffix(input_draft)}" if is_added_to else next(iter(input_draft.copies))
    input_draft.settings = {"path": path} | input_draft.settings
    input_draft.next_month = (
        f"Add each new month's file to {folder}/, or replace a file with a longer one."
        if is_added_to
        else f"Each month, replace {path} with the newer file."
    )


def _for_one_month(input_draft: InputDraft, folder: str, month: str | None) -> None:
    """Places a file whose month is stated in the settings, or is left to be."""
    path = f"{folder}/{_plain_name(input_draft.sheet.path)}"
    input_draft.copies[path] = input_draft.sheet.path
    wanted = 'the month that the file is for, such as "2026-11"'
    input_draft.months = [month or MONTHS.of_day(date.today())]
    mark = Mark(wanted, {"period": input_draft.months[0]})
    input_draft.settings = {"path": path, "period": month or mark} | input_draft.settings
    input_draft.next_month = (
        f"Each month, add the new file to {folder}/, and change `path` and `period`"
    )
    input_draft.next_month += (
        ", and the column or rows that are read." if input_draft.is_pinned else "."
    )


def _suffix(input_draft: InputDraft) -> str:
    suffixes = {each.path.suffix.lower() for each in input_draft.sheets}
    return suffixes.pop() if len(suffixes) == 1 else ".*"


def _plain_name(path: Path) -> str:
    """Returns a file's name without what a path would take for a pattern, a variable or a hidden
    file."""
    stem = re.sub(r"[^\w. -]+", "-", path.stem).strip("_. -")
    return f"{stem or 'file'}{path.suffix.lower()}"
