"""Refuses rows by their position: directly under the header, or under the grand total."""

from collections.abc import Iterator, Sequence

import numpy as np

from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import MISALIGNED, Fate, FileRows, RowFault
from tieout.reading.tables.skipped_rows import rule_for
from tieout.reading.tables.total_labels import other_words
from tieout.reading.text import as_setting, as_table, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import ROW_NUMBER, VOUCHED


def second_header_row(file: FileRows, spec: InputSpec) -> Iterator[RowFault]:
    """Refuses a first row with no keys, and words for figures. It may say "EUR" or "thousands"."""
    if not file.stray_text or not file.used.any() or "number" not in spec.required.values():
        return
    first = int(np.argmax(file.used))
    words = {
        name: cells[first]
        for name, cells in file.stray_text.items()
        if spec.types[name] == "number" and cells.get(first)
    }
    keyed = (name for name in file.header.found if spec.types[name] == "text")
    if not words or any(file.codes(name)[first] >= 0 for name in keyed):
        return
    name, cell = next(iter(words.items()))
    rule = as_table({file.header.name(file.header.found[name][0]): cell})
    setting = (
        f"ignore_rows = [{rule}] if it is part of the header, or header_rows = 2 with each "
        "column's two headers in `columns`"
    )
    remedy = spec.remedy(setting, "delete it")
    yield RowFault(first, MISALIGNED, f"the row has no keys and no figure. {remedy}")


def rows_below_total(
    file: FileRows, spec: InputSpec, key_columns: Sequence[str]
) -> Iterator[RowFault]:
    """Refuses the rows under a total of all the rows above it.

    Such rows are usually a budget or a change, and not more units.
    """
    periods, is_line = file.codes("period"), file.used & file.has_figure(spec)
    totals = np.flatnonzero(file.fates == Fate.TOTAL).tolist()
    for at in {periods[at]: at for at in totals}.values():
        label = file.total_labels.get(at, "")
        own = (periods == periods[at]) & (file.fates != Fate.NO_ENTRY)
        cells = [keys.text(file.rows, name)[at] for name in key_columns]
        names_a_part = any(isinstance(cell, str) and cell != label for cell in cells)
        if names_a_part or other_words(label) or "sub" in label.lower():
            continue
        if np.count_nonzero((own & is_line)[:at]) < 2 or (own & ~is_line)[:at].any():
            continue
        for row in (at + np.flatnonzero((own & is_line)[at:])).tolist():
            name = keys.label(file.rows, row, key_columns)
            rule = rule_for(file.texts(), row, is_line & (periods == periods[at]), key_columns)
            remedy = "If it counts, move it above the total, and add it to that."
            if rule and spec.conventions.has_settings:
                remedy += f" If not, set ignore_rows = [{as_table(rule)}] in {spec.table}."
            text = f"{quoted(name)} stands below the total, which leaves it out. {remedy}"
            yield RowFault(row, "below_total", text)


def accounts_below_total(file: FileRows, spec: InputSpec, entries: Mask) -> Iterator[RowFault]:
    """Refuses a balance under a total of all the rows above it, if its account also appears above.

    It is usually last month's figure, a budget or a note.
    """
    totals = np.flatnonzero(file.fates == Fate.TOTAL).tolist()
    if not totals or entries.any():
        return
    periods, is_line = file.codes("period"), file.used & file.has_figure(spec)
    sources = [name for name in file.rows.columns if name.startswith(("source_", "currency"))]
    balances = keys.row_keys([file.rows], ["period", "account", *sources])[0]
    bare = [
        at
        for at in totals
        if not other_words(label := file.total_labels.get(at, "")) and "sub" not in label.lower()
    ]
    for at in {periods[at]: at for at in reversed(bare)}.values():
        if any(periods[each] == periods[at] for each in file.grand_totals if each > at):
            continue
        again = is_line & np.isin(balances, balances[:at][is_line[:at]]) & ~VOUCHED.of(file.rows)
        for row in (at + np.flatnonzero(again[at:])).tolist():
            name, label = keys.text(file.rows, "account")[row], file.total_labels.get(at, "")
            text = (
                f"account {quoted(name)} stands above the total in row "
                f"{file.rows[ROW_NUMBER].iloc[at]}, and again below it. If both count, set "
                f"not_totals = [{as_setting(str(name))}] in {spec.table}, and they are added."
            )
            if label:
                text += f" If the table ends there, set ends_at = {as_setting(label)}."
            yield RowFault(row, "below_total", text)
