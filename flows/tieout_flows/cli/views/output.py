"""Writes results as CSV and JSON."""

import sys
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout.export.figures import as_text, micro_as_text
from tieout_expectations.checks import Check
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import long_tables
from tieout_flows.cli.views.long_tables import as_json
from tieout_transforms import journal_schema
from tieout_transforms.exact import keys, money
from tieout_transforms.inputs.file_records import Skipped
from tieout_transforms.journal.frames import with_public_names
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.problems import Problem, pluralise

AMOUNTS = (*journal_schema.BRIDGE, "posted")
_MOST_SKIPPED = 10


def write_json(document: Any) -> None:
    sys.stdout.write(as_json(document) + "\n")


def write_rows(
    rows: Sequence[Mapping[str, Any]], format: Format, figures: Sequence[str] = ()
) -> None:
    """Writes rows in the chosen format.

    In CSV, every column but the `figures` is escaped as text.
    """
    if format == Format.json:
        write_json(list(rows))
    elif format == Format.csv:
        write_csv(list(rows[0]) if rows else [], rows, figures)
    else:
        terminal.print_table([{_heading(k): _cell(v) for k, v in row.items()} for row in rows])


def write_frame(rows: pd.DataFrame, format: Format, figures: Sequence[str]) -> None:
    """Writes a frame of text as CSV or JSON."""
    columns = {name: keys.text(rows, name) for name in rows.columns}
    if format == Format.csv:
        long_tables.write_csv(columns, figures)
    else:
        long_tables.write_json(columns)
        sys.stdout.write("\n")


def write_csv(
    columns: Sequence[str], rows: Sequence[Mapping[str, Any]], figures: Sequence[str]
) -> None:
    cells = {name: pd.Categorical([_cell(row[name]) for row in rows]) for name in columns}
    long_tables.write_csv(cells, figures)


def write_lines(
    rows: pd.DataFrame | None, dimensions: Sequence[str], format: Format, about: Mapping[str, Any]
) -> None:
    """Writes a period's lines as CSV, or inside a JSON document with the fields of `about`."""
    columns = ["pool", "currency", *dimensions, "kind", *AMOUNTS, "account"]
    columns += ["name"] if rows is not None and "name" in rows else []
    if format == Format.json or (rows is not None and journal_schema.has_cascade(rows)):
        columns.append("received_by")
    if rows is not None and journal_schema.has_local_amounts(rows):
        columns += ["markup", "local_currency", "local"]
    columns += ["reason"] if rows is not None and journal_schema.REASON in rows else []
    lines = dict.fromkeys(columns, pa.array([], pa.string()))
    lines = lines if rows is None else _plain_columns(journal_schema.lines_of(rows), columns)
    if format == Format.csv:
        long_tables.write_csv(lines, [*AMOUNTS, "markup", "local"])
        return
    pools = [
        {"pool": pool["pool"], "currency": pool["currency"]}
        | amounts_of(pool, ["own", "received", "total"], money.decimal_text)
        for pool in ([] if rows is None else pool_summary(rows).to_dict("records"))
    ]
    sys.stdout.write(as_json({**about, "pools": pools, "lines": []}).removesuffix("[]}"))
    long_tables.write_json(lines)
    sys.stdout.write("}\n")


def amounts_of(
    row: Mapping[Any, Any], names: Sequence[str], written: Callable[[int, int], str]
) -> dict[str, str]:
    """Formats a row's `NAME_minor` columns, and returns them by their bare names."""
    return {name: written(row[f"{name}_minor"], row["exponent"]) for name in names}


def checks_json(checks: Sequence[Check]) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "outcome": each.outcome, "rule": each.rule, "failures": each.failures}
        for each in checks
    ]


def problems_json(problems: Sequence[Problem]) -> list[dict[str, Any]]:
    return [
        {
            "code": each.code,
            "message": each.message,
            "pool": each.pool,
            "pools": list(each.concerns),
            "count": each.count,
        }
        for each in problems
    ]


def print_skipped(skipped: Sequence[Skipped]) -> None:
    """Prints how many rows the user's rules left out. Totals that add up are not mentioned."""
    by_rules = [each for each in skipped if each.rule != "total"]
    for each in by_rules[:_MOST_SKIPPED]:
        amount = "" if each.amount is None else f", with a sum of {Decimal(each.amount):,f}"
        terminal.print_err(
            f"{each.file}: {each.rule} left out {pluralise(each.rows, 'row')}{amount}."
        )
    if len(by_rules) > _MOST_SKIPPED:
        terminal.print_err("Rules left out rows of more files: `tieout inspect` shows them all.")


def bridge_cells(line: Mapping[Any, Any], exponent: int) -> dict[str, str]:
    """Returns a line's model figure, adjustment, rounding and posted amount as a table's cells."""
    parts = {
        n.capitalize(): money.format_micro(line[f"{n}_micro"], exponent)
        for n in journal_schema.BRIDGE
    }
    return parts | {"Posted": money.format_minor(line["posted_minor"], exponent)}


def plain_lines(rows: pd.DataFrame, columns: Sequence[str]) -> Any:
    """Returns a journal's rows as dictionaries, with their amounts as exact text."""
    return pa.table(_plain_columns(rows, columns)).to_pylist()


def _plain_columns(rows: pd.DataFrame, columns: Sequence[str]) -> dict[str, long_tables.Cells]:
    rows = with_public_names(rows)

    def written(column: str, exponent: str = "exponent") -> pa.Array:
        units, exponents = rows[column].to_numpy(), rows[exponent].to_numpy(np.int64)
        micro = column.endswith("_micro")
        if units.dtype == object:  # beyond int64
            plain = money.decimal_text_micro if micro else money.decimal_text
            return pa.array(map(plain, units, exponents), pa.string())
        return (micro_as_text if micro else as_text)(units, exponents)

    amounts = {name: written(f"{name}_micro") for name in journal_schema.BRIDGE}
    amounts["posted"] = written("posted_minor")
    if "local_minor" in rows:
        amounts["markup"] = written("markup_minor")
        amounts["local"] = written("local_minor", "local_exponent")
    return {name: amounts.get(name, keys.text(rows, name)) for name in columns}


def _heading(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
