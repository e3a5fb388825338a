"""Writes results as CSV and JSON."""

import csv
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from tieout.spreadsheet_text import as_text
from tieout_expectations.checks import Check
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_transforms.exact import money
from tieout_transforms.journal import schema
from tieout_transforms.journal.for_users import named_for_users
from tieout_transforms.journal.sums import summary
from tieout_transforms.problems import Problem

AMOUNTS = (*schema.BRIDGE, "posted")


def write_json(document: Any) -> None:
    sys.stdout.write(json.dumps(document, ensure_ascii=False) + "\n")


def write_rows(
    rows: Sequence[Mapping[str, Any]], format: Format, figures: Sequence[str] = ()
) -> None:
    """Rows under their keys. In CSV, every column but the `figures` is guarded as text."""
    if format == Format.json:
        write_json(list(rows))
    elif format == Format.csv:
        write_csv(list(rows[0]) if rows else [], rows, figures)
    else:
        terminal.table([{_heading(k): _cell(v) for k, v in row.items()} for row in rows])


def write_frame(rows: pd.DataFrame, format: Format, figures: Sequence[str]) -> None:
    """A table of text as CSV or JSON."""
    plain: list[Any] = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if format == Format.csv:
        write_csv(list(rows.columns), plain, figures)
    else:
        write_json(plain)


def write_csv(
    columns: Sequence[str], rows: Sequence[Mapping[str, Any]], figures: Sequence[str]
) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(as_text, columns))
    guards = [(name, str if name in figures else as_text) for name in columns]
    writer.writerows([guard(_cell(row[name])) for name, guard in guards] for row in rows)


def write_lines(
    rows: pd.DataFrame | None, dimensions: Sequence[str], format: Format, about: Mapping[str, Any]
) -> None:
    """A period's lines as CSV, or inside a JSON document."""
    columns = ["pool", "currency", *dimensions, "kind", *AMOUNTS, "account"]
    columns += ["name"] if rows is not None and "name" in rows else []
    if format == Format.json or (rows is not None and schema.RECEIVED_BY in rows):
        columns.append("received_by")
    if rows is not None and schema.LOCAL in rows:
        columns += ["markup", "local_currency", "local"]
    lines = [] if rows is None else list(plain_lines(schema.lines_of(rows), columns))
    if format == Format.csv:
        write_csv(columns, lines, [*AMOUNTS, "markup", "local"])
        return
    pools = [
        {"pool": pool["pool"], "currency": pool["currency"]}
        | {
            n: money.plain(pool[f"{n}_minor"], pool["exponent"])
            for n in ("own", "received", "total")
        }
        for pool in ([] if rows is None else summary(rows).to_dict("records"))
    ]
    write_json({**about, "pools": pools, "lines": lines})


def checks_json(checks: Sequence[Check]) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "outcome": each.outcome, "rule": each.rule, "failures": each.failures}
        for each in checks
    ]


def problems_json(problems: Sequence[Problem]) -> list[dict[str, Any]]:
    return [{"message": each.message, "pool": each.pool} for each in problems]


def shown_bridge(line: Mapping[Any, Any], exponent: int) -> dict[str, str]:
    """A line's way from the model's figure to the posted one, as columns of a table."""
    parts = {n.capitalize(): money.shown_micro(line[f"{n}_micro"], exponent) for n in schema.BRIDGE}
    return parts | {"Posted": money.shown(line["posted_minor"], exponent)}


def plain_lines(rows: pd.DataFrame, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Rows of a journal for CSV and JSON, with their amounts as exact text."""
    rows = named_for_users(rows)
    exponents = rows["exponent"].tolist()
    values: dict[str, Any] = {"posted": map(money.plain, rows["posted_minor"].tolist(), exponents)}
    for name in schema.BRIDGE:
        values[name] = map(money.plain_micro, rows[f"{name}_micro"].tolist(), exponents)
    if "local_minor" in rows:
        values["markup"] = map(money.plain, rows["markup_minor"].tolist(), exponents)
        local = (rows[name].tolist() for name in ("local_minor", "local_exponent"))
        values["local"] = map(money.plain, *local)
    texts = rows.reindex(columns=[name for name in columns if name not in values])
    for name in texts.columns:
        values[name] = texts[name].astype(object).where(texts[name].notna(), None)
    for cells in zip(*(values[name] for name in columns), strict=True):
        yield dict(zip(columns, cells, strict=True))


def _heading(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
