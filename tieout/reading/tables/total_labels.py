"""Recognises the cells that read like a total's label, or like an opening or closing balance."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tieout.reading.cells.columns import rows_with
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import VOUCHED

_WORD = (
    r"(?:(?:grand|sub|sous|del)[- ]?)?total[set]?(?: g[eé]n[eé]ral| geral)?|tot\.|overall"
    r"|(?:eind|sub)?totaal|sum|suma|summa|somm[ae]|razem|celkem|yhteensä|összesen|toplam|i alt"
    r"|(?:gesamt|zwischen)?summe|gesamt|(?:gesamt)?ergebnis|合計|合计|小計|小计|総計|总计|總計|합계|итого"
)
_LABEL = re.compile(
    rf"(?:__)?\W*(?:(?:{_WORD})(?:\W+(?:(?:for|of) )?(?P<after>\w.*?))?"
    rf"|(?P<before>.*?\w)\W+(?:{_WORD})|(?P<all>all(?: (?:unit|line|pool|account)s)?))\W*"
)
_EVERYONE = r"all \w+( \w+)?|(the |whole )?(company|group|organi[sz]ation)|consolidated"
_WHOLES = re.compile(r"(all )?(cost|expense|amount|allocation|allocated|pool|unit|account|line)s?")
_CARRIED = (
    r"\W*(?:(?:open(?:ing)?|beg(?:inning)?|starting|clos(?:e|ing)|end(?:ing)?|previous|prior)\.?"
    r"(?: (?:period|month|year))? bal(?:ance)?|(?:bal(?:ance)?\.? )?[bc]/[fd](?:wd)?"
    r"|bal(?:ance)?\.? (?:[bc]f(?:wd)?|forward|fwd)|(?:bal(?:ance)?\.? )?(?:brought|carried) "
    r"(?:forward|fwd|down)|(?:net|period) (?:change|movement|activity)|saldovortrag|anfangssaldo"
    r"|solde (?:initial|ant[ée]rieur)|report [àa] nouveau|saldo (?:inicial|anterior))\b"
)
_FEW = 1000
"""Among more distinct cells than this, a search of them all at once is worth its start-up."""


class Label(NamedTuple):
    """A cell with a total word in it."""

    column: str
    text: str
    other_words: str
    """What stands beside the word, as `name_key` gives it. Empty if the word is alone."""
    is_certain: bool
    """Whether the word is alone, or beside a key or a heading of the file."""
    is_all: bool
    """Whether it only says "All", which is as often a name."""

    @property
    def is_bare(self) -> bool:
        return not (self.other_words or self.is_all)


def name_key(text: str) -> str:
    """Returns a name without its case or the punctuation between its words."""
    return re.sub(r"[ :·-]+", " ", text.casefold()).strip(" .()")


def name_keys(texts: pd.Index) -> pd.Index:
    """Applies `name_key` to each text."""
    return pd.Index([name_key(each) for each in texts.tolist()], dtype="str")


def reads_as_total(text: str) -> bool:
    return _LABEL.fullmatch(text.casefold()) is not None


def other_words(label: str) -> str:
    """Returns what stands beside the total word in a label, as `name_key` gives it."""
    found = _LABEL.fullmatch(label.casefold())
    return name_key(found["before"] or found["after"] or "") if found else ""


def reads_as_whole(text: str) -> bool:
    """Returns whether a word is a name for all of the figures, such as "Expenses"."""
    return _WHOLES.fullmatch(text.casefold()) is not None


def reading_as_total(texts: pd.Index) -> list[str]:
    """Returns those of a column's distinct cells that have a total's label."""
    return list(filter(reads_as_total, _containing(texts, f"{_WORD}|all")))


def reading_as_everyone(texts: pd.Index) -> list[str]:
    """Returns those that could name everyone, such as "All departments", "Company" or "Group"."""
    return [t for t in _containing(texts, _EVERYONE) if re.fullmatch(_EVERYONE, t, re.IGNORECASE)]


def carried_words(text: str) -> str | None:
    """Returns how a cell begins, if it begins as an opening or closing balance or a net change
    does."""
    return found[0] if (found := re.match(_CARRIED, text, re.IGNORECASE)) else None


def reading_as_carried(texts: pd.Index) -> list[str]:
    return list(filter(carried_words, _containing(texts, f"^{_CARRIED}")))


def labels_in(
    file: FileRows, spec: InputSpec, columns: Sequence[str], key_columns: Sequence[str]
) -> dict[int, list[Label]]:
    """Returns each row's total labels, by its position, the most certain first.

    It looks in these columns and the period column. A row that `not_totals` names has none.
    """
    texts = file.all_texts() if file.stray_text else file.texts()
    texts = {name: texts[name] for name in dict.fromkeys([*columns, "period"]) if name in texts}
    worded = {name: reading_as_total(column.categories) for name, column in texts.items()}
    if not any(worded.values()):
        return {}
    known = _KnownNames(file, spec, key_columns)
    labels, vouched = defaultdict[int, list[Label]](list), VOUCHED.of(file.rows)
    for name, column in texts.items():
        codes = column.categories.get_indexer(pd.Index(worded[name], dtype="str")).tolist()
        by_code = {code: _label(name, column.categories[code], known) for code in codes}
        for position in rows_with(column.codes, codes):
            if not vouched[position]:
                labels[position].append(by_code[column.codes[position]])
    return {
        position: sorted(found, key=lambda each: (not each.is_certain, each.is_all))
        for position, found in sorted(labels.items())
    }


class _KnownNames:
    """The keys, headings and headers of a file, which are gathered only if a label needs them."""

    def __init__(self, file: FileRows, spec: InputSpec, key_columns: Sequence[str]) -> None:
        self._file, self._spec, self._key_columns = file, spec, key_columns

    def __contains__(self, name: str) -> bool:
        return reads_as_whole(name) or name in self._names

    @cached_property
    def _names(self) -> set[str]:
        file = self._file
        headings = file.words_of(np.flatnonzero(~file.has_figure(self._spec)))
        own = (keys.text(file.rows, name).categories.tolist() for name in self._key_columns)
        return set(map(name_key, chain(file.header.names, *headings, *own)))


def _label(column: str, text: str, known: _KnownNames) -> Label:
    words = other_words(text)
    is_all = not words and re.match(r"\W*all\b", text, re.IGNORECASE) is not None
    return Label(column, text, words, not is_all and (not words or words in known), is_all)


def _containing(texts: pd.Index, pattern: str) -> list[str]:
    """Narrows the texts to a list that includes all those with the pattern in them."""
    if len(texts) > _FEW:
        found = pc.match_substring_regex(keys.as_arrow(texts), pattern, ignore_case=True)
        texts = texts[np.asarray(found)]
    return list(texts.tolist())
