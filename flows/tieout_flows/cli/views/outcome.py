"""Prints the outcome of a preview or a close."""

from typing import Any

import numpy as np

from tieout.close.changes import AGAINST_POOL, Changes
from tieout.close.result import CloseResult
from tieout_flows import pool_table, terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_transforms.exact import money
from tieout_transforms.journal.schema import line_name

_MOST_MOVES = 100


def print_result(result: CloseResult, format: Format) -> None:
    refused, changes = result.status == "refused", result.changes
    if format == Format.table:
        terminal.table(pool_table.of_result(result))
        if changes:
            _print_moves(changes)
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
            "notes": [vars(note) for note in result.close.notes],
            "changed": changes.causes if changes else {},
            "moves": _moves_json(changes) if changes else [],
        }
        # The lines of a refused run must not be taken for a journal.
        output.write_lines(
            None if refused else result.journal, result.close.book.dimensions, format, about
        )
    terminal.tell("Warning", result.warnings, "yellow", most=10)
    terminal.tell("Refused", result.problems, "bold red")
    if not refused:
        terminal.tell("A close would be refused", result.obstacles, "yellow")
    tone = {"refused": "red", "awaiting_approval": "yellow"}.get(result.status, "green")
    format.say(result.verdict, f"bold {tone}")


def _print_moves(changes: Changes) -> None:
    largest = np.argsort(-np.abs(changes.moves["move_minor"].to_numpy()), kind="stable")
    moves = changes.moves.iloc[np.sort(largest[:_MOST_MOVES])]
    terminal.result("")
    terminal.table(
        [
            {
                "Pool": move["pool"],
                "Changed": ", ".join(changes.causes[move["pool"]]),
                "Line": line_name(move, changes.dimensions),
                "Account": move["account"],
                **({"Currency": move["currency"]} if moves["currency"].nunique() > 1 else {}),
                **{
                    name.capitalize(): money.shown(move[f"{name}_minor"], move["exponent"])
                    for name in ("before", "after", "move")
                },
                "": AGAINST_POOL if move["against_pool"] else "",
            }
            for move in moves.to_dict("records")
        ]
    )
    if len(changes.moves) > _MOST_MOVES:
        terminal.result(
            f"These are the largest of {len(changes.moves):,} moves; --format json has all."
        )


def _moves_json(changes: Changes) -> list[dict[str, Any]]:
    moves = changes.moves.astype(object).where(changes.moves.notna(), None)
    return [
        {
            **{
                name: move[name]
                for name in ("pool", "currency", *changes.dimensions, "kind", "account")
            },
            **{
                n: money.plain(move[f"{n}_minor"], move["exponent"])
                for n in ("before", "after", "move")
            },
            "against_pool": move["against_pool"],
        }
        for move in moves.to_dict("records")
    ]
