"""The cells that read like a total's label."""

import re
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells import Mask
from tieout.reading.file_rows import FileRows
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact.keys import matches
from tieout_transforms.exact.keys import text as text_of

_WORD = (
    r"(?:(?:grand|sub|sous|del)[- ]?)?total[set]?(?: g[eé]n[eé]ral| geral)?|tot\.|overall"
    r"|(?:eind|sub)?totaal|sum|suma|summa|somm[ae]|razem|celkem|yhteensä|összesen|toplam|i alt"
    r"|(?:gesamt|zwischen)?summe|gesamt|(?:gesamt)?ergebnis|合計|合计|小計|小计|総計|总计|總計|합계|итого"
)
_LABEL = re.compile(
    rf"\W*(?:(?:{_WORD})(?:\W+(?:(?:for|of) )?(?P<after>\w.*?))?"
    rf"|(?P<before>.*?\w)\W+(?:{_WORD})|(?P<all>all(?: (?:unit|line|pool|account)s)?))\W*"
)
_EVERYONE = re.compile(r"all \w+( \w+)?|(the |whole )?(company|group|organi[sz]ation)|consolidated")
_GAPS = r"[ :·-]+"
_HINT = f"{_WORD}|all"
_FEW = 1000
"""Among more distinct keys than this, a search for `_HINT` is worth its start-up."""
_WHOLES = re.compile(r"(all )?(cost|expense|amount|allocation|allocated|pool|unit|account|line)s?")


class Doubt(IntEnum):
    NONE = 0
    """As of "Total", or of "IT Total" where IT is a key."""
    SOME = 1
    """As of "Total Rewards", which may be a department."""
    MUCH = 2
    """As of "All", which is as often a name."""


class Label(NamedTuple):
    doubt: Doubt
    column: str
    text: str


Suspects = dict[int, list[Label]]
"""By position, the rows that may be totals, each with any labels that it has."""


def group_headings(draft: FileRows, labels: Suspects) -> Mask:
    """The rows whose account has the name of a group, as its "Total …" row shows."""
    worded = (
        _LABEL.fullmatch(label.text.casefold()) for found in labels.values() for label in found
    )
    named = pd.Index([match["before"] or match["after"] for match in worded if match], dtype="str")
    accounts = draft.rows["account"].cat.categories.str.casefold()
    heads = accounts.str.replace(_GAPS, " ", regex=True).isin(
        named.str.replace(_GAPS, " ", regex=True)
    )
    return np.asarray(np.append(heads, False)[draft.codes("account")])


def reads_as_total(text: str) -> bool:
    return _LABEL.fullmatch(text.casefold()) is not None


def reads_as_everyone(text: str) -> bool:
    """As the foot of a driver may, and as a head office's name may too."""
    return _EVERYONE.fullmatch(text.casefold()) is not None


def is_bare(text: str) -> bool:
    match = _LABEL.fullmatch(text.casefold())
    return match is not None and not any(match.groups())


def labels_in(
    draft: FileRows, layout: InputShape, keys: list[str], not_periods: Mapping[int, str]
) -> Suspects:
    """The cells that read like a total's label, by row."""
    real = list(map(cleaned, layout.source.not_totals))
    columns = {name: text_of(draft.rows, name) for name in keys}
    columns = draft.texts() | columns if layout.source.accounts else columns
    texts = {name: column.categories for name, column in columns.items()}
    if not_periods:
        texts["period"] = pd.Index(sorted(set(not_periods.values())), dtype="str")
    worded = {
        (name, text): match
        for name, distinct in texts.items()
        for text in (
            distinct[distinct.str.contains(_HINT, case=False)] if len(distinct) > _FEW else distinct
        ).tolist()
        if (match := _LABEL.fullmatch(text.casefold())) and not matches(text, real)
    }
    if not worded:
        return {}
    known = {text.casefold() for name in keys for text in texts[name]}
    found: dict[str, dict[str, Label]] = defaultdict(dict)
    for (name, text), match in worded.items():
        rest = match["before"] or match["after"]
        sure = not rest or rest in known or _WHOLES.fullmatch(rest)
        doubt = Doubt.MUCH if match["all"] else Doubt.NONE if sure else Doubt.SOME
        found[name][text] = Label(doubt, name, text)
    labels = defaultdict(list)
    for name, by_text in found.items():
        cells = pd.Series(not_periods if name == "period" else columns[name])
        labelled = cells[cells.isin(list(by_text))]
        for position, text in zip(labelled.index, labelled, strict=True):
            if not draft.skipped[position]:
                labels[position].append(by_text[text])
    return labels
