"""The rows that `ignore_rows` leaves out, and those that `not_totals` vouches for."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tieout.reading.cells import Header, Mask, as_setting, quoted
from tieout.reading.file_rows import WHOLE_ROW, FileRows
from tieout.reading.shape import InputShape, folded
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact import keys
from tieout_transforms.problems import listed


def apply_row_settings(
    draft: FileRows, header: Header, not_periods: Mapping[int, str], layout: InputShape
) -> None:
    """`not_periods` has the text of the period cells that are no period."""
    source = layout.source
    if not (source.ignore_rows or source.not_totals):
        return
    columns = draft.texts()
    if not_periods:
        cells = pd.Series(not_periods, dtype="str").reindex(range(len(draft.rows)))
        columns["period"] = pd.Categorical(cells)
    headers = {name: name for name in columns}
    headers |= {name: header.name(at[0]) for name, at in header.found.items() if name in columns}
    nothing = np.zeros(len(draft.rows), dtype=bool)

    def found(pattern: str, under: str | None = None) -> dict[str, Mask]:
        """By header, the rows in which the pattern matches."""
        wanted = (n for n in columns if not under or folded(under) in map(folded, (n, headers[n])))
        by_header: dict[str, Mask] = {}
        for name in wanted:
            rows = keys.matching(columns[name], [cleaned(pattern)])
            by_header[headers[name]] = by_header.get(headers[name], nothing) | rows
        return by_header

    spoilt = [fault.position for fault in draft.faults if fault.kind == WHOLE_ROW]
    ignored, doubts = nothing.copy(), dict[int, str]()
    for given in source.ignore_rows:
        if isinstance(given, str):
            rows, strays = _in_one_column(draft, given, found(given), layout)
            doubts |= strays
        else:
            rows = np.logical_and.reduce(
                [_anywhere(draft, found(given[name], name)) for name in given]
            )
        if not rows.any():
            name = quoted(given) if isinstance(given, str) else as_table(given)
            draft.file_notes.append(
                f"{draft.label}: {name} of ignore_rows matches no cell. Correct it in "
                f"{layout.table}, or take it out."
            )
        ignored |= rows
    ignored[spoilt] = False
    draft.skipped |= ignored
    for position, doubt in doubts.items():
        draft.refuse(position, "ignore_rows", doubt)
    if source.not_totals:
        draft.rows["_real"] = np.logical_or.reduce(
            [_anywhere(draft, found(p)) for p in source.not_totals]
        )


def _anywhere(draft: FileRows, by_header: dict[str, Mask]) -> Mask:
    return np.asarray(np.logical_or.reduce([np.zeros(len(draft.rows), bool), *by_header.values()]))


def _in_one_column(
    draft: FileRows, pattern: str, by_header: dict[str, Mask], layout: InputShape
) -> tuple[Mask, dict[int, str]]:
    """The rows that a bare pattern leaves out, and why each other that it matches is refused: a
    real entry's memo may be the word that marks the rows of a budget."""
    taken = _anywhere(draft, by_header)
    numbers = [name for name, kind in layout.types.items() if kind == "number"]
    figures = np.nansum(np.abs(draft.amounts(numbers)), axis=0) > 0
    counts = {name: np.count_nonzero(rows & figures) for name, rows in by_header.items()}
    if not (names := [name for name in counts if counts[name]]):
        return taken, {}
    strays = taken & figures & ~by_header[max(names, key=counts.__getitem__)]
    tables = " or ".join(as_table({name: pattern}) for name in names)
    doubt = (
        f"{quoted(pattern)} of ignore_rows matches some rows in one column and some in another: "
        f"{listed(list(map(quoted, names)))}. In {layout.table}, put {tables} in its place, for "
        "each column that is meant."
    )
    return taken & ~strays, dict.fromkeys(np.flatnonzero(strays).tolist(), doubt)


def as_table(patterns: Mapping[str, str]) -> str:
    """An entry of `ignore_rows`, as it would be pasted into the project file."""
    pairs = (f"{as_setting(name)} = {as_setting(pattern)}" for name, pattern in patterns.items())
    return f"{{ {', '.join(pairs)} }}"
