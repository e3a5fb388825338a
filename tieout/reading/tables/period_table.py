"""Takes the used rows of some periods out of a file, with their problems and their record."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import categorical
from tieout.reading.spec import InputSpec
from tieout.reading.tables.aggregates import aggregated
from tieout.reading.tables.file_rows import MISALIGNED, CurrencyMark, FileRows, RowFault
from tieout.reading.tables.record import record_of
from tieout_transforms.causes import RowsProblem
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE, CurrencyMention, Table
from tieout_transforms.problems import Problem


def table_of(file: FileRows, spec: InputSpec, periods: Collection[str]) -> Table:
    """Returns the rows of `periods`, and those whose period is not known."""
    wanted = file.of_periods(periods)
    kept = wanted & file.used
    # Whatever else is wrong in a misaligned row follows from that.
    misaligned = file.misaligned() if file.faults else kept
    faults = [
        fault
        for fault in file.faults
        if kept[fault.position] and (fault.code == MISALIGNED or not misaligned[fault.position])
    ]
    rows = file.rows.assign(_unreadable=file.faulty()) if faults else file.rows.copy(deep=False)
    # An extract's faults are filed by account, since some accounts will be ignored.
    owners = keys.text(file.rows, "pool" if "pool" in file.rows else "account")
    problems = _problems(file, faults, owners)
    problems += _problems(file, [f for f in file.fate_faults if wanted[f.position]], owners, True)
    notes = _problems(file, [each for each in file.warnings if wanted[each.position]], owners)
    rows = rows if kept.all() else subset(rows, kept)
    if spec.options.aggregate and len(rows):
        rows = aggregated(rows, None if file.days is None else file.days[kept], spec)
    return Table(
        rows,
        tuple(problems),
        (*notes, *(file.notes if kept.any() else ())),
        currencies=tuple(_named_currency(file, mark, kept) for mark in file.marks),
        unread=file.unread,
        records=(record_of(file, spec, periods, wanted),) if spec.conventions.has_settings else (),
    )


def subset(rows: pd.DataFrame, kept: Mask) -> pd.DataFrame:
    """Returns some rows, without the keys that only the others have."""

    def part(cells: Any) -> Any:
        if isinstance(cells, pd.Categorical):
            return categorical(cells.codes, cells.categories)
        plain = cells.dtype == object and all(type(cell) is float or cell is None for cell in cells)
        return cells.astype(np.float64) if plain else cells

    return pd.DataFrame({name: part(each.values[kept]) for name, each in rows.items()}, copy=False)


def _problems(
    file: FileRows, faults: Sequence[RowFault], owners: pd.Categorical, of_fates: bool = False
) -> list[Problem]:
    """Returns one problem for each cause in each pool.

    A misaligned row may be any pool's. So may one that is left out, unless it names a pool that has
    lines.
    """
    if not faults:
        return []
    codes = owners.codes
    if of_fates:
        has_lines = np.isin(codes, codes[file.used]) & ("pool" in file.rows)
        codes = np.where(has_lines, codes, -1)
    alike = defaultdict[tuple[str, str | None, str, int], list[RowFault]](list)
    for fault in sorted(faults, key=lambda fault: fault.position):
        owner = -1 if fault.code == MISALIGNED else codes[fault.position]
        alike[fault.code, fault.column, fault.cause, owner].append(fault)
    numbers, names, problems = ROW_NUMBER.of(file.rows), owners.categories.tolist(), []
    for (code, column, cause, owner), own in alike.items():
        rows = list(dict.fromkeys(numbers[[fault.position for fault in own]].tolist()))
        cell = f" (cell {letter}{rows[0]})" if (letter := file.letters.get(column or "")) else ""
        message = f"{file.label}, row {rows[0]}{cell}: {own[0].text}"
        first = Problem(message, names[owner] if owner >= 0 else None, code=code)
        problems.append(RowsProblem.of(first, f"{file.label} {column} {cause}", rows))
    return list(problems)


def _named_currency(file: FileRows, mark: CurrencyMark, kept: Mask) -> CurrencyMention:
    # An extract has accounts in place of pools. A driver has neither, and its marks must agree.
    name = next(each for each in ("pool", "account", SOURCE_FILE) if each in file.rows)
    pools, rows = keys.text(file.rows, name), ROW_NUMBER.of(file.rows)
    chosen = np.flatnonzero(mark.rows & kept & (pools.codes >= 0))[::-1]
    first = np.full(len(pools.categories), -1)
    first[pools.codes[chosen]] = rows[chosen]
    first_rows = pd.Series(first, pools.categories)[first >= 0]
    return CurrencyMention(mark.codes, file.label, first_rows, mark.what, mark.remedy)
