"""Prints a line's explanation, or a pool's lines."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import pandas as pd

from tieout.explain import input_rows
from tieout.explain.explanation import Explanation
from tieout.explain.posted_pool import PostedPool
from tieout.export.register import ExportDetail
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_transforms.exact import money
from tieout_transforms.journal import schema

_MOST_LINES = 200


def print_line(found: Explanation, format: Format) -> None:
    pool, line = found.pool, found.line
    if format == Format.json:
        output.write_json(_document(found))
        return
    if format == Format.csv:
        rows = [{"ref": found.ref, **step} for step in _steps(found, money.plain_micro)]
        output.write_rows(rows, format, ["effect", "amount"])
        return
    name = schema.line_name(line, pool.record.dimensions)
    amount = f"{money.shown(line['posted_minor'], pool.exponent)} {line['currency']}"
    terminal.result(f"{pool.entry.period}, pool {pool.name}, {name}: {amount}", "bold")
    terminal.result(found.standing, "" if found.status == "stands" else "yellow")
    terminal.result("")
    output.write_rows(_steps(found, money.shown_micro), format)
    terminal.result("")
    for reason in found.reasons:
        terminal.result(reason)
    terminal.result("")
    facts = [("Reference", found.ref), ("Account", line["account"]), *_posting(pool)]
    for label, source in (("Input", found.source), ("Pool total", found.total_source)):
        if source:
            cells = {_column(pool, name): value for name, value in source.values.items()}
            given = ", ".join(f"{name} {value}" for name, value in cells.items())
            facts += [(label, f"{source.file}, row {source.row}: {given}")]
            facts += [("", f"SHA-256 {source.sha256}")] if source.sha256 else []
    facts += [
        ("Exported", f"to {ExportDetail.of(e).format} by {e.who} at {e.at}") for e in found.exports
    ]
    _print_facts(facts)


def print_pool(pool: PostedPool, format: Format) -> None:
    lines, dimensions = schema.lines_of(pool.rows), pool.record.dimensions
    total = pool.total_minor
    if format != Format.table:
        rows = _plain(pool, lines)
        if format == Format.csv:
            output.write_rows(rows, format, output.AMOUNTS)
        else:
            about = {"total": money.plain(total, pool.exponent), "lines": rows}
            output.write_json(_about(pool) | about)
        return
    others = ~schema.of_kind(lines, "allocation")
    chosen = lines[others | (lines.index < _MOST_LINES)]
    table = [
        {"Reference": pool.entry.reference(line["line"])}
        | {"Line": schema.line_name(line, dimensions)}
        | output.shown_bridge(line, pool.exponent)
        for line in chosen.to_dict("records")
    ]
    sums = {name: sum(lines[name].tolist()) for name in schema.amount_columns(lines)}
    currency = pool.rows["currency"].iloc[0]
    terminal.result(f"{pool.entry.period}, pool {pool.name}, in {currency}", "bold")
    terminal.result("")
    terminal.table(
        [*table, {"Reference": "", "Line": "Total"} | output.shown_bridge(sums, pool.exponent)]
    )
    if left_out := len(lines) - len(chosen):
        terminal.result(f"The total includes {left_out:,} more lines, which --format csv lists.")
    terminal.result("")
    terminal.result(pool.holding.explanation)
    terminal.result("")
    _print_facts(_posting(pool))


def _print_facts(facts: list[tuple[str, str]]) -> None:
    for label, fact in facts:
        terminal.result(f"{label:<12}{fact}")


def _column(pool: PostedPool, name: str) -> str:
    return input_rows.reading(pool) if name == "amount" else name.replace("_", " ")


def _posting(pool: PostedPool) -> list[tuple[str, str]]:
    entry, stack = pool.entry, pool.stack_name
    made = f"{entry.id} ({entry.kind}), dated {entry.dated}, by {entry.who} at {entry.at}"
    facts = [("Posting", made), *([("Reason", entry.reason)] if entry.reason else [])]
    return [*facts, ("Stack", f"{stack}: {pool.holding.steps}")]


def _steps(found: Explanation, written: Callable[[int, int], str]) -> list[dict[str, str | None]]:
    exponent = found.pool.exponent
    return [
        {
            "step": step.name,
            "effect": None if step.effect_micro is None else written(step.effect_micro, exponent),
            "amount": written(step.amount_micro, exponent),
        }
        for step in found.steps
    ]


def _plain(pool: PostedPool, lines: pd.DataFrame) -> list[dict[str, Any]]:
    columns = ["pool", "currency", *pool.record.dimensions, "name", "kind", "account"]
    plain = output.plain_lines(lines, [*columns, *output.AMOUNTS])
    references = map(pool.entry.reference, lines["line"].tolist())
    return [{"ref": ref, **line} for ref, line in zip(references, plain, strict=True)]


def _about(pool: PostedPool) -> dict[str, Any]:
    entry = pool.entry
    return {
        "period": entry.period,
        "pool": pool.name,
        "stack": pool.stack_name,
        "posting": {
            name: getattr(entry, name)
            for name in ("id", "kind", "booked_in", "who", "at", "reason")
        },
    }


def _document(found: Explanation) -> dict[str, Any]:
    pool, cent, exponent = found.pool, found.cent, found.pool.exponent
    return _about(pool) | {
        "status": found.status,
        "reverses": found.reverses,
        "superseded_by": pool.reversed_by and pool.reversed_by.id,
        "line": _plain(pool, pd.DataFrame([found.line]))[0],
        "steps": _steps(found, money.plain_micro),
        "rounding": cent
        and {
            "rule": cent.rule,
            "exact": money.plain_micro(cent.exact_micro, exponent),
            "step": money.plain(cent.step_minor, exponent),
            "remainder": money.plain_micro(cent.remainder_micro, exponent),
            "went_up": cent.went_up,
            "rank": cent.rank,
            "spare": cent.spare,
        },
        "reasons": [found.standing, *found.reasons],
        "input": found.source and asdict(found.source) | {"amount_is": input_rows.reading(pool)},
        "total_input": found.total_source and asdict(found.total_source),
        "exports": [
            {"format": ExportDetail.of(each).format, "who": each.who, "at": each.at}
            for each in found.exports
        ],
    }
