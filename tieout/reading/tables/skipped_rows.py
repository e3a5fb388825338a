"""The rows that the user's rules skip or vouch for, and those that hold no entry."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from tieout.reading.cells.patterns import MISSPELT, misspelt, near_miss
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows, RowFault
from tieout.reading.text import as_table, cleaned, folded, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import ROW_NUMBER, VOUCHED
from tieout_transforms.problems import Problem

_WORD = re.compile(r"[^\W\d]{2}")


def skip_rows(file: FileRows, spec: InputSpec, entries: Mask | None = None) -> None:
    """Applies `ends_at`, `ignore_rows` and `not_totals`. A bare pattern may not take any of the
    `entries`, since a later entry could have the same words."""
    options = spec.options
    if not (options.ends_at or options.ignore_rows or options.not_totals):
        return
    cells = _Cells(file)
    if options.ends_at:
        _end_table(file, spec, cells.anywhere(options.ends_at))
    ignored = np.zeros(len(file.rows), bool)
    for table in (rule for rule in options.ignore_rows if not isinstance(rule, str)):
        ignored |= cells.matching(table)
    by_column = ignored.copy()
    for pattern in (rule for rule in options.ignore_rows if isinstance(rule, str)):
        ignored |= cells.anywhere(pattern)
        _check_bare_pattern(file, spec, pattern, cells.by_header(pattern), entries, by_column)
    for rule in options.ignore_rows:
        if not cells.matching(rule).any():
            _tell_idle(file, spec, rule, cells)
    file.leave_out(ignored & ~file.misaligned(), Fate.IGNORE_ROWS)
    if options.not_totals:
        file.rows[VOUCHED] = np.logical_or.reduce(list(map(cells.anywhere, options.not_totals)))
        for pattern in options.not_totals:
            if not cells.anywhere(pattern).any():
                file.fate_faults += _misspelt(spec, "not_totals", pattern, cells.columns())


def mark_headings(file: FileRows, spec: InputSpec, may_be_heading: Mask) -> None:
    """Marks as no entry those of these rows that have no figure."""
    if may_be_heading.any():
        # Text in the place of a period that begins and ends with a digit is a row run together.
        strays = file.stray_text.get("period", {})
        is_row = [at for at, text in strays.items() if text[:1].isdigit() and text[-1:].isdigit()]
        headings = may_be_heading & ~file.has_figure(spec) & ~file.misaligned()
        headings[is_row] = False
        file.leave_out(headings, Fate.NO_ENTRY)


def mark_footers(file: FileRows, spec: InputSpec, key_columns: Sequence[str]) -> None:
    """Marks as no entry the rows without a figure at the foot of a table of lines, if its total or
    an empty row parts them from it. Since they have a line's keys, they get a warning."""
    has_figure = file.has_figure(spec)
    if file.has_periods or len(key_columns) > 1 or has_figure[-1:].all() or not has_figure.any():
        return
    start = len(has_figure) - int(np.argmax(has_figure[::-1]))
    is_parted = file.after_gap() | np.roll(~file.used, 1)
    # Where the figures have empty rows between them too, one more says nothing.
    if is_parted[1:start][file.used[1:start] & has_figure[1:start]].sum() * 2 >= max(start - 1, 1):
        return
    footers = np.zeros(len(has_figure), bool)
    footers[start:] = (
        np.logical_or.accumulate(is_parted[start:]) & (file.used & ~file.faulty())[start:]
    )
    file.leave_out(footers, Fate.NO_ENTRY)
    for at in np.flatnonzero(footers).tolist() if file.fates[start - 1] != Fate.TOTAL else ():
        name = quoted(keys.label(file.rows, at, key_columns))
        text = f"{name} has no figure, and stands apart below the table, so it is read as a footer."
        file.warnings.append(RowFault(at, "footer", text))


def rule_for(
    texts: Mapping[str, pd.Categorical], at: int, spared: Mask, first: Sequence[str] = ()
) -> dict[str, str] | None:
    """Returns an entry of `ignore_rows` that skips one row and none of the rows in `spared`, or
    None if there is none.

    It uses the columns in `first`, and as few others as it needs.
    """
    rule: dict[str, str] = {}
    others = spared.copy()
    others[at] = False
    for name in dict.fromkeys([*first, *texts]):
        cell = texts[name][at] if name in texts else None
        if not isinstance(cell, str) or re.search(r"[*?]", cell):
            continue
        if rule and name not in first and not others.any():
            break
        alike = others & (texts[name].codes == texts[name].codes[at])
        # A figure, a date or a voucher's number would not come again.
        if name in first or (
            (name == "account" or _WORD.search(cell)) and (not rule or alike.sum() < others.sum())
        ):
            rule[name], others = cell, alike
    return rule if rule and not others.any() else None


