"""Gives the accounts a column of their own, in ledger reports that print them as headings or indent
them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from tieout.reading.cells.columns import Column, as_list
from tieout.reading.cells.dates import DATE_IN_TEXT, is_plausible, readings_of
from tieout.reading.cells.keys import key_of
from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import Header, spare_columns
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.total_labels import carried_words, reads_as_total
from tieout.reading.text import as_setting, quoted
from tieout_transforms.exact import keys

_PAGE = re.compile(
    r"(?!\d{3}).*\bpage:? \d+\b.*|\W*(cont(inued|'d)?( on next page)?|\d\d? of \d+)\W*"
)
_NOT_ALONE = (
    "An account's heading stands alone on its row: add the other cells' columns to ignore_columns, "
    "or empty them."
)


IsPooled = Callable[[str], bool]
"""Whether a pool's pattern matches an account."""


@dataclass
class _Group:
    """A heading, and what stands below it."""

    heading: str | None = None
    row: int = 0
    entries: int = 0
    total: str = ""
    """The label of the total that ends it, if one does."""

    def is_named_in(self, words: str) -> bool:
        return self.heading is not None and self.heading.casefold() in words.casefold()

    def goes_on_as(self, words: str) -> bool:
        return self.is_named_in(words) and "continued" in words.casefold()

    @property
    def is_closed(self) -> bool:
        return self.is_named_in(self.total)


def unindented(columns: Mapping[int, Column], header: Header) -> dict[int, Column]:
    """Returns the same columns, with accounts that are indented across several of them put into
    one.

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


def under_headings(raw: RawTable, spec: InputSpec, is_pooled: IsPooled) -> RawTable:
    """Returns a list of entries whose date column also has each account, alone on a row above its
    entries, as Xero prints it.

    Other text there is a title, a balance or a total, or else is refused.
    """
    header, found = raw.header, raw.header.found
    if found.get("account", []) != found.get("period"):
        return raw
    own = [column for name, column in raw.columns.items() if found[name] != found["period"]]
    further = [raw.others[at] for at in spare_columns(spec, header) if at in raw.others]
    rest = zip(*map(as_list, [*own, *further]), strict=True)
    dates = as_list(raw.columns["period"]).copy()
    worded = {cell: _words(cell, spec) for cell in set(dates)}
    titles = [cell for row in header.titles for cell in row if cell]
    accounts: list[object] = [None] * len(dates)
    headings, balances, groups = list[int](), list[int](), [_Group()]
    misaligned = dict(raw.misaligned)
    for at, (cell, beside) in enumerate(zip(dates, rest, strict=True)):
        words, is_alone, group = worded[cell], not any(map(key_of, beside)), groups[-1]
        is_balance = _is_balance(words)
        if is_balance and spec.options.figures == "movement":
            balances.append(at)
        elif words and is_alone and not is_balance:
            headings.append(at)
            if not (_is_title(words, titles, spec, is_pooled) or group.goes_on_as(words)):
                groups.append(_Group(words, int(raw.rows[at])))
        elif words and reads_as_total(words):
            group.total = words
            groups.append(_Group())
        elif key_of(cell) or not is_alone:
            accounts[at], group.entries = group.heading, group.entries + 1
            if words and not any(map(key_of, beside[: len(own)])):
                misaligned[at] = f"{quoted(words)} is no date. {_NOT_ALONE}"
            continue
        accounts[at], dates[at] = words, None
    _refuse_false_headings(raw.label, groups, spec, is_pooled)
    columns = {**raw.columns, "account": accounts, "period": dates}
    return replace(
        raw, columns=columns, headings=headings, balances=balances, misaligned=misaligned
    )


def is_page_mark(text: str) -> bool:
    """Returns whether a line only numbers or continues a page."""
    return _PAGE.fullmatch(text.casefold()) is not None


def _is_balance(words: str | None) -> bool:
    """Returns whether a cell says only that its row is a balance, with or without the date."""
    start = carried_words(words or "")
    return bool(words and start and not re.search(r"[^\W\d]{4}", words.removeprefix(start)))


def _words(cell: object, spec: InputSpec) -> str | None:
    """Returns a cell's text, unless it is a day."""
    days, text = readings_of(cell, spec, exact=True), key_of(cell)
    is_day = not isinstance(days, dict) or is_plausible(days)
    return text if isinstance(text, str) and not is_day else None


def _is_title(words: str, titles: list[str], spec: InputSpec, is_pooled: IsPooled) -> bool:
    """Returns whether text among an account's entries is a page's header or footer, or a month's
    subheading."""
    month = DATE_IN_TEXT.fullmatch(words.casefold())
    usual = words in titles or is_page_mark(words) or (month and month["year"])
    stated = keys.matches(words, spec.options.ignore_titles)
    return stated or bool(usual and not is_pooled(words))


def _refuse_false_headings(
    label: str, groups: list[_Group], spec: InputSpec, is_pooled: IsPooled
) -> None:
    """Refuses text among an account's entries that would be taken for a new account, and take the
    entries below it."""
    source, cut = spec.options, None  # the last account of a pool, unless a total has ended it
    have_totals = any(each.is_closed for each in groups if each.entries)
    ignored = [each for each in source.ignore_rows if isinstance(each, str)]
    named = set(chain(source.ignore_accounts, *source.accounts.values()))
    for group in groups:
        heading, is_pooled_account, doubt = (
            group.heading,
            bool(group.heading and is_pooled(group.heading)),
            None,
        )
        if heading and group.entries and heading not in named:
            if keys.matches(heading, ignored):
                doubt = "is in ignore_rows, which would leave out the entries below it too"
            elif have_totals and group.total and not group.is_closed:
                doubt = f"heads entries whose total is {quoted(group.total)}"
            elif cut and not (is_pooled_account or group.is_closed or re.match(r"\d{3}", heading)):
                doubt = f"is in no pool, and may only interrupt the entries of {quoted(cut)}"
        if heading and doubt:
            name = as_setting(heading)
            raise UnreadableFile(
                f"{label}, row {group.row}: {quoted(heading)} {doubt}. In {spec.table}, set "
                f"ignore_titles = [{name}] if it is no account. If it is one, put {name} among a "
                "pool's accounts or in ignore_accounts.",
                "heading_unclear",
            )
        if is_pooled_account or group.entries or group.total:
            cut = heading if is_pooled_account and not group.total else None
