"""Prints the outcome of a preview or a close."""

from typing import Any

import numpy as np

from tieout.close.changes import AGAINST_POOL, Changes, by_size
from tieout.close.result import CloseResult
from tieout_flows import pool_table, terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_transforms.exact import money
from tieout_transforms.exact.records import records
from tieout_transforms.journal_schema import line_name

_MOST_MOVES = 100
_AMOUNTS = ("before", "after", "move")


def print_result(result: CloseResult, format: Format) -> None:
    refused, changes = result.status == "refused", result.changes
    if format == Format.table:
        terminal.print_table(pool_table.of_result(result))
        if changes:
            _print_moves(changes)
        output.print_skipped(result.skipped)
    else:
        about = {
            "period": result.period,
            "status": result.status,
            "id": result.id,
            "booked_in": result.request.booked_in,
            "outstanding": result.outstanding,
            "checks": output.checks_json(result.checks),
            "problems": output.problems_json(result.problems),
            "warnings": output.problems_json(result.warnings),
            "obstacles": output.problems_json(result.obstacles),
            "skipped": list(map(vars, result.skipped)),
            "notes": [vars(note) for note in result.close.notes],
            "changed": changes.causes if changes else {},
            "moves": _moves_json(changes) if changes else [],
        }
        # The lines of a refused run must not be taken for a journal.
        lines = None if refused else result.journal
        output.write_lines(lines, result.close.data.dimensions, format, about)
    terminal.print_problems("Warning", result.warnings, "yellow", most=10)
    terminal.print_problems("Refused", result.problems, "bold red")
    if not refused:
        terminal.print_problems("A close would be refused", result.obstacles, "yellow")
    tone = {"refused": "red", "awaiting_approval": "yellow"}.get(result.status, "green")
    format.say(result.verdict, f"bold {tone}")


def _print_moves(changes: Changes) -> None:
    moves = changes.moves.iloc[np.sort(by_size(changes.moves)[:_MOST_MOVES])]
    in_several = moves["currency"].nunique() > 1
    rows = [
        {
            "pool": move["pool"],
            "changed": changes.causes[move["pool"]],
            "line": line_name(move, changes.dimensions),
            "account": move["account"],
            **({"currency": move["currency"]} if in_several else {}),
            **output.amounts_of(move, _AMOUNTS, money.format_minor),
            "": AGAINST_POOL if move["against_pool"] else "",
        }
        for move in records(moves)
    ]
    terminal.print_out("")
    output.write_rows(rows, Format.table)
    if (count := len(changes.moves)) > _MOST_MOVES:
        terminal.print_out(f"These are the largest of {count:,} moves; --format json has all.")


def _moves_json(changes: Changes) -> list[dict[str, Any]]:
    return [
        {name: move[name] for name in ("pool", "currency", *changes.dimensions, "kind", "account")}
        | output.amounts_of(move, _AMOUNTS, money.decimal_text)
        | {"against_pool": move["against_pool"]}
        for move in records(changes.moves)
    ]