class _Cells:
    """A file's cells of text, which a rule names by our name for their column or by its header."""

    def __init__(self, file: FileRows) -> None:
        self._texts, self._count = file.all_texts(), len(file.rows)
        found = file.header.found
        self._headers = {n: file.header.name(found[n][0]) if n in found else n for n in self._texts}

    def columns(self, under: str | None = None) -> dict[str, pd.Categorical]:
        """Returns all the columns, or those with one name or header."""
        return {
            name: column
            for name, column in self._texts.items()
            if not under or folded(under) in map(folded, (name, self._headers[name]))
        }

    def by_header(self, pattern: str, under: str | None = None) -> dict[str, Mask]:
        """Returns the rows in which the pattern matches, for each header."""
        found: dict[str, Mask] = {}
        for name, column in self.columns(under).items():
            header = self._headers[name]
            found[header] = keys.matching(column, [cleaned(pattern)]) | found.get(header, False)
        return found

    def anywhere(self, pattern: str, under: str | None = None) -> Mask:
        nowhere = np.zeros(self._count, bool)
        return np.asarray(np.logical_or.reduce([nowhere, *self.by_header(pattern, under).values()]))

    def matching(self, rule: str | Mapping[str, str]) -> Mask:
        if isinstance(rule, str):
            return self.anywhere(rule)
        return np.asarray(np.logical_and.reduce([self.anywhere(rule[n], n) for n in rule]))


def _end_table(file: FileRows, spec: InputSpec, ends: Mask) -> None:
    """Leaves out what stands below the first of the rows that `ends_at` matches."""
    if ends.any():
        numbers = ROW_NUMBER.of(file.rows)
        file.leave_out(numbers > numbers[ends].min(), Fate.ENDS_AT)
        return
    message = (
        f"{file.label} has no cell {quoted(spec.options.ends_at)}, with which its table ends, so "
        f"it may be cut off. Export it again, or correct `ends_at` in {spec.table}."
    )
    file.refusals.append(Problem(message, code="end_missing"))


def _check_bare_pattern(
    file: FileRows,
    spec: InputSpec,
    pattern: str,
    by_header: Mapping[str, Mask],
    entries: Mask | None,
    skipped: Mask,
) -> None:
    """Refuses a pattern without a column if it matches a dated entry, or matches rows by different
    columns.

    A real entry's memo may be the word that marks the rows of a budget. `skipped` marks the rows
    that other rules leave out, which do not count.
    """
    figures = file.has_figure(spec) & file.used & ~skipped
    by_header = {name: rows & figures for name, rows in by_header.items() if (rows & figures).any()}
    if not by_header:
        return
    taken = np.logical_or.reduce(list(by_header.values()))
    strays = taken & ~max(by_header.values(), key=np.count_nonzero)
    tables = " or ".join(as_table({name: pattern}) for name in by_header)
    dated = taken & (False if entries is None else entries)
    for at, words in zip(rows := np.flatnonzero(strays | dated), file.words_of(rows), strict=True):
        what = "a dated entry" if dated[at] else "rows by more than one column"
        text = (
            f"{quoted(pattern)} of ignore_rows takes {what}: {quoted(' | '.join(words))}. If the "
            f"row counts, take the pattern out of {spec.table}; a total needs none. If it does "
            f"not, put {tables} in its place, for each column that is meant."
        )
        file.fate_faults.append(RowFault(int(at), "pattern_needs_column", text, cause=pattern))


def _tell_idle(
    file: FileRows, spec: InputSpec, rule: str | Mapping[str, str], cells: _Cells
) -> None:
    """Refuses a rule that matches no row because it is misspelt, and otherwise warns."""
    for header, pattern in {"": rule}.items() if isinstance(rule, str) else rule.items():
        if header and not cells.columns(header):
            if meant := near_miss(header, pd.Index(list(file.header.names), dtype="str")):
                text = misspelt(header, f"`ignore_rows` in {spec.table}", meant)
                file.refusals.append(Problem(f"{file.label}: {text}", code=MISSPELT))
        elif not cells.anywhere(pattern, header).any():
            file.faults += _misspelt(spec, "ignore_rows", pattern, cells.columns(header))
    name = quoted(rule) if isinstance(rule, str) else as_table(rule)
    message = (
        f"{file.label}: {name} of ignore_rows matches no cell. Correct it in {spec.table}, or "
        "take it out."
    )
    file.notes.append(Problem(message, code="pattern_matches_nothing"))


def _misspelt(
    spec: InputSpec, setting: str, pattern: str, columns: Mapping[str, pd.Categorical]
) -> Iterator[RowFault]:
    """Yields a fault in each row with the cell that a pattern, which matches nothing, was meant
    for."""
    for column in columns.values():
        if meant := near_miss(cleaned(pattern), column.categories):
            text = misspelt(pattern, f"`{setting}` in {spec.table}", meant)
            for at in np.flatnonzero(keys.equals_any(column, meant)).tolist():
                yield RowFault(at, MISSPELT, text, cause=pattern)
