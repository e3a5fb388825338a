"""Shows how a period's files are read, row by row, whether or not it could be closed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.close.gather import period_inputs, readers_with_units
from tieout.open_project import OpenProject
from tieout.reading.cells.columns import Positions
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.record import RowFigures, columns_read, titles_of
from tieout_transforms.causes import merge_by_cause
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE, Table
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Problem, UsageError

_FATES = [fate.name.lower() for fate in Fate]
_ACCOUNT = ["period", "file", "account"]


@dataclass(frozen=True)
class InspectedFile:
    """How one file was read."""

    input: str
    file: str
    titles: list[str]
    """The text above its header and below its last figure."""
    header_row: int | None
    """The number of the header's row, or None if the file has no header."""
    header: list[str]
    columns: dict[str, str]
    """The header that each of Tieout's columns is read from."""
    unread: list[str]
    """The headers of the columns that are not read."""
    rows: pd.DataFrame
    """Each has its `row` number, `period`, `fate`, `text` and `amount`, the `outcome` of an
    extract's account, and the codes of any `problems` with its cells or its place."""


@dataclass(frozen=True)
class Inspection:
    """How a period's files were read, and what reading found wrong."""

    period: str
    files: list[InspectedFile]
    problems: list[Problem]
    """The faults in reading that would refuse a close. A close makes further checks."""
    warnings: list[Problem]


def inspect(project: OpenProject, period: str, name: str | None = None) -> Inspection:
    """Inspects the files of one input or driver, or else of all."""
    readers = readers_with_units(project.at(period).readers, period)[0]
    chosen = list(readers) if name is None else _matching_inputs(name, list(readers))
    tables: Mapping[str, Table] = {}
    with suppress(UsageError):  # the files can be shown even if no stack fits their pools
        tables = period_inputs(project, period).tables
    files, said = list[InspectedFile](), list[Table]()
    for reader in map(readers.__getitem__, chosen):
        periods = reader.periods_read(period)
        # Of the drivers, a close reads only those that its pools need.
        table = tables.get(reader.name)
        is_read = table and (reader.name != "drivers" or _has_read(table, reader))
        said.append(table if table and is_read else reader.source.rows(periods))
        files += _files_of(reader, periods, said[-1].accounts)
    problems = merge_by_cause(dict.fromkeys(each for table in said for each in table.problems))
    warnings = merge_by_cause(dict.fromkeys(each for table in said for each in table.notes))
    return Inspection(period, files, list(problems), list(warnings))


def _matching_inputs(name: str, known: Sequence[str]) -> list[str]:
    """Returns the inputs that a name means.

    A driver needs no prefix, and `drivers` means them all.
    """
    found = [key for key in known if name in (key, key.partition(".")[0])]
    if not (found := found or [key for key in known if key == f"drivers.{name}"]):
        raise UsageError(unknown_name("input", name, known))
    return found


def _has_read(table: Table, reader: Reader) -> bool:
    return any(each.input == reader.spec.key for each in table.records)


def _files_of(
    reader: Reader, periods: Sequence[str], accounts: pd.DataFrame | None
) -> Iterator[InspectedFile]:
    found = {
        file.label: (file, spec) for p in periods for file, spec in reader.source_for(p).files(p)
    }
    for file, spec in found.values():
        wanted = np.flatnonzero(file.of_periods(periods))
        if len(wanted) or not len(file.rows):
            yield InspectedFile(
                spec.key,
                file.label,
                titles_of(file, wanted[file.fates[wanted] == Fate.NO_ENTRY]),
                file.header.index + 1 or None,
                list(file.header.names),
                columns_read(file),
                list(file.unread),
                _rows_of(file, spec, wanted, accounts),
            )


def _rows_of(
    file: FileRows, spec: InputSpec, wanted: Positions, accounts: pd.DataFrame | None
) -> pd.DataFrame:
    outcomes = np.full(len(file.rows), None) if accounts is None else _outcomes(file, accounts)
    faults = [*(each for each in file.faults if not file.fates[each.position]), *file.fate_faults]
    codes, problems = defaultdict[int, set[str]](set), np.full(len(file.rows), None)
    for fault in faults:
        codes[fault.position].add(fault.code)
    problems[list(codes)] = [", ".join(sorted(each)) for each in codes.values()]
    return pd.DataFrame(
        {
            "row": ROW_NUMBER.of(file.rows)[wanted],
            "period": keys.text(file.rows, "period")[wanted],
            "fate": keys.from_codes(file.fates[wanted], _FATES),
            "text": pd.array(list(map(" | ".join, file.words_of(wanted))), "str"),
            "amount": pd.array(RowFigures(file, spec).each(wanted), "str"),
            "outcome": pd.array(outcomes[wanted], "str"),
            "problems": pd.array(problems[wanted], "str"),
        }
    )


def _outcomes(file: FileRows, accounts: pd.DataFrame) -> np.ndarray:
    """Returns, for each used row of an extract, the pool that takes its account or why none
    does."""
    words = accounts["outcome"].where(accounts["pool"] == "", "in " + accounts["pool"])
    named = accounts[_ACCOUNT].astype("category")
    at = keys.lookup(file.rows.assign(file=file.rows[SOURCE_FILE]), named, _ACCOUNT)
    return np.append(words.to_numpy(object), np.full(1, None))[np.where(file.used, at, -1)]
