"""Where each file goes in the project, so that next month's has an obvious place beside it."""

import re
from datetime import date
from pathlib import Path

from tieout.setup.kinds import Kind
from tieout.setup.layout import Layout
from tieout.setup.marks import Mark
from tieout.setup.months import ask_month, month_columns, month_of
from tieout.setup.questions import Ask
from tieout.setup.sheets import Sheet
from tieout_transforms.calendar import MONTHS, add_months
from tieout_transforms.problems import UsageError


def place(layout: Layout, period: str | None, ask: Ask) -> None:
    """Gives an input its path and its copies. `period` is the month that is being set up, if that
    is known yet."""
    folder = (
        "drivers/" + layout.key.partition(".")[2] if layout.kind is Kind.DRIVER else layout.kind
    )
    headers = [str(each) for each in layout.columns.values() if "{period}" in str(each)]
    if headers or "period" in layout.columns:
        by_month = month_columns(layout.sheet.columns)
        is_one_month = bool(headers) and len(by_month[headers[0]]) == 1
        is_added_to = is_one_month or (not headers and layout.kind is not Kind.RATES)
        _by_own_names(layout, folder, is_added_to=is_added_to or len(layout.sheets) > 1)
        return
    is_alone = len(layout.sheets) == 1
    months = [_month(layout, sheet, period if is_alone else None, ask) for sheet in layout.sheets]
    if all(months) and not (layout.is_pinned and is_alone):
        _by_month(layout, folder, list(map(str, months)))
    elif is_alone:
        _for_one_month(layout, folder, months[0])
    else:
        raise UsageError(
            f"{layout.sheets[months.index(None)].path} does not say which month it is for. Put the "
            "month in its name, as in tb-2026-11.csv."
        )


def _month(layout: Layout, sheet: Sheet, period: str | None, ask: Ask) -> str | None:
    """Returns the month of a file whose rows name none."""
    stated = None if layout.is_pinned else month_of(sheet)
    return stated or period or ask_month(ask, f"Which month is {sheet.path.name} for?")


def _by_month(layout: Layout, folder: str, months: list[str]) -> None:
    """Names each file for its month."""
    suffix, layout.months = _suffix(layout), months
    for month, sheet in zip(months, layout.sheets, strict=True):
        if months.count(month) > 1:
            raise UsageError(
                f"{sheet.path} and another file are both for {month}. Give one, and add the other "
                "to tieout.toml afterwards."
            )
        layout.copies[f"{folder}/{month}{sheet.path.suffix.lower()}"] = sheet.path
    layout.settings = {"path": f"{folder}/{{period}}{suffix}"} | layout.settings
    following = f"{folder}/{add_months(max(months), 1)}{layout.sheets[-1].path.suffix.lower()}"
    layout.next_month = f"Save next month's file as {following}."
    if layout.kind is Kind.DRIVER:
        layout.next_month = f"It serves until you add a later month's, such as {following}."


def _by_own_names(layout: Layout, folder: str, *, is_added_to: bool) -> None:
    """Keeps the names of files that name their own months."""
    for sheet in layout.sheets:
        if (name := f"{folder}/{_plain_name(sheet.path)}") in layout.copies:
            raise UsageError(
                f"Two files are called {sheet.path.name}. Rename one, or give it once."
            )
        layout.copies[name] = sheet.path
    path = f"{folder}/*{_suffix(layout)}" if is_added_to else next(iter(layout.copies))
    layout.settings = {"path": path} | layout.settings
    layout.next_month = (
        f"Add each new month's file to {folder}/, or replace a file with a longer one."
        if is_added_to
        else f"Each month, replace {path} with the newer file."
    )


def _for_one_month(layout: Layout, folder: str, month: str | None) -> None:
    """Places a file whose month is stated in the settings, or is left to be."""
    path = f"{folder}/{_plain_name(layout.sheet.path)}"
    layout.copies[path] = layout.sheet.path
    wanted = 'the month that the file is for, such as "2026-11"'
    layout.months = [month or MONTHS.of_day(date.today())]
    mark = Mark(wanted, {"period": layout.months[0]})
    layout.settings = {"path": path, "period": month or mark} | layout.settings
    layout.next_month = f"Each month, add the new file to {folder}/, and change `path` and `period`"
    layout.next_month += ", and the column or rows that are read." if layout.is_pinned else "."


def _suffix(layout: Layout) -> str:
    suffixes = {each.path.suffix.lower() for each in layout.sheets}
    return suffixes.pop() if len(suffixes) == 1 else ".*"


def _plain_name(path: Path) -> str:
    """Returns a file's name without what a path would take for a pattern, a variable or a hidden
    file."""
    stem = re.sub(r"[^\w. -]+", "-", path.stem).strip("_. -")
    return f"{stem or 'file'}{path.suffix.lower()}"
