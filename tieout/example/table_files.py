"""Writes an example's rows as parquet or CSV."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

Row = dict[str, Any]


def write_parquet(path: Path, rows: Sequence[Row], columns: Sequence[str] = ()) -> None:
    """Writes rows as parquet. `columns` is needed only where the first row lacks some."""
    path.parent.mkdir(exist_ok=True)
    table = pa.table({name: [row.get(name) for row in rows] for name in columns or rows[0]})
    pq.write_table(table, path)


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
