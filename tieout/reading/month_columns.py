"""A driver with a column for each month, which `value = "{period}"` reads as a row for each."""

import re
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from tieout.reading.cells import BadCell, Cells, Column, UnreadableFile, as_list, as_setting, quoted
from tieout.reading.headings import DATE
from tieout.reading.months import periods_of
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import key_of
from tieout.reading.total_labels import reads_as_total

_MONTH = re.compile(rf"\b\d{{4}}-p\d\d\b|{DATE.pattern}", re.IGNORECASE)


def by_month(cells: Cells, layout: InputShape) -> Cells:
    """The table once for each of its months. A month or a row without any figure is left out."""
    header = cells.header
    if layout.name != "drivers":
        return cells
    if not (months := layout.month_columns(header.names)):
        _refuse_one_of_several(cells, layout)
        return cells
    if "period" in cells.columns:
        raise UnreadableFile(
            f"{cells.label} has a period column, and {layout.table} takes the periods from its "
            "headers. Name one column as `value`, or add the period's to `ignore_columns`."
        )
    columns = cells.others | {header.found["value"][0]: cells.columns["value"]}
    values = {
        at: as_list(columns[at])
        for at, name in months.items()
        if at in columns and not reads_as_total(name)
    }
    given = {at: [key_of(cell) is not None for cell in each] for at, each in values.items()}
    rows = np.flatnonzero(np.any([*given.values()], axis=0)).tolist()
    # A month still to come may have a total already, of nothing.
    filled = [
        at
        for at, each in values.items()
        if any(given[at]) and not (2 * sum(given[at]) <= len(rows) and all(map(_is_nothing, each)))
    ]
    for at, period in zip(filled, periods_of([months[at] for at in filled], layout), strict=True):
        if isinstance(period, BadCell):
            name = as_setting(header.name(at))
            raise UnreadableFile(
                f"{cells.label}: in the header, {period.reason} If that column is no month's, set "
                f"ignore_columns = [{name}] in {layout.table}."
            )

    _check_months(cells, {at: months[at] for at in values}, layout)

    def repeated(column: Column) -> list[object]:
        return list(map(as_list(column).__getitem__, rows)) * len(filled)

    def of_rows(remarks: dict[int, str]) -> dict[int, str]:
        return {at: remarks[row] for at, row in enumerate(rows * len(filled)) if row in remarks}

    own: dict[str, Column] = {name: repeated(each) for name, each in cells.columns.items()}
    own["value"] = [values[at][row] for at in filled for row in rows]
    own["period"] = [months[at] for at in filled for _ in rows]
    return replace(
        cells,
        header=replace(header, found=header.found | {"value": list(months)}),
        rows=np.tile(cells.rows[rows], len(filled)),
        columns=own,
        others={at: repeated(each) for at, each in cells.others.items() if at not in months},
        letters={name: letter for name, letter in cells.letters.items() if name != "value"},
        faults=of_rows(cells.faults),
        doubts=of_rows(cells.doubts),
    )


def _check_months(cells: Cells, months: dict[int, str], layout: InputShape) -> None:
    """After Sep-26, Oct-26 and Nov-25, the month that is meant would get October's figures."""
    calendar, read = layout.calendar, periods_of(list(months.values()), layout)
    named = zip(months, read, strict=True)
    periods = {at: each for at, each in named if isinstance(each, str) and calendar.has(each)}
    for one, other in combinations(periods, 2):
        if periods[one] == periods[other]:
            raise UnreadableFile(
                f"{cells.label}: columns {one + 1} and {other + 1} are both for {periods[one]}. "
                "Correct a header, or delete the column that does not count."
            )
    for (beside, first), (at, second) in pairwise(periods.items()):
        for meant in filter(None, [calendar.after(first), calendar.before(first)]):
            if meant[4:] == second[4:] and meant not in periods.values():
                names = [quoted(cells.header.name(each)) for each in (at, beside)]
                raise UnreadableFile(
                    f"{cells.label}: the header {names[0]} stands beside {names[1]}, and "
                    "is of another year. Correct the year of one. If both are right, name the one "
                    f"that is only for comparison in `ignore_columns` in {layout.table}."
                )


def _refuse_one_of_several(cells: Cells, layout: InputShape) -> None:
    """Or one month's figures would serve for ever."""
    if "period" in cells.columns or layout.source.period:
        return
    own = cells.header.name(cells.header.found["value"][0])
    pattern = _MONTH.sub("{period}", own, count=1)
    for other in layout.spare(cells.header).values() if pattern != own else ():
        if _MONTH.sub("{period}", other, count=1) == pattern:
            setting = f"value = {as_setting(pattern)} in `columns` to read each month's column"
            raise UnreadableFile(
                f"{cells.label}: {quoted(own)} would serve every month, and there is also "
                f"{quoted(other)}. {layout.remedy(setting, 'leave the other months out')}"
            )


def _is_nothing(cell: object) -> bool:
    return not str(key_of(cell) or "").strip("0.,-– ")
