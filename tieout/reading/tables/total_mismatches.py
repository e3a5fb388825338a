"""Says what is wrong with a total that does not equal its rows."""

from collections.abc import Callable, Sequence

import numpy as np

from tieout.reading.cells.columns import Positions
from tieout.reading.spec import InputSpec
from tieout.reading.tables.figures import Figures
from tieout.reading.tables.file_rows import FileRows, RowFault
from tieout.reading.tables.skipped_rows import rule_for
from tieout.reading.tables.total_candidates import Candidate
from tieout.reading.text import as_setting, as_table, quoted
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.tables import ROW_NUMBER

_MOST_TOLD = 50

Mismatch = tuple[int, Candidate, Callable[[], Positions]]
"""A total's position, its labels, and a way to find the rows that it should close."""


def tell_mismatches(
    file: FileRows, spec: InputSpec, figures: Figures, mismatches: Sequence[Mismatch]
) -> None:
    """Refuses each total. One that cannot be checked, as a figure cannot be read, gets a warning:
    if the figure is of a row that counts, that row is refused itself."""
    unreadable = file.faulty(*spec.money, "total", "value") & file.used
    periods = file.codes("period")
    spoilt = {*periods[unreadable].tolist(), *([-1] if unreadable.any() else [])}
    told = set[tuple[str, int]]()
    for at, candidate, expected in mismatches:
        name = quoted(candidate.text) if candidate.text else "the row without a key"
        if not figures.known[at] or periods[at] in spoilt:
            whose = "a figure above it" if figures.known[at] else "its figure"
            text = (
                f"{name} is a total that cannot be checked, since {whose} cannot be read. If that "
                "is a formula, recalculate the workbook and save it."
            )
            file.warnings.append(RowFault(at, "total_unchecked", text))
            continue
        told.add((candidate.text, periods[at]))
        # Finding the rows of each takes a pass over the file.
        is_detailed = len(told) <= _MOST_TOLD or len(mismatches) <= _MOST_TOLD
        text = f"{name} is {figures.format_sum(np.array([at]))}, and its rows "
        if is_detailed:
            rows = expected()
            remedy = _without_one(file, spec, figures, at, rows) or _remedy(
                file, spec, at, candidate
            )
            text += f"come to {figures.format_sum(rows)}. {remedy}"
        else:
            text += "do not come to that. Export the file again, whole."
        cause = candidate.text if is_detailed else "further totals"
        file.fate_faults.append(RowFault(at, "total_mismatch", text, cause=cause))


def _without_one(
    file: FileRows, spec: InputSpec, figures: Figures, at: int, rows: Positions
) -> str | None:
    """Returns the remedy if the total leaves out just one row, which may then be a subtotal."""
    gap = figures.net[rows].sum() - figures.net[at]
    extra = rows[figures.net[rows] == gap]
    if not (gap and len(extra) == 1 and len(rows) > 2 and spec.conventions.has_settings):
        return None
    if not (rule := rule_for(file.all_texts(), extra[0], file.used)):
        return None
    return (
        f"They add up without row {file.rows[ROW_NUMBER].iloc[extra[0]]}. If that is a subtotal or "
        f"does not count, set ignore_rows = [{as_table(rule)}] in {spec.table}. Otherwise correct "
        "the total."
    )


def _remedy(file: FileRows, spec: InputSpec, at: int, candidate: Candidate) -> str:
    remedy = "A row is missing, wrong or counted twice, so check them, and export the file again."
    rule = rule_for(file.all_texts(), at, file.used, [each.column for each in candidate.labels])
    if rule and spec.conventions.has_settings:
        remedy += (
            f" If the rows are right as they are, set ignore_rows = [{as_table(rule)}] in "
            f"{spec.table}, and they are used unchecked."
        )
    else:
        remedy += " If the rows are right as they are, delete the total."
    label = candidate.labels[0] if candidate.labels else None
    if label and label.column in spec.required and label.column != "period":
        setting = f"not_totals = [{as_setting(label.text)}]"
        remedy += f" If it is a real name, set {setting}, and its figure is added to theirs."
    if label and label.column in spec.dimensions and spec.schema.share == "amount":
        remedy += f" A model's own subtotal has {ALL} as its key."
    if (
        (split := spec.options.split)
        and label
        and not split.root
        and label.column == spec.dimensions[0]
    ):
        remedy += f" If it is the top of the paths, add root = {as_setting(label.text)} to `split`."
    return remedy
