"""Finds the headings and the total rows of an extract."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.sections import named_sections
from tieout.reading.tables.skipped_rows import mark_headings
from tieout.reading.tables.total_candidates import (
    Candidate,
    Certainty,
    named_by_totals,
    with_figures,
    without_keys,
)
from tieout.reading.tables.total_labels import Label, labels_in, reads_as_total
from tieout.reading.tables.totals import mark_totals
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Mask

_CODE = re.compile(r"[^\W\d]{0,3}-?\d[\w./-]*|.*\((\d[\w./-]*)\)$")
"""An account's code: at the start of its name, or in brackets at the end."""


def mark_extract_totals(
    file: FileRows, spec: InputSpec, entries: Mask, pooled: Callable[[], Mask]
) -> None:
    """Marks the rows that are no entry, and the totals. `entries` are the dated ones, and `pooled`
    finds the rows whose account is in a pool."""
    key_columns = [*(name for name in file.header.found if name.startswith("source_")), "account"]
    labels = labels_in(file, spec, [*key_columns[::-1], *file.others], key_columns)
    keyless, has_figure = without_keys(file, ["account"]), file.has_figure(spec)
    if not labels and not keyless.any() and has_figure.all():
        return
    accounts = _Accounts(file, spec)
    rows = np.flatnonzero(keyless & (~entries | file.is_zero(spec)))
    candidates = {
        at: Candidate(Certainty.LIKELY if words else Certainty.IF_IT_ADDS_UP)
        for at, words in zip(rows.tolist(), file.words_of(rows), strict=True)
    }
    for at, own in labels.items():
        if certainty := accounts.certainty(at, own, is_entry=entries[at]):
            candidates[at] = Candidate(certainty, own)
    # Equal debits and credits at the foot of a trial balance need no label.
    for last in np.flatnonzero(has_figure & file.used)[-1:].tolist():
        is_blank = last in candidates and candidates[last].certainty is Certainty.IF_IT_ADDS_UP
        is_stated = file.debits is None or not file.is_zero(spec)[last]
        # Under a profit that makes the two sides agree, it is only their result.
        is_result = last - 1 in candidates and candidates[last - 1].certainty is Certainty.LIKELY
        if is_blank and is_stated and not is_result and file.rows["total"].iloc[last] == 0:
            candidates[last] = Candidate(Certainty.CERTAIN)

    texts = {at: each.text for at, each in candidates.items() if each.certainty < Certainty.DOUBTED}
    blank = np.flatnonzero(~has_figure)
    headings = {at: w[0] for at, w in zip(blank.tolist(), file.words_of(blank), strict=True) if w}
    sections = named_sections(file, "account", headings, texts)
    if len(blank):
        may_be_heading = ~pooled() | (entries.any() & ~entries)
        may_be_heading |= False if file.undated is None else file.undated
        may_be_heading |= named_by_totals(file, candidates, "account")
        mark_headings(file, spec, may_be_heading)
    if candidates := with_figures(file, spec, candidates):
        starts = {end: start for start, (end, _) in sections.items()}
        mark_totals(file, spec, _checked(file, candidates, pooled(), starts), key_columns)


def _checked(
    file: FileRows, candidates: dict[int, Candidate], pooled: Mask, starts: Mapping[int, int]
) -> dict[int, Candidate]:
    """Marks the totals that must add up.

    They are a period's last plain "Total", and any total over a pool's accounts.
    """
    costs = pooled & (file.fates != Fate.NO_ENTRY)
    totals = [at for at in sorted(candidates) if candidates[at].certainty < Certainty.POSSIBLE]
    costs[totals] = False
    above, periods = np.append(0, np.cumsum(costs)), file.codes("period")
    last = {periods[at]: at for at in totals if candidates[at].is_bare and file.used[at]}
    for before, at in pairwise([0, *totals]):
        each = candidates[at]
        is_over_costs = above[at] > above[starts.get(at, before)]
        # A pattern such as "*" takes in the totals too, and says nothing of them.
        is_checked = is_over_costs or pooled[at] or last.get(periods[at]) == at
        candidates[at] = each._replace(is_checked=bool(is_checked))
    return candidates


class _Accounts:
    """What an extract's accounts say of a row that has a total's label."""

    def __init__(self, file: FileRows, spec: InputSpec) -> None:
        self._file, self._spec, self._accounts = file, spec, keys.text(file.rows, "account")

    def certainty(self, at: int, labels: Sequence[Label], *, is_entry: bool) -> Certainty | None:
        """Returns how certainly a labelled row is a total, or None if it is plainly an account."""
        account, label = self._accounts[at], labels[0]
        own = next((each for each in labels if each.column == "account"), None)
        if label.is_all and isinstance(account, str):
            return None if is_entry or not own else Certainty.NEVER
        if not isinstance(account, str):
            if is_entry and not label.is_certain:
                return None
            return Certainty.LIKELY if label.is_all else Certainty.CERTAIN
        if (own and own.is_certain) or any(e.column == "period" and not e.is_all for e in labels):
            return Certainty.CERTAIN
        if is_entry:
            # A supplier may be called Total, and hardly "Total 6100".
            if not label.is_certain:
                return None
            return Certainty.NEVER if label.is_bare else Certainty.DOUBTED
        if own:
            return self._by_name(account)
        if self._rows[at] == 1:
            return _of_coded(label.text, is_certain=label.is_certain)
        return Certainty.CERTAIN if label.is_certain else Certainty.POSSIBLE

    def _by_name(self, account: str) -> Certainty:
        """Judges an account whose name has a total word among other words."""
        if code := _code_of(account):
            names = self._accounts.categories
            alike = names[names.str.contains(code, regex=False)]
            is_shared = sum(_code_of(name) == code for name in alike) > 1
            return Certainty.LIKELY if is_shared else _of_coded(account.replace(code, ""))
        is_ignored = keys.matches(account, self._spec.options.ignore_accounts)
        return Certainty.CERTAIN if self._have_codes and not is_ignored else Certainty.LIKELY

    @cached_property
    def _rows(self) -> Index:
        """For each row, how many have its account and its source."""
        sources = [name for name in self._file.header.found if name.startswith("source_")]
        balances = pd.factorize(keys.row_keys([self._file.rows], ["account", *sources])[0])[0]
        return np.asarray(np.bincount(balances)[balances])

    @cached_property
    def _have_codes(self) -> bool:
        """Whether most accounts begin with a code, so that a label without one is no account."""
        names = self._accounts.categories
        return bool(2 * names.str.match(r"\d").sum() > len(names))


def _of_coded(name: str, *, is_certain: bool = False) -> Certainty:
    """Judges a labelled row that has an account code of its own.

    Such a name may well end in "lump sum".
    """
    words = name.strip(" -:·()").split()
    begins = bool(words) and reads_as_total(words[0])
    return Certainty.DOUBTED if is_certain or begins else Certainty.NEVER


def _code_of(account: str) -> str | None:
    return (found[1] or found[0]) if (found := _CODE.match(account)) else None
