"""The rows that may be totals, each with how far its words show that it is one."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.skipped_rows import mark_headings
from tieout.reading.tables.total_labels import Label, labels_in, name_keys
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.tables import VOUCHED


class Certainty(IntEnum):
    """How far a row's words show it to be a total."""

    CERTAIN = auto()
    """The row is a total, and must add up."""
    IF_IT_ADDS_UP = auto()
    """The row has neither a key nor any words. It is a total if it adds up."""
    LIKELY = auto()
    """The row is a total if it adds up over two rows or more, or if other totals bear it out."""
    POSSIBLE = auto()
    """It may as well be a name, such as "Total Rewards". It is a total if it adds up, and either
    other totals bear it out, or it stands at one end of three rows or more and closes them all."""
    DOUBTED = auto()
    """The row is used, and is doubted if it adds up or nearly does."""
    NEVER = auto()
    """The row is used, and is doubted only if it adds up exactly."""


class Candidate(NamedTuple):
    """A row that may be a total."""

    certainty: Certainty
    labels: Sequence[Label] = ()
    is_checked: bool = True
    """Whether the file is refused if it is a total and does not add up."""

    @property
    def text(self) -> str:
        return self.labels[0].text if self.labels else ""

    @property
    def is_bare(self) -> bool:
        """Whether it is certainly a total, and does not say of what."""
        return self.certainty is Certainty.CERTAIN and all(each.is_bare for each in self.labels[:1])


def candidates_among_lines(
    file: FileRows, spec: InputSpec, key_columns: Sequence[str], worded: Certainty
) -> dict[int, Candidate]:
    """Returns the candidates in a table with a row for each line or pool.

    A row that has all of its keys, and a label with other words, is as certain as `worded` says.
    """
    incomplete, keyless = lacking_a_key(file, spec, key_columns), without_keys(file, key_columns)
    keyless &= spec.options.aggregate != "count"
    candidates = dict.fromkeys(np.flatnonzero(keyless).tolist(), Candidate(Certainty.IF_IT_ADDS_UP))
    for at, labels in labels_in(file, spec, [*key_columns, *file.others], key_columns).items():
        if not incomplete[at]:
            labels = [each for each in labels if each.column not in file.others]
        if not labels:
            continue
        label, is_listed = labels[0], labels[0].text in spec.conventions.listed_units
        if label.is_all:
            certainty = Certainty.IF_IT_ADDS_UP if incomplete[at] else Certainty.NEVER
        elif incomplete[at] or label.column == "period":
            certainty = Certainty.CERTAIN
        elif is_listed and label.is_bare:
            certainty = Certainty.LIKELY  # the list may have been copied with its own total row
        elif is_listed:
            continue
        else:
            certainty = Certainty.CERTAIN if label.is_certain else worded
        candidates[at] = Candidate(certainty, labels)
    mark_headings(file, spec, named_by_totals(file, candidates, key_columns[-1]))
    return with_figures(file, spec, candidates)


def named_by_totals(file: FileRows, candidates: Mapping[int, Candidate], key: str) -> Mask:
    """Returns the rows whose key a total's label has, as "Total for Rent" has "Rent".

    Without a figure, such a row is the heading of those that the total closes.
    """
    words = {each.labels[0].other_words for each in candidates.values() if each.labels} - {""}
    if not words:
        return np.zeros(len(file.rows), bool)
    column = keys.text(file.rows, key)
    return np.asarray(np.append(name_keys(column.categories).isin(words), False)[column.codes])


def lacking_a_key(file: FileRows, spec: InputSpec, key_columns: Sequence[str]) -> Mask:
    """Returns the rows that lack the period or a required key, where other rows have it."""
    lacking = np.zeros(len(file.rows), bool)
    for name in key_columns:
        if name in spec.required:
            lacking |= (file.codes(name) < 0) & ~file.faulty(name)
    if file.undated is not None and not file.undated.all():
        lacking |= file.undated
    return lacking


def without_keys(file: FileRows, key_columns: Sequence[str]) -> Mask:
    """Returns the used rows in which all of the file's own key columns are empty."""
    keyless = file.used & ~file.faulty(*key_columns) & ~VOUCHED.of(file.rows)
    for name in key_columns:
        if name in file.header.found:
            keyless &= file.codes(name) < 0
    return np.asarray(keyless & any(name in file.header.found for name in key_columns))


def with_figures(
    file: FileRows, spec: InputSpec, candidates: dict[int, Candidate]
) -> dict[int, Candidate]:
    """Returns the candidates that have a figure.

    Of the others, those that are certainly totals are marked as no entry, as are rows with no key
    and a figure of zero.
    """
    if not candidates:
        return candidates
    has_figure, is_zero = file.has_figure(spec), file.is_zero(spec)
    idle = [
        at
        for at, each in candidates.items()
        if (each.certainty is Certainty.CERTAIN and not has_figure[at])
        or (each.certainty is not Certainty.CERTAIN and not each.labels and is_zero[at])
    ]
    file.leave_out(idle, Fate.NO_ENTRY)
    return {
        at: each
        for at, each in candidates.items()
        if has_figure[at] and file.fates[at] != Fate.NO_ENTRY
    }


def are_own_totals(rows: pd.DataFrame, dimensions: Sequence[str]) -> Mask:
    """Returns which rows of the pools stand for a whole pool, and not for a subtotal of it."""
    whole = np.ones(len(rows), bool)
    for name in dimensions:
        whole &= keys.has(rows, name, ALL) | keys.text(rows, name).isna()
    return whole
