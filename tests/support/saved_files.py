"""Saves small inputs in each format, and reads them back as the close would."""

import csv
from collections.abc import Sequence
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tieout.project.input_options import InputOptions
from tieout.reading.inputs.reader import Reader
from tieout.reading.readers import stored_reader
from tieout.reading.spec import Conventions
from tieout_transforms.calendar import Calendar
from tieout_transforms.inputs.tables import Table

NOVEMBER = "2026-11"
LINES = ["period", "pool", "unit", "amount"]
TOTALS = ["period", "pool", "total"]
FORMATS = ["csv", "xlsx", "parquet"]

Rows = Sequence[Sequence[object]]


def save(path: Path, content: str | bytes | Rows | dict[str, Rows]) -> Path:
    """Text or bytes as they are; rows, header first, or sheets of them, in the suffix's format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in (content if isinstance(content, dict) else {"Data": content}).items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(list(row))
        book.save(path)
    elif path.suffix == ".parquet":
        header, *rows = content
        pq.write_table(
            pa.table({name: [r[i] for r in rows] for i, name in enumerate(header)}), path
        )
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(content)
    return path


def reader(
    path: Path,
    name: str = "allocations",
    *,
    root: Path | None = None,
    dimensions: Sequence[str] = ("unit",),
    timezone: str | None = None,
    currency: str = "USD",
    year_starts: int | None = None,
    **settings: object,
) -> Reader:
    root = root or path.parent
    source = InputOptions.model_validate({"path": path.relative_to(root).as_posix(), **settings})
    conventions = Conventions(
        dimensions, currency, timezone, year_starts, calendar=Calendar(year_starts=year_starts or 1)
    )
    return stored_reader(name, [source], conventions, root)


def read(path: Path, name: str = "allocations", **settings: object) -> Table:
    return reader(path, name, **settings).read([NOVEMBER])


def cells(table: Table, column: str) -> list[object]:
    """A column with None where it is empty."""
    return [None if pd.isna(cell) else cell for cell in table.rows[column].tolist()]


def clean(table: Table, *columns: str) -> list[object]:
    """A column, or rows of several, from a table that has no problems."""
    assert table.problems == ()
    values = [cells(table, column) for column in columns]
    return values[0] if len(columns) == 1 else list(zip(*values, strict=True))


def refusal(table: Table) -> str:
    (problem,) = table.problems
    return problem.message


def warning(table: Table) -> str:
    (note,) = table.notes
    return note.message


def skipped(table: Table) -> list[tuple[str, int, str]]:
    """The rule, the number and the text of each row that was left out."""
    rules = (rule for record in table.records for rule in record.skipped)
    return [(rule.rule, row.row, row.text) for rule in rules for row in rule.first]
