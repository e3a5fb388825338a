"""A table with a column for each period, which `"{period}"` in `columns` reads as rows."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, combinations, pairwise
from typing import TypeVar

import numpy as np

from tieout.reading.cells.columns import BadCell, Column, as_list
from tieout.reading.cells.dates import periods_of
from tieout.reading.cells.keys import key_of
from tieout.reading.cells.numbers import ParsedNumber
from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import period_columns
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.tables.typed_columns import Given
from tieout.reading.text import as_setting, folded, quoted

T = TypeVar("T")


def periods_as_rows(raw: RawTable, spec: InputSpec, given: Given) -> RawTable:
    """Returns the table once for each of its periods, or for the one that its path or settings
    name.

    A column without any figure is left out, as a period that is still to come.
    """
    if not (names := spec.by_period):
        return raw
    if "period" in raw.columns:
        raise UnreadableFile(
            f"{raw.label} has a period column, and {spec.table} takes the periods from its "
            f"headers. Name one column as `{names[0]}`, or add the period's to `ignore_columns`.",
            "period_columns",
        )
    header = raw.header
    found = {name: period_columns(spec, header.names, name) for name in names}
    loaded = raw.others | {header.found[name][0]: raw.columns[name] for name in names}
    months = {at: text for at, text in found[names[0]].items() if not reads_as_total(text)}
    cells = {at: _cells_of(raw, text, found, loaded, at) for at, text in months.items()}
    filled = {
        at: np.any([[key_of(cell) is not None for cell in each] for each in own.values()], axis=0)
        for at, own in cells.items()
    }
    has_figure = np.any([*filled.values(), np.zeros(len(raw.rows), bool)], axis=0)
    # A period still to come may have a total already, of nothing.
    arrived = [
        at
        for at, own in cells.items()
        if 2 * filled[at].sum() > has_figure.sum()
        or not all(map(_is_nothing, chain(*own.values())))
    ]
    periods = _periods(raw, {at: months[at] for at in arrived}, spec)
    _check_sequence(raw, months, spec)
    arrived = [at for at in arrived if given.get("period") in (None, periods[at])]
    keeps_all = spec.schema.empty_period_is_zero
    rows = np.flatnonzero(has_figure | keeps_all).tolist()

    def repeated(column: Column) -> list[object]:
        return list(map(as_list(column).__getitem__, rows)) * len(arrived)

    def of_rows(remarks: Mapping[int, T]) -> dict[int, T]:
        return {at: remarks[row] for at, row in enumerate(rows * len(arrived)) if row in remarks}

    own: dict[str, Column] = {name: repeated(each) for name, each in raw.columns.items()}
    for name in names:
        zero = {at: keeps_all & has_figure & ~filled[at] for at in arrived}
        own[name] = [0.0 if zero[at][r] else cells[at][name][r] for at in arrived for r in rows]
    own["period"] = [months[at] for at in arrived for _ in rows]
    positions = set(chain(*found.values()))
    return replace(
        raw,
        header=replace(header, found=header.found | {n: list(found[n]) for n in names}),
        rows=np.tile(raw.rows[rows], len(arrived)),
        columns=own,
        others={at: repeated(each) for at, each in raw.others.items() if at not in positions},
        letters={name: letter for name, letter in raw.letters.items() if name not in names},
        misaligned=of_rows(raw.misaligned),
        warnings=of_rows(raw.warnings),
    )


def _cells_of(
    raw: RawTable,
    month: str,
    found: Mapping[str, Mapping[int, str]],
    loaded: Mapping[int, Column],
    first: int,
) -> dict[str, list[object]]:
    """Returns one period's cells by our name: those at `first`, and with a debit those of its
    credit."""
    cells = {}
    for name, headers in found.items():
        own = (at for at, text in headers.items() if folded(text) == folded(month))
        if (at := first if first in headers else next(own, None)) is None:
            raise UnreadableFile(
                f"{raw.label}: {quoted(raw.header.name(first))} has no {name} column beside it. "
                "Add the column, or correct its header.",
                "period_columns",
            )
        cells[name] = as_list(loaded[at])
    return cells


def _periods(raw: RawTable, months: Mapping[int, str], spec: InputSpec) -> dict[int, object]:
    periods = dict(zip(months, periods_of(list(months.values()), spec), strict=True))
    for at, period in periods.items():
        if isinstance(period, BadCell):
            raise UnreadableFile(
                f"{raw.label}: in the header, {period.reason} If that column is no month's, set "
                f"ignore_columns = [{as_setting(raw.header.name(at))}] in {spec.table}.",
                "period_columns",
            )
    return dict(periods)


def _check_sequence(raw: RawTable, months: dict[int, str], spec: InputSpec) -> None:
    """Refuses two columns for one period, and one with the wrong year. After Sep-26, Oct-26 and
    Nov-25, the month that is meant would get October's figures."""
    calendar, read = spec.calendar, periods_of(list(months.values()), spec)
    named = zip(months, read, strict=True)
    periods = {at: each for at, each in named if isinstance(each, str) and calendar.has(each)}
    for one, other in combinations(periods, 2):
        if periods[one] == periods[other]:
            raise UnreadableFile(
                f"{raw.label}: columns {one + 1} and {other + 1} are both for {periods[one]}. "
                "Correct a header, or delete the column that does not count.",
                "period_columns",
            )
    for (beside, first), (at, second) in pairwise(periods.items()):
        for meant in filter(None, [calendar.after(first), calendar.before(first)]):
            if meant[4:] == second[4:] and meant not in periods.values():
                names = [quoted(raw.header.name(each)) for each in (at, beside)]
                raise UnreadableFile(
                    f"{raw.label}: the header {names[0]} stands beside {names[1]}, and "
                    "is of another year. Correct the year of one. If both are right, name the one "
                    f"that is only for comparison in `ignore_columns` in {spec.table}.",
                    "period_columns",
                )


def _is_nothing(cell: object) -> bool:
    if isinstance(cell, ParsedNumber):
        return not cell.point
    return not str(key_of(cell) or "").strip("0.,-– $€£")
