"""Sorts the user's files into the project's inputs. Several months of one table are one input."""

import re
from collections.abc import Hashable, Sequence

from tieout.reading.text import folded
from tieout.setup.header_words import words_of
from tieout.setup.input_draft import InputDraft
from tieout.setup.kinds import DESCRIPTIONS, Kind
from tieout.setup.months import without_dates
from tieout.setup.sheets import Sheet
from tieout_transforms.problems import UsageError

_KEYS = {
    Kind.LEDGER: "pools",
    Kind.BILL: "pools",
    Kind.TOTALS: "pools",
    Kind.MODEL: "allocations",
    Kind.RATES: "rates",
}
"""In the order in which they are set up. The drivers come last."""


def grouped(files: Sequence[tuple[Kind, Sheet]]) -> list[InputDraft]:
    """Returns a draft of each input, with only the settings that opening its files took."""
    alike: dict[Hashable, InputDraft] = {}
    for kind, sheet in sorted(files, key=lambda each: [*_KEYS, Kind.DRIVER].index(each[0])):
        headers = tuple(folded(without_dates(each.header)) for each in sheet.columns)
        # A headcount and a table of areas may have the same headers.
        name = _driver_name(sheet) if kind is Kind.DRIVER else ""
        if (input_draft := alike.get((kind, name, headers))) is None:
            key = _KEYS.get(kind, f"drivers.{name}")
            if other := next((each for each in alike.values() if each.key == key), None):
                raise UsageError(_clash(other, kind, sheet))
            input_draft = alike[kind, name, headers] = InputDraft(kind, [], key)
        if any(input_draft.settings.get(key, own) != own for key, own in sheet.settings.items()):
            raise UsageError(
                f"{sheet.path} and {input_draft.sheet.path} have the same columns, and another "
                "sheet or encoding. Save them in the same way, or give one of them."
            )
        input_draft.sheets.append(sheet)
        input_draft.add(**sheet.settings)
    return list(alike.values())


def _driver_name(sheet: Sheet) -> str:
    """Names a driver after its sheet if one was chosen, or else after its file, without any
    month."""
    name = sheet.name if "sheet" in sheet.settings else sheet.path.stem
    return "_".join(re.findall(r"\w+", words_of(without_dates(name)))) or "driver"


def _clash(other: InputDraft, kind: Kind, sheet: Sheet) -> str:
    if kind is Kind.DRIVER:
        return f"{sheet.path} and {other.sheet.path} would be drivers of one name. Rename one."
    return (
        f"{other.sheet.path} is {DESCRIPTIONS[other.kind]}, and {sheet.path} is "
        f"{DESCRIPTIONS[kind]} with other columns. A project reads its {other.key} in one way, so "
        "give one of them. If one is something else, put its kind first, as in --from driver=FILE."
    )
