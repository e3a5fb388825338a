"""The draft as the text of a project file, with comments that say what was concluded."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from tieout.project.validation import FILL_IN
from tieout.setup.draft import Balance, Draft
from tieout.setup.input_draft import InputDraft
from tieout.setup.kinds import Kind
from tieout.setup.marks import Mark, has_marks
from tieout.setup.pools import shown
from tieout.setup.units import UNITS_FILE
from tieout_transforms.problems import join_names

_WIDTH = 100
_REMARKS = {
    "round_totals": "each pool is rounded once, to the currency's minor unit",
    "sites": "how the model's lines are made to add up to each pool",
    "allocation": "debited with each unit's charge",
    "rounding_differences": "for what rounding leaves over",
}
_UNITS = "The units that may be charged. Any other is refused until you add it there."
_IGNORED = (
    "The accounts that are not shared. Any that is neither here nor in a pool gets a warning."
)
_RATES = "They are used once [entities] gives each legal entity's currency."


def project_text(draft: Draft) -> str:
    settings, document = draft.settings(), tomlkit.document()
    _comment(
        document, "Written by `tieout init --from`. A close reads the files as is stated here."
    )
    if has_marks(settings):
        _comment(document, f'Nothing closes until each value that begins "{FILL_IN}" is replaced.')
    document.add(tomlkit.nl())
    _fill(document, draft.top)
    inputs, drivers = tomlkit.table(not (draft.lacking or draft.has_units)), tomlkit.table(True)
    _fill(inputs, draft.lacking)
    if draft.has_units:
        _comment(inputs, _UNITS)
        inputs.add("units", UNITS_FILE)
    for input_draft in draft.input_drafts:
        parent = drivers if input_draft.kind is Kind.DRIVER else inputs
        parent.add(input_draft.key.removeprefix("drivers."), _input_table(input_draft, draft))
    stacks = tomlkit.table(True)
    for name, stack in draft.stacks.items():
        stacks.add(name, _table(stack))
    for name, table in {"inputs": inputs, "drivers": drivers, "stacks": stacks}.items():
        if table:
            document.add(name, table)
    document.add("accounts", _table(draft.accounts))
    return tomlkit.dumps(document)


def summary(input_draft: InputDraft) -> str:
    """Returns what an input's files were found to be, and where the next one goes."""
    files = join_names([each.path.name for each in input_draft.sheets])
    rates = f" {_RATES}" if input_draft.kind is Kind.RATES else ""
    return f"{files}: {input_draft.what}.{rates} {input_draft.next_month}"


def _input_table(input_draft: InputDraft, draft: Draft) -> Table:
    settings, table = dict(input_draft.settings), tomlkit.table()
    pools, ignored = settings.pop("accounts", None), settings.pop("ignore_accounts", [])
    # On lines of their own, a mark can be replaced without touching the other columns.
    marked = {
        k: settings.pop(k)
        for k, v in list(settings.items())
        if isinstance(v, dict) and has_marks(v)
    }
    _comment(table, summary(input_draft))
    _fill(table, settings)
    if pools is not None:
        _comment(table, _IGNORED)
        _fill(table, {"ignore_accounts": ignored})
        table.add(tomlkit.nl())
        for line in _balance_lines(draft.balances, draft.period):
            table.add(tomlkit.comment(line))
        if isinstance(pools, Mark):
            _comment(table, "If costs are negative there, add reverse_sign = true.")
            _fill(table, {"accounts": pools})
        else:
            marked["accounts"] = pools
    for name, own in marked.items():
        table.add(name, _table(own))
    return table


def _balance_lines(balances: Sequence[Balance], period: str | None) -> Iterator[str]:
    if not balances:
        return
    yield f"The accounts to choose pools from, with their amounts in {period or 'the file'}:"
    rows = [(_one_line(b.account), _one_line(b.name), shown(b.amount)) for b in balances]
    widths = [min(max(map(len, column)), 45) for column in zip(*rows, strict=True)]
    for account, name, amount in rows:
        yield f"  {account:<{widths[0]}}  {name:<{widths[1]}}  {amount:>{widths[2]}}"


def _table(settings: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    _fill(table, settings)
    return table


def _fill(table: Table | tomlkit.TOMLDocument, settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        item = _item(value)
        if key in _REMARKS and not isinstance(value, Mark):
            item.comment(_REMARKS[key])
        table.add(key, item)


def _item(value: Any) -> Item:
    if isinstance(value, Mark):
        text = f"{FILL_IN} {_one_line(value.wanted)}"
        # Between apostrophes, the examples in it can be copied as they stand.
        is_literal = "''" not in text and not text.endswith("'")
        return tomlkit.string(text, literal=is_literal, multiline=is_literal and "'" in text)
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({key: _item(each) for key, each in value.items()})
        return inline
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(array.as_string()) > _WIDTH - 20)
    item: Item = tomlkit.item(value)
    return item


def _comment(table: Table | tomlkit.TOMLDocument, text: str) -> None:
    for line in textwrap.wrap(_one_line(text), _WIDTH - 2, break_on_hyphens=False):
        table.add(tomlkit.comment(line))


def _one_line(text: str) -> str:
    """Removes the line ends and control characters that would end a comment."""
    return "".join(each if each.isprintable() else " " for each in text)
