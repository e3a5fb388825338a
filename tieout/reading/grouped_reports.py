"""Ledger reports whose accounts have no column of their own, put into one."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from tieout.reading.cells import Cells, Column, Header, UnreadableFile, as_list, quoted
from tieout.reading.months import readings_of
from tieout.reading.repeats import is_carried
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import key_of
from tieout.reading.total_labels import reads_as_total

_LAST_YEAR = 2100


def unindented(columns: Mapping[int, Column], header: Header) -> dict[int, Column]:
    """The same columns, with accounts that are indented across several of them put into one.

    Such columns stand beside the accounts', have no header, and share no row with it.
    """
    (own,) = header.found.get("account", [None])
    if own is None:
        return dict(columns)
    ours = {at for positions in header.found.values() for at in positions}
    block = [own]
    for step in (-1, 1):
        at = own + step
        while at in columns and at not in ours and not header.names[at]:
            block, at = [*block, at], at + step
    if len(block) == 1:
        return dict(columns)
    lists = (as_list(columns[at]) for at in block)
    filled = [[cell for cell in row if key_of(cell)] for row in zip(*lists, strict=True)]
    if any(len(cells) > 1 for cells in filled):
        return dict(columns)
    rest = {at: column for at, column in columns.items() if at not in block}
    return rest | {own: [cells[0] if cells else None for cells in filled]}


def under_headings(cells: Cells, layout: InputShape) -> Cells:
    """A list of entries whose date column also has each account, alone on a row above its entries,
    as Xero prints it. Any other text there is a total, or else is refused as no date."""
    found = cells.header.found
    if not layout.source.accounts or found.get("account", []) != found.get("period"):
        return cells
    own = [column for name, column in cells.columns.items() if found[name] != found["period"]]
    rest = zip(*map(as_list, [*own, *cells.others.values()]), strict=True)
    dates = as_list(cells.columns["period"]).copy()
    worded = {cell: _words(cell, layout) for cell in set(dates)}
    accounts: list[object] = [None] * len(dates)
    skipped, heading = list[int](), None
    unclosed: dict[str | None, int] = {}  # each heading that has had entries, with the first
    for at, (cell, beside) in enumerate(zip(dates, rest, strict=True)):
        words, is_alone = worded[cell], not any(map(key_of, beside))
        is_balance = words and is_carried(words)
        if is_balance and layout.source.figures == "movement":
            skipped.append(at)
        elif words and is_alone and not is_balance:
            heading = words
            skipped.append(at)
        elif words and reads_as_total(words):
            _refuse_interrupted(cells, words, unclosed)
            heading, unclosed = None, {}
        elif key_of(cell) or not is_alone:
            accounts[at] = heading
            unclosed.setdefault(heading, at)
            continue
        accounts[at], dates[at] = words, None
    columns = {**cells.columns, "account": accounts, "period": dates}
    return replace(cells, columns=columns, skipped=skipped)


def _refuse_interrupted(cells: Cells, total: str, unclosed: dict[str | None, int]) -> None:
    """A page's title among an account's entries would take the rest of them for its own."""
    for account, intruder in pairwise(unclosed):
        if account and account.casefold() in total.casefold():
            raise UnreadableFile(
                f"{cells.label}, row {cells.rows[unclosed[intruder]]}: the entry stands under "
                f"{quoted(intruder)}, and before {quoted(total)}. Delete that heading, if it is "
                "no account."
            )


def _words(cell: object, layout: InputShape) -> str | None:
    """A cell's text, unless it is a day. An account such as 6100-10-01 is none."""
    days, text = readings_of(cell, layout, exact=True), key_of(cell)
    is_day = not isinstance(days, dict) or any(day.year < _LAST_YEAR for day in days.values())
    return text if isinstance(text, str) and not is_day else None
