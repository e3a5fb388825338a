"""Counts and adds up a file's rows by their fate, for the posting to keep."""

from collections.abc import Collection

import numpy as np

from tieout.reading.cells.columns import Positions
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout_transforms.exact import integers, money, numbers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.file_records import ROWS_KEPT, FileRecord, SkippedRow, SkippedRows
from tieout_transforms.inputs.tables import ROW_NUMBER
from tieout_transforms.problems import join_names

_TITLES_KEPT = 50


def record_of(
    file: FileRows, spec: InputSpec, periods: Collection[str], wanted: Mask
) -> FileRecord:
    """Returns the record of the `wanted` rows, which are those of `periods`."""
    figures, fates = RowFigures(file, spec), np.where(wanted, file.fates, -1)
    skipped = []
    for fate in (Fate.TOTAL, Fate.IGNORE_ROWS, Fate.ENDS_AT) if file.fates.any() else ():
        if len(rows := np.flatnonzero(fates == fate)):
            first = rows[:ROWS_KEPT]
            cells = zip(
                ROW_NUMBER.of(file.rows)[first].tolist(),
                map(" | ".join, file.words_of(first)),
                figures.each(first),
                strict=True,
            )
            kept = tuple(SkippedRow(*each) for each in cells)
            skipped.append(SkippedRows(fate.name.lower(), len(rows), figures.sum(rows), kept))
    used, no_entry = fates == Fate.USED, np.flatnonzero(fates == Fate.NO_ENTRY)
    grand = [file.total_labels.get(at, "") for at in file.grand_totals if wanted[at]]
    worded = {file.total_labels[at] for at in file.worded_totals if wanted[at]}
    return FileRecord(
        input=spec.key,
        file=file.label,
        periods=tuple(periods),
        titles=tuple(titles_of(file, no_entry)[:_TITLES_KEPT]),
        columns=columns_read(file),
        used_rows=int(np.count_nonzero(used)),
        used_amount=figures.sum(used),
        rows_without_entry=len(no_entry),
        skipped=tuple(skipped),
        grand_total=grand[-1] if grand else None,
        worded_totals=tuple(sorted(worded)),
        names_period=file.names_period,
    )


def titles_of(file: FileRows, no_entry: Positions) -> list[str]:
    """Returns the text above the header, and that of these rows if they stand below the last
    figure."""
    with_entry = np.flatnonzero(file.fates != Fate.NO_ENTRY) if len(no_entry) else no_entry
    footers = no_entry[no_entry > with_entry.max(initial=-1)]
    rows = (" | ".join(filter(None, row)) for row in [*file.header.titles, *file.words_of(footers)])
    return list(dict.fromkeys(filter(None, rows)))


def columns_read(file: FileRows) -> dict[str, str]:
    """Returns the file's header for each of our columns that it has."""
    header = file.header
    in_order = sorted(header.found.items(), key=lambda each: each[1])
    return {name: join_names([header.name(at) for at in found], 3) for name, found in in_order}


class RowFigures:
    """The figures of a file's rows as exact text, with costs positive."""

    def __init__(self, file: FileRows, spec: InputSpec) -> None:
        name = spec.schema.figure
        self._column = file.rows[name].to_numpy() if name else None
        exponent = money.exponent_of(spec.currency, spec.conventions.minor_units) or 0
        self._exponent = exponent if spec.money else 0

    def sum(self, rows: Mask | Positions) -> str | None:
        """Returns the sum of some rows, or None for an input without figures.

        An empty cell counts as zero.
        """
        if self._column is None:
            return None
        micro = self._micro(self._column[rows])
        return money.decimal_text_micro(
            integers.sums(micro, np.array([0, len(micro)]))[0], self._exponent
        )

    def each(self, rows: Positions) -> list[str | None]:
        if self._column is None:
            return [None] * len(rows)
        cells = self._column[rows]
        pairs = zip(self._micro(cells).tolist(), np.isfinite(floats(cells)), strict=True)
        return [
            money.decimal_text_micro(micro, self._exponent) if known else None
            for micro, known in pairs
        ]

    def _micro(self, cells: Ints) -> Ints:
        return numbers.read_money(cells, np.full(len(cells), self._exponent, np.int8))
